"""The model `kendall`: how alike two people rank, as 100 × (1 − distance)."""

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.rank_lists import RankLists
from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.hamming import STRETCH, Codes, differing, differing_in_panel, panels_of
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits, Side
from tigermatch.kernels.vectors import (
    LANES,
    at_most,
    load,
    maximum,
    minimum,
    ones,
    padded,
    splat,
    store,
    widened,
)
from tigermatch.models.rank_codes import Coder, count_bits
from tigermatch.models.rank_codes import KendallSettings as KendallSettings
from tigermatch.runtime.mapped import gathered
from tigermatch.sweep.scorer import Scorer, Screen

_ROUNDING = 1e-6  # of a score in single precision, as a distance
_ABREAST = 4  # panels that the screen compares with a row at one time
_RUN = 31  # bytes whose differing bits can be counted in 8 bits


class _Coded(NamedTuple):
    """A pair's distance is d / (share[a] + share[b] + slope × d), where d bits differ.

    For lists that is d over all the bits, and for sets d over the size of their union.
    """

    codes: Codes
    share: NDArray[np.float32]  # NaN for someone who listed nothing: blanks are not agreement
    slope: np.float32


class Kendall(Scorer):
    evidence = RankLists
    min_score: float | None = 0.0

    def __init__(self, lists: RankLists, settings: KendallSettings) -> None:
        coder, blank = Coder(lists.rankings, settings), lists.blank()
        places = coder.cut(lists.places)
        tied = coder.has_ties(places[~blank])
        codes, self._bits = coder.codes(places, tied), coder.bits(tied)
        share = np.where(blank, np.nan, (count_bits(codes) if coder.sets else self._bits) / 2)
        self._coded = _Coded(codes, share.astype(np.float32), np.float32(coder.sets / 2))

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        codes, share, slope = self._coded
        cols = padded(cols)
        panels = panels_of(codes, cols, self._bits)
        everything = np.full(panels.shape[1], 255, np.uint8)
        out, counts = np.empty((len(rows), len(cols)), np.float32), np.empty(len(cols), np.uint16)
        own = codes[rows].view(np.uint8)
        _block(own, everything, panels, share[rows], share[cols], slope, counts, out)
        return out

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        out = np.empty(len(a), np.float32)
        _pairs(self._coded, np.array(a, np.int32), np.array(b, np.int32), out)
        return out

    def screen(self, vetoes: bool) -> Screen | None:
        return _BitScreen(self._coded, self._bits)

    def among(self, people: NDArray[np.int32]) -> Scorer:
        scorer, (codes, share, slope) = copy.copy(self), self._coded
        scorer._coded = _Coded(gathered(codes, people), gathered(share, people), slope)
        return scorer

    def ceilings(self) -> NDArray[np.float64]:
        return np.where(np.isnan(self._coded.share), np.nan, 100.0)


class _BitPanel(NamedTuple):
    codes: NDArray[np.uint8]  # [person, byte]
    panels: NDArray[np.uint8]  # the same, filled up to whole runs of panels
    whole: NDArray[np.float32]  # the bits of a list, or the items of a set


class _BitScreen(NamedTuple):
    """Turns each threshold into a greatest number of differing bits, and only counts bits."""

    coded: _Coded
    bits: int

    def panel(self, people: NDArray[np.int32]) -> _BitPanel:
        filled = np.resize(people, len(people) + -len(people) % (_ABREAST * LANES))
        codes, share, _ = self.coded
        whole = 2 * np.fmax(share[filled], 0)
        return _BitPanel(codes[people].view(np.uint8), panels_of(codes, filled, self.bits), whole)

    def survivors(
        self,
        rows: Side,
        cols: Side,
        row_panel: _BitPanel,
        col_panel: _BitPanel,
        both: bool,
        out: Hits,
    ) -> int:
        most = self._most_bits(rows, row_panel), self._most_bits(cols, col_panel)
        return _survivors(row_panel.codes, col_panel.panels, *most, len(cols.people), both, out)

    def _most_bits(self, side: Side, panel: _BitPanel) -> NDArray[np.uint16]:
        most = np.zeros(len(panel.whole), np.uint16)
        _most_bits(side.thresholds.score, panel.whole, bool(self.coded.slope), self.bits, most)
        return most


