"""The parts that a table is stored in, read piece by piece into dictionary-encoded text."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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
from tigermatch.io.tables.sources import Source, as_source, files_of, partition_keys
from tigermatch.io.tables.typed import Frame, ParquetFile, as_text
from tigermatch.io.tables.workbook import Workbook
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Inline, Threads
from tigermatch.text.cells import name_key

_MANY_ROWS = 200_000
_FIRST_ROWS = 4096  # most columns show all their cells within these


class Part(Protocol):
    """One file of a table, or a table in memory."""

    name: str
    layout: Layout
    rows: int  # as far as they are known before reading

    def batches(self, wanted: list[int]) -> Iterator[Iterable[pa.Array]]: ...


class Coded(NamedTuple):
    """A dictionary-encoded column: its distinct cells, and for each row the position of its own."""

    cells: pa.Array
    codes: NDArray[np.integer]

    def in_use(self) -> "Coded":
        """Without the cells that no row holds."""
        for codes in (self.codes[:_FIRST_ROWS], self.codes):
            if (used := np.bincount(codes, minlength=len(self.cells)) > 0).all():
                return self
        renumber = _narrow(used.cumsum() - 1, len(self.cells))
        return Coded(self.cells.filter(used), renumber.take(self.codes))


class _Partition:
    """A part with further columns after its own, which hold the values in its folders' names."""

    def __init__(self, part: Part, keys: Mapping[str, str]) -> None:
        self.part, self.name, self.rows = part, part.name, part.rows
        own = set(map(name_key, part.layout.header))  # polars writes the keys into the files too
        self.keys = {key: value for key, value in keys.items() if name_key(key) not in own}
        self.layout = part.layout._replace(header=[*part.layout.header, *self.keys])
        self.width = len(part.layout.header)

    def batches(self, wanted: list[int]) -> Iterator[Iterable[pa.Array]]:
        values = dict(enumerate(self.keys.values(), self.width))
        stored = [k for k in wanted if k not in values] or [0]  # some column must count the rows
        for batch in self.part.batches(stored):
            columns = dict(zip(stored, batch, strict=True))
            rows = len(columns[stored[0]])
            yield [pa.repeat(values[k], rows) if k in values else columns[k] for k in wanted]


def open_parts(
    source: Source, expected: Collection[str], encoding: str | None, short_rows: bool
) -> Sequence[Part]:
    """One part or more, all with the same columns."""
    given = as_source(source)
    if isinstance(given, pd.DataFrame):
        parts: list[Part] = [Frame(given)]
        keys: list[dict[str, str]] = [{}]
    else:
        roots = given if isinstance(given, list) else [given]
        files = [(file, root) for root in roots for file in files_of(root)]
        parts = [_open(file, expected, encoding, short_rows) for file, _ in files]
        keys = [partition_keys(file, root) for file, root in files]
    rows, width = 0, max(len(part.layout.header) for part in parts)
    for part in parts:
        rows += part.rows
        limits.ROWS.check(rows, part.name)
        limits.COLUMNS.check(len(part.layout.header), part.name)
        if isinstance(part, DelimitedFile):  # parts may differ in their blank headers at the end
            part.layout = part.layout.widened(width)
    parts = [_Partition(part, own) if own else part for part, own in zip(parts, keys, strict=True)]
    for part in parts:
        own, usual = part.layout.header, parts[0].layout.header
        if own != usual and list(map(name_key, own)) != list(map(name_key, usual)):
            raise InputError(f"{part.name}: its columns differ from those of {parts[0].name}.")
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

    def stores(part: Part) -> bool:
        if isinstance(part, _Partition):
            return place < part.width and stores(part.part)
        return isinstance(part, Frame | ParquetFile | Workbook) and part.stores_numbers(place)

    return all(map(stores, parts))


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
    if isinstance(part, _Partition):
        return [_Partition(piece, part.keys) for piece in _pieces(part.part)]
    return part.pieces() if isinstance(part, ParquetFile) else [part]


def _read_piece(piece: Part, spare_thread: bool, wanted: list[int]) -> list[list[Coded]]:
    batches = piece.batches(wanted)
    if spare_thread and isinstance(piece, DelimitedFile) and piece.large:
        batches = _read_ahead(batches)
    return [list(map(_encode, batch)) for batch in batches]


def _read_ahead(batches: Iterator[Iterable[pa.Array]]) -> Iterator[Iterable[pa.Array]]:
    """Parses the next batch on a second thread, while this one is encoded."""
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
    """The chunks of a column, one after another, with one dictionary for all."""
    every = pa.concat_arrays([pa.array([], pa.large_string()), *(cells for cells, _ in chunks)])
    distinct = every.dictionary_encode()
    renumber = _narrow(distinct.indices.to_numpy(), len(distinct.dictionary))
    joined, row, cell = np.empty(rows, renumber.dtype), 0, 0
    for cells, codes in chunks:
        renumber[cell:].take(codes, out=joined[row : row + len(codes)], mode="clip")
        row, cell = row + len(codes), cell + len(cells)
    return Coded(distinct.dictionary, joined)
