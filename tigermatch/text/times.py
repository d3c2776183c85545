"""Times, as form tools and spreadsheets write them."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.errors import quoted
from tigermatch.text.cells import fold
from tigermatch.text.words import bare, pattern, rung

_DAY_AND_MONTH = r"^(\d\d?)[/.-](\d\d?)[/.-]\d\d"
_YEAR_FIRST = r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]$"
_NUMBER = r"[0-9]+(?:[.,][0-9]+)?"  # a spreadsheet's days, or seconds since 1970
_OFFSET = re.compile(r"(?:gmt|utc) ?([+-])(\d\d?):?(\d\d)?$")
_HOUR = re.compile(r"(?<=\d) ?h ?(?=\d\d)")  # 17h05
_WORD = re.compile(r"(?:(?<=\d)(?:\.|er) )?\b([a-z]{3,})\b\.?")
_NO_WORDS = re.compile(r"[-+/.:,\d TZ]*( [AP]M)?")
_OLDEST = 130
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_BLANK_IF_UNFINISHED = ("submit date (utc)", "submitted at")  # Typeform's columns


def readings(
    column: Column,
    rows: NDArray[np.intp],
    day_first: bool | None,
    why: str = "this person submitted twice",
) -> list[NDArray[np.float64]]:
    """The times in some rows, once for each order of day and month that fits the column.

    `why` says, for the message on a cell that is no time, why the time is needed.
    """
    cells = pd.Series(column.cells, dtype=str)
    orders = _orders(cells) if day_first is None else [day_first]
    codes, place = np.unique(column.codes[rows], return_inverse=True)
    found = [_moments(cells.take(codes), order)[place] for order in orders]
    if fold(column.name) in _BLANK_IF_UNFINISHED:  # so a finished response counts as the later
        blank = (cells == "").to_numpy()[column.codes[rows]]
        found = [np.where(blank, -np.inf, moments) for moments in found]
    broken = codes[np.unique(place[np.isnan(found).any(axis=0)])].tolist()
    fault = f"is not a time, and {why}. Mend it, or keep one row."
    asked = replace(column, codes=column.codes[rows], row_numbers=column.row_numbers[rows])
    asked.refuse({code: f"{quoted(column.cells[code])} {fault}" for code in broken[:1000]})
    return found


def ages_on(day: date, births: Column) -> NDArray[np.float64]:
    """[cell, 2]: the least and greatest age that a date or year of birth allows, or else NaN."""
    cells = pd.Series(births.cells, dtype=str).str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True)
    cells = cells.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    years, whole = cells.str.fullmatch(r"\d{4}([.,]0)?"), cells.str.count(r"\d+|[^\W\d]{3,}") >= 3
    ends = (cells.where(whole, "").mask(years, cells.str[:4] + end) for end in ("-01-01", "-12-31"))
    # People type their own birthday, each in the order that they are used to.
    ages = np.stack([_age(day, _moments(end, order)) for end in ends for order in (False, True)], 1)
    short = ~cells.str.contains(r"\d{4}").to_numpy(bool)[:, None]
    ages[(ages < 0) & short] += 100  # the year 68 is not 2068
    ages[(ages < 0) | (ages > _OLDEST)] = np.nan
    return np.stack([ages.min(axis=1), ages.max(axis=1)], axis=1)


def _age(day: date, moments: NDArray[np.float64]) -> NDArray[np.float64]:
    born = pd.to_datetime(moments, unit="s", errors="coerce")
    birthday_to_come = 100 * born.month + born.day > 100 * day.month + day.day
    return np.asarray(day.year - born.year - birthday_to_come, float)


def _orders(cells: pd.Series) -> list[bool]:
    """The possible values of `day_first`: both, if no date shows which is right."""
    dated = cells[cells.str.match(_DAY_AND_MONTH)].str[:8].drop_duplicates()
    one, two = dated.str.extract(_DAY_AND_MONTH).astype(float).max()
    if one > 12 or two > 12 or np.isnan(one):
        return [bool(one > 12)]
    return [True] if dated.str.contains(".", regex=False).all() else [False, True]  # 5.4. is April


def _moments(cells: pd.Series, day_first: bool) -> NDArray[np.float64]:
    """In seconds, or as the numbers that the cells are; NaN for what is no time."""
    moments, numbers = np.empty(len(cells)), cells.str.fullmatch(_NUMBER).to_numpy(bool)
    moments[numbers] = cells[numbers].str.replace(",", ".").astype(float)
    swapped = cells.str.match(_DAY_AND_MONTH).to_numpy(bool) & day_first
    for which, order in ((swapped, True), (~swapped & ~numbers, False)):
        texts = list(map(_in_english, cells[which]))
        times = pd.to_datetime(texts, format="mixed", dayfirst=order, utc=True, errors="coerce")
        moments[which] = (times - pd.Timestamp(0, tz="UTC").as_unit("s")).total_seconds()
    return moments


def _in_english(cell: str) -> str:
    """The time with English months and AM or PM, and without the name of a time zone."""
    if _NO_WORDS.fullmatch(cell):
        return cell
    # In "GMT+4" the parser would take the sign as POSIX does, the wrong way round.
    text = _OFFSET.sub(lambda zone: f"{zone[1]}{zone[2]:0>2}:{zone[3] or '00'}", bare(cell))
    for meaning, english in (("time_am", "AM"), ("time_pm", "PM"), ("time_filler", "")):
        text = pattern(meaning).sub(english, text)
    return _WORD.sub(_month, _HOUR.sub(":", text)).replace("M.", "M").upper()


def _month(word: re.Match[str]) -> str:
    month = rung("month_names", word[1])
    return word[0] if month is None else f" {_MONTHS.split()[month]}"
