"""The screen of the models that score by lower confidence bounds.

It sums each bound and distance in 16 bits, and an `Envelope`, which is cheap and never below the
model's formula, stands in for that. It takes a square of 64 × 64 pairs a group of questions at a
time, the heaviest first. A pair is dropped once the groups to come could no longer lift it to its
threshold, and a person with no pair left in the square is not looked up again.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.bound_tables import FULL, WHOLE, LossTables
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits
from tigermatch.kernels.screen import add_alive
from tigermatch.kernels.sheet import Sheet, grade
from tigermatch.kernels.vectors import (
    LANES,
    at_most,
    excess,
    load,
    maximum,
    mean_rounded_up,
    minimum,
    scaled,
    splat,
    store,
    transpose,
)

SLACK = 4  # units that are added to a bound, for the rounding of the true one
DEGREE = 6  # of the polynomial in the distance
PICK = 16  # leaves a factor to an entry's place in a table that an address can hold
_SIDE = 256  # people along each side of the squares whose tables stay in the cache together
_ALL = ~np.uint64(0)


class QuestionGroups(NamedTuple):
    """Which questions each group has."""

    members: NDArray[np.uint64]  # [group, word]
    narrow: NDArray[np.int64]  # [group]: how many of them are narrow
    first_pick: NDArray[np.int64]  # [group + 1]: the words of a panel's picks that hold those
    wide: NDArray[np.int64]  # the wide questions, group by group
    first_wide: NDArray[np.int64]  # [group + 1]
    least: int  # the least overlap


class BoundPanel(NamedTuple):
    """People in whole vectors, ready to judge others and to be judged."""

    sheet: Sheet  # of these people alone
    picks: NDArray[np.uint64]  # [word, person]: their entries times PICK, four to a word
    answered: NDArray[np.uint64]  # [person, word]
    gaps: NDArray[np.uint64]  # [vector, group]: a bit for each lane with a blank in the group
    bounds: LossTables
    distances: LossTables


class Envelope(NamedTuple):
    """A stand-in for a formula, in whole numbers. See `models.envelopes`."""

    unit: float  # the score that 1 stands for
    clip: np.uint16  # if above 0, it is the odds of one group's bounds, and else a sum of terms
    quadratics: NDArray[np.uint16]  # [group, power from 2 down] of the mutual acceptability
    curves: NDArray[np.uint16]  # [group, constant] of the likeness, if there are any
    cap: NDArray[np.uint16]  # of the largest term, if there is one: a share of 2¹⁶ of the total


class Schedule(NamedTuple):
    groups: NDArray[np.int64]  # in the order in which they are taken
    to_come: NDArray[np.uint16]  # after each, the most that the others can add


# What a vector of judges makes of a vector of people.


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


@inline
def _less(kept: Any, table: NDArray[np.uint16], picks: np.uint64, count: int) -> Any:
    """Take off the losses at the first `count` picks of a word."""
    for k in range(4):
        if k < count:
            kept = excess(kept, load(table, (np.int64(picks) >> 16 * k & FULL) * (LANES // PICK)))
    return kept


@inline
def _judge(
    groups: QuestionGroups,
    group: int,
    judges: LossTables,
    vector: int,
    judged: BoundPanel,
    start: int,
    live: np.uint64,
    out: NDArray[np.uint16],
) -> None:
    """out[t, lane]: each judge's bound on person start + t, or their likeness, for t in `live`.

    A bound is 0 only where a veto is broken.
    """
    table, shares = judges.losses[vector], judges.shares[vector]
    picks, first = judged.picks, groups.first_pick[group]
    end, spare = first + (groups.narrow[group] >> 2), groups.narrow[group] & 3
    whole, left = load(judges.totals[vector, group], 0), live
    while left:  # two at a time, to keep the adders busy
        s, left = lowest(left), without_lowest(left)
        t, left = lowest(left) if left else s, without_lowest(left)
        a, b, one, two = whole, whole, np.uint64(start + s), np.uint64(start + t)
        for word in range(np.uint64(first), np.uint64(end)):
            a, b = _less(a, table, picks[word, one], 4), _less(b, table, picks[word, two], 4)
        if spare:
            a = _less(a, table, picks[np.uint64(end), one], spare)
            b = _less(b, table, picks[np.uint64(end), two], spare)
        store(out, s * LANES, a)
        store(out, t * LANES, b)
    for w in range(groups.first_wide[group], groups.first_wide[group + 1]):
        q, left = groups.wide[w], live
        while left:
            k, left = lowest(left), without_lowest(left)
            if judges.is_bound:
                loss = splat(table, FULL) - grade(judged.sheet, table, 0, start + k, q)
            else:
                loss = _unlike(judged.sheet, table, load(shares, q * LANES), start + k, q)
            store(out, k * LANES, excess(load(out, k * LANES), loss))
    members, least = groups.members[group], splat(out, 1)
    left = live & judged.gaps[start // LANES, group]
    while left:  # blanks come off the divisor
        k, left = lowest(left), without_lowest(left)
        kept, divisor = load(out, k * LANES), load(judges.totals[vector, group], LANES)
        for word in range(len(members)):
            blanks = members[word] & ~judged.answered[np.uint64(start + k), word]
            while blanks:
                divisor = excess(divisor, load(shares, (64 * word + lowest(blanks)) * LANES))
                blanks = without_lowest(blanks)
        mean = scaled(excess(kept, least), splat(out, WHOLE), divisor)
        store(out, k * LANES, mean + minimum(kept, least))


# The envelopes, on vectors.


def _high_product(extend: Any) -> Any:
    """The upper half of the bits of a × b, on lanes of 16 bits.

    LLVM makes it one instruction only if it sees both factors widened right beside the product.
    So the result is fenced off from the next product, and loops read their constants on each turn.
    """
    wide, floats = ir.VectorType(ir.IntType(32), LANES), ir.VectorType(ir.FloatType(), LANES // 2)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        product = builder.mul(*(extend(builder, factor, wide) for factor in args))
        upper = builder.trunc(builder.lshr(product, wide([16] * LANES)), args[0].type)
        fence = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(floats, [floats]),
            f"llvm.arithmetic.fence.v{floats.count}f32",
        )
        return builder.bitcast(builder.call(fence, [builder.bitcast(upper, floats)]), upper.type)

    return intrinsic(lambda _, a, b: (a(a, a), build))


_product, _signed_product = _high_product(ir.IRBuilder.zext), _high_product(ir.IRBuilder.sext)


@inline
def _apply_curve(curve: NDArray[np.uint16], live: np.uint64, alike: NDArray[np.uint16]) -> None:
    """Replace likenesses by a polynomial in them. Unlike sums, differences wrap around."""
    low, high, middle, stretch, gain = curve[0], curve[1], curve[2], curve[3], curve[4]
    while live:
        at, live = lowest(live) * LANES, without_lowest(live)
        x = minimum(maximum(load(alike, at), splat(alike, low)), splat(alike, high))
        x, y = (x - splat(x, middle)) * splat(x, stretch), splat(x, curve[5])
        for k in range(DEGREE):
            y = _signed_product(y, x) - splat(x, curve[6 + k])
        store(alike, at, y * splat(x, gain))


@inline
def _mutual(a: Any, b: Any) -> Any:
    """√ab ≤ (a + b) / 2 − (a − b)² / 8 where neither is above 1, and this rises with both."""
    low, high = minimum(minimum(a, b), splat(a, WHOLE)), minimum(maximum(a, b), splat(a, WHOLE))
    apart = high - low
    less = _product(_product(apart, apart), splat(a, 2**16 // 8))
    return mean_rounded_up(low, high) - less


@inline
def _odds_reach(a: Any, b: Any, clip: np.uint16, chance: Any) -> np.uint64:
    """Where the product of two bounds' odds reaches the odds of `chance`, a share of 2¹⁶."""
    least, slack = splat(a, clip), splat(a, SLACK)
    a, b = maximum(a, least) + slack, maximum(b, least) + slack
    good = _product(a, b) + splat(a, 1)
    bad = _product(excess(splat(a, WHOLE), a), excess(splat(a, WHOLE), b))
    return at_most(_product(chance, good + bad), good)


