"""A close upper bound on the baseline's score of a pair, from all questions at once.

A person's *profile* has the questions side by side in the lanes of a vector: the options that they
gave, those that they accept, and each question's share of their whole weight, rounded down.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import popcount
from tigermatch.kernels.indices import Index
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits
from tigermatch.kernels.sheet import Sheet
from tigermatch.kernels.vectors import (
    LANES,
    lane_sum,
    load,
    nonzero,
    prefetch,
    prefetch_row,
    selected,
    splat,
)

WHOLE = 1 << 15  # someone's whole weight, in 16 bits; a sum of two that wraps only lets a pair by
WEIGHED, VETO = 1, 2
AHEAD = 8  # pairs or people, for prefetching


class Layout(NamedTuple):
    """The questionnaire in lanes of a byte, with a bit for each option and then one for a blank.

    A question takes as many lanes as it needs, and its weight stands in the last of them.
    """

    question: NDArray[np.uint32]  # [lane]
    first: NDArray[np.uint32]  # [lane]: the first lane of its question
    weights: NDArray[np.float32]  # [lane, level]
    flags: NDArray[np.uint8]  # [lane, level]: `WEIGHED` and `VETO`, in a question's last lane
    given: NDArray[np.uint8]  # a lane's bits of an answer are given[given_at[lane] + entry]
    given_at: NDArray[np.int64]
    chosen: NDArray[np.int64]  # (lane, byte of `Sheet.chosen`) for the options of wide questions
    # A lane's acceptable bits are accepted[accepted_at[lane] + stance]. The bits that pass a veto
    # lie as many places further on as the question has lanes. It ends with a copy of `blank`.
    accepted: NDArray[np.uint8]
    accepted_at: NDArray[np.int64]
    blank: NDArray[np.uint8]  # [lane, in whole vectors]: the blank's bit, if the question is scored
    # For each vector, the lanes that are not the last of their question. As a tuple it tells the
    # compiler how many vectors there are.
    continued: tuple[np.uint64, ...]


class Profiles(NamedTuple):
    """Some people, each in whole vectors of lanes."""

    given: NDArray[np.uint8]  # [person, lane]
    accepted: NDArray[np.uint8]  # [person, lane]
    shares: NDArray[np.uint16]  # [person, lane], of the `WHOLE`
    counted: NDArray[np.uint64]  # [person, vector, 2]: the lanes answered, and those with weight
    vetoes: NDArray[np.uint64]  # [person, vector]: the lanes with a veto


class Goal(NamedTuple):
    """How a pair is scored and judged."""

    both: bool  # whether it must reach both thresholds, or either
    geometric: bool
    penalties: NDArray[np.float32]  # [overlap], as shares of 100; NaN where it is too small


@hot
def fill_profiles(
    sheet: Sheet,
    chosen: NDArray[np.uint8],
    layout: Layout,
    people: NDArray[np.int32],
    weights: NDArray[np.float32],
    flags: NDArray[np.uint8],
    out: Profiles,
) -> None:
    """`chosen` is the sheet's as bytes. `weights` and `flags` are scratch, and start as zeros."""
    for k, person in enumerate(people):
        soon = people[min(k + AHEAD, len(people) - 1)]
        prefetch_row(sheet.stance, soon)
        prefetch_row(sheet.level, soon)
        prefetch_row(sheet.entry, soon)
        prefetch_row(chosen, soon)
        stance, level, entry = sheet.stance[person], sheet.level[person], sheet.entry[person]
        given, accepted, shares, total = out.given[k], out.accepted[k], out.shares[k], 0.0
        for lane, q in enumerate(layout.question):
            given[lane] = layout.given[np.uint64(layout.given_at[lane] + entry[q])]
            accepted[lane] = layout.accepted[np.uint64(layout.accepted_at[lane] + stance[q])]
            weights[lane] = layout.weights[lane, level[q]]
            flags[lane] = layout.flags[lane, level[q]]
            total += weights[lane]
        for lane, byte in layout.chosen:
            given[lane] |= chosen[person, byte]
        # Raised a hair, so that an even share such as 1/32 is not rounded to below its term.
        unit = WHOLE * (1 + 1e-12) / total if total > 0 else 0.0
        for lane in range(len(shares)):
            shares[lane] = np.int32(weights[lane] * unit)
        for v in range(len(layout.continued)):
            blank, own = load(layout.blank, v * LANES), load(flags, v * LANES)
            out.counted[k, v, 0] = nonzero(blank) & ~nonzero(blank & load(given, v * LANES))
            out.counted[k, v, 1] = nonzero(own & splat(own, WEIGHED))
            out.vetoes[k, v] = nonzero(own & splat(own, VETO))


