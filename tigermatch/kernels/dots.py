"""Dot products in one fixed order of summation, which a BLAS does not promise.

Each is a chain of fused multiply-adds from the first factor to the last, in a block as in a list.
Whole numbers stand for two factors of 16 bits each, which go twice as fast.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tigermatch.kernels.elementary import ZERO, fma
from tigermatch.kernels.jit import hot, inline

# Twelve of AVX2's sixteen registers hold these sums; the 64 lanes of `vectors` would leave no room.
ROWS, COLUMNS = 6, 16


def _add_floats(builder: Any, a: Any, b: Any, total: Any) -> Any:
    kind = ir.FunctionType(a.type, [a.type] * 3)
    add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.v{COLUMNS}f32")
    return builder.call(add, [a, b, total])


def _add_halves(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """In the form that LLVM knows as one instruction: both halves' products, summed."""
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * COLUMNS) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(x, halves), wide) for x in (a, b)))
    even, odd = (
        builder.shuffle_vector(products, products, a.type(list(range(first, 2 * COLUMNS, 2))))
        for first in (0, 1)
    )
    return builder.add(total, builder.add(even, odd))


@intrinsic
def _multiply(_: Any, rows: Any, panel: Any, out: Any, column: Any) -> Any:
    """out[:, column : column + COLUMNS] = rows[ROWS, d] @ panel[d, COLUMNS]."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        left, right, target = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], args, strict=False)
        )
        depth, width = (builder.extract_value(array.shape, 1) for array in (left, target))
        vector, lane = ir.VectorType(context.get_value_type(rows.dtype), COLUMNS), ir.IntType(32)
        add = _add_floats if isinstance(rows.dtype, types.Float) else _add_halves
        zeros, first_lane = vector(None), ir.VectorType(lane, COLUMNS)(None)

        def address(array: Any, row: Any, stride: Any, offset: Any, pointee: Any) -> Any:
            place = builder.add(builder.mul(row, stride), offset)
            return builder.bitcast(builder.gep(array.data, [place]), pointee.as_pointer())

        number = depth.type
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in range(ROWS)]
        with cgutils.for_range(builder, depth) as k:
            line = builder.load(
                address(right, k.index, number(COLUMNS), number(0), vector), align=4
            )
            for row, total in enumerate(sums):
                factor = builder.load(address(left, number(row), depth, k.index, vector.element))
                spread = builder.insert_element(zeros, factor, lane(0))
                spread = builder.shuffle_vector(spread, zeros, first_lane)
                builder.store(add(builder, spread, line, builder.load(total)), total)
        for row, total in enumerate(sums):
            place = address(target, number(row), width, args[3], vector)
            builder.store(builder.load(total), place, align=4)

    return types.void(rows, panel, out, types.intp), build


@inline
def pack_panels(vectors: NDArray[Any], people: NDArray[np.int32], panels: NDArray[Any]) -> None:
    """Lay people out as [panel, factor, COLUMNS]. The last person fills the last panel."""
    for j in range(len(people) + -len(people) % COLUMNS):
        own, panel = vectors[people[min(j, len(people) - 1)]], panels[j // COLUMNS]
        for k in range(len(own)):
            panel[k, j % COLUMNS] = own[k]


@hot
def strip_dots(
    vectors: NDArray[Any],
    people: NDArray[np.int32],
    panels: NDArray[Any],
    gathered: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """out[ROWS, column]: up to ROWS people against the panels. `gathered` is room for them."""
    for i in range(ROWS):
        own, row = vectors[people[min(i, len(people) - 1)]], gathered[i]
        for k in range(len(own)):
            row[k] = own[k]
    for p in range(len(panels)):
        _multiply(gathered, panels[p], out, p * COLUMNS)


@inline
def both_dots(
    taste: NDArray[np.float32], appeal: NDArray[np.float32], a: int, b: int
) -> tuple[np.float32, np.float32]:
    forward = backward = ZERO
    for k in range(taste.shape[1]):
        forward = fma(taste[a, k], appeal[b, k], forward)
        backward = fma(appeal[a, k], taste[b, k], backward)
    return forward, backward
