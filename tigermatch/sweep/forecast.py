"""How long an exact sweep will take, from the time of one tile under realistic thresholds."""

import time
from datetime import timedelta
from functools import partial

import numpy as np

from tigermatch.kernels.order import Side, Thresholds
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.sweep.blocks import Block, People, plan, windowed
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import BestK
from tigermatch.sweep.tiles import TILE, HitFinder, fold_block

FEWEST_PEOPLE, LONG_SECONDS = 100_000, 60  # with a screen, it takes twice the people to be slow
_MOST_MET = 16384


def announce_if_long(executor: Executor, pool: Pool, k: int) -> None:
    """Warn that a sweep for everyone's best `k` will be long, and that pruning is quicker."""
    if len(pool) < FEWEST_PEOPLE * (2 if pool.screen else 1) or pool.prune or pool.cached:
        return
    ((pairs, work),) = executor.each(pool, [partial(_pairs_and_seconds, k)])
    if (seconds := work / executor.scheduler.threads) >= LONG_SECONDS:
        wait = timedelta(minutes=round(seconds / 60))
        note(
            f"Scoring all {pairs:,} pairs will take roughly {wait}. With --prune (prune=True in "
            "Python) only the likely ones are scored, and the run measures what that misses."
        )


def _pairs_and_seconds(k: int, pool: Pool) -> tuple[int, float]:
    planned = plan(pool, pool.everyone(), None, 1)
    between = [(i, j) for blocks in planned.rounds for i, j in blocks if i != j]
    if not between:
        return 0, 0
    largest = planned.groups.block(*max(between, key=lambda ends: planned.groups.pairs(*ends)))
    pairs, down, across = planned.pairs, largest.rows, largest.across
    # Halfway through, a person's k-th best is about the best of one in k of those they have met.
    met = min(max(pairs // (len(pool) * k), 1), _MOST_MET)
    near, (rows, cols) = windowed(pool, down[:TILE], across[:TILE])
    finder = HitFinder(
        near,
        Side(rows, near.keys[rows], _best_of(pool, down[:TILE], across[-met:])),
        Side(cols, near.keys[cols], _best_of(pool, across[:TILE], down[-met:])),
        BestK(near, rows, k),
    )
    times = []
    for _ in range(2):  # the first makes the panels, which a block shares among many tiles
        start = time.thread_time()
        list(finder.hits(slice(0, len(rows)), slice(0, len(cols))))
        times.append(time.thread_time() - start)
    return pairs, min(times) * pairs / (len(rows) * len(cols))


def _best_of(pool: Pool, people: People, others: People) -> Thresholds:
    reducer = BestK(pool, people, 1)
    thresholds = reducer.thresholds(pool, people), None
    found, _ = fold_block(pool, Block((0, 1), people, others), reducer, thresholds, False)
    score, tie = reducer.raised(pool, reducer.merge(pool, people, None, [found]))
    # The best of a few falls far short more often than the k-th best of many does.
    return Thresholds(score.clip(min=np.sort(score)[len(score) // 4]), tie)
