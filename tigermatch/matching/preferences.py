"""Preference lists as arrays: what the stable solvers and the audit of lists work on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, kernel
from tigermatch.kernels.order import tie

Entries = NDArray[np.integer]  # pairs, each as an index into `Preferences.other`


class Preferences(NamedTuple):
    """Person i's list is the entries `start[i]` to `start[i + 1]`, best first.

    Entries of equal `merit` are a tie, and stand in the order in which the seed breaks it.
    """

    start: NDArray[np.int64]
    other: NDArray[np.int32]
    merit: NDArray[np.float32]
    mirror: NDArray[np.int32]  # the same pair in the other's list; -1 for a one-sided listing
    capacity: NDArray[np.int32]

    @property
    def people(self) -> int:
        return len(self.capacity)

    def ends(self, entries: Entries) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The owner of each entry, and the person whom it lists."""
        return self.other[self.mirror[entries]], self.other[entries]

    def pairs(self) -> Entries:
        """Every pair who list each other, once."""
        return np.flatnonzero(self.mirror > np.arange(len(self.mirror), dtype=np.int32))

    def only(self, pairs: Entries) -> tuple["Preferences", Entries]:
        """Lists of these pairs alone, and where each of their entries came from."""
        kept = np.sort(np.append(pairs, self.mirror[pairs]))
        start, mirror = kept.searchsorted(self.start), kept.searchsorted(self.mirror[kept])
        shorter = start, self.other[kept], self.merit[kept], mirror.astype(np.int32)
        return Preferences(*shorter, self.capacity), kept

    def find(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.int64]:
        """The entry of each b in its a's list, or -1."""
        entries = np.full(len(a), -1)
        _find(self, a, b, np.argsort(a), np.full(self.people, -1), entries)
        return entries


def linked(
    start: NDArray[np.int64],
    other: NDArray[np.int32],
    merit: NDArray[np.float32],
    keys: NDArray[np.uint64],
    capacity: NDArray[np.int32] | None = None,
) -> Preferences:
    """Preferences from lists that are in order of merit. Ties are put in order in place."""
    if (merit[1:] == merit[:-1]).any():
        break_ties(start, other, merit, keys, keys)
    capacity = np.ones(len(keys), np.int32) if capacity is None else capacity
    return Preferences(start, other, merit, _mirrors(start, other), capacity)


@hot
def has_ties(lists: Preferences) -> bool:
    """Whether anyone is indifferent between two people who both list them."""
    for person in range(len(lists.capacity)):
        before = np.nan
        for entry in range(lists.start[person], lists.start[person + 1]):
            if lists.mirror[entry] >= 0:
                if lists.merit[entry] == before:
                    return True
                before = lists.merit[entry]
    return False


@kernel
def break_ties(
    start: NDArray[np.int64],
    other: NDArray[np.int32],
    merit: NDArray[np.float32],
    owner_keys: NDArray[np.uint64],
    keys: NDArray[np.uint64],
) -> None:
    """Order each tie as the sweep orders pairs of equal score, so that all solvers agree."""
    for person in range(len(owner_keys)):
        head = start[person]
        for end in range(head + 1, start[person + 1] + 1):
            if end < start[person + 1] and merit[end] == merit[head]:
                continue
            if end - head > 1:
                tied, lots = other[head:end].copy(), np.empty(end - head, np.uint64)
                for k in range(end - head):
                    lots[k] = ~tie(owner_keys[person], keys[tied[k]])
                for k, place in enumerate(np.argsort(lots)):
                    other[head + k] = tied[place]
            head = end


@kernel
def _mirrors(start: NDArray[np.int64], other: NDArray[np.int32]) -> NDArray[np.int32]:
    """For each entry, the index of the same pair in the other person's list, or -1.

    A counting sort groups the entries by the person listed. Each person then looks up their own
    entry for everyone who lists them.
    """
    people = len(start) - 1
    group_start = np.zeros(people + 2, np.int64)
    for listed in other:
        group_start[listed + 2] += 1
    for person in range(people):
        group_start[person + 2] += group_start[person + 1]
    listers, mirror = np.empty(len(other), np.int32), np.empty(len(other), np.int32)
    for person in range(people):
        for entry in range(start[person], start[person + 1]):
            mirror[entry] = group_start[other[entry] + 1]
            listers[mirror[entry]] = person
            group_start[other[entry] + 1] += 1
    entry_of = np.full(people, -1, np.int32)
    for person in range(people):
        for entry in range(start[person], start[person + 1]):
            entry_of[other[entry]] = entry
        for slot in range(group_start[person], group_start[person + 1]):
            own_entry = entry_of[listers[slot]]
            listers[slot] = own_entry if own_entry >= start[person] else -1
    for entry in range(len(other)):
        mirror[entry] = listers[mirror[entry]]
    return mirror


@hot
def _find(
    lists: Preferences,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    by_owner: NDArray[np.intp],
    entry_of: NDArray[np.int64],
    entries: NDArray[np.int64],
) -> None:
    """Each list is read once, however many partners its owner has, and no further than needed."""
    unread = 0
    for k in by_owner:
        first, end = lists.start[a[k]], lists.start[a[k] + 1]
        unread = max(unread, first)
        while entry_of[b[k]] < first and unread < end:
            entry_of[lists.other[unread]] = unread
            unread += 1
        if entry_of[b[k]] >= first:
            entries[k] = entry_of[b[k]]
