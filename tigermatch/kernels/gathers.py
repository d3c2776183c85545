"""Short vectors for listed pairs, whose values lie all over memory.

They are the vectors of `kernels.vectors` with fewer lanes, and take the same arithmetic. A *square*
is as many short vectors as each has lanes, one after another.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tigermatch.kernels.vectors import Vector

SHORT = 16  # lanes
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _element(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _vector_at(builder: Any, element: Any) -> Any:
    return builder.bitcast(element, ir.VectorType(element.type.pointee, SHORT).as_pointer())


def _of_lanes(builder: Any, lanes: list[Any]) -> Any:
    vector = ir.VectorType(lanes[0].type, SHORT)(None)
    for lane, value in enumerate(lanes):
        vector = builder.insert_element(vector, value, _I32(lane))
    return vector


@intrinsic
def load_indices(_: Any, array: Any, offset: Any) -> Any:
    """The whole numbers from that flat position, in 32 bits. Past the end, the last one repeats."""
    indices = Vector(types.int32, SHORT)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        start, left = builder.gep(source.data, [args[1]]), builder.sub(source.nitems, args[1])
        spare = cgutils.alloca_once(builder, start.type.pointee, SHORT)
        near_end = builder.icmp_signed("<", left, _I64(SHORT))
        with builder.if_then(near_end, likely=False):
            last = builder.sub(left, _I64(1))
            with cgutils.for_range(builder, _I64(SHORT)) as k:
                place = builder.select(builder.icmp_signed("<", k.index, last), k.index, last)
                value = builder.load(builder.gep(start, [place]), align=1)
                builder.store(value, builder.gep(spare, [k.index]))
        found = builder.load(_vector_at(builder, builder.select(near_end, spare, start)), align=1)
        resize = builder.trunc if array.dtype.bitwidth > 32 else builder.zext
        return resize(found, context.get_value_type(indices))

    return indices(array, types.intp), build


@intrinsic
def load_short(_: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_vector_at(builder, _element(context, builder, array, *args)), align=1)

    return Vector(array.dtype, SHORT)(array, types.intp), build


@intrinsic
def store_short(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        start = _element(context, builder, array, *args[:2])
        builder.store(args[2], _vector_at(builder, start), align=1)

    return types.void(array, types.intp, Vector(array.dtype, SHORT)), build


@intrinsic
def signed_sum(_: Any, a: Any, b: Any) -> Any:
    """Of whole numbers that may be negative, which `+` would take to be large, and saturate."""
    return a(a, a), lambda context, builder, _, args: builder.add(*args)


@intrinsic
def with_lane(_: Any, vector: Any, lane: Any, value: Any) -> Any:
    """The vector with another value in one lane."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.insert_element(args[0], args[2], args[1])

    return vector(vector, types.intp, vector.dtype), build


@intrinsic
def permuted(_: Any, values: Any, lanes: Any) -> Any:
    """In lane k, values[lanes[k]]."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        # Without this step LLVM would load the lanes one by one, and not see a permutation.
        within = builder.and_(args[1], args[1].type([SHORT - 1] * SHORT))
        places = (builder.extract_element(within, _I32(k)) for k in range(SHORT))
        return _of_lanes(builder, [builder.extract_element(args[0], place) for place in places])

    return values(values, lanes), build


@intrinsic
def gather(_: Any, table: Any, indices: Any, first: Any, step: Any) -> Any:
    """In lane k, table[indices[first + k × step]], with `indices` taken as flat.

    The lanes are loaded one by one, which is as quick as the processors' own gathers or quicker.
    """

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        column = _element(context, builder, indices, *args[1:3])
        values, lanes = _element(context, builder, table, args[0], _I64(0)), []
        for k in range(SHORT):
            place = builder.load(builder.gep(column, [builder.mul(_I64(k), args[3])]))
            lanes.append(builder.load(builder.gep(values, [builder.zext(place, _I64)])))
        return _of_lanes(builder, lanes)

    return Vector(table.dtype, SHORT)(table, indices, types.intp, types.intp), build


@intrinsic
def transpose_square(_: Any, array: Any, start: Any) -> Any:
    """In place."""
    low = [k // 2 + k % 2 * SHORT for k in range(SHORT)]
    orders = [ir.VectorType(_I32, SHORT)([k + by for k in low]) for by in (0, SHORT // 2)]

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        first = _vector_at(builder, _element(context, builder, array, *args))
        places = [builder.gep(first, [_I64(k)]) for k in range(SHORT)]
        lines = [builder.load(place, align=1) for place in places]
        for _ in range(SHORT.bit_length() - 1):
            halves = zip(lines[: SHORT // 2], lines[SHORT // 2 :], strict=True)
            lines = [builder.shuffle_vector(a, b, order) for a, b in halves for order in orders]
        for line, place in zip(lines, places, strict=True):
            builder.store(line, place, align=1)

    return types.void(array, types.intp), build
