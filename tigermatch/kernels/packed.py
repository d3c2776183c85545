"""A tile's eligible pairs and their scores, with no room taken by the other pairs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import Sets, popcount
from tigermatch.kernels.gathers import SHORT, exceeds, load_within, store_compressed
from tigermatch.kernels.jit import hot
from tigermatch.kernels.vectors import prefetch, splat

STRIP = 512  # columns, few enough that all that is known of them stays in the first-level cache


class PackedTile(NamedTuple):
    """The scores go strip by strip, and within a strip row by row. A spare vector ends them."""

    pairs: NDArray[np.uint16]  # [row, short vector]: sets of columns, in whole words of 64 bits
    scores: NDArray[Any]

    @classmethod
    def of(cls, block: NDArray[Any], allowed: Sets, min_score: float) -> "PackedTile":
        """The `allowed` pairs of a scorer's block that score above `min_score`."""
        pairs = allowed.copy().view(np.uint16)
        scores = np.empty(int(np.bitwise_count(allowed).sum()) + SHORT, block.dtype)
        count = _pack(np.ascontiguousarray(block), min_score, pairs, scores)
        scores[count : count + SHORT] = 0
        used = scores[: count + SHORT]
        return cls(pairs, used.copy() if len(used) < 0.95 * len(scores) else used)

    @property
    def nbytes(self) -> int:
        return self.pairs.nbytes + self.scores.nbytes


@hot
def _pack(
    block: NDArray[Any], min_score: float, pairs: NDArray[np.uint16], scores: NDArray[Any]
) -> int:
    count, width, vectors = 0, block.shape[1], STRIP // SHORT
    for first in range(0, pairs.shape[1], vectors):
        for i in range(len(pairs)):
            words, start = pairs[i, first : first + vectors], i * width + first * SHORT
            for v in range(len(words)):
                prefetch(block, start + 2 * width + v * SHORT)
                values = load_within(block, start + v * SHORT)
                word = words[v] & exceeds(values, splat(values, min_score))
                store_compressed(scores, count, word, values)
                words[v], count = word, count + popcount(word)
    return count
