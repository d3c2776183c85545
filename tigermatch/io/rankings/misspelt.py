"""Finds misspelt items, which would count as items of their own if the items are not given."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from itertools import combinations, compress

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.rank_lists import LEFT_OUT, Places
from tigermatch.errors import InputError, listed, quoted
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold, without_accents

_MOSTLY = 0.6
_ALIKE = 0.75  # the least similarity of two names, as difflib measures it
_RARER, _FAR_RARER = 10, 20  # ratios between the numbers of people who list two items
_FEW_ITEMS = 20  # among more, some are rare and alike by chance, as Iceland and Ireland are
# Parts that tell items apart on purpose, so that a difference in them is no misspelling: Room 11
# and Room 12, Team A and Team B, or any Chinese character, which is a whole word.
_LABELS = re.compile(r"\d+|\b(?:\w|[ap]m|[ivx]+)$|[\u3000-\ud7ff]")
_JOINS = re.compile(r"\s*(?:[;,|/<>~\n→]+|-+>| - )\s*")


def check_misspelt_items(
    items: Sequence[str], places: Places, row_name: Callable[[int], str]
) -> None:
    """Raise for a likely misspelling, and write a note for a possible one."""
    if not places.size or places.max() < LEFT_OUT:
        return
    held = np.ascontiguousarray((places != LEFT_OUT).T)
    holders = np.count_nonzero(held, axis=1)
    usual, share = _usual(held, holders)
    doubtful = ~usual if share > _MOSTLY else _rare_items(held, holders)
    closed = share > _MOSTLY or len(items) <= _FEW_ITEMS
    for k, meant, likely in _misspellings(items, held, holders, closed):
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


def _rare_items(held: NDArray[np.bool_], holders: NDArray[np.intp]) -> NDArray[np.bool_]:
    """The items that almost nobody lists, where the typical item is listed far more often."""
    least = min(_FAR_RARER * holders.min(), max(5, np.count_nonzero(held.any(axis=0)) / 2))
    return (holders <= 2 + held.shape[1] // 1000) & (np.median(holders) > least)


def _usual(held: NDArray[np.bool_], holders: NDArray[np.intp]) -> tuple[NDArray[np.bool_], float]:
    """The items that most people list, and the share of people who list just those."""
    listers = np.count_nonzero(held.any(axis=0))
    usual = 2 * holders > listers
    alike = held[usual].all(axis=0) & ~held[~usual].any(axis=0) & usual.any()
    return usual, int(alike.sum()) / max(int(listers), 1)


def _misspellings(
    items: Sequence[str], held: NDArray[np.bool_], holders: NDArray[np.intp], closed: bool
) -> Iterator[tuple[int, list[int], bool]]:
    """Yield an item, the items that it may stand for, and whether it is likely a misspelling.

    A suspect is spelt nearly as an item that is at least as common, or as several joined, and is
    never in one list with them. A difference in letters counts as likely only if the items are
    `closed`: a fixed set, in which no true item is rare.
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
            elif labels[j] == labels[k] and _one_edit_apart(letters[j], letters[k]):
                rare = holders[k] == 1 < holders[j] or _RARER * holders[k] <= holders[j]
                yield k, [j], closed and rare
        alike = [names[j] for j in rivals if labels[j] == labels[k]]
        for j in map(apart.__getitem__, get_close_matches(names[k], alike, 1, _ALIKE)):
            yield k, [j], closed and _RARER * holders[k] <= holders[j]


def near_misses(names: Sequence[str]) -> list[tuple[int, int]]:
    """The pairs of names that differ in one letter, or only in accents, spaces or punctuation."""
    keys = [fold(name)[:200] for name in names]
    letters, alike = list(map(_letters, keys)), defaultdict(list)
    for k, word in enumerate(letters):  # two such names are equal once each may lose a letter
        labels = tuple(_LABELS.findall(keys[k].replace("_", " ")))
        for shorter in {word, *(word[:cut] + word[cut + 1 :] for cut in range(len(word)))}:
            alike[labels, shorter].append(k)
    return [
        (j, k)
        for j, k in sorted({pair for some in alike.values() for pair in combinations(some, 2)})
        if _one_edit_apart(*(re.sub(r"\d", "", letters[one]) for one in (j, k)))
        or (letters[j] == letters[k] != "" and _signs(keys[j]) == _signs(keys[k]))
    ]


def _letters(name: str) -> str:
    """The letters and digits of a folded name, without accents, spaces or punctuation."""
    return "".join(sign for sign in without_accents(name) if unicodedata.category(sign)[0] in "LMN")


def _signs(name: str) -> list[str]:
    """The signs and digits that tell C from C++, A from A-, and 1.5 from 15."""
    return re.findall(r"[+#*]|\d+|[-']$", name)


def _one_edit_apart(one: str, other: str) -> bool:
    """Whether one letter is added, lost or changed, or two are swapped.

    Names under three letters never count, as short codes differ that little by design.
    """
    if one == other or max(len(one), len(other)) < 3:
        return False
    start = next((k for k, letter in enumerate(one) if other[k : k + 1] != letter), len(one))
    a, b = one[start:], other[start:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
