"""The reducers that need every eligible pair: sums of exponentials, and moments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.exponentials import Dice, Margin, Terms, add_moments, add_terms
from tigermatch.kernels.vectors import padded
from tigermatch.market.ipfp import Floats
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.blocks import Block
from tigermatch.sweep.driver import sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import KeptTiles, TileReducer, Tiles

HEAVY_TERMS = 64  # a term is heavy if it fills this share of a capacity: one in so many
_NO_SCORES = np.array([[0], [0], [0], [-np.inf]])  # count, sum, sum of squares and greatest


class Sums(NamedTuple):
    mass: Floats  # each person's sum of μ
    terms: Terms  # the heavy ones, and any that were drawn
    drawn: int = 0  # terms for a full capacity, if some were drawn and none was left out

    def of(self, people: NDArray[np.integer]) -> "Sums":
        """By their places among `people`, who have all the terms."""
        place, (a, b, mu) = np.zeros(len(self.mass), np.int32), self.terms
        place[people] = np.arange(len(people))
        return Sums(self.mass[people], Terms(place[a], place[b], mu), self.drawn)


class Moments(NamedTuple):
    mean: float
    spread: float  # the standard deviation
    greatest: float


def min_score_of(pool: Pool) -> float:
    """`min_score` in the precision of the scores."""
    return float(np.float32(pool.min_score))


@dataclass(frozen=True)
class PairSpace:
    """The eligible pairs among `rows`, or of `rows` with `cols`, to be swept again and again."""

    executor: Executor
    pool: Pool
    rows: NDArray[np.int32]
    cols: NDArray[np.int32] | None = None
    kept: KeptTiles = TileReducer.kept

    def sums(self, scale: float, offset: Floats, capacity: Floats, drawn: int = 0) -> Sums:
        """Of μ = exp(scale × score + both people's offsets), with each pair counted for both.

        A term under 1 / `drawn` of a capacity is listed with a chance in proportion to its size.
        """
        form = _Form(min_score_of(self.pool), scale, drawn)
        return self._swept(_SumOfTerms(form, offset, offset, capacity / form.each, True))

    def row_sums(self, scale: float, down: Floats, across: Floats) -> Floats:
        """As `sums`, with other offsets for the columns, and a pair counted for its row alone."""
        form, never = _Form(min_score_of(self.pool), scale, 0), np.full(len(down), np.inf)
        return self._swept(_SumOfTerms(form, down, across, never, False)).mass

    def moments(self) -> Moments:
        return self._swept(_SumOfScores(min_score_of(self.pool)))

    def _swept(self, reducer: "_SumOfTerms | _SumOfScores") -> Any:
        def step() -> Any:
            sweep(self.executor, self.pool, self.rows, self.cols, reducer)
            return reducer.result()

        reducer.kept = self.kept
        return self.executor.checkpoint(step)


class _Form(NamedTuple):
    floor: float
    scale: float
    drawn: int

    @property
    def each(self) -> int:
        """Terms for each person: twice what is listed at the equilibrium, at most."""
        return self.drawn or HEAVY_TERMS


class _SumOfTerms(TileReducer):
    def __init__(self, form: _Form, down: Floats, across: Floats, thresholds: Floats, mutual: bool):
        self._form, self._mutual = form, mutual
        self._down, self._across, self._thresholds = down, across, thresholds
        self._mass, self._found = np.zeros(len(down)), [Terms.room(0)]
        self._room, self._all_listed = form.each * len(down), True

    def tally(self, block: Block) -> Callable[[Tiles], tuple[Floats, Terms, int]]:
        offset = np.append(self._down[block.rows], self._across[block.across])
        thresholds = self._thresholds[np.append(block.rows, block.across)]
        return partial(_block_sums, self._form, block.number, len(block.rows), offset, thresholds)

    def merge(self, block: Block, result: tuple[Floats, Terms, int]) -> None:
        mass, (row, col, mu), due = result
        self._mass[block.rows] += mass[: len(block.rows)]
        if self._mutual:
            self._mass[block.across] += mass[len(block.rows) :]
        self._all_listed &= due <= min(len(mu), self._room)
        if len(mu) <= self._room:
            self._found.append(Terms(block.rows[row], block.across[col], mu))
            self._room -= len(mu)

    def result(self) -> Sums:
        return Sums(self._mass, Terms.joined(self._found), self._form.drawn * self._all_listed)


def _block_sums(
    form: _Form,
    seed: tuple[int, int],
    height: int,
    offset: Floats,
    thresholds: Floats,
    tiles: Tiles,
) -> tuple[Floats, Terms, int]:
    """The masses of its rows and then its columns, its terms by position, and how many were due."""
    both, random = Margin(offset, thresholds, np.zeros(len(offset))), np.random.default_rng(seed)
    found, due = [Terms.room(0)], 0
    for down, across, scores in tiles:
        rows, cols = both.of(slice(height)).of(down), both.of(slice(height, None)).of(across)
        tall, wide = len(rows.mass), len(cols.mass)
        faces = 1 - random.random(tall + wide) if form.drawn else np.ones(tall + wide)
        dice, room = Dice(faces, random.permutation(tall)), Terms.room(form.each * (tall + wide))
        scratch = np.empty(wide), padded(np.zeros(wide, np.uint8))
        n = add_terms(scores, form.floor, form.scale, rows, cols, dice, *scratch, room)
        found.append(Terms(room.a[:n] + down.start, room.b[:n] + across.start, room.mu[:n].copy()))
        due += n
    return both.mass, Terms.joined(found), due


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
