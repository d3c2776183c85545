"""The mutual boost of `merged`: a pair in each other's top tiers scores more (Alam, 4.5.3)."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.elementary import ONE, ZERO
from tigermatch.kernels.heaps import TopK, sort_best_first
from tigermatch.kernels.jit import hot
from tigermatch.kernels.order import Hits, Side, Thresholds, sift_block, sift_pairs, tie, ties
from tigermatch.kernels.vectors import LANES
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.mapped import gathered
from tigermatch.runtime.progress import note
from tigermatch.sweep.blocks import windowed
from tigermatch.sweep.driver import best_candidates, exact_candidates
from tigermatch.sweep.forecast import announce_if_long
from tigermatch.sweep.pool import CachedTopK, Pool
from tigermatch.sweep.pruning import likely_candidates
from tigermatch.sweep.recall import NO_PRUNING, PruningReport
from tigermatch.sweep.scored import ScoredPool
from tigermatch.sweep.scorer import Scorer, Screen
from tigermatch.sweep.tiers import ENTRIES_AT_A_TIME, tier_apart, tiers
from tigermatch.sweep.tiles import TILE, scan_rows

# Top tiers lengthen with the cohort: at 100,000 synthetic people, 256 entries hold those of 97%.
_SHORTEST, _LONGEST, _PEOPLE_AN_ENTRY = 96, 256, 384
_MOST_ENTRIES = 1 << 26
_ROWS_A_TASK = 2048
_BOOSTED_AT_A_TIME = 1 << 16  # entries
_LONG_SCAN = 10**9  # pairs
_ENTRY_COST = 24  # an entry of a list costs about as much as this many pairs of a scan
_PILOT = 8  # entries of a list in the sample


def with_mutual_boost(
    executor: Executor, pool: Pool, factor: float, top: int, tau: float
) -> ScoredPool:
    """The pool in which a pair in each other's `top` tiers scores `factor` times as much.

    Someone's top tiers are the start of their list, so one threshold says who is in them.
    """
    everyone, thresholds = pool.everyone(), pool.lowest_thresholds(len(pool))

    def set_thresholds(found: CachedTopK) -> NDArray[np.int32]:
        """Set those that the lists decide. Return the people who need a longer list."""
        lists = found.lists
        tasks = (
            partial(_entries_in_top_tiers, part, tau, top) for part in _parts(len(lists.owner))
        )
        inside = np.concatenate([*executor.in_order((pool, lists), tasks)])
        closed = np.flatnonzero(inside < lists.length)
        owner, last = lists.owner[closed], inside[closed] - 1
        thresholds.score[owner] = lists.score[closed, last]
        thresholds.tie[owner] = ties(pool.keys[owner], pool.keys[lists.candidate[closed, last]])
        return lists.owner[(inside == lists.length) & ~found.complete]

    length = min(len(pool) // _PEOPLE_AN_ENTRY, _LONGEST, _MOST_ENTRIES // len(pool))
    length = max(length, _SHORTEST)
    announce_if_long(executor, pool, length)
    first, pruning = long_lists(executor, pool, everyone, None, length)
    left = set_thresholds(first)
    while len(left):
        length *= 2 if 8 * len(left) < len(pool) else 6  # each round costs a sweep of those left
        if length * _ENTRY_COST >= len(pool):
            break
        parts = np.array_split(left, 1 + len(left) * length // ENTRIES_AT_A_TIME)
        left = left[:0]
        for part in parts:
            longer, its_pruning = long_lists(executor, pool, part, everyone, length)
            left, pruning = np.append(left, set_thresholds(longer)), pruning + its_pruning
    if len(left):
        thresholds.score[left], thresholds.tie[left] = _scanned_thresholds(
            executor, pool, left, tau, top
        )
    boosted = pool.with_scorer(Boosted(pool, thresholds, factor), pool.min_score)
    return ScoredPool(
        boosted.with_cached(_cached_lists(executor, boosted, first, thresholds, factor)), pruning
    )


def _parts(rows: int) -> list[slice]:
    return [slice(start, start + _ROWS_A_TASK) for start in range(0, rows, _ROWS_A_TASK)]


def _scanned_thresholds(
    executor: Executor, pool: Any, people: NDArray[np.int32], tau: float, top: int
) -> Thresholds:
    """For those whose top tiers are too long for a list: from their scores with everyone."""
    if len(people) * len(pool) >= _LONG_SCAN:
        note(f"{len(people):,} people have very long top tiers. `mutual_boost = 1` is quicker.")
    size = min(max(4 * ENTRIES_AT_A_TIME // len(pool) // LANES, 1) * LANES, TILE)
    tasks = (
        partial(_thresholds_from_scan, people[at : at + size], tau, top)
        for at in range(0, len(people), size)
    )
    pools = pool, Pool(pool.scorer.of_means(), [], pool.keys, None)
    return Thresholds(*map(np.concatenate, zip(*executor.in_order(pools, tasks), strict=True)))


def _thresholds_from_scan(
    rows: NDArray[np.int32], tau: float, top: int, pools: tuple[Pool, Pool]
) -> Thresholds:
    pool = pools[0]
    viable = pool.everyone()[pool.viable]
    scores, means = (scan_rows(each, rows, viable) for each in pools)
    thresholds = pool.lowest_thresholds(len(rows))
    _raise_thresholds(scores, means, pool.keys[rows], pool.keys[viable], tau, top, thresholds)
    return thresholds


@hot
def _raise_thresholds(
    scores: NDArray[np.float32],
    means: NDArray[np.float32],
    own: NDArray[np.uint64],
    keys: NDArray[np.uint64],
    tau: float,
    top: int,
    thresholds: Thresholds,
) -> None:
    """Raise each row's threshold to just above the head of tier `top` + 1.

    A tier's head is its best member: the best candidate too far below the previous head to share
    that tier. A pair's radius is its mean less its score.
    """
    for row in range(len(scores)):
        head, head_radius = np.float32(np.inf), ZERO
        for tier in range(top + 1):
            best, best_tie, best_radius = thresholds.score[row], thresholds.tie[row], -ONE
            for k, score in enumerate(scores[row]):
                radius = max(means[row, k] - score, ZERO)
                if score >= best and tier_apart(head, head_radius, score, radius, tau):
                    order = tie(own[row], keys[k])
                    if score > best or order >= best_tie:
                        best, best_tie, best_radius = score, order, radius
            if best_radius < 0:
                break
            head, head_radius = best, best_radius
            if tier == top:
                thresholds.score[row], thresholds.tie[row] = best, best_tie + np.uint64(1)


def _cached_lists(
    executor: Executor, boosted: Pool, first: CachedTopK, thresholds: Thresholds, factor: float
) -> CachedTopK:
    """The start of each list under the boost, which spares the next sweep.

    Nobody off a list can now score more than its last entry, times the factor if that is within
    the owner's top tiers.
    """
    lists, complete = (
        first.lists.first(_SHORTEST),
        first.complete & (first.lists.length <= _SHORTEST),
    )
    last = lists.score[np.arange(len(lists.owner)), lists.length - 1]
    last[complete] = -np.inf
    unseen = np.where(last >= thresholds.score, last * np.float32(factor), last)
    tasks = (partial(_boosted_start, part) for part in _parts(len(last)))
    starts = executor.in_order((boosted, lists, unseen), tasks)
    known = TopK(*map(np.concatenate, zip(*starts, strict=True)))
    return CachedTopK(known, complete & (known.length == lists.length))


def _entries_in_top_tiers(
    part: slice, tau: float, top: int, shared: tuple[Pool, TopK]
) -> NDArray[np.int64]:
    """How many entries of each list are in its `top` tiers."""
    pool, lists = shared
    tier = tiers(pool, lists.of(part), tau, top)
    return ((tier > 0) & (tier <= top)).sum(axis=1)


def _boosted_start(part: slice, shared: tuple[Pool, TopK, NDArray[np.float32]]) -> TopK:
    """These lists under the boost, cut at `unseen`: the most that anyone off a list can score."""
    pool, lists, unseen = shared[0], shared[1].of(part), shared[2][part]
    rows, candidates, scores = lists.entries()
    for at in range(0, len(rows), _BOOSTED_AT_A_TIME):
        some = slice(at, at + _BOOSTED_AT_A_TIME)
        near, (a, b) = windowed(pool, lists.owner[rows[some]], candidates[some])
        assert isinstance(near.scorer, Boosted)
        scores[some] = near.scorer.boost(a, b, scores[some])
    lists = lists._replace(candidate=lists.candidate.copy(), score=lists.score.copy())
    lists.score[rows, lists.ranks() - 1] = scores
    sort_best_first(lists, pool.keys)
    sure = np.bincount(rows[scores > unseen[rows]], minlength=len(unseen))
    return lists._replace(length=sure.astype(np.int32))


# The scores of `merged` after its mutual boost.


class Boosted(Scorer):
    """An allowed pair that reaches both people's `thresholds` scores `factor` times as much."""

    has_radius = True

    def __init__(self, pool: Pool, thresholds: Thresholds, factor: float) -> None:
        self._pool, self.factor = pool, np.float32(factor)
        self.thinnest_screened = pool.scorer.thinnest_screened
        self.screen_applies_vetoes = pool.scorer.screen_applies_vetoes
        self._everyone = Side(pool.everyone(), pool.keys, thresholds)

    @property
    def unboosted(self) -> Scorer:
        return self._pool.scorer

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        scores, room = self._pool.scorer.block(rows, cols), Hits.room(len(rows) * len(cols))
        sides = self._everyone.of(rows), self._everyone.of(cols)
        row, col, raw = room.of(slice(sift_block(scores, *sides, True, False, room)))
        places = row * np.int64(scores.shape[1]) + col
        if 16 * len(row) < scores.size:
            factors = np.where(self._pool.allows(rows[row], cols[col]), self.factor, 1)
        else:  # it is quicker to strike the whole block
            factors = np.full_like(scores, self.factor)
            for rule in self._pool.rules:
                rule.strike(rows, cols, factors)
            factors = np.fmax(factors, 1).take(places)
        scores.put(places, raw * factors)
        return scores

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self.boost(a, b, self._pool.scorer.pairs(a, b))

    def boost(
        self, a: NDArray[np.int32], b: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        thresholds = self._everyone.thresholds.score
        near = np.flatnonzero((scores >= thresholds[a]) & (scores >= thresholds[b]))
        near = near[self._pool.allows(a[near], b[near])]
        places = np.arange(len(near), dtype=np.int32)
        hits = Hits(places, places.copy(), scores[near])
        count = sift_pairs(hits, self._everyone.of(a[near]), self._everyone.of(b[near]), True)
        scores[near[hits.row[:count]]] *= self.factor
        return scores

    def ceilings(self) -> NDArray[np.float64]:
        return self._pool.scorer.ceilings() * self.factor

    def directional(self) -> Scorer:
        return self._pool.scorer.directional()

    def radii(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._pool.scorer.radii(a, b)

    def screen(self, vetoes: bool) -> Screen | None:
        screen = self._pool.scorer.screen(vetoes)
        return screen and _BoostedScreen(screen, self._everyone.thresholds.score, self.factor)

    def among(self, people: NDArray[np.int32]) -> Scorer:
        thresholds = Thresholds(*(gathered(values, people) for values in self._everyone.thresholds))
        return Boosted(self._pool.among(people), thresholds, float(self.factor))


class _BoostedScreen:
    """The model's screen, under thresholds that allow for the boost where it can apply."""

    def __init__(
        self, screen: Screen, boosted_from: NDArray[np.float32], factor: np.float32
    ) -> None:
        self._screen, self._boosted_from, self._factor = screen, boosted_from, factor

    def panel(self, people: NDArray[np.int32]) -> Any:
        return self._screen.panel(people)

    def survivors(
        self, rows: Side, cols: Side, row_panel: Any, col_panel: Any, both: bool, out: Hits
    ) -> int:
        sides = self._lowered(rows), self._lowered(cols)
        return self._screen.survivors(*sides, row_panel, col_panel, both, out)

    def _lowered(self, side: Side) -> Side:
        boosted = np.maximum(side.thresholds.score / self._factor, self._boosted_from[side.people])
        return side._replace(
            thresholds=side.thresholds._replace(score=np.minimum(side.thresholds.score, boosted))
        )


# Long lists of candidates, for callers that need about K entries and not exactly K.
#
# Most of the cost of a long list goes on entries that better ones later push out. So a pilot sweep
# of a sample first estimates each person's K-th best score, and their threshold starts there.


def long_lists(
    executor: Executor, pool: Pool, rows: NDArray[np.int32], cols: NDArray[np.int32] | None, k: int
) -> tuple[CachedTopK, PruningReport]:
    """As `likely_candidates`, but a list that is not complete may end before its `k`-th entry."""
    others = rows if cols is None else cols
    if pool.prune or not 4 * _PILOT <= k <= len(others) // 16:
        lists, pruning = likely_candidates(executor, pool, rows, cols, k)
        return CachedTopK(lists, lists.length < k), pruning
    sample = pool.shuffled(others)[: len(others) * _PILOT // k]
    pilot = best_candidates(executor, pool, rows, sample, _PILOT)
    start, full = pool.lowest_thresholds(len(rows)), pilot.length == _PILOT
    start.score[full] = pilot.score[full, -1]
    start.tie[full] = ties(pool.keys[rows[full]], pool.keys[pilot.candidate[full, -1]])
    lists = exact_candidates(executor, pool, rows, cols, k, start=start)
    return CachedTopK(lists, (lists.length < k) & ~full), NO_PRUNING
