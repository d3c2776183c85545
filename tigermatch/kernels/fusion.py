"""From factors to the two chances of a like, and from those to one score."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tigermatch.kernels.elementary import HALF, ONE, TWO, ZERO, exp, fma
from tigermatch.kernels.indices import positions
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import FEATURES, aligned, prefetch_row

FUSIONS = ("product", "harmonic", "arithmetic", "geometric", "weighted", "uninorm", "one-way")
_PRODUCT, _HARMONIC, _ARITHMETIC, _GEOMETRIC, _WEIGHTED, _UNINORM, _ONE_WAY = range(len(FUSIONS))
_SUREST = np.float32(15)  # a logit whose chance single precision still tells from 1
_LEAST_LOGIT = np.float32(-30)  # keeps products clear of the slow subnormal numbers
_TINY = np.float32(1e-30)
_PANEL_FLOATS = 1 << 15  # of one direction, so that both stay in the second-level cache
_AHEAD = 8
COLUMNS = 16  # numbers in a vector
# The sums of ROWS × PANEL pairs take three quarters of the registers, of AVX-512, AVX2 or NEON.
ROWS, PANEL = 6, COLUMNS * (4 if "+avx512bw" in FEATURES else 1)


class Fusion(NamedTuple):
    taste: NDArray[np.float32]
    appeal: NDArray[np.float32]
    weight: NDArray[np.float32]
    logistic: bool
    kind: int  # a place in FUSIONS
    # If set, a pair that scores above it gets the mean of its two chances instead, and others NaN.
    mean_above: float = np.nan


def fused_block(
    fusion: Fusion, rows: NDArray[np.int32], cols: NDArray[np.int32]
) -> NDArray[np.float32]:
    depth = fusion.taste.shape[1]
    count = min(max(1, _PANEL_FLOATS // (depth * PANEL)), len(cols) // PANEL + 1)
    panels = aligned((2, count, depth, PANEL), np.float32)
    lines = aligned((2 * ROWS + 2, count * PANEL), np.float32)
    out = np.empty((len(rows), len(cols)), np.float32)
    _block(
        fusion, positions(rows), positions(cols), panels, np.empty((ROWS, depth), "f4"), lines, out
    )
    return out


def fused_pairs(fusion: Fusion, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
    lines, out = np.empty((4, len(a)), np.float32), np.empty(len(a), np.float32)
    _pairs(fusion, positions(a), positions(b), lines, out)
    return out


@hot
def _link(logistic: bool, dots: NDArray[np.float32]) -> None:
    if logistic:
        for j in range(len(dots)):
            logit = min(max(dots[j], _LEAST_LOGIT), _SUREST)
            odds = exp(-abs(logit))
            dots[j] = (ONE if logit > ZERO else odds) / (ONE + odds)
    else:
        for j in range(len(dots)):
            dots[j] = min(max(dots[j], ZERO), ONE)


@inline
def _uninorm(p: np.float32, q: np.float32) -> np.float32:
    return p * q / max(p * q + (ONE - p) * (ONE - q), _TINY)


@hot
def fuse(
    fusion: Fusion,
    p: NDArray[np.float32],
    q: NDArray[np.float32],
    own: NDArray[np.float32],
    theirs: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None:
    """`p` and `q` come as dot products; `own` and `theirs` are the two people's weights.

    Each fusion has its own loop, since a choice inside one would keep it off the vector units.
    """
    kind, every = fusion.kind, range(len(out))
    _link(fusion.logistic, p)
    if kind == _ONE_WAY:
        for j in every:
            out[j] = p[j]
        return
    _link(fusion.logistic, q)
    if kind == _PRODUCT:
        for j in every:
            out[j] = p[j] * q[j]
    elif kind == _HARMONIC:
        for j in every:
            out[j] = TWO * (p[j] * q[j]) / max(p[j] + q[j], _TINY)
    elif kind == _ARITHMETIC:
        for j in every:
            out[j] = HALF * (p[j] + q[j])
    elif kind == _GEOMETRIC:
        for j in every:
            out[j] = np.sqrt(p[j] * q[j])
    elif kind == _WEIGHTED:
        for j in every:
            out[j] = (own[j] * p[j] + theirs[j] * q[j]) / (own[j] + theirs[j])
    else:
        for j in every:
            out[j] = _uninorm(p[j], q[j])
    min_score = np.float32(fusion.mean_above)
    if not np.isnan(min_score):
        for j in every:
            out[j] = HALF * (p[j] + q[j]) if out[j] > min_score else np.float32(np.nan)


@hot
def _block(
    fusion: Fusion,
    rows: NDArray[np.int32],
    cols: NDArray[np.int32],
    panels: NDArray[np.float32],
    gathered: NDArray[np.float32],
    lines: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None:
    forward, backward, own, theirs = lines[:ROWS], lines[ROWS:-2], lines[-2], lines[-1]
    for left in range(0, len(cols), len(own)):
        part = cols[left : left + len(own)]
        width, used = len(part), -(-len(part) // PANEL)
        pack_panels(fusion.appeal, part, panels[0])
        if fusion.kind != _ONE_WAY:
            pack_panels(fusion.taste, part, panels[1])
        for j in range(width):
            theirs[j] = fusion.weight[part[j]]
        for top in range(0, len(rows), ROWS):
            strip = rows[top : top + ROWS]
            for coming in rows[top + ROWS : top + 2 * ROWS]:
                prefetch_row(fusion.taste, coming)
                prefetch_row(fusion.appeal, coming)
            strip_dots(fusion.taste, strip, panels[0][:used], gathered, forward)
            if fusion.kind != _ONE_WAY:
                strip_dots(fusion.appeal, strip, panels[1][:used], gathered, backward)
            for i in range(len(strip)):
                if fusion.kind == _WEIGHTED:
                    own[:] = fusion.weight[strip[i]]
                line = out[top + i][left : left + width]
                fuse(fusion, forward[i][:width], backward[i][:width], own, theirs, line)


@hot
def _pairs(
    fusion: Fusion,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    lines: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None:
    for j in range(len(a)):
        ahead = min(j + _AHEAD, len(a) - 1)
        for coming in (a[ahead], b[ahead]):
            prefetch_row(fusion.taste, coming)
            prefetch_row(fusion.appeal, coming)
        lines[0, j], lines[1, j] = both_dots(fusion.taste, fusion.appeal, a[j], b[j])
        lines[2, j], lines[3, j] = fusion.weight[a[j]], fusion.weight[b[j]]
    fuse(fusion, lines[0], lines[1], lines[2], lines[3], out)


# Dot products in one fixed order of summation, which a BLAS does not guarantee.
#
# Each is a chain of fused multiply-adds from the first factor to the last, in a block as in a list.
# Whole numbers stand for two factors of 16 bits each, which go twice as fast.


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
def multiply(_: Any, rows: Any, panel: Any, out: Any, column: Any) -> Any:
    """out[:, column : column + PANEL] = rows[ROWS, d] @ panel[d, PANEL]."""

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
        starts = [number(start) for start in range(0, PANEL, COLUMNS)]
        sums = [[cgutils.alloca_once_value(builder, zeros) for _ in starts] for _ in range(ROWS)]
        with cgutils.for_range(builder, depth) as k:
            lines = [
                builder.load(address(right, k.index, number(PANEL), start, vector), align=4)
                for start in starts
            ]
            for row, totals in enumerate(sums):
                factor = builder.load(address(left, number(row), depth, k.index, vector.element))
                spread = builder.insert_element(zeros, factor, lane(0))
                spread = builder.shuffle_vector(spread, zeros, first_lane)
                for line, total in zip(lines, totals, strict=True):
                    builder.store(add(builder, spread, line, builder.load(total)), total)
        for row, totals in enumerate(sums):
            for start, total in zip(starts, totals, strict=True):
                place = address(target, number(row), width, builder.add(args[3], start), vector)
                builder.store(builder.load(total), place, align=4)

    return types.void(rows, panel, out, types.intp), build


@inline
def pack_panels(vectors: NDArray[Any], people: NDArray[np.int32], panels: NDArray[Any]) -> None:
    """Lay people out as [panel, factor, PANEL]. The last person fills the last panel."""
    for j in range(len(people) + -len(people) % PANEL):
        own, panel = vectors[people[min(j, len(people) - 1)]], panels[j // PANEL]
        for k in range(len(own)):
            panel[k, j % PANEL] = own[k]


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
        multiply(gathered, panels[p], out, p * PANEL)


@inline
def both_dots(
    taste: NDArray[np.float32], appeal: NDArray[np.float32], a: int, b: int
) -> tuple[np.float32, np.float32]:
    forward = backward = ZERO
    for k in range(taste.shape[1]):
        forward = fma(taste[a, k], appeal[b, k], forward)
        backward = fma(appeal[a, k], taste[b, k], backward)
    return forward, backward
