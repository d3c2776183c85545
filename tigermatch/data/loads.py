"""The limits on people's loads. Someone's load is their number of partners."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, add_each, quoted, row_list

UNLIMITED = 2**31 - 1


class GroupLimits(NamedTuple):
    """Groups, such as a supervisor's projects, whose members' loads add up to at most a limit."""

    names: pd.Index
    of: NDArray[np.int32]  # each person's group, or -1
    capacity: NDArray[np.int32]  # of each group

    @classmethod
    def none(cls, people: int) -> "GroupLimits":
        return cls(pd.Index([]), np.full(people, -1, np.int32), np.empty(0, np.int32))

    def totals(self, values: NDArray[np.integer | np.bool_]) -> NDArray[np.int64]:
        """For each group, the sum of its members' values."""
        return np.bincount(self.of + 1, values, len(self.names) + 1)[1:].astype(np.int64)


@dataclass(frozen=True)
class Loads:
    """How many partners each person may have, and must have."""

    capacity: NDArray[np.int32]
    minimum: NDArray[np.int32]
    groups: GroupLimits | None = None
    held: NDArray[np.int64] | None = None  # partners whom people have already, beside these

    @classmethod
    def up_to(cls, capacity: NDArray[np.int32]) -> "Loads":
        return cls(capacity, np.zeros(len(capacity), np.int32))

    @property
    def only_capacities(self) -> bool:
        return not self.groups and not self.minimum.any()

    def of(self, people: NDArray[np.integer]) -> "Loads":
        """For these people, by their places in `people`."""
        groups = self.groups and self.groups._replace(of=self.groups.of[people])
        held = None if self.held is None else self.held[people]
        return Loads(self.capacity[people], self.minimum[people], groups, held)

    def less(self, held: NDArray[np.int64]) -> "Loads":
        """What is left of the limits once people have this many partners."""
        groups = self.groups
        groups = groups and groups._replace(capacity=_less(groups.capacity, groups.totals(held)))
        return Loads(_less(self.capacity, held), _less(self.minimum, held), groups, held)

    def in_full_group(self, loads: NDArray[np.integer]) -> NDArray[np.bool_]:
        if not self.groups:
            return np.zeros(len(loads), bool)
        return np.append(self.groups.totals(loads) >= self.groups.capacity, False)[self.groups.of]

    def closed(self) -> NDArray[np.bool_]:
        """Who can take no partner at all."""
        return (self.capacity == 0) | self.in_full_group(np.zeros_like(self.capacity))

    def broken_by(self, loads: NDArray[np.integer]) -> dict[str, int]:
        """How many minimums and group limits these loads break, if any."""
        over = self.groups.totals(loads) > self.groups.capacity if self.groups else np.zeros(0)
        counts = {"below_minimum": loads < self.minimum, "groups_over_limit": over}
        return {name: int(which.sum()) for name, which in counts.items() if which.any()}

    def excesses(self, name: Callable[[int], str], loads: NDArray[np.integer]) -> list[str]:
        """A sentence for each capacity, of a person or a group, that these loads exceed."""
        over = [(name(k), loads[k], self.capacity[k]) for k in _where(loads > self.capacity)]
        if groups := self.groups:
            totals, most = groups.totals(loads), groups.capacity
            over += [
                (f"The group {quoted(groups.names[k])}", totals[k], most[k])
                for k in _where(totals > most)
            ]
        return [f"{who} has {load:,}, but a capacity of {limit:,}." for who, load, limit in over]

    def shortfalls(self, name: Callable[[int], str], loads: NDArray[np.integer]) -> list[str]:
        """A sentence for each minimum that these loads do not meet."""
        return [
            f"{name(k)} has {loads[k]:,}, but a minimum of {self.minimum[k]:,}."
            for k in _where(loads < self.minimum)
        ]


def agreed_limits(
    names: pd.Index,
    of: NDArray[np.integer],
    limits: NDArray[np.int32],
    column: Column,
    faults: Faults,
) -> NDArray[np.int32]:
    """Each group's limit, or -1, from the group and the limit in each row. Its rows must agree."""
    rows = np.flatnonzero((of >= 0) & (limits >= 0))
    first, capacity = np.zeros(len(names), np.intp), np.full(len(names), -1, np.int32)
    first[of[rows[::-1]]] = rows[::-1]
    capacity[of[rows]] = limits[first[of[rows]]]

    def differs(row: int) -> InputError:
        group = of[row]
        earlier = row_list(column.row_numbers[[first[group]]])
        return column.error(
            row,
            f"{quoted(names[group])} is given both {capacity[group]:,} and {limits[row]:,} as its "
            f"capacity, in {earlier} and here. Give one total for the group.",
        )

    add_each(faults, rows[limits[rows] != capacity[of[rows]]], differs)
    return capacity


def check_minimums(
    ids: pd.Index, loads: Loads, error: Callable[[int, str], InputError], faults: Faults
) -> None:
    """Refuse a minimum above a capacity. `error` says where a person's fault stands."""
    capacity, minimum = loads.capacity, loads.minimum

    def too_high(person: int) -> InputError:
        return error(
            person,
            f"the minimum of {quoted(ids[person])} is {minimum[person]:,}, but their capacity is "
            f"{capacity[person]:,}. Lower the one or raise the other.",
        )

    add_each(faults, np.flatnonzero((minimum > capacity) & (capacity >= 0)), too_high)


def _where(which: NDArray[np.bool_]) -> list[int]:
    return np.flatnonzero(which).tolist()


def _less(limit: NDArray[np.int32], used: NDArray[np.integer]) -> NDArray[np.int32]:
    return np.maximum(limit - used, 0).astype(np.int32)
