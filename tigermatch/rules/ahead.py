"""The `ahead` rule: a directed gap, such as a mentor who is two levels more senior."""

from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tigermatch.data.people import People
from tigermatch.errors import listed
from tigermatch.rules.attributes import AttributeRule, few_classes, value_key
from tigermatch.rules.groups import on_side
from tigermatch.rules.numeric import ROUNDING, NumericSettings
from tigermatch.settings import Titles
from tigermatch.sweep.rule import Rule


class AheadSettings(NumericSettings):
    kind: Literal["ahead"]
    attribute: Titles = Field(min_length=1, max_length=2)  # that of `side`, then of the others
    side_column: str
    side: str = Field(min_length=1)
    levels: tuple[str, ...] = ()  # from the lowest up; with none, the cells are numbers
    least: float | None = None
    most: float | None = None

    @model_validator(mode="after")
    def _has_gap(self) -> Self:
        if self.least is None and self.most is None:
            raise ValueError("give `least` or `most`: by how much `side` must be ahead.")
        if self.least is not None and self.most is not None and self.least > self.most:
            raise ValueError("`least` is above `most`. Swap them.")
        if len({"", *map(value_key, self.levels)}) <= len(self.levels):
            raise ValueError("`levels` holds a blank, or one label twice. Remove it.")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return *self.attribute, self.side_column

    def bind(self, people: People) -> Rule:
        return Ahead(self, people)

    def level(self, cell: str) -> int:
        if (key := value_key(cell)) in (keys := list(map(value_key, self.levels))):
            return keys.index(key)
        raise ValueError(
            f"is not among {listed(self.levels)}. List it under the rule's `levels` or `skip`."
        )


class Ahead(AttributeRule):
    def __init__(self, settings: AheadSettings, people: People) -> None:
        self._leads, barred = on_side(settings.column(people, settings.side_column), settings.side)
        level = np.full(len(people), np.nan)
        with settings.reading(people) as read:
            as_labels = (read.each_cell(settings.level), "a level") if settings.levels else ()
            apart = len(set(settings.attribute)) > 1
            sides = (self._leads, ~self._leads) if apart else (np.ones(len(people), bool),)
            for name, whose in zip(settings.attribute, sides, strict=False):
                level[whose] = read.values(name, *as_labels)[whose]
                barred |= {reason: who & whose for reason, who in read.barred.items()}
                read.barred.clear()
        level[np.logical_or.reduce([*barred.values()])] = np.nan
        self._signed = np.where(self._leads, level, -level)  # a pair's sum is its gap
        self._least = -np.inf if settings.least is None else settings.least - ROUNDING
        self._most = np.inf if settings.most is None else settings.most + ROUNDING
        super().__init__(settings, few_classes(np.stack([self._leads, level], axis=1)), barred)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        gap = self._signed[a] + self._signed[b]
        return (self._leads[a] != self._leads[b]) & (self._least <= gap) & (gap <= self._most)
