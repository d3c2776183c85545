"""Sums lower confidence bounds and distances in 16 bits, for `bound_screen`.

A bound is rounded up at every step. A distance may err either way, which envelopes allow for.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.sheet import Sheet, add_lookups, grade, is_wide
from tigermatch.kernels.vectors import (
    LANES,
    excess,
    high_product,
    load,
    minimum,
    scaled,
    splat,
    store,
)

WHOLE = 30_000  # a person's weight on a group; the rest of 16 bits is room for rounding up
FULL = 65_535
CHORDS = 4  # that stand in for a square root


class QuestionGroups(NamedTuple):
    """Which questions each group has, and the runs in which they are summed."""

    sheet: Sheet
    steps: NDArray[np.int64]  # from `plan_steps`
    first_step: NDArray[np.int64]  # [group + 1]
    members: NDArray[np.uint64]  # [group, word]: its questions
    least: int  # the least overlap


class LossTables(NamedTuple):
    """What people lose on each answer, towards a bound or a distance. A second table is variance.

    On a wide question, a bound's tables hold FULL less the loss, and a distance's hold 1 for a
    chosen option and their number for the blank.
    """

    is_bound: bool
    losses: NDArray[np.uint16]  # [vector, table, entry, lane]; a blank loses the whole share
    shares: NDArray[np.uint16]  # [vector, question, lane]
    scales: NDArray[np.uint16]  # [vector, group, (Σ shares, divisor, slopes, starts), lane]


class BoundPanel(NamedTuple):
    """People in whole vectors, ready to judge others and to be judged."""

    people: NDArray[np.int32]
    picks: NDArray[np.uint32]  # [person, question]
    answered: NDArray[np.uint64]  # [person, word]
    gaps: NDArray[np.bool_]  # [group, person]: whether they left a question blank
    bounds: LossTables
    distances: LossTables


@inline
def _radius(scales: NDArray[np.uint16], variance: Any) -> Any:
    """The least of the chords of each judge's square root, which all lie below it."""
    radius = high_product(variance, load(scales, 2 * LANES))
    for k in range(1, CHORDS):
        slope, start = load(scales, (2 + k) * LANES), load(scales, (1 + CHORDS + k) * LANES)
        radius = minimum(radius, high_product(variance, slope) + start)
    return radius


@inline
def _unlike(sheet: Sheet, table: NDArray[np.uint16], share: Any, person: int, q: int) -> Any:
    """A share times the Jaccard distance on a wide question."""
    shared, count, first = splat(table, 0), 0, sheet.first_entry[q]
    for word in range(sheet.first_word[q], sheet.first_word[q + 1]):
        options, origin = sheet.chosen[person, word], first + 1 + 64 * (word - sheet.first_word[q])
        while options:
            shared, count = shared + load(table, (origin + lowest(options)) * LANES), count + 1
            options = without_lowest(options)
    return share - scaled(share, shared, load(table, first * LANES) + splat(table, count) - shared)


@hot
def judge(
    groups: QuestionGroups,
    group: int,
    judges: LossTables,
    vector: int,
    judged: BoundPanel,
    start: int,
    stop: int,
    sums: NDArray[np.uint16],
) -> None:
    """sums[0, t × 64 + lane]: each judge's bound on person start + t, or 1 less their distance."""
    sheet, tables, shares = groups.sheet, judges.losses[vector], judges.shares[vector]
    picks, fresh = judged.picks[start:stop], True
    first = end = 0
    for s in range(groups.first_step[group], groups.first_step[group + 1]):
        q = groups.steps[s, 1]
        if not end and not is_wide(sheet, q):
            first, end = (
                q,
                groups.steps[s, 2],
            )  # for the last loop, which sums in registers
            continue
        for m in range(len(tables)):
            table, lost = tables[m], sums[m]
            if not is_wide(sheet, q):
                add_lookups(table, picks, q, groups.steps[s, 2], fresh, lost)
                continue
            for t in range(stop - start):
                if judges.is_bound:
                    loss = splat(table, FULL) - grade(sheet, table, 0, judged.people[start + t], q)
                else:
                    loss = _unlike(
                        sheet, table, load(shares, q * LANES), judged.people[start + t], q
                    )
                store(lost, t * LANES, loss if fresh else load(lost, t * LANES) + loss)
        fresh = False
    scales, members = judges.scales[vector, group], groups.members[group]
    variances, spread, gaps = tables[-1], sums[1], judged.gaps[group, start:stop]
    for t in range(stop - start):
        own = picks[t, first:end]
        loss = splat(sums, 0) if fresh else load(sums, t * LANES)
        if len(tables) == 2:
            variance = splat(sums, 0) if fresh else load(spread, t * LANES)
            for q in range(len(own)):
                loss, variance = loss + load(tables, own[q]), variance + load(variances, own[q])
            loss = loss + _radius(scales, variance)
        else:
            for q in range(len(own)):
                loss = loss + load(tables, own[q])
        kept = excess(load(scales, 0), loss)
        if gaps[t]:
            divisor = load(scales, LANES)
            for word in range(len(members)):
                blanks = members[word] & ~judged.answered[start + t, word]
                while blanks:
                    divisor = excess(divisor, load(shares, (64 * word + lowest(blanks)) * LANES))
                    blanks = without_lowest(blanks)
            kept = scaled(kept, splat(sums, WHOLE), divisor)
        store(sums, t * LANES, kept)
