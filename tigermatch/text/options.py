"""Infers the options of a multi-select from its cells, where an option may hold a comma."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise

import numpy as np

from tigermatch.data.people import Column
from tigermatch.text.cells import fold, list_items
from tigermatch.text.words import is_word

_COMMA = re.compile(r"(,(?!\d{3}\b)\s*)(?![^(]*\))")  # not within brackets or a number
_EDGE = ""  # stands before a cell's first piece and after its last


def tally(column: Column) -> Counter[str]:
    """How many rows hold each cell that is not blank."""
    counts = np.bincount(column.codes, minlength=len(column.cells)).tolist()
    return Counter({cell: n for cell, n in zip(column.cells, counts, strict=True) if cell and n})


def names_nothing(answer: str) -> bool:
    """Whether it says "None", "No limit" or the like. 0 is a number."""
    return not answer[:1].isdigit() and is_word("nothing", answer)


def split_cells(cells: Mapping[str, int]) -> dict[str, list[str]]:
    """The options in each cell, given how many rows hold it.

    >>> split_cells({"Tea, no sugar, Coffee": 2, "Coffee": 1})["Tea, no sugar, Coffee"]
    ['Tea, no sugar', 'Coffee']
    """
    lists, joined = _lists_and_others(cells)
    split = lists | _split_joined(joined)
    return {cell: split[cell] for cell in cells}


def options_in(columns: Iterable[Mapping[str, int]]) -> set[str]:
    """The options of several multi-selects that share them, perhaps from different form tools.

    A column that is not joined by commas shows where the options of the others divide.

    >>> sorted(options_in([{"Law, Data": 2}, {"Law;Data": 1}]))
    ['Data', 'Law']
    """
    plain, unclear = set[str](), Counter[str]()
    for cells in columns:
        lists, joined = _lists_and_others(cells)
        plain.update(*lists.values())
        if _mark(joined):
            plain.update(*_split_joined(joined).values())
        else:
            unclear.update(joined)
    whole = [option for option in plain if not _COMMA.search(option)]
    split = _split_at_commas(unclear + Counter(whole))
    return plain.union(*(split[cell] for cell in unclear if cell not in plain))


def _lists_and_others(cells: Mapping[str, int]) -> tuple[dict[str, list[str]], dict[str, int]]:
    """The items of the cells that are written as lists, and the counts of the other cells."""
    lists = {}
    for cell in cells:
        with suppress(ValueError):
            if (items := list_items(cell)) is not None:
                lists[cell] = items
    return lists, {cell: count for cell, count in cells.items() if cell not in lists}


def _split_joined(cells: Mapping[str, int]) -> dict[str, list[str]]:
    if mark := _mark(cells):
        return {cell: list(filter(None, map(str.strip, cell.split(mark)))) for cell in cells}
    return _split_at_commas(cells)


def _mark(cells: Mapping[str, int]) -> str | None:
    """What joins the options, unless a comma does. A comma is then part of an option."""
    for mark in ";|\n":
        marked = [cell for cell in cells if mark in cell]
        if len(marked) * 5 > len(cells) or _count_lists(cells, mark) > _count_lists(cells, ","):
            return mark
    return None


def _count_lists(cells: Mapping[str, int], mark: str) -> int:
    """How many cells, split at this mark, have a piece that is someone's whole answer."""
    cut = (cell.split(mark) for cell in cells if mark in cell)
    return sum(any(piece.strip() in cells for piece in pieces) for pieces in cut)


def _split_at_commas(cells: Mapping[str, int]) -> dict[str, list[str]]:
    parts = {cell: _COMMA.split(cell) for cell in cells}  # pieces, with the commas between them
    after: dict[str, Counter[str]] = defaultdict(Counter)
    before: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in cells.items():
        for left, right in pairwise([_EDGE, *map(fold, parts[cell][::2]), _EDGE]):
            after[left][right] += count
            before[right][left] += count
    # "Tea" and "Coffee" lead only to "no sugar"; "no sugar" and "with milk" follow only "Tea".
    endings = {p for p in before if all(q and len(after[q]) == 1 for q in before[p])}
    openings = {p for p in after if all(q and len(before[q]) == 1 for q in after[p])}

    def continues(option: str, left: str, piece: str) -> bool:
        right = fold(piece)
        if right in endings or left in openings:
            return True
        usual = len(after[left]) == 1 or len(before[right]) == 1
        return usual and after[left][right] > 1 and option[:1].isupper() and piece[:1].islower()

    split = {}
    for cell, (first, *rest) in parts.items():
        options, left = [first], first
        for comma, piece in zip(rest[::2], rest[1::2], strict=True):
            if continues(options[-1], fold(left), piece):
                options[-1] += comma + piece
            else:
                options.append(piece)
            left = piece
        split[cell] = list(filter(None, map(str.strip, options)))
    return split
