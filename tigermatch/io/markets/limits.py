"""Reads the limits on loads: capacities, minimums, and the groups that share a capacity.

A number for everyone or for a side is overridden by a table's cell, and that by an argument.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import Names, folded
from tigermatch.data.loads import UNLIMITED, GroupLimits, Loads, agreed_limits, check_minimums
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, add_each, listed, quoted
from tigermatch.io.markets.identities import texts_of
from tigermatch.io.markets.listings import values_in
from tigermatch.io.markets.options import Roles, TableOptions, numbers_of
from tigermatch.io.markets.participants import typed_index
from tigermatch.io.markets.roles import capacity_of
from tigermatch.io.markets.rosters import Placed, Roster
from tigermatch.io.markets.sides import Sides
from tigermatch.io.rankings.misspelt import near_misses
from tigermatch.runtime.progress import note
from tigermatch.text.ordinals import is_unranked

_UNSET = -1


class Stated(NamedTuple):
    """Everything that may state a limit."""

    tables: Placed
    of_groups: Sequence[Roster]  # the rows that stand for groups
    roles: Sequence[Roles]
    options: TableOptions
    source: str


def entries(given: Any, what: str, source: str) -> list[tuple[Any, Any]]:
    if given is None:
        return []
    if not isinstance(given, Mapping) and not hasattr(given, "items"):
        example = '{"x": "Voss"}' if what == "groups" else '{"x": 2}'
        raise InputError(f"{source}: give {what} by name, as in {example}.")
    return list(given.items())


def memberships(roles: Sequence[Roles], source: str) -> Iterator[tuple[Any, Any]]:
    """Each member with their group, whichever way round the mapping is."""
    for name, value in (pair for one in roles for pair in entries(one.groups, "groups", source)):
        if isinstance(value, list | tuple | Set | np.ndarray | pd.Index):
            yield from ((member, name) for member in value)
        elif not pd.isna(value) and value != "":
            yield name, value


def named_in(roles: Sequence[Roles], source: str) -> dict[str, list[Any]]:
    """The people whom each argument names."""
    named = {"groups": [member for member, _ in memberships(roles, source)]}
    for what in ("capacities", "minimums"):
        named[what] = [n for one in roles for n, _ in entries(getattr(one, what), what, source)]
    return named


def read_groups(names: Names, stated: Stated, faults: Faults) -> GroupLimits | None:
    """Who is in which group. The capacities are still unset."""
    tables, _, roles, _, source = stated
    people: list[int] = []
    titles: list[Any] = []
    for roster, person in tables:
        if roster.groups:
            rows = ~roster.groups.values(is_unranked, bool) & (person >= 0)
            people += person[rows].tolist()
            titles += texts_of(roster.groups)[rows].tolist()
    for member, group in memberships(roles, source):
        if (found := names.find(member)) >= 0:
            people.append(found)
            titles.append(group)
        elif not faults.full:
            faults.add(InputError(f"{source}, groups: {names.unknown_fault(member)}"))
    if not people:
        return None
    codes, keys = folded(groups := typed_index(titles)).factorize()
    of = np.full(len(names.ids), -1, np.int32)
    of[people] = codes
    first = np.unique(codes, return_index=True)[1]
    return GroupLimits(groups[first], of, np.full(len(keys), _UNSET, np.int32))


def read_market_loads(
    names: Names, sides: Sides | None, groups: GroupLimits | None, stated: Stated, faults: Faults
) -> Loads:
    tables, _, roles, options, source = stated

    def per_person(what: str, plural: str, usual: int) -> tuple[NDArray[np.int32], ...]:
        """The limit that is set for whole sides, and each person's own or _UNSET."""
        general, own = (np.full(len(names.ids), value, np.int32) for value in (usual, _UNSET))
        read = partial(capacity_of, what=what)
        for side, number in numbers_of(getattr(options, what)).items():
            general[_members(side, sides, names, what)] = _number(number, read, f"--{what}")
        for roster, person in tables:
            if column := getattr(roster, plural):
                rows = column.values(bool, bool) & (person >= 0)
                own[person[rows]] = values_in(column, read, faults)[rows]
        for one in roles:
            given = entries(getattr(one, plural), plural, source)
            _set(own, given, names, what, f"{source}, {plural}", faults)
        return general, own

    general, own = per_person("capacity", "capacities", 1)
    capacity = np.where(own == _UNSET, general, own)
    general, own_minimum = per_person("minimum", "minimums", 0)
    general = np.where(own == _UNSET, general, np.minimum(general, own))  # for one who takes 0
    minimum = np.where(own_minimum == _UNSET, general, own_minimum)

    def error(person: int, fault: str) -> InputError:
        rows = ((t.minimums, np.flatnonzero(p == person)) for t, p in reversed(tables))
        errors = (column.error(row[0], fault) for column, row in rows if column and len(row))
        return next(errors, InputError(f"{source}: {fault}"))

    check_minimums(names.ids, Loads(capacity, minimum), error, faults)
    shared = _group_capacities(groups, stated, faults)
    if groups is None or (shared == _UNSET).all():
        return Loads(capacity, minimum)
    if sides and (groups.totals(1 * sides.proposing) * groups.totals(1 - sides.proposing)).any():
        note(f"{source}: a group has members on both sides, and its capacity counts them all.")
    _check_spellings(groups.names, shared, source, faults)
    unlimited = groups.totals(capacity).clip(max=UNLIMITED)
    shared = np.where(shared == _UNSET, unlimited, shared).astype(np.int32)
    return Loads(capacity, minimum, groups._replace(capacity=shared))


