"""A pool under its final scores. Some models need a sweep of everyone before they have those."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from tigermatch.runtime.executor import Executor
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.recall import NO_PRUNING, PruningReport


class ScoredPool(NamedTuple):
    pool: Pool
    pruning: PruningReport = NO_PRUNING  # of the sweeps that the scores took
    ranks_exact: bool | None = None  # where scores go by ranks, whether none is estimated

    def summary(self) -> dict[str, Any]:
        ranks = {} if self.ranks_exact is None else {"ranks_exact": self.ranks_exact}
        return ranks | self.pruning.summary()


class NeedsSweep(ABC):
    """A scorer whose final score for a pair depends on how each of the two scores with others."""

    @abstractmethod
    def finished(self, executor: Executor, stopwatch: Stopwatch, pool: Pool) -> ScoredPool:
        """`pool`, whose scorer this is, under the final scores."""


def with_final_scores(executor: Executor, stopwatch: Stopwatch, pool: Pool) -> ScoredPool:
    if isinstance(pool.scorer, NeedsSweep):
        return pool.scorer.finished(executor, stopwatch, pool)
    return ScoredPool(pool)
