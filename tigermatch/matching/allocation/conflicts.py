"""Finds the people and the limits that keep the minimums from being met."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import GroupLimits, Loads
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
        found = [_in_one_population(graph, loads, best.loads(problem.people))]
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


def _in_one_population(graph: Graph, loads: Loads, partners: NDArray[np.int64]) -> Conflict:
    """The components in which someone is short. Parity alone may be the cause."""
    labels, missing = graph.components(Edges.none()), np.maximum(loads.minimum - partners, 0)
    near = np.isin(labels, labels[missing > 0])
    needy = np.flatnonzero(near & (loads.minimum > 0))
    full = np.flatnonzero(near & (partners >= loads.capacity))
    groups = loads.groups or GroupLimits.none(len(near))
    # A pair within a group takes two of its places, so one that is free may not be enough.
    tight = np.flatnonzero(groups.totals(partners) + 1 >= groups.capacity)
    tight = np.intersect1d(tight, groups.of[near])
    return Conflict(needy, int(loads.minimum[needy].sum()), int(missing.sum()), full, tight)
