"""Each person's best K candidates, as a heap with the worst of them on top."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Thresholds, clears, tie
from tigermatch.runtime.mapped import windows


class TopK(NamedTuple):
    """Row r holds `length[r]` candidates of `owner[r]`."""

    owner: NDArray[np.int32]
    candidate: NDArray[np.int32]
    score: NDArray[np.float32]
    length: NDArray[np.int32]

    @classmethod
    def empty(cls, owner: NDArray[np.int32], k: int) -> "TopK":
        shape = (len(owner), k)
        length = np.zeros(len(owner), np.int32)
        return cls(owner, np.zeros(shape, np.int32), np.zeros(shape, np.float32), length)

    def of(self, rows: NDArray[np.integer] | slice) -> "TopK":
        return TopK(self.owner[rows], self.candidate[rows], self.score[rows], self.length[rows])

    def with_rows(self, rows: NDArray[np.int32], others: "TopK") -> "TopK":
        """These lists, with `others` written over some rows."""
        for column, new in zip(self, others, strict=True):
            column[rows] = new
        return self

    def first(self, k: int) -> "TopK":
        """A copy of the first `k` places."""
        kept = self.candidate[:, :k].copy(), self.score[:, :k].copy()
        return TopK(self.owner, *kept, self.length.clip(max=k))

    def holds(self, rows: NDArray[np.integer], people: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Whether each of `people` is on the list of the row beside them."""
        held, lengths = np.zeros(len(rows), bool), self.length[rows]
        for place, candidates in enumerate(self.candidate.T):
            held |= (candidates[rows] == people) & (place < lengths)
        return held

    def entries(self) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]:
        """The row, candidate and score of every entry, row by row."""
        filled = np.arange(self.score.shape[1]) < self.length[:, None]
        rows = np.arange(len(self.owner), dtype=np.int32).repeat(self.length)
        return rows, self.candidate[filled], self.score[filled]

    def times_listed(self, people: int) -> NDArray[np.int64]:
        """For each of the cohort's people, the number of lists that they are on."""
        counts = np.zeros(people, np.int64)
        for part in windows(self.candidate):
            filled = np.arange(self.score.shape[1]) < self.length[part, None]
            np.add.at(counts, self.candidate[part][filled], 1)
        return counts

    def ranks(self) -> NDArray[np.int64]:
        """The place from 1 of every entry, row by row."""
        before = self.length.cumsum() - self.length
        return np.arange(1, self.length.sum() + 1) - before.repeat(self.length)


@inline
def _worse(
    keys: NDArray[np.uint64], own: np.uint64, score_a: float, a: int, score_b: float, b: int
) -> bool:
    if score_a != score_b:
        return score_a < score_b
    return bool(tie(own, keys[a]) < tie(own, keys[b]))


@inline
def _sink(
    lists: TopK, keys: NDArray[np.uint64], row: int, at: int, size: int, new: int, score: float
) -> None:
    """Put a candidate at place `at` of a heap of `size`, or as far below as it belongs."""
    own, candidates, scores = keys[lists.owner[row]], lists.candidate[row], lists.score[row]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        right = min(child + 1, size - 1)
        child += _worse(
            keys, own, scores[right], candidates[right], scores[child], candidates[child]
        )
        if not _worse(keys, own, scores[child], candidates[child], score, new):
            break
        candidates[at], scores[at] = candidates[child], scores[child]
        at = child
    candidates[at], scores[at] = new, score


@inline
def _heapify(lists: TopK, keys: NDArray[np.uint64], row: int) -> None:
    size = lists.length[row]
    for at in range(size // 2 - 1, -1, -1):
        _sink(lists, keys, row, at, size, lists.candidate[row, at], lists.score[row, at])


@hot
def offer(
    lists: TopK,
    thresholds: Thresholds,
    keys: NDArray[np.uint64],
    rows: NDArray[np.int32],
    candidates: NDArray[np.int32],
    scores: NDArray[np.float32],
) -> None:
    """Offer each candidate to its row."""
    for n in range(len(rows)):
        if scores[n] >= thresholds.score[rows[n]]:
            offer_one(lists, thresholds, keys, rows[n], candidates[n], scores[n])


@inline
def offer_one(
    lists: TopK, thresholds: Thresholds, keys: NDArray[np.uint64], row: Any, new: Any, score: Any
) -> None:
    """A full row's threshold rises to its worst entry."""
    k, own, size = lists.score.shape[1], keys[lists.owner[row]], lists.length[row]
    if not clears(thresholds, row, score, own, keys[new]):
        return
    if size == k:
        _sink(lists, keys, row, 0, k, new, score)
    else:
        lists.candidate[row, size], lists.score[row, size] = new, score
        lists.length[row] = size + 1
        if size + 1 < k:
            return
        _heapify(lists, keys, row)
    thresholds.score[row] = lists.score[row, 0]
    thresholds.tie[row] = tie(own, keys[lists.candidate[row, 0]])


@hot
def sort_best_first(lists: TopK, keys: NDArray[np.uint64]) -> None:
    for row in range(len(lists.owner)):
        _heapify(lists, keys, row)
        candidates, scores = lists.candidate[row], lists.score[row]
        for end in range(lists.length[row] - 1, 0, -1):
            moved, score = candidates[end], scores[end]
            candidates[end], scores[end] = candidates[0], scores[0]
            _sink(lists, keys, row, 0, end, moved, score)
