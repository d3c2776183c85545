"""Reads on past a faulty cell, so that one run of `solve` reports every faulty row."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import Faults, InputError, quoted
from tigermatch.intake.names import Names
from tigermatch.people import Column

MOST_WRONG = 200  # distinct cells of a column whose faults are put into words
FAULTY = -2  # in place of a faulty cell's value; a blank is -1


class Origins(NamedTuple):
    """The cell that each listing came from. Those of one column stand together."""

    columns: Sequence[Column]
    rows: Sequence[NDArray[np.intp]]  # for each column

    def cell(self, listing: int) -> tuple[Column, int]:
        for column, rows in zip(self.columns, self.rows, strict=True):
            if listing < len(rows):
                return column, int(rows[listing])
            listing -= len(rows)
        raise IndexError(listing)

    def error(self, listing: int, fault: str) -> InputError:
        column, row = self.cell(listing)
        return column.error(row, fault)


def add_each(
    faults: Faults, wrong: NDArray[np.integer], error: Callable[[int], InputError]
) -> None:
    """An error for each of the `wrong`. Once the report is full, the rest are only counted."""
    for done, which in enumerate(wrong):
        if faults.full:
            faults.unlisted += len(wrong) - done
            return
        faults.add(error(int(which)))


def values_in(column: Column, read: Callable[[str], int], faults: Faults) -> NDArray[np.int32]:
    """As `Column.values`, with FAULTY where `read` fails."""
    values, wrong = np.full(len(column.cells), FAULTY, np.int32), {}
    for code, cell in enumerate(column.cells):
        try:
            values[code] = read(cell)
        except ValueError as fault:
            wrong[code] = f"{quoted(cell)} {fault}"
            if len(wrong) == MOST_WRONG:
                break
    with faults.collecting():
        column.refuse(wrong)
    return values[column.codes]


def people_in(column: Column, names: Names, faults: Faults, blanks: bool = False) -> NDArray[Any]:
    """The person in each row, or FAULTY. A blank is -1, if there may be `blanks`."""
    people, wrong = names.places(column.cells).astype(np.int32), {}
    missed = np.flatnonzero(people < 0)
    people[missed] = FAULTY
    for code in missed.tolist():
        if not (cell := column.cells[code]) and blanks:
            people[code] = -1
        elif not cell:
            wrong[code] = "the name is blank. Fill it in, or remove the row."
        elif len(wrong) < MOST_WRONG and not faults.full:
            try:
                names.person(cell)
            except ValueError as fault:
                wrong[code] = str(fault)
    with faults.collecting():
        column.refuse(wrong)
    return people[column.codes]
