"""Describes people by their answers, as rows of numbers for a linear model."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot
from tigermatch.kernels.moments import Tables
from tigermatch.kernels.sheet import Sheet
from tigermatch.kernels.vectors import prefetch_row

_MOST_ENTRIES = 350  # the cost of a fit grows with their square
_TOTALS = 2
_HALF_DECISIVE = 0.4  # of the mean weight of a person's questions


def features_of(tables: Tables, people: NDArray[np.int32]) -> NDArray[np.float32]:
    """[person, feature]: two for each entry of the heaviest questions, and two for all others.

    The first of an entry's two says whether it is the person's own answer, and the second how
    much they mind it in another. The last two count the other questions' blanks, and how much
    those questions matter. A question's weight counts for less here the more entries it has.
    """
    sheet = tables.sheet
    sizes = np.diff(sheet.first_entry)
    heaviest = np.argsort(-tables.weights.sum(axis=1) / sizes, kind="stable")
    kept = np.count_nonzero(sizes[heaviest].cumsum() <= _MOST_ENTRIES)
    out = np.zeros((len(people), 2 * sizes[heaviest[:kept]].sum() + _TOTALS), np.float32)
    _fill(sheet, tables.grades, tables.weights, heaviest[:kept], heaviest[kept:], people, out)
    return out


@hot
def _fill(
    sheet: Sheet,
    grades: NDArray[np.float32],
    weights: NDArray[np.float32],
    kept: NDArray[np.intp],
    rest: NDArray[np.intp],
    people: NDArray[np.int32],
    out: NDArray[np.float32],
) -> None:
    for n, person in enumerate(people):
        soon = people[min(n + 4, len(people) - 1)]
        prefetch_row(sheet.entry, soon)
        prefetch_row(sheet.stance, soon)
        prefetch_row(sheet.level, soon)
        entries, levels, total = sheet.entry[person], sheet.level[person], np.float32(1e-9)
        for q in range(len(levels)):
            total += weights[q, levels[q]]
        # A best pair loses next to nothing, so past some weight one miss is as bad as another.
        half, line, at = np.float32(total * _HALF_DECISIVE / len(levels)), out[n], 0
        for q in kept:
            weight, first = weights[q, levels[q]], sheet.first_entry[q]
            size, minds = sheet.first_entry[q + 1] - first, weight / (weight + half)
            line[at + entries[q] - first] = 1
            source, target = np.uint64(sheet.stance[person, q] + first), np.uint64(at + size)
            for e in range(np.uint64(size)):
                line[target + e] = minds - minds * grades[source + e]
            at += 2 * size
        blanks = minded = np.float32(0)
        for q in rest:
            weight = weights[q, levels[q]]
            blanks += np.float32(entries[q] == sheet.first_entry[q])
            minded += weight / (weight + half)
        line[at], line[at + 1] = blanks, minded
