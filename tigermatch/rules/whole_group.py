"""The `[[group_rule]]` tables, which hold for a whole group: `covers`, `not_alone` and `count`."""

import json
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tigermatch.data.groupings import LARGEST_GROUP, GroupRule
from tigermatch.data.people import Column, People
from tigermatch.data.questions import MOST_OPTIONS
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.rules.attributes import ColumnSettings, withheld
from tigermatch.rules.groups import answer_key
from tigermatch.rules.overlap import Choices
from tigermatch.settings import Titles
from tigermatch.text.cells import fold, grid_of, members, selection
from tigermatch.text.options import names_nothing, options_in, tally
from tigermatch.text.yes_no import is_plain_no, is_yes

Traits = NDArray[np.bool_]  # [person, trait]


class GroupRuleSettings(ColumnSettings):
    @abstractmethod
    def bind(self, people: People, present: NDArray[np.bool_]) -> GroupRule:
        """Unless the table names its traits, they are those of the people who are `present`."""

    @property
    def title(self) -> str:
        return f"the {self.kind} rule on {self.columns[0]}"

    def _error(self, column: Column, fault: str) -> InputError:
        return InputError(f"{column.source}, {self.title}: {fault}")

    def _held_by_some(self, column: Column, traits: Traits, present: NDArray[np.bool_]) -> Traits:
        if not (held := traits[present].any(axis=0)).any():
            fault = "nobody who takes part gave an answer that counts. Mend `attribute`."
            raise self._error(column, fault)
        return traits[:, held]

    def _nobody_has(self, column: Column, name: str, setting: str, known: list[str]) -> InputError:
        hint = suggestion(name, known) if known else "The column holds no answer that counts."
        return self._error(column, f"nobody has {quoted(name)}, which `{setting}` names. {hint}")


class CoversSettings(GroupRuleSettings):
    """For each option, such as a skill, some members of a group have it."""

    kind: Literal["covers"]
    attribute: Titles = Field(min_length=1)  # a multi-select, or a checkbox column for each option
    options: Titles = Field((), max_length=MOST_OPTIONS)
    least: int = Field(1, ge=1, le=LARGEST_GROUP)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.attribute

    def bind(self, people: People, present: NDArray[np.bool_]) -> GroupRule:
        first, *others = columns = [self.column(people, name) for name in self.attribute]
        if others or (not self.options and _is_checkbox(first)):
            names, traits = self._ticked(columns)
            wanted, setting = (self.options, "options") if self.options else (names, "attribute")
        else:
            names, traits = self._selected(first)
            wanted, setting = self.options, "options"
        if not wanted:
            traits = traits[:, [not names_nothing(name) for name in names]]
            return GroupRule(self.title, self._held_by_some(first, traits, present), self.least)
        held = {fold(names[k]): k for k in np.flatnonzero(traits.any(axis=0)).tolist()}
        for name in wanted:
            if fold(name) not in held:
                raise self._nobody_has(first, name, setting, [names[k] for k in held.values()])
        return GroupRule(self.title, traits[:, sorted({held[fold(n)] for n in wanted})], self.least)

    def _selected(self, column: Column) -> tuple[list[str], Traits]:
        # The options that the table names help to tell where a cell's commas divide it.
        choices = Choices(options_in([tally(column), {json.dumps(self.options): 1}]), self.skip)
        return choices.names, choices.by_cell(column)[column.codes]

    def _ticked(self, columns: list[Column]) -> tuple[list[str], Traits]:
        if wrong := next((column for column in columns if not _is_checkbox(column)), None):
            raise self._error(
                wrong,
                f"the column {quoted(wrong.name)} holds more than ticks, or yes and no. Give it a "
                "rule of its own, or list the answers that are no tick under `skip`.",
            )
        ticks = [column.values(_is_tick, bool) for column in columns]
        return list(map(_option_of, columns)), np.stack(ticks, axis=1)


def _option_of(checkbox: Column) -> str:
    return grid_of(checkbox.name)[1] or checkbox.name


def _is_tick(cell: str) -> bool:
    return bool(cell) and not is_plain_no(cell) and not names_nothing(cell)


def _is_checkbox(column: Column) -> bool:
    ticks = {fold(cell) for cell in tally(column) if _is_tick(cell)}
    one_mark = len(ticks) == 1 and len(selection(min(ticks).lstrip("["), ())) == 1
    return one_mark or all(is_yes(tick, _option_of(column)) for tick in ticks)


