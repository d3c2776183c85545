"""The local search: first seat as many as possible, then serve the aim."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import kernel
from tigermatch.matching.groups.annealing import Goal, Prices, annealed
from tigermatch.matching.groups.bounds import Places, fairest
from tigermatch.matching.groups.problem import (
    Problem,
    Seats,
    merit,
    without_faults,
    worst_score,
)

_PLACING_STEPS, _FEWEST_PLACING_STEPS = 200, 100_000  # for each person and round; in all
_LONG_PLACING_STEPS = 3_000_000
# For scores, in units of what a move typically changes: where groups form, and where they freeze.
HOT, COLD = 0.21, 0.06
# Beside a fault, which costs 1: what it costs to change a score by that unit or to move someone
# from their earlier room, and the temperatures, where placing people is to change little.
CARE, _CAREFUL = 0.2, (0.15, 0.05)
_STRICT = Prices(1.0, fault=1e10, repeat=1e10, short=1e10, unfair=1e5)
_WARMEST_REPAIR = 0.25  # in units of one person who moves
_THRESHOLDS = 14  # tried for the worst-off


class Search:
    def __init__(self, problem: Problem, seed: int | list[int], effort: float = 1) -> None:
        self.problem, self.places = problem, Places.of(problem)
        self._random, self._effort = np.random.default_rng(seed), effort
        seats = problem.rounds * problem.people
        self._placing_steps = int(effort * max(_PLACING_STEPS * seats, _FEWEST_PLACING_STEPS))
        self._unit = problem.spread * max(problem.most.mean() - 1, 1) ** 0.75

    @cached_property
    def _all_alike(self) -> bool:
        """Whether every seating of as many people has the same value."""
        problem = self.problem
        lowest, highest = (f.reduce(problem.scores, axis=None) for f in (np.fmin, np.fmax))
        return not (problem.bonus or lowest < highest or problem.least.min() < problem.most.max())

    def _annealed(
        self,
        problem: Problem,
        seats: Seats,
        steps: float,
        temperatures: tuple[float, float],
        prices: Prices,
        last_prices: Prices | None = None,
        goal: Goal | None = None,
    ) -> Seats:
        seed, both = int(self._random.integers(2**63)), (prices, last_prices or prices)
        return annealed(problem, seats, int(steps), temperatures, both, seed, goal)

    def _goal(self, placed: int) -> Goal:
        return Goal(placed, fairest(self.problem.sat_out, self.problem.rounds, placed))

    def _best(self, *seatings: Seats) -> Seats:
        sound = (without_faults(self.problem, seats) for seats in seatings)
        return max(sound, key=lambda seats: merit(self.problem, seats))

    # Placing people

    def placed_with_patience(self, start: Seats | None) -> Seats:
        """As `placed`, with a far longer search if a short one leaves people out."""
        seats, usual = self.placed(start), self._placing_steps
        if (seats >= 0).sum() < self.places.most * self.problem.rounds and start is None:
            self._placing_steps = max(usual, int(_LONG_PLACING_STEPS * self._effort))
            seats, self._placing_steps = self._best(seats, self.placed()), usual
        return seats

    def placed(self, start: Seats | None = None) -> Seats:
        """A seating that breaks no rule and places as many as were found to fit, fairly.

        From a `start` it changes little.
        """
        problem, most = self.problem, self.places.most * self.problem.rounds
        care, start = (0.0, self._dealt()) if start is None else (CARE, start)
        best = self._best(start, self._mended(problem, start, care))
        for care_now in dict.fromkeys((care, 0.0)):
            if (best >= 0).sum() < most:
                best = self._best(best, self._filled(best, care_now))
        if merit(problem, best)[:2] < self._goal(int((best >= 0).sum())):
            best = self._best(best, self._mended(problem, best, care))
        if merit(problem, best)[:2] < (goal := self._goal(int((best >= 0).sum()))):
            strict = _STRICT._replace(score=self._prices(care).score)  # the goal is out of reach
            found = self._annealed(problem, best, self._placing_steps, _CAREFUL, strict, None, goal)
            best = self._best(best, found)
        return best

    def _dealt(self) -> Seats:
        """Everyone who could fit, dealt into rooms with no regard to rules or scores."""
        problem, places = self.problem, self.places
        seats, sit_outs = np.full(problem.home.shape, -1, np.int32), problem.sat_out.copy()
        # Larger groups have more pairs, which is better where scores are above 0.
        fill = problem.most if problem.mean + problem.spread > 0 else problem.least
        rooms = np.argsort(-fill if fill is problem.most else fill, kind="stable")
        alone = np.arange(problem.people, dtype=np.int32)
        for r, room_of in enumerate(seats):
            party = alone if r else problem.next_in_party
            order = np.lexsort((self._random.random(problem.people), -sit_outs, party == alone))
            limits = places.component, places.by_component.copy(), places.most
            _deal(order, party, *limits, rooms, fill, problem.most, room_of)
            sit_outs += room_of < 0
        return seats

    def _prices(self, care: float) -> Prices:
        """For placing people. With `care`, it prefers the moves that cost the aim least."""
        return Prices(care / max(self._unit, self.problem.bonus), 1.0, 1.0, 1.0, 1.0)

    def _mended(self, problem: Problem, seats: Seats, care: float) -> Seats:
        """Search for a fair seating of as many people that breaks no rule."""
        goal, prices = self._goal(int((seats >= 0).sum())), self._prices(care)
        heat = _CAREFUL if care else (0.3, 0.1)
        found = self._annealed(problem, seats, self._placing_steps, heat, prices, None, goal)
        return without_faults(problem, found)

    def _filled(self, seats: Seats, care: float) -> Seats:
        """Search for a seating of more people. A group with a fault counts for nothing."""
        problem, size = self.problem, self.problem.least.mean()
        prices = self._prices(care)._replace(repeat=2.0 * size, unfair=0.1, unplaced=1.0)
        prices = prices._replace(fault=0.5, short=0.5 / size)
        goal = Goal(self.places.most * problem.rounds, -(2**62))
        heat = _CAREFUL if care else (0.25 * size, 0.1)
        return self._annealed(problem, seats, self._placing_steps, heat, prices, None, goal)

    # The aims

    def improved(
        self, seats: Seats, steps: float, hot: float = HOT, threshold: float = -np.inf
    ) -> Seats:
        """A higher total, with as many placed as fairly, and nobody below the `threshold`."""
        problem = self.problem._replace(threshold=threshold)
        if not steps or self._all_alike:
            return seats
        hot *= 1 + np.isnan(problem.scores[:: 1 + problem.people // 64]).mean()  # rules stiffen it
        strict, cool = _STRICT._replace(score=1 / self._unit), (2 * COLD, COLD / 8)
        first = strict._replace(fault=2 * hot, repeat=2 * hot)
        last = strict._replace(fault=3.0, repeat=3.0)
        if problem.bonus:  # a repair first brings people back, and only then heeds their scores
            first, last = (
                p._replace(score=1 / problem.bonus, short=p.fault) for p in (first, last)
            )
            hot, cool = _WARMEST_REPAIR, (hot, COLD / 2)
        found = self._annealed(problem, seats, 0.9 * steps, (hot, COLD), first, last)
        found = self._mended(problem, found, CARE)
        if merit(problem, found)[:2] < merit(problem, seats)[:2]:
            found = self._annealed(problem, seats, 0.5 * steps, (hot, COLD), strict)
        found = self._best(seats, found)
        return self._best(found, self._annealed(problem, found, 0.1 * steps, cool, strict))

    def raised(self, seats: Seats, ceiling: float, care: float = 0.0) -> Seats:
        """A better mean score for the worst-off, by bisection, with as many placed as fairly."""
        problem, standing = self.problem, merit(self.problem, seats)
        high = min(ceiling, float(np.nanmax(problem.scores, initial=-np.inf)))
        for attempt in range(_THRESHOLDS):
            if (low := worst_score(problem, seats)) >= ceiling:
                break
            step = max(high - low, 0) / 2 * (attempt < _THRESHOLDS - 3) + 1e-6 * problem.spread
            found = self._mended(problem._replace(threshold=low + step), seats, care)
            if merit(problem, found)[:2] >= standing[:2]:
                seats = found
            else:
                high = low + step
        return seats


@kernel
def _deal(
    order: NDArray[np.intp],
    next_in_party: NDArray[np.int32],
    component: NDArray[np.int32],
    quota: NDArray[np.int64],
    left: int,
    rooms: NDArray[np.intp],
    fill: NDArray[np.int32],
    most: NDArray[np.int32],
    room_of: NDArray[np.int32],
) -> None:
    """Seat each party in the first room of its component that is not filled, or else has space."""
    sizes, owner = np.zeros(len(most), np.int64), np.full(len(most), -1)
    for person in order:
        size, member, own = 1, next_in_party[person], component[person]
        while member != person:
            size, member = size + 1, next_in_party[member]
        for limit in (fill, most):
            if room_of[person] < 0 and size <= min(left, quota[own]):
                for room in rooms:
                    ours = owner[room] < 0 or owner[room] == own
                    if ours and sizes[room] + size <= limit[room]:
                        owner[room] = own
                        for _ in range(size):
                            room_of[member], member = room, next_in_party[member]
                        sizes[room] += size
                        quota[own] -= size
                        left -= size
                        break
