"""A matching that the user made, to be audited."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake.names import Names
from tigermatch.intake.table import Source, read_table

OwnMatching = Source | Mapping[Any, Any] | Iterable[Any]


def read_matching(
    source: OwnMatching, names: Names, capacity: NDArray[np.int32], encoding: str | None = None
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """From a table of two names a row, from pairs, or from a mapping to each one's partners.

    A pair may be given in both orders, and a row with one name is a person left single.
    """
    if isinstance(source, str | os.PathLike | pd.DataFrame):
        place, pairs = _from_table(source, names, encoding)
    else:
        place, pairs = "the matching", _from_python(source, names)
    pairs = np.unique(np.sort(pairs[(pairs >= 0).all(axis=1)], axis=1), axis=0).astype(np.int32)
    a, b = pairs.T.copy()
    if (a == b).any():
        name = quoted(names.ids[a[a == b][0]])
        raise InputError(f"{place}: {name} is paired with themselves. Remove that pair.")
    partners = np.bincount(pairs.ravel(), minlength=len(capacity))
    if len(over := np.flatnonzero(partners > capacity)):
        theirs = listed(names.ids[np.append(b[a == over[0]], a[b == over[0]])])
        raise InputError(
            f"{place}: {quoted(names.ids[over[0]])} has a capacity of {capacity[over[0]]}, but is "
            f"paired with {theirs}. Remove a pair."
        )
    return a, b


def _from_table(
    source: Source, names: Names, encoding: str | None
) -> tuple[str, NDArray[np.int32]]:
    table = read_table(source, everything=True, encoding=encoding)
    columns = list(filter(None, (table.find("a"), table.find("b"))))
    titled = len(columns) == 2
    if not titled:
        columns = [c for c in table.columns.values() if c.name or any(c.cells)]
    if len(columns) != 2:
        raise InputError(
            f"{table.source}: its header is {listed(table.header)}. Name the two columns of "
            "partners a and b."
        )
    pairs = np.stack([names.in_column(column, blanks=True) for column in columns], axis=1)
    if titled or isinstance(source, pd.DataFrame):
        return table.source, pairs
    # In a file with no header, the first row is a pair too.
    return table.source, np.vstack([pairs, [names.find(column.name) for column in columns]])


def _from_python(source: Any, names: Names) -> NDArray[np.int32]:
    if isinstance(source, Mapping):
        source = [
            (name, partner)
            for name, partners in source.items()
            for partner in (partners if isinstance(partners, list | set) else [partners])
        ]
    people = []
    for pair in source:
        if isinstance(pair, str) or not isinstance(pair, Iterable) or len(pair := [*pair]) != 2:
            raise InputError(f"the matching: {quoted(pair)} is not a pair. Give two names.")
        try:
            people += [-1 if name is None else names.person(name) for name in pair]
        except ValueError as fault:
            raise InputError(f"the matching: {fault}") from None
    return np.array(people, np.int32).reshape(-1, 2)
