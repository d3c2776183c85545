"""A cohort's equilibrium: solved, estimated under `prune`, or taken from an earlier run."""

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError
from tigermatch.intake.paths import as_path
from tigermatch.market.balance import balanced_pool, known_lists, surplus_pool
from tigermatch.market.ipfp import Floats
from tigermatch.market.problem import Problem, Utility, repeated_space, taking_part
from tigermatch.market.sampled import Estimate, checked_people, estimate, high_error, worth_sampling
from tigermatch.market.saved import CohortEquilibrium, load_equilibrium
from tigermatch.market.settings import (
    BETA_OF_STANDARD_SCORES,
    ERROR_AT_BETA_OF_CHANCES,
    beta_of_chances,
)
from tigermatch.market.sums import PairSpace, Sums
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.progress import note
from tigermatch.solvers.sides import side_labels
from tigermatch.sweep.pool import Pool

Earlier = CohortEquilibrium | str | os.PathLike[str] | None
_NEAR = 0.9  # the marginal error up to which a sample is a better start than none


class Cleared(NamedTuple):
    problem: Problem
    log_u: Floats
    record: CohortEquilibrium
    last: Sums | None = None

    def pool_for_lists(self, k: int) -> Pool:
        """Scored by log μ, with as much of the best `k` as the last sweep has shown."""
        pool = balanced_pool(self.problem, self.log_u).for_lists()
        if self.last and self.last.drawn:
            pool.known = known_lists(pool, self.last, self.problem.capacity, k)
        return pool


def read_earlier(
    given: Earlier, cohort: Cohort, settings: Scoring, serving: bool
) -> CohortEquilibrium | None:
    """A saved equilibrium, if it can serve this cohort's lists or start its run."""
    if given is None:
        return None
    if not isinstance(given, CohortEquilibrium | str | os.PathLike):
        raise InputError(
            f"The equilibrium is of the type {type(given).__name__}. Give the result of "
            "tigermatch.equilibrium(cohort), or its file."
        )
    saved = given if isinstance(given, CohortEquilibrium) else load_equilibrium(as_path(given))
    if (saved.model, saved.beta) != (settings.model, settings.balance.beta or saved.beta):
        fault = f"is of the model {saved.model} at beta {saved.beta:g}"
    elif np.isnan(saved.potentials(cohort.ids)).all():
        fault = "has nobody of this cohort"
    else:
        return saved
    if serving:
        raise InputError(f"The saved equilibrium {fault}. Give the input and settings of its run.")
    note(f"The saved equilibrium {fault}, so this run starts afresh.")
    return None


def cleared(
    engine: Engine, cohort: Cohort, pool: Pool, settings: Scoring, start: CohortEquilibrium | None
) -> Cleared:
    """The equilibrium of everyone. What is known of its accuracy goes into the findings."""
    if pool.scorer.chances() is not None and not (
        settings.balance.beta or settings.balance.max_error
    ):
        settings = settings.changed({"balance": {"max_error": ERROR_AT_BETA_OF_CHANCES}})
    market, balance = surplus_pool(pool), settings.balance
    space = repeated_space(engine, market, taking_part(market, cohort.plan.capacity), balance)
    problem = _problem(engine, cohort, market, settings, _utility(space, pool, balance.beta))
    guess = estimate(problem) if worth_sampling(pool) else None
    sampled = guess if guess and guess.marginal_error <= balance.allowed_error else None
    if sampled:
        solution = sampled.solution
    else:
        solution = problem.clear(_start(problem, cohort, start, guess), space)
    log_u, residual, sweeps, last = solution
    converged = bool(sampled) or residual <= balance.tolerance
    if not converged:
        warn_unconverged(residual, sweeps)
    record = CohortEquilibrium(
        cohort.ids[people := np.sort(problem.people)],
        log_u[people],
        np.exp(np.minimum(2 * log_u[people] - np.log(problem.capacity[people]), 0)),
        settings.model,
        problem.utility.beta,
        problem.utility.centre,
        problem.utility.unit,
        not sampled,
        converged,
        residual,
        sweeps,
    )
    engine.findings["equilibrium"] = _accuracy(record) | (sampled.findings() if sampled else {})
    return Cleared(problem, log_u, record, last)


