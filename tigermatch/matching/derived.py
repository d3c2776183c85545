"""Scorers that solvers derive from a pool's, so that a sweep finds the pairs that they need."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.rule import strike_unless
from tigermatch.sweep.scorer import Scorer, narrowed

_MOST_TABULATED = 1024  # people
_FEW = 1 / 16  # up to this share of a block's pairs, scoring them one by one is quicker


class _Derived(Scorer):
    """Some function of a pool's scores, for the people who are viable in it."""

    def __init__(self, pool: Pool) -> None:
        self.scorer, self._viable = pool.scorer, pool.viable

    def ceilings(self) -> NDArray[np.float64]:
        return np.where(self._viable, np.inf, np.nan)

    def among(self, people: NDArray[np.int32]) -> Scorer:
        return narrowed(self, people, "scorer", "_viable")


def tabulated_if_small(pool: Pool) -> Pool:
    """For a model with a screen, a small pool with all its scores in a table.

    Screening so few pairs, or scoring them one by one, saves less time than the kernels for that
    take to load, let alone to compile on a first run.
    """
    if len(pool) > _MOST_TABULATED or not pool.screen or pool.prune or pool.cached:
        return pool
    return pool.with_scorer(_Tabulated(pool.scorer, pool.everyone()), pool.min_score)


class _Tabulated(Scorer):
    def __init__(self, scorer: Scorer, everyone: NDArray[np.int32]) -> None:
        self._scorer, self._everyone, self.has_radius = scorer, everyone, scorer.has_radius
        self._scores = scorer.block(everyone, everyone)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scores.take(rows, axis=0).take(cols, axis=1)

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scores[a, b]

    def ceilings(self) -> NDArray[np.float64]:
        return np.broadcast_to(self._scorer.ceilings(), len(self._everyone))

    def directional(self) -> Scorer:
        return _Tabulated(self._scorer.directional(), self._everyone)

    def radii(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scorer.radii(a, b)


class Rescaled(_Derived):
    """The scores above the pool's `min_score`, times a factor and plus an offset."""

    def __init__(self, pool: Pool, factor: float, offset: float) -> None:
        super().__init__(pool)
        self._least, self._factor, self._offset = map(np.float32, (pool.min_score, factor, offset))

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._rescaled(self.scorer.block(rows, cols))

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._rescaled(self.scorer.pairs(a, b))

    def _rescaled(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        rescaled = scores * self._factor
        rescaled += self._offset
        strike_unless(np.atleast_2d(scores > self._least), np.atleast_2d(rescaled))
        return rescaled


class Surplus(_Derived):
    """A pair's score less its two prices, where the score is above the pool's `min_score`."""

    def __init__(self, pool: Pool, prices: NDArray[np.float32]) -> None:
        super().__init__(pool)
        self._prices, self._least = prices, pool.least_score

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self.scorer.block(rows, cols)
        _subtract_prices(scores, self._prices[rows], self._prices[cols], self._least)
        return scores

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self.scorer.pairs(a, b)
        return np.where(scores > self._least, scores - (self._prices[a] + self._prices[b]), np.nan)

    def among(self, people: NDArray[np.int32]) -> Scorer:
        return narrowed(self, people, "scorer", "_viable", "_prices")


@hot
def _subtract_prices(
    scores: NDArray[np.float32],
    down: NDArray[np.float32],
    across: NDArray[np.float32],
    least: np.float32,
) -> None:
    for i in range(len(down)):
        line = scores[i]
        for j in range(len(across)):
            line[j] = line[j] - (down[i] + across[j]) if line[j] > least else np.float32(np.nan)


class Blocking(_Derived):
    """Scores only blocking pairs: eligible ones in which each view exceeds its owner's threshold.

    The score is the sum of the two `views`.
    """

    def __init__(self, pool: Pool, views: Scorer, thresholds: NDArray[np.float32]) -> None:
        super().__init__(pool)
        self._views, self._thresholds = views, np.fmax(thresholds, np.float32(-np.inf))
        self._least = pool.least_score

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        forward = self._views.block(rows, cols)[: len(rows), : len(cols)]
        preferred = forward > self._thresholds[rows, None]
        if np.count_nonzero(preferred) <= _FEW * preferred.size:
            sums = np.full(preferred.shape, np.nan, np.float32)
            row, col = np.divmod(np.flatnonzero(preferred), len(cols))
            sums[row, col] = self._sum_if_mutual(rows[row], cols[col], forward[row, col])
            return sums
        backward = self._views.block(cols, rows)[: len(cols), : len(rows)].T
        preferred &= backward > self._thresholds[cols]
        preferred &= self.scorer.block(rows, cols)[: len(rows), : len(cols)] > self._least
        return np.ascontiguousarray(np.where(preferred, forward + backward, np.nan))

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        forward = self._views.pairs(a, b)
        return np.where(forward > self._thresholds[a], self._sum_if_mutual(a, b, forward), np.nan)

    def among(self, people: NDArray[np.int32]) -> Scorer:
        return narrowed(self, people, "scorer", "_viable", "_views", "_thresholds")

    def _sum_if_mutual(
        self, a: NDArray[np.int32], b: NDArray[np.int32], forward: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        backward = self._views.pairs(b, a)
        both = backward > self._thresholds[b]
        both[both] = self.scorer.pairs(a[both], b[both]) > self._least
        return np.where(both, forward + backward, np.nan)
