"""Mandatory answers as vetoes."""

import copy

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.answers import IS_MANDATORY, Answers
from tigermatch.kernels.bits import lowest, pack, without_lowest
from tigermatch.kernels.jit import hot, inline, kernel
from tigermatch.kernels.sheet import Sheet, grade, is_wide
from tigermatch.rules.rule import Rule, strike_unless
from tigermatch.runtime.windows import gathered

SEVERAL = -1


def passes(answers: Answers) -> NDArray[np.bool_]:
    """By stance and entry, whether an answer passes a veto. Skipping a question evades none."""
    accepted = (stances.accepted() for stances in answers.stances)
    return answers.by_entry(accepted, blank=lambda options: options.all(axis=1))


class Vetoes(Rule):
    reason = "the others' Mandatory answers rule them out"

    def __init__(self, answers: Answers) -> None:
        self._sheet, self._questions = answers.sheet, answers.questions
        self._passes = passes(answers).view(np.uint8)
        self.mandatory = pack(IS_MANDATORY[answers.sheet.level])

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self.accepts(a, b) & self.accepts(b, a)

    def accepts(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Whether each of `b` breaks no veto of `a`'s."""
        out = np.empty(len(a), np.bool_)
        _accepts(self._sheet, self._passes, self.mandatory, a, b, out)
        return out

    def strike(
        self, rows: NDArray[np.int32], cols: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        strike_unless(~(self._broken(rows, cols) | self._broken(cols, rows).T), scores)

    def _broken(self, holders: NDArray[np.int32], judged: NDArray[np.int32]) -> NDArray[np.bool_]:
        """[holder, judged]: whether the one's veto refuses the other."""
        sheet, out = self._sheet, np.zeros((len(holders), len(judged)), bool)
        vetoes = np.column_stack(np.nonzero(IS_MANDATORY[sheet.level[holders]]))
        entries = sheet.entry[judged].T.copy()
        _mark_broken(sheet, self._passes, holders, vetoes, judged, entries, out)
        return out

    def among(self, people: NDArray[np.int32]) -> "Vetoes":
        vetoes = copy.copy(self)
        vetoes._sheet, vetoes.mandatory = (
            self._sheet.among(people),
            gathered(self.mandatory, people),
        )
        return vetoes

    def strictest(self, people: NDArray[np.int32]) -> list[str]:
        """For each person, the question on which their veto shuts out most of the cohort."""
        sheet, shut_out = self._sheet, np.zeros((len(people), len(self._questions)), np.int64)
        for q in range(len(self._questions)):
            holders = np.flatnonzero(IS_MANDATORY[sheet.level[people, q]])
            stances, held = np.unique(sheet.stance[people[holders], q], return_inverse=True)
            shut_out[holders, q] = 1 + _refusals(sheet, self._passes, stances, q)[held]
        return [self._questions[q].label for q in shut_out.argmax(axis=1)]

    def stages(self) -> list[Rule]:
        return [_OwnVetoes(self), self]


class _OwnVetoes(Rule):
    """Only the vetoes of `a`."""

    reason = "their Mandatory answers rule out every candidate"

    def __init__(self, vetoes: Vetoes) -> None:
        self._vetoes = vetoes

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._vetoes.accepts(a, b)

    def reasons(self, people: NDArray[np.int32]) -> list[str]:
        strictest = self._vetoes.strictest(people)
        return [f"{self.reason}, most of all that on {label}" for label in strictest]


@inline
def sole_veto(
    sheet: Sheet, passing: NDArray[np.uint8], mandatory: NDArray[np.uint64], i: int, j: int
) -> int:
    """0 if j breaks no veto of i's, q + 1 if only that on question q, and else SEVERAL."""
    found = 0
    for word in range(mandatory.shape[1]):
        questions = mandatory[i, word]
        while questions:
            q = 64 * word + lowest(questions)
            if not grade(sheet, passing, sheet.stance[i, q], j, q):
                if found:
                    return SEVERAL
                found = q + 1
            questions = without_lowest(questions)
    return found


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
        out[k] = sole_veto(sheet, passing, mandatory, a[k], b[k]) == 0


@hot
def _mark_broken(
    sheet: Sheet,
    passing: NDArray[np.uint8],
    holders: NDArray[np.int32],
    vetoes: NDArray[np.intp],
    judged: NDArray[np.int32],
    entries: NDArray[np.uint16],
    out: NDArray[np.bool_],
) -> None:
    """Each of `vetoes` is a place among `holders` and a question. `entries` are by question."""
    for veto in range(len(vetoes)):
        place, q = vetoes[veto, 0], vetoes[veto, 1]
        line, stance, answers = out[place], sheet.stance[holders[place], q], entries[q]
        if is_wide(sheet, q):
            for k in range(len(line)):
                line[k] |= not grade(sheet, passing, stance, judged[k], q)
        else:
            for k in range(len(line)):
                line[k] |= not passing[np.uint64(stance + answers[k])]


@kernel
def _refusals(
    sheet: Sheet, passing: NDArray[np.uint8], stances: NDArray[np.int32], q: int
) -> NDArray[np.int64]:
    """How many people's answers to a question each stance refuses."""
    counts = np.zeros(len(stances), np.int64)
    for k, stance in enumerate(stances):
        for person in range(len(sheet.entry)):
            counts[k] += not grade(sheet, passing, stance, person, q)
    return counts
