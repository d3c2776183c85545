"""The baseline's screen, which rules out nearly all pairs before they are scored.

Each person loses a share of their whole weight on each answer that they do not accept, and only a
pair whose two losses add up to little can reach a threshold. Shares are rounded down, so no such
pair is dropped.

1. Weights are very uneven, so a few dozen *terms* hold most of a person's weight. A term is a
   power of two, and the set of people who cost that much on one question. A bit-sliced sum of the
   terms bounds someone's loss on 512 others at once. It is added to the transposed sums of those
   others, and compared with what the thresholds allow. Pairs that break a veto go here too.
2. The few pairs that are left get a close bound from all questions, which lie side by side in the
   lanes of a vector.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bit_planes import (
    AT_ONCE,
    MEMBERS,
    PLACES,
    PLANES,
    begin_transposing,
    below,
    finish_transposing,
    plus,
    store_planes,
    weighted_sum,
)
from tigermatch.kernels.bits import lowest, popcount, without_lowest
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits
from tigermatch.kernels.sheet import Sheet
from tigermatch.kernels.vectors import (
    LANES,
    at_most,
    lane_sum,
    load,
    prefetch,
    prefetch_row,
    selected,
    splat,
    store,
)

WHOLE = 1 << 15  # someone's whole weight, so that two losses add up in 16 bits
VETOES_AT_ONCE = 4
SUM_BYTES = (PLANES + 1) * LANES  # the planes of a sum, and last the set that breaks a veto
_WORDS = MEMBERS // 64
_FEW, _MANY = (
    600,
    2400,
)  # pairs of a square: more terms cost about as much as closely bounding these
_MARGIN = 0.01  # of a score: far above its rounding, so the screen drops nothing that could tie
_AHEAD = 8  # pairs or people, for prefetching


class Layout(NamedTuple):
    """The questionnaire in lanes of a byte, with a bit for each option and then one for a blank.

    A question takes as many lanes as it needs, and its weight stands in the last of them.
    """

    question: NDArray[np.uint32]  # [lane]
    first: NDArray[np.uint32]  # [lane]: the first lane of its question
    weights: NDArray[np.float32]  # [lane, level]
    vetoes: NDArray[np.bool_]  # [level]
    given: NDArray[np.uint8]  # a lane's bits of an answer are given[given_at[lane] + entry]
    given_at: NDArray[np.int64]
    chosen: NDArray[np.int64]  # (lane, byte of `Sheet.chosen`) for the options of wide questions
    # A lane's acceptable bits are accepted[accepted_at[lane] + stance]. The bits that pass a veto
    # lie as many places further on as the question has lanes.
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


class Panel(NamedTuple):
    """People who are ready to judge others and to be judged, in runs of 512."""

    profiles: Profiles
    gave: NDArray[np.uint8]  # [run, bit of a vector, vector × byte]: the set who gave each answer
    terms: NDArray[np.uint32]  # [person, term]: offsets into a table of the sets of `stances`
    vetoes: NDArray[np.uint32]  # [person, veto]: likewise
    veto_counts: NDArray[np.uint32]
    stances: NDArray[np.int64]  # (place in `Layout.accepted`, last lane); the first is nobody's


class Limits(NamedTuple):
    """What the thresholds of a panel's people ask of a pair."""

    mean: NDArray[np.float32]  # the least mean satisfaction, before the penalty is added to it
    rough: NDArray[np.uint8]  # the two sums of terms must add up to less than this
    planes: NDArray[np.uint64]  # [run, plane, word] of `rough`


class Test(NamedTuple):
    both: bool  # whether a pair must reach both thresholds, or either
    geometric: bool
    penalties: NDArray[np.float32]  # [overlap], as shares; infinite where it is too small


# Making a panel.


