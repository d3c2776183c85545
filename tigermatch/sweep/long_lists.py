"""Long lists of candidates, for callers that need about K entries and not exactly K.

Most of the cost of a long list goes on entries that better ones later push out. So a pilot sweep
of a sample first estimates each person's K-th best score, and their threshold starts there.
"""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.order import ties
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import best_candidates, exact_candidates
from tigermatch.sweep.pool import CachedTopK, Pool
from tigermatch.sweep.pruning import likely_candidates
from tigermatch.sweep.recall import NO_PRUNING, PruningReport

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
    pilot = best_candidates(executor, pool, rows, sample, _PILOT)
    start, full = pool.lowest_thresholds(len(rows)), pilot.length == _PILOT
    start.score[full] = pilot.score[full, -1]
    start.tie[full] = ties(pool.keys[rows[full]], pool.keys[pilot.candidate[full, -1]])
    lists = exact_candidates(executor, pool, rows, cols, k, start=start)
    return CachedTopK(lists, (lists.length < k) & ~full), NO_PRUNING
