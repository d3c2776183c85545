"""Times, as form tools and spreadsheets write them."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import quoted
from tigermatch.intake.text import fold
from tigermatch.people import Column

_DAY_AND_MONTH = r"^(\d\d?)[/.-](\d\d?)[/.-]\d\d"
_NUMBER = r"[0-9]+(?:[.,][0-9]+)?"  # a spreadsheet's days, or seconds since 1970
_OFFSET = re.compile(r"(?i)(?:GMT|UTC) ?([+-])(\d\d?):?(\d\d)?$")
_ZONE_NAME = re.compile(r" [A-Za-z]{2,4}[Tt]$")
_BLANK_IF_UNFINISHED = ("submit date (utc)", "submitted at")  # Typeform's columns


def readings(
    column: Column,
    rows: NDArray[np.intp],
    day_first: bool | None,
    why: str = "this person submitted twice",
) -> list[NDArray[np.float64]]:
    """The times of some rows, once for each order of day and month that the column leaves open."""
    cells = pd.Series(column.cells, dtype=str)
    orders = [day_first]
    if day_first is None:
        dated = cells[cells.str.match(_DAY_AND_MONTH)].str[:8].drop_duplicates()
        one, two = dated.str.extract(_DAY_AND_MONTH).astype(float).max()
        orders = [True] if one > 12 else [False] if two > 12 or np.isnan(one) else [False, True]
    codes, place = np.unique(column.codes[rows], return_inverse=True)
    found = [_moments(cells.take(codes), bool(order))[place] for order in orders]
    if fold(column.name) in _BLANK_IF_UNFINISHED:  # so a finished response counts as the later
        blank = (cells == "").to_numpy()[column.codes[rows]]
        found = [np.where(blank, -np.inf, moments) for moments in found]
    if (broken := rows[np.isnan(found).any(axis=0)]).size:
        cell = quoted(column.cells[column.codes[broken[0]]])
        raise column.error(broken[0], f"{cell} is not a time, and {why}. Mend it, or keep one row.")
    return found


def _moments(cells: pd.Series, day_first: bool) -> NDArray[np.float64]:
    """In seconds, or as the numbers that the cells are; NaN for what is no time."""
    moments, numbers = np.empty(len(cells)), cells.str.fullmatch(_NUMBER).to_numpy(bool)
    moments[numbers] = cells[numbers].str.replace(",", ".").astype(float)
    swapped = cells.str.match(_DAY_AND_MONTH).to_numpy(bool) & day_first
    for which, order in ((swapped, True), (~swapped & ~numbers, False)):
        texts = list(map(_plain, cells[which]))
        times = pd.to_datetime(texts, format="mixed", dayfirst=order, utc=True, errors="coerce")
        moments[which] = (times - pd.Timestamp(0, tz="UTC").as_unit("s")).total_seconds()
    return moments


def _plain(cell: str) -> str:
    # In "GMT+4" the parser would take the sign as POSIX does, the wrong way round.
    text = _OFFSET.sub(lambda zone: f"{zone[1]}{zone[2]:0>2}:{zone[3] or '00'}", cell)
    return _ZONE_NAME.sub("", text)
