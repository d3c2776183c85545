"""The columns that nothing reads, and what they may hold."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from tigermatch.data.ids import Names
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.io.tables.parts import Part, open_parts, read_columns
from tigermatch.io.tables.sources import Source
from tigermatch.io.tables.table import Table
from tigermatch.matching.rounds.settings import Consent
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.runtime.schedulers import Inline
from tigermatch.text.cells import fold, name_key, whole_number
from tigermatch.text.genders import genders
from tigermatch.text.numbers import number
from tigermatch.text.words import bare, has_word, is_word
from tigermatch.text.yes_no import holds_yes_or_no

INFINITY = "(?i:inf(inity)?|∞)"
_FIRST_ROWS = 10_000
_FEW = 30  # distinct cells; a column of genders or of states has no more
_SAMPLE = 200  # distinct cells, or rows
_LARGEST_LIMIT = 100  # a number above it is taken for a limit only if the header says so
_MOST_WORDS = 3  # a longer header is a question, and may use `status` or `result` in passing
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
    # A column that nothing reads need not be valid text. It is then judged by its header alone.
    with suppress(InputError):
        starts = read_columns([_FirstRows(part)], wanted, part.name, Executor(Inline()))
        for k, (cells, codes) in zip(wanted, starts, strict=True):
            columns[k] = Column(part.name, header[k], cells.to_pylist(), codes, rows)
    return {k: column for k, column in columns.items() if column.name or any(column.cells)}


class _FirstRows:
    """The first rows of a part."""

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
        or may_rule_out(column)
    )


def may_rule_out(column: Column) -> bool:
    """Whether some say yes and some no, under a header about taking part or being of age."""
    hints = ("hint_taking_part", "hint_available", "hint_of_age", "consent", "opt_out")
    differ = len(set(column.cells) - {""}) > 1
    return differ and any(named_as(hint, column) for hint in hints) and holds_yes_or_no(column)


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


def check_unread(table: Table, read: Sequence[Column | None], names: Names, faults: Faults) -> None:
    """Name the columns that `solve` does not `read`, or refuse one that may matter."""
    used = [column for column in read if column]
    unread = [c for c in table.in_use() if not any(c is column for column in used)]
    for column in unread:
        if not column.name:
            if column is not table.columns.get(0):  # there pandas and R write the row's number
                _check_untitled(column, names, faults)
        elif doubt := doubt_about(column, used, names):
            place = f"{table.source}: the column {quoted(column.name)}"
            way_round = f"To match without it, give --ignore {quoted(column.name)}."
            faults.add(InputError(f"{place} {doubt} {way_round}"))
    if unread and not faults.lines:
        note_unread(table.source, unread)


def holds_numbers(column: Column) -> bool:
    """Whether most of its distinct cells, blanks aside, are numbers."""
    cells = _sample(column)
    numbers = (_is_number(cell) or bool(re.fullmatch(f"[-−+]?{INFINITY}", cell)) for cell in cells)
    return 2 * sum(numbers) > len(cells)


def is_limit(column: Column) -> bool:
    digits = any(sign.isdigit() for cell in _sample(column) for sign in cell)
    return digits and has_word("limit_title", column.name)


def is_plain_fact(column: Column) -> bool:
    """Whether its header names something that sets no limit, such as a year or a row number."""
    return has_word("fact_title", column.name) and not is_limit(column)


def is_withheld_consent(column: Column) -> bool:
    """Whether a column asks for consent or an opt-out, and someone's answer withholds it."""
    opt_out = named_as("opt_out", column)
    if not opt_out and not named_as("consent", column):
        return False
    return bool(Consent(column=column.name, opt_out=opt_out).refusing(column).any())


def doubt_about(column: Column, used: list[Column], names: Names) -> str | None:
    """Why it may be wrong to leave this column unread, with the mend. None if it is harmless."""
    if is_withheld_consent(column):
        return (
            "looks like consent that not everyone gave. In a table with a row for each person, "
            "name it with --consent if it is to take part, or with --contact-consent."
        )
    if not any(column.cells) or is_plain_fact(column):
        return None
    if is_limit(column):
        return (
            "looks like a limit, which the result would not keep. In a table with a row for each "
            "person, name it with --capacity, --minimum or, beside --group, --group-capacity."
        )
    if has_word("fate_title", column.name) and len(bare(column.name).split()) <= _MOST_WORDS:
        return "looks like an outcome, and is not read. Remove the rows that it rules out."
    if may_rule_out(column):
        return "may say who takes part, and is not read. Remove the rows that it rules out."
    if any(_head(column) == _head(other) for other in used):
        return None
    if _holds_small_numbers(column):
        return (
            "holds small whole numbers, which could be a limit, and is not read. If they are the "
            "most partners of each person, name it with --capacity."
        )
    if 2 * _people_named(column, names) > len(_sample(column)):
        return (
            "names people, so it could be a choice, a block or an earlier match, and is not read. "
            "Choices are headed `choice 1` and on; leave a blocked person off the list."
        )
    return None


def _check_untitled(column: Column, names: Names, faults: Faults) -> None:
    """Under no header, a remark is harmless, but a number or a name has slipped out of place."""
    if not (holds_numbers(column) or _people_named(column, names)):
        return
    mend = "stands under no header. Put a cell that holds a comma in quotation marks, or remove it."
    cells = enumerate(column.cells[:_SAMPLE])
    with faults.collecting():
        column.refuse({code: f"{quoted(cell)} {mend}" for code, cell in cells if cell})


def _holds_small_numbers(column: Column) -> bool:
    if len(column.cells) > _SAMPLE or not holds_numbers(column):
        return False
    numbers = (whole_number(cell) for cell in column.cells if _is_number(cell))
    return all(n is not None and 0 <= n <= _LARGEST_LIMIT for n in numbers)


def _people_named(column: Column, names: Names) -> int:
    return int(np.count_nonzero(names.places(_sample(column)) >= 0))


def _sample(column: Column) -> list[str]:
    return [cell for cell in column.cells[:_SAMPLE] if cell]


def _head(column: Column) -> list[str]:
    return [fold(column.cells[code]) for code in column.codes[:_SAMPLE].tolist()]


def _is_number(cell: str) -> bool:
    try:
        number(cell.replace(".", "").replace(",", ""))  # which mark is decimal does not matter here
    except ValueError:
        return False
    return any(map(str.isdigit, cell))
