"""Looks up narrow questions two at a time, which halves the loads of a sum over them.

A *bundle* is one question or two, and its table has an entry for each combination of answers. A
person's *picks* say where their answers lie in those tables, four to a word.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.sheet import Sheet
from tigermatch.kernels.vectors import LANES, excess, load, store

MOST_ENTRIES = 2048  # of a table, bundled or not; more would take too much memory
_WIDEST = 64  # entries of a bundle of two
_PICK = 16  # a pick is its entry times this, so that an address can hold the rest of the factor


class Bundles(NamedTuple):
    questions: NDArray[np.int64]  # [bundle, 2]; one that is alone comes with -1
    firsts: NDArray[np.int64]  # [bundle, 2]: their first entries
    widths: NDArray[np.int64]  # [bundle, 2]: how many entries they have, and 0 for -1
    starts: NDArray[np.int64]  # [bundle + 1]: its own first entry
    counts: NDArray[np.int64]  # [group]: how many bundles it has
    first_word: NDArray[np.int64]  # [group + 1], of the picks
    picked: NDArray[np.int64]  # [word, 4]: bundles, repeated to fill a group's last word

    @classmethod
    def of(cls, sheet: Sheet, members: NDArray[np.bool_]) -> "Bundles":
        """From [group, question]. The widest question goes with the narrowest, and so on."""
        firsts = np.append(sheet.first_entry[:-1], 0)
        widths = np.append(np.diff(sheet.first_entry), 0)
        pairs, words, counts = list[tuple[int, int]](), [], []
        room = MOST_ENTRIES - sheet.first_entry[-1]
        for own in members:
            left, before = sorted(np.flatnonzero(own).tolist(), key=widths.item), len(pairs)
            while left:
                widest, other = left.pop(), -1
                if left and widths[widest] * widths[left[0]] <= min(_WIDEST, room):
                    other = left.pop(0)
                    room -= widths[widest] * widths[other]
                pairs.append((widest, other))
            counts.append(len(pairs) - before)
            words.append(np.resize(np.arange(before, len(pairs)), (-(-counts[-1] // 4), 4)))
        questions = np.array(pairs, np.int64).reshape(-1, 2)
        starts = np.cumsum([0, *widths[questions].clip(1).prod(axis=1)])
        by_group = np.array(counts), np.cumsum([0, *map(len, words)]), np.concatenate(words)
        return cls(questions, firsts[questions], widths[questions], starts, *by_group)

    def picks(self, sheet: Sheet) -> NDArray[np.uint64]:
        """[word, person]."""
        answers = sheet.entry.take(self.questions, axis=1) - self.firsts.astype(np.uint16)
        widths, starts = self.widths[:, 1].astype(np.uint16), self.starts[:-1].astype(np.uint16)
        entries = starts + answers[..., 0] * widths.clip(1) + answers[..., 1] * (widths > 0)
        return (_PICK * entries).take(self.picked, axis=1).view(np.uint64)[..., 0].T.copy()


@hot
def bundle(bundles: Bundles, table: NDArray[np.uint16], out: NDArray[np.uint16]) -> None:
    """From a table of [entry, lane], make that of the bundles."""
    for k in range(len(bundles.questions)):
        first, other, width = bundles.firsts[k, 0], bundles.firsts[k, 1], bundles.widths[k, 1]
        for e in range(bundles.widths[k, 0]):
            own, at = load(table, (first + e) * LANES), bundles.starts[k] + e * max(width, 1)
            store(out, at * LANES, own)  # in case it is alone
            for f in range(width):
                store(out, (at + f) * LANES, own + load(table, (other + f) * LANES))


@inline
def less_picked(kept: Any, table: NDArray[np.uint16], picks: np.uint64, count: int) -> Any:
    """Take off the entries at the first `count` picks of a word, stopping at 0."""
    for k in range(4):
        if k < count:
            pick = np.int64(picks) >> 16 * k & 0xFFFF
            kept = excess(kept, load(table, pick * (LANES // _PICK)))
    return kept
