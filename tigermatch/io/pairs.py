"""The one reader of pairs: exclusions, earlier rounds, forced pairs, couples and matchings."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.people import Column, People, side_id, within_cohort
from tigermatch.errors import InputError, listed, quoted
from tigermatch.io.sides.references import ends_with_sides
from tigermatch.io.tables.sources import Source, as_frame, is_table
from tigermatch.io.tables.table import Table, read_table
from tigermatch.io.tables.typed import cell_text
from tigermatch.kernels.indices import pair_codes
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

    A file may lack its header. With `titled`, a first row `a,b` is always taken for the header,
    even if two people have those names.
    """
    if not is_table(source):
        ends = _from_python(source, what, pd.api.types.is_string_dtype(names.ids))
        return ends_with_sides(ends, names)
    table = _table_of_pairs(source, names, encoding)
    if len(ends := ends_in(table, names)) != 2:
        raise InputError(
            f"{table.source}: expected two columns of ids, but its header is "
            f"{listed(table.header)}. Name the two columns a and b."
        )
    if _starts_with_pair(table, ends, names, titled):
        ends = list(map(_header_as_first_row, ends))
    return ends_with_sides(ends, names)


def ends_in(table: Table, names: Names | None, besides: Column | None = None) -> list[Column]:
    """The columns that may name pairs: by a usual header, else those that hold `names`."""
    if ends := usual_ends(table):
        return ends
    ends = [column for column in table.in_use() if column is not besides]
    if len(ends) > 2 and names:
        return [column for column in ends if (names.places(column.cells) >= 0).any()] or ends[:2]
    return ends


def usual_ends(table: Table) -> list[Column]:
    """The two columns under a usual header of pairs, or none."""
    found = ([*filter(None, map(table.find, titles))] for titles in _HEADERS)
    return next((ends for ends in found if len(ends) == 2), [])


def any_pairs_in(ends: list[Column], names: Names) -> NDArray[np.int32]:
    """[pair, 2], with -1 for someone outside the cohort. Such pairs are counted in a note."""
    pairs = np.stack(list(map(names.with_outsiders, ends)), axis=1).astype(np.int32)
    if outside := len(pairs) - len(within_cohort(pairs)):
        note(f"{ends[0].source}: {outside:,} of {len(pairs):,} pairs name an id not in the cohort.")
    return pairs


def read_pairs(source: PairsSource, names: Names, encoding: str | None) -> NDArray[np.int32]:
    return within_cohort(any_pairs_in(read_ends(source, names, encoding), names))


def has_usual_header(ends: list[Column]) -> bool:
    return tuple(column.name.lower() for column in ends) in _HEADERS


def _table_of_pairs(source: Source, names: Names, encoding: str | None) -> Table:
    def people_in(row: list[str]) -> int:
        return int(np.count_nonzero(names.places([cell.strip() for cell in row]) >= 0))

    read = partial(read_table, as_frame(source), everything=True, encoding=encoding)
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
    """Whether the row that was read as the header is in fact the first pair."""
    titles = [column.name for column in ends]
    usual = tuple(title.lower() for title in titles)
    if table.typed or usual in _HEADERS[1:]:
        return False
    if usual != ("a", "b"):
        sides = names.sides.names if names.sides else ()
        texts = [*titles, *(side_id(side, title) for side in sides for title in titles)]
        return bool((names.places(texts) >= 0).any())
    if titled or len(table.in_use()) > 2 or not all(title in names.ids for title in titles):
        return False
    note(
        f"{table.source}: the first row names two people, and is read as a pair. If it is a "
        "header, make it partner_a_id,partner_b_id."
    )
    return True


def _header_as_first_row(column: Column) -> Column:
    codes = np.append(len(column.cells), column.codes)
    numbers = np.append(column.row_numbers[:1].min(initial=2) - 1, column.row_numbers)
    return Column(column.source, column.name, [*column.cells, column.name], codes, numbers)


def _from_python(source: Any, what: str, as_text: bool) -> list[Column]:
    """Pairs or a mapping as two columns. Unless `as_text`, ids keep their Python types."""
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


# Known couples: the truth from which models learn, and by which they are judged.


def read_couples(source: PairsSource, people: People, encoding: str | None) -> NDArray[np.int32]:
    """[couple, 2], from a table of two id columns, from pairs of ids or from a mapping."""
    if people.numbered:
        raise InputError(
            "Couples name people by id, but the export has no id column. Add one, and name it as "
            "`id` in the config."
        )
    columns = read_ends(source, known := Names.of(people), encoding, "the couples")
    couples = np.stack([_people(column, known) for column in columns], axis=1)
    if (alone := couples[:, 0] == couples[:, 1]).any():
        name = quoted(people.ids[couples[alone.argmax(), 0]])
        raise columns[1].error(int(alone.argmax()), f"{name} is their own partner. Mend the row.")
    rows = np.sort(np.unique(pair_codes(*couples.T), return_index=True)[1])
    if repeats := len(couples) - len(rows):
        note(f"{columns[0].source}: {repeats:,} rows repeat a couple, which counts once.")
    _one_couple_each(couples[rows].ravel(), rows, columns, people.ids)
    return couples[rows].astype(np.int32)


def _people(column: Column, known: Names) -> NDArray[np.intp]:
    people = known.with_outsiders(column)
    if (people < 0).any():
        row = int(np.argmax(people < 0))
        cell = column.cells[column.codes[row]]
        fault = f"{quoted(cell)} is an unknown id" if cell else "the id is blank"
        raise column.error(row, f"{fault}. Give an id of the cohort, or remove the couple.")
    return people


def _one_couple_each(
    people: NDArray[np.intp], rows: NDArray[np.intp], columns: list[Column], ids: pd.Index
) -> None:
    if (again := pd.Index(people).duplicated()).any():
        place = int(again.argmax())
        first = columns[0].row_numbers[rows[np.argmax(people == people[place]) // 2]]
        fault = f"{quoted(ids[people[place]])} is in two couples, here and in row {first}."
        raise columns[place % 2].error(int(rows[place // 2]), f"{fault} Keep one of them.")


# A matching that the user made, to be audited.


def read_matching(
    source: PairsSource,
    names: Names,
    capacity: NDArray[np.int32] | None = None,
    encoding: str | None = None,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """From a table of two names a row, from pairs, or from a mapping to each one's partners.

    A pair may be given in both orders, and a row with one name is a person left single. Pairs
    to audit are read with no `capacity`, since the audit names the limits that they break.
    """
    ends = read_ends(source, names, encoding, "the matching", titled=True)
    pairs = within_cohort(np.stack([names.in_column(end, blanks=True) for end in ends], axis=1))
    place, pairs = ends[0].source, pairs[np.unique(pair_codes(*pairs.T), return_index=True)[1]]
    a, b = pairs.min(axis=1), pairs.max(axis=1)
    if (a == b).any():
        name = quoted(names.ids[a[a == b][0]])
        raise InputError(f"{place}: {name} is paired with themselves. Remove that pair.")
    if capacity is None:
        return a, b
    partners = np.bincount(pairs.ravel(), minlength=len(capacity))
    if len(over := np.flatnonzero(partners > capacity)):
        theirs = listed(names.ids[np.append(b[a == over[0]], a[b == over[0]])])
        raise InputError(
            f"{place}: {quoted(names.ids[over[0]])} has a capacity of {capacity[over[0]]}, but is "
            f"paired with {theirs}. Remove a pair."
        )
    return a, b
