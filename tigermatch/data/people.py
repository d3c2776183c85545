"""Who takes part, apart from any evidence about them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.pseudonyms import Key
from tigermatch.data.texts import as_arrow
from tigermatch.errors import Faults, InputError, quoted, row_list
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.mapped import release
from tigermatch.runtime.schedulers import Inline

T = TypeVar("T")
_MOST_WRONG_CELLS = 1000  # so many faults mean the wrong column, so reading stops


class Origin(NamedTuple):
    """Where one side's part of a joined column stands."""

    source: str
    header: str


@dataclass(frozen=True)
class Column:
    """A column of a user's table: its distinct cells as text, and which of them each row holds.

    The cells and the codes may be mapped from files, so nobody may change them.

    A column that was joined from a file for each side has `origins`, by side. Each of its row
    numbers is then a record of the `side` and the `row`.
    """

    source: str
    name: str
    cells: Sequence[str]
    codes: NDArray[np.integer]
    row_numbers: NDArray[np.integer]  # as a spreadsheet shows them
    origins: Mapping[str, Origin] = field(default_factory=dict)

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
        return self.by_row(np.array(self.parse(read), dtype))

    def by_row(self, by_cell: NDArray[Any]) -> NDArray[Any]:
        """For each row, the entry of its cell."""
        found = by_cell[self.codes]
        release(self.codes)
        return found

    def error(self, row: int, fault: str) -> InputError:
        number, source, header = self.row_numbers[row], self.source, self.name
        if self.origins:
            number, (source, header) = number["row"], self.origins[number["side"]]
        return InputError(f"{source}, row {number}, column {quoted(header)}: {fault}")


class Signups(NamedTuple):
    """The ids, addresses and names in every row of an export, replaced submissions included."""

    keys: list[Column]  # ids and addresses
    names: list[Column]
    person: NDArray[np.integer]  # [row]; -1 for a row that was left out, such as a test


class TwoSides(NamedTuple):
    """How a cohort was joined from a file for each side."""

    names: tuple[str, ...]
    sources: tuple[str, ...]
    first_count: int  # the people of the first side come first
    twins: NDArray[np.int32]  # [pair, 2]: the two places of each person who is on both sides


def in_both_roles(pairs: NDArray[np.int32], sides: TwoSides | None) -> NDArray[np.int32]:
    """The pairs, and the same again for those in them who are also on the other side."""
    if not sides or not len(sides.twins):
        return pairs
    twins = pd.DataFrame(np.vstack([sides.twins, sides.twins[:, ::-1]]), columns=["a", "twin"])
    for _ in "ab":
        more = pd.DataFrame(pairs, columns=["a", "b"]).merge(twins)[["twin", "b"]]
        pairs = np.vstack([pairs, more.to_numpy(np.int32)])[:, ::-1]
    return np.ascontiguousarray(pairs[pairs[:, 0] != pairs[:, 1]])


def side_id(side: str, ids: Any) -> Any:
    """An id, or an Index of them, written with its side: `Mentor:7`."""
    return f"{side}:" + ids


@dataclass(frozen=True)
class People:
    """The ids and attributes of a cohort. Other code refers to a person by position in `ids`."""

    ids: pd.Index
    attributes: Mapping[str, Column] = field(default_factory=dict)
    numbered: bool = False  # whether the ids are only the numbers of the rows
    former: Mapping[str, int] = field(
        default_factory=dict
    )  # another id, as of a replaced row: person
    signups: Signups | None = None
    sides: TwoSides | None = None
    key: Key | None = None  # of the pseudonyms by which results name them
    hidden_ids: pd.Index | None = None  # those of the input, once `ids` are pseudonyms

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def real_ids(self) -> pd.Index:
        return self.ids if self.hidden_ids is None else self.hidden_ids

    def keys(self, seed: int, executor: Executor | None = None) -> NDArray[np.uint64]:
        """A seeded hash of each id. Ties depend on these alone, never on the order of rows."""
        ids = self.real_ids
        shared = as_arrow(ids) if getattr(ids.dtype, "storage", None) == "pyarrow" else ids, seed
        return (executor or Executor(Inline())).by_rows(shared, _hash_ids, len(self))[0]


def _hash_ids(rows: slice, shared: tuple[Any, int]) -> list[NDArray[np.uint64]]:
    ids, seed = np.asarray(shared[0][rows], object), shared[1]
    return [pd.util.hash_array(ids, hash_key=f"{seed:016x}", categorize=False)]


def within_cohort(pairs: NDArray[np.int32]) -> NDArray[np.int32]:
    """The pairs in which neither person is -1, an outsider."""
    return pairs[(pairs >= 0).all(axis=1)]
