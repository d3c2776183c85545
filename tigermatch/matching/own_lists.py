"""Matches people by their own lists or scored pairs, and audits the result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.own_lists import MarketInput, as_texts
from tigermatch.data.people import People
from tigermatch.data.results import Ends, Matching, reasons_table
from tigermatch.errors import InputError, quoted
from tigermatch.matching.allocation.problem import Problem, filling_for
from tigermatch.matching.allocation.solve import allocate
from tigermatch.matching.audit import TAKEN
from tigermatch.matching.broken import (
    DECLINED,
    NO_CAPACITY,
    PARTED,
    Breach,
    beyond_limits,
    broken_table,
    in_words,
)
from tigermatch.matching.edges import Edges
from tigermatch.matching.marriage import SideLists, complete_sides, stable_marriage
from tigermatch.matching.on_lists import fitting_solver
from tigermatch.matching.outcome import (
    GIVEN,
    NO_GAIN,
    Outcome,
    left_over,
    named_details,
    with_caveats_noted,
)
from tigermatch.matching.own_markets import OwnMarket
from tigermatch.matching.own_plans import OwnPlan
from tigermatch.matching.own_rounds import Solve, run_own_round
from tigermatch.matching.request import OPTIMISING, SolverOptions
from tigermatch.matching.rounds.plan import NO_PAIRS, ONE_WITHDREW, Repair, among
from tigermatch.runtime.progress import note
from tigermatch.runtime.stopwatch import Stopwatch

_MOST_NAMED = 10


def solve_lists(
    stopwatch: Stopwatch,
    given: MarketInput,
    request: SolverOptions,
    seed: int,
    audited: Ends | None,
    plan: OwnPlan | None = None,
    repair: Repair | None = None,
) -> Matching:
    """Given pairs to be `audited`, no solver runs."""
    ids, loads = given.listings.names.ids, given.loads
    plan = plan or OwnPlan.empty(np.zeros(len(ids), bool))
    with stopwatch.stage("match"):
        plain = audited is None and not (repair or plan.has_pairs or plan.sat_out.any())
        sides = complete_sides(given) if plain else None
        if sides and (matching := _marriage(ids, *sides, request)):
            return matching
        own = OwnMarket(given, People(given.id_texts()).keys(seed))
        if audited is None:
            earlier = repair.pairs if repair else None
            outcome = run_own_round(own, plan, _solver(own, request), earlier, request.deadline())
        else:
            outcome = Outcome(GIVEN, *audited)
        if not repair:  # a repair keeps its pairs, and names who is short
            outcome.refuse_conflicts(ids, loads)
        elif outcome.conflicts:
            _note_shortfalls(given, outcome)
    with stopwatch.stage("audit"):
        weights, allowed = own.weights(outcome), own.under(plan.rules())
        blocking = allowed.blocking_pairs(Edges(outcome.a, outcome.b, weights))
        single, reasons = left_over(outcome, loads)
    details = named_details(outcome, ids) | loads.broken_by(outcome.loads(len(ids)))
    details |= {
        name: own.sign * details[name] + 0 for name in ("bound", "worst") if name in details
    }
    details["one_sided_listings"] = own.one_sided_listings()
    made, broken = np.stack([outcome.a, outcome.b], axis=1), None
    if audited is not None:
        unlisted = np.isnan(weights) & ~among(made, plan.forced)
        details["unacceptable_pairs"] = int(unlisted.sum())
        broken = broken_table(ids, _breaches(own, plan, made, unlisted, repair))
    if outcome.solver == "max-weight" and len(single):
        if not _has_zero(own):
            reasons[reasons == NO_GAIN] = TAKEN
        elif (too_low := _left_out_by_scores(allowed, loads, outcome)[single]).any():
            reasons[too_low] = "their pairs with those still free score 0 or less"
            details["left_out_by_scores"] = count = int(too_low.sum())
            note(
                f"Unmatched only because a pair that scores 0 or less counts as no better than no "
                f"partner: {count:,}. If any listed pair is better, use --solver place-everyone."
            )
    pairs = _pairs_table(ids, given.proposing, outcome, own.sign * weights + 0, -weights)
    unmatched = reasons_table(ids, single, allowed.reasons(single, reasons))
    matching = Matching(pairs, unmatched, len(ids), outcome.solver, blocking, "all pairs", details)
    if repair:
        changes = repair.changes(made, plan.gone, by_hand=audited is not None)
        matching = replace(
            matching, changes=changes, left_out_before=repair.left_out, mailed_before=repair.mailed
        )
    return with_caveats_noted(replace(matching, broken=broken))


def _note_shortfalls(given: MarketInput, outcome: Outcome) -> None:
    ids = given.listings.names.ids
    short = given.loads.shortfalls(lambda person: quoted(ids[person]), outcome.loads(len(ids)))
    note(
        f"The minimums can no longer all be met while the earlier pairs stay. "
        f"{' '.join(short[:_MOST_NAMED])}{' And more.' * (len(short) > _MOST_NAMED)} Lower the "
        "minimum, withdraw whoever cannot do without it, or solve afresh without --repair."
    )


def _breaches(
    own: OwnMarket,
    plan: OwnPlan,
    pairs: NDArray[np.int32],
    unlisted: NDArray[np.bool_],
    repair: Repair | None,
) -> Iterator[Breach]:
    """What a round itself allows is no breach: a forced pair, or one that a repair keeps."""
    loads, (a, b) = own.given.loads, pairs.T.copy()
    absences = {DECLINED: plan.declined, ONE_WITHDREW: plan.withdrawn}
    for rule, who in (absences | {NO_CAPACITY: (loads.capacity == 0) & ~plan.gone}).items():
        yield Breach(rule, a, b).where(who[a] | who[b])
    words = "the pair has no score" if own.scored else "they are not both on each other's list"
    yield Breach(words, a, b).where(unlisted)
    allowed_again = np.vstack([plan.forced, repair.pairs if repair else NO_PAIRS])
    for bar in plan.rules():
        barred = ~bar.allows(a, b) & (bool(bar.source) | ~among(pairs, allowed_again))
        yield Breach(in_words(bar), a, b).where(barred)
    for breach in beyond_limits(loads, a, b):
        yield breach.where(~among(np.stack([breach.a, breach.b], axis=1), plan.forced))
    yield Breach(PARTED, *plan.forced.T).where(~among(plan.forced, pairs))


def _solver(whole: OwnMarket, request: SolverOptions) -> Solve:
    """The whole market decides which solver it is, whatever part of it is left to that solver."""
    given = whole.given
    solver, why = (
        _fitting(given, whole, request) if request.solver == "auto" else (request.solver, "")
    )
    if solver == "greedy" and not whole.scored:
        raise InputError(
            "The solver greedy needs one score for each pair, and these are lists. "
            "Use auto, da or roommates."
        )
    has_zero = solver in OPTIMISING and _has_zero(whole)
    if solver == "max-weight" and not request.needs_optimum(given.loads):
        _check_zero(whole, has_zero)

    def solve(own: OwnMarket) -> Outcome:
        if solver in OPTIMISING:
            filling = filling_for(solver, request.even_loads, has_zero)
            problem = Problem(own.given.loads, filling, given.proposing, request.deadline())
            outcome = allocate(own.graph(solver), problem, solver)
        else:
            outcome = own.stable(solver, request.time_limit)
        return outcome.with_details(auto=why) if why else outcome

    return solve


def _fitting(given: MarketInput, own: OwnMarket, request: SolverOptions) -> tuple[str, str]:
    """What `auto` picks, and why."""
    loads, proposing = given.loads, given.proposing
    if own.scored:
        return (
            "max-weight",
            f"the input is {'distances or costs' if given.minimize else 'scored pairs'}",
        )
    if asked := request.needs_optimum(loads):
        return "max-weight", f"{asked} are asked for"
    if proposing is not None and not given.listings.rank.all():
        ranking = proposing[given.listings.owners()[given.listings.rank > 0]]
        if ranking.all() or not ranking.any():
            return "max-weight", "only one side ranks"
    if loads.groups:
        one_side = proposing is not None and len(np.unique(proposing[loads.groups.of >= 0])) < 2
        return "student-project" if one_side else "max-weight", "there are group limits"
    return fitting_solver(proposing is not None, bool((loads.capacity > 1).any()))


def _has_zero(own: OwnMarket) -> bool:
    """Whether a pair that scores 0 or less is no better than none.

    Not so for ranks and distances, nor for scores that are all below 0, as negated costs are.
    """
    return own.sign > 0 and (own.pairs.size < 2 or bool(own.pairs.weight.max() >= 0))


def _check_zero(own: OwnMarket, has_zero: bool) -> None:
    """For max-weight with no other aim: say what becomes of scores of which none is above 0."""
    if own.sign > 0 and not has_zero:
        note("All scores are below 0, so they count as negated costs: the most pairs come first.")
    elif (
        own.sign > 0 and own.pairs.size > 1 and own.pairs.weight.max() == 0 > own.pairs.weight.min()
    ):
        raise InputError(
            "No pair scores above 0, and max-weight takes only pairs that do, so nobody would be "
            "matched. If any listed pair is better than none, use --solver place-everyone."
        )


def _left_out_by_scores(own: OwnMarket, loads: Loads, outcome: Outcome) -> NDArray[np.bool_]:
    """Who has a free partner, with whom they weigh 0 or less."""
    partners = outcome.loads(len(loads.capacity))
    free, low = (
        (partners < loads.capacity) & ~loads.in_full_group(partners),
        own.pairs.of(own.pairs.weight <= 0),
    )
    return low.of(free[low.a] & free[low.b]).loads(len(free)) > 0


def solve_arrays(
    arrays: list[NDArray[np.signedinteger]], request: SolverOptions
) -> Matching | None:
    """If these are two sides' complete lists, their matching, without a copy of them."""
    if len(arrays) != 2 or arrays[0].shape != arrays[1].shape[::-1]:
        return None
    sides = SideLists(arrays[0], 0, 0), SideLists(arrays[1], len(arrays[0]), 0)
    return _marriage(pd.RangeIndex(sum(arrays[0].shape)), *sides, request)


