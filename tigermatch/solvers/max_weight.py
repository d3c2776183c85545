"""Maximum-weight matching over all pairs, from the few that prices say can matter.

1. The assignment relaxation on each person's best pairs gives prices. Pairs that are worth more
   than their prices join in, until none is left. The prices then bound every matching.
2. Blossom on each person's few pairs of least slack gives a matching. No pair whose slack exceeds
   the gap between the two can be in a better one, so blossom on the rest gives the optimum.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.solvers.assignment import relax
from tigermatch.solvers.blossom import blossom
from tigermatch.solvers.edges import Edges, greedy_pairs
from tigermatch.solvers.graphs import Graph, shortlist_of
from tigermatch.solvers.outcome import relative_gap

EXACT_UP_TO = 10_000  # people
MOST_SURVIVORS = 2_000_000  # pairs
_LIST_LENGTH, _FEW = 16, 5
_MOST_LISTED = 4_000_000  # lists grow from round to round, up to this many entries in all
_ROUNDS, _ROUNDS_BEYOND = 16, 8
_GOOD_ENOUGH = 0.005  # beyond the exact range, a proven gap that is worth no further sweep
_FINE, _COARSE = 1e-12, 1e-5  # the precision of prices, as a share of the greatest weight
_CLOSED = 1e-12  # a gap that is all rounding
_SINGLE_PRECISION = 2e-6  # a gap that the scores of a sweep cannot resolve


class Heaviest(NamedTuple):
    pairs: Edges
    bound: float  # no matching weighs more
    optimal: bool


def max_weight(graph: Graph, offset: float = 0.0) -> Heaviest:
    """An `offset` that every weight holds does not count when a gap is judged small enough."""
    search = _Search(graph, offset)
    optimal = not search.known.size or search.run()
    a, b, weight = search.best
    bound = search.best.total if optimal else search.bound
    return Heaviest(Edges(graph.person[a], graph.person[b], weight), bound, optimal)


class _Search:
    """Vertices from `n` on are dummies, one for each component with an odd number of people.

    Such a component must leave someone single, which the relaxation would not see. Its dummy
    makes a pair with anyone in it, so every best matching gains exactly that pair's weight.
    """

    def __init__(self, graph: Graph, offset: float) -> None:
        self.graph, self.n, self.offset = graph, len(graph.keys), offset
        self.known, self.unseen = graph.shortlist(np.zeros(self.n), _LIST_LENGTH)
        self.exact = len(np.union1d(self.known.a, self.known.b)) <= EXACT_UP_TO
        self.resolution = _SINGLE_PRECISION if graph.swept else _CLOSED
        self.best, self.dummies = Edges.none(), Edges.none()
        self.bound, self.dummy_weight, self.prices = np.inf, 0.0, np.zeros(self.n)

    def run(self) -> bool:
        """Whether the best matching found is proven optimal."""
        if self.exact:
            self._add_dummies()
        self._find_prices()
        if not self.exact:
            return self._gap() <= _CLOSED
        if self._gap() <= _CLOSED:
            return True
        keys = np.resize(self.graph.keys, len(self.prices))
        few = shortlist_of(self.known.plus(self.dummies), self.prices, _FEW, keys).edges
        few, optional = self._blossom(few, self.bound * _CLOSED)
        if self._gap() <= _CLOSED:
            return True
        slack = self.bound * (1 + 8 * _CLOSED) - self.best.total
        survivors = self.graph.within(self.prices[: self.n], slack, MOST_SURVIVORS)
        if survivors is None:
            return self._gap() <= self.resolution
        survivors = survivors.plus(self.dummies.of(self.dummies.slack(self.prices) <= slack))
        if few.plus(survivors).size > few.size or (self.prices[~optional] <= slack).any():
            self._blossom(survivors, slack)
        return True

    def _gap(self) -> float:
        return 1 - self.best.total / self.bound

    def _good_enough(self) -> bool:
        offsets = self.offset * self.best.size
        return relative_gap(self.best.total - offsets, self.bound - offsets) <= _GOOD_ENOUGH

    def _add_dummies(self) -> None:
        labels = self.graph.components(self.known)
        sizes = np.bincount(labels)
        odd = (sizes % 2 == 1) & (sizes > 1)
        a = np.flatnonzero(odd[labels]).astype(np.int32)
        b = (self.n + odd.cumsum() - 1)[labels[a]].astype(np.int32)
        weight = self.known.weight.max()
        self.dummies = Edges(a, b, np.full(len(a), weight))
        self.dummy_weight, self.prices = weight * odd.sum(), np.zeros(self.n + odd.sum())

    def _find_prices(self) -> None:
        n, length = self.n, _LIST_LENGTH
        thorough = self.exact or not self.graph.swept
        precision, rounds = (_FINE, _ROUNDS) if thorough else (_COARSE, _ROUNDS_BEYOND)
        # Where everyone wants the same few, the best pairs say little of anyone else's price.
        self.known = self.known.plus(self.graph.sample(_LIST_LENGTH))
        prices = np.zeros(len(self.prices))
        for number in range(1, rounds + 1):
            edges, floors = self.known.plus(self.dummies), np.zeros(len(prices))
            floors[:n] = np.maximum(prices[:n] + self.unseen / 2, 0)  # these cover unseen pairs
            prices, rounded = relax(edges, np.zeros(len(prices)), precision)
            safe = relax(edges, floors, precision).prices if floors.any() else prices
            if (bound := safe.sum() - self.dummy_weight) < self.bound:
                self.bound, self.prices = bound, safe
            self._offer(rounded if self.exact else self._completed(rounded, prices))
            settled = (
                self.bound - (prices.sum() - self.dummy_weight) <= self.bound * self.resolution
            )
            if settled or number == rounds or (not thorough and self._good_enough()):
                return
            more, self.unseen = self.graph.shortlist(prices[:n], length)
            self.known = self.known.plus(more)
            length = max(length, min(length * 3 // 2, _MOST_LISTED // n))

    def _completed(self, pairs: Edges, prices: NDArray[np.float64]) -> Edges:
        """With those whom the odd cycles left over paired among themselves."""
        while True:
            single = np.flatnonzero(self._single(pairs)).astype(np.int32)
            edges = self.graph.shortlist(prices, _LIST_LENGTH, single).edges
            by_surplus = Edges(edges.a, edges.b, -edges.slack(prices))
            taken = greedy_pairs(by_surplus, np.ones(self.n, int), self.graph.keys)
            pairs = pairs.plus(edges.of(taken))
            if len(taken) <= len(single) // 64:
                return pairs

    def _blossom(self, edges: Edges, slack: float) -> tuple[Edges, NDArray[np.bool_]]:
        """Look among `edges` and the best pairs so far. A low price lets someone be single."""
        spare = self.dummies.of(self._single(self.best)[self.dummies.a])
        spare = spare.of(np.argsort(self.prices[spare.a], kind="stable"))
        start = self.best.plus(spare.of(np.unique(spare.b, return_index=True)[1]))
        edges, optional = edges.plus(start), self._single(start) | (self.prices <= slack)
        self._offer(blossom(edges, self.prices, optional))
        return edges, optional

    def _single(self, pairs: Edges) -> NDArray[np.bool_]:
        single = np.ones(len(self.prices), bool)
        single[pairs.a] = single[pairs.b] = False
        return single

    def _offer(self, pairs: Edges) -> None:
        pairs = pairs.of(np.maximum(pairs.a, pairs.b) < self.n)
        if pairs.total > self.best.total:
            self.best = pairs
