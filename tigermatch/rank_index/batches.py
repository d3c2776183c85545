"""Cuts queries into batches, and has tasks search the shards and put the hits in order.

A task takes a run of batches through all the shards, one shard at a time. Where the batches are too
few for the threads, tasks share out the shards too, and another merges their hits.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.models.rank_codes import Coder
from tigermatch.rank_index.catalogue import Catalogue
from tigermatch.rank_index.choice import MethodChoice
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
from tigermatch.runtime.mapped import release
from tigermatch.runtime.progress import progress_bar
from tigermatch.runtime.streams import Stream, StreamFolder, streamed

_PAIRS_A_BATCH = 1 << 28
_FEWEST_QUERIES, _MOST_QUERIES = 16, 1 << 13  # in a batch, unless its hits are too many
_HITS_A_BATCH = 1 << 20
_SAMPLE = 2048  # the hits among this many lists estimate those in the whole index
_ESTIMATED_A_TASK = 1 << 16  # queries
_TASKS_A_THREAD = 12  # a kill loses one for each thread
_PAIRS_A_HIT = 2000  # about as many take as long to search as a hit takes to sort and write
_UNMERGED = 4  # shards whose nearest hits are held side by side
COLUMNS = pd.Index(["query", "id", "distance"])

Cuts = NDArray[np.int64]  # [batch, (its first query, its end, about how many hits it will have)]


class Batch(NamedTuple):
    first: int  # the first query; the hits number their queries from it
    hits: Hits  # in order
    calls: int  # distances computed

    def pieces(self) -> Iterator["Batch"]:
        """The batch in parts of bounded size, since a single query may have very many hits."""
        for start in range(0, max(len(self.hits), 1), _HITS_A_BATCH):
            hits = self.hits[start : start + _HITS_A_BATCH]
            yield Batch(self.first, hits, 0 if start else self.calls)


class _Job(NamedTuple):
    """What the tasks share."""

    coder: Coder
    shards: list[tuple[Shard, MethodChoice]]
    firsts: list[int]
    queries: Queries
    wanted: Wanted
    method: str
    finish: Callable[[Batch], Any] | None


def run_queries(
    executor: Executor,
    catalogue: Catalogue,
    queries: Queries,
    wanted: Wanted,
    method: str,
    on_disk: bool = False,
    finish: Callable[[Batch], Any] | None = None,
) -> Iterator[Any]:
    """The hits as batches in order, or what tasks make of each with `finish`.

    Only a few are in memory at a time. With `on_disk` the others wait beside the checkpoints, if
    there are any, so tasks can be long.
    """
    shards = [(part.shard, part.choice) for part in catalogue.parts]
    job = _Job(catalogue.coder, shards, catalogue.firsts, queries, wanted, method, finish)
    # For one query, handing shards to threads would take longer than searching the small ones.
    if len(queries.own) == 1 and catalogue.firsts[-1] <= 2 * catalogue.shard_size:
        yield from _finished(job, _searched(np.array([[0, 1, 0]]), range(len(shards)), job))
        return
    cuts = _cuts(executor, catalogue, queries, wanted)
    folder = StreamFolder.of(executor) if on_disk else None
    tasks = _TASKS_A_THREAD * executor.threads_for(job)
    streams = _streams(cuts, len(shards), catalogue.firsts[-1], tasks, bounded=not folder)
    with progress_bar("query", len(queries.own), executor.progress) as advance:
        yield from streamed(executor, job, streams, folder, advance)


def _streams(cuts: Cuts, shards: int, entries: int, tasks: int, bounded: bool) -> list[Stream]:
    """About `tasks` tasks of equal cost. If `bounded`, none has more hits than a batch may."""
    if not len(cuts):
        return []
    costs = (cuts[:, 1] - cuts[:, 0]) * float(max(entries, 1)) + _PAIRS_A_HIT * cuts[:, 2]
    few = len(cuts) <= tasks
    share = np.arange(len(cuts)) if few else (costs.cumsum() - costs) * tasks // costs.sum()
    runs = np.split(cuts, np.flatnonzero(np.diff(share)) + 1)
    runs = [group for run in runs for group in _groups(run)] if bounded else runs
    parts = min(shards, -(-tasks // len(cuts)))
    among = [range(shards * k // parts, shards * (k + 1) // parts) for k in range(parts)]
    return [
        Stream(_joined, [partial(_searched, run, some) for some in among], int(np.ptp(run[:, :2])))
        if parts > 1
        else Stream(partial(_whole, run), [], int(np.ptp(run[:, :2])))
        for run in runs
    ]


def _groups(cuts: Cuts) -> Iterator[Cuts]:
    """Runs of batches whose hits can be held together."""
    start = held = 0
    for end, hits in enumerate(cuts[:, 2].tolist()):
        if (held := held + hits) > _HITS_A_BATCH and end > start:
            yield cuts[start:end]
            start, held = end, hits
    yield cuts[start:]


def _whole(cuts: Cuts, job: _Job) -> Iterator[Any]:
    for group in _groups(cuts):
        yield from _finished(job, _searched(group, range(len(job.shards)), job))
        release(*job.queries)


def _joined(job: _Job, *found: list[Batch]) -> Iterator[Any]:
    return _finished(job, [_as_one(same, job.wanted.k) for same in zip(*found, strict=True)])


def _finished(job: _Job, batches: list[Batch]) -> Iterator[Any]:
    pieces = (piece for batch in batches for piece in batch.pieces())
    return map(job.finish, pieces) if job.finish else pieces


def _searched(cuts: Cuts, shards: range, job: _Job) -> list[Batch]:
    """Each batch with its hits in these shards. A shard that is mapped is released after use."""
    found: list[list[Batch]] = [[] for _ in cuts]
    bounds, k = cuts.tolist(), job.wanted.k
    for number in shards:
        for (start, end, expected), batches in zip(bounds, found, strict=True):
            batches.append(_search(job, number, slice(start, end), expected))
            if k and len(batches) > _UNMERGED:
                batches[:] = [_as_one(batches, k)]
        if len(job.shards) > 1:
            _, sizes, tree, scan, hashes, removed = job.shards[number][0]
            release(sizes, *tree, *scan, *hashes, removed)
    return [_as_one(batches, k) for batches in found if batches]


def _search(job: _Job, number: int, rows: slice, expected: int) -> Batch:
    (shard, choice), queries, method = job.shards[number], job.queries.of(rows), job.method
    by_tree = choice.by_tree(job.wanted, len(queries.own)) if method == "auto" else method == "tree"
    first, share = job.firsts[number], expected * len(shard.tree.rows) // job.firsts[-1]
    hits, counts = search_shard(
        job.coder, shard, queries, job.wanted, by_tree, method == "auto", first, share
    )
    # A copy frees the spare room.
    return Batch(rows.start, np.sort(hits), int(counts[CALLS]))


def _as_one(same: Sequence[Batch], k: int) -> Batch:
    """One batch from its hits in different shards."""
    hits = _merged([batch.hits for batch in same], k)
    return Batch(same[0].first, hits, sum(batch.calls for batch in same))


def _merged(found: list[Hits], k: int) -> Hits:
    if len(found) == 1:
        return found[0]
    hits = np.sort(np.concatenate([np.zeros(0, np.int64), *found]), kind="stable")
    if not k:
        return hits
    asking = hits >> QUERY_SHIFT
    return hits[np.arange(len(hits)) - np.searchsorted(asking, asking) < k]


def _cuts(executor: Executor, catalogue: Catalogue, queries: Queries, wanted: Wanted) -> Cuts:
    """The batches, which owe nothing to the threads."""
    count, entries = len(queries.own), catalogue.firsts[-1]
    size = min(max(_PAIRS_A_BATCH // max(entries, 1), _FEWEST_QUERIES), _MOST_QUERIES)
    size = min(size, max(-(-count // 8), _FEWEST_QUERIES))  # a few queries still share the cores
    unknown = not wanted.k and count > 1 and min(size, count) * entries > _HITS_A_BATCH
    shared = catalogue.coder, _sample(catalogue) if unknown else None, queries, wanted, entries
    step = _ESTIMATED_A_TASK // size * size if unknown else max(count, 1)
    starts = (range(start, min(start + step, count), size) for start in range(0, count, step))
    found = executor.in_order(shared, (partial(_halved, some) for some in starts))
    return np.concatenate([np.empty((0, 3), np.int64), *found])


def _halved(starts: range, shared: tuple[Coder, Shard | None, Queries, Wanted, int]) -> Cuts:
    """The batches that begin at `starts`, each halved until its hits are few enough."""
    coder, sample, queries, wanted, entries = shared
    cuts, waiting = [], [(k, min(k + starts.step, starts.stop), 0) for k in reversed(starts)]
    while waiting:
        start, end, expected = waiting.pop()
        if (asked := end - start) > 1:  # for one, estimating would take longer than searching
            expected = asked * min(wanted.k or entries, entries)
            if sample and expected > _HITS_A_BATCH:
                found = count_work(coder, sample, queries.of(slice(start, end)), wanted, False)
                expected = int(found[FOUND]) * entries // len(sample.tree.rows)
        if asked > 1 and expected > _HITS_A_BATCH:
            middle = start + asked // 2
            waiting += (middle, end, expected // 2), (start, middle, expected // 2)
        else:
            cuts.append((start, end, expected))
    return np.array(cuts, np.int64)


def _sample(catalogue: Catalogue) -> Shard:
    step = -(-catalogue.firsts[-1] // _SAMPLE)
    places: NDArray[np.uint8] = np.concatenate([part.places[::step] for part in catalogue.parts])
    return build_shard(catalogue.coder, places)


def unpacked(batches: Sequence[Batch], distances: NDArray[np.float64]) -> tuple[NDArray[Any], ...]:
    """The query, the entry and the distance of each hit."""
    size = sum(len(batch.hits) for batch in batches)
    query, entry, distance = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    start = 0
    for first, hits, _ in batches:
        unpack(hits, first, distances, query[start:], entry[start:], distance[start:])
        start += len(hits)
    return query, entry, distance


def neighbours(catalogue: Catalogue, names: pd.Index, batches: Sequence[Batch]) -> pd.DataFrame:
    query, entry, distance = unpacked(batches, catalogue.distances)
    columns = _taken(names, query), _taken(catalogue.owners, entry), distance
    # Making the labels anew would take as long as a narrow search.
    frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(query)), copy=False)
    frame.columns = COLUMNS.copy()
    frame.attrs["distance_calls"] = sum(batch.calls for batch in batches)
    return frame


def is_numbering(ids: pd.Index) -> bool:
    """Whether each id is its own position."""
    return isinstance(ids, pd.RangeIndex) and (ids.start, ids.step) == (0, 1)


def _taken(ids: pd.Index, positions: Any) -> Any:
    return positions if is_numbering(ids) else ids.take(positions).array
