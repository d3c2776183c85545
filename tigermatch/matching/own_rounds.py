"""The steps of a round of `solve`: forced pairs, kept pairs, those who sat out, and everyone."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.people import within_cohort
from tigermatch.matching.allocation.problem import Problem
from tigermatch.matching.allocation.solve import allocate
from tigermatch.matching.edges import Edges
from tigermatch.matching.graphs import TableGraph
from tigermatch.matching.outcome import GIVEN, Outcome
from tigermatch.matching.own_markets import OwnMarket
from tigermatch.matching.own_plans import OwnPlan
from tigermatch.matching.rounds.plan import among
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.participation import Involving
from tigermatch.runtime.progress import note

Pairs = NDArray[np.int32]  # [pair, 2]
Solve = Callable[[OwnMarket], Outcome]


def run_own_round(
    whole: OwnMarket, plan: OwnPlan, solve: Solve, earlier: Pairs | None, deadline: float
) -> Outcome:
    """Match under a plan, keeping what can be kept of the `earlier` pairs of a repair."""
    fixed, counts = plan.forced, {"forced_pairs": len(plan.forced)}
    if against := np.count_nonzero(np.isnan(_weights(whole, fixed)) | among(fixed, plan.met)):
        note(f"Forced pairs that go against a list or the history: {against:,}.")
    if earlier is not None:
        kept = _kept(whole, plan, earlier, deadline)
        fixed, counts["kept_pairs"] = np.vstack([fixed, kept]), len(kept)
    outcome = solve(_remaining(whole, plan, fixed))

    # As for a cohort, it is tried first for just those who are single again, and then for all.
    waiting = _waiting(whole, plan, fixed)
    before = fixed
    for first in (waiting & (outcome.loads(len(waiting)) == 0), waiting):
        if (waiting & (_load(whole, _with(fixed, outcome)) == 0)).any():
            with_priority = _with(before, solve(_of_those(whole, plan, before, first)))
            tried = solve(_remaining(whole, plan, with_priority))
            if not tried.conflicts:  # the minimums come before this
                fixed, outcome = with_priority, tried
                counts["first_pairs"] = len(fixed) - len(before)
    if not len(fixed):
        return outcome
    minimum, (a, b) = whole.given.loads.minimum, _with(fixed, outcome).T.copy()
    details = outcome.holding_only("for the places left").details
    details |= {name: count for name, count in counts.items() if count}
    conflicts = [one._replace(need=int(minimum[one.needy].sum())) for one in outcome.conflicts]
    return Outcome(outcome.solver, a, b, details, outcome.odd_cycles, conflicts=conflicts)


def _kept(whole: OwnMarket, plan: OwnPlan, earlier: Pairs, deadline: float) -> Pairs:
    """The earlier pairs that are still allowed or, if they no longer all fit, the most that do."""
    pairs = np.unique(np.sort(within_cohort(earlier), axis=1), axis=0)
    left = whole.given.loads.less(_load(whole, plan.forced))
    pairs = pairs[(left.capacity[pairs] > 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])]
    pairs = pairs[~among(pairs, np.vstack([plan.forced, plan.excluded]))]
    edges = Edges(pairs[:, 0].copy(), pairs[:, 1].copy(), _weights(whole, pairs))
    edges = edges.of(~np.isnan(edges.weight))
    if not left.excesses(str, _load(whole, pairs := np.stack([edges.a, edges.b], axis=1))):
        return pairs
    problem = Problem(left, "most pairs", whole.given.proposing, deadline)
    return _with(pairs[:0], allocate(TableGraph(edges, whole.keys), problem, "max-weight"))


def _waiting(whole: OwnMarket, plan: OwnPlan, fixed: Pairs) -> NDArray[np.bool_]:
    """Who sat out and could have a partner, less those who accept anyone, as projects do."""
    waiting = plan.sat_out & (_load(whole, fixed) == 0)
    if not waiting.any():
        return waiting
    rest = _remaining(whole, plan, fixed)
    return waiting & whole.given.listings.ranks_anyone() & rest.can_be_paired()


def _remaining(whole: OwnMarket, plan: OwnPlan, fixed: Pairs) -> OwnMarket:
    """The pairs and the places that are left once the `fixed` pairs are made."""
    if not len(fixed):
        return whole.under(plan.rules())
    return whole.under(
        [*plan.rules(), Exclusions(fixed)], whole.given.loads.less(_load(whole, fixed))
    )


def _of_those(whole: OwnMarket, plan: OwnPlan, fixed: Pairs, first: NDArray[np.bool_]) -> OwnMarket:
    """The remaining pairs of those who go `first`, who take one partner each."""
    left = whole.given.loads.less(_load(whole, fixed))
    capacity = np.where(first, left.capacity.clip(max=1), left.capacity)
    loads = Loads(capacity, np.zeros_like(capacity), left.groups, left.held)
    return whole.under([*plan.rules(), Involving(first)], loads)


def _with(fixed: Pairs, outcome: Outcome) -> Pairs:
    return np.vstack([fixed, np.stack([outcome.a, outcome.b], axis=1)]).astype(np.int32)


def _load(whole: OwnMarket, pairs: Pairs) -> NDArray[np.int64]:
    return np.bincount(pairs.ravel(), minlength=len(whole.keys))


def _weights(whole: OwnMarket, pairs: Pairs) -> NDArray[np.float64]:
    return whole.weights(Outcome(GIVEN, *pairs.T.copy())) if len(pairs) else np.empty(0)
