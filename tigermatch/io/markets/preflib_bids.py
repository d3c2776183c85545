"""A PrefLib file as a market: its voters are given alternatives, which accept any voter."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.own_lists import Listings
from tigermatch.errors import InputError, listed, quoted, suggestion
from tigermatch.io.markets.participants import Participants
from tigermatch.io.markets.sides import Sides
from tigermatch.io.rankings.orders import refusing
from tigermatch.io.rankings.preflib import Ballots, read_ballots
from tigermatch.runtime.memory import must_fit
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold
from tigermatch.text.words import has_word, is_word

_PLACE = re.compile(r"\{[^{}]*\}|\d+")  # a tie or a category, which may be empty, or one item
_BYTES_A_LISTING = 100


def from_preflib(path: Path, accept: tuple[str, ...]) -> tuple[Participants, Listings]:
    """Voters are numbered from 1. `accept` names the categories that may be assigned."""
    ballots = read_ballots(path)
    rows, other, rank = _listings(ballots)
    if ballots.kind == "cat":
        count = max(int(rank.max(initial=0)), len(ballots.categories))
        categories = [ballots.categories.get(k) or str(k) for k in range(1, count + 1)]
        accepted = np.array([False, *_accepted(path, categories, accept)])
        kept = accepted[rank]
        rows, other, rank = rows[kept], other[kept], accepted.cumsum()[rank[kept]]
    elif accept:
        raise InputError(f"{path}: --accept is for categories, and it has none. Leave it out.")
    sizes = np.bincount(rows, minlength=len(ballots.counts))
    total = int(sizes @ ballots.counts)
    must_fit(_BYTES_A_LISTING * total, f"Lists of {total:,} choices", "Give fewer voters.")
    ballot = np.arange(len(sizes)).repeat(ballots.counts)
    voters, items = len(ballot), pd.Index(ballots.items, dtype=str)
    start = np.append(0, np.append(sizes[ballot], np.zeros(len(items), int)).cumsum())
    shift = (sizes.cumsum() - sizes)[ballot] - start[:voters]
    entry = np.arange(total) + shift.repeat(sizes[ballot])
    numbers = pd.RangeIndex(1, voters + 1).astype(str)
    if items.isin(numbers).any():
        numbers, items = "voter " + numbers, "alternative " + items
    names = Names(numbers.append(items).rename("id"))
    sides = Sides(np.arange(len(names.ids)) < voters, ("voter", "alternative"))
    lists = (other[entry] + voters).astype(np.int32), rank[entry].astype(np.float32)
    return Participants.plain(names, sides), Listings(names, start, *lists)


def _listings(ballots: Ballots) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """The line, the alternative and the place of every entry. A tie takes one place."""
    found = [
        (row, number, place)
        for row, order in enumerate(ballots.orders)
        for place, tie in enumerate(_PLACE.findall(order), 1)
        for number in re.findall(r"\d+", tie)
    ]
    entries = pd.DataFrame(found, columns=["row", "number", "place"])
    other = pd.Index(ballots.numbers).get_indexer(pd.Index(entries["number"]))
    wrong = {
        row: f"the item {number} {fault}"
        for faulty, fault in (
            (entries.duplicated(["row", "number"]), "is in the list twice. Keep one of the two."),
            (other < 0, "has no ALTERNATIVE NAME. Add it to the header, or mend the number."),
        )
        for row, number, _ in entries[faulty].itertuples(index=False)
    }
    refusing(ballots.place)(wrong)
    rows = entries["row"].to_numpy(np.intp)
    ballots.check_complete(np.bincount(rows, minlength=len(ballots.orders)) < len(ballots.items))
    return rows, other, entries["place"].to_numpy(np.intp)


def _accepted(path: Path, categories: list[str], accept: tuple[str, ...]) -> list[bool]:
    """By default, all but refusals. The first is wanted, as is any above one that is wanted."""
    if accept:
        keys = [{fold(name), str(k)} for k, name in enumerate(categories, 1)]
        for name in accept:
            if not any(fold(name) in known for known in keys):
                hint = suggestion(name, categories)
                raise InputError(f"{path}: --accept {quoted(name)} is no category. {hint}")
        return [not known.isdisjoint(map(fold, accept)) for known in keys]
    willing = [is_word("willing_bid", name) for name in categories]
    accepted = []
    for k, name in enumerate(categories):
        refused = not willing[k] and has_word("unwilling_bid", name)
        if k and not refused and not any(willing[k:]):
            raise InputError(
                f"{path}: may a voter be given an alternative of the category {quoted(name)}? Give "
                f"--accept CATEGORY for each that they may, out of {listed(categories)}."
            )
        accepted.append(not refused)
    if not all(accepted):
        refusals = listed(name for name, kept in zip(categories, accepted, strict=True) if not kept)
        note(f"{path}: nobody is given what they put under {refusals}. --accept changes that.")
    return accepted
