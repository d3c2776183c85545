"""Reads who is forced together: pairs, pairs that chain, or a table of groups."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.groupings import LARGEST_GROUP
from tigermatch.data.ids import Names
from tigermatch.data.loads import UNLIMITED
from tigermatch.errors import InputError, listed
from tigermatch.io.pairs import read_matching, usual_ends
from tigermatch.io.seatings import read_seating
from tigermatch.io.tables.table import read_table
from tigermatch.matching.edges import Edges, components

Pairs = NDArray[np.int32]  # [pair, 2]


def read_forced(
    path: Path, names: Names, capacity: NDArray[np.int32], encoding: str | None
) -> Pairs:
    """Where nobody can have several partners, pairs that chain are a set, with all its pairs.

    Only a command knows how many fit together, so it calls `check_forced_sets`.
    """
    one_each = capacity.max(initial=0) <= 1
    room = capacity * np.int32(UNLIMITED) if one_each else capacity
    table = read_table(path, ("group", "id"), everything=True, encoding=encoding)
    source: Path | list[list[str]] = path
    if table.find("group") and table.find("id") and not usual_ends(table):
        first_round = read_seating(path, names, None, encoding, outsiders=False).group_of[0]
        source = [[*names.ids[pair]] for pair in _pairs_within(first_round)]
    pairs = np.stack(read_matching(source, names, room, encoding), axis=1)
    if not one_each or np.bincount(pairs.ravel()).max(initial=0) < 2:
        return pairs
    check_forced_sets(pairs, names.ids, LARGEST_GROUP, f"a group has {LARGEST_GROUP} at most")
    return _pairs_within(_sets(pairs, len(capacity)))


def check_forced_sets(pairs: Pairs, ids: pd.Index, most: int, limit: str, mend: str = "") -> None:
    """Refuse a set of more than `most` people. `limit` says why."""
    if len(pairs) and (sizes := np.bincount(set_of := _sets(pairs, len(ids)))).max() > most:
        members = listed(sorted(ids[set_of == sizes.argmax()]))
        raise InputError(
            f"`forced` keeps {sizes.max():,} people together ({members}), but {limit}. Take some "
            f"of them out of that file{mend and ', or '}{mend}."
        )


def _sets(pairs: Pairs, people: int) -> NDArray[np.int32]:
    return components(people, Edges(pairs[:, 0], pairs[:, 1], np.zeros(len(pairs))))


def _pairs_within(set_of: NDArray[np.int32]) -> Pairs:
    """-1 is for someone in no set."""
    people = pd.Series(np.flatnonzero(pd.Index(set_of).duplicated(keep=False) & (set_of >= 0)))
    sets = people.groupby(set_of[people])
    pairs = [pair for _, members in sets for pair in combinations(members, 2)]
    return np.array(pairs, np.int32).reshape(-1, 2)
