"""Single-precision exp and log as polynomials, which vectorise where library calls do not."""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic

from tigermatch.kernels.jit import inline

ZERO, HALF, ONE, TWO = (np.float32(x) for x in (0, 0.5, 1, 2))  # plain literals would be doubles
_LN2, _LOG2_E = np.float32(math.log(2)), np.float32(1 / math.log(2))
_EXP_SERIES = tuple(np.float32(math.log(2) ** k / math.factorial(k)) for k in range(6, -1, -1))
_ATANH_SERIES = tuple(np.float32(2 / k) for k in (9, 7, 5, 3, 1))
_ROOT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)
_LEAST_POWER = np.float32(-100)  # keeps products clear of the slow subnormal numbers


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c with one rounding, which is the same on every processor."""
    return a(a, a, a), lambda context, builder, _, args: builder.fma(*args)


@inline
def exp(x: np.float32) -> np.float32:
    """For x ≤ 0. The result never falls below 2⁻¹⁰⁰."""
    power = max(x * _LOG2_E, _LEAST_POWER)
    whole, value = np.rint(power), ZERO
    for coefficient in _EXP_SERIES:
        value = fma(value, power - whole, coefficient)
    return value * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inline
def log(x: np.float32) -> np.float32:
    """For x > 0."""
    bits = np.float32(x).view(np.int32)
    power = np.int32(bits - _ROOT_HALF_BITS) >> 23
    near_one = np.int32(bits - (power << 23)).view(np.float32)
    t, value = (near_one - ONE) / (near_one + ONE), ZERO
    for coefficient in _ATANH_SERIES:
        value = fma(value, t * t, coefficient)
    return value * t + np.float32(np.int32(power)) * _LN2