# Screens a tile, one square at a time.


class SquareBuffers(NamedTuple):
    alive: NDArray[np.uint64]  # [row]: a bit for each column
    forward: NDArray[np.uint16]  # [row, column], as are the rest
    backward: NDArray[np.uint16]
    alike: NDArray[np.uint16]
    total: NDArray[np.uint16]
    largest: NDArray[np.uint16]


@inline
def _add_group(
    envelope: Envelope,
    schedule: Schedule,
    step: int,
    row_thresholds: NDArray[np.uint16],
    theirs: Any,
    both: bool,
    live: np.uint64,
    buffers: SquareBuffers,
) -> tuple[np.uint64, np.uint64]:
    """Drop the pairs that a group's sums rule out. Returns the rows and columns that have any."""
    rows = cols = np.uint64(0)
    quadratic, to_come = envelope.quadratics[schedule.groups[step]], schedule.to_come[step]
    while live:
        row, live = np.uint64(lowest(live)), without_lowest(live)
        at, own = np.int64(row) * LANES, splat(theirs, row_thresholds[row])
        threshold = maximum(own, theirs) if both else minimum(own, theirs)
        a, b = load(buffers.forward, at), load(buffers.backward, at)
        alive = buffers.alive[row] & at_most(splat(a, 1), minimum(a, b))
        if envelope.clip:
            alive &= _odds_reach(a, b, envelope.clip, threshold)
        else:
            m = _mutual(a, b)
            term = _product(m, splat(m, quadratic[0])) + splat(m, quadratic[1])
            term = _product(m, term) + splat(m, quadratic[2])
            if len(envelope.curves):
                term = _product(term, load(buffers.alike, at))
            total = load(buffers.total, at) + term if step else term
            store(buffers.total, at, total)
            total = total + splat(m, to_come)
            if len(envelope.cap):
                largest = maximum(load(buffers.largest, at), term) if step else term
                store(buffers.largest, at, largest)
                total = total - excess(largest, _product(total, splat(m, envelope.cap[0])))
            alive &= at_most(threshold, total)
        buffers.alive[row] = alive
        rows, cols = rows | np.uint64(alive != 0) << row, cols | alive
    return rows, cols


