"""A cohort's equilibrium: solved exactly, estimated under `prune`, or read from an earlier run."""

import os
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.pseudonyms import result_order
from tigermatch.errors import InputError
from tigermatch.market.balance import balanced_pool, cached_lists, surplus_pool
from tigermatch.market.ipfp import Floats
from tigermatch.market.problem import Problem, Utility, repeated_space, taking_part
from tigermatch.market.sampled import Estimate, checked_people, estimate, high_error, worth_sampling
from tigermatch.market.saved import CohortEquilibrium, load_equilibrium
from tigermatch.market.settings import (
    BETA_OF_STANDARD_SCORES,
    ERROR_AT_BETA_OF_CHANCES,
    BalanceSettings,
    beta_of_chances,
)
from tigermatch.market.sums import PairSpace, Sums
from tigermatch.matching.sides import side_labels
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.folder import as_path
from tigermatch.runtime.progress import note
from tigermatch.sweep.pool import Pool

Earlier = CohortEquilibrium | str | os.PathLike[str] | None
_USABLE_START_ERROR = 0.9  # up to this marginal error, an estimate is a better start than none


class CohortMarket(NamedTuple):
    """Who takes part in an equilibrium, and under which settings."""

    ids: pd.Index
    capacity: NDArray[np.int32]
    model: str
    settings: BalanceSettings


class Accuracy(NamedTuple):
    """How well an equilibrium holds. The fields from `marginal_error` on may not apply."""

    beta: float
    exact: bool
    converged: bool
    residual: float
    sweeps: int
    marginal_error: float | None = None  # at the 99th percentile of a sample of people
    newcomers: int | None = None  # those whom a saved equilibrium does not know
    sampled: Estimate | None = None

    @classmethod
    def of(cls, record: CohortEquilibrium) -> "Accuracy":
        return cls(record.beta, record.exact, record.converged, record.residual, record.sweeps)

    def summary(self) -> dict[str, Any]:
        known = {k: v for k, v in self._asdict().items() if v is not None and k != "sampled"}
        return known | (self.sampled.summary() if self.sampled else {})

    def in_words(self) -> str:
        if (error := self.marginal_error) is None:
            verdict = "converged" if self.converged else "did NOT converge"
            measure = f"residual {self.residual:.1e}, sweeps {self.sweeps:,}"
        else:
            verdict = "holds" if self.converged else "does NOT hold"
            measure = f"the marginal error is {error:.2%} at the 99th percentile of a sample"
        return f"The equilibrium at beta {self.beta:g} {verdict}: {measure}."


class SolvedEquilibrium(NamedTuple):
    problem: Problem
    log_u: Floats
    record: CohortEquilibrium
    accuracy: Accuracy
    last: Sums | None = None

    def pool_for_lists(self, k: int) -> Pool:
        """The pool scored by log μ. What the last sweep found of each best `k` is cached in it."""
        pool = balanced_pool(self.problem, self.log_u).for_lists()
        if self.last and self.last.sample_size:
            executor, capacity = self.problem.executor, self.problem.capacity
            return pool.with_cached(cached_lists(executor, pool, self.last, capacity, k))
        return pool


def read_earlier(given: Earlier, market: CohortMarket, serving: bool) -> CohortEquilibrium | None:
    """A saved equilibrium, if it fits this cohort.

    One that does not fit is an error when `serving` lists from it. If it was only meant as a
    starting point, it is ignored with a note.
    """
    if given is None:
        return None
    if not isinstance(given, CohortEquilibrium | str | os.PathLike):
        raise InputError(
            f"The equilibrium is of the type {type(given).__name__}. Give the result of "
            "tigermatch.equilibrium(cohort), or its file."
        )
    saved = given if isinstance(given, CohortEquilibrium) else load_equilibrium(as_path(given))
    if (saved.model, saved.beta) != (market.model, market.settings.beta or saved.beta):
        fault = f"is of the model {saved.model} at beta {saved.beta:g}"
    elif np.isnan(saved.potentials(market.ids)).all():
        fault = "has nobody of this cohort"
    else:
        return saved
    if serving:
        raise InputError(f"The saved equilibrium {fault}. Give the input and settings of its run.")
    note(f"The saved equilibrium {fault}, so this run starts afresh.")
    return None


