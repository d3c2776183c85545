"""The blocks of a pruned sweep: each cell with its visitors, the most promising first."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.executor import Executor
from tigermatch.sweep.atlas import Atlas, Positions
from tigermatch.sweep.blocks import LARGEST, TASKS_A_THREAD, Block
from tigermatch.sweep.finder import TILE

_BANDS = (0.1, 0.35, 1)  # of the visits; each band starts from the bars that the last one left
_HOME_COST, _FIRST_BAND_COST = 12, 4  # under low bars the screens spare few pairs
_VISITS_A_PERSON = 4  # that the driver holds at one time
_PEOPLE_A_TASK = 1 << 17


class Visits:
    """Those whose promise reaches `least`. Their numbers are estimates, from a sample of rows."""

    def __init__(self, atlas: Atlas, least: float) -> None:
        self._atlas, self._least = atlas, least
        promise = atlas.promise(np.arange(min(len(atlas.rows), 2 * TILE)))
        due = (promise >= least) & np.isfinite(promise)
        self._promise, self._cell = promise[due], np.nonzero(due)[1]
        self._scale = len(atlas.rows) / len(promise)
        self.pairs = round(self._scale * atlas.sizes[self._cell].sum())
        self.cost = round(self.pairs * (1 + _BANDS[0] * (_FIRST_BAND_COST - 1)))
        if atlas.cols is None:
            at_home = int((atlas.sizes * (atlas.sizes - 1) // 2)[~atlas.closed].sum())
            self.pairs, self.cost = self.pairs + at_home, self.cost + _HOME_COST * at_home

    def waves(self, executor: Executor) -> Iterator[list[Block]]:
        """Short ones, since the driver holds the bars and the results of a whole wave."""
        most = TASKS_A_THREAD * executor.scheduler.threads
        for blocks in self._blocks(executor):
            yield from (blocks[start : start + most] for start in range(0, len(blocks), most))

    def _blocks(self, executor: Executor) -> Iterator[list[Block]]:
        atlas = self._atlas
        others = atlas.rows if atlas.cols is None else atlas.cols
        members = _grouped(others, atlas.cell, len(atlas.sizes))
        if atlas.cols is None:
            yield [
                Block((c, c), members[c], None, _HOME_COST)
                for c in np.flatnonzero(~atlas.closed).tolist()
            ]
        by_home = np.argsort(atlas.home, kind="stable").astype(np.int32)
        parts = np.array_split(by_home, math.ceil(len(by_home) / _PEOPLE_A_TASK))
        for band, cells in self._batches():
            tasks = (partial(_visitors, part, cells, band) for part in parts)
            found = zip(*executor.in_order(atlas, tasks), strict=True)
            cost = _FIRST_BAND_COST if band[1] == np.inf else 1
            yield [
                Block((c, start), visitors[start : start + LARGEST], members[c], cost)
                for c, visitors in zip(cells.tolist(), map(np.concatenate, found), strict=True)
                for start in range(0, len(visitors), LARGEST)
            ]

    def _batches(self) -> Iterator[tuple[tuple[float, float], NDArray[np.intp]]]:
        """A band of promise, and as many cells as have few enough visits in it."""
        if not len(self._promise):
            return
        edges = np.quantile(self._promise, 1 - np.array(_BANDS[:-1])).tolist()
        cells = np.arange(len(self._atlas.sizes))
        for high, low in itertools.pairwise([np.inf, *edges, self._least]):
            inside = (low <= self._promise) & (self._promise < high)
            visits = np.bincount(self._cell[inside], minlength=len(cells)).cumsum() * self._scale
            batch = visits // (_VISITS_A_PERSON * len(self._atlas.rows))
            for some in np.split(cells, 1 + np.flatnonzero(np.diff(batch))):
                yield (low, high), some


def _grouped(values: NDArray[np.int32], groups: Positions, count: int) -> list[NDArray[np.int32]]:
    order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(values[order], np.bincount(groups, minlength=count).cumsum()[:-1])


def _visitors(
    rows: NDArray[np.int32], cells: NDArray[np.intp], band: tuple[float, float], atlas: Atlas
) -> list[NDArray[np.int32]]:
    """For each of `cells`, those of `rows` whose promise is in the band. Rows come home by home."""
    people, hosts = [rows[:0]], [cells[:0]]
    cuts = np.union1d(1 + np.flatnonzero(np.diff(atlas.home[rows])), range(0, len(rows), TILE))
    for some in np.split(rows, cuts[1:]):
        bias = atlas.bias[atlas.home[some[0]], cells]
        if len(within := np.flatnonzero(np.isfinite(bias))):
            promise = atlas.slopes[cells[within]] @ atlas.places[some].astype(np.float32).T
            promise += bias[within, None]
            promise -= atlas.level[some]
            host, row = np.divmod(
                np.flatnonzero((band[0] <= promise) & (promise < band[1])), len(some)
            )
            people.append(atlas.rows[some[row]])
            hosts.append(within[host])
    return _grouped(np.concatenate(people), np.concatenate(hosts), len(cells))
