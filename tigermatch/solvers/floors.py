"""Lists that stop at a floor, which are much quicker to make.

A screen works only under high bars. Plain lists start from none, and those of people who suit
nobody never rise far. A floor gives everyone a high bar from the first tile. What lies above it is
still the start of each person's list, so a floor changes the speed and never a matching.
"""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import Lists
from tigermatch.runtime.executor import Executor
from tigermatch.solvers.edges import Edges, greedy_pairs
from tigermatch.sweep.driver import exact_candidates, sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import BestK

_JUDGES, _FEWEST_JUDGED = 128, 4096
_PEERS = 192
_CROWDED = 1 / 16  # of all pairs: a floor with more above it is too low for a screen
_SHORT, _LEFT_OVER = 0.2, 0.3  # the shares that the two floors leave below them


def usual_floor(
    executor: Executor, pool: Pool, people: NDArray[np.int32], depth: int
) -> float | None:
    """A score that most of these people reach with `depth` of a sample of the others, if any."""
    people = pool.shuffled(people)
    judged = people[-max(_FEWEST_JUDGED, len(people) // 4) :]
    lists = exact_candidates(executor, pool, people[:_JUDGES], judged, depth)
    return _just_below(np.where(lists.length == depth, lists.score[:, -1], -np.inf), _SHORT)


def floor_among(pool: Pool, people: NDArray[np.int32], room: NDArray[np.int32]) -> float | None:
    """About the least score that these few would take, if they had only one another."""
    people = pool.shuffled(people)[:_PEERS]
    row, col = np.triu_indices(len(people), 1)
    scores = pool.scorer.block(people, people)[row, col]
    edges = Edges(people[row], people[col], scores.astype(float)).of(scores > pool.min_score)
    edges = edges.of(pool.allows(edges.a, edges.b))
    taken = edges.weight[greedy_pairs(edges, room, pool.keys)]
    return _just_below(taken.astype(np.float32), _LEFT_OVER)


def _just_below(scores: NDArray[np.float32], share: float) -> float | None:
    score = np.sort(scores)[int(share * len(scores))] if len(scores) else -np.inf
    return float(np.nextafter(score, -np.inf)) if np.isfinite(score) else None


def candidates_above(
    executor: Executor,
    pool: Pool,
    rows: NDArray[np.int32],
    cols: NDArray[np.int32] | None,
    k: int,
    floor: float,
) -> Lists:
    """As `best_candidates`, of those who score above the `floor`."""
    floored = pool.with_scorer(pool.scorer, floor)
    if cols is None and _share_above(floored, rows) > _CROWDED:  # then bars must rise as usual
        return exact_candidates(executor, floored, rows, None, k)

    def swept() -> Lists:
        reducer = BestK(floored, rows, k)
        sweep(executor, pool, rows, cols, reducer)
        return reducer.lists()

    return executor.checkpoint(swept) if cols is None else swept()


def _share_above(pool: Pool, people: NDArray[np.int32]) -> float:
    some = pool.shuffled(people)[:_PEERS]
    return float(np.mean(pool.scorer.block(some, some)[: len(some), : len(some)] > pool.min_score))
