"""The `dealbreaker` rule: a yes or no that turns another question into a veto."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.people import Column, People
from tigermatch.errors import quoted
from tigermatch.rules.attributes import (
    AttributeRule,
    OneAttribute,
    few_classes,
    numbered,
    value_key,
)
from tigermatch.runtime.progress import note
from tigermatch.sweep.rule import Rule
from tigermatch.text.cells import fold, selection
from tigermatch.text.words import is_word
from tigermatch.text.yes_no import is_no, is_plain_no, is_yes


class DealbreakerSettings(OneAttribute):
    kind: Literal["dealbreaker"]
    when: str
    on: Literal["yes", "no"] = "yes"  # the answer under `when` that makes it a deal-breaker
    refuses: tuple[str, ...] = ()  # by default, every answer but one's own

    @property
    def columns(self) -> tuple[str, ...]:
        return self.attribute, self.when

    def bind(self, people: People) -> Rule:
        return Dealbreaker(self, people)


class Dealbreaker(AttributeRule):
    def __init__(self, settings: DealbreakerSettings, people: People) -> None:
        answers, when = (settings.column(people, name) for name in settings.columns)
        waives = is_no if settings.on == "yes" else is_yes
        self._minds = when.values(lambda cell: bool(cell) and not waives(cell), bool)
        barred = {}
        # Whoever minds accepts one number. A blank is 0, which nobody accepts.
        if settings.refuses:
            self._shown = _acceptable(answers, settings.refuses).astype(np.int32)
            self._accepted = np.ones_like(self._shown)
        else:
            self._shown = numbered(answers, _answer)
            self._accepted = np.where(self._shown > 0, self._shown, -1)
            barred[f"{answers.name} is blank"] = self._minds & (self._shown == 0)
        classes = few_classes(np.stack([self._shown, self._minds], axis=1))
        super().__init__(settings, classes, barred)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._accepts(a, b) & self._accepts(b, a)

    def _accepts(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return ~self._minds[a] | (self._accepted[a] == self._shown[b])


def _answer(cell: str) -> str:
    """Yes, Y and Sí are one answer."""
    if is_plain_no(cell):
        return "0"
    return "1" if is_word("yes", cell) else value_key(cell)


def _acceptable(column: Column, refuses: tuple[str, ...]) -> NDArray[np.bool_]:
    """Who gave an answer of which no part is refused."""
    known, refused = tuple(map(fold, refuses)), set(map(_answer, refuses))

    def is_refused(cell: str) -> bool:
        return not refused.isdisjoint(map(_answer, [cell, *selection(cell, known)]))

    ruled_out = column.values(is_refused, bool)
    if not ruled_out.any():
        note(
            f"{column.source}, column {quoted(column.name)}: nobody gave an answer that the "
            "dealbreaker rule `refuses`. Check that it lists them as the form words them."
        )
    return column.values(bool, bool) & ~ruled_out
