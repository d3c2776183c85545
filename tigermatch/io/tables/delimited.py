"""CSV and its relatives: finds the separator and the header, then streams the rows."""

import codecs
import copy
import csv
import io
import re
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Event
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from tigermatch.data import limits
from tigermatch.errors import Faults, InputError, reading, row_list
from tigermatch.io.tables.layout import HEAD_ROWS, filled_width, find_layout
from tigermatch.io.tables.quotes import unclosed_quote
from tigermatch.io.tables.ranges import cut, first_non_ascii
from tigermatch.runtime.executor import Executor
from tigermatch.text.files import encoding_of

_EDITED_BYTES = 32 << 20  # nobody edits a larger file by hand
_BLOCK_BYTES = 2 << 20  # quicker than blocks that hold the longest row allowed
_BLOCK_CHOICES = 64
_BLOCKS_A_BATCH = 16
_RELEASE_SECONDS = 2
_SCAN_BYTES = 1 << 18  # stays in the CPU cache
_MOST_WRONG_ROWS = 1000  # with more than this, the separator or the header is wrong
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*")  # ends a table copied from Markdown


class _LongRow(Exception):
    pass


class DelimitedFile:
    rows = 0
    span: range | None = None  # the bytes to read, if not the whole file

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str | None, short_rows: bool
    ) -> None:
        self.name = str(path)
        self._path, self._encoding = path.absolute(), encoding
        with reading(path), path.open("rb") as file:
            head = file.read(limits.HEAD.most)  # it shows the encoding, separator and header
        self.large = path.stat().st_size > _EDITED_BYTES
        if not (whole := len(head) < limits.HEAD.most):  # end on a whole character
            if b"\n" not in head and b"\r" not in head:
                raise limits.HEAD.error(path)
            head = head[: head.rfind(b"\n") + head.startswith(codecs.BOM_UTF16_BE)]
        if not encoding and not head.isascii():
            self._encoding = encoding_of(head, path)
        text = head.decode(self._encoding or "ascii", "replace").removeprefix("\ufeff")
        heads = {separator: _first_rows(text, separator) for separator in ",;\t|"}
        limits.COLUMNS.check(max(len(rows[0]) if rows else 0 for rows in heads.values()), path)
        layouts = {s: found for s, rows in heads.items() if (found := find_layout(rows, expected))}
        if not text.strip(',;|" \t\r\n'):
            raise InputError(f"{path}: the file is empty. Export the table again.")
        if not layouts:
            raise InputError(f"{path}: no header was found. Look for an unclosed quotation mark.")
        self._separator = max(layouts, key=lambda s: (layouts[s].named, _evenness(heads[s])))
        self.layout = layouts[self._separator]
        body = heads[self._separator][self.layout.skipped :]
        self._header_alone = not body and self.layout.skipped < HEAD_ROWS and whole
        self._fewest_cells = 0 if short_rows else filled_width(self.layout.header)
        if short_rows:
            with self._open(self._encoding or "latin-1") as file:
                rows = _rows(io.StringIO(text, newline="") if self.large else file, self._separator)
                widths = map(filled_width, islice(rows, self.layout.skipped, None))
                self.layout = self.layout.widened(max(widths, default=0))
        header = self.layout.header
        # Arrow reads the rows of one width, so it is given the usual one.
        usual = Counter(len(row) for row in body if row).most_common(1)
        self._width = usual[0][0] if usual and usual[0][0] >= len(header) else len(header)

    def pieces(self, executor: Executor) -> list[Self]:
        """The file as ranges of rows, each of which can be read alone.

        A range knows neither its row numbers nor the others' faults, so its errors are not for the
        user. Reading the whole file gives those.
        """
        if not (cuts := cut(executor, self._path, self._separator, self._encoding)):
            return [self]
        encoding, pieces = self._encoding or self._encoding_at(cuts.first_non_ascii), []
        for span in cuts.ranges:
            pieces.append(piece := copy.copy(self))
            piece.span, piece._encoding = span, encoding
            if span.start:
                piece.layout = self.layout._replace(skipped=0, above=())
        return pieces

    def batches(self, wanted: list[int]) -> Iterator[list[pa.ChunkedArray]]:
        if self._header_alone:  # Arrow fails on one with no line end
            return
        encoding = self._encoding or self._late_encoding()
        lines, block_bytes = self._scan(encoding)
        rows = self.layout.skipped
        try:
            for batch in self._in_blocks(wanted, encoding, block_bytes):
                rows += len(batch)
                yield batch.columns
        except InputError:
            self._check_quotes(encoding)  # the likelier cause, if there is such a mark
            raise
        if lines > rows:  # some cell holds a line break
            self._check_quotes(encoding)

    def _late_encoding(self) -> str:
        """For a file that starts in ASCII."""
        with reading(self._path), self._path.open("rb") as file:
            return self._encoding_at(first_non_ascii(file, 0, self._path.stat().st_size))

    def _encoding_at(self, first_non_ascii: int | None) -> str:
        if first_non_ascii is None:
            return "utf-8"
        with reading(self._path), self._path.open("rb") as file:
            file.seek(first_non_ascii)
            block = file.read(_SCAN_BYTES) + file.readline(limits.CELL.most)  # whole characters
        return encoding_of(b" " + block, self.name)  # a byte-order mark means nothing here

    def _scan(self, encoding: str) -> tuple[int, int]:
        """An upper bound on the lines, and the size of the blocks in which to parse them."""
        lines, unbroken, last, sizes = 0, 0, b"", _BlockSizes(encoding)
        with reading(self._path), self._bytes() as file:
            while block := file.read(_SCAN_BYTES) + file.readline(_SCAN_BYTES):
                sizes.see(block)
                data = np.frombuffer(block, np.uint8)
                feeds = data == ord("\n")
                found = np.count_nonzero(feeds)
                if b"\r" in block:
                    alone = data == ord("\r")
                    alone[:-1] &= ~feeds[1:]
                    found += np.count_nonzero(alone)
                unbroken = 0 if found else unbroken + len(block)
                limits.CELL.check(unbroken, self.name)
                lines, last = lines + int(found), block[-1:]
        return lines + (last not in b"\r\n"), sizes.best()

    def _check_quotes(self, encoding: str) -> None:
        """Arrow lets an unclosed quotation mark swallow the rows after it, without a word."""
        with self._open(encoding) as file:
            line = unclosed_quote(file, self._separator, self._width)
        if line:
            raise InputError(
                f"{self.name}: a quotation mark opens on line {line} and does not close at the end "
                "of its cell. Remove it, or close it."
            ) from None

    def _open(self, encoding: str) -> IO[str]:
        with reading(self._path):
            return io.TextIOWrapper(self._bytes(), encoding, "replace")

    def _bytes(self) -> IO[bytes]:
        return io.BufferedReader(self._source()) if self.span else self._path.open("rb")

    def _source(self) -> Any:
        """What Arrow reads."""
        if not self.span:
            return self._path
        with reading(self._path):
            return pa.OSFile(str(self._path)).get_stream(self.span.start, len(self.span))

    def _in_blocks(self, wanted: list[int], encoding: str, usual: int) -> Iterator[pa.Table]:
        given = 0
        # A row must fit a block. Whether one near the limit does depends on where blocks start,
        # so a range leaves long rows to a reading of the whole file.
        for block_bytes in [usual] if self.span else [usual, limits.CELL.most]:
            row = 0
            with suppress(_LongRow):
                for batch in self._read(wanted, encoding, block_bytes):
                    if (row := row + len(batch)) > given:
                        yield batch[len(batch) - (row - given) :]
                        given = row
                return
        raise limits.CELL.error(self.name)

    def _read(self, wanted: list[int], encoding: str, block_bytes: int) -> Iterator[pa.Table]:
        uneven = _UnevenRows(self, self._separator, self._fewest_cells)
        surplus = range(len(self.layout.header), self._width)
        names = [str(k) for k in (*wanted, *surplus)]
        read = arrow_csv.ReadOptions(
            column_names=[str(k) for k in range(self._width)],
            skip_rows_after_names=self.layout.skipped,
            encoding=encoding,
            block_size=block_bytes,
            use_threads=False,  # with threads, Arrow cannot say which row is at fault
        )
        parse = arrow_csv.ParseOptions(
            delimiter=self._separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=partial(uneven.set_aside),
        )
        released, reader = Event(), None
        weakref.finalize(parse.invalid_row_handler, released.set)
        convert = arrow_csv.ConvertOptions(
            include_columns=names,
            include_missing_columns=True,
            column_types=dict.fromkeys(names, pa.string()),
        )
        try:
            with arrow_csv.open_csv(self._source(), read, parse, convert) as reader:
                while True:
                    blocks = list(islice(reader, _BLOCKS_A_BATCH))
                    batch = uneven.put_back(pa.Table.from_batches(blocks, reader.schema))
                    yield batch.select(range(len(wanted)))
                    if not blocks:
                        break
        except (pa.ArrowInvalid, UnicodeError) as fault:
            if "straddl" in str(fault):
                raise _LongRow from None
            uneven.report()
            raise InputError(
                f"{self.name}: cannot read it as {encoding} text. Look for an unclosed "
                "quotation mark, save it as UTF-8, or name its `encoding` in the config."
            ) from None
        finally:
            # A thread of Arrow's that lets go of the handler while Python exits aborts the process.
            del parse, reader
            released.wait(_RELEASE_SECONDS)
        uneven.report()


