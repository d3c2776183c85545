"""Any model's pool as a market, and the scorer that ranks by the market's equilibrium."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.exponentials import to_log_terms
from tigermatch.market.ipfp import Floats
from tigermatch.market.problem import Problem
from tigermatch.market.sums import Sums, min_score_of
from tigermatch.models.factors import Factored
from tigermatch.sweep.pool import CachedTopK, Pool
from tigermatch.sweep.reducers import BestK
from tigermatch.sweep.rule import Rule, allowed_by, strike_unless
from tigermatch.sweep.scorer import Scorer

_ROUNDING = 1e-3  # far above that of log μ in single precision
_MOST_KNOWN = 64  # few people have more terms above the bar


def surplus_pool(pool: Pool) -> Pool:
    """The same eligible pairs, under the mean of their two chances if the model has chances."""
    if (chances := pool.scorer.chances()) is None:
        return pool.with_rules(pool.rules)  # without the lists that it may know
    if isinstance(pool.scorer, Factored):
        return pool.with_scorer(pool.scorer.chances_above(pool.min_score), None)
    return Pool(chances, [*pool.rules, _ScoresAbove(pool)], pool.keys, None, pool.prune)


def balanced_pool(problem: Problem, log_u: Floats) -> Pool:
    pool = problem.pool
    return pool.with_scorer(Balanced(pool, problem.scale, problem.offsets(log_u)), None)


def cached_lists(pool: Pool, sums: Sums, capacity: Floats, k: int) -> CachedTopK:
    """The start of each list of a balanced pool: a sweep that drew terms listed all above a bar."""
    thresholds, everyone = capacity / sums.drawn, pool.everyone()
    a, b, _ = sums.terms.above(np.where(capacity > 0, thresholds, np.inf))
    a, b, logs = np.append(a, b), np.append(b, a), np.tile(pool.scorer.pairs(a, b), 2)
    shown = (logs > np.log(thresholds[a]) + _ROUNDING) & allowed_by(pool.rules, a, b)
    best = BestK(pool, everyone, min(k, _MOST_KNOWN))
    best.merge(everyone, (a[shown], b[shown], logs[shown]))
    return CachedTopK(best.lists(), ~pool.viable)


class Balanced(Scorer):
    """log μ, which keeps its order where μ itself would round to 0.

    It has no screens: the offsets vary as much as the scores do, so a bar says little about either.
    """

    min_score = None

    def __init__(self, pool: Pool, scale: float, offsets: Floats) -> None:
        self._inner, self._floor = pool.scorer, min_score_of(pool)
        self._scale, self._offsets = scale, offsets

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self._inner.block(rows, cols)
        to_log_terms(scores, self._floor, self._scale, self._offsets[rows], self._offsets[cols])
        return scores

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self._inner.pairs(a, b).astype(float)
        logs = scores * self._scale + (self._offsets[a] + self._offsets[b])
        return np.where(scores > self._floor, logs, np.nan).astype(np.float32)

    def ceilings(self) -> NDArray[np.float64]:
        return np.where(np.isnan(self._offsets), np.nan, np.inf)


class _ScoresAbove(Rule):
    reason = "no candidate scores above min_score"

    def __init__(self, pool: Pool) -> None:
        self._scorer, self._floor = pool.scorer, min_score_of(pool)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._scorer.pairs(a, b) > self._floor

    def strike(
        self, rows: NDArray[np.int32], cols: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        strike_unless(self._scorer.block(rows, cols) > self._floor, scores)


def leanings(scorer: Scorer, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
    """(p_ab − p_ba) / 2. The transfer p_ab − β·ln(μ / u_a²) is this plus β·ln(u_a / u_b).

    A model with no chances gives both people the same utility.
    """
    if (chances := scorer.chances()) is None:
        return np.zeros(len(a), np.float32)
    return scorer.directional().pairs(a, b) - chances.pairs(a, b)
