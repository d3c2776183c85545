"""Preference lists as a mapping from each name to a list, in which a nested list is a tie."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence, Set
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.data import limits
from tigermatch.data.ids import Names
from tigermatch.data.own_lists import Listings, places_in_lists
from tigermatch.errors import Faults, InputError, quoted
from tigermatch.io.markets.listings import explain_unknown_names
from tigermatch.text.files import read_json

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ORDERED = (list, tuple, range, np.ndarray, pd.Series, pd.Index)


def read_lists(path: Path) -> tuple[Mapping[str, Any], Any, Any]:
    """The lists, and the proposers and capacities if the file holds them too."""
    content = read_json(path)
    if not isinstance(content, dict):
        raise InputError(f'{path}: expected each name with its list, as in {{"ann": ["bo"]}}.')
    if isinstance(content.get("preferences"), dict):
        return content["preferences"], content.get("proposers"), content.get("capacities")
    return content, None, None


def from_mapping(lists: Mapping[Any, Any], source: str, faults: Faults) -> Listings:
    texts = [name for name in lists if isinstance(name, str)]
    limits.CELL.check(max(map(len, texts), default=0), source)
    if odd := next(filter(_SURROGATE.search, texts), None):
        raise InputError(f"{source}: the name {quoted(odd)} is not valid text. Mend it.")
    names = Names(pd.Index(list(lists), tupleize_cols=False, dtype=object).infer_objects())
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
    return listings.checked(lambda _, fault: InputError(f"{source}: {fault}"), source, faults)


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
    if not isinstance(choices, _ORDERED) or getattr(choices, "ndim", 1) == 0:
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
