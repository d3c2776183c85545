"""Reducers fold the pairs of a sweep into a small result for each person.

A `HitReducer` gives each person a threshold, and sees only the *hits*: the eligible pairs that
reach one. A `TileReducer` sees every score. A reducer itself never changes, since all tasks share
it. What it has found for a group of people is that group's *state*, which is plain data.
"""

import copy
import functools
import operator
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK, offer
from tigermatch.kernels.order import Side, Thresholds
from tigermatch.kernels.packed import PackedTile
from tigermatch.runtime.fingerprints import NotFingerprinted
from tigermatch.sweep.blocks import Block, People
from tigermatch.sweep.pool import Pool

Entries = tuple[People, People, NDArray[np.float32]]  # places in a group, candidates and scores
# Some rows and columns of a block at a time, with their eligible pairs.
Tiles = Iterator[tuple[slice, slice, PackedTile]]


class TileCache(NotFingerprinted):
    """Caches the scored tiles of one pool for its next sweep, up to `room` bytes."""

    def __init__(self, room: int = 0) -> None:
        self._room, self._lock = room, threading.Lock()
        self._tiles: dict[tuple[bytes, bytes], PackedTile] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Other processes cache nothing, since they would seldom get the same block again."""
        return TileCache, ()

    def tile(
        self,
        rows: NDArray[np.int32],
        cols: NDArray[np.int32],
        score: Callable[[], PackedTile | None],
    ) -> PackedTile | None:
        key = rows.tobytes(), cols.tobytes()
        if (scores := self._tiles.get(key)) is None and (scores := score()) is not None:
            with self._lock:
                if scores.nbytes <= self._room:
                    self._tiles[key], self._room = scores, self._room - scores.nbytes
        return scores


class Tally(Protocol):
    """One task's state for one side of its block. It may raise the side's thresholds as it goes."""

    def fold(
        self, rows: NDArray[np.int32], others: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        """Take pairs, each as a position on this side, the other person and the score."""

    def result(self) -> Any: ...


class Reducer:
    for_columns = False  # whether a pair of a row and a column counts for the column too
    rising = False  # whether thresholds rise as the states grow

    def merge(self, pool: Pool, people: People, state: Any, found: list[Any]) -> Any:
        """A new state for a group, from its last or None, and what more blocks found for it.

        By default they are arrays with a row for each person, and are added up in order.
        """
        return functools.reduce(operator.add, found if state is None else [state, *found])


class HitReducer(Reducer, ABC):
    """Its result must not depend on how the pairs are cut into blocks."""

    both = False  # whether a pair matters only if it reaches both people's thresholds, or either
    k = 0  # unless it is 0, only so many of each person's best pairs matter

    @abstractmethod
    def thresholds(self, pool: Pool, people: People) -> Thresholds:
        """These people's thresholds at the start."""

    def raised(self, pool: Pool, state: Any) -> Thresholds:
        """If they are `rising`, the thresholds of a group in this state."""
        raise NotImplementedError

    @abstractmethod
    def tally(self, pool: Pool, side: Side) -> Tally: ...


class TileReducer(Reducer, ABC):
    """A reducer that needs every eligible pair, and so has no thresholds and takes whole tiles.

    Its blocks, and the order in which it merges them, do not depend on the number of workers, so
    its floating-point sums are the same bit for bit.
    """

    kept = TileCache()

    @abstractmethod
    def fold(self, pool: Pool, block: Block, tiles: Tiles) -> tuple[Any, Any]:
        """What a block holds for its rows, and for its columns or None.

        It must leave the tiles unchanged. Each is scored only when it is asked for.
        """


class BestK(HitReducer):
    """The best `k` eligible candidates of each of `rows`.

    `start` has a threshold for each of them, and candidates below it are left out.
    """

    rising = True

    def __init__(self, pool: Pool, rows: People, k: int, start: Thresholds | None = None) -> None:
        self.rows, self.k, self._start = rows, k, start
        self.row_of = np.zeros(len(pool), np.int32)
        self.row_of[rows] = np.arange(len(rows))

    def thresholds(self, pool: Pool, people: People) -> Thresholds:
        if self._start is None:
            return pool.lowest_thresholds(len(people))
        return self._start.of(self.row_of[people])

    def at_start(self, rows: NDArray[np.integer]) -> TopK:
        """New lists, with what these rows had before the sweep."""
        return TopK.empty(self.rows[rows], self.k)

    def raised(self, pool: Pool, state: tuple[TopK, Thresholds]) -> Thresholds:
        return state[1]

    def tally(self, pool: Pool, side: Side) -> Tally:
        return _BestTally(pool, side, self.k)

    def merge(
        self,
        pool: Pool,
        people: People,
        state: tuple[TopK, Thresholds] | None,
        found: list[Entries],
    ) -> tuple[TopK, Thresholds]:
        """The lists are heaps, and the thresholds those of their worst entries."""
        lists, thresholds = copy.deepcopy(state) or (
            TopK.empty(people, self.k),
            self.thresholds(pool, people),
        )
        for entries in found:
            offer(lists, thresholds, pool.keys, *entries)
        return lists, thresholds


class _BestTally:
    def __init__(self, pool: Pool, side: Side, k: int) -> None:
        self._keys, self._thresholds = pool.keys, side.thresholds
        self._lists = TopK.empty(side.people, k)
        self._one_way = [rule for rule in pool.rules if rule.one_way]

    def fold(self, rows: People, others: People, scores: NDArray[np.float32]) -> None:
        for rule in self._one_way:
            shown = rule.allows(self._lists.owner[rows], others)
            rows, others, scores = rows[shown], others[shown], scores[shown]
        offer(self._lists, self._thresholds, self._keys, rows, others, scores)

    def result(self) -> Entries:
        return self._lists.entries()


class CountAbove(HitReducer):
    """Counts each person's eligible pairs that beat the scores that both people `have` now."""

    both = True

    def __init__(self, pool: Pool, have: NDArray[np.floating]) -> None:
        self._thresholds = Thresholds.above(np.fmax(have, pool.min_score))

    def thresholds(self, pool: Pool, people: People) -> Thresholds:
        return self._thresholds.of(people)

    def tally(self, pool: Pool, side: Side) -> Tally:
        return _CountTally(len(side.people))


class _CountTally:
    def __init__(self, size: int) -> None:
        self._counts = np.zeros(size, np.int32)

    def fold(self, rows: People, others: People, scores: NDArray[np.float32]) -> None:
        np.add.at(self._counts, rows, np.int32(1))

    def result(self) -> Any:
        return self._counts
