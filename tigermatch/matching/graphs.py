"""The pairs that the optimising solvers choose from, given as a table or as a pool.

A graph numbers its people in the order of their keys, so that the order of rows decides nothing.
"""

import copy
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK, offer_one
from tigermatch.kernels.indices import pair_codes
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Side, Thresholds, clears, tie
from tigermatch.matching.derived import Rescaled, Surplus
from tigermatch.matching.edges import Edges, components
from tigermatch.matching.offsets import check_range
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


class Graph(ABC):
    swept: bool  # whether each call costs a sweep

    def __init__(self, keys: NDArray[np.uint64]) -> None:
        self.person = np.argsort(keys).astype(np.int32)  # the caller's number for each
        self.keys, self.number = keys[self.person], np.argsort(self.person).astype(np.int32)

    @abstractmethod
    def shortlist(
        self,
        prices: NDArray[np.float64],
        k: int,
        among: NDArray[np.int32] | None = None,
        weighed: bool = True,
    ) -> Shortlist:
        """Unless `weighed`, a surplus is judged as if every pair weighed 0."""

    @abstractmethod
    def sample(self, k: int) -> Edges:
        """About `k` pairs of each person, taken at random."""

    @abstractmethod
    def within(self, prices: NDArray[np.float64], slack: float, most: int) -> Edges | None:
        """Every pair with no more than this slack, unless there are over `most`."""

    @abstractmethod
    def components(self, known: Edges) -> NDArray[np.int32]:
        """Each person's connected component. Anyone with a pair has one among those `known`."""

    @abstractmethod
    def rescaled(self, factor: float, offset: float) -> Self:
        """The same pairs, with each weight multiplied by `factor` and then raised by `offset`."""

    @abstractmethod
    def weighed(self, edges: Edges) -> Edges:
        """These pairs, with their weights in this graph."""

    @abstractmethod
    def where_prices_cancel(self, prices: NDArray[np.float64]) -> Self:
        """The pairs whose two prices, which are whole numbers, add up to 0."""

    @abstractmethod
    def merits(self, edges: Edges) -> NDArray[np.float64]:
        """What each of these pairs is worth to the one of its two people who likes it less."""

    @abstractmethod
    def above(self, merit: float) -> Self:
        """The pairs of greater merit."""

    def best_merit(self) -> float:
        """No pair's is greater."""
        return float(self.shortlist(np.zeros(len(self.keys)), 1).edges.weight.max())

    @abstractmethod
    def weight_range(self) -> tuple[float, float]:
        """The least and the greatest weight, or zeros if there is no pair."""


