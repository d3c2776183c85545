"""Preference lists as a mapping from each name to a list, in which a nested list is a tie."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data import limits
from tigermatch.data.ids import Names
from tigermatch.data.own_lists import Listings, places_in_lists
from tigermatch.errors import Faults, InputError, listed, quoted, suggestion
from tigermatch.io.markets.listings import explain_unknown_names
from tigermatch.io.markets.options import Roles
from tigermatch.io.markets.participants import Elsewhere, Participants, of_mapping
from tigermatch.runtime.progress import note
from tigermatch.text.files import read_json

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ORDERED = (list, tuple, range, np.ndarray, pd.Series, pd.Index)


def read_lists(path: Path) -> tuple[Mapping[str, Any], Roles]:
    """The lists, and what else the file says of people."""
    content = read_json(path)
    if not isinstance(content, dict):
        raise InputError(f'{path}: expected each name with its list, as in {{"ann": ["bo"]}}.')
    if not isinstance(content.get("preferences"), dict):
        return content, Roles()
    if unread := sorted(content.keys() - {"preferences", *Roles._fields}):
        note(f"{path}: not read: {listed(unread)}. {suggestion(unread[0], Roles._fields)}")
    return content["preferences"], Roles(*map(content.get, Roles._fields))


def from_mapping(
    lists: Mapping[Any, Any], elsewhere: Elsewhere, source: str, faults: Faults
) -> tuple[Participants, Listings]:
    texts = [name for name in lists if isinstance(name, str)]
    limits.CELL.check(max(map(len, texts), default=0), source)
    if odd := next(filter(_SURROGATE.search, texts), None):
        raise InputError(f"{source}: the name {quoted(odd)} is not valid text. Mend it.")
    values = list(lists.values())
    who = of_mapping(list(lists), lambda rows: _chosen(values, rows), elsewhere)
    names = who.with_groups
    if len(names.ids) > len(lists) or names is not who.names:
        lists = {name: lists.get(name) for name in names.ids.tolist()}
    others, tied = bytearray(), {}
    start = np.zeros(len(lists) + 1, np.int64)
    for person, (name, choices) in enumerate(lists.items()):
        try:
            people, ranks = _read_list(choices, names)
        except ValueError as fault:
            faults.add(InputError(f"{source}, the list of {quoted(name)}: {fault}"))
            people, ranks = [], None
            if faults.full:  # the search for a near miss is slow
                start[person + 1 :] = start[person]
                faults.lines.append(f"{source}: the later lists were not read.")
                break
        others += struct.Struct(f"{len(people)}i").pack(*people)
        start[person + 1] = len(others) // 4
        if ranks:
            tied[person] = ranks
    if not others:
        explain_unknown_names(source, faults)
    rank = places_in_lists(start)
    for person, ranks in tied.items():
        rank[start[person] : start[person + 1]] = ranks
    listings = Listings(names, start, np.frombuffer(others, np.int32), rank)
    return who, listings.checked(lambda _, fault: InputError(f"{source}: {fault}"), source, faults)


def _chosen(lists: list[Any], rows: NDArray[np.intp]) -> list[Any]:
    return names_on(lists[row] for row in rows.tolist())


def names_on(lists: Iterable[Any]) -> list[Any]:
    """The distinct texts and whole numbers on these lists. No other name can be new."""
    places = chain.from_iterable(filter(_is_list, lists))
    ties = (place if _is_list(place) or isinstance(place, Set) else [place] for place in places)
    names = (name for tie in ties for name in tie if isinstance(name, str | int | np.integer))
    return [n for n in dict.fromkeys(names) if n != "" and not _SURROGATE.search(str(n))]


def _is_list(given: Any) -> bool:
    return isinstance(given, _ORDERED) and getattr(given, "ndim", 1) > 0


def tiers_of(choices: Sequence[Any], names: Names) -> tuple[list[int], list[int]]:
    """The people on a list that may hold ties, and the rank of each."""
    people: list[int] = []
    ranks: list[int] = []
    for rank, tier in enumerate(filter(None, (list(_tier(c, names)) for c in choices)), 1):
        people += tier
        ranks += [rank] * len(tier)
    return people, ranks


def _read_list(choices: Any, names: Names) -> tuple[Sequence[int], list[int] | None]:
    if choices is None:
        return [], None
    if not _is_list(choices):
        raise ValueError(f"{quoted(choices)} is not a list. Give the names in order, in [ ].")
    limits.LIST.check(len(choices), "it is too long")
    if len(choices) > 1:
        try:
            return itemgetter(*choices)(names.exact), None  # one call for a whole plain list
        except (KeyError, TypeError):
            pass
    return tiers_of(list(choices), names)


def _tier(choice: Any, names: Names) -> Iterator[int]:
    is_name = isinstance(choice, tuple) and names.find(choice) >= 0
    is_tie = isinstance(choice, (*_ORDERED, Set)) and not is_name
    for name in choice if is_tie else [choice]:
        if isinstance(name, list):
            raise ValueError(f"{quoted(name)} is a tie within a tie. Remove the inner [ ].")
        yield names.person(name)
