"""The tables of `solve`: tells their layout by the header, and hands each to its reader."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import Names, names_in
from tigermatch.data.own_lists import NUMBERED_ALIKE, Listings
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, listed, quoted, suggestion
from tigermatch.io.markets.identities import (
    PLAIN_NAMES,
    NamesWithAliases,
    identify,
    texts_of,
    titled,
)
from tigermatch.io.markets.list_grids import (
    chosen_in_grid,
    from_grid,
    grid_columns,
    less_is_better,
)
from tigermatch.io.markets.list_tables import (
    choice_columns,
    choice_titles,
    chosen_in,
    from_choices,
    from_long,
    without_remarks,
)
from tigermatch.io.markets.listings import people_in
from tigermatch.io.markets.long_tables import LongColumns, long_columns
from tigermatch.io.markets.options import TableOptions, numbers_of
from tigermatch.io.markets.participants import Elsewhere, Participants, of_table
from tigermatch.io.markets.rosters import SIDE, Roster, ids_of, roster_in, side_name
from tigermatch.io.markets.scored_pairs import (
    are_alike,
    check_shared_names,
    directed_ends,
    from_scores,
    named_by_header,
    named_by_side,
    other_ends,
)
from tigermatch.io.markets.sides import Sides, side_of
from tigermatch.io.tables.table import Source, Table, read_table
from tigermatch.io.tables.unread import check_unread, holds_numbers
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.text.cells import grid_of, name_key
from tigermatch.text.ordinals import is_unranked, numbered
from tigermatch.text.words import has_word

_ID = ("id", "participantId", *PLAIN_NAMES)
_LIMITS, _CANDIDATE = ("capacity", "places", "minimum"), ("candidate", "choice")
_SCORE = ("score", "weight")
_HEADERS = (*_ID, *SIDE, *_LIMITS, *_CANDIDATE, *_SCORE, "rank")  # a and b may be people
_LAYOUTS = (
    "Use `id, choice 1, choice 2` and on for a row a person, `id, rank, candidate` for a row a "
    "choice, or `a, b, score`."
)


class Lists(NamedTuple):
    """What a reader found."""

    who: Participants
    listings: Listings  # of `who.with_groups`
    minimize: bool | None = None  # None unless the lists are from scores
    roster: Roster | None = None  # the input itself, if it has a row for each person


class RowAChoice(NamedTuple):
    columns: LongColumns
    headed: bool  # whether the headers are the user's own words, which may name two sides
    scores: Column | None  # as in recommendations.csv, where the ranks follow from them

    @property
    def read(self) -> list[Column]:
        return [*self.columns, *filter(None, [self.scores])]


class RowAPair(NamedTuple):
    ends: list[Column]
    scores: Column

    @property
    def read(self) -> list[Column]:
        return [*self.ends, self.scores]


class RowAPerson(NamedTuple):
    roster: Roster
    owners: pd.Index
    choices: list[Column]
    is_grid: bool

    @property
    def read(self) -> list[Column]:
        return [*self.roster.read, *self.choices]


Layout = RowAChoice | RowAPair | RowAPerson  # which columns of the input hold what


def read_tables(sources: Sequence[Source | None], options: TableOptions) -> list[Table | None]:
    """Each table, less the columns to ignore."""
    tables = [None if source is None else whole_table(source, options) for source in sources]
    ignore = options.ignore
    titles = [title for table in tables if table for title in table.header]
    ignored = {name_key(title): title for title in ignore}
    if missing := [ignored[key] for key in sorted(ignored.keys() - map(name_key, titles))]:
        hint = suggestion(missing[0], titles) if titles else "There is no table."
        raise InputError(f"--ignore: no column {listed(missing)}. {hint}")
    tables = [table and without_ignored(table, options) for table in tables]
    for name in options.columns:
        if not any(table and titled(table, name) for table in tables):
            if (option := options.limit_columns.get(name)) and ("=" in name or name[0].isdigit()):
                raise InputError(
                    f"--{option}: {quoted(name.rpartition('=')[2])} is not a whole number. Give a "
                    "number, a side with a number as in project=2, or a column alone."
                )
            hint = suggestion(name, titles) if titles else "There is no table."
            raise InputError(f"An option names the column {quoted(name)}, which is missing. {hint}")
    return tables


def without_ignored(table: Table, options: TableOptions) -> Table:
    ignored = set(map(name_key, options.ignore))
    kept = {k: c for k, c in table.columns.items() if name_key(c.name) not in ignored}
    return replace(table, columns=kept)


def people_table(table: Table, options: TableOptions, lists: Table | None = None) -> Roster:
    """The option `id` is for the table of `lists`, if that has the column."""
    theirs = lists and titled(lists, options.id)
    who = identify(table, options.model_copy(update={"id": None}), lists=False) if theirs else None
    if not (who := who or identify(table, options, lists=False)):
        raise InputError(
            f"{table.source}: no column of names among {listed(table.header)}. Head it `id`."
        )
    roster = roster_in(who, options, any_group=True)
    if options.numbering == "separate" and roster.sides:
        named = who._replace(ids=named_by_side(roster.ids, roster.sides))
        return roster._replace(who=named)
    return roster


def layout_of(
    table: Table, elsewhere: Elsewhere, options: TableOptions, faults: Faults
) -> Layout | None:
    """None if the header fits no layout."""
    owners, candidates = titled(table, options.id, *_ID), titled(table, *_CANDIDATE)
    ranks = titled(table, "rank")
    scores = titled(table, *_SCORE) or _costs(table, owners, candidates)
    if scores and len(choice_titles(table.in_use())) > bool(candidates) + bool(ranks):
        scores = None  # beside choices, it is someone's mark
    usual = LongColumns(owners, candidates, ranks) if owners and candidates and ranks else None
    long = usual or (None if scores else long_columns(table, owners, candidates, options))
    if options.cells and (usual or scores):
        raise InputError(f"{table.source}: --cells is for a grid, and this is none. Leave it out.")
    if long and options.cells == "scores":
        return RowAPair([long.owners, long.candidates], long.ranks)
    if long:
        return RowAChoice(long, not usual, scores)
    known = Names(elsewhere.ids) if elsewhere.roster else None
    if scores:
        headed = [titled(table, "a") or owners, titled(table, "b") or candidates]
        ends = list(filter(None, headed)) if all(headed) else directed_ends(table.in_use())
        return RowAPair(ends or other_ends(table, known, scores), scores)
    rows = identify(table, options, known)
    if not rows or (candidates and len(rows.ids.cells) < rows.table.rows):
        return None
    if options.numbering == "separate":
        rows = rows._replace(ids=_set_apart(rows.ids))
    return _row_a_person(roster_in(rows, options, any_group=False), elsewhere, options, faults)


def _row_a_person(
    own: Roster, elsewhere: Elsewhere, options: TableOptions, faults: Faults
) -> RowAPerson:
    owners, read = ids_of(own, faults), own._replace(contact=[]).read
    rest = [c for c in own.who.table.in_use() if not any(c is other for other in read)]
    # Whether this is a grid depends on which headers are names, so all who are named are tried.
    named = elsewhere.ids.append(owners[Names(elsewhere.ids).places(owners) < 0])
    known = NamesWithAliases(named, [r.who for r in (own, elsewhere.roster) if r])
    grid = grid_columns(rest, known, known.places(own.ids.cells)[own.ids.codes], options)
    choices = grid or ([] if options.cells else without_remarks(choice_columns(rest), known))
    return RowAPerson(own, owners, choices, bool(grid))


def from_table(table: Table, elsewhere: Elsewhere, options: TableOptions, faults: Faults) -> Lists:
    layout, roster = layout_of(table, elsewhere, options, faults), elsewhere.roster
    misplaced = titled(table, *SIDE, *_LIMITS) if not roster else None
    misplaced = misplaced or titled(
        table, *(name for name in options.columns if name != options.id)
    )
    if misplaced and isinstance(layout, RowAChoice | RowAPair):
        raise InputError(
            f"{table.source}: the column {quoted(misplaced.name)} needs one row for each "
            "person. Move it to a table of its own, and give that as --people."
        )
    separate = options.numbering == "separate" and not isinstance(layout, RowAPair)
    if separate and (titled(table, options.side, *SIDE) or (roster and roster.has_two_sides)):
        raise InputError(
            f"{table.source}: --numbering is for scored pairs, or one side's lists with no column "
            f"of sides.{NUMBERED_ALIKE}"
        )
    if isinstance(layout, RowAPerson):
        lists, table = _from_people(layout, elsewhere, options, faults), layout.roster.who.table
    elif isinstance(layout, RowAChoice):
        lists = _from_long(layout, elsewhere, options, faults)
    elif layout and len(layout.ends) == 2:
        lists = _from_pairs(layout, elsewhere, options, faults)
    else:
        raise _unknown_layout(table)
    check_unread(table, layout.read, lists.who.names, faults)
    return lists


def whole_table(source: Source, options: TableOptions) -> Table:
    expected = [*_HEADERS, *options.columns]
    table = read_table(
        source,
        expected,
        everything=True,
        short_rows=True,
        executor=Executor(),
        scores=_heads_scores,
    )
    if not table.rows:
        raise InputError(f"{table.source}: there are no rows under the header. Add the people.")
    return table


def _heads_scores(title: str) -> bool:
    return name_key(title) in _SCORE or has_word("cost_title", title)


def _set_apart(ids: Column) -> Column:
    """Those who choose, as `student 1`, so that the numbers are left to those whom they choose."""
    return replace(named_by_header(replace(ids, name=side_name(ids) or "chooser")), name=ids.name)


def _from_long(
    layout: RowAChoice, elsewhere: Elsewhere, options: TableOptions, faults: Faults
) -> Lists:
    (owners, candidates, ranks), headed, scores = layout
    if scores:
        note(f"{owners.source}: the ranks are read, and {quoted(scores.name)} is not.")
    sided = headed and not are_alike(owners, candidates)
    if headed:
        note(f"{owners.source}: each {quoted(owners.name)} ranks {quoted(candidates.name)}.")
    if options.numbering == "separate":
        owners = _set_apart(owners)
    elif sided and not options.numbering:
        check_shared_names(owners, candidates)
    who = _in_long(owners, candidates, elsewhere)
    if sided and who.sides:
        who = who._replace(sides=who.sides._replace(names=(side_of(owners), side_of(candidates))))
    return Lists(who, from_long(who.with_groups, owners, ranks, candidates, options, faults))


def _in_long(owners: Column, candidates: Column, elsewhere: Elsewhere) -> Participants:
    ids = pd.Index(owners.cells, dtype=str) if elsewhere.roster else names_in(owners).ids
    ids = ids[ids != ""]
    place = Names(ids).places(owners.cells)

    def chosen(some: NDArray[np.intp]) -> list[str]:
        codes = np.unique(candidates.codes[np.isin(place, some)[owners.codes]])
        return [cell for code in codes.tolist() if not is_unranked(cell := candidates.cells[code])]

    return of_table(ids, None, chosen, elsewhere, anyone=True)


def _from_people(
    layout: RowAPerson, elsewhere: Elsewhere, options: TableOptions, faults: Faults
) -> Lists:
    """From a row for each person, which holds their choices or their row of a grid."""
    own, owners, used, is_grid = layout
    table = own.checked().who.table
    if own.groups:
        elsewhere = elsewhere._replace(groups=[*elsewhere.groups, *filter(None, own.groups.cells)])
    if not used:
        wanted = "a column for each person" if options.cells else "`choice 1` and on"
        raise InputError(f"{table.source}: there is no column of choices. Add {wanted}.")
    if private := [c.name for c in used if any(c is other for other in own.contact)]:
        raise InputError(
            f"--contact: the column {quoted(private[0])} holds choices, which a partner must not "
            "see. Leave it out."
        )
    row_of = np.flatnonzero(~(texts := texts_of(own.ids)).duplicated() & texts.isin(owners))

    def chosen(some: NDArray[np.intp]) -> list[str]:
        return (chosen_in_grid if is_grid else chosen_in)(used, row_of[some])

    if is_grid:  # a plain header, such as `Height`, is a name only among several
        anyone = bool(used[1:] or grid_of(used[0].name)[1])
    else:
        anyone = bool(choice_titles(used) or numbered(used[0].name))
    anyone &= not own.has_two_sides
    who = of_table(owners, own.who, chosen, elsewhere, anyone)
    owner, minimize = people_in(own.ids, who.with_groups, faults), None
    if is_grid:
        listings, minimize = from_grid(who.with_groups, owner, used, options, faults)
    else:
        listings = from_choices(who.with_groups, owner, used, faults)
    return Lists(who, listings, minimize, own)


def _from_pairs(
    layout: RowAPair, elsewhere: Elsewhere, options: TableOptions, faults: Faults
) -> Lists:
    ends, scores = layout
    a, b = ends
    if options.numbering == "separate":
        a, b = map(named_by_header, ends)
    elif not options.numbering and not are_alike(a, b):
        check_shared_names(a, b)
    who = _in_pairs(a, b, elsewhere, options)
    minimize = less_is_better(scores.source, scores.name, options)
    listings = from_scores(who.names, a, b, scores, minimize, faults)
    return Lists(who, listings, minimize)


def _in_pairs(a: Column, b: Column, elsewhere: Elsewhere, options: TableOptions) -> Participants:
    """Columns that share nobody are two sides if their headers, an option or the people say so."""
    by_side = {*numbers_of(options.capacity), *numbers_of(options.minimum)} - {""}
    two_sides, roster = options.numbering == "separate" or bool(by_side), elsewhere.roster
    two_sides |= not are_alike(a, b)
    names = NamesWithAliases(elsewhere.ids, [roster.who]) if roster else names_in(a, b)
    if roster and not roster.has_two_sides:
        absent = [end for end in (a, b) if (names.places(end.cells) < 0).all()]
        if len(absent) == 1:
            everyone = elsewhere.ids.append(names_in(*absent).ids)
            names, two_sides = NamesWithAliases(everyone, [roster.who]), True
    if not two_sides:
        return Participants.plain(names)
    first, second = (np.isin(np.arange(len(names.ids)), names.places(end.cells)) for end in (a, b))
    if roster and not roster.has_two_sides and first[: len(elsewhere.ids)].any():
        first = ~second  # those of the table who have no pair belong with the rest of it
    sides = None if (first & second).any() else Sides(first, (side_of(a), side_of(b)))
    if sides and options.numbering == "separate" and side_of(b).lower() < side_of(a).lower():
        sides = sides.led_by(~first)  # as with a column of sides
    return Participants.plain(names, sides)


def _costs(table: Table, owners: Column | None, candidates: Column | None) -> Column | None:
    """The distances or costs of pairs, in place of their scores.

    Beside choices, such a column is merely unread. In a grid, a header such as Miles is a person.
    """
    others = [column for column in table.in_use() if column is not candidates]
    costs = [c for c in others if has_word("cost_title", c.name) and holds_numbers(c)]
    if not costs or choice_titles(others) or sum(bool(grid_of(c.name)[1]) for c in others) > 1:
        return None
    if owners and not {column.name for column in others}.isdisjoint(owners.cells):
        return None
    if costs[1:]:
        raise InputError(
            f"{table.source}: each of {listed(c.name for c in costs)} could be what to minimise. "
            "Give --ignore for all but one."
        )
    return costs[0]


def _unknown_layout(table: Table) -> InputError:
    nameless = choice_titles(table.in_use()) and not titled(table, *_ID)
    cause = " Name the column of people with --id." if nameless else ""
    return InputError(f"{table.source}: its header is {listed(table.header)}.{cause} {_LAYOUTS}")
