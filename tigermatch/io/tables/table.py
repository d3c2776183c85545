"""The one table reader: CSV, a workbook, Parquet, several such files, or a table in memory."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.data.texts import as_sequence
from tigermatch.errors import InputError, listed, quoted, suggestion
from tigermatch.io.tables.coded import Coded, blanks, recoded
from tigermatch.io.tables.parts import open_parts, read_columns, stores_numbers
from tigermatch.io.tables.sources import Source, files_of, is_file_list, is_frame
from tigermatch.io.tables.typed import NumberTexts, is_numbers
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.mapped import release
from tigermatch.runtime.schedulers import Inline
from tigermatch.text.cells import fold, grid_of, name_key, plain
from tigermatch.text.numbers import TypedNumbers
from tigermatch.text.words import is_word

__all__ = ["Source", "Table", "files_of", "read_table"]
_RANGE_MARK = " .. "  # between the names of the first and the last of some adjacent columns


@dataclass(frozen=True)
class Table:
    """The header of a table, and the columns that were read, as text."""

    source: str
    header: list[str]
    columns: dict[int, Column]  # by position in the header; only those that were asked for
    rows: int
    qualtrics: bool = False
    typed: bool = False  # Parquet or a DataFrame, whose header is never a row of data
    above: Sequence[list[str]] = ()  # the rows that were taken for a title
    tool_ids: Mapping[int, str] = field(default_factory=dict)  # Qualtrics' own column ids

    @cached_property
    def names(self) -> list[str]:
        """The header as a config names it: plain, and `Name (2)` for the second of two."""
        return _names(self.header)

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for k in self.columns:
            for key in {name_key(self.header[k]), fold(self.names[k])}:
                positions[key].append(k)
        for k, name in self.tool_ids.items():
            if k in self.columns:
                positions[fold(name)] = [k]
        return dict(positions)

    def find(self, *names: str) -> Column | None:
        """The column under the first of these names that the table has, whatever its case.

        A question with a column for each option, `Question [Option]`, is found as one column.
        So are the adjacent columns `First .. Last`, each of which is headed by its option alone.
        """
        for name in names:
            alike = self._by_key.get(name_key(name), [])
            found = [k for k in alike if self.header[k] == name] or alike
            if len(found) > 1:
                raise InputError(
                    f"{self.source}: two columns are named {quoted(name)}. Rename one, or say "
                    f"which: {listed(self.names[k] for k in found)}."
                )
            if found:
                return self.columns[found[0]]
            if options := self._checkboxes.get(name_key(name)):
                return gather_checkboxes(name, options)
            if options := self._range_columns(name):
                return gather_checkboxes(name, options, plain_other=True)
        return None

    def _range_columns(self, name: str) -> dict[str, Column]:
        places = _column_range(name_key(name), self.names)
        if not all(k in self.columns for k in places):
            return {}
        options = _names([self.header[k] for k in places])
        return {option: self.columns[k] for option, k in zip(options, places, strict=True)}

    @cached_property
    def _checkboxes(self) -> dict[str, dict[str, Column]]:
        grids: dict[str, dict[str, Column]] = {}
        for k, column in self.columns.items():
            question, option = grid_of(self.names[k])
            if option:
                grids.setdefault(fold(question), {})[option] = column
        return grids

    def need(self, *names: str, purpose: str) -> Column:
        if column := self.find(*names):
            return column
        others = [name for k, name in enumerate(self.names) if k not in self.columns]
        hint = suggestion(names[0], others) if others else "Add it, or mend the config."
        raise InputError(f"{self.source}: no column {quoted(names[0])} for {purpose}. {hint}")

    def positions(self, names: Collection[str]) -> list[int]:
        """Where the columns stand that these names mean."""
        return _positions(self.header, self.tool_ids, set(map(name_key, names)))

    def in_use(self) -> list[Column]:
        """The columns that have a header or a cell."""
        return [column for column in self.columns.values() if column.name or any(column.cells)]

    def take(self, kept: NDArray[np.bool_], executor: Executor | None = None) -> "Table":
        """These rows alone, and only the cells that they hold."""
        if kept.all():
            return self
        row_numbers = next(iter(self.columns.values())).row_numbers[kept]
        columns = recoded(executor, self.columns, Coded.only, kept)
        columns = {k: replace(column, row_numbers=row_numbers) for k, column in columns.items()}
        return replace(self, columns=columns, rows=len(row_numbers))

    def release(self) -> None:
        """Give back the memory of the codes that are mapped from files."""
        release(*(column.codes for column in self.columns.values()))


def read_table(
    source: Source,
    expected: Collection[str] = (),
    *,
    everything: bool = False,
    short_rows: bool = False,
    encoding: str | None = None,
    executor: Executor | None = None,
    scores: Callable[[str], bool] = lambda title: False,
) -> Table:
    """Read the `expected` columns, or `everything`, as stripped text. Empty rows are dropped.

    With `short_rows`, a row of text may stop early, or go on in columns with blank headers.
    Otherwise both are taken for damage, unless the cells past the header are empty. The parts of a
    large table are read by the `executor`, if there is one. In a column whose title is one of
    `scores`, the same cell may stand twice.
    """
    keys = {name_key(name) for name in expected}
    ends = {end for key in keys if _RANGE_MARK in key for end in key.split(_RANGE_MARK)}
    parts = open_parts(source, keys | ends, encoding, short_rows)
    name, layout = _source_name(source, parts[0].name), parts[0].layout
    header = [title.strip() for title in layout.header]
    wanted = [*range(len(header))] if everything else _positions(header, layout.tool_ids, keys)
    scored = {k for k in wanted if scores(header[k])}
    encoded = read_columns(parts, wanted, name, executor or Executor(Inline()), scored)
    rows = len(encoded[0].codes) if encoded else 0
    row_numbers = np.arange(layout.skipped + 1, layout.skipped + 1 + rows, dtype=np.int32)
    columns = {}
    for k, (cells, codes) in zip(wanted, encoded, strict=True):
        kind = TypedNumbers if stores_numbers(parts, k) else Column
        texts = NumberTexts(cells) if is_numbers(cells) else as_sequence(cells)
        columns[k] = kind(name, header[k], texts, codes, row_numbers)
    typed = not layout.skipped
    found = layout.qualtrics, typed, layout.above, layout.tool_ids
    return Table(name, header, columns, rows, *found).take(_filled_rows(encoded, rows), executor)


def _positions(header: list[str], tool_ids: Mapping[int, str], keys: set[str]) -> list[int]:
    names = _names(header)
    also = {k for key in keys for k in _column_range(key, names)}
    also |= {k for k, tool_id in tool_ids.items() if fold(tool_id) in keys}
    return [
        k
        for k, key in enumerate(map(fold, names))
        if k in also or not keys.isdisjoint({key, name_key(header[k]), grid_of(key)[0]})
    ]


def _filled_rows(columns: list[Coded], rows: int) -> NDArray[np.bool_]:
    """Each column is read only in the rows that are still blank."""
    filled, blank = np.ones(rows, bool), None
    for cells, codes in sorted(columns, key=lambda column: len(column.cells)):
        if not (empty := blanks(cells)).any():
            return filled
        blank = np.flatnonzero(empty[codes]) if blank is None else blank[empty[codes[blank]]]
        release(cells, codes)
        if not len(blank):
            break
    filled[blank] = False
    return filled


def _source_name(source: Source, first_part: str) -> str:
    """What messages call a table."""
    if is_file_list(source):
        return f"{source[0]} and {len(source) - 1:,} more" if source[1:] else str(source[0])
    return first_part if is_frame(source) else str(source)


def _column_range(key: str, names: list[str]) -> range:
    """The positions of the columns `First .. Last`; none if the folded name is not of that kind."""
    if _RANGE_MARK in key:
        places = {fold(name): k for k, name in enumerate(names)}
        for first, start in places.items():
            if (
                key.startswith(first + _RANGE_MARK)
                and (last := key[len(first + _RANGE_MARK) :]) in places
            ):
                return range(start, places[last] + 1)
    return range(0)


def _names(header: list[str]) -> list[str]:
    counts, seen = Counter(map(name_key, header)), Counter[str]()
    names = []
    for title in header:
        seen[key := name_key(title)] += 1
        names.append(f"{plain(title)} ({seen[key]})" if key and counts[key] > 1 else plain(title))
    return names


# A multi-select that a tool wrote as one column for each option.


def gather_checkboxes(
    question: str, columns: dict[str, Column], plain_other: bool = False
) -> Column:
    """One column of JSON lists, from a column for each option. Write-ins are left out.

    With `plain_other`, an "Other" whose cells only repeat its header is an option like the rest.
    """
    held_by = {
        option: set(map(name_key, column.cells)) - {""} for option, column in columns.items()
    }
    options = [
        option
        for option, marks in held_by.items()
        if not is_word("write_in_option", option) or (plain_other and marks == {name_key(option)})
    ] or list(columns)
    ticked = []
    for option in options:
        column, marks = columns[option], held_by[option]
        if marks != {name_key(option)}:  # an option may itself be "No"
            marks = {mark for mark in marks if not is_word("no", mark)}
        if len(marks) > 1:
            raise InputError(
                f"{column.source}: {quoted(question)} is a grid. Name each of its rows, such as "
                f"{quoted(column.name)}, which holds more than ticks."
            )
        ticked.append(column.by_row(np.array([name_key(c) in marks for c in column.cells], bool)))
    held = np.stack(ticked, axis=1)
    words = np.packbits(held, axis=1)
    _, first, codes = np.unique(words.view(f"S{words.shape[1]}"), True, True)
    lists = (list(compress(options, row)) for row in held[first].tolist())
    cells = [json.dumps(chosen, ensure_ascii=False) if chosen else "" for chosen in lists]
    return replace(columns[options[0]], name=question, cells=cells, codes=codes.ravel())
