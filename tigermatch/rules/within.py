"""The `within` rule: two numbers lie within a gap, and within each one's own limits."""

from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tigermatch.intake.numbers import number
from tigermatch.people import People
from tigermatch.rules.attributes import AttributeRule, OneAttribute, blank, few_classes
from tigermatch.rules.rule import Rule

_ROUNDING = 1e-9  # 1.8 and 1.7 are within 0.1


class WithinSettings(OneAttribute):
    kind: Literal["within"]
    gap: float | None = Field(None, ge=0)
    min_column: str | None = None
    max_column: str | None = None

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
        def limit(name: str | None) -> NDArray[np.float64]:
            if not name:
                return np.full(len(people), np.nan)
            return settings.column(people, name).values(number, float)

        self._own, least, most = map(
            limit, (settings.attribute, settings.min_column, settings.max_column)
        )
        gap = np.inf if settings.gap is None else settings.gap + _ROUNDING
        self._least, self._most = np.fmax(least, self._own - gap), np.fmin(most, self._own + gap)
        barred = blank(settings.column(people, settings.attribute))
        if settings.min_column and settings.max_column:
            barred[f"{settings.min_column} is above {settings.max_column}"] = least > most
        classes = few_classes(np.stack([self._own, self._least, self._most], axis=1))
        super().__init__(settings, classes, barred)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._accepts(a, b) & self._accepts(b, a)

    def _accepts(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        other = self._own[b]
        return (self._least[a] <= other) & (other <= self._most[a])
