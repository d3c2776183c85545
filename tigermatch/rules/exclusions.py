"""Pairs that must never meet."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.indices import positions
from tigermatch.kernels.jit import hot
from tigermatch.sweep.rule import Rule


class PairSet:
    """Ordered pairs, as a sorted run of others for each person: a look-up stays in one run."""

    def __init__(self, a: NDArray[np.integer], b: NDArray[np.integer]) -> None:
        codes = np.sort(a.astype(np.int64) << 32 | b)
        codes = codes[(codes >= 0) & (np.diff(codes, prepend=-1) > 0)]  # -1 is an unknown id
        self._others = codes.astype(np.int32)
        self._starts = np.append(0, np.bincount(codes >> 32).cumsum())

    def holds(self, a: NDArray[np.integer], b: NDArray[np.integer]) -> NDArray[np.bool_]:
        out = np.empty(len(a), np.bool_)
        _holds(self._starts, self._others, positions(a), positions(b), out)
        return out

    def among(
        self, rows: NDArray[np.int32], cols: NDArray[np.int32]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The row and column of each pair that lies in a block."""
        start, end = (self._starts.take(rows + k, mode="clip") for k in (0, 1))
        sizes = end - start
        others = self._others[np.arange(sizes.sum()) + (end - sizes.cumsum()).repeat(sizes)]
        here, order = np.isin(others, cols, kind="table"), np.argsort(cols)
        places = order[np.searchsorted(cols, others[here], sorter=order)]
        return np.arange(len(rows)).repeat(sizes)[here], places

    def pairs(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        counts = np.diff(self._starts)
        return np.arange(len(counts), dtype=np.int32).repeat(counts), self._others


class Exclusions(Rule):
    reason = "every candidate is excluded"
    source = ""

    def __init__(self, pairs: NDArray[np.int32], source: str = "") -> None:
        """`source` names where the pairs are from, such as the exclusion file.

        Pairs that have a source stay excluded even if the user forces them.
        """
        self.source = source
        if source:
            self.reason = f"{source} rules out every candidate"
        self.barred_pairs = PairSet(pairs.ravel(), pairs[:, ::-1].ravel())  # in both orders

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return ~self.barred_pairs.holds(a, b)

    def strike(
        self, rows: NDArray[np.int32], cols: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        scores[self.barred_pairs.among(rows, cols)] = np.nan


@hot
def _holds(
    starts: NDArray[np.int64],
    others: NDArray[np.int32],
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    out: NDArray[np.bool_],
) -> None:
    for k in range(len(a)):
        out[k] = False
        if 0 <= a[k] < len(starts) - 1 and starts[a[k] + 1] > starts[a[k]]:
            at, size = starts[a[k]], starts[a[k] + 1] - starts[a[k]]
            while size > 1:
                half = size >> 1
                at += half * (others[at + half] <= b[k])
                size -= half
            out[k] = others[at] == b[k]
