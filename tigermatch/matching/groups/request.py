"""What a user may ask of a grouping."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from tigermatch.data.groupings import MOST_ROUNDS, Rooms, Seating
from tigermatch.settings import Settings

Aim = Literal["total", "worst-off"]


class GroupOptions(Settings):
    aim: Aim = "total"
    rounds: int = Field(1, ge=1, le=MOST_ROUNDS)
    played: int = Field(0, ge=0)  # the rounds that a repair leaves as they were
    effort: float = Field(1, ge=0.01, le=1000)  # multiplies the steps of the local search
    time_limit: float = Field(30, gt=0)  # seconds for the exact solver

    @classmethod
    def of(cls, **choices: Any) -> "GroupOptions":
        """From the choices that are not None."""
        return cls.parse({k: v for k, v in choices.items() if v is not None}, "settings")


class GroupRequest(NamedTuple):
    rooms: Rooms
    options: GroupOptions
    given: Seating | None = None  # to be audited; then no solver runs
    repair: Seating | None = None
