"""CSV and its relatives: finds the separator and the header, then streams the rows."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from tigermatch.errors import InputError, reading
from tigermatch.intake import limits
from tigermatch.intake.layout import HEAD_ROWS, find_layout
from tigermatch.intake.text import encoding_of

_EDITED_BYTES = 32 << 20  # nobody edits a larger file by hand
_BLOCK_BYTES = 2 << 20  # quicker than blocks that hold the longest row allowed
_BLOCKS_A_BATCH = 16
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*")  # ends a table copied from Markdown


class _LongRow(Exception):
    pass


class DelimitedFile:
    rows = 0

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str | None, short_rows: bool
    ) -> None:
        self.name = str(path)
        self._path, self._short_rows = path.absolute(), short_rows
        with reading(path), path.open("rb") as file:
            head = file.read(limits.HEAD.most)  # it shows the encoding, separator and header
        self.large = path.stat().st_size > _EDITED_BYTES
        if not (whole := len(head) < limits.HEAD.most):  # end on a whole character
            if b"\n" not in head and b"\r" not in head:
                raise limits.HEAD.error(path)
            head = head[: head.rfind(b"\n") + head.startswith(codecs.BOM_UTF16_BE)]
        self._encoding = encoding or encoding_of(head, path)
        csv.field_size_limit(max(csv.field_size_limit(), limits.CELL.most))
        text = head.decode(self._encoding, errors="replace").removeprefix("\ufeff")
        heads = {separator: _first_rows(text, separator) for separator in ",;\t|"}
        limits.COLUMNS.check(max(len(rows[0]) if rows else 0 for rows in heads.values()), path)
        layouts = {s: found for s, rows in heads.items() if (found := find_layout(rows, expected))}
        if not text.strip(',;|" \t\r\n'):
            raise InputError(f"{path}: the file is empty. Export the table again.")
        if not layouts:
            raise InputError(f"{path}: no header was found. Look for an unclosed quotation mark.")
        self._separator = max(layouts, key=lambda s: (layouts[s].named, _evenness(heads[s])))
        self.layout = layouts[self._separator]
        self._header_alone = (
            len(heads[self._separator]) == self.layout.skipped < HEAD_ROWS and whole
        )

    def batches(self, wanted: list[int]) -> Iterator[list[pa.ChunkedArray]]:
        if self._header_alone:  # Arrow fails on one with no line end
            return
        padded = None if self.large else self._checked()
        given = 0
        for block_bytes in (_BLOCK_BYTES, limits.CELL.most):  # a row must fit a block
            row = 0
            with suppress(_LongRow):
                for batch in self._read(padded or self._path, wanted, block_bytes):
                    if (row := row + len(batch)) > given:
                        yield batch[len(batch) - (row - given) :].columns
                        given = row
                return
        raise limits.CELL.error(self.name)

    def _read(self, source: Any, wanted: list[int], block_bytes: int) -> Iterator[pa.Table]:
        names = [str(k) for k in range(len(self.layout.header))]
        faults: list[str] = []

        def on_ragged(row: Any) -> str:
            if not row.text.strip(' \t"' + self._separator) or _FENCE.fullmatch(row.text):
                return "skip"
            if row.number <= self.layout.skipped:
                return "skip"
            faults.append(
                f"row {row.number} has {row.actual_columns} cells but the header has {len(names)}. "
                "Look for a stray separator or quotation mark, or a row cut short."
            )
            return "error"

        read = arrow_csv.ReadOptions(
            column_names=names,
            skip_rows_after_names=self.layout.skipped,
            encoding=self._encoding.replace("_", "-"),
            block_size=block_bytes,
            use_threads=False,  # with threads, Arrow cannot say which row is at fault
        )
        parse = arrow_csv.ParseOptions(
            delimiter=self._separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        )
        convert = arrow_csv.ConvertOptions(
            include_columns=[names[k] for k in wanted],
            column_types=dict.fromkeys(names, pa.string()),
        )
        try:
            with arrow_csv.open_csv(source, read, parse, convert) as reader:
                while blocks := list(islice(reader, _BLOCKS_A_BATCH)):
                    yield pa.Table.from_batches(blocks)
        except (pa.ArrowInvalid, UnicodeError) as fault:
            if faults:
                raise InputError(f"{self.name}: {faults[0]}") from None
            if "straddl" in str(fault):
                raise _LongRow from None
            raise InputError(
                f"{self.name}: cannot read it as {self._encoding} text. Look for an unclosed "
                "quotation mark, save it as UTF-8, or name its `encoding` in the config."
            ) from None

    def _checked(self) -> pa.Buffer | None:
        """Checks the quotation marks. Gives the file with its short rows padded, if it must be."""
        if not self._short_rows and b'"' not in self._path.read_bytes():
            return None
        text, width = io.StringIO(), len(self.layout.header)
        shortest = min(map(len, self._edited_rows()), default=width)
        if not self._short_rows or shortest >= width:
            return None
        writer = csv.writer(text, delimiter=self._separator)
        rows = ([] if _FENCE.fullmatch(",".join(row)) else row for row in self._edited_rows())
        writer.writerows(row + [""] * (width - len(row)) for row in rows)
        return pa.py_buffer(text.getvalue().encode(self._encoding, errors="replace"))

    def _edited_rows(self) -> Iterator[list[str]]:
        """Arrow would let an unclosed quotation mark swallow the rows after it, without a word."""
        with self._path.open(encoding=self._encoding, errors="replace", newline="") as file:
            rows = csv.reader(file, delimiter=self._separator, strict=True)
            while True:
                line = rows.line_num + 1
                try:
                    yield next(rows)
                except StopIteration:
                    return
                except csv.Error as fault:
                    if "field limit" in str(fault):
                        raise limits.CELL.error(f"{self.name}, line {line}") from None
                    if rows.line_num > line:
                        raise InputError(
                            f"{self.name}: a quotation mark opens on line {line} and does not "
                            "close at the end of a cell. Remove it, or close it."
                        ) from None
                    if self._short_rows:  # the row cannot be padded, and must not be lost
                        raise InputError(
                            f"{self.name}: line {line} has a stray quotation mark. Remove it."
                        ) from None


def _first_rows(text: str, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(
            islice(csv.reader(io.StringIO(text, newline=""), delimiter=separator), HEAD_ROWS)
        )
    return rows


def _evenness(rows: list[list[str]]) -> int:
    """The separators in rows of one width. The right separator cuts all rows alike."""
    widths = Counter(len(row) for row in rows if row)
    return max(((width - 1) * count**2 for width, count in widths.items()), default=0)
