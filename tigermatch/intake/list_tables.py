"""Preference lists as a table: a row for each choice, or a row for each person."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake import limits
from tigermatch.intake.layout import grid_of
from tigermatch.intake.list_dicts import tiers_of
from tigermatch.intake.listings import Listings, ranked
from tigermatch.intake.names import Names, cell_error
from tigermatch.intake.pieces import plain_items
from tigermatch.intake.text import fold, parse_json, whole_number
from tigermatch.people import Column
from tigermatch.runtime.progress import note

_CHOICE = re.compile(r"choice|pref|rank|pick|wish|\d|^$")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_BETWEEN_PLACES, _WITHIN_A_TIE = re.compile(r"[;,|>\n]"), "="
_NOT_ONE_NAME = re.compile(r"[;,|>\n=]")

# The listings of one column: the row of each, the person listed, and the rank.
_Part = tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.int32]]


def from_long(names: Names, owners: Column, ranks: Column, candidates: Column) -> Listings:
    """A row with no candidate gives its owner an empty list."""
    owner, other = names.in_column(owners), names.in_column(candidates, blanks=True)
    rank, filled = ranks.values(_rank, np.int32), other >= 0
    if (lacking := filled == (rank < 0)).any():
        row = int(lacking.argmax())
        raise (ranks if filled[row] else candidates).error(row, "the cell is blank. Fill it in.")
    if not filled.all():
        owner, other, rank = owner[filled], other[filled], rank[filled]
    return ranked(
        names, owner, other, rank, lambda k, fault: candidates.error(filled.nonzero()[0][k], fault)
    )


def from_wide(names: Names, owners: Column, columns: list[Column]) -> Listings:
    """Columns that are headed by people hold ranks. Otherwise the columns hold the choices."""
    used = [column for column in columns if _headed_by(column, names) >= 0]
    if any(whole_number(column.name) is None for column in used):
        used = [c for c in columns if _headed_by(c, names) >= 0 or _holds_ranks(c, len(columns))]
        parts = [_ranks_in(column, names) for column in used]
    else:
        used = _choice_columns(columns)
        taken = np.zeros(len(owners.codes), np.int32)
        parts = [_choices_in(column, names, taken) for column in used]
    if not parts:
        raise InputError(f"{owners.source}: there is no column of choices. Add `choice 1` and on.")
    if ignored := [c.name for c in columns if not any(c is column for column in used)]:
        note(f"{owners.source}: these columns were not read as choices: {listed(ignored)}.")
    rows, other, rank = map(np.concatenate, zip(*parts, strict=True))
    ends = np.cumsum([len(part[0]) for part in parts])

    def blame(k: int, fault: str) -> Exception:
        return used[np.searchsorted(ends, k, "right")].error(rows[k], fault)

    return ranked(names, names.in_column(owners)[rows], other, rank, blame)


def _rank(cell: str) -> int:
    if not cell:
        return -1
    rank = whole_number(re.sub(r"(?<=\d)(st|nd|rd|th|\.)?( choice)?$", "", fold(cell)))
    if rank is None or not 0 <= rank <= limits.LIST.most:
        raise ValueError("is not a rank. Use whole numbers, with 1 for the first choice.")
    return rank


def _headed_by(column: Column, names: Names) -> int:
    """The person in a header such as `Bo`, or `Rank them [Bo]` as a form's grid writes it."""
    row = grid_of(column.name)[1]
    return max(names.find(column.name), names.find(row) if row else -1)


def _holds_ranks(column: Column, most: int) -> bool:
    try:
        return 0 <= max(map(_rank, column.cells)) <= most
    except ValueError:
        return False


def _ranks_in(column: Column, names: Names) -> _Part:
    if (person := _headed_by(column, names)) < 0:
        raise InputError(
            f"{column.source}: the column {quoted(column.name)} holds ranks, but its header is an "
            "unknown name. Mend it, add this person, or remove the column."
        )
    rank = column.values(_rank, np.int32)
    rows = np.flatnonzero(rank >= 0)
    return rows, np.full(len(rows), person, np.int32), rank[rows]


def _choice_columns(columns: list[Column]) -> list[Column]:
    """Those whose headers say so, else all; in the order of their numbers, if they have them."""
    chosen = [c for c in columns if _CHOICE.search(fold(c.name)) or _place(c)] or columns
    numbered = [c for c in chosen if _place(c)]
    return sorted(chosen, key=_place) if len(numbered) == len(chosen) else chosen


def _place(column: Column) -> list[int]:
    words = re.findall(r"[0-9]{1,9}|[a-z]+", fold(column.name))
    numbers = [int(word) for word in words if word.isdigit()]
    return numbers + [_ORDINALS.index(word) + 1 for word in words if word in _ORDINALS]


def _choices_in(column: Column, names: Names, taken: NDArray[np.int32]) -> _Part:
    """`taken` counts the places that each row's earlier columns have filled."""
    cell, people, places = _listed_in(column, names)
    sizes = np.bincount(cell, minlength=len(column.cells))
    counts = sizes[column.codes]
    rows = np.arange(len(counts)).repeat(counts)
    at = np.arange(len(rows)) + (sizes.cumsum()[column.codes] - counts.cumsum())[rows]
    rank = taken[rows] + places[at]
    np.maximum.at(taken, rows, rank)
    return rows, people[at], rank


def _listed_in(column: Column, names: Names) -> list[NDArray[np.int32]]:
    """The cell, the person and the place of each listing, cell by cell."""

    def people_of(items: list[str]) -> NDArray[np.intp]:
        return np.where([bool(_NOT_ONE_NAME.search(i)) for i in items], -1, names.places(items))

    alone = names.places(column.cells)
    ones, rest = np.flatnonzero(alone >= 0), np.flatnonzero(alone < 0)
    items = plain_items([column.cells[k] for k in rest.tolist()], ";,|>\n", people_of)
    found: list[Any] = [(ones, alone[ones], np.ones_like(ones))]
    found.append((rest[items.cell], items.value, items.positions() + 1))
    for code in np.delete(rest, items.cell).tolist():
        try:
            people, places = tiers_of(_pieces(column.cells[code]), names)
        except ValueError as fault:
            raise cell_error(column, code, str(fault)) from None
        found.append(np.array([[code] * len(people), people, places], np.int32))
    listings = np.concatenate(found, axis=1, dtype=np.int32)
    return list(listings[:, listings[0].argsort(kind="stable")])


def _pieces(cell: str) -> list[object]:
    """Of names joined as a form joins them, or of a JSON list."""
    if cell.startswith("["):
        try:
            return parse_json(cell)
        except ValueError as fault:
            raise ValueError(f"the cell {fault}") from None
    places = (place.split(_WITHIN_A_TIE) for place in _BETWEEN_PLACES.split(cell))
    return [[name.strip() for name in place if name.strip()] for place in places]
