"""Short vectors, and the ways to fill them with values that do not lie side by side.

They are the vectors of `kernels.vectors` with fewer lanes, and take the same arithmetic. A *square*
is as many short vectors as each has lanes, one after another.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tigermatch.kernels.vectors import FEATURES, Vector, shuffle

SHORT = 16  # lanes
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _element(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _vector_at(builder: Any, element: Any) -> Any:
    return builder.bitcast(element, ir.VectorType(element.type.pointee, SHORT).as_pointer())


def _of_lanes(builder: Any, lanes: list[Any]) -> Any:
    vector = ir.VectorType(lanes[0].type, len(lanes))(None)
    for lane, value in enumerate(lanes):
        vector = builder.insert_element(vector, value, _I32(lane))
    return vector


def _load_within(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    source = context.make_array(kind)(context, builder, array)
    start, left = builder.gep(source.data, [offset]), builder.sub(source.nitems, offset)
    spare = cgutils.alloca_once(builder, start.type.pointee, SHORT)
    near_end = builder.icmp_signed("<", left, _I64(SHORT))
    with builder.if_then(near_end, likely=False):
        last = builder.sub(left, _I64(1))
        with cgutils.for_range(builder, _I64(SHORT)) as k:
            place = builder.select(builder.icmp_signed("<", k.index, last), k.index, last)
            value = builder.load(builder.gep(start, [place]), align=1)
            builder.store(value, builder.gep(spare, [k.index]))
    return builder.load(_vector_at(builder, builder.select(near_end, spare, start)), align=1)


@intrinsic
def load_within(_: Any, array: Any, offset: Any) -> Any:
    """The elements from that flat position. Past the array's end, the last one repeats."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _load_within(context, builder, array, *args)

    return Vector(array.dtype, SHORT)(array, types.intp), build


@intrinsic
def load_indices(_: Any, array: Any, offset: Any) -> Any:
    """As `load_within`, for whole numbers, which it gives in 32 bits."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        resize = builder.trunc if array.dtype.bitwidth > 32 else builder.zext
        return resize(_load_within(context, builder, array, *args), ir.VectorType(_I32, SHORT))

    return Vector(types.int32, SHORT)(array, types.intp), build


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


def _half(builder: Any, vector: Any, k: int) -> Any:
    return shuffle(builder, vector, vector, [*range(8 * k, 8 * k + 8)])


def _permuted(builder: Any, values: Any, lanes: Any) -> Any:
    count = values.type.count
    # Without this step LLVM would load the lanes one by one, and not see a permutation.
    within = builder.and_(lanes, lanes.type([count - 1] * count))
    places = (builder.extract_element(within, _I32(k)) for k in range(count))
    return _of_lanes(builder, [builder.extract_element(values, place) for place in places])


@intrinsic
def permuted(_: Any, values: Any, lanes: Any) -> Any:
    """In lane k, values[lanes[k]]."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if "+avx512f" in FEATURES or "+avx2" not in FEATURES:
            return _permuted(builder, *args)
        # AVX2 can permute only half of a vector in one step.
        tables, places = ([_half(builder, vector, k) for k in range(2)] for vector in args)
        found = []
        for some in places:
            in_first = builder.icmp_signed("<", some, some.type([8] * 8))
            found.append(builder.select(in_first, *(_permuted(builder, t, some) for t in tables)))
        return shuffle(builder, found[0], found[1], [*range(SHORT)])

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


# Some lanes of a vector, chosen by the low bits of a word. They move eight at a time, since AVX2
# can permute that many in one step.

_CHOSEN = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_COMPRESSING, _EXPANDING = np.argsort(1 - _CHOSEN, stable=True), _CHOSEN.cumsum(axis=1) - _CHOSEN


def _halves(context: Any, builder: Any, orders: Any, start: Any, word: Any) -> Iterator[Any]:
    """For each byte of the word, where its chosen values lie and its row of `orders`."""
    table = context.insert_const_bytes(builder.module, orders.astype(np.int32).tobytes(), "orders")
    table = builder.bitcast(table, ir.VectorType(_I32, 8).as_pointer())
    for shift in range(0, SHORT, 8):
        byte = builder.and_(builder.lshr(word, _I64(shift)), _I64(255))
        place = builder.bitcast(start, ir.VectorType(start.type.pointee, 8).as_pointer())
        yield place, builder.load(builder.gep(table, [byte]), align=1)
        start = builder.gep(start, [builder.ctpop(byte)])


@intrinsic
def store_compressed(_: Any, array: Any, offset: Any, word: Any, vector: Any) -> Any:
    """Store the chosen lanes side by side. It may overwrite as much as a whole vector."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        start = _element(context, builder, array, *args[:2])
        for k, (place, order) in enumerate(_halves(context, builder, _COMPRESSING, start, args[2])):
            half = _half(builder, args[3], k)
            builder.store(_permuted(builder, half, order), place, align=1)

    return types.void(array, types.intp, types.uint64, vector), build


@intrinsic
def load_expanded(_: Any, array: Any, offset: Any, word: Any) -> Any:
    """The reverse, in double precision. The lanes that are not chosen may hold anything."""
    doubles = Vector(types.float64, SHORT)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start, halves = _element(context, builder, array, *args[:2]), []
        for place, order in _halves(context, builder, _EXPANDING, start, args[2]):
            half = _permuted(builder, builder.load(place, align=1), order)
            halves.append(builder.fpext(half, ir.VectorType(ir.DoubleType(), 8)))
        return shuffle(builder, halves[0], halves[1], [*range(SHORT)])

    return doubles(array, types.intp, types.uint64), build


@intrinsic
def chosen_lanes(_: Any, word: Any, vector: Any) -> Any:
    """The vector with 0 in the other lanes."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.trunc(args[0], ir.IntType(SHORT))
        mask = builder.bitcast(bits, ir.VectorType(ir.IntType(1), SHORT))
        return builder.select(mask, args[1], args[1].type(None))

    return vector(types.uint64, vector), build


@intrinsic
def exceeds(_: Any, a: Any, b: Any) -> Any:
    """A word whose bit k says that a[k] > b[k], for floats."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(SHORT))
        return builder.zext(bits, _I64)

    return types.uint64(a, a), build
