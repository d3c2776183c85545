"""Simulated annealing on a seating (Kirkpatrick, Gelatt and Vecchi 1983).

A move exchanges a few people between two rooms of one round, or between a room and those who sit
out. It may break rules, at a price, since the seatings that obey them all can lie far apart. It
never splits a party or overfills a room.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, inline
from tigermatch.matching.groups.problem import Problem, Seats, judged, members_of

_NONE = -1  # the room of those who sit out
_WINDOW, _MOST_TRIED = 512, 16  # people, among whom a step looks for a swap
_LEVELS = 128  # of temperature
_SLACK = -np.log((np.arange(1024) + 0.5) / 1024)  # quantiles of the exponential distribution


class Prices(NamedTuple):
    """What the search pays, in the units of its temperature."""

    score: float  # gained for each point of score
    fault: float  # for each broken rule
    repeat: float  # for each pair that meets again
    short: float  # for each member that a room in use lacks
    unfair: float  # for a sit-out, times that person's other sit-outs
    unplaced: float = 0.0  # for each person in no sound group. At 0 the same number stay seated.


class Goal(NamedTuple):
    """A search that has one moves only those in trouble, and stops when it is reached."""

    placed: int
    fairness: int


class _State(NamedTuple):
    seats: Seats
    members: NDArray[np.int32]  # [round, room, seat]
    sizes: NDArray[np.int32]  # [round, room]
    totals: NDArray[np.float64]  # [round, room]: the score
    faults: NDArray[np.float64]  # [round, room]
    met: NDArray[np.uint8]  # [person, person]: how often; empty if there is one round
    sit_outs: NDArray[np.int64]  # [person]
    counts: NDArray[np.int64]  # the people in sound groups, the fairness, and the repeats
    leaving: NDArray[np.int32]  # [2, place]: who leaves each room in the move at hand
    after: NDArray[np.int32]  # [2, seat]: who is in each room after it
    verdicts: NDArray[np.float64]  # [2, 2]: the score and the faults of each after it
    fit: NDArray[np.float32]  # [window]: how well each would suit a room
    marks: NDArray[np.bool_]  # [window]: who would suit it well enough
    words: NDArray[np.uint64]  # the same, eight at a time
    troubled: NDArray[np.int32]  # each as round × people + person
    random: NDArray[np.uint64]


def annealed(
    problem: Problem,
    seats: Seats,
    steps: int,
    temperatures: tuple[float, float],
    prices: tuple[Prices, Prices],
    seed: int,
    goal: Goal | None = None,
) -> Seats:
    """The seating after so many steps, from the first temperature and prices to the second."""
    rounds, people, rooms = problem.rounds, problem.people, len(problem.least)
    width = int(problem.most.max())
    members = np.stack([members_of(one, rooms, width) for one in seats])
    state = _State(
        seats=seats.copy(),
        members=members,
        sizes=(members >= 0).sum(axis=2, dtype=np.int32),
        totals=np.zeros((rounds, rooms)),
        faults=np.zeros((rounds, rooms)),
        met=np.zeros((people, people) if rounds > 1 else (0, 0), np.uint8),
        sit_outs=problem.sat_out + (seats < 0).sum(axis=0, dtype=np.int64),
        counts=np.zeros(3, np.int64),
        leaving=np.zeros((2, 2 * width), np.int32),
        after=np.zeros((2, 2 * width), np.int32),
        verdicts=np.zeros((2, 2)),
        fit=np.zeros(_WINDOW, np.float32),
        marks=(marks := np.zeros(_WINDOW, bool)),
        words=marks.view(np.uint64),
        troubled=np.zeros(rounds * people, np.int32),
        random=np.array([seed], np.uint64),
    )
    _start(problem, state)
    first, last = (np.array([t, *p], float) for t, p in zip(temperatures, prices, strict=True))
    ratio = np.divide(last, first, out=np.ones(len(first)), where=first != last)
    levels = first * ratio ** np.linspace(0, 1, _LEVELS)[:, None]
    _anneal(problem, state, steps // _LEVELS + 1, levels, _SLACK, *(goal or Goal(-1, 0)))
    return state.seats


@hot
def _start(problem: Problem, state: _State) -> None:
    for r in range(len(state.seats)):
        for room in range(len(problem.least)):
            total, faults, _ = judged(problem, state.members[r, room], state.sizes[r, room])
            state.totals[r, room], state.faults[r, room] = total, faults
            _count(problem, state, r, room, 1)
    for count in state.sit_outs:
        state.counts[1] -= count * count


@hot
def _anneal(
    problem: Problem,
    state: _State,
    steps: int,
    levels: NDArray[np.float64],
    slack: NDArray[np.float64],
    placed: int,
    fairness: int,
) -> None:
    (rounds, people), counts = state.seats.shape, state.counts
    troubled = fresh_for = 0
    for level in levels:
        prices = Prices(level[1], level[2], level[3], level[4], level[5], level[6])
        for step in range(steps):
            bits = _draw(state)
            r, one = _below(bits >> 48, rounds), _below(bits >> 32, people)
            if placed >= 0:
                if counts[0] >= placed and counts[1] >= fairness and not counts[2]:
                    return
                if not fresh_for:
                    troubled, fresh_for = _list_troubled(problem, state), rounds * people // 16 + 1
                fresh_for -= 1
                if troubled:
                    seat = state.troubled[_below(bits >> 32, troubled)]
                    r, one = _index(seat // people), _index(seat % people)
            least_gain, here = -level[0] * slack[bits & 0x3FF], state.seats[r, one]
            # The two kinds of step take turns, which the processor can foresee.
            scans = here >= 0 and step & (0x1 if placed >= 0 or problem.bonus else 0x3)
            other, there, in_twos = _NONE, _NONE, 0
            if scans:
                other = _promising_swap(problem, state, prices, r, one, least_gain)
                there = state.seats[r, other] if other >= 0 else here
            else:
                other, there, in_twos = _random_move(problem, state, r, one)
            if there != here:
                _try_move(problem, state, prices, r, one, other, there, in_twos, least_gain)


@inline
def _random_move(problem: Problem, state: _State, r: int, one: int) -> tuple[int, int, int]:
    """Who comes back in exchange, if anyone; the room to go to; and whether they go in twos."""
    bits, people = _draw(state), len(problem.scores)
    other, kind = _below(bits >> 48, people), bits & 0x7
    for _ in range(people if bits & 0x18 else 0):  # mostly someone whom they may meet
        if not np.isnan(problem.scores[one, other]):
            break
        other = _index(other + 1 if other + 1 < people else 0)
    there = state.seats[r, other]
    if problem.home[r, one] >= 0 and bits & 0x20:
        there = problem.home[r, one]
    elif kind == 7:  # any room, which may be empty, or none
        there = _below(bits >> 16, len(problem.least) + 1) - 1
    if kind >= 4 or (there >= 0 and not state.sizes[r, there]):
        return _NONE, there, kind == 4
    if there >= 0:
        other = state.members[r, there, _below(bits >> 32, state.sizes[r, there])]
    return other, there, kind == 0


@inline
def _promising_swap(
    problem: Problem, state: _State, prices: Prices, r: int, one: int, least_gain: float
) -> int:
    """Someone with whom a swap gains enough, by its pairs alone. -1 if none is found.

    One of the two rooms must then gain half of that. So it is enough to look at those who suit this
    room nearly as well as `one` does, and vector instructions find them at little cost.
    """
    here, bits, people = state.seats[r, one], _draw(state), len(problem.scores)
    first = _WINDOW * _below(bits >> 48, (people + _WINDOW - 1) // _WINDOW)
    count, mates = min(_WINDOW, people - first), state.sizes[r, here] - 1
    fit, usual, marks = state.fit, problem.usual[first:], state.marks
    price, repeat = np.float32(prices.score), np.float32(prices.repeat)
    barred, weight = (
        np.float32(prices.score * problem.mean - prices.fault),
        price * np.float32(mates),
    )
    for k in range(count):
        fit[k] = -weight * usual[k]
    for seat in range(mates):
        mate = _mate(state, r, here, one, seat)
        row = problem.scores[mate, first:]
        for k in range(count):
            fit[k] += barred if np.isnan(row[k]) else price * row[k]
        if len(state.met):
            met = state.met[mate, first:]
            for k in range(count):
                fit[k] -= repeat if met[k] else np.float32(0)
    own = _fit(problem, state, prices, r, here, one, one)
    cutoff = np.float32(own - weight * problem.usual[one] + least_gain / 2)
    for k in range(count):
        marks[k] = fit[k] >= cutoff
    words, tried = (count + 7) // 8, 0
    word = _below(bits >> 32, words)
    for _ in range(words):
        word = _index(word + 1 if word + 1 < words else 0)
        for place in range(8 if state.words[word] else 0):
            k = _index(8 * word + (place + bits & 0x7))
            if k >= count or not marks[k]:
                continue
            other = _index(first + k)
            there = state.seats[r, other]
            if there < 0:
                if bits & 0x8 and state.sit_outs[other] > state.sit_outs[one]:
                    return other
            elif there != here:
                gain = fit[k] + weight * usual[k] - own
                gain += _fit(problem, state, prices, r, there, other, one)
                if gain - _fit(problem, state, prices, r, there, other, other) >= least_gain:
                    return other
                tried += 1
        if tried > _MOST_TRIED:
            break
    return _NONE


@inline
def _fit(
    problem: Problem, state: _State, prices: Prices, r: int, room: int, member: int, person: int
) -> float:
    """What the person's pairs are worth in the seat of a member of the room, or in their own."""
    total, faults, repeats = 0.0, 0, 0
    for seat in range(state.sizes[r, room] - 1):
        mate = _mate(state, r, room, member, seat)
        score = problem.scores[person, mate]
        faults += np.isnan(score)
        total += problem.mean if np.isnan(score) else score
        if len(state.met):
            repeats += state.met[person, mate] > (person == member)
    return prices.score * total - prices.fault * faults - prices.repeat * repeats


