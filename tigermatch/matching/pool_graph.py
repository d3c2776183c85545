"""A pool as a graph. Its pairs are never stored, so each call sweeps them."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.order import Side, Thresholds
from tigermatch.matching.derived import Rescaled, Surplus
from tigermatch.matching.edges import Edges, components
from tigermatch.matching.graphs import Graph, Shortlist, TableGraph
from tigermatch.matching.offsets import check_range
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import best_candidates, sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import HitReducer, Tally
from tigermatch.sweep.rule import Rule

_MOST_TRIES = 64  # random partners tried for each person
_NO_PAIRS = np.empty((2, 0), np.int32)
_ROUNDING = 2.0**-21  # of a surplus in single precision, as a share of the greatest weight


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
