"""Stable marriage: two sides with complete strict lists, and one partner each.

Deferred acceptance on random lists reads about n log n of the n² entries. Linking all of them, as
`Preferences` does, would take most of the time. So this case looks only at a table of the
receivers' ranks, and gives the same result.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.own_lists import MarketInput, ScoredListings
from tigermatch.kernels.jit import hot

_MOST_A_SIDE = np.iinfo(np.uint16).max


class SideLists(NamedTuple):
    """The people of one side are numbered in a run, from `first`."""

    lists: NDArray[np.signedinteger]  # [person, place], best first
    first: int
    base: int  # the number by which the lists name the first person of the other side


class Marriage(NamedTuple):
    a: NDArray[np.int32]  # the proposers
    b: NDArray[np.int32]
    ranks: NDArray[np.float64]  # the sum of each pair's two, counted from 1
    blocking_pairs: int


def complete_sides(given: MarketInput) -> tuple[SideLists, SideLists] | None:
    """The proposers' and the receivers' lists, if the market is of this kind, side after side."""
    listings, proposing = given.listings, given.proposing
    if proposing is None or isinstance(listings, ScoredListings):
        return None
    if not given.loads.only_capacities or (given.loads.capacity != 1).any():
        return None
    if len(turns := np.flatnonzero(np.diff(proposing))) != 1:
        return None
    n, m = int(turns[0]) + 1, len(proposing) - int(turns[0]) - 1
    lengths = np.repeat([m, n], [n, m])
    if (np.diff(listings.start) != lengths).any():
        return None
    if (listings.rank[listings.start[1:] - 1] != lengths).any():  # ties
        return None
    one, other = np.split(listings.other, 2)
    sides = SideLists(one.reshape(n, m), 0, n), SideLists(other.reshape(m, n), n, 0)
    return sides if proposing[0] else sides[::-1]


def stable_marriage(proposers: SideLists, receivers: SideLists) -> Marriage | None:
    """The best for the proposers, audited. None unless each list names the other side once each."""
    n, m = proposers.lists.shape
    if not 0 < min(n, m) <= max(n, m) <= _MOST_A_SIDE:
        return None
    rank, spare = np.empty((m, n), np.uint16), np.empty((1, m), np.uint16)
    if not (_invert(receivers, rank) and _invert(proposers, spare)):
        return None
    held, tried = np.full(m, -1), np.zeros(n, np.int64)
    _propose(proposers, rank, held, tried)
    b = np.flatnonzero(held >= 0)
    a, partner, worst = held[b], np.full(n, -1), np.full(m, n)
    partner[a], worst[b] = b, rank[b, a]
    ends = (a + proposers.first).astype(np.int32), (b + receivers.first).astype(np.int32)
    return Marriage(
        *ends, tried[a] + worst[b] + 1.0, _count_blocking(proposers, rank, partner, worst)
    )


@hot
def _invert(side: SideLists, rank: NDArray[np.uint16]) -> bool:
    """Fill in rank[person, other], or its one row. Returns whether all lists are permutations."""
    size = np.uint64(side.lists.shape[1])
    for person in range(len(side.lists)):
        choices, row = side.lists[person], rank[min(person, len(rank) - 1)]
        for other in range(size):
            row[other] = _MOST_A_SIDE
        for place in range(size):
            choice = np.uint64(choices[place] - side.base)
            if choice >= size:
                return False
            row[choice] = place
        missing = False
        for other in range(size):
            missing |= row[other] == _MOST_A_SIDE
        if missing:
            return False
    return True


@hot
def _propose(
    proposers: SideLists,
    rank: NDArray[np.uint16],
    held: NDArray[np.int64],
    tried: NDArray[np.int64],
) -> None:
    """Fill in whom each receiver holds, and how many each proposer has tried."""
    for first in range(len(tried)):
        person = first
        while person >= 0 and tried[person] < len(held):
            receiver = proposers.lists[person, tried[person]] - proposers.base
            tried[person] += 1
            if held[receiver] < 0 or rank[receiver, person] < rank[receiver, held[receiver]]:
                held[receiver], person = person, held[receiver]


@hot
def _count_blocking(
    proposers: SideLists,
    rank: NDArray[np.uint16],
    partner: NDArray[np.int64],
    worst: NDArray[np.int64],
) -> int:
    """From each proposer's `partner`, and the rank that each receiver gives their own."""
    count = 0
    for person in range(len(partner)):
        for place in range(len(worst)):
            receiver = proposers.lists[person, place] - proposers.base
            if receiver == partner[person]:
                break
            count += rank[receiver, person] < worst[receiver]
    return count
