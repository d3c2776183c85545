"""A minimum-cost flow through the known pairs of two sides, by OR-tools, and its prices.

The flow is a circulation: from a root to each person of the first side, along a pair to someone of
the second, and back. A group is one more node between the root and its members. OR-tools gives no
dual solution, so the potentials come from shortest paths in the residual network.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import kernel

Integers = NDArray[np.int64]


class Arcs(NamedTuple):
    tail: NDArray[np.int32]
    head: NDArray[np.int32]
    capacity: Integers
    cost: Integers

    @classmethod
    def joined(cls, *parts: "Arcs") -> "Arcs":
        kinds = np.int32, np.int32, np.int64, np.int64
        columns = zip(zip(*parts, strict=True), kinds, strict=True)
        return cls(*(np.concatenate(column).astype(kind, copy=False) for column, kind in columns))


def cost_bits(nodes: int) -> int:
    """How long costs may be. Cost scaling multiplies them by the nodes, and sums them on paths."""
    return min(40, 60 - 2 * nodes.bit_length())


def cheapest_flow(arcs: Arcs, supply: Integers) -> Integers:
    """The flow on each arc. One must exist."""
    from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

    solver = SimpleMinCostFlow()
    numbers = solver.add_arcs_with_capacity_and_unit_cost(*arcs)
    solver.set_nodes_supplies(np.arange(len(supply), dtype=np.int32), supply)
    if (status := solver.solve()) != solver.OPTIMAL:
        raise RuntimeError(f"OR-tools stopped with the status {status.name}.")
    return solver.flows(numbers)


def potentials(arcs: Arcs, flow: Integers, start: Integers, *, rising: bool) -> Integers:
    """The nearest to `start`, from above or below, that prove a cheapest flow to be so.

    An arc's reduced cost is its cost plus its tail's potential less its head's. It is 0 or more
    where the arc has room, and 0 or less where it has flow.
    """
    if rising:
        return -_lowered(arcs._replace(tail=arcs.head, head=arcs.tail), flow, -start)
    return _lowered(arcs, flow, start.copy())


@kernel
def _lowered(arcs: Arcs, flow: Integers, distance: Integers) -> Integers:
    """Bellman and Ford's shortest paths in the residual network, with a queue."""
    nodes = len(distance)
    start = np.zeros(nodes + 2, np.int64)
    for arc in range(len(flow)):
        start[arcs.tail[arc] + 2] += flow[arc] < arcs.capacity[arc]
        start[arcs.head[arc] + 2] += flow[arc] > 0
    for node in range(nodes):
        start[node + 2] += start[node + 1]
    target, length = np.empty(start[-1], np.int32), np.empty(start[-1], np.int64)
    for arc in range(len(flow)):
        tail, head = arcs.tail[arc], arcs.head[arc]
        if flow[arc] < arcs.capacity[arc]:
            target[start[tail + 1]], length[start[tail + 1]] = head, arcs.cost[arc]
            start[tail + 1] += 1
        if flow[arc] > 0:
            target[start[head + 1]], length[start[head + 1]] = tail, -arcs.cost[arc]
            start[head + 1] += 1
    queue, waiting = np.arange(nodes), np.ones(nodes, np.bool_)
    front, count = 0, nodes
    while count:
        node = queue[front]
        front, count, waiting[node] = (front + 1) % nodes, count - 1, False
        for arc in range(start[node], start[node + 1]):
            other = target[arc]
            if distance[node] + length[arc] < distance[other]:
                distance[other] = distance[node] + length[arc]
                if not waiting[other]:
                    queue[(front + count) % nodes], waiting[other] = other, True
                    count += 1
    return distance
