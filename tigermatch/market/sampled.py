"""Estimates the equilibrium of millions from a sample, and measures the estimate's error.

A stratified sample, in which each person stands for many, is a small market that can be solved
exactly. Everyone then responds once to that sample. A sample misses a person's few best candidates.
Where these heavy terms hold much of the mass, the pruned search finds them and they are summed
exactly.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.exponentials import MOST_LOG
from tigermatch.market.balance import balanced_pool
from tigermatch.market.descent import Solution
from tigermatch.market.ipfp import Floats, response
from tigermatch.market.problem import Problem
from tigermatch.sweep.driver import exact_candidates
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.pruning import likely_candidates

CHECKED = 1024  # people whose marginals are summed exactly
_CHECKED_FOR_PEAKS = 128  # of those, how many decide whether everyone's heavy terms are needed
_HEAVY_ROUNDS = 30


class Estimate(NamedTuple):
    """In `solution`, the residual is the worst error of those checked, and sweeps count samples."""

    solution: Solution
    marginal_error: float  # at the 99th percentile
    sample: int
    heavy: int  # terms for each person
    heavy_recall: float | None

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "solution"}


def worth_sampling(pool: Pool) -> bool:
    return bool(pool.prune and np.count_nonzero(pool.viable) >= pool.prune.min_people)


def checked_people(people: NDArray[np.int32]) -> NDArray[np.int32]:
    """A uniform sample, since people stand in the order of their seeded keys."""
    return people[-CHECKED:]


def high_error(errors: Floats) -> float:
    return float(np.quantile(errors, 0.99, method="higher")) if len(errors) else 0.0


def estimate(problem: Problem) -> Estimate | None:
    """The first estimate within `max_error`, or else the last whose sample is under half of all."""
    settings, people, size = problem.settings, problem.people, problem.settings.sample
    checked, heavy, found, sweeps = checked_people(people), None, None, 0
    while 2 * len((sample := _sample(problem, size))[0]) < len(people):
        log_v, demand = _demand_of_sample(problem, *sample)
        log_u, sweeps = _responses(problem, demand), sweeps + 1
        if heavy is None:
            errors = problem.marginal_errors(checked, log_u)
            if high_error(errors) > settings.allowed_error and _peaked(problem, checked, log_u):
                heavy = _HeavyTerms(problem, log_u)
        if heavy is not None:
            log_u = heavy.refined(demand, log_v, log_u)
            errors = problem.marginal_errors(checked, log_u)
        solution, error = Solution(log_u, float(errors.max()), sweeps), high_error(errors)
        terms = (settings.heavy, heavy.recall) if heavy else (0, None)
        found = Estimate(solution, error, len(sample[0]), *terms)
        if error <= settings.allowed_error:
            break
        # The error falls as the root of the sample, so skip the doublings that could not pass.
        size <<= min(max(1, round(2 * math.log2(error / settings.allowed_error))), 32)
    return found


def _demand_of_sample(
    problem: Problem, sample: NDArray[np.int32], weights: Floats
) -> tuple[Floats, Floats]:
    """Solve the sample's own market. Returns log(weight × v), and everyone's log Σ K·v over it."""
    log_v, demand = problem.solve_among(sample, weights).log_u, np.full(len(problem.pool), np.nan)
    log_v[sample] += np.log(weights)
    demand[problem.people] = problem.log_demand(problem.people, sample, log_v)
    return log_v, demand


def _responses(problem: Problem, log_demand: Floats) -> Floats:
    log_u, people = np.full(len(log_demand), np.nan), problem.people
    log_u[people] = response(log_demand[people], problem.capacity[people])
    return log_u


def _sample(problem: Problem, size: int) -> tuple[NDArray[np.int32], Floats]:
    """About `size` people from each side, and how many each stands for.

    Each class of the rules is a stratum that keeps its total capacity. A small class gets more
    than its share, since it may be all that some people can meet.
    """
    people, classes = problem.people, problem.pool.classes
    people = people[np.lexsort((problem.capacity[people], classes[people]))]
    _, first, sizes = np.unique(classes[people], return_index=True, return_counts=True)
    side = problem.labels[0, people[first]]
    share = np.maximum(sizes / np.bincount(side, sizes)[side], 1 / np.bincount(side)[side])
    taken = np.minimum(np.ceil(size * share).astype(int), sizes)
    stratum = np.arange(len(sizes)).repeat(taken)
    place = np.arange(len(stratum)) - (taken.cumsum() - taken)[stratum]
    sample = people[first[stratum] + (2 * place + 1) * sizes[stratum] // (2 * taken[stratum])]
    if not len(sample):
        return sample, np.empty(0)
    places = np.add.reduceat(problem.capacity[people], first)
    return sample, (places / np.bincount(stratum, problem.capacity[sample]))[stratum]


def _peaked(problem: Problem, checked: NDArray[np.int32], log_u: Floats) -> bool:
    """Whether heavy terms hold more of some people's capacity than the error allowed."""
    if not (k := problem.settings.heavy):
        return False
    pool, few = balanced_pool(problem, log_u), checked[:_CHECKED_FOR_PEAKS]
    rows, _, logs = exact_candidates(problem.executor, pool, few, problem.people, k).entries()
    held = np.bincount(rows, np.exp(logs.astype(float).clip(max=MOST_LOG)), len(few))
    return high_error(held / problem.capacity[few]) > problem.settings.allowed_error


class _HeavyTerms:
    """Each person's largest terms of μ, as they stood at the potentials `log_u`."""

    def __init__(self, problem: Problem, log_u: Floats) -> None:
        from scipy.sparse import csr_array

        executor, pool = problem.executor, balanced_pool(problem, log_u)
        lists, pruning = likely_candidates(
            executor, pool, pool.everyone(), None, problem.settings.heavy
        )
        self.recall = pruning.recall
        _, candidates, logs = lists.entries()
        mu, starts = _exp(logs.astype(float)), np.append(0, lists.length.cumsum())
        self._mu = csr_array((mu, candidates, starts), shape=(len(log_u), len(log_u)))
        self._problem, self._base = problem, log_u

    def refined(self, log_demand: Floats, log_v: Floats, log_u: Floats) -> Floats:
        """Damped IPFP on the heavy terms, with the rest of the demand estimated from the sample."""
        rest = np.maximum(_exp(log_demand + self._base) - self._mass(log_v), 0)
        for _ in range(_HEAVY_ROUNDS):
            with np.errstate(divide="ignore"):
                demand = np.log(rest + self._mass(log_u)) - self._base
            log_u = (log_u + _responses(self._problem, demand)) / 2
        return log_u

    def _mass(self, log_v: Floats) -> Floats:
        return self._mu @ _exp(log_v - self._base)


def _exp(logs: Floats) -> Floats:
    """0 for the absent, and small enough that the product of two is finite."""
    return np.nan_to_num(np.exp(logs.clip(max=MOST_LOG / 2)))
