"""Reads a round's capacities, minimums and group limits from its settings and its people."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.config import Config
from tigermatch.data.loads import UNLIMITED, GroupLimits, Loads, agreed_limits, check_minimums
from tigermatch.data.people import People
from tigermatch.errors import Faults, InputError, quoted, suggestion
from tigermatch.io.markets.roles import capacity_of
from tigermatch.matching.rounds.settings import GroupLimitSettings, Limit
from tigermatch.rules.attributes import numbered, value_key

_BLANK = -1


def read_loads(settings: Config, people: People, gone: NDArray[np.bool_]) -> Loads:
    """No minimum holds for those who are `gone`. One that is set for all yields to a capacity."""
    sides = _sides(settings, people)
    capacity, _ = _per_person("capacity", settings.capacity, people, sides)
    capacity[capacity == _BLANK] = 1
    minimum, own = _per_person("minimum", settings.minimum, people, sides)
    minimum = minimum.clip(0) * ~gone
    loads = Loads(capacity, np.where(own, minimum, np.minimum(minimum, capacity)))
    with Faults() as faults:
        check_minimums(people.ids, loads, lambda _, fault: InputError(f"minimum: {fault}"), faults)
    groups = _group_limits(settings.group_limit, people, sides) if settings.group_limit else None
    return replace(loads, groups=groups)


def _sides(settings: Config, people: People) -> dict[str, NDArray[np.bool_]]:
    """The people on each side of the `sides` rule, by the side's name."""
    for rule in settings.rule:
        if rule.kind == "sides":
            answers = people.attributes[rule.attribute].values(value_key, object)
            return {value_key(side): answers == value_key(side) for side in rule.sides}
    return {}


def _per_person(
    name: str, limit: Limit, people: People, sides: Mapping[str, NDArray[np.bool_]]
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Each person's value of a setting, or _BLANK, and whether it comes from their own cell."""
    values, own = np.full(len(people), _BLANK, np.int32), np.zeros(len(people), bool)
    for side, given in limit.items() if isinstance(limit, Mapping) else [(None, limit)]:
        if side is not None and value_key(side) not in sides:
            mend = suggestion(side, sides) if sides else "Add a rule of the kind `sides`."
            raise InputError(f"{name}: there is no side {quoted(side)}. {mend}")
        who = np.ones(len(people), bool) if side is None else sides[value_key(side)]
        if isinstance(given, str):
            column = people.attributes[given]
            theirs = np.bincount(column.codes[who], minlength=len(column.cells)) > 0
            cells = [cell * bool(used) for cell, used in zip(column.cells, theirs, strict=True)]
            values[who], own[who] = replace(column, cells=cells).values(_count, np.int32)[who], True
        else:
            values[who] = given
    return values, own


def _count(cell: str) -> int:
    return capacity_of(cell) if cell else _BLANK


def _group_limits(
    settings: GroupLimitSettings, people: People, sides: Mapping[str, NDArray[np.bool_]]
) -> GroupLimits:
    """A limit that is given for one side counts that side's members alone."""
    column = people.attributes[settings.column]
    given, _ = _per_person("group_limit.capacity", settings.capacity, people, sides)
    group = numbered(column, value_key) - 1
    counted = [side for side in sides.values() if (given[side & (group >= 0)] != _BLANK).any()]
    if (
        len(counted) == 2
        and np.intersect1d(group[counted[0]], group[counted[1]]).max(initial=-1) >= 0
    ):
        raise InputError(
            f"group_limit: {quoted(column.name)} puts people of both sides in one group. Say whose "
            f"partners count, as in capacity = {{ {quoted(next(iter(sides)))} = 20 }}."
        )
    if len(counted) == 1:
        group[~counted[0]] = -1
    numbers, first = np.unique(group, return_index=True)
    names = np.full(group.max(initial=0) + 1, "", object)
    names[numbers[numbers >= 0]] = column.values(str, object)[first[numbers >= 0]]
    with Faults() as faults:
        capacity = agreed_limits(titles := pd.Index(names), group, given, column, faults)
    capacity[capacity == _BLANK] = UNLIMITED
    return GroupLimits(titles, group, capacity)
