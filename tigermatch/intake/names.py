"""Ids and names, found as people type them."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import quoted, suggestion
from tigermatch.intake.text import fold, whole_number
from tigermatch.people import Column

_MOST_COMPARED = 20_000  # beyond this many names, looking for a near miss is too slow


def folded(names: pd.Index) -> pd.Index:
    """`fold` of each. Most names need only lower case, which is far quicker."""
    keys = pd.Series(names.astype(str)).fillna("").str.lower()
    odd = keys.str.contains("[^!-~]").to_numpy(bool)
    keys[odd] = np.array([fold(str(name)) for name in names[odd]], object)
    return pd.Index(keys)


class Names:
    """Finds a name exactly, else in another case or without a spreadsheet's guard."""

    def __init__(self, ids: pd.Index) -> None:
        self.ids = ids

    @cached_property
    def exact(self) -> dict[Hashable, int]:
        return dict(zip(self.ids.tolist(), range(len(self.ids)), strict=True))

    @cached_property
    def _folded(self) -> dict[str, int]:
        """-1 where two names fold alike."""
        keys = folded(self.ids)
        people = np.where(keys.duplicated(keep=False), -1, np.arange(len(keys)))
        return dict(zip(keys.tolist(), people.tolist(), strict=True))

    def find(self, name: object) -> int:
        """The person's position, or -1."""
        if isinstance(name, Hashable) and (person := self.exact.get(name)) is not None:
            return person
        if not isinstance(name, str | int):
            return -1
        if (person := self.exact.get(str(name).removeprefix("'"))) is not None:
            return person
        text = fold(str(name))
        return self._folded.get(text, self._folded.get(text.removeprefix("'"), -1))

    def places(self, cells: list[str]) -> NDArray[np.intp]:
        """As `find`, for many."""
        found = self.ids.get_indexer(pd.Index(cells, dtype=str))
        found[found < 0] = [self.find(cells[k]) for k in np.flatnonzero(found < 0)]
        return found

    def with_outsiders(self, column: Column) -> NDArray[np.intp]:
        """The person in each row, or -1. An id that a spreadsheet has changed is refused."""
        found = self.places(column.cells)
        if (found < 0).any():
            alike = {_loosely(name): name for name in self.ids}
            for code in np.flatnonzero(found < 0).tolist():
                if meant := alike.get(_loosely(cell := column.cells[code])):
                    fault = f"{quoted(cell)} is not an id, but {quoted(meant)} is."
                    raise cell_error(column, code, f"{fault} Write it exactly.")
        return found[column.codes]

    def person(self, name: object) -> int:
        """As `find`, but a stranger is a ValueError with the fault and its mend."""
        if (person := self.find(name)) >= 0:
            return person
        hint = "Mend it, or add this person."
        if len(self.ids) <= _MOST_COMPARED:
            hint = f"{suggestion(str(name), map(str, self.exact))} Or add this person."
        raise ValueError(f"{quoted(name)} is an unknown name. {hint}")

    def in_column(self, column: Column, blanks: bool = False) -> NDArray[np.int32]:
        """The person in each row; -1 for a blank cell, if there may be `blanks`."""
        people = np.full(len(column.cells), -1, np.int32)
        for code, cell in enumerate(column.cells):
            try:
                if cell:
                    people[code] = self.person(cell)
                elif not blanks:
                    raise ValueError("the name is blank. Fill it in, or remove the row.")
            except ValueError as fault:
                raise cell_error(column, code, str(fault)) from None
        return people[column.codes]


def _loosely(name: str) -> int | str:
    """An id less what a spreadsheet may do to it, such as dropping leading zeros."""
    number = whole_number(name)
    return fold(name) if number is None else number


def names_in(*columns: Column) -> Names:
    """Everyone whom these columns mention."""
    spelt: dict[str, str] = {}
    for column in columns:
        for code, cell in enumerate(column.cells):
            if cell and spelt.setdefault(key := fold(cell), cell) != cell:
                fault = (
                    f"{quoted(cell)} is also written {quoted(spelt[key])}. Write it one way, or, "
                    "if they are two people, name everyone in a --people file."
                )
                raise cell_error(column, code, fault)
    return Names(pd.Index(list(spelt.values()), dtype=str))


def cell_error(column: Column, code: int, fault: str) -> Exception:
    """An error at the first row that holds one of a column's distinct cells."""
    return column.error(int(np.argmax(column.codes == code)), fault)
