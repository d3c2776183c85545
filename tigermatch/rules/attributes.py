"""What the `[[rule]]` tables share: a column of the export, and how its cells are read."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.people import Column, People
from tigermatch.settings import Settings
from tigermatch.sweep.pool import joint_classes
from tigermatch.sweep.rule import Rule
from tigermatch.text.cells import fold, whole_number
from tigermatch.text.genders import genders
from tigermatch.text.words import is_word

_FEW_CLASSES = 256
_CODE = re.compile("[A-Z]{2,5}")
Barred = dict[str, NDArray[np.bool_]]


class ColumnSettings(Settings):
    """A `[[rule]]` or a `[[group_rule]]` table."""

    kind: str
    skip: tuple[str, ...] = ()  # cells that count as blank

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    def column(self, people: People, name: str) -> Column:
        """The column, with a blank for each cell that is skipped, or that withholds the answer."""
        column, skipped = people.attributes[name], set(map(fold, self.skip))
        blanks = withheld(column.cells)
        cells = ["" if cell in blanks or fold(cell) in skipped else cell for cell in column.cells]
        return replace(column, cells=cells)


class RuleSettings(ColumnSettings):
    @abstractmethod
    def bind(self, people: People) -> Rule: ...


class OneAttribute(RuleSettings):
    attribute: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.attribute,)


class AttributeRule(Rule):
    """A rule on columns of the export. It is given its `classes` and `barred` ready made."""

    def __init__(
        self, settings: RuleSettings, classes: NDArray[np.integer] | None, barred: Barred
    ) -> None:
        self.reason = f"the {settings.kind} rule on {settings.columns[0]} rules out everyone"
        self._classes, self._barred = classes, barred

    def table(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.bool_]:
        alike = rows if self._classes is None else self._classes[rows]
        _, first, own = np.unique(alike, return_index=True, return_inverse=True)
        return self.allows(rows[first, None], cols[None, :])[own]

    def classes(self) -> NDArray[np.integer] | None:
        return self._classes

    def barred(self) -> Barred:
        return self._barred


def withheld(answers: Collection[str]) -> set[str]:
    """Answers such as "Prefer not to say". Beside codes such as EU and APAC, NA is a real one."""
    found = {text for text in answers if text[:1].isalpha() and is_word("withheld", text)}
    codes = filter(_CODE.fullmatch, set(answers) - found) if "NA" in found else ()
    if any(not (genders(fold(c)) or is_word("yes", c) or is_word("no", c)) for c in codes):
        found.remove("NA")
    return found


def value_key(cell: str) -> str:
    """The form in which two people's answers are compared."""
    number = whole_number(cell)
    return fold(cell) if number is None else str(number)


def blank(column: Column) -> Barred:
    return {f"{column.name} is blank": column.values(lambda cell: not cell, bool)}


def numbered(column: Column, key: Callable[[str], str]) -> NDArray[np.int32]:
    """A number from 1 for each distinct key, in their order; 0 for a blank."""
    keys = column.parse(key)
    numbers = {name: k for k, name in enumerate(sorted({"", *keys}))}
    return column.by_row(np.array([numbers[name] for name in keys], np.int32))


def few_classes(values: NDArray[Any]) -> NDArray[np.integer] | None:
    """A number for each distinct row of [person, value], unless there are too many to help."""
    classes: NDArray[np.integer] = np.zeros(len(values), np.int8)
    for part in values.T:
        classes = joint_classes(classes, np.unique(part, return_inverse=True)[1])
        if classes.max(initial=0) >= _FEW_CLASSES:
            return None
    return classes
