"""Cuts queries into batches, runs each on each shard, and puts their hits in order."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.models.rank_codes import Coder
from tigermatch.rank_index.catalogue import (
    Catalogue,
)
from tigermatch.rank_index.search import CALLS, FOUND, QUERY_SHIFT, Hits, unpack
from tigermatch.rank_index.shard import (
    Queries,
    Shard,
    Wanted,
    build_shard,
    count_work,
    search_shard,
)
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import progress_bar

_PAIRS_A_TASK = 1 << 28
_FEWEST_QUERIES, _MOST_QUERIES = 16, 1 << 13  # in a batch, unless its hits are too many
_HITS_A_BATCH = 1 << 20
_SAMPLE = 2048  # the hits among this many lists estimate those in the whole index
_COLUMNS = pd.Index(["query", "id", "distance"])


class Batch(NamedTuple):
    first: int  # the first query; the hits number their queries from it
    hits: Hits  # in order
    calls: int  # distances computed

    def pieces(self) -> Iterator["Batch"]:
        """The batch in parts of bounded size, since a single query may have very many hits."""
        for start in range(0, len(self.hits), _HITS_A_BATCH):
            yield self._replace(hits=self.hits[start : start + _HITS_A_BATCH])


def run_queries(
    executor: Executor, catalogue: Catalogue, queries: Queries, wanted: Wanted, method: str
) -> Iterator[Batch]:
    """The hits, batch by batch. Only a few batches are in memory at a time."""
    parts, cuts = catalogue.parts, list(_cuts(catalogue, queries, wanted))

    def tasks(rows: slice, expected: int) -> Iterator[partial]:
        some = queries.of(rows)
        for number, (first, part) in enumerate(zip(catalogue.firsts, parts, strict=False)):
            by_tree = part.choice.by_tree(wanted, len(some.own))
            by_tree = by_tree if method == "auto" else method == "tree"
            share = expected * len(part.ids) // catalogue.firsts[-1]
            yield partial(_search, number, some, wanted, by_tree, first, share)

    shared = catalogue.coder, [part.shard for part in parts]
    work = (task for cut in cuts for task in tasks(*cut))
    # For one query, handing shards to threads would take longer than searching the small ones.
    alone = len(queries.own) == 1 and catalogue.firsts[-1] <= 2 * catalogue.shard_size
    results = (task(shared) for task in work) if alone else executor.in_order(shared, work)
    with progress_bar("query", len(queries.own), executor.progress) as advance:
        for rows, _ in cuts:
            found = list(islice(results, len(parts)))
            hits = _merged([hits for hits, _ in found], wanted.k)
            yield Batch(rows.start, hits, sum(calls for _, calls in found))
            advance(rows.stop - rows.start)


def _search(
    number: int,
    queries: Queries,
    wanted: Wanted,
    by_tree: bool,
    first: int,
    expected: int,
    shared: tuple[Coder, list[Shard]],
) -> tuple[Hits, int]:
    coder, shards = shared
    hits, counts = search_shard(coder, shards[number], queries, wanted, by_tree, first, expected)
    hits.sort()
    return hits, int(counts[CALLS])


def _merged(found: list[Hits], k: int) -> Hits:
    if len(found) == 1:
        return found[0]
    hits = np.sort(np.concatenate([np.zeros(0, np.int64), *found]), kind="stable")
    if not k:
        return hits
    asking = hits >> QUERY_SHIFT
    return hits[np.arange(len(hits)) - np.searchsorted(asking, asking) < k]


def _cuts(catalogue: Catalogue, queries: Queries, wanted: Wanted) -> Iterator[tuple[slice, int]]:
    """The rows of each batch, and about how many hits it will have."""
    count, entries = len(queries.own), catalogue.firsts[-1]
    size = min(max(_PAIRS_A_TASK // max(entries, 1), _FEWEST_QUERIES), _MOST_QUERIES)
    size = min(size, max(-(-count // 8), _FEWEST_QUERIES))  # a few queries still share the cores
    waiting = [slice(k, min(k + size, count)) for k in reversed(range(0, count, size))]
    sample = None
    while waiting:
        rows = waiting.pop()
        asked = rows.stop - rows.start
        expected = asked * min(wanted.k or entries, entries)
        if asked == 1:
            expected = 0  # estimating would take longer than searching
        elif not wanted.k and expected > _HITS_A_BATCH:
            sample = sample or _sample(catalogue)
            found = count_work(catalogue.coder, sample, queries.of(rows), wanted, False)[FOUND]
            expected = int(found) * entries // len(sample.tree.rows)
        if expected > _HITS_A_BATCH:
            middle = rows.start + asked // 2
            waiting += slice(middle, rows.stop), slice(rows.start, middle)
        else:
            yield rows, expected


def _sample(catalogue: Catalogue) -> Shard:
    step = -(-catalogue.firsts[-1] // _SAMPLE)
    places: NDArray[np.uint8] = np.concatenate([part.places[::step] for part in catalogue.parts])
    return build_shard(catalogue.coder, places)


def neighbours(catalogue: Catalogue, names: pd.Index, batches: Sequence[Batch]) -> pd.DataFrame:
    size = sum(len(batch.hits) for batch in batches)
    query, entry, distance = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    start = 0
    for first, hits, _ in batches:
        unpack(hits, first, catalogue.distances, query[start:], entry[start:], distance[start:])
        start += len(hits)
    columns = _taken(names, query), _taken(catalogue.owners, entry), distance
    # Making the labels anew would take as long as a narrow search.
    frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(size), copy=False)
    frame.columns = _COLUMNS.copy()
    frame.attrs["distance_calls"] = sum(batch.calls for batch in batches)
    return frame


def _taken(ids: pd.Index, positions: Any) -> Any:
    as_numbered = isinstance(ids, pd.RangeIndex) and (ids.start, ids.step) == (0, 1)
    return positions if as_numbered else ids.take(positions).array
