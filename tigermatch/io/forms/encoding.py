"""Builds the `Sheet` of answers in batches of rows, from the meaning of each distinct cell.

A wish is the combination of a person's own answer and their cell of accepted answers.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.sheet import Sheet
from tigermatch.runtime.executor import Executor, row_parts

UNGIVEN = 255  # the importance level of a blank cell
_PADDING = 64  # rows that lie a power of two apart share cache sets, and are slow to transpose


class Lookup(NamedTuple):
    """Each row's code, and the value that each code stands for."""

    codes: NDArray[np.integer]
    values: NDArray[Any]

    def of(self, rows: slice) -> NDArray[Any]:
        return self.values.take(self.codes[rows], axis=0)


class AcceptedAnswers(NamedTuple):
    """The codes of a question's two columns: own answers, and accepted answers (`limit`).

    `answers` and `limits` are the numbers of distinct cells in the two.
    """

    answer: NDArray[np.integer]
    answers: int
    limit: NDArray[np.integer] | None
    limits: int

    def of(self, rows: slice) -> NDArray[np.integer]:
        """Each row's wish, as answer × `limits` + limit."""
        if self.limit is None:
            return self.answer[rows]
        kind = np.min_scalar_type(self.answers * self.limits)
        return self.answer[rows].astype(kind) * self.limits + self.limit[rows].astype(kind)

    @property
    def dense(self) -> bool:
        """Whether a table with a place for every possible wish is small enough."""
        return self.answers * self.limits <= max(self.answers, 1 << 16)

    def table(
        self, distinct: NDArray[np.int64], values: NDArray[Any]
    ) -> tuple[NDArray[np.int64] | None, NDArray[Any]]:
        """Sorted wishes with their values or, if it is small enough, the value at each wish."""
        if not self.dense:
            return distinct, values
        table = np.zeros(self.answers * self.limits, values.dtype)
        table[distinct] = values
        return None, table


class Coding(NamedTuple):
    """All that it takes to encode one question for any rows."""

    entry: Lookup
    words: Lookup | None  # the options chosen on a wide question
    answered: Lookup
    wishes: AcceptedAnswers
    distinct: NDArray[np.int64] | None  # sorted wishes; None if `stance` is indexed by wish
    stance: NDArray[np.int32]
    usual_level: int
    levels: list[Lookup]  # importance columns; a later one overrides an earlier
    domain: int


def count_wishes(
    executor: Executor, wishes: list[AcceptedAnswers], people: int
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For each question, its distinct wishes, sorted, and how many people hold each."""
    tasks = (partial(_count_part, rows) for rows in row_parts(people))
    for parts in zip(*executor.in_order(wishes, tasks, checkpoint=False), strict=True):
        found, counts = map(np.concatenate, zip(*parts, strict=True))
        distinct, which = np.unique(found, return_inverse=True)
        yield distinct, np.bincount(which, counts).astype(np.int64)


def encode(
    executor: Executor,
    codings: list[Coding],
    boosts: list[list[Lookup]],  # for each domain, what a priority adds to a level
    people: int,
    first_entry: NDArray[np.int64],
    first_word: NDArray[np.int64],
) -> Sheet:
    arrays = executor.by_rows((codings, boosts), _encode_part, people)
    return Sheet._make([*arrays, first_entry, first_word, np.zeros(len(codings), bool)])


def _count_part(
    rows: slice, wishes: list[AcceptedAnswers]
) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    found = []
    for wish in wishes:
        if wish.dense:
            counts = np.bincount(wish.of(rows))
            found.append((np.flatnonzero(counts), counts[counts > 0]))
        else:
            found.append(np.unique(wish.of(rows).astype(np.int64), return_counts=True))
    return found


def _encode_part(
    rows: slice, shared: tuple[list[Coding], list[list[Lookup]]]
) -> tuple[NDArray[Any], ...]:
    codings, boosts = shared
    people = rows.stop - rows.start
    entry, stance, level = (
        np.empty((len(codings), people + _PADDING), kind)[:, :people]
        for kind in (np.uint16, np.int32, np.uint8)
    )
    words = [np.empty((people, 0), np.uint64)]
    added = [np.max([b.of(rows) for b in each], axis=0) if each else 0 for each in boosts]
    for q, coding in enumerate(codings):
        entry[q] = coding.entry.of(rows)
        words += [coding.words.of(rows)] if coding.words else []
        wish = coding.wishes.of(rows)
        if coding.distinct is not None:
            wish = coding.distinct.searchsorted(wish.astype(np.int64))
        stance[q] = coding.stance.take(wish)
        level[q] = coding.usual_level
        for lookup in coding.levels:
            given = lookup.of(rows)
            level[q] += (given - level[q]) * (given != UNGIVEN)
        level[q] += added[coding.domain]
        level[q] *= coding.answered.of(rows)
    return entry.T.copy(), stance.T.copy(), level.T.copy(), np.hstack(words)
