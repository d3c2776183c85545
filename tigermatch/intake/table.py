"""The one table reader: CSV, Parquet, a folder of parts or a DataFrame, column by column."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.intake.delimited import DelimitedFile
from tigermatch.intake.text import fold, reading
from tigermatch.intake.typed import Frame, ParquetFile, as_text
from tigermatch.people import Column

Source = str | os.PathLike[str] | pd.DataFrame


class _Part(Protocol):
    name: str
    header: list[str]
    first_row: int

    def batches(self, wanted: list[int]) -> Iterator[list[pa.Array]]: ...


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    columns: dict[int, Column]  # by position in the header; only those that were asked for
    rows: int

    def find(self, *names: str) -> Column | None:
        """The column under the first of these names that the table has, whatever its case."""
        for name in names:
            found = [c for c in self.columns.values() if c.name == name] or [
                c for c in self.columns.values() if fold(c.name) == fold(name)
            ]
            if len(found) > 1:
                raise InputError(
                    f"{self.source}: two columns are named {quoted(name)}. Rename one."
                )
            if found:
                return found[0]
        return None

    def need(self, *names: str, purpose: str) -> Column:
        if column := self.find(*names):
            return column
        others = [name for k, name in enumerate(self.header) if k not in self.columns]
        hint = suggestion(names[0], others) if others else "Add it, or mend the config."
        raise InputError(f"{self.source}: no column {quoted(names[0])} for {purpose}. {hint}")


def read_table(
    source: Source,
    expected: Collection[str] = (),
    *,
    everything: bool = False,
    encoding: str | None = None,
) -> Table:
    """Read the `expected` columns, or `everything`, as stripped text. Empty rows are dropped."""
    names = {fold(name) for name in expected}
    first, *others = _parts(source, names, encoding)
    name = first.name if isinstance(source, pd.DataFrame) else str(source)
    for part in others:
        if part.header != first.header:
            raise InputError(f"{part.name}: its columns differ from those of {first.name}.")
    wanted = [k for k, title in enumerate(first.header) if everything or fold(title) in names]
    chunks: list[list[_Chunk]] = [[] for _ in wanted]
    for part in (first, *others) if wanted else ():
        for batch in part.batches(wanted):
            for column, values in zip(chunks, batch, strict=True):
                column.append(_encode(values))
    encoded = [_join(chunks.pop(0)) for _ in wanted]
    filled = np.zeros(len(encoded[0][1]) if encoded else 0, bool)
    for cells, codes in encoded:
        if not filled.all():
            filled |= pc.not_equal(cells, "").to_numpy(zero_copy_only=False)[codes]
    row_numbers = np.flatnonzero(filled) + first.first_row
    columns = {}
    for k, (cells, codes) in zip(wanted, encoded, strict=True):
        cells, codes = _in_use(cells, codes if len(row_numbers) == len(codes) else codes[filled])
        columns[k] = Column(name, first.header[k].strip(), cells.to_pylist(), codes, row_numbers)
    return Table(name, [title.strip() for title in first.header], columns, len(row_numbers))


def _parts(source: Source, expected: Collection[str], encoding: str | None) -> list[_Part]:
    if isinstance(source, pd.DataFrame):
        return [Frame(source)]
    parts: list[_Part] = []
    for path in files_of(Path(source)):
        with reading(path), path.open("rb") as file:
            parquet = file.read(4) == b"PAR1"
        parts.append(ParquetFile(path) if parquet else DelimitedFile(path, expected, encoding))
    return parts


def files_of(path: Path) -> list[Path]:
    """A file, or the parts in a folder."""
    if not path.is_dir():
        return [path]
    parts = sorted(p for p in path.glob("[!._]*") if p.suffix in (".parquet", ".csv", ".tsv"))
    if not parts:
        raise InputError(f"{path}: this folder has no CSV or Parquet parts. Name the file itself.")
    return parts


_Chunk = tuple[pa.Array, NDArray[np.integer]]  # distinct cells, and the one that each row holds


def _narrow(codes: NDArray[np.integer], cells: int) -> NDArray[np.integer]:
    return codes.astype(np.min_scalar_type(cells))


def _encode(values: pa.Array) -> _Chunk:
    if pa.types.is_nested(values.type) or pa.types.is_null(values.type):
        values = as_text(values)
    encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    cells, indices = as_text(encoded.dictionary), encoded.indices
    if indices.null_count:
        indices = indices.cast(pa.int32()).fill_null(len(cells))
        cells = pa.concat_arrays([cells, pa.array([""], cells.type)])
    return cells, _narrow(indices.to_numpy(), len(cells))


def _join(chunks: list[_Chunk]) -> _Chunk:
    every = pa.concat_arrays([pa.array([], pa.large_string()), *(cells for cells, _ in chunks)])
    distinct = pc.utf8_trim_whitespace(every).dictionary_encode()
    renumber = _narrow(distinct.indices.to_numpy(), len(distinct.dictionary))
    starts = np.cumsum([0, *(len(cells) for cells, _ in chunks)])
    codes = [
        renumber[start:].take(codes) for start, (_, codes) in zip(starts, chunks, strict=False)
    ]
    return distinct.dictionary, np.concatenate([renumber[:0], *codes])


def _in_use(cells: pa.Array, codes: NDArray[np.integer]) -> _Chunk:
    used = np.bincount(codes, minlength=len(cells)) > 0
    if used.all():
        return cells, codes
    return cells.filter(used), _narrow(used.cumsum() - 1, len(cells)).take(codes)
