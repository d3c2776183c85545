"""Codes of bits, and the number of bits in which two differ.

A code is a row of 64-bit words. A panel holds 64 codes as [byte][code], so that one vector
operation compares a byte of all of them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from tigermatch.kernels.bits import popcount
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import LANES, aligned, load, ones, splat, widened

Codes = NDArray[np.uint64]
STRETCH = 8  # bytes that are summed in 8 bits before the sum is widened


def encode(places: NDArray[np.uint8], pairs: NDArray[np.uint8]) -> Codes:
    """Bit k says that item pairs[k, 0] stands before pairs[k, 1]. Bits go as in `np.packbits`."""
    codes = np.zeros((len(places), -(-len(pairs) // 64)), np.uint64)
    _encode(places, pairs, codes.view(np.uint8))
    return codes


@hot
def _encode(places: NDArray[np.uint8], pairs: NDArray[np.uint8], out: NDArray[np.uint8]) -> None:
    for row in range(len(places)):
        for start in range(0, len(pairs), 8):
            byte = 0
            for k in range(start, min(start + 8, len(pairs))):
                byte |= (places[row, pairs[k, 0]] < places[row, pairs[k, 1]]) << (7 - k + start)
            out[row, start // 8] = byte


def panels_of(codes: NDArray[Any], rows: NDArray[np.integer], bits: int) -> NDArray[np.uint8]:
    """[panel, byte, 64] for these rows, of which there are whole panels."""
    width, step = -(-bits // 8), 1 << 10
    panels = aligned((len(rows) // LANES, width, LANES), np.uint8)
    for start in range(0, len(panels), step):
        part = codes.take(rows[start * LANES : (start + step) * LANES], axis=0).view(np.uint8)
        panels[start : start + step] = part.reshape(len(part) // LANES, LANES, part.shape[1])[
            ..., :width
        ].swapaxes(1, 2)
    return panels


@intrinsic
def high_half(_: Any, a: Any) -> Any:
    """The upper four bits of each byte of a vector."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.lshr(args[0], ir.Constant(args[0].type, [4] * LANES))

    return a(a), build


@inline
def differing(a: Codes, i: int, b: Codes, j: int) -> int:
    count = 0
    for word in range(a.shape[1]):
        count += popcount(a[i, word] ^ b[j, word])
    return count


@inline
def differing_in_panel(
    panels: NDArray[np.uint8],
    panel: int,
    code: NDArray[np.uint8],
    mask: NDArray[np.uint8],
    start: int,
) -> Any:
    """For each code of a panel, its bits under `mask` that differ in one stretch of bytes."""
    width = panels.shape[1]
    count = splat(panels, 0)
    for byte in range(np.uint64(start), np.uint64(min(start + STRETCH, width))):
        theirs = load(panels, (panel * width + np.int64(byte)) * LANES)
        count = count + ones((theirs ^ splat(panels, code[byte])) & splat(panels, mask[byte]))
    return widened(count)
