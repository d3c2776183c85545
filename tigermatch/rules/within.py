"""The `within` rule: two numbers lie within a gap, and within each one's own limits."""

from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tigermatch.data.people import People
from tigermatch.rules.attributes import AttributeRule, Barred, RuleSettings, few_classes
from tigermatch.rules.numeric import ROUNDING, NumericSettings, Values
from tigermatch.sweep.rule import Rule


class WithinSettings(NumericSettings):
    kind: Literal["within"]
    attribute: str
    gap: float | None = Field(None, ge=0)
    gap_column: str | None = None
    min_column: str | None = None
    max_column: str | None = None

    @model_validator(mode="after")
    def _has_limits(self) -> Self:
        if self.gap is None and len(self.columns) == 1:
            raise ValueError(
                "give a `gap`, or a `gap_column`, `min_column` or `max_column` of own limits."
            )
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return self.attribute, *filter(None, (self.gap_column, self.min_column, self.max_column))

    def bind(self, people: People) -> Rule:
        with self.reading(people) as read:
            own = read.values(self.attribute)
            gap = read.gaps(self.gap_column, self.gap) + ROUNDING
            least, most = read.limits(self.min_column), read.limits(self.max_column)
        if self.min_column and self.max_column:
            read.barred[f"{self.min_column} is above {self.max_column}"] = least > most
        own[read.out()] = np.nan
        return Within(self, own, np.fmax(least, own - gap), np.fmin(most, own + gap), read.barred)


class Within(AttributeRule):
    """Each one's own number lies from the other's `least` to their `most`."""

    def __init__(
        self, settings: RuleSettings, own: Values, least: Values, most: Values, barred: Barred
    ) -> None:
        self._own, self._least, self._most = own, least, most
        super().__init__(settings, few_classes(np.stack([own, least, most], axis=1)), barred)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._accepts(a, b) & self._accepts(b, a)

    def _accepts(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        other = self._own[b]
        return (self._least[a] <= other) & (other <= self._most[a])
