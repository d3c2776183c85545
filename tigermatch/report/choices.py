"""The tally of a matching of lists: how many got their first choice, their second, and so on."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.own_lists import Listings
from tigermatch.data.results import Matching, matched_pairs
from tigermatch.io.markets.market import SolveInput
from tigermatch.io.markets.sides import UNNAMED
from tigermatch.kernels.indices import positions
from tigermatch.kernels.jit import hot
from tigermatch.report.tables import printable

Tally = dict[str, dict[int, int]]  # side: rank: how many partners were given that rank
_PLACES_SAID = 3


def described(given: SolveInput, matching: Matching) -> Matching:
    """With the tally as `details["choices"]`, and the reasons that only the reader knew."""
    matching = replace(matching, unmatched=with_known_reasons(given, matching.unmatched))
    listings = given.market.listings
    a, b = matched_pairs(listings.names.ids, matching)
    if given.sides:
        single = np.bincount(np.append(a, b), minlength=len(listings.names.ids)) == 0
        words, sides = given.sides_in_words(), given.members().items()
        counts = {words[name]: (int(own.sum()), int(single[own].sum())) for name, own in sides}
        matching = replace(matching, sides=counts)
    if given.scored:
        return matching
    entry = entries_of(listings, owner := np.append(a, b), np.append(b, a))
    owner, rank = owner[entry >= 0], listings.rank[entry[entry >= 0]]
    ranks = {name: rank[side[owner] & (rank > 0)] for name, side in given.members().items()}
    return _with_tally(matching, ranks)


def with_known_reasons(given: SolveInput, unmatched: pd.DataFrame) -> pd.DataFrame:
    for reason, people in given.reasons.items():
        if people.any():
            theirs = unmatched["id"].isin(given.market.listings.names.ids[people])
            unmatched = unmatched.assign(reason=unmatched["reason"].mask(theirs, reason))
    return unmatched


def described_marriage(arrays: list[NDArray[Any]], matching: Matching) -> Matching:
    """As `described`, for two arrays of complete lists."""
    a, b = (matching.pairs[end].to_numpy(np.int32) for end in "ab")
    ends, ranks = (a, b - np.int32(len(arrays[0]))), {}
    for name, lists, (own, other) in zip(UNNAMED, arrays, (ends, ends[::-1]), strict=True):
        start = np.arange(len(lists) + 1) * lists.shape[1]
        ranks[name] = _entries(start, lists.ravel(), own, other, lists.shape[1]) - start[own] + 1
    return _with_tally(matching, ranks)


def _with_tally(matching: Matching, ranks: dict[str, NDArray[Any]]) -> Matching:
    counted = {side: np.unique(some, return_counts=True) for side, some in ranks.items()}
    tally = {
        side: dict(zip(places.astype(int).tolist(), counts.tolist(), strict=True))
        for side, (places, counts) in counted.items()
        if len(places)
    }
    return replace(matching, details=matching.details | {"choices": tally})


def entries_of(
    listings: Listings, owner: NDArray[np.integer], partner: NDArray[np.integer]
) -> NDArray[np.int64]:
    """As `_entries`, for pairs of which some may be given twice."""
    codes, again = np.unique(owner.astype(np.int64) << 32 | partner, return_inverse=True)
    ends = positions(codes >> 32), positions(codes & 0xFFFFFFFF)
    return _entries(listings.start, listings.other, *ends, len(listings.start) - 1)[again]


def _entries(
    start: NDArray[np.int64],
    other: NDArray[Any],
    owner: NDArray[np.int32],
    partner: NDArray[np.int32],
    people: int,
) -> NDArray[np.int64]:
    """Where each partner stands on their owner's list, or -1."""
    entry = np.full(len(owner), -1, np.int64)
    _find(start, other, owner.argsort(), owner, partner, np.full(people, -1, np.int64), entry)
    return entry


# Reads each list once, and only as far as its owner's last partner. `order` groups the owners.
@hot
def _find(
    start: NDArray[np.int64],
    other: NDArray[Any],
    order: NDArray[np.intp],
    owner: NDArray[np.int32],
    partner: NDArray[np.int32],
    wanted_by: NDArray[np.int64],
    entry: NDArray[np.int64],
) -> None:
    end = 0
    while end < len(order):
        first, person = end, owner[order[end]]
        while end < len(order) and owner[order[end]] == person:
            wanted_by[partner[order[end]]] = end
            end += 1
        left, at = end - first, start[person]
        while left and at < start[person + 1]:
            if wanted_by[other[at]] >= first:
                entry[order[wanted_by[other[at]]]] = at
                left -= 1
            at += 1


def ordinal(place: int) -> str:
    endings = {} if place % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{place:,}{endings.get(place % 10, 'th')}"


def first_places(counts: dict[int, int], most: int) -> list[tuple[str, int]]:
    """The count of each of the first places, and then that of all later ones together."""
    rows = [(ordinal(k), counts.get(k, 0)) for k in range(1, min(max(counts), most) + 1)]
    later = sum(count for place, count in counts.items() if place > most)
    return rows + [(f"{ordinal(most + 1)} or later", later)] * bool(later)


def tally_lines(tally: Tally, sides_in_words: dict[str, str]) -> list[str]:
    return [
        f"Choices received by {printable(sides_in_words[side])}: "
        + ", ".join(f"{place}: {count:,}" for place, count in first_places(counts, _PLACES_SAID))
        + "."
        for side, counts in tally.items()
    ]
