"""Scores that need no sweep: those of listed pairs, and the whole matrix."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.executor import Executor
from tigermatch.sweep.blocks import People, windowed
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.tiles import TILE

_LISTED_AT_A_TIME = 1 << 16  # pairs
OfPairs = Callable[[Pool, People, People], NDArray[np.float32]]


def of_pairs(
    executor: Executor, pool: Pool, measure: OfPairs, a: People, b: People
) -> NDArray[Any]:
    """`measure(pool, a, b)`, worked out by tasks. Nobody may change the result."""
    return executor.by_rows(pool, partial(_of_some_pairs, measure), len(a), (a, b))[0]


def _of_some_pairs(measure: OfPairs, part: slice, pool: Pool, ends: tuple[People, People]) -> Any:
    return [measured(pool, measure, ends[0][part], ends[1][part])]


def measured(pool: Pool, measure: OfPairs, a: People, b: People) -> NDArray[np.float32]:
    """`measure(pool, a, b)`, holding the evidence of only some of the people at a time."""
    found = [np.empty(0, np.float32)]
    for start in range(0, len(a), _LISTED_AT_A_TIME):
        near, ends = windowed(pool, *(end[start : start + _LISTED_AT_A_TIME] for end in (a, b)))
        found.append(measure(near, *ends))
    return np.concatenate(found)


def scores_of(pool: Pool, a: People, b: People) -> NDArray[np.float32]:
    return pool.scorer.pairs(a, b)


def radii_of(pool: Pool, a: People, b: People) -> NDArray[np.float32]:
    return pool.scorer.radii(a, b)


def all_scores(executor: Executor, pool: Pool) -> NDArray[np.float64]:
    """The N × N matrix of scores, eligible or not, with NaN on the diagonal."""
    people, matrix = pool.everyone(), np.empty((len(pool), len(pool)))
    side = executor.block or TILE
    parts = [slice(start, start + side) for start in range(0, len(pool), side)]
    blocks = list(itertools.combinations_with_replacement(parts, 2))
    tasks = (partial(_scores, people[down], people[across]) for down, across in blocks)
    for (down, across), scores in zip(blocks, executor.in_order(pool, tasks), strict=True):
        matrix[down, across], matrix[across, down] = scores, scores.T
    np.fill_diagonal(matrix, np.nan)
    return matrix


def _scores(rows: People, cols: People, pool: Pool) -> NDArray[np.float32]:
    return pool.scorer.block(rows, cols)[: len(rows), : len(cols)]
