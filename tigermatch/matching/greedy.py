"""The stable matching under one symmetric score, exact over all pairs in O(N·K) memory.

With one order of pairs there is one stable matching: take pairs from the best down. Two free
people who are each other's best free candidate are such a pair, whatever else happens. The first
free person on a best-K list is its owner's best free candidate, so lists settle pairs until they
run out, and the sweep then makes new ones among those who are left. Where everyone wants the same
few, `guesses` settles pairs without lists.

Pruned lists give the stable matching of the pairs that were scored. They agree with one another
only when one sweep made them all, so a pruned matching renews all of its lists at a time.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.vectors import LANES
from tigermatch.matching.guesses import FEWEST_PAIRS, certain_pairs, guessed_pairs, likely_pairs
from tigermatch.matching.queues import Queues, renewed, settle, surveyed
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
_ENTRIES_A_PLACE = 4  # of a list whose owner has many places
_RECALL_DEPTH = 10  # the target of pruning is for this many of each list, which settle most pairs
_STALLED = 1 / 8  # of the free places: a pruned sweep that fills fewer is the last
_SPARE_PLACES = 1 << 21  # lists may be made for this many places before any of them is filled
_SAMPLED_ROWS, _FEWEST_SAMPLED_COLS = 128, 4096  # for `usual_cutoff`
_SMALL_SAMPLE = 192  # people who are all scored with one another, to choose or check a cutoff
_CROWDED = 1 / 16  # of all pairs: a cutoff with more above it is too low for a screen
_SHORT = 0.2  # the share of people whose sampled lists end below `usual_cutoff`
_SAME_FEW = 1 / 4  # of the entries of sampled lists: with fewer people on them, all want the same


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
    return StableMatching(np.vstack(search.pairs), search.listed, search.pruning)


class _GreedySearch:
    def __init__(self, executor: Executor, pool: Pool, room: NDArray[np.int32], k: int) -> None:
        self.executor, self.pool, self.room, self.k = executor, pool, room, k
        self.free, self.queues = pool.everyone(), Queues.empty(len(pool))
        self.unfilled = np.empty((0, 2), np.int32)  # the pairs of two people who both have room
        self.pairs, self.listed = [self.unfilled], np.zeros(len(pool), bool)
        self.capacity, self.pruning = room.copy(), NO_PRUNING
        self.batches, self.next_guess = 0, 0  # batches of the most wanted so far, and when to guess

    def run(self) -> None:
        self._renew_all()
        while True:
            before, places = len(self.free), self._usual_places()
            made, blocker = self._settle()
            if not len(free := self.free):
                return
            run_out = self._running_out()
            # Where everyone wants the same few, new lists for all would settle only those few. So
            # no more rows are scanned than people were just settled.
            allowance = max(self._batch(), before - len(free), 2 * made // places)
            pruned = bool(self.pool.prune)
            if pruned and 2 * made < _STALLED * (2 * made + self.room.sum()):
                self.pruning += stay_exact(f"the {len(free):,} people still free want the same few")
                self.pool = self.pool.exact()
            if pruned or 2 * min(allowance, len(run_out)) >= len(free):
                self._renew_all()
            elif allowance >= len(run_out):
                self._renew_each(run_out, free, self.k)
            elif not self._settle_by_guesses():
                self._renew_most_wanted(allowance, blocker, with_cutoff=made > 0)

    def _settle(self) -> tuple[int, int]:
        free, new = self.free, np.empty((len(self.queues.candidates) // 2, 2), np.int32)
        stack, (chained, stuck) = np.empty_like(free), np.zeros((2, len(self.pool)), bool)
        made, blocker = settle(self.queues, self.room, free, stack, chained, stuck, new)
        self._add(new[:made])
        return made, blocker

    def _add(self, pairs: NDArray[np.int32]) -> None:
        self.pairs.append(pairs.copy())
        unfilled, has_room = np.vstack([self.unfilled, pairs]), self.room > 0
        self.unfilled = unfilled[has_room[unfilled[:, 0]] & has_room[unfilled[:, 1]]]
        self.free = self.free[has_room[self.free]]

    def _running_out(self) -> NDArray[np.int32]:
        """The free people whose lists are too short for their places.

        One list that runs out stops all who wait for its owner, so none is left to do so by turns.
        """
        free, queues = self.free, self.queues
        if self.room[free].max() == 1:
            return free[queues.start[free] == queues.end[free]]
        left, _ = surveyed(queues, self.room)
        return free[(left[free] < self._places(free)) & ~queues.complete[free]]

    def _settle_by_guesses(self) -> bool:
        """Guess ever more pairs while most prove right. Returns whether any guess was that good.

        A failure costs as much as a batch of lists, so each doubles the wait for the next try.
        """
        good, wanted = False, 1
        while self.batches >= self.next_guess and len(self.free) >= _FEWEST_FOR_A_CUTOFF:
            pool, free = self._unmet(self.free), self._by_popularity()
            guess = guessed_pairs(pool, free[pool.viable[free]], self.room, self._batch(), wanted)
            sure = certain_pairs(self.executor, pool, self.free, self.room, guess)
            ends = np.append(sure.a, sure.b)
            np.subtract.at(self.room, ends, 1)
            self.listed[ends] = True
            # Their lists still hold these pairs.
            self.queues.end[ends], self.queues.complete[ends] = self.queues.start[ends], False
            self._add(ends.reshape(2, -1).T)
            if sure.size < FEWEST_PAIRS * self._batch():
                self.next_guess = 2 * self.batches + 1
            else:
                good, wanted = True, 2 * sure.size
        return good

    def _renew_all(self) -> None:
        pool, k = self._unmet(self.free), self.k
        lists, pruning = pruned_candidates(self.executor, pool, self.free, None, k, _RECALL_DEPTH)
        self.pruning += pruning
        if lists:
            self._take(lists, lists.length < k)
            return
        self.pool = self.pool.exact()
        sample = self._sampled_lists()
        if sample and _hold_the_same_few(sample) and self._settle_by_guesses():
            sample = self._sampled_lists()
        places = self._usual_places()
        k, cutoff = self._length(places), None
        # A cutoff spares work only where the model has a screen.
        if sample and self.pool.screen and (cutoff := usual_cutoff(sample)) is not None:
            k = min(_LENGTH_WITH_CUTOFF * places, k)
        if len(self.free):
            self._renew(self.free, None, k, cutoff)

    def _sampled_lists(self) -> TopK | None:
        """Short lists of a few free people among some others; None if it is not worth sampling."""
        people, places = self.free[self.pool.viable[self.free]], self._usual_places()
        if len(people) < _FEWEST_FOR_A_CUTOFF or self.pool.cached:
            return None
        people = self.pool.shuffled(people)
        rows, cols = people[:_SAMPLED_ROWS], people[-max(_FEWEST_SAMPLED_COLS, len(people) // 4) :]
        depth = min(_SAMPLED_DEPTH * places, self._length(places))
        return exact_candidates(self.executor, self._unmet(rows), rows, cols, depth)

    def _places(self, people: NDArray[np.int32]) -> NDArray[np.int64]:
        """How many more partners each one's list should be long enough for.

        A large capacity may never be filled. So beyond an equal share of some spare memory, lists
        grow with the partners that their owners have found.
        """
        room = self.room[people].astype(np.int64)
        share = _SPARE_PLACES // max(1, int(np.count_nonzero(room > self.k)))
        return room.clip(max=np.maximum(max(share, self.k), 2 * (self.capacity[people] - room)))

    def _usual_places(self) -> int:
        viable = self.free[self.pool.viable[self.free]]
        return max(1, int(np.median(self._places(viable)))) if len(viable) else 1

    def _length(self, places: int) -> int:
        """Of a list for so many places, since some of the candidates will be taken by others."""
        return max(self.k, _ENTRIES_A_PLACE * places)

    def _renew_most_wanted(self, most: int, blocker: int, with_cutoff: bool) -> None:
        """Renew the lists of the `most` people who score highest on the lists of others.

        The new lists are long enough for these people to find one another on them. The `blocker`
        from `settle` is always among them, which keeps the rows scanned in all to O(N). One list
        that runs out stops all who wait for its owner, so nearly empty ones are renewed too.
        After a round that settled nobody there is no cutoff, since it may have been in the way.
        """
        (left, offer), free = surveyed(self.queues, self.room), self.free
        offer[blocker], k = np.inf, max(self.k, self._batch() ** 2 // most)
        short = left[free] <= np.maximum(k // 4, self._places(free) - 1)
        rows = free[short & ~self.queues.complete[free]]
        rows = rows[np.lexsort((-self._popularity[rows], -offer[rows]))[:most]]
        cutoff = cutoff_among(self._unmet(rows), rows, self.room) if with_cutoff else None
        self._renew_each(rows, self._by_popularity(), k, cutoff)
        self.batches += 1

    def _by_popularity(self) -> NDArray[np.int32]:
        return self.free[np.argsort(-self._popularity[self.free])]

    def _batch(self) -> int:
        """How many lists to renew at a time, to balance the two costs of a batch.

        Those are one pass over the free people, and list entries in the square of its size.
        """
        return max(_FEWEST_SCANNED, math.isqrt(_PAIRS_A_PASS * len(self.free)))

    def _renew_each(
        self, rows: NDArray[np.int32], cols: NDArray[np.int32], k: int, cutoff: float | None = None
    ) -> None:
        """With lists of `k`, or longer for many places. Rows of about one length share a sweep."""
        lengths = np.maximum(k, _ENTRIES_A_PLACE * self._places(rows))
        scale = np.ceil(np.log2(lengths / k) / 2)
        for alike in (scale == each for each in np.unique(scale)):
            self._renew(rows[alike], cols, int(lengths[alike].max()), cutoff)

    def _renew(
        self,
        rows: NDArray[np.int32],
        cols: NDArray[np.int32] | None,
        k: int,
        cutoff: float | None = None,
    ) -> None:
        executor, pool = self.executor, self._unmet(rows)
        if cutoff is None:
            lists = best_candidates(executor, pool, rows, cols, k, 2 * k * (k > self.k))
            self._take(lists, lists.length < k)
        else:
            self._take(candidates_above(executor, pool, rows, cols, k, cutoff), ~pool.viable[rows])

    def _take(self, lists: TopK, complete: NDArray[np.bool_]) -> None:
        usual = np.maximum(self.k, _ENTRIES_A_PLACE * self.room[self.free].astype(np.int64))
        self.queues = renewed(self.queues, lists, self.free, usual)
        self.queues.complete[lists.owner] = complete
        self.listed[lists.owner] |= lists.length > 0

    def _unmet(self, people: NDArray[np.int32]) -> Pool:
        """The pool less these people's pairs so far, so that two with room are not paired twice."""
        pool, asked = self.pool, np.zeros(len(self.pool), bool)
        asked[people] = True
        made = self.unfilled[asked[self.unfilled[:, 0]] | asked[self.unfilled[:, 1]]]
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


