"""Mandatory answers as vetoes."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.answers import IS_MANDATORY, Answers
from tigermatch.kernels.bits import lowest, pack, without_lowest
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.sheet import Sheet, grade
from tigermatch.rules.rule import Rule


def passes(answers: Answers) -> NDArray[np.bool_]:
    """By stance and entry, whether an answer passes a veto. Skipping a question evades none."""
    accepted = (stances.accepted() for stances in answers.stances)
    return answers.by_entry(accepted, blank=lambda options: options.all(axis=1))


class Vetoes(Rule):
    reason = "a Mandatory answer, theirs or the other's, rules out every candidate"

    def __init__(self, answers: Answers) -> None:
        self._sheet = answers.sheet
        self._passes = passes(answers).view(np.uint8)
        self.mandatory = pack(IS_MANDATORY[answers.sheet.level])

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        out = np.empty(len(a), np.bool_)
        _unvetoed(self._sheet, self._passes, self.mandatory, a, b, out)
        return out


@inline
def _accepts(
    sheet: Sheet, passing: NDArray[np.uint8], mandatory: NDArray[np.uint64], i: int, j: int
) -> bool:
    for word in range(mandatory.shape[1]):
        questions = mandatory[i, word]
        while questions:
            q = 64 * word + lowest(questions)
            if not grade(sheet, passing, sheet.stance[i, q], j, q):
                return False
            questions = without_lowest(questions)
    return True


@hot
def _unvetoed(
    sheet: Sheet,
    passing: NDArray[np.uint8],
    mandatory: NDArray[np.uint64],
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    out: NDArray[np.bool_],
) -> None:
    for k in range(len(a)):
        i, j = a[k], b[k]
        out[k] = _accepts(sheet, passing, mandatory, i, j) and _accepts(
            sheet, passing, mandatory, j, i
        )
