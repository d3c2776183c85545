"""Applies a model's per-pair formula to the moments of listed pairs, or of a whole block."""

from collections.abc import Iterator
from functools import wraps
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from tigermatch.kernels.bits import popcount
from tigermatch.kernels.distances import Distances, Judges, block_distances, pair_distances
from tigermatch.kernels.jit import INLINED, hot, inline
from tigermatch.kernels.moments import (
    MOMENTS,
    Panel,
    Tables,
    block_moments,
    expand,
    padded_pair_moments,
)
from tigermatch.kernels.vectors import LANES, aligned, maximum, transpose
from tigermatch.runtime.mapped import gathered

_PAIRS_AT_A_TIME = 1 << 14
_SIDE = 256  # people along each side of the square that is scored at one time
# Buffers lie an odd number of vectors apart, or they would compete for the same cache sets.
_STRIP = (_SIDE + 3) * LANES


class Formula(Protocol):
    """A NamedTuple of a model's constants. Its methods are compiled into the loops below."""

    def one_way(self, wp: Any, w: Any, variance: Any, ww: Any) -> Any:
        """How well one person suits the other on a group of questions, from the moments."""

    def constants(self, group: int) -> Any:
        """What `term` needs to know about a group."""

    def term(self, constants: Any, forward: Any, backward: Any, distance: Any) -> Any:
        """What a group adds to the pair. In a mutual score the two directions can swap."""

    def score(self, total: Any, largest: Any, overlap: int) -> Any:
        """The pair's score, from the sum and the greatest of its terms."""


def _compiled(method: Any) -> Any:
    """Let compiled code call a method of `Formula`, and get that of the formula's own class."""

    @overload(method, jit_options=INLINED, strict=False)
    @wraps(method)  # Numba reads the arguments from this signature
    def _(formula: Any, *args: Any) -> Any:
        return getattr(formula.instance_class, method.__name__)

    return method


_one_way, _constants = _compiled(Formula.one_way), _compiled(Formula.constants)
_term, _score = _compiled(Formula.term), _compiled(Formula.score)


class Overlap(NamedTuple):
    """A question counts for a pair when both answered it and it has weight for either."""

    answered: NDArray[np.uint64]  # [word, person]
    weighed: NDArray[np.uint64]  # [word, person]
    least: int

    def of(self, people: NDArray[np.int32]) -> "Overlap":
        return Overlap(self.answered.take(people, 1), self.weighed.take(people, 1), self.least)

    def answered_by(self, people: NDArray[np.int32]) -> NDArray[np.uint64]:
        """[person, word]."""
        return self.answered.take(people, 1).T.copy()


class Model(NamedTuple):
    formula: Any  # a Formula
    tables: Tables
    overlap: Overlap
    distances: Distances | None
    precision: type[np.floating]

    def among(self, people: NDArray[np.int32]) -> "Model":
        answered, weighed = (
            np.stack([gathered(word, people) for word in words])
            for words in (self.overlap.answered, self.overlap.weighed)
        )
        overlap = Overlap(answered, weighed, self.overlap.least)
        distances = self.distances.among(people) if self.distances else None
        return Model(self.formula, self.tables.among(people), overlap, distances, self.precision)


@inline
def shared_count(a: Overlap, i: int, b: Overlap, j: Any, word: int) -> int:
    both = a.answered[word, i] & b.answered[word, j]
    return popcount(both & (a.weighed[word, i] | b.weighed[word, j]))


@inline
def _one_ways(formula: Formula, sums: NDArray[np.float32], start: int, out: NDArray[Any]) -> None:
    """From the moments of the pairs from `start` on."""
    wp, w, variance, ww = sums[0, start:], sums[1, start:], sums[2, start:], sums[3, start:]
    for k in range(len(out)):
        out[k] = _one_way(formula, wp[k], w[k], variance[k], ww[k])


@inline
def _group_terms(
    formula: Formula,
    group: int,
    forward: NDArray[Any],
    backward: NDArray[Any],
    apart: NDArray[np.float32],
    out: NDArray[Any],
) -> None:
    constants = _constants(formula, group)
    for k in range(len(out)):
        out[k] = _term(formula, constants, forward[k], backward[k], apart[k])


@inline
def _add_terms(group: int, terms: NDArray[Any], total: NDArray[Any], largest: NDArray[Any]) -> None:
    if group == 0:
        for k in range(len(terms)):
            total[k] = largest[k] = terms[k]
    else:
        for k in range(len(terms)):
            total[k], largest[k] = total[k] + terms[k], maximum(largest[k], terms[k])


@inline
def _finish(
    formula: Formula,
    total: NDArray[Any],
    largest: NDArray[Any],
    overlaps: NDArray[np.int32],
    least: int,
    out: NDArray[np.float32],
) -> None:
    for k in range(len(overlaps)):
        score = np.float32(_score(formula, total[k], largest[k], overlaps[k]))
        out[k] = score if overlaps[k] >= least else np.float32(np.nan)


class Parts(NamedTuple):
    """How listed pairs come by their scores."""

    forward: NDArray[Any]  # [group, pair], as are the next three
    backward: NDArray[Any]
    distance: NDArray[np.float32]
    term: NDArray[Any]
    overlap: NDArray[np.int32]  # [pair]
    score: NDArray[np.float32]


def pair_parts(model: Model, a: NDArray[np.int32], b: NDArray[np.int32]) -> Parts:
    return next(_parts(model, a, b, [model.formula]))


