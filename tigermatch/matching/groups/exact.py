"""The best seating of few people, by set partitioning on HiGHS (Balas and Padberg 1976).

Every group that obeys the rules is listed, as a column for each round and kind of room. Column
generation solves the linear relaxation, which gives a bound. Only a column whose reduced cost is
within the gap between that bound and the best seating known can be in a better one, so the integer
programme needs only those. The aims are solved in turn, each keeping what the earlier ones reached.
"""

import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot
from tigermatch.matching.groups.annealing import with_party
from tigermatch.matching.groups.bounds import Places, fairest
from tigermatch.matching.groups.problem import (
    Members,
    Problem,
    Seats,
    judge_all,
    judged,
    merit,
    pairs_within,
    worst_score,
)
from tigermatch.matching.highs import maximised

_MOST_SEATS = 3_500_000  # of all the columns together
_MOST_SEATS_OF_A_TIMETABLE = 40_000  # its rounds are alike, which makes proofs much harder
_MOST_ROWS = 2500
_MOST_TRIED = 20_000_000  # additions of someone to a group, while listing them
_MOST_IN_PROGRAMME, _MOST_NODES = 5000, 500
_TOLERANCE = 1e-7  # of the greatest value of a column


class Proof(NamedTuple):
    """Each part holds among the seatings that are as good by the parts before it."""

    placed: bool = False  # whether none places more, or is fairer
    worst: bool = False  # whether none is better for the worst-off
    value: bool = False  # whether none has a greater value
    bound: float = np.inf  # on the value
    out_of_time: bool = False


def solved_exactly(
    problem: Problem, seats: Seats, worst_off: bool, seconds: float
) -> tuple[Seats, Proof] | None:
    """These seats or better ones, and what was proven. None if there are too many groups."""
    if not (columns := _columns(problem)):
        return None
    model = _Model(problem, columns, time.monotonic() + seconds)
    seats, placed = model.fullest(seats, np.ones(len(columns.kind), bool))
    allowed, worst = np.ones(len(columns.kind), bool), False
    while worst_off:
        found, worst = model.fullest(seats, model.worst > worst_score(problem, seats), True)
        if found is seats:
            allowed = model.worst >= worst_score(problem, seats)
            break
        seats = found
    start, best = None, False
    while not best and seats is not start:  # better seats leave fewer columns open for a proof
        seats, bound = model.heaviest(start := seats, allowed)
        best = bound <= merit(problem, seats).value + model.tolerance
    return seats, Proof(placed, worst, best, bound, time.monotonic() > model.deadline)


class _Columns(NamedTuple):
    members: Members
    round: NDArray[np.intp]
    kind: NDArray[np.intp]
    kind_of_room: NDArray[np.intp]  # rooms are of one kind if nothing tells them apart


