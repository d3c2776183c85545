"""Tiers of candidates who are too close to tell apart, and the mutual boost (Alam, 4.5.3)."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.elementary import ONE, ZERO
from tigermatch.kernels.heaps import Lists, sort_best_first
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Bars, tie, ties
from tigermatch.kernels.vectors import LANES
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.solvers.boosted import Boosted
from tigermatch.sweep.finder import TILE
from tigermatch.sweep.long_lists import long_lists
from tigermatch.sweep.pool import Known, Pool
from tigermatch.sweep.scored import ScoredPool
from tigermatch.sweep.tiles import allowed_scores

# Top tiers lengthen with the cohort: at 100,000 synthetic people, 256 entries hold those of 97%.
_SHORTEST, _LONGEST, _PEOPLE_AN_ENTRY = 96, 256, 384
_MOST_ENTRIES = 1 << 26
_ROWS_A_TASK = 2048
_LONG_SCAN = 10**9  # pairs
_ENTRY_COST = 24  # an entry of a list costs about as much as this many pairs of a scan
_ENTRIES_AT_A_TIME = 1 << 22


def tiers(pool: Pool, lists: Lists, tau: float, most: int | None = None) -> NDArray[np.int32]:
    """[row, place]: the tier from 1 of each entry of sorted lists, and 0 past a list's end.

    A candidate joins a tier if their score is within `tau` times the sum of the two radii of its
    first member's. Under a model with no radius, only equal scores share a tier. With `most`,
    the entries from tier `most` + 1 on may be left at 0.
    """
    out = np.zeros(lists.score.shape, np.int32)
    rows, head = np.arange(len(out)), np.zeros((len(out), 3))  # each row's tier, score and radius
    start, width = 0, 8
    while len(rows := rows[lists.length[rows] > start]):
        for part in np.array_split(rows, 1 + len(rows) * width // _ENTRIES_AT_A_TIME):
            row, place = np.nonzero(np.arange(start, start + width) < lists.length[part, None])
            row, place = part[row], start + place
            radii = pool.scorer.radii(lists.owner[row], lists.candidate[row, place])
            _extend(row, place, lists.score, radii, tau, head, out)
        rows = rows[head[rows, 0] <= (most or np.inf)]
        start, width = start + width, max(width, start // 2)
    return out


@inline
def _apart(head: Any, head_radius: Any, score: Any, radius: Any, tau: float) -> bool:
    return bool(np.float64(head) - score > tau * (np.float64(head_radius) + radius))


@hot
def _extend(
    rows: NDArray[np.intp],
    places: NDArray[np.intp],
    scores: NDArray[np.float32],
    radii: NDArray[np.float32],
    tau: float,
    head: NDArray[np.float64],
    out: NDArray[np.int32],
) -> None:
    for k in range(len(rows)):
        first, score = head[rows[k]], scores[rows[k], places[k]]
        if places[k] == 0 or _apart(first[1], first[2], score, radii[k], tau):
            first[0], first[1], first[2] = first[0] + 1, score, radii[k]
        out[rows[k], places[k]] = first[0]


def with_mutual_boost(
    executor: Executor, pool: Pool, factor: float, top: int, tau: float
) -> ScoredPool:
    """The pool in which a pair in each other's `top` tiers scores `factor` times as much.

    Someone's top tiers are the start of their list, so one bar a person says who is in them.
    """
    everyone, bars = pool.everyone(), pool.lowest_bars(len(pool))

    def set_bars(found: Known) -> NDArray[np.int32]:
        """Gives the people whose top tiers may go on past the end of their list."""
        lists = found.lists
        tasks = (partial(_inside, lists.of(part), tau, top) for part in _parts(len(lists.owner)))
        inside = np.concatenate([*executor.in_order(pool, tasks)])
        closed = np.flatnonzero(inside < lists.length)
        owner, last = lists.owner[closed], inside[closed] - 1
        bars.score[owner] = lists.score[closed, last]
        bars.tie[owner] = ties(pool.keys[owner], pool.keys[lists.candidate[closed, last]])
        return lists.owner[(inside == lists.length) & ~found.complete]

    length = min(len(pool) // _PEOPLE_AN_ENTRY, _LONGEST, _MOST_ENTRIES // len(pool))
    length = max(length, _SHORTEST)
    first, pruning = long_lists(executor, pool, everyone, None, length)
    left = set_bars(first)
    while len(left):
        length *= 2 if 8 * len(left) < len(pool) else 6  # each round costs a sweep of those left
        if length * _ENTRY_COST >= len(pool):
            break
        parts = np.array_split(left, 1 + len(left) * length // _ENTRIES_AT_A_TIME)
        left = left[:0]
        for part in parts:
            longer, its_pruning = long_lists(executor, pool, part, everyone, length)
            left, pruning = np.append(left, set_bars(longer)), pruning + its_pruning
    if len(left):
        bars.score[left], bars.tie[left] = _scanned_bars(executor, pool, left, tau, top)
    boosted = pool.with_scorer(Boosted(pool, bars, factor), pool.min_score)
    return ScoredPool(boosted.with_known(_known(executor, boosted, first, bars, factor)), pruning)


def _parts(rows: int) -> list[NDArray[np.intp]]:
    return np.array_split(np.arange(rows), 1 + rows // _ROWS_A_TASK)


def _scanned_bars(
    executor: Executor, pool: Pool, people: NDArray[np.int32], tau: float, top: int
) -> Bars:
    """For those whose top tiers are too long for a list: from their scores with everyone."""
    if len(people) * len(pool) >= _LONG_SCAN:
        note(f"{len(people):,} people have very long top tiers. `mutual_boost = 1` is quicker.")
    size = min(max(4 * _ENTRIES_AT_A_TIME // len(pool) // LANES, 1) * LANES, TILE)
    tasks = (partial(_scan, people[at : at + size], tau, top) for at in range(0, len(people), size))
    return Bars(*map(np.concatenate, zip(*executor.in_order(pool, tasks), strict=True)))


def _scan(rows: NDArray[np.int32], tau: float, top: int, pool: Any) -> Bars:
    viable = np.flatnonzero(pool.viable).astype(np.int32)
    scores, means = np.full((2, len(rows), len(viable)), np.nan, np.float32)
    for at in range(0, len(viable), TILE):
        cols = viable[at : at + TILE]
        if (tile := allowed_scores(pool, rows, cols)) is not None:
            real = slice(len(rows)), slice(len(cols))
            scores[:, at : at + TILE] = tile[real]
            means[:, at : at + TILE] = pool.scorer.of_means().block(rows, cols)[real]
    bars = pool.lowest_bars(len(rows))
    _raise_bars(scores, means, pool.keys[rows], pool.keys[viable], tau, top, bars)
    return bars


@hot
def _raise_bars(
    scores: NDArray[np.float32],
    means: NDArray[np.float32],
    own: NDArray[np.uint64],
    keys: NDArray[np.uint64],
    tau: float,
    top: int,
    bars: Bars,
) -> None:
    """To just above the head of tier `top` + 1. A head is the best of those apart from the last."""
    for row in range(len(scores)):
        head, head_radius = np.float32(np.inf), ZERO
        for tier in range(top + 1):
            best, best_tie, best_radius = bars.score[row], bars.tie[row], -ONE
            for k, score in enumerate(scores[row]):
                radius = max(means[row, k] - score, ZERO)
                if score >= best and _apart(head, head_radius, score, radius, tau):
                    order = tie(own[row], keys[k])
                    if score > best or order >= best_tie:
                        best, best_tie, best_radius = score, order, radius
            if best_radius < 0:
                break
            head, head_radius = best, best_radius
            if tier == top:
                bars.score[row], bars.tie[row] = best, best_tie + np.uint64(1)


def _known(executor: Executor, boosted: Pool, first: Known, bars: Bars, factor: float) -> Known:
    """The start of each list under the boost, which spares the next sweep.

    Nobody off a list can now score more than its last entry, times the factor if that is within
    the owner's top tiers.
    """
    lists, complete = first
    last = lists.score[np.arange(len(lists.owner)), lists.length - 1]
    last[complete] = -np.inf
    unseen = np.where(last >= bars.score, last * np.float32(factor), last)
    tasks = (partial(_boosted_start, lists.of(part), unseen[part]) for part in _parts(len(last)))
    known = Lists(*map(np.concatenate, zip(*executor.in_order(boosted, tasks), strict=True)))
    return Known(known, complete & (known.length == lists.length))


def _inside(lists: Lists, tau: float, top: int, pool: Pool) -> NDArray[np.int64]:
    """How many entries of each list are in its `top` tiers."""
    tier = tiers(pool, lists, tau, top)
    return ((tier > 0) & (tier <= top)).sum(axis=1)


def _boosted_start(lists: Lists, unseen: NDArray[np.float32], pool: Any) -> Lists:
    """The start of these lists under the boost, as far as it is above what is `unseen`."""
    rows, candidates, scores = lists.entries()
    scores = pool.scorer.boost(lists.owner[rows], candidates, scores)
    lists = lists._replace(candidate=lists.candidate.copy(), score=lists.score.copy())
    lists.score[rows, lists.ranks() - 1] = scores
    sort_best_first(lists, pool.keys)
    sure = np.bincount(rows[scores > unseen[rows]], minlength=len(unseen)).clip(max=_SHORTEST)
    kept = lists.candidate[:, :_SHORTEST].copy(), lists.score[:, :_SHORTEST].copy()
    return Lists(lists.owner, *kept, sure.astype(np.int32))
