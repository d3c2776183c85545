"""faiss cuts the candidates into cells: people of one stratum who lie close together."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.vectors import LANES
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.finder import TILE
from tigermatch.sweep.landmarks import People, Space
from tigermatch.sweep.pool import Pool

_MOST_STRATA, _MOST_CLASSES = 256, 2048
_NARROW = 0.01, 0.6  # a rule makes strata if it leaves this share of people that share or less
_TRAINING_A_CELL = 64
_PEOPLE_A_TASK = 1 << 16


class Strata(NamedTuple):
    """The classes of the rules that narrow people's choice, with small neighbours merged."""

    of: NDArray[np.int16]  # [person]
    meet: NDArray[np.bool_]  # [stratum, stratum]


def strata_of(pool: Pool, rows: People, cols: People) -> Strata:
    """`rows` and `cols` are in random order."""
    people = rows if rows is cols else np.append(rows, cols)
    coarse = _narrowing(pool, rows[:TILE], cols[-LANES:])
    classes, first, sizes = np.unique(coarse.classes[people], return_index=True, return_counts=True)
    fewest = max(cell_size(len(cols)) // 4, len(people) // _MOST_STRATA)
    small = sizes < fewest
    merged = np.where(small, np.cumsum(sizes * small) // fewest, -1 - classes)
    stratum = np.unique(merged, return_inverse=True)[1]
    meet = np.zeros((stratum.max() + 1,) * 2, bool)
    one, other = np.nonzero(coarse.classes_meet(people[first], people[first]))
    meet[stratum[one], stratum[other]] = True
    of_class = np.zeros(coarse.classes.max() + 1, np.int16)
    of_class[classes] = stratum
    return Strata(of_class[coarse.classes], meet)


def _narrowing(pool: Pool, some: People, others: People) -> Pool:
    """The pool under those rules alone, less the finest if their classes are too many."""
    a, b, (rare, left) = some.repeat(len(others)), np.tile(others, len(some)), _NARROW
    rules = [
        rule
        for rule in pool.rules
        if rule.classes() is not None
        and np.quantile(rule.allows(a, b).reshape(len(some), -1).mean(axis=1), rare) <= left
    ]
    return pool.with_rules(rules).coarse(_MOST_CLASSES)


def cell_size(people: int) -> int:
    """Smaller cells spare more pairs, but each visit to a cell has a cost of its own."""
    return round(np.clip(2 * TILE, 2 * math.sqrt(people), 4 * math.sqrt(people)))


def cells_of(
    executor: Executor, space: Space, places: NDArray[np.int8], strata: NDArray[np.int16]
) -> NDArray[np.int32]:
    """Each candidate's cell. Cells are numbered from 0 with no gap."""
    size, order = cell_size(len(places)), np.argsort(strata, kind="stable")
    members = [part for part in np.split(order, np.bincount(strata).cumsum()) if len(part)]
    training = (
        partial(_centres, part[: count * _TRAINING_A_CELL], count)
        for part in members
        if (count := math.ceil(len(part) / size))
    )
    shared = places, space.importance
    centres = [*executor.in_order(shared, training)]
    firsts = np.cumsum([0, *map(len, centres)])
    tasks = (
        partial(_nearest, part[start : start + _PEOPLE_A_TASK], own, int(first))
        for part, own, first in zip(members, centres, firsts, strict=False)
        for start in range(0, len(part), _PEOPLE_A_TASK)
    )
    cells = np.empty(len(places), np.int32)
    cells[order] = np.concatenate([*executor.in_order(shared, tasks)])
    return (np.cumsum(np.bincount(cells) > 0, dtype=np.int32) - 1)[cells]


_Shared = tuple[NDArray[np.int8], NDArray[np.float32]]


def _centres(people: NDArray[np.intp], count: int, shared: _Shared) -> NDArray[np.float32]:
    places, importance = shared
    with _faiss_alone() as faiss:
        means = faiss.Kmeans(len(importance), count, niter=12, seed=1, min_points_per_centroid=1)
        means.train(places[people] * importance)
    return np.asarray(means.centroids)


def _nearest(
    people: NDArray[np.intp], centres: NDArray[np.float32], first: int, shared: _Shared
) -> NDArray[np.int64]:
    places, importance = shared
    with _faiss_alone() as faiss:
        return first + faiss.knn(places[people] * importance, centres, 1)[1][:, 0]


@contextmanager
def _faiss_alone() -> Iterator[ModuleType]:
    """On one thread, and then as before: the caller may use faiss too."""
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(threads)
