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

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import LANES
from tigermatch.matching.edges import Edges, greedy_pairs
from tigermatch.rules.exclusions import Exclusions
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.blocks import People, windowed
from tigermatch.sweep.driver import best_candidates, exact_candidates
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.pruning import pruned_candidates
from tigermatch.sweep.recall import NO_PRUNING, PruningReport, stay_exact
from tigermatch.sweep.tiles import TILE

LIST_LENGTH = 24
_FEWEST_SCANNED = 256  # people who get new lists at one time
_PAIRS_A_PASS = 12  # getting a person ready to be screened costs as much as listing this many
_FEWEST_FOR_A_CUTOFF = 2048  # free people
_SAMPLED_DEPTH, _LENGTH_WITH_CUTOFF = 2, 12  # for each of a person's places
_RECALL_DEPTH = 10  # the target of pruning is for this many of each list, which settle most pairs
_STALLED = 1 / 8  # of the free places: a pruned sweep that fills fewer is the last
_NOBODY, _RUN_OUT = -1, -2  # in place of a candidate: none exists, or the list ended too soon
_SPARE_ENTRIES = 1 << 19
_SAMPLED_ROWS, _FEWEST_SAMPLED_COLS = 128, 4096  # for `usual_cutoff`
_SMALL_SAMPLE = 192  # people who are all scored with one another, to choose or check a cutoff
_CROWDED = 1 / 16  # of all pairs: a cutoff with more above it is too low for a screen
_SHORT, _LEFT_OVER = 0.2, 0.3  # the shares below `usual_cutoff` and below `cutoff_among`


class StableMatching(NamedTuple):
    pairs: NDArray[np.int32]  # [pair, 2]
    had_candidates: NDArray[np.bool_]  # who was seen to have an eligible candidate
    pruning: PruningReport


def stable_matching(
    executor: Executor, pool: Pool, capacity: NDArray[np.int32] | None = None, k: int = LIST_LENGTH
) -> StableMatching:
    """A person is free until they have as many partners as their `capacity`, by default one."""
    room = np.ones(len(pool), np.int32) if capacity is None else capacity.copy()
    search = _GreedySearch(executor, pool, room, k)
    search.run()
    return StableMatching(search.pairs, search.listed, search.pruning)


