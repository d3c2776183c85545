"""Writes result tables as Parquet, or as CSV that is safe to open in a spreadsheet."""

import codecs
import itertools
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.errors import writing_to
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.file_tasks import join_files
from tigermatch.text.cells import FORMULA

_NUMBER = r"^[+-]?\d+(\.\d+)?$"  # no formula, though it may start like one
# Excel takes such text for a number or a date, and so changes it: 007, 3-4, 1E5, +442079460958.
_FIGURES = r"^(\+\d+|\(?\d[\d ().,/:-]*|\d+[eE][+-]?\d+)$"
_SHOWN_AS_TYPED = r"^(0|[1-9]\d{0,10})$"
_FOR_EXCEL = "mail.csv"  # the other tables are for programs
# Programs join the tables by these, so they stay as they are.
MAIL_IDS = ("recipient", "partner", "candidate")
_ROWS_AT_A_TIME = 1 << 20
_WIDEST = 90


def write_parts(frames: Iterator[pd.DataFrame], path: Path, header: bool = True) -> None:
    """Write Parquet or CSV, as the path ends, from one or more frames with the same columns."""
    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    if path.suffix == ".parquet":
        from pyarrow import parquet

        # pandas 2 gives an empty column of text no type.
        fields = [f.with_type(pa.string()) if f.type == pa.null() else f for f in first.schema]
        schema = pa.schema(fields, first.schema.metadata)
        with parquet.ParquetWriter(path, schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table.cast(schema))
        return
    for_excel = path.name == _FOR_EXCEL
    with path.open("wb") as file:
        if for_excel:
            file.write(codecs.BOM_UTF8)  # or Excel reads the text in the local code page
        titles = _csv_cells(pa.array(first.column_names), False).to_pylist()
        file.write((",".join(titles) + "\n").encode() * header)
        for table in itertools.chain([first], tables):
            file.writelines(csv_lines(table, for_excel))


def csv_lines(table: pa.Table, for_excel: bool = False) -> Iterator[pa.Buffer]:
    """The bytes of the rows, many at a time."""
    read_by_people = [for_excel and name not in MAIL_IDS for name in table.column_names]
    for batch in filter(len, table.to_batches(_ROWS_AT_A_TIME)):
        yield _lines(map(_csv_cells, batch.columns, read_by_people))


def quoted_lines(table: pa.Table) -> Iterator[pa.Buffer]:
    """As `csv_lines`, for text that was read from such a file and so is `guarded` already."""
    for batch in filter(len, table.to_batches(_ROWS_AT_A_TIME)):
        yield _lines(_quoted(column.cast(pa.large_string())) for column in batch.columns)


def _lines(columns: Iterator[pa.Array]) -> pa.Buffer:
    lines = _join(_join(*columns, between=","), "\n")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def write_table(frame: pd.DataFrame, path: Path) -> None:
    write_parts(iter([frame]), path)


def part_paths(path: Path, parts: int) -> list[Path]:
    """Make `path` a folder, and name the files of its parts."""
    path.mkdir()
    return [path / f"part-{number:05}{path.suffix}" for number in range(parts)]


def write_by_tasks(
    executor: Executor,
    shared: Any,
    parts: Sequence[Callable[[Any], pd.DataFrame]],
    path: Path,
    as_folder: bool,
) -> None:
    """Write a table of which each of `parts`, called on `shared`, gives the next rows.

    Tasks write the parts of a CSV file, and then join their bytes. Those of Parquet cannot be
    joined so. They stay in a folder or, without `as_folder`, the driver writes the file.
    """
    is_csv = path.suffix == ".csv"
    if len(parts) == 1 or not (is_csv or as_folder):
        write_parts(executor.in_order(shared, parts, checkpoint=False), path)
        return
    paths = part_paths(path.with_stem(f"{path.stem} in parts") if is_csv else path, len(parts))
    writer = executor.for_files(path.parent)
    writer.each(
        shared, [partial(_write_part, part, paths[k], k == 0) for k, part in enumerate(parts)]
    )
    if is_csv:
        join_files(writer, paths, path)
        shutil.rmtree(paths[0].parent)


def _write_part(part: Callable[[Any], pd.DataFrame], path: Path, first: bool, shared: Any) -> None:
    with writing_to(path.parent):
        write_parts(iter([part(shared)]), path, header=first)


def joined(cells: pd.Series, lengths: NDArray[np.integer], separator: str) -> pd.Series:
    """One text for each run of cells, of these `lengths`. A missing cell is an empty text."""
    column = pa.table(cells.to_frame("cells").reset_index(drop=True))[0]
    texts = column.cast(pa.large_string()).combine_chunks().fill_null("")
    lists = pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), texts)
    return pc.binary_join(lists, pa.scalar(separator, pa.large_string())).to_pandas()


def _join(*parts: pa.Array | str, between: str = "") -> pa.Array:
    texts = (
        pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, between)
    )
    return pc.binary_join_element_wise(*texts)


def _csv_cells(values: pa.Array, for_excel: bool) -> pa.Array:
    """Cells as text that stays text in a spreadsheet, in quotes only where they must be."""
    if pa.types.is_floating(values.type):
        small = pc.less(pc.abs(values), 1e-3)  # such as a pair's chance in a large market
        values = pc.if_else(small, pc.round(values, 12), pc.round(values, 6))
        return values.cast(pa.large_string()).fill_null("")
    if pa.types.is_integer(values.type):
        return values.cast(pa.large_string()).fill_null("")
    encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    text = _quoted(guarded(encoded.dictionary.cast(pa.large_string()), for_excel))
    return text.take(encoded.indices).fill_null("")


def guarded(text: pa.Array, for_excel: bool = False) -> pa.Array:
    """With a mark before each cell that a spreadsheet would run or change."""
    marked = pc.if_else(_like(text, FORMULA, unless=_NUMBER), _join("'", text), text)
    if for_excel:  # a tab keeps figures as text and, unlike an apostrophe, is not seen in a mail
        figures = _like(marked, _FIGURES, unless=_SHOWN_AS_TYPED)
        marked = pc.if_else(figures, _join("\t", text), marked)
    return marked


def unguarded(text: pa.Array, for_excel: bool = False) -> pa.Array:
    """The cells as they were before `guarded`."""
    bare = pc.utf8_slice_codeunits(text, 1)
    return pc.if_else(pc.equal(guarded(bare, for_excel), text), bare, text)


def _quoted(text: pa.Array) -> pa.Array:
    in_quotes = _join('"', pc.replace_substring(text, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), in_quotes, text)


def _like(text: pa.Array, pattern: str, unless: str) -> pa.Array:
    return pc.and_not(*(pc.match_substring_regex(text, regex) for regex in (pattern, unless)))


# Tables as plain text, with users' text escaped so that it cannot control a terminal.


def printable(text: str) -> str:
    """With control codes, line breaks and marks of direction spelt out, as in `\\x1b`."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.1e}" if 0 < abs(value) < 5e-4 else f"{value:.3f}"


def aligned(table: pd.DataFrame) -> list[str]:
    """The header and the rows: text to the left of its column, numbers to the right."""
    columns = []
    for name, values in table.items():
        title = str(name).replace("a_", "A ").replace("b_", "B ")
        cells = [title, *map(_cell, values.tolist())]
        pad = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
        columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    return ["  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _cell(value: Any) -> str:
    text = number(value) if isinstance(value, float) else printable(" ".join(str(value).split()))
    half = _WIDEST // 2  # the middle is cut, since the titles of a form's grid differ at the end
    return text if len(text) <= _WIDEST else f"{text[: half - 3]}...{text[-half:]}"