class TableGraph(Graph):
    """Distinct pairs in any order. `views` is [2, pair]: what a, and b, make of each.

    Without views both make of a pair what it weighs. The table keeps the caller's numbers.
    """

    swept = False

    def __init__(
        self, edges: Edges, keys: NDArray[np.uint64], views: NDArray[np.floating] | None = None
    ) -> None:
        super().__init__(keys)
        self.table, self.views = edges, views

    def of(self, which: NDArray[np.bool_]) -> Self:
        """Only these rows of the table."""
        if which.all():
            return self
        part = self.with_weights(self.table.weight)
        part.table = self.table.of(which)
        part.views = None if self.views is None else self.views[:, which]
        part.__dict__.pop("_by_code", None)
        return part

    def with_weights(self, weight: NDArray[np.float64]) -> Self:
        changed = copy.copy(self)
        changed.table = self.table._replace(weight=weight)
        changed.__dict__.pop("_weight_range", None)
        return changed

    def rows_of(self, edges: Edges) -> NDArray[np.intp]:
        """Where these pairs stand in the table."""
        codes, order = self._by_code
        return order[codes.searchsorted(pair_codes(self.person[edges.a], self.person[edges.b]))]

    def edges_at(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Edges:
        a, b, weight = self.table.of(rows)
        return Edges(self.number[a], self.number[b], weight).plus()

    def weighed(self, edges: Edges) -> Edges:
        return edges._replace(weight=self.table.weight[self.rows_of(edges)])

    def first_side(self) -> NDArray[np.bool_] | None:
        """One of two sides between which all pairs lie, if there are such."""
        people = len(self.keys)
        labels = np.append(self.number, self.number + people).astype(np.int32)
        roots = np.arange(2 * people, dtype=np.int32)
        if not _two_colourable(self.table, labels.reshape(2, people), roots):
            return None
        return roots[:people] < roots[people:]

    def slack(self, prices: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.table.slack(prices[self.number])

    def shortlist(
        self,
        prices: NDArray[np.float64],
        k: int,
        among: NDArray[np.int32] | None = None,
        weighed: bool = True,
    ) -> Shortlist:
        graph = self
        if among is not None:
            chosen = np.isin(self.number, among)
            graph = self.of(chosen[self.table.a] & chosen[self.table.b])
        size = max(*map(abs, self.weight_range())) if weighed else 0.0
        rows, unseen = _best_rows(graph.table, prices[self.number], k, self.keys[self.number], size)
        return Shortlist(graph.edges_at(rows), unseen[self.person])

    def sample(self, k: int) -> Edges:
        share = min(k * len(self.keys) / 2 / max(self.table.size, 1), 1)
        rows = np.empty(self.table.size, np.intp)
        count = _drawn(self.table, self.keys[self.number], np.uint64(share * 2**32), rows)
        return self.edges_at(rows[:count])

    def within(self, prices: NDArray[np.float64], slack: float, most: int) -> Edges | None:
        rows = np.flatnonzero(self.slack(prices) <= slack)
        return self.edges_at(rows) if len(rows) <= most else None

    def components(self, known: Edges) -> NDArray[np.int32]:
        a, b, weight = self.table
        return components(len(self.keys), Edges(self.number[a], self.number[b], weight))

    def rescaled(self, factor: float, offset: float) -> Self:
        return self.with_weights(self.table.weight * factor + offset)

    def where_prices_cancel(self, prices: NDArray[np.float64]) -> Self:
        own = prices[self.number].astype(np.float32)
        return self.of(own.take(self.table.a) == (-own).take(self.table.b))

    def merits(self, edges: Edges) -> NDArray[np.float64]:
        return edges.weight if self.views is None else self.views[:, self.rows_of(edges)].min(0)

    def best_merit(self) -> float:
        return super().best_merit() if self.views is None else float(self.views.max())

    def above(self, merit: float) -> Self:
        merits = self.table.weight if self.views is None else self.views.min(axis=0)
        return self.of(merits > np.float64(merit))

    def weight_range(self) -> tuple[float, float]:
        return self._weight_range

    @cached_property
    def _weight_range(self) -> tuple[float, float]:
        weight = self.table.weight
        return (float(weight.min()), float(weight.max())) if len(weight) else (0.0, 0.0)

    @cached_property
    def _by_code(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        codes = pair_codes(self.table.a, self.table.b)
        order = np.argsort(codes)
        return codes[order], order


@hot
def _drawn(edges: Edges, keys: NDArray[np.uint64], below: np.uint64, rows: NDArray[np.intp]) -> int:
    """Put first in `rows` the pairs whose hash of 32 bits is `below` this. Returns how many."""
    count = 0
    for row in range(len(rows)):
        rows[count] = row
        lot = tie(keys[np.uint32(edges.a[row])], keys[np.uint32(edges.b[row])])
        count += lot >> np.uint64(32) < below
    return count


@hot
def _two_colourable(edges: Edges, copies: NDArray[np.int32], parent: NDArray[np.int32]) -> bool:
    """By union and find among each person's two `copies`. A pair joins unlike copies of its ends.

    Each `parent` ends as the least of its set.
    """
    for row in range(len(edges.a)):
        a, b = np.uint32(edges.a[row]), np.uint32(edges.b[row])
        if parent[np.uint32(copies[0, a])] != parent[np.uint32(copies[1, b])]:
            for side in range(2):
                one, other = _root(parent, copies[side, a]), _root(parent, copies[1 - side, b])
                parent[max(one, other)] = min(one, other)
            if _root(parent, copies[0, a]) == _root(parent, copies[1, a]):
                return False
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]
    return True


@inline
def _root(parent: NDArray[np.int32], node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def least_slack(
    edges: Edges, prices: NDArray[np.float64], k: int, keys: NDArray[np.uint64]
) -> Edges:
    """Each person's `k` pairs of least slack."""
    return edges.of(_best_rows(edges, prices, k, keys, np.abs(edges.weight).max(initial=0))[0])


def _best_rows(
    edges: Edges, prices: NDArray[np.float64], k: int, keys: NDArray[np.uint64], size: float
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Where each person's `k` pairs of greatest surplus stand, and a bound on their others.

    `size` is that of the greatest weight, or 0 to leave the weights out.
    """
    people, unit = len(prices), 2.0 ** np.frexp(size)[1]  # single precision has a narrow range
    lists = TopK.empty(np.arange(people, dtype=np.int32), max(1, min(k, people)))
    thresholds = Thresholds.above(np.full(people, -np.inf))
    table, rows = _Priced(edges, bool(size) / unit, prices / unit), np.empty(edges.size, np.intp)
    count = _keep_best(table, keys, lists, thresholds, rows)
    unseen = np.nextafter(thresholds.score, np.float32(np.inf)).astype(float) * unit
    return rows[:count].copy(), np.where(lists.length == k, unseen, -np.inf)


class _Priced(NamedTuple):
    edges: Edges
    factor: float  # of the weights
    prices: NDArray[np.float64]


@hot
def _keep_best(
    table: _Priced,
    keys: NDArray[np.uint64],
    lists: TopK,
    thresholds: Thresholds,
    rows: NDArray[np.intp],
) -> int:
    """Fill the lists, and put the rows of their pairs first in `rows`. Returns how many."""
    (first, second, weight), factor, prices = table
    offered = kept = 0
    for row in range(len(weight)):
        a, b = np.uint32(first[row]), np.uint32(second[row])
        surplus = np.float32(weight[row] * factor - (prices[a] + prices[b]))
        if surplus >= min(thresholds.score[a], thresholds.score[b]) and _clears_either(
            thresholds, keys, a, b, surplus
        ):
            for one, other in ((a, b), (b, a)):
                offer_one(lists, thresholds, keys, one, other, surplus)
            rows[offered] = row
            offered += 1
    for row in rows[:offered]:
        a, b = np.uint32(first[row]), np.uint32(second[row])
        surplus = np.float32(weight[row] * factor - (prices[a] + prices[b]))
        rows[kept] = row
        kept += _clears_either(thresholds, keys, a, b, surplus)
    return kept


@inline
def _clears_either(
    thresholds: Thresholds, keys: NDArray[np.uint64], a: Any, b: Any, surplus: Any
) -> bool:
    one, other = keys[a], keys[b]
    return clears(thresholds, a, surplus, one, other) or clears(thresholds, b, surplus, one, other)


# A pool as a graph. Its pairs are never stored, so each call sweeps them.


class PoolGraph(Graph):
    """The eligible pairs, which weigh their scores."""

    swept = True

    def __init__(self, executor: Executor, pool: Pool) -> None:
        super().__init__(pool.keys)
        self._executor, self._pool = executor, pool

    def shortlist(
        self,
        prices: NDArray[np.float64],
        k: int,
        among: NDArray[np.int32] | None = None,
        weighed: bool = True,
    ) -> Shortlist:
        rows = self.person if among is None else self.person[among]
        pool = self._priced(prices, None, weighed)
        lists = best_candidates(self._executor, pool, rows, None, k)
        edges, unseen = self._listed(lists), np.full(len(prices), -np.inf)
        full = lists.length == k
        unseen[self.number[rows[full]]] = lists.score[full, -1]
        return Shortlist(edges, unseen + _ROUNDING * _scale(edges.weight, prices))

    def sample(self, k: int) -> Edges:
        pool = self._pool
        people = self.person[pool.viable[self.person]]
        if not len(people):
            return Edges.none()
        sampled, wanted = [], k * len(people) // 2
        for shift in np.random.default_rng(0).integers(len(people), size=_MOST_TRIES):
            others = np.roll(people, shift)
            allowed = (people != others) & pool.allows(people, others)
            sampled.append(np.stack([people[allowed], others[allowed]]))
            if (wanted := wanted - allowed.sum()) <= 0:
                break
        edges = self._edges(*np.hstack(sampled))
        return edges.of(edges.weight > pool.least_score)

    def within(self, prices: NDArray[np.float64], slack: float, most: int) -> Edges | None:
        min_surplus = -slack - _ROUNDING * (slack + _scale(prices))
        pairs = _every_pair(self._executor, self._priced(prices, min_surplus), most)
        return pairs and self._edges(*pairs)

    def as_table(self, most: int) -> TableGraph | None:
        """None if there are over `most` pairs."""
        if (pairs := _every_pair(self._executor, self._pool, most)) is None:
            return None
        weight = self._pool.scorer.pairs(*pairs).astype(float)
        return TableGraph(Edges(*pairs, weight), self._pool.keys)

    def components(self, known: Edges) -> NDArray[np.int32]:
        """Join the components of the known pairs until no pair leads out of any."""
        pool, paired = self._pool, np.union1d(known.a, known.b)
        while True:
            labels = components(len(self.keys), known)
            outside = paired[labels[paired] != np.bincount(labels).argmax()]
            apart = pool.with_rules([*pool.rules, _Apart(labels[self.number])])
            rows, cols = self.person[outside], self.person[paired]
            bridges = self._listed(best_candidates(self._executor, apart, rows, cols, 1))
            if not bridges.size:
                return labels
            known = known.plus(bridges)

    def rescaled(self, factor: float, offset: float) -> Self:
        return self._with(self._pool.with_scorer(Rescaled(self._pool, factor, offset), None))

    def where_prices_cancel(self, prices: NDArray[np.float64]) -> Self:
        rule = _PricesCancel(prices[self.number].astype(np.int32))
        return self._with(self._pool.with_rules([*self._pool.rules, rule]))

    def merits(self, edges: Edges) -> NDArray[np.float64]:
        return edges.weight

    def above(self, merit: float) -> Self:
        least = np.float32(merit)
        least = np.nextafter(least, np.float32(-np.inf)) if float(least) > merit else least
        pool = self._pool
        return self._with(pool.with_scorer(pool.scorer, max(float(least), pool.min_score)))

    def weight_range(self) -> tuple[float, float]:
        def greatest(graph: PoolGraph) -> float:
            pool = graph._pool
            scores = best_candidates(self._executor, pool, pool.everyone(), None, 1).entries()[2]
            return float(scores.max()) if len(scores) else 0.0

        worst, best = -greatest(self.rescaled(-1, 0)), greatest(self)
        check_range(worst, best)
        return worst, best

    def _with(self, pool: Pool) -> Self:
        changed = copy.copy(self)
        changed._pool = pool
        return changed

    def _priced(
        self, prices: NDArray[np.float64], min_surplus: float | None, weighed: bool = True
    ) -> Pool:
        pool = self._pool if weighed else self.rescaled(0, 0)._pool
        if min_surplus is None and not prices.any():  # the model's own scorer keeps its screen
            return pool
        return pool.with_scorer(Surplus(pool, prices[self.number].astype(np.float32)), min_surplus)

    def _listed(self, lists: TopK) -> Edges:
        rows, candidates, _ = lists.entries()
        return self._edges(lists.owner[rows], candidates)

    def _edges(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> Edges:
        return self.weighed(Edges(self.number[a], self.number[b], np.zeros(len(a))).plus())

    def weighed(self, edges: Edges) -> Edges:
        scores = self._pool.scorer.pairs(self.person[edges.a], self.person[edges.b])
        return edges._replace(weight=scores.astype(float))


def _scale(*values: NDArray[np.float64]) -> float:
    return 2 * max(float(np.abs(array).max(initial=0)) for array in values)


class _PricesCancel(Rule):
    reason = "every candidate would leave someone else out"

    def __init__(self, prices: NDArray[np.int32]) -> None:
        self._prices = prices

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._prices[a] == -self._prices[b]

    def classes(self) -> NDArray[np.integer]:
        return self._prices - self._prices.min()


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
