"""Sets as 64-bit words."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from tigermatch.kernels.jit import inline


def pack(members: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Each row of a boolean matrix as words: column k is bit k % 64 of word k // 64."""
    rows, width = members.shape
    words = np.zeros((rows, -(-width // 64) * 8), np.uint8)
    words[:, : -(-width // 8)] = np.packbits(members, axis=1, bitorder="little")
    return words.view(np.uint64)


def unpacked(words: NDArray[np.uint64], width: int) -> NDArray[np.bool_]:
    """The first `width` columns of the matrix that was packed into these words."""
    return np.unpackbits(words.view(np.uint8), 1, width, "little").view(bool)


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
