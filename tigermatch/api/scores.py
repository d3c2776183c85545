"""`recommend` and `score_matrix`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.api.options import must_fit, running, scored_pool
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError
from tigermatch.kernels.heaps import Lists
from tigermatch.report.tables import lists_table, reasons_table
from tigermatch.runtime.engine import Engine
from tigermatch.solvers.reasons import without_candidates
from tigermatch.solvers.tiers import tiers
from tigermatch.sweep.driver import all_scores, best_candidates
from tigermatch.sweep.pool import Pool

_BYTES_A_RECOMMENDATION = 100
_RADII_A_TASK = 1 << 17


def recommend(cohort: Cohort, k: int = 10, *, tiers: bool = False, **options: Any) -> pd.DataFrame:
    """Each person's best `k` eligible candidates: id, rank, candidate, score.

    A model with a radius adds that column and, if asked for `tiers`, a tier from 1.
    For `options` see `match`.
    """
    with running(cohort, options) as (engine, settings):
        return run_recommend(engine, cohort, settings, k, tiers)[0]


def score_matrix(cohort: Cohort, **options: Any) -> pd.DataFrame:
    """Every pair's score by id, eligible or not; NaN where it has none. See `match`."""
    with running(cohort, options) as (engine, settings):
        must_fit(8 * len(cohort) ** 2, f"The scores of {len(cohort):,} people", "Use `recommend`.")
        scores = all_scores(engine, scored_pool(engine, cohort, settings))
    return pd.DataFrame(scores, cohort.ids, cohort.ids, copy=False)


def run_recommend(
    engine: Engine, cohort: Cohort, settings: Scoring, k: int, with_tiers: bool
) -> tuple[pd.DataFrame, Callable[[], pd.DataFrame]]:
    """The recommendations, and a way to find out why some people have none."""
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k is {k}. Ask for a whole number of candidates, 1 at least.")
    if with_tiers and not settings.model_class().has_radius:
        raise InputError("Tiers need a model with a radius. Choose pam, kernel or merged.")
    size = _BYTES_A_RECOMMENDATION * len(cohort) * min(k, len(cohort))
    must_fit(size, f"{k:,} candidates each for {len(cohort):,} people", "Ask for fewer.")
    pool = scored_pool(engine, cohort, settings).for_lists()
    with engine.stage("recommend"):
        lists = best_candidates(engine, pool, pool.everyone(), None, k)
        table = lists_table(cohort.ids, lists)
        if pool.scorer.has_radius:
            parts = np.array_split(pool.everyone(), 1 + len(table) // _RADII_A_TASK)
            radii = engine.in_order(pool, (partial(_radii, lists.of(part)) for part in parts))
            table["radius"] = np.concatenate([*radii], dtype=float)
        if with_tiers:
            tier = tiers(pool, lists, settings.tau)
            table["tier"] = tier[tier > 0]
    alone = lists.owner[lists.length == 0]
    return table, lambda: reasons_table(cohort.ids, alone, without_candidates(engine, pool, alone))


def _radii(lists: Lists, pool: Pool) -> NDArray[np.float32]:
    rows, candidates, _ = lists.entries()
    return pool.scorer.radii(lists.owner[rows], candidates)