@hot
def fill_profiles(
    sheet: Sheet,
    chosen: NDArray[np.uint8],
    layout: Layout,
    people: NDArray[np.int32],
    weights: NDArray[np.float32],
    out: Profiles,
) -> None:
    """`chosen` is the sheet's as bytes. `weights` is scratch for one person; all start as zeros."""
    for k, person in enumerate(people):
        soon = people[min(k + _AHEAD, len(people) - 1)]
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
            total += weights[lane]
        for lane, byte in layout.chosen:
            given[lane] |= chosen[person, byte]
        unit = (WHOLE - 1) / total if total > 0 else 0.0
        for lane in range(len(shares)):
            shares[lane] = np.int32(weights[lane] * unit)
        for v in range(len(layout.continued)):
            blank, weighed = load(layout.blank, v * LANES), np.uint64(0)
            for lane in range(LANES):
                weighed |= np.uint64(weights[v * LANES + lane] > 0) << np.uint64(lane)
            out.counted[k, v, 0] = _any_bit(blank) & ~_any_bit(blank & load(given, v * LANES))
            out.counted[k, v, 1] = weighed


@inline
def _any_bit(lanes: Any) -> np.uint64:
    return ~at_most(lanes, splat(lanes, 0))


@hot
def fill_terms(
    sheet: Sheet,
    layout: Layout,
    people: NDArray[np.int32],
    schedule: NDArray[np.int64],
    left: NDArray[np.uint16],
    offsets: NDArray[np.uint32],
    known: NDArray[np.uint32],
    out: Panel,
) -> int:
    """Cut each person's shares into the terms of the `schedule`. Returns the number of stances.

    The schedule is as the `ends` of `weighted_sum`. A share that finds no room at one weight is
    taken up at the next. `left` and `offsets` are scratch for one person. `known` and the terms
    start as zeros, which stand for the empty set.
    """
    count, lightest = 1, WHOLE >> 1 + np.argmax(schedule)
    for k, person in enumerate(people):
        soon = people[min(k + _AHEAD, len(people) - 1)]
        prefetch_row(sheet.stance, soon)
        prefetch_row(sheet.level, soon)
        stance, level = sheet.stance[person], sheet.level[person]
        vetoes, end = out.vetoes[k], 0
        for at in range(0, len(left), LANES):
            store(left, at, load(out.profiles.shares[k], at))
        for lane, q in enumerate(layout.question):
            if layout.vetoes[level[q]] and not layout.continued[lane >> 6] >> (lane & 63) & 1:
                place = layout.accepted_at[lane] + stance[q] + 1
                vetoes[end], count = _set_of(place, lane, known, out.stances, count)
                left[lane], end = 0, end + 1
        out.veto_counts[k] = end
        for at in range(0, len(left), LANES):
            heavy = at_most(splat(left, lightest), load(left, at))
            while heavy:
                lane, heavy = np.uint64(at + lowest(heavy)), without_lowest(heavy)
                place = layout.accepted_at[layout.first[lane]] + stance[layout.question[lane]]
                offsets[lane], count = _set_of(place, lane, known, out.stances, count)
        _cut(left, offsets, schedule, out.terms[k])
    return count


@inline
def _cut(
    left: NDArray[np.uint16],
    offsets: NDArray[np.uint32],
    schedule: NDArray[np.int64],
    terms: NDArray[np.uint32],
) -> None:
    """Take the terms out of the shares that are `left`, each question once before any twice."""
    n = 0
    for power in range(PLACES):
        weight, end, before = splat(left, WHOLE >> power + 1), schedule[power], -1
        while before < n < end:
            before = n
            for at in range(0, len(left), LANES):
                rest = heavy = at_most(weight, load(left, at))
                for _ in range(min(popcount(heavy), end - n)):
                    terms[np.uint64(n)] = offsets[np.uint64(at + lowest(rest))]
                    n, rest = n + 1, without_lowest(rest)
                store(left, at, load(left, at) - selected(heavy ^ rest, weight))
        n = end


@inline
def _set_of(
    place: int, lane: int, known: NDArray[np.uint32], stances: NDArray[np.int64], count: int
) -> tuple[int, int]:
    """The offset of a stance's set, and the new count. `known` is a cache, of a power of two."""
    slot = np.uint64(place & len(known) - 1)
    if stances[known[slot], 0] != place:
        stances[count, 0], stances[count, 1] = place, lane
        known[slot], count = count, count + 1
    return known[slot] * LANES, count


