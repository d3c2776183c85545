"""Lists that state each item's place: `1. Tea; 2. Coffee`, or `Coffee (2); Tea (1)`."""

import re

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.rankings.lists import MOST_ITEMS, ItemFinder
from tigermatch.intake.rankings.orders import Orders
from tigermatch.intake.text import fold

_BEFORE = re.compile(r"[#(]?(\d{1,3})(?:st|nd|rd|th)?(?: ?[):-] ?|\.(?!\d) ?| )(.+)")
_AFTER = re.compile(r"(.+?)(?: ?\(#?(\d{1,3})\)|: ?(\d{1,3}))")
_MOSTLY = 0.8


def unnumbered(name: str) -> tuple[str, int]:
    """The name without what may be a place, and that place or 0."""
    if found := _BEFORE.fullmatch(name):
        item, place = found[2], int(found[1])
    elif found := _AFTER.fullmatch(name):
        item, place = found[1], int(found[2] or found[3])
    return (item.strip(), place) if found and 1 <= place <= MOST_ITEMS else (name, 0)


def states_places(orders: Orders, known: ItemFinder | None) -> bool:
    """Whether the numbers are places, and not part of a name as in `3. Jazz` or `Room (2)`."""
    items, stated = _stated(orders)
    if known:
        changed = [pair for pair in zip(orders.names, items, strict=True) if pair[0] != pair[1]]
        found = [[fold(text) in known.numbers for text in pair] for pair in changed]
        return [False, True] in found and not any(as_written for as_written, _ in found)
    if not (numbered := stated.any(axis=1)).any():
        return False
    codes = {name: code for code, name in enumerate({*map(fold, items)} - {""})}
    lists = np.array([*(codes.get(fold(item), -1) for item in items), -1])[orders.numbers[numbered]]
    stated, held, ordered = stated[numbered], lists >= 0, np.sort(lists, axis=1)
    twice = ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any(axis=1)
    whole = ((stated > 0) == held).all(axis=1) & (stated == 1).any(axis=1) & ~twice
    spellings = len({*map(fold, orders.names)} - {""})
    if whole.mean() < _MOSTLY or stated.max() == 1:  # as in `1. FC Köln; 1. FC Nürnberg`
        return False
    if (stated.max(axis=1) <= held.sum(axis=1)).mean() < _MOSTLY:  # as in `1 day; 3 days`
        return 2 * spellings >= 3 * len(codes)
    in_turn = stated == np.maximum.accumulate(stated, axis=1)
    return spellings > len(codes) or bool(in_turn[held].all())


def by_stated_places(orders: Orders) -> Orders:
    items, stated = _stated(orders)
    positions = np.arange(stated.shape[1], dtype=np.uint8) if orders.at is None else orders.at
    return Orders(items, orders.numbers, np.where(stated > 0, stated - 1, positions))


def _stated(orders: Orders) -> tuple[list[str], NDArray[np.uint8]]:
    found = [unnumbered(name) for name in orders.names]
    places = np.array([*(place for _, place in found), 0], np.uint8)
    return [item for item, _ in found], places[orders.numbers]
