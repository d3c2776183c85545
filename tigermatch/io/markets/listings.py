"""What the readers of `solve` share. A listing is one entry of one person's preference list.

These functions read on past a faulty cell, so that one run reports every faulty row.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.ids import BLANK_NAME, Names
from tigermatch.data.own_lists import Listings, in_order
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError

MOST_WRONG = 200  # at most this many distinct faulty cells of a column get a message
FAULTY = -2  # in place of a faulty cell's value; a blank is -1


class Origins(NamedTuple):
    """The cell that each listing came from. Listings are numbered column by column."""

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


def values_in(column: Column, read: Callable[[str], int], faults: Faults) -> NDArray[np.int32]:
    """As `Column.values`, with FAULTY where `read` fails."""
    parsed, wrong = column.try_parse(read, MOST_WRONG)
    values = np.full(len(column.cells), FAULTY, np.int32)
    values[np.delete(np.arange(len(parsed) + len(wrong)), list(wrong))] = parsed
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
            wrong[code] = BLANK_NAME
        elif len(wrong) < MOST_WRONG and not faults.full:
            wrong[code] = names.unknown_fault(cell)
    with faults.collecting():
        column.refuse(wrong)
    return people.take(column.codes, mode="clip")


def ranked(
    names: Names,
    owner: NDArray[np.int32],
    other: NDArray[np.int32],
    rank: NDArray[np.integer],
    origins: Origins,
    faults: Faults,
) -> Listings:
    """Sort listings, given in any order, into checked preference lists."""
    start, order = in_order(len(names.ids), owner, rank)
    listings = Listings(names, start, other[order], rank[order].astype(np.float32))
    source = origins.columns[0].source
    return listings.checked(lambda k, fault: origins.error(int(order[k]), fault), source, faults)


def explain_unknown_names(source: str, faults: Faults) -> None:
    """For lists in which no name is known, put the likely cause before the single faults."""
    if any("is an unknown name" in line for line in faults.lines):
        faults.lines.insert(
            0,
            f"{source}: no choice is anyone's id, name or title. Head the choices `choice 1` and "
            "on, and write them as --people does. There, head a column of titles `title`.",
        )
