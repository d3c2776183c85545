"""Matches people by their own lists or scored pairs, and audits the result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.own_lists import MarketInput, as_texts
from tigermatch.data.people import People
from tigermatch.data.results import Matching, reasons_table
from tigermatch.errors import InputError
from tigermatch.matching.allocation.problem import Problem, filling_for
from tigermatch.matching.allocation.solve import allocate
from tigermatch.matching.audit import TAKEN
from tigermatch.matching.broken import DECLINED, NO_CAPACITY, Breach, beyond_limits, broken_table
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
from tigermatch.matching.request import OPTIMISING, SolverOptions
from tigermatch.runtime.progress import note
from tigermatch.runtime.stopwatch import Stopwatch


def solve_lists(
    stopwatch: Stopwatch,
    given: MarketInput,
    request: SolverOptions,
    seed: int,
    audited: tuple[NDArray[np.int32], NDArray[np.int32]] | None,
    declined: NDArray[np.bool_] | None = None,
) -> Matching:
    """Given pairs to be `audited`, no solver runs. `declined` marks who takes no part."""
    ids, loads = given.listings.names.ids, given.loads
    with stopwatch.stage("match"):
        sides = complete_sides(given) if audited is None else None
        if sides and (matching := _marriage(ids, *sides, request)):
            return matching
        own = OwnMarket(given, People(given.id_texts()).keys(seed))
        outcome = _solve(given, own, request) if audited is None else Outcome(GIVEN, *audited)
        outcome.refuse_conflicts(ids, loads)
    with stopwatch.stage("audit"):
        weights = own.weights(outcome)
        blocking = own.blocking_pairs(Edges(outcome.a, outcome.b, weights))
        single, reasons = left_over(outcome, loads)
    details = named_details(outcome, ids) | loads.broken_by(outcome.loads(len(ids)))
    details |= {
        name: own.sign * details[name] + 0 for name in ("bound", "worst") if name in details
    }
    details["one_sided_listings"] = own.one_sided_listings()
    broken = None
    if audited is not None:
        details["unacceptable_pairs"] = int(np.isnan(weights).sum())
        broken = broken_table(ids, _breaches(own, loads, outcome, declined))
    if outcome.solver == "max-weight" and len(single):
        if not _has_zero(own):
            reasons[reasons == NO_GAIN] = TAKEN
        elif (too_low := _left_out_by_scores(own, loads, outcome)[single]).any():
            reasons[too_low] = "their pairs with those still free score 0 or less"
            details["left_out_by_scores"] = count = int(too_low.sum())
            note(
                f"Unmatched only because a pair that scores 0 or less counts as no better than no "
                f"partner: {count:,}. If any listed pair is better, use --solver place-everyone."
            )
    pairs = _pairs_table(ids, given.proposing, outcome, own.sign * weights + 0, -weights)
    unmatched = reasons_table(ids, single, own.reasons(single, reasons))
    matching = Matching(pairs, unmatched, len(ids), outcome.solver, blocking, "all pairs", details)
    return with_caveats_noted(replace(matching, broken=broken))


def _breaches(
    own: OwnMarket, loads: Loads, given: Outcome, declined: NDArray[np.bool_] | None
) -> Iterator[Breach]:
    a, b = given.a, given.b
    declined = np.zeros(len(loads.capacity), bool) if declined is None else declined
    for rule, who in {DECLINED: declined, NO_CAPACITY: (loads.capacity == 0) & ~declined}.items():
        yield Breach(rule, a, b).where(who[a] | who[b])
    unlisted = "the pair has no score" if own.scored else "they are not both on each other's list"
    yield Breach(unlisted, a, b).where(np.isnan(own.weights(given)))
    yield from beyond_limits(loads, a, b)


def _solve(given: MarketInput, own: OwnMarket, request: SolverOptions) -> Outcome:
    solver, why = (
        _fitting(given, own, request) if request.solver == "auto" else (request.solver, "")
    )
    if solver == "greedy" and not own.scored:
        raise InputError(
            "The solver greedy needs one score for each pair, and these are lists. "
            "Use auto, da or roommates."
        )
    if solver in OPTIMISING:
        filling = filling_for(solver, request.even_loads, has_zero := _has_zero(own))
        if solver == "max-weight" and not request.needs_optimum(given.loads):
            _check_zero(own, has_zero)
        problem = Problem(given.loads, filling, given.proposing, request.deadline())
        outcome = allocate(own.graph(solver), problem, solver)
    else:
        outcome = own.stable(solver, request.time_limit)
    return outcome.with_details(auto=why) if why else outcome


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
