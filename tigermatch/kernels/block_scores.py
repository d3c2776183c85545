"""Scores a block of pairs by a model's formula, a square at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels import formulas
from tigermatch.kernels.distances import Distances, Judges, block_distances
from tigermatch.kernels.formulas import Formula, Model, Overlap
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.moments import (
    MOMENTS,
    Panel,
    Tables,
    block_moments,
    expand,
)
from tigermatch.kernels.vectors import LANES, aligned, transpose

_SIDE = 256  # people along each side of the square that is scored at one time
# Buffers lie an odd number of vectors apart, or they would compete for the same cache sets.
_STRIP = (_SIDE + 3) * LANES


class _BlockBuffers(NamedTuple):
    sums: NDArray[np.float32]  # [moment, person × lane]
    values: NDArray[Any]  # [person × lane], as are the next two
    terms: NDArray[Any]
    apart: NDArray[np.float32]
    forward: NDArray[Any]  # [vector of columns, row × lane], as are the next two
    total: NDArray[Any]
    largest: NDArray[Any]
    counts: NDArray[np.int32]  # [lane]


def score_block(
    model: Model, rows: NDArray[np.int32], cols: NDArray[np.int32]
) -> NDArray[np.float32]:
    """Scores of all rows against all columns, with spare rows and columns up to whole vectors."""
    formula, tables, overlap, distances, precision = model
    down, across = expand(tables, rows), expand(tables, cols)
    judges = Judges.of(distances, cols) if distances else None
    sums = aligned((MOMENTS + 1, _STRIP), np.float32)
    sums[:] = 0
    values, terms = aligned((2, _STRIP), precision)
    forward, total, largest = aligned((3, _SIDE // LANES, _STRIP), precision)
    counts = aligned((LANES,), np.int32)
    buffers = _BlockBuffers(sums[:-1], values, terms, sums[-1], forward, total, largest, counts)
    out = np.empty((len(down.people), len(across.people)), np.float32)
    masks = overlap.of(down.people), overlap.of(across.people)
    _score_block(formula, tables, distances, down, across, judges, *masks, buffers, out)
    return out


@inline
def _judge(
    formula: Formula,
    tables: Tables,
    group: int,
    judges: Panel,
    vector: int,
    judged: Panel,
    start: int,
    stop: int,
    buffers: _BlockBuffers,
) -> None:
    block_moments(tables, group, judges, vector, judged, start, stop, buffers.sums)
    formulas.one_way(formula, buffers.sums, buffers.values[: (stop - start) * LANES])


@hot
def _score_block(
    formula: Formula,
    tables: Tables,
    distances: Distances | None,
    rows: Panel,
    cols: Panel,
    judges: Any,
    row_masks: Overlap,
    col_masks: Overlap,
    buffers: _BlockBuffers,
    out: NDArray[np.float32],
) -> None:
    counts = buffers.counts
    for top in range(0, len(rows.people), _SIDE):
        bottom = min(top + _SIDE, len(rows.people))
        for left in range(0, len(cols.people), _SIDE):
            right = min(left + _SIDE, len(cols.people))
            vectors, values = (right - left) // LANES, buffers.values
            for group in range(tables.groups):
                for i in range(top, bottom, LANES):
                    _judge(formula, tables, group, rows, i // LANES, cols, left, right, buffers)
                    for v in range(vectors):
                        transpose(values, v * LANES * LANES, buffers.forward[v], (i - top) * LANES)
                for v in range(vectors):
                    vector, sums, apart = left // LANES + v, buffers.sums, buffers.apart
                    _judge(formula, tables, group, cols, vector, rows, top, bottom, buffers)
                    if distances is not None:
                        block_distances(
                            distances, group, judges, vector, rows, top, bottom, sums, apart
                        )
                    added = buffers.terms[: (bottom - top) * LANES]
                    formulas.group_terms(formula, group, buffers.forward[v], values, apart, added)
                    formulas.add_terms(group, added, buffers.total[v], buffers.largest[v])
            for i in range(top, bottom):
                for v in range(vectors):
                    j, at = left + v * LANES, (i - top) * LANES
                    counts[:] = 0
                    for word in range(len(row_masks.answered)):
                        for lane in range(LANES):
                            counts[lane] += formulas.shared_count(
                                row_masks, i, col_masks, np.uint64(j + lane), word
                            )
                    total, largest = buffers.total[v, at:], buffers.largest[v, at:]
                    formulas.finish(formula, total, largest, counts, row_masks.least, out[i, j:])
