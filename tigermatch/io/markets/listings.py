"""Who lists whom, checked, whatever file it came from."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.own_lists import Listings, in_order
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, quoted
from tigermatch.settings import Settings, Titles

MOST_WRONG = 200  # distinct cells of a column whose faults are put into words
FAULTY = -2  # in place of a faulty cell's value; a blank is -1
ONE_SIDE_RANKS = (
    "nobody who is chosen has a list, and a pair needs both to list each other. If only one side "
    "ranks, give everyone on the other a list in which all tie (`ana = bo = cy`), or give scored "
    "pairs (`a, b, score`)."
)


# Reads on past a faulty cell, so that one run of `solve` reports every faulty row.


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


# Who lists whom, checked, whatever file it came from.


def ranked(
    names: Names,
    owner: NDArray[np.int32],
    other: NDArray[np.int32],
    rank: NDArray[np.integer],
    origins: Origins,
    faults: Faults,
) -> Listings:
    """From listings in any order."""
    start, order = in_order(len(names.ids), owner, rank)
    listings = Listings(names, start, other[order], rank[order].astype(np.float32))
    source = origins.columns[0].source
    return listings.checked(lambda k, fault: origins.error(int(order[k]), fault), source, faults)


def explain_strangers(source: str, faults: Faults) -> None:
    """For lists that name nobody known: the likely cause goes before the single faults."""
    if any("is an unknown name" in line for line in faults.lines):
        faults.lines.insert(0, f"{source}: {ONE_SIDE_RANKS}")


# A user's answers to what a table of `solve` leaves open.


class TableOptions(Settings):
    cells: Literal["ranks", "scores"] | None = None  # of a grid
    zero: Literal["unranked", "first"] | None = None  # what a rank of 0 means
    numbering: Literal["shared", "separate"] | None = None  # of the two columns of scored pairs
    ignore: Titles = ()  # columns
