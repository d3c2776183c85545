"""The one table reader: CSV, a workbook, Parquet, a folder of parts or a DataFrame."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed, quoted, reading, suggestion
from tigermatch.intake.delimited import DelimitedFile
from tigermatch.intake.layout import Layout, grid_of, name_key, plain
from tigermatch.intake.text import fold
from tigermatch.intake.ticks import gather_ticks
from tigermatch.intake.typed import Frame, ParquetFile, as_text
from tigermatch.intake.workbook import Workbook
from tigermatch.people import Column
from tigermatch.runtime.engine import Engine, running_engine
from tigermatch.runtime.schedulers import Inline

Source = str | os.PathLike[str] | pd.DataFrame


class _Part(Protocol):
    name: str
    layout: Layout

    def batches(self, wanted: list[int]) -> Iterator[list[pa.Array]]: ...


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    columns: dict[int, Column]  # by position in the header; only those that were asked for
    rows: int
    qualtrics: bool = False

    @cached_property
    def names(self) -> list[str]:
        """The header as a config names it: plain, and `Name (2)` for the second of two."""
        return _names(self.header)

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for k in self.columns:
            for key in {name_key(self.header[k]), fold(self.names[k])}:
                positions[key].append(k)
        return dict(positions)

    def find(self, *names: str) -> Column | None:
        """The column under the first of these names that the table has, whatever its case.

        A question with a column for each option, `Question [Option]`, is found as one column.
        """
        for name in names:
            alike = self._by_key.get(name_key(name), [])
            found = [k for k in alike if self.header[k] == name] or alike
            if len(found) > 1:
                raise InputError(
                    f"{self.source}: two columns are named {quoted(name)}. Rename one, or say "
                    f"which: {listed(self.names[k] for k in found)}."
                )
            if found:
                return self.columns[found[0]]
            if ticks := self._ticks.get(name_key(name)):
                return gather_ticks(name, ticks)
        return None

    @cached_property
    def _ticks(self) -> dict[str, dict[str, Column]]:
        grids: dict[str, dict[str, Column]] = {}
        for k, column in self.columns.items():
            question, option = grid_of(self.names[k])
            if option:
                grids.setdefault(fold(question), {})[option] = column
        return grids

    def need(self, *names: str, purpose: str) -> Column:
        if column := self.find(*names):
            return column
        others = [name for k, name in enumerate(self.names) if k not in self.columns]
        hint = suggestion(names[0], others) if others else "Add it, or mend the config."
        raise InputError(f"{self.source}: no column {quoted(names[0])} for {purpose}. {hint}")

    def take(self, kept: NDArray[np.bool_]) -> "Table":
        """These rows alone, and only the cells that they hold."""
        if kept.all():
            return self
        columns, row_numbers = {}, next(iter(self.columns.values())).row_numbers[kept]
        for k, column in self.columns.items():
            cells, codes = _in_use(pa.array(column.cells, pa.large_string()), column.codes[kept])
            columns[k] = replace(
                column, cells=cells.to_pylist(), codes=codes, row_numbers=row_numbers
            )
        return replace(self, columns=columns, rows=len(row_numbers))


def read_table(
    source: Source,
    expected: Collection[str] = (),
    *,
    everything: bool = False,
    short_rows: bool = False,
    encoding: str | None = None,
) -> Table:
    """Read the `expected` columns, or `everything`, as stripped text. Empty rows are dropped.

    With `short_rows`, a row of text may stop early. Otherwise that is taken for damage.
    """
    keys = {name_key(name) for name in expected}
    first, *others = _parts(source, keys, encoding, short_rows)
    name = first.name if isinstance(source, pd.DataFrame) else str(source)
    header = [title.strip() for title in first.layout.header]
    for part in others:
        if list(map(name_key, part.layout.header)) != list(map(name_key, header)):
            raise InputError(f"{part.name}: its columns differ from those of {first.name}.")
    wanted = [
        k
        for k, key in enumerate(map(fold, _names(header)))
        if everything or not keys.isdisjoint({key, name_key(header[k]), grid_of(key)[0]})
    ]
    chunks: list[list[_Chunk]] = [[] for _ in wanted]
    pieces = [piece for part in (first, *others) if wanted for piece in _pieces(part)]
    engine = running_engine().for_files(Path(name)) if len(pieces) > 1 else Engine(Inline())
    for batches in engine.in_order(wanted, (partial(_read_piece, piece) for piece in pieces)):
        for batch in batches:
            for column, chunk in zip(chunks, batch, strict=True):
                column.append(chunk)
    encoded = [_join(chunks.pop(0)) for _ in wanted]
    filled = np.zeros(len(encoded[0][1]) if encoded else 0, bool)
    for cells, codes in encoded:
        if not filled.all():
            filled |= pc.not_equal(cells, "").to_numpy(zero_copy_only=False)[codes]
    row_numbers = np.flatnonzero(filled) + first.layout.skipped + 1
    columns = {}
    for k, (cells, codes) in zip(wanted, encoded, strict=True):
        cells, codes = _in_use(cells, codes if len(row_numbers) == len(codes) else codes[filled])
        columns[k] = Column(name, header[k], cells.to_pylist(), codes, row_numbers)
    return Table(name, header, columns, len(row_numbers), first.layout.qualtrics)


def _names(header: list[str]) -> list[str]:
    counts, seen = Counter(map(name_key, header)), Counter[str]()
    names = []
    for title in header:
        seen[key := name_key(title)] += 1
        names.append(f"{plain(title)} ({seen[key]})" if key and counts[key] > 1 else plain(title))
    return names


def _parts(
    source: Source, expected: Collection[str], encoding: str | None, short_rows: bool
) -> list[_Part]:
    if isinstance(source, pd.DataFrame):
        return [Frame(source)]
    parts: list[_Part] = []
    for path in files_of(Path(source)):
        with reading(path), path.open("rb") as file:
            start = file.read(4)
        if start == b"PAR1":
            parts.append(ParquetFile(path))
        elif start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            parts.append(Workbook(path, expected))
        else:
            parts.append(DelimitedFile(path, expected, encoding, short_rows))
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


def _pieces(part: _Part) -> Sequence[_Part]:
    """What one task reads. Text cannot be cut blindly, since a cell may hold a line break."""
    return part.pieces() if isinstance(part, ParquetFile) else [part]


def _read_piece(piece: _Part, wanted: list[int]) -> list[list[_Chunk]]:
    return [list(map(_encode, batch)) for batch in piece.batches(wanted)]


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
