"""The proposal phase: deferred acceptance, Irving's first phase, and the reduction of lists.

People propose down their lists while they have room. Whoever holds as many proposals as they have
places strikes off everyone worse, since no stable matching can give them those. With one side
proposing, the proposals left standing are that side's best stable matching (Gale and Shapley 1962).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, inline
from tigermatch.matching.preferences import Entries, Preferences


class PreferenceTable(NamedTuple):
    """What is left of the lists: the pairs that neither of their people has struck off."""

    last: NDArray[np.int64]  # each person has struck off every entry after this one
    held: NDArray[np.bool_]  # by entry: its owner holds a proposal from the person listed


class _State(NamedTuple):
    next: NDArray[np.int64]  # the first entry to which a person has not proposed
    to_make: NDArray[np.int32]  # proposals that a person may still make
    to_hold: NDArray[np.int32]  # places without a proposal; negative while a tie overfills them
    waiting: NDArray[np.bool_]
    stack: NDArray[np.int32]


def deferred_acceptance(lists: Preferences, proposing: NDArray[np.bool_]) -> Entries:
    """The stable matching that is best for all who propose, once the seed has broken ties."""
    return np.flatnonzero(proposal_phase(lists, proposing).held)


def reduced_pairs(lists: Preferences) -> Entries:
    """Pairs whose lists alone have the same weakly stable matchings as the whole lists."""
    table = proposal_phase(lists, np.ones(lists.people, bool), keep_ties=True)
    kept = np.zeros(len(lists.other), bool)
    _mark_pairs(lists, table, kept)
    return np.flatnonzero(kept)


def proposal_phase(
    lists: Preferences, proposing: NDArray[np.bool_], keep_ties: bool = False
) -> PreferenceTable:
    """With `keep_ties`, a person proposes to a tie only when they have room for all of it."""
    last = np.where(lists.capacity > 0, lists.start[1:], lists.start[:-1]) - 1
    table = PreferenceTable(last, np.zeros(len(lists.other), bool))
    to_make = np.where(proposing, lists.capacity, 0).astype(np.int32)
    everyone = np.arange(lists.people, dtype=np.int32)
    state = _State(lists.start[:-1].copy(), to_make, lists.capacity.copy(), everyone >= 0, everyone)
    _propose(lists, table, state, keep_ties)
    return table


@inline
def alive(lists: Preferences, table: PreferenceTable, entry: int) -> bool:
    """Whether the person listed still lists the entry's owner."""
    return 0 <= lists.mirror[entry] <= table.last[lists.other[entry]]


@hot
def _propose(lists: Preferences, table: PreferenceTable, state: _State, keep_ties: bool) -> None:
    depth = len(state.stack)
    while depth:
        depth -= 1
        person = state.stack[depth]
        state.waiting[person] = False
        while state.to_make[person] and state.next[person] <= table.last[person]:
            head = end = state.next[person]
            wanted = 0
            while end == head or (
                keep_ties and end <= table.last[person] and lists.merit[end] == lists.merit[head]
            ):
                wanted += alive(lists, table, end)
                end += 1
            if wanted > state.to_make[person]:
                break
            state.next[person] = end
            for entry in range(head, end):
                if alive(lists, table, entry):
                    receiver = lists.other[entry]
                    table.held[lists.mirror[entry]] = True
                    state.to_make[person] -= 1
                    state.to_hold[receiver] -= 1
                    depth = _strike_off(lists, table, state, receiver, keep_ties, depth)


@inline
def _strike_off(
    lists: Preferences,
    table: PreferenceTable,
    state: _State,
    person: int,
    keep_ties: bool,
    depth: int,
) -> int:
    """Drop the end of a list while better proposals fill every place. Gives the stack's depth."""
    while state.to_hold[person] <= 0:
        last = head = table.last[person]
        proposals = int(table.held[last])
        while (
            keep_ties and head > lists.start[person] and lists.merit[head - 1] == lists.merit[last]
        ):
            head -= 1
            proposals += table.held[head]
        if state.to_hold[person] + proposals > 0:
            break
        state.to_hold[person] += proposals
        table.last[person] = head - 1
        for entry in range(head, last + 1):
            if table.held[entry] or keep_ties:  # a tie that has shrunk may now fit
                refused = lists.other[entry]
                state.to_make[refused] += table.held[entry]
                table.held[entry] = False
                if not state.waiting[refused]:
                    state.waiting[refused], state.stack[depth] = True, refused
                    depth += 1
    return depth


@hot
def _mark_pairs(lists: Preferences, table: PreferenceTable, kept: NDArray[np.bool_]) -> None:
    for person in range(len(table.last)):
        for entry in range(lists.start[person], table.last[person] + 1):
            kept[entry] = lists.mirror[entry] > entry and alive(lists, table, entry)