@inline
def _mate(state: _State, r: int, room: int, person: int, seat: int) -> int:
    """One of the others in the person's room, for each `seat` but its last."""
    mate, last = (
        state.members[r, room, seat],
        state.members[r, room, _index(state.sizes[r, room] - 1)],
    )
    return _index(last if mate == person else mate)


@inline
def _draw(state: _State) -> int:
    """64 random bits, by SplitMix64."""
    state.random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state.random[0]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ bits >> np.uint64(31))  # type: ignore[return-value]


@inline
def _index(number: int) -> int:
    """The same number, which the compiler then knows not to count from an array's end."""
    return number & 0x7FFFFFFF


@inline
def _below(bits: int, limit: int) -> int:
    """A number below the limit, from the lowest 16 bits."""
    return _index((bits & 0xFFFF) * limit >> 16)


@inline
def _try_move(
    problem: Problem,
    state: _State,
    prices: Prices,
    r: int,
    one: int,
    other: int,
    there: int,
    in_twos: int,
    least_gain: float,
) -> None:
    """Send `one` there and `other`, if any, back, provided that it gains enough."""
    here, leaving = state.seats[r, one], state.leaving
    going = with_party(problem, r, one, leaving[0], 0)
    coming = with_party(problem, r, other, leaving[1], 0) if other >= 0 else 0
    if in_twos:
        going = _with_another(problem, state, r, here, leaving[0], going)
        if coming:
            coming = _with_another(problem, state, r, there, leaving[1], coming)
    while other >= 0 and _overfull(problem, state, r, there, going - coming):
        if coming == state.sizes[r, there]:
            return
        coming = _with_another(problem, state, r, there, leaving[1], coming)
    if _overfull(problem, state, r, there, going - coming):
        return
    if _overfull(problem, state, r, here, coming - going):
        return
    if going != coming and not prices.unplaced and min(here, there) < 0:
        return

    left, came = leaving[0, :going], leaving[1, :coming]
    gain = _gain(problem, state, prices, r, here, left, came, 0)
    if gain + _gain(problem, state, prices, r, there, came, left, 1) >= least_gain:
        _vacate(problem, state, r, here, left)
        _vacate(problem, state, r, there, came)
        _seat(problem, state, r, here, came, coming - going, 0)
        _seat(problem, state, r, there, left, going - coming, 1)


