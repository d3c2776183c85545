"""The screen of the models that score by lower confidence bounds.

It sums the same moments as they do, in 16 bits, with every rounding in the pair's favour. An
`Envelope`, which is cheap and never below the model's formula, then stands in for that.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bound_sums import BoundPanel, QuestionGroups, judge
from tigermatch.kernels.elementary import ZERO
from tigermatch.kernels.envelopes import Envelope, add_curved, add_weighted, odds
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits
from tigermatch.kernels.screen import add_alive
from tigermatch.kernels.vectors import LANES, at_most, load, maximum, minimum, splat, transpose

SIDE = 256  # people along each side of the square that is screened at one time


class SquareBuffers(NamedTuple):
    forward: NDArray[np.uint16]  # [vector of columns, row × lane], as are the next two
    ceilings: NDArray[np.float32]
    bits: NDArray[np.uint32]  # of the ceilings: positive floats compare as their bits do
    sums: NDArray[np.uint16]  # [place, 2, row × lane]: bounds, then likeness or running totals


@inline
def _add_group(envelope: Envelope, group: int, v: int, pairs: int, buffers: SquareBuffers) -> None:
    """Add a group's part to the ceilings of a vector of columns, whose sums are ready."""
    forward, backward, out = buffers.forward[v], buffers.sums[0, 0], buffers.ceilings[v, :pairs]
    if envelope.clip > ZERO:
        odds(envelope.clip, forward, backward, out)
    elif len(envelope.curves):
        for k in range(0 if group else pairs):
            out[k] = ZERO
        add_curved(envelope.curves[group], forward, backward, buffers.sums[1, 0], out)
    else:
        add_weighted(envelope, group, forward, backward, buffers.sums[1 + v], out)


@hot
def survivors(
    groups: QuestionGroups,
    envelope: Envelope,
    rows: BoundPanel,
    cols: BoundPanel,
    row_bars: NDArray[np.uint32],
    col_bars: NDArray[np.uint32],
    height: int,
    width: int,
    both: bool,
    buffers: SquareBuffers,
    out: Hits,
) -> int:
    """List the pairs whose envelope reaches either person's bar, or `both`.

    Gives their number, or -1 as soon as they outgrow `out`. A helper around `judge` would have
    its code optimised once more, which takes seconds.
    """
    n, bounds, alike = 0, buffers.sums[0], buffers.sums[1]
    for top in range(0, height, SIDE):
        bottom = min(top + SIDE, len(rows.people))
        for left in range(0, width, SIDE):
            right = min(left + SIDE, len(cols.people))
            first, vectors = left // LANES, (right - left) // LANES
            for group in range(len(groups.members)):
                for i in range(top, bottom, LANES):
                    judge(groups, group, rows.bounds, i // LANES, cols, left, right, bounds)
                    for v in range(vectors):
                        transpose(bounds, v * LANES * LANES, buffers.forward[v], (i - top) * LANES)
                for v in range(vectors):
                    judge(groups, group, cols.bounds, first + v, rows, top, bottom, bounds)
                    if len(envelope.curves):
                        judge(groups, group, cols.distances, first + v, rows, top, bottom, alike)
                    _add_group(envelope, group, v, (bottom - top) * LANES, buffers)
            for j in range(left, right, LANES):
                bits = buffers.bits[(j - left) // LANES]
                real = ~np.uint64(0) >> np.uint64(max(0, j + LANES - width))
                for i in range(top, min(bottom, height)):
                    own, theirs = splat(row_bars, row_bars[i]), load(col_bars, j)
                    bar = maximum(own, theirs) if both else minimum(own, theirs)
                    alive = real & at_most(bar, load(bits, (i - top) * LANES))
                    n = add_alive(rows.answered, cols.answered, groups.least, i, j, alive, out, n)
                    if n < 0:
                        return n
    return n
