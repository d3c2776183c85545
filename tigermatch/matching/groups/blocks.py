"""The local search for more people than a table of scores can hold.

It works on blocks of whole groups, each with a table of its own. A block grows along the sweep's
lists of best candidates, so that it holds people who would gain by meeting. Each pass cuts the
cohort into new blocks, which are searched in parallel, a little colder than in the pass before.
"""

import heapq
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.jit import kernel
from tigermatch.matching.groups.audit import broken_rules, mean_scores
from tigermatch.matching.groups.instance import Instance, one_round, places_in
from tigermatch.matching.groups.problem import Seats, members_of
from tigermatch.matching.groups.search import CARE, COLD, HOT, Search
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.blocks import People

BLOCK = 1024  # people
_PASSES, _PEOPLE = 8, 100_000  # for a cohort of so many or more
_STEPS = 150  # for each person in a pass
_WARM = 0.14  # the temperature of the first pass after the groups are formed
_FOLLOWED = 12  # of each person's candidates, as a block grows
_PATIENCE = 12  # blocks in a row that bring no gain


class Block(NamedTuple):
    people: People
    rooms: NDArray[np.intp]
    seats: Seats  # of its people, in every round
    round: int

    def search(
        self, instance: Instance, seed: list[int], first: NDArray[np.bool_] | bool = False
    ) -> tuple[Search, Seats]:
        """A search of its round, and where that starts. `first` breaks ties for a seat."""
        problem = instance.among(self.people, self.rooms).problem()
        problem = one_round(problem, self.seats, self.round)
        problem = problem._replace(sat_out=2 * problem.sat_out + np.int32(first))
        start = places_in(self.rooms, len(instance.rooms.least))[self.seats[[self.round]]]
        return Search(problem, [instance.seed, self.round, *seed]), start


