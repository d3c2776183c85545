"""Pools that solvers make from a pool, to ask the sweep their own questions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.order import Bars, Side
from tigermatch.models.scorer import Scorer
from tigermatch.rules.rule import Rule
from tigermatch.runtime.engine import Engine
from tigermatch.sweep.driver import sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import Tally

_LOWEST = -1e30


class DerivedScorer(Scorer):
    """Some function of a pool's scores, for the people who are viable in it."""

    def __init__(self, pool: Pool) -> None:
        self.scorer, self._viable = pool.scorer, pool.viable

    def ceilings(self) -> NDArray[np.float64]:
        return np.where(self._viable, np.inf, np.nan)


def rescored(pool: Pool, scorer: Scorer, min_score: float | None) -> Pool:
    """The same people under the same rules."""
    derived = Pool(scorer, pool.rules, pool.keys, _LOWEST if min_score is None else min_score)
    derived.viable &= pool.viable
    return derived


class Apart(Rule):
    """Allows only pairs from different groups."""

    reason = "everyone else is in the same group"

    def __init__(self, groups: NDArray[np.integer]) -> None:
        self._groups = groups

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._groups[a] != self._groups[b]


def every_pair(
    engine: Engine, pool: Pool, most: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]] | None:
    """The eligible pairs, unless there are over `most`."""
    reducer = _Collect(pool, most)
    sweep(engine, pool, pool.everyone(), None, reducer)
    a, b = np.concatenate([np.empty((2, 0), np.int32), *reducer.found], axis=1)
    return (a, b) if len(a) <= most else None


class _Collect:
    both = True

    def __init__(self, pool: Pool, most: int) -> None:
        self._pool, self._room = pool, most
        self.found: list[NDArray[np.int32]] = []

    def bars(self, people: NDArray[np.int32]) -> Bars:
        if self._room < 0:
            return Bars.above(np.full(len(people), np.inf))
        return self._pool.lowest_bars(len(people))

    def tally(self) -> Callable[[Pool, Side], Tally]:
        return lambda pool, side: _CollectTally(side.people)

    def merge(self, people: NDArray[np.int32], result: Any) -> None:
        self.found += result
        self._room -= sum(pairs.shape[1] for pairs in result)


class _CollectTally:
    def __init__(self, people: NDArray[np.int32]) -> None:
        self._people = people
        self._found: list[NDArray[np.int32]] = []

    def fold(
        self, rows: NDArray[np.int32], others: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        pairs = np.stack([self._people[rows], others])
        self._found.append(pairs[:, pairs[0] < pairs[1]])

    def result(self) -> Any:
        return self._found