@hot
def transpose_runs(runs: NDArray[np.uint8]) -> None:
    for square in runs:
        for first in range(0, MEMBERS, 64):
            begin_transposing(square, first)
        for first in range(64):
            finish_transposing(square, first)


# Screening a tile.


@hot
def fill_limits(scores: NDArray[np.float32], people: Profiles, test: Test, out: Limits) -> None:
    """From the scores of the thresholds."""
    for k, score in enumerate(scores):
        answered = 0
        for words in people.counted[k]:
            answered += popcount(words[0])
        out.mean[k] = (score - _MARGIN) / 100 if score > 0 else -np.inf  # no score is below 0
        spare = 2 * (1 - out.mean[k] - test.penalties[answered])
        out.rough[k] = int(min(spare * 2**PLANES, 254.0)) + 1 if spare >= 0 else 0
    for run, planes in enumerate(out.planes):
        for word in range(_WORDS):
            limits = load(out.rough, (run * _WORDS + word) * LANES)
            for plane in range(PLANES + 1):
                planes[plane, word] = _any_bit(limits & splat(limits, 1 << plane))


@hot
def fill_sets(
    layout: Layout, stances: NDArray[np.int64], gave: NDArray[np.uint8], sets: NDArray[np.uint8]
) -> None:
    """sets[run, stance]: those who gave no answer that the stance accepts."""
    nobody = splat(sets, 0)
    for run in range(len(sets)):
        store(sets[run], 0, nobody)
    for s in range(1, len(stances)):
        place, last = stances[s, 0], stances[s, 1]
        for run in range(len(sets)):
            store(sets[run], s * LANES, splat(sets, 255))
        for lane in range(layout.first[last], last + 1):
            options = np.uint64(layout.accepted[place + lane - layout.first[last]])
            while options:
                at = (lane % LANES * 8 + lowest(options)) * gave.shape[2] + lane // LANES * LANES
                for run in range(len(sets)):
                    others = load(gave[run], at) ^ splat(sets, 255)
                    store(sets[run], s * LANES, load(sets[run], s * LANES) & others)
                options = without_lowest(options)


@inline
def _judged(sets: NDArray[np.uint8], judges: Panel, schedule: Any, k: int) -> tuple[Any, Any]:
    """The planes of a person's loss on each of a run of others, and the set that they veto."""
    vetoes, vetoed, done = judges.vetoes[k], splat(sets, 0), np.uint64(0)
    while not done or done < judges.veto_counts[k]:  # nearly always once, which is foreseen
        for _ in range(VETOES_AT_ONCE):
            vetoed, done = vetoed | load(sets, vetoes[done]), done + np.uint64(1)
    return weighted_sum(sets, judges.terms[k], schedule), vetoed


@hot
def sum_columns(
    sets: NDArray[np.uint8], cols: Panel, schedule: Any, left: int, square: NDArray[np.uint8]
) -> None:
    """The losses of a run of columns on a run of rows, on their way to being transposed."""
    width = min(MEMBERS, len(cols.terms) - left)
    for j in range(MEMBERS):
        if j < width:
            planes, vetoed = _judged(sets, cols, schedule, np.uint64(left + j))
            store_planes(square, j * SUM_BYTES, (*planes, vetoed))
        else:
            store(square, j * SUM_BYTES + PLANES * LANES, splat(square, 255))
        if j % 64 == 63:
            begin_transposing(square, j - 63)