class BlockSearch:
    def __init__(self, executor: Executor, instance: Instance, lists: TopK, effort: float) -> None:
        self._executor, self._instance, self._lists = executor, instance, lists
        more = max(_PEOPLE / len(instance), 1) ** 0.5  # a smaller cohort has time for more passes
        self._passes = max(round(_PASSES * more * effort / instance.rounds), 1)
        self._steps = _STEPS * min(effort * 4, 1) * 4 / max(instance.rooms.most.mean(), 4)
        self._random = np.random.default_rng(instance.seed)
        self.seats = np.full(instance.home.shape, -1, np.int32)

    def run(self, start: Seats | None, worst_off: bool) -> Seats:
        if start is None:
            self._form(self._steps)
        else:
            self.seats = start.copy()
        for r in range(self._instance.rounds):
            self._place_the_rest(r)
        if start is None:
            self._improve(self._passes, _WARM, -np.inf)
            if worst_off:
                self._improve(1, 2 * COLD, self._raise_the_worst())
        return self.seats

    def _form(self, steps: float) -> None:
        """Plan all the rounds of each block, in its share of the rooms."""
        instance = self._instance
        blocks = self._cut(0)
        rooms = self._random.permutation(len(instance.rooms.least))
        shares = np.split(rooms, len(rooms) * np.cumsum([*map(len, blocks)])[:-1] // len(instance))
        parts = [part for part in zip(blocks, shares, strict=True) if len(part[1])]
        tasks = (partial(_formed, *part, steps, k) for k, part in enumerate(parts))
        for (people, rooms), seats in zip(
            parts, self._executor.in_order(instance, tasks), strict=True
        ):
            self.seats[:, people] = np.append(rooms, -1)[seats]

    def _place_the_rest(self, r: int) -> None:
        """One block after another takes in some of those who have no sound group."""
        instance, room_of = self._instance, self.seats[r]
        most = instance.most_placed()
        broken = broken_rules(self._executor, instance, self.seats, r)
        unsound = np.append(np.any([*broken.values()], axis=0), True)  # the last is for no room
        order, failures = np.concatenate(self._cut(r)), 0
        while failures < _PATIENCE + 2 * len(waiting := order[unsound[room_of[order]]]) // BLOCK:
            if len(instance) - len(waiting) >= most and not unsound[:-1].any():
                break
            block = self.block_around(waiting, r)
            self._take(block, _placed(block, self._steps, self._seed(), instance))
            unsound[block.rooms] = False
            failures = failures + 1 if unsound[room_of].sum() >= len(waiting) else 0
            tried = np.isin(order, block.people)
            order = np.append(order[~tried], order[tried])
        room_of[unsound[room_of]] = -1

    def _improve(self, passes: int, hot: float, threshold: float) -> None:
        rounds = range(self._instance.rounds)
        with self._executor.progress_bar(passes * len(rounds)) as advance:
            for heat in np.geomspace(hot, 2 * COLD, passes):
                for r in rounds:
                    blocks = [
                        b for people in self._cut(r) if len((b := self._block(people, r)).rooms)
                    ]
                    tasks = [
                        partial(_improved, block, self._steps, heat, threshold, self._seed())
                        for block in blocks
                    ]
                    found = self._executor.in_order(self._instance, tasks)
                    for block, seats in zip(blocks, found, strict=True):
                        self._take(block, seats)
                    advance(1)

    def _raise_the_worst(self) -> float:
        """Search the blocks around the worst-off while that helps. Returns their score."""
        means = mean_scores(self._executor, self._instance.pool, self.seats)
        failures = 0
        while failures < _PATIENCE // 4:
            r, worst = int(np.argmin(np.fmin.reduce(means, axis=1))), np.nanmin(means)
            block = self.block_around(np.argsort(means[r], kind="stable")[:16].astype(np.int32), r)
            search, start = block.search(self._instance, self._seed())
            self._take(block, search.raised(start, np.inf, CARE))
            pool = self._instance.pool.among(block.people)
            means[r, block.people] = mean_scores(
                self._executor, pool, self.seats[[r]][:, block.people]
            )[0]
            failures = failures + 1 if np.nanmin(means) <= worst else 0
        return float(np.nanmin(means)) - 1e-9 * search.problem.spread

    def _seed(self) -> list[int]:
        return [int(self._random.integers(2**63))]

    def _take(self, block: Block, seats: Seats) -> None:
        self.seats[block.round, block.people] = np.append(block.rooms, -1)[seats[0]]

    def _units(self, r: int) -> NDArray[np.int32]:
        """A number for each person, which those share whom no block may part."""
        instance, room_of = self._instance, self.seats[r]
        party = instance.pool.everyone() if r else instance.party
        return np.unique(np.where(room_of < 0, -1 - party, room_of), return_inverse=True)[1].astype(
            np.int32
        )

    def _cut(self, r: int) -> list[People]:
        unit_of, lists = self._units(r), self._lists
        members, largest = members_of(unit_of), int(self._instance.rooms.most.max())
        seeds = self._random.permutation(len(members))
        block_of = _grown(
            members, unit_of, lists.candidate, lists.length, seeds, BLOCK // largest * largest
        )[unit_of]
        order = np.lexsort((self._instance.pool.classes, block_of)).astype(np.int32)
        return np.split(order, np.bincount(block_of).cumsum()[:-1])

    def _block(self, people: People, r: int) -> Block:
        rooms = np.unique(self.seats[r, people]).astype(np.intp)
        return Block(people, rooms[rooms >= 0], self.seats[:, people], r)

    def block_around(self, people: People, r: int) -> Block:
        """The first of these people, some of their candidates, some others, and empty rooms."""
        people = people[: BLOCK // 2]
        instance, unit_of, lists = self._instance, self._units(r), self._lists.of(people)
        listed = np.arange(lists.score.shape[1]) < lists.length[:, None]
        near = lists.candidate.T[listed.T][: BLOCK // int(instance.rooms.most.max()) // 2]
        units = unit_of[
            np.concatenate([people, near, self._random.integers(len(instance), size=BLOCK)])
        ]
        units = units[np.sort(np.unique(units, return_index=True)[1])]
        taken = units[np.bincount(unit_of)[units].cumsum() <= BLOCK]
        block = self._block(np.flatnonzero(np.isin(unit_of, taken)).astype(np.int32), r)
        empty = np.setdiff1d(np.arange(len(instance.rooms.least)), self.seats[r])
        return block._replace(
            rooms=np.append(block.rooms, self._random.permutation(empty)[: BLOCK // 2])
        )


def _formed(
    people: People, rooms: NDArray[np.intp], steps: float, number: int, instance: Instance
) -> Seats:
    search = Search(instance.among(people, rooms).problem(), [instance.seed, number])
    return search.improved(search.placed(), 2 * steps * len(people) * instance.rounds, HOT)


def _placed(block: Block, steps: float, seed: list[int], instance: Instance) -> Seats:
    """Where not all fit, those who wait go first. Whoever they displace is easier to place."""
    waiting = (block.seats[block.round] < 0) & (not instance.repairs)
    search, start = block.search(instance, seed, waiting)
    return search.improved(search.placed(start), steps * len(block.people) * instance.repairs)


def _improved(
    block: Block, steps: float, hot: float, threshold: float, seed: list[int], instance: Instance
) -> Seats:
    search, start = block.search(instance, seed)
    return search.improved(start, steps * len(block.people), hot, threshold)


@kernel
def _grown(
    members: NDArray[np.int32],
    unit_of: NDArray[np.int32],
    candidates: NDArray[np.int32],
    lengths: NDArray[np.int32],
    seeds: NDArray[np.int64],
    most: int,
) -> NDArray[np.int32]:
    """A block for each unit. The next to join one is the unit that its members list most."""
    block_of, votes = np.full(len(members), -1, np.int32), np.zeros(len(members), np.int64)
    wanted, block, size, fresh = [(0, seeds[0])], 0, 0, 0
    for _ in range(len(members)):
        while wanted and block_of[wanted[0][1]] >= 0:
            heapq.heappop(wanted)
        while block_of[seeds[fresh]] >= 0:
            fresh += 1
        unit = heapq.heappop(wanted)[1] if wanted else seeds[fresh]
        people = members[unit][members[unit] >= 0]
        if size + len(people) > most:
            block, size, votes[:] = block + 1, 0, 0
            wanted.clear()
        block_of[unit], size = block, size + len(people)
        for person in people:
            for place in range(min(lengths[person], _FOLLOWED)):
                other = np.int64(unit_of[candidates[person, place]])
                if block_of[other] < 0:
                    votes[other] += 2 * _FOLLOWED - place
                    heapq.heappush(wanted, (-votes[other], other))
    return block_of