def _marriage(
    ids: pd.Index, proposers: SideLists, receivers: SideLists, request: SolverOptions
) -> Matching | None:
    """None if the request or the lists are not those of a stable marriage."""
    fits = request.solver in ("auto", "da") and not request.even_loads
    marriage = stable_marriage(proposers, receivers) if fits else None
    if marriage is None:
        return None
    solver, why = fitting_solver(two_sided=True, several_places=False)
    outcome, proposing = Outcome(solver, marriage.a, marriage.b), np.zeros(len(ids), bool)
    proposing[marriage.a] = True
    pairs = _pairs_table(ids, proposing, outcome, marriage.ranks, marriage.ranks)
    unmatched = reasons_table(ids, *left_over(outcome, Loads.up_to(np.ones(len(ids), np.int32))))
    details = ({"auto": why} if request.solver == "auto" else {}) | {"one_sided_listings": 0}
    blocking = marriage.blocking_pairs
    return Matching(pairs, unmatched, len(ids), solver, blocking, "all pairs", details)


def _pairs_table(
    ids: pd.Index,
    proposing: NDArray[np.bool_] | None,
    outcome: Outcome,
    scores: NDArray[np.float64],
    cost: NDArray[np.float64],
) -> pd.DataFrame:
    """The least `cost` first, each pair with its proposer or else its lesser name first."""
    place, a, b = np.empty(len(ids), np.intp), outcome.a, outcome.b
    texts = ids if ids.dtype.kind in "iu" else as_texts(ids)
    place[texts.astype(str).argsort()] = np.arange(len(ids))
    swap = place[a] > place[b] if proposing is None else proposing[b]
    a, b = np.where(swap, b, a), np.where(swap, a, b)
    order = np.lexsort((place[b], place[a], cost))
    return pd.DataFrame({"a": ids.take(a[order]), "b": ids.take(b[order]), "score": scores[order]})
