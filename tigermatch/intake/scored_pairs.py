"""A user's own table of pairs and their scores."""

import math
import re

import numpy as np

from tigermatch.errors import quoted
from tigermatch.intake.listings import Listings, in_order
from tigermatch.intake.names import Names, cell_error
from tigermatch.intake.text import fold
from tigermatch.people import Column
from tigermatch.runtime.progress import note

_LARGEST = 1e15
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def from_scores(names: Names, first: Column, second: Column, column: Column) -> Listings:
    """Everyone lists the people with whom they have a score, highest first."""
    a, b, score = names.in_column(first), names.in_column(second), column.values(_score, float)
    commas = [code for code, cell in enumerate(column.cells) if "," in cell]
    if commas and all(_MAY_BE_THOUSANDS.fullmatch(column.cells[code]) for code in commas):
        fault = "may be a decimal or thousands. Write it with a decimal point, or with no comma."
        raise cell_error(column, commas[0], f"{quoted(column.cells[commas[0]])} {fault}")
    rows = np.flatnonzero(~np.isnan(score))
    if len(rows) < len(score):
        note(f"{column.source}: {len(score) - len(rows):,} pairs have no score, and are ignored.")
    if len(alone := rows[a[rows] == b[rows]]):
        name = quoted(names.ids[a[alone[0]]])
        raise second.error(alone[0], f"{name} is paired with themselves. Remove the row.")
    codes = np.minimum(a, b).astype(np.int64) * len(names.ids) + np.maximum(a, b)
    _, firsts, pair = np.unique(codes[rows], return_index=True, return_inverse=True)
    if (differs := score[rows] != score[rows[firsts[pair]]]).any():
        earlier = column.row_numbers[rows[firsts[pair[differs.argmax()]]]]
        fault = f"this pair has another score in row {earlier}. Give each pair one score."
        raise column.error(rows[differs.argmax()], fault)

    a, b, score = a[rows[firsts]], b[rows[firsts]], np.tile(score[rows[firsts]], 2)
    owner = np.append(a, b)
    start, order = in_order(len(names.ids), owner, -score)
    score = score[order]
    steps = np.cumsum(np.diff(score, prepend=0) != 0)
    rank = steps - steps[start[owner[order]]] + 1
    return Listings(names, start, np.append(b, a)[order], rank.astype(np.float32), score)


def _score(cell: str) -> float:
    try:
        score = float(fold(cell).replace(",", ".") or "nan")
    except ValueError:
        score = math.inf
    if abs(score) > _LARGEST:
        raise ValueError(f"is not a score. Use a plain number up to {_LARGEST:g}, such as 72.5.")
    return score
