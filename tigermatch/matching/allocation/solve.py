"""The optimising solvers, each as a sequence of aims, and the method that suits the market."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from tigermatch.errors import InputError
from tigermatch.matching.allocation.conflicts import conflicts_in
from tigermatch.matching.allocation.one_each import OneEach
from tigermatch.matching.allocation.one_population import OnePopulation
from tigermatch.matching.allocation.problem import Allocation, Filled, Problem
from tigermatch.matching.allocation.two_sides import TwoSides
from tigermatch.matching.edges import Edges
from tigermatch.matching.graphs import Graph, TableGraph
from tigermatch.matching.outcome import Outcome, proof
from tigermatch.matching.pool_graph import PoolGraph
from tigermatch.matching.sides import first_side

MOST_TABULATED = 20_000_000  # pairs of a cohort
_FAR_LIGHTER = 4
_HALVINGS = 4  # of the range in which the worst merit lies, between two tries to prove it


class Method(Protocol):
    def fill(self) -> Filled:
        """Keep the matchings with the best loads, and return one."""

    def heaviest(self) -> Allocation:
        """The heaviest of the matchings that are kept."""


def allocate(graph: Graph, problem: Problem, solver: str) -> Outcome:
    """`problem` and the result have the caller's numbers."""
    problem, given = problem.reordered(graph.person), graph
    graph = graph.rescaled(1, problem.offset) if problem.offset else graph
    if solver == "max-weight" and not problem.loads_matter:
        graph = graph.above(0)
    problem = _with_sides(graph, problem)
    if problem.first_side is None and isinstance(graph, PoolGraph) and not _is_one_each(problem):
        graph = _tabulated(graph)
        problem = _with_sides(graph, problem)
    proven = True
    if solver == "max-min":
        graph, proven = _best_for_the_worst_off(graph, problem)
    pairs, bound, status, best_loads = _heaviest(graph, problem, solver == "rank-maximal")
    if problem.offset:
        pairs, bound = given.weighed(pairs), bound - problem.offset * pairs.size
    status = "near-optimal" if status == "optimal" and not proven else status
    details = proof(status, pairs.total, bound) | ({} if best_loads else {"best_loads": False})
    if solver == "max-min" and pairs.size:
        details["worst"] = float(graph.merits(pairs).min())
        details |= {} if proven else {"best_worst": False}
    if problem.loads.minimum.any() and not best_loads and status != "near-optimal":
        _refuse_if_short(problem, pairs)
    conflicts = conflicts_in(graph, problem, pairs)
    a, b = graph.person[pairs.a], graph.person[pairs.b]
    return Outcome(solver, a, b, details, weights=pairs.weight, conflicts=conflicts)


def _heaviest(graph: Graph, problem: Problem, by_ranks: bool) -> Allocation:
    method = _method(graph, problem)
    if by_ranks and not isinstance(method, TwoSides):
        raise InputError(
            "The solver rank-maximal needs two sides, and no group with members on both. Name the "
            "sides, split such a group, or use max-weight."
        )
    if problem.loads_matter and not isinstance(method, OneEach):
        method.fill()
    if by_ranks and isinstance(method, TwoSides):
        method.by_ranks()
    found = method.heaviest()
    if isinstance(graph, TableGraph) and not isinstance(method, TwoSides):
        lightest, heaviest = graph.weight_range()
        useful = problem.lightest_useful(found.pairs.total, heaviest)
        if lightest < _FAR_LIGHTER * min(useful, -heaviest):  # the weights can be finer without
            return _heaviest(graph.of(graph.table.weight >= useful), problem, by_ranks)
    return found


def _with_sides(graph: Graph, problem: Problem) -> Problem:
    """A table may show two sides that nobody named. A group across the sides is no flow."""
    first, groups = problem.first_side, problem.loads.groups
    if (
        first is None
        and isinstance(graph, TableGraph)
        and (labels := graph.side_labels()) is not None
    ):
        first = first_side(labels, groups)
    if first is not None and groups and groups.totals(first) @ groups.totals(~first):
        first = None
    return replace(problem, first_side=first)


def _refuse_if_short(problem: Problem, pairs: Edges) -> None:
    if (pairs.loads(problem.people) < problem.loads.minimum).any():
        raise InputError(
            "The time limit ran out before a matching that meets the minimums was found. Raise "
            "--time-limit, or lower the minimums."
        )


def _is_one_each(problem: Problem) -> bool:
    loads = problem.loads
    return loads.only_capacities and not (loads.capacity * (problem.held + 1) > 1).any()


def _tabulated(graph: Graph) -> TableGraph:
    table = graph.as_table(MOST_TABULATED) if isinstance(graph, PoolGraph) else graph
    if not isinstance(table, TableGraph):
        raise InputError(
            f"With capacities or other limits in one population, this solver takes "
            f"{MOST_TABULATED:,} eligible pairs at most. Use the solver greedy, or allow fewer "
            "pairs by a rule or a higher min_score."
        )
    return table


def _method(graph: Graph, problem: Problem) -> Method:
    if problem.first_side is not None:
        return TwoSides(graph, problem)
    return (
        OneEach(graph, problem)
        if _is_one_each(problem)
        else OnePopulation(_tabulated(graph), problem)
    )


def _best_for_the_worst_off(graph: Graph, problem: Problem) -> tuple[Graph, bool]:
    """The pairs above the highest threshold that allows the best loads, and if it is proven."""
    best, proven = _method(graph, problem).fill()
    if not best.size:
        return graph, proven
    standing = problem.standing(best)

    def worst_above(threshold: float) -> float | None:
        nonlocal proven
        pairs, surely_best = _method(graph.above(threshold), problem).fill()
        if problem.standing(pairs) >= standing:
            return float(graph.merits(pairs).min())
        proven &= surely_best
        return None

    worst = _highest(worst_above, float(graph.merits(best).min()), graph.best_merit())
    return graph.above(np.nextafter(worst, -np.inf)), proven


def _highest(above: Callable[[float], float | None], low: float, high: float) -> float:
    """By bisection. `low` is reached, and `above` gives a value beyond its argument if any is."""
    while (found := above(low)) is not None:
        low = found
        for _ in range(_HALVINGS):
            found = above(middle := (low + high) / 2)
            low, high = (low, middle) if found is None else (found, high)
    return low
