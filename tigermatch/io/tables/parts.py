"""The parts that a table is stored in, read piece by piece into columns of coded text."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.data import limits
from tigermatch.errors import InputError, quoted, reading
from tigermatch.io.tables.delimited import DelimitedFile
from tigermatch.io.tables.layout import Layout
from tigermatch.io.tables.typed import Frame, ParquetFile, as_text
from tigermatch.io.tables.workbook import Workbook
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.paths import as_path
from tigermatch.runtime.schedulers import Inline, Threads
from tigermatch.text.cells import name_key

Source = str | os.PathLike[str] | pd.DataFrame
_MANY_ROWS = 200_000
_FIRST_ROWS = 4096  # most columns show all their cells within these


class Part(Protocol):
    name: str
    layout: Layout
    rows: int  # as far as they are known before reading

    def batches(self, wanted: list[int]) -> Iterator[Iterable[pa.Array]]: ...


class Coded(NamedTuple):
    """Distinct cells, and the one that each row holds."""

    cells: pa.Array
    codes: NDArray[np.integer]

    def in_use(self) -> "Coded":
        """Without the cells that no row holds."""
        for codes in (self.codes[:_FIRST_ROWS], self.codes):
            if (used := np.bincount(codes, minlength=len(self.cells)) > 0).all():
                return self
        renumber = _narrow(used.cumsum() - 1, len(self.cells))
        return Coded(self.cells.filter(used), renumber.take(self.codes))


def files_of(path: Path) -> list[Path]:
    """A file, or the parts in a folder."""
    with reading(path):
        if not path.is_dir():
            return [path]
    parts = sorted(p for p in path.glob("[!._]*") if p.suffix in (".parquet", ".csv", ".tsv"))
    if not parts:
        raise InputError(f"{path}: this folder has no CSV or Parquet parts. Name the file itself.")
    return parts


def open_parts(
    source: Source, expected: Collection[str], encoding: str | None, short_rows: bool
) -> Sequence[Part]:
    """One part or more, all with the same columns."""
    if isinstance(source, pd.DataFrame):
        parts: list[Part] = [Frame(source)]
    elif isinstance(source, str | os.PathLike):
        parts = [_open(path, expected, encoding, short_rows) for path in files_of(as_path(source))]
    else:
        raise InputError(f"A table is a path or a DataFrame, not {quoted(type(source).__name__)}.")
    first, rows = parts[0], 0
    width = max(len(part.layout.header) for part in parts)
    for part in parts:
        rows += part.rows
        limits.ROWS.check(rows, part.name)
        limits.COLUMNS.check(len(part.layout.header), part.name)
        if isinstance(part, DelimitedFile):  # parts may differ in their blank headers at the end
            part.layout = part.layout.widened(width)
        own, usual = part.layout.header, first.layout.header
        if own != usual and list(map(name_key, own)) != list(map(name_key, usual)):
            raise InputError(f"{part.name}: its columns differ from those of {first.name}.")
    return parts


def _open(path: Path, expected: Collection[str], encoding: str | None, short_rows: bool) -> Part:
    with reading(path), path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        return ParquetFile(path)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return Workbook(path, expected)
    return DelimitedFile(path, expected, encoding, short_rows)


def stores_numbers(parts: Sequence[Part], place: int) -> bool:
    """Whether the numbers of a column are stored as numbers, and not as text."""
    return all(
        isinstance(part, Frame | ParquetFile | Workbook) and part.stores_numbers(place)
        for part in parts
    )


def read_columns(
    parts: Sequence[Part], wanted: list[int], name: str, executor: Executor
) -> list[Coded]:
    """The columns at the `wanted` places, through all parts, as stripped text."""
    chunks: list[list[Coded]] = [[] for _ in wanted]
    pieces, rows = [piece for part in parts if wanted for piece in _pieces(part)], 0
    threads_here = min(executor.scheduler.threads, Threads().threads)
    reader = executor.for_files(Path(name)) if len(pieces) > 1 else Executor(Inline())
    tasks = (partial(_read_piece, piece, len(pieces) == 1 and threads_here > 1) for piece in pieces)
    for batches in reader.in_order(wanted, tasks):
        for batch in batches:
            rows += len(batch[0].codes)
            limits.ROWS.check(rows, name)
            for earlier, chunk in zip(chunks, batch, strict=True):
                earlier.append(chunk)
    # Joining is too light to send to workers, but would otherwise be the serial part of reading.
    here = Executor(Threads(threads_here) if rows > _MANY_ROWS else Inline())
    columns = list(here.in_order(rows, (partial(_join, chunks.pop(0)) for _ in wanted)))
    for k, column in zip(wanted, columns, strict=True):
        _check_cells(column, name, parts[0].layout, k)
    return columns


def _check_cells(column: Coded, name: str, layout: Layout, place: int) -> None:
    if column.cells.nbytes > limits.CELL.most:
        long = pc.binary_length(column.cells).to_numpy() > limits.CELL.most
        if len(found := np.flatnonzero(long[column.codes])):
            row, title = found[0] + layout.skipped + 1, quoted(layout.header[place])
            raise limits.CELL.error(f"{name}, row {row}, column {title}")


def _pieces(part: Part) -> Sequence[Part]:
    """What one task reads. Text cannot be cut blindly, since a cell may hold a line break."""
    return part.pieces() if isinstance(part, ParquetFile) else [part]


def _read_piece(piece: Part, spare_thread: bool, wanted: list[int]) -> list[list[Coded]]:
    batches = piece.batches(wanted)
    if spare_thread and isinstance(piece, DelimitedFile) and piece.large:
        batches = _ahead(batches)
    return [list(map(_encode, batch)) for batch in batches]


def _ahead(batches: Iterator[Iterable[pa.Array]]) -> Iterator[Iterable[pa.Array]]:
    """Parses the next batch on a second thread, while this one is coded."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


def _narrow(codes: NDArray[np.integer], cells: int) -> NDArray[np.integer]:
    return codes.astype(np.min_scalar_type(cells))


def _encode(values: pa.Array | pa.ChunkedArray) -> Coded:
    if isinstance(values, pa.ChunkedArray):
        values = values.dictionary_encode().combine_chunks()
    kind = values.type
    if not (pa.types.is_dictionary(kind) or pa.types.is_primitive(kind)) or pa.types.is_null(kind):
        values = as_text(values)
    encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    cells, indices = pc.utf8_trim_whitespace(as_text(encoded.dictionary)), encoded.indices
    if indices.null_count:
        indices = indices.cast(pa.int32()).fill_null(len(cells))
        cells = pa.concat_arrays([cells, pa.array([""], cells.type)])
    return Coded(cells, _narrow(indices.to_numpy(), len(cells)))


def _join(chunks: list[Coded], rows: int) -> Coded:
    every = pa.concat_arrays([pa.array([], pa.large_string()), *(cells for cells, _ in chunks)])
    distinct = every.dictionary_encode()
    renumber = _narrow(distinct.indices.to_numpy(), len(distinct.dictionary))
    joined, row, cell = np.empty(rows, renumber.dtype), 0, 0
    for cells, codes in chunks:
        renumber[cell:].take(codes, out=joined[row : row + len(codes)], mode="clip")
        row, cell = row + len(codes), cell + len(cells)
    return Coded(distinct.dictionary, joined)
