"""The matchings of an evaluation (Alam, 6.2.3)."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from tigermatch.config import Scoring
from tigermatch.evaluation.protocol import Protocol
from tigermatch.evaluation.subset import Subset
from tigermatch.report.pairs import matched_pairs
from tigermatch.rounds.matching import MatchRequest, audited, solve_round
from tigermatch.rounds.plan import BY_PERSON
from tigermatch.runtime.executor import Executor
from tigermatch.solvers.wishes import Wishes
from tigermatch.sweep.pool import Pool


class Matched(NamedTuple):
    people: int
    match_rate: float
    total_weight: float
    blocking_pairs: float
    couples: int
    couples_recovered: int
    checked: str
    status: str

    @classmethod
    def over_folds(cls, runs: Sequence["Matched"]) -> "Matched":
        return runs[0]._replace(
            match_rate=fmean(run.match_rate for run in runs),
            total_weight=fmean(run.total_weight for run in runs),
            blocking_pairs=fmean(run.blocking_pairs for run in runs),
            couples=sum(run.couples for run in runs),
            couples_recovered=sum(run.couples_recovered for run in runs),
            status="; ".join(sorted({run.status for run in runs} - {""})),
        )


def matchings_of(
    executor: Executor,
    protocol: Protocol,
    subset: Subset,
    pool: Pool,
    settings: Scoring,
    held_out: slice,
) -> Iterator[Matched]:
    """One for each solver. Only the couples `held_out` can be recovered."""
    cohort, people = protocol.cohort, subset.people
    ids = cohort.ids[people]
    plan = replace(cohort.plan, **{k: getattr(cohort.plan, k)[people] for k in BY_PERSON})
    couples = {*map(frozenset, subset.couples[held_out].tolist())}
    for request in protocol.requests.values():
        request.check(plan.capacity)
        wishes = Wishes(subset.pool(pool), request.preferences, settings.tau, plan.capacity)
        with _without_notes():
            outcome = solve_round(executor, plan, wishes, MatchRequest(request))
            found = audited(executor, ids, plan, wishes, outcome)
        pairs = np.stack(matched_pairs(ids, found), axis=1).tolist()
        recovered = len(couples.intersection(map(frozenset, pairs)))
        quality = found.match_rate, found.total_weight, found.blocking_pairs
        status = found.details.get("status", "odd cycles" if found.odd_cycles else "")
        yield Matched(len(people), *quality, len(couples), recovered, found.checked, status)


@contextmanager
def _without_notes() -> Iterator[None]:
    """A solver's notes name people, and would come for each model and fold. See `status`."""

    def drop(_: logging.LogRecord) -> bool:
        return False

    logging.getLogger("tigermatch").addFilter(drop)
    try:
        yield
    finally:
        logging.getLogger("tigermatch").removeFilter(drop)
