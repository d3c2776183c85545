"""The one order of pairs: by score, then by a seeded hash of the two ids."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, inline, kernel


class Thresholds(NamedTuple):
    """For each person, the least (score, tie) of a pair that is still of interest."""

    score: NDArray[np.float32]
    tie: NDArray[np.uint64]

    @classmethod
    def above(cls, scores: NDArray[np.floating]) -> "Thresholds":
        """Thresholds that only a strictly greater score reaches."""
        least = np.nextafter(scores.astype(np.float32), np.float32(np.inf))
        return cls(least, np.zeros(len(scores), np.uint64))

    def of(self, people: NDArray[np.int32] | slice) -> "Thresholds":
        return Thresholds(self.score[people], self.tie[people])

    def raise_to(self, scores: NDArray[np.float32]) -> None:
        lower = self.score < scores
        self.score[lower], self.tie[lower] = scores[lower], 0


@inline
def tie(key_a: np.uint64, key_b: np.uint64) -> np.uint64:
    """A symmetric hash of two people's keys (the SplitMix64 finaliser of their sum).

    It is one-to-one in either key, so no person has two candidates with the same tie.
    """
    x = key_a + key_b
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@kernel
def ties(keys_a: NDArray[np.uint64], keys_b: NDArray[np.uint64]) -> NDArray[np.uint64]:
    out = np.empty(len(keys_a), np.uint64)
    for k in range(len(out)):
        out[k] = tie(keys_a[k], keys_b[k])
    return out


@inline
def clears(
    thresholds: Thresholds, k: int, score: float, key_a: np.uint64, key_b: np.uint64
) -> bool:
    """Whether a pair reaches threshold k. A pair with no score (NaN) never does."""
    return score > thresholds.score[k] or (
        score == thresholds.score[k] and tie(key_a, key_b) >= thresholds.tie[k]
    )


class Side(NamedTuple):
    """The rows or the columns of a tile."""

    people: NDArray[np.int32]
    keys: NDArray[np.uint64]
    thresholds: Thresholds

    def of(self, part: NDArray[np.int32] | slice) -> "Side":
        return Side(self.people[part], self.keys[part], self.thresholds.of(part))


class Hits(NamedTuple):
    """Scored pairs, as positions among a tile's rows and columns."""

    row: NDArray[np.int32]
    col: NDArray[np.int32]
    score: NDArray[np.float32]

    @classmethod
    def room(cls, size: int) -> "Hits":
        return cls(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.float32))

    def of(self, which: NDArray[np.bool_] | slice) -> "Hits":
        return Hits(self.row[which], self.col[which], self.score[which])


@inline
def _keep(
    rows: Side, cols: Side, both: bool, i: int, j: int, score: float, out: Hits, n: int
) -> int:
    for_row = clears(rows.thresholds, i, score, rows.keys[i], cols.keys[j])
    for_col = clears(cols.thresholds, j, score, rows.keys[i], cols.keys[j])
    wanted = (for_row and for_col) if both else (for_row or for_col)
    if not wanted or rows.people[i] == cols.people[j]:
        return n
    out.row[n], out.col[n], out.score[n] = i, j, score
    return n + 1


@hot
def sift_pairs(hits: Hits, rows: Side, cols: Side, both: bool) -> int:
    """Move to the front the hits that reach either threshold, or `both`, and count them."""
    n = 0
    for k in range(len(hits.row)):
        n = _keep(rows, cols, both, hits.row[k], hits.col[k], hits.score[k], hits, n)
    return n


@hot
def sift_block(
    scores: NDArray[np.float32], rows: Side, cols: Side, both: bool, diagonal: bool, out: Hits
) -> int:
    """As `sift_pairs`, from a full block of scores. On the `diagonal` a pair comes only once."""
    n = 0
    for i in range(len(rows.people)):
        own = rows.thresholds.score[i]
        for start in range(i + 1 if diagonal else 0, len(cols.people), 64):
            stop = min(start + 64, len(cols.people))
            line, thresholds = scores[i, start:stop], cols.thresholds.score[start:stop]
            near = np.int32(0)
            for k in range(len(line)):  # no branch, so that it runs on vectors
                for_row, for_col = line[k] >= own, line[k] >= thresholds[k]
                near = np.int32(near | (for_row & for_col) | ((for_row | for_col) & (not both)))
            if near:
                for j in range(start, stop):
                    n = _keep(rows, cols, both, i, j, scores[i, j], out, n)
    return n
