"""The `within` rule: two numbers lie within a gap, and within each one's own limits."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tigermatch.data.people import Column, People
from tigermatch.errors import Faults
from tigermatch.rules.attributes import AttributeRule, OneAttribute, blank, few_classes
from tigermatch.sweep.rule import Rule
from tigermatch.text.numbers import numbers_in
from tigermatch.text.words import is_word

_ROUNDING = 1e-9  # 1.8 and 1.7 are within 0.1


class WithinSettings(OneAttribute):
    kind: Literal["within"]
    gap: float | None = Field(None, ge=0)
    min_column: str | None = None
    max_column: str | None = None
    write_ins: bool = False  # whether a cell that is no number only keeps its person out

    @model_validator(mode="after")
    def _has_limits(self) -> Self:
        if self.gap is None and not self.min_column and not self.max_column:
            raise ValueError("give a `gap`, or a `min_column` or `max_column` of own limits.")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return self.attribute, *filter(None, (self.min_column, self.max_column))

    def bind(self, people: People) -> Rule:
        return Within(self, people)


class Within(AttributeRule):
    def __init__(self, settings: WithinSettings, people: People) -> None:
        names = settings.attribute, settings.min_column, settings.max_column
        values = np.full((len(names), len(people)), np.nan)
        barred = blank(settings.column(people, settings.attribute))
        with Faults() as faults:
            for k, name in enumerate(names):
                if name:
                    column = settings.column(people, name)
                    column = _limits(column) if k else column
                    with faults.collecting():
                        values[k] = numbers_in(column, lenient=settings.write_ins)[column.codes]
                    unread = np.isnan(values[k]) & column.values(bool, bool)
                    values[0, unread], barred[f"{column.name} is not a number"] = np.nan, unread
        self._own, least, most = values
        gap = np.inf if settings.gap is None else settings.gap + _ROUNDING
        self._least, self._most = np.fmax(least, self._own - gap), np.fmin(most, self._own + gap)
        if settings.min_column and settings.max_column:
            barred[f"{settings.min_column} is above {settings.max_column}"] = least > most
        classes = few_classes(np.stack([self._own, self._least, self._most], axis=1))
        super().__init__(settings, classes, barred)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._accepts(a, b) & self._accepts(b, a)

    def _accepts(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        other = self._own[b]
        return (self._least[a] <= other) & (other <= self._most[a])


def _limits(column: Column) -> Column:
    """With a blank for "No limit" and the like. 0 is a limit."""
    cells = ["" if not c[:1].isdigit() and is_word("nothing", c) else c for c in column.cells]
    return replace(column, cells=cells)
