"""A shard: some of an index's lists, with their tree, their scan and their hash tables."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.rank_lists import Places
from tigermatch.models.rank_codes import Coder, count_bits
from tigermatch.rank_index.hashes import Hashes, build_hashes, search_hashes
from tigermatch.rank_index.scan import Scan, build_scan, search_scan
from tigermatch.rank_index.search import FOUND, NO_HIT, Hits, Search
from tigermatch.rank_index.tree import Tree, build_tree, search_tree

_SPARE_HITS = 1 << 16


class Shard(NamedTuple):
    tied: bool  # whether its codes have two bits a pair
    sizes: NDArray[np.uint8]  # of sets, by row
    tree: Tree
    scan: Scan
    hashes: Hashes
    removed: NDArray[np.bool_]  # by row; empty if there are none


class Wanted(NamedTuple):
    """The range of distance levels, ends included, and how many nearest hits; 0 for all."""

    low: int
    high: int
    k: int = 0


class Queries(NamedTuple):
    places: Places
    own: NDArray[np.int64]  # the entry that asks, or -1

    def of(self, rows: slice) -> "Queries":
        return Queries(self.places[rows], self.own[rows])


def build_shard(coder: Coder, places: Places) -> Shard:
    tied = coder.has_ties(places)
    codes = coder.codes(places, tied)
    sizes = count_bits(codes if coder.sets else codes[:0]).astype(np.uint8)
    # The tree is built first, so that the codes are freed before the scan allocates.
    tree = build_tree(codes)
    del codes
    scan = build_scan(coder, places, tree, tied)
    return Shard(tied, sizes, tree, scan, build_hashes(coder, tree, tied), np.zeros(0, bool))


def search_shard(
    coder: Coder,
    shard: Shard,
    queries: Queries,
    wanted: Wanted,
    by_tree: bool,
    by_hashes: bool,
    first: int,
    expected: int,
) -> tuple[Hits, NDArray[np.int64]]:
    """The hits, unsorted, and the counts of work done. The shard's row 0 is entry `first`.

    With `by_hashes`, the tree or the scan gets only the queries that the hash tables leave.
    """
    with_room = partial(_search, coder, shard, queries, wanted, by_tree, by_hashes, first)
    search = with_room(2 * expected + _SPARE_HITS)
    if wanted.k:
        return search.hits[search.hits != NO_HIT], search.counts
    if (found := int(search.counts[FOUND])) > len(search.hits):
        search = with_room(found)
    return search.hits[:found], search.counts


def count_work(
    coder: Coder, shard: Shard, queries: Queries, wanted: Wanted, by_tree: bool
) -> NDArray[np.int64]:
    """The counts of a search whose hits are not kept."""
    return _search(coder, shard, queries, wanted, by_tree, False, 0, 0).counts


def _search(
    coder: Coder,
    shard: Shard,
    queries: Queries,
    wanted: Wanted,
    by_tree: bool,
    by_hashes: bool,
    first: int,
    room: int,
) -> Search:
    codes, masks, ties = coder.masked(queries.places, shard.tied)
    k = min(wanted.k, len(shard.tree.rows))
    search = Search(
        *(codes, masks, ties, count_bits(codes), queries.own),
        low=wanted.low,
        high=np.full(len(codes), wanted.high),
        k=k,
        unit=0 if coder.sets else 2 - shard.tied,
        first=first,
        removed=shard.removed,
        row_sizes=shard.sizes,
        hits=np.full(k * len(codes), NO_HIT) if k else np.empty(room, np.int64),
        counts=np.zeros(3, np.int64),
    )
    if by_hashes:
        search_hashes(shard.hashes, shard.tree, search)
        if search.high.max(initial=-1) < 0:
            return search
    if by_tree:
        search_tree(shard.tree, search)
    else:
        search_scan(shard.scan, search, coder.ahead(queries.places))
    return search
