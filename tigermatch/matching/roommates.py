"""Stable roommates (Irving 1985), carried on to a stable partition (Tan 1991).

After the proposal phase, x is first on y's list exactly when y is last on x's. Eliminating
rotations shortens the lists until each holds one person, or its owner stands in an odd cycle in
which everyone would rather have the next. A stable matching exists when there is no such cycle.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, inline
from tigermatch.matching.preferences import Entries, Preferences
from tigermatch.matching.proposals import PreferenceTable, alive, proposal_phase, reduced_pairs


class Partition(NamedTuple):
    pairs: Entries  # stable among all but the first person of each odd cycle
    odd_cycles: list[NDArray[np.int32]]


class _RotationSearch(NamedTuple):
    first: NDArray[np.int64]  # nobody before this entry is left on a person's list
    second: NDArray[np.int64]  # nor between `first` and this one
    path: NDArray[np.int32]
    step: NDArray[np.int32]  # a person's place on the path, or -1
    in_odd_cycle: NDArray[np.bool_]


def stable_roommates(lists: Preferences, keys: NDArray[np.uint64]) -> Partition:
    """For capacities of 0 and 1, once the seed has broken ties."""
    n = lists.people
    table = proposal_phase(lists, np.ones(n, bool))
    first = lists.start[:-1].copy()
    search = _RotationSearch(
        first, first + 1, np.empty(n, np.int32), np.full(n, -1, np.int32), np.zeros(n, bool)
    )
    _second_phase(lists, table, search)
    settled = first[(first <= table.last) & ~search.in_odd_cycle]
    pairs, cycles = [settled[lists.mirror[settled] > settled]], []
    for cycle in _cycles(lists, search):
        remaining = np.array([_remaining_entries(lists, table, person) for person in cycle])
        left_out = np.lexsort((keys[cycle], remaining))[0]
        cycles.append(np.roll(cycle, -left_out))
        pairs.append(first[cycles[-1][1::2]])
    return Partition(np.concatenate(pairs), sorted(cycles, key=lambda cycle: keys[cycle[0]]))


def _cycles(lists: Preferences, search: _RotationSearch) -> list[NDArray[np.int32]]:
    unseen, cycles = set(np.flatnonzero(search.in_odd_cycle).tolist()), []
    while unseen:
        cycle = [unseen.pop()]
        while (person := int(lists.other[search.first[cycle[-1]]])) != cycle[0]:
            cycle.append(person)
            unseen.remove(person)
        cycles.append(np.array(cycle, np.int32))
    return cycles


@hot
def _remaining_entries(lists: Preferences, table: PreferenceTable, person: int) -> int:
    """How many still list this person: about how many pairs block if this person is left out."""
    count = 0
    for entry in range(lists.start[person], lists.start[person + 1]):
        count += alive(lists, table, entry)
    return count


@inline
def _has_second(
    lists: Preferences, table: PreferenceTable, search: _RotationSearch, person: int
) -> bool:
    """Whether two people are left on the list. Moves `first` and `second` past deleted ones."""
    last, first = table.last[person], search.first[person]
    while first <= last and not alive(lists, table, first):
        first += 1
    second = max(search.second[person], first + 1)
    while second <= last and not alive(lists, table, second):
        second += 1
    search.first[person], search.second[person] = first, second
    return second <= last


@hot
def _second_phase(lists: Preferences, table: PreferenceTable, search: _RotationSearch) -> None:
    """Walk from each person to the last choice of their second. A loop in the walk is a rotation.

    The path up to the loop is kept for the next search, which makes the whole phase linear.
    """
    path, step = search.path, search.step
    for origin in range(len(path)):
        while not search.in_odd_cycle[origin] and _has_second(lists, table, search, origin):
            path[0], step[origin], depth = origin, 0, 1
            while depth:
                person = path[depth - 1]
                if not _has_second(lists, table, search, person):
                    step[person] = -1
                    depth -= 1
                    continue
                rival = lists.other[table.last[lists.other[search.second[person]]]]
                if step[rival] < 0:
                    path[depth], step[rival] = rival, depth
                    depth += 1
                else:
                    rotation, depth = path[step[rival] : depth], step[rival]
                    _eliminate_rotation(lists, table, search, rotation)


@inline
def _eliminate_rotation(
    lists: Preferences, table: PreferenceTable, search: _RotationSearch, rotation: NDArray[np.int32]
) -> None:
    """Move everyone on to their second choice, unless that would empty their lists."""
    odd = search.step[lists.other[search.first[rotation[0]]]] >= search.step[rotation[0]]
    for person in rotation:
        odd &= search.second[person] == table.last[person]
    for person in rotation:
        search.step[person], search.in_odd_cycle[person] = -1, odd
        if not odd:
            entry = search.second[person]
            table.last[lists.other[entry]] = lists.mirror[entry]


# Cuts strict roommates lists down to each person's range of stable partners.
#
# The proposal phase does as much for two sides. In one population it leaves many pairs that no
# stable matching holds, and they make the programme's relaxation fractional and slow.


def within_stable_range(lists: Preferences, pairs: Entries, keys: NDArray[np.uint64]) -> Entries:
    """A subset of `pairs` with the same stable matchings. At least one must exist.

    If x can have nobody better than y, then y can have nobody worse than x. To find x's best, cut
    their list above their partner until no stable matching is left that gives them one.
    """
    short, origin = lists.only(pairs)
    partner = _partners(short, keys)
    assert partner is not None
    for person in np.argsort(keys).astype(np.int32):
        while partner[person] >= 0:
            entry = short.find(person[None], partner[person, None])[0]
            if entry == short.start[person]:
                break
            better = _partners(_cut(short, person, entry), keys)
            if better is None or better[person] < 0:
                cut = _cut(short, partner[person], short.mirror[entry] + 1)
                short, kept = cut.only(reduced_pairs(cut))
                origin = origin[kept]
                break
            partner = better
    return origin[short.pairs()]


def _cut(lists: Preferences, person: int, entry: int) -> Preferences:
    """Without this person's list from `entry` on."""
    mirror, gone = lists.mirror.copy(), slice(entry, lists.start[person + 1])
    mirror[lists.mirror[gone]] = mirror[gone] = -1
    return lists._replace(mirror=mirror)


def _partners(lists: Preferences, keys: NDArray[np.uint64]) -> NDArray[np.int32] | None:
    pairs, odd_cycles = stable_roommates(lists, keys)
    partner, (a, b) = np.full(lists.people, -1, np.int32), lists.ends(pairs)
    partner[a], partner[b] = b, a
    return None if odd_cycles else partner
