"""The baseline's screen, which rules out nearly all pairs before they are scored.

Each person loses a share of their whole weight on each answer that they do not accept, and only a
pair whose two losses add up to little can reach a threshold. A bit-sliced sum of a person's
heaviest `terms` gives a lower bound on their loss with a *run* of 512 others at once. It is added
to the transposed sums of those others, and compared with what the thresholds allow. Pairs that
break a veto go at the same time. The few that are left get the close bound of `profiles`.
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
    fill_planes,
    finish_transposing,
    plus,
    store_lowest,
    weighted_sum,
)
from tigermatch.kernels.bits import lowest, popcount, without_lowest
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Hits, Side, tie
from tigermatch.kernels.profiles import Goal, Layout, Profiles, sift_close
from tigermatch.kernels.terms import Terms, fill_sets
from tigermatch.kernels.vectors import LANES, load, splat, store

VETOES_AT_ONCE = 4
NUMBER = (PLANES + 1) * LANES  # the bytes of 512 numbers of 8 bits
WORDS = MEMBERS // 64
_FEW, _MANY = 600, 2400  # pairs left in a square, whose close bounds cost about 8 more terms
MARGIN = 0.01  # of a score: far above its rounding, so the screen drops nothing that could tie
_CROWD = 8  # pairs left in a word, from which it pays to work out all of its ties
_NO_TIE = ~np.uint64(0)


class Sums(NamedTuple):
    """What goes into the sums, whose unit is 1/128 of a person's whole weight.

    Where blanks are common, the questions that a pair does not share are counted too. Each raises
    the pair's penalty, and so counts as a loss of 1 / 2 ** `blank_shift`.
    """

    schedule: NDArray[np.int64]  # the `ends` of `weighted_sum` for the weighed terms
    blank_schedule: NDArray[np.int64]  # likewise, with each blank as one unit
    blank_shift: int
    most_unshared: int
    # By the most questions that a person can share, the least penalty beyond that loss, as a share
    penalties: NDArray[np.float32]
    ceilings: NDArray[np.float32]  # likewise, the greatest score
    constants: NDArray[np.uint8]  # the planes of each number from 0 to 255


class Panel(NamedTuple):
    """People who are ready to judge others and to be judged."""

    profiles: Profiles
    terms: Terms
    gave: NDArray[np.uint8]  # for `fill_sets`
    blank_counts: NDArray[np.uint64]  # [run, plane, word], if blanks are counted
    weighed: NDArray[np.uint64]  # [vector]: the lanes that have weight for anyone


class Limits(NamedTuple):
    """What the thresholds of a panel's people ask of a pair."""

    mean: NDArray[np.float32]  # the mean satisfaction that it takes before the penalty
    loss: NDArray[np.uint8]  # the two sums must add up to less than this; in whole runs
    planes: NDArray[np.uint64]  # [run, plane, word] of `loss`
    tie: NDArray[np.uint64]  # the least tie, which is 0 unless no pair can beat the score


class Party(NamedTuple):
    """The rows or the columns of a tile."""

    panel: Panel
    limits: Limits
    keys: NDArray[np.uint64]  # in whole runs
    sets: NDArray[np.uint8]  # [run of the others, stance of these, byte]


class Scratch(NamedTuple):
    """For one square of 512 × 512 pairs."""

    used: NDArray[np.int64]  # the start of the schedule that is in use
    square: NDArray[np.uint8]  # [512, NUMBER]: a set of pairs ruled out, then planes; at first 0
    unshared: NDArray[np.uint8]  # the planes of one number, and then as many of 0
    alive: NDArray[np.uint8]  # [row × 64]: the columns that are left
    words: NDArray[np.uint64]  # the same memory
    queue: NDArray[np.uint32]  # one for each word
    pairs: Hits


@hot
def fill_limits(side: Side, people: Profiles, others: Panel, sums: Sums, out: Limits) -> None:
    for k, score in enumerate(side.thresholds.score):
        shared = 0
        for v, weighed in enumerate(others.weighed):
            shared += popcount(people.counted[k, v, 0] & (people.counted[k, v, 1] | weighed))
        out.mean[k] = (score - MARGIN) / 100 if score > 0 else -np.inf  # no score is below 0
        spare = 2 * (1 - out.mean[k] - sums.penalties[shared]) * 2**PLANES
        if score <= sums.ceilings[shared]:
            out.loss[k] = int(min(spare, 254.0)) + 1
            out.tie[k] = side.thresholds.tie[k] * np.uint64(score == sums.ceilings[shared])
        else:
            out.tie[k] = _NO_TIE
    fill_planes(out.loss, out.planes)


@inline
def _judged(party: Party, run: int, k: int, used: NDArray[np.int64]) -> tuple[Any, Any]:
    """The planes of a person's loss with each of a run of others, and the set that they veto."""
    terms, sets, person = party.panel.terms, party.sets[run], np.uint64(k)
    vetoes, vetoed, done = terms.vetoes[person], splat(sets, 0), np.uint64(0)
    while not done or done < terms.veto_counts[person]:  # nearly always once, which is foreseen
        for _ in range(VETOES_AT_ONCE):
            vetoed, done = vetoed | load(sets, vetoes[done]), done + np.uint64(1)
    return weighted_sum(sets, terms.weighed[person], used), vetoed


@inline
def _sum_columns(cols: Party, down: int, across: int, planes: int, scratch: Scratch) -> None:
    """Fill the square, and begin to transpose it. A sum that outgrows `planes` is ruled out."""
    square, left = scratch.square, across * MEMBERS
    for j in range(MEMBERS):
        out = splat(square, 255)
        if left + j < len(cols.limits.mean):
            loss, vetoed = _judged(cols, down, left + j, scratch.used)
            out = vetoed | store_lowest(square, j * NUMBER + LANES, loss, planes)
        store(square, j * NUMBER, out)
        if j % 64 == 63:
            begin_transposing(square, j - 63, 1 + planes)


