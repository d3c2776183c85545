"""A user's own table of pairs and their scores."""

import math
import re
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import quoted
from tigermatch.intake import limits
from tigermatch.intake.listings import Listings, in_order
from tigermatch.intake.names import Names
from tigermatch.intake.numbers import number
from tigermatch.intake.pieces import parse_others, plain_numbers
from tigermatch.kernels.pair_codes import pair_codes
from tigermatch.people import Column
from tigermatch.runtime.progress import note

_LARGEST = 1e15
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_SURELY_A_DECIMAL = re.compile(r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")


def from_scores(names: Names, first: Column, second: Column, column: Column) -> Listings:
    """Everyone lists the people with whom they have a score, highest first."""
    a, b = names.in_column(first), names.in_column(second)
    score = _scores(column)
    rows = np.flatnonzero(~np.isnan(score))
    if len(rows) < len(score):
        note(f"{column.source}: {len(score) - len(rows):,} pairs have no score, and are ignored.")
    if len(alone := rows[a[rows] == b[rows]]):
        name = quoted(names.ids[a[alone[0]]])
        raise second.error(alone[0], f"{name} is paired with themselves. Remove the row.")
    codes = pair_codes(a, b)
    _, firsts, pair = np.unique(codes[rows], return_index=True, return_inverse=True)
    if (differs := score[rows] != score[rows[firsts[pair]]]).any():
        earlier = column.row_numbers[rows[firsts[pair[differs.argmax()]]]]
        fault = f"this pair has another score in row {earlier}. Give each pair one score."
        raise column.error(rows[differs.argmax()], fault)

    a, b, score = a[rows[firsts]], b[rows[firsts]], np.tile(score[rows[firsts]], 2)
    owner = np.append(a, b)
    start, order = in_order(len(names.ids), owner, -score)
    limits.LIST.check(int(np.diff(start).max(initial=0)), column.source)
    score = score[order]
    steps = np.cumsum(np.diff(score, prepend=0) != 0)
    rank = steps - steps[start[owner[order]]] + 1
    return Listings(names, start, np.append(b, a)[order], rank.astype(np.float32), score)


def _scores(column: Column) -> NDArray[np.float64]:
    scores = plain_numbers(column.cells)
    done = ~np.isnan(scores)
    others = (column.cells[k] for k in np.flatnonzero(~done))
    decimal_comma = any(map(_SURELY_A_DECIMAL.fullmatch, others))
    read = partial(_score, decimal_comma=decimal_comma)
    rest, scores[rest] = parse_others(column, done & (not decimal_comma), read)
    return scores.take(column.codes)


def _score(cell: str, decimal_comma: bool) -> float:
    """One cell such as `2,5` shows how to read every `1,250` in its column."""
    try:
        score = float(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        try:
            score = number(cell)
        except ValueError:
            score = math.inf
    if abs(score) > _LARGEST or (decimal_comma and _MAY_BE_THOUSANDS.fullmatch(cell)):
        raise ValueError(
            f"is not a clear score. Write all of them as plain numbers up to {_LARGEST:g}, with no "
            "comma, such as 1250.5."
        )
    return score