class _GreedySearch:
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
                self._renew_most_wanted(allowance, blocker, with_cutoff=made > 0)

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
            self._renew(free, None, *self._length_and_cutoff())

    def _length_and_cutoff(self) -> tuple[int, float | None]:
        """For renewing all lists. A cutoff spares work only where the model has a screen."""
        executor, pool, viable = (
            self.executor,
            self._unmet(),
            self.free[self.pool.viable[self.free]],
        )
        if len(viable) < _FEWEST_FOR_A_CUTOFF or pool.cached or not pool.screens:
            return self.k, None
        places = max(1, int(np.median(self.room[viable])))
        k = min(_LENGTH_WITH_CUTOFF * places, self.k)
        cutoff = usual_cutoff(executor, pool, viable, min(_SAMPLED_DEPTH * places, k))
        return self.k if cutoff is None else k, cutoff

    def _renew_most_wanted(self, most: int, blocker: int, with_cutoff: bool) -> None:
        """Renew the lists of the `most` people who score highest on the lists of others.

        The new lists are long enough for these people to find one another on them. The `blocker`
        from `settle` is always among them, which keeps the rows scanned in all to O(N). One list
        that runs out stops all who wait for its owner, so nearly empty ones are renewed too.
        After a round that settled nobody there is no cutoff, since it may have been in the way.
        """
        left, offer = np.zeros_like(self.room), np.full(len(self.room), -np.inf, np.float32)
        survey_lists(self.queues, self.room, left, offer)
        offer[blocker], k = np.inf, max(self.k, self._batch() ** 2 // most)
        rows = self.free[(left[self.free] <= k // 4) & ~self.queues.complete[self.free]]
        rows = rows[np.lexsort((-self._popularity[rows], -offer[rows]))[:most]]
        cols = self.free[np.argsort(-self._popularity[self.free])]
        cutoff = cutoff_among(self._unmet(), rows, self.room) if with_cutoff else None
        self._renew(rows, cols, k, cutoff)

    def _batch(self) -> int:
        """How many lists to renew at a time, to balance the two costs of a batch.

        Those are one pass over the free people, and list entries in the square of its size.
        """
        return max(_FEWEST_SCANNED, math.isqrt(_PAIRS_A_PASS * len(self.free)))

    def _renew(
        self,
        rows: NDArray[np.int32],
        cols: NDArray[np.int32] | None,
        k: int,
        cutoff: float | None = None,
    ) -> None:
        executor, pool = self.executor, self._unmet()
        if cutoff is None:
            lists = best_candidates(executor, pool, rows, cols, k, 2 * k * (k > self.k))
            self._take(lists, lists.length < k)
        else:
            self._take(candidates_above(executor, pool, rows, cols, k, cutoff), ~pool.viable[rows])

    def _take(self, lists: TopK, complete: NDArray[np.bool_]) -> None:
        self.queues = renewed(self.queues, lists, self.free, self.k)
        self.queues.complete[lists.owner] = complete
        self.listed[lists.owner] |= lists.length > 0

    def _unmet(self) -> Pool:
        """The pool less the pairs already made, so that two with room are not paired twice."""
        pool, made = self.pool, self.pairs[(self.room[self.pairs] > 0).all(axis=1)]
        return pool.with_rules([*pool.rules, Exclusions(made)]) if len(made) else pool

    @cached_property
    def _popularity(self) -> NDArray[np.float64]:
        """Each person's total score with a few others: a guess at who will be taken first."""
        shared = self.pool, self.pool.shuffled(self.free)[:LANES], self.free
        popularity = np.zeros(len(self.pool))
        (popularity[self.free],) = self.executor.by_rows(shared, _total_scores, len(self.free))
        return popularity


def _total_scores(part: slice, shared: tuple[Pool, People, People]) -> list[NDArray[np.float32]]:
    pool, (sample, people) = windowed(shared[0], shared[1], shared[2][part])
    tiles = np.array_split(people, -(-len(people) // TILE))
    blocks = (pool.scorer.block(sample, some)[: len(sample), : len(some)] for some in tiles)
    return [np.concatenate([np.nansum(scores, axis=0) for scores in blocks])]


# Best-K lists as queues, and the pairs that they settle.


class Queues(NamedTuple):
    """Everyone's list, end to end. A person's candidates who may be free are at start:end."""

    candidates: NDArray[np.int32]
    scores: NDArray[np.float32]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    complete: NDArray[np.bool_]  # whether the list held all of the person's candidates

    @classmethod
    def empty(cls, people: int) -> "Queues":
        start, end = np.zeros((2, people), np.int64)
        return cls(
            np.empty(0, np.int32), np.empty(0, np.float32), start, end, np.zeros(people, bool)
        )


@hot
def survey_lists(
    queues: Queues, room: NDArray[np.int32], left: NDArray[np.int32], offer: NDArray[np.float32]
) -> None:
    """Fill in how many free people are `left` on each list, and each one's best `offer` on any."""
    for person in range(len(room)):
        for entry in range(queues.start[person], queues.end[person] * (room[person] > 0)):
            other = queues.candidates[entry]
            if room[other]:
                left[person] += 1
                offer[other] = max(offer[other], queues.scores[entry])


def renewed(queues: Queues, lists: TopK, free: NDArray[np.int32], k: int) -> Queues:
    """The queues of the free people, with new `lists`. Old ones are cut to `k` if too large."""
    queues.end[lists.owner] = queues.start[lists.owner]
    lengths = queues.end[free] - queues.start[free]
    keep = k if lengths.sum() > 4 * k * len(free) + _SPARE_ENTRIES else len(queues.end)
    size = lengths.clip(max=keep).sum() + lists.length.sum()
    new = queues._replace(candidates=np.empty(size, np.int32), scores=np.empty(size, np.float32))
    _move(queues, lists, free, keep, new)
    return new


@hot
def _move(old: Queues, lists: TopK, free: NDArray[np.int32], k: int, new: Queues) -> None:
    used = 0
    for person in free:
        first, left = old.start[person], old.end[person] - old.start[person]
        new.complete[person] &= left <= k
        used = _put(new, person, old.candidates[first:], old.scores[first:], min(left, k), used)
    for row, person in enumerate(lists.owner):
        used = _put(new, person, lists.candidate[row], lists.score[row], lists.length[row], used)


@inline
def _put(
    queues: Queues,
    person: int,
    candidates: NDArray[np.int32],
    scores: NDArray[np.float32],
    length: int,
    at: int,
) -> int:
    for place in range(length):
        queues.candidates[at + place], queues.scores[at + place] = candidates[place], scores[place]
    queues.start[person], queues.end[person] = at, at + length
    return at + length


@inline
def _best_free(queues: Queues, room: NDArray[np.int32], person: int) -> int:
    while queues.start[person] < queues.end[person]:
        candidate = queues.candidates[queues.start[person]]
        if room[candidate]:
            return candidate
        queues.start[person] += 1
    return _NOBODY if queues.complete[person] else _RUN_OUT


@hot
def settle(
    queues: Queues,
    room: NDArray[np.int32],
    free: NDArray[np.int32],
    stack: NDArray[np.int32],
    stuck: NDArray[np.bool_],
    pairs: NDArray[np.int32],
) -> tuple[int, int]:
    """Follow best-free-candidate links and pair those who point at each other.

    The pairs along a chain only get better, so it never returns to an earlier person. It is stuck
    when it reaches a list that has run out. Returns the number of pairs, and the *blocker*: the
    owner of the first such list.
    """
    made, blocker = 0, _NOBODY
    for first in free:
        depth = 0
        while depth or (room[first] and not stuck[first]):
            stack[0], depth = first, max(depth, 1)
            person = stack[depth - 1]
            best = _best_free(queues, room, person)
            if best == _NOBODY:
                room[person] = 0
                depth -= 1
            elif best == _RUN_OUT or stuck[best]:
                blocker = person if blocker == _NOBODY else blocker
                for link in stack[:depth]:
                    stuck[link] = True
                depth = 0
            elif depth > 1 and best == stack[depth - 2]:
                pairs[made, 0], pairs[made, 1] = person, best
                for partner in pairs[made]:
                    room[partner] -= 1
                    queues.start[partner] += 1
                made, depth = made + 1, depth - 2
            else:
                stack[depth] = best
                depth += 1
    for person in free:  # a stuck person's candidate may have been taken since
        _best_free(queues, room, person)
    return made, blocker


# Lists that stop at a cutoff, which are much quicker to make.
#
# A screen works only under high thresholds. Plain lists start from none, and the thresholds of
# people who suit nobody never rise far. A cutoff is one score that serves as everyone's threshold
# from the first tile. What lies above it is still the start of each person's list, so a cutoff
# changes the speed and never a matching.


def usual_cutoff(
    executor: Executor, pool: Pool, people: NDArray[np.int32], depth: int
) -> float | None:
    """A score that most of these people exceed with `depth` others in a sample; None if none is."""
    people = pool.shuffled(people)
    cols = people[-max(_FEWEST_SAMPLED_COLS, len(people) // 4) :]
    lists = exact_candidates(executor, pool, people[:_SAMPLED_ROWS], cols, depth)
    return _just_below(np.where(lists.length == depth, lists.score[:, -1], -np.inf), _SHORT)


def cutoff_among(pool: Pool, people: NDArray[np.int32], room: NDArray[np.int32]) -> float | None:
    """A score that most pairs would exceed if these few people were matched among themselves."""
    people = pool.shuffled(people)[:_SMALL_SAMPLE]
    row, col = np.triu_indices(len(people), 1)
    scores = pool.scorer.block(people, people)[row, col]
    edges = Edges(people[row], people[col], scores.astype(float)).of(scores > pool.least_score)
    edges = edges.of(pool.allows(edges.a, edges.b))
    taken = edges.weight[greedy_pairs(edges, room, pool.keys)]
    return _just_below(taken.astype(np.float32), _LEFT_OVER)


def _just_below(scores: NDArray[np.float32], share: float) -> float | None:
    score = np.sort(scores)[int(share * len(scores))] if len(scores) else -np.inf
    return float(np.nextafter(score, -np.inf)) if np.isfinite(score) else None


def candidates_above(
    executor: Executor,
    pool: Pool,
    rows: NDArray[np.int32],
    cols: NDArray[np.int32] | None,
    k: int,
    cutoff: float,
) -> TopK:
    """As `best_candidates`, of those who score above the `cutoff`."""
    cut = pool.with_scorer(pool.scorer, cutoff)
    if cols is None and _share_above(cut, rows) > _CROWDED:
        # The cutoff is too low to start from, so the sweep must begin with small tiles as usual.
        return exact_candidates(executor, cut, rows, None, k)
    start = cut.lowest_thresholds(len(rows))
    return exact_candidates(executor, pool, rows, cols, k, start=start)


def _share_above(pool: Pool, people: NDArray[np.int32]) -> float:
    some = pool.shuffled(people)[:_SMALL_SAMPLE]
    return float(
        np.mean(pool.scorer.block(some, some)[: len(some), : len(some)] > pool.least_score)
    )
