"""From a pool to an audited matching, under the plan of a round."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.results import Matching, matched_pairs, pairs_table, reasons_table
from tigermatch.matching.audit import (
    blocking_pairs_in_pool,
    estimate_after_pruning,
    meet_nobody,
    without_candidates,
)
from tigermatch.matching.broken import broken_table
from tigermatch.matching.derived import tabulated_if_small
from tigermatch.matching.greedy import stable_matching
from tigermatch.matching.on_pool import bytes_needed, prunable, solve_pool
from tigermatch.matching.outcome import GIVEN, Outcome, left_over, named_details, with_caveats_noted
from tigermatch.matching.request import SolverOptions
from tigermatch.matching.rounds.hand_made import breaches_of_round
from tigermatch.matching.rounds.plan import NO_PAIRS, Plan, Repair
from tigermatch.matching.rounds.steps import run_round
from tigermatch.matching.rounds.trios import groups
from tigermatch.matching.wishes import PoolPreferences
from tigermatch.rules.participation import Absent
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.memory import must_fit
from tigermatch.sweep.listed import of_pairs, radii_of, scores_of
from tigermatch.sweep.pool import Pool

_TRIAL_PEOPLE = 2000  # of a larger cohort, a sample of this size is tried


class MatchRequest(NamedTuple):
    """How to match, and what a match may be given beside its cohort."""

    solving: SolverOptions
    proposing: NDArray[np.bool_] | None = None
    given_pairs: tuple[NDArray[np.int32], NDArray[np.int32]] | None = None  # then no solver runs
    repair: Repair | None = None


def solve_round(
    executor: Executor, plan: Plan, wishes: PoolPreferences, request: MatchRequest
) -> Outcome:
    """The pairs of a round, before their audit."""
    if request.given_pairs is not None:
        ineligible = int(np.count_nonzero(~wishes.eligible(*request.given_pairs)))
        return Outcome(GIVEN, *request.given_pairs, {"unacceptable_pairs": ineligible})

    def solve(part: Pool, room: Loads) -> Outcome:
        left = replace(wishes, pool=part, loads=room)
        return solve_pool(executor, left, request.solving, request.proposing)

    why = request.solving.needs_optimum(plan.loads) or (plan.loads.groups and "group limits")
    if auto := request.solving.solver == "auto" and why:
        request = request._replace(
            solving=request.solving.model_copy(update={"solver": "max-weight"})
        )
    must_fit(bytes_needed(wishes, request.solving), "Complete lists", "Use the solver greedy.")
    pool, pruning = prunable(wishes.pool, request.solving)
    pool = tabulated_if_small(pool)
    outcome = run_round(
        executor, pool, plan, solve, request.repair.pairs if request.repair else None
    )
    outcome = outcome.with_details(auto=f"{why} are asked for") if auto else outcome
    return replace(outcome, pruning=pruning + outcome.pruning)


def audit_outcome(
    executor: Executor, ids: pd.Index, plan: Plan, wishes: PoolPreferences, outcome: Outcome
) -> Matching:
    """The outcome in terms of ids, with its blocking pairs and why each single person is single."""
    wishes = replace(wishes, pool=tabulated_if_small(wishes.pool.exact()))
    pool, a, b, pruned = wishes.pool, outcome.a, outcome.b, outcome.pruning.approximate
    blocking, checked = blocking_pairs_in_pool(executor, wishes, a, b, pruned)
    single, reasons = left_over(outcome, plan.loads)
    sure = outcome.had_candidates
    alone = np.ones(len(single), bool) if sure is None else ~sure[single]
    alone[alone] = meet_nobody(executor, pool, single[alone])
    reasons[alone] = without_candidates(executor, pool, single[alone])
    radii = {"radius": of_pairs(executor, pool, radii_of, a, b)} if pool.scorer.has_radius else {}
    pairs = pairs_table(ids, a, b, of_pairs(executor, pool, scores_of, a, b), **radii)
    if plan.trios:
        pairs["group"] = groups(*(ids.get_indexer(pd.Index(pairs[end])) for end in "ab"))
    unmatched = reasons_table(ids, single, reasons)
    details = named_details(outcome, ids) | outcome.pruning.summary()
    details |= plan.loads.broken_by(outcome.loads(len(pool)))
    if pruned:
        details["blocking_pairs_estimate"] = estimate_after_pruning(blocking, len(pool))
    return with_caveats_noted(
        Matching(pairs, unmatched, len(pool), outcome.solver, blocking, checked, details)
    )


def compared_with_request(
    ids: pd.Index,
    plan: Plan,
    pool: Pool,
    min_score: float | None,
    request: MatchRequest,
    matching: Matching,
) -> Matching:
    """With the rules that given pairs break, and the changes that a repair made.

    `min_score` is the user's own. A model's default only says which pairs a solver leaves out.
    """
    repair, by_hand = request.repair, request.given_pairs is not None
    if not repair and not by_hand:
        return matching
    pairs = np.stack(matched_pairs(ids, matching), axis=1)
    if by_hand:
        pool = pool.with_scorer(pool.scorer, min_score)
        breaches = breaches_of_round(pool, plan, pairs, repair.pairs if repair else NO_PAIRS)
        matching = replace(matching, broken=broken_table(ids, breaches))
    if repair:
        changes = repair.changes(pairs, plan.gone, by_hand)
        matching = replace(
            matching, changes=changes, left_out_before=repair.left_out, mailed_before=repair.mailed
        )
    return matching


# Tries a drafted config on its export, so that `init` never offers one that matches nobody.


class TrialRound(NamedTuple):
    people: int  # how many were tried
    matched: int
    alone: int  # those with no candidate at all
    reason: str  # the commonest one for that

    @property
    def failed(self) -> bool:
        """Whether under a quarter were matched and over half had no candidate.

        Few matches alone are no failure: a few mentors cannot take many mentees.
        """
        return 4 * self.matched < self.people < 2 * self.alone

    def words(self, cohort_size: int) -> str:
        tried = f"{self.people:,}" + " sampled" * (self.people < cohort_size)
        why = f" {self.alone:,} had no candidate, most often because: {self.reason}."
        return f"A trial matched {self.matched:,} of {tried} people." + why * bool(self.alone)


def try_round(executor: Executor, pool: Pool, capacity: NDArray[np.int32]) -> TrialRound:
    """Match a sample of the pool greedily, and count who is left without any candidate."""
    sample = np.sort(pool.shuffled(pool.everyone())[:_TRIAL_PEOPLE])
    others = ~np.isin(pool.everyone(), sample)
    part = pool.with_rules([*pool.rules, Absent(others)]) if others.any() else pool
    pairs = stable_matching(executor, part, capacity * ~others).pairs
    single = np.setdiff1d(sample, pairs).astype(np.int32)
    alone = single[meet_nobody(executor, pool, single)]
    reasons = pd.Series(without_candidates(executor, pool, alone), dtype=str)
    reason = reasons.mode().iloc[0] if len(alone) else ""
    return TrialRound(len(sample), len(sample) - len(single), len(alone), reason)
