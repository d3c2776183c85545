"""The stable matching under one symmetric score, exact over all pairs in O(N·K) memory.

With one order of pairs there is one stable matching: take pairs from the best down. Two free
people who are each other's best free candidate are such a pair, whatever else happens. The first
free person on a best-K list is its owner's best free candidate, so lists settle pairs until they
run out, and the sweep then makes new ones among those who are left.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import Lists
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import LANES
from tigermatch.runtime.engine import Engine
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.tiles import TILE

FREE, NOBODY = -1, -2  # in place of a partner: not settled yet, and no candidate left
_RUN_OUT = -3
LIST_LENGTH = 24
_FEWEST_SCANNED = 256  # people who get new lists at one time


class _Queues(NamedTuple):
    """Everyone's list, end to end. A person's candidates who may be free are at start:end."""

    candidates: NDArray[np.int32]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    complete: NDArray[np.bool_]  # whether the list held all of the person's candidates


def stable_matching(
    engine: Engine, pool: Pool, people: NDArray[np.int32] | None = None, k: int = LIST_LENGTH
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Each person's partner (negative for none), and whether they had any eligible candidate."""
    n, free = len(pool), pool.everyone() if people is None else people
    partner = np.full(n, NOBODY, np.int32)
    partner[free] = FREE
    start, end = np.zeros((2, n), np.int64)
    queues = _Queues(np.empty(0, np.int32), start, end, np.ones(n, bool))
    appeal = None

    def renew(rows: NDArray[np.int32], cols: NDArray[np.int32] | None, length: int = k) -> None:
        nonlocal queues
        lists = best_candidates(engine, pool, rows, cols, length, likely=2 * length * (length > k))
        queues = _renewed(queues, lists, free, k)
        queues.complete[rows] = lists.length < length

    renew(free, None)
    eligible = queues.end > queues.start
    while True:
        before, wanted = len(free), np.zeros(n)
        blocker = _settle(queues, partner, free, np.empty(before, np.int32), np.zeros(n, bool))
        free = free[partner[free] == FREE]
        if not len(free):
            return partner, eligible
        run_out = free[queues.start[free] == queues.end[free]]
        # Where everyone wants the same few, new lists for all would settle only those few. So no
        # more rows are scanned than people were just settled: the most wanted, with lists long
        # enough to hold one another. With the `blocker` among them, O(N) scans always suffice.
        allowance = max(_FEWEST_SCANNED, before - len(free))
        if 2 * min(allowance, len(run_out)) >= len(free):
            renew(free, None)
        elif allowance >= len(run_out):
            renew(run_out, free)
        else:
            appeal = _appeal(pool, free) if appeal is None else appeal
            _count_wanted(queues, free, wanted)
            wanted[blocker] = np.inf
            rows = run_out[np.lexsort((-appeal[run_out], -wanted[run_out]))[:allowance]]
            renew(
                rows, free[np.argsort(-appeal[free])], max(k, 2 * _FEWEST_SCANNED**2 // allowance)
            )


def _appeal(pool: Pool, people: NDArray[np.int32]) -> NDArray[np.float64]:
    """Each person's total score with a few others: a guess at who will be taken first."""
    judges, appeal = people[np.argsort(pool.keys[people])[:LANES]], np.zeros(len(pool))
    for part in np.array_split(people, -(-len(people) // TILE)):
        appeal[part] = np.nansum(
            pool.scorer.block(judges, part)[: len(judges), : len(part)], axis=0
        )
    return appeal


@hot
def _count_wanted(queues: _Queues, free: NDArray[np.int32], wanted: NDArray[np.float64]) -> None:
    """Count the lists that each person is on, a high place for more than a low one."""
    for person in free:
        for place, other in enumerate(queues.candidates[queues.start[person] : queues.end[person]]):
            wanted[other] += 1 / (1 + place)


def _renewed(queues: _Queues, lists: Lists, free: NDArray[np.int32], k: int) -> _Queues:
    """The queues of the free alone, with new `lists`. If old ones hold too much, they keep `k`."""
    queues.end[lists.owner] = queues.start[lists.owner]
    lengths = queues.end[free] - queues.start[free]
    keep = k if lengths.sum() > k * len(free) + 8 * _FEWEST_SCANNED**2 else len(queues.end)
    room = np.empty(lengths.clip(max=keep).sum() + lists.length.sum(), np.int32)
    _move(queues, lists, free, keep, room)
    return queues._replace(candidates=room)


@hot
def _move(
    queues: _Queues, lists: Lists, free: NDArray[np.int32], k: int, room: NDArray[np.int32]
) -> None:
    used = 0
    for person in free:
        left = queues.candidates[queues.start[person] : queues.end[person]]
        queues.complete[person] &= len(left) <= k
        used = _put(queues, person, left[:k], room, used)
    for row, person in enumerate(lists.owner):
        used = _put(queues, person, lists.candidate[row, : lists.length[row]], room, used)


@inline
def _put(
    queues: _Queues, person: int, listed: NDArray[np.int32], room: NDArray[np.int32], at: int
) -> int:
    for place, candidate in enumerate(listed):
        room[at + place] = candidate
    queues.start[person], queues.end[person] = at, at + len(listed)
    return at + len(listed)


@inline
def _best_free(queues: _Queues, partner: NDArray[np.int32], person: int) -> int:
    while queues.start[person] < queues.end[person]:
        candidate = queues.candidates[queues.start[person]]
        if partner[candidate] == FREE:
            return candidate
        queues.start[person] += 1
    return NOBODY if queues.complete[person] else _RUN_OUT


@hot
def _settle(
    queues: _Queues,
    partner: NDArray[np.int32],
    free: NDArray[np.int32],
    stack: NDArray[np.int32],
    stuck: NDArray[np.bool_],
) -> int:
    """Follow best-free-candidate links and match those who point at each other.

    The pairs along a chain only get better, so it never returns to an earlier person. It is stuck
    when it reaches a list that has run out. Gives the owner of the first such list.
    """
    blocker = NOBODY
    for start in free:
        if partner[start] != FREE or stuck[start]:
            continue
        stack[0], depth = start, 1
        while depth:
            person = stack[depth - 1]
            best = _best_free(queues, partner, person)
            if best == NOBODY:
                partner[person] = NOBODY
                depth -= 1
            elif best == _RUN_OUT or stuck[best]:
                blocker = person if blocker == NOBODY else blocker
                for link in stack[:depth]:
                    stuck[link] = True
                depth = 0
            elif depth > 1 and best == stack[depth - 2]:
                partner[person], partner[best] = best, person
                depth -= 2
            else:
                stack[depth] = best
                depth += 1
    for person in free:  # a stuck person's candidate may have been taken since
        _best_free(queues, partner, person)
    return blocker
