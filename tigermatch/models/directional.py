"""One direction of a mutual score."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.models.scorer import Scorer


class Directional(Scorer):
    """What the row makes of the column, for the pairs whose mutual score is above `min_score`."""

    def __init__(self, mutual: Scorer, min_score: float) -> None:
        self._mutual, self._one_way = mutual, mutual.directional()
        self._min_score = np.float32(min_score)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._eligible(self._mutual.block(rows, cols), self._one_way.block(rows, cols))

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._eligible(self._mutual.pairs(a, b), self._one_way.pairs(a, b))

    def ceilings(self) -> NDArray[np.float64]:
        return np.where(self._mutual.ceilings() > self._min_score, np.inf, np.nan)

    def among(self, people: NDArray[np.int32]) -> Scorer:
        return Directional(self._mutual.among(people), float(self._min_score))

    def _eligible(
        self, mutual: NDArray[np.float32], own: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        return np.where(mutual > self._min_score, own, np.float32(np.nan))
