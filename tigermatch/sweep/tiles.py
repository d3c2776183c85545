"""The task of a sweep: works through one block, tile by tile, raising bars as it goes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.order import Bars, Hits, Side, sift_block, sift_pairs
from tigermatch.kernels.vectors import LANES
from tigermatch.sweep.blocks import Block
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import Tally

TILE = 2048  # people along the side of a tile at most
_FIRST_TILE = 256  # with no bars yet every pair is a hit, so the first tiles are small
_SCREEN_WORTH = 16  # scoring a listed pair costs about as much as this many in a block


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
    finder = _Finder(pool, rows, cols, both)
    whole = slice(0, len(rows.people)), slice(0, len(cols.people))
    cold = not both and float(np.mean(rows.bars.score <= pool.lowest_bars(1).score)) >= 0.5
    for down, across in _tiles(*whole, cols is rows, cold, mutual):
        row, col, score = finder.hits(down, across)
        row, col = row + down.start, col + across.start
        a, b = rows.people[row], cols.people[col]
        if pool.rules:
            allowed = pool.allows(a, b)
            row, col, score = Hits(row, col, score).of(allowed)
            a, b = a[allowed], b[allowed]
        row_tally.fold(row, b, score)
        if col_tally:
            col_tally.fold(col, a, score)
    return row_tally.result(), col_tally.result() if col_tally and cols is not rows else None


def _side(pool: Pool, people: NDArray[np.int32], bars: Bars | None) -> Side:
    bars = bars or Bars.above(np.full(len(people), np.inf))
    # Copies, since tallies raise them and a task may be run again.
    return Side(people, pool.keys[people], Bars(bars.score.copy(), bars.tie.copy()))


def _halves(part: slice, smallest: int) -> list[slice]:
    size = part.stop - part.start
    unit = TILE if size > TILE else LANES  # full tiles make the most of their tables
    middle = part.start + -(-size // (2 * unit)) * unit
    return [slice(part.start, middle), slice(middle, part.stop)] if size > smallest else [part]


def _tiles(
    down: slice, across: slice, diagonal: bool, cold: bool, mutual: bool
) -> Iterator[tuple[slice, slice]]:
    """Halve a block into tiles, so that whoever is `cold` meets a few people before many."""
    smallest = _FIRST_TILE if cold or diagonal else TILE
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


class _Finder:
    """Finds the pairs of a tile that clear their bars: through the screen, or by scoring all."""

    def __init__(self, pool: Pool, rows: Side, cols: Side, both: bool) -> None:
        self._pool, self._rows, self._cols, self._both = pool, rows, cols, both
        self._room = Hits.room(min(len(rows.people), TILE) * min(len(cols.people), TILE))
        self._screens = list(pool.screens)
        self._panels: dict[tuple[int, int], Any] = {}

    def hits(self, down: slice, across: slice) -> Hits:
        rows, cols, room = self._rows.of(down), self._cols.of(across), self._room
        scorer, both, size = self._pool.scorer, self._both, len(rows.people) * len(cols.people)
        diagonal = self._rows is self._cols and down == across
        screened = self._screens and not diagonal and size > _FIRST_TILE**2
        if screened:
            few = room.of(slice(size // _SCREEN_WORTH))
            panels = self._panel(rows), self._panel(cols)
            if (count := self._screens[0].survivors(rows, cols, *panels, both, few)) >= 0:
                row, col = room.row[:count], room.col[:count]
                hits = Hits(row, col, scorer.pairs(rows.people[row], cols.people[col]))
                return hits.of(slice(sift_pairs(hits, rows, cols, both)))
        count = sift_block(scorer.block(rows.people, cols.people), rows, cols, both, diagonal, room)
        if screened and count < size // _SCREEN_WORTH**2:
            # The bars were high enough, so it is the screen that cannot tell these scores apart.
            self._screens, self._panels = self._screens[1:], {}
        return room.of(slice(count))

    def _panel(self, side: Side) -> Any:
        key = side.people.ctypes.data, len(side.people)  # a tile's people are a view of the block's
        if key not in self._panels:
            self._panels[key] = self._screens[0].panel(side.people)
        return self._panels[key]
