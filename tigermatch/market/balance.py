"""Turns any model's pool into a market, and ranks pairs by that market's equilibrium."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.exponentials import to_log_terms
from tigermatch.kernels.heaps import TopK, offer, sort_best_first
from tigermatch.market.ipfp import Floats
from tigermatch.market.problem import Problem
from tigermatch.market.sums import Sums
from tigermatch.models.factors import Factored
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.listed import of_pairs, scores_of
from tigermatch.sweep.pool import CachedTopK, Pool
from tigermatch.sweep.rule import Rule, allowed_by, strike_unless
from tigermatch.sweep.scorer import Scorer, narrowed

_ROUNDING = 1e-3  # far above that of log μ in single precision
_MOST_CACHED = 64  # few people have more terms above their threshold


def surplus_pool(pool: Pool) -> Pool:
    """The same eligible pairs, scored by their joint surplus.

    That is the mean of a pair's two chances of a like if the model has them, and otherwise its
    score.
    """
    if (chances := pool.scorer.chances()) is None:
        return pool.with_rules(pool.rules)  # a copy without any cached lists
    if isinstance(pool.scorer, Factored):
        return pool.with_scorer(pool.scorer.chances_above(pool.min_score), None)
    return Pool(chances, [*pool.rules, _ScoresAbove(pool)], pool.keys, None, pool.prune)


def balanced_pool(problem: Problem, log_u: Floats) -> Pool:
    pool = problem.pool
    return pool.with_scorer(Balanced(pool, problem.scale, problem.offsets(log_u)), None)


def cached_lists(
    executor: Executor, pool: Pool, sums: Sums, capacity: Floats, k: int
) -> CachedTopK:
    """The head of each list of a balanced pool, taken from the last sweep of the equilibrium.

    A sweep that samples terms also records every term above a person's threshold. Those are certain
    to be that person's best.
    """
    thresholds, everyone = capacity / sums.sample_size, pool.everyone()
    a, b, _ = sums.terms.above(np.where(capacity > 0, thresholds, np.inf))
    a, b, logs = (
        np.append(a, b),
        np.append(b, a),
        np.tile(of_pairs(executor, pool, scores_of, a, b), 2),
    )
    certain = np.flatnonzero(logs > np.log(thresholds[a]) + _ROUNDING)
    certain = certain[of_pairs(executor, pool, _may_be_listed, a[certain], b[certain]) > 0]
    lists = TopK.empty(everyone, min(k, _MOST_CACHED))
    offer(
        lists, pool.lowest_thresholds(len(pool)), pool.keys, a[certain], b[certain], logs[certain]
    )
    sort_best_first(lists, pool.keys)
    return CachedTopK(lists, ~pool.viable)


def _may_be_listed(pool: Pool, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
    return allowed_by(pool.rules, a, b).astype(np.float32)


class Balanced(Scorer):
    """Scores a pair by log μ, which keeps the order of pairs where μ itself would round to 0.

    It has no screen. The offsets vary as much as the model's scores do, so a threshold on their
    sum rules out few pairs by either alone.
    """

    min_score = None

    def __init__(self, pool: Pool, scale: float, offsets: Floats) -> None:
        self._inner, self._min_score = pool.scorer, float(pool.least_score)
        self._scale, self._offsets = scale, offsets

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self._inner.block(rows, cols)
        to_log_terms(scores, self._min_score, self._scale, self._offsets[rows], self._offsets[cols])
        return scores

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self._inner.pairs(a, b).astype(float)
        logs = scores * self._scale + (self._offsets[a] + self._offsets[b])
        return np.where(scores > self._min_score, logs, np.nan).astype(np.float32)

    def ceilings(self) -> NDArray[np.float64]:
        return np.where(np.isnan(self._offsets), np.nan, np.inf)

    def among(self, people: NDArray[np.int32]) -> Scorer:
        return narrowed(self, people, "_inner", "_offsets")


class _ScoresAbove(Rule):
    reason = "no candidate scores above min_score"

    def __init__(self, pool: Pool) -> None:
        self._scorer, self._min_score = pool.scorer, float(pool.least_score)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._scorer.pairs(a, b) > self._min_score

    def strike(
        self, rows: NDArray[np.int32], cols: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        strike_unless(self._scorer.block(rows, cols) > self._min_score, scores)

    def among(self, people: NDArray[np.int32]) -> Rule:
        return narrowed(self, people, "_scorer")


def half_chance_gaps(pool: Pool, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
    """(p_ab − p_ba) / 2. The transfer p_ab − β·ln(μ / u_a²) is this plus β·ln(u_a / u_b).

    A model with no chances gives both people the same utility.
    """
    if (chances := pool.scorer.chances()) is None:
        return np.zeros(len(a), np.float32)
    return pool.scorer.directional().pairs(a, b) - chances.pairs(a, b)
