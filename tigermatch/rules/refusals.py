"""Whom vetoes refuse, for many against many: a set of 64 people is one word."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.answers import IS_MANDATORY
from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.jit import hot
from tigermatch.kernels.sheet import Sheet

Sets = NDArray[np.uint64]  # [row, word], as `kernels.bits.pack` makes them


class Refusals(NamedTuple):
    """The sets are of places among the judged."""

    holder: NDArray[np.intp]  # [veto]: a place among the holders
    question: NDArray[np.intp]  # [veto]
    by_veto: Sets
    by_any: Sets  # for each holder, whom any veto of theirs refuses
    by_several: Sets


def refusals(
    sheet: Sheet, passing: NDArray[np.uint8], holders: NDArray[np.int32], judged: NDArray[np.int32]
) -> Refusals:
    mandatory, words = IS_MANDATORY[sheet.level[holders]], -(-len(judged) // 64)
    holder, question = np.divmod(np.flatnonzero(mandatory), mandatory.shape[1])
    by_veto, by_any, by_several, gave = (
        np.zeros((rows, words), np.uint64)
        for rows in (len(holder), len(holders), len(holders), sheet.first_entry[-1])
    )
    found = Refusals(holder, question, by_veto, by_any, by_several)
    _refuse(sheet, passing, holders, judged, gave, found)
    return found


@hot
def _refuse(
    sheet: Sheet,
    passing: NDArray[np.uint8],
    holders: NDArray[np.int32],
    judged: NDArray[np.int32],
    gave: Sets,
    out: Refusals,
) -> None:
    """Find who `gave` each entry. A veto refuses whoever gave none that passes it."""
    for k in range(len(judged)):
        person, word, bit = judged[k], k >> 6, np.uint64(1) << np.uint64(k & 63)
        for q in range(sheet.entry.shape[1]):
            gave[sheet.entry[person, q], word] |= bit
            for w in range(sheet.first_word[q], sheet.first_word[q + 1]):
                first = sheet.first_entry[q] + 1 + 64 * (w - sheet.first_word[q])
                options = sheet.chosen[person, w]
                while options:
                    gave[first + lowest(options), word] |= bit
                    options = without_lowest(options)
    for veto in range(len(out.holder)):
        place, q, refused = out.holder[veto], out.question[veto], out.by_veto[veto]
        stance = sheet.stance[holders[place], q]
        for entry in range(sheet.first_entry[q], sheet.first_entry[q + 1]):
            if passing[stance + entry]:
                for word in range(len(refused)):
                    refused[word] |= gave[entry, word]
        for word in range(len(refused)):
            refused[word] = ~refused[word] & (
                ~np.uint64(0) >> np.uint64(max(0, 64 * (word + 1) - len(judged)))
            )
            out.by_several[place, word] |= out.by_any[place, word] & refused[word]
            out.by_any[place, word] |= refused[word]


def transposed(sets: Sets, width: int) -> Sets:
    """For each of `width` members, the set of the rows that hold it."""
    strips, words = -(-len(sets) // 64), sets.shape[1]
    squares = np.zeros((64 * strips, words), np.uint64)
    squares[: len(sets)] = sets
    for step in (32, 16, 8, 4, 2, 1):  # swap the corners of ever smaller squares
        upper, lower = squares.reshape(-1, 2, step * words).swapaxes(0, 1)
        moved = ((upper >> step) ^ lower) & np.uint64((2**64 - 1) // (2**step + 1))
        lower ^= moved
        upper ^= moved << step
    return squares.reshape(strips, 64, words).T.reshape(-1, strips)[:width].copy()


def sizes(sets: Sets) -> NDArray[np.int32]:
    return np.bitwise_count(sets).sum(axis=1, dtype=np.int32)