@hot
def survivors(
    groups: QuestionGroups,
    envelope: Envelope,
    schedule: Schedule,
    rows: BoundPanel,
    cols: BoundPanel,
    row_thresholds: NDArray[np.uint16],
    col_thresholds: NDArray[np.uint16],
    height: int,
    width: int,
    both: bool,
    buffers: SquareBuffers,
    out: Hits,
) -> int:
    """List the pairs whose envelope reaches either person's threshold, or `both`.

    Returns their number, or -1 as soon as they outgrow `out`.
    """
    n, alive, backward = 0, buffers.alive, buffers.backward
    for left in range(0, width, _SIDE):
        for i in range(0, height, LANES):
            for j in range(left, min(left + _SIDE, width), LANES):
                down = _ALL >> np.uint64(max(0, i + LANES - height))
                across = _ALL >> np.uint64(max(0, j + LANES - width))
                alive[:] = across
                ours, theirs = row_thresholds[i:], load(col_thresholds, j)
                for step, group in enumerate(schedule.groups):
                    _judge(groups, group, rows.bounds, i // LANES, cols, j, across, backward)
                    transpose(backward, 0, buffers.forward, 0)
                    _judge(groups, group, cols.bounds, j // LANES, rows, i, down, backward)
                    if len(envelope.curves):
                        alike = buffers.alike
                        _judge(groups, group, cols.distances, j // LANES, rows, i, down, alike)
                        _apply_curve(envelope.curves[group], down, alike)
                    down, across = _add_group(
                        envelope, schedule, step, ours, theirs, both, down, buffers
                    )
                    if not down:
                        break
                while down:
                    t, down = lowest(down), without_lowest(down)
                    least = groups.least
                    n = add_alive(rows.answered, cols.answered, least, i + t, j, alive[t], out, n)
                    if n < 0:
                        return n
    return n
