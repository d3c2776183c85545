"""Applies an envelope to the sums of `bound_sums`, which gives a ceiling on each pair's score."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bound_sums import WHOLE
from tigermatch.kernels.elementary import ZERO, fma
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import (
    LANES,
    excess,
    high_product,
    load,
    maximum,
    mean_rounded_up,
    minimum,
    splat,
    store,
)

SLACK = 4  # units that are added to a bound, for the rounding of the true one
DEGREE = 6  # of the polynomial in the distance


class Envelope(NamedTuple):
    """A stand-in for a formula, of one of three kinds. See `models.envelopes`."""

    clip: np.float32  # if above 0, the product of the odds of one group's two bounds
    curves: NDArray[np.float32]  # or [group, constant], if there are any
    weights: NDArray[np.uint16]  # or else [group]: shares of 2¹⁶, as is the cap
    cap: np.uint16


@inline
def _float(units: Any) -> np.float32:
    return np.float32(np.int32(units))


@hot
def odds(
    clip: np.float32, forward: NDArray[Any], backward: NDArray[Any], out: NDArray[Any]
) -> None:
    whole, least, slack = np.float32(WHOLE), clip * np.float32(WHOLE), np.float32(SLACK)
    for k in range(len(out)):
        a = maximum(_float(forward[k]), least) + slack
        b = maximum(_float(backward[k]), least) + slack
        out[k] = a * b / (maximum(whole - a, ZERO) * maximum(whole - b, ZERO))


@hot
def add_curved(
    c: NDArray[Any],
    forward: NDArray[Any],
    backward: NDArray[Any],
    alike: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """Add a quadratic in the sum of the two bounds times a polynomial in the likeness."""
    p2, p1, p0, scale, shift = c[0], c[1], c[2], c[5], c[6]
    q6, q5, q4, q3, q2, q1, q0 = c[7], c[8], c[9], c[10], c[11], c[12], c[13]
    low, high = splat(alike, np.uint16(c[3])), splat(alike, np.uint16(c[4]))
    for at in range(0, len(out), LANES):
        store(alike, at, minimum(maximum(load(alike, at), low), high))
        store(backward, at, load(forward, at) + load(backward, at))
    for k in range(len(out)):
        m, x = _float(backward[k]), fma(_float(alike[k]), scale, shift)
        curve = fma(fma(fma(fma(fma(fma(q6, x, q5), x, q4), x, q3), x, q2), x, q1), x, q0)
        out[k] = fma(fma(fma(p2, m, p1), m, p0), curve, out[k])


@inline
def _mutual(a: Any, b: Any) -> Any:
    """√ab ≤ (a + b) / 2 − (a − b)² / 8 where neither is above 1, and this rises with both."""
    a, b = minimum(a, splat(a, WHOLE)), minimum(b, splat(b, WHOLE))
    apart = maximum(a, b) - minimum(a, b)
    less = high_product(high_product(apart, apart), splat(a, 2**32 // (8 * WHOLE)))
    return mean_rounded_up(a, b) - less


@hot
def add_weighted(
    envelope: Envelope,
    group: int,
    forward: NDArray[Any],
    backward: NDArray[Any],
    sums: NDArray[np.uint16],
    out: NDArray[np.float32],
) -> None:
    """Add a share of the mutual acceptability to `sums`. After the last group, cap them."""
    total, largest, groups = sums[0], sums[1], len(envelope.weights)
    weight, cap = splat(sums, envelope.weights[group]), splat(sums, envelope.cap)
    for at in range(0, len(out), LANES):
        most = added = high_product(_mutual(load(forward, at), load(backward, at)), weight)
        if group:
            most, added = maximum(most, load(largest, at)), added + load(total, at)
        if group + 1 == groups:
            added = added - excess(most, high_product(added, cap))
        store(total, at, added)
        store(largest, at, most)
    if group + 1 == groups:  # each product has lost under 2 units, which the cap may double
        slack, unit = np.float32((2 * (2 * groups + SLACK + 1)) / WHOLE), np.float32(1 / WHOLE)
        for k in range(len(out)):
            out[k] = fma(_float(total[k]), unit, slack)
