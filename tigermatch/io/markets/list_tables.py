"""Preference lists as a table: a row for each choice, or a row for each person."""

import re
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data import limits
from tigermatch.data.ids import Names
from tigermatch.data.own_lists import Listings
from tigermatch.data.people import Column
from tigermatch.errors import Faults, add_each
from tigermatch.io.drafting.headers import asks_for, mentions_any
from tigermatch.io.markets.list_dicts import names_on, tiers_of
from tigermatch.io.markets.listings import (
    MOST_WRONG,
    Origins,
    explain_unknown_names,
    people_in,
    ranked,
    values_in,
)
from tigermatch.io.markets.options import TableOptions
from tigermatch.io.rankings.cells import place_in
from tigermatch.io.tables.unread import is_limit, is_plain_fact, named_as
from tigermatch.text.bulk import plain_items
from tigermatch.text.cells import parse_json, python_list
from tigermatch.text.ordinals import is_unranked, numbered, speaks_of_places
from tigermatch.text.words import has_word
from tigermatch.text.yes_no import holds_yes_or_no

_BETWEEN_PLACES, _WITHIN_A_TIE = ";,|>\n", "="
_BESIDES_COMMAS = _BETWEEN_PLACES.replace(",", "")
_SAMPLE = 200
_LETTER = re.compile(r"[^\W\d_]")
_NOT_ONE_NAME = re.compile(r"[;,|>\n=]")

# The listings of one column: the row of each, the person listed, and the rank.
_Part = tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.int32]]


def from_long(
    names: Names,
    owners: Column,
    ranks: Column,
    candidates: Column,
    options: TableOptions,
    faults: Faults,
) -> Listings:
    """Read a table with a row per choice. A row with no candidate gives an empty list."""
    owner = people_in(owners, names, faults)
    other = people_in(candidates, names, faults, blanks=True)
    rank = ranks_in(ranks, options, faults)
    no_rank, nobody = rank == -1, other == -1
    for column, lacking in ((ranks, no_rank & ~nobody), (candidates, nobody & (rank > 0))):
        error = partial(column.error, fault="the cell is blank. Fill it in.")
        add_each(faults, np.flatnonzero(lacking), error)
    rows = np.flatnonzero((other >= 0) & (rank > 0))
    return from_parts(names, owner, [candidates], [(rows, other[rows], rank[rows])], faults)


def from_choices(
    names: Names, owner: NDArray[np.int32], columns: list[Column], faults: Faults
) -> Listings:
    """Read a table with a row per person, and their choices from left to right."""
    taken = np.zeros(len(owner), np.int32)
    parts = [_choices_in(column, names, taken, faults) for column in columns]
    return from_parts(names, owner, columns, parts, faults)


def from_parts(
    names: Names,
    owner: NDArray[np.int32],
    columns: list[Column],
    parts: list[_Part],
    faults: Faults,
) -> Listings:
    """Join the listings of the columns. `owner` is each row's person; faulty rows are left out."""
    if (owner < 0).any():
        parts = [(r[(k := owner[r] >= 0)], other[k], rank[k]) for r, other, rank in parts]
    rows, other, rank = map(np.concatenate, zip(*parts, strict=True))
    if not len(rows) and (owner >= 0).all():
        explain_unknown_names(columns[0].source, faults)
    origins = Origins(columns, [part[0] for part in parts])
    return ranked(names, owner[rows], other, rank, origins, faults)


def rank_in(cell: str) -> int:
    """The rank in a cell, or -1 for none. A fault is a ValueError with its mend."""
    if (rank := place_in(cell)) is None and is_unranked(cell):
        return -1
    if rank is None or not 0 <= rank <= limits.LIST.most:
        raise ValueError("is not a rank. Use whole numbers, with 1 for the first choice.")
    return rank


def ranks_in(
    column: Column, options: TableOptions, faults: Faults, own: NDArray[np.bool_] | None = None
) -> NDArray[np.int32]:
    """Each row's rank, from 1; 0 or less if it has none.

    `own` marks a grid's diagonal, where 0 is a blank.
    """
    rank = values_in(column, rank_in, faults)
    if own is not None:
        rank[own & (rank == 0)] = -1
    if options.zero == "first":
        return rank + (rank >= 0)
    if not options.zero and len(zeros := np.flatnonzero(rank == 0)):
        scores = "" if own is None else " If the cells are scores, give --cells scores."
        raise column.error(
            zeros[0],
            "ranks count from 1, so a rank of 0 could mean unranked or be the first choice. Give "
            f"--zero unranked or --zero first.{scores}",
        )
    return rank


def choice_titles(columns: list[Column]) -> list[Column]:
    """The columns whose headers say that they hold choices."""
    return [
        column
        for column in columns
        if speaks_of_places(column.name) or has_word("choice_title", column.name)
    ]


def choice_columns(columns: list[Column]) -> list[Column]:
    """The columns that hold choices, in the order of their numbers if all have one.

    They are those whose headers say so or are numbered, or else all. Columns with no header follow.
    A header that refuses people, such as `avoid 1`, is never among them.
    """
    titled = [c for c in columns if c.name and not is_limit(c) and not named_as("refusal_title", c)]
    titled = [c for c in titled if not _is_other_question(c)]
    plain = [c for c in titled if not is_plain_fact(c)]
    worded = set(map(id, choice_titles(titled)))
    # Beside `choice 1`, a bare `2` is a choice too, but `partner 2026` is not.
    counted = {
        id(c) for c in plain if _header_numbers(c) and not (worded and _LETTER.search(c.name))
    }
    chosen = [c for c in titled if id(c) in worded | counted] or plain
    if all(map(_header_numbers, chosen)):
        chosen.sort(key=_header_numbers)
    first = next((k for k, c in enumerate(columns) if any(c is other for other in chosen)), -1)
    return chosen + [c for c in columns[first + 1 :] if not c.name]


