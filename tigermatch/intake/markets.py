"""The input of `solve`: tells its layout, and reads the lists, the sides and the capacities."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake import roles
from tigermatch.intake.ids import read_ids
from tigermatch.intake.layout import name_key
from tigermatch.intake.list_dicts import from_mapping, read_lists
from tigermatch.intake.list_tables import from_long, from_wide
from tigermatch.intake.listings import Listings
from tigermatch.intake.names import Names, names_in
from tigermatch.intake.pairs import ends_in
from tigermatch.intake.scored_pairs import from_scores
from tigermatch.intake.table import Source, Table, read_table
from tigermatch.people import Column

_ID, _SIDE = ("id", "participantId", "name", "person"), ("side", "role")
_CAPACITY, _CANDIDATE = ("capacity", "places"), ("candidate", "choice")
_SCORE = ("score", "weight")
_HEADERS = (*_ID, *_SIDE, *_CAPACITY, *_CANDIDATE, *_SCORE, "rank")  # a and b may be people


class MarketInput(NamedTuple):
    listings: Listings
    capacity: NDArray[np.int32]
    proposing: NDArray[np.bool_] | None  # none for one population

    def swapped(self) -> "MarketInput":
        """With the other side proposing."""
        if self.proposing is None:
            raise InputError("There are no receivers in one population. Name the proposers.")
        return self._replace(proposing=~self.proposing)


def read_market(
    source: Mapping[Any, Any] | Source,
    people: Source | None = None,
    proposers: Any = None,
    capacities: Any = None,
) -> MarketInput:
    """`people` is a table of id, side and capacity. The arguments override what files say."""
    roster = None if people is None else _table(people)
    own_proposers = own_capacities = None
    if isinstance(source, Mapping):
        place = "preferences"
        listings = from_mapping(source, place)
    elif isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json":
        place = str(source)
        lists, own_proposers, own_capacities = read_lists(Path(source))
        listings = from_mapping(lists, place)
    else:
        place, listings, roster = _from_table(_table(source), roster)
    names = listings.names
    if not len(names.ids):
        raise InputError(f"{place}: there is nobody to match. Give each person with their list.")

    capacity, proposing = np.ones(len(names.ids), np.int32), None
    if own_capacities:
        roles.set_capacities(capacity, own_capacities, names, place)
    if roster:
        proposing = _read_roster(roster, names, proposers, capacity)
    if capacities is not None:
        roles.set_capacities(capacity, capacities, names, place)
    if (
        proposing is None
        and (named := own_proposers if proposers is None else proposers) is not None
    ):
        proposing = roles.named_proposers(named, names, place)
    if proposing is not None:
        _check_sides(listings, proposing, place)
    return MarketInput(listings, capacity, proposing)


def _table(source: Source) -> Table:
    table = read_table(source, _HEADERS, everything=True, short_rows=True)
    if not table.rows:
        raise InputError(f"{table.source}: there are no rows under the header. Add the people.")
    return table


def _column(table: Table, *titles: str) -> Column | None:
    """A column of its own, never one gathered from a grid such as `Rank [Bo]`."""
    own = set(map(name_key, table.header))
    return table.find(*(title for title in titles if name_key(title) in own))


def _from_table(table: Table, roster: Table | None) -> tuple[str, Listings, Table | None]:
    """Also gives the table with the sides and capacities: a row for each person can hold them."""
    owners, candidates = _column(table, *_ID), _column(table, *_CANDIDATE)
    ranks, scores = _column(table, "rank"), _column(table, *_SCORE)
    known = Names(read_ids(roster.need(*_ID, purpose="the names"))) if roster else None
    if candidates or scores:
        misplaced = _column(table, *_SIDE, *_CAPACITY)
        if misplaced and not roster and (ranks or scores):
            raise InputError(
                f"{table.source}: the column {quoted(misplaced.name)} needs one row for each "
                "person. Move it to a table of its own, and give that as --people."
            )
    if owners and candidates and ranks:
        return table.source, from_long(known or names_in(owners), owners, ranks, candidates), roster
    if scores:
        named = [_column(table, "a") or owners, _column(table, "b") or candidates]
        if (
            len(ends := list(filter(None, named)) if all(named) else ends_in(table, known, scores))
            == 2
        ):
            a, b = ends
            return table.source, from_scores(known or names_in(a, b), a, b, scores), roster
    elif owners and not (candidates and len(owners.cells) < table.rows):
        own = Names(read_ids(owners))
        about_them = (owners, _column(table, *_SIDE), _column(table, *_CAPACITY))
        rest = [c for c in table.in_use() if not any(c is other for other in about_them)]
        return table.source, from_wide(known or own, owners, rest), roster or table
    raise InputError(
        f"{table.source}: its header is {listed(table.header)}. Use `id, choice 1, choice 2` and "
        "on for a row a person, `id, rank, candidate` for a row a choice, or `a, b, score`."
    )


def _read_roster(
    roster: Table, names: Names, proposers: Any, capacity: NDArray[np.int32]
) -> NDArray[np.bool_] | None:
    """Fills in the capacities. Gives the proposers, if a column of sides decides them."""
    people = names.in_column(roster.need(*_ID, purpose="the names"))
    if places := _column(roster, *_CAPACITY):
        capacity[people] = places.values(roles.capacity_of, np.int32)
    sides = _column(roster, *_SIDE)
    if not sides or (rows := roles.side_that_proposes(sides, proposers)) is None:
        return None
    proposing = np.zeros(len(capacity), bool)
    proposing[people] = rows
    return proposing


def _check_sides(listings: Listings, proposing: NDArray[np.bool_], place: str) -> None:
    same = proposing.repeat(np.diff(listings.start)) == proposing[listings.other]
    if same.any():
        pair = listings.owners()[same.argmax()], listings.other[same.argmax()]
        one, two = (quoted(listings.names.ids[person]) for person in pair)
        side = "both propose" if proposing[pair[0]] else "neither proposes"
        raise InputError(
            f"{place}: {one} lists {two}, but they are on the same side ({side}). Mend the "
            "proposers, or name none for one population."
        )
