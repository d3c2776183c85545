"""Maximum weight for a score that has no natural zero, such as the log-odds of `pam`.

A pair that weighs less than nothing is never taken, so the zero of such a score would decide who
stays single. Every score is therefore raised by an offset, large enough that more pairs count for
more than better pairs. Among matchings with equally many pairs, the offset changes nothing.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError
from tigermatch.matching.derived import Negated
from tigermatch.matching.greedy import stable_matching
from tigermatch.matching.outcome import Outcome, proof
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.participation import Absent
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import exact_candidates
from tigermatch.sweep.pool import Pool

# The worst pair's weight, as a multiple of the range of the scores. Five of the worst pairs then
# outweigh four of the best. A wider margin would cost the scores more of their single precision.
_MARGIN = 4.25
_WIDEST_RANGE = 1e4  # times the best score; a wider one is no spread but a code for "never"


def offset_for(executor: Executor, pool: Pool) -> float:
    """What to add to the scores of the eligible pairs. It does not depend on where their 0 lies."""
    if (best := _best_score(executor, pool)) == -np.inf:
        return 0.0
    worst = -_best_score(executor, pool.with_scorer(Negated(pool), None))
    if best - worst > _WIDEST_RANGE * max(abs(best), 1):
        raise InputError(
            f"The scores reach from {worst:g} to {best:g}, too far for single precision to tell "
            "the good ones apart. Give a pair that must not form NaN, or set `min_score`."
        )
    return float(np.float32((_MARGIN * (best - worst) or 1) - worst))


def _best_score(executor: Executor, pool: Pool) -> float:
    scores = exact_candidates(executor, pool, pool.everyone(), None, 1).entries()[2]
    return float(scores.max(initial=-np.inf))


def without_offset(
    executor: Executor, pool: Pool, capacity: NDArray[np.int32], outcome: Outcome, offset: float
) -> Outcome:
    """An outcome of the raised scores, with its bound and gap in the pool's own scores.

    The bound then holds for every matching that has at least as many pairs.
    """
    if (status := outcome.details["status"]) != "optimal":
        outcome = _filled(executor, pool, capacity, outcome)
    if "bound" not in outcome.details:
        return outcome
    total = float(pool.scorer.pairs(outcome.a, outcome.b).sum(dtype=float))
    return outcome.with_details(
        **proof(status, total, outcome.details["bound"] - offset * len(outcome.a))
    )


def _filled(
    executor: Executor, pool: Pool, capacity: NDArray[np.int32], outcome: Outcome
) -> Outcome:
    """The outcome, plus greedy pairs for the places that a search left free by stopping early."""
    pairs = np.stack([outcome.a, outcome.b], axis=1)
    room = (capacity - np.bincount(pairs.ravel(), minlength=len(pool))).astype(np.int32)
    rest = pool.with_rules([*pool.rules, Absent(room == 0), Exclusions(pairs)])
    a, b = np.vstack([pairs, stable_matching(executor, rest, room)[0]]).T.copy()
    return replace(outcome, a=a, b=b)
