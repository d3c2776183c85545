"""A screen in whole numbers that rules out most pairs before they are scored.

Each person loses a share of their whole weight on each answer that they do not accept. Shares are
rounded down, so what is kept never understates their satisfaction, and no pair that could reach
its threshold is dropped. In 8 bits the whole is 255 and one instruction serves 32 or 64 people;
in 16 bits it serves half as many, and tells close scores apart.

Once thresholds are high, only small losses matter. A screen with a *zoom* counts them in finer
units, and all losses from 1 / zoom of the whole upwards look alike to it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, popcount, without_lowest
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits
from tigermatch.kernels.sheet import Sheet, add_lookups, grade, is_wide
from tigermatch.kernels.vectors import (
    LANES,
    load,
    masked,
    maximum,
    mean_rounded_up,
    minimum,
    prefetch_row,
    product_reaches,
    splat,
    store,
    transpose,
)

SIDE = 512  # people along each side of the square that is screened at one time


class Losses(NamedTuple):
    weights: NDArray[np.float32]  # [question, level]
    vetoes: NDArray[np.bool_]  # [level]
    missed: NDArray[np.uint8]  # by stance and entry: 1 where the weight is lost
    refused: NDArray[np.uint8]  # likewise where a veto would be broken; both end in a spare vector
    blank: NDArray[np.int64]  # [question]: what the other's blank costs someone who answered
    zoom: int


class LossPanel(NamedTuple):
    """People in whole vectors, ready to judge others and to be judged.

    Someone judges by their lane of `losses`, and is judged by the entries that `picks` point to.
    """

    people: NDArray[np.int32]
    picks: NDArray[np.uint32]  # [person, question]
    answered: NDArray[np.uint64]  # [person, word]
    losses: NDArray[Any]  # [vector, entry, lane], with entries in whole vectors too


@inline
def _own_losses(sheet: Sheet, losses: Losses, person: int, line: NDArray[Any]) -> None:
    """line[entry]. Each question's last vector spills over, and the next one overwrites that."""
    questions, whole = sheet.entry.shape[1], np.iinfo(line.dtype).max
    levels, total = sheet.level[person], 0.0
    for q in range(questions):
        total += losses.weights[q, levels[q]]
    # With no zoom the shares add up to less than the whole, so only a veto leaves nothing.
    unit = (whole - 0.1) * losses.zoom / total if total > 0 else 0.0
    for q in range(questions):
        vetoes, first, stance = (
            losses.vetoes[levels[q]],
            sheet.first_entry[q],
            sheet.stance[person, q],
        )
        share = whole if vetoes else min(int(losses.weights[q, levels[q]] * unit), whole)
        lost = losses.refused if vetoes else losses.missed
        for e in range(first, sheet.first_entry[q + 1], LANES):
            store(line, e, masked(load(lost, stance + e), splat(line, share)))
        blank = losses.blank[q] * (sheet.entry[person, q] != first)
        line[first] = max(lost[stance + first] * share, blank)
        if is_wide(sheet, q):  # these hold what is kept, so that the best option is the greatest
            for e in range(first, sheet.first_entry[q + 1]):
                line[e] ^= whole


@hot
def fill(
    sheet: Sheet, losses: Losses, panel: LossPanel, lines: NDArray[Any], square: NDArray[Any]
) -> None:
    """Work out `panel.losses`, with a line for each lane and a square as scratch."""
    for v, table in enumerate(panel.losses):
        for lane in range(LANES):
            soon = panel.people[min(v * LANES + lane + 4, len(panel.people) - 1)]
            prefetch_row(sheet.stance, soon)
            prefetch_row(sheet.level, soon)
            _own_losses(sheet, losses, panel.people[v * LANES + lane], lines[lane])
        for e in range(0, len(table), LANES):
            for lane in range(LANES):
                store(square, lane * LANES, load(lines[lane], e))
            transpose(square, 0, table, e * LANES)


@inline
def _lost(
    sheet: Sheet,
    steps: NDArray[np.int64],
    table: NDArray[Any],
    judged: LossPanel,
    start: int,
    stop: int,
    sums: NDArray[Any],
) -> None:
    """sums[t, lane]: what the person in that lane of `table` loses on person start + t."""
    whole = splat(table, np.iinfo(table.dtype).max)
    for s in range(len(steps)):
        first, end = steps[s, 1], steps[s, 2]
        if not is_wide(sheet, first):
            add_lookups(table, judged.picks[start:stop], first, end, s == 0, sums)
            continue
        for t in range(stop - start):
            loss = whole - grade(sheet, table, 0, judged.people[start + t], first)
            store(sums, t * LANES, load(sums, t * LANES) + loss if s else loss)


@inline
def add_alive(
    rows: NDArray[np.uint64],
    cols: NDArray[np.uint64],
    least: int,
    i: int,
    j: int,
    alive: np.uint64,
    out: Hits,
    n: int,
) -> int:
    """Append to the `n` pairs in `out` row i with column j + k, for each bit k set in `alive`.

    Pairs with fewer than `least` questions answered by both are left out. Returns the new number
    of pairs, or -1 if they outgrow `out`.
    """
    while alive:
        if n == len(out.row):
            return -1
        col, overlap = np.uint64(j + lowest(alive)), 0
        for word in range(rows.shape[1]):
            overlap += popcount(rows[i, word] & cols[col, word])
        out.row[n], out.col[n] = i, col
        n += overlap >= least
        alive = without_lowest(alive)
    return n


@hot
def survivors(
    sheet: Sheet,
    steps: NDArray[np.int64],
    rows: LossPanel,
    cols: LossPanel,
    row_thresholds: NDArray[Any],
    col_thresholds: NDArray[Any],
    height: int,
    width: int,
    both: bool,
    geometric: bool,
    least: int,
    scratch: NDArray[Any],
    out: Hits,
) -> int:
    """List the pairs whose mean share kept, squared, reaches either threshold, or `both`.

    Gives their number, or -1 as soon as they outgrow `out`.
    """
    n, sums, whole = 0, scratch[-1], splat(scratch, np.iinfo(scratch.dtype).max)
    for top in range(0, height, SIDE):
        bottom = min(top + SIDE, len(rows.people))
        for left in range(0, width, SIDE):
            right = min(left + SIDE, len(cols.people))
            for i in range(top, bottom, LANES):
                _lost(sheet, steps, rows.losses[i // LANES], cols, left, right, sums)
                for j in range(0, right - left, LANES):
                    transpose(sums, j * LANES, scratch[j // LANES], (i - top) * LANES)
            for j in range(left, right, LANES):
                _lost(sheet, steps, cols.losses[j // LANES], rows, top, bottom, sums)
                forward, theirs = scratch[(j - left) // LANES], load(col_thresholds, j)
                real = ~np.uint64(0) >> np.uint64(max(0, j + LANES - width))
                for i in range(top, min(bottom, height)):
                    a = whole - load(forward, (i - top) * LANES)
                    b = whole - load(sums, (i - top) * LANES)
                    own = splat(row_thresholds, row_thresholds[i])
                    threshold = maximum(own, theirs) if both else minimum(own, theirs)
                    if not geometric:
                        a = b = mean_rounded_up(a, b)
                    alive = real & product_reaches(a, b, threshold)
                    n = add_alive(rows.answered, cols.answered, least, i, j, alive, out, n)
                    if n < 0:
                        return n
    return n
