"""Dictionary-encoded columns: making them, joining their chunks, and leaving out rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.data.texts import as_arrow, as_sequence
from tigermatch.io.tables.typed import as_text, is_numbers
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.large_results import map_large

K = TypeVar("K")
_FIRST_ROWS = 4096  # most columns show all their cells within these


class Coded(NamedTuple):
    """A column's distinct cells, and for each row the position of its own."""

    cells: pa.Array
    codes: NDArray[np.integer]

    def in_use(self) -> "Coded":
        """Without the cells that no row holds."""
        used = np.zeros(len(self.cells), bool)
        for codes in np.split(self.codes, [_FIRST_ROWS]):
            used[codes] = True
            if used.all():
                return self
        renumber = _narrow(used.cumsum() - 1, len(self.cells))
        return Coded(self.cells.filter(used), renumber.take(self.codes))

    def only(self, rows: NDArray[np.bool_]) -> "Coded":
        return Coded(self.cells, self.codes[rows]).in_use()

    def blanked(self, rows: NDArray[np.bool_]) -> "Coded":
        cells, blank = self.cells, pc.index(self.cells, "").as_py()
        if blank < 0:
            cells, blank = _with_blank(cells), len(cells)
        codes = _narrow(self.codes, len(cells))
        codes[rows] = blank
        return Coded(cells, codes).in_use()


def recoded(
    executor: Executor | None,
    columns: Mapping[K, Column],
    change: Callable[[Coded, NDArray[np.bool_]], Coded],
    rows: NDArray[np.bool_],
) -> dict[K, Column]:
    """The columns after `Coded.only` or `Coded.blanked`. Their row numbers stay as they are."""
    before = [Coded(as_arrow(column.cells), column.codes) for column in columns.values()]
    after = map_large(executor, change, before, len(rows), rows)
    return {
        key: replace(column, cells=as_sequence(cells), codes=codes)
        for (key, column), (cells, codes) in zip(columns.items(), after, strict=True)
    }


def encode(values: pa.Array | pa.ChunkedArray) -> Coded:
    """As stripped text. Some cells may be alike until `join` has seen them."""
    if isinstance(values, pa.ChunkedArray):
        values = values.dictionary_encode().combine_chunks()
    kind = values.type
    if not (pa.types.is_dictionary(kind) or pa.types.is_primitive(kind)) or pa.types.is_null(kind):
        values = as_text(values)
    encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    cells, indices = pc.utf8_trim_whitespace(as_text(encoded.dictionary)), encoded.indices
    if indices.null_count:
        cells, indices = _with_blank(cells), indices.cast(pa.int32()).fill_null(len(cells))
    coded = Coded(cells, _narrow(indices.to_numpy(), len(cells)))
    return coded.in_use() if pa.types.is_dictionary(kind) else coded


def join(chunks: Sequence[Coded]) -> Coded:
    """The chunks of a column, one after another, with one dictionary for all."""
    every = pa.concat_arrays([pa.array([], pa.large_string()), *(cells for cells, _ in chunks)])
    distinct = every.dictionary_encode()
    if len(chunks) == 1 and len(distinct.dictionary) == len(every):
        return Coded(every, chunks[0].codes)
    renumber = _narrow(distinct.indices.to_numpy(), len(distinct.dictionary))
    joined, row, cell = np.empty(sum(len(codes) for _, codes in chunks), renumber.dtype), 0, 0
    for cells, codes in chunks:
        renumber[cell:].take(codes, out=joined[row : row + len(codes)], mode="clip")
        row, cell = row + len(codes), cell + len(cells)
    return Coded(distinct.dictionary, joined)


# A column of scores may have as many cells as rows. Spelling its numbers out, and looking for those
# that are alike, would take longer than all else. So here a cell may stand twice, or be a number.


def encode_scores(values: pa.Array | pa.ChunkedArray) -> Coded:
    if pa.types.is_floating(values.type):
        cells = values.cast(pa.float64())
    elif pa.types.is_dictionary(values.type) or not _mostly_distinct(values):
        return encode(values)
    else:
        cells = pc.utf8_trim_whitespace(as_text(values))
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return Coded(cells, np.arange(len(cells), dtype=np.uint32))


def join_scores(chunks: Sequence[Coded]) -> Coded:
    if len(chunks) < 2:
        return chunks[0] if chunks and is_numbers(chunks[0].cells) else join(chunks)
    arrays = [cells for cells, _ in chunks]
    if len({cells.type for cells in arrays}) > 1:
        arrays = list(map(as_text, arrays))
    starts = np.cumsum([0, *map(len, arrays)], dtype=np.uint32)
    codes = np.concatenate([own + start for (_, own), start in zip(chunks, starts, strict=False)])
    return Coded(pa.concat_arrays(arrays), codes)


def _mostly_distinct(values: pa.Array | pa.ChunkedArray) -> bool:
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    return is_text and 2 * len(pc.unique(values[:_FIRST_ROWS])) > _FIRST_ROWS


def blanks(cells: pa.Array) -> NDArray[np.bool_]:
    found = pc.is_null(cells, nan_is_null=True) if is_numbers(cells) else pc.equal(cells, "")
    return found.to_numpy(zero_copy_only=False)


def _with_blank(cells: pa.Array) -> pa.Array:
    return pa.concat_arrays([cells, pa.array([""], cells.type)])


def _narrow(codes: NDArray[np.integer], cells: int) -> NDArray[np.integer]:
    return codes.astype(np.min_scalar_type(cells))
