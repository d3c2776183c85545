"""Lists for those who gave none: their group's list, or else one that accepts anyone."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.loads import GroupLimits
from tigermatch.data.own_lists import Listings, in_order
from tigermatch.errors import Faults, InputError, add_each, quoted


def lone_choosers(listings: Listings, people: int) -> NDArray[np.bool_] | None:
    """Those who have a list, if nobody whom they choose has one of their own."""
    has_list = np.diff(listings.start) > 0
    has_list[people:] = False  # these are groups
    if has_list.all() or not has_list.any():
        return None
    chosen = listings.other[: listings.start[people]]
    return None if has_list[chosen].any() else has_list[:people]


def surely_two_sides(listings: Listings, choosers: NDArray[np.bool_]) -> bool:
    """Whether several choose among several. Otherwise an empty list may really mean "nobody"."""
    chosen = len(np.unique(listings.other))
    return 1 < min(int(choosers.sum()), chosen) < len(listings.other)


def completed(
    listings: Listings, names: Names, groups: GroupLimits | None, anyone: bool
) -> Listings:
    """Give each person without a list one of those who chose them, and drop the groups' lists.

    It holds those whom their group lists, at the group's ranks. If the group has no list and
    `anyone` is set, it holds them all at rank 0.
    """
    everyone, people = len(listings.start) - 1, len(names.ids)
    has_list, end = np.diff(listings.start) > 0, listings.start[people]
    owners, other, rank = listings.owners(), listings.other, listings.rank
    unanswered = np.flatnonzero(~has_list[other[:end]] & (other[:end] < people))
    member, chooser = other[unanswered], owners[unanswered]
    theirs = np.full(len(member), 0 if anyone else np.nan, np.float32)
    if groups and end < len(other):
        places = np.array([listings.names.find(name) for name in groups.names.tolist()])
        lists = np.append(np.where((places >= people) & has_list[places], places, -1), -1)
        group = lists[groups.of[member]]
        codes = owners[end:].astype(np.int64) * everyone + other[end:]
        order, wanted = codes.argsort(), group * everyone + chooser
        entry = order[np.searchsorted(codes, wanted, sorter=order).clip(max=len(codes) - 1)]
        ranked = np.where(codes[entry] == wanted, rank[end:][entry], np.nan)
        theirs = np.where(group >= 0, ranked, theirs)
    kept = ~np.isnan(theirs)
    own = np.flatnonzero(other[:end] < people)
    owners, other = np.append(owners[own], member[kept]), np.append(other[own], chooser[kept])
    rank = np.append(rank[own], theirs[kept]).astype(np.float32)
    start, order = in_order(people, owners, rank.astype(np.int32))
    return Listings(names, start, other[order], rank[order])


def refuse_chosen_groups(listings: Listings, people: int, source: str, faults: Faults) -> None:
    owners, ids = listings.owners(), listings.names.ids

    def error(entry: int) -> InputError:
        owner, group = quoted(ids[owners[entry]]), quoted(ids[listings.other[entry]])
        return InputError(
            f"{source}: {owner} lists {group}, which is a group. List its members in its place."
        )

    add_each(faults, np.flatnonzero(listings.other >= people), error)
