"""How long an exact sweep will take, from the time of one tile under realistic thresholds."""

import time
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.order import Thresholds
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.sweep.blocks import Block, plan
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import BestK
from tigermatch.sweep.tiles import TILE, fold_block

FEWEST_PEOPLE, LONG_SECONDS = 100_000, 60
_MOST_MET = 16384


def announce_if_long(executor: Executor, pool: Pool, k: int) -> None:
    """Warn that a sweep for everyone's best `k` will be long, and that pruning is quicker."""
    if len(rows := pool.everyone()) < FEWEST_PEOPLE or pool.prune or pool.cached:
        return
    blocks = [block for wave in plan(pool, rows, None, 1, None) for block in wave]
    between = [(block.rows, block.cols) for block in blocks if block.cols is not None]
    if not between:
        return
    down, across = max(between, key=lambda sides: len(sides[0]) * len(sides[1]))
    pairs = sum(block.pairs for block in blocks)
    # Halfway through, a person's k-th best is about the best of one in k of those they have met.
    met = min(max(pairs // (len(rows) * k), 1), _MOST_MET)
    thresholds = (
        _best_of(pool, down[:TILE], across[-met:]),
        _best_of(pool, across[:TILE], down[-met:]),
    )
    tile, tally = Block((0, 0), down[:TILE], across[:TILE]), BestK(pool, down[:1], k).tally()
    times = []
    for _ in range(2):  # the first may have to compile
        start = time.thread_time()
        fold_block(tile, thresholds, tally, False, True, pool)
        times.append(time.thread_time() - start)
    if (seconds := min(times) * pairs / tile.pairs / executor.scheduler.threads) >= LONG_SECONDS:
        wait = timedelta(minutes=round(seconds / 60))
        note(
            f"Scoring all {pairs:,} pairs will take roughly {wait}. With --prune (prune=True in "
            "Python) only the likely ones are scored, and the run measures what that misses."
        )


def _best_of(pool: Pool, people: NDArray[np.int32], others: NDArray[np.int32]) -> Thresholds:
    reducer = BestK(pool, people, 1)
    thresholds = reducer.thresholds(people), None
    found, _ = fold_block(
        Block((0, 0), people, others), thresholds, reducer.tally(), False, False, pool
    )
    reducer.merge(people, found)
    return reducer.thresholds(people)
