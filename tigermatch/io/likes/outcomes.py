"""The outcome of each row of a log: like or pass, from words or from ratings."""

import re

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.errors import InputError, quoted
from tigermatch.io.likes.own_factors import decimal, decimal_cells
from tigermatch.io.tables.unread import named_as
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold, whole_number
from tigermatch.text.words import is_word

BLANK = -1
# Ratings that reach this many times further on one side of 0 are not split at 0, because -1 or
# -99 may mean "no rating".
_LOPSIDED = 3
_FEW = 10  # a column of outcomes in words has at most this many distinct cells
_MOST_JUDGED = 1000  # only this many distinct cells are looked at
_HIGHEST_RATING = 100
_ENOUGH_REPEATS = 10  # repeat rows needed to conclude that a column is constant per sender
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")


def verdict(cell: str) -> bool | None:
    """True for a like or a yes, False for a pass or a no, and None for anything else."""
    if (value := whole_number(fold(cell))) is not None:
        return {1: True, 0: False, -1: False}.get(value)
    if is_word("outcome_like", cell):
        return True
    return False if is_word("outcome_pass", cell) else None


def read_outcomes(column: Column, like_from: float | None) -> NDArray[np.int8]:
    """1 for a like, 0 for a pass, or BLANK. Ratings of `like_from` and more are likes."""
    if like_from is None and not _holds_ratings(column):
        return column.values(_outcome, np.int8)
    ratings = decimal_cells(column, blanks=True)
    if like_from is not None:
        liked = ratings >= like_from
    else:
        least, most = np.nanmin(ratings), np.nanmax(ratings)
        if not most / _LOPSIDED <= -least <= most * _LOPSIDED:
            raise InputError(
                f"{column.source}: the column {quoted(column.name)} holds ratings from {least:g} "
                f"to {most:g}. Say where a like begins, such as --like-from {most:g}, or give "
                '--outcome "" if every row is a like.'
            )
        note(
            f"{column.source}: ratings above 0 under {quoted(column.name)} are read as likes, and "
            "the others as passes. --like-from moves that line."
        )
        liked = ratings > 0
    return np.where(np.isnan(ratings), BLANK, liked).astype(np.int8)[column.codes]


def _holds_ratings(column: Column) -> bool:
    """Whether most cells are numbers, and some of those are no 1, 0 or -1."""
    values = _numbers(column)
    numbers, filled = ~np.isnan(values), sum(map(bool, column.cells[:_MOST_JUDGED]))
    return bool(2 * numbers.sum() > filled and (numbers & ~np.isin(values, (-1, 0, 1))).any())


def _numbers(column: Column) -> NDArray[np.float64]:
    """The value of each of the first distinct cells, or NaN."""
    return np.array([decimal(cell) for cell in column.cells[:_MOST_JUDGED]])


def _outcome(cell: str) -> int:
    if not cell:
        return BLANK
    if (liked := verdict(cell)) is None:
        raise ValueError("is neither a like nor a pass. Write like or pass, yes or no, or 1 or 0.")
    return liked


def may_be_outcome(column: Column, senders: Column | None = None) -> bool:
    """Whether a column could tell likes from passes.

    It could if it holds passes, ratings or few distinct values, unless it is constant for each of
    the `senders`, and so describes them.
    """
    cells, rows = [cell for cell in column.cells[:_MOST_JUDGED] if cell], len(column.codes)
    named = named_as("hint_outcome", column)
    if senders and not named and len(column.cells) > 1 and _constant_for(senders, column):
        return False
    if len(column.cells) < 2 or holds_passes(column):
        return holds_passes(column)
    values = _numbers(column)
    values = values[~np.isnan(values)]
    if 2 * len(values) > len(cells):
        counts_rows = len(column.cells) == rows and (np.diff(values) == 1).all()
        rated = values.min() < 0 or values.max() <= _HIGHEST_RATING
        return named or (rated and not counts_rows)
    if len(cells) > _FEW or _DATE.match(cells[0]):
        return False
    return 2 * len(cells) <= rows or named


def holds_passes(column: Column) -> bool:
    """Whether most of a column's few distinct cells are likes or passes, and some are passes."""
    said = [verdict(cell) for cell in column.cells[: _FEW + 1] if cell]
    return len(said) <= _FEW and False in said and 2 * said.count(None) < len(said)


def _constant_for(senders: Column, column: Column) -> bool:
    if len(senders.codes) - len(senders.cells) < _ENOUGH_REPEATS:
        return False
    latest = np.empty(len(senders.cells), column.codes.dtype)
    latest[senders.codes] = column.codes
    return bool((latest[senders.codes] == column.codes).all())
