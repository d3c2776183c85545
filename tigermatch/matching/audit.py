"""Counts blocking pairs, knowing nothing of how a matching was made.

A pair blocks when each of its people has a free place or strictly prefers the other to a partner.
With ties that is weak stability. A free place in a group that has reached its limit counts only
for someone better than the worst partner of that group.
"""

import math
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.kernels.jit import hot
from tigermatch.matching.edges import Edges
from tigermatch.matching.preferences import Entries, Preferences
from tigermatch.matching.wishes import PoolPreferences, thresholds_under
from tigermatch.rules.exclusions import Exclusions
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.blocks import shuffled_in_runs
from tigermatch.sweep.driver import exact_candidates, sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import CountAbove

ALL_PAIRS_UP_TO = 200_000
SAMPLE = 20_000
PRUNED_SAMPLE = 2048  # a pruned matching has blocking pairs, so a small sample tells how many
TAKEN = "every eligible candidate was matched with someone else"
TOO_LOW = "no candidate scores above min_score"
_LITTLE_IN_COMMON = "too few answers in common with anyone"
_SCAN_STAGES = 2048, 16384, 131072  # most people find a candidate among few, and need no full scan


def count_blocking_pairs(
    executor: Executor, pool: Pool, thresholds: NDArray[np.floating], pruned: bool = False
) -> tuple[int, Literal["all pairs", "sample"]]:
    """Count the eligible pairs that score above both people's `thresholds` (NaN when single).

    In a large cohort, or of a `pruned` matching, only the pairs that hold one of a random sample of
    people are checked.
    """
    people, size = pool.shuffled(pool.everyone()), SAMPLE
    if pruned:
        # pruning was tuned on the first people in this order, so the sample takes the last
        people, size = people[::-1].copy(), PRUNED_SAMPLE
    elif len(pool) <= ALL_PAIRS_UP_TO:
        size = len(pool)
    sample, others = np.split(people, [size])
    reducer = CountAbove(pool, thresholds)

    def count(cols: NDArray[np.int32] | None) -> int:
        groups = sweep(executor, pool, sample, cols, reducer)
        return sum(int(counts.sum(dtype=np.int64)) for _, counts in groups)

    # Back in the order of the rows, the others are read from few pages of a file.
    found = count(None) // 2 + (count(np.sort(others)) if len(others) else 0)
    return found, "sample" if len(others) else "all pairs"


def estimate_after_pruning(found: int, people: int) -> int:
    """The blocking pairs among everyone, from those `found` in the sample."""
    pairs, unchecked = math.comb(people, 2), math.comb(max(people - PRUNED_SAMPLE, 0), 2)
    return round(found * pairs / (pairs - unchecked))


def blocking_pairs_in_pool(
    executor: Executor,
    wishes: PoolPreferences,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    pruned: bool,
) -> tuple[int, Literal["all pairs", "sample"]]:
    """Count the blocking pairs in the whole pool, even if the solver saw only short lists."""
    thresholds = wishes.blocking_thresholds(executor, a, b)
    pool = wishes.pool
    if wishes.kind == "directional":
        pool, thresholds = wishes.blocking(thresholds), np.full(len(thresholds), np.nan)
    # Partners do not block, though they may prefer each other to their other partners.
    pool = pool.with_rules([*pool.rules, Exclusions(np.stack([a, b], axis=1))])
    return count_blocking_pairs(executor, pool, thresholds, pruned)


def blocking_pairs_in_lists(
    lists: Preferences, loads: Loads, a: NDArray[np.int32], b: NDArray[np.int32]
) -> int:
    """Count blocking pairs. A partner who is not on one's list ranks below everyone who is."""
    owner, entries = np.append(a, b), lists.find(np.append(a, b), np.append(b, a))
    merit = np.full(len(owner), -np.inf, np.float32)
    merit[entries >= 0] = lists.merit[entries[entries >= 0]]
    worst = thresholds_under(loads, owner, merit)
    already_paired = (merit > worst[owner]).reshape(2, -1).all(axis=0).sum()
    moves = _moves_within_groups(lists, loads, worst, owner, entries) if loads.groups else 0
    return _count_above(lists, worst) - int(already_paired) + moves


def blocking_pairs_in_table(table: Edges, loads: Loads, matched: Edges) -> int:
    """Both people of a pair go by its weight. A matched pair that is not in the table has NaN."""
    owner, weight = np.append(matched.a, matched.b), np.fmax(matched.weight, -np.inf)
    worst = thresholds_under(loads, owner, np.tile(weight, 2))
    return _count_heavier(table, worst) - _count_heavier(matched, worst)


@hot
def _count_heavier(edges: Edges, worst: NDArray[np.float64]) -> int:
    count = 0
    for k in range(len(edges.weight)):
        count += edges.weight[k] > max(worst[np.uint32(edges.a[k])], worst[np.uint32(edges.b[k])])
    return count


def _moves_within_groups(
    lists: Preferences,
    loads: Loads,
    worst: NDArray[np.float32],
    owner: NDArray[np.int32],
    entries: Entries,
) -> int:
    """The pairs that block although their full group gains nothing by them.

    The group's worst partner would rather have another of its members, who has a free place and
    ranks them no lower.
    """
    assert loads.groups
    group, free = loads.groups.of, np.bincount(owner, minlength=lists.people) < loads.capacity
    mutual = np.flatnonzero(lists.mirror >= 0)
    person, member = lists.ends(mutual)
    frame = pd.DataFrame({"person": person, "group": group[member], "entry": mutual})
    frame = frame.assign(own=lists.merit[mutual], theirs=lists.merit[lists.mirror[mutual]])
    held, level = np.isin(mutual, entries), frame["theirs"].to_numpy() == worst[member]
    wanted = frame[~held & level & free[member] & (group[member] >= 0)]
    both = wanted.merge(frame[held], on=["person", "group", "theirs"], suffixes=("", "_now"))
    return int(both["entry"][both["own"] > both["own_now"]].nunique())


@hot
def _count_above(lists: Preferences, worst: NDArray[np.float32]) -> int:
    count = 0
    for person in range(len(worst)):
        for entry in range(lists.start[person], lists.start[person + 1]):
            if lists.merit[entry] <= worst[person]:
                break
            if lists.mirror[entry] > entry:
                count += lists.merit[lists.mirror[entry]] > worst[lists.other[entry]]
    return count


# Why someone has no partner or no candidate. A reason names a rule, never an answer.


def without_candidates(
    executor: Executor, pool: Pool, people: NDArray[np.int32]
) -> NDArray[np.object_]:
    """Why each of these people has no eligible candidate: the first cause that removes them all."""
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
                reasons[alone] = (
                    rules[-1].reasons(executor, people[alone]) if rules else _LITTLE_IN_COMMON
                )
    explain(np.full(len(people), True), TOO_LOW)
    return reasons


def meet_nobody(executor: Executor, pool: Pool, people: NDArray[np.int32]) -> NDArray[np.bool_]:
    alone = np.ones(len(people), bool)
    for others in np.split(shuffled_in_runs(pool.everyone()), _SCAN_STAGES) if len(people) else ():
        if alone.any() and len(others):
            alone[alone] = exact_candidates(executor, pool, people[alone], others, 1).length == 0
    return alone
