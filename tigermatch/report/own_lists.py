"""What the lists and the round of `solve` say of any pair, for someone who edits a matching."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tigermatch.data.own_lists import ScoredListings
from tigermatch.data.people import People
from tigermatch.data.results import reasons_table
from tigermatch.io.markets.identities import texts_of
from tigermatch.io.markets.market import SolveInput
from tigermatch.kernels.indices import positions
from tigermatch.matching.own_markets import OwnMarket
from tigermatch.matching.rounds.plan import among
from tigermatch.report.choices import entries_of, ordinal, with_known_reasons
from tigermatch.rules.participation import NoConsent

Name = Callable[[int], str]  # what to call the person at a position


def labels(given: SolveInput) -> list[str]:
    """For each id the full name or title that the tables give, or else the id."""
    found = given.market.id_texts().to_numpy(object, copy=True)
    for roster, person in given.tables:
        # A title such as Dr, or the name of a supervisor, has fewer distinct cells, and so yields.
        for column in sorted(roster.who.labels, key=lambda column: len(column.cells)):
            filled = np.asarray((texts := texts_of(column)) != "")
            found[person[filled]] = texts[filled]
    return found.tolist()


class ListAccount:
    """People are their positions in the ids. Unless a `name` is given, words use their labels."""

    def __init__(self, given: SolveInput) -> None:
        listings = given.market.listings
        if isinstance(listings, ScoredListings) and given.market.minimize:
            listings = listings.negated()
        self._given, self._listings = given, listings
        self._ids = listings.names.ids

    def ranks(self, a: ArrayLike, b: ArrayLike) -> NDArray[np.float64]:
        """The rank that each a gave each b: NaN if not listed, and 0 if they accept anyone."""
        return self._of_pairs(self._listings.rank, a, b)

    def scores(self, a: ArrayLike, b: ArrayLike) -> NDArray[np.float64]:
        """The score that each a has for each b: NaN if there is none, as with lists."""
        scores = self._of_pairs(self._listings.scores, a, b)
        return 0 - scores if self._given.market.minimize else scores

    def in_words(self, a: int, b: int, name: Name | None = None) -> list[str]:
        """The rank that each of the two gave the other, if any."""
        name, lines = name or self._labels.__getitem__, []
        ranks, scores = self.ranks([a, b], [b, a]), self.scores([a, b], [b, a])
        for person, rank, score in zip((a, b), ranks, scores, strict=True):
            if rank > 0:
                scored = "" if np.isnan(score) else f", with a score of {score:g}"
                lines.append(f"This is {name(person)}'s {ordinal(int(rank))} choice{scored}.")
        return lines

    def obstacles(self, a: int, b: int, name: Name | None = None) -> list[str]:
        """Why no solver would pair these two, whoever else is paired."""
        name, plan, market = name or self._labels.__getitem__, self._given.plan, self._given.market
        pair, lines = np.array([[a, b]], np.int32), []
        for one in (a, b):
            if plan.gone[one]:
                lines.append(f"{name(one)} {NoConsent.why if plan.declined[one] else 'withdrew'}.")
            elif not market.loads.capacity[one]:
                lines.append(f"{name(one)} has a capacity of 0.")
        if market.proposing is not None and market.proposing[a] == market.proposing[b]:
            lines.append("They are on the same side.")
        elif np.isnan(self.ranks([a, b], [b, a])).any():
            lines += (
                ["The pair has no score."] if self._given.scored else self._unlisted(a, b, name)
            )
        bars = {"The pair is excluded.": plan.excluded, "They met in an earlier round.": plan.met}
        return lines + [words for words, pairs in bars.items() if among(pair, pairs)[0]]

    def best_for(self, person: int, k: int) -> NDArray[np.int32]:
        """Up to k who may be their partner: by their own list, and then by who ranks them best."""
        lists = self._allowed.lists
        own = np.arange(lists.start[person], lists.start[person + 1])
        own = own[(lists.mirror[own] >= 0) & (lists.capacity[lists.other[own]] > 0)]
        order = np.lexsort((-lists.merit[lists.mirror[own]], -lists.merit[own]))
        return lists.other[own[order[:k]]]

    def overloads(self, a: ArrayLike, b: ArrayLike, name: Name | None = None) -> list[str]:
        """The capacities, group limits and minimums that these pairs together break."""
        loads, name = self._given.market.loads, name or self._labels.__getitem__
        load = np.bincount(np.append(_people(a), _people(b)), minlength=len(self._ids))
        # That someone is gone is an obstacle to each of their pairs, and is not said again.
        return loads.excesses(name, load * ~self._given.plan.gone) + loads.shortfalls(name, load)

    def without_candidates(self) -> pd.DataFrame:
        """id, reason: those who could get nobody, whatever the solver."""
        everyone = np.arange(len(self._ids), dtype=np.int32)
        reasons = self._allowed.reasons(everyone, np.full(len(everyone), "", object))
        alone = (reasons != "") & ~np.isin(everyone, self._given.plan.forced)
        table = reasons_table(self._ids, everyone[alone], reasons[alone])
        return with_known_reasons(self._given, table)

    def _unlisted(self, a: int, b: int, name: Name) -> list[str]:
        """A list that is not someone's own holds only those who chose them, and so is no cause."""
        ends = [(x, y) for x, y in ((a, b), (b, a)) if np.isnan(self.ranks(x, y)[0])]
        ranking = [(x, y) for x, y in ends if self._ranks_anyone[x]]
        proposing = self._given.market.proposing
        first = [(x, y) for x, y in ranking if proposing is None or proposing[x]]
        return [f"{name(y)} is not on {name(x)}'s list." for x, y in first or ranking or ends]

    def _of_pairs(
        self, values: NDArray[np.floating] | None, a: ArrayLike, b: ArrayLike
    ) -> NDArray[np.float64]:
        entry = entries_of(self._listings, *np.broadcast_arrays(_people(a), _people(b)))
        found = np.full(len(entry), np.nan)
        if values is not None:
            found[entry >= 0] = values[entry[entry >= 0]]
        return found

    @cached_property
    def _allowed(self) -> OwnMarket:
        market = self._given.market
        return OwnMarket(market, People(market.id_texts()).keys(0), self._given.plan.rules())

    @cached_property
    def _ranks_anyone(self) -> NDArray[np.bool_]:
        return self._listings.ranks_anyone()

    @cached_property
    def _labels(self) -> list[str]:
        return labels(self._given)


def _people(people: ArrayLike) -> NDArray[np.int32]:
    return positions(np.atleast_1d(np.asarray(people, np.int32)))
