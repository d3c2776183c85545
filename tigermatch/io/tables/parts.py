"""The parts that a table is stored in, read piece by piece into dictionary-encoded text."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tigermatch.data import limits
from tigermatch.errors import InputError, quoted, reading
from tigermatch.io.tables.coded import Coded, encode, encode_scores, join, join_scores
from tigermatch.io.tables.delimited import DelimitedFile
from tigermatch.io.tables.layout import Layout
from tigermatch.io.tables.sources import Source, as_source, files_of, partition_keys
from tigermatch.io.tables.typed import Frame, ParquetFile, column_runs, is_numbers
from tigermatch.io.tables.workbook import Workbook
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.fingerprints import ROWS_A_PART
from tigermatch.runtime.large_results import map_large, passing_lists
from tigermatch.runtime.mapped import release
from tigermatch.runtime.schedulers import Inline, Threads
from tigermatch.text.cells import name_key

Chunks = Sequence[list[Coded]]  # for each of some columns, its chunks in the order of the rows


class Part(Protocol):
    """One file of a table, or a table in memory."""

    name: str
    layout: Layout
    rows: int  # as far as they are known before reading

    def batches(self, wanted: list[int]) -> Iterator[Iterable[pa.Array]]: ...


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


class _Share(NamedTuple):
    """What one task reads: some of the wanted columns of a piece of a part."""

    piece: Part
    columns: range  # positions among the wanted ones


class _Read(NamedTuple):
    columns: range
    rows: int = 0
    chunks: Chunks = ()
    error: InputError | None = None  # kept, so that the table's first is raised, not the quickest


def read_columns(
    parts: Sequence[Part],
    wanted: list[int],
    name: str,
    executor: Executor,
    scores: Collection[int] = (),
) -> list[Coded]:
    """The columns at the `wanted` places, through all parts, as stripped text or as `scores`."""
    if not wanted:
        return []
    are_scores = [k in scores for k in wanted]
    threads_here = min(executor.scheduler.threads, Threads().threads)
    by_tasks = len(parts) > 1 or _is_large(parts[0], len(wanted))
    reader = executor.for_files(Path(name)) if by_tasks else Executor(Inline())
    shares = [_shares(part, len(wanted), reader) for part in parts]
    with passing_lists(reader) as passed:

        def read(some: list[_Share]) -> list[_Read]:
            spare_thread = threads_here > 1 and len(some) == 1
            tasks = [partial(_read_share, share, spare_thread) for share in some]
            return reader.each((wanted, are_scores, passed), tasks)

        results, reads = iter(read([share for own in shares for share in own])), []
        for part, own in zip(parts, shares, strict=True):
            found = [next(results) for _ in own]
            if _is_range(own) and any(result.error for result in found):
                found = read([_Share(part, range(len(wanted)))])
            if error := next((result.error for result in found if result.error), None):
                raise error
            reads += found
        limits.ROWS.check(rows := sum(read.rows for read in reads if 0 in read.columns), name)
        here = None if isinstance(parts[0], Frame) else Executor(Threads(threads_here))
        joiner = reader if by_tasks else here
        columns = map_large(joiner, _join, range(len(wanted)), rows, reads, are_scores)
    for k, column in zip(wanted, columns, strict=True):
        _check_cells(column, name, parts[0].layout, k)
    return columns


def _check_cells(column: Coded, name: str, layout: Layout, place: int) -> None:
    if column.cells.nbytes > limits.CELL.most and not is_numbers(column.cells):
        long = pc.binary_length(column.cells).to_numpy() > limits.CELL.most
        release(column.cells)
        if long.any():
            row = np.argmax(long[column.codes]) + layout.skipped + 1
            title = quoted(layout.header[place])
            raise limits.CELL.error(f"{name}, row {row}, column {title}")


def _file_of(part: Part) -> Part:
    return part.part if isinstance(part, _Partition) else part


def _is_large(part: Part, columns: int) -> bool:
    """Whether it is a file that repays tasks."""
    if isinstance(file := _file_of(part), ParquetFile):
        return len(file.pieces()) > 1 or len(column_runs(file.rows, columns)) > 1
    return isinstance(file, DelimitedFile) and file.large


def _is_range(shares: list[_Share]) -> bool:
    return len(shares) > 1 and isinstance(_file_of(shares[0].piece), DelimitedFile)


def _shares(part: Part, columns: int, reader: Executor) -> list[_Share]:
    if isinstance(part, _Partition):
        own = _shares(part.part, columns, reader)
        return [_Share(_Partition(piece, part.keys), run) for piece, run in own]
    if isinstance(part, ParquetFile):
        return [_Share(p, run) for p in part.pieces() for run in column_runs(p.rows, columns)]
    alone = reader.scheduler.threads == 1 and not reader.scheduler.shared_arrays
    pieces: Sequence[Part] = [part]
    if isinstance(part, DelimitedFile) and part.large and not alone:
        pieces = part.pieces(reader)
    return [_Share(piece, range(columns)) for piece in pieces]


def _read_share(
    share: _Share,
    spare_thread: bool,
    shared: tuple[list[int], list[bool], Callable[[list[Any]], Chunks]],
) -> _Read:
    (piece, columns), (wanted, are_scores, passed) = share, shared
    chunks: list[list[Coded]] = [[] for _ in columns]
    batches = piece.batches([wanted[k] for k in columns])
    if spare_thread and isinstance(piece, DelimitedFile) and piece.large:
        batches = _read_ahead(batches)

    def encoded(column: int, values: pa.Array) -> Coded:
        return (encode_scores if are_scores[column] else encode)(values)

    each: Any = map
    if spare_thread and isinstance(piece, Frame) and piece.rows > ROWS_A_PART:
        each = _on_two_threads
    try:
        for batch in batches:
            for earlier, coded in zip(chunks, each(encoded, columns, batch), strict=True):
                earlier.append(coded)
    except InputError as error:
        return _Read(columns, error=error.with_traceback(None))
    return _Read(columns, sum(len(codes) for _, codes in chunks[0]), passed(chunks))


def _join(column: int, reads: list[_Read], are_scores: list[bool]) -> Coded:
    own = (read for read in reads if column in read.columns)
    chunks = [chunk for read in own for chunk in read.chunks[column - read.columns.start]]
    return (join_scores if are_scores[column] else join)(chunks)


def _on_two_threads(function: Callable[..., Coded], *arguments: Iterable[Any]) -> list[Coded]:
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(function, *arguments))


def _read_ahead(batches: Iterator[Iterable[pa.Array]]) -> Iterator[Iterable[pa.Array]]:
    """Parses the next batch on a second thread, while this one is encoded."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch
