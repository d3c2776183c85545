"""The one reader of pairs: exclusions, earlier rounds, forced pairs, couples and matchings."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake.names import Names
from tigermatch.intake.table import Source, Table, read_table
from tigermatch.intake.typed import cell_text
from tigermatch.people import Column
from tigermatch.runtime.progress import note

PairsSource = Source | Mapping[Any, Any] | Iterable[Any]
_HEADERS = [("a", "b"), ("partner_a_id", "partner_b_id"), ("id", "candidate")]


def read_ends(
    source: PairsSource,
    names: Names,
    encoding: str | None,
    what: str = "the pairs",
    *,
    titled: bool = False,
) -> list[Column]:
    """The two columns of names in a table, in a list of pairs, or in a mapping to partners.

    A file may lack its header. With `titled`, a first row `a,b` is one whatever people are called.
    """
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        return _from_python(source, what, pd.api.types.is_string_dtype(names.ids))
    table = _table_of_pairs(source, names, encoding)
    if len(ends := ends_in(table, names)) != 2:
        raise InputError(
            f"{table.source}: expected two columns of ids, but its header is "
            f"{listed(table.header)}. Name the two columns a and b."
        )
    if _starts_with_pair(table, ends, names, titled):
        return list(map(_with_header, ends))
    return ends


def ends_in(table: Table, names: Names | None, besides: Column | None = None) -> list[Column]:
    """The columns that may name pairs: by a usual header, else those that hold `names`."""
    for titles in _HEADERS:
        if len(ends := list(filter(None, map(table.find, titles)))) == 2:
            return ends
    ends = [column for column in table.in_use() if column is not besides]
    if len(ends) > 2 and names:
        return [column for column in ends if (names.places(column.cells) >= 0).any()] or ends[:2]
    return ends


def read_any_pairs(source: PairsSource, names: Names, encoding: str | None) -> NDArray[np.int32]:
    """[pair, 2], with -1 for someone outside the cohort. Such pairs are counted in a note."""
    ends = read_ends(source, names, encoding)
    pairs = np.stack(list(map(names.with_outsiders, ends)), axis=1).astype(np.int32)
    if outside := len(pairs) - len(within_cohort(pairs)):
        note(f"{ends[0].source}: {outside:,} of {len(pairs):,} pairs name an id not in the cohort.")
    return pairs


def read_pairs(source: PairsSource, names: Names, encoding: str | None) -> NDArray[np.int32]:
    return within_cohort(read_any_pairs(source, names, encoding))


def within_cohort(pairs: NDArray[np.int32]) -> NDArray[np.int32]:
    return pairs[(pairs >= 0).all(axis=1)]


def has_usual_header(ends: list[Column]) -> bool:
    return tuple(column.name.lower() for column in ends) in _HEADERS


def _table_of_pairs(source: Source, names: Names, encoding: str | None) -> Table:
    def people_in(row: list[str]) -> int:
        return int(np.count_nonzero(names.places([cell.strip() for cell in row]) >= 0))

    read = partial(read_table, source, everything=True, encoding=encoding)
    table = read([*chain(*_HEADERS)])
    if table.above and (people_in(table.header) or not has_usual_header(ends_in(table, None))):
        table = read()  # a cell such as `A` in a row of data may have passed for the header
    # Where only later rows have a remark beside them, the first ones look like a title.
    for number, row in enumerate(table.above, 1):
        if people_in(row) > 1:
            raise InputError(
                f"{table.source}, row {number}: this names two people, but looks like a title. "
                "Make the first row a header that names the two columns of ids a and b."
            )
    return table


def _starts_with_pair(table: Table, ends: list[Column], names: Names, titled: bool) -> bool:
    """The header `a,b` is not the pair of people called A and B."""
    titles = [column.name for column in ends]
    usual = tuple(title.lower() for title in titles)
    if table.typed or usual in _HEADERS[1:]:
        return False
    if usual != ("a", "b"):
        return bool((names.places(titles) >= 0).any())
    if titled or len(table.in_use()) > 2 or not all(title in names.ids for title in titles):
        return False
    note(
        f"{table.source}: the first row names two people, and is read as a pair. If it is a "
        "header, make it partner_a_id,partner_b_id."
    )
    return True


def _with_header(column: Column) -> Column:
    codes = np.append(len(column.cells), column.codes)
    numbers = np.append(column.row_numbers[:1].min(initial=2) - 1, column.row_numbers)
    return Column(column.source, column.name, [*column.cells, column.name], codes, numbers)


def _from_python(source: Any, what: str, as_text: bool) -> list[Column]:
    """The people of `solve` may be numbers or tuples, and then a cell keeps its type."""
    if isinstance(source, Mapping | pd.Series):
        source = [
            (name, partner)
            for name, partners in source.items()
            for partner in (partners if isinstance(partners, list | set) else [partners])
        ]
    if not isinstance(source, Iterable):
        raise InputError(f"{what}: {quoted(source)} is not a table or a list of pairs. Give one.")
    cells: list[Any] = []
    for pair in source:
        if isinstance(pair, str) or not isinstance(pair, Iterable) or len(pair := [*pair]) != 2:
            raise InputError(f"{what}: {quoted(pair)} is not a pair. Give two names.")
        cells += ["" if name is None else cell_text(name) if as_text else name for name in pair]
    rows = np.arange(len(cells) // 2)
    return [Column(what, title, cells[k::2], rows, rows + 1) for k, title in enumerate("ab")]
