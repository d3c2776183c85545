"""The stable matching under one symmetric score, exact over all pairs in O(N·K) memory.

With one order of pairs there is one stable matching: take pairs from the best down. Two free
people who are each other's best free candidate are such a pair, whatever else happens. The first
free person on a best-K list is its owner's best free candidate, so lists settle pairs until they
run out, and the sweep then makes new ones among those who are left.

Pruned lists give the stable matching of the pairs that were scored. They agree with one another
only when one sweep made them all, so a pruned matching renews all of its lists at a time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import Lists
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import LANES
from tigermatch.rules.exclusions import Exclusions
from tigermatch.runtime.engine import Engine
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.finder import TILE
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.pruning import pruned_candidates
from tigermatch.sweep.recall import stay_exact

_NOBODY, _RUN_OUT = -1, -2  # in place of a candidate: there is none, and the list does not say
LIST_LENGTH = 24
_FEWEST_SCANNED = 256  # people who get new lists at one time
_RECALL_DEPTH = 10  # the target of pruning is for this many of each list, which settle most pairs
_STALLED = 1 / 8  # of the free places: a pruned sweep that fills fewer is the last


class _Queues(NamedTuple):
    """Everyone's list, end to end. A person's candidates who may be free are at start:end."""

    candidates: NDArray[np.int32]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    complete: NDArray[np.bool_]  # whether the list held all of the person's candidates


def stable_matching(
    engine: Engine, pool: Pool, capacity: NDArray[np.int32] | None = None, k: int = LIST_LENGTH
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """The pairs, as [pair, 2], and whether each person had any eligible candidate.

    A person is free until they have as many partners as their `capacity`, by default one.
    """
    n, free, pairs = len(pool), pool.everyone(), np.empty((0, 2), np.int32)
    room = np.ones(n, np.int32) if capacity is None else capacity.copy()
    start, end = np.zeros((2, n), np.int64)
    queues = _Queues(np.empty(0, np.int32), start, end, np.ones(n, bool))
    appeal = None

    def renew(rows: NDArray[np.int32], cols: NDArray[np.int32] | None, length: int = k) -> None:
        nonlocal queues, pool
        both_free = pairs[(room[pairs] > 0).all(axis=1)]
        unmet = pool.with_rules([*pool.rules, Exclusions(both_free)]) if len(both_free) else pool
        if not (lists := pruned_candidates(engine, unmet, rows, cols, length, _RECALL_DEPTH)):
            pool, likely = pool.exact(), 2 * length * (length > k)
            lists = best_candidates(engine, unmet.exact(), rows, cols, length, likely)
        queues = _renewed(queues, lists, free, k)
        queues.complete[rows] = lists.length < length

    renew(free, None)
    eligible = queues.end > queues.start
    while True:
        new = np.empty((len(queues.candidates) // 2, 2), np.int32)
        made, blocker = _settle(queues, room, free, np.empty_like(free), np.zeros(n, bool), new)
        pairs, before, free = np.vstack([pairs, new[:made]]), len(free), free[room[free] > 0]
        if not len(free):
            return pairs, eligible
        run_out = free[queues.start[free] == queues.end[free]]
        # Where everyone wants the same few, new lists for all would settle only those few. So no
        # more rows are scanned than people were just settled: the most wanted, with lists long
        # enough to hold one another. With the `blocker` among them, O(N) scans always suffice.
        allowance = max(_FEWEST_SCANNED, before - len(free))
        if pool.prune:
            if 2 * made < _STALLED * (2 * made + room.sum()):
                stay_exact(engine, f"the {len(free):,} people still free want the same few")
                pool = pool.exact()
            renew(free, None)
        elif 2 * min(allowance, len(run_out)) >= len(free):
            renew(free, None)
        elif allowance >= len(run_out):
            renew(run_out, free)
        else:
            appeal, wanted = _appeal(pool, free) if appeal is None else appeal, np.zeros(n)
            _count_wanted(queues, free, wanted)
            wanted[blocker] = np.inf
            rows = run_out[np.lexsort((-appeal[run_out], -wanted[run_out]))[:allowance]]
            length = max(k, 2 * _FEWEST_SCANNED**2 // allowance)
            renew(rows, free[np.argsort(-appeal[free])], length)


def _appeal(pool: Pool, people: NDArray[np.int32]) -> NDArray[np.float64]:
    """Each person's total score with a few others: a guess at who will be taken first."""
    judges, appeal = pool.shuffled(people)[:LANES], np.zeros(len(pool))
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
def _best_free(queues: _Queues, room: NDArray[np.int32], person: int) -> int:
    while queues.start[person] < queues.end[person]:
        candidate = queues.candidates[queues.start[person]]
        if room[candidate]:
            return candidate
        queues.start[person] += 1
    return _NOBODY if queues.complete[person] else _RUN_OUT


@hot
def _settle(
    queues: _Queues,
    room: NDArray[np.int32],
    free: NDArray[np.int32],
    stack: NDArray[np.int32],
    stuck: NDArray[np.bool_],
    pairs: NDArray[np.int32],
) -> tuple[int, int]:
    """Follow best-free-candidate links and pair those who point at each other.

    The pairs along a chain only get better, so it never returns to an earlier person. It is stuck
    when it reaches a list that has run out. Gives the number of pairs and the first such list.
    """
    made, blocker = 0, _NOBODY
    for first in free:
        depth = 0
        while depth or (room[first] and not stuck[first]):
            stack[0], depth = first, max(depth, 1)
            person = stack[depth - 1]
            best = _best_free(queues, room, person)
            if best == _NOBODY:
                room[person] = 0
                depth -= 1
            elif best == _RUN_OUT or stuck[best]:
                blocker = person if blocker == _NOBODY else blocker
                for link in stack[:depth]:
                    stuck[link] = True
                depth = 0
            elif depth > 1 and best == stack[depth - 2]:
                pairs[made, 0], pairs[made, 1] = person, best
                for partner in pairs[made]:
                    room[partner] -= 1
                    queues.start[partner] += 1
                made, depth = made + 1, depth - 2
            else:
                stack[depth] = best
                depth += 1
    for person in free:  # a stuck person's candidate may have been taken since
        _best_free(queues, room, person)
    return made, blocker
