"""The pairs that maximum weight chooses from: a table of them, or a pool that is swept on demand.

Both number people in the order of their keys, so that the order of rows decides nothing.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import Lists
from tigermatch.kernels.jit import hot
from tigermatch.kernels.order import ties
from tigermatch.runtime.engine import Engine
from tigermatch.solvers.derived import Apart, DerivedScorer, every_pair, rescored
from tigermatch.solvers.edges import Edges, components
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.pool import Pool

_MOST_DRAWS = 64  # random partners tried for each person
_ROUNDING = 2.0**-21  # of a surplus in single precision, as a share of the greatest weight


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


class _Renumbered:
    def __init__(self, keys: NDArray[np.uint64]) -> None:
        self.person = np.argsort(keys).astype(np.int32)
        self.keys, self._number = keys[self.person], np.argsort(self.person).astype(np.int32)


class TableGraph(_Renumbered):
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


class PoolGraph(_Renumbered):
    swept = True

    def __init__(self, engine: Engine, pool: Pool) -> None:
        super().__init__(pool.keys)
        self._engine, self._pool = engine, pool

    def shortlist(
        self, prices: NDArray[np.float64], k: int, among: NDArray[np.int32] | None = None
    ) -> Shortlist:
        rows = self.person if among is None else self.person[among]
        lists = best_candidates(self._engine, self._priced(prices, None), rows, None, k)
        edges, unseen = self._listed(lists), np.full(len(prices), -np.inf)
        full = lists.length == k
        unseen[self._number[rows[full]]] = lists.score[full, -1]
        return Shortlist(edges, unseen + _ROUNDING * _scale(edges.weight, prices))

    def sample(self, k: int) -> Edges:
        pool = self._pool
        people = self.person[pool.viable[self.person]]
        drawn, wanted = [], k * len(people) // 2
        for shift in np.random.default_rng(0).integers(len(people), size=_MOST_DRAWS):
            others = np.roll(people, shift)
            allowed = (people != others) & pool.allows(people, others)
            drawn.append(np.stack([people[allowed], others[allowed]]))
            if (wanted := wanted - allowed.sum()) <= 0:
                break
        edges = self._edges(*np.hstack(drawn))
        return edges.of(edges.weight > max(pool.min_score, 0))

    def within(self, prices: NDArray[np.float64], slack: float, most: int) -> Edges | None:
        floor = -slack - _ROUNDING * (slack + _scale(prices))
        pairs = every_pair(self._engine, self._priced(prices, floor), most)
        return pairs and self._edges(*pairs)

    def components(self, known: Edges) -> NDArray[np.int32]:
        """Join the components of the known pairs until no pair leads out of any."""
        positive = self._priced(np.zeros(len(self.keys)), None)
        paired = np.union1d(known.a, known.b)
        while True:
            labels = components(len(self.keys), known)
            outside = paired[labels[paired] != np.bincount(labels).argmax()]
            rules = [*positive.rules, Apart(labels[self._number])]
            apart = Pool(positive.scorer, rules, positive.keys, positive.min_score)
            rows, cols = self.person[outside], self.person[paired]
            bridges = self._listed(best_candidates(self._engine, apart, rows, cols, 1))
            if not bridges.size:
                return labels
            known = known.plus(bridges)

    def _priced(self, prices: NDArray[np.float64], floor: float | None) -> Pool:
        pool, least = self._pool, max(self._pool.min_score, 0)
        if floor is None and not prices.any():  # the model's own scorer keeps its screen
            return rescored(pool, pool.scorer, least)
        return rescored(pool, _Surplus(pool, prices[self._number].astype(np.float32), least), floor)

    def _listed(self, lists: Lists) -> Edges:
        rows, candidates, _ = lists.entries()
        return self._edges(lists.owner[rows], candidates)

    def _edges(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> Edges:
        edges = Edges(self._number[a], self._number[b], np.zeros(len(a))).plus()
        edges.weight[:] = self._pool.scorer.pairs(self.person[edges.a], self.person[edges.b])
        return edges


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


def _scale(*values: NDArray[np.float64]) -> float:
    return 2 * max(float(np.abs(array).max(initial=0)) for array in values)


class _Surplus(DerivedScorer):
    """A pair's score less its two prices, where the score is above `least`."""

    def __init__(self, pool: Pool, prices: NDArray[np.float32], least: float) -> None:
        super().__init__(pool)
        self._prices, self._least = prices, np.float32(least)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self.scorer.block(rows, cols)
        _charge(scores, self._prices[rows], self._prices[cols], self._least)
        return scores

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self.scorer.pairs(a, b)
        return np.where(scores > self._least, scores - (self._prices[a] + self._prices[b]), np.nan)


@hot
def _charge(
    scores: NDArray[np.float32],
    down: NDArray[np.float32],
    across: NDArray[np.float32],
    least: np.float32,
) -> None:
    for i in range(len(down)):
        line = scores[i]
        for j in range(len(across)):
            line[j] = line[j] - (down[i] + across[j]) if line[j] > least else np.float32(np.nan)
