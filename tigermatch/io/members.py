"""The table of people that goes with factors or rank lists: attributes, sides and who is active."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.config import Config
from tigermatch.data.factors import Labels
from tigermatch.data.identity import STATUS_COLUMNS
from tigermatch.data.people import Column, People
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.io.assembly import attribute_names, read_roster
from tigermatch.io.likes.outcomes import holds_passes, verdict
from tigermatch.io.likes.side_labels import read_labels
from tigermatch.io.tables.table import Table
from tigermatch.io.tables.unread import (
    first_rows,
    may_be_gender,
    may_be_limit,
    named_as,
    note_unread,
)
from tigermatch.rules.groups import SidesSettings
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.rule import Rule
from tigermatch.text.bulk import plain_numbers
from tigermatch.text.cells import fold
from tigermatch.text.times import ages_on
from tigermatch.text.words import is_word

_ADULT = 18


class Members(NamedTuple):
    people: People
    inactive: NDArray[np.bool_]
    settings: Config  # with the table's `side` and `capacity`
    label: Labels  # from their genders


def read_members(settings: Config, executor: Executor) -> Members:
    """The table of people, with its columns `side`, `active` and `capacity` put to use."""
    own = ["side", "active", *["capacity"] * ("capacity" not in settings.model_fields_set)]
    ignored = set(map(fold, settings.ignore))
    own = [name for name in own if name not in ignored]
    table, people = checked_roster(settings, executor, own)
    attributes, inactive = dict(people.attributes), np.zeros(len(people), bool)
    ruled = {fold(name) for rule in settings.rule for name in rule.columns}
    if "capacity" in own and (capacity := table.find("capacity")):
        attributes["capacity"] = capacity
        settings = settings.model_copy(update={"capacity": "capacity"})
    with Faults() as faults:
        if "active" in own and (active := table.find("active")):
            with faults.collecting():
                inactive = ~active.values(_yes_or_no, bool)
        if "side" in own and "side" not in ruled and (side := table.find("side")):
            attributes["side"] = side
            settings = settings.model_copy(update={"rule": (*settings.rule, _rule_on(side))})
    genders = _own_genders(table.columns.values(), ignored)
    label = read_labels([(c, np.arange(len(people))) for c in genders], len(people))
    return Members(replace(people, attributes=attributes), inactive, settings, label)


def checked_roster(
    settings: Config, executor: Executor, columns: Sequence[str] = ()
) -> tuple[Table, People]:
    """The table of people, with these `columns` and the config's.

    Any other column is named in a note, or refused if it looks as if it should have an effect.
    """
    assert settings.people is not None
    identity = [name for name in settings.identity_columns if name not in STATUS_COLUMNS]
    named = [*identity, *attribute_names(settings), *columns]
    others = first_rows(settings.people, named, settings.encoding, named)
    ignored = set(map(fold, settings.ignore))
    genders = [column.name for column in _own_genders(others.values(), ignored)]
    table, people = read_roster(settings.people, settings, executor, True, [*columns, *genders])
    never_used = set(map(fold, [*genders, *([] if table.qualtrics else STATUS_COLUMNS)]))
    unread = [c for k, c in others.items() if k not in table.columns or fold(c.name) in never_used]
    with Faults() as faults:
        for column in unread:
            if fold(column.name) not in ignored and (doubt := next(_doubts(column, people), "")):
                faults.add(
                    InputError(
                        f"{table.source}: nothing reads the column {quoted(column.name)}, which "
                        f"{doubt} If it should have no effect, list it under `ignore` in a config."
                    )
                )
    note_unread(table.source, unread)
    return table, people


def _own_genders(columns: Iterable[Column], ignored: set[str]) -> list[Column]:
    """The first column of people's own genders, if there is one."""
    return [c for c in columns if _own_gender(c) and fold(c.name) not in ignored][:1]


def _own_gender(column: Column) -> bool:
    return is_word("header_gender", column.name.replace("_", " "))


def _doubts(column: Column, people: People) -> Iterator[str]:
    """Why a column should perhaps be read, with the mend."""
    cells = [cell for cell in column.cells if cell]
    numbers = plain_numbers(cells)
    if may_be_limit(column):
        yield (
            "may limit who takes part, whom they meet or how many. Have the config read it, with "
            "`capacity` or a [[rule]], or remove the rows of those who are out."
        )
    if may_be_gender(column) and not _own_gender(column):
        yield "holds genders. Name it in a `seeks` rule, or call it gender if it is people's own."
    if named_as("header_age", column) and (numbers < _ADULT).any() and (numbers >= _ADULT).any():
        yield "holds the ages of both minors and adults. Keep them apart with a `minors` rule."
    if named_as("hint_birth", column):
        youngest, oldest = ages_on(date.today(), column).T
        if (youngest < _ADULT).any() and (oldest >= _ADULT).any():
            yield "holds the births of both minors and adults. Add a `minors` rule with `as_of`."
    if cells and np.isnan(numbers).all() and _names_others(cells, people):
        yield "names other people of the table. List such pairs under `exclude` or `forced`."
    if named_as("hint_outcome", column) and holds_passes(column):
        yield "may hold likes and passes. Those belong in the log."


def _names_others(cells: list[str], people: People) -> bool:
    firsts = pd.Index(cells, dtype=str).str.replace(r"\s*[;,|].*", "", regex=True)
    copy_of_ids = len(cells) > 1 and firsts.equals(people.ids[: len(cells)])
    return not copy_of_ids and bool(firsts.isin(people.ids).mean() > 0.5)


def _yes_or_no(cell: str) -> bool:
    if (said := verdict(cell)) is None:
        raise ValueError("is neither yes nor no. Write one of the two, or 1 or 0.")
    return said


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
    """Each person's side, if the rules leave two classes that meet only each other; else None.

    The sides are 1 and 2. Someone whom a rule keeps from everyone has 0.
    """
    barred = [who for rule in rules for who in rule.barred().values()]
    taking_part = np.flatnonzero(~np.any([np.zeros(people, bool), *barred], axis=0))
    _, first, place = np.unique(joint_classes(rules, people)[taking_part], True, True)
    ones = taking_part[first].astype(np.int32)
    if len(ones) != 2 or np.all([rule.allows(ones, ones) for rule in rules], axis=0).any():
        return None
    side = np.zeros(people, np.int8)
    side[taking_part] = 1 + place
    return side
