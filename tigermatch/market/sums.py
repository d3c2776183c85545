"""The reducers that need every eligible pair: sums of exponentials, and moments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.exponentials import Margin, Terms, add_moments, add_terms
from tigermatch.market.ipfp import Floats
from tigermatch.runtime.engine import Engine
from tigermatch.sweep.blocks import Block
from tigermatch.sweep.driver import sweep
from tigermatch.sweep.kept import KeptTiles
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import TileReducer, Tiles

HEAVY_TERMS = 64  # a term is heavy if it fills this share of a capacity: one in so many
_NO_SCORES = np.array([[0], [0], [0], [-np.inf]])  # count, sum, sum of squares and greatest


class Sums(NamedTuple):
    mass: Floats  # each person's sum of μ
    heavy: Terms


class Moments(NamedTuple):
    mean: float
    spread: float  # the standard deviation
    greatest: float


def floor_of(pool: Pool) -> float:
    """`min_score` in the precision of the scores."""
    return float(np.float32(pool.min_score))


@dataclass(frozen=True)
class PairSpace:
    """The eligible pairs among `rows`, or of `rows` with `cols`, to be swept again and again."""

    engine: Engine
    pool: Pool
    rows: NDArray[np.int32]
    cols: NDArray[np.int32] | None = None
    kept: KeptTiles = TileReducer.kept

    def sums(self, scale: float, offset: Floats, capacity: Floats) -> Sums:
        """Of μ = exp(scale × score + both people's offsets), with each pair counted for both."""
        heavy = capacity / HEAVY_TERMS
        return self._swept(_SumOfTerms(floor_of(self.pool), scale, offset, offset, heavy, True))

    def row_sums(self, scale: float, down: Floats, across: Floats) -> Floats:
        """As `sums`, with other offsets for the columns, and a pair counted for its row alone."""
        never = np.full(len(down), np.inf)
        return self._swept(_SumOfTerms(floor_of(self.pool), scale, down, across, never, False)).mass

    def moments(self) -> Moments:
        return self._swept(_SumOfScores(floor_of(self.pool)))

    def _swept(self, reducer: "_SumOfTerms | _SumOfScores") -> Any:
        def step() -> Any:
            sweep(self.engine, self.pool, self.rows, self.cols, reducer)
            return reducer.result()

        reducer.kept = self.kept
        return self.engine.kept(step)


class _SumOfTerms(TileReducer):
    def __init__(
        self, floor: float, scale: float, down: Floats, across: Floats, heavy: Floats, mutual: bool
    ) -> None:
        self._floor, self._scale, self._mutual = floor, scale, mutual
        self._down, self._across, self._heavy = down, across, heavy
        self._mass, self._found = np.zeros(len(down)), [Terms.room(0)]
        self._room = HEAVY_TERMS * len(down)  # enough near the equilibrium

    def tally(self, block: Block) -> Callable[[Tiles], tuple[Floats, Terms]]:
        offset = np.append(self._down[block.rows], self._across[block.across])
        heavy = self._heavy[np.append(block.rows, block.across)]
        return partial(_block_sums, len(block.rows), self._floor, self._scale, offset, heavy)

    def merge(self, block: Block, result: tuple[Floats, Terms]) -> None:
        mass, (row, col, mu) = result
        self._mass[block.rows] += mass[: len(block.rows)]
        if self._mutual:
            self._mass[block.across] += mass[len(block.rows) :]
        if len(mu) <= self._room:
            self._found.append(Terms(block.rows[row], block.across[col], mu))
            self._room -= len(mu)

    def result(self) -> Sums:
        return Sums(self._mass, Terms.joined(self._found))


def _block_sums(
    height: int, floor: float, scale: float, offset: Floats, heavy: Floats, tiles: Tiles
) -> tuple[Floats, Terms]:
    """The masses of a block's rows and then of its columns, and its heavy terms by position."""
    both = Margin(offset, heavy, np.zeros(len(offset)))
    rows, cols = both.of(slice(height)), both.of(slice(height, None))
    found = [Terms.room(0)]
    for down, across, scores in tiles:
        width = across.stop - across.start
        room = Terms.room(HEAVY_TERMS * (down.stop - down.start + width))
        n = add_terms(scores, floor, scale, rows.of(down), cols.of(across), np.empty(width), room)
        found.append(Terms(room.a[:n] + down.start, room.b[:n] + across.start, room.mu[:n].copy()))
    return both.mass, Terms.joined(found)


class _SumOfScores(TileReducer):
    def __init__(self, floor: float) -> None:
        self._floor, self._parts = floor, [_NO_SCORES]

    def tally(self, block: Block) -> Callable[[Tiles], Floats]:
        return partial(_block_moments, self._floor)

    def merge(self, block: Block, result: Floats) -> None:
        self._parts.append(result)

    def result(self) -> Moments:
        count, total, squares, greatest = _pooled(np.hstack(self._parts)).ravel().tolist()
        if not count:
            return Moments(0.0, 0.0, 0.0)
        mean = total / count
        variance = squares / count - mean**2
        return Moments(mean, variance**0.5 if variance > 1e-12 * mean**2 else 0.0, greatest)


def _block_moments(floor: float, tiles: Tiles) -> Floats:
    parts = [_NO_SCORES]
    for down, across, scores in tiles:
        parts.append(_NO_SCORES.repeat(across.stop - across.start, axis=1))
        add_moments(scores, down.stop - down.start, floor, parts[-1])
    return _pooled(np.hstack(parts))


def _pooled(moments: Floats) -> Floats:
    return np.append(moments[:3].sum(axis=1), moments[3].max())[:, None]
