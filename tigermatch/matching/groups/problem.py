"""A grouping problem as arrays, with the one test of a group that every solver uses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.groupings import GroupRule
from tigermatch.kernels.jit import hot, inline, kernel

Seats = NDArray[np.int32]  # [round, person]: the room, or -1 for someone who sits out
Members = NDArray[np.int32]  # [group, seat]: the person, or -1 for an empty seat


class Traits(NamedTuple):
    """The rules for a whole group."""

    held: NDArray[np.bool_]  # [person, trait]
    limits: NDArray[np.int64]  # [rule]: its first trait, their end, least, most, never one, shared

    @classmethod
    def of(cls, rules: Sequence[GroupRule], people: NDArray[np.integer]) -> "Traits":
        ends = np.cumsum([0, *(rule.traits.shape[1] for rule in rules)])
        limits = [
            (*ends[k : k + 2], rule.least, rule.most, rule.never_one, rule.shared)
            for k, rule in enumerate(rules)
        ]
        held = np.hstack([np.empty((len(people), 0), bool), *(r.traits[people] for r in rules)])
        return cls(np.ascontiguousarray(held), np.array(limits, np.int64).reshape(-1, 6))


class Problem(NamedTuple):
    """Few enough people for a table of all their scores.

    A party is some people who stay together in the first round. No two people meet twice.
    """

    scores: NDArray[np.float32]  # [person, person]; NaN for two who may not meet
    least: NDArray[np.int32]  # [room]
    most: NDArray[np.int32]  # [room]
    most_placed: int  # no round can place more
    traits: Traits
    next_in_party: NDArray[np.int32]  # [person]: a ring, of one for someone in no party
    sat_out: NDArray[np.int32]  # [person]: how often, in rounds that are no part of the problem
    home: Seats  # for a repair, the earlier rooms; else all -1
    bonus: float  # what it is worth that someone stays in their earlier room
    usual: NDArray[np.float32]  # [person]: about how far their scores lie above the mean
    mean: float  # of the scores
    spread: float  # of the scores, less what comes from either person alone
    threshold: float = -np.inf  # the least mean score that anyone may have with their group

    @property
    def rounds(self) -> int:
        return len(self.home)

    @property
    def people(self) -> int:
        return len(self.scores)


class Merit(NamedTuple):
    """Of a seating that breaks no rule. They compare in the order of the aims."""

    placed: int  # over all rounds
    fairness: int  # minus the sum of the squares of each person's sit-outs
    value: float  # the total score and, in a repair, the bonuses


@inline
def trait_faults(traits: Traits, members: NDArray[np.int32], size: int) -> int:
    """About how many members would have to change for the group to obey its rules."""
    faults = 0
    for rule in range(len(traits.limits)):
        limits, common, next_best = traits.limits[rule], 0, 0
        for trait in range(limits[0], limits[1]):
            count = 0
            for seat in range(size):
                count += traits.held[members[seat], trait]
            faults += max(limits[2] - count, 0) + max(count - limits[3], 0)
            faults += limits[4] * (count == 1 and size > 1)
            common += count == size
            next_best = max(next_best, count * (count < size))
        if common < limits[5]:
            faults += size - next_best + limits[5] - common - 1
    return faults


@inline
def judged(problem: Problem, members: NDArray[np.int32], size: int) -> tuple[float, float, float]:
    """A group's total score, its faults (0 if it obeys every rule), and its worst mean score."""
    total, faults, worst = 0.0, 0.0, np.inf
    for seat in range(size if size > 1 else 0):
        row, own = problem.scores[members[seat]], 0.0
        for other in range(size):
            if other != seat:
                score = row[members[other]]
                own += problem.mean if np.isnan(score) else score
                faults += 0.5 * np.isnan(score)
        total += own / 2
        worst = min(worst, own / (size - 1))
        lack = problem.threshold - own / (size - 1)
        if lack > 0:
            faults += 0.5 + min(lack / problem.spread, 2.0)
    return total, faults + (trait_faults(problem.traits, members, size) if size else 0), worst


@kernel
def judge_all(problem: Problem, groups: Members) -> NDArray[np.float64]:
    """[3, group]: what `judged` gives for each."""
    found = np.empty((3, len(groups)))
    for k in range(len(groups)):
        found[0, k], found[1, k], found[2, k] = judged(problem, groups[k], _size(groups[k]))
    return found


def breaks(rule: GroupRule, members: Members) -> NDArray[np.bool_]:
    """Which of the groups break the rule."""
    broken = np.empty(len(members), bool)
    traits = Traits.of([rule], np.arange(len(rule.traits)))
    _mark_broken(traits, np.ascontiguousarray(members, np.int32), broken)
    return broken


@hot
def _mark_broken(traits: Traits, groups: Members, broken: NDArray[np.bool_]) -> None:
    for k in range(len(groups)):
        size = _size(groups[k])
        broken[k] = size > 0 and trait_faults(traits, groups[k], size) > 0


@inline
def _size(members: NDArray[np.int32]) -> int:
    size = 0
    while size < len(members) and members[size] >= 0:
        size += 1
    return size


def members_of(room_of: NDArray[np.int32], rooms: int = 0, width: int = 1) -> Members:
    """The people in each room in one round, with at least so many rooms and seats."""
    seated = np.flatnonzero(room_of >= 0)
    seated = seated[np.argsort(room_of[seated], kind="stable")]
    sizes = np.bincount(room_of[seated], minlength=rooms)
    members = np.full((len(sizes), sizes.max(initial=width)), -1, np.int32)
    members[np.arange(members.shape[1]) < sizes[:, None]] = seated
    return members


def pairs_within(members: Members) -> tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.int32]]:
    """The group and the two people of every pair that shares a group."""
    first, second = np.triu_indices(members.shape[1], 1)
    group, pair = np.nonzero((members >= 0)[:, second])
    return group, members[group, first[pair]], members[group, second[pair]]


def without_faults(problem: Problem, seats: Seats) -> Seats:
    """With the members of each group that breaks a rule, or repeats a pair, sitting out."""
    kept, met = seats.copy(), np.zeros(problem.scores.shape if len(seats) > 1 else (0, 0), bool)
    for room_of in kept:
        members = members_of(room_of, len(problem.least))
        sizes = (members >= 0).sum(axis=1)
        faulty = (judge_all(problem, members)[1] > 0) | (sizes < problem.least)
        if len(met):
            group, a, b = pairs_within(members)
            faulty[group[met[a, b]]] = True
            met[a, b] |= ~faulty[group]
        room_of[np.append(faulty, True)[room_of]] = -1
    return kept


def merit(problem: Problem, seats: Seats) -> Merit:
    total = sum(judge_all(problem, members_of(one, len(problem.least)))[0].sum() for one in seats)
    stayed = np.count_nonzero((seats == problem.home) & (seats >= 0))
    sit_outs = problem.sat_out + (seats < 0).sum(axis=0)
    return Merit(int((seats >= 0).sum()), -int(sit_outs @ sit_outs), total + problem.bonus * stayed)


def worst_score(problem: Problem, seats: Seats) -> float:
    """The lowest mean score that anyone has with their group, in any round."""
    return min(judge_all(problem, members_of(one, len(problem.least)))[2].min() for one in seats)