@inline
def _gain(
    problem: Problem,
    state: _State,
    prices: Prices,
    r: int,
    room: int,
    left: NDArray[np.int32],
    came: NDArray[np.int32],
    end: int,
) -> float:
    """What a room gains by a move. Its new group is noted for that `end` of the move."""
    if room < 0:
        gain = prices.unplaced * (len(left) - len(came))
        for person in left:
            gain += prices.unfair * (state.sit_outs[person] - 1)
        for person in came:
            gain -= prices.unfair * state.sit_outs[person]
        return gain
    before, after, size = state.members[r, room, : state.sizes[r, room]], state.after[end], 0
    for person in before:
        after[size] = person
        size += not _among(person, left)
    for person in came:
        after[size] = person
        size += 1
    total, faults, _ = judged(problem, after, size)
    state.verdicts[end, 0], state.verdicts[end, 1] = total, faults
    gain = _worth(problem, state, prices, r, room, after[:size], total, faults)
    total, faults = state.totals[r, room], state.faults[r, room]
    return gain - _worth(problem, state, prices, r, room, before, total, faults)


@inline
def _among(person: int, people: NDArray[np.int32]) -> bool:
    found = False
    for other in people:
        found |= other == person
    return found


@inline
def with_party(problem: Problem, r: int, person: int, out: NDArray[np.int32], count: int) -> int:
    """Add someone and their party to the `count` people in `out`. Returns the new count."""
    out[count], member = person, problem.next_in_party[person]
    while r == 0 and member != person:
        count += 1
        out[count], member = member, problem.next_in_party[member]
    return count + 1


