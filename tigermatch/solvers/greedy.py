"""The stable matching under one symmetric score, exact over all pairs in O(N·K) memory.

With one order of pairs there is one stable matching: take pairs from the best down. Two free
people who are each other's best free candidate are such a pair, whatever else happens. The first
free person on a best-K list is its owner's best free candidate, so lists settle pairs until they
run out, and the sweep then makes new ones among those who are left.

Pruned lists give the stable matching of the pairs that were scored. They agree with one another
only when one sweep made them all, so a pruned matching renews all of its lists at a time.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import Lists
from tigermatch.kernels.vectors import LANES
from tigermatch.rules.exclusions import Exclusions
from tigermatch.runtime.executor import Executor
from tigermatch.solvers.floors import candidates_above, floor_among, usual_floor
from tigermatch.solvers.queues import Queues, renewed, settle, take_stock
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.finder import TILE
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.pruning import pruned_candidates
from tigermatch.sweep.recall import NO_PRUNING, PruningReport, stay_exact

LIST_LENGTH = 24
_FEWEST_SCANNED = 256  # people who get new lists at one time
_PAIRS_A_PASS = 12  # getting a person ready to be screened costs as much as listing this many
_FEWEST_FOR_A_FLOOR = 2048  # free people
_SAMPLED_DEPTH, _FLOORED_LENGTH = 2, 12  # for each of a person's places
_RECALL_DEPTH = 10  # the target of pruning is for this many of each list, which settle most pairs
_STALLED = 1 / 8  # of the free places: a pruned sweep that fills fewer is the last


class StableMatching(NamedTuple):
    pairs: NDArray[np.int32]  # [pair, 2]
    had_candidates: NDArray[np.bool_]  # who was seen to have an eligible candidate
    pruning: PruningReport


def stable_matching(
    executor: Executor, pool: Pool, capacity: NDArray[np.int32] | None = None, k: int = LIST_LENGTH
) -> StableMatching:
    """A person is free until they have as many partners as their `capacity`, by default one."""
    room = np.ones(len(pool), np.int32) if capacity is None else capacity.copy()
    search = _Search(executor, pool, room, k)
    search.run()
    return StableMatching(search.pairs, search.listed, search.pruning)


class _Search:
    def __init__(self, executor: Executor, pool: Pool, room: NDArray[np.int32], k: int) -> None:
        self.executor, self.pool, self.room, self.k = executor, pool, room, k
        self.free, self.queues = pool.everyone(), Queues.empty(len(pool))
        self.pairs, self.listed = np.empty((0, 2), np.int32), np.zeros(len(pool), bool)
        self.pruning = NO_PRUNING

    def run(self) -> None:
        self._renew_all()
        while True:
            before, (made, blocker) = len(self.free), self._settle()
            if not len(free := self.free):
                return
            run_out = free[self.queues.start[free] == self.queues.end[free]]
            # Where everyone wants the same few, new lists for all would settle only those few. So
            # no more rows are scanned than people were just settled.
            allowance = max(self._batch(), before - len(free))
            pruned = bool(self.pool.prune)
            if pruned and 2 * made < _STALLED * (2 * made + self.room.sum()):
                self.pruning += stay_exact(f"the {len(free):,} people still free want the same few")
                self.pool = self.pool.exact()
            if pruned or 2 * min(allowance, len(run_out)) >= len(free):
                self._renew_all()
            elif allowance >= len(run_out):
                self._renew(run_out, free, self.k)
            else:
                self._renew_most_wanted(allowance, blocker, floored=made > 0)

    def _settle(self) -> tuple[int, int]:
        free, new = self.free, np.empty((len(self.queues.candidates) // 2, 2), np.int32)
        stuck = np.zeros(len(self.pool), bool)
        made, blocker = settle(self.queues, self.room, free, np.empty_like(free), stuck, new)
        self.pairs, self.free = np.vstack([self.pairs, new[:made]]), free[self.room[free] > 0]
        return made, blocker

    def _renew_all(self) -> None:
        executor, free, k = self.executor, self.free, self.k
        lists, pruning = pruned_candidates(executor, self._unmet(), free, None, k, _RECALL_DEPTH)
        self.pruning += pruning
        if lists:
            self._take(lists, lists.length < k)
        else:
            self.pool = self.pool.exact()
            self._renew(free, None, *self._length_and_floor())

    def _length_and_floor(self) -> tuple[int, float | None]:
        """For everyone's lists. A floor spares work only where there is a screen."""
        executor, pool, viable = (
            self.executor,
            self._unmet(),
            self.free[self.pool.viable[self.free]],
        )
        if len(viable) < _FEWEST_FOR_A_FLOOR or pool.known or not pool.screens:
            return self.k, None
        places = max(1, int(np.median(self.room[viable])))
        k = min(_FLOORED_LENGTH * places, self.k)
        floor = usual_floor(executor, pool, viable, min(_SAMPLED_DEPTH * places, k))
        return self.k if floor is None else k, floor

    def _renew_most_wanted(self, most: int, blocker: int, floored: bool) -> None:
        """With lists long enough to hold one another. With the `blocker`, O(N) scans suffice.

        One list that runs out stops all who wait for its owner, so short ones are renewed too.
        After a round that settled nobody there is no floor, since it may have been in the way.
        """
        left, offer = np.zeros_like(self.room), np.full(len(self.room), -np.inf, np.float32)
        take_stock(self.queues, self.room, left, offer)
        offer[blocker], k = np.inf, max(self.k, self._batch() ** 2 // most)
        rows = self.free[(left[self.free] <= k // 4) & ~self.queues.complete[self.free]]
        rows = rows[np.lexsort((-self._appeal[rows], -offer[rows]))[:most]]
        cols = self.free[np.argsort(-self._appeal[self.free])]
        floor = floor_among(self._unmet(), rows, self.room) if floored else None
        self._renew(rows, cols, k, floor)

    def _batch(self) -> int:
        """A batch costs a pass over the free, and the square of its size in pairs listed."""
        return max(_FEWEST_SCANNED, math.isqrt(_PAIRS_A_PASS * len(self.free)))

    def _renew(
        self,
        rows: NDArray[np.int32],
        cols: NDArray[np.int32] | None,
        k: int,
        floor: float | None = None,
    ) -> None:
        executor, pool = self.executor, self._unmet()
        if floor is None:
            lists = best_candidates(executor, pool, rows, cols, k, 2 * k * (k > self.k))
            self._take(lists, lists.length < k)
        else:
            self._take(candidates_above(executor, pool, rows, cols, k, floor), ~pool.viable[rows])

    def _take(self, lists: Lists, complete: NDArray[np.bool_]) -> None:
        self.queues = renewed(self.queues, lists, self.free, self.k)
        self.queues.complete[lists.owner] = complete
        self.listed[lists.owner] |= lists.length > 0

    def _unmet(self) -> Pool:
        """The pool without the pairs that are made, of which both people still have room."""
        pool, made = self.pool, self.pairs[(self.room[self.pairs] > 0).all(axis=1)]
        return pool.with_rules([*pool.rules, Exclusions(made)]) if len(made) else pool

    @cached_property
    def _appeal(self) -> NDArray[np.float64]:
        """Each person's total score with a few others: a guess at who will be taken first."""
        pool, people = self.pool, self.free
        judges, appeal = pool.shuffled(people)[:LANES], np.zeros(len(pool))
        for part in np.array_split(people, -(-len(people) // TILE)):
            scores = pool.scorer.block(judges, part)[: len(judges), : len(part)]
            appeal[part] = np.nansum(scores, axis=0)
        return appeal
