"""Why someone has no partner or no candidate. A reason names a rule, never an answer."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import exact_candidates
from tigermatch.sweep.pool import Pool

TAKEN = "every eligible candidate was matched with someone else"
TOO_LOW = "no candidate scores above min_score"
_LITTLE_IN_COMMON = "too few answers in common with anyone"
_LOOKS = 2048, 16384, 131072  # most people find a candidate among few, and need no full scan


def without_candidates(
    executor: Executor, pool: Pool, people: NDArray[np.int32]
) -> NDArray[np.object_]:
    """For people with no eligible candidate, the first step that leaves them with none."""
    reasons = np.full(len(people), "", object)

    def explain(which: NDArray[np.bool_], reason: str) -> None:
        reasons[(reasons == "") & which] = reason

    explain(np.full(len(people), len(pool) == 1), "nobody else takes part")
    for rule in pool.rules:
        for reason, barred in rule.barred().items():
            explain(barred[people], reason)
    explain(np.isnan(pool.scorer.ceilings()[people]), "too few answers")
    # The rules come in one at a time, until one takes the last candidate away.
    stages = [
        [*pool.rules[:k], stage] for k, rule in enumerate(pool.rules) for stage in rule.stages()
    ]
    for rules in [[], *stages]:
        if (open_cases := np.flatnonzero(reasons == "")).size:
            relaxed = Pool(pool.scorer, rules, pool.keys, None)
            if (alone := open_cases[meet_nobody(executor, relaxed, people[open_cases])]).size:
                reasons[alone] = rules[-1].reasons(people[alone]) if rules else _LITTLE_IN_COMMON
    explain(np.full(len(people), True), TOO_LOW)
    return reasons


def meet_nobody(executor: Executor, pool: Pool, people: NDArray[np.int32]) -> NDArray[np.bool_]:
    alone = np.ones(len(people), bool)
    for others in np.split(pool.shuffled(pool.everyone()), _LOOKS):
        if alone.any() and len(others):
            alone[alone] = exact_candidates(executor, pool, people[alone], others, 1).length == 0
    return alone
