"""How far apart two people's own answers lie, on average over each group of questions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import popcount
from tigermatch.kernels.elementary import ONE, ZERO
from tigermatch.kernels.jit import hot, inline, kernel
from tigermatch.kernels.moments import Panel, Tables, block_moments, pair_moments
from tigermatch.kernels.vectors import LANES

UNSHARED = np.float32(-1)  # the distance in a group with no question that both answered


class Distances(NamedTuple):
    tables: Tables  # with distances as grades and weights of 1, for all but the wide questions
    wide: NDArray[np.int64]  # [wide question, (group, first word, end word)]


@inline
def _jaccard(
    chosen: NDArray[np.uint64], i: int, j: int, first: int, end: int
) -> tuple[np.float32, np.float32]:
    """The distance between two sets of options and a count of 1, or zeros if either is blank."""
    shared = mine = theirs = 0
    for word in range(first, end):
        a, b = chosen[i, word], chosen[j, word]
        shared, mine, theirs = shared + popcount(a & b), mine + popcount(a), theirs + popcount(b)
    distance = ONE - np.float32(shared) / np.float32(mine + theirs - shared)
    return (distance, ONE) if mine * theirs else (ZERO, ZERO)


@inline
def _means(sums: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    total, count = sums[0], sums[1]
    for k in range(len(out)):
        out[k] = total[k] / count[k] if count[k] > ZERO else UNSHARED


@hot
def block_distances(
    distances: Distances,
    group: int,
    cols: Panel,
    vector: int,
    rows: Panel,
    top: int,
    bottom: int,
    sums: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None:
    """out[row × 64 + lane], between rows top:bottom and one vector of columns."""
    people, chosen = rows.people[top:bottom], distances.tables.sheet.chosen
    block_moments(distances.tables, group, cols.terms[vector], people, rows.picks[top:bottom], sums)
    for w in range(len(distances.wide)):
        if distances.wide[w, 0] == group:
            first, end = distances.wide[w, 1], distances.wide[w, 2]
            for t, i in enumerate(people):
                total, count = sums[0, t * LANES :], sums[1, t * LANES :]
                for lane, j in enumerate(cols.people[vector * LANES : (vector + 1) * LANES]):
                    distance, both = _jaccard(chosen, i, j, first, end)
                    total[lane] += distance
                    count[lane] += both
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
    chosen, out = distances.tables.sheet.chosen, np.empty((len(sums), len(a)), np.float32)
    for group, first, end in distances.wide:
        for k in range(len(a)):
            distance, both = _jaccard(chosen, a[k], b[k], first, end)
            sums[group, 0, k] += distance
            sums[group, 1, k] += both
    for group in range(len(sums)):
        _means(sums[group], out[group])
    return out


@hot
def total_jaccard(sets: NDArray[np.uint64], counts: NDArray[np.int64]) -> float:
    """The sum of the Jaccard distances over all ordered pairs, from each distinct set's count."""
    total = 0.0
    for i in range(len(sets)):
        for j in range(i):
            total += 2.0 * counts[i] * counts[j] * _jaccard(sets, i, j, 0, sets.shape[1])[0]
    return total
