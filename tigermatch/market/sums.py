"""The reducers that need every eligible pair: sums of exponentials, and moments."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.exponentials import Dice, Margin, Terms, add_moments, add_terms
from tigermatch.kernels.gathers import SHORT
from tigermatch.kernels.packed import STRIP
from tigermatch.market.ipfp import Floats
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.blocks import Block, People
from tigermatch.sweep.driver import sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import TileCache, TileReducer, Tiles

HEAVY_TERMS = 64  # a term μ is heavy if it exceeds a person's capacity divided by this
_SPARE_ROOM = 4  # some groups list more terms than others
_NO_SCORES = np.array([[0], [0], [0], [-np.inf]])  # count, sum, sum of squares and greatest


class Sums(NamedTuple):
    mass: Floats  # each person's sum of μ
    terms: Terms  # the heavy ones, and any that were sampled
    # Every term above a capacity divided by this is listed. It is 0 if that is not promised.
    sample_size: int = 0
    sampled: bool = False  # whether smaller terms were sampled too, at that many to a capacity

    def of(self, people: NDArray[np.integer]) -> "Sums":
        """Renumbered by position in `people`, who must include both ends of every term."""
        place, (a, b, mu) = np.zeros(len(self.mass), np.int32), self.terms
        place[people] = np.arange(len(people))
        return self._replace(mass=self.mass[people], terms=Terms(place[a], place[b], mu))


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

    def sums(
        self,
        scale: float,
        offset: Floats,
        capacity: Floats,
        sample_size: int = 0,
        sampled: bool = False,
    ) -> Sums:
        """Each person's sum of μ = exp(scale × score + both people's offsets).

        Heavy terms are also listed, or those above capacity / `sample_size` if that is given.
        Smaller ones may then be `sampled`, each with a chance in proportion to its size.
        """
        settings = _TermSettings(scale, sample_size, sampled and sample_size > 0)
        thresholds = capacity / settings.terms_a_person
        return self._swept(_SumOfTerms(settings, offset, offset, thresholds, self._class_sizes))

    def row_sums(self, scale: float, down: Floats, across: Floats) -> Floats:
        """As `sums`, with other offsets for the columns, and a pair counted for its row alone."""
        settings, unreachable = _TermSettings(scale, 0, False), np.full(len(down), np.inf)
        return self._swept(_SumOfTerms(settings, down, across, unreachable, None)).mass

    @cached_property
    def _class_sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.pool.classes)

    def moments(self) -> Moments:
        return self._swept(_SumOfScores())

    def _swept(self, reducer: "_SumOfTerms | _SumOfScores") -> Any:
        def step() -> Any:
            return reducer.result(sweep(self.executor, self.pool, self.rows, self.cols, reducer))

        reducer.kept = self.kept
        return self.executor.checkpoint(step)


class _TermSettings(NamedTuple):
    scale: float
    sample_size: int
    sampled: bool

    @property
    def terms_a_person(self) -> int:
        """Room to list terms in: at least twice what a person has at the equilibrium."""
        return self.sample_size or HEAVY_TERMS


class _Summed(NamedTuple):
    """What one block or several hold for a group."""

    mass: Floats
    terms: Terms
    all_listed: bool


class _SumOfTerms(TileReducer):
    """Given the `class_sizes` of the pool, a pair counts for its column too."""

    def __init__(
        self,
        settings: _TermSettings,
        down: Floats,
        across: Floats,
        thresholds: Floats,
        class_sizes: NDArray[np.intp] | None,
    ):
        self._settings, self._class_sizes = settings, class_sizes
        self.for_columns = class_sizes is not None
        self._down, self._across, self._thresholds = down, across, thresholds

    def fold(self, pool: Pool, block: Block, tiles: Tiles) -> tuple[_Summed, _Summed]:
        offset = np.append(self._down[block.rows], self._across[block.across])
        thresholds, height = self._thresholds[np.append(block.rows, block.across)], len(block.rows)
        mass, (row, col, mu), qualified = _block_sums(
            self._settings, block.number, height, offset, thresholds, tiles
        )
        listed = Terms(block.rows[row], block.across[col], mu), qualified <= len(mu)
        none = Terms.room(0), True
        # The terms go to the side whose class is the larger, since its groups have more room.
        down, across, sizes = *pool.classes[[block.rows[0], block.across[0]]], self._class_sizes
        to_columns = sizes is not None and sizes[down] < sizes[across]
        ours, theirs = (none, listed) if to_columns else (listed, none)
        return _Summed(mass[:height], *ours), _Summed(mass[height:], *theirs)

    def merge(
        self, pool: Pool, people: People, state: _Summed | None, found: list[_Summed]
    ) -> _Summed:
        mass, kept, all_listed = np.zeros(len(people)), [Terms.room(0)], True
        room = _SPARE_ROOM * self._settings.terms_a_person * len(people)
        for more in [state, *found] if state else found:
            mass += more.mass
            all_listed &= more.all_listed and len(more.terms.mu) <= room
            if len(more.terms.mu) <= room:
                kept.append(more.terms)
                room -= len(more.terms.mu)
        return _Summed(mass, Terms.joined(kept), all_listed)

    def result(self, groups: list[tuple[People, _Summed]]) -> Sums:
        mass = np.zeros(len(self._down))
        for people, state in groups:
            mass[people] += state.mass
        terms = Terms.joined([Terms.room(0), *(state.terms for _, state in groups)])
        all_listed = all(state.all_listed for _, state in groups)
        _, sample_size, sampled = self._settings
        return Sums(mass, terms, sample_size * all_listed, sampled and all_listed)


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
    for down, across, tile in tiles:
        rows, cols = both.of(slice(height)).of(down), both.of(slice(height, None)).of(across)
        tall, wide = len(rows.mass), tile.pairs.shape[1] * SHORT
        if settings.sampled:
            dice = Dice(1 - random.random(tall + wide), random.permutation(tall))
        else:
            dice = Dice(np.ones(wide), np.zeros(tall, np.int64))
        room = Terms.room(settings.terms_a_person * (tall + wide))
        n = add_terms(tile, settings.scale, rows, cols, dice, room)
        found.append(Terms(room.a[:n] + down.start, room.b[:n] + across.start, room.mu[:n].copy()))
        qualified += n
    return both.mass, Terms.joined(found), qualified


class _SumOfScores(TileReducer):
    def fold(self, pool: Pool, block: Block, tiles: Tiles) -> tuple[Floats, None]:
        sums = _NO_SCORES.repeat(STRIP, axis=1)
        for _, _, tile in tiles:
            add_moments(tile.scores[:-SHORT], sums)
        return _pooled([sums]), None

    def merge(
        self, pool: Pool, people: People, state: Floats | None, found: list[Floats]
    ) -> Floats:
        return _pooled([_NO_SCORES if state is None else state, *found])

    def result(self, groups: list[tuple[People, Floats]]) -> Moments:
        pooled = _pooled([_NO_SCORES, *(state for _, state in groups)])
        count, total, squares, greatest = pooled.ravel().tolist()
        if not count:
            return Moments(0.0, 0.0, 0.0)
        mean = total / count
        variance = squares / count - mean**2
        return Moments(mean, variance**0.5 if variance > 1e-12 * mean**2 else 0.0, greatest)


def _pooled(parts: list[Floats]) -> Floats:
    moments = np.hstack(parts)
    return np.append(moments[:3].sum(axis=1), moments[3].max())[:, None]
