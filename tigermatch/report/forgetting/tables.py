"""Erases a person from a result table, a batch of rows at a time.

Columns are known by their names, which mean the same in every command's tables.
"""

import codecs
import csv
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from tigermatch.report.forgetting.mails import mails_without
from tigermatch.report.forgetting.person import BETWEEN, Person
from tigermatch.report.forgetting.texts import ID_KEYS
from tigermatch.report.renaming import ID_COLUMNS
from tigermatch.report.tables import guarded, quoted_lines, unguarded
from tigermatch.runtime.atomic import replacing

# Rows that say whom others met stay, with a placeholder. Any other row that names them goes.
_KEPT_ROWS = {"matches": "id a b", "groups": "id", "changes": "a b", "broken": "a b"}
_LIST_COLUMN, _MESSAGE_COLUMN = "with", "error"
_BLOCK_BYTES = 1 << 24


def erase_from_table(path: Path, name: str, person: Person) -> bool:
    """`path` is the table `name`, or one of its parts. Returns whether they were in it."""

    def without(table: pa.Table) -> pa.Table:
        return _without(table, name, person, path.suffix == ".csv")

    if all(without(table) is table for table in _batches(path, name)):
        return False
    with replacing(path, keep_access=True) as draft:
        write = _write_csv if path.suffix == ".csv" else _write_parquet
        write(path, draft, map(without, _batches(path, name)))
    return True


def parquet_mentions(path: Path, pattern: str) -> bool:
    """Whether any text of a Parquet file matches. Its bytes are compressed, and would not show."""
    return any(
        pc.any(pc.match_substring_regex(column, pattern)).as_py()
        for table in _batches(path, "")
        for column in table.columns
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    )


def _without(table: pa.Table, name: str, person: Person, is_csv: bool) -> pa.Table:
    """The very same table if they are not in it."""
    if name == "mail":
        return mails_without(table, person)

    def listed(cells: list[str]) -> list[str]:
        lists = person.lists_in(cells, _distinct(table["id"], is_csv)[0].to_pylist())
        names = iter(person.replaced([name for names in lists for name in names]))
        return [BETWEEN.join(next(names) for _ in own) for own in lists]

    for title in table.column_names:
        if title in _KEPT_ROWS.get(name, "").split() or (
            name == "grid" and title.endswith(ID_KEYS)
        ):
            table = _changed(table, title, person.replaced, is_csv)
        elif title in ID_COLUMNS:
            cells, codes = _distinct(table[title], is_csv)
            if (theirs := person.among(pd.Index(cells.to_pandas()))).any():
                table = table.filter(~theirs[codes])
        elif title == _LIST_COLUMN:
            table = _changed(table, title, listed, is_csv)
        elif title == _MESSAGE_COLUMN:
            table = _changed(table, title, lambda cells: [*map(person.unquoted, cells)], is_csv)
    return table


def _distinct(column: pa.ChunkedArray, is_csv: bool) -> tuple[pa.Array, NDArray[np.integer]]:
    """A column's distinct cells as text, and which of them each row holds."""
    coded = column.cast(pa.large_string()).fill_null("").combine_chunks().dictionary_encode()
    return unguarded(coded.dictionary) if is_csv else coded.dictionary, coded.indices.to_numpy()


def _changed(
    table: pa.Table, title: str, change: Callable[[list[str]], list[str]], is_csv: bool
) -> pa.Table:
    cells, codes = _distinct(column := table[title], is_csv)
    new = pa.array(change(cells.to_pylist()), pa.large_string())
    if new.equals(cells):
        return table
    differs, new = pc.not_equal(new, cells), guarded(new) if is_csv else new
    column = pc.if_else(differs.take(codes), new.take(codes), column.cast(pa.large_string()))
    return table.set_column(table.column_names.index(title), title, column)


def _batches(path: Path, name: str) -> Iterator[pa.Table]:
    """The cells of a CSV file come as the text that it holds, so the others' stay as they are."""
    if path.suffix == ".parquet":
        with parquet.ParquetFile(path) as file:
            # A dictionary would be written back whole, with the ids that no row uses any more.
            schema = pa.schema(
                f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f
                for f in file.schema_arrow
            )
            for batch in file.iter_batches(1 << 20):
                yield pa.table(batch).cast(schema)
        return
    with path.open(encoding="utf-8-sig", newline="") as text:
        titles = next(csv.reader(text), [])
    with (
        path.open("rb") as source,
        arrow_csv.open_csv(
            source,
            arrow_csv.ReadOptions(block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(titles, pa.large_string())),
        ) as reader,
    ):
        # One row of the mails helps to read another, so they are taken together.
        yield from [reader.read_all()] if name == "mail" else map(pa.table, reader)


def _write_csv(old: Path, draft: Path, tables: Iterator[pa.Table]) -> None:
    with old.open("rb") as file:
        marked = file.read(3) == codecs.BOM_UTF8
    with draft.open("wb") as out:
        for number, table in enumerate(tables):
            if not number:
                out.write(codecs.BOM_UTF8 * marked)
                out.writelines(quoted_lines(pa.table({t: [t] for t in table.column_names})))
            out.writelines(quoted_lines(table))


def _write_parquet(old: Path, draft: Path, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    schema = first.schema.with_metadata(parquet.read_schema(old).metadata or {})
    with parquet.ParquetWriter(draft, schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(schema))
