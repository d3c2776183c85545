"""The Mann-Whitney count behind every AUC: of evaluation, of the search and of factorisation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot


def mann_whitney_wins(scores: NDArray[Any], rivals: NDArray[Any]) -> NDArray[np.float64]:
    """For each score, how many `rivals` are lower, with a tie counted as half.

    The AUC is the sum of these wins over the number of scores times the number of rivals.
    Both arrays must be sorted along their last axis, and hold no NaN. With two axes, each row of
    `scores` meets the same row of `rivals`.
    """
    wins = np.empty(scores.shape)
    _count_wins(*np.atleast_2d(scores, rivals, wins))
    return wins


@hot
def _count_wins(scores: NDArray[Any], rivals: NDArray[Any], wins: NDArray[np.float64]) -> None:
    for row in range(len(wins)):
        others, below, at_most = rivals[row], 0, 0
        for k, score in enumerate(scores[row]):
            while below < len(others) and others[below] < score:
                below += 1
            at_most = max(at_most, below)
            while at_most < len(others) and others[at_most] <= score:
                at_most += 1
            wins[row, k] = (below + at_most) / 2
