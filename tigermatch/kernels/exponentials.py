"""Sums over a whole tile of scores: the terms of the equilibrium, and the scores' moments.

A term is in double precision and is formed from its logarithm, so that it stays finite at any
temperature. Every sum has a fixed order.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.elementary import fma
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import LANES, at_most, load, splat

LEAST_LOG, MOST_LOG = -680.0, 600.0  # of a term: clear of subnormal numbers, and safe to add up
_LOG2_E = 1 / math.log(2)
_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(12))
_ROUNDER = 1.5 * 2**52 + 1023  # a number plus this has its nearest whole power of 2 in its low bits


class Margin(NamedTuple):
    """The rows or the columns of a tile."""

    offset: NDArray[np.float64]  # what each person adds to the logarithm of their terms
    threshold: NDArray[np.float64]  # a term that reaches this for either person is listed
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


@inline
def _exp(x: float) -> float:
    x = x if x > LEAST_LOG else LEAST_LOG
    power = (x if x < MOST_LOG else MOST_LOG) * _LOG2_E
    rounded = power + _ROUNDER
    rest, even, odd = power - (rounded - _ROUNDER), _SERIES[10], _SERIES[11]
    for k in range(8, -1, -2):  # two short chains keep the processor busier than a long one
        even, odd = fma(even, rest * rest, _SERIES[k]), fma(odd, rest * rest, _SERIES[k + 1])
    value = fma(odd, rest, even)
    return value * np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)


@inline
def _folded(line: NDArray[np.float64]) -> float:
    """Sum a line, overwriting it. Adding its halves vectorises; a running total does not."""
    size = len(line)
    while size > 1:
        half = size // 2
        upper = line[size - half : size]
        for k in range(half):
            line[k] += upper[k]
        size -= half
    return line[0]


class Dice(NamedTuple):
    """Random numbers, for sampling terms in proportion to their size.

    The term of row i and column j is listed if it reaches `faces[first[i] + j]` times the lower of
    the two thresholds.
    """

    faces: NDArray[np.float64]
    first: NDArray[np.int64]


@hot
def add_terms(
    scores: NDArray[np.floating],
    min_score: float,
    scale: float,
    rows: Margin,
    cols: Margin,
    dice: Dice,
    line: NDArray[np.float64],
    marks: NDArray[np.uint8],
    out: Terms,
) -> int:
    """Add exp(scale × score + both offsets) to both masses, for each score above `min_score`.

    Returns how many terms were to be listed; `out` holds those that fit. A term that was sampled
    from below its threshold is listed with the threshold as its value, which keeps sums unbiased.
    `marks` is scratch: zeros, in whole vectors.
    """
    due, offsets, thresholds, masses = 0, cols.offset, cols.threshold, cols.mass
    for i in range(len(rows.offset)):
        own, threshold, row, faces = (
            rows.offset[i],
            rows.threshold[i],
            scores[i],
            dice.faces[dice.first[i] :],
        )
        for j in range(len(line)):
            term = _exp(fma(np.float64(row[j]), scale, own + offsets[j]))
            line[j] = term if row[j] > min_score else 0.0
        for j in range(len(line)):
            masses[j] += line[j]
            marks[j] = (
                line[j] >= (threshold if threshold < thresholds[j] else thresholds[j]) * faces[j]
            )
        for start in range(0, len(line), LANES):
            marked = at_most(splat(marks, 1), load(marks, start))
            while marked:
                j, marked = start + lowest(marked), without_lowest(marked)
                if due < len(out.mu):
                    out.a[due], out.b[due], out.mu[due] = (
                        i,
                        j,
                        max(line[j], min(threshold, thresholds[j])),
                    )
                due += 1
        rows.mass[i] += _folded(line)
    return due


@hot
def add_moments(
    scores: NDArray[np.float32], height: int, min_score: float, out: NDArray[np.float64]
) -> None:
    """[4, column]: the count, sum, sum of squares and greatest of the scores above `min_score`."""
    counts, sums, squares, greatest = out[0], out[1], out[2], out[3]
    for i in range(height):
        row = scores[i]
        for j in range(len(counts)):
            counted = row[j] > min_score
            score = np.float64(row[j]) if counted else 0.0
            counts[j] += counted
            sums[j] += score
            squares[j] += score * score
            greatest[j] = max(greatest[j], score if counted else -np.inf)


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
