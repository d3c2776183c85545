"""An 8-bit screen that rules out most pairs before they are scored.

Each person loses a share of their total weight on each answer that they do not accept. Shares
are rounded down, so the sum never overstates the loss, and no pair that could reach its bar is
dropped. One byte a pair lets a vector instruction serve 64 people.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits
from tigermatch.kernels.sheet import Sheet, add_lookups, grade, is_wide
from tigermatch.kernels.vectors import (
    LANES,
    at_most,
    load,
    maximum,
    mean_rounded_up,
    minimum,
    splat,
    store,
    transpose,
)

ALL_LOST = 254
VETOED = 255  # the shares add up to ALL_LOST at most, so only a veto gets here
SIDE = 512  # people along each side of the square that is screened at one time


class Losses(NamedTuple):
    weights: NDArray[np.float32]  # [question, level]
    vetoes: NDArray[np.bool_]  # [level]
    missed: NDArray[np.uint8]  # by stance and entry: 255 where the weight is lost, else 0
    refused: NDArray[np.uint8]  # likewise, 255 where a veto would be broken


class Panel(NamedTuple):
    """People in whole vectors, ready to judge others and to be judged."""

    people: NDArray[np.int32]
    picks: NDArray[np.uint32]  # [person, question]
    losses: NDArray[np.uint8]  # [vector, entry, lane]

    def of(self, part: slice) -> "Panel":
        first, end = part.start // LANES, -(-part.stop // LANES)
        whole = slice(first * LANES, end * LANES)
        return Panel(self.people[whole], self.picks[whole], self.losses[first:end])


@hot
def fill(sheet: Sheet, losses: Losses, panel: Panel) -> None:
    """Work out `panel.losses`. Wide questions hold 255 minus the loss: the best is the greatest."""
    questions = sheet.entry.shape[1]
    for k, person in enumerate(panel.people):
        levels, out = sheet.level[person], panel.losses[k // LANES, :, k % LANES]
        total = 0.0
        for q in range(questions):
            total += losses.weights[q, levels[q]]
        unit = ALL_LOST / total if total > 0 else 0.0
        for q in range(questions):
            vetoes = losses.vetoes[levels[q]]
            share = np.uint8(VETOED if vetoes else losses.weights[q, levels[q]] * unit)
            lost = (losses.refused if vetoes else losses.missed)[sheet.stance[person, q] :]
            flip = np.uint8(255 if is_wide(sheet, q) else 0)
            for e in range(np.uint64(sheet.first_entry[q]), np.uint64(sheet.first_entry[q + 1])):
                out[e] = (lost[e] & share) ^ flip


@inline
def _lost(
    sheet: Sheet,
    steps: NDArray[np.int64],
    table: NDArray[np.uint8],
    judged: Panel,
    start: int,
    stop: int,
    sums: NDArray[np.uint8],
) -> None:
    """sums[t, lane]: what the person in that lane of `table` loses on person start + t."""
    for s in range(len(steps)):
        first, end = steps[s, 1], steps[s, 2]
        if not is_wide(sheet, first):
            add_lookups(table, judged.picks[start:stop], first, end, s == 0, sums)
            continue
        for t in range(stop - start):
            loss = splat(table, 255) - grade(sheet, table, 0, judged.people[start + t], first)
            store(sums, t * LANES, load(sums, t * LANES) + loss if s else loss)


@hot
def survivors(
    sheet: Sheet,
    steps: NDArray[np.int64],
    rows: Panel,
    cols: Panel,
    row_budgets: NDArray[np.uint8],
    col_budgets: NDArray[np.uint8],
    height: int,
    width: int,
    both: bool,
    scratch: NDArray[np.uint8],
    out: Hits,
) -> int:
    """List the pairs whose mean loss is within either person's budget, or `both`.

    Gives their number, or -1 as soon as they outgrow `out`.
    """
    n, sums = 0, scratch[-1]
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
                forward, theirs = scratch[(j - left) // LANES], load(col_budgets, j)
                real = ~np.uint64(0) >> np.uint64(max(0, j + LANES - width))
                for i in range(top, min(bottom, height)):
                    a, b = load(forward, (i - top) * LANES), load(sums, (i - top) * LANES)
                    own = splat(sums, row_budgets[i])
                    budget = minimum(own, theirs) if both else maximum(own, theirs)
                    alive = at_most(mean_rounded_up(a, b), budget) & real
                    alive &= at_most(maximum(a, b), splat(sums, ALL_LOST))
                    while alive:
                        if n == len(out.row):
                            return -1
                        out.row[n], out.col[n] = i, j + lowest(alive)
                        n += 1
                        alive = without_lowest(alive)
    return n
