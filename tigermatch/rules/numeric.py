"""What the rules on numbers share: each person's value, and each person's own limits."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.people import Column, People
from tigermatch.errors import Faults, quoted
from tigermatch.rules.attributes import Barred, RuleSettings, blank
from tigermatch.text.numbers import numbers_in
from tigermatch.text.options import names_nothing
from tigermatch.text.words import bare, is_word, pattern

ROUNDING = 1e-9  # 1.8 and 1.7 are within 0.1
Values = NDArray[np.float64]
T = TypeVar("T")


class NumericSettings(RuleSettings):
    write_ins: bool = False  # whether a cell that cannot be read only keeps its person out

    @contextmanager
    def reading(self, people: People) -> Iterator["Reader"]:
        """At the end, one error lists the faulty rows of all the columns that were read."""
        with Faults() as faults:
            yield Reader(self, people, faults)


class Reader:
    """Reads a rule's columns as a number for each person, and notes who is `barred` by a cell."""

    def __init__(self, settings: NumericSettings, people: People, faults: Faults) -> None:
        self._settings, self._people, self._faults = settings, people, faults
        self.barred: Barred = {}

    def out(self) -> NDArray[np.bool_]:
        """Who is barred for any reason."""
        return np.logical_or.reduce([*self.barred.values()])

    def values(
        self, name: str, read: Callable[[Column], Values] | None = None, kind: str = "a number"
    ) -> Values:
        """A column that everyone must fill. `read` gives each distinct cell's value, or NaN."""
        column = self._settings.column(self._people, name)
        self.barred |= blank(column)
        return self._read(column, read or self._numbers, kind)

    def limits(self, name: str | None) -> Values:
        """NaN for no limit: a blank, "None", or no column."""
        return self._limits(name, self._numbers)

    def gaps(
        self, name: str | None, most: float | None, units: Mapping[str, float] | None = None
    ) -> Values:
        """The lesser of `most` and each person's own gap; infinite if there is neither.

        `units` has the size of each unit that a cell may name, by its meaning in `text/words`.
        """

        def read(column: Column) -> Values:
            cells, sizes = zip(*(_amount(cell, units or {}) for cell in column.cells), strict=True)
            gaps = self._numbers(replace(column, cells=cells)) * sizes
            if not self._settings.write_ins:
                fault = "is below 0. Give the greatest gap, or leave the cell blank."
                negative = np.flatnonzero(gaps < 0).tolist()
                column.refuse({k: f"{quoted(column.cells[k])} {fault}" for k in negative})
            return np.where(gaps < 0, np.nan, gaps)

        return np.fmin(self._limits(name, read), np.inf if most is None else most)

    def each_cell(self, read: Callable[[str], float]) -> Callable[[Column], Values]:
        """A reader of columns, from one that reads a cell or raises ValueError with the mend."""
        return lambda column: np.array(column.parse(self.forgiving(read, np.nan)), float)

    def forgiving(self, read: Callable[[str], T], missing: T) -> Callable[[str], T]:
        """`read`, but `missing` for a blank and, under `write_ins`, for a faulty cell."""

        def read_or_miss(cell: str) -> T:
            try:
                return read(cell) if cell else missing
            except ValueError:
                if self._settings.write_ins:
                    return missing
                raise

        return read_or_miss

    def _limits(self, name: str | None, read: Callable[[Column], Values]) -> Values:
        if not name:
            return np.full(len(self._people), np.nan)
        column = self._settings.column(self._people, name)
        cells = ["" if names_nothing(c) or is_word("gap_unlimited", c) else c for c in column.cells]
        return self._read(replace(column, cells=cells), read, "a number")

    def _numbers(self, column: Column) -> Values:
        return numbers_in(column, lenient=self._settings.write_ins)

    def _read(self, column: Column, read: Callable[[Column], Values], kind: str) -> Values:
        values = np.full(len(self._people), np.nan)
        with self._faults.collecting():
            values = column.by_row(read(column))
        unread = np.isnan(values if values.ndim == 1 else values[:, 0])
        self.barred[f"{column.name} is not {kind}"] = unread & column.values(bool, bool)
        return values


def _amount(cell: str, units: Mapping[str, float]) -> tuple[str, float]:
    """The number in `±3` or `up to 10 miles`, still as text, and the size of its unit.

    `50+ miles` is 50, which its giver surely accepts.
    """
    if is_word("gap_zero", cell):
        return "0", 1
    if not (found := _gap().fullmatch(bare(re.sub(r"^\.", "0.", cell)))):
        return cell, 1
    named = [size for unit, size in units.items() if is_word(unit, found["unit"])]
    return (found["number"], named[0]) if named else (found["number"] + found["unit"], 1)


@cache
def _gap() -> re.Pattern[str]:
    words = "|".join(pattern(meaning).pattern for meaning in ("gap_lead", "band_above"))
    lead = rf"(?:(?:{words}|±|\+ ?(?:/|or)? ?-|<=?|≤) ?)*"
    tail = rf"(?: {pattern('band_or_less').pattern}| {pattern('band_or_more').pattern})?"
    return re.compile(rf"{lead}(?P<number>\d(?:[\d.,' ]*\d)?)\+?(?P<unit>.*?){tail}")
