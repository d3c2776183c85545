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
    distances: NDArray[np.float64]

    def lines(self, batch: Batch) -> _Lines:
        query, entry, distance = unpacked([batch], self.distances)
        ids = (
            pa.array(places) if ids is None else ids.take(places)
            for ids, places in ((self.names, query), (self.owners, entry))
        )
        table = pa.table([*ids, pa.array(distance)], list(COLUMNS))
        return _Lines(b"".join(csv_lines(table)), len(batch.hits), batch.calls)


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
        maker = _CsvMaker(_in_arrow(names), _in_arrow(catalogue.owners), catalogue.distances)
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
