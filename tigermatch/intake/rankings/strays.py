"""Where the items are not given, a misspelt one becomes an item of its own. This points to it."""

import itertools
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import listed
from tigermatch.intake.rankings.lists import LEFT_OUT, Places
from tigermatch.intake.text import fold
from tigermatch.runtime.progress import note

_MOSTLY = 0.6
_ALIKE = 0.75  # of their letters


def flag_strays(items: Sequence[str], places: Places, row_name: Callable[[int], str]) -> None:
    if not places.size or places.max() < LEFT_OUT:
        return
    held = np.ascontiguousarray((places != LEFT_OUT).T)
    holders = np.count_nonzero(held, axis=1)
    stray = _outsiders(held, holders) | _respelt(items, held, holders)
    if stray.any():
        note(
            f"{row_name(int(held[stray].any(axis=0).argmax()))}: check the spelling of "
            f"{listed(itertools.compress(items, stray))}, here and below. Each spelling "
            "counts as an item of its own, unless you name the `items`."
        )


def _outsiders(held: NDArray[np.bool_], holders: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Where most people rank the same items, the others; where most rank most, the rarest."""
    listers = np.count_nonzero(held.any(axis=0))
    usual = 2 * holders > listers
    if np.count_nonzero(held[usual].all(axis=0) & ~held[~usual].any(axis=0)) > _MOSTLY * listers:
        return ~usual
    return (holders <= 2 + listers // 1000) & (np.median(holders) > max(5, listers / 2))


def _respelt(
    items: Sequence[str], held: NDArray[np.bool_], holders: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Spelt nearly as an item that is no rarer, and never in one list with it."""
    names, bits = [fold(item)[:100] for item in items], np.packbits(held, axis=1)
    numbers = [re.findall(r"\d+", name) for name in names]  # Room 11 is no slip for Room 12
    found = np.zeros(len(items), bool)
    for k, name in enumerate(names):
        others = [
            names[j]
            for j in np.flatnonzero(holders >= holders[k])
            if numbers[j] == numbers[k] and not (bits[j] & bits[k]).any()
        ]
        found[k] = sorted(name) in map(sorted, others) or bool(
            get_close_matches(name, others, 1, _ALIKE)
        )
    return found
