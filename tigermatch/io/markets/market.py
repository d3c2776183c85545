"""The input of `solve`: the lists, the sides and the limits, from whatever holds them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.loads import GroupLimits
from tigermatch.data.own_lists import Listings, MarketInput
from tigermatch.errors import Faults, InputError, quoted
from tigermatch.io.markets import doubtful_names, limits, missing_lists
from tigermatch.io.markets.group_rows import read_without_groups, rows_of_groups
from tigermatch.io.markets.list_arrays import Form, from_arrays
from tigermatch.io.markets.list_dicts import from_mapping, read_lists
from tigermatch.io.markets.listings import people_in
from tigermatch.io.markets.matrices import SOURCE, from_matrix
from tigermatch.io.markets.options import Roles, TableOptions
from tigermatch.io.markets.participants import Elsewhere, Participants
from tigermatch.io.markets.preflib_bids import from_preflib
from tigermatch.io.markets.rosters import Placed, Roster, contact_doubts, ids_of, note_readings
from tigermatch.io.markets.sides import UNNAMED, Sides, check_sides, read_sides
from tigermatch.io.markets.tables import Lists, from_table, people_table, read_tables
from tigermatch.io.rankings.preflib import preflib_type
from tigermatch.io.tables.table import Source
from tigermatch.io.tables.unread import check_unread
from tigermatch.matching.own_plans import OwnPlan
from tigermatch.matching.rounds.settings import Purpose
from tigermatch.rules.participation import NoConsent
from tigermatch.runtime.progress import note


class SolveInput(NamedTuple):
    """A market for the solvers, and what else its results need to know."""

    market: MarketInput
    sides: Sides | None
    scored: bool  # whether the lists are made from scores
    tables: Placed
    reasons: dict[str, NDArray[np.bool_]]  # why some can have no partner; a later one overrides
    plan: OwnPlan

    def members(self) -> dict[str, NDArray[np.bool_]]:
        """Each side by name, or else everyone."""
        if not (sides := self.sides):
            return {"everyone": np.ones(len(self.market.loads.capacity), bool)}
        return dict(zip(sides.names, (sides.proposing, ~sides.proposing), strict=True))

    def sides_in_words(self) -> dict[str, str]:
        """What a sentence calls each of `members`. Summaries keep `proposers` and `receivers`."""
        if not self.sides:
            return {"everyone": "everyone"}
        members, listings = self.members(), self.market.listings
        choosing = [listings.ranks_anyone()[side].any() for side in members.values()]
        usual = ["the first side", "the second side"]
        if not self.scored and sum(choosing) == 1:
            usual = [f"the side that {'chooses' if own else 'is chosen'}" for own in choosing]
        named = zip(members, usual, strict=True)
        return {name: words if name in UNNAMED else f"the side “{name}”" for name, words in named}

    def swapped(self) -> "SolveInput":
        """With the other side proposing."""
        market = self.market.swapped()
        return self._replace(market=market, sides=self.sides and self.sides.led_by(~self.sides[0]))

    def refusing(self, purpose: Purpose) -> NDArray[np.bool_]:
        """Who did not give this consent."""
        return _refusing(self.tables, purpose, len(self.market.loads.capacity))


def read_market(
    source: Mapping[Any, Any] | Source,
    people: Source | None = None,
    roles: Roles | None = None,
    options: TableOptions | None = None,
) -> SolveInput:
    """`people` is a table with a row for each person. `roles` override what files say."""
    options, given = options or TableOptions(), [roles or Roles()]
    is_json = _is_json(source)
    is_preflib = not is_json and preflib_type(source)
    table, members = read_tables([table_in(source), people], options)
    place = table.source if table else "preferences" if isinstance(source, Mapping) else str(source)
    if is_json:
        source, own = read_lists(Path(place))
        given.insert(0, own)
    if options.accept and not is_preflib:
        raise InputError(f"{place}: --accept is for a PrefLib file of categories. Leave it out.")

    def read(roster: Roster | None, faults: Faults) -> Lists:
        elsewhere = known_elsewhere(roster, given, place, faults)
        if table:
            return from_table(table, elsewhere, options, faults)
        if isinstance(source, Mapping):
            return Lists(*from_mapping(source, elsewhere, place, faults))
        return Lists(*from_preflib(Path(place), options.accept))

    with Faults() as faults:
        roster = people_table(members, options, table).checked() if members else None
        groups = _group_names(roster, given, place)
        lists, roster, of_groups = read_without_groups(read, roster, groups, options, faults)
        if not len(lists.who.names.ids):
            raise InputError(f"{place}: there is nobody to match. Give each person their list.")
        return _assembled(lists, roster, of_groups, given, options, place, faults, not table)


def table_in(source: Mapping[Any, Any] | Source) -> Source | None:
    """The source, unless it is a mapping, JSON or a PrefLib file."""
    if isinstance(source, Mapping) or _is_json(source) or preflib_type(source):
        return None
    return source


def _is_json(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json"


def read_matrix_market(
    scores: Any, people: Source | None, roles: Roles, options: TableOptions
) -> SolveInput:
    """As `read_market`, for scores in a matrix or a graph."""
    _refuse_table_options(options, "a matrix or a graph")
    listings, first_side = from_matrix(scores, bool(options.minimize))
    sides = None if first_side is None else Sides(first_side, ("rows", "columns"))
    lists = Lists(Participants.plain(listings.names, sides), listings, bool(options.minimize))
    return _numbered_market(lists, SOURCE, people, roles, options)


def read_array_market(
    arrays: list[NDArray[Any]],
    form: Form,
    people: Source | None,
    roles: Roles,
    options: TableOptions,
) -> SolveInput:
    """As `read_market`, for the arrays of `read_arrays`."""
    _refuse_table_options(options, "arrays")
    listings, first_side = from_arrays(arrays, form)
    who = Participants.plain(listings.names, None if first_side is None else Sides(first_side))
    return _numbered_market(Lists(who, listings), form, people, roles, options)


def _refuse_table_options(options: TableOptions, given: str) -> None:
    if unused := [n for n in ("cells", "zero", "numbering", "accept") if getattr(options, n)]:
        raise InputError(f"`{unused[0]}` is for a table, not for {given}. Leave it out.")


def _numbered_market(
    lists: Lists, place: str, people: Source | None, roles: Roles, options: TableOptions
) -> SolveInput:
    (members,) = read_tables([people], options)
    if not len(lists.who.names.ids):
        raise InputError(f"{place}: there is nobody to match. Give one pair at least.")
    with Faults() as faults:
        roster = people_table(members, options).checked() if members else None
        groups = _group_names(roster, [roles], place)
        _, roster, theirs = read_without_groups(lambda *_: lists, roster, groups, options, faults)
        return _assembled(lists, roster, theirs, [roles], options, place, faults, written_out=True)


def _group_names(roster: Roster | None, roles: list[Roles], place: str) -> list[Any]:
    groups = list(dict.fromkeys(group for _, group in limits.memberships(roles, place)))
    return [*groups, *filter(None, roster.groups.cells)] if roster and roster.groups else groups


def known_elsewhere(
    roster: Roster | None, roles: list[Roles], place: str, faults: Faults
) -> Elsewhere:
    mentioned = [name for names in limits.named_in(roles, place).values() for name in names]
    ids = ids_of(roster, faults) if roster else pd.Index([], dtype=str)
    return Elsewhere(roster, ids, mentioned, _group_names(roster, roles, place))


def _assembled(
    lists: Lists,
    roster: Roster | None,
    of_groups: list[Roster],
    roles: list[Roles],
    options: TableOptions,
    place: str,
    faults: Faults,
    written_out: bool,
) -> SolveInput:
    """With `written_out`, as in a dict, an empty list was given and is not merely missing."""
    who, listings, scored = lists.who, lists.listings, lists.minimize is not None
    names, people = who.names, len(who.names.ids)
    if options.minimize and not scored:
        raise InputError(f"{place}: --minimize is for scores, and these are lists. Leave it out.")
    if roster:
        check_unread(roster.who.table, roster.read, names, faults)
    own = lists.roster
    if own and who.with_groups is not names:
        rows = who.with_groups.places(own.ids.cells)[own.ids.codes] >= people
        own, of_groups = own.only(~rows, options), [rows_of_groups(own, rows, options), *of_groups]
    tables = [(one, people_in(one.ids, names, faults)) for one in (own, roster) if one]
    for one, _ in tables:
        note_readings(one)
        for column, doubt in contact_doubts(one) if options.contact else ():
            faults.add(InputError(f"{column.source}: the column {quoted(column.name)} {doubt}"))
    stated = limits.Stated(tables, of_groups, roles, options, place)
    groups = limits.read_groups(names, stated, faults)
    if who.mentioned and not faults.lines:
        doubtful_names.check_mentions(listings, who, limits.named_in(roles, place), groups, place)
    choosers = None if scored else missing_lists.lone_choosers(listings, people)
    asked = next((one.proposers for one in roles[::-1] if one.proposers is not None), None)
    grouped = None if groups is None else groups.of >= 0
    sides = read_sides(who.sides, tables, asked, choosers, grouped, names, place)
    reasons = {}
    if not scored:
        sure = not written_out or bool(roster or groups)
        listings, sides = _with_missing_lists(lists, choosers, sides, groups, sure, place, faults)
        if sides and choosers is not None and listings is not lists.listings:
            chosen_side = sides.proposing != sides.proposing[choosers.argmax()]
            times = np.bincount(lists.listings.other, minlength=people)[:people]
            reasons["nobody chose them"] = chosen_side & (times == 0)
    if sides and not (scored and sides is who.sides):  # those are right as they are made
        check_sides(listings, sides.proposing, place, faults)
    loads = limits.read_market_loads(names, sides, groups, stated, faults)
    if groups and not loads.groups and who.with_groups is names:
        note(f"{place}: no group has a capacity or a list, so the groups have no effect.")
    if (absent := _refusing(tables, "take part", people)).any():
        note(f"People who did not consent to take part, and get no partner: {absent.sum():,}.")
        loads.capacity[absent] = loads.minimum[absent] = 0
        reasons[NoConsent.why] = absent
    proposing = sides.proposing if sides else None
    market = MarketInput(listings, loads, proposing, place, bool(lists.minimize))
    return SolveInput(market, sides, scored, tables, reasons, OwnPlan.empty(absent))


def _with_missing_lists(
    lists: Lists,
    choosers: NDArray[np.bool_] | None,
    sides: Sides | None,
    groups: GroupLimits | None,
    sure: bool,
    place: str,
    faults: Faults,
) -> tuple[Listings, Sides | None]:
    """Unless it is `sure` that empty lists are missing ones, the market's shape must show it."""
    who, listings = lists.who, lists.listings
    if who.unconfirmed:
        doubtful_names.check_spellings(listings, who, place, faults)
    if choosers is None:
        anyone = False
    elif sides:
        anyone = len(np.unique(sides.proposing[choosers])) == 1
    elif anyone := sure or missing_lists.surely_two_sides(listings, choosers):
        sides = Sides(choosers)
    else:
        note(
            f"{place}: nobody who is chosen has a list. If they accept anyone, name the proposers."
        )
    if who.with_groups is not who.names:
        missing_lists.refuse_chosen_groups(listings, len(who.names.ids), place, faults)
    elif not anyone:
        return listings, sides
    listings = missing_lists.completed(listings, who.names, groups, anyone)
    if count := len(np.unique(listings.owners()[listings.rank == 0])):
        note(f"{place}: {count:,} of those chosen have no list, and accept anyone.")
    return listings, sides


def _refusing(tables: Placed, purpose: Purpose, people: int) -> NDArray[np.bool_]:
    refusing = np.zeros(people, bool)
    for roster, person in tables:
        if roster.consents:
            refusing[person[roster.refusing(purpose) & (person >= 0)]] = True
    return refusing
