"""`match`."""

from typing import Any

import numpy as np

from tigermatch.api.options import prepare
from tigermatch.cohort import Cohort
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.report.tables import pairs_table, reasons_table
from tigermatch.results import Matching
from tigermatch.runtime.engine import Engine, start_engine
from tigermatch.solvers.audit import count_blocking_pairs
from tigermatch.solvers.greedy import stable_matching
from tigermatch.solvers.reasons import TAKEN, without_candidates
from tigermatch.sweep.pool import Pool

SOLVERS = ("auto", "greedy")


def match(cohort: Cohort, *, solver: str = "auto", **options: Any) -> Matching:
    """The stable matching over all pairs of a cohort.

    `options` say where to run (`threads`, `workers`, a Dask `client`, `progress`) and change the
    config's scoring settings (`model`, `seed`, `min_score` and so on).
    """
    where, pool = prepare(cohort, options)
    with start_engine(**where) as engine:
        return run_match(engine, cohort, pool, solver)


def run_match(engine: Engine, cohort: Cohort, pool: Pool, solver: str) -> Matching:
    if solver not in SOLVERS:
        raise InputError(f"Unknown solver {quoted(solver)}. {suggestion(solver, SOLVERS)}")
    with engine.stage("match"):
        partner, eligible = stable_matching(engine, pool)
        details = {"pairs_scored": engine.pairs_swept}
    people = pool.everyone()
    a = people[partner > people]
    b, single = partner[a], people[partner < 0]
    with engine.stage("audit"):
        have = np.full(len(pool), np.nan, np.float32)
        have[a] = have[b] = pool.scorer.pairs(a, b)
        blocking, checked = count_blocking_pairs(engine, pool, have)
        reasons = np.full(len(single), TAKEN, object)
        reasons[~eligible[single]] = without_candidates(engine, pool, people[~eligible])
    pairs = pairs_table(cohort.ids, a, b, have[a])
    unmatched = reasons_table(cohort.ids, single, reasons)
    return Matching(pairs, unmatched, len(pool), "greedy", blocking, checked, details)
