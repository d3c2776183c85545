"""The `timezone` rule: two people's clocks are at most some hours apart, around the day."""

from datetime import date
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tigermatch.data.people import People
from tigermatch.errors import quoted
from tigermatch.rules.attributes import AttributeRule, few_classes
from tigermatch.rules.numeric import ROUNDING, NumericSettings
from tigermatch.sweep.rule import Rule
from tigermatch.text.cells import fold
from tigermatch.text.zones import utc_offset

_DAY = 24  # hours


class TimezoneSettings(NumericSettings):
    kind: Literal["timezone"]
    attribute: str
    gap: float | None = Field(None, ge=0)  # in hours
    gap_column: str | None = None
    means: dict[str, str] = Field(default_factory=dict)  # a cell, and the zone that it stands for
    as_of: date | None = None  # the day whose clocks count; by default, standard time does

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.gap is None and not self.gap_column:
            raise ValueError("give a `gap` in hours, or a `gap_column` of own gaps.")
        for zone in self.means.values():
            try:
                utc_offset(zone)
            except ValueError as fault:
                raise ValueError(f"in `means`, {quoted(zone)} {fault}") from None
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return self.attribute, *filter(None, [self.gap_column])

    def bind(self, people: People) -> Rule:
        return Timezone(self, people)


class Timezone(AttributeRule):
    def __init__(self, settings: TimezoneSettings, people: People) -> None:
        means = {fold(cell): zone for cell, zone in settings.means.items()}

        def offset(cell: str) -> float:
            return utc_offset(means.get(fold(cell), cell), settings.as_of)

        with settings.reading(people) as read:
            offsets = read.values(settings.attribute, read.each_cell(offset), "a time zone")
            self._gap = read.gaps(settings.gap_column, settings.gap, {"measure_hours": 1})
        self._gap += ROUNDING
        self._clock = np.where(read.out(), np.nan, offsets % _DAY)
        classes = few_classes(np.stack([self._clock, self._gap], axis=1))
        super().__init__(settings, classes, read.barred)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        apart = np.abs(self._clock[a] - self._clock[b])
        return np.minimum(apart, _DAY - apart) <= np.minimum(self._gap[a], self._gap[b])
