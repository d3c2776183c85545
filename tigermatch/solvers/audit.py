"""Counts blocking pairs by a sweep of its own, which knows nothing of how a matching was made."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.engine import Engine
from tigermatch.sweep.driver import sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import CountAbove

ALL_PAIRS_UP_TO = 200_000
SAMPLE = 20_000


def count_blocking_pairs(
    engine: Engine, pool: Pool, have: NDArray[np.floating]
) -> tuple[int, Literal["all pairs", "sample"]]:
    """The eligible pairs whose score is above what both people `have` (NaN when single).

    In a large cohort, only the pairs that hold one of a random sample of people are checked.
    """
    everyone = len(pool) <= ALL_PAIRS_UP_TO
    people = np.argsort(pool.keys).astype(np.int32)
    sample, others = np.split(people, [len(pool) if everyone else SAMPLE])
    within, across = CountAbove(pool, have), CountAbove(pool, have)
    sweep(engine, pool, sample, None, within)
    if len(others):
        sweep(engine, pool, sample, others, across)
    count = int(within.counts.sum() // 2 + across.counts.sum())
    return count, "all pairs" if everyone else "sample"