@inline
def _sum_rows(
    sums: Sums, both: bool, rows: Party, cols: Party, place: Any, planes: int, scratch: Scratch
) -> None:
    """Add the rows' losses to the square's, and find the pairs that are `alive`."""
    (down, across), square, constants = place, scratch.square, sums.constants
    top, everyone = down * MEMBERS, splat(square, 255)
    height = min(MEMBERS, len(rows.limits.mean) - top)
    for first in range(min(64, height)):
        finish_transposing(square, first, 1 + planes)
        for i in range(first, height, 64):
            own, vetoed = _judged(rows, across, top + i, scratch.used)
            loss = plus(own, square, i * NUMBER + LANES)
            alive = (vetoed | load(square, i * NUMBER)) ^ everyone
            if sums.blank_schedule[-1]:
                blanks = rows.panel.terms.blanks[top + i]
                mine = weighted_sum(rows.sets[across], blanks, sums.blank_schedule)
                unshared = plus(mine, cols.panel.blank_counts[across], 0)
                alive = alive & below(unshared, constants, (sums.most_unshared + 1) * NUMBER)
                store_lowest(scratch.unshared, 0, unshared, PLANES + 1)
                # Dropping the carry only lowers the loss. So does making 255 even, which would
                # otherwise fail the limit that is to let everything pass.
                loss = plus(loss, scratch.unshared, sums.blank_shift * LANES)[:-1]
                loss = (loss[0] & below(loss, constants, 255 * NUMBER),) + loss[1:]  # noqa: RUF005
            for_row = below(loss, constants, rows.limits.loss[top + i] * NUMBER)
            for_col = below(loss, cols.limits.planes[across], 0)
            store(
                scratch.alive, i * LANES, alive & (for_row & for_col if both else for_row | for_col)
            )


@hot
def _drop_low_ties(
    both: bool, rows: Party, cols: Party, top: int, left: int, words: NDArray[np.uint64]
) -> None:
    """Where many pairs have the greatest score that there is, only their ties tell them apart."""
    for w, word in enumerate(words):
        if popcount(word) > _CROWD:
            i, j, enough = top + w // WORDS, left + w % WORDS * 64, np.uint64(0)
            key, own, keys, theirs = (
                rows.keys[i],
                rows.limits.tie[i],
                cols.keys[j:],
                cols.limits.tie[j:],
            )
            for k in range(64):
                least = max(own, theirs[k]) if both else min(own, theirs[k])
                enough |= np.uint64(tie(key, keys[k]) >= least) << np.uint64(k)
            words[w] &= enough


@hot
def _list_pairs(
    words: NDArray[np.uint64], top: int, left: int, queue: NDArray[np.uint32], out: Hits
) -> int:
    """Turn a square's bits into pairs. It has no branch that is hard to foresee."""
    waiting = n = np.uint64(0)
    for w in range(len(words)):
        queue[waiting] = w
        waiting += np.uint64(words[w] != 0)
    while waiting:
        again = np.uint64(0)
        for w in queue[:waiting]:
            out.row[n], out.col[n] = top + w // WORDS, left + w % WORDS * 64 + lowest(words[w])
            words[w], queue[again] = without_lowest(words[w]), w
            n, again = n + np.uint64(1), again + np.uint64(words[w] != 0)
        waiting = again
    return int(n)


@inline
def _adapt(schedule: NDArray[np.int64], used: NDArray[np.int64], passed: int) -> None:
    """Use more of the schedule if many pairs of a square passed the sums, and less if few did."""
    depth = max(used[-1] + AT_ONCE * (int(passed > _MANY) - int(passed < _FEW)), AT_ONCE)
    for place in range(PLACES):
        used[place] = min(schedule[place], depth)


@hot
def survivors(
    layout: Layout,
    sums: Sums,
    goal: Goal,
    rows: Party,
    cols: Party,
    planes: int,
    ties: bool,
    scratch: Scratch,
    out: Hits,
) -> int:
    """List the pairs that may reach their thresholds. Gives their number, or -1 if too many.

    Every sum that could pass fits in `planes`. `ties` says whether those are worth a look.
    """
    fill_sets(layout, rows.panel.terms.stances, cols.panel.gave, rows.sets)
    fill_sets(layout, cols.panel.terms.stances, rows.panel.gave, cols.sets)
    profiles, means = (
        (rows.panel.profiles, cols.panel.profiles),
        (rows.limits.mean, cols.limits.mean),
    )
    n, (row, col, spare) = 0, scratch.pairs
    for down in range(len(cols.sets)):
        for across in range(len(rows.sets)):
            _sum_columns(cols, down, across, planes, scratch)
            _sum_rows(sums, goal.both, rows, cols, (down, across), planes, scratch)
            top, left = down * MEMBERS, across * MEMBERS
            words = scratch.words[: (len(rows.limits.mean) - top) * WORDS]
            if ties:
                _drop_low_ties(goal.both, rows, cols, top, left, words)
            count = _list_pairs(words, top, left, scratch.queue, scratch.pairs)
            _adapt(sums.schedule, scratch.used, count)
            count = sift_close(layout, goal, *profiles, *means, Hits(row[:count], col, spare))
            if n + count > len(out.row):
                return -1
            for k in range(count):
                out.row[n + k], out.col[n + k] = row[k], col[k]
            n += count
    return n
