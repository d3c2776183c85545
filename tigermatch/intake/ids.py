"""Ids: the column that names people, and files that name pairs of them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake.names import Names
from tigermatch.intake.table import Source, Table, read_table
from tigermatch.people import Column
from tigermatch.runtime.progress import note

_PAIR_HEADERS = [("a", "b"), ("partner_a_id", "partner_b_id"), ("id", "candidate")]


def id_keys(ids: pd.Index) -> pd.Index:
    """The case of a mail address means nothing, and nobody may be matched with themselves."""
    return ids.where(~ids.str.contains("@", regex=False), ids.str.lower())


def same_people(ids: pd.Index, among: pd.Index) -> NDArray[np.intp]:
    """The place of each of some distinct ids, or -1. Only a mail address may differ in case."""
    return id_keys(among).get_indexer(id_keys(ids))


def read_ids(column: Column) -> pd.Index:
    ids = pd.Index(column.cells, dtype=str, name="id").take(column.codes)
    if "" in column.cells:
        raise column.error(int(np.argmax(ids == "")), "the id is blank. Give everyone an id.")
    plain = id_keys(ids)
    if plain.has_duplicates:
        again = int(plain.duplicated().argmax())
        first = column.row_numbers[np.argmax(plain == plain[again])]
        fault = f"the id {quoted(ids[again])} is a duplicate of row {first}. Keep one of the two."
        raise column.error(again, fault)
    return ids


def read_pairs(source: Source, ids: pd.Index, encoding: str | None) -> NDArray[np.int32]:
    """[pair, 2]: the pairs in a table of two id columns. Those with an outsider are counted."""
    return within_cohort(read_any_pairs(source, ids, encoding))


def within_cohort(pairs: NDArray[np.int32]) -> NDArray[np.int32]:
    return pairs[(pairs >= 0).all(axis=1)]


def read_any_pairs(source: Source, ids: pd.Index, encoding: str | None) -> NDArray[np.int32]:
    """As `read_pairs`, but an outsider is -1."""
    table = read_table(source, everything=True, encoding=encoding)
    known = Names(ids)
    columns = pair_columns(table, known)
    pairs = np.stack([known.with_outsiders(column) for column in columns], axis=1)
    inside = (pairs >= 0).all(axis=1)
    if not inside.all():
        share = f"{(~inside).sum():,} of {len(pairs):,}"
        note(f"{table.source}: {share} pairs name an id not in the cohort.")
    header = known.places([c.name for c in columns])  # a file with no header loses no pair
    if starts_with_pair(source, columns, known) and (header >= 0).all():
        pairs = np.vstack([pairs, header])
    return pairs.astype(np.int32)


def starts_with_pair(source: Source, columns: list[Column], known: Names) -> bool:
    """Whether a file has no header. The header `a,b` is not the pair of people called A and B."""
    names = [column.name for column in columns]
    if isinstance(source, pd.DataFrame):
        return False
    if [name.lower() for name in names] != ["a", "b"]:
        return bool((known.places(names) >= 0).any())
    if pair := all(name in known.ids for name in names):
        note(
            f"{columns[0].source}: the first row names two people, and is read as a pair. If it "
            "is a header, make it partner_a_id,partner_b_id."
        )
    return pair


def pair_columns(table: Table, known: Names) -> list[Column]:
    """The two columns that hold the ids of pairs."""
    named = ([table.find(name) for name in names] for names in _PAIR_HEADERS)
    columns = next((list(filter(None, pair)) for pair in named if all(pair)), None)
    columns = columns or [c for c in table.columns.values() if c.name or any(c.cells)]
    if len(columns) > 2:
        columns = [c for c in columns if (known.places(c.cells) >= 0).any()] or columns[:2]
    if len(columns) != 2:
        raise InputError(
            f"{table.source}: expected two columns of ids, but its header is "
            f"{listed(table.header)}. Name the two columns a and b."
        )
    return columns
