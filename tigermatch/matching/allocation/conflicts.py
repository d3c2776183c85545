"""Finds the people and the limits that keep the minimums from being met."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.matching.allocation.problem import Problem
from tigermatch.matching.allocation.two_sides import TwoSides
from tigermatch.matching.edges import Edges
from tigermatch.matching.graphs import Graph
from tigermatch.matching.outcome import Conflict


def conflicts_in(graph: Graph, problem: Problem, best: Edges) -> list[Conflict]:
    """Why the `best` pairs, which meet as many minimums as any, do not meet them all."""
    loads = problem.loads
    missing = np.maximum(loads.minimum - best.loads(problem.people), 0)
    if not missing.any():
        return []
    if problem.first_side is None:
        found = [_in_one_population(graph, loads, missing)]
    else:
        sides = [side for side in (problem.first_side, ~problem.first_side) if missing[side].any()]
        found = [one for side in sides for one in _on_side(graph, problem, side, missing)]
    person = graph.person
    return [one._replace(needy=person[one.needy], full=person[one.full]) for one in found]


def _on_side(
    graph: Graph, problem: Problem, side: NDArray[np.bool_], missing: NDArray[np.int64]
) -> list[Conflict]:
    """If each side's minimums can be met, so can both (Mendelsohn and Dulmage 1958)."""
    loads, minimum = problem.loads, problem.loads.minimum * side
    if loads.groups:
        excess = loads.groups.totals(minimum) - loads.groups.capacity
        if len(over := np.flatnonzero(excess > 0)):
            members = np.flatnonzero(np.isin(loads.groups.of, over) & (minimum > 0))
            need, lacking = int(minimum[members].sum()), int(excess[over].sum())
            return [Conflict(members, need, lacking, full_groups=over)]
    alone = replace(loads, capacity=np.where(side, minimum, loads.capacity), minimum=minimum)
    if loads.groups:
        alone = replace(alone, groups=loads.groups._replace(of=np.where(side, -1, loads.groups.of)))
    flows = TwoSides(graph, replace(problem, loads=alone, filling="nothing", first_side=side))
    wanting, full, groups = flows.bottleneck()
    needy = np.flatnonzero((wanting | (missing > 0)) & (minimum > 0))
    need = int(minimum[needy].sum())
    return [Conflict(needy, need, int(missing[side].sum()), np.flatnonzero(full), groups)]


def _in_one_population(graph: Graph, loads: Loads, missing: NDArray[np.int64]) -> Conflict:
    """The components in which someone is short. Parity alone may be the cause."""
    labels = graph.components(Edges.none())
    near = np.isin(labels, labels[missing > 0])
    needy = np.flatnonzero(near & (loads.minimum > 0))
    full = np.flatnonzero(near & (np.bincount(labels)[labels] > 1))
    groups = np.empty(0, np.intp) if not loads.groups else np.setdiff1d(loads.groups.of[near], -1)
    return Conflict(needy, int(loads.minimum[needy].sum()), int(missing.sum()), full, groups)
