"""What a solver gives. Audited and put in terms of ids, it becomes a `results.Matching`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.sweep.recall import NO_PRUNING, PruningReport


@dataclass(frozen=True)
class Outcome:
    """A solver's pairs, as positions, before any audit."""

    solver: str
    a: NDArray[np.int32]
    b: NDArray[np.int32]
    details: dict[str, Any] = field(default_factory=dict)
    odd_cycles: list[NDArray[np.int32]] = field(default_factory=list)  # the first is left out
    had_candidates: NDArray[np.bool_] | None = None  # true for those who surely have one
    pruning: PruningReport = NO_PRUNING

    def noting(self, **details: Any) -> "Outcome":
        return replace(self, details=self.details | details)

    def holding_only(self, where: str) -> "Outcome":
        """What a solver proved of a part of the problem need not hold of the whole."""
        proofs = "stable_matching_exists", "bound", "gap"
        details = {name: value for name, value in self.details.items() if name not in proofs}
        if "status" in details:
            details["status"] += f" {where}"
        return replace(self, details=details)

    def single(self, people: int) -> NDArray[np.int32]:
        partners = np.bincount(np.append(self.a, self.b), minlength=people)
        return np.flatnonzero(partners == 0).astype(np.int32)


def proof(status: str, weight: float, bound: float) -> dict[str, Any]:
    """The details that say how near a total `weight` is to the best possible."""
    bound = weight if status == "optimal" else max(bound, weight)
    return {"status": status, "bound": float(bound), "gap": relative_gap(weight, bound)}


def relative_gap(weight: float, bound: float) -> float:
    return float((bound - weight) / max(abs(bound), abs(weight))) if bound > weight else 0.0
