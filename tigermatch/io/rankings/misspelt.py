"""Where the items are not given, a misspelt one would become an item of its own."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.rank_lists import LEFT_OUT, Places
from tigermatch.errors import InputError, listed, quoted
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold

_MOSTLY = 0.6
_ALIKE = 0.75  # of their letters
_RARER, _FAR_RARER = 10, 20  # times
_FEW_ITEMS = 20  # among more, some are rare and alike by chance, as Iceland and Ireland are
# Room 11 is no slip for Room 12, nor Team A for Team B. A Chinese character is a word.
_LABELS = re.compile(r"\d+|\b(?:\w|[ap]m|[ivx]+)$|[\u3000-\ud7ff]")
_JOINS = re.compile(r"\s*(?:[;,|/<>~\n→]+|-+>| - )\s*")


def check_misspelt_items(
    items: Sequence[str], places: Places, row_name: Callable[[int], str]
) -> None:
    """Refuse what looks like a slip, and note what only may be one."""
    if not places.size or places.max() < LEFT_OUT:
        return
    held = np.ascontiguousarray((places != LEFT_OUT).T)
    holders = np.count_nonzero(held, axis=1)
    usual, share = _usual(held, holders)
    doubtful = ~usual if share > _MOSTLY else _hardly_listed(held, holders)
    closed = share > _MOSTLY or len(items) <= _FEW_ITEMS
    for k, meant, likely in _respelt(items, held, holders, closed):
        if likely:
            raise InputError(
                f"{row_name(int(held[k].argmax()))}: {quoted(items[k])} looks like a slip for "
                f"{listed(items[j] for j in meant)}. Mend it, here and below. If it is an item of "
                "its own, name all the `items`: for a table, under [[ranking]] in the config."
            )
        doubtful[k] = True
    if doubtful.any():
        note(
            f"{row_name(int(held[doubtful].any(axis=0).argmax()))}: check the spelling of "
            f"{listed(compress(items, doubtful))}, here and below. Each spelling counts as an "
            "item of its own, unless you name the `items`."
        )


def _hardly_listed(held: NDArray[np.bool_], holders: NDArray[np.intp]) -> NDArray[np.bool_]:
    least = min(_FAR_RARER * holders.min(), max(5, np.count_nonzero(held.any(axis=0)) / 2))
    return (holders <= 2 + held.shape[1] // 1000) & (np.median(holders) > least)


def _usual(held: NDArray[np.bool_], holders: NDArray[np.intp]) -> tuple[NDArray[np.bool_], float]:
    """The items that most people list, and the share of people who list just those."""
    listers = np.count_nonzero(held.any(axis=0))
    usual = 2 * holders > listers
    alike = held[usual].all(axis=0) & ~held[~usual].any(axis=0) & usual.any()
    return usual, int(alike.sum()) / max(int(listers), 1)


def _respelt(
    items: Sequence[str], held: NDArray[np.bool_], holders: NDArray[np.intp], closed: bool
) -> Iterator[tuple[int, list[int], bool]]:
    """Spelt nearly as an item that is no rarer, or as several, and never in one list with it.

    Other letters make a likely slip only if the items are a `closed` set, in which none is rare.
    """
    names, bits = [fold(item)[:200] for item in items], np.packbits(held, axis=1)
    letters, labels = list(map(_letters, names)), list(map(_LABELS.findall, names))
    for k in np.argsort(holders, kind="stable").tolist():
        apart = {names[j]: j for j in np.flatnonzero(~(bits & bits[k]).any(axis=1)).tolist()}
        if len(parts := _JOINS.split(names[k])) > 1 and apart.keys() >= set(parts):
            yield k, [apart[part] for part in parts], True
        rivals = [j for j in apart.values() if holders[j] >= holders[k]]
        for j in rivals:
            if letters[j] == letters[k] != "" and _signs(names[j]) == _signs(names[k]):
                yield k, [j], True
            elif labels[j] == labels[k] and _one_slip(letters[j], letters[k]):
                rare = holders[k] == 1 < holders[j] or _RARER * holders[k] <= holders[j]
                yield k, [j], closed and rare
        alike = [names[j] for j in rivals if labels[j] == labels[k]]
        for j in map(apart.__getitem__, get_close_matches(names[k], alike, 1, _ALIKE)):
            yield k, [j], closed and _RARER * holders[k] <= holders[j]


def _letters(name: str) -> str:
    """Without accents, spaces and punctuation. Other marks, such as the vowels of Hindi, stay."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    return "".join(sign for sign in bare if unicodedata.category(sign)[0] in "LMN")


def _signs(name: str) -> list[str]:
    """What tells C from C++, A from A-, and 1.5 from 15."""
    return re.findall(r"[+#*]|\d+|[-']$", name)


def _one_slip(one: str, other: str) -> bool:
    """A letter added, lost or changed, or two swapped. Short codes differ so by design."""
    if one == other or max(len(one), len(other)) < 3:
        return False
    start = next((k for k, letter in enumerate(one) if other[k : k + 1] != letter), len(one))
    a, b = one[start:], other[start:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
