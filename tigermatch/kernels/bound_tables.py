"""Tables in 16 bits of what people lose on each answer, towards a lower bound or a likeness.

A bound's radius is not a sum over the questions, but the Cauchy–Schwarz inequality gives a sum that
is no greater: √Σx² ≥ Σux for any unit vector u, and nearly equal if x lies along u. So each answer
gives up its own part of the radius. What is kept is rounded up, and the bound is never understated.
A likeness, which is 1 less the distance, may err either way.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.elementary import ONE, ZERO
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.sheet import Sheet, is_wide
from tigermatch.kernels.vectors import LANES, aligned, load, maximum, minimum, splat, store

WHOLE = 60_000  # a person's weight on a group; the rest of 16 bits is room for rounding up
FULL = 65_535
_TINY = np.float32(1e-30)  # below this, single precision may have lost a sum of squares


class Bound(NamedTuple):
    """Every kind of radius is (root × √(Σw²p(1 − p) or Σw²) + linear × Σw² / Σw) / Σw."""

    from_variance: bool
    root: np.float32
    linear: np.float32


NO_BOUND = Bound(True, ZERO, ZERO)  # gives the mean itself


class LossTables(NamedTuple):
    """A blank loses its question's whole share, and a broken veto loses FULL.

    On a wide question, a bound's table holds FULL less the loss, and a distance's holds 1 for a
    chosen option and their number for the blank. A question graded by its share has no Jaccard
    distance, and both its tables are of the first kind.
    """

    is_bound: bool
    losses: NDArray[np.uint16]  # [vector, entry, lane]
    shares: NDArray[np.uint16]  # [vector, question, lane]
    totals: NDArray[np.uint16]  # [vector, group, (Σ shares + 1, divisor, the most kept), lane]

    @classmethod
    def room(cls, is_bound: bool, sheet: Sheet, groups: int, people: int) -> "LossTables":
        shapes = (sheet.first_entry[-1],), (sheet.entry.shape[1],), (groups, 3)
        return cls(is_bound, *(aligned((people // LANES, *s, LANES), np.uint16) for s in shapes))


class Grading(NamedTuple):
    """What the tables are made of."""

    grades: NDArray[np.float32]  # by stance and entry: acceptabilities, or distances
    weights: NDArray[np.float32]  # [question, level]
    members: NDArray[np.bool_]  # [group, question]
    bound: Bound
    vetoes: NDArray[np.bool_]  # [level]
    refused: NDArray[np.bool_]  # by stance and entry: where a veto would be broken


def fill(sheet: Sheet, grading: Grading, tables: LossTables) -> None:
    """Work out the tables of the sheet's people, who fill whole vectors."""
    by_entry = aligned((2, sheet.first_entry[-1], LANES), np.float32)
    by_question = aligned((2, len(grading.weights), LANES), np.float32)
    _fill(sheet, grading, tables, by_entry, by_question, aligned((6, LANES), np.float32))


@inline
def _inverse(value: np.float32) -> np.float32:
    return ONE / value if value > _TINY else ZERO


@inline
def _spread(
    bound: Bound,
    grades: NDArray[np.float32],
    spreads: NDArray[np.float32],
    good: NDArray[np.float32],
    usual: NDArray[np.float32],
) -> None:
    """Work out an entry's spreads, and add them to a mean in which good answers weigh most."""
    for k in range(len(grades)):
        variance = maximum(grades[k] * (ONE - grades[k]), ZERO)
        spreads[k] = np.sqrt(variance if bound.from_variance else ONE)
    for k in range(len(grades)):
        square = grades[k] * grades[k]
        good[k], usual[k] = good[k] + square * square, usual[k] + square * square * spreads[k]


@hot
def _fill(
    sheet: Sheet,
    grading: Grading,
    tables: LossTables,
    by_entry: NDArray[np.float32],
    by_question: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None:
    """For each group, one pass gathers the grades and finds u, and a second rounds the losses."""
    grades, spreads, weights, along = by_entry[0], by_entry[1], by_question[0], by_question[1]
    weight, length, good, usual, share, linear = (
        sums[0],
        sums[1],
        sums[2],
        sums[3],
        sums[4],
        sums[5],
    )
    bound, is_bound, lanes = grading.bound, tables.is_bound, range(LANES)
    for v in range(len(tables.losses)):
        losses, shares = tables.losses[v], tables.shares[v]
        stances, levels = sheet.stance[v * LANES :], sheet.level[v * LANES :]
        for group, members in enumerate(grading.members):
            totals = tables.totals[v, group]
            for k in lanes:
                weight[k], length[k], totals[0, k], totals[2, k] = ZERO, ZERO, 1, 1
            for q in range(len(members)):
                if not members[q]:
                    continue
                first, end = sheet.first_entry[q], sheet.first_entry[q + 1]
                for k in lanes:
                    weights[q, k], good[k], usual[k] = grading.weights[q, levels[k, q]], ZERO, ZERO
                for e in range(first, end):
                    for k in lanes:
                        grades[e, k] = grading.grades[np.uint64(stances[k, q] + e)]
                    for k in range(0 if is_bound or e == first else LANES):
                        grades[e, k] = ONE - grades[e, k]
                    _spread(bound, grades[e], spreads[e], good, usual)
                for k in lanes:  # u lies along the spread of the answers that a good pair gives
                    along[q, k] = weights[q, k] * usual[k] * _inverse(good[k])
                    weight[k] += weights[q, k]
                    length[k] += along[q, k] * along[q, k]
            for k in lanes:
                weight[k], length[k] = _inverse(weight[k]), np.sqrt(_inverse(length[k]))
            for q in range(len(members)):
                if not members[q]:
                    continue
                first, end = sheet.first_entry[q], sheet.first_entry[q + 1]
                for k in lanes:
                    part = weights[q, k] * weight[k]
                    share[k], linear[k] = part * np.float32(WHOLE), bound.linear * part
                    if not is_bound:  # a whole number, so that blanks come off exactly
                        share[k] = np.floor(share[k])
                    along[q, k] *= bound.root * length[k]
                    shares[q, k] = np.int32(np.ceil(share[k]))
                    totals[0, k] += shares[q, k]
                flip = np.int32(FULL * is_wide(sheet, q))
                best = splat(losses, FULL)
                for e in range(first, end):
                    for k in lanes:
                        kept = maximum(grades[e, k] - along[q, k] * spreads[e, k] - linear[k], ZERO)
                        losses[e, k] = (shares[q, k] - np.int32(np.ceil(kept * share[k]))) ^ flip
                    best = minimum(best, load(losses, e * LANES) ^ splat(best, flip))
                store(totals, 2 * LANES, load(totals, 2 * LANES) + (load(shares, q * LANES) - best))
                for k in lanes:
                    if grading.vetoes[levels[k, q]]:
                        for e in range(first, end):
                            if grading.refused[stances[k, q] + e]:
                                losses[e, k] = FULL ^ flip
            for k in lanes:
                totals[1, k] = WHOLE - 1 if is_bound else totals[0, k] - 1
