"""Rank lists that stand in one cell each: `A;B;C;`, `A -> B = C`, `1. A 2. B` or JSON.

Also the cell of a grid, which states the place of one item.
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
from tigermatch.text.cells import fold, parse_json, python_list, selection
from tigermatch.text.options import split_cells
from tigermatch.text.ordinals import single_place

_SAMPLE = 2000  # cells that show how a column is written
_CELLS_AT_A_TIME = 1 << 16
_MARKS = ";|\n>,"  # where a tool joins by an earlier one, a later one is part of an item
_NUMBERS = re.compile(r"\d+([ =]\d+)*")
_BETWEEN_TICKS = re.compile(r"[;|\n]|(?<!\d),|,(?!\d)")  # `2,5` is a decimal
_ARROW = "[-=\u2013\u2014>]+>|[\u2192\u21d2\u2794\u279c\u27f6\u227b]"
_RESPELT = (  # a cell written wholly as the first has the second replaced by the third
    (r"1[.)][^;|\n>,]*", r"\s+(\d{1,3}[.)]\D)", r";\1"),  # 1. Tea 2. Coffee
    (r"([^\d=;,|\n ][^=;,|\n]*= ?\d+($|[;,|\n] ?))+", " ?= ?", ": "),  # Tea=1; Coffee=2
)
_BEFORE = re.compile(r"[#(]?(\d{1,3})(?:st|nd|rd|th)?(?: ?[):-] ?|\.(?!\d) ?| )(.+)")
_AFTER = re.compile(r"(.+?)(?: ?\(#?(\d{1,3})\)|: ?(\d{1,3}))")
_MOSTLY = 0.8


def place_in(cell: str) -> int | None:
    """The place that a cell states. Of several, as in `First choice;Second choice`, the best."""
    if (place := single_place(cell)) is not None:
        return place
    ticks = filter(None, map(str.strip, _BETWEEN_TICKS.split(cell[:500])))
    places = list(map(single_place, ticks))
    return None if None in places else min((p for p in places if p is not None), default=None)


def split_column(column: Column, known: ItemFinder | None) -> list[Orders]:
    """The list in each distinct cell."""
    cells, mark = _plain(column.cells)
    if not known:
        _refuse_unknown_mark(column, mark, _sample(cells))
    parts = _split(replace(column, cells=cells), mark, known)
    if parts and states_places(parts[0], known):
        return list(map(by_stated_places, parts))
    return parts


def typed_list(text: str, known: ItemFinder) -> list[Any]:
    """One list, as a command line gives it."""
    (text,), mark = _plain([text])
    if mark in ",;" and any(mark in name for name in known.numbers):
        return selection(text, known.numbers)
    orders = nested_orders([groups := tied_list(text, mark, known.numbers)], "--list")
    if not states_places(orders, known):
        return groups
    found = list(map(unnumbered, filter(None, (name.strip() for g in groups for name in g))))
    return [[item for item, p in found if p == place] for place in sorted({p for _, p in found})]


def sample_lists(cells: list[str]) -> list[list[str]]:
    """Roughly the items in the first cells, folded."""
    sample, mark = _plain(_sample(cells))
    marks = re.compile(rf"[{re.escape(mark)}=\[\]{{}}]")
    pieces = (filter(None, map(fold, marks.split(cell))) for cell in sample)
    return [[unnumbered(piece)[0] for piece in some] for some in pieces]


def _sample(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells[:_SAMPLE] if cell]


def _plain(cells: list[str]) -> tuple[list[str], str]:
    """The cells with one character between items, and that character."""
    for whole, old, new in _RESPELT:
        if (sample := _sample(cells)) and all(re.fullmatch(whole, cell) for cell in sample):
            cells = _replaced(cells, old, new)
    sample = _replaced(_sample(cells), _ARROW, ">")
    counts = {mark: sum(mark in cell for cell in sample) for mark in _MARKS}
    if not (most := max(counts.values())):
        return cells, " " if all(map(_NUMBERS.fullmatch, sample)) else ";"
    mark = next(mark for mark in _MARKS if 2 * counts[mark] >= most)
    return _replaced(cells, _ARROW, ">") if mark == ">" else cells, mark


def _replaced(cells: list[str], old: str, new: str) -> list[str]:
    text = pa.array(cells, pa.large_string())
    if not pc.any(pc.match_substring_regex(text, old)).as_py():
        return cells
    return list(pc.replace_substring_regex(text, old, new).to_pylist())


def _refuse_unknown_mark(column: Column, mark: str, sample: list[str]) -> None:
    """Cells with the same words in another order are lists, and must not pass for single items."""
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
        pieces = pc.split_pattern(pc.utf8_rtrim(text, mark), mark)
        found = pc.utf8_trim_whitespace(pieces.flatten()).dictionary_encode()
        words, lengths = found.dictionary.to_pylist(), np.diff(pieces.offsets.to_numpy())
        check_size(len({unnumbered(fold(word))[0] for word in words} - {""}), source)
        parts.append(Orders.of(words, found.indices.to_numpy(), lengths, None, source))
    return parts


def tied_list(cell: str, mark: str, known: Any = ()) -> list[list[str]]:
    """The groups of a list whose ties stand in braces or are joined by `=`."""
    groups = []
    for braced, bare in re.findall(rf"\s*\{{([^{{}}]*)\}}|([^{re.escape(mark)}]+)", cell):
        if braced:
            groups.append(re.split(f"[,={re.escape(mark)}]", braced))
        elif bare.strip():
            groups.append([bare] if known and fold(bare) in known else bare.split("="))
    return groups


def _is_tuple(cell: str) -> bool:
    """As Python writes one. A set has no order, and braces mark a tie."""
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
