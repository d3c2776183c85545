"""Allocation in one population with capacities or other limits: a b-matching, on HiGHS.

The linear relaxation on the known pairs gives everyone a price, and pairs that are worth more than
their two prices join in. The integer programme on the few best pairs then gives a matching. Only a
pair whose slack is within the gap between the two can be in a better one, so the integer programme
on those gives the optimum.
"""

import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import GroupLimits
from tigermatch.matching import programme
from tigermatch.matching.allocation.problem import Allocation, Filled, Problem, Status
from tigermatch.matching.edges import Edges, greedy_pairs
from tigermatch.matching.graphs import TableGraph, least_slack
from tigermatch.matching.highs import maximised

_SPARE = 4  # the pairs on a list, beyond its owner's places
_SCALE_BITS = 10  # HiGHS's tolerances are absolute, so the greatest weight gets this size
_TOLERANCE = 1e-6


class _Solved(NamedTuple):
    value: float
    pairs: Edges
    bound: float  # on the pairs that the programme had
    prices: NDArray[np.float64]  # of the relaxation alone


class OnePopulation:
    def __init__(self, graph: TableGraph, problem: Problem) -> None:
        self.graph, self.problem, n = graph, problem, problem.people
        degree = graph.table.loads(n)[graph.person]
        self._most = np.minimum(problem.loads.capacity, degree)
        self._length = int(self._most.max(initial=0)) + _SPARE
        self._component = graph.components(Edges.none())
        self._places = problem.places(np.zeros(n, np.int64), self._most, self._depth())
        self._best, self._best_loads = Edges.none(), True
        self._reached: list[float] = []  # by each aim for the loads so far
        self._known = graph.shortlist(np.zeros(n), self._length).edges.plus(graph.sample(_SPARE))

    def fill(self) -> Filled:
        """Keep the matchings with the best loads, and return one."""
        for gain in self._places.gains:
            start = self._gain_of(self._best, gain)
            value, bound = self._optimise(0.0, start)
            self._reached.append(value)
            self._best_loads &= bound < value + 0.5
        return Filled(self._best, self._best_loads)

    def heaviest(self) -> Allocation:
        factor = 2.0 ** (_SCALE_BITS - np.frexp(max(map(abs, self.graph.weight_range())))[1])
        value, bound = self._optimise(factor, self._best.total * factor)
        proven = bound <= value + _TOLERANCE and self._best_loads
        if not proven and not self.problem.loads.groups:  # a search that stopped may leave room
            rest = self.graph.edges_at(np.arange(self.graph.table.size)).without(self._best)
            rest = rest.of((rest.weight > 0) | (self.problem.filling != "nothing"))
            room = self._most - self._best.loads(self.problem.people)
            self._best = self._best.plus(rest.of(greedy_pairs(rest, room, self.graph.keys)))
        late = time.monotonic() > self.problem.deadline
        status: Status = "optimal" if proven else "time limit" if late else "near-optimal"
        return Allocation(self._best, bound / factor, status, self._best_loads)

    def _gain_of(self, pairs: Edges, gain: NDArray[np.int64]) -> float:
        owner, size, _ = self._places
        before = size.cumsum() - size - (self._most.cumsum() - self._most)[owner]
        return float(gain @ np.clip(pairs.loads(self.problem.people)[owner] - before, 0, size))

    def _depth(self) -> int:
        return int((self._most + self.problem.held).max(initial=0))

    def _optimise(self, factor: float, value: float) -> tuple[float, float]:
        """Improve on the best pairs, which have this `value`. Returns the new one, and a bound.

        The aim is the weights times the `factor` or, if that is 0, the next aim for the loads.
        """
        graph = self.graph.rescaled(factor, 0)
        if not self._known.size:
            return value, value
        if (relaxed := self._relaxed(graph, factor)) is None:
            return value, self._plain_bound(factor)
        # A better matching gains a whole unit more, but may weigh only a little more.
        prices, bound = relaxed.prices, relaxed.value
        step = _TOLERANCE if factor else 1 - _TOLERANCE
        scaled = self._known._replace(weight=self._known.weight * factor)
        few = least_slack(scaled, prices, self._length, graph.keys)
        candidates = self._known.between(few.a, few.b).plus(relaxed.pairs, self._best)
        for last in (False, True):
            solved = self._solve(candidates, factor, whole=True)
            if solved and solved.value > value:
                value, self._best = solved.value, solved.pairs
            if bound < value + step:
                break
            if last and solved:
                return value, min(bound, max(solved.bound, value))
            rows = np.flatnonzero(graph.slack(prices) <= bound - value - step + 2 * _TOLERANCE)
            if len(rows) > programme.MOST_PAIRS or not solved or solved.bound > value + step:
                return value, bound
            before, candidates = candidates, self.graph.edges_at(rows).plus(self._best)
            if not candidates.without(before).size:
                break
        self._known = self._known.plus(self._best)
        return value, value

    def _relaxed(self, graph: TableGraph, factor: float) -> _Solved | None:
        """The relaxation on all pairs. None if time ran out."""
        self._known = self._known.plus(self._best)
        while relaxed := self._solve(self._known, factor, whole=False):
            more = graph.shortlist(relaxed.prices, self._length).edges.without(self._known)
            if not (more.slack(relaxed.prices) < -_TOLERANCE).any():
                break
            self._known = self._known.plus(self.graph.weighed(more))
        return relaxed

    def _plain_bound(self, factor: float) -> float:
        if not factor:
            return np.inf
        return factor * max(self.graph.weight_range()[1], 0) * float(self._most.sum() // 2)

    def _solve(self, edges: Edges, factor: float, whole: bool) -> _Solved | None:
        """None if time ran out before anything was found."""
        found = maximised(*self._programme(edges, factor), self.problem.deadline, whole)
        if found.solution is None:
            return None
        pairs = edges.of(found.solution[: edges.size] > (0.5 if whole else _TOLERANCE))
        value = found.value
        if whole:
            value = pairs.total * factor if factor else round(value)
        bound = value if found.optimal else found.bound
        return _Solved(value, pairs, bound, found.prices[: self.problem.people])

    def _programme(self, edges: Edges, factor: float) -> tuple[Any, Any, Any, Any]:
        """Its variables are the pairs, the runs of places, and each component's number of pairs.

        That number is whole, which the relaxation would not see: with an odd number of places, it
        would fill them all, and its bound would be half a pair too high.
        """
        from scipy import sparse

        n, (owner, size, gains) = self.problem.people, self._places
        done = len(self._reached)
        groups = self.problem.loads.groups or GroupLimits.none(n)
        halves = np.bincount(self._component, self._most) // 2

        def members(of: NDArray[np.integer], rows: int) -> Any:
            (member,) = np.nonzero(of >= 0)
            return sparse.coo_array((np.ones(len(member)), (of[member], member)), (rows, len(of)))

        matrix = sparse.block_array(
            [
                [members(edges.a, n) + members(edges.b, n), -members(owner, n), None],
                [
                    None,
                    members(self._component[owner], len(halves)),
                    -2 * sparse.eye_array(len(halves)),
                ],
                [None, members(groups.of[owner], len(groups.names)), None],
                [
                    None,
                    sparse.coo_array(np.array(gains[:done], float).reshape(done, len(size))),
                    None,
                ],
            ],
            format="csc",
        )
        equal = np.zeros(n + len(halves))
        values = np.r_[edges.weight * factor, 0 * size if factor else gains[done], 0 * halves]
        lower = np.concatenate([equal, 0 * groups.capacity, self._reached])
        upper = np.concatenate([equal, groups.capacity, [np.inf] * done])
        return matrix, values, (lower, upper), np.concatenate([np.ones(edges.size), size, halves])
