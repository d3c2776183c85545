"""The input of `solve`: the lists, the sides and the capacities, from whatever holds them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.loads import Loads
from tigermatch.data.own_lists import Listings, MarketInput
from tigermatch.errors import Faults, InputError, add_each, quoted
from tigermatch.io.markets import roles
from tigermatch.io.markets.list_arrays import Form, from_arrays
from tigermatch.io.markets.list_dicts import from_mapping, read_lists
from tigermatch.io.markets.listings import ONE_SIDE_RANKS, TableOptions, people_in, values_in
from tigermatch.io.markets.matrices import SOURCE, from_matrix
from tigermatch.io.markets.tables import Roster, from_table, read_tables, roster_in
from tigermatch.io.tables.table import Source
from tigermatch.io.tables.unread import check_unread
from tigermatch.kernels.jit import hot


def read_market(
    source: Mapping[Any, Any] | Source,
    people: Source | None = None,
    proposers: Any = None,
    capacities: Any = None,
    options: TableOptions | None = None,
) -> MarketInput:
    """`people` is a table of id, side and capacity. The arguments override what files say."""
    options = options or TableOptions()
    is_json = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json"
    sources = [None if is_json or isinstance(source, Mapping) else source, people]
    table, members = read_tables(sources, options.ignore)
    own_proposers = own_capacities = None
    with Faults() as faults:
        rosters = given = [roster_in(members)] if members else []
        if table:
            place = table.source
            listings, rosters = from_table(table, given, options, faults)
        else:
            place, lists = "preferences", source
            if not isinstance(lists, Mapping):
                place = str(source)
                lists, own_proposers, own_capacities = read_lists(Path(place))
            listings = from_mapping(lists, place, faults)
        names = listings.names
        if not len(names.ids):
            raise InputError(f"{place}: there is nobody to match. Give each person their list.")
        if members:
            check_unread(members, given[0], names, faults)

        market = MarketInput(listings, _one_place_each(names), None, place)
        if own_capacities:
            roles.set_capacities(market.loads.capacity, own_capacities, names, place, faults)
        market = _with_roles(market, rosters, proposers, capacities, faults, own_proposers)
    if _only_one_side_ranks(listings, written_out=not table):
        raise InputError(f"{place}: {ONE_SIDE_RANKS}")
    return market


def read_matrix_market(
    scores: Any, people: Source | None, proposers: Any, capacities: Any, options: TableOptions
) -> MarketInput:
    """As `read_market`, for scores in a matrix or a graph."""
    _refuse_table_options(options, "a matrix or a graph")
    return _numbered_market(*from_matrix(scores), SOURCE, people, proposers, capacities, options)


def read_array_market(
    arrays: list[NDArray[Any]],
    form: Form,
    people: Source | None,
    proposers: Any,
    capacities: Any,
    options: TableOptions,
) -> MarketInput:
    """As `read_market`, for the arrays of `read_arrays`."""
    _refuse_table_options(options, "arrays")
    return _numbered_market(
        *from_arrays(arrays, form), form, people, proposers, capacities, options
    )


def _one_place_each(names: Names) -> Loads:
    return Loads.up_to(np.ones(len(names.ids), np.int32))


def _refuse_table_options(options: TableOptions, given: str) -> None:
    if unused := [name for name in ("cells", "zero", "numbering") if getattr(options, name)]:
        raise InputError(f"`{unused[0]}` is for a table, not for {given}. Leave it out.")


def _numbered_market(
    listings: Listings,
    first_side: NDArray[np.bool_] | None,
    place: str,
    people: Source | None,
    proposers: Any,
    capacities: Any,
    options: TableOptions,
) -> MarketInput:
    (members,) = read_tables([people], options.ignore)
    if not len((names := listings.names).ids):
        raise InputError(f"{place}: there is nobody to match. Give one pair at least.")
    with Faults() as faults:
        rosters = [roster_in(members)] if members else []
        if members:
            check_unread(members, rosters[0], names, faults)
        market = MarketInput(listings, _one_place_each(names), first_side, place)
        return _with_roles(market, rosters, proposers, capacities, faults)


def _with_roles(
    market: MarketInput,
    rosters: list[Roster],
    proposers: Any,
    capacities: Any,
    faults: Faults,
    own_proposers: Any = None,
) -> MarketInput:
    """With the capacities and sides that the tables of people and then the arguments give."""
    listings, proposing, place = market.listings, market.proposing, market.source
    capacity = market.loads.capacity
    names, by_column = listings.names, False
    for roster in rosters:
        if (by_side := _read_roster(roster, names, proposers, capacity, faults)) is not None:
            proposing, by_column = by_side, True
    if capacities is not None:
        roles.set_capacities(capacity, capacities, names, place, faults)
    named = own_proposers if proposers is None else proposers
    if not by_column and named is not None:
        proposing = roles.named_proposers(named, names, place)
    if proposing is not None:
        _check_sides(listings, proposing, place, faults)
    return market._replace(proposing=proposing)


def _only_one_side_ranks(listings: Listings, written_out: bool) -> bool:
    """Whether nobody who is chosen has a list.

    An empty list that is `written_out`, as in a dict, may really mean "nobody". Such lists count as
    missing only where several choose among several, and nobody else is in the market.
    """
    has_list = np.diff(listings.start) > 0
    if has_list.all() or not has_list.any() or has_list[listings.other].any():
        return False
    choosers, chosen = int(has_list.sum()), len(np.unique(listings.other))
    several = 1 < min(choosers, chosen) < len(listings.other)
    return not written_out or (several and choosers + chosen == len(has_list))


def _read_roster(
    roster: Roster, names: Names, proposers: Any, capacity: NDArray[np.int32], faults: Faults
) -> NDArray[np.bool_] | None:
    """Fills in the capacities. Gives the proposers, if a column of sides decides them."""
    people = people_in(roster.ids, names, faults)
    if roster.capacities:
        given = roster.capacities.values(bool, bool) & (people >= 0)
        capacity[people[given]] = values_in(roster.capacities, roles.capacity_of, faults)[given]
    if not roster.sides or (rows := roles.side_that_proposes(roster.sides, proposers)) is None:
        return None
    proposing = np.zeros(len(capacity), bool)
    proposing[people[rows & (people >= 0)]] = True
    return proposing


def _check_sides(
    listings: Listings, proposing: NDArray[np.bool_], place: str, faults: Faults
) -> None:
    if not _lists_own_side(listings.start, listings.other, proposing):
        return
    owner, other = listings.owners(), listings.other
    same = proposing[owner] == proposing[other]
    same &= owner != other  # listing oneself is reported elsewhere
    if listings.scores is not None and not listings.directed:
        same &= owner < other  # one row made both listings

    def error(entry: int) -> InputError:
        one, two = (quoted(listings.names.ids[people[entry]]) for people in (owner, other))
        side = "both propose" if proposing[owner[entry]] else "neither proposes"
        return InputError(
            f"{place}: {one} lists {two}, but they are on the same side ({side}). Mend the "
            "list, the sides or the proposers, or name none for one population."
        )

    add_each(faults, np.flatnonzero(same), error)


@hot
def _lists_own_side(
    start: NDArray[np.int64], other: NDArray[np.int32], proposing: NDArray[np.bool_]
) -> bool:
    for person in range(len(proposing)):
        for listed in other[start[person] : start[person + 1]]:
            if proposing[np.uint32(listed)] == proposing[person]:
                return True
    return False
