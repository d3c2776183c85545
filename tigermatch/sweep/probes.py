"""The tasks of a pruned sweep: each cell with its queries, the highest priorities first.

First, tasks sort the probes of some rows each by the task that will make them. So a task that
makes probes reads only its own.
"""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.order import Thresholds
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.graph import Key, Output, Task
from tigermatch.sweep.blocks import WINDOW, Block, Groups, People, grouping_order
from tigermatch.sweep.cell_index import CellIndex
from tigermatch.sweep.driver import Sweep, SweepGraph, Work, lists_from
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import BestK, Entries
from tigermatch.sweep.tiles import TILE, fold_block

_BANDS = (0.1, 0.35, 1)  # of the probes; each band starts from the last one's thresholds
_HOME_COST, _FIRST_BAND_COST = 12, 4  # under low thresholds the screens spare few pairs
_TASKS_A_THREAD, _ROUND_A_THREAD = 32, 8
_MOST_PAIRS_A_TASK, _FEWEST_PAIRS_A_TASK, _MOST_TASKS = 1 << 30, 1 << 25, 2048
_SMALLEST_GROUP, _LARGEST_GROUP, _MOST_GROUPS = 16384, 32768, 64
_COUNT: Key = ("count",)


class _Cells(NamedTuple):
    """What the tasks share."""

    cell_index: CellIndex
    members: Groups
    by_home: NDArray[np.int32]  # positions in `index.rows`


class _Queries(NamedTuple):
    """For each of a run of cells, some of the people who probe it."""

    people: People
    counts: NDArray[np.intp]


