"""Mandatory answers as vetoes."""

import copy

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.answers import IS_MANDATORY, Answers
from tigermatch.kernels.bits import lowest, pack, unpacked, without_lowest
from tigermatch.kernels.jit import hot
from tigermatch.kernels.sheet import Sheet, grade
from tigermatch.rules.refusals import Refusals, refusals, sizes, transposed
from tigermatch.rules.rule import Rule
from tigermatch.runtime.windows import gathered

_AT_A_TIME = 4096  # people


def passes(answers: Answers) -> NDArray[np.bool_]:
    """By stance and entry, whether an answer passes a veto. Skipping a question evades none."""
    accepted = (stances.accepted() for stances in answers.stances)
    return answers.by_entry(accepted, blank=lambda options: options.all(axis=1))


class Vetoes(Rule):
    reason = "the others' Mandatory answers rule them out"
    is_vetoes = True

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

    def table(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.bool_]:
        refused = self.refusals(rows, cols).by_any
        refused |= transposed(self.refusals(cols, rows).by_any, len(rows))
        return unpacked(~refused, len(cols))

    def refusals(self, holders: NDArray[np.int32], judged: NDArray[np.int32]) -> Refusals:
        return refusals(self._sheet, self._passes, holders, judged)

    def among(self, people: NDArray[np.int32]) -> "Vetoes":
        vetoes = copy.copy(self)
        vetoes._sheet, vetoes.mandatory = (
            self._sheet.among(people),
            gathered(self.mandatory, people),
        )
        return vetoes

    def strictest(self, people: NDArray[np.int32]) -> list[str]:
        """For each person, the question on which their veto shuts out most of the cohort."""
        shut_out = np.zeros((len(people), len(self._questions)), np.int64)
        everyone = np.arange(len(self.mandatory), dtype=np.int32)
        for start in range(0, len(people), _AT_A_TIME):
            holders = people[start : start + _AT_A_TIME]
            for judged in np.array_split(everyone, 1 + len(everyone) // _AT_A_TIME):
                found = self.refusals(holders, judged)
                shut_out[start + found.holder, found.question] += sizes(found.by_veto)
        return [self._questions[q].title for q in shut_out.argmax(axis=1)]

    def stages(self) -> list[Rule]:
        return [_OwnVetoes(self), self]


class _OwnVetoes(Rule):
    """Only the vetoes of `a`."""

    reason = "their Mandatory answers rule out every candidate"

    def __init__(self, vetoes: Vetoes) -> None:
        self._vetoes = vetoes

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._vetoes.accepts(a, b)

    def table(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.bool_]:
        return unpacked(~self._vetoes.refusals(rows, cols).by_any, len(cols))

    def reasons(self, people: NDArray[np.int32]) -> list[str]:
        strictest = self._vetoes.strictest(people)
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
