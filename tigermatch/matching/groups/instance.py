"""A grouping problem of any size, from which solvers take the tables of some of its people."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.groupings import GroupRule, Rooms
from tigermatch.matching.groups.bounds import most_by_counts
from tigermatch.matching.groups.problem import (
    Problem,
    Seats,
    Traits,
    breaks,
    members_of,
    pairs_within,
)
from tigermatch.sweep.blocks import People
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.rule import strike_unless

MOST_TABULATED = 4096  # people
_SAMPLE = 256  # people, for the mean and the spread of the scores


@dataclass(frozen=True)
class Instance:
    """Its people stand in a seeded order, so that the order of the input's rows decides nothing."""

    pool: Pool
    rules: tuple[GroupRule, ...]
    rooms: Rooms
    party: NDArray[np.int32]  # [person]: a number that those share who stay together in round 1
    forced: NDArray[np.int32]  # [pair, 2]: of a party, who may meet whatever the pool says
    sat_out: NDArray[np.int32]
    home: Seats

    def __len__(self) -> int:
        return len(self.pool)

    @property
    def rounds(self) -> int:
        return len(self.home)

    @property
    def seed(self) -> int:
        return int(self.pool.keys[0])

    @property
    def repairs(self) -> bool:
        return bool((self.home >= 0).any())

    def among(self, people: People, rooms: NDArray[np.intp] | None = None) -> "Instance":
        """These people and rooms alone, by their places in the two arrays."""
        rooms = np.arange(len(self.rooms.least)) if rooms is None else rooms
        forced = places_in(people, len(self))[self.forced]
        return Instance(
            self.pool.among(people),
            tuple(rule._replace(traits=rule.traits[people]) for rule in self.rules),
            Rooms(self.rooms.least[rooms], self.rooms.most[rooms]),
            self.party[people],
            forced[(forced >= 0).all(axis=1)],
            self.sat_out[people],
            places_in(rooms, len(self.rooms.least))[self.home[:, people]],
        )

    def most_placed(self) -> int:
        """No round can place more, by how many there are of each kind that a rule limits."""
        apart = []  # for each rule, the sizes of the classes whose members may not meet
        for rule in self.pool.rules if not len(self.forced) else ():
            if (classes := rule.classes()) is not None:
                _, first, counts = np.unique(classes, return_index=True, return_counts=True)
                apart.append(counts[~rule.allows(*[first.astype(np.int32)] * 2)])
        return most_by_counts(self.rooms, len(self), self.rules, apart)

    def problem(self) -> Problem:
        pool, people = self.pool, self.pool.everyone()
        scores = pool.scorer.block(people, people)
        a, b = self.forced.T
        forced = np.nan_to_num(scores[a, b], posinf=0, neginf=0)
        for rule in pool.rules:
            rule.strike(people, people, scores)
        scores = np.ascontiguousarray(scores[: len(people), : len(people)])
        strike_unless(scores > pool.least_score, scores)
        np.fill_diagonal(scores, np.nan)
        scores[a, b] = scores[b, a] = forced
        usual, mean, spread, reach = _statistics(scores)
        return Problem(
            scores,
            self.rooms.least,
            self.rooms.most,
            self.most_placed(),
            Traits.of(self.rules, people),
            _rings(self.party),
            self.sat_out,
            np.ascontiguousarray(self.home),
            8.0 * reach * int(self.rooms.most.max()) * self.repairs,
            usual,
            mean,
            spread,
        )


def one_round(problem: Problem, seats: Seats, r: int) -> Problem:
    """The problem of planning a round again, while the others stay as they are."""
    if len(seats) == 1:
        return problem
    scores, others = problem.scores.copy(), np.delete(seats, r, axis=0)
    for room_of in others:
        _, a, b = pairs_within(members_of(room_of))
        scores[a, b] = scores[b, a] = np.nan
    return problem._replace(
        scores=scores,
        next_in_party=np.arange(problem.people, dtype=np.int32) if r else problem.next_in_party,
        sat_out=problem.sat_out + (others < 0).sum(axis=0, dtype=np.int32),
        home=problem.home[r : r + 1],
    )


def places_in(chosen: NDArray[np.integer], among: int) -> NDArray[np.int32]:
    """For each number below `among`, its place in `chosen` or -1. It maps -1 to -1 too."""
    places = np.full(among + 1, -1, np.int32)
    places[chosen] = np.arange(len(chosen))
    return places


def _rings(party: NDArray[np.int32]) -> NDArray[np.int32]:
    order = np.argsort(party, kind="stable").astype(np.int32)
    first = np.flatnonzero(np.diff(party[order], prepend=-1))
    following = np.roll(order, -1)
    following[np.roll(first, -1) - 1] = order[first]
    return following[np.argsort(order)]


def _statistics(scores: NDArray[np.float32]) -> tuple[NDArray[np.float32], float, float, float]:
    """A problem's `usual`, `mean` and `spread`, and the greatest size of a score.

    Neither of the last two is 0.
    """
    sample = scores[:: 1 + len(scores) // _SAMPLE].astype(float)
    if not (known := ~np.isnan(sample)).any():
        return np.zeros(len(scores), np.float32), 0.0, 1.0, 1.0
    mean, whole = sample[known].mean(), sample[known].std()
    reach = max(np.fmax.reduce(scores, axis=None), -np.fmin.reduce(scores, axis=None)) or 1.0
    for axis in (1, 0):
        usual = sample.sum(axis, where=known, keepdims=True) / known.sum(axis, keepdims=True).clip(
            1
        )
        sample -= usual
    spread = max(sample[known].std(), whole / 4) or reach
    return usual[0].astype(np.float32), float(mean), float(spread), float(reach)


def parties(
    pool: Pool,
    rules: Sequence[GroupRule],
    largest: int,
    forced: NDArray[np.int32],
    asked: NDArray[np.int32],
) -> NDArray[np.int32]:
    """A number for each person, shared by each forced pair and by as many requests as can be.

    Requests go from the best score down. One is refused if it would make a party that no group
    could hold.
    """
    party, members = pool.everyone(), dict[int, list[int]]()
    (a, b), keys = asked.T.copy(), pool.keys
    order = np.lexsort((keys[a] ^ keys[b], -np.nan_to_num(pool.scorer.pairs(a, b))))
    upper = [rule._replace(least=0, never_one=False) for rule in rules]
    for k, pair in enumerate(np.vstack([forced, asked[order]]).tolist()):
        ours, theirs = (members.get(party[person], [person]) for person in pair)
        if party[pair[0]] == party[pair[1]]:
            continue
        if k < len(forced) or _can_join(pool, upper, largest, ours, theirs):
            party[theirs], members[party[pair[0]]] = party[pair[0]], ours + theirs
    return party


def _can_join(
    pool: Pool, rules: Sequence[GroupRule], largest: int, ours: list[int], theirs: list[int]
) -> bool:
    both = np.array(ours + theirs, np.int32)
    a, b = both[: len(ours)].repeat(len(theirs)), np.tile(both[len(ours) :], len(ours))
    if len(both) > largest or not (pool.allows(a, b) & pool.viable[a] & pool.viable[b]).all():
        return False
    seats = np.arange(len(both), dtype=np.int32)[None]
    return not any(breaks(rule._replace(traits=rule.traits[both]), seats)[0] for rule in rules)
