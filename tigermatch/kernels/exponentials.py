"""Sums over a whole tile of scores: the terms of the equilibrium, and the scores' moments.

A term is in double precision and is formed from its logarithm, so that it stays finite at any
temperature. Every sum has a fixed order.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, popcount, without_lowest
from tigermatch.kernels.gathers import (
    SHORT,
    chosen_lanes,
    exceeds,
    load_expanded,
    load_short,
    store_short,
)
from tigermatch.kernels.jit import hot
from tigermatch.kernels.packed import STRIP, PackedTile
from tigermatch.kernels.vectors import aligned, maximum, prefetch, shuffle, splat

LEAST_LOG, MOST_LOG = -680.0, 600.0  # of a term: clear of subnormal numbers, and safe to add up
_LOG2_E = 1 / math.log(2)
# The polynomial that meets 2ˣ at ten Chebyshev points from −½ to ½, and misses it by 2 × 10⁻¹⁴.
_SERIES = (
    1.0000000000000135,
    0.6931471805599462,
    0.2402265069564034,
    0.05550410866465167,
    0.009618129193934313,
    0.0013333558200794592,
    0.0001540343375125101,
    1.5252672924850737e-05,
    1.325964524488711e-06,
    1.0205905413765595e-07,
)
_ROUNDER = 1.5 * 2**52  # a number plus this has the nearest whole number in its low bits
_AHEAD = 1024  # scores


class Margin(NamedTuple):
    """The rows or the columns of a tile."""

    offset: NDArray[np.float64]  # what each person adds to the logarithm of their terms
    threshold: NDArray[np.float64]  # a term that exceeds this for either person is listed
    mass: NDArray[np.float64]  # the sum of each person's terms

    def of(self, part: slice) -> "Margin":
        return Margin(self.offset[part], self.threshold[part], self.mass[part])


class Terms(NamedTuple):
    a: NDArray[np.int32]
    b: NDArray[np.int32]
    mu: NDArray[np.float64]

    @classmethod
    def room(cls, size: int) -> "Terms":
        return cls(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))

    @classmethod
    def joined(cls, parts: list["Terms"]) -> "Terms":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def above(self, thresholds: NDArray[np.float64]) -> "Terms":
        """Those that exceed the threshold of either person."""
        near = np.flatnonzero(self.mu > thresholds.min())
        near = near[self.mu[near] > np.minimum(thresholds[self.a[near]], thresholds[self.b[near]])]
        return Terms(self.a[near], self.b[near], self.mu[near])

    def times(self, vector: NDArray[np.float64]) -> NDArray[np.float64]:
        """The product of their symmetric matrix with a vector."""
        out = np.zeros(len(vector))
        _add_products(*self, vector, out)
        return out


@hot
def _add_products(
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    mu: NDArray[np.float64],
    vector: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    for k in range(len(mu)):
        i, j = np.uint32(a[k]), np.uint32(b[k])
        out[i] += mu[k] * vector[j]
        out[j] += mu[k] * vector[i]


@intrinsic
def _exp2(_: Any, powers: Any) -> Any:
    """2 to a vector of powers, which lie between the bounds of a term."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        power, kind, whole = args[0], args[0].type, ir.VectorType(ir.IntType(64), SHORT)
        signature = ir.FunctionType(kind, [kind] * 3)
        fma = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fma.v{SHORT}f64")
        rounder = kind([_ROUNDER] * SHORT)
        rounded = builder.fadd(power, rounder)
        rest = builder.fsub(power, builder.fsub(rounded, rounder))
        square, (even, odd) = builder.fmul(rest, rest), (kind([c] * SHORT) for c in _SERIES[-2:])
        for k in range(len(_SERIES) - 4, -1, -2):  # two short chains go faster than a long one
            even = builder.call(fma, [even, square, kind([_SERIES[k]] * SHORT)])
            odd = builder.call(fma, [odd, square, kind([_SERIES[k + 1]] * SHORT)])
        value = builder.bitcast(builder.call(fma, [odd, rest, even]), whole)
        exponent = builder.shl(builder.bitcast(rounded, whole), whole([52] * SHORT))
        return builder.bitcast(builder.add(value, exponent), kind)

    return powers(powers), build


@intrinsic
def _lesser(_: Any, a: Any, b: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args), *args)

    return a(a, a), build


