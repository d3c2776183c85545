"""Reducers fold the hits of a sweep, or its whole tiles, into a little state for each person."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import Lists, offer, sort_best_first
from tigermatch.kernels.order import Bars, Side
from tigermatch.sweep.blocks import Block
from tigermatch.sweep.kept import KeptTiles
from tigermatch.sweep.pool import Pool


@dataclass(frozen=True)
class Tiles:
    """Some rows and columns of a block at a time, with NaN for the pairs that do not count."""

    pool: Pool
    parts: Iterator[tuple[slice, slice, NDArray[np.float32]]]

    def __iter__(self) -> Iterator[tuple[slice, slice, NDArray[np.float32]]]:
        return self.parts


class Tally(Protocol):
    """One task's state for one side of its block. It may raise the side's bars as it goes."""

    def fold(
        self, rows: NDArray[np.int32], others: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        """Take pairs, each as a position on this side, the other person and the score."""

    def result(self) -> Any: ...


class Reducer(Protocol):
    """The driver's state. Its result must not depend on the order in which blocks come."""

    both: bool  # whether a pair matters only if it clears both people's bars, or either

    def bars(self, people: NDArray[np.int32]) -> Bars:
        """A copy of these people's bars as they stand."""

    def tally(self) -> Callable[[Pool, Side], Tally]:
        """What a task, wherever it runs, calls to start a side's tally."""

    def merge(self, people: NDArray[np.int32], result: Any) -> None: ...


class TileReducer(ABC):
    """A reducer that needs every eligible pair, and so has no bars and takes whole tiles.

    Its blocks, and the order in which it merges them, owe nothing to the workers. Nor, then, do
    the last bits of its sums.
    """

    kept = KeptTiles()

    @abstractmethod
    def tally(self, block: Block) -> Callable[[Tiles], Any]:
        """What a task calls on a block's tiles. It leaves them unchanged, and sees to min_score."""

    @abstractmethod
    def merge(self, block: Block, result: Any) -> None: ...


class BestK:
    """The best `k` eligible candidates of each of `people`."""

    both = False

    def __init__(self, pool: Pool, people: NDArray[np.int32], k: int) -> None:
        self._keys, self._k = pool.keys, k
        self._lists, self._bars = Lists.empty(people, k), pool.lowest_bars(len(people))
        self._row = np.empty(len(pool), np.int32)
        self._row[people] = np.arange(len(people))

    def bars(self, people: NDArray[np.int32]) -> Bars:
        return self._bars.of(self._row[people])

    def tally(self) -> Callable[[Pool, Side], Tally]:
        k = self._k
        return lambda pool, side: _BestTally(pool, side, k)

    def merge(self, people: NDArray[np.int32], result: Any) -> None:
        rows, candidates, scores = result
        offer(self._lists, self._bars, self._keys, self._row[people][rows], candidates, scores)

    def lists(self) -> Lists:
        """The lists, best first. Nothing may be merged afterwards."""
        sort_best_first(self._lists, self._keys)
        return self._lists


class _BestTally:
    def __init__(self, pool: Pool, side: Side, k: int) -> None:
        self._keys, self._bars, self._lists = pool.keys, side.bars, Lists.empty(side.people, k)
        self._one_way = [rule for rule in pool.rules if rule.one_way]

    def fold(
        self, rows: NDArray[np.int32], others: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        for rule in self._one_way:
            shown = rule.allows(self._lists.owner[rows], others)
            rows, others, scores = rows[shown], others[shown], scores[shown]
        offer(self._lists, self._bars, self._keys, rows, others, scores)

    def result(self) -> Any:
        return self._lists.entries()


class CountAbove:
    """For each person, the eligible pairs that score above what both of its people `have`."""

    both = True

    def __init__(self, pool: Pool, have: NDArray[np.floating]) -> None:
        self._bars = Bars.above(np.fmax(have, pool.min_score))
        self.counts = np.zeros(len(pool), np.int64)

    def bars(self, people: NDArray[np.int32]) -> Bars:
        return self._bars.of(people)

    def tally(self) -> Callable[[Pool, Side], Tally]:
        return lambda pool, side: _CountTally(len(side.people))

    def merge(self, people: NDArray[np.int32], result: Any) -> None:
        self.counts[people] += result


class _CountTally:
    def __init__(self, size: int) -> None:
        self._counts = np.zeros(size, np.int64)

    def fold(
        self, rows: NDArray[np.int32], others: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        np.add.at(self._counts, rows, 1)

    def result(self) -> Any:
        return self._counts
