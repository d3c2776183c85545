"""Rules that sort people into groups: `same`, `different`, `sides` and `minors`."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tigermatch.data.people import Column, People
from tigermatch.errors import InputError, listed, quoted, row_list
from tigermatch.rules.attributes import (
    AttributeRule,
    Barred,
    OneAttribute,
    blank,
    numbered,
    value_key,
)
from tigermatch.runtime.progress import note
from tigermatch.sweep.rule import Rule
from tigermatch.text.cells import fold
from tigermatch.text.genders import genders
from tigermatch.text.numbers import age
from tigermatch.text.options import tally
from tigermatch.text.times import ages_on

_NUMBER_AND_WORD = re.compile(r"([0-9]{1,3}) ?([^\W\d_]{1,8})")


class Groups(AttributeRule):
    """People meet within their group, or only outside it. Group 0 meets nobody."""

    def __init__(
        self, settings: OneAttribute, group: NDArray[np.int32], together: bool, barred: Barred
    ) -> None:
        super().__init__(settings, group, barred)
        self._group, self._together = group, together

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        one, other = self._group[a], self._group[b]
        return ((one == other) == self._together) & (one > 0) & (other > 0)


class SameSettings(OneAttribute):
    kind: Literal["same", "different"]

    def bind(self, people: People) -> Rule:
        column = self.column(people, self.attribute)
        group = numbered(column, answer_key(column))
        return Groups(self, group, self.kind == "same", blank(column))


class SidesSettings(OneAttribute):
    kind: Literal["sides"]
    sides: tuple[str, ...] = Field(min_length=2, max_length=2)

    @model_validator(mode="after")
    def _two_sides(self) -> Self:
        if len({"", *map(value_key, self.sides)}) != 3:
            raise ValueError("`sides` takes two different answers, such as Mentor and Mentee.")
        return self

    def bind(self, people: People) -> Rule:
        column = self.column(people, self.attribute)
        numbers = {value_key(name): k for k, name in enumerate(self.sides, 1)}
        side = column.values(lambda cell: numbers.get(value_key(cell), 0), np.int32)
        unknown_sides = [cell for cell in column.cells if cell and value_key(cell) not in numbers]
        for name, k in zip(self.sides, (1, 2), strict=True):
            if unknown_sides and k not in side:
                raise _empty_side(column, name, "sides", unknown_sides)
        barred = blank(column) | {f"{column.name} names neither side": side == 0}
        return Groups(self, side, False, barred)


def on_side(column: Column, side: str) -> tuple[NDArray[np.bool_], Barred]:
    """Who is on the one side that a rule names, and who is barred for giving none."""
    on = column.values(lambda cell: value_key(cell) == value_key(side), bool)
    if not on.any():
        raise _empty_side(column, side, "side", list(tally(column)))
    others = numbered(column, value_key) * ~on
    commonest = 1 + np.bincount(others, minlength=2)[1:].argmax()
    if (third := (others > 0) & (others != commonest)).any():
        note(
            f"{column.source}, column {quoted(column.name)}: it holds more than two sides. A rule "
            f"on the side {quoted(side)} takes all others for one side, unless a `sides` rule "
            f"leaves them out. Check {row_list(column.row_numbers[third])}."
        )
    return on, blank(column)


def _empty_side(column: Column, side: str, setting: str, held: list[str]) -> InputError:
    return InputError(
        f"{column.source}, column {quoted(column.name)}: nobody is on the side {quoted(side)}. "
        f"Mend `{setting}`: the column holds {listed(held, 4) or 'only blanks'}."
    )


class MinorsSettings(OneAttribute):
    kind: Literal["minors"]
    adult_age: float = Field(18, gt=0)
    write_ins: bool = False  # whether a cell that is no age only keeps its person out
    as_of: date | None = None  # the column holds dates of birth, and ages are those on this day

    def bind(self, people: People) -> Rule:
        column = self.column(people, self.attribute)
        if self.as_of:
            least, most = ages_on(self.as_of, column)[column.codes].T
        else:
            column = _without_unit(column)
            least, most = column.values(_age_if_any if self.write_ins else age, float).T
        group = ((most < self.adult_age) + 2 * (least >= self.adult_age)).astype(np.int32)
        barred = blank(column) | {f"{column.name} does not tell minor from adult": group == 0}
        return Groups(self, group, True, barred)


def _without_unit(column: Column) -> Column:
    """A word that follows many different numbers is their unit, as in `19 lat` and `19歳`."""
    parts = [_NUMBER_AND_WORD.fullmatch(cell) for cell in column.cells]
    words = Counter(found[2] for found in parts if found and int(found[1]) % 5)  # 10代 is a decade
    units = {word for word, count in words.items() if count > 2}
    cells = zip(column.cells, parts, strict=True)
    return replace(column, cells=[p[1] if p and p[2] in units else cell for cell, p in cells])


def _age_if_any(cell: str) -> tuple[float, float]:
    try:
        return age(cell)
    except ValueError:
        return np.nan, np.nan


def answer_key(column: Column) -> Callable[[str], str]:
    """The form in which a column's answers are compared. Among genders, Woman and F are one."""
    return _gender_key if _holds_genders(column) else value_key


def _holds_genders(column: Column) -> bool:
    """Letters alone, such as M, W and F, may stand for anything."""
    named = np.array([bool(genders(fold(cell))) for cell in column.cells])
    spelt_out = any(len(column.cells[k]) > 1 for k in np.flatnonzero(named).tolist())
    return spelt_out and 2 * named[column.codes].sum() >= column.values(bool, bool).sum()


def _gender_key(cell: str) -> str:
    return "/".join(sorted(genders(fold(cell)))) or value_key(cell)