def solve_equilibrium(
    executor: Executor, market: CohortMarket, pool: Pool, start: CohortEquilibrium | None
) -> SolvedEquilibrium:
    """The equilibrium of everyone."""
    surplus = surplus_pool(pool)
    space = repeated_space(
        executor, surplus, taking_part(surplus, market.capacity), market.settings
    )
    utility, balance = _with_defaults(space, pool, market.settings)
    problem = _problem(executor, market._replace(settings=balance), surplus, utility)
    guess = estimate(problem) if worth_sampling(pool) else None
    sampled = guess if guess and guess.marginal_error <= balance.allowed_error else None
    if sampled:
        solution = sampled.solution
    else:
        solution = problem.solve(_start(problem, market, start, guess), space)
    log_u, residual, sweeps, last = solution
    converged = bool(sampled) or residual <= balance.tolerance
    if not converged:
        warn_unconverged(residual, sweeps)
    people = np.sort(problem.people)
    record = CohortEquilibrium(
        market.ids[people := people[result_order(market.ids[people])]],
        log_u[people],
        np.exp(np.minimum(2 * log_u[people] - np.log(problem.capacity[people]), 0)),
        market.model,
        problem.utility.beta,
        problem.utility.centre,
        problem.utility.unit,
        not sampled,
        converged,
        residual,
        sweeps,
    )
    error = sampled.marginal_error if sampled else None
    accuracy = Accuracy.of(record)._replace(marginal_error=error, sampled=sampled)
    return SolvedEquilibrium(problem, log_u, record, accuracy, last)


def _start(
    problem: Problem, market: CohortMarket, saved: CohortEquilibrium | None, missed: Estimate | None
) -> Floats | None:
    """Where the exact sweeps begin: at a saved equilibrium, or at an estimate that came close."""
    near = missed.solution.log_u if missed and missed.marginal_error < _USABLE_START_ERROR else None
    if missed:
        error = min(missed.marginal_error, 1e3)
        accept = f", or set max_error = {error + 0.01:.2f} under [balance] to accept the sample"
        note(
            f"A sample misses the marginals by {error:.1%}, too much to mend by a larger one, so "
            f"the equilibrium sums every pair, in several sweeps. For a quicker run raise beta, "
            f"which is {problem.utility.beta:g}{accept * (near is not None)}."
        )
    if saved and saved.beta == problem.utility.beta:
        return saved.potentials(market.ids)
    if saved:
        note(f"The saved equilibrium is at beta {saved.beta:g}, so this run starts afresh.")
    return near


def reuse_equilibrium(
    executor: Executor,
    market: CohortMarket,
    pool: Pool,
    saved: CohortEquilibrium,
    chosen: NDArray[np.int32],
) -> SolvedEquilibrium:
    """Use a saved equilibrium without solving again, and check that it holds for the `chosen`."""
    utility = Utility(saved.centre, saved.unit, saved.beta, saved.centre)
    problem = _problem(executor, market, surplus_pool(pool), utility)
    known = saved.potentials(market.ids)
    log_u = problem.completed(known)
    people = checked_people(problem.people[np.isin(problem.people, chosen)])
    errors = problem.marginal_errors(people, log_u)
    # An estimated equilibrium had an error from the start, which is no sign that the market
    # changed.
    allowed = max(market.settings.allowed_error, 0 if saved.exact else 2 * saved.residual)
    if not (holds := (error := high_error(errors)) <= allowed):
        note(
            f"The saved equilibrium misses the chosen people's capacities by up to {error:.1%}. "
            "Run `recommend --balance` for everyone to renew it."
        )
    accuracy = Accuracy.of(saved)._replace(
        converged=saved.converged and holds,
        residual=float(errors.max(initial=0)),
        sweeps=0,
        marginal_error=error,
        newcomers=int(np.isnan(known[problem.people]).sum()),
    )
    return SolvedEquilibrium(problem, log_u, saved, accuracy)


def warn_unconverged(residual: float, sweeps: int) -> None:
    note(
        f"The equilibrium has not converged: its residual is {residual:.2g} after {sweeps:,} "
        "sweeps. Raise max_sweeps or beta."
    )


def _problem(executor: Executor, market: CohortMarket, surplus: Pool, utility: Utility) -> Problem:
    capacity = market.capacity.astype(float)
    return Problem(executor, surplus, utility, capacity, side_labels(surplus), market.settings)


def _with_defaults(
    space: PairSpace, model: Pool, settings: BalanceSettings
) -> tuple[Utility, BalanceSettings]:
    """Chooses β where none is given. Chances count as they are; other scores are standardised."""
    few = PairSpace(space.executor, space.pool, checked_people(space.rows), space.rows)
    if model.scorer.chances() is None:
        mean, spread, greatest = (few if worth_sampling(model) else space).moments()
        beta = settings.beta or BETA_OF_STANDARD_SCORES
        return Utility(mean, spread or 1.0, beta, greatest), settings
    if not settings.beta and not settings.max_error:  # no sample is accurate at so low a β
        settings = settings.model_copy(update={"max_error": ERROR_AT_BETA_OF_CHANCES})
    return Utility(0.0, 1.0, settings.beta or beta_of_chances(few.moments().spread), 1.0), settings
