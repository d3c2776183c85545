"""After a pruned sweep, some people meet everyone: those with poor lists, and the most wanted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.executor import Executor
from tigermatch.sweep.blocks import plan
from tigermatch.sweep.driver import fold_waves
from tigermatch.sweep.landmarks import People
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import BestK

_STAR = 16  # times as many lists as the mean


class Rescuable(BestK):
    """Best candidates that can be offered a pair for the second time."""

    _again = False

    def merge(self, people: NDArray[np.int32], result: Any) -> None:
        if self._again:
            rows, candidates, _ = result
            new = ~self._lists.holds(self._row[people][rows], candidates)
            result = [column[new] for column in result]
        super().merge(people, result)

    def rescue(
        self, executor: Executor, pool: Pool, rows: People, cols: People | None, allowance: int
    ) -> int:
        """Make exact the lists of `allowance` people, and all short ones. Gives their number."""
        self._again, mutual = True, cols is None
        # Of two cells only one visits the other, so a whole cell can miss those whom all want.
        stars = self._stars(rows)[: allowance // 2] if mutual else rows[:0]
        short = np.count_nonzero(self._lists.length[self._row[rows]] < self._k)
        poorest = rows[np.argsort(self.bars(rows).score, kind="stable")]
        chosen = np.union1d(stars, poorest[: max(allowance - len(stars), short)])
        others = rows if cols is None else cols
        waves = plan(pool, chosen, others, executor.scheduler.threads, executor.block)
        pairs = sum(block.pairs for wave in waves for block in wave)
        fold_waves(executor, pool, waves, pairs, self, mutual)
        return len(chosen)

    def _stars(self, people: People) -> People:
        """Those who are on very many lists, the most wanted first."""
        listed = np.zeros(len(self._row), np.int64)
        for place, candidates in enumerate(self._lists.candidate.T):
            listed += np.bincount(candidates[self._lists.length > place], minlength=len(listed))
        stars = people[listed[people] > _STAR * self._k]
        return stars[np.argsort(-listed[stars], kind="stable")]
