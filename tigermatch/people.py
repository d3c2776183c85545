"""Who takes part, apart from any evidence about them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted

T = TypeVar("T")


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
        values = []
        for code, cell in enumerate(self.cells):
            try:
                values.append(read(cell))
            except ValueError as fault:
                row = int(np.argmax(self.codes == code))
                raise self.error(row, f"{quoted(cell)} {fault}") from None
        return values

    def values(self, read: Callable[[str], Any], dtype: Any) -> NDArray[Any]:
        """What `read` makes of each row."""
        return np.array(self.parse(read), dtype).take(self.codes, axis=0)

    def error(self, row: int, fault: str) -> InputError:
        place = f"row {self.row_numbers[row]}, column {quoted(self.name)}"
        return InputError(f"{self.source}, {place}: {fault}")


@dataclass(frozen=True)
class People:
    """Everywhere else a person is a position in `ids`."""

    ids: pd.Index
    attributes: Mapping[str, Column] = field(default_factory=dict)
    numbered: bool = False  # whether the ids are only the numbers of the rows

    def __len__(self) -> int:
        return len(self.ids)

    def keys(self, seed: int) -> NDArray[np.uint64]:
        """A seeded hash of each id. Ties depend on these alone, never on the order of rows."""
        ids = self.ids.to_numpy(object)
        return pd.util.hash_array(ids, hash_key=f"{seed:016x}", categorize=False)
