"""The index of a pruned sweep, which says who should be scored with whom.

As in an inverted-file (IVF) index, the candidates are clustered into *cells*. A *probe* scores one
person, the query, with everyone in a cell. Its *priority* is the log of the expected share of those
pairs that are among someone's best. A person's *place* is their position in `landmarks.Space`.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.vectors import LANES
from tigermatch.runtime.executor import Executor, row_parts
from tigermatch.sweep.driver import exact_candidates
from tigermatch.sweep.landmarks import STEP, Matrix, People, Projection, Space, fit_space
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.tiles import TILE

_LARGEST_SAMPLE, _SAMPLED = 16384, 6  # the space is fitted to one person in 6, up to so many
_TRAINING_PAIRS = 6  # of each person in that sample
_PRIOR_PEOPLE = 32  # a cell counts as if it also held so many who are ordinarily sought after

Positions = NDArray[np.integer]
_MOST_STRATA, _MOST_CLASSES = 256, 2048
_NARROW = 0.01, 0.6  # a rule makes strata if it leaves 1% of people at most 60% of the others
_USUAL_CELL, _TRAINING_A_CELL = 5000, 128  # people
_PLACED_A_TASK = 1 << 16


class CellIndex(NamedTuple):
    """Rows and columns go by their positions in `rows` and `cols`, which are in random order.

    Among one set of people, a row's home is their own cell, and of two cells only one probes the
    other, so that no pair is scored twice. Otherwise a row's home is their stratum (see `Strata`).
    """

    rows: People
    cols: People | None
    places: NDArray[np.int8]  # [row, axis]
    home: NDArray[np.int32]  # [row]
    cell: NDArray[np.int32]  # [column]
    sizes: NDArray[np.int64]  # [cell]
    closed: NDArray[np.bool_]  # [cell]: whether its people cannot meet one another
    slopes: NDArray[np.float32]  # [cell, axis]
    bias: NDArray[np.float32]  # [home, cell]; −∞ where there are no probes
    level: NDArray[np.float32]  # [row]
    standard: NDArray[np.float32]  # [row]: a guess at how high their list ends, as a normal score

    def priority(self, rows: Positions) -> Matrix:
        """[row, cell]."""
        linear = self.places[rows].astype(np.float32) @ self.slopes.T
        return linear + self.bias[self.home[rows]] - self.level[rows, None]

    def priority_of_pairs(self, rows: Positions, cols: Positions) -> Matrix:
        """That of the probe which would score each pair; +∞ within a cell."""
        there = self._towards(rows, self.cell[cols])
        if self.cols is not None:
            return there
        either = np.maximum(there, self._towards(cols, self.cell[rows]))
        return np.where(self.cell[rows] == self.cell[cols], np.inf, either)

    def _towards(self, rows: Positions, cells: Positions) -> Matrix:
        linear = (self.places[rows] * self.slopes[cells]).sum(axis=1)
        return linear + self.bias[self.home[rows], cells] - self.level[rows]


def sample_size(people: People) -> int:
    """How many of these people, from the first, the cell index is fitted to."""
    return min(len(people) // _SAMPLED, _LARGEST_SAMPLE)


def positions(people: People, among: People) -> NDArray[np.int32]:
    position = np.zeros(among.max() + 1, np.int32)
    position[among] = np.arange(len(among))
    return position[people]


def build_cell_index(
    executor: Executor, pool: Pool, rows: People, cols: People | None
) -> CellIndex | None:
    """None if a sample holds too few eligible pairs to learn from."""
    others = rows if cols is None else cols
    down, across = rows[: sample_size(rows)], others[: sample_size(others)]
    sample = down, None if cols is None else across
    best = exact_candidates(executor, pool, *sample, _TRAINING_PAIRS)
    if best.length.sum() < len(down):
        return None
    best = best._replace(candidate=positions(best.candidate, across))
    (space,) = executor.checkpoint(partial(executor.each, pool, [partial(_space, *sample, best)]))
    ours = _placed(executor, pool, space, space.rows, rows)
    theirs = ours if cols is None else _placed(executor, pool, space, space.cols, cols)
    strata = strata_of(pool, rows, others)
    cell = cells_of(executor, space, theirs, strata.of[others])
    sizes, slopes, base = np.bincount(cell), *_likelihoods(space, theirs, cell)
    stratum = np.empty(len(sizes), np.intp)
    stratum[cell] = strata.of[others]

    expected = np.exp(theirs.popularity)
    popularity = np.bincount(cell, expected) / sizes
    sought = popularity * _surprise(best, cols is None, cell, expected[: len(across)])
    meet = strata.meet[:, stratum]
    # Those whom the rules leave few to choose from gain more from each pair, so they probe more.
    density = meet / np.maximum(meet @ (sizes * sought), 1)[:, None]
    if cols is None:
        home, density = cell, density[stratum] + density[stratum].T
        rank = np.argsort(np.argsort(sought, kind="stable"))
        # Of two cells the more sought probes the other. The reverse takes a tenth more pairs.
        density *= (rank[:, None] > rank) * (sought / popularity)[:, None]
    else:
        home = strata.of[rows].astype(np.int32)
    with np.errstate(divide="ignore"):
        bias = (np.log(density * sought) + base).astype(np.float32)
    prior = (base + np.log(sizes * sought / len(others))).astype(np.float32)
    tasks = (partial(_levels, part, slopes, prior) for part in row_parts(len(rows)))
    level = np.concatenate([*executor.in_order(ours.places, tasks)])
    if cols is None:  # a pair also counts on the other's list
        level -= ours.popularity
    closed = ~strata.meet.diagonal()[stratum]
    return CellIndex(
        rows, cols, ours.places, home, cell, sizes, closed, slopes, bias, level, ours.standard
    )


def _space(rows: People, cols: People | None, best: TopK, pool: Pool) -> Space:
    with threadpool_limits(1, "blas"):  # its last bits would depend on a worker's threads
        return fit_space(rows, cols, best, pool)


class _Placed(NamedTuple):
    """By person. A `Space` gives the popularity of columns, and the standard of rows."""

    places: NDArray[np.int8]
    popularity: NDArray[np.float32]
    standard: NDArray[np.float32]


def _placed(
    executor: Executor, pool: Pool, space: Space, projection: Projection, people: People
) -> _Placed:
    tasks = (partial(_place, space, projection, people[part]) for part in row_parts(len(people)))
    return _Placed(*map(np.concatenate, zip(*executor.in_order(pool, tasks), strict=True)))


def _place(space: Space, projection: Projection, people: People, pool: Pool) -> tuple[Any, ...]:
    places = projection.places(pool, people)
    return places, space.popularity.at(places), space.standard.at(places)


def _surprise(best: TopK, mutual: bool, cell: NDArray[np.int32], expected: Matrix) -> Matrix:
    """For each cell, the good pairs of its people in the sample over those that were `expected`."""
    rows, candidates, _ = best.entries()
    ends, cells = np.append(rows, candidates) if mutual else candidates, cell.max() + 1
    seen = np.bincount(cell[ends], minlength=cells) * len(expected) / len(ends)
    due = np.bincount(cell[: len(expected)], expected, cells)
    return (seen + _PRIOR_PEOPLE) / (due + _PRIOR_PEOPLE)


def _likelihoods(
    space: Space, placed: _Placed, cell: NDArray[np.int32]
) -> tuple[NDArray[np.float32], Matrix]:
    """Those who have a good pair in a cell lie about its centre times the correlations.

    Taking them to be normal, the log-likelihood of a place is linear: its slopes and its base.
    """
    from scipy.sparse import csc_array

    places, weights = placed.places, np.exp(placed.popularity)
    shares = csc_array((weights / np.bincount(cell, weights)[cell], cell, np.arange(len(cell) + 1)))
    centres = STEP * np.sum([shares[:, p] @ places[p] for p in row_parts(len(cell))], axis=0)
    within = (places[:_LARGEST_SAMPLE] * STEP - centres[cell[:_LARGEST_SAMPLE]]).var(axis=0)
    expected = centres * space.correlations
    slopes = expected / (1 - space.correlations**2 * (1 - within))
    return _summable(slopes * STEP), -(slopes * expected).sum(axis=1) / 2


def _summable(slopes: Matrix) -> NDArray[np.float32]:
    """Rounded so that their products with a place add up exactly, in any order.

    BLAS rounds by the shape of a product. A probe at the edge of two bands would then be made in
    both, and put a candidate on a list twice.
    """
    largest_sum = np.iinfo(np.int8).max * abs(slopes).sum(axis=1, keepdims=True)
    unit = np.ldexp(1.0, np.frexp(largest_sum)[1] - np.finfo(np.float32).nmant)
    return (np.rint(slopes / unit) * unit).astype(np.float32)


def _levels(
    part: slice, slopes: Matrix, prior: Matrix, places: NDArray[np.int8]
) -> NDArray[np.float32]:
    """The log of each row's likelihood over all cells, which normalises their priorities."""
    levels = []
    for some in np.split(places[part], range(TILE // 8, len(places[part]), TILE // 8)):
        logs = some.astype(np.float32) @ slopes.T + prior
        most = logs.max(axis=1)
        levels.append(most + np.log(np.exp(logs - most[:, None]).sum(axis=1)))
    return np.concatenate(levels)


# faiss cuts the candidates into cells: people of one stratum who lie close together.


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
    """The pool under only the rules that narrow choice, less the finest if classes abound."""
    a, b, (rare, left) = some.repeat(len(others)), np.tile(others, len(some)), _NARROW
    rules = [
        rule
        for rule in pool.rules
        if rule.classes() is not None
        and np.quantile(rule.allows(a, b).reshape(len(some), -1).mean(axis=1), rare) <= left
    ]
    return pool.with_rules(rules).coarse(_MOST_CLASSES)


def cell_size(people: int) -> int:
    """Smaller cells spare more pairs, but each probe to a cell has a cost of its own."""
    return round(np.clip(_USUAL_CELL, 2 * math.sqrt(people), 6 * math.sqrt(people)))


def cells_of(
    executor: Executor, space: Space, placed: _Placed, strata: NDArray[np.int16]
) -> NDArray[np.int32]:
    """Each candidate's cell. Cells are numbered from 0 with no gap."""
    size, order = cell_size(len(strata)), np.argsort(strata, kind="stable")
    members = [part for part in np.split(order, np.bincount(strata).cumsum()) if len(part)]
    training = (
        partial(_centres, part[: count * _TRAINING_A_CELL], count)
        for part in members
        if (count := math.ceil(len(part) / size))
    )
    # How fast the log-odds of a good pair change along each axis.
    importance = STEP * abs(space.correlations) / np.sqrt(1 - space.correlations**2)
    shared = placed.places, importance.astype(np.float32), placed.popularity
    centres = [*executor.in_order(shared, training)]
    firsts = np.cumsum([0, *map(len, centres)])
    tasks = (
        partial(_nearest, part[start : start + _PLACED_A_TASK], own, int(first))
        for part, own, first in zip(members, centres, firsts, strict=False)
        for start in range(0, len(part), _PLACED_A_TASK)
    )
    cells = np.empty(len(strata), np.int32)
    cells[order] = np.concatenate([*executor.in_order(shared, tasks)])
    return (np.cumsum(np.bincount(cells) > 0, dtype=np.int32) - 1)[cells]


_Shared = tuple[NDArray[np.int8], NDArray[np.float32], NDArray[np.float32]]


def _points(people: NDArray[np.intp], shared: _Shared) -> NDArray[np.float32]:
    places, importance, popularity = shared
    return np.column_stack([places[people] * importance, popularity[people]])


def _centres(people: NDArray[np.intp], count: int, shared: _Shared) -> NDArray[np.float32]:
    points = _points(people, shared)
    with _single_threaded_faiss() as faiss:
        means = faiss.Kmeans(points.shape[1], count, niter=12, seed=1, min_points_per_centroid=1)
        means.train(points)
    return np.asarray(means.centroids)


def _nearest(
    people: NDArray[np.intp], centres: NDArray[np.float32], first: int, shared: _Shared
) -> NDArray[np.int64]:
    with _single_threaded_faiss() as faiss:
        return first + faiss.knn(_points(people, shared), centres, 1)[1][:, 0]


@contextmanager
def _single_threaded_faiss() -> Iterator[ModuleType]:
    """faiss on one thread. Its setting is then restored, since the caller may use faiss too."""
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(threads)
