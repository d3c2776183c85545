"""Lists for those who gave none: their group's list, or else one that accepts anyone."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import Names, folded
from tigermatch.data.loads import GroupLimits
from tigermatch.data.own_lists import Listings, in_order
from tigermatch.errors import Faults, InputError, add_each, listed, quoted
from tigermatch.io.markets.participants import Participants, typed_index
from tigermatch.io.rankings.misspelt import near_misses
from tigermatch.runtime.progress import note

_RARER = 10  # a name that is chosen this many times less often than one like it is a slip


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


def check_spellings(listings: Listings, who: Participants, source: str, faults: Faults) -> None:
    """A name that stands only on lists may be a slip for another. Refuse it if that is likely."""
    ids, people = who.names.ids, len(who.names.ids)
    first, owners = people - who.unconfirmed, listings.owners()
    _refuse_first_names(ids[first:], who.names, first, source)
    times = np.bincount(listings.other, minlength=people)
    listless = np.flatnonzero(np.diff(listings.start)[:people] == 0)
    doubtful = []
    for pair in near_misses([str(name) for name in ids[listless].tolist()]):
        slip, meant = sorted(listless[list(pair)], key=lambda k: (k < first, times[k]))
        choosers = owners[listings.other == slip]
        if slip < first or np.isin(choosers, owners[listings.other == meant]).any():
            continue  # nobody lists one name twice
        if meant < first or times[slip] == 1 < times[meant] or _RARER * times[slip] <= times[meant]:
            fault = (
                f"{source}, the list of {quoted(ids[choosers[0]])}: {quoted(ids[slip])} is an "
                f"unknown name. Did you mean {quoted(ids[meant])}? If they are two, name all who "
                "can be chosen in --people."
            )
            faults.add(InputError(fault))
        else:
            doubtful += [ids[slip], ids[meant]]
    if doubtful:
        note(f"{source}: check the spelling of {listed(doubtful)}. Each counts as another name.")


def _refuse_first_names(chosen: pd.Index, names: Names, others: int, source: str) -> None:
    """If most choices are first names of the `others`, who come first, they are no second side."""
    known = pd.Series(list(names.exact.values()), folded(typed_index(list(names.exact))))
    whole = known.index[known < others]
    starts = whole.str.replace(r"[ .@].*", "", regex=True)
    keys = folded(chosen)
    found = keys.isin(starts) & keys.str.contains(r"[^\d]{2}")
    if 2 * np.count_nonzero(found) > len(chosen):
        meant = whole[int(np.argmax(starts == keys[first := int(found.argmax())]))]
        raise InputError(
            f"{source}: the choice {quoted(chosen[first])} may mean {quoted(meant)}, and most "
            "others are as short. Write names in full or, if they are other people, name them in "
            "--people."
        )
