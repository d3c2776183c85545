"""The sweep for reducers that need every eligible pair: sums of exponentials, and moments.

No bar can spare a pair here, so whole tiles are scored and the rules strike out what they forbid.
Blocks and the order of their sums never depend on the workers, and so nor do the last bits.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.exponentials import Margin, Terms, add_moments, add_terms
from tigermatch.rules.rule import strike_unless
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.progress import progress_bar
from tigermatch.sweep.blocks import Block, plan, windowed
from tigermatch.sweep.pool import Pool

T = TypeVar("T")
_TILE = 1024
_SMALLEST, _LARGEST, _BLOCKS_A_SIDE = 2048, 16384, 16
_SHOWN_PAIRS = 1_000_000_000
HEAVY_TERMS = 64  # a term is heavy if it fills this share of a capacity: one in so many


class Sums(NamedTuple):
    mass: NDArray[np.float64]  # each person's sum of μ
    heavy: Terms


class Moments(NamedTuple):
    mean: float
    spread: float  # the standard deviation
    greatest: float


class PairSpace:
    """The eligible pairs among `rows`, or of `rows` with `cols`, in fixed blocks."""

    def __init__(
        self,
        engine: Engine,
        pool: Pool,
        rows: NDArray[np.int32],
        cols: NDArray[np.int32] | None = None,
    ) -> None:
        self._engine, self._pool = engine, pool
        longest = max(len(rows), 0 if cols is None else len(cols))
        side = engine.block or min(max(longest // _BLOCKS_A_SIDE, _SMALLEST), _LARGEST)
        self._blocks = [block for wave in plan(pool, rows, cols, 1, side) for block in wave]

    def sums(
        self, scale: float, offset: NDArray[np.float64], capacity: NDArray[np.float64]
    ) -> Sums:
        """Of μ = exp(scale × score + both people's offsets), with each pair counted for both."""
        heavy = capacity / HEAVY_TERMS
        return self._engine.kept(lambda: self._sums(scale, offset, offset, heavy, True))

    def row_sums(
        self, scale: float, down: NDArray[np.float64], across: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """As `sums`, with other offsets for the columns, and a pair counted for its row alone."""
        never = np.full(len(down), np.inf)
        return self._engine.kept(lambda: self._sums(scale, down, across, never, False)).mass

    def moments(self) -> Moments:
        def gathered() -> NDArray[np.float64]:
            parts = self._each(lambda block: partial(_block_moments, block))
            return _pooled(np.column_stack([[0, 0, 0, -np.inf], *(part for _, part in parts)]))

        count, total, squares, greatest = self._engine.kept(gathered).tolist()
        if not count:
            return Moments(0.0, 0.0, 0.0)
        mean = total / count
        variance = squares / count - mean**2
        return Moments(mean, variance**0.5 if variance > 1e-12 * mean**2 else 0.0, greatest)

    def _sums(
        self,
        scale: float,
        down: NDArray[np.float64],
        across: NDArray[np.float64],
        heavy: NDArray[np.float64],
        mutual: bool,
    ) -> Sums:
        def task(block: Block) -> Callable[[Pool], tuple[NDArray[np.float64], Terms]]:
            rows, cols = block.rows, _columns(block)
            offset, bars = np.append(down[rows], across[cols]), heavy[np.append(rows, cols)]
            return partial(_block_sums, block, scale, offset, bars)

        mass, found = np.zeros(len(down)), [Terms.room(0)]
        room = HEAVY_TERMS * len(down)  # enough near the equilibrium
        for block, (sums, terms) in self._each(task):
            mass[block.rows] += sums[: len(block.rows)]
            if mutual:
                mass[_columns(block)] += sums[len(block.rows) :]
            if 0 < len(terms.mu) <= room:
                found.append(terms)
                room -= len(terms.mu)
        return Sums(mass, _joined(found))

    def _each(self, task: Callable[[Block], Callable[[Pool], T]]) -> Iterator[tuple[Block, T]]:
        engine, total = self._engine, sum(block.pairs for block in self._blocks)
        results = engine.in_order(self._pool, map(task, self._blocks))
        shown = engine.progress and total >= _SHOWN_PAIRS
        with progress_bar(engine.stage_name, total, shown) as advance:
            for block, result in zip(self._blocks, results, strict=True):
                advance(block.pairs)
                yield block, result


def _columns(block: Block) -> NDArray[np.int32]:
    return block.rows if block.cols is None else block.cols


def _joined(parts: list[Terms]) -> Terms:
    return Terms(*map(np.concatenate, zip(*parts, strict=True)))


def _block_sums(
    block: Block, scale: float, offset: NDArray[np.float64], heavy: NDArray[np.float64], pool: Pool
) -> tuple[NDArray[np.float64], Terms]:
    """The masses of a block's rows and then of its columns, and its heavy terms."""
    both, height = Margin(offset, heavy, np.zeros(len(offset))), len(block.rows)
    rows, cols = both.of(slice(height)), both.of(slice(height, None))
    room, found = Terms.room(HEAVY_TERMS * min(len(offset), 2 * _TILE)), []
    for down, across, scores in _tiles(pool, block):
        a, b = block.rows[down], _columns(block)[across]
        margins = rows.of(down), cols.of(across)
        n = add_terms(scores, floor_of(pool), scale, *margins, np.empty(len(b)), room)
        found.append(Terms(a[room.a[:n]], b[room.b[:n]], room.mu[:n].copy()))
    return both.mass, _joined([Terms.room(0), *found])


def _block_moments(block: Block, pool: Pool) -> NDArray[np.float64]:
    by_column = np.zeros((4, len(_columns(block))))
    by_column[3] = -np.inf
    for down, across, scores in _tiles(pool, block):
        part = by_column[:, across].copy()
        add_moments(scores, down.stop - down.start, floor_of(pool), part)
        by_column[:, across] = part
    return _pooled(by_column)


def _pooled(moments: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.append(moments[:3].sum(axis=1), moments[3].max())


def floor_of(pool: Pool) -> float:
    """`min_score` in the precision of the scores."""
    return float(np.float32(pool.min_score))


def _tiles(pool: Pool, block: Block) -> Iterator[tuple[slice, slice, NDArray[np.float32]]]:
    """Scores in which each eligible pair of the block stands once, and NaN for the forbidden."""
    pool, block = windowed(pool, block)
    tops, lefts = _parts(len(block.rows)), _parts(len(_columns(block)))
    others = [rule for rule in pool.rules if rule.classes() is None]
    for down, across in itertools.product(tops, lefts):
        if block.cols is None and across.start < down.start:
            continue
        rows, cols = block.rows[down], _columns(block)[across]
        (_, first_row, row_class), (_, first_col, col_class) = (
            np.unique(pool.classes[people], return_index=True, return_inverse=True)
            for people in (rows, cols)
        )
        meet = pool.classes_meet(rows[first_row], cols[first_col])
        if not meet.any():
            continue
        scores = pool.scorer.block(rows, cols)
        if not meet.all():
            strike_unless(meet[:, col_class][row_class], scores)
        if block.cols is None and down == across:
            scores[: len(rows), : len(cols)][np.tri(len(rows), dtype=bool)] = np.nan
        elif block.cols is not None:
            scores[np.intersect1d(rows, cols, True, return_indices=True)[1:]] = np.nan
        for rule in others:
            rule.strike(rows, cols, scores)
        yield down, across, scores


def _parts(size: int) -> list[slice]:
    return [slice(start, min(start + _TILE, size)) for start in range(0, size, _TILE)]