@hot
def sum_rows(
    sets: NDArray[np.uint8],
    rows: Panel,
    schedule: Any,
    top: int,
    limits: NDArray[np.uint8],
    col_limits: NDArray[np.uint64],
    constants: NDArray[np.uint8],
    both: bool,
    square: NDArray[np.uint8],
    alive: NDArray[np.uint8],
) -> None:
    """alive[row]: the columns with which its rough loss is small enough.

    `constants` has the planes of each number from 0 to 255.
    """
    height, everyone = min(MEMBERS, len(rows.terms) - top), splat(alive, 255)
    for first in range(min(64, height)):
        finish_transposing(square, first)
        for i in range(first, height, 64):
            planes, vetoed = _judged(sets, rows, schedule, np.uint64(top + i))
            lost = plus(planes, square, i * SUM_BYTES)
            own, theirs = (
                below(lost, constants, limits[top + i] * SUM_BYTES),
                below(lost, col_limits, 0),
            )
            vetoed = vetoed | load(square, i * SUM_BYTES + PLANES * LANES)
            store(alive, i * LANES, (own & theirs if both else own | theirs) & (vetoed ^ everyone))


@hot
def list_members(
    words: NDArray[np.uint64], out: NDArray[np.uint32], queue: NDArray[np.uint32]
) -> int:
    """The positions of the set bits, which it clears. It has no branch that is hard to foresee."""
    waiting, n = np.uint64(0), np.uint64(0)
    for w in range(len(words)):
        queue[waiting] = w
        waiting += np.uint64(words[w] != 0)
    while waiting:
        again = np.uint64(0)
        for w in queue[:waiting]:
            out[n], words[w], queue[again] = w * 64 + lowest(words[w]), without_lowest(words[w]), w
            n, again = n + np.uint64(1), again + np.uint64(words[w] != 0)
        waiting = again
    return np.int64(n)


@inline
def _missed(continued: np.uint64, accepted: Any, given: Any, carry: Any) -> tuple[Any, Any]:
    """Among the last lanes of questions, those with no accepted answer; and the next `carry`.

    Adding carries a hit in an earlier lane of a question up to its last.
    """
    hit = _any_bit(accepted & given)
    early = hit & continued
    total = early + continued + carry
    return ~(hit | total), (early | continued & ~total) >> np.uint64(63)


@inline
def _lost(layout: Layout, judges: Profiles, i: int, judged: Profiles, j: int) -> Any:
    lost, carry, width = splat(judges.shares, 0), np.uint64(0), len(layout.continued) * LANES
    for v in range(len(layout.continued)):
        own, other = i * width + v * LANES, j * width + v * LANES
        missed, carry = _missed(
            layout.continued[v], load(judges.accepted, own), load(judged.given, other), carry
        )
        lost = lost + selected(missed, load(judges.shares, own))
    return lost


@inline
def _satisfaction(layout: Layout, judges: Profiles, i: int, judged: Profiles, j: int) -> float:
    """An upper bound: rounding down took less than 1 from each share."""
    met, width = splat(judges.shares, 0), len(layout.continued) * LANES
    for v in range(len(layout.continued)):
        met = met + selected(judged.counted[j, v, 0], load(judges.shares, i * width + v * LANES))
    return 1 - lane_sum(_lost(layout, judges, i, judged, j)) / (lane_sum(met) + width)


