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
from tigermatch.runtime.engine import Engine
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.pool import Pool

FREE, NOBODY = -1, -2  # in place of a partner: not settled yet, and no candidate left
_RUN_OUT = -3
LIST_LENGTH = 32
_FEWEST_RESCANNED = 256
_RESCANS_A_PERSON = 1.5


class _State(NamedTuple):
    partner: NDArray[np.int32]
    candidates: NDArray[np.int32]  # [person, place], best first
    length: NDArray[np.int32]
    place: NDArray[np.int32]  # everyone before this place on the list is taken

    def renew(self, lists: Lists) -> None:
        self.candidates[lists.owner, : lists.candidate.shape[1]] = lists.candidate
        self.length[lists.owner], self.place[lists.owner] = lists.length, 0


def stable_matching(
    engine: Engine, pool: Pool, k: int = LIST_LENGTH
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Each person's partner (negative for none), and whether they had any eligible candidate."""
    people = pool.everyone()
    lists = best_candidates(engine, pool, people, None, k)
    eligible = lists.length > 0
    partner = np.full(len(pool), FREE, np.int32)
    state = _State(partner, lists.candidate, lists.length, np.zeros(len(pool), np.int32))
    del lists
    free, credit = people, 0.0
    while True:
        before = len(free)
        wanted = np.zeros(len(pool), np.int32)
        _settle(state, free, wanted, np.empty(len(free), np.int32), np.zeros(len(pool), np.bool_))
        free = free[partner[free] == FREE]
        if not len(free):
            return partner, eligible
        # Where everyone wants the same few, new lists for all would settle only those few. So
        # rows are scanned on credit, earned by settling people: O(N) scans on any cohort.
        credit += _RESCANS_A_PERSON * (before - len(free))
        run_out = free[state.place[free] == state.length[free]]
        count = min(len(run_out), max(_FEWEST_RESCANNED, int(credit / 2)))
        if 2 * count >= len(free):
            state.renew(best_candidates(engine, pool, free, None, k))
            credit -= len(free) / 2
        else:
            rows = run_out[np.lexsort((pool.keys[run_out], -wanted[run_out]))[:count]]
            state.renew(best_candidates(engine, pool, rows, free, k))
            credit -= count
        credit = max(credit, 0)


@inline
def _best_free(state: _State, person: int) -> int:
    place, length = state.place[person], state.length[person]
    while place < length and state.partner[state.candidates[person, place]] != FREE:
        place += 1
    state.place[person] = place
    if place < length:
        return state.candidates[person, place]
    return _RUN_OUT if length == state.candidates.shape[1] else NOBODY


@hot
def _settle(
    state: _State,
    free: NDArray[np.int32],
    wanted: NDArray[np.int32],
    stack: NDArray[np.int32],
    stuck: NDArray[np.bool_],
) -> None:
    """Follow best-free-candidate links and match those who point at each other.

    The pairs along a chain only get better, so it never returns to an earlier person. It is stuck
    when it reaches a list that has run out. `wanted` counts the free who have each person listed.
    """
    partner = state.partner
    for start in free:
        if partner[start] != FREE or stuck[start]:
            continue
        stack[0], depth = start, 1
        while depth:
            person = stack[depth - 1]
            best = _best_free(state, person)
            if best == NOBODY:
                partner[person] = NOBODY
                depth -= 1
            elif best == _RUN_OUT or stuck[best]:
                for link in stack[:depth]:
                    stuck[link] = True
                depth = 0
            elif depth > 1 and best == stack[depth - 2]:
                partner[person], partner[best] = best, person
                depth -= 2
            else:
                stack[depth] = best
                depth += 1
    for person in free:
        if partner[person] == FREE:
            for place in range(state.place[person], state.length[person]):
                wanted[state.candidates[person, place]] += 1
