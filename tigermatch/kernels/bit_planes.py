"""Bit-sliced arithmetic, in which one instruction serves 512 numbers.

A vector is read as a set of 512 members, one to a bit. Numbers are a tuple of such sets, their
*planes*: plane p holds bit p of each number.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot
from tigermatch.kernels.vectors import (
    FEATURES,
    LANES,
    Vector,
    address,
    load,
    nonzero,
    shuffle,
    splat,
)

MEMBERS = 8 * LANES
PLANES = 7  # of a weighted sum
PLACES = 10  # binary places of its terms, of which the lowest only carry into the planes
AT_ONCE = 8  # terms of one place
_SET, _BYTES = Vector(types.uint8), ir.VectorType(ir.IntType(8), LANES)
_EMPTY = ir.Constant(_BYTES, None)
# AVX-512 does any function of three bits in one instruction, but LLVM finds few of them.
_HAS_TERNARY_LOGIC = "+avx512f" in FEATURES
_A, _B, _C = 0xF0, 0xCC, 0xAA  # the truth tables of three operands


def _full_adder(builder: Any, a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    if _HAS_TERNARY_LOGIC and b is not _EMPTY and c is not _EMPTY:
        total = _ternary(builder, _A ^ _B ^ _C, c, a, b)
        return total, _ternary(builder, _A & _B | (_A ^ _B) & ~_C, a, b, total)
    odd = builder.xor(a, b)
    return builder.xor(odd, c), _either(builder, odd, c, a)


def _borrow(builder: Any, a: Any, b: Any, before: Any) -> Any:
    """What one place of a − b borrows from the next."""
    if _HAS_TERNARY_LOGIC:
        return _ternary(builder, ~_B & _C | ~(_B ^ _C) & _A, before, a, b)
    return _either(builder, builder.xor(a, b), b, before)


def _ternary(builder: Any, truth_table: int, *sets: Any) -> Any:
    words, number = ir.VectorType(ir.IntType(64), MEMBERS // 64), ir.IntType(32)
    kind = ir.FunctionType(words, [words, words, words, number])
    logic = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512.pternlog.q.512")
    operands = [builder.bitcast(each, words) for each in sets]
    return builder.bitcast(builder.call(logic, [*operands, number(truth_table & 255)]), _BYTES)


def _either(builder: Any, mask: Any, where_set: Any, elsewhere: Any) -> Any:
    return builder.or_(builder.and_(mask, where_set), builder.and_(builder.not_(mask), elsewhere))


def _count_into(builder: Any, planes: Sequence[Any], sets: list[Any]) -> None:
    """Add 1 for each set to the numbers in these variables, by carry-save adders."""
    for plane in planes:
        total, carries = builder.load(plane), []
        for a, b in zip(sets[::2], [*sets[1::2], _EMPTY], strict=False):
            total, carry = _full_adder(builder, a, b, total)
            carries.append(carry)
        builder.store(total, plane)
        sets = carries


def _set_at(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    start = address(context, builder, kind, array, offset, 1)
    return builder.load(builder.bitcast(start, _BYTES.as_pointer()), align=1)


@intrinsic
def weighted_sum(_: Any, sets: Any, terms: Any, ends: Any) -> Any:
    """The highest `PLANES` of a sum in which each member of a term's set gains the term's weight.

    The terms are offsets into `sets`, the heaviest first. Those before ends[0] weigh 1/2, the rest
    of those before ends[1] weigh 1/4, and so on. Each end is a multiple of `AT_ONCE`. No sum may
    reach 1.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number, offsets = ir.IntType(64), context.make_array(terms)(context, builder, args[1]).data
        planes = [cgutils.alloca_once_value(builder, _EMPTY) for _ in range(PLACES)]
        edges = context.make_array(ends)(context, builder, args[2]).data
        edges = [number(0), *(builder.load(builder.gep(edges, [number(k)])) for k in range(PLACES))]
        for place in range(PLACES):
            first, end = edges[PLACES - place - 1 : PLACES - place + 1]
            with cgutils.for_range_slice(builder, first, end, number(AT_ONCE)) as (at, _):
                picked = (
                    builder.gep(offsets, [builder.add(at, number(k))]) for k in range(AT_ONCE)
                )
                wide = (builder.zext(builder.load(offset), number) for offset in picked)
                added = [_set_at(context, builder, sets, args[0], offset) for offset in wide]
                _count_into(builder, planes[place:], added)
        highest = [builder.load(plane) for plane in planes[-PLANES:]]
        return context.make_tuple(builder, signature.return_type, highest)

    return types.UniTuple(_SET, PLANES)(sets, terms, ends), build


