"""Who should visit which cell: the promise of a visit is the log of its good pairs per pair."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.executor import Executor
from tigermatch.sweep.cells import cells_of, strata_of
from tigermatch.sweep.driver import exact_candidates
from tigermatch.sweep.finder import TILE
from tigermatch.sweep.landmarks import STEP, Lens, Matrix, People, Space, fit_space
from tigermatch.sweep.pool import Pool

_LARGEST_SAMPLE, _SAMPLED = 32768, 6  # the space is fitted to one person in 6, up to so many
_TRAINING_PAIRS = 6  # of each person in that sample
_PEOPLE_A_TASK = 1 << 16
_PRIOR_PEOPLE = 8  # a cell counts as if it also held so many who are ordinarily sought after

Positions = NDArray[np.integer]


class Atlas(NamedTuple):
    """Rows and columns go by their positions in `rows` and `cols`, which are in random order.

    Among one set of people, a row's home is their own cell, and of two cells only one sends
    visitors to the other, so that no pair is scored twice. Otherwise a home is a stratum.
    """

    rows: People
    cols: People | None
    places: NDArray[np.int8]  # [row, axis]
    home: NDArray[np.int32]  # [row]
    cell: NDArray[np.int32]  # [column]
    sizes: NDArray[np.int64]  # [cell]
    closed: NDArray[np.bool_]  # [cell]: whether its people cannot meet one another
    slopes: NDArray[np.float32]  # [cell, axis]
    bias: NDArray[np.float32]  # [home, cell]; −∞ where there are no visits
    level: NDArray[np.float32]  # [row]

    def promise(self, rows: Positions) -> Matrix:
        """[row, cell]."""
        linear = self.places[rows].astype(np.float32) @ self.slopes.T
        return linear + self.bias[self.home[rows]] - self.level[rows, None]

    def promise_of_pairs(self, rows: Positions, cols: Positions) -> Matrix:
        """That of the visit which would score each pair; +∞ within a cell."""
        there = self._towards(rows, self.cell[cols])
        if self.cols is not None:
            return there
        either = np.maximum(there, self._towards(cols, self.cell[rows]))
        return np.where(self.cell[rows] == self.cell[cols], np.inf, either)

    def _towards(self, rows: Positions, cells: Positions) -> Matrix:
        linear = (self.places[rows] * self.slopes[cells]).sum(axis=1)
        return linear + self.bias[self.home[rows], cells] - self.level[rows]


def sample_size(people: People) -> int:
    """The first so many people are those whom the atlas was fitted to."""
    return min(len(people) // _SAMPLED, _LARGEST_SAMPLE)


def positions(people: People, among: People) -> NDArray[np.int32]:
    position = np.empty(among.max() + 1, np.int32)
    position[among] = np.arange(len(among))
    return position[people]


def draw_atlas(executor: Executor, pool: Pool, rows: People, cols: People | None) -> Atlas | None:
    """None if a sample holds too few eligible pairs to learn from."""
    others = rows if cols is None else cols
    down, across = rows[: sample_size(rows)], others[: sample_size(others)]
    sample = down, None if cols is None else across
    a, chosen, _ = exact_candidates(executor, pool, *sample, _TRAINING_PAIRS).entries()
    if len(a) < len(down):
        return None
    b = positions(chosen, across)
    (space,) = executor.in_order(pool, [partial(fit_space, *sample, (a, b))])
    places = _placed(executor, pool, space.rows, rows)
    theirs = places if cols is None else _placed(executor, pool, space.cols, cols)
    strata = strata_of(pool, rows, others)
    cell = cells_of(executor, space, theirs, strata.of[others])
    sizes, slopes, base = np.bincount(cell), *_likelihoods(space, theirs, cell)
    stratum = np.empty(len(sizes), np.intp)
    stratum[cell] = strata.of[others]

    listed, sampled = (np.bincount(cell[c], minlength=len(sizes)) for c in (b, slice(len(across))))
    sought = (listed * len(across) / len(b) + _PRIOR_PEOPLE) / (sampled + _PRIOR_PEOPLE)
    meet = strata.meet[:, stratum]
    # Those whom the rules leave few to choose from gain more from each pair, so they visit more.
    density = meet * sought / np.maximum(meet @ (sizes * sought), 1)[:, None]
    if cols is None:
        home, density = cell, density[stratum] + density[stratum].T
        rank = np.argsort(np.argsort(base, kind="stable"))
        density *= rank[:, None] > rank  # a visitor's place tells most about a cell far out
    else:
        home = strata.of[rows].astype(np.int32)
    with np.errstate(divide="ignore"):
        bias = (np.log(density) + base).astype(np.float32)
    prior = (base + np.log(sizes * sought / len(others))).astype(np.float32)
    tasks = (partial(_levels, part, slopes, prior) for part in _parts(len(rows)))
    level = np.concatenate([*executor.in_order(places, tasks)])
    closed = ~strata.meet.diagonal()[stratum]
    return Atlas(rows, cols, places, home, cell, sizes, closed, slopes, bias, level)


def _parts(size: int) -> list[slice]:
    return [slice(start, start + _PEOPLE_A_TASK) for start in range(0, size, _PEOPLE_A_TASK)]


def _placed(executor: Executor, pool: Pool, lens: Lens, people: People) -> NDArray[np.int8]:
    tasks = (partial(_places, lens, people[part]) for part in _parts(len(people)))
    return np.vstack([*executor.in_order(pool, tasks)])


def _places(lens: Lens, people: People, pool: Pool) -> NDArray[np.int8]:
    return lens.places(pool.scorer, people)


def _likelihoods(
    space: Space, places: NDArray[np.int8], cell: NDArray[np.int32]
) -> tuple[NDArray[np.float32], Matrix]:
    """Those who have a good pair in a cell lie about its centre times the correlations.

    Taking them to be normal, the log-likelihood of a place is linear: its slopes and its base.
    """
    centres = np.stack([np.bincount(cell, axis) for axis in places.T], axis=1)
    centres = centres * STEP / np.bincount(cell)[:, None]
    within = (places[:_LARGEST_SAMPLE] * STEP - centres[cell[:_LARGEST_SAMPLE]]).var(axis=0)
    expected = centres * space.correlations
    slopes = expected / (1 - space.correlations**2 * (1 - within))
    return _summable(slopes * STEP), -(slopes * expected).sum(axis=1) / 2


def _summable(slopes: Matrix) -> NDArray[np.float32]:
    """Rounded so that their products with a place add up exactly, in any order.

    BLAS rounds by the shape of a product. A visit at the edge of two bands would then be made in
    both, and put a candidate on a list twice.
    """
    largest_sum = np.iinfo(np.int8).max * abs(slopes).sum(axis=1, keepdims=True)
    unit = np.ldexp(1.0, np.frexp(largest_sum)[1] - np.finfo(np.float32).nmant)
    return (np.rint(slopes / unit) * unit).astype(np.float32)


def _levels(
    part: slice, slopes: Matrix, prior: Matrix, places: NDArray[np.int8]
) -> NDArray[np.float32]:
    """The log of each row's likelihood over all cells, so that all have the same to spend."""
    levels = []
    for some in np.split(places[part], range(TILE // 8, len(places[part]), TILE // 8)):
        logs = some.astype(np.float32) @ slopes.T + prior
        most = logs.max(axis=1)
        levels.append(most + np.log(np.exp(logs - most[:, None]).sum(axis=1)))
    return np.concatenate(levels)
