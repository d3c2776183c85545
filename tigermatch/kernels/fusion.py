"""From factors to the two chances of a like, and from those to one score."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.dots import COLUMNS, ROWS, both_dots, pack_panels, strip_dots
from tigermatch.kernels.elementary import HALF, ONE, TWO, ZERO, exp
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.positions import positions
from tigermatch.kernels.vectors import aligned, prefetch_row

FUSIONS = ("product", "harmonic", "arithmetic", "geometric", "weighted", "uninorm", "one-way")
_PRODUCT, _HARMONIC, _ARITHMETIC, _GEOMETRIC, _WEIGHTED, _UNINORM, _ONE_WAY = range(len(FUSIONS))
_SUREST = np.float32(15)  # a logit whose chance single precision still tells from 1
_LEAST_LOGIT = np.float32(-30)  # keeps products clear of the slow subnormal numbers
_TINY = np.float32(1e-30)
_PANEL_FLOATS = 1 << 15  # of one direction, so that both stay in the second-level cache
_AHEAD = 8


class Fusion(NamedTuple):
    taste: NDArray[np.float32]
    appeal: NDArray[np.float32]
    weight: NDArray[np.float32]
    logistic: bool
    kind: int  # a place in FUSIONS
    mean_above: float = np.nan  # if set, a score above it gives way to the mean, any other to NaN


def fused_block(
    fusion: Fusion, rows: NDArray[np.int32], cols: NDArray[np.int32]
) -> NDArray[np.float32]:
    depth = fusion.taste.shape[1]
    count = min(max(1, _PANEL_FLOATS // (depth * COLUMNS)), len(cols) // COLUMNS + 1)
    panels = aligned((2, count, depth, COLUMNS), np.float32)
    lines = aligned((2 * ROWS + 2, count * COLUMNS), np.float32)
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
    floor = np.float32(fusion.mean_above)
    if not np.isnan(floor):
        for j in every:
            out[j] = HALF * (p[j] + q[j]) if out[j] > floor else np.float32(np.nan)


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
        width, used = len(part), -(-len(part) // COLUMNS)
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
