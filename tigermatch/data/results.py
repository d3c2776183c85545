"""What a solver returns, and the equilibrium of a dense market."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted

Ends = tuple[NDArray[np.int32], NDArray[np.int32]]


@dataclass(frozen=True)
class Matching:
    """Pairs, the people left over, and the audit of both.

    `blocking_pairs` is counted, never assumed. `checked` says over what: all pairs, or a
    sample of people against everyone. `details` holds what only some solvers report, such as the
    `status` and `gap` of an optimisation.
    """

    pairs: pd.DataFrame = field(repr=False)  # a, b, score
    unmatched: pd.DataFrame = field(repr=False)  # id, reason
    people: int
    solver: str
    blocking_pairs: int
    checked: Literal["all pairs", "sample"]
    details: dict[str, Any] = field(default_factory=dict)
    changes: pd.DataFrame | None = field(default=None, repr=False)  # after a repair

    @property
    def stable(self) -> bool | None:
        """None if only a sample was checked, and it held no blocking pair."""
        if self.blocking_pairs:
            return False
        return True if self.checked == "all pairs" else None

    @property
    def match_rate(self) -> float:
        return 1 - len(self.unmatched) / self.people

    @property
    def total_weight(self) -> float:
        return float(self.pairs["score"].sum())

    @property
    def odd_cycles(self) -> list[list[Any]]:
        """The odd cycles that stand in the way of a stable matching. Each one's first is single."""
        return self.details.get("odd_cycles", [])

    def summary(self) -> dict[str, Any]:
        return {
            "people": self.people,
            "pairs": len(self.pairs),
            "match_rate": self.match_rate,
            "total_weight": self.total_weight,
            "blocking_pairs": self.blocking_pairs,
            "checked": self.checked,
            "solver": self.solver,
            **self.details,
        }


@dataclass(frozen=True)
class Equilibrium:
    """The Choo-Siow equilibrium of dense utilities: μ[x, y] = K[x, y]·u[x]·v[y].

    `residual` is the greatest |marginal / capacity − 1| of these very arrays. `single_x` and
    `single_y` are the chances that a place stays empty. `transfers[x, y]` is what x pays y, and
    NaN for a pair that cannot form.
    """

    mu: NDArray[np.float64] = field(repr=False)
    u: NDArray[np.float64] = field(repr=False)
    v: NDArray[np.float64] = field(repr=False)
    single_x: NDArray[np.float64] = field(repr=False)
    single_y: NDArray[np.float64] = field(repr=False)
    transfers: NDArray[np.float64] = field(repr=False)
    converged: bool
    residual: float
    sweeps: int


def pairs_table(
    ids: pd.Index,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    scores: NDArray[np.floating],
    **more: NDArray[np.floating],
) -> pd.DataFrame:
    """Best first, each pair with its lesser id first: no trace of the order of the rows."""
    one, other = ids.take(a), ids.take(b)
    swap = one > other
    numbers = {name: values.astype(float) for name, values in {"score": scores, **more}.items()}
    table = pd.DataFrame({"a": one.where(~swap, other), "b": other.where(~swap, one), **numbers})
    return table.sort_values(["score", "a", "b"], ascending=[False, True, True], ignore_index=True)


def reasons_table(
    ids: pd.Index, people: NDArray[np.int32], reasons: NDArray[np.object_]
) -> pd.DataFrame:
    return pd.DataFrame({"id": ids.take(people), "reason": pd.Index(reasons, dtype=str)})


def matched_pairs(ids: pd.Index, matching: Matching) -> Ends:
    """The two people of each row of `matching.pairs`."""
    if not isinstance(matching, Matching):
        raise InputError("Expected a Matching. Give what tigermatch.match(...) returned.")
    named = pd.Index(pd.concat([matching.pairs["a"], matching.pairs["b"]]))
    people = ids.get_indexer(named).astype(np.int32)
    if (people < 0).any():
        raise InputError(
            f"The matching names {quoted(named[people.argmin()])}, who is not in the cohort. "
            "Give the cohort that was matched."
        )
    a, b = people.reshape(2, -1)
    return a, b
