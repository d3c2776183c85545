"""Whom the people of a pool prefer, and which pairs therefore block a matching."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tigermatch.solvers.derived import DerivedScorer, rescored
from tigermatch.sweep.pool import Pool


class Wishes:
    def __init__(self, pool: Pool, kind: str) -> None:
        self.pool, self.mutual = pool, kind == "mutual"

    @cached_property
    def views(self) -> Pool:
        """A pool whose scores are what the row makes of the column."""
        if self.mutual:
            return self.pool
        views = self.pool.directional()
        views.viable &= self.pool.viable
        return views

    def ranked(self, lists):
        return lists

    def eligible(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        pool = self.pool
        above = pool.scorer.pairs(a, b) >= pool.lowest_bars(1).score
        return above & pool.allows(a, b) & pool.viable[a] & pool.viable[b]

    def have(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        """What each person makes of their partner; NaN with none, or one who is not eligible."""
        eligible, have = self.eligible(a, b), np.full(len(self.pool), np.nan, np.float32)
        owner, other = np.append(a[eligible], b[eligible]), np.append(b[eligible], a[eligible])
        have[owner] = self.views.scorer.pairs(owner, other)
        return have

    def blocking(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> Pool:
        """A pool in which just the blocking pairs are eligible."""
        return rescored(self.pool, _Blocking(self.views, self.have(a, b)), None)


class _Blocking(DerivedScorer):
    """The sum of a pair's two views, where each is above what its person has."""

    def __init__(self, views: Pool, have: NDArray[np.float32]) -> None:
        super().__init__(views)
        self._have = np.fmax(have, views.min_score)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        there = self.scorer.block(rows, cols)[: len(rows), : len(cols)]
        back = self.scorer.block(cols, rows)[: len(cols), : len(rows)].T
        blocks = (there > self._have[rows, None]) & (back > self._have[cols])
        return np.ascontiguousarray(np.where(blocks, there + back, np.nan))
