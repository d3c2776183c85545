"""The table of people that goes with a log of likes: attributes, sides and who is active."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tigermatch.config import Config
from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake.likes import yes_or_no
from tigermatch.intake.text import fold
from tigermatch.people import Column, People
from tigermatch.readers.assembly import read_roster
from tigermatch.rules.groups import SidesSettings
from tigermatch.rules.rule import Rule


def read_members(settings: Config) -> tuple[People, NDArray[np.bool_], Config]:
    """The people, who of them is not `active`, and the config with their `side` and `capacity`."""
    assert settings.people is not None
    table, people = read_roster(settings.people, settings, True, ("side", "active", "capacity"))
    attributes = dict(people.attributes)
    ruled = {fold(name) for rule in settings.rule for name in rule.columns}
    if (side := table.find("side")) and "side" not in ruled:
        attributes["side"] = side
        settings = settings.model_copy(update={"rule": (*settings.rule, _rule_on(side))})
    if (capacity := table.find("capacity")) and "capacity" not in settings.model_fields_set:
        attributes["capacity"] = capacity
        settings = settings.model_copy(update={"capacity": "capacity"})
    active = table.find("active")
    inactive = ~active.values(yes_or_no, bool) if active else np.zeros(len(people), bool)
    return replace(people, attributes=attributes), inactive, settings


def _rule_on(column: Column) -> SidesSettings:
    if len(sides := sorted(set(map(fold, column.cells)) - {""})) != 2:
        raise InputError(
            f"{column.source}: the column {quoted(column.name)} holds {listed(sides)}. Use two "
            "sides, or remove it and write a `seeks` rule."
        )
    return SidesSettings.parse(
        {"kind": "sides", "attribute": "side", "sides": sides}, column.source
    )


def side_rules(config: Config, bound: Sequence[Rule]) -> list[Rule]:
    """The config's rules that say who is on which side."""
    dividing = []
    for settings, rule in zip(config.rule, bound, strict=False):
        classes = rule.classes()
        two = settings.kind == "different" and classes is not None and classes.max() == 2
        if two or settings.kind in ("seeks", "sides"):
            dividing.append(rule)
    return dividing


def joint_classes(rules: list[Rule], people: int) -> NDArray[np.intp]:
    """A number for each person, the same for those whom these rules on sides treat alike."""
    joint = np.zeros(people, np.intp)
    for rule in rules:
        if (classes := rule.classes()) is not None:
            joint = np.unique(joint * (classes.max() + 1) + classes, return_inverse=True)[1]
    return joint


def two_classes(rules: list[Rule], people: int) -> NDArray[np.int8] | None:
    """1 or 2, and 0 for the barred, if the rules leave two classes that meet only each other."""
    barred = [who for rule in rules for who in rule.barred().values()]
    taking_part = np.flatnonzero(~np.any([np.zeros(people, bool), *barred], axis=0))
    _, first, place = np.unique(joint_classes(rules, people)[taking_part], True, True)
    ones = taking_part[first].astype(np.int32)
    if len(ones) != 2 or np.all([rule.allows(ones, ones) for rule in rules], axis=0).any():
        return None
    side = np.zeros(people, np.int8)
    side[taking_part] = 1 + place
    return side