def _start(
    problem: Problem, cohort: Cohort, saved: CohortEquilibrium | None, missed: Estimate | None
) -> Floats | None:
    """Where the exact sweeps begin: at a saved equilibrium, or at a sample that came near."""
    near = missed.solution.log_u if missed and missed.marginal_error < _NEAR else None
    if missed:
        error = min(missed.marginal_error, 1e3)
        accept = f", or set max_error = {error + 0.01:.2f} under [balance] to accept the sample"
        note(
            f"A sample misses the marginals by {error:.1%}, too much to mend by a larger one, so "
            f"the equilibrium sums every pair, in several sweeps. For a quicker run raise beta, "
            f"which is {problem.utility.beta:g}{accept * (near is not None)}."
        )
    if saved and saved.beta == problem.utility.beta:
        return saved.potentials(cohort.ids)
    if saved:
        note(f"The saved equilibrium is at beta {saved.beta:g}, so this run starts afresh.")
    return near


def served(
    engine: Engine,
    cohort: Cohort,
    pool: Pool,
    settings: Scoring,
    saved: CohortEquilibrium,
    chosen: NDArray[np.int32],
) -> Cleared:
    """A saved equilibrium as it stands, checked on the chosen people against today's market."""
    utility = Utility(saved.centre, saved.unit, saved.beta, saved.centre)
    problem = _problem(engine, cohort, surplus_pool(pool), settings, utility)
    known = saved.potentials(cohort.ids)
    log_u = problem.completed(known)
    people = checked_people(problem.people[np.isin(problem.people, chosen)])
    errors = problem.marginal_errors(people, log_u)
    # The error that a sampled equilibrium was allowed is no sign of change.
    allowed = max(settings.balance.allowed_error, 0 if saved.exact else 2 * saved.residual)
    if not (holds := (error := high_error(errors)) <= allowed):
        note(
            f"The saved equilibrium misses the chosen people's capacities by up to {error:.1%}. "
            "Run `recommend --balance` for everyone to renew it."
        )
    engine.findings["equilibrium"] = _accuracy(saved) | {
        "converged": saved.converged and holds,
        "residual": float(errors.max(initial=0)),
        "sweeps": 0,
        "marginal_error": error,
        "newcomers": int(np.isnan(known[problem.people]).sum()),
    }
    return Cleared(problem, log_u, saved)


def warn_unconverged(residual: float, sweeps: int) -> None:
    note(
        f"The equilibrium has not converged: its residual is {residual:.2g} after {sweeps:,} "
        "sweeps. Raise max_sweeps or beta."
    )


def _accuracy(record: CohortEquilibrium) -> dict[str, Any]:
    names = "beta", "exact", "converged", "residual", "sweeps"
    return {name: getattr(record, name) for name in names}


def _problem(
    engine: Engine, cohort: Cohort, market: Pool, settings: Scoring, utility: Utility
) -> Problem:
    capacity = cohort.plan.capacity.astype(float)
    return Problem(engine, market, utility, capacity, side_labels(market), settings.balance)


def _utility(space: PairSpace, model: Pool, beta: float | None) -> Utility:
    """Chances count as they are, and any other score is standardised."""
    few = PairSpace(space.engine, space.pool, checked_people(space.rows), space.rows)
    if model.scorer.chances() is not None:
        return Utility(0.0, 1.0, beta or beta_of_chances(few.moments().spread), 1.0)
    mean, spread, greatest = (few if worth_sampling(model) else space).moments()
    return Utility(mean, spread or 1.0, beta or BETA_OF_STANDARD_SCORES, greatest)
