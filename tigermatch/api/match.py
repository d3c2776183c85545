"""`match`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.api.options import must_fit, running, scored_pool
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError
from tigermatch.intake.names import Names
from tigermatch.intake.own_matching import OwnMatching, read_matching
from tigermatch.intake.roles import cohort_proposers
from tigermatch.intake.table import Source
from tigermatch.report.tables import pairs_table, reasons_table
from tigermatch.results import Matching
from tigermatch.rounds.repair import Repair
from tigermatch.rounds.steps import run_round
from tigermatch.rounds.trios import groups, only_pairs_and_trios
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.progress import note
from tigermatch.solvers.audit import blocking_pairs_in_pool, estimate_after_pruning
from tigermatch.solvers.findings import GIVEN, announced, left_over, named_details
from tigermatch.solvers.market import Outcome
from tigermatch.solvers.pooled import bytes_needed, prunable, solve_pool
from tigermatch.solvers.reasons import meet_nobody, without_candidates
from tigermatch.solvers.request import Request
from tigermatch.solvers.wishes import Wishes
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.recall import is_approximate


def match(
    cohort: Cohort,
    *,
    solver: str | None = None,
    preferences: str | None = None,
    proposers: Iterable[Any] | None = None,
    time_limit: float | None = None,
    audit: OwnMatching | None = None,
    repair: Source | None = None,
    **options: Any,
) -> Matching:
    """Match a cohort over all of its pairs: by default, the stable matching of the mutual score.

    `preferences` is `mutual`, `directional` or `tiers`. `proposers` are ids, or `column=value`.
    Given pairs to `audit`, no solver runs. Given the run folder or pairs of a round to `repair`,
    every pair that can stay does. `options` say where to run (`threads`, `workers`, a
    Dask `client`, `progress`) and change the config's scoring settings (`model`, `seed`,
    `min_score` and so on). With `prune=True` the matching is approximate, and its `details` say
    how far.
    """
    with running(cohort, options) as (engine, settings):
        solver = solver or cohort.config.solver
        request = Request.of(solver=solver, preferences=preferences, time_limit=time_limit)
        pool = scored_pool(engine, cohort, settings)
        return run_match(engine, cohort, pool, settings, request, proposers, audit, repair)


def run_match(
    engine: Engine,
    cohort: Cohort,
    pool: Pool,
    settings: Scoring,
    request: Request,
    proposers: Iterable[Any] | None = None,
    audit: OwnMatching | None = None,
    repair: Source | None = None,
) -> Matching:
    plan = cohort.plan
    wishes = Wishes(pool.exact(), request.preferences, settings.tau, plan.capacity)
    if wishes.kind == "tiers" and not pool.scorer.has_radius:
        note(f"The model {settings.model} has no radius, so only equal scores share a tier.")
    chosen = None if proposers is None else cohort_proposers(proposers, cohort.people)
    earlier = None if repair is None else Repair(repair, cohort.people, plan)

    def solve(part: Pool, room: NDArray[np.int32]) -> Outcome:
        return solve_pool(engine, replace(wishes, pool=part, capacity=room), request, chosen)

    with engine.stage("match"):
        if audit is None:
            must_fit(bytes_needed(wishes, request), "Complete lists", "Use the solver greedy.")
            pool = prunable(engine, pool, request)
            outcome = run_round(engine, pool, plan, solve, earlier.pairs if earlier else None)
        else:
            a, b = read_matching(audit, Names(cohort.ids), plan.capacity * (1 + plan.trios))
            if plan.trios and not only_pairs_and_trios(a, b):
                raise InputError(
                    "Someone's two partners are not a pair themselves. Complete the trio."
                )
            ineligible = int(np.count_nonzero(~wishes.eligible(a, b)))
            outcome = Outcome(GIVEN, a, b, {"unacceptable_pairs": ineligible})
    outcome = outcome.noting(preferences=request.preferences, pairs_scored=engine.pairs_swept)
    with engine.stage("audit"):
        matching = announced(_audited(engine, cohort, wishes, outcome))
    if earlier is None:
        return matching
    return replace(
        matching, changes=earlier.changes(np.stack([outcome.a, outcome.b], 1), plan.withdrawn)
    )


def _audited(engine: Engine, cohort: Cohort, wishes: Wishes, outcome: Outcome) -> Matching:
    pool, ids, a, b = wishes.pool, cohort.ids, outcome.a, outcome.b
    blocking, checked = blocking_pairs_in_pool(engine, wishes, a, b)
    single, reasons = left_over(outcome, len(pool))
    if outcome.had_candidates is None:
        alone = meet_nobody(engine, pool, single)
    else:
        alone = ~outcome.had_candidates[single]
    reasons[alone] = without_candidates(engine, pool, single[alone])
    radii = {"radius": pool.scorer.radii(a, b)} if pool.scorer.has_radius else {}
    pairs = pairs_table(ids, a, b, pool.scorer.pairs(a, b), **radii)
    if cohort.plan.trios:
        pairs["group"] = groups(*(ids.get_indexer(pd.Index(pairs[end])) for end in "ab"))
    unmatched, details = reasons_table(ids, single, reasons), named_details(outcome, ids)
    if "prune" in engine.findings:
        details["prune"] = engine.findings["prune"]
    if is_approximate(engine):
        details["blocking_pairs_estimate"] = estimate_after_pruning(blocking, len(pool))
    return Matching(pairs, unmatched, len(pool), outcome.solver, blocking, checked, details)
