"""The pairs that maximum-weight matching chooses from, given as a table or as a pool."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.jit import hot
from tigermatch.kernels.order import Side, Thresholds, ties
from tigermatch.matching.derived import Surplus
from tigermatch.matching.edges import Edges, components
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import best_candidates, sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import HitReducer, Tally
from tigermatch.sweep.rule import Rule

_MOST_TRIES = 64  # random partners tried for each person
_NO_PAIRS = np.empty((2, 0), np.int32)
_ROUNDING = 2.0**-21  # of a surplus in single precision, as a share of the greatest weight


class Shortlist(NamedTuple):
    """A pair's surplus is its weight less its two prices."""

    edges: Edges  # each person's pairs of greatest surplus
    unseen: NDArray[np.float64]  # for each person, a surplus that no other pair of theirs exceeds


class Graph(Protocol):
    """What `max_weight` asks about the pairs. Only pairs of positive weight belong to a graph."""

    person: NDArray[np.int32]  # the caller's number for each of the graph's people
    keys: NDArray[np.uint64]
    swept: bool  # whether each call costs a sweep

    def shortlist(
        self, prices: NDArray[np.float64], k: int, among: NDArray[np.int32] | None = None
    ) -> Shortlist: ...

    def sample(self, k: int) -> Edges:
        """About `k` pairs of each person, taken at random."""

    def within(self, prices: NDArray[np.float64], slack: float, most: int) -> Edges | None:
        """Every pair with no more than this slack, unless there are over `most`."""

    def components(self, known: Edges) -> NDArray[np.int32]:
        """Each person's connected component. Anyone with a pair has one among those `known`."""


class Renumbered:
    """People in the order of their keys, so that the order of rows decides nothing."""

    def __init__(self, keys: NDArray[np.uint64]) -> None:
        self.person = np.argsort(keys).astype(np.int32)
        self.keys, self._number = keys[self.person], np.argsort(self.person).astype(np.int32)


