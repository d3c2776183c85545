"""Pairs that must never meet."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.pair_codes import pair_codes
from tigermatch.rules.rule import Rule


class Exclusions(Rule):
    reason = "the exclusion file rules out every candidate"

    def __init__(self, pairs: NDArray[np.int32]) -> None:
        self._codes = np.append(np.unique(pair_codes(*pairs.T)), np.iinfo(np.int64).max)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        codes = pair_codes(a, b)
        return self._codes[np.searchsorted(self._codes, codes)] != codes
