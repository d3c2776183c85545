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
from tigermatch.sweep.reducers import TileCache, TileReducer, Tiles

HEAVY_TERMS = 64  # a term μ is heavy if it exceeds a person's capacity divided by this
_NO_SCORES = np.array([[0], [0], [0], [-np.inf]])  # count, sum, sum of squares and greatest


class Sums(NamedTuple):
    mass: Floats  # each person's sum of μ
    terms: Terms  # the heavy ones, and any that were sampled
    # terms sampled for a full capacity; 0 if none were, or if some did not fit
    sample_size: int = 0

    def of(self, people: NDArray[np.integer]) -> "Sums":
        """Renumbered by position in `people`, who must include both ends of every term."""
        place, (a, b, mu) = np.zeros(len(self.mass), np.int32), self.terms
        place[people] = np.arange(len(people))
        return Sums(self.mass[people], Terms(place[a], place[b], mu), self.sample_size)


class Moments(NamedTuple):
    mean: float
    spread: float  # the standard deviation
    greatest: float


@dataclass(frozen=True)
class PairSpace:
    """The eligible pairs among `rows`, or of `rows` with `cols`, to be swept again and again."""

    executor: Executor
    pool: Pool
    rows: NDArray[np.int32]
    cols: NDArray[np.int32] | None = None
    kept: TileCache = TileReducer.kept

    def sums(self, scale: float, offset: Floats, capacity: Floats, sample_size: int = 0) -> Sums:
        """Each person's sum of μ = exp(scale × score + both people's offsets).

        Large terms are also listed. Given a `sample_size`, a term below capacity / `sample_size` is
        listed with a chance in proportion to its size.
        """
        settings = _TermSettings(float(self.pool.least_score), scale, sample_size)
        return self._swept(
            _SumOfTerms(settings, offset, offset, capacity / settings.terms_a_person, True)
        )

    def row_sums(self, scale: float, down: Floats, across: Floats) -> Floats:
        """As `sums`, with other offsets for the columns, and a pair counted for its row alone."""
        settings, unreachable = (
            _TermSettings(float(self.pool.least_score), scale, 0),
            np.full(len(down), np.inf),
        )
        return self._swept(_SumOfTerms(settings, down, across, unreachable, False)).mass

    def moments(self) -> Moments:
        return self._swept(_SumOfScores(float(self.pool.least_score)))

    def _swept(self, reducer: "_SumOfTerms | _SumOfScores") -> Any:
        def step() -> Any:
            sweep(self.executor, self.pool, self.rows, self.cols, reducer)
            return reducer.result()

        reducer.kept = self.kept
        return self.executor.checkpoint(step)


class _TermSettings(NamedTuple):
    min_score: float
    scale: float
    sample_size: int

    @property
    def terms_a_person(self) -> int:
        """Room to list terms in: at least twice what a person has at the equilibrium."""
        return self.sample_size or HEAVY_TERMS


class _SumOfTerms(TileReducer):
    def __init__(
        self,
        settings: _TermSettings,
        down: Floats,
        across: Floats,
        thresholds: Floats,
        mutual: bool,
    ):
        self._settings, self._mutual = settings, mutual
        self._down, self._across, self._thresholds = down, across, thresholds
        self._mass, self._found = np.zeros(len(down)), [Terms.room(0)]
        self._room, self._all_listed = settings.terms_a_person * len(down), True

    def tally(self, block: Block) -> Callable[[Tiles], tuple[Floats, Terms, int]]:
        offset = np.append(self._down[block.rows], self._across[block.across])
        thresholds = self._thresholds[np.append(block.rows, block.across)]
        return partial(
            _block_sums, self._settings, block.number, len(block.rows), offset, thresholds
        )

    def merge(self, block: Block, result: tuple[Floats, Terms, int]) -> None:
        mass, (row, col, mu), qualified = result
        self._mass[block.rows] += mass[: len(block.rows)]
        if self._mutual:
            self._mass[block.across] += mass[len(block.rows) :]
        self._all_listed &= qualified <= min(len(mu), self._room)
        if len(mu) <= self._room:
            self._found.append(Terms(block.rows[row], block.across[col], mu))
            self._room -= len(mu)

    def result(self) -> Sums:
        return Sums(
            self._mass, Terms.joined(self._found), self._settings.sample_size * self._all_listed
        )


def _block_sums(
    settings: _TermSettings,
    seed: tuple[int, int],
    height: int,
    offset: Floats,
    thresholds: Floats,
    tiles: Tiles,
) -> tuple[Floats, Terms, int]:
    """The masses of a block's rows and then its columns, and its listed terms.

    The last result is how many terms qualified for listing, whether or not they fitted.
    """
    both, random = Margin(offset, thresholds, np.zeros(len(offset))), np.random.default_rng(seed)
    found, qualified = [Terms.room(0)], 0
    for down, across, scores in tiles:
        rows, cols = both.of(slice(height)).of(down), both.of(slice(height, None)).of(across)
        tall, wide = len(rows.mass), len(cols.mass)
        faces = 1 - random.random(tall + wide) if settings.sample_size else np.ones(tall + wide)
        dice, room = (
            Dice(faces, random.permutation(tall)),
            Terms.room(settings.terms_a_person * (tall + wide)),
        )
        scratch = np.empty(wide), padded(np.zeros(wide, np.uint8))
        n = add_terms(scores, settings.min_score, settings.scale, rows, cols, dice, *scratch, room)
        found.append(Terms(room.a[:n] + down.start, room.b[:n] + across.start, room.mu[:n].copy()))
        qualified += n
    return both.mass, Terms.joined(found), qualified


class _SumOfScores(TileReducer):
    def __init__(self, min_score: float) -> None:
        self._min_score, self._parts = min_score, [_NO_SCORES]

    def tally(self, block: Block) -> Callable[[Tiles], Floats]:
        return partial(_block_moments, self._min_score)

    def merge(self, block: Block, result: Floats) -> None:
        self._parts.append(result)

    def result(self) -> Moments:
        count, total, squares, greatest = _pooled(np.hstack(self._parts)).ravel().tolist()
        if not count:
            return Moments(0.0, 0.0, 0.0)
        mean = total / count
        variance = squares / count - mean**2
        return Moments(mean, variance**0.5 if variance > 1e-12 * mean**2 else 0.0, greatest)


def _block_moments(min_score: float, tiles: Tiles) -> Floats:
    parts = [_NO_SCORES]
    for down, across, scores in tiles:
        parts.append(_NO_SCORES.repeat(across.stop - across.start, axis=1))
        add_moments(scores, down.stop - down.start, min_score, parts[-1])
    return _pooled(np.hstack(parts))


def _pooled(moments: Floats) -> Floats:
    return np.append(moments[:3].sum(axis=1), moments[3].max())[:, None]