class TableGraph(Renumbered):
    swept = False

    def __init__(self, edges: Edges, keys: NDArray[np.uint64]) -> None:
        super().__init__(keys)
        a, b, weight = edges.of(edges.weight > 0)
        self._edges = Edges(self._number[a], self._number[b], weight).plus()

    def shortlist(
        self, prices: NDArray[np.float64], k: int, among: NDArray[np.int32] | None = None
    ) -> Shortlist:
        edges = self._edges
        if among is not None:
            edges = edges.of(np.isin(edges.a, among) & np.isin(edges.b, among))
        return shortlist_of(edges, prices, k, self.keys)

    def sample(self, k: int) -> Edges:
        a, b, weight = self._edges
        level = Edges(a, b, np.zeros_like(weight))
        sampled = shortlist_of(level, np.zeros(len(self.keys)), k // 2, self.keys).edges
        return self._edges.between(sampled.a, sampled.b)

    def within(self, prices: NDArray[np.float64], slack: float, most: int) -> Edges | None:
        edges = self._edges.of(self._edges.slack(prices) <= slack)
        return edges if edges.size <= most else None

    def components(self, known: Edges) -> NDArray[np.int32]:
        return components(len(self.keys), self._edges)


def shortlist_of(
    edges: Edges, prices: NDArray[np.float64], k: int, keys: NDArray[np.uint64]
) -> Shortlist:
    slack = edges.slack(prices)
    order = np.lexsort((ties(keys[edges.a], keys[edges.b]), slack))
    edges, kept = edges.of(order), np.zeros(edges.size, bool)
    unseen = np.full(len(prices), -np.inf)
    _keep_least_slack(edges, slack[order], np.full(len(prices), k), kept, unseen)
    return Shortlist(edges.of(kept).plus(), unseen)


@hot
def _keep_least_slack(
    edges: Edges,
    slack: NDArray[np.float64],
    room: NDArray[np.int64],
    kept: NDArray[np.bool_],
    unseen: NDArray[np.float64],
) -> None:
    for k in range(len(slack)):
        for person in (edges.a[k], edges.b[k]):
            room[person] -= 1
            kept[k] |= room[person] >= 0
            if room[person] == -1:
                unseen[person] = -slack[k]


# A pool as a graph. Its pairs are never stored, so each call sweeps them.


class PoolGraph(Renumbered):
    swept = True

    def __init__(self, executor: Executor, pool: Pool) -> None:
        super().__init__(pool.keys)
        self._executor, self._pool = executor, pool

    def shortlist(
        self, prices: NDArray[np.float64], k: int, among: NDArray[np.int32] | None = None
    ) -> Shortlist:
        rows = self.person if among is None else self.person[among]
        lists = best_candidates(self._executor, self._priced(prices, None), rows, None, k)
        edges, unseen = self._listed(lists), np.full(len(prices), -np.inf)
        full = lists.length == k
        unseen[self._number[rows[full]]] = lists.score[full, -1]
        return Shortlist(edges, unseen + _ROUNDING * _scale(edges.weight, prices))

    def sample(self, k: int) -> Edges:
        pool = self._pool
        people = self.person[pool.viable[self.person]]
        sampled, wanted = [], k * len(people) // 2
        for shift in np.random.default_rng(0).integers(len(people), size=_MOST_TRIES):
            others = np.roll(people, shift)
            allowed = (people != others) & pool.allows(people, others)
            sampled.append(np.stack([people[allowed], others[allowed]]))
            if (wanted := wanted - allowed.sum()) <= 0:
                break
        edges = self._edges(*np.hstack(sampled))
        return edges.of(edges.weight > max(pool.min_score, 0))

    def within(self, prices: NDArray[np.float64], slack: float, most: int) -> Edges | None:
        min_surplus = -slack - _ROUNDING * (slack + _scale(prices))
        pairs = _every_pair(self._executor, self._priced(prices, min_surplus), most)
        return pairs and self._edges(*pairs)

    def components(self, known: Edges) -> NDArray[np.int32]:
        """Join the components of the known pairs until no pair leads out of any."""
        positive = self._priced(np.zeros(len(self.keys)), None)
        paired = np.union1d(known.a, known.b)
        while True:
            labels = components(len(self.keys), known)
            outside = paired[labels[paired] != np.bincount(labels).argmax()]
            apart = positive.with_rules([*positive.rules, _Apart(labels[self._number])])
            rows, cols = self.person[outside], self.person[paired]
            bridges = self._listed(best_candidates(self._executor, apart, rows, cols, 1))
            if not bridges.size:
                return labels
            known = known.plus(bridges)

    def _priced(self, prices: NDArray[np.float64], min_surplus: float | None) -> Pool:
        pool, least = self._pool, max(self._pool.min_score, 0)
        if min_surplus is None and not prices.any():  # the model's own scorer keeps its screen
            return pool.with_scorer(pool.scorer, least)
        return pool.with_scorer(
            Surplus(pool, prices[self._number].astype(np.float32), least), min_surplus
        )

    def _listed(self, lists: TopK) -> Edges:
        rows, candidates, _ = lists.entries()
        return self._edges(lists.owner[rows], candidates)

    def _edges(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> Edges:
        edges = Edges(self._number[a], self._number[b], np.zeros(len(a))).plus()
        edges.weight[:] = self._pool.scorer.pairs(self.person[edges.a], self.person[edges.b])
        return edges


def _scale(*values: NDArray[np.float64]) -> float:
    return 2 * max(float(np.abs(array).max(initial=0)) for array in values)


class _Apart(Rule):
    """Allows only pairs from different groups."""

    reason = "everyone else is in the same group"

    def __init__(self, groups: NDArray[np.integer]) -> None:
        self._groups = groups

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._groups[a] != self._groups[b]


def _every_pair(
    executor: Executor, pool: Pool, most: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]] | None:
    """The eligible pairs, unless there are over `most`."""
    groups = sweep(executor, pool, pool.everyone(), None, _Collect(most))
    found = [pairs for _, (_, pairs) in groups]
    if sum(pairs.shape[1] for pairs in found) > most:
        return None
    a, b = np.hstack([_NO_PAIRS, *found])
    return a, b


class _Collect(HitReducer):
    """A group's state is its size, and its pairs as [2, pair]. Past `most` it takes no more."""

    both = rising = True

    def __init__(self, most: int) -> None:
        self._most = most

    def thresholds(self, pool: Pool, people: NDArray[np.int32]) -> Thresholds:
        return pool.lowest_thresholds(len(people))

    def raised(self, pool: Pool, state: Any) -> Thresholds:
        size, pairs = state
        full = pairs.shape[1] > self._most
        return Thresholds.above(np.full(size, np.inf if full else pool.min_score))

    def tally(self, pool: Pool, side: Side) -> Tally:
        return _CollectTally(side, self._most)

    def merge(self, pool: Pool, people: NDArray[np.int32], state: Any, found: list[Any]) -> Any:
        pairs = np.hstack([state[1] if state else _NO_PAIRS, *found])
        return len(people), pairs[:, : self._most + 1].copy()


class _CollectTally:
    def __init__(self, side: Side, most: int) -> None:
        self._side, self._room, self._found = side, most, [_NO_PAIRS]

    def fold(
        self, rows: NDArray[np.int32], others: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        pairs = np.stack([self._side.people[rows], others])
        self._found.append(pairs[:, pairs[0] < pairs[1]])
        self._room -= self._found[-1].shape[1]
        if self._room < 0:
            self._side.thresholds.score[:] = np.inf

    def result(self) -> Any:
        return np.hstack(self._found)
