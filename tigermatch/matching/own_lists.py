"""Matches people by their own lists or scored pairs, and audits the result."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.own_lists import MarketInput, as_texts
from tigermatch.data.people import People
from tigermatch.data.results import Matching, reasons_table
from tigermatch.errors import InputError
from tigermatch.matching.audit import blocking_pairs_in_lists
from tigermatch.matching.marriage import SideLists, complete_sides, stable_marriage
from tigermatch.matching.on_lists import Market, fitting_solver, solve_market
from tigermatch.matching.outcome import GIVEN, Outcome, left_over, named_details, with_caveats_noted
from tigermatch.matching.preferences import Entries, linked
from tigermatch.matching.request import SolverOptions
from tigermatch.runtime.progress import note
from tigermatch.runtime.stopwatch import Stopwatch

RAISE_SCORES = (
    "If every listed pair is better than no partner, add one number to all scores so that they are "
    "above 0; the larger it is, the more a further pair counts. Or use the solver greedy."
)


def solve_lists(
    stopwatch: Stopwatch,
    given: MarketInput,
    request: SolverOptions,
    seed: int,
    audited: tuple[NDArray[np.int32], NDArray[np.int32]] | None,
) -> Matching:
    """Given pairs to be `audited`, no solver runs."""
    ids = given.listings.names.ids
    with stopwatch.stage("match"):
        sides = complete_sides(given) if audited is None else None
        if sides and (matching := _marriage(ids, *sides, request)):
            return matching
        own = _OwnMarket(given, People(given.id_texts()).keys(seed))
        outcome = own.solve(request) if audited is None else Outcome(GIVEN, *audited)
    with stopwatch.stage("audit"):
        scores = own.scores(outcome.a, outcome.b)
        blocking = blocking_pairs_in_lists(own.lists, outcome.a, outcome.b)
        single, reasons = left_over(outcome, len(ids))
    details = named_details(outcome, ids)
    details["one_sided_listings"] = int(np.count_nonzero(own.lists.mirror < 0))
    if audited is not None:
        details["unacceptable_pairs"] = int(np.isnan(scores).sum())
    if (too_low := own.left_out_by_scores(outcome)[single]).any():
        reasons[too_low] = "their pairs with those still free score 0 or less"
        details["left_out_by_scores"] = count = int(too_low.sum())
        note(
            f"Unmatched only because a pair that scores 0 or less counts as no better than no "
            f"partner: {count:,}. {RAISE_SCORES}"
        )
    order = scores if given.listings.scores is None else -scores
    pairs = _pairs_table(ids, given.proposing, outcome, scores, order)
    unmatched = reasons_table(ids, single, own.reasons(single, reasons))
    return with_caveats_noted(
        Matching(pairs, unmatched, len(ids), outcome.solver, blocking, "all pairs", details)
    )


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
    marriage = stable_marriage(proposers, receivers) if request.solver in ("auto", "da") else None
    if marriage is None:
        return None
    solver, why = fitting_solver(two_sided=True, several_places=False)
    outcome, proposing = Outcome(solver, marriage.a, marriage.b), np.zeros(len(ids), bool)
    proposing[marriage.a] = True
    pairs = _pairs_table(ids, proposing, outcome, marriage.ranks, marriage.ranks)
    unmatched = reasons_table(ids, *left_over(outcome, len(ids)))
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


class _OwnMarket:
    """The market of a user's own lists or scored pairs, and what a pair weighs in it.

    With no scores, the best matching has the most pairs, and then the least sum of ranks.
    """

    def __init__(self, given: MarketInput, keys: NDArray[np.uint64]) -> None:
        listings, self._scores = given.listings, given.listings.scores
        self._directed, self._source = listings.directed, given.source
        self.lists = linked(
            listings.start, listings.other, -listings.rank, keys, given.loads.capacity
        )
        self.market = Market(self.lists, keys, given.proposing, self._weigh)
        sizes = np.diff(listings.start)
        worst = listings.rank[listings.start[1:][sizes > 0] - 1].astype(float)
        # A pair weighs this bonus less its two ranks. The bonus exceeds any matching's sum of
        # ranks, so that one pair more always outweighs better ranks.
        self._bonus = float(worst @ np.minimum(given.loads.capacity, sizes)[sizes > 0]) + 1

    def solve(self, request: SolverOptions) -> Outcome:
        market, solver, why = self.market, request.solver, None
        if solver == "greedy" and self._scores is None:
            raise InputError(
                "The solver greedy needs one score for each pair, and these are lists. "
                "Use auto, da or roommates."
            )
        if solver == "auto" and self._scores is not None:
            solver, why = "max-weight", "the input is scored pairs"
        elif solver == "auto":
            solver, why = fitting_solver(market.proposing is not None, market.several_places)
        if solver == "max-weight":
            self._refuse_costs()
        outcome = solve_market(market, solver, request.time_limit)
        if self._scores is None and "bound" in outcome.details:
            outcome = self._in_ranks(outcome)
        return outcome.with_details(auto=why) if why else outcome

    def scores(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float64]:
        """Each pair's score or sum of two ranks; NaN unless its people list each other."""
        entries, scores = self.lists.find(a, b), np.full(len(a), np.nan)
        mutual = entries >= 0
        mutual[mutual] = self.lists.mirror[entries[mutual]] >= 0
        weights = self._weigh(entries[mutual])
        scores[mutual] = self._bonus - weights if self._scores is None else weights
        return scores

    def left_out_by_scores(self, outcome: Outcome) -> NDArray[np.bool_]:
        """Whom max-weight left single beside a free partner, since their pair weighs 0 or less."""
        lists, found = self.lists, np.zeros(self.lists.people, bool)
        if outcome.solver != "max-weight" or self._scores is None or (self._scores > 0).all():
            return found
        partners = np.bincount(np.append(outcome.a, outcome.b), minlength=lists.people)
        free, pairs = partners < lists.capacity, lists.pairs()
        a, b = lists.ends(pairs[self._weigh(pairs) <= 0])
        both_free = free[a] & free[b]
        found[a[both_free]] = found[b[both_free]] = True
        return found & (partners == 0)

    def reasons(self, single: NDArray[np.int32], usual: NDArray[np.object_]) -> NDArray[np.object_]:
        lists = self.lists
        sizes, answered = np.diff(lists.start), np.zeros(lists.people, bool)
        listing = np.flatnonzero(sizes)
        answered[listing] = np.maximum.reduceat(lists.mirror, lists.start[listing]) >= 0
        causes = {
            "their capacity is 0": lists.capacity == 0,
            "their list is empty" if self._scores is None else "no pair has a score": sizes == 0,
            "nobody on their list lists them": ~answered,
        }
        return np.select([cause[single] for cause in causes.values()], list(causes), usual)

    def _refuse_costs(self) -> None:
        """Refuse scores of which some are below 0 and none above: they look like negated costs."""
        if self._scores is None:
            return
        weights = self._weigh(self.lists.pairs()) if self._directed else self._scores
        if len(self._scores) > 2 and weights.max(initial=0) == 0 > weights.min(initial=0):
            raise InputError(
                f"{self._source}: no pair scores above 0, and max-weight takes only pairs that "
                f"do, so nobody would be matched. {RAISE_SCORES}"
            )

    def _weigh(self, entries: Entries) -> NDArray[np.float64]:
        if self._scores is not None:
            own = self._scores[entries]  # only tied entries were reordered, and they score alike
            return (own + self._scores[self.lists.mirror[entries]]) / 2 if self._directed else own
        merit = self.lists.merit
        return merit[entries].astype(float) + merit[self.lists.mirror[entries]] + self._bonus

    def _in_ranks(self, outcome: Outcome) -> Outcome:
        """Restate a bound on the weight as one on the number of pairs, or else on their ranks."""
        pairs, ranks = len(outcome.a), float(self.scores(outcome.a, outcome.b).sum())
        details = dict(outcome.details)
        bound = details.pop("bound")
        if details["status"] == "optimal":
            return outcome.with_details(bound=ranks)
        # One pair more would weigh at least this, since ranks sum to less than the bonus.
        if bound > pairs * self._bonus + 0.5:
            most = math.ceil(bound / self._bonus)
            return replace(outcome, details=details).with_details(
                most_pairs=most, gap=1 - pairs / most
            )
        least = min(max(pairs * self._bonus - bound, 0), ranks)
        return outcome.with_details(bound=least, gap=1 - least / ranks if ranks else 0.0)
