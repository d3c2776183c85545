"""Regions of people who lie close together, so that a sweep can skip those that are far apart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.mapped import gathered

_MOST_REGIONS, _SMALLEST = 1024, 64  # roughly; people in a region
_BANDS, _BAND_RATIO = 4, 4
_MOST_NEAR = 0.5  # of all pairs. Past this, groups that are random samples save more.


class Regions(NamedTuple):
    """Regions with close numbers lie close together."""

    of: NDArray[np.int16]  # [person]
    near: NDArray[np.bool_]  # [region, region]: false if nobody in one may meet anyone in the other

    def among(self, people: NDArray[np.int32]) -> "Regions":
        return Regions(gathered(self.of, people), self.near)

    def apart(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> bool:
        """Whether it is certain that none of these people may meet any of those."""
        return not self.near[self._holding(rows)][:, self._holding(cols)].any()

    def near_groups(
        self, down: list[NDArray[np.int32]], across: list[NDArray[np.int32]]
    ) -> NDArray[np.bool_]:
        """[group, group]: the opposite of `apart`, for all of `down` with all of `across`."""
        rows, cols = (
            np.array([*map(self._holding, groups)], np.float32).reshape(-1, len(self.near))
            for groups in (down, across)
        )
        return rows @ self.near @ cols.T > 0

    def _holding(self, people: NDArray[np.int32]) -> NDArray[np.bool_]:
        """[region]: whether any of these people is in it."""
        return np.bincount(self.of[people], minlength=len(self.near)) > 0


def regions_of(points: NDArray[np.float64], reach: NDArray[np.float64]) -> Regions | None:
    """For people who meet only within the lesser of their two `reach`es, in a straight line.

    `points` is [person, axis], and a reach of NaN meets nobody. None if little could be skipped.
    The regions do not depend on the order of the people.
    """
    if not len(placed := np.flatnonzero(~np.isnan(reach))):
        return None
    # One person who would go anywhere would bring a region near to all, so such people are kept
    # apart: first into bands by their reach, and then each band into the leaves of a k-d tree.
    extent = np.ptp(points[placed], axis=0).max()
    band = np.searchsorted(extent / _BAND_RATIO ** np.arange(_BANDS - 1, 0, -1), reach[placed])
    size = max(_SMALLEST, 2 * len(placed) // _MOST_REGIONS)
    leaves = [leaf for k in np.unique(band) for leaf in _leaves(points, placed[band == k], size)]
    people, sizes = np.concatenate(leaves), np.array([len(leaf) for leaf in leaves])
    starts = sizes.cumsum() - sizes
    low, high = (ends.reduceat(points[people], starts) for ends in (np.minimum, np.maximum))
    gaps = np.maximum(low[:, None] - high, low - high[:, None]).clip(0)
    furthest = np.maximum.reduceat(reach[people], starts) * (1 + 1e-9)
    near = np.linalg.norm(gaps, axis=2) <= np.minimum.outer(furthest, furthest)
    if sizes @ near @ sizes > _MOST_NEAR * len(people) ** 2:
        return None
    of = np.full(len(points), len(leaves), np.int16)  # the last region is for those who meet nobody
    of[people] = np.arange(len(leaves)).repeat(sizes)
    return Regions(of, np.pad(near, (0, 1)))


def _leaves(
    points: NDArray[np.float64], people: NDArray[np.intp], size: int
) -> Iterator[NDArray[np.intp]]:
    """Halve the people along their widest axis, until at most `size` or one place is left."""
    own = points[people]
    if len(people) <= size or not (widths := np.ptp(own, axis=0)).any():
        yield people
        return
    along = own[:, widths.argmax()]
    middle = np.median(along)
    lower = along <= middle if middle < along.max() else along < middle
    yield from _leaves(points, people[lower], size)
    yield from _leaves(points, people[~lower], size)
