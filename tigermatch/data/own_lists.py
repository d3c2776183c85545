"""A user's own preference lists or scored pairs, as arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data import limits
from tigermatch.data.ids import Names
from tigermatch.data.loads import Loads
from tigermatch.errors import Faults, InputError, add_each, listed, quoted
from tigermatch.kernels.indices import positions
from tigermatch.kernels.jit import hot
from tigermatch.runtime.memory import must_fit
from tigermatch.runtime.progress import note

Blame = Callable[[int, str], InputError]  # the error for a fault in the k-th listing
_BYTES_A_SORTED_PAIR = 160  # at the peak
NUMBERED_ALIKE = " If two sides share their numbers, give them different names, such as s1 and p1."


@dataclass(frozen=True)
class Listings:
    """Person i lists `other[start[i]:start[i + 1]]`, best first. Equal ranks are a tie.

    Someone who has no list of their own, and accepts anyone, gives everyone the rank 0.
    """

    names: Names
    start: NDArray[np.int64]
    other: NDArray[np.int32]
    rank: NDArray[np.float32]

    @property
    def scores(self) -> NDArray[np.float64] | None:
        """Of each listing, if they came from scored pairs."""
        return None

    @property
    def directed(self) -> bool:
        """Whether a score is its owner's alone, and not the pair's."""
        return False

    def owners(self) -> NDArray[np.int32]:
        return np.arange(len(self.start) - 1, dtype=np.int32).repeat(np.diff(self.start))

    def ranks_anyone(self) -> NDArray[np.bool_]:
        """Who has a list that does more than accept anyone."""
        return np.bincount(self.owners()[self.rank > 0], minlength=len(self.start) - 1) > 0

    def checked(self, blame: Blame, source: str, faults: Faults) -> "Listings":
        """Nobody may list themselves. Someone who is listed twice keeps the better place."""
        if (lengths := np.diff(self.start)).max(initial=0) > limits.LIST.most:
            fault = limits.LIST.error("this list")
            raise blame(int(self.start[lengths.argmax()]), str(fault))
        if _first_fault(self.start, self.other, np.full(len(self.start), -1, np.int32)) < 0:
            return self
        owner, ids = self.owners(), self.names.ids

        def lists_themselves(entry: int) -> InputError:
            name = ids[int(owner[entry])]
            mend = NUMBERED_ALIKE if str(name).isdigit() else ""
            return blame(entry, f"{quoted(name)} lists themselves. Remove that entry.{mend}")

        add_each(faults, np.flatnonzero(owner == self.other), lists_themselves)
        again = pd.Index(owner.astype(np.int64) << 32 | self.other).duplicated()
        if again.any():
            who = listed(ids[np.unique(owner[again])])
            note(f"{source}: a choice stands twice in the list of {who}. The better place counts.")
        return self._without(again, owner)

    def _without(self, dropped: NDArray[np.bool_], owner: NDArray[np.int32]) -> "Listings":
        """Later choices move up into a place that falls empty."""
        opens = (np.diff(owner, prepend=-1) != 0) | (np.diff(self.rank, prepend=0) != 0)
        place = opens.cumsum() - 1
        emptied = (np.bincount(place, weights=~dropped) == 0).cumsum()[place]
        rank = (self.rank - (emptied - emptied[self.start[owner]])).astype(np.float32)
        start = np.append(0, np.cumsum(~dropped))[self.start]
        return Listings(self.names, start, self.other[~dropped], rank[~dropped])


class ScoredListings(Listings):
    """Distinct pairs with a score each. Everyone lists their pairs, highest score first.

    Most solvers of scores need no lists, and sorting would take longer than they do. So the lists
    are made when they are first asked for. Unless `directed`, a pair is on both of its people's.
    """

    def __init__(
        self,
        names: Names,
        a: NDArray[np.int32],
        b: NDArray[np.int32],
        score: NDArray[np.float64],
        directed: bool,
    ) -> None:
        object.__setattr__(self, "names", names)
        self.a, self.b, self.score, self._directed = positions(a), positions(b), score, directed

    def negated(self) -> "ScoredListings":
        return ScoredListings(self.names, self.a, self.b, -self.score, self._directed)

    @cached_property
    def _sorted(self) -> tuple[Listings, NDArray[np.float64]]:
        owner, other, score = self.a, self.b, self.score
        mend = "Give fewer pairs, or use the solver max-weight."
        must_fit(_BYTES_A_SORTED_PAIR * len(score), f"The lists of {len(score):,} scores", mend)
        if not self._directed:
            owner, other, score = (
                np.append(owner, other),
                np.append(other, owner),
                np.tile(score, 2),
            )
        start, order = in_order(len(self.names.ids), owner, -score)
        limits.LIST.check(int(np.diff(start).max(initial=0)), "scores")
        score = score[order]
        steps = np.cumsum(np.diff(score, prepend=0) != 0)
        rank = steps - steps[start[owner[order]]] + 1
        return Listings(self.names, start, other[order], rank.astype(np.float32)), score

    start = property(lambda self: self._sorted[0].start)
    other = property(lambda self: self._sorted[0].other)
    rank = property(lambda self: self._sorted[0].rank)
    scores = property(lambda self: self._sorted[1])
    directed = property(lambda self: self._directed)


def places_in_lists(start: NDArray[np.int64]) -> NDArray[np.float32]:
    """The rank of each entry, for lists without ties."""
    rank = np.empty(start[-1], np.float32)
    _number(start, rank)
    return rank


@hot
def _number(start: NDArray[np.int64], rank: NDArray[np.float32]) -> None:
    for person in range(len(start) - 1):
        own = rank[start[person] : start[person + 1]]
        for place in range(len(own)):
            own[place] = np.int32(place + 1)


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


# The first entry that repeats an earlier one of its list or names the list's owner, or -1.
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


def as_texts(ids: pd.Index) -> pd.Index:
    if isinstance(ids.dtype, pd.StringDtype):
        return ids
    return pd.Index(list(map(str, ids.tolist())), dtype=object)


class MarketInput(NamedTuple):
    listings: Listings
    loads: Loads
    proposing: NDArray[np.bool_] | None  # none for one population
    source: str  # as messages name it
    minimize: bool = False  # whether the scores are distances or costs, of which less is better

    def id_texts(self) -> pd.Index:
        """Everyone's name as text. From Python, a name may be a number or a tuple."""
        return as_texts(self.listings.names.ids)

    def swapped(self) -> "MarketInput":
        """With the other side proposing."""
        if self.proposing is None:
            raise InputError("There are no receivers in one population. Name the proposers.")
        return self._replace(proposing=~self.proposing)
