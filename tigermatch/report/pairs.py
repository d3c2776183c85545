"""The pairs that the outputs speak of: the matched ones, and others to compare them with."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted
from tigermatch.results import Matching
from tigermatch.sweep.pool import Pool

Ends = tuple[NDArray[np.int32], NDArray[np.int32]]
RANDOM_PAIRS = 200_000


def matched_pairs(ids: pd.Index, matching: Matching) -> Ends:
    """The two people of each row of `matching.pairs`."""
    if not isinstance(matching, Matching):
        raise InputError("Expected a Matching. Give what tigermatch.match(...) returned.")
    named = pd.Index(pd.concat([matching.pairs["a"], matching.pairs["b"]]))
    people = ids.get_indexer(named).astype(np.int32)
    if (people < 0).any():
        raise InputError(
            f"The matching names {quoted(named[people.argmin()])}, who is not in the cohort. "
            "Give the cohort that was matched."
        )
    a, b = people.reshape(2, -1)
    return a, b


def random_pairs(pool: Pool) -> tuple[Ends, bool]:
    """All pairs, eligible or not, or a uniform sample of them; and whether it is a sample."""
    people, n = pool.shuffled(pool.everyone()), len(pool)
    if sampled := n * (n - 1) // 2 > RANDOM_PAIRS:
        first, step = np.random.default_rng(0).integers([0, 1], n, (RANDOM_PAIRS, 2)).T
        second = (first + step) % n
    else:
        first, second = np.triu_indices(n, 1)
    return (people[first], people[second]), sampled