@intrinsic
def store_lowest(_: Any, array: Any, offset: Any, planes: Any, count: Any) -> Any:
    """Store the lowest `count` planes. Gives the members whose numbers do not fit in those."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        rest = cgutils.alloca_once(builder, _BYTES)
        builder.store(_EMPTY, rest)
        for k, plane in enumerate(cgutils.unpack_tuple(builder, args[2])):
            at = builder.add(args[1], args[1].type(k * LANES))
            with builder.if_else(builder.icmp_signed(">", args[3], args[3].type(k))) as (low, high):
                with low:
                    builder.store(plane, address(context, builder, array, args[0], at, LANES), 1)
                with high:
                    builder.store(builder.or_(builder.load(rest), plane), rest)
        return builder.load(rest)

    return _SET(array, types.intp, planes, types.intp), build


def _planes_at(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int) -> list[Any]:
    offsets = (builder.add(at, at.type(k * MEMBERS // kind.dtype.bitwidth)) for k in range(count))
    return [_set_at(context, builder, kind, array, offset) for offset in offsets]


@intrinsic
def plus(_: Any, planes: Any, array: Any, offset: Any) -> Any:
    """The sum, in one more plane, of these numbers and those whose planes lie at an offset."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        others = _planes_at(context, builder, array, args[1], args[2], len(planes))
        sums, carry = [], _EMPTY
        for a, b in zip(cgutils.unpack_tuple(builder, args[0]), others, strict=True):
            total, carry = _full_adder(builder, a, b, carry)
            sums.append(total)
        return context.make_tuple(builder, signature.return_type, [*sums, carry])

    return types.UniTuple(_SET, len(planes) + 1)(planes, array, types.intp), build


@intrinsic
def below(_: Any, planes: Any, array: Any, offset: Any) -> Any:
    """The members whose number is less than the one whose planes lie at an offset."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        limits, borrow = _planes_at(context, builder, array, args[1], args[2], len(planes)), _EMPTY
        for a, b in zip(cgutils.unpack_tuple(builder, args[0]), limits, strict=True):
            borrow = _borrow(builder, a, b, borrow)
        return borrow

    return _SET(planes, array, types.intp), build


@hot
def fill_planes(numbers: NDArray[np.uint8], out: NDArray[np.uint64]) -> None:
    """out[run of 512 numbers, plane, word]."""
    for run, planes in enumerate(out):
        for word in range(planes.shape[1]):
            some = load(numbers, run * MEMBERS + word * LANES)
            for plane in range(len(planes)):
                planes[plane, word] = nonzero(some & splat(some, 1 << plane))


# A square of 512 sets is transposed by swapping the corners of ever larger squares within it.


def _swap_corners(builder: Any, upper: Any, lower: Any, side: int) -> list[Any]:
    """Swap every second run of `side` bits in `upper` with the run before it in `lower`."""
    width = min(side, 64) if side >= 8 else 64
    kind = ir.VectorType(ir.IntType(width), MEMBERS // width)
    a, b = builder.bitcast(upper, kind), builder.bitcast(lower, kind)
    if side >= 8:
        run, count = side // width, kind.count
        order = [k + (count - run) * (k // run % 2) for k in range(count)]
        swapped = [shuffle(builder, a, b, [k + shift for k in order]) for shift in (0, run)]
    else:
        shift = ir.Constant(kind, [side] * kind.count)
        even = ir.Constant(kind, [(2**64 - 1) // (2**side + 1)] * kind.count)
        swapped = [
            _either(builder, even, low, high)
            for low, high in ((a, builder.shl(b, shift)), (builder.lshr(a, shift), b))
        ]
    return [builder.bitcast(line, _BYTES) for line in swapped]


def _transposer(side: int) -> Any:
    @intrinsic
    def transpose_eight(_: Any, array: Any, offset: Any, stride: Any) -> Any:
        """Transpose 8 × 8 squares of `side` bits each, in eight sets that lie `stride` apart."""

        def build(context: Any, builder: Any, _: Any, args: Any) -> None:
            steps = (builder.mul(args[2], args[2].type(k)) for k in range(8))
            offsets = (builder.add(args[1], step) for step in steps)
            places = [address(context, builder, array, args[0], at, LANES) for at in offsets]
            lines = [builder.load(place, align=1) for place in places]
            for gap in (1, 2, 4):
                for k in (k for k in range(8) if not k & gap):
                    pair = lines[k], lines[k + gap]
                    lines[k], lines[k + gap] = _swap_corners(builder, *pair, side * gap)
            for line, place in zip(lines, places, strict=True):
                builder.store(line, place, align=1)

        return types.void(array, types.intp, types.intp), build

    return transpose_eight


_transpose_bits, _transpose_bytes, _transpose_words = map(_transposer, (1, 8, 64))


@hot
def begin_transposing(squares: NDArray[np.uint8], first: int, count: int) -> None:
    """Of the first `count` squares, which lie side by side, work on the 64 sets from `first`.

    That is best done while they are in the cache. `finish_transposing` must follow for all.
    """
    width = squares.shape[1]
    for start in range(first * width, first * width + count * LANES, LANES):
        for k in range(8):
            _transpose_bits(squares, start + 8 * k * width, width)
        for k in range(8):
            _transpose_bytes(squares, start + k * width, 8 * width)


@hot
def finish_transposing(squares: NDArray[np.uint8], first: int, count: int) -> None:
    """Complete every 64th set from `first`, which is below 64."""
    width = squares.shape[1]
    for start in range(first * width, first * width + count * LANES, LANES):
        _transpose_words(squares, start, 64 * width)


@hot
def transpose_runs(runs: NDArray[np.uint8]) -> None:
    """Transpose every square of [run, 512 sets, square × byte]."""
    for squares in runs:
        for first in range(0, MEMBERS, 64):
            begin_transposing(squares, first, squares.shape[1] // LANES)
        for first in range(64):
            finish_transposing(squares, first, squares.shape[1] // LANES)
