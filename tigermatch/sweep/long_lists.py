"""Long lists of candidates, for those who need only about so many.

Most of the cost of a long list goes on entries that better ones later push out. So a pilot sweep
of a sample first tells each person where their list will end, and their bar starts there.
"""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.order import Thresholds, ties
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import best_candidates, sweep
from tigermatch.sweep.pool import CachedTopK, Pool
from tigermatch.sweep.pruning import likely_candidates
from tigermatch.sweep.recall import NO_PRUNING, PruningReport
from tigermatch.sweep.reducers import BestK

_PILOT = 8  # entries of a list in the sample


def long_lists(
    executor: Executor, pool: Pool, rows: NDArray[np.int32], cols: NDArray[np.int32] | None, k: int
) -> tuple[CachedTopK, PruningReport]:
    """As `likely_candidates`, but a list that is not complete may end before its `k`-th entry."""
    others = rows if cols is None else cols
    if pool.prune or not 4 * _PILOT <= k <= len(others) // 16:
        lists, pruning = likely_candidates(executor, pool, rows, cols, k)
        return CachedTopK(lists, lists.length < k), pruning
    sample = pool.shuffled(others)[: len(others) * _PILOT // k]
    pilot, floors = (
        best_candidates(executor, pool, rows, sample, _PILOT),
        pool.lowest_thresholds(len(pool)),
    )
    full = pilot.of(np.flatnonzero(pilot.length == _PILOT))
    floors.score[full.owner] = full.score[:, -1]
    floors.tie[full.owner] = ties(pool.keys[full.owner], pool.keys[full.candidate[:, -1]])

    def swept() -> TopK:
        reducer = _BestAbove(pool, rows, k, floors)
        sweep(executor, pool, rows, cols, reducer)
        return reducer.lists()

    lists = executor.checkpoint(swept)
    return CachedTopK(lists, (lists.length < k) & (pilot.length < _PILOT)), NO_PRUNING


class _BestAbove(BestK):
    def __init__(self, pool: Pool, people: NDArray[np.int32], k: int, floors: Thresholds) -> None:
        super().__init__(pool, people, k)
        self._floors = floors

    def thresholds(self, people: NDArray[np.int32]) -> Thresholds:
        thresholds, floors = super().thresholds(people), self._floors.of(people)
        filling = thresholds.score < floors.score  # a full list ends at its floor or above
        thresholds.score[filling], thresholds.tie[filling] = (
            floors.score[filling],
            floors.tie[filling],
        )
        return thresholds
