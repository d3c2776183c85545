"""Who lists whom, checked, whatever file it came from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import quoted
from tigermatch.intake import limits
from tigermatch.intake.names import Names
from tigermatch.kernels.jit import hot

Blame = Callable[[int, str], Exception]  # the error for a fault in the k-th listing


@dataclass(frozen=True)
class Listings:
    """Person i lists `other[start[i]:start[i + 1]]`, best first. Equal ranks are a tie."""

    names: Names
    start: NDArray[np.int64]
    other: NDArray[np.int32]
    rank: NDArray[np.float32]
    scores: NDArray[np.float64] | None = None  # of each listing, if they came from scored pairs

    def owners(self) -> NDArray[np.int32]:
        return np.arange(len(self.start) - 1, dtype=np.int32).repeat(np.diff(self.start))

    def checked(self, blame: Blame) -> "Listings":
        if (lengths := np.diff(self.start)).max(initial=0) > limits.LIST.most:
            fault = limits.LIST.error("this list")
            raise blame(int(self.start[lengths.argmax()]), str(fault))
        seen_by = np.full(len(self.start), -1, np.int32)
        if (entry := _first_fault(self.start, self.other, seen_by)) < 0:
            return self
        owner, other = np.searchsorted(self.start, entry, "right") - 1, self.other[entry]
        one, two = (quoted(self.names.ids[int(person)]) for person in (owner, other))
        if owner == other:
            raise blame(entry, f"{one} lists themselves. Remove that entry.")
        raise blame(entry, f"{one} lists {two} twice. Keep one of the two.")


def ranked(
    names: Names,
    owner: NDArray[np.int32],
    other: NDArray[np.int32],
    rank: NDArray[np.integer],
    blame: Blame,
) -> Listings:
    """From listings in any order."""
    start, order = in_order(len(names.ids), owner, rank)
    listings = Listings(names, start, other[order], rank[order].astype(np.float32))
    return listings.checked(lambda entry, fault: blame(int(order[entry]), fault))


def in_order(
    people: int, owner: NDArray[np.integer], rank: NDArray[np.number]
) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Where each person's list starts, and the order that puts listings into their lists."""
    start = np.append(0, np.bincount(owner, minlength=people).cumsum())
    if not np.can_cast(rank.dtype, np.int32):
        rank = np.unique(rank, return_inverse=True)[1]
    by_rank = _stable_order(rank)
    return start, by_rank[_stable_order(owner[by_rank])]


def _stable_order(keys: NDArray[np.number]) -> NDArray[np.intp]:
    """Of 32-bit keys. Sorting each with its place beside it is far quicker than argsort."""
    joined = keys.astype(np.int64) << 32 | np.arange(len(keys))
    joined.sort()
    return joined & 0xFFFFFFFF


@hot
def _first_fault(
    start: NDArray[np.int64], other: NDArray[np.int32], seen_by: NDArray[np.int32]
) -> int:
    for person in range(len(start) - 1):
        seen_by[person] = person
        for entry in range(start[person], start[person + 1]):
            if seen_by[other[entry]] == person:
                return entry
            seen_by[other[entry]] = person
    return -1
