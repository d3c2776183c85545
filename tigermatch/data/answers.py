"""Everyone's answers to a questionnaire, as the arrays that its models read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.evidence import Evidence
from tigermatch.data.questions import ANY_ANSWER, IMPORTANCES, MANDATORY_LEVEL, Question
from tigermatch.kernels.bits import pack
from tigermatch.kernels.sheet import Sheet
from tigermatch.runtime.mapped import windows

# A level is a position in IMPORTANCES, plus PRIORITY if the person named the question's domain as
# a priority. A question left blank has level 0.
PRIORITY = len(IMPORTANCES)
IS_MANDATORY = np.arange(2 * PRIORITY) % PRIORITY == MANDATORY_LEVEL
_IN_CACHE = 4096  # people
_MOST_NARROW_OPTIONS = 6  # up to here, each combination of a multi-select's options is an entry


class Stances(NamedTuple):
    """The distinct ways in which people accept answers to one question.

    A stance is a centre, the options that are accepted in full, and a tolerance around it.
    """

    centre: NDArray[np.bool_]  # [stance, option]
    tolerance: NDArray[np.int16]  # [stance]: steps from the centre, on a scale
    holders: NDArray[np.int64]  # [stance]: how many of those who answered take it

    def distance(self) -> NDArray[np.int16]:
        """[stance, option]: steps to the nearest option of the centre."""
        steps = np.where(self.centre, 0, ANY_ANSWER).astype(np.int16)
        for order in (steps, steps[:, ::-1]):
            for k in range(1, order.shape[1]):
                np.minimum(order[:, k], order[:, k - 1] + 1, out=order[:, k])
        return steps

    def accepted(self) -> NDArray[np.bool_]:
        return self.distance() <= self.tolerance[:, None] if self.tolerance.any() else self.centre


@dataclass(frozen=True)
class Answers(Evidence):
    """Everyone's answers to the scored questions. These are sorted by domain, wide ones last."""

    kind = "answers"
    default_model = "baseline"

    questions: list[Question]
    domains: list[str]
    domain_of: NDArray[np.int64]  # [question]
    stances: list[Stances]
    sheet: Sheet

    @property
    def mixed(self) -> list[str]:
        """The questions that ask for a mix."""
        return sorted(question.label for question in self.questions if question.mix)

    def answered(self) -> NDArray[np.bool_]:
        """[person, question]."""
        answered = np.empty(self.sheet.entry.shape, bool)
        for rows in windows(self.sheet.entry):
            answered[rows] = self._is_answer(self.sheet.entry[rows])
        return answered

    def answered_sets(self) -> NDArray[np.uint64]:
        """[person, word]: the questions that each answered, as `kernels.bits.pack` gives sets."""
        return _sets(self.sheet.entry, self._is_answer)

    def sets_at(self, levels: NDArray[np.bool_]) -> NDArray[np.uint64]:
        """[person, word]: the questions on which each has one of `levels`, [question, level]."""

        def holds(level: NDArray[np.uint8]) -> NDArray[np.bool_]:
            found = np.zeros(level.shape, bool)
            for k in np.flatnonzero(levels.any(axis=0)).tolist():  # far quicker than a look-up
                found |= level == k if levels[:, k].all() else (level == k) & levels[:, k]
            return found

        return _sets(self.sheet.level, holds)

    def _is_answer(self, entry: NDArray[np.uint16]) -> NDArray[np.bool_]:
        return entry != self.sheet.first_entry[:-1].astype(np.uint16)

    def by_entry(self, by_option: Iterable[NDArray[Any]], blank: Any = None) -> NDArray[Any]:
        """Flatten a [stance, option] array for each question into the table that a sheet indexes.

        An answer of several options takes the greatest of their values. A blank takes 0, or
        `blank(values)` if that function is given.
        """
        tables = []
        for question, values in zip(self.questions, by_option, strict=True):
            table = np.zeros((len(values), entries(question)), values.dtype)
            if is_narrow(question):
                for k in range(question.size):
                    table[:, 2**k : 2 ** (k + 1)] = np.maximum(table[:, : 2**k], values[:, k, None])
            else:
                table[:, 1:] = values
            if blank:
                table[:, 0] = blank(values)
            tables.append(table.ravel())
        return np.concatenate(tables)


def _sets(values: NDArray[Any], holds: Callable[[Any], NDArray[np.bool_]]) -> NDArray[np.uint64]:
    """The questions for which a test of [person, question] `holds`, a few people at a time."""
    sets = np.empty((len(values), -(-values.shape[1] // 64)), np.uint64)
    for rows in windows(values):
        window, out = values[rows], sets[rows]
        for start in range(0, len(window), _IN_CACHE):
            out[start : start + _IN_CACHE] = pack(holds(window[start : start + _IN_CACHE]))
    return sets


def column_names(questions: Sequence[Question]) -> list[str]:
    """Every header that the questions may use."""
    return [
        name
        for question in questions
        for part in ("SELF", "ACC", "IMP", "IMP_LABEL")
        for name in question.names(part)
    ] + [question.about for question in questions if question.about]


def is_narrow(question: Question) -> bool:
    """Whether it is a multi-select with few enough options to tabulate every combination."""
    few = question.size <= _MOST_NARROW_OPTIONS
    return question.type == "multi" and few and not question.coverage


def is_wide(question: Question) -> bool:
    """Whether it is a multi-select stored as bits: one with more options, or `coverage`."""
    return question.type == "multi" and not is_narrow(question)


def entries(question: Question) -> int:
    """How many different answers the sheet tells apart for the question, a blank included."""
    return 2**question.size if is_narrow(question) else question.size + 1
