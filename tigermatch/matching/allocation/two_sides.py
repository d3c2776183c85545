"""Allocation between two sides: flows through the few pairs that can matter (column generation).

A flow through the known pairs gives everyone a price. The graph then supplies the pairs that are
worth more than their two prices, and the flow is found again, until there are none.

An aim that comes first, such as the loads, has whole prices. By complementary slackness they say
which pairs and loads all of its optimal matchings have, and the next aim chooses among just those.
So no aim is a large weight beside a small one, and none costs another its precision.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import GroupLimits
from tigermatch.matching.allocation.auction import likely_pairs
from tigermatch.matching.allocation.flow import Arcs, cheapest_flow, cost_bits, potentials
from tigermatch.matching.allocation.problem import Allocation, Filled, Integers, Problem
from tigermatch.matching.edges import Edges
from tigermatch.matching.graphs import Graph, TableGraph, least_slack
from tigermatch.matching.outcome import relative_gap

EXACT_UP_TO = 50_000  # people of a cohort; a table of any size is solved exactly
_ACCEPTED_GAP = 0.0005  # beyond that, a proven gap this small ends the search
_LIST_LENGTH, _SAMPLED = 6, 16
_SINGLE_PRECISION = 2.0**-21  # of a swept surplus, as a share of the greatest weight or price


class _Places(NamedTuple):
    node: NDArray[np.intp]
    size: Integers
    gain: Integers


class _Solution(NamedTuple):
    pairs: Edges
    prices: NDArray[np.float64]  # of the people, and then of the groups


class TwoSides:
    """The matchings that are best by all the aims so far. Each aim narrows them."""

    def __init__(self, graph: Graph, problem: Problem) -> None:
        assert problem.first_side is not None
        self.graph, self.problem, n = graph, problem, problem.people
        groups = problem.loads.groups or GroupLimits.none(n)
        # A node is a person, a group, or the root, which comes last.
        self._root = n + len(groups.names)
        self._parent = np.full(self._root, self._root)
        self._parent[:n][groups.of >= 0] = n + groups.of[groups.of >= 0]
        self._first = np.append(problem.first_side, groups.totals(problem.first_side) > 0)
        self._sign = np.where(self._first, 1, -1)
        across = np.bincount(problem.first_side, minlength=2)[1 - problem.first_side]
        most = np.append(np.minimum(problem.loads.capacity, across), groups.capacity)
        self._least, self._most = np.zeros(self._root, np.int64), most.astype(np.int64)
        self._certain = Edges.none()  # pairs that all these matchings hold, left out of the loads
        self._feasible = Edges.none()  # the other pairs of one of them
        best = graph.shortlist(np.zeros(n), self._length).edges
        self._known, self._top = best.plus(graph.sample(_SAMPLED)), best.weight.max(initial=0)

    @property
    def _length(self) -> int:
        """Pairs that are taken may head a list, so it must be longer than they are many."""
        most, first = self._most[: self.problem.people], self._first[: self.problem.people]
        return _LIST_LENGTH + int(min(most[first].max(initial=0), most[~first].max(initial=0))) - 1

    def fill(self) -> Filled:
        """Keep the matchings with the best loads, and return one."""
        solution, places = self._best_loads()
        self._narrow_loads(solution.prices, places)
        prices = solution.prices[: self.problem.people]
        sums = prices[self._known.a] + prices[self._known.b]
        self.graph = self.graph.where_prices_cancel(prices)
        self._narrow_pairs(sums, solution.pairs)
        return Filled(solution.pairs)

    def by_ranks(self) -> None:
        """Keep the matchings with the most first choices, then the most second ones, and so on."""
        graph, rank = self.graph, 0.0
        assert isinstance(graph, TableGraph) and graph.views is not None
        while (later := graph.views[graph.views < -rank]).size:
            rank = -float(later.max())
            counted = graph.with_weights((graph.views == -rank).sum(axis=0, dtype=float))
            known, places = counted.weighed(self._known), self._free_places()
            solution, known = self._best_whole(counted, known, places, weighed=True)
            prices = solution.prices[: self.problem.people]
            self._known = graph.weighed(known)
            self._narrow_loads(solution.prices, places)
            self._narrow_pairs(known.slack(prices), solution.pairs)
            graph = graph.of(counted.slack(prices) == 0)
            assert graph.views is not None
        self.graph = graph

    def heaviest(self) -> Allocation:
        graph, n, length, best = self.graph, self.problem.people, self._length, -np.inf
        known, prices = self._known, np.zeros(self._root)
        if not graph.swept and self._root == n:
            known, prices = likely_pairs(graph, known, self._first, self._least, self._most, length)
            known = known.plus(self._feasible)
        while True:
            size = np.abs(known.weight).max(initial=0)
            unit = 2.0 ** (np.frexp(size)[1] - cost_bits(self._root))
            found, prices = self._flow(known, self._free_places(), unit, prices, whole=False)
            more, unseen = graph.shortlist(own := prices[:n], length)
            pairs = found.plus(self._certain)
            lightest = self.problem.lightest_useful(pairs.total, self._top)
            known, more = (
                some.of(some.weight >= lightest) for some in (known, more.without(known))
            )
            if np.abs(known.weight).max(initial=0) < size / 2:
                prices = np.zeros(self._root)  # the weights can now be rounded more finely
                continue
            surplus = -more.slack(own)
            rounding = (
                _SINGLE_PRECISION * np.abs(own).max(initial=size) if graph.swept else unit / 2
            )
            if not (surplus > rounding).any():
                return Allocation(pairs, pairs.total)
            if graph.swept and n > EXACT_UP_TO:
                excess = self._excess(more, surplus, unseen)
                total = pairs.total - self.problem.offset * pairs.size
                if relative_gap(total, total + excess) <= _ACCEPTED_GAP:
                    return Allocation(pairs, pairs.total + excess, "near-optimal")
            # Dropping poor pairs keeps the flows quick. It cannot go round while the total rises.
            if found.total > best:
                best, known = found.total, least_slack(known, own, length, graph.keys).plus(found)
            known = known.plus(more)

    def bottleneck(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_], NDArray[np.intp]]:
        """Hall's violator, if only the first side has minimums and it can take no more than those.

        These are the people whose minimums cannot all be met, and the people and the groups whose
        limits stand in the way.
        """
        prices, n = self._best_loads()[0].prices, self.problem.people
        return prices[:n] < 0, prices[:n] > 0, np.flatnonzero(prices[n:] > 0)

    def _best_loads(self) -> tuple[_Solution, _Places]:
        n, depth = self.problem.people, self.problem.first_depth()
        while True:
            # Each side's loads form a polymatroid, where only the order of the gains matters. So
            # one flow serves all the aims, if each aim's gains outweigh those of the later ones.
            owner, size, gains = self.problem.places(self._least[:n], self._most[:n], depth)
            gain = np.zeros_like(size)
            for aim in reversed(gains):
                gain += aim * (gain.max(initial=0) + 1)
            places = _Places(owner, size, gain)
            solution, self._known = self._best_whole(self.graph, self._known, places, weighed=False)
            if self.problem.deep_enough(depth, solution.pairs):
                return solution, places
            depth *= 2

    def _free_places(self) -> _Places:
        """For an aim to which loads are indifferent."""
        n = self.problem.people
        return _Places(np.arange(n), (self._most - self._least)[:n], np.zeros(n, np.int64))

    def _best_whole(
        self, graph: Graph, known: Edges, places: _Places, weighed: bool
    ) -> tuple[_Solution, Edges]:
        """The best flow in the whole graph, and the pairs that are known by then.

        The aim is the gain of the `places` and, if `weighed`, the weights, which must be whole.
        """
        n, prices = self.problem.people, np.zeros(self._root)
        first, among = self._first[:n], None
        while True:
            solution = self._flow(known, places, 1 if weighed else np.inf, prices, whole=True)
            prices, own = solution.prices, solution.prices[:n]
            if not weighed:  # only people whose price is too low for someone can have a surplus
                lowest = [own[side].min(initial=np.inf) for side in (~first, first)]
                among = np.flatnonzero(own + np.where(first, *lowest) < 0).astype(np.int32)
                if not len(among):
                    return solution, known
            more = graph.shortlist(own, self._length, among, weighed).edges.without(known)
            if not (more.weight * weighed > own[more.a] + own[more.b]).any():
                return solution, known
            known = known.plus(more)

    def _excess(
        self, more: Edges, surplus: NDArray[np.float64], unseen: NDArray[np.float64]
    ) -> float:
        """The most that unknown pairs can add: each place of one side, with its owner's best."""
        n, best = self.problem.people, np.maximum(unseen, 0)
        np.maximum.at(best, np.append(more.a, more.b), np.tile(surplus, 2))
        return float(np.bincount(self._first[:n], best * self._most[:n], 2).min())

    def _flow(
        self, known: Edges, places: _Places, unit: float, near: NDArray[np.float64], whole: bool
    ) -> _Solution:
        """The best matching of the known pairs, with weights rounded to the `unit`.

        Many prices prove it, and the most extreme are poor guides to the unknown pairs. These lie
        `near` the last ones.
        """
        swap = ~self._first[known.a]
        tail, head = np.where(swap, known.b, known.a), np.where(swap, known.a, known.b)
        cost = -np.rint(known.weight / unit)
        if not whole:  # so that a pair of weight 0 is taken only if it is needed
            cost[known.weight == 0] = 1
        nodes, size, gain = self._with_groups(places)
        inward, parent = self._first[nodes], self._parent[nodes]
        ends = np.where(inward, parent, nodes), np.where(inward, nodes, parent)
        arcs = Arcs.joined(
            Arcs(tail, head, np.ones(known.size, np.int64), cost), Arcs(*ends, size, -gain)
        )
        forced = self._least * self._sign
        supply = np.append(forced, 0) - np.bincount(self._parent, forced, self._root + 1)
        flow = cheapest_flow(arcs, supply.astype(np.int64))
        # Where a person's own limit keeps a pair from being taken twice, the pair needs none. Its
        # surplus then goes into the prices. The flow is quicker to find with the limit.
        arcs.capacity[: known.size] += np.minimum(self._most[tail], self._most[head]) <= 1
        unit = 1.0 if whole else unit
        start = np.append(np.rint(near * self._sign / unit), 0).astype(np.int64)
        found = potentials(arcs, flow, start, rising=False).astype(float)
        if not whole:
            found = (found + potentials(arcs, flow, start, rising=True)) / 2
        prices = (found[:-1] - found[-1]) * self._sign * unit
        return _Solution(known.of(flow[: known.size] > 0), prices)

    def _with_groups(self, places: _Places) -> _Places:
        groups = np.arange(self.problem.people, self._root)
        theirs = groups, (self._most - self._least)[groups], np.zeros(len(groups), np.int64)
        return _Places(*map(np.append, places, theirs))

    def _narrow_loads(self, prices: NDArray[np.float64], places: _Places) -> None:
        """A place that gains more than it costs must be filled, and one that gains less cannot."""
        nodes, size, gain = self._with_groups(places)
        profit = gain + (prices - np.append(prices, 0)[self._parent])[nodes]

        def count(which: NDArray[np.bool_]) -> Integers:
            return np.bincount(nodes, size * which, self._root).astype(np.int64)

        self._least, self._most = self._least + count(profit > 0), self._most - count(profit < 0)

    def _narrow_pairs(self, slack: NDArray[np.float64], best: Edges) -> None:
        """Likewise for the known pairs. Those that must be taken leave the network."""
        certain = self._known.of(slack < 0)
        self._known, self._certain = self._known.of(slack == 0), self._certain.plus(certain)
        self._feasible = self._known.between(*best.without(certain)[:2])
        held = certain.loads(self._root)
        held += np.bincount(self._parent, held, self._root + 1)[:-1].astype(np.int64)
        self._least, self._most = np.maximum(self._least - held, 0), self._most - held
