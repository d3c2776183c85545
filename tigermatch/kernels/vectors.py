"""A value of 64 lanes for compiled code, on LLVM's portable vector types.

LLVM maps it to AVX-512, AVX2 or NEON registers. Addition of whole numbers saturates.
Nothing here checks bounds, and every array must be C-contiguous.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike, NDArray

from tigermatch.kernels.jit import INLINED, inline

LANES = 64
# Those of the processor that kernels are compiled for, such as "+avx2".
FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_CACHE_LINE = 64
_I32 = ir.IntType(32)


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(values: NDArray[Any]) -> NDArray[Any]:
    """`values` with its last element repeated to fill whole vectors."""
    return np.concatenate([values, values[-1:].repeat(-len(values) % LANES)])


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(kind.dtype), lanes)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _loader(lanes: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.load(address(context, builder, array, args[0], args[1], lanes), align=1)

        return Vector(array.dtype, lanes)(array, types.intp), build

    return load


load = _loader(LANES)  # load(array, offset): the 64 elements from that flat position
load_half = _loader(LANES // 2)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, array, args[0], args[1], LANES), align=1)

    return types.void(array, types.intp, Vector(array.dtype)), build


@intrinsic
def splat(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane, with the element type of an array or the type of a vector."""
    vector = like if isinstance(like, Vector) else Vector(like.dtype)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        empty = ir.Constant(context.get_value_type(vector), None)
        first = builder.insert_element(empty, args[1], _I32(0))
        return shuffle(builder, first, empty, [0] * vector.lanes)

    return vector(like, like.dtype), build


def _lanewise(on_integers: Callable[..., Any], on_floats: Callable[..., Any] | None = None) -> Any:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        emit = on_integers if isinstance(a.dtype, types.Integer) else on_floats
        return emit and (a(a, a), lambda context, builder, _, args: emit(builder, *args))

    return apply


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(kind, [kind] * len(vectors)),
        f"llvm.{name}.v{kind.count}{kind.element}",
    )
    return builder.call(function, vectors)


def _saturating_add(builder: Any, a: Any, b: Any) -> Any:
    return _call(builder, "uadd.sat", a, b)


def _rounded_mean(builder: Any, a: Any, b: Any) -> Any:
    wide = ir.VectorType(ir.IntType(2 * a.type.element.width), LANES)
    one = ir.Constant(wide, [1] * LANES)
    total = builder.add(builder.add(builder.zext(a, wide), builder.zext(b, wide)), one)
    return builder.trunc(builder.lshr(total, one), a.type)


