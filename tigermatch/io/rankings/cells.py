"""Rank lists written in one cell each: `A;B;C;`, `A -> B = C`, `1. A 2. B` or JSON.

`place_in` reads the other kind of cell, which states the place of one item in a grid.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.data.rank_lists import MOST_ITEMS, ItemFinder, check_size
from tigermatch.errors import quoted
from tigermatch.io.rankings.orders import Orders, nested_orders
from tigermatch.text.bulk import split_texts
from tigermatch.text.cells import fold, parse_json, python_list, selection
from tigermatch.text.options import split_cells
from tigermatch.text.ordinals import single_place

_SAMPLE = 2000  # this many cells are looked at to find a column's format
_CELLS_AT_A_TIME = 1 << 16
_SEPARATORS = ";|\n>,"  # by precedence: in a list joined by `;`, a comma is part of an item
_NUMBERS = re.compile(r"\d+([ =]\d+)*")
_BETWEEN_PLACES = re.compile(r"[;|\n]|(?<!\d),|,(?!\d)")  # `2,5` is a decimal
_ARROW = "[-=\u2013\u2014>]+>|[\u2192\u21d2\u2794\u279c\u27f6\u227b]"
_REWRITES = (  # (format, old, new): if all cells have the format, replace old by new
    (r"1[.)][^;|\n>,]*", r"\s+(\d{1,3}[.)]\D)", r";\1"),  # 1. Tea 2. Coffee
    (r"([^\d=;,|\n ][^=;,|\n]*= ?\d+($|[;,|\n] ?))+", " ?= ?", ": "),  # Tea=1; Coffee=2
)
_PLACE_BEFORE = re.compile(r"[#(]?(\d{1,3})(?:st|nd|rd|th)?(?: ?[):-] ?|\.(?!\d) ?| )(.+)")
_PLACE_AFTER = re.compile(r"(.+?)(?: ?\(#?(\d{1,3})\)|: ?(\d{1,3}))")
_MOSTLY = 0.8


def place_in(cell: str) -> int | None:
    """The place that a cell states. Of several, as in `First choice;Second choice`, the best."""
    if (place := single_place(cell)) is not None:
        return place
    pieces = filter(None, map(str.strip, _BETWEEN_PLACES.split(cell[:500])))
    places = list(map(single_place, pieces))
    return None if None in places else min((p for p in places if p is not None), default=None)


def split_column(column: Column, known: ItemFinder | None) -> list[Orders]:
    """The list in each distinct cell."""
    cells, mark = _with_one_separator(column.cells)
    if not known:
        _refuse_unknown_separator(column, mark, _sample(cells))
    parts = _split(replace(column, cells=cells), mark, known)
    if parts and states_places(parts[0], known):
        return list(map(by_stated_places, parts))
    return parts


def typed_list(text: str, known: ItemFinder) -> list[Any]:
    """One list, as a command line gives it."""
    (text,), mark = _with_one_separator([text])
    if mark in ",;" and any(mark in name for name in known.numbers):
        return selection(text, known.numbers)
    orders = nested_orders([groups := tied_list(text, mark, known.numbers)], "--list")
    if not states_places(orders, known):
        return groups
    found = list(map(unnumbered, filter(None, (name.strip() for g in groups for name in g))))
    return [[item for item, p in found if p == place] for place in sorted({p for _, p in found})]


def sample_lists(cells: Sequence[str]) -> list[list[str]]:
    """The folded items of the first cells, split roughly. It serves only to detect a layout."""
    sample, mark = _with_one_separator(_sample(cells))
    marks = re.compile(rf"[{re.escape(mark)}=\[\]{{}}]")
    pieces = (filter(None, map(fold, marks.split(cell))) for cell in sample)
    return [[unnumbered(piece)[0] for piece in some] for some in pieces]


def _sample(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells[:_SAMPLE] if cell]


def _with_one_separator(cells: Sequence[str]) -> tuple[Sequence[str], str]:
    """The cells with one character between items, and that character."""
    for whole, old, new in _REWRITES:
        if (first := _sample(cells)) and all(re.fullmatch(whole, cell) for cell in first):
            cells = _replaced(cells, old, new)
    sample = _replaced(_sample(cells), _ARROW, ">")
    counts = {mark: sum(mark in cell for cell in sample) for mark in _SEPARATORS}
    if not (most := max(counts.values())):
        return cells, " " if all(map(_NUMBERS.fullmatch, sample)) else ";"
    mark = next(mark for mark in _SEPARATORS if 2 * counts[mark] >= most)
    return _replaced(cells, _ARROW, ">") if mark == ">" else cells, mark


def _replaced(cells: Sequence[str], old: str, new: str) -> Sequence[str]:
    text = pa.array(cells, pa.large_string())
    if not pc.any(pc.match_substring_regex(text, old)).as_py():
        return cells
    return list(pc.replace_substring_regex(text, old, new).to_pylist())


def _refuse_unknown_separator(column: Column, mark: str, sample: list[str]) -> None:
    """Refuse cells that have no known separator, but hold the same words in different orders.

    They are lists, and would otherwise each be read as a single item.
    """
    if any(mark in cell for cell in sample):
        return
    words = {tuple(re.findall(r"\w+", fold(cell))) for cell in sample}
    if len({tuple(sorted(some)) for some in words}) < len(words):
        row = int(column.values(bool, bool).argmax())
        raise column.error(
            row,
            f"it is not clear where one item ends in {quoted(column.cells[column.codes[row]])}. "
            "Put `;` or `>` between the items, best first.",
        )


def _split(column: Column, mark: str, known: ItemFinder | None) -> list[Orders]:
    """Split the cells into lists. Those with no ties or brackets are split in bulk."""
    cells, source, sample = column.cells, column.source, _sample(column.cells)
    names = known.numbers if known else {}
    if all(cell[0] + cell[-1] == "[]" or _is_tuple(cell) for cell in sample):
        return [nested_orders(column.parse(_json_list), source)]
    if mark in ",;" and any(mark in name for name in names):
        return [nested_orders(column.parse(lambda cell: selection(cell, names)), source)]
    if mark == "," and not known and _holds_phrases(sample):
        split = split_cells(dict.fromkeys(filter(None, cells), 1))
        return [nested_orders((split.get(cell, ()) for cell in cells), source)]
    parts = []
    for start in range(0, len(cells), _CELLS_AT_A_TIME):
        some = cells[start : start + _CELLS_AT_A_TIME]
        text = pa.array(some, pa.large_string())
        if pc.any(pc.match_substring_regex(text, "[={]")).as_py():
            parts.append(nested_orders((tied_list(cell, mark, names) for cell in some), source))
            continue
        words, codes, lengths = split_texts(pc.utf8_rtrim(text, mark), mark)
        check_size(len({unnumbered(fold(word))[0] for word in words} - {""}), source)
        parts.append(Orders.of(words, codes, lengths, None, source))
    return parts


def tied_list(cell: str, mark: str, known: Any = ()) -> list[list[str]]:
    """The groups of tied items, best first. A tie is in braces or joined by `=`.

    `mark` separates the groups. An item in `known` stays whole even if it contains `=`.
    """
    groups = []
    for braced, bare in re.findall(rf"\s*\{{([^{{}}]*)\}}|([^{re.escape(mark)}]+)", cell):
        if braced:
            groups.append(re.split(f"[,={re.escape(mark)}]", braced))
        elif bare.strip():
            groups.append([bare] if known and fold(bare) in known else bare.split("="))
    return groups


def _is_tuple(cell: str) -> bool:
    """Whether the cell is a Python tuple or NumPy array. Braces mark a tie, so sets are not."""
    return cell.startswith(("(", "array(")) and python_list(cell) is not None


def _json_list(cell: str) -> list[Any]:
    if _is_tuple(cell):
        return python_list(cell) or []
    if not isinstance(items := parse_json(cell) if cell else [], list):
        raise ValueError("is not a JSON list, as the other cells are. Put it in square brackets.")
    # A list within a list of a typed table arrives as text.
    return [parse_json(i) if isinstance(i, str) and i.startswith('["') else i for i in items]


def _holds_phrases(cells: list[str]) -> bool:
    """Whether an item seems to go on after a comma, as `Tea, no sugar` does."""
    return all(not cell[0].islower() for cell in cells) and any(
        re.search(r", [a-z]", cell) for cell in cells
    )


# Lists that state each item's place: `1. Tea; 2. Coffee`, or `Coffee (2); Tea (1)`.


def unnumbered(name: str) -> tuple[str, int]:
    """Split `1. Tea` or `Tea (1)` into the name and the place. The place is 0 if there is none."""
    if found := _PLACE_BEFORE.fullmatch(name):
        item, place = found[2], int(found[1])
    elif found := _PLACE_AFTER.fullmatch(name):
        item, place = found[1], int(found[2] or found[3])
    return (item.strip(), place) if found and 1 <= place <= MOST_ITEMS else (name, 0)


def states_places(orders: Orders, known: ItemFinder | None) -> bool:
    """Whether the numbers are places, and not part of a name as in `3. Jazz` or `Room (2)`."""
    items, stated = _items_and_places(orders)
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
    """The lists with the numbers removed from the names and used as places."""
    items, stated = _items_and_places(orders)
    positions = np.arange(stated.shape[1], dtype=np.uint8) if orders.at is None else orders.at
    return Orders(items, orders.numbers, np.where(stated > 0, stated - 1, positions))


def _items_and_places(orders: Orders) -> tuple[list[str], NDArray[np.uint8]]:
    found = [unnumbered(name) for name in orders.names]
    places = np.array([*(place for _, place in found), 0], np.uint8)
    return [item for item, _ in found], places[orders.numbers]
