"""CSV and its relatives: finds the separator and the header, then streams the rows."""

import codecs
import csv
import io
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from tigermatch.errors import InputError, reading
from tigermatch.intake.layout import HEAD_ROWS, find_layout
from tigermatch.intake.text import encoding_of

_HEAD_BYTES = 1 << 20  # the encoding, the separator and the header are read from this much
_EDITED_BYTES = 32 << 20  # nobody edits a larger file by hand
_BATCH_BYTES = 16 << 20
_TEXT = pa.dictionary(pa.int32(), pa.string())


class DelimitedFile:
    def __init__(
        self, path: Path, expected: Collection[str], encoding: str | None, short_rows: bool
    ) -> None:
        self.name = str(path)
        self._path, self._short_rows = path.absolute(), short_rows
        with reading(path), path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if not (whole := len(head) < _HEAD_BYTES):  # end on a whole character
            head = head[: head.rfind(b"\n") + head.startswith(codecs.BOM_UTF16_BE)]
        self._encoding = encoding or encoding_of(head, path)
        text = head.decode(self._encoding, errors="replace").removeprefix("\ufeff")
        heads = {separator: _first_rows(text, separator) for separator in ",;\t|"}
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

    def batches(self, wanted: list[int]) -> Iterator[list[pa.Array]]:
        if self._header_alone:  # Arrow fails on one with no line end
            return
        source: Any = self._path
        if self._path.stat().st_size <= _EDITED_BYTES:
            rows = self._edited_rows()
            source = self._padded(rows) if self._short_rows else source
            deque(rows, maxlen=0)  # reads them all, for the check of quotation marks
        names = [str(k) for k in range(len(self.layout.header))]
        faults: list[str] = []

        def on_ragged(row: Any) -> str:
            if not row.text.strip(' \t"' + self._separator):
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
            block_size=_BATCH_BYTES,
            use_threads=False,  # with threads, Arrow cannot say which row is at fault
        )
        parse = arrow_csv.ParseOptions(
            delimiter=self._separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        )
        convert = arrow_csv.ConvertOptions(
            include_columns=[names[k] for k in wanted], column_types=dict.fromkeys(names, _TEXT)
        )
        try:
            with arrow_csv.open_csv(source, read, parse, convert) as reader:
                yield from (batch.columns for batch in reader)
        except (pa.ArrowInvalid, UnicodeError):
            if faults:
                raise InputError(f"{self.name}: {faults[0]}") from None
            raise InputError(
                f"{self.name}: cannot read it as {self._encoding} text with rows under "
                f"{_BATCH_BYTES >> 20} MB. Look for an unclosed quotation mark, save it as UTF-8, "
                "or name its `encoding` in the config."
            ) from None

    def _padded(self, rows: Iterator[list[str]]) -> io.BytesIO:
        text, width = io.StringIO(), len(self.layout.header)
        writer = csv.writer(text, delimiter=self._separator)
        writer.writerows(row + [""] * (width - len(row)) for row in rows)
        return io.BytesIO(text.getvalue().encode(self._encoding, errors="replace"))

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
                except csv.Error:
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
