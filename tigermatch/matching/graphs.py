"""The pairs that the optimising solvers choose from, and a table of them.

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
from tigermatch.kernels.order import Thresholds, clears, tie
from tigermatch.matching.edges import Edges, components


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

    def side_labels(self) -> NDArray[np.int32] | None:
        """As `sides.side_labels`, or None unless all pairs lie between two sides."""
        people = len(self.keys)
        labels = np.append(self.number, self.number + people).astype(np.int32)
        roots = np.arange(2 * people, dtype=np.int32)
        if not _two_colourable(self.table, labels.reshape(2, people), roots):
            return None
        return roots.reshape(2, people)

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
        count += int(lot >> np.uint64(32) < below)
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
