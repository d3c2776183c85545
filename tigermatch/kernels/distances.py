"""How far apart two people's own answers lie, on average over each group of questions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import popcount
from tigermatch.kernels.elementary import ONE, ZERO
from tigermatch.kernels.jit import hot, inline, kernel
from tigermatch.kernels.moments import Panel, Tables, block_moments, expand, pair_moments
from tigermatch.kernels.sheet import Sheet
from tigermatch.kernels.vectors import LANES

UNSHARED = np.float32(-1)  # the distance in a group with no question that both answered


class Distances(NamedTuple):
    tables: Tables  # distances as grades (0 on wide questions), and a weight of 1 for an answer
    narrow: Tables  # the same without the steps of wide questions, which add nothing
    wide: NDArray[np.int64]  # [wide question, (question, group)]

    def among(self, people: NDArray[np.int32]) -> "Distances":
        tables = self.tables.among(people)
        return Distances(tables, self.narrow._replace(sheet=tables.sheet), self.wide)


class Judges(NamedTuple):
    """The columns of a block, ready to measure their distance to any row."""

    panel: Panel
    chosen: NDArray[np.uint64]  # [word, person]

    @classmethod
    def of(cls, distances: Distances, people: NDArray[np.int32]) -> "Judges":
        panel = expand(distances.tables, people)
        return cls(panel, distances.tables.sheet.chosen[panel.people].T.copy())


@inline
def _count(options: np.uint64) -> np.float32:
    return np.float32(np.int32(popcount(options)))


@inline
def _jaccard(chosen: NDArray[np.uint64], i: int, j: int, first: int, end: int) -> np.float32:
    """The distance between two people's sets of options, which are not both empty."""
    shared = either = ZERO
    for word in range(first, end):
        shared += _count(chosen[i, word] & chosen[j, word])
        either += _count(chosen[i, word] | chosen[j, word])
    return ONE - shared / either


@inline
def _add_jaccards(
    sheet: Sheet, q: int, i: int, cols: Judges, vector: int, at: int, sums: NDArray[np.float32]
) -> None:
    """As `_jaccard`, between row i and a vector of columns. The last two moments are scratch."""
    total, shared, either = sums[0, at:], sums[2, :LANES], sums[3, :LANES]
    shared[:] = either[:] = ZERO
    for word in range(sheet.first_word[q], sheet.first_word[q + 1]):
        mine, theirs = sheet.chosen[i, word], cols.chosen[word, vector * LANES :]
        for lane in range(LANES):
            shared[lane] += _count(mine & theirs[lane])
            either[lane] += _count(mine | theirs[lane])
    answered = cols.panel.weights[vector, q]
    for lane in range(LANES):
        total[lane] += answered[lane] * (ONE - shared[lane] / either[lane])


@inline
def _means(sums: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    total, count = sums[0], sums[1]
    for k in range(len(out)):
        out[k] = total[k] / count[k] if count[k] > ZERO else UNSHARED


@inline
def block_distances(
    distances: Distances,
    group: int,
    cols: Judges,
    vector: int,
    rows: Panel,
    top: int,
    bottom: int,
    sums: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None:
    """out[row × 64 + lane], between rows top:bottom and one vector of columns."""
    people, sheet = rows.people[top:bottom], distances.tables.sheet
    block_moments(distances.narrow, group, cols.panel, vector, rows, top, bottom, sums)
    for w in range(len(distances.wide)):
        if distances.wide[w, 1] == group:
            for t, i in enumerate(people):
                if sheet.level[i, distances.wide[w, 0]]:
                    _add_jaccards(sheet, distances.wide[w, 0], i, cols, vector, t * LANES, sums)
    _means(sums, out[: len(people) * LANES])


def pair_distances(
    distances: Distances, a: NDArray[np.int32], b: NDArray[np.int32]
) -> NDArray[np.float32]:
    """[group, pair]."""
    return _pair_distances(distances, pair_moments(distances.tables, a, b), a, b)


@kernel
def _pair_distances(
    distances: Distances, sums: NDArray[np.float32], a: NDArray[np.int32], b: NDArray[np.int32]
) -> NDArray[np.float32]:
    sheet, out = distances.tables.sheet, np.empty((len(sums), len(a)), np.float32)
    for q, group in distances.wide:
        first, end = sheet.first_word[q], sheet.first_word[q + 1]
        for k in range(len(a)):
            if sheet.level[a[k], q] and sheet.level[b[k], q]:
                sums[group, 0, k] += _jaccard(sheet.chosen, a[k], b[k], first, end)
    for group in range(len(sums)):
        _means(sums[group], out[group])
    return out


@hot
def total_jaccard(sets: NDArray[np.uint64], counts: NDArray[np.int64], start: int) -> float:
    """The sum of the Jaccard distances over the ordered pairs with a set from `start` on."""
    total = 0.0
    for i in range(start, len(sets)):
        for j in range(i):
            total += 2.0 * counts[i] * counts[j] * _jaccard(sets, i, j, 0, sets.shape[1])
    return total
