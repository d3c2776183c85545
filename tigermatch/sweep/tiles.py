"""The task of a sweep: works through one block, tile by tile."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.order import Bars, Side
from tigermatch.kernels.vectors import LANES
from tigermatch.rules.rule import strike_unless
from tigermatch.runtime.windows import gathered
from tigermatch.sweep.blocks import Block, windowed
from tigermatch.sweep.finder import FIRST_TILE, TILE, Finder
from tigermatch.sweep.kept import KeptTiles
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import Tally, Tiles


def fold_block(
    block: Block,
    bars: tuple[Bars, Bars | None],
    tally: Callable[[Pool, Side], Tally],
    both: bool,
    mutual: bool,
    pool: Pool,
) -> tuple[Any, Any]:
    """The tallies of the rows and, if the sweep is `mutual` and they differ, of the columns."""
    rows = _side(pool, block.rows, bars[0])
    cols = rows if block.cols is None else _side(pool, block.cols, bars[1])
    row_tally = tally(pool, rows)
    col_tally = row_tally if cols is rows else tally(pool, cols) if mutual else None
    near, local = windowed(pool, block)
    down_side = rows._replace(people=local.rows)
    across_side = down_side if local.cols is None else cols._replace(people=local.cols)
    finder = Finder(near, down_side, across_side, both)
    whole = slice(0, len(rows.people)), slice(0, len(cols.people))
    cold = not both and float(np.mean(rows.bars.score <= pool.lowest_bars(1).score)) >= 0.5
    for down, across in _tiles(*whole, cols is rows, cold, mutual):
        row, col, score = finder.hits(down, across)
        row, col = row + down.start, col + across.start
        row_tally.fold(row, cols.people[col], score)
        if col_tally:
            col_tally.fold(col, rows.people[row], score)
    return row_tally.result(), col_tally.result() if col_tally and cols is not rows else None


def fold_whole(block: Block, tally: Callable[[Tiles], Any], kept: KeptTiles, pool: Pool) -> Any:
    """The tally of tiles in which each pair of the block that the rules allow stands once."""
    near, local = windowed(pool, block)
    whole = slice(0, len(block.rows)), slice(0, len(block.across))

    def tiles() -> Iterator[tuple[slice, slice, NDArray[np.float32]]]:
        for down, across in _tiles(*whole, block.cols is None, False, True):
            diagonal = block.cols is None and down == across
            score = partial(allowed_scores, near, local.rows[down], local.across[across], diagonal)
            if (scores := kept.tile(block.rows[down], block.across[across], score)) is not None:
                yield down, across, scores

    return tally(Tiles(pool, tiles()))


def allowed_scores(
    pool: Pool, rows: NDArray[np.int32], cols: NDArray[np.int32], diagonal: bool = False
) -> NDArray[np.float32] | None:
    """NaN where a rule forbids, and below a `diagonal`; None if the classes cannot meet."""
    (_, first_row, row_class), (_, first_col, col_class) = (
        np.unique(pool.classes[people], return_index=True, return_inverse=True)
        for people in (rows, cols)
    )
    meet = pool.classes_meet(rows[first_row], cols[first_col])
    if not meet.any():
        return None
    scores = pool.scorer.block(rows, cols)
    if not meet.all():
        strike_unless(meet[:, col_class][row_class], scores)
    if diagonal:
        scores[: len(rows), : len(cols)][np.tri(len(rows), dtype=bool)] = np.nan
    else:
        scores[np.intersect1d(rows, cols, True, return_indices=True)[1:]] = np.nan
    for rule in pool.rules:
        if rule.classes() is None:
            rule.strike(rows, cols, scores)
    return scores


def _side(pool: Pool, people: NDArray[np.int32], bars: Bars | None) -> Side:
    bars = bars or Bars.above(np.full(len(people), np.inf))
    # Copies, since tallies raise them and a task may be run again.
    return Side(people, gathered(pool.keys, people), Bars(bars.score.copy(), bars.tie.copy()))


def _halves(part: slice, smallest: int) -> list[slice]:
    size = part.stop - part.start
    unit = TILE if size > TILE else LANES  # full tiles make the most of their tables
    middle = part.start + -(-size // (2 * unit)) * unit
    return [slice(part.start, middle), slice(middle, part.stop)] if size > smallest else [part]


def _tiles(
    down: slice, across: slice, diagonal: bool, cold: bool, mutual: bool
) -> Iterator[tuple[slice, slice]]:
    """Halve a block into tiles, so that whoever is `cold` meets a few people before many."""
    smallest = FIRST_TILE if cold or diagonal else TILE
    tops, lefts = _halves(down, smallest if mutual else TILE), _halves(across, smallest)
    if len(tops) == len(lefts) == 1:
        yield down, across
        return
    # The first round gives every row, and in a mutual sweep every column, some bar.
    first = {(i, i if mutual else 0) for i in range(len(tops))} if len(lefts) > 1 else set()
    quarters = [(i, j) for i in range(len(tops)) for j in range(i if diagonal else 0, len(lefts))]
    for i, j in sorted(quarters, key=lambda quarter: quarter not in first):
        still_cold = cold and (not first or (i, j) in first or (j >= len(tops) and mutual))
        yield from _tiles(tops[i], lefts[j], diagonal and i == j, still_cold, mutual)
