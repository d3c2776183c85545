"""Half a round of implicit ALS, by conjugate gradients (Takács, Pilászy and Tikk, 2011).

A person has few factors, so a call to BLAS for each decision would cost more than its arithmetic.
Vectors have a whole number of `COLUMNS`, and their sums a fixed order.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tigermatch.kernels.elementary import ONE, ZERO
from tigermatch.kernels.fusion import COLUMNS
from tigermatch.kernels.jit import hot, inline

Singles = NDArray[np.float32]
_STEPS, _SOLVED = 3, 1e-20
_VECTOR, _LANE = ir.VectorType(ir.FloatType(), COLUMNS), ir.IntType(32)


def _vectors(context: Any, builder: Any, kinds: Any, arrays: Any) -> tuple[Any, ...]:
    """The number of vectors in each of some arrays, and pointers to their first."""
    made = [context.make_array(k)(context, builder, a) for k, a in zip(kinds, arrays, strict=True)]
    count = builder.udiv(made[0].nitems, made[0].nitems.type(COLUMNS))
    return count, *(builder.bitcast(array.data, _VECTOR.as_pointer()) for array in made)


def _picked(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_LANE, len(lanes))(lanes))


@intrinsic
def _dot(_: Any, x: Any, y: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count, *starts = _vectors(context, builder, signature.args, args)
        total = cgutils.alloca_once_value(builder, _VECTOR(None))
        with cgutils.for_range(builder, count) as k:
            a, b = (builder.load(builder.gep(start, [k.index]), align=4) for start in starts)
            builder.store(builder.fadd(builder.load(total), builder.fmul(a, b)), total)
        sums = builder.load(total)
        while half := sums.type.count // 2:
            halves = (_picked(builder, sums, [*range(at, at + half)]) for at in (0, half))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, _LANE(0))

    return types.float32(x, y), build


@intrinsic
def _add(_: Any, times: Any, x: Any, y: Any) -> Any:
    """y += times × x."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        count, *starts = _vectors(context, builder, signature.args[1:], args[1:])
        first = builder.insert_element(_VECTOR(None), args[0], _LANE(0))
        factor = _picked(builder, first, [0] * COLUMNS)
        with cgutils.for_range(builder, count) as k:
            source, target = (builder.gep(start, [k.index]) for start in starts)
            added = builder.fmul(factor, builder.load(source, align=4))
            builder.store(builder.fadd(builder.load(target, align=4), added), target, align=4)

    return types.void(types.float32, x, y), build


@inline
def _pushed(
    x: Singles, gram: Singles, others: Singles, met: NDArray[np.int32], extra: Any, out: Singles
) -> None:
    """A person's normal matrix times x: all count once, and those `met` `extra` times more."""
    out[:] = 0
    for k in range(len(gram)):
        _add(x[k], gram[k], out)
    for other in met:
        _add(extra * _dot(others[other], x), others[other], out)


@hot
def improve(
    own: Singles,
    others: Singles,
    gram: Singles,
    starts: NDArray[np.int64],
    met: NDArray[np.int32],
    liked: NDArray[np.bool_],
    confidence: np.float32,
    scratch: Singles,
) -> None:
    """Move each of `own` towards its best fit. `gram` is othersᵀ·others plus the regularisation."""
    rest, direction, pushed, extra = scratch[0], scratch[1], scratch[2], confidence - ONE
    for person in range(len(own)):
        x, mine = own[person], met[starts[person] : starts[person + 1]]
        if not len(mine):
            x[:] = 0
            continue
        _pushed(x, gram, others, mine, extra, pushed)
        rest[:] = 0
        _add(-ONE, pushed, rest)
        for k in range(starts[person], starts[person + 1]):
            _add(confidence if liked[k] else ZERO, others[met[k]], rest)
        left = before = _dot(rest, rest)
        direction[:] = 0
        for _ in range(_STEPS):
            if left < _SOLVED:
                break
            for k in range(len(rest)):
                direction[k] = rest[k] + left / before * direction[k]
            _pushed(direction, gram, others, mine, extra, pushed)
            length = left / _dot(direction, pushed)
            _add(length, direction, x)
            _add(-length, pushed, rest)
            before, left = left, _dot(rest, rest)
