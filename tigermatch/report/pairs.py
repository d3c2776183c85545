"""Random pairs, with which the outputs compare the matched ones."""

import numpy as np

from tigermatch.data.results import Ends
from tigermatch.sweep.pool import Pool

RANDOM_PAIRS = 200_000


def random_pairs(pool: Pool) -> tuple[Ends, bool]:
    """All pairs, eligible or not, or a uniform sample of them; and whether it is a sample."""
    people, n = pool.shuffled(pool.everyone()), len(pool)
    if sampled := n * (n - 1) // 2 > RANDOM_PAIRS:
        first, step = np.random.default_rng(0).integers([0, 1], n, (RANDOM_PAIRS, 2)).T
        second = (first + step) % n
    else:
        first, second = np.triu_indices(n, 1)
    return (people[first], people[second]), sampled
