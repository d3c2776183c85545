"""The rows of a table of people that stand for groups, such as a supervisor's among projects."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.ids import folded
from tigermatch.errors import Faults, InputError, add_each, listed, quoted
from tigermatch.io.markets.identities import texts_of
from tigermatch.io.markets.options import TableOptions
from tigermatch.io.markets.participants import typed_index
from tigermatch.io.markets.rosters import Roster
from tigermatch.io.markets.tables import Lists
from tigermatch.runtime.progress import note


def rows_of_groups(roster: Roster, rows: NDArray[np.bool_], options: TableOptions) -> Roster:
    theirs = roster.only(rows, options)
    if theirs.minimums and any(theirs.minimums.cells):
        row = int(theirs.minimums.values(bool, bool).argmax())
        raise theirs.minimums.error(row, "a group has no minimum. Give it to the group's members.")
    return theirs


def read_without_groups(
    read: Callable[[Roster | None, Faults], Lists],
    roster: Roster | None,
    groups: list[Any],
    options: TableOptions,
    faults: Faults,
) -> tuple[Lists, Roster | None, list[Roster]]:
    """The lists, the rows of people, and those of groups.

    Rows under the names of `groups` are the groups' own if the lists can do without them. If not,
    they are people, such as a reviewer who supervises other reviewers.
    """
    if not roster or not groups or not (rows := _named_as_groups(roster, groups)).any():
        return read(roster, faults), roster, []
    members, names, lists = roster.only(~rows, options), texts_of(roster.ids)[rows], None
    with suppress(InputError), Faults() as trial:
        found = read(members, trial)
        if not trial.lines and not _take_part(found, names.tolist()):
            lists = found
    if lists:
        note(f"{roster.ids.source}: the rows of {listed(names)} are read as those of groups.")
        return lists, members, [rows_of_groups(roster, rows, options)]
    lists = read(roster, faults)
    if lists.minimize is None:
        _refuse_chosen_beside_members(lists, roster, rows, faults)
    return lists, roster, []


def _named_as_groups(roster: Roster, groups: list[Any]) -> NDArray[np.bool_]:
    """The rows that bear a group's name and are in no group, if one of them has a limit."""
    rows = np.asarray(folded(texts_of(roster.ids)).isin(folded(typed_index(groups))))
    if roster.groups:
        rows = rows & ~roster.groups.values(bool, bool)
    limits = filter(None, (roster.capacities, roster.group_capacities))
    return rows & any(column.values(bool, bool)[rows].any() for column in limits)


def _take_part(lists: Lists, names: list[str]) -> bool:
    """Whether any of these is a participant, or is chosen although a group."""
    who = lists.who
    chosen = who.with_groups is not who.names and (lists.listings.other >= len(who.names.ids)).any()
    return bool(chosen or (who.names.places(names) >= 0).any())


def _refuse_chosen_beside_members(
    lists: Lists, roster: Roster, rows: NDArray[np.bool_], faults: Faults
) -> None:
    """Among projects, which have no lists, a choice of their supervisor is a slip."""
    if not (column := roster.groups):
        return
    person = lists.who.names.places(roster.ids.cells)[roster.ids.codes]
    if np.diff(lists.listings.start)[person[column.values(bool, bool) & (person >= 0)]].any():
        return

    def error(row: int) -> InputError:
        return roster.ids.error(
            row,
            f"{quoted(texts_of(roster.ids)[row])} is a group, and is also chosen. List its members "
            f"in its place or, to match without groups, give --ignore {quoted(column.name)}.",
        )

    add_each(faults, np.flatnonzero(rows & np.isin(person, lists.listings.other)), error)
