"""Counts that may be shown: exact where no group is small, else in bands that hide the small.

Blanking a small count is not enough, since the totals and the other counts would give it back.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FEWEST = 5  # the smallest group that is named or counted


class Band(NamedTuple):
    low: int
    high: int

    @classmethod
    def around(cls, count: int | np.integer, width: int) -> "Band":
        low = int(count) // width * width
        return cls(low, low + width - 1)

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.low:,}"
        if self.low >= 1000:
            return f"about {float(f'{(self.low + self.high) / 2:.3g}'):,.0f}"
        return f"{self.low:,}–{self.high:,}"


def safe_width(
    cells: NDArray[np.int64], totals: NDArray[np.bool_], subtotals: NDArray[np.int64]
) -> int:
    """Bands in which each small count could be another, with nothing that is shown changing.

    The reader is given, in bands, the cells and each weighted sum of them in `subtotals`; and
    exactly, the sum of the cells that each row of `totals` marks.
    """
    shown = np.vstack([np.eye(len(cells), dtype=np.int8), subtotals.astype(np.int8)])
    counts = shown @ cells
    small = _is_small(counts)
    if not small.any():
        return 1
    width = FEWEST
    changes = _changes(shown, totals)
    while width <= counts.max():
        below = counts % width
        unseen = ((changes >= -below) & (changes < width - below)).all(axis=1)
        rivals = changes[unseen]
        rivals = rivals[_is_small(counts + rivals).any(axis=1)]  # else there would be no bands
        if rivals.any(axis=0)[small].all():
            break
        width *= 2
    return width


def _is_small(counts: NDArray[np.integer]) -> NDArray[np.bool_]:
    return (counts > 0) & (counts < FEWEST)


def _changes(shown: NDArray[np.int8], totals: NDArray[np.bool_]) -> NDArray[np.int8]:
    """[change, figure]: every way to move at most one from a cell to another, within each total."""
    changes = np.zeros((1, len(shown)), np.int8)
    for marked in totals:
        effects = shown.T[marked]
        moves = (effects[:, None] - effects).reshape(-1, len(shown))
        changes = (changes[:, None] + moves).reshape(-1, len(shown))
    return changes
