"""What the tree and the scan share: a batch of queries, and where their hits go.

Distances are whole numbers, called levels, so that a radius is exact. For lists a level is half a
swap. For sets it is the Jaccard distance, scaled and rounded down. A hit is one integer that sorts
by query, level and entry.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.rank_lists import MOST_ITEMS
from tigermatch.kernels.hamming import Codes
from tigermatch.kernels.jit import hot, inline
from tigermatch.models.rank_codes import Coder

Hits = NDArray[np.int64]
QUERY_SHIFT, LEVEL_SHIFT = 48, 32
FARTHEST = 0xFFFF  # beyond every level
NO_HIT = np.iinfo(np.int64).max
FOUND, CALLS, STEPS = range(3)  # positions in `counts`: hits, distances computed, and steps
_SET_LEVELS = MOST_ITEMS**2  # two unequal fractions of so many items never share a level


class Search(NamedTuple):
    """Queries, coded for one shard."""

    codes: Codes
    masks: Codes
    ties: NDArray[np.int64]  # the pairs that each query ties: masked out, and half a swap each
    sizes: NDArray[np.int64]  # the number of items in each query, for sets
    own: NDArray[np.int64]  # each query's own entry, which is never a hit; or -1
    low: int  # the least level that is wanted
    high: NDArray[np.int64]  # the greatest; it falls as nearest neighbours are found
    k: int  # 0 for everything in range
    unit: int  # levels per differing bit; 0 for sets
    first: int  # the entry in the shard's row 0
    removed: NDArray[np.bool_]  # by row; empty if there are none
    row_sizes: NDArray[np.uint8]  # the number of items in each row, for sets
    hits: Hits  # a list or, for nearest neighbours, a heap of k for each query
    counts: NDArray[np.int64]


def distances(coder: Coder) -> NDArray[np.float64]:
    """The distance from 0 to 1 at each level."""
    return _fractions() if coder.sets else np.arange(coder.bits(True) + 1) / coder.bits(True)


@cache
def _fractions() -> NDArray[np.float64]:
    union, apart = (part[1:] for part in np.tril_indices(MOST_ITEMS + 1))
    values = np.zeros(_SET_LEVELS + 1)
    values[apart * _SET_LEVELS // union] = apart / union
    return np.maximum.accumulate(values)


@hot
def unpack(
    hits: Hits,
    first: int,
    distances: NDArray[np.float64],
    query: NDArray[np.int64],
    entry: NDArray[np.int64],
    distance: NDArray[np.float64],
) -> None:
    for k in range(len(hits)):
        query[k], entry[k] = first + (hits[k] >> QUERY_SHIFT), hits[k] & (1 << LEVEL_SHIFT) - 1
        distance[k] = distances[hits[k] >> LEVEL_SHIFT & FARTHEST]


@inline
def most_bits(search: Search, q: int) -> int:
    """The most bits in which a hit can differ from the query; negative if there is no hit."""
    if search.unit:
        return (search.high[q] - search.ties[q]) >> (search.unit - 1)
    # The union has at most the query's items and those that differ.
    beyond = search.high[q] + 1
    if beyond >= _SET_LEVELS:
        return MOST_ITEMS
    return min(beyond * search.sizes[q] // (_SET_LEVELS - beyond), MOST_ITEMS)


@inline
def fewest_bits(search: Search, q: int) -> int:
    if search.unit:
        return max(0, search.low - search.ties[q] + search.unit - 1) >> (search.unit - 1)
    return search.low * search.sizes[q] // _SET_LEVELS  # the union has all the query's items


@inline
def offer(search: Search, q: int, row: int, bits: int) -> None:
    """Record a row that differs in `bits` bits, if it is a hit.

    When `hits` is full, hits are still counted, so that the caller can retry with enough room.
    """
    level = search.unit * bits + search.ties[q]
    if not search.unit and bits:
        level = 2 * bits * _SET_LEVELS // (search.sizes[q] + search.row_sizes[row] + bits)
    entry = search.first + row
    if level < search.low or level > search.high[q] or entry == search.own[q]:
        return
    if len(search.removed) and search.removed[row]:
        return
    hit = q << QUERY_SHIFT | level << LEVEL_SHIFT | entry
    if search.k:
        heap = search.hits[q * search.k : (q + 1) * search.k]
        if hit < heap[0]:
            _replace_worst(heap, hit)
            search.high[q] = min(search.high[q], heap[0] >> LEVEL_SHIFT & FARTHEST)
        return
    if search.counts[FOUND] < len(search.hits):
        search.hits[search.counts[FOUND]] = hit
    search.counts[FOUND] += 1


@inline
def _replace_worst(heap: Hits, hit: int) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        child += heap[min(child + 1, len(heap) - 1)] > heap[child]
        if heap[child] < hit:
            break
        heap[at], at = heap[child], child
    heap[at] = hit
