"""Reducers fold the pairs of a sweep into a small result for each person.

A `Reducer` gives each person a threshold, and sees only the *hits*: the eligible pairs that reach
one. A `TileReducer` sees every score. Both have a part that runs in each task, the *tally*, and
merge the results of the tallies on the driver.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK, offer, sort_best_first
from tigermatch.kernels.order import Side, Thresholds
from tigermatch.runtime.fingerprints import NotFingerprinted
from tigermatch.sweep.blocks import Block
from tigermatch.sweep.pool import Pool


class TileCache(NotFingerprinted):
    """Caches the scored tiles of one pool for its next sweep, up to `room` bytes."""

    def __init__(self, room: int = 0) -> None:
        self._room, self._lock = room, threading.Lock()
        self._tiles: dict[tuple[bytes, bytes], NDArray[np.float32]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Other processes cache nothing, since they would seldom get the same block again."""
        return TileCache, ()

    def tile(
        self,
        rows: NDArray[np.int32],
        cols: NDArray[np.int32],
        score: Callable[[], NDArray[np.float32] | None],
    ) -> NDArray[np.float32] | None:
        key = rows.tobytes(), cols.tobytes()
        if (scores := self._tiles.get(key)) is None and (scores := score()) is not None:
            with self._lock:
                if scores.nbytes <= self._room:
                    self._tiles[key], self._room = scores, self._room - scores.nbytes
        return scores


@dataclass(frozen=True)
class Tiles:
    """Some rows and columns of a block at a time, with NaN for the pairs that do not count."""

    pool: Pool
    parts: Iterator[tuple[slice, slice, NDArray[np.float32]]]

    def __iter__(self) -> Iterator[tuple[slice, slice, NDArray[np.float32]]]:
        return self.parts


class Tally(Protocol):
    """One task's state for one side of its block. It may raise the side's thresholds as it goes."""

    def fold(
        self, rows: NDArray[np.int32], others: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        """Take pairs, each as a position on this side, the other person and the score."""

    def result(self) -> Any: ...


class Reducer(Protocol):
    """The driver's state. Its result must not depend on the order in which blocks come."""

    both: bool  # whether a pair matters only if it reaches both people's thresholds, or either

    def thresholds(self, people: NDArray[np.int32]) -> Thresholds:
        """A copy of these people's thresholds as they stand."""

    def tally(self) -> Callable[[Pool, Side], Tally]:
        """What a task, wherever it runs, calls to start a side's tally."""

    def merge(self, people: NDArray[np.int32], result: Any) -> None: ...


class TileReducer(ABC):
    """A reducer that needs every eligible pair, and so has no thresholds and takes whole tiles.

    Its blocks, and the order in which it merges them, do not depend on the number of workers, so
    its floating-point sums are the same bit for bit.
    """

    kept = TileCache()

    @abstractmethod
    def tally(self, block: Block) -> Callable[[Tiles], Any]:
        """What a task calls on a block's tiles. It must apply `min_score`, and not change them."""

    @abstractmethod
    def merge(self, block: Block, result: Any) -> None: ...


class BestK:
    """The best `k` eligible candidates of each of `people`.

    `start` has a threshold for each of them, and candidates below it are left out.
    """

    both = False

    def __init__(
        self, pool: Pool, people: NDArray[np.int32], k: int, start: Thresholds | None = None
    ) -> None:
        self._keys, self._k, self._lists = pool.keys, k, TopK.empty(people, k)
        start = start or pool.lowest_thresholds(len(people))
        self._thresholds = Thresholds(start.score.copy(), start.tie.copy())  # they will rise
        self._row = np.empty(len(pool), np.int32)
        self._row[people] = np.arange(len(people))

    def thresholds(self, people: NDArray[np.int32]) -> Thresholds:
        return self._thresholds.of(self._row[people])

    def tally(self) -> Callable[[Pool, Side], Tally]:
        k = self._k
        return lambda pool, side: _BestTally(pool, side, k)

    def merge(self, people: NDArray[np.int32], result: Any) -> None:
        rows, candidates, scores = result
        offer(
            self._lists, self._thresholds, self._keys, self._row[people][rows], candidates, scores
        )

    def lists(self) -> TopK:
        """The lists, best first. Nothing may be merged afterwards."""
        sort_best_first(self._lists, self._keys)
        return self._lists


class _BestTally:
    def __init__(self, pool: Pool, side: Side, k: int) -> None:
        self._keys, self._thresholds, self._lists = (
            pool.keys,
            side.thresholds,
            TopK.empty(side.people, k),
        )
        self._one_way = [rule for rule in pool.rules if rule.one_way]

    def fold(
        self, rows: NDArray[np.int32], others: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        for rule in self._one_way:
            shown = rule.allows(self._lists.owner[rows], others)
            rows, others, scores = rows[shown], others[shown], scores[shown]
        offer(self._lists, self._thresholds, self._keys, rows, others, scores)

    def result(self) -> Any:
        return self._lists.entries()


class CountAbove:
    """Counts each person's eligible pairs that beat the scores that both people `have` now."""

    both = True

    def __init__(self, pool: Pool, have: NDArray[np.floating]) -> None:
        self._thresholds = Thresholds.above(np.fmax(have, pool.min_score))
        self.counts = np.zeros(len(pool), np.int64)

    def thresholds(self, people: NDArray[np.int32]) -> Thresholds:
        return self._thresholds.of(people)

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