@inline
def _with_another(
    problem: Problem, state: _State, r: int, room: int, out: NDArray[np.int32], count: int
) -> int:
    """As `with_party`, for a random member of the room who is not yet in `out`, if any."""
    size = state.sizes[r, room] if room >= 0 else 0
    first = _below(_draw(state), size)
    for seat in range(first, first + size):
        person = state.members[r, room, seat % size]
        if not _among(person, out[:count]):
            return with_party(problem, r, person, out, count)
    return count


@inline
def _overfull(problem: Problem, state: _State, r: int, room: int, more: int) -> bool:
    return room >= 0 and state.sizes[r, room] + more > problem.most[room]


@inline
def _worth(
    problem: Problem,
    state: _State,
    prices: Prices,
    r: int,
    room: int,
    members: NDArray[np.int32],
    total: float,
    faults: float,
) -> float:
    short = max(problem.least[room] - len(members), 0) if len(members) else 0
    cost = prices.fault * faults + prices.short * short
    cost += prices.unplaced * len(members) * (faults > 0 or short > 0)
    for seat in range(len(members) if problem.bonus or len(state.met) else 0):
        total += problem.bonus * (problem.home[r, members[seat]] == room)
        cost += prices.repeat * _repeats(state, r, members[seat], members[:seat])
    return prices.score * total - cost


@inline
def _repeats(state: _State, r: int, person: int, mates: NDArray[np.int32]) -> int:
    """How many of the `mates` the person meets in another round."""
    count, room = 0, state.seats[r, person]
    for mate in mates:
        if len(state.met) and mate != person:
            count += state.met[person, mate] > (room >= 0 and state.seats[r, mate] == room)
    return count


@inline
def _is_sound(problem: Problem, state: _State, r: int, room: int) -> bool:
    return state.sizes[r, room] >= problem.least[room] and not state.faults[r, room]


@inline
def _count(problem: Problem, state: _State, r: int, room: int, sign: int) -> None:
    """Add a room's group to the counts, or with the sign -1 take it off."""
    members, size = state.members[r, room], state.sizes[r, room]
    state.counts[0] += sign * size * _is_sound(problem, state, r, room)
    for seat in range(size if len(state.met) else 0):
        for mate in members[:seat]:
            times = state.met[members[seat], mate] + sign
            state.met[members[seat], mate] = state.met[mate, members[seat]] = times
            state.counts[2] += sign * (times > (sign > 0))


@inline
def _sit_out(state: _State, person: int, sign: int) -> None:
    state.counts[1] -= 2 * sign * state.sit_outs[person] + 1
    state.sit_outs[person] += sign


@inline
def _vacate(problem: Problem, state: _State, r: int, room: int, left: NDArray[np.int32]) -> None:
    if room >= 0:
        _count(problem, state, r, room, -1)
        return
    for person in left:
        _sit_out(state, person, -1)


@inline
def _seat(
    problem: Problem, state: _State, r: int, room: int, came: NDArray[np.int32], more: int, end: int
) -> None:
    for person in came:
        state.seats[r, person] = room
        if room < 0:
            _sit_out(state, person, 1)
    if room >= 0:
        state.sizes[r, room] += more
        for seat in range(state.sizes[r, room]):
            state.members[r, room, seat] = state.after[end, seat]
        state.totals[r, room] = state.verdicts[end, 0]
        state.faults[r, room] = state.verdicts[end, 1]
        _count(problem, state, r, room, 1)


@inline
def _list_troubled(problem: Problem, state: _State) -> int:
    """List those who sit out, are in a group with a fault, or meet someone again."""
    (rounds, people), count = state.seats.shape, 0
    for r in range(rounds):
        for person in range(people):
            room = state.seats[r, person]
            state.troubled[count] = r * people + person
            count += (
                room < 0
                or not _is_sound(problem, state, r, room)
                or _repeats(state, r, person, state.members[r, room, : state.sizes[r, room]]) > 0
            )
    return count
