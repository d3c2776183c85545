"""`recommend` and `score_matrix`."""

from typing import Any

import numpy as np
import pandas as pd

from tigermatch.api.options import must_fit, prepare
from tigermatch.cohort import Cohort
from tigermatch.errors import InputError
from tigermatch.report.tables import lists_table
from tigermatch.runtime.engine import Engine, start_engine
from tigermatch.sweep.driver import all_scores, best_candidates
from tigermatch.sweep.pool import Pool

_BYTES_A_RECOMMENDATION = 100


def recommend(cohort: Cohort, k: int = 10, **options: Any) -> pd.DataFrame:
    """Each person's best `k` eligible candidates: id, rank, candidate, score. See `match`."""
    where, pool = prepare(cohort, options)
    with start_engine(**where) as engine:
        return run_recommend(engine, cohort, pool, k)[0]


def score_matrix(cohort: Cohort, **options: Any) -> pd.DataFrame:
    """Every pair's score by id, eligible or not; NaN where it has none. See `match`."""
    must_fit(8 * len(cohort) ** 2, f"The scores of {len(cohort):,} people", "Use `recommend`.")
    where, pool = prepare(cohort, options)
    with start_engine(**where) as engine:
        return pd.DataFrame(all_scores(engine, pool), cohort.ids, cohort.ids, copy=False)


def run_recommend(engine: Engine, cohort: Cohort, pool: Pool, k: int) -> tuple[pd.DataFrame, Any]:
    """The recommendations, and the people who have none."""
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k is {k}. Ask for a whole number of candidates, 1 at least.")
    size = _BYTES_A_RECOMMENDATION * len(pool) * min(k, len(pool))
    must_fit(size, f"{k:,} candidates each for {len(pool):,} people", "Ask for fewer.")
    with engine.stage("recommend"):
        lists = best_candidates(engine, pool, pool.everyone(), None, k)
    return lists_table(cohort.ids, lists), lists.owner[lists.length == 0]
