"""The names in preference lists, scored pairs and matchings, found as people type them."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import quoted, suggestion
from tigermatch.intake.text import fold
from tigermatch.people import Column

_MOST_COMPARED = 20_000  # beyond this many names, looking for a near miss is too slow


def folded(names: pd.Index) -> pd.Index:
    """`fold` of each. Most names need only lower case, which is far quicker."""
    keys = pd.Series(names.astype(str)).str.lower()
    odd = keys.str.contains("[^!-~]").to_numpy(bool)
    keys[odd] = [fold(str(name)) for name in names[odd]]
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
        folded: dict[str, int] = {}
        for name, person in self.exact.items():
            key = fold(str(name))
            folded[key] = -1 if key in folded else person
        return folded

    def find(self, name: object) -> int:
        """The person's position, or -1."""
        if isinstance(name, Hashable) and (person := self.exact.get(name)) is not None:
            return person
        if not isinstance(name, str | int):
            return -1
        text = fold(str(name))
        return self._folded.get(text, self._folded.get(text.removeprefix("'"), -1))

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
