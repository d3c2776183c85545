"""Chooses the methods for a grouping problem by its size, and says what they proved."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tigermatch.kernels.heaps import TopK
from tigermatch.matching.groups.audit import mean_scores, parted, total_score
from tigermatch.matching.groups.blocks import BlockSearch
from tigermatch.matching.groups.bounds import (
    Places,
    best_total,
    best_total_by_sizes,
    best_worst_score,
    fairest,
)
from tigermatch.matching.groups.exact import Proof, solved_exactly
from tigermatch.matching.groups.instance import MOST_TABULATED, Instance
from tigermatch.matching.groups.problem import Problem, Seats, merit, worst_score
from tigermatch.matching.groups.request import GroupOptions
from tigermatch.matching.groups.search import Search
from tigermatch.matching.outcome import relative_gap
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import best_candidates

_LISTED = 32  # candidates of each person, beyond the mates that they can have
_LONGEST_LIST = 128  # in a cohort too large for a table
_CHAINS = 2  # searches from different seeds
_STEPS, _SEATS = 8_000_000, 400  # a search of so many seats, in fours, takes so many steps
_ROUNDING = 1e-7  # no smaller gap counts


class Solution(NamedTuple):
    seats: Seats
    lists: TopK  # everyone's best candidates
    most: int  # no round places more people
    proof: Proof = Proof()


def solve(executor: Executor, instance: Instance, options: GroupOptions) -> Solution:
    worst_off, start = options.aim == "worst-off", None
    if instance.repairs:
        start = instance.home.copy()
        start[0, parted(instance, start)] = -1
        for room_of in start:  # whoever is too many for their room starts outside it
            nth = pd.Series(room_of).groupby(room_of).cumcount().to_numpy()
            room_of[nth >= instance.rooms.most[room_of]] = -1
        start[0, parted(instance, start)] = -1
    if len(instance) > MOST_TABULATED:
        found = unsolved(executor, instance)
        search = BlockSearch(executor, instance, found.lists, options.effort)
        return found._replace(seats=search.run(start, worst_off))
    problem = instance.problem()
    lists, most = _lists_in_table(problem), Places.of(problem).most
    ceiling = best_worst_score(lists, int(problem.least.min()), 1, most) if worst_off else None
    chains = (
        partial(_chain, start, ceiling, options.effort, [instance.seed, k]) for k in range(_CHAINS)
    )

    def rank(seats: Seats) -> tuple[float, ...]:
        placed, fairness, value = merit(problem, seats)
        return placed, fairness, worst_score(problem, seats) if worst_off else 0, value

    seats = max(executor.in_order(problem, chains), key=rank)
    found = Solution(seats, lists, most)
    if what_is_proven(executor, instance, found, options.aim)["status"] == "optimal":
        return found
    seats, proof = solved_exactly(problem, seats, worst_off, options.time_limit) or (seats, Proof())
    return Solution(seats, lists, most, proof)


def _chain(
    start: Seats | None, ceiling: float | None, effort: float, seed: list[int], problem: Problem
) -> Seats:
    """One search. With a `ceiling` for the worst-off, they come before the total."""
    search, share = Search(problem, seed, effort), problem.rounds * problem.people / _SEATS
    steps = effort * _STEPS * min(share, share**0.3) * 4 / max(problem.most.mean(), 4)
    seats = search.improved(search.placed_with_patience(start), steps / (4 if problem.bonus else 1))
    if ceiling is None:
        return seats
    seats = search.raised(seats, ceiling)
    threshold = worst_score(problem, seats) - 1e-9 * problem.spread
    return search.improved(seats, steps / 2, threshold=threshold)


def unsolved(executor: Executor, instance: Instance) -> Solution:
    """With nobody seated: what the bounds need."""
    rooms, nobody = instance.rooms, np.full(instance.home.shape, -1, np.int32)
    if len(instance) <= MOST_TABULATED:
        problem = instance.problem()
        return Solution(nobody, _lists_in_table(problem), Places.of(problem).most)
    pool, length = instance.pool, _LISTED + instance.rounds * int(rooms.most.max() - 1)
    lists = best_candidates(executor, pool, pool.everyone(), None, min(length, _LONGEST_LIST))
    if len(instance.forced):  # the sweep may have left them out, and no bound may
        a, b = np.vstack([instance.forced, instance.forced[:, ::-1]]).T.copy()
        lists, scores = lists.first(length), np.nan_to_num(pool.scorer.pairs(a, b))
        lists.candidate[a] = np.c_[b, lists.candidate[a, :-1]]
        lists.score[a] = np.c_[np.maximum(scores, lists.score[a, 0]), lists.score[a, :-1]]
        lists.length[a] += lists.length[a] < lists.score.shape[1]
    return Solution(nobody, lists, instance.most_placed())


def _lists_in_table(problem: Problem) -> TopK:
    length = min(2 * (_LISTED + problem.rounds * int(problem.most.max() - 1)), problem.people)
    lists = TopK.empty(np.arange(problem.people, dtype=np.int32), length)
    for person, row in enumerate(-problem.scores):  # NaN sorts last
        best = np.argpartition(row, length - 1)[:length]
        lists.candidate[person] = best = best[np.argsort(row[best])]
        lists.score[person], lists.length[person] = -row[best], np.isfinite(row[best]).sum()
    return lists


def what_is_proven(
    executor: Executor, instance: Instance, found: Solution, aim: str
) -> dict[str, Any]:
    """The details that say how near a seating is to the best possible."""
    (seats, lists, most, proof), rooms, rounds = found, instance.rooms, instance.rounds
    placed, total = int((seats >= 0).sum()), total_score(executor, instance.pool, seats)
    sit_outs, sizes = (
        instance.sat_out + (seats < 0).sum(axis=0),
        (rooms.least.min(), rooms.most.max()),
    )
    fair = -sit_outs @ sit_outs == fairest(instance.sat_out, rounds, placed)
    details: dict[str, Any] = {"most_placed": bool(proof.placed or placed == most * rounds)}
    proven = proof.placed or (details["most_placed"] and fair)
    bound = best_total(lists, rounds, int(sizes[0]), int(sizes[1]), placed)
    bound = min(bound, best_total_by_sizes(lists, rooms, rounds, most))
    if not instance.repairs:
        bound = min(bound, proof.bound)
    if proof.value or relative_gap(total, bound) < _ROUNDING:
        bound = total
    if instance.repairs:
        proven &= proof.value or bool((seats == instance.home)[instance.home >= 0].all())
    if aim == "worst-off":
        worst = float(np.fmin.reduce(mean_scores(executor, instance.pool, seats), axis=None))
        ceiling = best_worst_score(lists, int(sizes[0]), rounds, placed)
        reached = proof.worst or relative_gap(worst, ceiling) < _ROUNDING
        details["worst_bound"], proven = worst if reached else ceiling, proven and reached
    status = "time limit" if proof.out_of_time else "best found"
    return {"status": "optimal" if proven and bound == total else status, "bound": bound} | details
