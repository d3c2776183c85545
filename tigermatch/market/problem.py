"""The equilibrium problem: who may meet, the kernel K of each pair, and capacities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.exponentials import LEAST_LOG, MOST_LOG
from tigermatch.market.descent import Solution, solve
from tigermatch.market.ipfp import Floats, response
from tigermatch.market.settings import BalanceSettings
from tigermatch.market.sums import HEAVY_TERMS, PairSpace, Sums
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.memory import free_memory
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import TileCache

_MARGIN = 40  # a sum whose log is this close to the bounds of a term may have been cut off
_FEWEST_SKETCHED, _FLAT_KERNEL = 4096, 8  # a number of people, and a greatest log K
_MOST_SAMPLED, _ALL_SAMPLED = 256, 1 << 24  # terms for each person, and for everyone


class Utility(NamedTuple):
    """log K = (score − centre) / (unit × β)."""

    centre: float
    unit: float
    beta: float
    greatest: float  # the greatest score


def taking_part(pool: Pool, capacity: NDArray[Any]) -> NDArray[np.int32]:
    """The viable people with some capacity, in a seeded order that ignores the order of rows."""
    return pool.shuffled(np.flatnonzero(pool.viable & (capacity > 0)).astype(np.int32))


def _sample_size(people: int, greatest: float) -> int:
    """How many terms a sweep samples for each person, or 0 where a `Sketch` would not pay.

    A small market's sweeps cost less than a sketch, and a flat kernel needs few sweeps.
    """
    if people < _FEWEST_SKETCHED or greatest <= _FLAT_KERNEL:
        return 0
    return min(max(_ALL_SAMPLED // people, HEAVY_TERMS), _MOST_SAMPLED)


def repeated_space(
    executor: Executor, pool: Pool, people: NDArray[np.int32], settings: BalanceSettings
) -> PairSpace:
    """The pairs among these people, with a cache that keeps their scores from sweep to sweep."""
    room = min(settings.keep_mb << 20, free_memory() // 2)
    return PairSpace(executor, pool, people, None, TileCache(room))


@dataclass(frozen=True)
class Problem:
    """Vectors are indexed by person. Whoever is not among `people` has a log u of NaN."""

    executor: Executor
    pool: Pool
    utility: Utility
    capacity: Floats
    labels: NDArray[np.integer]  # [2, person]: their own side, and the one that they meet
    settings: BalanceSettings

    @cached_property
    def people(self) -> NDArray[np.int32]:
        return taking_part(self.pool, self.capacity)

    @property
    def scale(self) -> float:
        return 1 / (self.utility.unit * self.utility.beta)

    @property
    def greatest(self) -> float:
        """The greatest log K."""
        return self.scale * (self.utility.greatest - self.utility.centre)

    def offsets(self, log_u: Floats, share: float = 1) -> Floats:
        """log μ = scale × score + both people's offsets."""
        return log_u - share * self.scale * self.utility.centre / 2

    def solve(self, start: Floats | None = None, space: PairSpace | None = None) -> Solution:
        """The exact equilibrium. A `start` may be NaN for newcomers."""
        if start is not None:
            start = self.completed(start)
        return self.solve_among(self.people, np.ones(len(self.people)), start, space)

    def solve_among(
        self,
        people: NDArray[np.int32],
        weights: Floats,
        start: Floats | None = None,
        space: PairSpace | None = None,
    ) -> Solution:
        """The equilibrium of these people alone, if each stands for `weights` people like them.

        That is a market of the same kind, whose potentials are √weight × u.
        """
        space = space or repeated_space(self.executor, self.pool, people, self.settings)
        lift, capacity = np.log(weights) / 2, weights * self.capacity[people]
        place, last = np.zeros(len(self.pool), np.int32), None
        place[people] = np.arange(len(people))
        sample_size = _sample_size(len(people), self.greatest)

        def sweep(share: float, log_u: Floats, sampled: bool) -> Sums:
            nonlocal last
            offsets, last = self.offsets(log_u + lift, share), None
            last = space.sums(
                share * self.scale, offsets[place], capacity[place], sample_size, sampled
            )
            return last.of(people)

        log_u = np.full(len(self.pool), np.nan)
        if not len(people):
            return Solution(log_u, 0.0, 0)
        limits = self.settings.tolerance, self.settings.max_sweeps
        start = None if start is None else start[people] + lift
        solution = solve(sweep, capacity, self.labels[:, people], self.greatest, *limits, start)
        log_u[people] = solution.log_u - lift
        return solution._replace(log_u=log_u, last=last if solution.residual <= limits[0] else None)

    def log_demand(self, rows: NDArray[np.int32], cols: NDArray[np.int32], log_v: Floats) -> Floats:
        """For each of `rows`, log Σ K·v over `cols`; −∞ if they meet none of them."""
        logs, shift = np.full(len(rows), -np.inf), np.zeros(len(self.pool))
        left = np.arange(len(rows) if len(cols) else 0)
        # A row whose sum nearly overflows or underflows is summed again, rescaled towards 1.
        while len(left):
            space = PairSpace(self.executor, self.pool, rows[left], cols)
            mass = space.row_sums(self.scale, self.offsets(shift), self.offsets(log_v))[rows[left]]
            left, found = left[mass > 0], np.log(mass[mass > 0])
            logs[left] = found - shift[rows[left]]
            shift[rows[left]] -= found
            left = left[(found < LEAST_LOG + _MARGIN) | (found > MOST_LOG - _MARGIN)]
        return logs

    def completed(self, log_u: Floats) -> Floats:
        """`log_u` with each newcomer's NaN replaced by their response to the known potentials."""
        given, log_u = log_u[self.people], np.full(len(log_u), np.nan)
        log_u[self.people], known = given, ~np.isnan(given)
        new = self.people[~known]
        log_u[new] = response(self.log_demand(new, self.people[known], log_u), self.capacity[new])
        return log_u

    def marginal_errors(self, people: NDArray[np.int32], log_u: Floats) -> Floats:
        """|marginal / capacity − 1| of these people, summed exactly over everyone."""
        log_mass = log_u[people] + self.log_demand(people, self.people, log_u)
        marginal = np.exp(np.logaddexp(2 * log_u[people], log_mass).clip(max=MOST_LOG))
        return np.abs(marginal / self.capacity[people] - 1)
