"""Tables whose cells have types, Parquet files and DataFrames, read as the text of a CSV."""

import copy
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tigermatch.data import limits
from tigermatch.data.texts import Texts
from tigermatch.errors import InputError, quoted
from tigermatch.io.tables.layout import Layout

_ROWS_A_PIECE = 100_000
_COLUMNS_AT_ONCE = 8
_DASK_ROW_NUMBERS = "__null_dask_index__"  # the column in which Dask stores an unnamed index
_MARKED_DIGITS = re.compile(r"\d[.,]\d")


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path.absolute()
        with self._open() as file:
            fields = [
                field
                for field in file.schema_arrow
                if field.name != _DASK_ROW_NUMBERS or not pa.types.is_integer(field.type)
            ]
            self.layout = Layout([field.name for field in fields], 0, 0).with_tool_ids()
            self._flat = [field.name for field in fields if not pa.types.is_nested(field.type)]
            self._numeric = [_is_fraction(field.type) for field in fields]
            self._groups = range(file.num_row_groups)
            self.rows, self._rows_by_group = file.metadata.num_rows, []
            for group in map(file.metadata.row_group, self._groups):  # before any is unpacked
                self._rows_by_group.append(group.num_rows)
                limits.CELL.check(group.total_byte_size // (abs(group.num_rows) + 1), path)
        self._groups_a_piece = 1 + _ROWS_A_PIECE * len(self._groups) // max(1, 1 + self.rows)
        # Arrow's own threads read large row groups, in case the reader has no others.
        self._threads = self.rows > 2 * _ROWS_A_PIECE * len(self._groups)

    def pieces(self) -> list[Self]:
        """The file as runs of row groups, each of which can be read alone."""
        pieces = []
        for start in self._groups[:: self._groups_a_piece]:
            pieces.append(piece := copy.copy(self))
            piece._groups = self._groups[start : start + self._groups_a_piece]
            piece._rows_by_group = self._rows_by_group[start : start + self._groups_a_piece]
            piece.rows = sum(piece._rows_by_group)
        return pieces

    def batches(self, wanted: list[int]) -> Iterator[Iterator[pa.Array]]:
        names = [self.layout.header[k] for k in wanted]
        with self._open(read_dictionary=self._flat) as file:
            for group in self._groups:
                yield self._columns(file, group, names)

    def stores_numbers(self, place: int) -> bool:
        return self._numeric[place]

    def _columns(self, file: Any, group: int, names: list[str]) -> Iterator[pa.Array]:
        """A few columns at a time, so that they are encoded while still in the CPU cache."""
        for start in range(0, len(names), _COLUMNS_AT_ONCE):
            some = names[start : start + _COLUMNS_AT_ONCE]
            with self._reading():
                table = file.read_row_group(group, some, use_threads=self._threads).select(some)
                columns = [column.combine_chunks() for column in table.columns]
                for column in columns:  # Parquet does not check that its text is UTF-8
                    getattr(column, "dictionary", column).validate(full=True)
            yield from columns

    @contextmanager
    def _open(self, **options: Any) -> Iterator[Any]:
        from pyarrow import parquet

        with self._reading(), parquet.ParquetFile(self._path, **options) as file:
            yield file

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, InputError):
            raise
        except (pa.ArrowException, OSError, KeyError, ValueError) as fault:
            raise InputError(
                f"{self.name}: cannot read this Parquet file ({quoted(fault)})."
            ) from None


class Frame:
    """A pandas DataFrame. A named index counts as a column."""

    name = "the DataFrame"

    def __init__(self, frame: pd.DataFrame) -> None:
        levels = enumerate(frame.index.names)
        named = [k for k, name in levels if name is not None and name not in frame]
        self._frame = frame.reset_index(named, allow_duplicates=True) if named else frame
        self.layout = Layout([str(name) for name in self._frame.columns], 0, 0).with_tool_ids()
        self.rows = len(frame)

    def batches(self, wanted: list[int]) -> Iterator[Iterator[pa.Array]]:
        yield (_to_arrow(self._frame.iloc[:, k]) for k in wanted)

    def stores_numbers(self, place: int) -> bool:
        column = self._frame.iloc[:, place]
        if isinstance(column.dtype, pd.ArrowDtype):
            return _is_fraction(column.dtype.pyarrow_dtype)
        cells = column.cat.categories if column.dtype == "category" else column
        kind = pd.api.types.infer_dtype(cells)
        if kind in ("mixed", "mixed-integer"):
            return no_fraction_is_text(cells)
        return kind in ("floating", "mixed-integer-float", "decimal")


def no_fraction_is_text(cells: Iterable[Any]) -> bool:
    return not any(isinstance(cell, str) and _MARKED_DIGITS.search(cell) for cell in cells)


def column_runs(rows: int, columns: int) -> list[range]:
    """A row group cannot be read from its middle, so tasks share a large one by columns."""
    size = min(columns, max(1, 2 * _ROWS_A_PIECE * columns // max(1, rows)))
    return [range(columns)[start : start + size] for start in range(0, columns, size)]


def _is_fraction(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _to_arrow(column: pd.Series) -> pa.Array:
    kind = column.cat.categories.dtype if column.dtype == "category" else column.dtype
    if kind == np.dtype(object) or isinstance(kind, pd.SparseDtype):  # Arrow takes no mixed cells
        column = column.astype(object)
    try:
        if column.dtype != object or pd.api.types.infer_dtype(column) == "string":
            values = pa.array(column, from_pandas=True)
            return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        return pa.array(map(cell_text, column), pa.large_string())
    except MemoryError:
        raise
    except (pa.ArrowException, TypeError, ValueError):
        raise InputError(
            f"{Frame.name}: the column {quoted(column.name)} cannot be read as text. Give it "
            "plain strings, numbers or lists."
        ) from None


def cell_text(cell: Any) -> str:
    """A Python value as a CSV would hold it: 3.0 is `3`, a list is JSON, and a null is blank."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else "" if math.isnan(cell) else str(cell)
    if isinstance(cell, dict):
        return json.dumps(cell, default=lambda value: np.asarray(value).tolist())
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return json.dumps([cell_text(item) for item in cell])
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if pd.api.types.is_scalar(cell) and pd.isna(cell) else str(cell)


def is_numbers(values: pa.Array) -> bool:
    return bool(values.type == pa.float64())


class NumberTexts(Texts):
    """Numbers that read as texts. Only those that are asked for are spelt out."""

    @property
    def numbers(self) -> pa.Array:
        return self._array

    def __arrow_array__(self, type: pa.DataType | None = None) -> pa.Array:
        return as_text(self._array)

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return list(map(cell_text, found)) if isinstance(place, slice) else cell_text(found)

    def __contains__(self, text: object) -> bool:
        return text in Texts(as_text(self._array))


def as_text(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_integer(kind):
        return values.cast(pa.large_string()).fill_null("")
    if kind == pa.float64():
        numbers = values.to_numpy(zero_copy_only=False)
        # Arrow and Python spell very large and very small numbers differently.
        odd = pa.array(~(np.abs(numbers) < 1e9) | (np.abs(numbers) < 1e-4))
        texts = pa.array(map(cell_text, values.filter(odd).to_pylist()), pa.large_string())
        return pc.replace_with_mask(values.cast(pa.large_string()), odd, texts)
    return pa.array(map(cell_text, values.to_pylist()), pa.large_string())
