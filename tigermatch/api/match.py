"""`match`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.api.options import must_fit, running, scored_pool
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError
from tigermatch.intake.names import Names
from tigermatch.intake.own_matching import read_matching
from tigermatch.intake.pairs import PairsSource
from tigermatch.intake.roles import cohort_proposers
from tigermatch.report.advice import advise_on_low_scores
from tigermatch.report.tables import pairs_table, reasons_table
from tigermatch.results import Matching
from tigermatch.rounds.plan import NO_PAIRS, Plan, run_or_pairs
from tigermatch.rounds.repair import Repair
from tigermatch.rounds.steps import run_round
from tigermatch.rounds.trios import groups, only_pairs_and_trios
from tigermatch.rules.participation import Absent
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.progress import note
from tigermatch.solvers.audit import blocking_pairs_in_pool, estimate_after_pruning
from tigermatch.solvers.findings import GIVEN, announced, left_over, named_details
from tigermatch.solvers.outcome import Outcome
from tigermatch.solvers.pooled import (
    bytes_needed,
    needs_sides,
    proposing_side,
    prunable,
    solve_pool,
)
from tigermatch.solvers.reasons import meet_nobody, without_candidates
from tigermatch.solvers.request import Request
from tigermatch.solvers.wishes import Wishes
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.recall import is_approximate


class Given(NamedTuple):
    """What a match may be given beside its cohort, read and checked."""

    proposing: NDArray[np.bool_] | None = None
    audited: tuple[NDArray[np.int32], NDArray[np.int32]] | None = None
    repair: Repair | None = None


def match(
    cohort: Cohort,
    *,
    solver: str | None = None,
    preferences: str | None = None,
    proposers: Iterable[Any] | None = None,
    time_limit: float | None = None,
    audit: PairsSource | Matching | None = None,
    repair: PairsSource | Matching | None = None,
    **options: Any,
) -> Matching:
    """Match a cohort over all of its pairs: by default, the stable matching of the mutual score.

    `preferences` is `mutual`, `directional` or `tiers`. `proposers` are ids, or `column=value`.
    Given pairs to `audit`, no solver runs. Given a round to `repair` (its folder, result or pairs),
    every pair that can stay does. `options` say where to run (`threads`, `workers`, a
    Dask `client`, `progress`) and change the config's scoring settings (`model`, `seed`,
    `min_score` and so on). With `prune=True` the matching is approximate, and its `details` say
    how far.
    """
    with running(cohort, options) as (engine, settings):
        solver = solver or cohort.config.solver
        request = Request.of(solver=solver, preferences=preferences, time_limit=time_limit)
        given = read_given(cohort, settings, request, proposers, audit, repair)
        pool = scored_pool(engine, cohort, settings)
        return run_match(engine, cohort, pool, settings, request, given)


def read_given(
    cohort: Cohort,
    settings: Scoring,
    request: Request,
    proposers: Iterable[Any] | None = None,
    audit: PairsSource | Matching | None = None,
    repair: PairsSource | Matching | None = None,
) -> Given:
    """It goes before any sweep, so that bad input costs no wait."""
    plan, audited = cohort.plan, None
    if audit is None:
        request.check(plan.capacity)
        plan.check_forced(cohort.rules, cohort.ids)
    else:
        room = plan.capacity * (1 + plan.trios)
        audited = read_matching(run_or_pairs(audit), Names.of(cohort.people), room)
        if plan.trios and not only_pairs_and_trios(*audited):
            raise InputError("Someone's two partners are not a pair themselves. Complete the trio.")
    given = Given(
        None if proposers is None else cohort_proposers(proposers, cohort.people),
        audited,
        None if repair is None else Repair(run_or_pairs(repair), cohort.people, plan),
    )
    if audit is None and needs_sides(request, plan.capacity, given.proposing):
        proposing_side(_left_to_solver(cohort, settings, given), given.proposing, needed=True)
    return given


def _left_to_solver(cohort: Cohort, settings: Scoring, given: Given) -> Pool:
    """The pool without those whom a round may place before its solver runs."""
    pool, plan = cohort.pool(settings), cohort.plan
    earlier = given.repair.pairs if given.repair else NO_PAIRS
    fixed = np.vstack([plan.forced, plan.requests.pairs, earlier])
    return pool.with_rules([*pool.rules, Absent(np.isin(pool.everyone(), fixed) | plan.sat_out)])


def run_match(
    engine: Engine,
    cohort: Cohort,
    pool: Pool,
    settings: Scoring,
    request: Request,
    given: Given | None = None,
) -> Matching:
    given, plan = given or read_given(cohort, settings, request), cohort.plan
    wishes = Wishes(pool.exact(), request.preferences, settings.tau, plan.capacity)
    if wishes.kind == "tiers" and not pool.scorer.has_radius:
        note(f"The model {settings.model} has no radius, so only equal scores share a tier.")
    with engine.stage("match"):
        if given.audited is None:
            outcome = solve_round(engine, plan, replace(wishes, pool=pool), request, given)
        else:
            ineligible = int(np.count_nonzero(~wishes.eligible(*given.audited)))
            outcome = Outcome(GIVEN, *given.audited, {"unacceptable_pairs": ineligible})
    outcome = outcome.noting(preferences=request.preferences, pairs_scored=engine.pairs_swept)
    with engine.stage("audit"):
        matching = announced(_audited(engine, cohort, wishes, outcome))
    advise_on_low_scores(matching.unmatched["reason"], len(cohort), settings, cohort.evidence)
    if given.repair is None:
        return matching
    changes = given.repair.changes(np.stack([outcome.a, outcome.b], 1), plan.gone)
    return replace(matching, changes=changes)


def solve_round(
    engine: Engine, plan: Plan, wishes: Wishes, request: Request, given: Given
) -> Outcome:
    """All the steps of a round, with no audit."""

    def solve(part: Pool, room: NDArray[np.int32]) -> Outcome:
        left = replace(wishes, pool=part, capacity=room)
        return solve_pool(engine, left, request, given.proposing)

    must_fit(bytes_needed(wishes, request), "Complete lists", "Use the solver greedy.")
    pool = prunable(engine, wishes.pool, request)
    return run_round(engine, pool, plan, solve, given.repair.pairs if given.repair else None)


def _audited(engine: Engine, cohort: Cohort, wishes: Wishes, outcome: Outcome) -> Matching:
    pool, ids, a, b = wishes.pool, cohort.ids, outcome.a, outcome.b
    blocking, checked = blocking_pairs_in_pool(engine, wishes, a, b)
    single, reasons = left_over(outcome, len(pool))
    sure = outcome.had_candidates
    alone = np.ones(len(single), bool) if sure is None else ~sure[single]
    alone[alone] = meet_nobody(engine, pool, single[alone])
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
