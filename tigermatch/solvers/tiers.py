"""Tiers of candidates who are too close to tell apart, and the mutual boost (Alam, 4.5.3)."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import Lists, sort_best_first
from tigermatch.kernels.jit import hot
from tigermatch.kernels.order import Bars, Hits, Side, sift_block, sift_pairs, ties
from tigermatch.models.scorer import Scorer
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.progress import note
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.pool import Known, Pool

# Top tiers lengthen with the cohort: at 100,000 synthetic people, 256 entries hold those of 97%.
_SHORTEST, _LONGEST, _PEOPLE_AN_ENTRY = 96, 256, 384
_MOST_ENTRIES = 1 << 26
_ROWS_A_TASK = 2048
_FEW_PEOPLE = 3000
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
        if places[k] == 0 or first[1] - score > tau * (first[2] + radii[k]):
            first[0], first[1], first[2] = first[0] + 1, score, radii[k]
        out[rows[k], places[k]] = first[0]


def with_mutual_boost(engine: Engine, pool: Pool, factor: float, top: int, tau: float) -> Pool:
    """The pool in which a pair in each other's `top` tiers scores `factor` times as much.

    Someone's top tiers are the start of their list, so one bar a person says who is in them.
    """
    everyone, bars = pool.everyone(), pool.lowest_bars(len(pool))

    def set_bars(lists: Lists, length: int) -> NDArray[np.int32]:
        """Gives the people whose top tiers may go on past the end of their list."""
        parts = np.array_split(np.arange(len(lists.owner)), 1 + len(lists.owner) // _ROWS_A_TASK)
        tasks = (partial(_inside, lists.of(part), tau, top) for part in parts)
        inside = np.concatenate([*engine.in_order(pool, tasks)])
        closed = np.flatnonzero(inside < lists.length)
        owner, last = lists.owner[closed], inside[closed] - 1
        bars.score[owner] = lists.score[closed, last]
        bars.tie[owner] = ties(pool.keys[owner], pool.keys[lists.candidate[closed, last]])
        return lists.owner[inside == length]

    first = min(len(pool) // _PEOPLE_AN_ENTRY, _LONGEST, _MOST_ENTRIES // len(pool))
    length = first = max(first, _SHORTEST)
    lists = best_candidates(engine, pool, everyone, None, length)
    unfinished = set_bars(lists, length)
    if 2 * len(unfinished) > len(pool) > _FEW_PEOPLE:
        note(f"{len(unfinished):,} people have very long top tiers. `mutual_boost = 1` is quicker.")
    while len(unfinished):
        length *= 8
        parts = np.array_split(unfinished, 1 + len(unfinished) * length // _ENTRIES_AT_A_TIME)
        longer = (best_candidates(engine, pool, part, everyone, length) for part in parts)
        unfinished = np.concatenate([set_bars(part, length) for part in longer])

    scorer = _Boosted(pool, bars, factor)
    boosted = pool.with_scorer(scorer, pool.min_score)
    # Nobody off a list can now score more than its last entry, times the factor if that is
    # within the owner's top tiers. The entries above that spare the next sweep.
    complete = lists.length < first
    last = np.where(complete, np.float32(0), lists.score[:, -1])
    unseen = np.where(last >= bars.score, last * scorer.factor, last)
    unseen[complete] = -np.inf
    parts = np.array_split(everyone, 1 + len(pool) // _ROWS_A_TASK)
    tasks = (partial(_boosted_start, lists.of(part), unseen[part]) for part in parts)
    known = Lists(*map(np.concatenate, zip(*engine.in_order(boosted, tasks), strict=True)))
    boosted.known = Known(known, complete & (known.length == lists.length))
    return boosted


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


class _Boosted(Scorer):
    has_radius = True

    def __init__(self, pool: Pool, bars: Bars, factor: float) -> None:
        self._pool, self.factor = pool, np.float32(factor)
        self._everyone = Side(pool.everyone(), pool.keys, bars)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        scores, room = self._pool.scorer.block(rows, cols), Hits.room(len(rows) * len(cols))
        sides = self._everyone.of(rows), self._everyone.of(cols)
        row, col, _ = room.of(slice(sift_block(scores, *sides, True, False, room)))
        allowed = self._pool.allows(rows[row], cols[col])
        scores[row[allowed], col[allowed]] *= self.factor
        return scores

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self.boost(a, b, self._pool.scorer.pairs(a, b))

    def boost(
        self, a: NDArray[np.int32], b: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        bars = self._everyone.bars.score
        near = np.flatnonzero((scores >= bars[a]) & (scores >= bars[b]))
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