@intrinsic
def _sum_of_lanes(_: Any, vector: Any) -> Any:
    """By halves, in the same order on every processor."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        total = args[0]
        while half := total.type.count // 2:
            parts = (shuffle(builder, total, total, [*range(k, k + half)]) for k in (0, half))
            total = builder.fadd(*parts)
        return builder.extract_element(total, ir.IntType(32)(0))

    return vector.dtype(vector), build


class Dice(NamedTuple):
    """Random numbers, for sampling terms in proportion to their size.

    The term of row i and column j is listed if it exceeds `faces[first[i] + j]` times the lower of
    the two thresholds.
    """

    faces: NDArray[np.float64]
    first: NDArray[np.int64]


def add_terms(
    tile: PackedTile, scale: float, rows: Margin, cols: Margin, dice: Dice, out: Terms
) -> int:
    """Add exp(scale × score + both offsets) to both masses, for each pair of the tile.

    Returns how many terms were to be listed; `out` holds those that fit. A term that was sampled
    from below its threshold is listed with the threshold as its value, which keeps sums unbiased.
    """
    width, across = len(cols.mass), Margin(*aligned((3, tile.pairs.shape[1] * SHORT), float))
    for whole, values in zip(across, (cols.offset * _LOG2_E, *cols[1:]), strict=True):
        whole[:width], whole[width:] = values, 0
    down = rows._replace(offset=rows.offset * _LOG2_E)
    scratch = aligned((STRIP,), float), np.empty(STRIP // SHORT, np.uint16)
    due = _add_terms(tile, scale * _LOG2_E, down, across, dice, *scratch, out)
    cols.mass[:] = across.mass[:width]
    return due


@hot
def _add_terms(
    tile: PackedTile,
    scale: float,
    rows: Margin,
    cols: Margin,
    dice: Dice,
    line: NDArray[np.float64],
    marks: NDArray[np.uint16],
    out: Terms,
) -> int:
    """With logarithms to base 2, and columns that fill whole words of the tile."""
    due, taken, zero = 0, 0, splat(load_short(line, 0), 0)
    least, most = splat(zero, LEAST_LOG * _LOG2_E), splat(zero, MOST_LOG * _LOG2_E)
    for left in range(0, len(cols.mass), STRIP):
        for i in range(len(rows.mass)):
            words = tile.pairs[i, left // SHORT : (left + STRIP) // SHORT]
            own, threshold = splat(zero, rows.offset[i]), splat(zero, rows.threshold[i])
            total, first = zero, dice.first[i]
            # In three short loops the processor overlaps more vectors than in one long one.
            for v in range(len(words)):
                prefetch(tile.scores, taken + _AHEAD)
                powers = load_expanded(tile.scores, taken, words[v]) * splat(zero, scale)
                powers = powers + (own + load_short(cols.offset, left + v * SHORT))
                store_short(line, v * SHORT, _lesser(maximum(powers, least), most))
                taken += popcount(words[v])
            for v in range(len(words)):
                terms = chosen_lanes(words[v], _exp2(load_short(line, v * SHORT)))
                store_short(line, v * SHORT, terms)
            for v in range(len(words)):
                terms, j = load_short(line, v * SHORT), left + v * SHORT
                total = total + terms
                store_short(cols.mass, j, load_short(cols.mass, j) + terms)
                lower = _lesser(threshold, load_short(cols.threshold, j))
                marks[v] = exceeds(terms, lower * load_short(dice.faces, first + j))
            rows.mass[i] += _sum_of_lanes(total)
            for w, marked in enumerate(marks[: len(words)].view(np.uint64)):
                while marked:
                    j, marked = left + 64 * w + lowest(marked), without_lowest(marked)
                    if due < len(out.mu):
                        floor = min(rows.threshold[i], cols.threshold[j])
                        out.a[due], out.b[due], out.mu[due] = i, j, max(line[j - left], floor)
                    due += 1
    return due


@hot
def add_moments(scores: NDArray[np.floating], out: NDArray[np.float64]) -> None:
    """[4, lane]: the count, sum, sum of squares and greatest of the scores that fall to each."""
    counts, sums, squares, greatest = out[0], out[1], out[2], out[3]
    for start in range(0, len(scores), len(counts)):
        some = scores[start : start + len(counts)]
        for k in range(len(some)):
            score = np.float64(some[k])
            counts[k] += 1
            sums[k] += score
            squares[k] += score * score
            greatest[k] = max(greatest[k], score)


@hot
def to_log_terms(
    scores: NDArray[np.float32],
    min_score: float,
    scale: float,
    down: NDArray[np.float64],
    across: NDArray[np.float64],
) -> None:
    """Replace each score above `min_score` by the logarithm of its term, and any other by NaN."""
    for i in range(len(down)):
        own, row = down[i], scores[i]
        for j in range(len(across)):
            row[j] = row[j] * scale + (own + across[j]) if row[j] > min_score else np.nan
