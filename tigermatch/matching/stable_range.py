"""Cuts strict roommates lists down to each person's range of stable partners.

The proposal phase does as much for two sides. In one population it leaves many pairs that no
stable matching holds, and they make the programme's relaxation fractional and slow.
"""

import numpy as np
from numpy.typing import NDArray

from tigermatch.matching.preferences import Entries, Preferences
from tigermatch.matching.proposals import reduced_pairs
from tigermatch.matching.roommates import stable_roommates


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
