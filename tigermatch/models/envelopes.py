"""Envelopes: cheap formulas that never fall below a model's own, for its screen."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bound_screen import DEGREE, FULL, SLACK, WHOLE, Envelope
from tigermatch.kernels.elementary import ZERO

_CELLS = 1024
_NEGLIGIBLE = 0.004  # of a curve's peak
_MARGIN = 5e-4  # of its peak: above rounding, and how far a polynomial bends within a cell
_GOOD = 0.65  # about the mutual acceptability of a good pair
_NONE = Envelope(ZERO, np.empty((0, 0), np.float32), np.empty(0, np.uint16), np.uint16(0))


class Term(NamedTuple):
    """A group's term: weight × mutual acceptability ^ power × a curve of the distance."""

    weight: float
    power: float
    highest: Callable[..., NDArray[np.float64]]  # (near, far, *constants): its peak in that range
    constants: tuple[float, ...]


def log_odds(clip: np.float32) -> Envelope:
    """For logit(one bound) + logit(the other)."""
    return _NONE._replace(clip=clip)


def capped_sum(weights: NDArray[np.float32], cap: np.float32) -> Envelope:
    """For a weighted mean of mutual acceptabilities, whose largest term is cut to `cap` of it."""
    shares = np.ceil(np.append(weights, cap) * 2**16).clip(max=FULL).astype(np.uint16)
    return _NONE._replace(weights=shares[:-1], cap=shares[-1])


def curved_sum(terms: Sequence[Term], questions: int) -> Envelope:
    """For a sum of terms, with at most so many `questions` in a group."""
    error = (3 * questions + 4) / (WHOLE - questions)  # of a distance in 16 bits
    curves = [
        (*term.weight * _quadratic(term.power), *_polynomial(term.highest, term.constants, error))
        for term in terms
    ]
    return _NONE._replace(curves=np.array(curves, np.float32))


def bell(near: Any, far: Any, centre: float, sharpness: float) -> NDArray[np.float64]:
    """The greatest exponent of a bell between two distances."""
    return -sharpness * (np.clip(centre, near, far) - centre) ** 2


def _quadratic(power: float) -> NDArray[np.float64]:
    """At least m ^ power, as a quadratic in the sum of the two bounds: a tangent, or by AM ≥ GM."""
    if power < 1:
        p2, p1, p0 = 0.0, power * _GOOD ** (power - 1), (1 - power) * _GOOD**power
    else:
        p2, p1, p0 = min(power - 1, 1), max(2 - power, 0), 0.0
    unit, slack = 0.5 / WHOLE, SLACK / WHOLE
    return np.array([p2 * unit**2, (p1 + 2 * p2 * slack) * unit, p0 + (p1 + p2 * slack) * slack])


@lru_cache(256)  # a worker asks again for every block
def _polynomial(highest: Any, constants: tuple[float, ...], error: float) -> tuple[float, ...]:
    """A polynomial in the likeness (1 less the distance) that never falls below a curve.

    Returns the range of likenesses in which the curve matters, the scale and shift that map that
    range to ±1, and the coefficients from the highest power down.
    """

    def between(least: Any, most: Any) -> NDArray[np.float64]:
        return highest(1 - most / WHOLE - error, 1 - least / WHOLE + error, *constants)

    edges = np.linspace(0, WHOLE, _CELLS + 1)
    heights = between(edges[:-1], edges[1:])
    cells = np.flatnonzero(heights >= _NEGLIGIBLE * heights.max())
    low, high = np.rint(edges[[max(cells[0] - 1, 0), min(cells[-1] + 2, _CELLS)]])
    x, edges = np.linspace(-1, 1, _CELLS + 1), np.linspace(low, high, _CELLS + 1)
    # Each point covers the cells on both sides of it, and the two ends cover all beyond.
    heights = between(np.r_[0, edges[:-1]], np.r_[edges[1:], WHOLE])
    powers = np.polyfit(x, heights, DEGREE, w=(1.001 - x * x) ** -0.25)  # nearly minimax
    powers[-1] += (heights - np.polyval(powers, x)).max() + _MARGIN * heights.max() + 1e-20
    return low, high, 2 / (high - low), -(high + low) / (high - low), *powers
