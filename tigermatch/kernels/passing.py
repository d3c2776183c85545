"""Finds the pairs that surely score above `min_score`, as sets of 64 columns to a word.

It is a screen turned around. Each person keeps a share of their whole weight on each answer that
they accept. Shares are rounded down, so their sum never overstates a satisfaction. A pair whose two
sums have a large enough product passes without a score.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.formulas import Overlap, shared_count
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.moments import Tables
from tigermatch.kernels.sheet import add_lookups
from tigermatch.kernels.vectors import (
    LANES,
    at_most,
    load,
    masked,
    prefetch_row,
    product_reaches,
    splat,
    store,
    transpose,
)

SIDE = 512  # people along each side of the square that is tested at one time


class KeptPanel(NamedTuple):
    """People in whole vectors."""

    picks: NDArray[np.uint32]  # [person, question]
    kept: NDArray[np.uint8]  # [vector, entry, lane]
    overlap: Overlap


@hot
def fill_kept(
    tables: Tables,
    people: NDArray[np.int32],
    whole: int,
    shares: NDArray[np.uint8],
    stances: NDArray[np.int32],
    kept: NDArray[np.uint8],
) -> None:
    """kept[vector, entry, lane]: shares of each person's weight, if all of it is `whole`.

    `shares` and `stances` are scratch, of [question, lane].
    """
    sheet = tables.sheet
    for v, table in enumerate(kept):
        for lane in range(LANES):
            soon = people[min(v * LANES + lane + 8, len(people) - 1)]
            prefetch_row(sheet.stance, soon)
            prefetch_row(sheet.level, soon)
            person, total = people[v * LANES + lane], 1e-30
            levels, own = sheet.level[person], sheet.stance[person]
            for q in range(len(levels)):
                total += tables.weights[q, levels[q]]
            for q in range(len(levels)):
                shares[q, lane] = min(int(tables.weights[q, levels[q]] * (whole / total)), 255)
                stances[q, lane] = own[q] + sheet.first_entry[q]
        for q in range(len(shares)):
            for e in range(sheet.first_entry[q], sheet.first_entry[q + 1]):
                grades, line = tables.grades[e - sheet.first_entry[q] :], table[e]
                for lane in range(LANES):
                    line[lane] = grades[np.uint32(stances[q, lane])] >= np.float32(1)
                store(line, 0, masked(load(line, 0), load(shares[q], 0)))


@hot
def require_overlap(
    rows: Overlap,
    cols: Overlap,
    spare: NDArray[np.int64],
    blanks: NDArray[np.int64],
    counts: NDArray[np.uint32],
    pairs: NDArray[np.uint64],
) -> None:
    """Drop the `pairs` that share too few questions. `counts` is a vector of scratch.

    Nothing is counted where a row can `spare` the most `blanks` that a vector of columns has.
    """
    for i in range(len(pairs)):
        for v in range(len(blanks)):
            if blanks[v] > spare[i]:
                for lane in range(LANES):
                    counts[lane] = 0
                for word in range(len(rows.answered)):
                    for lane in range(LANES):
                        j = np.uint64(v * LANES + lane)
                        counts[lane] += shared_count(rows, i, cols, j, word)
                pairs[i, v] &= at_most(splat(counts, rows.least), load(counts, 0))


@inline
def _add_kept(
    steps: NDArray[np.int64],
    table: NDArray[np.uint8],
    picks: NDArray[np.uint32],
    sums: NDArray[np.uint8],
) -> None:
    for s in range(len(steps)):
        add_lookups(table, picks, steps[s, 1], steps[s, 2], s == 0, sums)


@hot
def doubtful_pairs(
    steps: NDArray[np.int64],
    rows: KeptPanel,
    cols: KeptPanel,
    needed: NDArray[np.uint16],
    pairs: NDArray[np.uint64],
    scratch: NDArray[np.uint8],
    out: NDArray[np.int32],
) -> int:
    """List those of the `pairs` whose product is less than is `needed` at their overlap.

    `out` is [row or column, pair]. Gives their number, or -1 as soon as they outgrow it.
    """
    n, backward, most = 0, scratch[-1], splat(needed, needed[rows.overlap.least])
    for top in range(0, len(rows.picks), SIDE):
        down = rows.picks[top : top + SIDE]
        for left in range(0, len(cols.picks), SIDE):
            across = cols.picks[left : left + SIDE]
            for i in range(0, len(down), LANES):
                _add_kept(steps, rows.kept[(top + i) // LANES], across, backward)
                for j in range(0, len(across), LANES):
                    transpose(backward, j * LANES, scratch[j // LANES], i * LANES)
            for j in range(left, left + len(across), LANES):
                _add_kept(steps, cols.kept[j // LANES], down, backward)
                forward = scratch[(j - left) // LANES]
                for i in range(top, min(top + SIDE, len(pairs))):
                    at = (i - top) * LANES
                    sure = product_reaches(load(forward, at), load(backward, at), most)
                    low = pairs[np.uint64(i), np.uint64(j // LANES)] & ~sure
                    while low:
                        lane, low, overlap = lowest(low), without_lowest(low), 0
                        for word in range(len(rows.overlap.answered)):
                            overlap += shared_count(rows.overlap, i, cols.overlap, j + lane, word)
                        if n == out.shape[1]:
                            return -1
                        out[0, n], out[1, n] = i, j + lane
                        n += forward[at + lane] * backward[at + lane] < needed[overlap]
    return n
