"""The screen of the models that score by lower confidence bounds.

It sums the same moments as they do, in 16 bits, with every rounding in the pair's favour. An
`Envelope`, which is cheap and never below the model's formula, then stands in for that.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.elementary import ZERO, fma
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits
from tigermatch.kernels.screen import add_alive
from tigermatch.kernels.sheet import Sheet, add_lookups, grade, is_wide
from tigermatch.kernels.vectors import (
    LANES,
    at_most,
    excess,
    high_product,
    load,
    maximum,
    mean_rounded_up,
    minimum,
    scaled,
    splat,
    store,
    transpose,
)

WHOLE = 30_000  # a person's weight on a group; the rest of 16 bits is room for rounding up
FULL = 65_535
CHORDS = 4  # straight lines that approximate a square root from below
SLACK = 4  # units that are added to a bound, for the rounding of the true one
DEGREE = 6  # of the polynomial in the distance
SIDE = 256  # people along each side of the square that is screened at one time


# Sums lower confidence bounds and distances in 16 bits.
#
# A bound is rounded up at every step. A distance may err either way, which envelopes allow for.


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
            # This run is left for the last loop, which sums in registers.
            first, end = q, groups.steps[s, 2]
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


# Applies an envelope to those sums, which gives a ceiling on each pair's score.


class Envelope(NamedTuple):
    """A stand-in for a formula, of one of three kinds. See `models.envelopes`."""

    clip: np.float32  # if above 0, the product of the odds of one group's two bounds
    curves: NDArray[np.float32]  # or [group, constant], if there are any
    weights: NDArray[np.uint16]  # or else [group]: shares of 2¹⁶, as is the cap
    cap: np.uint16


@inline
def _float(units: Any) -> np.float32:
    return np.float32(np.int32(units))


@hot
def odds(
    clip: np.float32, forward: NDArray[Any], backward: NDArray[Any], out: NDArray[Any]
) -> None:
    whole, least, slack = np.float32(WHOLE), clip * np.float32(WHOLE), np.float32(SLACK)
    for k in range(len(out)):
        a = maximum(_float(forward[k]), least) + slack
        b = maximum(_float(backward[k]), least) + slack
        out[k] = a * b / (maximum(whole - a, ZERO) * maximum(whole - b, ZERO))


@hot
def add_curved(
    c: NDArray[Any],
    forward: NDArray[Any],
    backward: NDArray[Any],
    alike: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """Add a quadratic in the sum of the two bounds times a polynomial in the likeness."""
    p2, p1, p0, scale, shift = c[0], c[1], c[2], c[5], c[6]
    q6, q5, q4, q3, q2, q1, q0 = c[7], c[8], c[9], c[10], c[11], c[12], c[13]
    low, high = splat(alike, np.uint16(c[3])), splat(alike, np.uint16(c[4]))
    for at in range(0, len(out), LANES):
        store(alike, at, minimum(maximum(load(alike, at), low), high))
        store(backward, at, load(forward, at) + load(backward, at))
    for k in range(len(out)):
        m, x = _float(backward[k]), fma(_float(alike[k]), scale, shift)
        curve = fma(fma(fma(fma(fma(fma(q6, x, q5), x, q4), x, q3), x, q2), x, q1), x, q0)
        out[k] = fma(fma(fma(p2, m, p1), m, p0), curve, out[k])


@inline
def _mutual(a: Any, b: Any) -> Any:
    """√ab ≤ (a + b) / 2 − (a − b)² / 8 where neither is above 1, and this rises with both."""
    a, b = minimum(a, splat(a, WHOLE)), minimum(b, splat(b, WHOLE))
    apart = maximum(a, b) - minimum(a, b)
    less = high_product(high_product(apart, apart), splat(a, 2**32 // (8 * WHOLE)))
    return mean_rounded_up(a, b) - less


@hot
def add_weighted(
    envelope: Envelope,
    group: int,
    forward: NDArray[Any],
    backward: NDArray[Any],
    sums: NDArray[np.uint16],
    out: NDArray[np.float32],
) -> None:
    """Add a share of the mutual acceptability to `sums`. After the last group, cap them."""
    total, largest, groups = sums[0], sums[1], len(envelope.weights)
    weight, cap = splat(sums, envelope.weights[group]), splat(sums, envelope.cap)
    for at in range(0, len(out), LANES):
        most = added = high_product(_mutual(load(forward, at), load(backward, at)), weight)
        if group:
            most, added = maximum(most, load(largest, at)), added + load(total, at)
        if group + 1 == groups:
            added = added - excess(most, high_product(added, cap))
        store(total, at, added)
        store(largest, at, most)
    if group + 1 == groups:  # each product has lost under 2 units, which the cap may double
        slack, unit = np.float32((2 * (2 * groups + SLACK + 1)) / WHOLE), np.float32(1 / WHOLE)
        for k in range(len(out)):
            out[k] = fma(_float(total[k]), unit, slack)


# Screens a tile, one square at a time.


class SquareBuffers(NamedTuple):
    forward: NDArray[np.uint16]  # [vector of columns, row × lane], as are the next two
    ceilings: NDArray[np.float32]
    bits: NDArray[np.uint32]  # of the ceilings: positive floats compare as their bits do
    sums: NDArray[np.uint16]  # [place, 2, row × lane]: bounds, then likeness or running totals


@inline
def _add_group(envelope: Envelope, group: int, v: int, pairs: int, buffers: SquareBuffers) -> None:
    """Add a group's part to the ceilings of a vector of columns, whose sums are ready."""
    forward, backward, out = buffers.forward[v], buffers.sums[0, 0], buffers.ceilings[v, :pairs]
    if envelope.clip > ZERO:
        odds(envelope.clip, forward, backward, out)
    elif len(envelope.curves):
        for k in range(0 if group else pairs):
            out[k] = ZERO
        add_curved(envelope.curves[group], forward, backward, buffers.sums[1, 0], out)
    else:
        add_weighted(envelope, group, forward, backward, buffers.sums[1 + v], out)


