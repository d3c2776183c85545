"""Checks a seating against the pool, knowing nothing of how it was made."""

from collections.abc import Iterator
from math import comb
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import kernel
from tigermatch.matching.broken import MET_BEFORE, Breach, in_words, low_scores
from tigermatch.matching.groups.instance import MOST_TABULATED, Instance, one_round, places_in
from tigermatch.matching.groups.problem import (
    Members,
    Problem,
    Seats,
    breaks,
    judged,
    members_of,
    pairs_within,
)
from tigermatch.matching.rounds.plan import among
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.listed import of_pairs, scores_of
from tigermatch.sweep.pool import Pool

SIZES, SCORES = "the sizes of the groups", "the lack of a score for some pairs"
REQUESTS, NO_REPEATS = "the requested and forced pairs", "the ban on repeats"
_SAMPLES, _SAMPLED = 12, 2048  # of so many people each, for the swaps of a large cohort
Pairs = tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]


def scored_pairs(executor: Executor, pool: Pool, seats: Seats) -> Pairs:
    """The round, the two people and the score of every pair that shares a group."""
    ends = [pairs_within(members_of(room_of))[1:] for room_of in seats]
    rounds = np.arange(len(seats)).repeat([len(a) for a, _ in ends])
    a, b = map(np.concatenate, zip(*ends, strict=True))
    return rounds, a, b, of_pairs(executor, pool, scores_of, a, b).astype(float)


def total_score(executor: Executor, pool: Pool, seats: Seats) -> float:
    return float(np.nansum(scored_pairs(executor, pool, seats)[3]))


def mean_scores(executor: Executor, pool: Pool, seats: Seats) -> NDArray[np.float64]:
    """[round, person]: the mean score with their group; NaN for someone with no mates."""
    rounds, a, b, scores = scored_pairs(executor, pool, seats)
    ends = np.tile(rounds * len(pool), 2) + np.append(a, b)
    sums, counts = (
        np.bincount(ends, w, seats.size) for w in (np.tile(np.nan_to_num(scores), 2), None)
    )
    return (sums / np.where(counts, counts, np.nan)).reshape(seats.shape)


class GroupBreach(NamedTuple):
    """Where one rule is broken in one round."""

    name: str  # of the rule, as the counts and the solver's messages give it
    rooms: NDArray[np.integer]  # for each of the pairs; -1 for someone in no group
    pairs: Breach


def breaches(executor: Executor, instance: Instance, seats: Seats, r: int) -> Iterator[GroupBreach]:
    """Each rule, with the pairs or the whole groups that break it in round `r`."""
    pool, rooms, room_of = instance.pool, instance.rooms, seats[r]
    members = members_of(room_of, len(rooms.least))
    sizes, (room, a, b) = (members >= 0).sum(axis=1), pairs_within(members)
    free = ~among(np.stack([a, b], axis=1), instance.forced)

    def by_pairs(name: str, words: str, which: NDArray[np.bool_]) -> GroupBreach:
        return GroupBreach(name, room[which], Breach(words, a, b).where(which))

    def by_groups(name: str, which: NDArray[np.bool_]) -> GroupBreach:
        nobody = np.full(np.count_nonzero(which), -1, np.int32)
        return GroupBreach(name, np.flatnonzero(which), Breach(name, nobody, nobody))

    yield by_groups(SIZES, (sizes > 0) & ((sizes < rooms.least) | (sizes > rooms.most)))
    for rule in pool.rules:
        yield by_pairs(rule.called(), in_words(rule), free & ~rule.allows(a, b))
    for cause, low in low_scores(pool, of_pairs(executor, pool, scores_of, a, b)):
        yield by_pairs(SCORES, cause, free & low)
    for whole in instance.rules:
        yield by_groups(whole.title, breaks(whole, members))
    met = ((seats[:r, a] == seats[:r, b]) & (seats[:r, a] >= 0)).any(axis=0)
    yield by_pairs(NO_REPEATS, MET_BEFORE, met)
    apart = np.flatnonzero(parted(instance, seats) & (r == 0)).astype(np.int32)
    words = "they are kept apart from a requested or forced partner"
    yield GroupBreach(REQUESTS, room_of[apart], Breach(words, apart, np.full_like(apart, -1)))


