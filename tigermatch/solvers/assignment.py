"""The assignment relaxation of maximum-weight matching, by auction (Bertsekas 1988).

Everyone bids for one other person, or for themselves to stay single. The result is a set of
cycles, worth twice the best fractional matching, and a price for each person such that no pair
weighs more than its two prices. The sum of such prices bounds the weight of every matching.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, kernel
from tigermatch.solvers.edges import Edges

_STEP_SHRINKS = 6.0
_LEAST_RISE = 2.0**-51  # a smaller one would be lost in rounding, and the bidding never end


class Relaxation(NamedTuple):
    prices: NDArray[np.float64]
    matching: Edges  # the cycles rounded to pairs; an odd one leaves a person out


class _Offers(NamedTuple):
    start: NDArray[np.int64]
    other: NDArray[np.int32]
    weight: NDArray[np.float64]


def relax(edges: Edges, floors: NDArray[np.float64], precision: float) -> Relaxation:
    """The least prices above `floors`, each to within `precision` of the greatest weight."""
    n = len(floors)
    if not edges.size:
        return Relaxation(floors, edges)
    offers = _offers(edges, floors)
    costs, profits, won = np.zeros(n), np.zeros(n), np.empty(n, np.int64)
    step = largest = edges.weight.max()
    while step > precision * largest:
        step /= _STEP_SHRINKS
        _auction(offers, step, costs, won, np.full(n, -1, np.int32), np.arange(n, dtype=np.int32))
    _profits(offers, costs, profits)
    partner = offers.other[won]
    weight = np.where(partner == np.arange(n), 0, offers.weight[won])
    a = np.flatnonzero(_round(partner, weight)).astype(np.int32)
    return Relaxation(np.maximum((costs + profits) / 2, floors), Edges(a, partner[a], weight[a]))


@kernel
def _offers(edges: Edges, floors: NDArray[np.float64]) -> _Offers:
    n = len(floors)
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
        other[free[person]], weight[free[person]] = person, 2 * floors[person]
    return _Offers(start, other, weight)


@hot
def _auction(
    offers: _Offers,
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
def _profits(offers: _Offers, costs: NDArray[np.float64], profits: NDArray[np.float64]) -> None:
    for person in range(len(costs)):
        best = -np.inf
        for offer in range(offers.start[person], offers.start[person + 1]):
            best = max(best, offers.weight[offer] - costs[offers.other[offer]])
        profits[person] = best


@kernel
def _round(partner: NDArray[np.int32], weight: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Who keeps the person they won: every other one round a cycle, from the best start."""
    n = len(partner)
    keeps, seen, cycle = np.zeros(n, np.bool_), np.zeros(n, np.bool_), np.empty(n, np.int32)
    for origin in range(n):
        size, person = 0, origin
        while not seen[person]:
            seen[person], cycle[size] = True, person
            size, person = size + 1, partner[person]
        # Moving the start on by two trades one pair for another; by one, in an even cycle, all.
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
