"""Where lists come in clusters, puts near ones together, so that a panel is a tight ball."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import popcount
from tigermatch.kernels.hamming import Codes
from tigermatch.kernels.jit import hot

_LISTS_A_PIVOT, _FEWEST_PIVOTS, _MOST_PIVOTS = 1024, 8, 512
_PROBES = 256
_TIGHT = 0.25  # the distance to the nearest pivot, over that to any
_PANELS_AT_A_TIME = 1 << 10


class Balls(NamedTuple):
    """For each panel, a code and the most bits in which its lists differ from that."""

    centres: Codes
    radii: NDArray[np.uint16]

    @classmethod
    def around(cls, panels: NDArray[np.uint8], words: int) -> "Balls":
        """Each bit of a centre is that of the majority."""
        centres, radii = np.zeros((len(panels), words), np.uint64), np.empty(len(panels), np.uint16)
        for start in range(0, len(panels), _PANELS_AT_A_TIME):
            part = slice(start, start + _PANELS_AT_A_TIME)
            lanes, centre = panels[part], centres[part].view(np.uint8)[:, : panels.shape[1]]
            for bit in range(8):
                set_in = np.bitwise_count(np.packbits(lanes & 1 << bit).view(np.uint64))
                centre |= (set_in.reshape(centre.shape) > 32).view(np.uint8) << bit
            apart = np.bitwise_count(lanes ^ centre[..., None]).sum(axis=1, dtype=np.uint16)
            radii[part] = apart.max(axis=1)
        return cls(centres, radii)


def cells_of(codes: Codes) -> NDArray[np.uint16] | None:
    """The nearest of some pivots to each code; None if the codes are spread too evenly to gain."""
    count = min(len(codes) // _LISTS_A_PIVOT, _MOST_PIVOTS)
    if count < _FEWEST_PIVOTS or codes.shape[1] == 1:  # the agreed bits then cover the whole code
        return None
    drawn = codes[np.random.default_rng(0).choice(len(codes), count + _PROBES, replace=False)]
    apart = np.bitwise_count(drawn[count:, None] ^ drawn[:count]).sum(axis=2)
    if np.median(apart.min(axis=1)) >= _TIGHT * np.median(apart):
        return None
    cells = np.empty(len(codes), np.uint16)
    _nearest(codes, drawn[:count].T.copy(), np.empty(count, np.uint32), cells)
    return cells


@hot
def _nearest(
    codes: Codes, pivots: Codes, keys: NDArray[np.uint32], cells: NDArray[np.uint16]
) -> None:
    """`pivots` is [word, pivot]. A key has a distance above the number of its pivot."""
    for row in range(len(codes)):
        for k in range(len(keys)):
            keys[k] = k
        for word in range(len(pivots)):
            own, theirs = codes[row, word], pivots[word]
            for k in range(len(keys)):
                keys[k] += np.uint32(popcount(own ^ theirs[k]) << 16)
        least = keys[0]
        for k in range(len(keys)):
            least = min(least, keys[k])
        cells[row] = least & 0xFFFF