@hot
def survivors(
    groups: QuestionGroups,
    envelope: Envelope,
    rows: BoundPanel,
    cols: BoundPanel,
    row_thresholds: NDArray[np.uint32],
    col_thresholds: NDArray[np.uint32],
    height: int,
    width: int,
    both: bool,
    buffers: SquareBuffers,
    out: Hits,
) -> int:
    """List the pairs whose envelope reaches either person's threshold, or `both`.

    Returns their number, or -1 as soon as they outgrow `out`. It calls `judge` directly, since
    Numba would optimise that code again for a helper around it, which takes seconds.
    """
    n, bounds, alike = 0, buffers.sums[0], buffers.sums[1]
    for top in range(0, height, SIDE):
        bottom = min(top + SIDE, len(rows.people))
        for left in range(0, width, SIDE):
            right = min(left + SIDE, len(cols.people))
            first, vectors = left // LANES, (right - left) // LANES
            for group in range(len(groups.members)):
                for i in range(top, bottom, LANES):
                    judge(groups, group, rows.bounds, i // LANES, cols, left, right, bounds)
                    for v in range(vectors):
                        transpose(bounds, v * LANES * LANES, buffers.forward[v], (i - top) * LANES)
                for v in range(vectors):
                    judge(groups, group, cols.bounds, first + v, rows, top, bottom, bounds)
                    if len(envelope.curves):
                        judge(groups, group, cols.distances, first + v, rows, top, bottom, alike)
                    _add_group(envelope, group, v, (bottom - top) * LANES, buffers)
            for j in range(left, right, LANES):
                bits = buffers.bits[(j - left) // LANES]
                real = ~np.uint64(0) >> np.uint64(max(0, j + LANES - width))
                for i in range(top, min(bottom, height)):
                    own, theirs = splat(row_thresholds, row_thresholds[i]), load(col_thresholds, j)
                    threshold = maximum(own, theirs) if both else minimum(own, theirs)
                    alive = real & at_most(threshold, load(bits, (i - top) * LANES))
                    n = add_alive(rows.answered, cols.answered, groups.least, i, j, alive, out, n)
                    if n < 0:
                        return n
    return n