@inline
def _prefetch(layout: Layout, people: Profiles, k: int) -> None:
    width = len(layout.continued) * LANES
    for at in range(k * width, (k + 1) * width, LANES):
        prefetch(people.given, at)
        prefetch(people.accepted, at)
        prefetch(people.shares, at)
        prefetch(people.shares, at + LANES // 2)


@inline
def _ends(top: int, left: int, pair: int) -> tuple[Any, Any]:
    return np.uint64(top + (pair >> 9)), np.uint64(left + (pair & MEMBERS - 1))


@inline
def _least(
    layout: Layout,
    rows: Profiles,
    cols: Profiles,
    row_limits: Limits,
    col_limits: Limits,
    test: Test,
    i: int,
    j: int,
) -> float:
    """The mean satisfaction that a pair needs; NaN if none will do."""
    overlap = 0
    for v in range(len(layout.continued)):
        weighed = rows.counted[i, v, 1] | cols.counted[j, v, 1]
        overlap += popcount(rows.counted[i, v, 0] & cols.counted[j, v, 0] & weighed)
    own, theirs = row_limits.mean[i], col_limits.mean[j]
    return (own if (own > theirs) == test.both else theirs) + test.penalties[np.uint64(overlap)]


@hot
def keep_close(
    layout: Layout,
    rows: Profiles,
    cols: Profiles,
    row_limits: Limits,
    col_limits: Limits,
    test: Test,
    top: int,
    left: int,
    pairs: NDArray[np.uint32],
    out: Hits,
    n: int,
) -> int:
    """Add to the `n` in `out` those pairs of a square that pass the close bound; -1 if too many."""
    few = np.uint64(0)
    for k in range(len(pairs)):
        _, soon = _ends(top, left, pairs[min(k + _AHEAD, len(pairs) - 1)])
        _prefetch(layout, cols, soon)
        i, j = _ends(top, left, pairs[k])
        lost = lane_sum(_lost(layout, rows, i, cols, j) + _lost(layout, cols, j, rows, i))
        least = _least(layout, rows, cols, row_limits, col_limits, test, i, j)
        pairs[few] = pairs[k]
        few += np.uint64(np.float32(1) - np.float32(lost) * np.float32(0.5 / WHOLE) >= least)
    for k in range(few):
        if n == len(out.row):
            return -1
        i, j = _ends(top, left, pairs[k])
        a, b = _satisfaction(layout, rows, i, cols, j), _satisfaction(layout, cols, j, rows, i)
        least = _least(layout, rows, cols, row_limits, col_limits, test, i, j)
        out.row[n], out.col[n] = i, j
        n += (np.sqrt(a * b) if test.geometric else (a + b) / 2) >= least
    return n


class Scratch(NamedTuple):
    row_sets: NDArray[np.uint8]  # [run of columns, stance of the rows, byte]
    col_sets: NDArray[np.uint8]  # the reverse
    constants: NDArray[np.uint8]
    schedule: NDArray[np.int64]  # the part of it that is in use
    square: NDArray[np.uint8]  # [512, SUM_BYTES]
    alive: NDArray[np.uint8]  # [512 × 64]
    words: NDArray[np.uint64]  # the same memory
    queue: NDArray[np.uint32]  # one for each word
    pairs: NDArray[np.uint32]  # one for each pair of a square


@inline
def _adapt(schedule: NDArray[np.int64], used: NDArray[np.int64], passed: int) -> None:
    """Use more of the schedule if many pairs of a square passed the sums, and less if few did."""
    step = AT_ONCE * (int(passed > _MANY) - int(passed < _FEW))
    depth = max(used[-1] + step, AT_ONCE)
    for place in range(PLACES):
        used[place] = min(schedule[place], depth)


@hot
def survivors(
    layout: Layout,
    schedule: NDArray[np.int64],
    rows: Panel,
    cols: Panel,
    row_limits: Limits,
    col_limits: Limits,
    test: Test,
    scratch: Scratch,
    out: Hits,
) -> int:
    """List the pairs that may reach their thresholds. Gives their number, or -1 if too many."""
    fill_sets(layout, rows.stances, cols.gave, scratch.row_sets)
    fill_sets(layout, cols.stances, rows.gave, scratch.col_sets)
    n, square, alive, used = 0, scratch.square, scratch.alive, scratch.schedule
    for down, col_sets in enumerate(scratch.col_sets):
        for across, row_sets in enumerate(scratch.row_sets):
            top, left, theirs = down * MEMBERS, across * MEMBERS, col_limits.planes[across]
            sum_columns(col_sets, cols, used, left, square)
            sum_rows(
                row_sets,
                rows,
                used,
                top,
                row_limits.rough,
                theirs,
                scratch.constants,
                test.both,
                square,
                alive,
            )
            words = scratch.words[: (len(rows.terms) - top) * _WORDS]
            pairs = scratch.pairs[: list_members(words, scratch.pairs, scratch.queue)]
            _adapt(schedule, used, len(pairs))
            profiles = rows.profiles, cols.profiles
            n = keep_close(
                layout, *profiles, row_limits, col_limits, test, top, left, pairs, out, n
            )
            if n < 0:
                return n
    return n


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