def _check_spellings(
    names: pd.Index, capacity: NDArray[np.int32], source: str, faults: Faults
) -> None:
    """A slip in a group's name would make two groups, and free a member from the limit."""
    for pair in near_misses(list(map(str, names.tolist()))):
        alike = f"{source}: the groups {listed(names[list(pair)])} are spelt nearly alike"
        if np.count_nonzero(capacity[list(pair)] == _UNSET) == 1:
            mend = "Write them the same or, if they are two, give each a capacity."
            faults.add(InputError(f"{alike}, and only one has a capacity. {mend}"))
        else:
            note(f"{alike}. Each has a limit of its own.")
    if (capacity == _UNSET).any() and not faults.lines:
        note(f"{source}: groups with no capacity, and so no limit: {listed(names[capacity < 0])}.")


def _members(side: str, sides: Sides | None, names: Names, what: str) -> NDArray[np.bool_] | slice:
    if not side:
        if sides:
            note(f"--{what} applies to both sides. For one, give --{what} {sides.names[1]}=N.")
        return slice(None)
    if sides is None:
        raise InputError(
            f"--{what}: there is no side {quoted(side)}, since all are one population. Give a "
            "number alone, or name the sides with --people or --proposers."
        )
    if (members := sides.members(side)) is None:
        raise InputError(
            f"--{what}: no side is {quoted(side)}. The sides are {sides.described(names)}, as in "
            f"--{what} {sides.names[1]}=N."
        )
    return members


def _number(value: Any, read: Callable[[Any], int], place: str) -> int:
    try:
        return read(value)
    except ValueError as fault:
        raise InputError(f"{place}: {quoted(value)} {fault}") from None


def _set(
    limit: NDArray[np.int32],
    given: list[tuple[Any, Any]],
    names: Names,
    what: str,
    argument: str,
    faults: Faults,
) -> None:
    for name, value in given:
        if faults.full:
            return
        if (found := names.find(name)) < 0:
            faults.add(InputError(f"{argument}: {names.unknown_fault(name)}"))
        elif not (value is None or value == ""):
            try:
                limit[found] = capacity_of(value, what)
            except ValueError as fault:
                place = f"{argument}, the {what} of {quoted(name)}"
                faults.add(InputError(f"{place}: {quoted(value)} {fault}"))


def _group_capacities(
    groups: GroupLimits | None, stated: Stated, faults: Faults
) -> NDArray[np.int32]:
    tables, of_groups, roles, options, source = stated
    named = [p for one in roles for p in entries(one.group_capacities, "group_capacities", source)]
    numbers = numbers_of(options.group_capacity)
    columns = [(t.groups, t.group_capacities) for t, _ in tables]
    columns += [(t.ids, c) for t in of_groups for c in (t.capacities, t.group_capacities)]
    typed = [(titles, c) for titles, c in columns if titles and c and any(c.cells)]
    if groups is None and (named or numbers or typed):
        raise InputError(
            f"{source}: groups have a capacity, but nobody is in one. Add a column `group` to the "
            "people, name it with --group, or give `groups`."
        )
    if numbers.keys() - {""}:
        raise InputError("--group-capacity: give a column, or one number for every group.")
    if groups is None:
        return np.empty(0, np.int32)
    capacity, names = groups.capacity.copy(), Names(groups.names)
    for number in numbers.values():
        capacity[:] = _number(number, capacity_of, "--group-capacity")
    for titles, column in typed:
        _from_column(capacity, names, titles, column, faults)
    _set(capacity, named, names, "group capacity", f"{source}, group_capacities", faults)
    return capacity


def _from_column(
    capacity: NDArray[np.int32], names: Names, titles: Column, column: Column, faults: Faults
) -> None:
    """A group's capacity may stand in one of its rows, or alike in several."""
    group, values = names.places(titles.cells)[titles.codes], values_in(column, capacity_of, faults)
    given = column.values(bool, bool) & (values >= 0)
    no_group = f"this row has no group. Fill in {quoted(titles.name)}, or clear this cell."
    add_each(faults, np.flatnonzero(given & (group < 0)), partial(column.error, fault=no_group))
    agreed = agreed_limits(names.ids, group, np.where(given, values, _UNSET), column, faults)
    np.copyto(capacity, agreed, where=agreed != _UNSET)
