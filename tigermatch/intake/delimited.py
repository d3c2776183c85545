"""CSV and its relatives: finds the separator and the header, then streams the rows."""

import csv
import io
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from tigermatch.errors import InputError
from tigermatch.intake.text import encoding_of, fold, reading

_HEAD_BYTES = 1 << 20  # the encoding, the separator and the header are read from this much
_HEAD_ROWS = 50
_BATCH_BYTES = 16 << 20
_TEXT = pa.dictionary(pa.int32(), pa.string())


class DelimitedFile:
    """The header is the first row that holds most of the `expected` names (folded)."""

    def __init__(self, path: Path, expected: Collection[str], encoding: str | None) -> None:
        self.name = str(path)
        self._path = path
        with reading(path), path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if len(head) == _HEAD_BYTES:
            head = head[: head.rfind(b"\n")]
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError(f"{path}: this is a workbook or an archive. Save the sheet as CSV.")
        self._encoding = encoding or encoding_of(head, path)
        text = head.decode(self._encoding, errors="replace").removeprefix("\ufeff")

        def fit(candidate: tuple[str, int, list[str]]) -> tuple[int, int]:
            cells = [fold(cell) for cell in candidate[2] if cell.strip()]
            named = len(set(cells).intersection(expected))
            return named, named or len(cells)

        candidates = [row for row in _first_rows(text) if any(map(str.strip, row[2]))]
        if not candidates:
            raise InputError(f"{path}: the file is empty. Export the table again.")
        self._separator, self._above, self.header = max(candidates, key=fit)
        self.first_row = self._above + 2

    def batches(self, wanted: list[int]) -> Iterator[list[pa.Array]]:
        names = [str(k) for k in range(len(self.header))]
        faults: list[str] = []

        def on_ragged(row: Any) -> str:
            if not row.text.strip(' \t"' + self._separator):
                return "skip"
            if row.number <= self._above + 1:
                return "skip"
            faults.append(
                f"row {row.number} has {row.actual_columns} cells but the header has {len(names)}. "
                "Look for a stray separator or quotation mark, or a row cut short."
            )
            return "error"

        read = arrow_csv.ReadOptions(
            column_names=names,
            skip_rows_after_names=self._above + 1,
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
            with arrow_csv.open_csv(self._path, read, parse, convert) as reader:
                yield from (batch.columns for batch in reader)
        except (pa.ArrowInvalid, UnicodeError) as fault:
            if faults:
                raise InputError(f"{self.name}: {faults[0]}") from None
            if "skip" in str(fault) or "Empty CSV" in str(fault):
                return  # a header with no line end after it
            raise InputError(
                f"{self.name}: cannot read it as {self._encoding} text with rows under "
                f"{_BATCH_BYTES >> 20} MB. Look for an unclosed quotation mark, save it as UTF-8, "
                "or name its `encoding` in the config."
            ) from None


def _first_rows(text: str) -> Iterator[tuple[str, int, list[str]]]:
    """(separator, rows above, cells) for the first rows under each usual separator."""
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        try:
            for above, cells in enumerate(itertools.islice(rows, _HEAD_ROWS)):
                yield separator, above, cells
        except csv.Error:
            continue
