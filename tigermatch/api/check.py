"""`check`."""

from typing import Any

import pandas as pd

from tigermatch.api.match import Given, solve_round
from tigermatch.api.options import running, scored_pool
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.report.advice import advise_on_low_scores
from tigermatch.report.candidates import candidates_table
from tigermatch.report.obstacles import vetoes_of
from tigermatch.runtime.engine import Engine
from tigermatch.solvers.request import Request
from tigermatch.solvers.wishes import Wishes
from tigermatch.sweep.pool import Pool


def check(cohort: Cohort, **options: Any) -> pd.DataFrame:
    """Each person's number of eligible `candidates`, fewest first, and the `reason` for none.

    `mandatory` is the question on which lifting their own veto would `gain` them most.
    For `options` see `match`.
    """
    with running(cohort, options) as (engine, settings):
        return run_check(engine, cohort, scored_pool(engine, cohort, settings), settings)


def run_check(engine: Engine, cohort: Cohort, pool: Pool, settings: Scoring) -> pd.DataFrame:
    with engine.stage("check"):
        table = candidates_table(engine, cohort.ids, cohort.evidence, pool)
    advise_on_low_scores(table["reason"], len(table), settings, cohort.evidence)
    return table


def forecast(
    engine: Engine, cohort: Cohort, pool: Pool, settings: Scoring, request: Request
) -> dict[str, int]:
    """How many a round would leave unmatched as things stand, and with Mandatory only a weight.

    Most who go without do have candidates, so only a trial of the round can count them.
    """

    def unmatched(pool: Pool) -> int:
        wishes = Wishes(pool, request.preferences, settings.tau, cohort.plan.capacity)
        with engine.stage("trial"):
            return len(solve_round(engine, cohort.plan, wishes, request, Given()).single(len(pool)))

    counts = {"unmatched": unmatched(pool)}
    if vetoes_of(pool):  # scored afresh, since the tiers of `merged` depend on the vetoes
        lenient = scored_pool(engine, cohort, settings.changed({"mandatory": "weight"}))
        counts["unmatched_without_vetoes"] = unmatched(lenient)
    return counts
