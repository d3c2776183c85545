"""Who takes part, apart from any evidence about them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import Faults, InputError, quoted, row_list

T = TypeVar("T")
_MOST_WRONG_CELLS = 1000  # so many faults mean the wrong column, so reading stops


@dataclass(frozen=True)
class Column:
    """A column of a user's table: its distinct cells as text, and which of them each row holds."""

    source: str
    name: str
    cells: list[str]
    codes: NDArray[np.integer]
    row_numbers: NDArray[np.int64]  # as a spreadsheet shows them

    def parse(self, read: Callable[[str], T]) -> list[T]:
        """Read each distinct cell once. `read` raises ValueError with the fault and its mend."""
        values, wrong = self.try_parse(read, _MOST_WRONG_CELLS)
        self.refuse(wrong)
        return values

    def try_parse(
        self, read: Callable[[str], T], most_wrong: int
    ) -> tuple[list[T], dict[int, str]]:
        """The values of the readable cells, and the others' faults by code, up to `most_wrong`."""
        values, wrong = [], {}
        for code, cell in enumerate(self.cells):
            try:
                values.append(read(cell))
            except ValueError as fault:
                wrong[code] = f"{quoted(cell)} {fault}"
                if len(wrong) == most_wrong:
                    break
        return values, wrong

    def refuse(self, wrong: Mapping[int, str]) -> None:
        """Raise one error for all rows that hold these cells. `wrong` has each fault by code."""
        if not wrong:
            return
        with Faults() as faults:
            rows = np.flatnonzero(np.isin(self.codes, list(wrong)))
            codes = self.codes[rows]
            for code in pd.unique(codes).tolist():
                first, others = np.split(rows[codes == code], [1])
                also = f" The same in {row_list(self.row_numbers[others])}." * bool(len(others))
                faults.add(self.error(first[0], wrong[code] + also))
            if not len(rows):  # a cell that no row holds any more
                faults.add(self.error(0, next(iter(wrong.values()))))

    def values(self, read: Callable[[str], Any], dtype: Any) -> NDArray[Any]:
        """The value that `read` gives for each row's cell."""
        return np.array(self.parse(read), dtype).take(self.codes, axis=0)

    def blanked(self, rows: NDArray[np.bool_]) -> "Column":
        """A copy with these rows blank, without the cells that no other row holds."""
        cells = self.cells if "" in self.cells else [*self.cells, ""]
        codes = np.where(rows, cells.index(""), self.codes)
        used, codes = np.unique(codes, return_inverse=True)
        return replace(self, cells=[cells[k] for k in used.tolist()], codes=codes.astype(np.int32))

    def error(self, row: int, fault: str) -> InputError:
        place = f"row {self.row_numbers[row]}, column {quoted(self.name)}"
        return InputError(f"{self.source}, {place}: {fault}")


class Signups(NamedTuple):
    """The ids, addresses and names in every row of an export, replaced submissions included."""

    keys: list[Column]  # ids and addresses
    names: list[Column]
    person: NDArray[np.integer]  # [row]; -1 for a row that was left out, such as a test


@dataclass(frozen=True)
class People:
    """The ids and attributes of a cohort. Other code refers to a person by position in `ids`."""

    ids: pd.Index
    attributes: Mapping[str, Column] = field(default_factory=dict)
    numbered: bool = False  # whether the ids are only the numbers of the rows
    former: Mapping[str, int] = field(default_factory=dict)  # replaced submission's id: person
    signups: Signups | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def keys(self, seed: int) -> NDArray[np.uint64]:
        """A seeded hash of each id. Ties depend on these alone, never on the order of rows."""
        ids = self.ids.to_numpy(object)
        return pd.util.hash_array(ids, hash_key=f"{seed:016x}", categorize=False)


def within_cohort(pairs: NDArray[np.int32]) -> NDArray[np.int32]:
    """The pairs in which neither person is -1, an outsider."""
    return pairs[(pairs >= 0).all(axis=1)]
