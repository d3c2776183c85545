"""A screen in whole numbers that rules out most pairs before they are scored.

Each person loses a share of their whole weight on each answer that they do not accept. Shares are
rounded down, so what is kept never understates their satisfaction, and no pair that could reach
its bar is dropped. In 8 bits the whole is 255 and one instruction serves 32 or 64 people; in
16 bits it serves half as many, and tells close scores apart.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits
from tigermatch.kernels.sheet import Sheet, add_lookups, grade, is_wide
from tigermatch.kernels.vectors import (
    LANES,
    load,
    maximum,
    mean_rounded_up,
    minimum,
    product_reaches,
    splat,
    store,
    transpose,
)

SIDE = 512  # people along each side of the square that is screened at one time


class Losses(NamedTuple):
    weights: NDArray[np.float32]  # [question, level]
    vetoes: NDArray[np.bool_]  # [level]
    missed: NDArray[np.bool_]  # by stance and entry: whether the weight is lost
    refused: NDArray[np.bool_]  # likewise, whether a veto would be broken


class Panel(NamedTuple):
    """People in whole vectors, ready to judge others and to be judged."""

    people: NDArray[np.int32]
    picks: NDArray[np.uint32]  # [person, question]
    losses: NDArray[Any]  # [vector, entry, lane]


@hot
def fill(sheet: Sheet, losses: Losses, panel: Panel) -> None:
    """Work out `panel.losses`. Wide questions hold what is kept, so that the best is greatest."""
    questions, whole = sheet.entry.shape[1], np.iinfo(panel.losses.dtype).max
    for k, person in enumerate(panel.people):
        levels, out = sheet.level[person], panel.losses[k // LANES, :, k % LANES]
        total = 0.0
        for q in range(questions):
            total += losses.weights[q, levels[q]]
        # The shares add up to less than the whole, so only a veto leaves nothing.
        unit = (whole - 0.1) / total if total > 0 else 0.0
        for q in range(questions):
            vetoes = losses.vetoes[levels[q]]
            share = whole if vetoes else int(losses.weights[q, levels[q]] * unit)
            lost = (losses.refused if vetoes else losses.missed)[sheet.stance[person, q] :]
            flip = whole if is_wide(sheet, q) else 0
            for e in range(np.uint64(sheet.first_entry[q]), np.uint64(sheet.first_entry[q + 1])):
                out[e] = (share & -np.int64(lost[e])) ^ flip


@inline
def _lost(
    sheet: Sheet,
    steps: NDArray[np.int64],
    table: NDArray[Any],
    judged: Panel,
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


@hot
def survivors(
    sheet: Sheet,
    steps: NDArray[np.int64],
    rows: Panel,
    cols: Panel,
    row_bars: NDArray[Any],
    col_bars: NDArray[Any],
    height: int,
    width: int,
    both: bool,
    geometric: bool,
    scratch: NDArray[Any],
    out: Hits,
) -> int:
    """List the pairs whose mean share kept, squared, reaches either person's bar, or `both`.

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
                forward, theirs = scratch[(j - left) // LANES], load(col_bars, j)
                real = ~np.uint64(0) >> np.uint64(max(0, j + LANES - width))
                for i in range(top, min(bottom, height)):
                    a = whole - load(forward, (i - top) * LANES)
                    b = whole - load(sums, (i - top) * LANES)
                    own = splat(row_bars, row_bars[i])
                    bar = maximum(own, theirs) if both else minimum(own, theirs)
                    if not geometric:
                        a = b = mean_rounded_up(a, b)
                    alive = real & product_reaches(a, b, bar)
                    while alive:
                        if n == len(out.row):
                            return -1
                        out.row[n], out.col[n] = i, j + lowest(alive)
                        n += 1
                        alive = without_lowest(alive)
    return n
