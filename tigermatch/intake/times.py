"""The times of submissions, as form tools and spreadsheets write them."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import quoted
from tigermatch.people import Column

_DAY_AND_MONTH = r"^(\d\d?)[/.-](\d\d?)[/.-]\d\d"
_OFFSET = re.compile(r"(?i)(?:GMT|UTC) ?([+-])(\d\d?):?(\d\d)?$")
_ZONE_NAME = re.compile(r" [A-Za-z]{2,4}[Tt]$")


def readings(
    column: Column, rows: NDArray[np.intp], day_first: bool | None
) -> list[NDArray[np.float64]]:
    """The times of some rows, once for each order of day and month that the column leaves open."""
    orders = [day_first]
    if day_first is None:
        one, two = pd.Series(column.cells).str.extract(_DAY_AND_MONTH).astype(float).max()
        orders = [True] if one > 12 else [False] if two > 12 or np.isnan(one) else [False, True]
    found = []
    for order in orders:
        times = {}
        for row in rows:
            if (cell := column.cells[column.codes[row]]) not in times:
                try:
                    times[cell] = _moment(cell, bool(order))
                except (ValueError, OverflowError):
                    fault = f"{quoted(cell)} is not a time, and this person submitted twice."
                    raise column.error(row, f"{fault} Mend it, or keep one row.") from None
        found.append(np.array([times[column.cells[code]] for code in column.codes[rows]]))
    return found


def _moment(cell: str, day_first: bool) -> float:
    if re.fullmatch(r"\d+([.,]\d+)?", cell):  # a spreadsheet's days, or seconds since 1970
        return float(cell.replace(",", "."))
    # In "GMT+4" the parser would take the sign as POSIX does, the wrong way round.
    text = _OFFSET.sub(lambda zone: f"{zone[1]}{zone[2]:0>2}:{zone[3] or '00'}", cell)
    day_first = day_first and bool(re.match(_DAY_AND_MONTH, text))
    moment = pd.to_datetime(
        [_ZONE_NAME.sub("", text)], format="mixed", dayfirst=day_first, utc=True
    )
    return moment[0].timestamp()
