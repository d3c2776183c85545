"""The file of a query's neighbours, which are never all in memory."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tigermatch.rank_index.batches import (
    COLUMNS,
    Batch,
    is_numbering,
    neighbours,
    run_queries,
    unpacked,
)
from tigermatch.rank_index.catalogue import Catalogue
from tigermatch.rank_index.shard import Queries, Wanted
from tigermatch.report.tables import csv_lines, write_parts
from tigermatch.runtime.executor import Executor


class _Lines(NamedTuple):
    text: bytes
    hits: int
    calls: int


class _CsvMaker(NamedTuple):
    """Unlike an index of Python's strings, a worker can map Arrow's. None stands for 0, 1, 2..."""

    names: pa.Array | None
    owners: pa.Array | None
    distances: pa.Array  # by level, already as text

    @classmethod
    def of(cls, catalogue: Catalogue, names: pd.Index) -> "_CsvMaker":
        text = b"".join(csv_lines(pa.table({"distance": catalogue.distances})))
        return cls(_in_arrow(names), _in_arrow(catalogue.owners), pa.array(text.decode().split()))

    def lines(self, batch: Batch) -> _Lines:
        query, entry, level = unpacked([batch], np.arange(float(len(self.distances))))
        places = query, entry, level.astype(np.int32)
        table = pa.table(list(map(_column, self, places)), list(COLUMNS))
        return _Lines(b"".join(csv_lines(table)), len(batch.hits), batch.calls)


def _column(values: pa.Array | None, places: NDArray[np.integer]) -> pa.Array:
    """`values[places]`. Text comes as a dictionary, so that each is read and quoted only once."""
    if values is None or pa.types.is_integer(values.type):
        return pa.array(places) if values is None else values.take(places)
    distinct = pa.array(places).dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices, values.take(distinct.dictionary))


def write_neighbours(
    executor: Executor,
    catalogue: Catalogue,
    names: pd.Index,
    queries: Queries,
    wanted: Wanted,
    method: str,
    path: Path,
) -> dict[str, int]:
    """Search, and write the hits. Returns how many there are, and how many distances it took.

    Tasks make the lines of a CSV file, and the driver only joins their bytes. Parquet cannot be
    joined so, and the driver writes it from the merged hits.
    """
    totals = Counter(neighbours=0, distance_calls=0)
    search = executor, catalogue, queries, wanted, method

    def frames() -> Iterator[pd.DataFrame]:
        yield neighbours(catalogue, names, [])
        for batch in run_queries(*search, on_disk=True) if path.suffix == ".parquet" else ():
            totals.update(neighbours=len(batch.hits), distance_calls=batch.calls)
            if len(batch.hits):
                yield neighbours(catalogue, names, [batch])

    write_parts(frames(), path)
    if path.suffix == ".csv":
        maker = _CsvMaker.of(catalogue, names)
        with path.open("ab") as file:
            for lines in run_queries(*search, on_disk=True, finish=maker.lines):
                totals.update(neighbours=lines.hits, distance_calls=lines.calls)
                file.write(lines.text)
    return dict(totals)


def _in_arrow(ids: pd.Index) -> pa.Array | None:
    if is_numbering(ids):
        return None
    array = pa.array(ids)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