def score_pairs(
    model: Model, a: NDArray[np.int32], b: NDArray[np.int32], *others: Formula
) -> NDArray[np.float32]:
    """[formula, pair]: by the model's own formula, then by any `others` on the same moments."""
    scores = np.empty((1 + len(others), len(a)), np.float32)
    for start in range(0, len(a), _PAIRS_AT_A_TIME):
        some = slice(start, start + _PAIRS_AT_A_TIME)
        scores[:, some] = [
            p.score for p in _parts(model, a[some], b[some], [model.formula, *others])
        ]
    return scores


def _parts(
    model: Model, a: NDArray[np.int32], b: NDArray[np.int32], formulas: list[Formula]
) -> Iterator[Parts]:
    shape = model.tables.groups, len(a)
    apart = (
        pair_distances(model.distances, a, b) if model.distances else np.zeros(shape, np.float32)
    )
    sums = padded_pair_moments(model.tables, np.concatenate([a, b]), np.concatenate([b, a]))
    for formula in formulas:
        forward, backward, terms = np.empty((3, *shape), model.precision)
        overlaps, scores = np.zeros(len(a), np.int32), np.empty(len(a), np.float32)
        parts = Parts(forward, backward, apart, terms, overlaps, scores)
        _pair_parts(
            formula, sums, model.overlap, a, b, np.empty_like(terms, shape=(2, len(a))), parts
        )
        yield parts


@hot
def _pair_parts(
    formula: Formula,
    sums: NDArray[np.float32],
    overlap: Overlap,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    buffers: NDArray[Any],
    out: Parts,
) -> None:
    """`sums` has the moments of all pairs in one direction, and then in the other."""
    total, largest = buffers[0], buffers[1]
    for group in range(len(sums)):
        mine, theirs, terms = out.forward[group], out.backward[group], out.term[group]
        for way, values in enumerate((mine, theirs)):
            _one_ways(formula, sums[group], way * len(a), values)
        _group_terms(formula, group, mine, theirs, out.distance[group], terms)
        _add_terms(group, terms, total, largest)
    for word in range(len(overlap.answered)):
        for k in range(len(a)):
            out.overlap[k] += shared_count(overlap, a[k], overlap, b[k], word)
    _finish(formula, total, largest, out.overlap, overlap.least, out.score)


# Scores a block of pairs by a model's formula, a square at a time.


class _BlockBuffers(NamedTuple):
    sums: NDArray[np.float32]  # [moment, person × lane]
    values: NDArray[Any]  # [person × lane], as is the next
    apart: NDArray[np.float32]
    forward: NDArray[Any]  # [vector of columns, row × lane], as are the next three
    terms: NDArray[Any]  # one strip may serve for every vector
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
    values = aligned((_STRIP,), precision)
    forward, total, largest = aligned((3, _SIDE // LANES, _STRIP), precision)
    terms = aligned((1, _STRIP), precision)
    if tables.groups == 1:  # its term is the sum and the greatest too
        terms = largest = total
    counts = aligned((LANES,), np.int32)
    buffers = _BlockBuffers(sums[:-1], values, sums[-1], forward, terms, total, largest, counts)
    out = np.empty((len(down.people), len(across.people)), np.float32)
    masks = overlap.of(down.people), overlap.of(across.people)
    _score_block(formula, tables, distances, down, across, judges, *masks, buffers, out)
    return out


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
    counts, sums, apart = buffers.counts, buffers.sums, buffers.apart
    for top in range(0, len(rows.people), _SIDE):
        bottom = min(top + _SIDE, len(rows.people))
        for left in range(0, len(cols.people), _SIDE):
            right = min(left + _SIDE, len(cols.people))
            vectors = (right - left) // LANES
            for group in range(tables.groups):
                # Each vector of rows judges the columns, and then each of columns the rows. One
                # loop serves both, so that the look-ups are compiled once.
                for v in range((top - bottom) // LANES, vectors):
                    own, other = (rows, cols) if v < 0 else (cols, rows)
                    first, start, stop = (bottom, left, right) if v < 0 else (left, top, bottom)
                    vector, values = first // LANES + v, buffers.values[: (stop - start) * LANES]
                    block_moments(tables, group, own, vector, other, start, stop, sums)
                    _one_ways(formula, sums, 0, values)
                    if v < 0:
                        at = (vector * LANES - top) * LANES
                        for k in range(vectors):
                            transpose(values, k * LANES * LANES, buffers.forward[k], at)
                        continue
                    if distances is not None:
                        block_distances(
                            distances, group, judges, vector, rows, top, bottom, sums, apart
                        )
                    terms = buffers.terms[v % len(buffers.terms), : len(values)]
                    _group_terms(formula, group, buffers.forward[v], values, apart, terms)
                    if tables.groups > 1:
                        _add_terms(group, terms, buffers.total[v], buffers.largest[v])
            for i in range(top, bottom):
                for v in range(vectors):
                    j, at = left + v * LANES, (i - top) * LANES
                    for lane in range(LANES):
                        counts[lane] = 0
                    for word in range(len(row_masks.answered)):
                        for lane in range(LANES):
                            counts[lane] += shared_count(
                                row_masks, i, col_masks, np.uint64(j + lane), word
                            )
                    total, largest = buffers.total[v, at:], buffers.largest[v, at:]
                    _finish(formula, total, largest, counts[:LANES], row_masks.least, out[i, j:])
