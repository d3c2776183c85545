"""Maximum-weight matching over all pairs, from the few that prices say can matter.

1. The assignment relaxation on each person's best pairs gives prices. Pairs that are worth more
   than their prices join in, until none is left. The prices then bound every matching.
2. Blossom on each person's few pairs of least slack gives a matching. No pair whose slack exceeds
   the gap between the two can be in a better one, so blossom on the rest gives the optimum.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, kernel
from tigermatch.matching.edges import Edges, greedy_pairs
from tigermatch.matching.graphs import Graph, least_slack
from tigermatch.matching.outcome import relative_gap

EXACT_UP_TO = 10_000  # people
MOST_SURVIVORS = 2_000_000  # pairs
_LIST_LENGTH, _FEW = 16, 5
_MOST_LISTED = 4_000_000  # lists grow from round to round, up to this many entries in all
_ROUNDS, _ROUNDS_BEYOND = 16, 8
_ACCEPTED_GAP = 0.005  # above EXACT_UP_TO people, a proven gap this small ends the search
_FINE, _COARSE = 1e-12, 1e-5  # the precision of prices, as a share of the greatest weight
_ROUNDING_GAP = 1e-12  # a gap this small is rounding error
_SINGLE_PRECISION = 2e-6  # a gap that the scores of a sweep cannot resolve
_BITS = 48  # rustworkx takes whole numbers: slack is rounded to this many bits of the top weight
_STEP_SHRINKS = 6.0
_LEAST_RISE = 2.0**-51  # a smaller one would be lost in rounding, and the bidding never end


class Heaviest(NamedTuple):
    pairs: Edges
    bound: float  # no matching weighs more
    optimal: bool


def max_weight(graph: Graph, offset: float = 0.0) -> Heaviest:
    """The heaviest matching of a graph of positive weights, in the graph's numbers.

    If every weight includes an `offset`, the gap is judged without it.
    """
    search = _PriceSearch(graph, offset)
    optimal = not search.known.size or search.run()
    bound = search.best.total if optimal else search.bound
    return Heaviest(search.best, bound, optimal)


def completed(
    graph: Graph, pairs: Edges, prices: NDArray[np.float64], wholly: bool = False
) -> Edges:
    """`pairs`, plus greedy pairs among the single, until few more are found or, `wholly`, none."""
    while True:
        single = np.flatnonzero(pairs.loads(len(prices)) == 0).astype(np.int32)
        edges = graph.shortlist(prices, _LIST_LENGTH, single).edges
        by_surplus = Edges(edges.a, edges.b, -edges.slack(prices))
        taken = greedy_pairs(by_surplus, np.ones(len(prices), int), graph.keys)
        pairs = pairs.plus(edges.of(taken))
        if len(taken) <= (0 if wholly else len(single) // 64):
            return pairs


class _PriceSearch:
    """Vertices from `n` on are dummies, one for each component with an odd number of people.

    Such a component must leave someone single, which the relaxation would not see. Its dummy
    makes a pair with anyone in it, so every best matching gains exactly that pair's weight.
    """

    def __init__(self, graph: Graph, offset: float) -> None:
        self.graph, self.n, self.offset = graph, len(graph.keys), offset
        self.known, self.unseen = graph.shortlist(np.zeros(self.n), _LIST_LENGTH)
        self.exact = len(np.union1d(self.known.a, self.known.b)) <= EXACT_UP_TO
        self.resolution = _SINGLE_PRECISION if graph.swept else _ROUNDING_GAP
        self.best, self.dummies = Edges.none(), Edges.none()
        self.bound, self.dummy_weight, self.prices = np.inf, 0.0, np.zeros(self.n)

    def run(self) -> bool:
        """Whether the best matching found is proven optimal."""
        if self.exact:
            self._add_dummies()
        self._find_prices()
        if not self.exact:
            return self._gap() <= _ROUNDING_GAP
        if self._gap() <= _ROUNDING_GAP:
            return True
        keys = np.resize(self.graph.keys, len(self.prices))
        few = least_slack(self.known.plus(self.dummies), self.prices, _FEW, keys)
        few, optional = self._blossom(few, self.bound * _ROUNDING_GAP)
        if self._gap() <= _ROUNDING_GAP:
            return True
        slack = self.bound * (1 + 8 * _ROUNDING_GAP) - self.best.total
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
        return relative_gap(self.best.total - offsets, self.bound - offsets) <= _ACCEPTED_GAP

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
            edges, min_prices = self.known.plus(self.dummies), np.zeros(len(prices))
            # At these prices or above, no pair outside the known ones weighs more than its two
            # prices.
            min_prices[:n] = np.maximum(prices[:n] + self.unseen / 2, 0)
            prices, rounded = relax(edges, np.zeros(len(prices)), precision)
            safe = relax(edges, min_prices, precision).prices if min_prices.any() else prices
            if (bound := safe.sum() - self.dummy_weight) < self.bound:
                self.bound, self.prices = bound, safe
            self._keep_if_better(rounded if self.exact else completed(self.graph, rounded, prices))
            settled = (
                self.bound - (prices.sum() - self.dummy_weight) <= self.bound * self.resolution
            )
            if settled or number == rounds or (not thorough and self._good_enough()):
                return
            more, self.unseen = self.graph.shortlist(prices[:n], length)
            self.known = self.known.plus(more)
            length = max(length, min(length * 3 // 2, _MOST_LISTED // n))

    def _blossom(self, edges: Edges, slack: float) -> tuple[Edges, NDArray[np.bool_]]:
        """Run blossom on `edges` and the best pairs so far.

        Someone may be single only if they are now, or if their price is at most `slack`.
        """
        spare = self.dummies.of(self._single(self.best)[self.dummies.a])
        spare = spare.of(np.argsort(self.prices[spare.a], kind="stable"))
        start = self.best.plus(spare.of(np.unique(spare.b, return_index=True)[1]))
        edges, optional = edges.plus(start), self._single(start) | (self.prices <= slack)
        self._keep_if_better(blossom(edges, self.prices, optional))
        return edges, optional

    def _single(self, pairs: Edges) -> NDArray[np.bool_]:
        single = np.ones(len(self.prices), bool)
        single[pairs.a] = single[pairs.b] = False
        return single

    def _keep_if_better(self, pairs: Edges) -> None:
        pairs = pairs.of(np.maximum(pairs.a, pairs.b) < self.n)
        if pairs.total > self.best.total:
            self.best = pairs


# Edmonds' blossom algorithm, by rustworkx, started from known prices.
#
# rustworkx starts everyone at the same price and takes no others. But a matching weighs the sum of
# all prices, less the slack of its pairs and the prices of its singles. Asked for the perfect
# matching of least slack, rustworkx in effect starts from our prices, and has little left to do.


def blossom(edges: Edges, prices: NDArray[np.float64], may_be_single: NDArray[np.bool_]) -> Edges:
    """The heaviest matching within `edges` among those that pair everyone else. One must exist."""
    import rustworkx

    edges, n = edges.plus(), len(prices)
    if not edges.size:
        return edges
    paired = np.union1d(edges.a, edges.b)
    optional = paired[may_be_single[paired]]
    # Extra vertices in a path, two for each optional person, can absorb any set of them as singles.
    path = n + np.arange(2 * len(optional) + len(paired) % 2)
    a = np.concatenate([edges.a, optional.repeat(2), path[:-1]])
    b = np.concatenate([edges.b, path[: 2 * len(optional)], path[1:]])
    slack = np.concatenate([edges.slack(prices), prices[optional].repeat(2), 0 * path[1:]])
    whole = np.ldexp(slack, _BITS - np.frexp(edges.weight.max())[1]).round().astype(np.int64)
    nodes, ends = np.unique(np.stack([a, b]), return_inverse=True)
    graph: rustworkx.PyGraph = rustworkx.PyGraph()
    graph.add_nodes_from(range(len(nodes)))
    graph.add_edges_from(zip(*ends.tolist(), (whole.max() + 1 - whole).tolist(), strict=True))
    found = rustworkx.max_weight_matching(graph, max_cardinality=True, weight_fn=int)
    a, b = nodes[np.array(sorted(map(sorted, found)))].T
    return edges.between(a[b < n], b[b < n])


# The assignment relaxation of maximum-weight matching, by auction (Bertsekas 1988).
#
# Everyone bids for one other person, or for themselves to stay single. The result is a set of
# cycles, worth twice the best fractional matching, and a price for each person such that no pair
# weighs more than its two prices. The sum of such prices bounds the weight of every matching.


class Relaxation(NamedTuple):
    prices: NDArray[np.float64]
    matching: Edges  # the cycles rounded to pairs; an odd one leaves a person out


class Offers(NamedTuple):
    start: NDArray[np.int64]
    other: NDArray[np.int32]
    weight: NDArray[np.float64]


def relax(edges: Edges, min_prices: NDArray[np.float64], precision: float) -> Relaxation:
    """The least prices above `min_prices`, each to within `precision` of the greatest weight."""
    n = len(min_prices)
    if not edges.size:
        return Relaxation(min_prices, edges)
    offers = offers_of(edges, min_prices)
    costs, profits, won = np.zeros(n), np.zeros(n), np.empty(n, np.int64)
    step = largest = edges.weight.max()
    while step > precision * largest:
        step /= _STEP_SHRINKS
        _auction(offers, step, costs, won, np.full(n, -1, np.int32), np.arange(n, dtype=np.int32))
    best_offers(offers, costs, profits)
    partner = offers.other[won]
    weight = np.where(partner == np.arange(n), 0, offers.weight[won])
    a = np.flatnonzero(_round(partner, weight)).astype(np.int32)
    return Relaxation(
        np.maximum((costs + profits) / 2, min_prices), Edges(a, partner[a], weight[a])
    )


@kernel
def offers_of(edges: Edges, min_prices: NDArray[np.float64]) -> Offers:
    """Each person's pairs, and one with themselves that weighs twice their least price."""
    n = len(min_prices)
    start = np.zeros(n + 1, np.int64)
    for k in range(len(edges.a)):
        start[edges.a[k] + 1] += 1
        start[edges.b[k] + 1] += 1
    for person in range(n):
        start[person + 1] += start[person] + 1
    other, weight, free = np.empty(start[n], np.int32), np.empty(start[n]), start[:n].copy()
    for k in range(len(edges.a)):
        for one, two in ((edges.a[k], edges.b[k]), (edges.b[k], edges.a[k])):
            other[free[one]], weight[free[one]] = two, edges.weight[k]
            free[one] += 1
    for person in range(n):
        other[free[person]], weight[free[person]] = person, 2 * min_prices[person]
    return Offers(start, other, weight)