@hot
def _most_bits(
    thresholds: NDArray[np.float32],
    whole: NDArray[np.float32],
    sets: bool,
    bits: int,
    out: NDArray[np.uint16],
) -> None:
    for k in range(len(thresholds)):
        far = min(max(1 + _ROUNDING - thresholds[k] / 100, 0), 1 - _ROUNDING)
        # The union of two sets has at most one's own items and those that differ.
        out[k] = min(far * whole[k] / (1 - far) if sets else (far + _ROUNDING) * whole[k], bits)


@inline
def _near(count: Any, own: Any, col_most: NDArray[np.uint16], panel: int, both: bool) -> np.uint64:
    theirs = load(col_most, panel * LANES)
    return at_most(count, minimum(own, theirs) if both else maximum(own, theirs))


@hot
def _survivors(
    codes: NDArray[np.uint8],
    panels: NDArray[np.uint8],
    row_most: NDArray[np.uint16],
    col_most: NDArray[np.uint16],
    cols: int,
    both: bool,
    out: Hits,
) -> int:
    found, width = 0, panels.shape[1]
    step = width * LANES
    for first in range(0, len(panels), _ABREAST):
        some = panels[first:]
        for row in range(len(codes)):
            code, own = codes[row], splat(row_most, row_most[row])
            w = x = y = z = splat(row_most, 0)
            near = np.uint64(0), np.uint64(0), np.uint64(0), np.uint64(0)
            for start in range(0, max(width, 1), _RUN):
                a = b = c = d = splat(panels, 0)
                for byte in range(start, min(start + _RUN, width)):
                    mine, at = splat(panels, code[np.uint64(byte)]), byte * LANES
                    a = a + ones(mine ^ load(some, at))
                    b = b + ones(mine ^ load(some, at + step))
                    c = c + ones(mine ^ load(some, at + 2 * step))
                    d = d + ones(mine ^ load(some, at + 3 * step))
                w, x, y, z = w + widened(a), x + widened(b), y + widened(c), z + widened(d)
                near = (
                    _near(w, own, col_most, first, both),
                    _near(x, own, col_most, first + 1, both),
                    _near(y, own, col_most, first + 2, both),
                    _near(z, own, col_most, first + 3, both),
                )
                if not near[0] | near[1] | near[2] | near[3]:
                    break
            else:
                for k in range(_ABREAST):
                    left, origin = near[k], (first + k) * LANES
                    while left and origin + lowest(left) < cols:
                        if found == len(out.row):
                            return -1
                        out.row[found], out.col[found] = row, origin + lowest(left)
                        found, left = found + 1, without_lowest(left)
    return found


@inline
def _score(count: int, shares: np.float32, slope: np.float32) -> np.float32:
    whole = shares + slope * np.float32(count)
    return np.float32(100) * (whole - np.float32(count)) / whole


@hot
def _block(
    codes: NDArray[np.uint8],
    mask: NDArray[np.uint8],
    panels: NDArray[np.uint8],
    row_share: NDArray[np.float32],
    col_share: NDArray[np.float32],
    slope: np.float32,
    counts: NDArray[np.uint16],
    out: NDArray[np.float32],
) -> None:
    for row in range(len(codes)):
        for panel in range(len(panels)):
            count = splat(counts, 0)
            for start in range(0, panels.shape[1], STRETCH):
                count = count + differing_in_panel(panels, panel, codes[row], mask, start)
            store(counts, panel * LANES, count)
        scores, share = out[row], row_share[row]
        for col in range(len(counts)):
            scores[col] = _score(counts[col], share + col_share[col], slope)


@hot
def _pairs(
    coded: _Coded, a: NDArray[np.int32], b: NDArray[np.int32], out: NDArray[np.float32]
) -> None:
    for k in range(len(a)):
        count = differing(coded.codes, a[k], coded.codes, b[k])
        out[k] = _score(count, coded.share[a[k]] + coded.share[b[k]], coded.slope)
