"""Cuts people's weights into the terms that the baseline's screen adds up.

Weights are very uneven, so a few dozen *terms* hold most of a person's weight. A term is a power
of two, and the set of people whose answer to one question costs that much. Which set that is
depends only on the person's stance, so a term is an offset into a table of the stances' sets.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bit_planes import PLACES
from tigermatch.kernels.bits import lowest, popcount, without_lowest
from tigermatch.kernels.indices import Index
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.profiles import AHEAD, WHOLE, Layout, Profiles
from tigermatch.kernels.sheet import Sheet
from tigermatch.kernels.vectors import (
    LANES,
    at_most,
    load,
    nonzero,
    prefetch_row,
    selected,
    splat,
    store,
)


class Terms(NamedTuple):
    """Each of the first three is [person, term]. Offset 0, of the empty set, fills up the rows."""

    weighed: NDArray[np.uint32]  # the heaviest first
    vetoes: NDArray[np.uint32]  # the sets that each veto refuses
    blanks: NDArray[np.uint32]  # for some of one's own blanks, the sets that answered them
    veto_counts: NDArray[np.uint32]
    stances: NDArray[np.int64]  # for each set: (place in `Layout.accepted`, last lane)


@hot
def fill_terms(
    sheet: Sheet,
    layout: Layout,
    people: NDArray[np.int32],
    profiles: Profiles,
    schedule: NDArray[np.int64],
    left: NDArray[np.uint16],
    offsets: NDArray[np.uint32],
    known: NDArray[np.uint32],
    out: Terms,
) -> int:
    """Returns the number of stances. The `schedule` is as the `ends` of `weighted_sum`.

    `left` and `offsets` are scratch for one person. `known` and the terms start as zeros.
    """
    count, lightest = 1, splat(left, WHOLE >> 1 + np.argmax(schedule))
    only_blank = len(layout.accepted) - len(layout.blank)
    for k, person in enumerate(people):
        prefetch_row(sheet.stance, people[min(k + AHEAD, len(people) - 1)])
        stance, vetoes, blanks = sheet.stance[person], 0, 0
        for at in range(0, len(left), LANES):
            lanes = profiles.vetoes[k, at // LANES]
            store(left, at, selected(~lanes, load(profiles.shares[k], at)))
            while lanes:
                lane, lanes = np.uint64(at + lowest(lanes)), without_lowest(lanes)
                place = layout.accepted_at[lane] + stance[layout.question[lane]] + 1
                out.vetoes[k, vetoes], count = _set_of(place, lane, known, out.stances, count)
                vetoes += 1
            lanes = at_most(lightest, load(left, at))
            while lanes:
                lane, lanes = np.uint64(at + lowest(lanes)), without_lowest(lanes)
                place = layout.accepted_at[layout.first[lane]] + stance[layout.question[lane]]
                offsets[lane], count = _set_of(place, lane, known, out.stances, count)
            lanes = nonzero(load(layout.blank, at) & load(profiles.given[k], at))
            while blanks < out.blanks.shape[1] and lanes:
                lane, lanes = np.uint64(at + lowest(lanes)), without_lowest(lanes)
                place = only_blank + layout.first[lane]
                out.blanks[k, blanks], count = _set_of(place, lane, known, out.stances, count)
                blanks += 1
        _cut(left, offsets, schedule, out.weighed[k])
    return count


@inline
def _cut(
    left: NDArray[np.uint16],
    offsets: NDArray[np.uint32],
    schedule: NDArray[np.int64],
    terms: NDArray[np.uint32],
) -> None:
    """Take the terms out of the shares that are `left`, each question once before any twice.

    A share that finds no room at one weight is taken up at the next.
    """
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
    place: int, lane: Index, known: NDArray[np.uint32], stances: NDArray[np.int64], count: int
) -> tuple[int, int]:
    """The offset of a stance's set, and the new count. `known` is a cache, of a power of two."""
    slot = np.uint64(place & len(known) - 1)
    if stances[known[slot], 0] != place:
        stances[count, 0], stances[count, 1] = place, lane
        known[slot], count = count, count + 1
    return known[slot] * LANES, count


@hot
def fill_sets(
    layout: Layout, stances: NDArray[np.int64], gave: NDArray[np.uint8], sets: NDArray[np.uint8]
) -> None:
    """sets[run, stance]: those who gave no answer that the stance accepts.

    `gave` is [run, bit of a vector, vector × byte], the transpose of the profiles' `given`.
    """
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