@hot
def _auction(
    offers: Offers,
    step: float,
    costs: NDArray[np.float64],
    won: NDArray[np.int64],
    holder: NDArray[np.int32],
    queue: NDArray[np.int32],
) -> None:
    """Bid until everyone holds an offer within `step` of their best."""
    waiting = len(queue)
    while waiting:
        bidders, waiting = waiting, 0
        for person in queue[:bidders]:
            best = second = -np.inf
            for offer in range(offers.start[person], offers.start[person + 1]):
                profit = offers.weight[offer] - costs[offers.other[offer]]
                if profit > best:
                    best, second, won[person] = profit, best, offer
                elif profit > second:
                    second = profit
            prize = offers.other[won[person]]
            margin = best - second if second > -np.inf else 0
            costs[prize] += margin + max(step, costs[prize] * _LEAST_RISE)
            if holder[prize] >= 0:
                queue[waiting] = holder[prize]
                waiting += 1
            holder[prize] = person


@hot
def best_offers(offers: Offers, costs: NDArray[np.float64], profits: NDArray[np.float64]) -> None:
    for person in range(len(costs)):
        best = -np.inf
        for offer in range(offers.start[person], offers.start[person + 1]):
            best = max(best, offers.weight[offer] - costs[offers.other[offer]])
        profits[person] = best


@kernel
def _round(partner: NDArray[np.int32], weight: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Round the cycles to pairs: every second person keeps whom they won, from the best start."""
    n = len(partner)
    keeps, seen, cycle = np.zeros(n, np.bool_), np.zeros(n, np.bool_), np.empty(n, np.int32)
    for origin in range(n):
        size, person = 0, origin
        while not seen[person]:
            seen[person], cycle[size] = True, person
            size, person = size + 1, partner[person]
        # In an odd cycle, moving the start by two swaps one pair. An even cycle has two choices.
        gain, best, first = 0.0, 0.0, 0
        for k in range(0, 2 * size if size % 2 else 0, 2):
            gain += weight[cycle[(k - 1) % size]] - weight[cycle[k % size]]
            if gain > best:
                best, first = gain, k + 2
        if size % 2 == 0:
            for k in range(0, size, 2):
                gain += weight[cycle[k + 1]] - weight[cycle[k]]
            first = int(gain > 0)
        for k in range(size // 2):
            keeps[cycle[(first + 2 * k) % size]] = True
    return keeps
