"""The `offers` rule: each one offers enough of what the other wants."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import field_validator, model_validator

from tigermatch.data.people import People
from tigermatch.errors import Faults, quoted
from tigermatch.kernels.bits import pack
from tigermatch.rules.attributes import AttributeRule, Barred, OneAttribute, few_classes
from tigermatch.rules.groups import on_side
from tigermatch.rules.overlap import Choices
from tigermatch.sweep.rule import Rule
from tigermatch.text.options import names_nothing, options_in, tally

_UNREACHABLE = np.iinfo(np.int32).max


class OffersSettings(OneAttribute):
    kind: Literal["offers"]
    wants: str
    least: int | Literal["all"] = 1
    options: tuple[str, ...] = ()
    optional: bool = False  # whether someone who left both columns blank still takes part
    side_column: str | None = None
    side: str | None = None  # if given, only this side's wants count

    @field_validator("least", mode="before")
    @classmethod
    def _is_count(cls, least: Any) -> Any:
        if least not in ("any", "all") and not (type(least) is int and 0 < least < _UNREACHABLE):
            raise ValueError(f'{quoted(least)} is no count. Give 1 or more, "any" or "all".')
        return 1 if least == "any" else least

    @model_validator(mode="after")
    def _whole_side(self) -> Self:
        if bool(self.side) != bool(self.side_column):
            raise ValueError("give `side` and `side_column` together.")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return self.attribute, self.wants, *filter(None, [self.side_column])

    def bind(self, people: People) -> Rule:
        return Offers(self, people)


class Offers(AttributeRule):
    def __init__(self, settings: OffersSettings, people: People) -> None:
        self._offers, self._wants = _offers_and_wants(settings, people)
        barred: Barred = {}
        if settings.side_column and settings.side:
            asking, barred = on_side(settings.column(people, settings.side_column), settings.side)
            self._wants[~asking] = 0
        wanted = _count(self._wants)
        self._needed = wanted if settings.least == "all" else settings.least * (wanted > 0)
        if not settings.optional:
            silent = (wanted == 0) & (_count(self._offers) == 0)
            barred[f"{settings.wants} and {settings.attribute} are blank"] = silent
        barred[f"{settings.wants} has fewer than {settings.least} choices"] = wanted < self._needed
        offered = _count(self._wants & np.bitwise_or.reduce(self._offers))
        barred[f"too little of {settings.wants} is offered by anyone"] = offered < self._needed
        self._needed[np.logical_or.reduce([*barred.values()])] = _UNREACHABLE
        alike = np.column_stack([self._needed.astype(np.uint64), self._wants, self._offers])
        super().__init__(settings, few_classes(alike), barred)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._accepts(a, b) & self._accepts(b, a)

    def _accepts(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return _count(self._wants[a] & self._offers[b]) >= self._needed[a]


def _offers_and_wants(settings: OffersSettings, people: People) -> list[NDArray[np.uint64]]:
    """Two arrays of [person, word], over the same options."""
    columns = [settings.column(people, name) for name in (settings.attribute, settings.wants)]
    found = options_in(map(tally, columns))
    nothing = set(filter(names_nothing, found)) - set(settings.options)
    choices, sets = Choices(settings.options or found, [*settings.skip, *nothing]), []
    with Faults() as faults:
        for column in columns:
            with faults.collecting():
                sets.append(column.by_row(pack(choices.by_cell(column))))
    return sets


def _count(sets: NDArray[np.uint64]) -> NDArray[np.int64]:
    return np.bitwise_count(sets).sum(axis=-1, dtype=np.int64)
