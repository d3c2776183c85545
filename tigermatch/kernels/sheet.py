"""Questionnaire answers as the kernels read them, and the look-ups that they all share.

Each possible answer to each question is an *entry*, numbered through the whole questionnaire;
a question's first entry is its blank. What a person makes of another's answer is one look-up,
`grades[stance[i, q] + entry[j, q]]`. A *stance* is one distinct way in which people accept answers
to a question, and a model fills `grades` with one run of numbers for each stance.

A multi-select with many options is *wide*: it has too many possible answers for that. Its
entries are single options, and an answer is graded by the best option in it. If the question
asks for `coverage`, a model grades it by the share of wants that are covered (`data/coverage.py`).
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from tigermatch.kernels.bits import lowest, without_lowest
from tigermatch.kernels.jit import INLINED, inline
from tigermatch.kernels.vectors import LANES, load, maximum, splat, store
from tigermatch.runtime.mapped import gathered

_BY_PERSON = 4  # the first fields of a sheet have a row for each person
_L1_BYTES = 26 * 1024  # what a table may take of a 32 kB first-level cache
# The unit in which a table of grades holds a number of wants. No grade may be above 1.
ONE_WANT = np.float32(2**-10)


class Sheet(NamedTuple):
    entry: NDArray[np.uint16]  # [person, question]; on a wide question, one of the chosen options
    stance: NDArray[np.int32]  # [person, question]
    level: NDArray[np.uint8]  # [person, question]: the column of a model's weights
    chosen: NDArray[np.uint64]  # [person, word]: the options chosen on wide questions
    first_entry: NDArray[np.int64]  # [question + 1]
    first_word: NDArray[np.int64]  # [question + 1]; a question with words is wide
    by_share: NDArray[np.bool_]  # [question]: whether a model grades it by `covered_share`

    def among(self, people: NDArray[np.int32]) -> "Sheet":
        by_person = (gathered(rows, people) for rows in self[:_BY_PERSON])
        return Sheet._make([*by_person, *self[_BY_PERSON:]])


def wide_questions(sheet: Sheet) -> NDArray[np.bool_]:
    return np.diff(sheet.first_word) > 0


def plan_steps(sheet: Sheet, groups: NDArray[np.int64], itemsize: int) -> NDArray[np.int64]:
    """Cut the questions into runs (group, first, end) whose table stays in the first-level cache.

    A wide question is a run of its own, and a question of group -1 is left out.
    """
    wide = wide_questions(sheet)
    steps: list[list[int]] = []
    for q in np.argsort(groups, kind="stable"):
        if groups[q] < 0:
            continue
        if (
            steps
            and steps[-1][0] == groups[q]
            and steps[-1][2] == q
            and not wide[q - 1 : q + 1].any()
        ):
            entries = sheet.first_entry[q + 1] - sheet.first_entry[steps[-1][1]]
            if entries * LANES * itemsize <= _L1_BYTES:
                steps[-1][2] += 1
                continue
        steps.append([groups[q], q, q + 1])
    return np.array(steps, np.int64).reshape(-1, 3)


def offsets(sheet: Sheet, people: NDArray[np.int32]) -> NDArray[np.uint32]:
    """Where these people's answers lie in a table of [entry, lane]."""
    return np.multiply(sheet.entry.take(people, axis=0), LANES, dtype=np.uint32)


@inline
def is_wide(sheet: Sheet, q: int) -> bool:
    return sheet.first_word[q + 1] > sheet.first_word[q]


def _row(table: NDArray[Any], index: int) -> Any:
    """A number from a flat table, or a vector from a table of [entry, lane]."""


@overload(_row, jit_options=INLINED, strict=False)
def _(table: Any, index: Any) -> Any:
    if table.ndim == 1:
        return lambda table, index: table[np.uint64(index)]
    return lambda table, index: load(table, index * LANES)


def _like_row(table: NDArray[Any], value: Any) -> Any:
    """The value in the form that `_row` gives."""


@overload(_like_row, jit_options=INLINED, strict=False)
def _(table: Any, value: Any) -> Any:
    if table.ndim == 1:
        return lambda table, value: np.float32(value)
    return lambda table, value: splat(table, np.float32(value))


@inline
def covered_share(sheet: Sheet, table: NDArray[Any], origin: int, person: int, q: int) -> Any:
    """The share of the judge's wants that a person offers, or else of theirs that the judge does.

    The stance accepts nothing in the one of the two that does not apply.
    """
    first, end = origin + sheet.first_entry[q] + 1, origin + sheet.first_entry[q + 1]
    mine = theirs = _like_row(table, 0)
    option, their_wants = first, 0
    for word in range(sheet.first_word[q], sheet.first_word[q + 1]):
        options = sheet.chosen[person, word]
        while options:
            at, options = option + lowest(options), without_lowest(options)
            if at < first + (end - first) // 3:
                mine = mine + _row(table, at)
            else:
                theirs, their_wants = theirs + _row(table, at), their_wants + 1
        option += 64
    mine = mine * _like_row(table, ONE_WANT) / _row(table, end - 1)
    return mine + theirs / _like_row(table, max(their_wants, 1))


@inline
def grade(sheet: Sheet, table: NDArray[Any], origin: int, person: int, q: int) -> Any:
    """What `table`, read from `origin`, makes of a person's answer to any question."""
    first = origin + sheet.entry[person, q]
    best, option = _row(table, first), origin + sheet.first_entry[q] + 1
    for word in range(sheet.first_word[q], sheet.first_word[q + 1]):
        options = sheet.chosen[person, word]
        while options:
            for _ in range(4):  # few choose more, so the processor foresees where the loop ends
                offset = (option + lowest(options) - first) * (options != 0)
                best = maximum(best, _row(table, first + offset))
                options = without_lowest(options)
        option += 64
    return best


@inline
def add_lookups(
    table: NDArray[Any],
    picks: NDArray[np.uint32],
    first: int,
    end: int,
    fresh: bool,
    sums: NDArray[Any],
) -> None:
    """The table kernel: add to sums[t, lane] the entries that t picks on a run of questions.

    `table` is [entry, lane], one lane for each of 64 people. If `fresh`, the sums start at 0.
    """
    for t in range(0, len(picks), 2):  # two at a time, to keep the adders busy
        one, two = picks[t, first:end], picks[t + 1, first:end]
        a = splat(table, 0) if fresh else load(sums, t * LANES)
        b = splat(table, 0) if fresh else load(sums, (t + 1) * LANES)
        for q in range(len(one)):
            a = a + load(table, one[q])
            b = b + load(table, two[q])
        store(sums, t * LANES, a)
        store(sums, (t + 1) * LANES, b)