@inline
def _missed(continued: np.uint64, accepted: Any, given: Any, carry: Any) -> tuple[Any, Any]:
    """Among the last lanes of questions, those with no accepted answer; and the next `carry`.

    Adding carries a hit in an earlier lane of a question up to its last.
    """
    hit = nonzero(accepted & given)
    early = hit & continued
    total = early + continued + carry
    return ~(hit | total), (early | continued & ~total) >> np.uint64(63)


@inline
def _lost(layout: Layout, judges: Profiles, i: Index, judged: Profiles, j: Index) -> Any:
    lost, carry, width = splat(judges.shares, 0), np.uint64(0), len(layout.continued) * LANES
    for v in range(len(layout.continued)):
        own, other = i * width + v * LANES, j * width + v * LANES
        missed, carry = _missed(
            layout.continued[v], load(judges.accepted, own), load(judged.given, other), carry
        )
        lost = lost + selected(missed, load(judges.shares, own))
    return lost


@inline
def _satisfaction(layout: Layout, judges: Profiles, i: Index, judged: Profiles, j: Index) -> float:
    """An upper bound: rounding down took less than 1 from each share."""
    met, width = splat(judges.shares, 0), len(layout.continued) * LANES
    for v in range(len(layout.continued)):
        met = met + selected(judged.counted[j, v, 0], load(judges.shares, i * width + v * LANES))
    return 1 - lane_sum(_lost(layout, judges, i, judged, j)) / (lane_sum(met) + width)


@inline
def _prefetch(layout: Layout, people: Profiles, k: Index) -> None:
    width = len(layout.continued) * LANES
    for at in range(k * width, (k + 1) * width, LANES):
        prefetch(people.given, at)
        prefetch(people.accepted, at)
        prefetch(people.shares, at)
        prefetch(people.shares, at + LANES // 2)
    prefetch(people.counted, 2 * k * len(layout.continued))


@inline
def _overlap(layout: Layout, rows: Profiles, i: Index, cols: Profiles, j: Index) -> np.uint64:
    overlap = 0
    for v in range(len(layout.continued)):
        weighed = rows.counted[i, v, 1] | cols.counted[j, v, 1]
        overlap += popcount(rows.counted[i, v, 0] & cols.counted[j, v, 0] & weighed)
    return np.uint64(overlap)


@hot
def sift_close(
    layout: Layout,
    goal: Goal,
    rows: Profiles,
    cols: Profiles,
    row_means: NDArray[np.float32],
    col_means: NDArray[np.float32],
    pairs: Hits,
) -> int:
    """Move to the front the pairs that may reach their thresholds, and count them.

    A threshold is given as the mean satisfaction that it takes before the penalty. A first pass
    tries the arithmetic mean with no regard to blanks, which is quicker and never lower.
    """
    row, col, least = pairs
    few = n = np.uint64(0)
    for k in range(len(row)):
        _prefetch(layout, cols, col[np.uint64(min(k + AHEAD, len(row) - 1))])
        i, j = np.uint64(row[k]), np.uint64(col[k])
        own, theirs = row_means[i], col_means[j]
        need = own if (own > theirs) == goal.both else theirs
        need += goal.penalties[_overlap(layout, rows, i, cols, j)]
        lost = lane_sum(_lost(layout, rows, i, cols, j) + _lost(layout, cols, j, rows, i))
        row[few], col[few], least[few] = i, j, need
        few += np.uint64(1 - lost / (2 * WHOLE) >= need)
    for k in range(few):
        i, j = np.uint64(row[k]), np.uint64(col[k])
        a, b = _satisfaction(layout, rows, i, cols, j), _satisfaction(layout, cols, j, rows, i)
        row[n], col[n] = i, j
        n += np.uint64((np.sqrt(a * b) if goal.geometric else (a + b) / 2) >= least[k])
    return int(n)
