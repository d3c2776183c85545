"""Runs a sweep: sends its blocks to the executor and merges their results into a reducer."""

import itertools
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.order import Thresholds
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Inline, Key
from tigermatch.sweep.blocks import Block, fixed_plan, plan
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import BestK, Reducer, TileReducer
from tigermatch.sweep.tiles import TILE, fold_block, fold_whole

_INLINE_PAIRS = 2_000_000  # up to here a scheduler costs more than it saves
_LONG_PAIRS = 200_000_000  # from here a sweep gets a progress bar and a checkpoint


def sweep(
    executor: Executor,
    pool: Pool,
    rows: NDArray[np.int32],
    cols: NDArray[np.int32] | None,
    reducer: Reducer | TileReducer,
) -> None:
    """Fold into `reducer` the eligible pairs of `rows` with `cols` that reach its thresholds.

    With no `cols` the pairs are those among the rows, and each is scored once for both people.
    """
    cut = fixed_plan if isinstance(reducer, TileReducer) else plan
    waves = cut(pool, rows, cols, executor.scheduler.threads, executor.block)
    total = sum(block.pairs for wave in waves for block in wave)
    fold_waves(executor, pool, waves, total, reducer, cols is None)


def fold_waves(
    executor: Executor,
    pool: Pool,
    waves: Iterable[list[Block]],
    total: int,
    reducer: Reducer | TileReducer,
    mutual: bool,
) -> None:
    """Run the waves of blocks in turn. With `mutual`, a pair counts for its column too.

    `total` is about the sum of the blocks' pairs times their `cost`.
    """
    blocks, held = dict[Key, Block](), dict[Key, Any]()
    scheduler = Inline() if total <= _INLINE_PAIRS and not executor.block else executor.scheduler
    with executor.progress_bar(total, long=total >= _LONG_PAIRS) as advance:

        def finished(key: Any, result: Any) -> None:
            block = blocks[key]
            if isinstance(reducer, TileReducer):
                held[key] = result
            else:
                _merge_sides(reducer, block, result)
            executor.pairs_swept += block.pairs
            advance(block.pairs * block.cost)

        for wave in waves:
            blocks = {("sweep", *block.number): block for block in wave}
            tasks = {key: _task(block, reducer, mutual) for key, block in blocks.items()}
            scheduler.run(pool, tasks, finished)
            if isinstance(reducer, TileReducer):
                for key, block in blocks.items():
                    reducer.merge(block, held.pop(key))


def _task(block: Block, reducer: Reducer | TileReducer, mutual: bool) -> Callable[[Pool], Any]:
    if isinstance(reducer, TileReducer):
        return partial(fold_whole, block, reducer.tally(block), reducer.kept)
    theirs = block.cols if mutual or reducer.both else None
    thresholds = (
        reducer.thresholds(block.rows),
        None if theirs is None else reducer.thresholds(theirs),
    )
    return partial(fold_block, block, thresholds, reducer.tally(), reducer.both, mutual)


def _merge_sides(reducer: Reducer, block: Block, results: tuple[Any, Any]) -> None:
    for people, result in zip((block.rows, block.cols), results, strict=True):
        if people is not None and result is not None:
            reducer.merge(people, result)


def best_candidates(
    executor: Executor,
    pool: Pool,
    rows: NDArray[np.int32],
    cols: NDArray[np.int32] | None,
    k: int,
    likely: int = 0,
) -> TopK:
    """For each of `rows`, the best `k` eligible people among `cols` (or the rows), best first.

    If the first `likely` columns probably hold most of the best, saying so saves time.
    """
    k = max(1, min(k, len(rows if cols is None else cols)))
    if cols is None and (start := pool.start_of_lists(rows, k)):
        lists, short = start
        return lists.with_rows(short, exact_candidates(executor, pool, short, rows, k))
    return exact_candidates(executor, pool, rows, cols, k, likely)


def exact_candidates(
    executor: Executor,
    pool: Pool,
    rows: NDArray[np.int32],
    cols: NDArray[np.int32] | None,
    k: int,
    likely: int = 0,
    *,
    start: Thresholds | None = None,
    checkpoint: bool = True,
) -> TopK:
    """As `best_candidates`, from a new sweep whatever the pool has cached.

    `start` has a threshold for each row, and candidates below it are left out. With `checkpoint`,
    the lists of a long sweep are saved for a resumed run.
    """

    def swept() -> TopK:
        reducer = BestK(pool, rows, k, start)
        for part in np.split(cols, [likely]) if cols is not None and likely else [cols]:
            sweep(executor, pool, rows, part, reducer)
        return reducer.lists()

    # A checkpoint needs a fingerprint of the whole pool, which a short sweep does not repay.
    long = len(rows) * len(rows if cols is None else cols) >= _LONG_PAIRS
    return executor.checkpoint(swept) if checkpoint and long else swept()


def all_scores(executor: Executor, pool: Pool) -> NDArray[np.float64]:
    """The N × N matrix of scores, eligible or not, with NaN on the diagonal."""
    people, matrix = pool.everyone(), np.empty((len(pool), len(pool)))
    side = executor.block or TILE
    parts = [slice(start, start + side) for start in range(0, len(pool), side)]
    blocks = list(itertools.combinations_with_replacement(parts, 2))
    tasks = (partial(_scores, people[down], people[across]) for down, across in blocks)
    for (down, across), scores in zip(blocks, executor.in_order(pool, tasks), strict=True):
        matrix[down, across], matrix[across, down] = scores, scores.T
    np.fill_diagonal(matrix, np.nan)
    return matrix


def _scores(rows: NDArray[np.int32], cols: NDArray[np.int32], pool: Pool) -> NDArray[np.float32]:
    return pool.scorer.block(rows, cols)[: len(rows), : len(cols)]