# Lists that stop at a cutoff, which are much quicker to make.
#
# A screen works only under high thresholds. Plain lists start from none, and the thresholds of
# people who suit nobody never rise far. A cutoff is one score that serves as everyone's threshold
# from the first tile. What lies above it is still the start of each person's list, so a cutoff
# changes the speed and never a matching.


def usual_cutoff(sample: TopK) -> float | None:
    """A score that the whole of most sampled lists exceeds; None if too many are short."""
    ends = np.where(sample.length == sample.score.shape[1], sample.score[:, -1], -np.inf)
    return _just_below(np.sort(ends)[int(_SHORT * len(ends))])


def _hold_the_same_few(sample: TopK) -> bool:
    _, candidates, _ = sample.entries()
    return len(np.unique(candidates)) < _SAME_FEW * min(len(candidates), _FEWEST_SAMPLED_COLS)


def cutoff_among(pool: Pool, people: NDArray[np.int32], room: NDArray[np.int32]) -> float | None:
    """A score that most pairs would exceed if these few people were matched among themselves."""
    pairs = likely_pairs(pool, pool.shuffled(people)[:_SMALL_SAMPLE], room)
    return _just_below(pairs.weight.min(initial=np.inf))


def _just_below(score: float) -> float | None:
    return float(np.nextafter(np.float32(score), -np.inf)) if np.isfinite(score) else None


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
