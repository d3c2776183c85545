"""`match`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tigermatch.api.options import must_fit, running, scored_pool
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.intake.names import Names
from tigermatch.intake.own_matching import OwnMatching, read_matching
from tigermatch.intake.roles import cohort_proposers
from tigermatch.report.tables import pairs_table, reasons_table
from tigermatch.results import Matching
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.progress import note
from tigermatch.solvers.audit import blocking_pairs_in_pool
from tigermatch.solvers.findings import GIVEN, announced, left_over, named_details
from tigermatch.solvers.market import Outcome
from tigermatch.solvers.pooled import bytes_needed, solve_pool
from tigermatch.solvers.reasons import without_candidates
from tigermatch.solvers.request import Request
from tigermatch.solvers.wishes import Wishes
from tigermatch.sweep.driver import best_candidates


def match(
    cohort: Cohort,
    *,
    solver: str | None = None,
    preferences: str | None = None,
    proposers: Iterable[Any] | None = None,
    time_limit: float | None = None,
    audit: OwnMatching | None = None,
    **options: Any,
) -> Matching:
    """Match a cohort over all of its pairs: by default, the stable matching of the mutual score.

    `preferences` is `mutual`, `directional` or `tiers`. `proposers` are ids, or `column=value`.
    Given pairs to `audit`, no solver runs. `options` say where to run (`threads`, `workers`, a
    Dask `client`, `progress`) and change the config's scoring settings (`model`, `seed`,
    `min_score` and so on).
    """
    request = Request.of(solver=solver, preferences=preferences, time_limit=time_limit)
    with running(cohort, options) as (engine, settings):
        return run_match(engine, cohort, settings, request, proposers, audit)


def run_match(
    engine: Engine,
    cohort: Cohort,
    settings: Scoring,
    request: Request,
    proposers: Iterable[Any] | None = None,
    audit: OwnMatching | None = None,
) -> Matching:
    pool = scored_pool(engine, cohort, settings)
    wishes = Wishes(pool, request.preferences, settings.tau)
    if wishes.kind == "tiers" and not pool.scorer.has_radius:
        note(f"The model {settings.model} has no radius, so only equal scores share a tier.")
    with engine.stage("match"):
        if audit is None:
            chosen = None if proposers is None else cohort_proposers(proposers, cohort.people)
            must_fit(bytes_needed(wishes, request), "Complete lists", "Use the solver greedy.")
            outcome = solve_pool(engine, wishes, request, chosen)
        else:
            a, b = read_matching(audit, Names(cohort.ids), np.ones(len(pool), np.int32))
            ineligible = int(np.count_nonzero(~wishes.eligible(a, b)))
            outcome = Outcome(GIVEN, a, b, {"unacceptable_pairs": ineligible})
    outcome = outcome.noting(preferences=request.preferences, pairs_scored=engine.pairs_swept)
    with engine.stage("audit"):
        return announced(_audited(engine, cohort, wishes, outcome))


def _audited(engine: Engine, cohort: Cohort, wishes: Wishes, outcome: Outcome) -> Matching:
    pool, ids, a, b = wishes.pool, cohort.ids, outcome.a, outcome.b
    blocking, checked = blocking_pairs_in_pool(engine, wishes, a, b)
    single, reasons = left_over(outcome, len(pool))
    if outcome.had_candidates is None:
        alone = best_candidates(engine, pool, single, pool.everyone(), 1).length == 0
    else:
        alone = ~outcome.had_candidates[single]
    reasons[alone] = without_candidates(engine, pool, single[alone])
    pairs = pairs_table(ids, a, b, pool.scorer.pairs(a, b))
    unmatched, details = reasons_table(ids, single, reasons), named_details(outcome, ids)
    return Matching(pairs, unmatched, len(pool), outcome.solver, blocking, checked, details)