class Probes:
    """The probes whose priority reaches `least`. `pairs` is estimated from a sample."""

    def __init__(self, index: CellIndex, least: float) -> None:
        self._index, sizes = index, index.sizes
        priority = index.priority(np.arange(min(len(index.rows), 2 * TILE)))
        due = (priority >= least) & np.isfinite(priority)
        upper = np.quantile(priority[due], 1 - np.array(_BANDS[:-1])) if due.any() else []
        self._edges = np.array([*upper, least], np.float32)  # the lowest priority of each band
        probes = np.zeros((len(self._edges), len(sizes)))
        np.add.at(probes, (_bands(priority[due], self._edges), np.nonzero(due)[1]), 1)
        self._probing = probes * sizes * len(index.rows) / len(priority)  # [band, cell]: pairs
        self._at_home = sizes * (sizes - 1) // 2 * ~index.closed * (index.cols is None)
        self.pairs = round(self._probing.sum()) + int(self._at_home.sum())

    def lists(self, executor: Executor, pool: Pool, reducer: BestK) -> TopK:
        """The best that the probes find for each of the reducer's rows."""
        index, rows = self._index, reducer.rows
        threads = executor.threads_for(pool, rows, self._edges)
        count = min(max(len(rows) // _LARGEST_GROUP, threads), _MOST_GROUPS)
        groups = Groups.of(np.array_split(rows, min(count, math.ceil(len(rows) / _SMALLEST_GROUP))))
        others = index.rows if index.cols is None else index.cols
        members = Groups(others[grouping_order(index.cell)], [0, *index.sizes.cumsum().tolist()])
        cells = _Cells(index, members, grouping_order(index.home).astype(np.int32))
        first, rounds = self._tasks(len(groups), threads)
        graph = SweepGraph(Sweep(reducer, groups, cells), rounds, first)

        def counted(key: Key, pairs: int) -> None:
            if key == _COUNT:
                executor.pairs_swept += pairs + int(self._at_home.sum())

        return lists_from(executor, pool, graph, counted)

    def _tasks(self, groups: int, threads: int) -> tuple[dict[Key, Task], list[list[Work]]]:
        home, bands = _HOME_COST * self._at_home, self._probing.copy()
        bands[0] *= _FIRST_BAND_COST
        total = home.sum() + bands.sum()
        size = np.clip(
            total / (_TASKS_A_THREAD * threads), _FEWEST_PAIRS_A_TASK, _MOST_PAIRS_A_TASK
        )
        size = max(size, total / max(_MOST_TASKS, _TASKS_A_THREAD * threads))
        runs = [(band, run) for band, costs in enumerate(bands) for run in _runs(costs, size)]
        ends = itertools.pairwise(np.linspace(0, len(self._index.rows), groups + 1, dtype=int))
        first: dict[Key, Task] = {
            ("queries", number): Task(partial(_sort_probes, slice(*part), self._edges, runs))
            for number, part in enumerate(ends)
        }
        stages: list[list[Work]] = [[] for _ in range(1 + len(bands))]
        for run in _runs(home, size) if home.any() else ():
            stages[0].append(Work(partial(_at_home, run), range(groups), int(home[run].sum())))
        for place, (band, run) in enumerate(runs):
            queries = tuple(Output(key, place) for key in first)
            cost = int(bands[band, run].sum())
            stages[1 + band].append(Work(partial(_probe, run), range(groups), cost, queries))
        first[_COUNT] = Task(_total, tuple(Output(key, len(runs)) for key in first))
        most = _ROUND_A_THREAD * threads
        return first, [
            works[part::parts]
            for works in stages
            for parts in [math.ceil(len(works) / most)]
            for part in range(parts)
        ]


def _bands(priority: NDArray[np.floating], edges: NDArray[np.float32]) -> NDArray[np.intp]:
    return (priority < edges[:-1, None]).sum(axis=0)


def _runs(costs: NDArray[np.number], size: float) -> list[slice]:
    """All the cells, in runs that cost about `size` each."""
    cuts = 1 + np.flatnonzero(np.diff((costs.cumsum() - costs) // size))
    return list(itertools.starmap(slice, itertools.pairwise([0, *cuts.tolist(), len(costs)])))


def _sort_probes(
    part: slice, edges: NDArray[np.float32], runs: list[tuple[int, slice]], pool: Pool, sweep: Sweep
) -> list[_Queries | int]:
    """The queries among some rows for each run of cells in a band, and last their pairs."""
    index, _, by_home = sweep.extra
    rows, cells = by_home[part], len(index.sizes)
    people, slots = [rows[:0]], [np.empty(0, np.int32)]
    cuts = np.union1d(1 + np.flatnonzero(np.diff(index.home[rows])), range(0, len(rows), TILE))
    for some in np.split(rows, cuts[1:]) if len(rows) else ():
        bias = index.bias[index.home[some[0]]]
        if len(within := np.flatnonzero(np.isfinite(bias))):
            priority = index.slopes[within] @ index.places[some].astype(np.float32).T
            priority += bias[within, None]
            priority -= index.level[some]
            host, row = np.divmod(np.flatnonzero(priority >= edges[-1]), len(some))
            people.append(index.rows[some[row]])
            slots.append(
                (_bands(priority[host, row], edges) * cells + within[host]).astype(np.int32)
            )
    slot = np.concatenate(slots)
    counts = np.bincount(slot, minlength=len(edges) * cells).reshape(-1, cells)
    ends = np.cumsum([counts[band, run].sum() for band, run in runs])
    queries = np.split(np.concatenate(people)[grouping_order(slot)], ends[:-1])
    found = (_Queries(some.copy(), counts[at]) for some, at in zip(queries, runs, strict=True))
    return [*found, int((counts * index.sizes).sum())]


def _total(pool: Pool, sweep: Sweep, *pairs: int) -> int:
    return sum(pairs)


def _at_home(run: slice, pool: Pool, sweep: Sweep, raised: dict[int, Thresholds]) -> list[Entries]:
    index, members, _ = sweep.extra
    blocks = (members.block(c, c) for c in range(run.start, run.stop) if not index.closed[c])
    return _folded(pool, sweep, raised, blocks)


def _probe(
    run: slice, pool: Pool, sweep: Sweep, raised: dict[int, Thresholds], *queries: _Queries
) -> list[Entries]:
    def blocks() -> Iterator[Block]:
        by_cell = zip(
            *(np.split(some, counts.cumsum()[:-1]) for some, counts in queries), strict=True
        )
        for cell, people in enumerate(map(np.concatenate, by_cell), run.start):
            for start in range(0, len(people), WINDOW):
                yield Block(
                    (cell, start), people[start : start + WINDOW], sweep.extra.members[cell]
                )

    return _folded(pool, sweep, raised, blocks())


def _folded(
    pool: Pool, sweep: Sweep, raised: dict[int, Thresholds], blocks: Iterator[Block]
) -> list[Entries]:
    """What some blocks find for each group. The groups are the reducer's rows, in order."""
    reducer, groups, cells = sweep
    each = (raised.get(g) or reducer.thresholds(pool, groups[g]) for g in range(len(groups)))
    by_row = Thresholds(*map(np.concatenate, zip(*each, strict=True)))
    mutual, found = cells.cell_index.cols is None, [TopK.empty(reducer.rows[:0], 1).entries()]
    for block in blocks:
        down = reducer.row_of[block.rows]
        across = reducer.row_of[block.cols] if mutual and block.cols is not None else None
        thresholds = by_row.of(down), None if across is None else by_row.of(across)
        results = fold_block(pool, block, reducer, thresholds, mutual)
        for rows, entries in zip((down, across), results, strict=True):
            if rows is not None:
                found.append((rows[entries[0]], *entries[1:]))
    return _by_group(groups, *map(np.concatenate, zip(*found, strict=True)))


def _by_group(
    groups: Groups, rows: People, candidates: People, scores: NDArray[np.float32]
) -> list[Entries]:
    group = np.searchsorted(groups.starts, rows, side="right") - 1
    parts = np.split(grouping_order(group), np.bincount(group, minlength=len(groups)).cumsum()[:-1])
    return [
        (rows[part] - start, candidates[part], scores[part])
        for part, start in zip(parts, groups.starts, strict=False)
    ]
