"""Mandatory answers as vetoes."""

import copy
import operator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import IS_MANDATORY, Answers
from tigermatch.kernels.bits import Sets, lowest, transposed, unpacked, without_lowest
from tigermatch.kernels.jit import hot
from tigermatch.kernels.sheet import Sheet, grade
from tigermatch.runtime.executor import Executor, row_parts
from tigermatch.runtime.mapped import gathered
from tigermatch.sweep.rule import Rule

_AT_A_TIME = 4096  # people


# Checks the vetoes of many people against many others at once, on sets of 64 people to a word.


class Refusals(NamedTuple):
    """Whom the holders' vetoes refuse, as bit sets of positions among the people judged."""

    holder: NDArray[np.intp]  # [veto]: a place among the holders
    question: NDArray[np.intp]  # [veto]
    by_veto: Sets
    by_any: Sets  # for each holder, whom any veto of theirs refuses
    by_several: Sets


def refusals(
    sheet: Sheet, passing: NDArray[np.uint8], holders: NDArray[np.int32], judged: NDArray[np.int32]
) -> Refusals:
    mandatory, words = IS_MANDATORY.take(sheet.level.take(holders, 0)), -(-len(judged) // 64)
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
    for k, person in enumerate(judged):
        givers, bit = gave[:, k >> 6], np.uint64(1) << np.uint64(k & 63)
        for entry in sheet.entry[person]:
            givers[entry] |= bit
    for q in range(sheet.entry.shape[1]):
        for w in range(sheet.first_word[q], sheet.first_word[q + 1]):
            first = sheet.first_entry[q] + 1 + 64 * (w - sheet.first_word[q])
            for k, person in enumerate(judged):
                options = sheet.chosen[person, w]
                while options:
                    gave[first + lowest(options), k >> 6] |= np.uint64(1) << np.uint64(k & 63)
                    options = without_lowest(options)
    for veto in range(len(out.holder)):
        place, q, refused = out.holder[veto], out.question[veto], out.by_veto[veto]
        stance = sheet.stance[holders[place], q]
        for entry in range(sheet.first_entry[q], sheet.first_entry[q + 1]):
            if passing[stance + entry]:
                for word in range(len(refused)):
                    refused[word] |= gave[entry, word]
        by_any, by_several = out.by_any[place], out.by_several[place]
        if len(judged) % 64:  # places past the last person are not refused
            refused[-1] |= ~np.uint64(0) << np.uint64(len(judged) % 64)
        for word in range(len(refused)):
            refused[word] = ~refused[word]
            by_several[word] |= by_any[word] & refused[word]
            by_any[word] |= refused[word]


def sizes(sets: Sets) -> NDArray[np.int32]:
    return np.bitwise_count(sets).sum(axis=1, dtype=np.int32)


def passes(answers: Answers) -> NDArray[np.bool_]:
    """By stance and entry, whether an answer passes a veto. Skipping a question evades none."""
    accepted = (stances.accepted() for stances in answers.stances)
    return answers.by_entry(accepted, blank=lambda options: options.all(axis=1))


class Vetoes(Rule):
    reason = "the others' Mandatory answers rule them out"
    short_name = "Mandatory answers"
    is_vetoes = True

    def __init__(self, answers: Answers) -> None:
        self._sheet, self._questions = answers.sheet, answers.questions
        self._passes = passes(answers).view(np.uint8)
        self.mandatory = answers.sets_at(IS_MANDATORY[None])

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self.accepts(a, b) & self.accepts(b, a)

    def accepts(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Whether each of `b` breaks no veto of `a`'s."""
        out = np.empty(len(a), np.bool_)
        _accepts(self._sheet, self._passes, self.mandatory, a, b, out)
        return out

    def table(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.bool_]:
        return unpacked(self.sets(rows, cols), len(cols))

    def sets(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> Sets:
        refused = self.refusals(rows, cols).by_any
        refused |= transposed(self.refusals(cols, rows).by_any, len(rows))
        return ~refused

    def refusals(self, holders: NDArray[np.int32], judged: NDArray[np.int32]) -> Refusals:
        return refusals(self._sheet, self._passes, holders, judged)

    def among(self, people: NDArray[np.int32]) -> "Vetoes":
        vetoes = copy.copy(self)
        vetoes._sheet, vetoes.mandatory = (
            self._sheet.among(people),
            gathered(self.mandatory, people),
        )
        return vetoes

    def strictest(self, executor: Executor, people: NDArray[np.int32]) -> list[str]:
        """For each person, the question on which their veto shuts out most of the cohort."""
        questions = []
        for start in range(0, len(people), _AT_A_TIME):
            holders = people[start : start + _AT_A_TIME]
            tasks = (partial(_shut_out, holders, part) for part in row_parts(len(self.mandatory)))
            questions += (
                reduce(operator.add, executor.in_order(self, tasks)).argmax(axis=1).tolist()
            )
        return [self._questions[q].title for q in questions]

    def stages(self) -> list[Rule]:
        return [_OwnVetoes(self), self]


def _shut_out(holders: NDArray[np.int32], part: slice, vetoes: Vetoes) -> NDArray[np.int64]:
    """[holder, question]: how many of a part of the cohort each veto refuses."""
    near = vetoes.among(np.append(holders, np.arange(part.start, part.stop, dtype=np.int32)))
    own, others = np.split(np.arange(len(near.mandatory), dtype=np.int32), [len(holders)])
    counts = np.zeros((len(holders), len(vetoes._questions)), np.int64)
    for judged in np.array_split(others, 1 + len(others) // _AT_A_TIME):
        found = near.refusals(own, judged)
        counts[found.holder, found.question] += sizes(found.by_veto)
    return counts


class _OwnVetoes(Rule):
    """Only the vetoes of `a`."""

    reason = "their Mandatory answers rule out every candidate"

    def __init__(self, vetoes: Vetoes) -> None:
        self._vetoes = vetoes

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._vetoes.accepts(a, b)

    def table(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.bool_]:
        return unpacked(~self._vetoes.refusals(rows, cols).by_any, len(cols))

    def among(self, people: NDArray[np.int32]) -> Rule:
        return _OwnVetoes(self._vetoes.among(people))

    def reasons(self, executor: Executor, people: NDArray[np.int32]) -> list[str]:
        strictest = self._vetoes.strictest(executor, people)
        return [f"{self.reason}, most of all that on {title}" for title in strictest]


@hot
def _accepts(
    sheet: Sheet,
    passing: NDArray[np.uint8],
    mandatory: NDArray[np.uint64],
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    out: NDArray[np.bool_],
) -> None:
    for k in range(len(a)):
        out[k] = True
        for word in range(mandatory.shape[1]):
            questions = mandatory[a[k], word]
            while questions and out[k]:
                q = 64 * word + lowest(questions)
                out[k] = grade(sheet, passing, sheet.stance[a[k], q], b[k], q) != 0
                questions = without_lowest(questions)
