"""`check`."""

from typing import Any

import pandas as pd

from tigermatch.api.match import run_match
from tigermatch.api.options import running, scored_pool
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.report.candidates import candidates_table
from tigermatch.report.obstacles import vetoes_of
from tigermatch.runtime.engine import Engine
from tigermatch.solvers.request import Request
from tigermatch.sweep.pool import Pool


def check(cohort: Cohort, **options: Any) -> pd.DataFrame:
    """Each person's number of eligible `candidates`, fewest first, and the `reason` for none.

    `mandatory` is the question on which lifting their own veto would `gain` them most.
    For `options` see `match`.
    """
    with running(cohort, options) as (engine, settings):
        return run_check(engine, cohort, scored_pool(engine, cohort, settings))


def run_check(engine: Engine, cohort: Cohort, pool: Pool) -> pd.DataFrame:
    with engine.stage("check"):
        return candidates_table(engine, cohort.ids, cohort.evidence, pool)


def forecast(engine: Engine, cohort: Cohort, pool: Pool, settings: Scoring) -> dict[str, int]:
    """How many a round would leave unmatched as things stand, and with Mandatory only a weight.

    Most who go without do have candidates, so only a trial of the round can count them.
    """
    trials = {"unmatched": (pool, settings)}
    if vetoes_of(pool):
        lenient = settings.changed({"mandatory": "weight"})
        trials["unmatched_without_vetoes"] = scored_pool(engine, cohort, lenient), lenient
    request = Request.of(solver=cohort.config.solver)
    return {
        name: len(run_match(engine, cohort, *trial, request).unmatched)
        for name, trial in trials.items()
    }
