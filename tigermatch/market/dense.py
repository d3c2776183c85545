"""The equilibrium of utilities that come as matrices, through the same sweep as any other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.results import Equilibrium
from tigermatch.kernels.exponentials import MOST_LOG
from tigermatch.market.ipfp import Floats
from tigermatch.market.problem import Problem, Utility
from tigermatch.market.settings import PAPERS_BETA, BalanceSettings
from tigermatch.market.sums import PairSpace
from tigermatch.matching.edges import Edges, components
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scorer import Scorer


class _Matrix(Scorer):
    """Scores from a matrix whose column k is person `first` + k, kept in double precision."""

    def __init__(self, scores: Floats, first: int) -> None:
        self._scores, self._first = scores, first

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[Any]:
        down, across = _as_slice(rows), _as_slice(cols - self._first)
        return np.array(self._scores[down][:, across], order="C")

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[Any]:
        return self._scores[a, b - self._first]

    def ceilings(self) -> NDArray[np.float64]:
        return np.full(self._first + self._scores.shape[1], np.inf)


def _as_slice(places: NDArray[np.int32]) -> slice | NDArray[np.int32]:
    """Consecutive positions as a slice, which indexes several times as fast as an array."""
    return slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places


def dense_equilibrium(
    executor: Executor, p: Floats, q: Floats | None, capacity: Floats, settings: BalanceSettings
) -> Equilibrium:
    """The equilibrium of p[x, y] and q[y, x]; with no `q`, of one population. −∞ forbids a pair."""
    first, beta = 0 if q is None else len(p), settings.beta or PAPERS_BETA
    surplus = (p + (p if q is None else q).T) / 2
    if q is None:
        np.fill_diagonal(surplus, -np.inf)
    x, y = slice(len(p)), slice(first, None)
    surplus[capacity[x] == 0] = surplus[:, capacity[y] == 0] = -np.inf
    possible = surplus > -np.inf
    pool = Pool(_Matrix(surplus, first), [], np.arange(len(capacity), dtype=np.uint64), None)
    utility = Utility(0.0, 1.0, beta, float(surplus.max(initial=0)))
    problem = Problem(
        executor, pool, utility, capacity, _labels(possible, capacity, first), settings
    )
    people = problem.people
    rows, cols = (people, None) if q is None else (people[people < first], people[people >= first])
    log_u, residual, sweeps, _ = problem.solve(space=PairSpace(executor, pool, rows, cols))

    log_u[capacity == 0] = -np.inf
    mu = np.exp((surplus / beta + (log_u[x, None] + log_u[y])).clip(max=MOST_LOG))
    with np.errstate(invalid="ignore"):
        transfers = p - surplus + beta * (log_u[x, None] - log_u[y])
    transfers[~possible] = np.nan
    u = np.exp(log_u.clip(max=MOST_LOG / 2))
    single = np.divide(u**2, capacity, out=np.ones(len(u)), where=capacity > 0)
    converged = residual <= settings.tolerance
    return Equilibrium(mu, u[x], u[y], single[x], single[y], transfers, converged, residual, sweeps)


def _labels(possible: NDArray[np.bool_], capacity: Floats, first: int) -> NDArray[np.integer]:
    """As `side_labels`, from the pairs that can form."""
    size, some = len(capacity), capacity > 0
    rows, cols = np.count_nonzero(some[: len(possible)]), np.count_nonzero(some[first:])
    if np.count_nonzero(possible) == rows * (cols - (not first)) and (first or rows > 2):
        side = (np.arange(size) < first).astype(np.int32)
        return np.stack([side, 1 - side if first else side])
    a, b = (ends.astype(np.int32) for ends in np.nonzero(possible))
    a, b = (np.append(a, b + first), np.append(b + first, a)) if first else (a, b)
    return components(2 * size, Edges(a, b + size, np.ones(len(a)))).reshape(2, size)
