"""Applies a model's per-pair formula to the moments, for a block or for listed pairs."""

from functools import wraps
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from tigermatch.kernels.bits import popcount
from tigermatch.kernels.jit import INLINED, hot, inline
from tigermatch.kernels.moments import (
    MOMENTS,
    Panel,
    Tables,
    block_moments,
    expand,
    pair_moments,
)
from tigermatch.kernels.vectors import LANES, aligned, transpose

_SIDE = 256  # people along each side of the square that is scored at one time


class Formula(Protocol):
    """A NamedTuple of a model's constants. Its methods are compiled into the loops below."""

    def one_way(self, wp: float, w: float, variance: float, ww: float) -> float:
        """How well one person suits the other on a group of questions, from the moments."""

    def term(self, group: int, forward: float, backward: float) -> float:
        """What a group adds to the pair. It must not change when the directions swap."""

    def score(self, total: float, largest: float, overlap: int) -> float:
        """The pair's score, from the sum and the greatest of its terms."""


def _compiled(method: Any) -> Any:
    """Let compiled code call a method of `Formula`, and get that of the formula's own class."""

    @overload(method, jit_options=INLINED, strict=False)
    @wraps(method)  # Numba reads the arguments from this signature
    def _(formula: Any, *args: Any) -> Any:
        return getattr(formula.instance_class, method.__name__)

    return method


_one_way, _term, _score = map(_compiled, (Formula.one_way, Formula.term, Formula.score))


class Overlap(NamedTuple):
    """A question counts for a pair when both answered it and it has weight for either."""

    answered: NDArray[np.uint64]  # [word, person]
    weighed: NDArray[np.uint64]  # [word, person]
    least: int

    def of(self, people: NDArray[np.int32]) -> "Overlap":
        return Overlap(self.answered.take(people, 1), self.weighed.take(people, 1), self.least)


@inline
def _shared(a: Overlap, i: int, b: Overlap, j: Any, word: int) -> int:
    both = a.answered[word, i] & b.answered[word, j]
    return popcount(both & (a.weighed[word, i] | b.weighed[word, j]))


@hot
def one_way(formula: Formula, sums: NDArray[np.float32], out: NDArray[Any]) -> None:
    wp, w, variance, ww = sums[0], sums[1], sums[2], sums[3]
    for k in range(len(out)):
        out[k] = _one_way(formula, wp[k], w[k], variance[k], ww[k])


@hot
def _add_terms(
    formula: Formula,
    group: int,
    forward: NDArray[Any],
    backward: NDArray[Any],
    total: NDArray[Any],
    largest: NDArray[Any],
) -> None:
    for k in range(len(backward)):
        term = _term(formula, group, forward[k], backward[k])
        total[k] = total[k] + term if group else term
        largest[k] = max(largest[k], term) if group else term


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


def score_pairs(
    formula: Formula,
    tables: Tables,
    overlap: Overlap,
    precision: type[np.floating],
    a: NDArray[np.int32],
    b: NDArray[np.int32],
) -> NDArray[np.float32]:
    out = np.empty(len(a), np.float32)
    forward, backward = pair_moments(tables, a, b), pair_moments(tables, b, a)
    scratch, counts = np.empty((4, len(a)), precision), np.zeros(len(a), np.int32)
    _score_pairs(formula, forward, backward, overlap, a, b, scratch, counts, out)
    return out


@hot
def _score_pairs(
    formula: Formula,
    forward: NDArray[np.float32],
    backward: NDArray[np.float32],
    overlap: Overlap,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    scratch: NDArray[Any],
    counts: NDArray[np.int32],
    out: NDArray[np.float32],
) -> None:
    for group in range(len(forward)):
        one_way(formula, forward[group], scratch[0])
        one_way(formula, backward[group], scratch[1])
        _add_terms(formula, group, scratch[0], scratch[1], scratch[2], scratch[3])
    for word in range(len(overlap.answered)):
        for k in range(len(a)):
            counts[k] += _shared(overlap, a[k], overlap, b[k], word)
    _finish(formula, scratch[2], scratch[3], counts, overlap.least, out)


class _Scratch(NamedTuple):
    sums: NDArray[np.float32]  # [moment, person × lane]
    values: NDArray[Any]  # [person × lane]
    forward: NDArray[Any]  # [vector of columns, row × lane], as are the next two
    total: NDArray[Any]
    largest: NDArray[Any]
    counts: NDArray[np.int32]  # [lane]


def score_block(
    formula: Formula,
    tables: Tables,
    overlap: Overlap,
    precision: type[np.floating],
    rows: NDArray[np.int32],
    cols: NDArray[np.int32],
) -> NDArray[np.float32]:
    """Scores of all rows against all columns, with spare rows and columns up to whole vectors."""
    down, across = expand(tables, rows), expand(tables, cols)
    strip = _SIDE * LANES
    sums = aligned((MOMENTS, strip), np.float32)
    sums[tables.moments :] = 0
    forward, total, largest = aligned((3, _SIDE // LANES, strip), precision)
    values, counts = aligned((strip,), precision), aligned((LANES,), np.int32)
    scratch = _Scratch(sums, values, forward, total, largest, counts)
    out = np.empty((len(down.people), len(across.people)), np.float32)
    masks = overlap.of(down.people), overlap.of(across.people)
    _score_block(formula, tables, down, across, *masks, scratch, out)
    return out


@inline
def _judge(
    formula: Formula,
    tables: Tables,
    group: int,
    terms: NDArray[np.float32],
    judged: Panel,
    start: int,
    stop: int,
    scratch: _Scratch,
) -> None:
    people, picks = judged.people[start:stop], judged.picks[start:stop]
    block_moments(tables, group, terms, people, picks, scratch.sums)
    one_way(formula, scratch.sums, scratch.values[: len(people) * LANES])


@hot
def _score_block(
    formula: Formula,
    tables: Tables,
    rows: Panel,
    cols: Panel,
    row_masks: Overlap,
    col_masks: Overlap,
    scratch: _Scratch,
    out: NDArray[np.float32],
) -> None:
    counts = scratch.counts
    for top in range(0, len(rows.people), _SIDE):
        bottom = min(top + _SIDE, len(rows.people))
        for left in range(0, len(cols.people), _SIDE):
            right = min(left + _SIDE, len(cols.people))
            vectors, values = (right - left) // LANES, scratch.values
            for group in range(tables.groups):
                for i in range(top, bottom, LANES):
                    terms = rows.terms[i // LANES]
                    _judge(formula, tables, group, terms, cols, left, right, scratch)
                    for v in range(vectors):
                        transpose(values, v * LANES * LANES, scratch.forward[v], (i - top) * LANES)
                for v in range(vectors):
                    terms = cols.terms[left // LANES + v]
                    _judge(formula, tables, group, terms, rows, top, bottom, scratch)
                    backward = values[: (bottom - top) * LANES]
                    total, largest = scratch.total[v], scratch.largest[v]
                    _add_terms(formula, group, scratch.forward[v], backward, total, largest)
            for i in range(top, bottom):
                for v in range(vectors):
                    j, at = left + v * LANES, (i - top) * LANES
                    counts[:] = 0
                    for word in range(len(row_masks.answered)):
                        for lane in range(LANES):
                            counts[lane] += _shared(
                                row_masks, i, col_masks, np.uint64(j + lane), word
                            )
                    total, largest = scratch.total[v, at:], scratch.largest[v, at:]
                    _finish(formula, total, largest, counts, row_masks.least, out[i, j:])
