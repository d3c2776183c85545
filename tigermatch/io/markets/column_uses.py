"""What `solve` takes each column of its tables for, even of input that it would refuse."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tigermatch.data.ids import Names
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError
from tigermatch.io.markets.config import SolveConfig
from tigermatch.io.markets.identities import NamesWithAliases, contact_columns
from tigermatch.io.markets.list_grids import headed_by_nobody
from tigermatch.io.markets.market import known_elsewhere, table_in
from tigermatch.io.markets.rosters import Roster, contact_doubts
from tigermatch.io.markets.tables import (
    Layout,
    RowAChoice,
    RowAPair,
    RowAPerson,
    from_table,
    layout_of,
    people_table,
    whole_table,
    without_ignored,
)
from tigermatch.io.tables.table import Table
from tigermatch.io.tables.unread import doubt_about

NOT_USED, IGNORED = "not used", "left out"
NAMES_PEOPLE, A_CHOICE = "names people", "a choice"
_Uses = Iterator[tuple[Column | None, str]]  # of two for one column, the first counts


class ColumnUse(NamedTuple):
    column: Column
    use: str  # in plain words
    undecided: bool  # whether `solve` would stop and ask what it is


class _Reading(NamedTuple):
    """One table, as far as the reader makes sense of it."""

    whole: Table
    table: Table  # less the ignored columns, and the rows that do not count
    roster: Roster | None
    layout: Layout | None = None


def column_uses(settings: SolveConfig) -> list[ColumnUse]:
    """For each column of the input, and then of the people. An unreadable file is an InputError."""
    readings, names = _readings(settings)
    return [use for reading in readings for use in _column_uses(reading, names, settings)]


def contact_candidates(settings: SolveConfig) -> list[str]:
    """The headers of names, titles, addresses and groups, which a mail would sensibly show."""
    titles = []
    for whole, _, roster, layout in _readings(settings)[0]:
        if roster:
            table = without_ignored(whole, settings)
            shown = {c.name for c in [*contact_columns(table, settings), roster.groups] if c}
            shown -= {c.name for c in layout.choices} if isinstance(layout, RowAPerson) else set()
            titles += [column.name for column in table.in_use() if column.name in shown]
    return list(dict.fromkeys(titles))


def _readings(settings: SolveConfig) -> tuple[list[_Reading], Names]:
    """Take the reader's steps, and go on after any that it refuses. Also, whom it knows."""
    sources = settings.input and table_in(settings.input), settings.people
    lists, people = (whole_table(source, settings) if source else None for source in sources)
    table = lists and without_ignored(lists, settings)
    readings, roster, layout = [], None, None
    if people:
        members = without_ignored(people, settings)
        with suppress(InputError):
            roster = people_table(members, settings, table)
        readings.append(_Reading(people, roster.who.table if roster else members, roster))
    elsewhere = known_elsewhere(roster, [], "", Faults())
    ids, rosters = elsewhere.ids, [roster]
    if not (lists and table):
        return readings, Names(ids)
    with suppress(InputError):
        layout = layout_of(table, elsewhere, settings, Faults())
    if isinstance(layout, RowAPerson):
        ids, rosters = ids.union(layout.owners), [layout.roster, roster]
        readings.insert(0, _Reading(lists, layout.roster.who.table, layout.roster, layout))
    else:
        readings.insert(0, _Reading(lists, table, None, layout))
    with suppress(InputError):
        return readings, from_table(table, elsewhere, settings, Faults()).who.names
    return readings, NamesWithAliases(ids, [one.who for one in rosters if one])


def _column_uses(reading: _Reading, names: Names, settings: SolveConfig) -> Iterator[ColumnUse]:
    whole, table, roster, layout = reading
    uses = [
        *(_in_layout(layout) if layout else ()),
        *(_in_roster(roster, contact_columns(whole, settings)) if roster else ()),
    ]
    read = [column for column, _ in uses if column]
    use_of = {id(column): use for column, use in reversed(uses) if column}
    undecided = [c for c in table.in_use() if c.name and id(c) not in use_of]
    undecided = [column for column in undecided if doubt_about(column, read, names)]
    if roster:
        undecided += roster.doubtful
        undecided += [column for column, _ in contact_doubts(roster)] if settings.contact else []
    if isinstance(layout, RowAPerson) and layout.is_grid and settings.people:
        undecided += headed_by_nobody(layout.choices, names)
    in_use, doubted = {*map(id, whole.in_use())}, {*map(id, undecided)}
    for place, column in whole.columns.items():
        if id(column) in in_use:
            kept = table.columns.get(place)
            use = use_of.get(id(kept), NOT_USED) if kept else IGNORED
            yield ColumnUse(column, use, id(kept) in doubted)


def _in_layout(layout: Layout) -> _Uses:
    if isinstance(layout, RowAChoice):
        yield from zip(layout.columns, (NAMES_PEOPLE, A_CHOICE, "a choice's rank"), strict=True)
        yield layout.scores, NOT_USED
    elif isinstance(layout, RowAPair):
        yield from ((end, NAMES_PEOPLE) for end in layout.ends)
        yield layout.scores, "a pair's score"
    else:
        use = "ranks or scores for one option" if layout.is_grid else A_CHOICE
        yield from ((column, use) for column in layout.choices)


def _in_roster(roster: Roster, contact: list[Column]) -> _Uses:
    who = roster.who
    # The ids may be a copy of their column, with each one's side written before it.
    yield from ((c, NAMES_PEOPLE) for c in who.table.in_use() if c.name == who.ids.name)
    yield roster.sides, "the side that each is on"
    yield roster.capacities, "the most people that it takes"
    yield roster.minimums, "the fewest people that it needs"
    yield roster.groups, "its group, such as a supervisor"
    yield roster.group_capacities, "the most people that its whole group takes"
    yield from ((column, f"consent to {purpose}") for purpose, column in roster.consents)
    yield from ((column, "shown in the mails") for column in roster.contact)
    describing = {column.name for column in (*who.aliases, *contact)}
    yield from ((c, "a name, title or address") for c in who.read if c.name in describing)
    yield from ((column, "tells the responses apart") for column in who.read)