class _KindSettings(GroupRuleSettings):
    """A rule on kinds of people. Each answer in the column is a kind."""

    attribute: str
    values: Titles = Field((), max_length=MOST_OPTIONS)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.attribute,)

    def _kinds(self, people: People, present: NDArray[np.bool_]) -> Traits:
        """Who is of each of the `values`, or else of each kind that anyone is."""
        column = self.column(people, self.attribute)
        key, whole_values = answer_key(column), tuple(map(fold, self.values))
        named = {key(value): value for value in self.values}
        answers = {key(cell): cell for cell in sorted(tally(column))}

        def kinds_in(cell: str) -> set[str]:
            """An answer is one kind, unless it is a list of kinds that stand elsewhere too."""
            if key(cell) in named or not (cell.startswith("[") or any(map(str.isalpha, cell))):
                return {key(cell)} - {""}
            items = selection(cell, whole_values)
            kinds = set(map(key, set(items) - withheld(items) - set(map(fold, self.skip))))
            is_list = cell.startswith("[") or kinds <= answers.keys() or kinds & named.keys()
            return kinds if is_list else {key(cell)}

        by_cell = column.parse(kinds_in)
        found = set[str]().union(*(by_cell[code] for code in np.unique(column.codes).tolist()))
        for kind, value in named.items():
            if kind not in found:
                known = [answers.get(kind, kind) for kind in sorted(found)]
                raise self._nobody_has(column, value, "values", known)
        if len(places := {kind: k for k, kind in enumerate(sorted(named or found))}) > MOST_OPTIONS:
            raise self._error(
                column,
                f"the column holds {len(places):,} different answers, and a rule takes "
                f"{MOST_OPTIONS:,} at most. List those that matter under `values`.",
            )
        sets = [[places[kind] for kind in kinds if kind in places] for kinds in by_cell]
        traits = members(sets, len(places))[column.codes]
        return traits if named else self._held_by_some(column, traits, present)


class NotAloneSettings(_KindSettings):
    """Nobody is the only one of their kind in a group."""

    kind: Literal["not_alone"]

    def bind(self, people: People, present: NDArray[np.bool_]) -> GroupRule:
        return GroupRule(self.title, self._kinds(people, present), never_one=True)


class CountSettings(_KindSettings):
    """Limits on the members of each kind, or on all those who have one of the `values`."""

    kind: Literal["count"]
    least: int = Field(0, ge=0, le=LARGEST_GROUP)
    most: int = Field(LARGEST_GROUP, ge=0, le=LARGEST_GROUP)

    @model_validator(mode="after")
    def _has_limits(self) -> Self:
        if not self.least and self.most == LARGEST_GROUP:
            raise ValueError("it sets no limit. Give `least`, `most` or both.")
        if self.least > self.most:
            raise ValueError(f"`least` is {self.least}, but `most` is {self.most}. Mend one.")
        return self

    def bind(self, people: People, present: NDArray[np.bool_]) -> GroupRule:
        traits = self._kinds(people, present)
        if self.values:
            traits = traits.max(axis=1, keepdims=True)
        return GroupRule(self.title, traits, self.least, self.most)


def told_apart(rules: Sequence[GroupRule]) -> tuple[GroupRule, ...]:
    """Rules that share a title are numbered, as in `the count rule on Year (2 of 3)`."""
    counts, seen, titled = Counter(rule.title for rule in rules), Counter[str](), []
    for rule in rules:
        seen[title := rule.title] += 1
        number = f" ({seen[title]} of {counts[title]})" * (counts[title] > 1)
        titled.append(rule._replace(title=title + number))
    return tuple(titled)


def check_fit(rule: GroupRule, present: NDArray[np.bool_], smallest: int, largest: int) -> None:
    """Refuse a rule that no group of these sizes could meet, whoever is in it."""
    opening, kinds = rule.title[0].upper() + rule.title[1:], rule.traits.shape[1]
    if kinds > MOST_OPTIONS:
        raise InputError(
            f"{opening} has {kinds:,} options, and a whole group can be held to {MOST_OPTIONS:,} "
            "at most. Give it fewer columns, or set `whole_group = false`."
        )
    if not (each := rule.traits.sum(axis=1)[present]).any():
        return
    of_each = f" for each of {kinds:,} answers" * (kinds > 1)
    if (needed := max(rule.least, -(-rule.least * kinds // each.max()))) > largest:
        fewer = " or name fewer answers," * (kinds > 1)
        raise InputError(
            f"{opening} asks for at least {rule.least}{of_each}, which takes a group of {needed} "
            f"or more, but the largest size is {largest}. Lower `least`,{fewer} or allow larger "
            "groups."
        )
    if each.min() and (allowed := rule.most * kinds // each.min()) < smallest:
        raise InputError(
            f"{opening} allows at most {rule.most}{of_each}, which leaves room for {allowed} in a "
            f"group, but the smallest size is {smallest}. Raise `most`, or allow smaller groups."
        )
