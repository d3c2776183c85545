"""Fills a sheet, part by part, once the meaning of each distinct cell is known."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.kernels.sheet import Sheet
from tigermatch.runtime.engine import running_engine

UNGIVEN = 255  # in place of a level
_ROWS_A_TASK = 100_000


class Lookup(NamedTuple):
    """A column's codes, and what each stands for."""

    codes: NDArray[np.integer]
    values: NDArray[Any]

    def of(self, rows: slice) -> NDArray[Any]:
        return self.values.take(self.codes[rows], axis=0)


class Wishes(NamedTuple):
    """The columns of own answers and acceptabilities. A wish is one cell of each."""

    answer: NDArray[np.integer]
    limit: NDArray[np.integer] | None
    limits: int

    def of(self, rows: slice) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Which wish each row holds, and the distinct ones as answer × `limits` + limit."""
        codes = self.answer[rows].astype(np.int64) * self.limits
        return pd.factorize(codes if self.limit is None else codes + self.limit[rows])


class Coding(NamedTuple):
    """All that it takes to encode one question for any rows."""

    entry: Lookup
    words: Lookup | None  # the options chosen on a wide question
    wishes: Wishes
    distinct: NDArray[np.int64]  # the cohort's wishes
    stance: NDArray[np.int64]  # [distinct]
    answered: NDArray[np.bool_]  # [distinct]
    usual_level: int
    levels: list[Lookup]  # a later one overrules
    boosts: list[Lookup]


def count_wishes(
    wishes: list[Wishes], people: int
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For each question, its distinct wishes and how many people hold each."""
    tasks = (partial(_counted, rows) for rows in _parts(people))
    for parts in zip(*running_engine().in_order(wishes, tasks), strict=True):
        found, counts = map(np.concatenate, zip(*parts, strict=True))
        which, distinct = pd.factorize(found)
        yield distinct, np.bincount(which, counts).astype(np.int64)


def encode(
    codings: list[Coding],
    people: int,
    first_entry: NDArray[np.int64],
    first_word: NDArray[np.int64],
) -> Sheet:
    arrays = [np.empty((people, len(codings)), kind) for kind in (np.uint16, np.int32, np.uint8)]
    arrays.append(np.empty((people, first_word[-1]), np.uint64))
    parts = _parts(people)
    done = running_engine().in_order(codings, (partial(_encoded, rows) for rows in parts))
    for rows, part in zip(parts, done, strict=True):
        for whole, piece in zip(arrays, part, strict=True):
            whole[rows] = piece
    return Sheet._make([*arrays, first_entry, first_word])


def _parts(people: int) -> list[slice]:
    starts = range(0, people, _ROWS_A_TASK)
    return [slice(start, min(start + _ROWS_A_TASK, people)) for start in starts]


def _counted(rows: slice, wishes: list[Wishes]) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    return [(distinct, np.bincount(held)) for held, distinct in (w.of(rows) for w in wishes)]


def _encoded(rows: slice, codings: list[Coding]) -> tuple[NDArray[Any], ...]:
    shape = len(codings), rows.stop - rows.start
    entry, stance, level = (np.empty(shape, kind) for kind in (np.uint16, np.int32, np.uint8))
    words = [np.empty((shape[1], 0), np.uint64)]
    for q, coding in enumerate(codings):
        entry[q] = coding.entry.of(rows)
        words += [coding.words.of(rows)] if coding.words else []
        held, distinct = coding.wishes.of(rows)
        places = pd.Index(coding.distinct).get_indexer(pd.Index(distinct))
        stance[q] = coding.stance[places].take(held)
        level[q] = coding.usual_level
        for lookup in coding.levels:
            given = lookup.of(rows)
            np.copyto(level[q], given, where=given != UNGIVEN)
        if coding.boosts:
            level[q] += np.maximum.reduce([lookup.of(rows) for lookup in coding.boosts])
        level[q] *= coding.answered[places].take(held)
    return entry.T.copy(), stance.T.copy(), level.T.copy(), np.hstack(words)
