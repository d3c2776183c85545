"""`recommend` and `score_matrix`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.api.balance import Cleared, Earlier, cleared, read_earlier, served
from tigermatch.api.options import must_fit, running, scored_pool
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError, quoted
from tigermatch.intake.chosen import Chosen, read_chosen
from tigermatch.kernels.exponentials import MOST_LOG
from tigermatch.kernels.heaps import Lists
from tigermatch.market.balance import leanings
from tigermatch.market.exposure import exposure, note_crowding
from tigermatch.market.saved import CohortEquilibrium
from tigermatch.models.scorer import Scorer
from tigermatch.report.tables import lists_table, reasons_table
from tigermatch.runtime.engine import Engine
from tigermatch.solvers.reasons import without_candidates
from tigermatch.solvers.tiers import tiers
from tigermatch.sweep.driver import all_scores, best_candidates
from tigermatch.sweep.pool import Pool

_BYTES_A_RECOMMENDATION = 100
_ENTRIES_A_TASK = 1 << 17

OfPairs = Callable[[Scorer, NDArray[np.int32], NDArray[np.int32]], NDArray[np.float32]]


class Recommended(NamedTuple):
    table: pd.DataFrame
    reasons: Callable[[], pd.DataFrame]  # finds out why some people have no candidate
    people: int  # for whom lists were wanted
    equilibrium: CohortEquilibrium | None  # if one was worked out


def recommend(
    cohort: Cohort,
    k: int = 10,
    *,
    tiers: bool = False,
    only: Chosen | None = None,
    equilibrium: Earlier = None,
    **options: Any,
) -> pd.DataFrame:
    """Each person's best `k` eligible candidates: id, rank, candidate, score.

    A model with a radius adds that column and, if asked for `tiers`, a tier from 1. `only` names
    those who get a list. With `balance=True`, or its settings, such as `{"beta": 0.5}`, the
    score is the equilibrium's μ. An earlier `equilibrium`, or its file, serves the lists of `only`
    as it stands, and otherwise starts the new one. The frame's `attrs` hold what was measured on
    the way. For `options` see `match`.
    """
    with running(cohort, options, balances=True) as (engine, settings):
        table = run_recommend(engine, cohort, settings, k, tiers, only, equilibrium).table
    table.attrs.update(engine.findings)
    return table


def score_matrix(cohort: Cohort, **options: Any) -> pd.DataFrame:
    """Every pair's score by id, eligible or not; NaN where it has none. See `match`."""
    with running(cohort, options) as (engine, settings):
        must_fit(8 * len(cohort) ** 2, f"The scores of {len(cohort):,} people", "Use `recommend`.")
        scores = all_scores(engine, scored_pool(engine, cohort, settings))
    return pd.DataFrame(scores, cohort.ids, cohort.ids, copy=False)


def run_recommend(
    engine: Engine,
    cohort: Cohort,
    settings: Scoring,
    k: int,
    with_tiers: bool,
    only: Chosen | None = None,
    earlier: Earlier = None,
) -> Recommended:
    balance, config = settings.balance.on or earlier is not None, cohort.config
    chosen = None if only is None else read_chosen(only, cohort.ids, config.id, config.encoding)
    people = len(cohort if chosen is None else chosen)
    _check(settings, k, with_tiers, balance, people, len(cohort))
    saved = read_earlier(earlier, cohort, settings, serving=chosen is not None)
    pool, market = scored_pool(engine, cohort, settings.changed({"balance": False})), None
    if balance:
        with engine.stage("equilibrium"):
            if saved and chosen is not None:
                market = served(engine, cohort, pool, settings, saved, chosen)
            else:
                market = cleared(engine, cohort, pool, settings, saved)
    pool = pool.for_lists()
    rows, cols = (pool.everyone(), None) if chosen is None else (chosen, pool.everyone())
    with engine.stage("recommend"):
        ranked = market.pool_for_lists(int(k)) if market else pool
        lists = best_candidates(engine, ranked, rows, cols, int(k))
        table = lists_table(cohort.ids, lists)
        if market:
            _add_market(table, pool, lists, market)
        if pool.scorer.has_radius:
            table["radius"] = _by_entry(engine, pool, lists, _radii)
        if with_tiers:
            tier = tiers(pool, lists, settings.tau)
            table["tier"] = tier[tier > 0]
    if market and chosen is None:
        with engine.stage("exposure"):
            before = best_candidates(engine, pool, rows, cols, int(k))
            engine.findings["exposure"] = exposure(cohort.ids, before, lists)
    elif chosen is None:
        note_crowding(lists, pool.classes)
    alone = lists.owner[lists.length == 0]
    return Recommended(
        table,
        lambda: reasons_table(cohort.ids, alone, without_candidates(engine, pool, alone)),
        people,
        market.record if market and market.record is not saved else None,
    )


def _check(
    settings: Scoring, k: int, with_tiers: bool, balance: bool, people: int, candidates: int
) -> None:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k is {k!r}. Ask for a whole number of candidates, 1 at least.")
    if not isinstance(with_tiers, bool | np.bool_ | int | None):
        raise InputError(f"tiers is {quoted(with_tiers)}. Give True or False.")
    if with_tiers and not settings.model_class().has_radius:
        raise InputError("Tiers need a model with a radius. Choose pam, kernel or merged.")
    if with_tiers and balance:
        raise InputError("Tiers go by the model's scores, not by balanced ones. Choose one.")
    size = _BYTES_A_RECOMMENDATION * people * min(int(k), candidates)
    must_fit(size, f"{k:,} candidates each for {people:,} people", "Ask for fewer.")


def _add_market(table: pd.DataFrame, pool: Pool, lists: Lists, market: Cleared) -> None:
    """Turn log μ into μ, and add the model's own score and what the owner pays the candidate."""
    engine, (rows, candidates, _) = market.problem.engine, lists.entries()
    table["score"] = np.exp(table["score"].clip(upper=MOST_LOG))
    table["model_score"] = _by_entry(engine, pool, lists, _scores)
    prices = market.record.beta * market.log_u
    table["transfer"] = (
        _by_entry(engine, pool, lists, leanings) + prices[lists.owner[rows]] - prices[candidates]
    )


def _by_entry(engine: Engine, pool: Pool, lists: Lists, measure: OfPairs) -> NDArray[np.float64]:
    parts = np.array_split(np.arange(len(lists.owner)), 1 + lists.length.sum() // _ENTRIES_A_TASK)
    tasks = (partial(_measured, measure, lists.of(part)) for part in parts)
    return np.concatenate([*engine.in_order(pool, tasks)], dtype=float)


def _measured(measure: OfPairs, lists: Lists, pool: Pool) -> NDArray[np.float32]:
    rows, candidates, _ = lists.entries()
    return measure(pool.scorer, lists.owner[rows], candidates)


def _scores(scorer: Scorer, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
    return scorer.pairs(a, b)


def _radii(scorer: Scorer, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
    return scorer.radii(a, b)