def _columns(problem: Problem) -> _Columns | None:
    rooms, rounds = np.arange(len(problem.least)), problem.rounds
    if problem.people * rounds > _MOST_ROWS:
        return None
    own = np.where(np.isin(rooms, problem.home), rooms, -1)
    kinds, kind_of_room = np.unique(
        np.stack([problem.least, problem.most, own], 1), axis=0, return_inverse=True
    )
    width = min(int(problem.most.max()), problem.people)
    left, parts = (_MOST_SEATS if rounds == 1 else _MOST_SEATS_OF_A_TIMETABLE) // width, []
    for r in range(rounds):
        groups, work = np.empty((left, width), np.int32), np.zeros((3, 2 * width + 1), np.int32)
        if (count := _list_groups(problem, r, problem.least.min(), groups, work)) < 0:
            return None
        sizes = (groups[:count] >= 0).sum(axis=1)
        fits = [
            (sizes >= least) & (sizes <= most)
            for least, most, _ in kinds[: left // max(count, 1) * 8 + 8]
        ]
        if len(fits) < len(kinds) or (left := left - sum(map(np.count_nonzero, fits))) < 0:
            return None
        kind, group = np.nonzero(fits)
        parts.append((groups[group], np.full(len(kind), r), kind))
    members, in_round, kind = map(np.concatenate, zip(*parts, strict=True))
    return _Columns(members, in_round, kind, kind_of_room.ravel())


@hot
def _list_groups(
    problem: Problem, r: int, least: int, groups: Members, work: NDArray[np.int32]
) -> int:
    """Fill `groups` with those that obey the rules, depth first. -1 if there are too many."""
    members, added, sizes, width = work[0], work[1], work[2], groups.shape[1]
    count = depth = person = 0
    for _ in range(_MOST_TRIED):
        size = sizes[depth]
        if person == len(problem.scores) or size == width:
            if not depth:
                return count
            depth -= 1
            person = added[depth] + 1
            continue
        grown = with_party(problem, r, person, members, size)
        fits = grown <= width
        for new in range(size, grown):
            fits &= members[new] >= person  # a party comes in with its first member
            for old in range(new):
                fits &= not np.isnan(problem.scores[members[old], members[new]])
        if fits:
            added[depth], sizes[depth + 1], depth = person, grown, depth + 1
            if grown >= least and not judged(problem, members, grown)[1]:
                if count == len(groups):
                    break
                for seat in range(width):
                    groups[count, seat] = members[seat] if seat < grown else -1
                count += 1
        person += 1
    return -1


class _Model:
    """Maximises over columns of 0 or 1, with each row of `matrix` at most its limit.

    Where sit-outs can be unfair, further columns follow the groups: one for each sit-out that a
    person is spared, worth what it would add to the sum of squares.
    """

    def __init__(self, problem: Problem, columns: _Columns, deadline: float) -> None:
        self.problem, self.columns, self.deadline = problem, columns, deadline
        self._places, rounds = Places.of(problem), problem.rounds
        total, _, self.worst = judge_all(problem, columns.members)
        seated = columns.members >= 0
        if problem.bonus:
            home = np.append(columns.kind_of_room, -1)[problem.home]
            at_home = home[columns.round[:, None], columns.members] == columns.kind[:, None]
            total += problem.bonus * (at_home & seated).sum(axis=1)
        spared = 2.0 * (problem.sat_out[:, None] + np.arange(rounds)).ravel() + 1
        self._spared = spared if np.ptp(spared) else spared[:0]
        self._value, self._sizes = (np.append(v, 0 * self._spared) for v in (total, seated.sum(1)))
        self.tolerance = _TOLERANCE * np.abs(total).max(initial=1e-30)
        self._fairness = np.append(0 * total, self._spared)
        self._matrix, self._limits = self._rows()

    def _rows(self) -> tuple[Any, NDArray[np.float64]]:
        from scipy import sparse

        (members, r, kind, kind_of_room), places = self.columns, self._places
        people, rounds, every = self.problem.people, self.problem.rounds, np.arange(len(r))
        column, seat = np.nonzero(members >= 0)
        person, sizes, rooms = members[column, seat], self._sizes[every], np.bincount(kind_of_room)
        component, parts = places.component[members[:, 0]], len(places.by_component)
        # The rows, columns and entries of each kind of constraint, and its limits
        blocks: list[tuple[Any, Any, Any, Any]] = [
            (r[column] * people + person, column, 1, np.ones(rounds * people)),
            (r * len(rooms) + kind, every, 1, np.tile(rooms, rounds)),
            (r * parts + component, every, sizes, np.tile(places.by_component, rounds)),
            (r, every, sizes, np.full(rounds, places.most)),
        ]
        if rounds > 1:
            group, a, b = pairs_within(np.sort(members.view(np.uint32), axis=1).view(np.int32))
            pairs, pair = np.unique(a * people + b, return_inverse=True)
            blocks.append((pair, group, 1, np.ones(len(pairs))))
        if spared := len(self._spared):
            rows = np.append(person, np.arange(spared) // rounds)
            signs = np.repeat([-1, 1], [len(person), spared])
            blocks.append(
                (rows, np.append(column, len(r) + np.arange(spared)), signs, np.zeros(people))
            )
        matrices = [
            sparse.csc_array(
                (np.ones(len(row)) * entry, (row, col)), (len(limit), len(self._value))
            )
            for row, col, entry, limit in blocks
        ]
        return sparse.vstack(matrices, "csc"), np.concatenate([block[3] for block in blocks])

    def fullest(
        self, seats: Seats, allowed: NDArray[np.bool_], equal: bool = False
    ) -> tuple[Seats, bool]:
        """The fullest and fairest seating of `allowed` groups, and whether that is proven.

        It returns `seats` if it finds none that is better or, with `equal`, as good.
        """
        problem, (placed, fairness, _) = self.problem, merit(self.problem, seats)
        most = self._places.most * problem.rounds
        if not equal and (placed, fairness) == (
            most,
            fairest(problem.sat_out, problem.rounds, most),
        ):
            return seats, True
        weight = 1 + self._spared.sum()
        value = weight * self._sizes + self._fairness
        needed = weight * placed + self._spared_by(seats) + (not equal) - 0.5
        found, bound = self._maximum(self._matrix, self._limits, value, allowed, seats, needed)
        if found is None:
            return seats, bound < needed
        return self._seats(found), bound < value[found].sum() + 0.5

    def heaviest(self, seats: Seats, allowed: NDArray[np.bool_]) -> tuple[Seats, float]:
        """The best seating of `allowed` groups that is as full and fair, and a bound."""
        from scipy import sparse

        placed, _, value = merit(self.problem, seats)
        kept = sparse.csc_array(np.array([self._sizes, -self._sizes, -self._fairness]))
        matrix = sparse.vstack([self._matrix, kept], "csc")
        limits = np.append(self._limits, [placed, -placed, -self._spared_by(seats)])
        needed = value + self.tolerance
        found, bound = self._maximum(matrix, limits, self._value, allowed, seats, needed)
        if found is None:
            return seats, value if bound < needed else bound
        return self._seats(found), bound

    def _spared_by(self, seats: Seats) -> float:
        if not len(self._spared):
            return 0.0
        return float(
            self._spared.sum()
            + self.problem.sat_out @ self.problem.sat_out
            + merit(self.problem, seats).fairness
        )

    def _maximum(
        self,
        matrix: Any,
        limits: NDArray[np.float64],
        value: NDArray[np.float64],
        allowed: NDArray[np.bool_],
        start: Seats,
        needed: float,
    ) -> tuple[NDArray[np.intp] | None, float]:
        """The best columns, if they are worth what is `needed`, and a bound on any that are."""
        if not allowed.any():
            return None, -np.inf if needed > 0 else np.inf
        scale = 1024 / (np.abs(value).max() or 1)  # HiGHS's tolerances are absolute
        value, needed = value * scale, needed * scale
        allowed = np.append(allowed, np.ones(len(self._spared), bool))
        always = np.append(self._columns_of(start), len(self.worst) + np.arange(len(self._spared)))
        always = always[allowed[always]]
        known = np.union1d(always, allowed.argmax())
        while True:
            relaxed = maximised(matrix[:, known], value[known], (-np.inf, limits), 1, self.deadline)
            if not relaxed.optimal:
                return None, np.inf
            prices = relaxed.prices.clip(0)
            reduced = np.where(allowed, value - prices @ matrix, -np.inf)
            bound = prices @ limits + reduced.clip(0).sum()
            new = np.setdiff1d(_greatest(reduced, 4 * len(limits), 1e-6), known)
            if bound < needed or not len(new):
                break
            known = np.union1d(known, new)
        if bound < needed:
            return None, bound / scale
        open_columns = _greatest(reduced, _MOST_IN_PROGRAMME + 1, needed - bound - 1e-6)
        known = np.union1d(always, open_columns)
        options = {"objective_bound": -needed, "mip_max_nodes": _MOST_NODES}
        whole = maximised(
            matrix[:, known], value[known], (-np.inf, limits), 1, self.deadline, True, options
        )
        if len(open_columns) <= _MOST_IN_PROGRAMME:
            bound = min(bound, whole.bound)
        found = known[:0] if whole.solution is None else known[whole.solution > 0.5]
        if whole.solution is None or value[found].sum() < needed:
            return None, bound / scale
        return found, bound / scale

    def _columns_of(self, seats: Seats) -> NDArray[np.intp]:
        members, r, kind, kind_of_room = self.columns
        rooms = np.where(members >= 0, seats[r[:, None], members], -2)
        room = rooms[:, 0]
        sizes = np.array([np.bincount(one + 1, minlength=len(kind_of_room) + 1) for one in seats])
        whole = ((rooms == room[:, None]) | (members < 0)).all(axis=1) & (room >= 0)
        whole &= (sizes[r, room + 1] == self._sizes[: len(r)]) & (kind_of_room[room] == kind)
        return np.flatnonzero(whole)

    def _seats(self, chosen: NDArray[np.intp]) -> Seats:
        members, r, kind, kind_of_room = self.columns
        seats = np.full(self.problem.home.shape, -1, np.int32)
        free = np.ones((len(seats), len(kind_of_room)), bool)
        for k in chosen[chosen < len(r)]:
            room = np.argmax(free[r[k]] & (kind_of_room == kind[k]))
            free[r[k], room], seats[r[k], members[k][members[k] >= 0]] = False, room
        return seats


def _greatest(values: NDArray[np.float64], count: int, above: float) -> NDArray[np.intp]:
    """The places of the greatest values above a limit, so many at most."""
    places = np.flatnonzero(values > above)
    return places[np.argsort(-values[places], kind="stable")[:count]]
