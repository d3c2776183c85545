"""Rough prices for two sides, of which one takes one partner each, by auction (Bertsekas 1988).

They only choose the pairs on which the first flow runs, so nothing is wrong if they are poor. Good
ones spare most of the flows, each of which takes as long as several auctions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot
from tigermatch.matching.edges import Edges
from tigermatch.matching.graphs import Graph
from tigermatch.matching.max_weight import Offers, best_offers, offers_of

_MOST_PLACES = 32  # of a seller, since each bid looks through them
_ROUNDS, _FEW_MISSED = 8, 0.1  # pairs for each person
_PRECISION = 1e-4  # of the prices, as a share of the range of the weights
_FIRST_STEP, _STEP_SHRINKS, _SETBACK = 1 / 16, 4, 3
_MOST_BIDS = 500  # for each bidder, at one size of step


class _Places(NamedTuple):
    """Each seller's places stand together, and the cheapest sets the seller's price."""

    start: NDArray[np.int64]
    cost: NDArray[np.float64]
    holder: NDArray[np.int32]


def likely_pairs(
    graph: Graph,
    known: Edges,
    first: NDArray[np.bool_],
    least: NDArray[np.int64],
    most: NDArray[np.int64],
    length: int,
) -> tuple[Edges, NDArray[np.float64]]:
    """Each person's best pairs under rough prices, and those. If no auction fits, the `known`."""
    prices, bidding = np.zeros(len(most)), first if most[first].max(initial=0) <= 1 else ~first
    spread = float(np.ptp(known.weight)) if known.size else 0
    if not spread or most[bidding].max() > 1 or most.max() > _MOST_PLACES:
        return known, prices
    single, precision = np.where(least > 0, known.weight.min() - spread, 0), spread * _PRECISION
    for _ in range(_ROUNDS):
        prices = _rough_prices(known, bidding, most, single, precision)
        best = graph.shortlist(prices, length).edges
        if np.sum(best.without(known).slack(prices) < -precision) <= _FEW_MISSED * len(most):
            break
        known = known.plus(best)
    return best, prices


def _rough_prices(
    edges: Edges,
    bidding: NDArray[np.bool_],
    places: NDArray[np.int64],
    single: NDArray[np.float64],
    precision: float,
) -> NDArray[np.float64]:
    """`single` is what it is worth to each bidder to have no partner."""
    offers, start = offers_of(edges, single / 2), np.append(0, (places * ~bidding).cumsum())
    sold = _Places(start, np.zeros(start[-1]), np.empty(start[-1], np.int32))
    bidders = np.flatnonzero(bidding & (places > 0)).astype(np.int32)
    dearest = max(edges.weight.max() - single.min(), precision)
    prices, step = np.where(bidding | (places > 0), 0, np.inf), dearest * _FIRST_STEP
    while True:
        sold.holder[:] = -1
        _auction(offers, step, prices, sold, bidders)
        if step <= precision:
            break
        # Bids only raise prices, so those that overshot must first come down.
        for costs in (prices, sold.cost):
            np.maximum(costs - _SETBACK * step, 0, out=costs)
        step /= _STEP_SHRINKS
    profits = np.empty(len(prices))
    best_offers(offers, prices, profits)
    return np.where(places > 0, np.where(bidding, profits, prices), dearest)


@hot
def _auction(
    offers: Offers,
    step: float,
    prices: NDArray[np.float64],
    sold: _Places,
    bidders: NDArray[np.int32],
) -> None:
    bids = _MOST_BIDS * len(bidders)
    for person in bidders:
        while person >= 0 and (bids := bids - 1) > 0:
            best = second = -np.inf
            seller = person
            for offer in range(offers.start[person], offers.start[person + 1]):
                other = offers.other[offer]
                profit = offers.weight[offer] - prices[np.uint32(other)]
                seller = other if profit > best else seller
                second, best = max(second, min(profit, best)), max(best, profit)
            if seller == person:
                break
            cheapest = sold.start[seller]
            while sold.cost[cheapest] > prices[seller]:
                cheapest += 1
            sold.cost[cheapest] += best - second + step
            sold.holder[cheapest], person = person, sold.holder[cheapest]
            prices[seller] = sold.cost[cheapest]
            for place in range(sold.start[seller], sold.start[seller + 1]):
                prices[seller] = min(prices[seller], sold.cost[place])
