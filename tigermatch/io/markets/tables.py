"""The tables of `solve`: tells their layout by the header, and hands each to its reader."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tigermatch.data.ids import Names, id_keys, names_in
from tigermatch.data.own_lists import NUMBERED_ALIKE, Listings
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, add_each, listed, quoted, suggestion
from tigermatch.io.markets.list_grids import from_grid, grid_columns
from tigermatch.io.markets.list_tables import choice_columns, choice_titles, from_choices, from_long
from tigermatch.io.markets.listings import TableOptions, people_in
from tigermatch.io.markets.scored_pairs import (
    are_alike,
    check_shared_names,
    directed_ends,
    from_scores,
    least_cost_error,
    named_by_header,
    named_by_side,
    other_ends,
    sides_of,
)
from tigermatch.io.rankings.preflib import preflib_type
from tigermatch.io.tables.table import Source, Table, read_table
from tigermatch.io.tables.unread import check_unread, holds_numbers
from tigermatch.runtime.progress import note
from tigermatch.text.cells import name_key
from tigermatch.text.words import has_word

_ID, _SIDE = ("id", "participantId", "name", "person"), ("side", "role")
_CAPACITY, _CANDIDATE = ("capacity", "places"), ("candidate", "choice")
_SCORE = ("score", "weight")
_HEADERS = (*_ID, *_SIDE, *_CAPACITY, *_CANDIDATE, *_SCORE, "rank")  # a and b may be people
_LAYOUTS = (
    "Use `id, choice 1, choice 2` and on for a row a person, `id, rank, candidate` for a row a "
    "choice, or `a, b, score`."
)
_SAMPLE = 200


class Roster(NamedTuple):
    """The columns of a table with a row for each person."""

    ids: Column
    sides: Column | None = None
    capacities: Column | None = None


def read_tables(sources: Sequence[Source | None], ignore: Sequence[str]) -> list[Table | None]:
    """Each table, less the columns to `ignore`."""
    tables = [None if source is None else _read(source) for source in sources]
    titles = [title for table in tables if table for title in table.header]
    ignored = {name_key(title): title for title in ignore}
    if missing := [ignored[key] for key in sorted(ignored.keys() - map(name_key, titles))]:
        hint = suggestion(missing[0], titles) if titles else "There is no table."
        raise InputError(f"--ignore: no column {listed(missing)}. {hint}")

    def without(table: Table) -> Table:
        kept = {k: c for k, c in table.columns.items() if name_key(c.name) not in ignored}
        return replace(table, columns=kept)

    return [table and without(table) for table in tables]


def roster_in(table: Table) -> Roster:
    ids, sides = table.need(*_ID, purpose="the names"), _column(table, *_SIDE)
    return Roster(ids, sides, _column(table, *_CAPACITY))


def from_table(
    table: Table, rosters: list[Roster], options: TableOptions, faults: Faults
) -> tuple[Listings, list[Roster]]:
    """The lists in a table, and all tables of people: its own, if it has one, then `rosters`."""
    owners, candidates = _column(table, *_ID), _column(table, *_CANDIDATE)
    ranks, scores = _column(table, "rank"), _column(table, *_SCORE)
    misplaced = _column(table, *_SIDE, *_CAPACITY)
    if misplaced and not rosters and (scores or (candidates and ranks)):
        raise InputError(
            f"{table.source}: the column {quoted(misplaced.name)} needs one row for each "
            "person. Move it to a table of its own, and give that as --people."
        )
    is_long = owners and candidates and ranks
    if options.numbering == "separate" and (is_long or not scores):
        raise InputError(f"{table.source}: --numbering is for scored pairs.{NUMBERED_ALIKE}")
    if options.cells and (is_long or scores):
        raise InputError(f"{table.source}: --cells is for a grid, and this is none. Leave it out.")
    if owners and candidates and ranks:
        names = _names(rosters[0], faults) if rosters else names_in(owners)
        listings = from_long(names, owners, ranks, candidates, options, faults)
        if scores:  # as in recommendations.csv, where the ranks follow from them
            note(f"{table.source}: the ranks are read, and {quoted(scores.name)} is not.")
        check_unread(table, [owners, ranks, candidates, scores], names, faults)
        return listings, rosters
    if scores:
        return _from_pairs(table, rosters, scores, options, faults)
    _refuse_costs(table, owners, candidates)
    if owners and not (candidates and len(owners.cells) < table.rows):
        return _from_people(table, rosters, options, faults)
    raise _unknown_layout(table)


def _read(source: Source) -> Table:
    if kind := preflib_type(source):
        raise InputError(
            f"{source}: `solve` does not read PrefLib files (.{kind}), in which only the voters "
            "rank. To give voters their alternatives, write a table of `a, b, score` with a row "
            "for each voter and alternative, and higher scores for better choices."
        )
    table = read_table(source, _HEADERS, everything=True, short_rows=True)
    if not table.rows:
        raise InputError(f"{table.source}: there are no rows under the header. Add the people.")
    return table


def _column(table: Table, *titles: str) -> Column | None:
    """The column with one of these titles. `Rank [Bo]`, in a grid, does not count as `rank`."""
    own = {name_key(column.name) for column in table.columns.values()}
    return table.find(*(title for title in titles if name_key(title) in own))


def _names(roster: Roster, faults: Faults) -> Names:
    """The people of a roster, in the order of its rows. Each needs an id of their own."""
    column = roster.ids
    ids = pd.Index(column.cells, dtype=str, name="id").take(column.codes)
    keys = id_keys(ids)
    blank, again = np.asarray(ids == ""), keys.duplicated()

    def duplicate(row: int) -> InputError:
        first, sides = int(np.argmax(keys == keys[row])), roster.sides
        two_sides = sides and sides.codes[first] != sides.codes[row]
        mend = NUMBERED_ALIKE if two_sides else " Keep one of the two."
        fault = f"the id {quoted(ids[row])} is a duplicate of row {column.row_numbers[first]}."
        return column.error(row, fault + mend)

    add_each(faults, np.flatnonzero(again & ~blank), duplicate)
    return Names(ids[~(again | blank)])


def _from_people(
    table: Table, rosters: list[Roster], options: TableOptions, faults: Faults
) -> tuple[Listings, list[Roster]]:
    """From a row for each person, which holds their choices or their row of a grid."""
    own = roster_in(table)
    rest = [c for c in table.in_use() if not any(c is other for other in own)]
    names = _names(own, faults)
    if rosters:
        names = _names(rosters[0], faults)
        own = own._replace(sides=None) if rosters[0].sides else own
    owner = people_in(own.ids, names, faults)
    if used := grid_columns(rest, names, owner, options):
        listings = from_grid(names, owner, used, options, faults)
    elif not options.cells and (used := choice_columns(rest)):
        listings = from_choices(names, owner, used, faults)
    else:
        wanted = "a column for each person" if options.cells else "`choice 1` and on"
        raise InputError(f"{table.source}: there is no column of choices. Add {wanted}.")
    check_unread(table, [*own, *used], names, faults)
    return listings, [own, *rosters]


def _from_pairs(
    table: Table, rosters: list[Roster], scores: Column, options: TableOptions, faults: Faults
) -> tuple[Listings, list[Roster]]:
    usual = [
        _column(table, "a") or _column(table, *_ID),
        _column(table, "b") or _column(table, *_CANDIDATE),
    ]
    ends = list(filter(None, usual)) if all(usual) else directed_ends(table.in_use())
    listed_people = Names(pd.Index(rosters[0].ids.cells, dtype=str)) if rosters else None
    if len(ends := ends or other_ends(table, listed_people, scores)) != 2:
        raise _unknown_layout(table)
    a, b = ends
    if options.numbering == "separate":
        a, b = map(named_by_header, ends)
        rosters = list(map(_named_by_side, rosters))
        if not any(roster.sides for roster in rosters):
            rosters.insert(0, Roster(*sides_of(a, b)))
    elif not options.numbering and not are_alike(a, b):
        check_shared_names(a, b)
    names = _names(rosters[-1], faults) if rosters else names_in(a, b)
    listings = from_scores(names, a, b, scores, faults)
    check_unread(table, [*ends, scores], names, faults)
    return listings, rosters


def _named_by_side(roster: Roster) -> Roster:
    if not roster.sides:
        return roster
    return roster._replace(ids=named_by_side(roster.ids, roster.sides))


def _refuse_costs(table: Table, owners: Column | None, candidates: Column | None) -> None:
    """Refuse pairs with a distance or a cost in place of a score.

    Beside choices, such a column is merely unread. In a grid, a header such as Miles is a person.
    """
    others = [column for column in table.in_use() if column is not candidates]
    costs = [c for c in others if has_word("cost_title", c.name) and holds_numbers(c)]
    if not costs or choice_titles(others):
        return
    if not owners or {column.name for column in others}.isdisjoint(owners.cells):
        raise least_cost_error(costs[0])


def _unknown_layout(table: Table) -> InputError:
    """Names the column that lacks its usual header, where the cells show which it is."""
    columns, cause = table.in_use(), ""
    if not _column(table, *_ID) and (choices := choice_titles(columns)):
        others = [c for c in columns if not any(c is choice for choice in choices)]
        chosen = Names(pd.Index(list({c for one in choices for c in one.cells[:_SAMPLE] if c})))
        names = next((c for c in others if (chosen.places(c.cells[:_SAMPLE]) >= 0).any()), None)
        which = quoted(names.name) if names else "the column of names"
        cause = f" No column is headed `id` or `name`: rename {which} to `id`."
        sides = next((c for c in others if len(c.cells) == 2 and c is not names), None)
        if sides and not _column(table, *_SIDE):
            cause += f" If {quoted(sides.name)} holds the two sides, rename it to `side`."
    return InputError(f"{table.source}: its header is {listed(table.header)}.{cause} {_LAYOUTS}")
