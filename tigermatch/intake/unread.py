"""The columns of a log or of a table of people that nothing reads, and what they may hold."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from tigermatch.errors import InputError, listed
from tigermatch.intake.genders import genders
from tigermatch.intake.layout import name_key
from tigermatch.intake.parts import Part, Source, open_parts, read_columns
from tigermatch.intake.words import has_word, is_word
from tigermatch.people import Column
from tigermatch.runtime.progress import note

_FIRST_ROWS = 10_000
_FEW = 30  # distinct cells; a column of genders or of states has no more
_BETWEEN_WORDS = re.compile(r"_+|(?<=[a-z])(?=[A-Z])")


def first_rows(
    source: Source, expected: Collection[str], encoding: str | None, besides: Collection[str]
) -> dict[int, Column]:
    """The start of every column `besides` some, by position. Large tables are not read twice."""
    part = open_parts(source, set(map(name_key, expected)), encoding, False)[0]
    header, known = [title.strip() for title in part.layout.header], set(map(name_key, besides))
    wanted = [k for k, title in enumerate(header) if name_key(title) not in known]
    rows = np.arange(_FIRST_ROWS, dtype=np.int64) + part.layout.skipped + 1
    columns = {k: Column(part.name, header[k], [], np.empty(0, int), rows) for k in wanted}
    with suppress(InputError):  # what is not read need not be text: its header is then all there is
        starts = read_columns([_Start(part)], wanted, part.name)
        for k, start in zip(wanted, starts, strict=True):
            cells, codes = start.in_use()
            columns[k] = Column(part.name, header[k], cells.to_pylist(), codes, rows)
    return {k: column for k, column in columns.items() if column.name or any(column.cells)}


class _Start:
    def __init__(self, part: Part) -> None:
        self._part, self.name, self.layout, self.rows = part, part.name, part.layout, 0

    def batches(self, wanted: list[int]) -> Iterator[Iterable[pa.Array]]:
        left = _FIRST_ROWS
        for batch in self._part.batches(wanted):
            yield (start := [values[:left] for values in batch])
            if not (left := left - len(start[0])):
                return


def named_as(meaning: str, column: Column) -> bool:
    """Whether a header has such a word, also as in `max_age` or `isBlocked`."""
    return has_word(meaning, _BETWEEN_WORDS.sub(" ", column.name))


def may_be_limit(column: Column) -> bool:
    """Whether a column could say who takes part, whom they may meet, or how many."""
    return (
        _share(column, lambda cell: is_word("account_closed", cell)) > 0
        or _share(column, lambda cell: is_word("sexual_orientation", cell)) > 0.5
        or named_as("hint_limit", column)
    )


def may_be_gender(column: Column) -> bool:
    """Whether a column holds someone's gender, or the one that they seek."""
    if len(column.cells) > _FEW:
        return False
    several = len({name for cell in column.cells for name in genders(cell)}) > 1
    by_cells = several and _share(column, lambda cell: bool(genders(cell))) > 0.5
    return by_cells or named_as("header_gender", column)


def _share(column: Column, test: Callable[[str], bool]) -> float:
    """Of the rows that are not blank, in a column of few distinct cells."""
    if len(column.cells) > _FEW or not any(column.cells):
        return 0.0
    return column.values(test, bool).sum() / column.values(bool, bool).sum()


def note_unread(source: str, columns: Iterable[Column]) -> None:
    if names := [column.name or "(no header)" for column in columns]:
        note(f"{source}: columns that no setting or rule reads: {listed(names, len(names))}.")
