"""A matching that the user made, to be audited."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake.names import Names
from tigermatch.intake.pairs import PairsSource, read_ends, within_cohort
from tigermatch.kernels.pair_codes import pair_codes


def read_matching(
    source: PairsSource, names: Names, capacity: NDArray[np.int32], encoding: str | None = None
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """From a table of two names a row, from pairs, or from a mapping to each one's partners.

    A pair may be given in both orders, and a row with one name is a person left single.
    """
    ends = read_ends(source, names, encoding, "the matching", titled=True)
    pairs = within_cohort(np.stack([names.in_column(end, blanks=True) for end in ends], axis=1))
    place, pairs = ends[0].source, pairs[np.unique(pair_codes(*pairs.T), return_index=True)[1]]
    a, b = pairs.min(axis=1), pairs.max(axis=1)
    if (a == b).any():
        name = quoted(names.ids[a[a == b][0]])
        raise InputError(f"{place}: {name} is paired with themselves. Remove that pair.")
    partners = np.bincount(pairs.ravel(), minlength=len(capacity))
    if len(over := np.flatnonzero(partners > capacity)):
        theirs = listed(names.ids[np.append(b[a == over[0]], a[b == over[0]])])
        raise InputError(
            f"{place}: {quoted(names.ids[over[0]])} has a capacity of {capacity[over[0]]}, but is "
            f"paired with {theirs}. Remove a pair."
        )
    return a, b
