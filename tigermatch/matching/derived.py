"""Scorers that solvers make from a pool's, to ask the sweep their own questions."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scorer import Scorer

_FEW = 1 / 16  # of a block's pairs: so many are scored more quickly as a list


class _Derived(Scorer):
    """Some function of a pool's scores, for the people who are viable in it."""

    def __init__(self, pool: Pool) -> None:
        self.scorer, self._viable = pool.scorer, pool.viable

    def ceilings(self) -> NDArray[np.float64]:
        return np.where(self._viable, np.inf, np.nan)


class Raised(Scorer):
    """Scores plus an offset, so that every eligible pair adds weight."""

    def __init__(self, scorer: Scorer, offset: float) -> None:
        self._scorer, self._offset = scorer, np.float32(offset)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scorer.block(rows, cols) + self._offset

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scorer.pairs(a, b) + self._offset

    def ceilings(self) -> NDArray[np.float64]:
        return self._scorer.ceilings() + self._offset


class Negated(_Derived):
    """Its best pair is the pool's worst."""

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return -self.scorer.block(rows, cols)

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return -self.scorer.pairs(a, b)


class Surplus(_Derived):
    """A pair's score less its two prices, where the score is above `least`."""

    def __init__(self, pool: Pool, prices: NDArray[np.float32], least: float) -> None:
        super().__init__(pool)
        self._prices, self._least = prices, np.float32(least)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self.scorer.block(rows, cols)
        _charge(scores, self._prices[rows], self._prices[cols], self._least)
        return scores

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self.scorer.pairs(a, b)
        return np.where(scores > self._least, scores - (self._prices[a] + self._prices[b]), np.nan)


@hot
def _charge(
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
    """The sum of an eligible pair's two `views`, where each is above what its person has."""

    def __init__(self, pool: Pool, views: Scorer, have: NDArray[np.float32]) -> None:
        super().__init__(pool)
        self._views, self._have = views, np.fmax(have, np.float32(-np.inf))
        self._least = np.float32(pool.min_score)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        there = self._views.block(rows, cols)[: len(rows), : len(cols)]
        keen = there > self._have[rows, None]
        if np.count_nonzero(keen) <= _FEW * keen.size:
            sums = np.full(keen.shape, np.nan, np.float32)
            row, col = np.divmod(np.flatnonzero(keen), len(cols))
            sums[row, col] = self._returned(rows[row], cols[col], there[row, col])
            return sums
        back = self._views.block(cols, rows)[: len(cols), : len(rows)].T
        keen &= back > self._have[cols]
        keen &= self.scorer.block(rows, cols)[: len(rows), : len(cols)] > self._least
        return np.ascontiguousarray(np.where(keen, there + back, np.nan))

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        there = self._views.pairs(a, b)
        return np.where(there > self._have[a], self._returned(a, b, there), np.nan)

    def _returned(
        self, a: NDArray[np.int32], b: NDArray[np.int32], there: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        back = self._views.pairs(b, a)
        both = back > self._have[b]
        both[both] = self.scorer.pairs(a[both], b[both]) > self._least
        return np.where(both, there + back, np.nan)
