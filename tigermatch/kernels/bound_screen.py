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

from tigermatch.kernels.bits import lowest, popcount, without_lowest
from tigermatch.kernels.bound_tables import FULL, WHOLE, LossTables
from tigermatch.kernels.bundles import Bundles, bundle, less_picked
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits
from tigermatch.kernels.sheet import Sheet, grade
from tigermatch.kernels.vectors import (
    LANES,
    at_most,
    excess,
    load,
    masked,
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
STRIP = 256  # columns whose bundled tables stay in the cache while all the rows pass
# In these units 1 / 8m is 2²⁹ / m. Its tangent of slope −¼ starts here, and touches at m = 0.77.
_TANGENT = int(2**14.5)
_ALL = ~np.uint64(0)


class QuestionGroups(NamedTuple):
    """Which questions each group has."""

    order: NDArray[np.int64]  # in which they are taken
    members: NDArray[np.uint64]  # [group, word]
    bundles: Bundles  # of the narrow questions
    wide: NDArray[np.int64]  # the wide questions, group by group
    first_wide: NDArray[np.int64]  # [group + 1]
    least: int  # the least overlap


class BoundPanel(NamedTuple):
    """People in whole vectors, ready to judge others and to be judged."""

    sheet: Sheet  # of these people alone
    picks: NDArray[np.uint64]  # [word, person]: where their answers lie in bundled tables
    answered: NDArray[np.uint64]  # [person, word]
    gaps: NDArray[np.uint64]  # [vector, group]: a bit for each lane with a blank in the group
    to_come: NDArray[np.uint16]  # [step, person]: their part of the most that later groups add
    bounds: LossTables
    distances: LossTables


class Envelope(NamedTuple):
    """A stand-in for a formula, in whole numbers. See `models.envelopes`."""

    unit: float  # the score that 1 stands for
    clip: np.uint16  # if above 0, it is the odds of one group's bounds, and else a sum of terms
    quadratics: NDArray[np.uint16]  # [group, power from 2 down] of the mutual acceptability
    curves: NDArray[np.uint16]  # [group, constant] of the likeness, if there are any
    cap: NDArray[np.uint16]  # of the largest term, if there is one: a share of 2¹⁶ of the total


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
def _judge(
    groups: QuestionGroups,
    group: int,
    judges: LossTables,
    vector: int,
    bundled: NDArray[np.uint16],
    judged: BoundPanel,
    start: int,
    live: np.uint64,
    out: NDArray[np.uint16],
) -> None:
    """out[t, lane]: each judge's bound on person start + t, or their likeness, for t in `live`.

    `bundled` is the table of these judges, bundled. A bound is 0 only where a veto is broken.
    """
    table, shares = judges.losses[vector], judges.shares[vector]
    picks, first = judged.picks, np.uint64(groups.bundles.first_word[group])
    end, spare = (
        first + np.uint64(groups.bundles.counts[group] >> 2),
        groups.bundles.counts[group] & 3,
    )
    whole, left = load(judges.totals[vector, group], 0), live
    while left:  # two at a time, to keep the adders busy
        s, left = lowest(left), without_lowest(left)
        t, left = lowest(left) if left else s, without_lowest(left)
        a, b, one, two = whole, whole, np.uint64(start + s), np.uint64(start + t)
        for word in range(first, end):
            a = less_picked(a, bundled, picks[word, one], 4)
            b = less_picked(b, bundled, picks[word, two], 4)
        if spare:
            a = less_picked(a, bundled, picks[end, one], spare)
            b = less_picked(b, bundled, picks[end, two], spare)
        store(out, s * LANES, a)
        store(out, t * LANES, b)
    for w in range(groups.first_wide[group], groups.first_wide[group + 1]):
        q, left = groups.wide[w], live
        while left:
            k, left = lowest(left), without_lowest(left)
            if judges.is_bound or judged.sheet.by_share[q]:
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
    So the result is fenced off from the next product, loops read their constants on each turn, and
    no factor is shared across a branch.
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


@intrinsic
def _quarter(_: Any, a: Any) -> Any:
    return a(a), lambda context, builder, _, args: builder.lshr(args[0], args[0].type([2] * LANES))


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
    """With m the mean of a and b, √ab ≤ m − (a − b)² / 8m, and 1 / 8m lies above its tangent."""
    mean, apart = mean_rounded_up(a, b), maximum(a, b) - minimum(a, b)
    factor = splat(a, _TANGENT) - _quarter(mean)
    return excess(mean, _product(_product(apart, apart), factor))


@inline
def _odds(a: Any, b: Any, clip: np.uint16, chance: Any) -> tuple[Any, Any]:
    """The second reaches the first if the product of two bounds' odds reaches those of `chance`."""
    least, slack, one = splat(a, clip), splat(a, SLACK), splat(a, 1)
    a, b = maximum(a, least) + slack, maximum(b, least) + slack
    good = _product(a, b) + one
    bad = _product(excess(splat(a, WHOLE), a), excess(splat(a, WHOLE), b))
    return maximum(_product(chance, good + bad), one), good


# Screens a tile, one square at a time.


class SquareBuffers(NamedTuple):
    alive: NDArray[np.uint64]  # [row]: a bit for each column
    forward: NDArray[np.uint16]  # [row, column], as are the rest
    backward: NDArray[np.uint16]
    alike: NDArray[np.uint16]
    total: NDArray[np.uint16]
    largest: NDArray[np.uint16]
    row_table: NDArray[np.uint16]  # [entry of a bundle, lane]
    col_tables: NDArray[np.uint16]  # [vector of a strip, bounds or distances, entry, lane]


@inline
def _make_terms(quadratic: NDArray[np.uint16], live: np.uint64, buffers: SquareBuffers) -> None:
    """Replace the forward bounds by the group's terms, but for their curve. A veto gives 0."""
    while live:
        at, live = lowest(live) * LANES, without_lowest(live)
        a, b = load(buffers.forward, at), load(buffers.backward, at)
        m = _mutual(a, b)
        term = _product(m, splat(m, quadratic[0])) + splat(m, quadratic[1])
        term = _product(m, term) + splat(m, quadratic[2])
        store(buffers.forward, at, masked(minimum(a, b), term))


@inline
def _add_group(
    envelope: Envelope,
    step: int,
    row_to_come: NDArray[np.uint16],
    col_to_come: Any,
    row_thresholds: NDArray[np.uint16],
    theirs: Any,
    both: bool,
    live: np.uint64,
    buffers: SquareBuffers,
) -> tuple[np.uint64, np.uint64]:
    """Drop the pairs that a group rules out. Returns the rows and the columns that have any."""
    rows = cols = np.uint64(0)
    while live:
        row, live = np.uint64(lowest(live)), without_lowest(live)
        at, own = np.int64(row) * LANES, splat(theirs, row_thresholds[row])
        threshold = maximum(own, theirs) if both else minimum(own, theirs)
        term = unvetoed = load(buffers.forward, at)
        if envelope.clip:
            unvetoed = minimum(term, load(buffers.backward, at))
            threshold, total = _odds(term, load(buffers.backward, at), envelope.clip, threshold)
        else:
            if len(envelope.curves):
                term = _product(term, load(buffers.alike, at))
            total = (load(buffers.total, at) if step else splat(own, 1)) + term
            store(buffers.total, at, total)
            total = total + (col_to_come + splat(own, row_to_come[row]))
            if len(envelope.cap):
                largest = maximum(load(buffers.largest, at), term) if step else term
                store(buffers.largest, at, largest)
                total = total - excess(largest, _product(total, splat(own, envelope.cap[0])))
        # No threshold is 0. LLVM would join two comparisons lane by lane, which is slow on AVX2.
        alive = buffers.alive[row] & at_most(threshold, masked(unvetoed, total))
        buffers.alive[row] = alive
        rows, cols = rows | np.uint64(alive != 0) << row, cols | alive
    return rows, cols


@hot
def survivors(
    groups: QuestionGroups,
    envelope: Envelope,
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
    n, alive, backward, alike = 0, buffers.alive, buffers.backward, buffers.alike
    for left in range(0, width, STRIP):
        strip = range(left // LANES, min(left + STRIP, len(cols.answered)) // LANES)
        for v in strip:
            bundle(groups.bundles, cols.bounds.losses[v], buffers.col_tables[v - strip.start, 0])
            if len(envelope.curves):
                room = buffers.col_tables[v - strip.start, 1]
                bundle(groups.bundles, cols.distances.losses[v], room)
        for u in range(len(rows.answered) // LANES):
            bundle(groups.bundles, rows.bounds.losses[u], buffers.row_table)
            for v in strip:
                i, j, tables = u * LANES, v * LANES, buffers.col_tables[v - strip.start]
                down = _ALL >> np.uint64(max(0, i + LANES - height))
                across = _ALL >> np.uint64(max(0, j + LANES - width))
                alive[:] = across
                ours, theirs = row_thresholds[i:], load(col_thresholds, j)
                for step, g in enumerate(groups.order):
                    _judge(groups, g, rows.bounds, u, buffers.row_table, cols, j, across, backward)
                    transpose(backward, 0, buffers.forward, 0)
                    _judge(groups, g, cols.bounds, v, tables[0], rows, i, down, backward)
                    if len(envelope.curves):
                        _judge(groups, g, cols.distances, v, tables[1], rows, i, down, alike)
                        _apply_curve(envelope.curves[g], down, alike)
                    if not envelope.clip:
                        _make_terms(envelope.quadratics[g], down, buffers)
                    own, later = rows.to_come[step, i:], load(cols.to_come[step], j)
                    down, across = _add_group(
                        envelope, step, own, later, ours, theirs, both, down, buffers
                    )
                    if not down:
                        break
                while down:
                    t, down = lowest(down), without_lowest(down)
                    least = groups.least
                    n = _add_alive(rows.answered, cols.answered, least, i + t, j, alive[t], out, n)
                    if n < 0:
                        return n
    return n


@inline
def _add_alive(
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
