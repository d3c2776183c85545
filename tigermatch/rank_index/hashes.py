"""Multi-index hashing: the quickest way to the lists within a narrow radius of a large shard.

The bits of a code are dealt into m keys, each with a table of its own. A list that differs from the
query in r bits differs in at most r / m bits of some key, so a few buckets hold every hit.

The pairs of a key form a path through the items. Pairs that close a cycle would say little, since
an order is transitive, and the buckets would be many times as full.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, popcount, without_lowest
from tigermatch.kernels.hamming import Codes
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import prefetch
from tigermatch.models.rank_codes import Coder
from tigermatch.rank_index.search import CALLS, Search, most_bits, offer
from tigermatch.rank_index.tree import Tree, distance_to

_FEWEST_LISTS = 1 << 16  # with fewer, a scan takes a few microseconds
_MOST_TABLES = 24  # each takes up to 8 bytes a list
_MOST_FLIPS = 2  # of the bits of a key
_LISTS_A_STEP = 96  # a scan passes this many lists in the time of a look-up, or of a candidate
_FETCH_AHEAD = 24  # candidates
_TABLE, _KEY = 0, 1  # of a bucket


class Hashes(NamedTuple):
    """There are no tables for a small shard, for very short or long lists, for ties or for sets."""

    masks: Codes  # [table, word]: the bits of its key
    starts: NDArray[np.int32]  # [table, key]: where its bucket starts in `nodes`, and the last ends
    nodes: NDArray[np.int32]  # [table, place]: the tree's nodes, by their keys

    @classmethod
    def empty(cls, tree: Tree, tables: int = 0, key_bits: int = 0) -> "Hashes":
        size, words = tree.codes.shape
        starts = np.zeros((tables, (1 << key_bits) + 1), np.int32)
        return cls(np.zeros((tables, words), np.uint64), starts, np.empty((tables, size), np.int32))

    @property
    def key_bits(self) -> int:
        return (self.starts.shape[1] - 1).bit_length() - 1

    def fits(self, tree: Tree) -> bool:
        """Whether these arrays, which may be from a damaged file, can be tables of the tree."""
        masks, starts, nodes = self
        if starts.ndim != 2 or not starts.shape[1]:
            return False
        due = Hashes.empty(tree, len(starts), self.key_bits)
        both: Any = zip(self, due, strict=True)
        return (
            all((a.shape, a.dtype) == (b.shape, b.dtype) for a, b in both)
            and bool((np.bitwise_count(masks).sum(axis=1) == self.key_bits).all())
            and bool((starts[:, 1:] >= starts[:, :-1]).all())
            and bool((starts[:, [0, -1]] == [0, len(tree.rows)]).all())
            and 0 <= nodes.min(initial=0) <= nodes.max(initial=0) < len(tree.rows)
            and bool((nodes.sum(axis=1, dtype=np.int64) == math.comb(len(tree.rows), 2)).all())
        )


def build_hashes(coder: Coder, tree: Tree, tied: bool) -> Hashes:
    size = len(tree.rows)
    key_bits = max(size.bit_length() - 1, 1)
    tables = coder.bits(tied) // key_bits
    short = tree.codes.shape[1] == 1  # the scan then skips most lists unread
    if tied or coder.sets or short or size < _FEWEST_LISTS or tables > _MOST_TABLES:
        return Hashes.empty(tree)
    hashes, pairs = Hashes.empty(tree, tables, key_bits), _along_paths(coder)
    chosen = np.zeros((tables, 64 * tree.codes.shape[1]), bool)
    np.put_along_axis(chosen, pairs[: tables * key_bits].reshape(tables, -1), True, axis=1)
    hashes.masks[:] = np.packbits(chosen, axis=1).view(np.uint64)
    _fill(hashes, tree.codes, np.empty(size, np.uint32))
    return hashes


def _along_paths(coder: Coder) -> NDArray[np.int64]:
    """Every pair's place in the code, path by path.

    The zigzag 0, 1, −1, 2, −2, … and its turns round a circle of n items hold each pair once, if n
    is even. Otherwise a spare item stands in.
    """
    pairs, before = [], 0
    for items in (len(ranking.items) for ranking in coder.rankings):
        steps = np.arange(items + items % 2)
        zigzag = (steps + 1) // 2 * np.where(steps % 2, 1, -1)
        paths = (zigzag + steps[: len(steps) // 2, None]) % len(steps)
        low, high = np.sort([paths[:, :-1].ravel(), paths[:, 1:].ravel()], axis=0)
        pairs.append((before + high * (high - 1) // 2 + low)[high < items])
        before += math.comb(items, 2)
    return np.concatenate(pairs)


@inline
def _key(code: Codes, mask: Codes) -> np.int64:
    """The bits of a code under a mask, side by side."""
    key = np.int64(0)
    for word in range(len(mask)):
        left = mask[word]
        while left:
            key = 2 * key + np.int64(code[word] >> np.uint64(lowest(left)) & np.uint64(1))
            left = without_lowest(left)
    return key


@hot
def _fill(hashes: Hashes, codes: Codes, keys: NDArray[np.uint32]) -> None:
    """A counting sort for each table."""
    for table in range(len(hashes.masks)):
        starts, nodes = hashes.starts[table], hashes.nodes[table]
        for node in range(len(codes)):
            keys[node] = _key(codes[node], hashes.masks[table])
        for key in keys:
            starts[key] += 1
        for bucket in range(1, len(starts)):
            starts[bucket] += starts[bucket - 1]
        for node in range(len(codes)):
            starts[keys[node]] -= 1
            nodes[starts[keys[node]]] = node


def search_hashes(hashes: Hashes, tree: Tree, search: Search) -> None:
    """Answer the queries whose buckets cost less than a scan, and leave them nothing to find."""
    if len(hashes.masks) and not search.k:
        steps = len(tree.rows) // _LISTS_A_STEP
        scratch = np.empty((steps, 2), np.int64), np.zeros(steps + _FETCH_AHEAD, np.int32)
        _look_up(hashes, tree, search, *_flips(hashes.key_bits), *scratch)


@cache
def _flips(key_bits: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The ways to flip a few bits of a key, the fewest first, and how many flip up to 0, 1, …"""
    flips = np.zeros(1, np.int64)
    for _ in range(_MOST_FLIPS):
        flips = np.union1d(flips, flips[:, None] | 1 << np.arange(key_bits))
    counts = np.bitwise_count(flips)
    return flips[np.argsort(counts)], np.bincount(counts, minlength=_MOST_FLIPS + 1).cumsum()


