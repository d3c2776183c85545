"""Allocation in one population in which everyone takes one partner, by `max_weight`.

To make the most pairs, every weight is raised by an offset. Among matchings with equally many pairs
that changes nothing. A large offset costs precision, so it grows only until there are as many pairs
as in a maximum-cardinality matching.
"""

from functools import cached_property

import numpy as np

from tigermatch.matching.allocation.problem import Allocation, Filled, Problem
from tigermatch.matching.edges import Edges
from tigermatch.matching.graphs import Graph
from tigermatch.matching.max_weight import Heaviest, completed, max_weight
from tigermatch.matching.offsets import MARGIN, offset_for

_MARGIN_GROWS = 8


class OneEach:
    def __init__(self, graph: Graph, problem: Problem) -> None:
        full = problem.loads.capacity == 0  # as prices, 1 for these cancels with nobody's
        self.graph = graph.where_prices_cancel(full.astype(float)) if full.any() else graph
        self.problem = problem

    def fill(self) -> Filled:
        pairs = self.graph.weighed(self._most_pairs.pairs)
        return Filled(pairs, self._are_most(pairs))

    def heaviest(self) -> Allocation:
        if not self.problem.loads_matter:
            return self._raised_by(self.problem.offset, self.graph)
        margin, weights = MARGIN, self.graph.weight_range()
        while True:
            offset = offset_for(*weights, margin)
            found = self._raised_by(offset, self.graph.rescaled(1, offset))
            pairs, bound = self.graph.weighed(found.pairs), found.bound - offset * found.pairs.size
            exact = found.status == "optimal"
            if (most := self._are_most(pairs)) or not exact or margin > self.problem.people:
                return Allocation(
                    pairs, bound, "optimal" if most and exact else "near-optimal", most
                )
            margin *= _MARGIN_GROWS

    def _raised_by(self, offset: float, graph: Graph) -> Allocation:
        pairs, bound, optimal = max_weight(graph, offset)
        if optimal:
            return Allocation(pairs, bound)
        pairs = completed(graph, pairs, np.zeros(self.problem.people), wholly=True)
        return Allocation(pairs, bound, "near-optimal")

    def _are_most(self, pairs: Edges) -> bool:
        free = (pairs.loads(self.problem.people) == 0) & (self.problem.loads.capacity > 0)
        return free.sum() < 2 or pairs.size + 1 > self._most_pairs.bound + 1e-3

    @cached_property
    def _most_pairs(self) -> Heaviest:
        found = max_weight(level := self.graph.rescaled(0, 1))
        return found._replace(
            pairs=completed(level, found.pairs, np.zeros(self.problem.people), True)
        )
