"""What a user may ask of the solvers."""

import time
from collections.abc import Sequence
from typing import Any

from pydantic import Field, field_validator

from tigermatch.data.loads import Loads
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.settings import Settings

STABLE = ("greedy", "da", "roommates", "best-stable", "student-project")
OPTIMISING = ("max-weight", "place-everyone", "max-min", "rank-maximal")
SOLVERS = ("auto", *STABLE, *OPTIMISING)
PREFERENCES = ("mutual", "directional", "tiers")


class SolverOptions(Settings):
    solver: str = "auto"
    preferences: str = "mutual"  # applies to a cohort, not to lists that the user gives
    time_limit: float = Field(300, gt=0)  # seconds of HiGHS's search
    even_loads: bool = False

    @field_validator("solver")
    @classmethod
    def _known_solver(cls, name: str) -> str:
        return _one_of(SOLVERS, name)

    @field_validator("preferences")
    @classmethod
    def _known_preferences(cls, name: str) -> str:
        return _one_of(PREFERENCES, name)

    @classmethod
    def of(cls, **choices: Any) -> "SolverOptions":
        """From the choices that are not None."""
        return cls.parse(
            {k: value for k, value in choices.items() if value is not None}, "settings"
        )

    def deadline(self) -> float:
        return time.monotonic() + self.time_limit

    def needs_optimum(self, loads: Loads) -> str | None:
        """What no stable solver can give, if any such thing is asked for."""
        if self.even_loads:
            return "even loads"
        return "minimums" if loads.minimum.any() else None

    def check(self, loads: Loads) -> None:
        """Refuse what can be seen not to work before any pair is scored."""
        if self.solver in STABLE and (asked := self.needs_optimum(loads)):
            raise InputError(
                f"The solver {self.solver} seeks a stable matching, which leaves no room for "
                f"{asked}. Use auto, {', '.join(OPTIMISING[:-1])} or {OPTIMISING[-1]}."
            )
        if self.solver in STABLE and self.solver != "student-project" and loads.groups:
            raise InputError(
                f"The solver {self.solver} takes no group limits. Use student-project for a stable "
                "matching, or max-weight."
            )
        if self.solver == "greedy" and self.preferences != "mutual":
            raise InputError(
                f"The solver greedy needs mutual preferences, and these are {self.preferences}. "
                "Use auto, da or roommates."
            )
        if self.solver == "roommates" and (loads.capacity > 1).any():
            raise InputError(
                "The solver roommates takes capacities of 0 and 1 only. Use da or best-stable."
            )


def _one_of(known: Sequence[str], name: str) -> str:
    if name not in known:
        raise ValueError(f"{quoted(name)} is unknown. {suggestion(name, known)}")
    return name
