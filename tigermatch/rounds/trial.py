"""Tries a drafted config on its export, so that `init` never offers one that matches nobody."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.rules.participation import Absent
from tigermatch.runtime.executor import Executor
from tigermatch.solvers.greedy import stable_matching
from tigermatch.solvers.reasons import meet_nobody, without_candidates
from tigermatch.sweep.pool import Pool

_MOST_PEOPLE = 2000  # of a larger cohort, a sample of this size is tried


class Trial(NamedTuple):
    people: int  # how many were tried
    matched: int
    alone: int  # those with no candidate at all
    reason: str  # the commonest one for that

    @property
    def failed(self) -> bool:
        """Few matches alone are no failure: a few mentors cannot take many mentees."""
        return 4 * self.matched < self.people < 2 * self.alone

    def words(self, cohort_size: int) -> str:
        tried = f"{self.people:,}" + " sampled" * (self.people < cohort_size)
        why = f" {self.alone:,} had no candidate, most often because: {self.reason}."
        return f"A trial matched {self.matched:,} of {tried} people." + why * bool(self.alone)


def try_round(executor: Executor, pool: Pool, capacity: NDArray[np.int32]) -> Trial:
    """The stable matching under the pool's rules."""
    sample = np.sort(pool.shuffled(pool.everyone())[:_MOST_PEOPLE])
    others = ~np.isin(pool.everyone(), sample)
    part = pool.with_rules([*pool.rules, Absent(others)]) if others.any() else pool
    pairs = stable_matching(executor, part, capacity * ~others).pairs
    single = np.setdiff1d(sample, pairs).astype(np.int32)
    alone = single[meet_nobody(executor, pool, single)]
    reasons = pd.Series(without_candidates(executor, pool, alone), dtype=str)
    reason = reasons.mode().iloc[0] if len(alone) else ""
    return Trial(len(sample), len(sample) - len(single), len(alone), reason)