@hot
def _look_up(
    hashes: Hashes,
    tree: Tree,
    search: Search,
    flips: NDArray[np.int64],
    flips_up_to: NDArray[np.int64],
    buckets: NDArray[np.int64],
    candidates: NDArray[np.int32],
) -> None:
    """Table t allows (reach − t) // tables flips, so a list that misses all is beyond the reach."""
    tables, steps = len(hashes.masks), len(buckets)
    for q in range(len(search.codes)):
        most = most_bits(search, q)
        reach = most + search.ties[q]  # a pair that the query ties may be either way in a key
        if most < 0 or reach // tables > _MOST_FLIPS:
            continue
        count = 0
        for table in range(min(tables, reach + 1)):
            key = _key(search.codes[q], hashes.masks[table])
            for flip in flips[: min(flips_up_to[(reach - table) // tables], steps - count)]:
                buckets[count, _TABLE], buckets[count, _KEY] = table, key ^ flip
                count += 1
        if count + _size(hashes, buckets[:count]) >= steps:
            continue
        first = 0
        for table in range(min(tables, reach + 1)):
            end = first + flips_up_to[(reach - table) // tables]
            size = _gather(hashes, buckets[first:end], candidates)
            for k in range(size):
                node, soon = candidates[k], candidates[k + _FETCH_AHEAD]
                prefetch(tree.codes, soon * tree.codes.shape[1])
                bits = distance_to(tree, node, search, q)
                if bits <= most and _first_table(hashes, tree, node, search, q, reach) == table:
                    offer(search, q, tree.rows[node], bits)
            search.counts[CALLS] += size
            first = end
        search.high[q] = -1


@inline
def _size(hashes: Hashes, buckets: NDArray[np.int64]) -> int:
    """How many nodes the buckets hold. It starts to fetch them."""
    size = 0
    for k in range(len(buckets)):
        table, key = buckets[k, _TABLE], buckets[k, _KEY]
        size += hashes.starts[table, key + 1] - hashes.starts[table, key]
        prefetch(hashes.nodes[table], hashes.starts[table, key])
    return size


@inline
def _gather(hashes: Hashes, buckets: NDArray[np.int64], out: NDArray[np.int32]) -> int:
    size = 0
    for k in range(len(buckets)):
        table, key = buckets[k, _TABLE], buckets[k, _KEY]
        for node in hashes.nodes[table, hashes.starts[table, key] : hashes.starts[table, key + 1]]:
            out[size] = node
            size += 1
    return size


@inline
def _first_table(hashes: Hashes, tree: Tree, node: int, search: Search, q: int, reach: int) -> int:
    """Of those whose buckets hold a hit. It is reported from that one alone."""
    tables = len(hashes.masks)
    for table in range(tables):
        flipped = 0
        for word in range(tree.codes.shape[1]):
            differing = tree.codes[node, word] ^ search.codes[q, word]
            flipped += popcount(differing & hashes.masks[table, word])
        if flipped * tables <= reach - table:
            return table
    return -1
