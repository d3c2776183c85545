"""The screen for factors: both dot products in 16 bits, compared with the least that is needed.

The logarithm of either link is concave, so the geometric mean of two chances, and with it the
harmonic, is at most the link of their mean dot product. A threshold on the score thus sets a least
sum of the two dot products, and a least value for each alone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.fusion import COLUMNS, FUSIONS, ROWS, Fusion, pack_panels, strip_dots
from tigermatch.kernels.jit import hot
from tigermatch.kernels.order import Hits, Side
from tigermatch.kernels.vectors import LANES, aligned, load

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
_WIDTH = 512  # columns at a time, which stay in the second-level cache


@intrinsic
def _nonzero(_: Any, vector: Any) -> Any:
    """A word whose bit k says that lane k is not 0."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lanes = builder.icmp_unsigned("!=", args[0], args[0].type(None))
        return builder.bitcast(lanes, context.get_value_type(types.uint64))

    return types.uint64(vector), build


class _Panel(NamedTuple):
    scale: float
    vectors: NDArray[np.int32]  # [taste or appeal, person, two factors]
    packed: NDArray[np.int32]


class DotScreen:
    def __init__(self, fusion: Fusion) -> None:
        self._fusion = fusion

    def panel(self, people: NDArray[np.int32]) -> _Panel:
        taste, appeal = self._fusion.taste.take(people, 0), self._fusion.appeal.take(people, 0)
        longest = max(float(np.einsum("ij,ij->i", part, part).max()) for part in (taste, appeal))
        scale, depth = _LONGEST / max(longest**0.5, 1e-10), -(-taste.shape[1] // 2)
        halves = np.zeros((2, len(people), 2 * depth), np.int16)
        vectors, places = halves.view(np.int32), np.arange(len(people), dtype=np.int32)
        packed = aligned((2, -(-len(people) // COLUMNS), depth, COLUMNS), np.int32)
        for way, part in enumerate((taste, appeal)):
            _pack(part, np.float32(scale), places, halves[way], vectors[way], packed[way])
        return _Panel(scale, vectors, packed)

    def survivors(
        self, rows: Side, cols: Side, row_panel: _Panel, col_panel: _Panel, both: bool, out: Hits
    ) -> int:
        unit, vectors = row_panel.scale * col_panel.scale, row_panel.vectors
        down, across = (self._demands(side.thresholds.score, unit) for side in (rows, cols))
        gathered = np.empty((ROWS, vectors.shape[2]), np.int32)
        lines, places = (
            aligned((2, ROWS, _WIDTH), np.int32),
            np.arange(len(rows.people), dtype="i4"),
        )
        packed = col_panel.packed
        return _survivors(vectors, places, packed, down, across, both, gathered, lines, out)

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


@hot
def _survivors(
    vectors: NDArray[np.int32],
    places: NDArray[np.int32],
    packed: NDArray[np.int32],
    row_demands: NDArray[np.int32],
    col_demands: NDArray[np.int32],
    both: bool,
    gathered: NDArray[np.int32],
    lines: NDArray[np.int32],
    out: Hits,
) -> int:
    count = 0
    for left in range(0, col_demands.shape[1], _WIDTH):
        panels = slice(left // COLUMNS, (left + _WIDTH) // COLUMNS)
        each, sums = col_demands[0][left : left + _WIDTH], col_demands[1][left : left + _WIDTH]
        for top in range(0, len(places), ROWS):
            strip = places[top : top + ROWS]
            for way in range(2):
                strip_dots(vectors[way], strip, packed[1 - way][panels], gathered, lines[way])
            for i in range(len(strip)):
                if count + len(each) > len(out.row):
                    return -1
                own = row_demands[0, top + i], row_demands[1, top + i]
                found = _passing(lines[0][i], lines[1][i], own, each, sums, both, out.col[count:])
                out.row[count : count + found] = top + i
                for k in range(count, count + found):
                    out.col[k] += left
                count += found
    return count


@hot
def _passing(
    forward: NDArray[np.int32],
    backward: NDArray[np.int32],
    own: tuple[np.int32, np.int32],
    each: NDArray[np.int32],
    sums: NDArray[np.int32],
    both: bool,
    out: NDArray[np.int32],
) -> int:
    """List the columns that meet the row's `own` demands or theirs. It overwrites `forward`."""
    for j in range(len(each)):  # no branch, so that it runs on vectors
        lesser, total = min(forward[j], backward[j]), np.int32(forward[j] + backward[j])
        for_row = (lesser >= own[0]) & (total >= own[1])
        for_col = (lesser >= each[j]) & (total >= sums[j])
        forward[j] = (for_row & for_col) | ((for_row | for_col) & (not both))
    count = 0
    for start in range(0, len(each), LANES):
        near = _nonzero(load(forward, start))
        while near:
            if start + lowest(near) < len(each):
                out[count] = start + lowest(near)
                count += 1
            near = without_lowest(near)
    return count