class _BlockSizes:
    """Looks for a size at which no block of the text, in UTF-8, ends within a CRLF.

    Arrow drops the line feed there, even from a quoted cell.
    """

    def __init__(self, encoding: str) -> None:
        self._sizes = list(range(_BLOCK_BYTES, _BLOCK_BYTES + _BLOCK_CHOICES))
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        self._is_utf8 = codecs.lookup(encoding).name == "utf-8"
        self._seen, self._last = 0, b" "

    def see(self, block: bytes) -> None:
        """The next bytes of the file."""
        if not self._is_utf8:
            with suppress(UnicodeError):  # parsing reports it
                block = self._decoder.decode(block).encode()
        if b"\r" in block or self._last == b"\r":
            text = self._last + block
            self._sizes = [size for size in self._sizes if not self._splits(text, size)]
        self._seen, self._last = self._seen + len(block), block[-1:] or self._last

    def _splits(self, text: bytes, size: int) -> bool:
        return any(text.startswith(b"\r\n", k) for k in range(-self._seen % size, len(text), size))

    def best(self) -> int:
        return min(self._sizes, default=_BLOCK_BYTES)


class _UnevenRows:
    """The rows that Arrow passes over for their width. They are put back in place, or refused."""

    def __init__(self, file: DelimitedFile, separator: str, fewest_cells: int) -> None:
        self._name, self._separator = file.name, separator
        self._fewest, self._most = fewest_cells, len(file.layout.header)
        self._skipped = self._done = file.layout.skipped  # `_done` is the last row given out
        self._waiting: deque[tuple[int, list[str]]] = deque()  # each with its row number
        self._wrong: dict[int, int] = {}  # the count of cells, by row number

    def set_aside(self, row: Any) -> str:
        if row.number > self._skipped:
            lines = [] if _FENCE.fullmatch(row.text) else [row.text]
            cells = next(_rows(lines, self._separator), [])
            filled = filled_width(cells)
            if filled > self._most or (filled and len(cells) < self._fewest):
                self._wrong[row.number], cells = len(cells), []
            self._waiting.append((row.number, cells))
        return "skip" if len(self._wrong) < _MOST_WRONG_ROWS else "error"

    def put_back(self, batch: pa.Table) -> pa.Table:
        """The next rows of the file. The batch's columns are named by their places in a row."""
        even, first = len(batch), self._done + 1
        places: list[int] = []
        rows: list[list[str]] = []
        while self._waiting and self._waiting[0][0] - first <= even + len(rows):
            number, cells = self._waiting.popleft()
            places.append(number - first - len(rows))
            rows.append(cells)
        if rows:
            columns = [
                [row[k] if k < len(row) else "" for row in rows]
                for k in map(int, batch.column_names)
            ]
            order = np.insert(np.arange(even), places, even + np.arange(len(rows)))
            batch = pa.concat_tables([batch, pa.table(columns, schema=batch.schema)]).take(order)
        self._done += len(batch)
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            if int(name) >= self._most:
                filled = pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy()
                numbers = first + np.flatnonzero(filled)[:_MOST_WRONG_ROWS]
                self._wrong |= dict.fromkeys(numbers.tolist(), int(name) + 1)
        return batch

    def report(self) -> None:
        by_count = defaultdict(list)
        for number, count in sorted(self._wrong.items()):
            by_count[count].append(number)
        with Faults() as faults:
            for count, numbers in by_count.items():
                fault = (
                    f"{row_list(numbers, 100)} {'have' if numbers[1:] else 'has'} {count} cells "
                    f"but the header has {self._most}. Look for a stray separator or quotation "
                    "mark, a missing header, or a row cut short."
                )
                faults.add(InputError(f"{self._name}: {fault}"))


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The rows up to the first that cannot be parsed. Reading the whole file reports that one."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL.most))
    with suppress(csv.Error):
        yield from csv.reader(lines, delimiter=separator)


def _first_rows(text: str, separator: str) -> list[list[str]]:
    return list(islice(_rows(io.StringIO(text, newline=""), separator), HEAD_ROWS))


def _evenness(rows: list[list[str]]) -> int:
    """A score for a separator. The right one cuts many rows into the same number of cells."""
    widths = Counter(len(row) for row in rows if row)
    return max(((width - 1) * count**2 for width, count in widths.items()), default=0)