def _is_other_question(column: Column) -> bool:
    """Such as `Preferred name` and `Do you wish to take part?`, which only sound like choices."""
    if numbered(title := column.name):
        return False
    own = asks_for("header_name", title) or asks_for("header_email", title)
    remark = mentions_any(title, "hint_personal", "hint_free_text")
    return own or remark or ("?" in title and holds_yes_or_no(column))


def without_remarks(columns: list[Column], owners: Names) -> list[Column]:
    """Less a column such as `Why is it your first choice?`.

    Its header breaks the pattern of the others, and it holds no name that stands elsewhere.
    """
    patterns = [(numbered(column.name) or ("", 0))[0] for column in columns]
    usual, times = Counter(filter(None, patterns)).most_common(1)[0] if any(patterns) else ("", 0)
    if times < 2 or times == len(columns):
        return columns
    cells = {
        cell for c, own in zip(columns, patterns, strict=True) if own == usual for cell in c.cells
    }

    def holds_names(column: Column) -> bool:
        names = chosen_in([column], np.arange(min(len(column.codes), _SAMPLE)))
        return any(name in cells or owners.find(name) >= 0 for name in names)

    kept = zip(columns, patterns, strict=True)
    return [c for c, own in kept if own == usual or not c.name or holds_names(c)]


def chosen_in(columns: list[Column], rows: NDArray[np.intp]) -> list[Any]:
    """The distinct names in these rows, read with no list of who exists.

    A comma may belong to a title. It parts names only in a lone column with no other separator.
    """
    cells = [c.cells[code] for c in columns for code in np.unique(c.codes[rows]).tolist()]
    cells = [cell for cell in dict.fromkeys(cells) if not is_unranked(cell)]
    marks = ""
    if sum(bool(column.name) for column in columns) == 1:
        marks = _BESIDES_COMMAS if re.search(f"[{_BESIDES_COMMAS}]", "".join(cells)) else ","
    lists, alone = [], set(cells)
    for cell in cells:
        with suppress(ValueError):  # reported when the cell is read
            places = _split_cell(cell)
            known = not alone.isdisjoint(names_on([places]))
            lists.append(places if known and not marks else _split_cell(cell, marks))
    return names_on(lists)


def _header_numbers(column: Column) -> list[int]:
    found = numbered(column.name)
    return [*map(int, re.findall(r"[0-9]{1,9}", found[0])), found[1]] if found else []


def _choices_in(column: Column, names: Names, taken: NDArray[np.int32], faults: Faults) -> _Part:
    """One column's listings. `taken`, each row's count of places so far, is updated."""
    cell, people, places = _listed_in(column, names, faults)
    sizes = np.bincount(cell, minlength=len(column.cells))
    counts = sizes[column.codes]
    rows = np.arange(len(counts)).repeat(counts)
    at = np.arange(len(rows)) + (sizes.cumsum()[column.codes] - counts.cumsum())[rows]
    rank = taken[rows] + places[at]
    np.maximum.at(taken, rows, rank)
    return rows, people[at], rank


def _listed_in(column: Column, names: Names, faults: Faults) -> list[NDArray[np.int32]]:
    """The cell, the person and the place of each listing, cell by cell."""

    def people_of(items: list[str]) -> NDArray[np.intp]:
        return np.where([bool(_NOT_ONE_NAME.search(i)) for i in items], -1, names.places(items))

    alone = names.places(column.cells)
    ones, rest = np.flatnonzero(alone >= 0), np.flatnonzero(alone < 0)
    items = plain_items([column.cells[k] for k in rest.tolist()], ";,|>\n", people_of)
    found: list[Any] = [(ones, alone[ones], np.ones_like(ones))]
    found.append((rest[items.cell], items.value, items.positions() + 1))
    wrong = {}
    for code in np.delete(rest, items.cell).tolist():
        if is_unranked(column.cells[code]):
            continue
        try:
            people, places = _tiers_in(column.cells[code], names)
        except ValueError as fault:
            wrong[code] = str(fault)
            if len(wrong) == MOST_WRONG or faults.full:
                break
        else:
            found.append(np.array([[code] * len(people), people, places], np.int32))
    with faults.collecting():
        column.refuse(wrong)
    listings = np.concatenate(found, axis=1, dtype=np.int32)
    return list(listings[:, listings[0].argsort(kind="stable")])


def _tiers_in(cell: str, names: Names) -> tuple[list[int], list[int]]:
    places = _split_cell(cell, _BESIDES_COMMAS) if "," in cell else []
    if places and all(names.find(name) >= 0 for name in names_on([places])):
        return tiers_of(places, names)  # as in `Tea, no sugar;Coffee`
    return tiers_of(_split_cell(cell), names)


def _split_cell(cell: str, marks: str = _BETWEEN_PLACES) -> list[object]:
    """The places in a cell: a JSON or Python list, or joined names with `=` for a tie."""
    if cell.startswith("(") and (items := python_list(cell)) is not None:
        return items
    if cell.startswith("["):
        try:
            return parse_json(cell)
        except ValueError as fault:
            raise ValueError(f"the cell {fault}") from None
    joined = re.split(f"[{marks}]", cell) if marks else [cell]
    places = (place.split(_WITHIN_A_TIE) for place in joined)
    return [[name.strip() for name in place if name.strip()] for place in places]
