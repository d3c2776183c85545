"""Tiers of candidates who are too close to tell apart (Alam, 4.5.3)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.jit import hot, inline
from tigermatch.sweep.listed import measured, radii_of
from tigermatch.sweep.pool import Pool

ENTRIES_AT_A_TIME = 1 << 22


def tiers(pool: Pool, lists: TopK, tau: float, most: int | None = None) -> NDArray[np.int32]:
    """[row, place]: the tier from 1 of each entry of sorted lists, and 0 past a list's end.

    A candidate joins a tier if their score is within `tau` times the sum of the two radii of its
    first member's. (A radius is the width of a score's confidence bound.) Under a model with no
    radius, only equal scores share a tier. With `most`, the entries from tier `most` + 1 on may be
    left at 0.
    """
    out = np.zeros(lists.score.shape, np.int32)
    rows, head = np.arange(len(out)), np.zeros((len(out), 3))  # each row's tier, score and radius
    start, width = 0, 8
    while len(rows := rows[lists.length[rows] > start]):
        for part in np.array_split(rows, 1 + len(rows) * width // ENTRIES_AT_A_TIME):
            row, place = np.nonzero(np.arange(start, start + width) < lists.length[part, None])
            row, place = part[row], start + place
            radii = measured(pool, radii_of, lists.owner[row], lists.candidate[row, place])
            _extend(row, place, lists.score, radii, tau, head, out)
        rows = rows[head[rows, 0] <= (most or np.inf)]
        start, width = start + width, max(width, start // 2)
    return out


@inline
def tier_apart(head: Any, head_radius: Any, score: Any, radius: Any, tau: float) -> bool:
    return bool(np.float64(head) - score > tau * (np.float64(head_radius) + radius))


@hot
def _extend(
    rows: NDArray[np.intp],
    places: NDArray[np.intp],
    scores: NDArray[np.float32],
    radii: NDArray[np.float32],
    tau: float,
    head: NDArray[np.float64],
    out: NDArray[np.int32],
) -> None:
    for k in range(len(rows)):
        first, score = head[rows[k]], scores[rows[k], places[k]]
        if places[k] == 0 or tier_apart(first[1], first[2], score, radii[k], tau):
            first[0], first[1], first[2] = first[0] + 1, score, radii[k]
        out[rows[k], places[k]] = first[0]
