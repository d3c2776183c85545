"""Reads and checks what a match is given beside its cohort, so that bad input costs no wait."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError
from tigermatch.intake.markets import MarketInput
from tigermatch.intake.names import Names
from tigermatch.intake.own_matching import read_matching
from tigermatch.intake.pairs import PairsSource
from tigermatch.intake.roles import cohort_proposers
from tigermatch.results import Matching
from tigermatch.rounds.matching import MatchRequest
from tigermatch.rounds.plan import NO_PAIRS, run_or_pairs
from tigermatch.rounds.repair import Repair
from tigermatch.rounds.trios import only_pairs_and_trios
from tigermatch.rules.participation import Absent
from tigermatch.solvers.pooled import (
    needs_sides,
    proposing_side,
)
from tigermatch.solvers.request import Request
from tigermatch.sweep.pool import Pool


def read_match_request(
    cohort: Cohort,
    settings: Scoring,
    request: Request,
    proposers: Iterable[Any] | None = None,
    audit: PairsSource | Matching | None = None,
    repair: PairsSource | Matching | None = None,
) -> MatchRequest:
    plan, audited = cohort.plan, None
    if audit is None:
        request.check(plan.capacity)
        plan.check_forced(cohort.rules, cohort.ids)
    else:
        room = plan.capacity * (1 + plan.trios)
        audited = read_matching(run_or_pairs(audit), Names.of(cohort.people), room)
        if plan.trios and not only_pairs_and_trios(*audited):
            raise InputError("Someone's two partners are not a pair themselves. Complete the trio.")
    given = MatchRequest(
        request,
        None if proposers is None else cohort_proposers(proposers, cohort.people),
        audited,
        None if repair is None else Repair(run_or_pairs(repair), cohort.people, plan),
    )
    if audit is None and needs_sides(request, plan.capacity, given.proposing):
        proposing_side(_left_to_solver(cohort, settings, given), given.proposing, needed=True)
    return given


def _left_to_solver(cohort: Cohort, settings: Scoring, given: MatchRequest) -> Pool:
    """The pool without those whom a round may place before its solver runs."""
    pool, plan = cohort.pool(settings), cohort.plan
    earlier = given.repair.pairs if given.repair else NO_PAIRS
    fixed = np.vstack([plan.forced, plan.requests.pairs, earlier])
    return pool.with_rules([*pool.rules, Absent(np.isin(pool.everyone(), fixed) | plan.sat_out)])


def read_solve_audit(
    given: MarketInput, request: Request, audit: PairsSource | Matching | None
) -> tuple[NDArray[np.int32], NDArray[np.int32]] | None:
    """The pairs that `solve` is to audit. With none, the solver must suit the capacities."""
    if (texts := given.id_texts()).has_duplicates:
        raise InputError(f"Two names are both written {texts[texts.duplicated()][0]}. Rename one.")
    if audit is None:
        request.check(given.capacity)
        return None
    return read_matching(run_or_pairs(audit), given.listings.names, given.capacity)
