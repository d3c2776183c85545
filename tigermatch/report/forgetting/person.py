"""The person to be forgotten, and how they are recognised in a file."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import LOOSE_PART, folded, id_keys, pseudonyms_of
from tigermatch.data.people import side_id
from tigermatch.data.pseudonyms import PREFIX, PSEUDONYM, Key, check_key, new_placeholder
from tigermatch.text.cells import unguarded

BETWEEN = "; "
_GIVE_KEY = "Give its --config or --key. If the key is lost, delete these results."


class Person:
    """Recognises an id by `id_keys`, as in a list that adds people.

    A reader takes `BO` for `bo` if the cohort has no `BO`. But that may be so only because `BO` was
    forgotten a moment ago. So such ids are never erased, and are gathered in `alike`.
    """

    def __init__(self, name: str, key: Key | None, sides: Iterable[str]) -> None:
        self.name, self._key = name, key
        # The `'` by which a spreadsheet marks text may have been copied with the id.
        self.id = unguarded(name)
        with_sides = [side_id(side, self.id) for side in sides]
        # An address is one person on whichever side, but each side may have its own number 7.
        self.spellings = pd.Index([self.id, *with_sides * ("@" in name)], dtype=str)
        self._similar = pd.Index([self.id, *with_sides], dtype=str)
        self.alike: set[str] = set()
        self.placeholders: dict[str, str] = defaultdict(new_placeholder)  # by the id as written

    def among(self, ids: Iterable[Any]) -> NDArray[np.bool_]:
        """Which of these ids are theirs."""
        texts = (ids if isinstance(ids, pd.Index) else pd.Index([*ids], dtype=object)).astype(str)
        texts = texts.fillna("")
        same = id_keys(texts).isin(id_keys(self.spellings))
        close = folded(texts).isin(folded(self._similar))
        if self._has_pseudonyms(texts):
            same |= texts.isin(pseudonyms_of(self.spellings, self._key))
            similar = pseudonyms_of(self._similar, self._key)
            close |= texts.str[LOOSE_PART].isin(similar.str[LOOSE_PART])
        self.alike.update(texts[close & ~same])
        return np.asarray(same, bool)

    def replaced(self, ids: list[Any]) -> list[Any]:
        """The ids, with a placeholder for theirs."""
        theirs = self.among(ids)
        return [self.placeholders[str(n)] if own else n for n, own in zip(ids, theirs, strict=True)]

    def lists_in(self, cells: list[str], known: Iterable[str]) -> list[list[str]]:
        """The ids that each cell joins by `; `. Theirs, or one that is `known`, may hold it too."""
        whole = sorted({name for name in (self.id, *known) if BETWEEN in name}, key=len)
        if not whole:
            return [cell.split(BETWEEN) for cell in cells]
        entry = re.compile(f"(?s)({'|'.join(map(re.escape, reversed(whole)))}|.*?){BETWEEN}")
        return [entry.findall(cell + BETWEEN) for cell in cells]

    def unquoted(self, message: str) -> str:
        """A message of tigermatch's without the id, which messages always put in quotes."""
        return re.sub(
            r"(?<!\w)(['\"])([^\n]+?)\1(?!\w)",
            lambda found: f"{found[1]}{self.replaced([found[2]])[0]}{found[1]}",
            message,
        )

    @cached_property
    def pattern(self) -> str | None:
        """Finds the id as a word of any text. A number has none, since any count may equal it."""
        name = self.id
        if not any(map(str.isalpha, name)) and len(name) < 8:
            return None
        word = re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", name)  # escapes that Arrow knows too
        return rf"(?:^|[^\w.@+-])(?{'i' * ('@' in name)}:{word})\.?(?:$|[^\w.@+-])"

    def _has_pseudonyms(self, texts: pd.Index) -> bool:
        """Whether they must be sought by their pseudonym, which takes the right key."""
        if PSEUDONYM.fullmatch(self.name):
            return False
        marked = texts[texts.str.startswith(PREFIX)]
        tags = marked[marked.str.fullmatch(PSEUDONYM.pattern)].str.split("-").str[1].unique()
        for tag in tags:
            check_key(tag, self._key, _GIVE_KEY)
        return bool(len(tags))
