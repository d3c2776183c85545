"""Envelopes: cheap formulas that never fall below a model's own, for its screen."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bound_screen import DEGREE, SLACK, Envelope
from tigermatch.kernels.bound_tables import FULL, WHOLE

_TOP = 54_000  # stands for the greatest sum of terms; the coefficients then fit in 16 bits
_SIGNED = 32_000  # a polynomial's partial sums stay within this
_POINTS = 512  # at which a polynomial is fitted
_NEGLIGIBLE = 0.004  # of a curve's peak
_MARGIN = 1e-4  # of a threshold: far above the rounding of a score
_GOOD = 0.65  # about the mutual acceptability of a good pair
_NO_CURVES, _NO_CAP = np.empty((0, 0), np.uint16), np.empty(0, np.uint16)


class Term(NamedTuple):
    """A group's term: weight × mutual acceptability ^ power × a curve of the distance."""

    weight: float
    power: float
    highest: Callable[..., NDArray[np.float64]]  # (near, far, *constants): its peak in that range
    constants: tuple[float, ...]


def log_odds(clip: np.float32) -> Envelope:
    """For logit(one bound) + logit(the other)."""
    least = np.uint16(math.ceil(float(clip) * WHOLE))
    return Envelope(1.0, least, np.zeros((1, 3), np.uint16), _NO_CURVES, _NO_CAP)


def capped_sum(weights: NDArray[np.float32], cap: np.float32) -> Envelope:
    """For a weighted mean of mutual acceptabilities, whose largest term is cut to `cap` of it."""
    share = np.array([min(math.ceil(float(cap) * 2**16), FULL)], np.uint16)
    return _sum(weights.tolist(), [1] * len(weights))._replace(cap=share)


def curved_sum(terms: Sequence[Term], questions: int) -> Envelope:
    """For a sum of terms, with at most so many `questions` in a group."""
    error = (4 * questions + 5) / (WHOLE - questions)  # of a distance in 16 bits
    peaks, curves = zip(*(_polynomial(t.highest, t.constants, error) for t in terms), strict=True)
    weights = [term.weight * peak for term, peak in zip(terms, peaks, strict=True)]
    return _sum(weights, [term.power for term in terms])._replace(curves=np.array(curves))


def bell(near: Any, far: Any, centre: float, sharpness: float) -> NDArray[np.float64]:
    """The greatest exponent of a bell between two distances."""
    return -sharpness * (np.clip(centre, near, far) - centre) ** 2


def in_units(envelope: Envelope, thresholds: NDArray[np.float32]) -> NDArray[np.uint16]:
    """Thresholds as the screen compares them, a little lowered. Every pair reaches 1."""
    if envelope.clip:  # the chance that has these log-odds
        units = 2**16 / (1 + np.exp(_MARGIN - thresholds.astype(float).clip(-80)))
    else:  # a curve's product is rounded down, and so is the cap
        lost = len(envelope.curves) + 2
        units = thresholds.astype(float) * ((1 - _MARGIN) / envelope.unit) - lost
    return units.clip(1, FULL).astype(np.uint16)


def most_added(envelope: Envelope, bounds: NDArray[np.float64]) -> NDArray[np.float64]:
    """[group, ...]: a term's ceiling where both bounds, as shares of 1, are at most these.

    It is convex, so for two unequal bounds the mean of their ceilings holds.
    """
    p2, p1, p0 = envelope.quadratics.T[:, :, None]
    m = bounds * (WHOLE / 2**16)
    return (p2 * m + p1) * m + p0


def _sum(weights: Sequence[float], powers: Sequence[float]) -> Envelope:
    quadratics = np.array([w * _quadratic(power) for w, power in zip(weights, powers, strict=True)])
    unit = float(quadratics.sum()) / _TOP
    # Two products are rounded down, and the mutual acceptability comes without its slack.
    whole = np.ceil(quadratics / unit * (2**16 / WHOLE) ** np.array([2, 1, 0]))
    whole[:, 2] += 2 + np.ceil(2 * SLACK * quadratics.sum(axis=1) / unit / _TOP)
    return Envelope(unit, np.uint16(0), whole.astype(np.uint16), _NO_CURVES, _NO_CAP)


def _quadratic(power: float) -> NDArray[np.float64]:
    """At least m ^ power, as a quadratic in m: a tangent, or by AM ≥ GM."""
    if power < 1:
        return np.array([0, power * _GOOD ** (power - 1), (1 - power) * _GOOD**power])
    return np.array([min(power - 1, 1), max(2 - power, 0), 0.0])


@lru_cache(256)  # a worker asks again for every block
def _polynomial(
    highest: Any, constants: tuple[float, ...], error: float
) -> tuple[float, NDArray[np.uint16]]:
    """A polynomial in the likeness (1 less the distance) that never falls below a curve.

    Returns the height that 2¹⁶ stands for, and the constants for the screen: the range of
    likenesses in which the curve matters, the shift and factor that spread that range over signed
    numbers, a factor for the result, and the coefficients, which are negated but for the first.
    """
    distance = 1 - np.arange(WHOLE + 1) / WHOLE
    heights = highest(distance - error, distance + error, *constants) + 1e-20
    matter = np.flatnonzero(heights >= _NEGLIGIBLE * heights.max())
    low, high = max(matter[0] - DEGREE, 0), min(matter[-1] + DEGREE, WHOLE)
    heights[low], heights[high] = heights[: low + 1].max(), heights[high:].max()
    middle, stretch = (low + high) // 2, (FULL - 1) // (high - low + 1)
    x, heights = (np.arange(low, high + 1) - middle) * stretch, heights[low : high + 1]
    some = np.linspace(0, len(x) - 1, _POINTS).astype(int)
    ends = (1.001 - (x[some] / abs(x).max()) ** 2) ** -0.25  # these weights make it nearly minimax
    powers = np.polyfit(x[some] / 2**16, heights[some], DEGREE, w=ends)
    partial = [abs(np.polyval(powers[: k + 1], x[some] / 2**16)).max() for k in range(DEGREE + 1)]
    fitted = np.polyval(powers, x / 2**16)
    peak = fitted.max() + (heights - fitted).max()
    # The peak comes just under a whole fraction of 2¹⁶, so that the result can be made to fill it.
    scale = (FULL // math.ceil(FULL / _SIGNED * max(*partial, peak) / peak) - 2 * DEGREE) / peak
    whole, values = np.rint(powers * scale).astype(int), np.zeros_like(x)
    for coefficient in whole:  # as the screen will, so that its rounding is allowed for
        values = (values * x >> 16) + coefficient
    lift = math.ceil((heights * scale - values).max())
    whole[-1] += lift
    gain = FULL // (values.max() + lift)
    curve = np.array([low, high, middle, stretch, gain, whole[0], *-whole[1:]])
    return 2**16 / (gain * scale), curve.astype(np.uint16)
