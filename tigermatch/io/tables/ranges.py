"""Cuts a large CSV into ranges of bytes that hold whole rows.

A line feed ends a row unless a quoted cell is open, and that depends on all the text before it.
So a task surveys each stretch of the file for both cases: that a cell is open at its start, and
that none is. None is open at the start of the file, which settles one stretch after another.
"""

import codecs
import re
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

from tigermatch.data import limits
from tigermatch.errors import reading
from tigermatch.io.tables.quotes import within_quotes
from tigermatch.runtime.executor import Executor

_RANGE_BYTES = 32 << 20
_WINDOW_BYTES = 1 << 16
# In these, the byte of a line feed, a separator or a quotation mark is part of no other character.
_BYTEWISE = re.compile(r"utf-8(-sig)?|ascii|cp125\d|iso8859-\d+")


class Cuts(NamedTuple):
    ranges: list[range]
    first_non_ascii: int | None  # looked for only if the encoding is not known


class _Stretch(NamedTuple):
    """Some whole lines. Each list goes by whether a quoted cell is open at their start."""

    first_row: list[int | None]  # where a row starts, if one does near the start
    ends_open: list[bool]
    first_non_ascii: int | None


def cut(executor: Executor, path: Path, separator: str, encoding: str | None) -> Cuts | None:
    """None if the file is small, or no cut is certain. The first range has the whole header."""
    with reading(path):
        size = path.stat().st_size
    step = -(-size // -(-size // _RANGE_BYTES))
    starts = [0, *range(max(step, limits.HEAD.most), size, step)]
    name = encoding and codecs.lookup(encoding).name
    if len(starts) == 1 or not _BYTEWISE.fullmatch(name or "ascii"):
        return None
    surveys = [partial(_survey, start, stop) for start, stop in pairwise([*starts, size])]
    cuts, opened, non_ascii = {0, size}, False, list[int]()
    for stretch in executor.each((path, size, separator, name), surveys):
        if stretch is None:
            return None
        cuts.add(stretch.first_row[opened] or 0)
        opened = stretch.ends_open[opened]
        non_ascii += filter(None, [stretch.first_non_ascii])
    if opened or len(cuts) == 2:
        return None
    return Cuts([range(*ends) for ends in pairwise(sorted(cuts))], min(non_ascii, default=None))


def first_non_ascii(file: IO[bytes], start: int, stop: int) -> int | None:
    file.seek(start)
    for place in range(start, stop, _WINDOW_BYTES):
        if not (block := file.read(min(_WINDOW_BYTES, stop - place))).isascii():
            return place + len(block) - len(block.lstrip(bytes(range(128))))
    return None


def _survey(start: int, stop: int, shared: tuple[Path, int, str, str | None]) -> _Stretch | None:
    """Of the lines that start after `start`, up to `stop`. None if a line is too long to tell."""
    path, size, separator, encoding = shared
    with reading(path), path.open("rb") as file:
        first, end = _next_line(file, start, size) if start else 0, _next_line(file, stop, size)
        if first is None or end is None:
            return None
        if not start and "utf-8" in (encoding or ""):
            file.seek(0)
            first = 3 * (file.read(3) == codecs.BOM_UTF8)
        rows = [_first_row(file, first, separator, opened) if start else None for opened in (0, 1)]
        non_ascii = None if encoding else first_non_ascii(file, first, end)
        return _Stretch(rows, _ends_open(file, first, end, separator), non_ascii)


def _next_line(file: IO[bytes], place: int, size: int) -> int | None:
    file.seek(place)
    line = file.readline(limits.CELL.most)
    return file.tell() if line.endswith(b"\n") or file.tell() == size else None


def _first_row(file: IO[bytes], start: int, separator: str, opened: int) -> int | None:
    """Never a row that starts with a byte-order mark, which Arrow would drop from a range."""
    file.seek(start)
    lines = file.read(_WINDOW_BYTES)
    places, within = within_quotes(lines, separator, bool(opened))
    starts = ([] if opened else [0]) + places[~within].tolist()
    plain = (k for k in starts if not codecs.BOM_UTF8.startswith(lines[k : k + 3]))
    return next((start + k for k in plain), None)


def _ends_open(file: IO[bytes], start: int, end: int, separator: str) -> list[bool]:
    """Works back from the end, and stops once what came before makes no difference."""
    ends_open, size = [False, True], _WINDOW_BYTES
    while start < end and ends_open[0] != ends_open[1]:
        file.seek(first := max(start, end - size))
        if first > start:
            first += len(file.readline(end - first))
        if b'"' in (lines := file.read(end - first)):
            after = (within_quotes(lines + b"\n", separator, was)[1][-1] for was in (False, True))
            ends_open = [ends_open[bool(opened)] for opened in after]
        end, size = first, size if lines else 2 * size
    return ends_open
