"""The model that prefers no pair to another, so that the rules and the seed decide."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.evidence import Evidence
from tigermatch.sweep.scorer import Scorer


class Equal(Scorer):
    """Every pair scores 1. It needs nothing but people, and passes over any other evidence."""

    def __init__(self, evidence: Evidence) -> None:
        pass

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.ones((len(rows), len(cols)), np.float32)

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.ones(len(a), np.float32)
