"""The screen for factors: both dot products in 16 bits, compared with the least that is needed.

The logarithm of either link is concave, so the geometric mean of two chances, and with it the
harmonic, is at most the link of their mean dot product. A threshold on the score thus sets a least
sum of the two dot products, and a least value for each alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.fusion import FUSIONS, PANEL, ROWS, Fusion, multiply, pack_panels
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits, Side
from tigermatch.kernels.vectors import (
    LANES,
    aligned,
    at_most,
    load,
    maximum,
    minimum,
    padded,
    splat,
)

Floats = NDArray[np.float64]
# For a score, the least that each chance can be, and the least for their geometric mean.
LEAST_CHANCES: dict[str, Callable[[Floats], tuple[Floats, Floats]]] = {
    "product": lambda score: (score, np.sqrt(score)),
    "geometric": lambda score: (score**2, score),
    "harmonic": lambda score: (score / (2 - score), score),
}
_LONGEST = 32_000  # the length of a vector, so that two dot products fit in 32 bits
_MARGIN = 1e-5  # covers the rounding of the link and the fusion
_LEAST_CHANCE = 1e-12  # the link never goes much lower, whatever the dot product
_SIGN = np.uint32(2**31)  # flipping it lets unsigned numbers compare as signed ones


class _Panel(NamedTuple):
    scale: float
    vectors: NDArray[np.int32]  # [taste or appeal, person, two factors], filled to whole strips
    packed: NDArray[np.int32]  # filled to whole vectors of people


class DotScreen:
    def __init__(self, fusion: Fusion) -> None:
        self._fusion = fusion

    def panel(self, people: NDArray[np.int32]) -> _Panel:
        taste, appeal = self._fusion.taste.take(people, 0), self._fusion.appeal.take(people, 0)
        longest = max(float(np.einsum("ij,ij->i", part, part).max()) for part in (taste, appeal))
        scale, depth = _LONGEST / max(longest**0.5, 1e-10), -(-taste.shape[1] // 2)
        width = len(people) + -len(people) % LANES
        halves = np.zeros((2, width + ROWS, 2 * depth), np.int16)
        vectors, places = halves.view(np.int32), np.arange(width, dtype=np.int32)
        packed = aligned((2, width // PANEL, depth, PANEL), np.int32)
        for way, part in enumerate((taste, appeal)):
            _pack(part, np.float32(scale), places, halves[way], vectors[way], packed[way])
        return _Panel(scale, vectors, packed)

    def survivors(
        self, rows: Side, cols: Side, row_panel: _Panel, col_panel: _Panel, both: bool, out: Hits
    ) -> int:
        unit, lines = row_panel.scale * col_panel.scale, aligned((2, ROWS, LANES), np.int32)
        down, across = (self._demands(side.thresholds.score, unit) for side in (rows, cols))
        sums = down[1].view(np.uint32) ^ _SIGN, padded(across[1].view(np.uint32) ^ _SIGN)
        panels = row_panel.vectors, col_panel.packed
        return _survivors(*panels, down, across, *sums, both, lines, lines.view(np.uint32), out)

    def _demands(self, thresholds: NDArray[np.float32], unit: float) -> NDArray[np.int32]:
        """[2, person]: the least dot product and the least sum of two, in whole numbers."""
        fusion, depth = self._fusion, self._fusion.taste.shape[1]
        score = thresholds.astype(float).clip(0, 1) * (1 - _MARGIN)
        chances = np.array(LEAST_CHANCES[FUSIONS[fusion.kind]](score)).clip(_LEAST_CHANCE)
        dots = np.log(chances / (1 - chances)) if fusion.logistic else chances
        # Each factor is off by a half at most, and the exact sum by a rounding for each.
        slack = 1.02 * _LONGEST * depth**0.5 + _LONGEST**2 * depth * 2**-23
        least = np.where(chances[0] > _LEAST_CHANCE, dots * unit - slack, -np.inf) * [[1], [2]]
        return (
            np.floor(np.where(thresholds > 1, np.inf, least)).clip(-(2**31), 2**31 - 1).astype("i4")
        )


@hot
def _pack(
    factors: NDArray[np.float32],
    scale: np.float32,
    places: NDArray[np.int32],
    halves: NDArray[np.int16],
    vectors: NDArray[np.int32],
    packed: NDArray[np.int32],
) -> None:
    """Round `factors` into `halves`, which `vectors` see two at a time, and lay those out."""
    for person in range(len(factors)):
        own, rounded = factors[person], halves[person]
        for k in range(len(own)):
            rounded[k] = np.int32(np.rint(own[k] * scale))
    pack_panels(vectors, places, packed)


@inline
def _meets(forward: np.int32, backward: np.int32, demands: NDArray[np.int32], k: int) -> bool:
    return bool((min(forward, backward) >= demands[0, k]) & (forward + backward >= demands[1, k]))


@hot
def _survivors(
    vectors: NDArray[np.int32],
    packed: NDArray[np.int32],
    row_demands: NDArray[np.int32],
    col_demands: NDArray[np.int32],
    row_sums: NDArray[np.uint32],
    col_sums: NDArray[np.uint32],
    both: bool,
    lines: NDArray[np.int32],
    unsigned: NDArray[np.uint32],
    out: Hits,
) -> int:
    """The sums are tested on vectors, and the few pairs that pass are then tested in full."""
    count, height, width = 0, row_demands.shape[1], col_demands.shape[1]
    for left in range(0, width, LANES):
        real = ~np.uint64(0) >> np.uint64(max(0, left + LANES - width))
        for top in range(0, height, ROWS):
            for way in range(2):
                for at in range(0, LANES, PANEL):
                    panel = packed[1 - way, (left + at) // PANEL]
                    multiply(vectors[way, top:], panel, lines[way], at)
            for i in range(min(ROWS, height - top)):
                own, theirs = splat(row_sums, row_sums[top + i]), load(col_sums, left)
                less = splat(own, _SIGN) - load(unsigned[1], i * LANES)  # differences wrap around
                total = load(unsigned[0], i * LANES) - less
                near = real & at_most(maximum(own, theirs) if both else minimum(own, theirs), total)
                while near:
                    k, near = lowest(near), without_lowest(near)
                    for_row = _meets(lines[0, i, k], lines[1, i, k], row_demands, top + i)
                    for_col = _meets(lines[0, i, k], lines[1, i, k], col_demands, left + k)
                    if count == len(out.row):
                        return -1
                    out.row[count], out.col[count] = top + i, left + k
                    count += (for_row & for_col) if both else (for_row | for_col)
    return count