def broken_rules(
    executor: Executor, instance: Instance, seats: Seats, r: int
) -> dict[str, NDArray[np.bool_]]:
    """By the name of each rule, the rooms whose group in round `r` breaks it."""
    broken: dict[str, NDArray[np.bool_]] = {}
    count = max(len(instance.rooms.least), seats[r].max() + 1)
    for name, rooms, _ in breaches(executor, instance, seats, r):
        broken.setdefault(name, np.zeros(count, bool))[rooms[rooms >= 0]] = True
    return broken


def parted(instance: Instance, seats: Seats) -> NDArray[np.bool_]:
    """The members of the parties that are not together in the first round."""
    party, room_of = instance.party, np.zeros(instance.party.max() + 1, np.int32)
    room_of[party] = seats[0]
    return np.isin(party, party[seats[0] != room_of[party]])


def count_swaps(instance: Instance, seats: Seats) -> tuple[int, Literal["all pairs", "sample"]]:
    """How many pairs could change places within the rules, to a better mean score for both.

    In a large cohort it is an estimate, from samples of whole groups.
    """
    if len(instance) <= MOST_TABULATED:
        problem = instance.problem()
        return sum(_swaps_in(problem, seats, r) for r in range(len(seats))), "all pairs"
    random, estimate = np.random.default_rng(instance.seed), 0.0
    for sample in range(_SAMPLES):
        room_of = seats[r := sample * len(seats) // _SAMPLES]
        members = members_of(room_of)
        rooms = random.permutation(np.flatnonzero(members[:, 0] >= 0))[
            : _SAMPLED // members.shape[1]
        ]
        if len(rooms) > 1:
            people = members[rooms][members[rooms] >= 0]
            found = _swaps_in(instance.among(people).problem(), seats[:, people], r)
            estimate += found * comb(int((members[:, 0] >= 0).sum()), 2) / comb(len(rooms), 2)
    return round(estimate * len(seats) / _SAMPLES), "sample"


def _swaps_in(problem: Problem, seats: Seats, r: int) -> int:
    used = np.unique(seats[r][seats[r] >= 0])
    room_of = places_in(used, int(seats.max()) + 1)[seats[r]]
    return _count_swaps(one_round(problem, seats, r), room_of, members_of(room_of))


@kernel
def _count_swaps(problem: Problem, room_of: NDArray[np.int32], members: Members) -> int:
    scores, sizes, group = problem.scores, (members >= 0).sum(axis=1), members[:1].copy().ravel()
    now, wants = np.full(len(scores), np.nan), np.zeros(scores.shape, np.bool_)
    for person in range(len(scores)):
        own = room_of[person]
        if own < 0 or problem.next_in_party[person] != person or sizes[own] < 2:
            continue
        total = 0.0
        for mate in members[own, : sizes[own]]:
            total += scores[person, mate] if mate != person else 0
        now[person] = total / (sizes[own] - 1)
        for room in range(len(members)):
            total, barred = 0.0, 0
            for other in members[room, : sizes[room]]:
                barred += np.isnan(scores[person, other])
                total += 0 if np.isnan(scores[person, other]) else scores[person, other]
            for seat in range(sizes[room] if room != own and barred < 2 and sizes[room] > 1 else 0):
                score = scores[person, members[room, seat]]
                if np.isnan(score) == barred:  # the one whom they may not meet would leave
                    mean = (total - (0 if barred else score)) / (sizes[room] - 1)
                    wants[person, members[room, seat]] = mean > now[person] + 1e-9 * problem.spread
    count = 0
    for one in range(len(scores)):
        for other in range(one):
            if wants[one, other] and wants[other, one]:
                faults = 0.0
                for leaves, comes in ((one, other), (other, one)):
                    for seat, member in enumerate(members[room_of[leaves]]):
                        group[seat] = comes if member == leaves else member
                    faults += judged(problem, group, sizes[room_of[leaves]])[1]
                count += not faults
    return count
