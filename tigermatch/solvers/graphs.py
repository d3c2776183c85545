"""The pairs that maximum weight chooses from, and a table of them. See also `pool_graph`."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot
from tigermatch.kernels.order import ties
from tigermatch.solvers.edges import Edges, components


class Shortlist(NamedTuple):
    """A pair's surplus is its weight less its two prices."""

    edges: Edges  # each person's pairs of greatest surplus
    unseen: NDArray[np.float64]  # for each person, a surplus that no other pair of theirs exceeds


class Graph(Protocol):
    """Only pairs of positive weight belong to it."""

    person: NDArray[np.int32]  # the caller's number for each of the graph's people
    keys: NDArray[np.uint64]
    swept: bool  # whether each question costs a sweep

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
        drawn = shortlist_of(level, np.zeros(len(self.keys)), k // 2, self.keys).edges
        return self._edges.between(drawn.a, drawn.b)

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
    _first_few(edges, slack[order], np.full(len(prices), k), kept, unseen)
    return Shortlist(edges.of(kept).plus(), unseen)


@hot
def _first_few(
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
