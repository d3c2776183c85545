"""Rank lists that stand in one cell each: `A;B;C;`, `A > B = C`, `1,{2,3}` or JSON."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tigermatch.intake.options import split_cells
from tigermatch.intake.rankings.lists import ItemFinder, check_size
from tigermatch.intake.rankings.orders import Orders, nested_orders
from tigermatch.intake.text import fold, parse_json, selection
from tigermatch.people import Column

SAMPLE = 2000  # cells that show how a column is written
_CELLS_AT_A_TIME = 1 << 16
_MARKS = ";|\n>,"  # where a tool joins by an earlier one, a later one is part of an item
_NUMBERS = re.compile(r"\d+([ =]\d+)*")


def separator(cells: Sequence[str]) -> str:
    sample = [cell for cell in cells[:SAMPLE] if cell]
    counts = {mark: sum(mark in cell for cell in sample) for mark in _MARKS}
    if not (most := max(counts.values())):
        return " " if all(map(_NUMBERS.fullmatch, sample)) else ";"
    return next(mark for mark in _MARKS if 2 * counts[mark] >= most)


def split_column(column: Column, known: ItemFinder | None) -> list[Orders]:
    """The list in each distinct cell."""
    cells, source, mark = column.cells, column.source, separator(column.cells)
    sample = [cell for cell in cells[:SAMPLE] if cell]
    names = known.numbers if known else {}
    if all(cell.startswith("[") and cell.endswith("]") for cell in sample):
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
        check_size(len(set(map(fold, words := found.dictionary.to_pylist())) - {""}), source)
        lengths = np.diff(pieces.offsets.to_numpy())
        parts.append(Orders.of(words, found.indices.to_numpy(), lengths, None, source))
    return parts


def typed_list(text: str, known: ItemFinder) -> list[Any]:
    if (mark := separator([text])) in ",;" and any(mark in name for name in known.numbers):
        return selection(text, known.numbers)
    return tied_list(text, mark, known.numbers)


def tied_list(cell: str, mark: str, known: Any = ()) -> list[list[str]]:
    """The groups of a list whose ties stand in braces or are joined by `=`."""
    groups = []
    for braced, bare in re.findall(rf"\s*\{{([^{{}}]*)\}}|([^{re.escape(mark)}]+)", cell):
        if braced:
            groups.append(re.split(f"[,={re.escape(mark)}]", braced))
        elif bare.strip():
            groups.append([bare] if known and fold(bare) in known else bare.split("="))
    return groups


def _json_list(cell: str) -> list[Any]:
    if not isinstance(items := parse_json(cell) if cell else [], list):
        raise ValueError("is not a JSON list, as the other cells are. Put it in square brackets.")
    # A list within a list of a typed table arrives as text.
    return [parse_json(i) if isinstance(i, str) and i.startswith('["') else i for i in items]


def _holds_phrases(cells: list[str]) -> bool:
    """Whether an item seems to go on after a comma, as `Tea, no sugar` does."""
    return all(not cell[0].islower() for cell in cells) and any(
        re.search(r", [a-z]", cell) for cell in cells
    )