def _overload(function: Callable[..., Any], apply: Any) -> None:
    @overload(function, jit_options=INLINED, strict=False)
    def _(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None


mean_rounded_up = _lanewise(_rounded_mean)
excess = _lanewise(lambda builder, a, b: _call(builder, "usub.sat", a, b))  # max(a − b, 0)
minimum = _lanewise(lambda ir, a, b: ir.select(ir.icmp_unsigned("<", a, b), a, b))
_overload(operator.add, _lanewise(_saturating_add, ir.IRBuilder.fadd))
_overload(operator.sub, _lanewise(ir.IRBuilder.sub, ir.IRBuilder.fsub))
_overload(operator.mul, _lanewise(ir.IRBuilder.mul, ir.IRBuilder.fmul))
_overload(operator.truediv, _lanewise(ir.IRBuilder.udiv, ir.IRBuilder.fdiv))
_overload(operator.and_, _lanewise(ir.IRBuilder.and_))
_overload(operator.or_, _lanewise(ir.IRBuilder.or_))
_overload(operator.xor, _lanewise(ir.IRBuilder.xor))


@intrinsic
def ones(_: Any, a: Any) -> Any:
    """How many bits are set in each lane."""
    return a(a), lambda context, builder, _, args: _call(builder, "ctpop", args[0])


@intrinsic
def widened(_: Any, a: Any) -> Any:
    """Lanes of 8 bits as lanes of 16."""
    wide = Vector(types.uint16, a.lanes)
    return wide(a), lambda c, builder, _, args: builder.zext(args[0], c.get_value_type(wide))


@intrinsic
def masked(_: Any, mask: Any, a: Any) -> Any:
    """`a` in the lanes where the mask is not 0, and else 0."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        none, zero = (ir.Constant(vector.type, None) for vector in args)
        return builder.select(builder.icmp_unsigned("!=", args[0], none), args[1], zero)

    return a(mask, a), build


@intrinsic
def selected(_: Any, word: Any, a: Any) -> Any:
    """`a` in the lanes whose bit is set in the word, and else 0."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        # By way of bytes, since NEON would take the word apart bit by bit.
        eight = builder.bitcast(args[0], ir.VectorType(ir.IntType(8), 8))
        spread = shuffle(builder, eight, eight, [k // 8 for k in range(LANES)])
        bits = ir.Constant(spread.type, [1 << k % 8 for k in range(LANES)])
        mask = builder.icmp_unsigned("!=", builder.and_(spread, bits), spread.type(None))
        return builder.select(mask, args[1], ir.Constant(args[1].type, None))

    return a(types.uint64, a), build


@intrinsic
def lane_sum(_: Any, a: Any) -> Any:
    """The sum of all lanes, which must fit in one."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = args[0].type
        name = f"llvm.vector.reduce.add.v{kind.count}{kind.element}"
        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind.element, [kind]), name
        )
        return builder.zext(builder.call(add, args), ir.IntType(64))

    return types.int64(a), build


@intrinsic
def scaled(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b / max(c, ½) on 16 bits, in single precision, rounded down and saturating."""
    floats, words = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x, y, z = (builder.uitofp(value, floats) for value in args)
        half, most = ir.Constant(floats, [0.5] * LANES), ir.Constant(floats, [65535.0] * LANES)
        z = builder.select(builder.fcmp_ordered(">", z, half), z, half)
        ratio = builder.fdiv(builder.fmul(x, y), z)
        ratio = builder.select(builder.fcmp_ordered("<", ratio, most), ratio, most)
        return builder.trunc(builder.fptosi(ratio, words), args[0].type)

    return a(a, a, a), build


@intrinsic
def at_most(_: Any, a: Any, b: Any) -> Any:
    """A word whose bit k says that a[k] ≤ b[k]."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_unsigned("<=", *args), ir.IntType(a.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(a, a), build


@inline
def nonzero(a: Any) -> np.uint64:
    """A word whose bit k says that a[k] is not 0."""
    return ~at_most(a, splat(a, 0))


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The greater of two vectors, lane by lane, or of two numbers."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        floating = isinstance(getattr(a, "dtype", a), types.Float)
        compare = builder.fcmp_ordered if floating else builder.icmp_unsigned
        return builder.select(compare(">", *args), *args)

    return a(a, a), build


@intrinsic
def product_reaches(_: Any, a: Any, b: Any, least: Any) -> Any:
    """A word whose bit k says that a[k] × b[k] ≥ least[k], where `least` is twice as wide."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        product = builder.mul(*(builder.zext(factor, args[2].type) for factor in args[:2]))
        return builder.bitcast(builder.icmp_unsigned(">=", product, args[2]), ir.IntType(LANES))

    return types.uint64(a, b, least), build


def _fetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(fetch, [builder.bitcast(address, cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)])


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into the cache. The offset may lie past the end."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        _fetch(builder, address(context, builder, array, args[0], args[1], 1))

    return types.void(array, types.intp), build


@intrinsic
def prefetch_row(_: Any, array: Any, row: Any) -> Any:
    """Start to bring a row of a matrix into the cache."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        matrix = context.make_array(array)(context, builder, args[0])
        size = builder.extract_value(matrix.strides, 0)
        data = builder.bitcast(matrix.data, cgutils.voidptr_t)
        start = builder.gep(data, [builder.mul(size, args[1])])
        line = size.type(_CACHE_LINE)
        end = builder.add(size, size.type(_CACHE_LINE - 1))
        with cgutils.for_range_slice(builder, size.type(0), end, line) as (offset, _):
            _fetch(builder, builder.gep(start, [offset]))

    return types.void(array, types.intp), build


@intrinsic
def transpose(_: Any, source: Any, start: Any, target: Any, destination: Any) -> Any:
    """Copy the 64 × 64 square at `start` of `source`, transposed, to `destination` of `target`."""
    side = 128 // source.dtype.bitwidth  # every processor interleaves 128 bits in one step
    low = [k // 2 + k % 2 * side for k in range(side)]
    high = [k + side // 2 for k in low]

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        def line(kind: Any, array: Any, corner: Any, row: Any, col: Any, k: int) -> Any:
            number = corner.type
            down = builder.mul(
                builder.add(builder.mul(row, number(side)), number(k)), number(LANES)
            )
            offset = builder.add(builder.add(corner, down), builder.mul(col, number(side)))
            return address(context, builder, kind, array, offset, side)

        squares = args[1].type(LANES // side)
        with cgutils.for_range(builder, squares) as y, cgutils.for_range(builder, squares) as x:
            lines = [
                builder.load(line(source, args[0], args[1], y.index, x.index, k), align=1)
                for k in range(side)
            ]
            for _ in range(side.bit_length() - 1):
                halves = zip(lines[: side // 2], lines[side // 2 :], strict=True)
                lines = [shuffle(builder, a, b, order) for a, b in halves for order in (low, high)]
            for k, values in enumerate(lines):
                builder.store(values, line(target, args[2], args[3], x.index, y.index, k), align=1)

    return types.void(source, types.intp, target, types.intp), build
