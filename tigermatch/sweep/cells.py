"""faiss cuts the candidates into cells: people of one stratum who lie close together."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.engine import Engine
from tigermatch.sweep.landmarks import People, Space
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.tiles import TILE

_MOST_STRATA = 256
_SELECTIVE = 0.7  # a rule that allows more of the pairs than this is not worth strata
_TRAINING_A_CELL = 64
_PEOPLE_A_TASK = 1 << 16


class Strata(NamedTuple):
    """The large classes of the selective rules. Stratum 0 holds all the small ones."""

    of: NDArray[np.int16]  # [person]
    meet: NDArray[np.bool_]  # [stratum, stratum]


def strata_of(pool: Pool, rows: People, cols: People, fewest: int) -> Strata:
    """`rows` and `cols` are in random order. Strata are numbered in that order too."""
    a, b = rows[:TILE].repeat(4), np.resize(cols[-4 * TILE :], 4 * len(rows[:TILE]))
    classed = [rule for rule in pool.rules if rule.classes() is not None]
    selective = [rule for rule in classed if rule.allows(a, b).mean() < _SELECTIVE]
    coarse = pool if selective == classed else pool.with_rules(selective)
    people = rows if rows is cols else np.append(rows, cols)
    classes, first, sizes = np.unique(coarse.classes[people], return_index=True, return_counts=True)
    large = np.lexsort((first, -sizes))[: min(_MOST_STRATA, int((sizes >= fewest).sum()))]
    number = np.zeros(coarse.classes.max() + 1, np.int16)
    number[classes[large]] = 1 + np.arange(len(large))
    ones = people[first[large]]
    meet = np.pad(coarse.classes_meet(ones, ones), (1, 0), constant_values=True)
    return Strata(number[coarse.classes], meet)


def cell_size(people: int) -> int:
    """Smaller cells spare more pairs, but each visit to a cell has a cost of its own."""
    return round(np.clip(2 * TILE, 2 * math.sqrt(people), 4 * math.sqrt(people)))


def cells_of(
    engine: Engine, space: Space, places: NDArray[np.int8], strata: NDArray[np.int16]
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
    centres = [*engine.in_order(shared, training)]
    firsts = np.cumsum([0, *map(len, centres)])
    tasks = (
        partial(_nearest, part[start : start + _PEOPLE_A_TASK], own, int(first))
        for part, own, first in zip(members, centres, firsts, strict=False)
        for start in range(0, len(part), _PEOPLE_A_TASK)
    )
    cells = np.empty(len(places), np.int32)
    cells[order] = np.concatenate([*engine.in_order(shared, tasks)])
    return (np.cumsum(np.bincount(cells) > 0, dtype=np.int32) - 1)[cells]


_Shared = tuple[NDArray[np.int8], NDArray[np.float32]]


def _centres(people: NDArray[np.intp], count: int, shared: _Shared) -> NDArray[np.float32]:
    import faiss

    faiss.omp_set_num_threads(1)
    places, importance = shared
    means = faiss.Kmeans(len(importance), count, niter=12, seed=1, min_points_per_centroid=1)
    means.train(places[people] * importance)
    return np.asarray(means.centroids)


def _nearest(
    people: NDArray[np.intp], centres: NDArray[np.float32], first: int, shared: _Shared
) -> NDArray[np.int64]:
    import faiss

    faiss.omp_set_num_threads(1)
    places, importance = shared
    return first + faiss.knn(places[people] * importance, centres, 1)[1][:, 0]
