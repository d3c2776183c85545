"""A user's own lists or scored pairs as the solvers and the audit need them.

A *score* is what the result shows for a pair: the user's own, or the sum of its two ranks. A
*weight* is the same with greater for better, so ranks and distances weigh their negatives.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.own_lists import MarketInput, ScoredListings
from tigermatch.matching.audit import blocking_pairs_in_lists, blocking_pairs_in_table
from tigermatch.matching.edges import Edges
from tigermatch.matching.graphs import TableGraph
from tigermatch.matching.on_lists import Market, solve_market
from tigermatch.matching.outcome import GROUP_FULL, Outcome
from tigermatch.matching.preferences import Entries, Preferences, linked
from tigermatch.rules.participation import Absent
from tigermatch.sweep.rule import Rule, allowed_by

_NO_PLACES = "every candidate is out of this round, or has no places"


class OwnMarket:
    """Pairs with one score each are sorted into lists only for a solver that needs lists.

    A pair that one of the `rules` bars stays on the lists as if it were not returned, so that the
    choices after it keep their ranks.
    """

    def __init__(
        self, given: MarketInput, keys: NDArray[np.uint64], rules: Sequence[Rule] = ()
    ) -> None:
        listings, self.given, self.keys, self._rules = given.listings, given, keys, rules
        self.scored = isinstance(listings, ScoredListings)
        self.sign = 1 if self.scored and not given.minimize else -1  # a weight over its score
        if isinstance(listings, ScoredListings) and given.minimize:
            listings = listings.negated()
        self._listings = listings
        self._table = None
        if isinstance(listings, ScoredListings) and not listings.directed:
            self._table = Edges(listings.a, listings.b, listings.score)
            if rules:
                self._table = self._table.of(allowed_by(rules, listings.a, listings.b))

    @cached_property
    def lists(self) -> Preferences:
        own = self._listings
        lists = linked(own.start, own.other, -own.rank, self.keys, self.given.loads.capacity)
        if self._rules:
            lists.mirror[~allowed_by(self._rules, own.owners(), lists.other)] = -1
        return lists

    @cached_property
    def pairs(self) -> Edges:
        """Every pair that may form, with its weight."""
        return self._table or Edges(*self.lists.ends(self._entries), self._weigh(self._entries))

    def graph(self, solver: str) -> TableGraph:
        """With the two people's views of each pair, if the solver goes by them."""
        views: NDArray[np.floating] | None = None
        if solver == "rank-maximal" or (solver == "max-min" and not self._table):
            own = self._listings.scores if solver == "max-min" else None
            merit, entries = self.lists.merit if own is None else own, self._entries
            views = np.stack([merit[entries], merit[self.lists.mirror[entries]]])
            return TableGraph(
                Edges(*self.lists.ends(entries), self._weigh(entries)), self.keys, views
            )
        return TableGraph(self.pairs, self.keys)

    def stable(self, solver: str, time_limit: float) -> Outcome:
        """Where less is better, the best matching has the most pairs, and then the least total."""
        given, bonus = self.given, self._bonus() if solver == "best-stable" else 0.0

        def weigh(entries: Entries) -> NDArray[np.float64]:
            return self._weigh(entries) + bonus

        market = Market(self.lists, self.keys, given.proposing, weigh, groups=given.loads.groups)
        outcome = solve_market(market, solver, time_limit)
        return (
            self._without_bonus(outcome, bonus) if bonus and "bound" in outcome.details else outcome
        )

    def weights(self, outcome: Outcome) -> NDArray[np.float64]:
        """Of each of its pairs; NaN unless its people list each other."""
        if outcome.weights is not None:
            return outcome.weights
        entries, weights = self.lists.find(outcome.a, outcome.b), np.full(len(outcome.a), np.nan)
        mutual = entries >= 0
        mutual[mutual] = self.lists.mirror[entries[mutual]] >= 0
        weights[mutual] = self._weigh(entries[mutual])
        return weights

    def blocking_pairs(self, matched: Edges) -> int:
        if self._table:
            return blocking_pairs_in_table(self._table, self.given.loads, matched)
        return blocking_pairs_in_lists(self.lists, self.given.loads, matched.a, matched.b)

    def one_sided_listings(self) -> int:
        return 0 if self._table else int(np.count_nonzero(self.lists.mirror < 0))

    def reasons(self, single: NDArray[np.int32], usual: NDArray[np.object_]) -> NDArray[np.object_]:
        """Why each of these can have no partner at all, or else the `usual` reason."""
        if not len(single):
            return usual
        loads, whole = self.given.loads, self.under([])
        unpaired = ~whole._has_pairs()
        empty = unpaired if self._table else np.diff(self.lists.start) == 0
        closed = loads.closed()
        causes = {
            "their capacity is 0": loads.capacity == 0,
            "no pair has a score" if self.scored else "their list is empty": empty,
            "nobody on their list lists them": unpaired,
            GROUP_FULL: closed,
        }
        bars: dict[str, Rule] = {_NO_PLACES: Absent(closed)} if closed.any() else {}
        bars |= {rule.reason: rule for rule in self._rules}
        for count, reason in enumerate(bars, 1):
            causes[reason] = ~self.under([*bars.values()][:count])._has_pairs()
        return np.select([cause[single] for cause in causes.values()], list(causes), usual)

    def under(self, rules: Sequence[Rule], loads: Loads | None = None) -> "OwnMarket":
        """The same lists under these rules instead and, if they are given, other limits."""
        if loads is None and list(rules) == list(self._rules):
            return self
        return OwnMarket(self.given._replace(loads=loads or self.given.loads), self.keys, rules)

    def can_be_paired(self) -> NDArray[np.bool_]:
        """Who has a place, and a candidate who has one."""
        return self.under([*self._rules, Absent(self.given.loads.closed())])._has_pairs()

    def _has_pairs(self) -> NDArray[np.bool_]:
        if self._table:
            return self._table.loads(len(self.keys)) > 0
        lists = self.lists
        listing, answered = np.diff(lists.start) > 0, np.zeros(lists.people, bool)
        answered[listing] = np.maximum.reduceat(lists.mirror, lists.start[:-1][listing]) >= 0
        return answered

    @cached_property
    def _entries(self) -> Entries:
        return self.lists.pairs()

    def _weigh(self, entries: Entries) -> NDArray[np.float64]:
        if (scores := self._listings.scores) is None:
            merit = self.lists.merit
            return merit[entries].astype(float) + merit[self.lists.mirror[entries]]
        own = scores[entries]  # only tied entries were reordered, and they score alike
        return own if self._table else (own + scores[self.lists.mirror[entries]]) / 2

    def _bonus(self) -> float:
        """More than any matching's total cost, so that one pair more always outweighs it."""
        if self.sign > 0:
            return 0.0
        own, sizes = self._listings, np.diff(self._listings.start)
        costs = own.rank if own.scores is None else np.abs(own.scores)
        worst = np.maximum.reduceat(costs, own.start[:-1][sizes > 0]).astype(float)
        return float(worst @ np.minimum(self.given.loads.capacity, sizes)[sizes > 0]) + 1

    def _without_bonus(self, outcome: Outcome, bonus: float) -> Outcome:
        """Restate a bound as one on the number of pairs, or else on their weight without it."""
        pairs, weight = len(outcome.a), float(self.weights(outcome).sum())
        details = dict(outcome.details)
        bound = details.pop("bound")
        if details["status"] == "optimal":
            return outcome.with_details(bound=weight)
        # One pair more would weigh at least this, since costs sum to less than the bonus.
        if bound > pairs * bonus + 0.5:
            most = math.ceil(bound / bonus)
            return replace(outcome, details=details).with_details(
                most_pairs=most, gap=1 - pairs / most
            )
        bound = max(min(bound - pairs * bonus, 0), weight)
        return outcome.with_details(bound=bound, gap=1 - bound / weight if weight else 0.0)
