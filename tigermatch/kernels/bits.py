"""Sets as 64-bit words."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, inline

Sets = NDArray[np.uint64]  # [row, word], as `pack` makes them


def pack(members: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Each row of a boolean matrix as words: column k is bit k % 64 of word k // 64."""
    rows, width = members.shape
    words = np.zeros((rows, -(-width // 64) * 8), np.uint8)
    words[:, : -(-width // 8)] = np.packbits(members, axis=1, bitorder="little")
    return words.view(np.uint64)


def unpacked(words: NDArray[np.uint64], width: int) -> NDArray[np.bool_]:
    """The first `width` columns of the matrix that was packed into these words."""
    return np.unpackbits(words.view(np.uint8), 1, width, "little").view(bool)


def drop(sets: Sets, rows: NDArray[np.integer], members: NDArray[np.integer]) -> None:
    """Take each member out of the set of the row beside it."""
    bits = np.uint64(1) << (members % 64).astype(np.uint64)
    np.bitwise_and.at(sets, (rows, members // 64), ~bits)


def transposed(sets: Sets, width: int) -> Sets:
    """For each of `width` members, the set of the rows that hold it."""
    out = np.empty((width, -(-len(sets) // 64)), np.uint64)
    _transpose(np.ascontiguousarray(sets), np.empty((64, sets.shape[1]), np.uint64), out)
    return out


@hot
def _transpose(sets: Sets, strip: Sets, out: Sets) -> None:
    """In a strip of 64 rows at a time, swap the corners of ever smaller squares."""
    for s in range(out.shape[1]):
        for k in range(64):
            for word in range(sets.shape[1]):
                strip[k, word] = sets[64 * s + k, word] if 64 * s + k < len(sets) else np.uint64(0)
        step, mask = np.uint64(32), np.uint64(2**32 - 1)
        while step:
            for k in range(np.uint64(64)):
                if not k & step:
                    upper, lower = strip[k], strip[k + step]
                    for word in range(len(upper)):
                        moved = ((upper[word] >> step) ^ lower[word]) & mask
                        lower[word] ^= moved
                        upper[word] ^= moved << step
            step >>= np.uint64(1)
            mask ^= mask << step
        for member in range(np.uint64(len(out))):
            out[member, s] = strip[member & np.uint64(63), member >> np.uint64(6)]


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def lowest(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word; 64 if it has none."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), build


@inline
def without_lowest(word: np.uint64) -> np.uint64:
    return word & (word - np.uint64(1))
