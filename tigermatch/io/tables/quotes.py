"""Which parts of a CSV's text lie within quotation marks, as Arrow's parser decides it."""

from typing import IO

import numpy as np
from numpy.typing import NDArray

from tigermatch.data import limits

_BLOCK_CHARACTERS = 1 << 18


def within_quotes(
    lines: bytes, separator: str, opened: bool
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The place after each line feed, and whether a quoted cell is open there.

    `opened` says whether one is open where the `lines` start.
    """
    data = _framed(lines, opened)
    last, opens = _odd_runs(data, _ends_cell(separator))
    feeds = np.flatnonzero(data[3:-1] == ord("\n"))
    return feeds + 1, np.append(False, opens)[np.searchsorted(last, feeds + 3)]


def unclosed_quote(file: IO[str], separator: str, width: int) -> int | None:
    """The line of the first quoted cell that runs past its line and swallows other rows.

    Such a cell does not end as a cell does, or else it holds whole rows of this `width`, as where
    a later `5'11"` closes it. `file` gives every line end as a line feed.
    """
    ends_cell = _ends_cell(separator)
    first_line, opened = 1, None  # `opened` is the line of a cell that is still open
    held = 0  # the separators in it so far
    while text := file.read(_BLOCK_CHARACTERS) + file.readline(limits.CELL.most):
        data = _framed(text.removeprefix("\ufeff").encode(), bool(opened))
        last, opens = _odd_runs(data, ends_cell)
        line_ends = np.flatnonzero(data == ord("\n"))
        lines = np.searchsorted(line_ends, last) + first_line - 2
        # In a sentence a space follows each comma.
        separators = np.flatnonzero((data[:-1] == ord(separator)) & (data[1:] != ord(" ")))
        passed = np.searchsorted(separators, last)
        if opened:
            lines[0], passed[0] = opened, -held
        whole_rows = (np.diff(passed) == (width - 1) * np.diff(lines)) & (width > 2)
        wrong = opens[:-1] & (np.diff(lines) > 0) & (whole_rows | ~ends_cell[data[last[1:] + 1]])
        if wrong.any():
            return int(lines[wrong.argmax()])
        opened = int(lines[-1]) if opens[-1:].any() else None
        held = len(separators) - int(passed[-1]) if opened else 0
        first_line += len(line_ends) - 3
    return opened


def _framed(lines: bytes, opened: bool) -> NDArray[np.uint8]:
    """With three bytes in front, which open a cell if one is `opened`, and a line feed behind."""
    return np.frombuffer(b"".join([b'\n"\n' if opened else b"\n \n", lines, b"\n"]), np.uint8)


def _ends_cell(separator: str) -> NDArray[np.bool_]:
    """[byte]."""
    ends = np.zeros(256, bool)
    ends[[ord(separator), ord("\n"), ord("\r")]] = True
    return ends


def _odd_runs(
    data: NDArray[np.uint8], ends_cell: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The last place of each run of an odd number of marks, and whether it leaves a cell open.

    Doubled marks change nothing, so the other runs do not count.
    """
    before, last = np.flatnonzero(np.diff(data == ord('"'))).reshape(-1, 2).T
    odd = (last - before) % 2 == 1
    before, last = before[odd], last[odd]
    # A run after a separator opens a cell or closes the open one. Any other leaves none open.
    runs = np.arange(len(last))
    return last, (
        runs - np.maximum.accumulate(np.where(ends_cell[data[before]], -1, runs))
    ) % 2 == 1
