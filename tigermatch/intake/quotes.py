"""Finds a quotation mark in a CSV that opens a cell and swallows the rows after it."""

from typing import IO

import numpy as np

from tigermatch.intake import limits

_BLOCK_CHARACTERS = 1 << 18


def unclosed_quote(file: IO[str], separator: str, width: int) -> int | None:
    """The line of the first quoted cell that runs past its line and swallows other rows.

    Such a cell does not end as a cell does, or else it holds whole rows of this `width`, as where
    a later `5'11"` closes it. `file` gives every line end as a line feed.
    """
    ends_cell = np.zeros(256, bool)
    ends_cell[[ord(separator), ord("\n")]] = True
    first_line, opened = 1, None  # `opened` is the line of a cell that is still open
    held = 0  # the separators in it so far
    while text := file.read(_BLOCK_CHARACTERS) + file.readline(limits.CELL.most):
        text = text.removeprefix("\ufeff")
        data = np.frombuffer((('\n"\n' if opened else "\n\n") + text + "\n").encode(), np.uint8)
        # Doubled marks change nothing, so only the runs of an odd number of marks count.
        before, last = np.flatnonzero(np.diff(data == ord('"'))).reshape(-1, 2).T
        odd = (last - before) % 2 == 1
        before, last = before[odd], last[odd]
        line_ends = np.flatnonzero(data == ord("\n"))
        lines = np.searchsorted(line_ends, last) + first_line - 2
        # In a sentence a space follows each comma.
        separators = np.flatnonzero((data[:-1] == ord(separator)) & (data[1:] != ord(" ")))
        passed = np.searchsorted(separators, last)
        if opened:
            lines[0], passed[0] = opened, -held
        # A run after a separator opens a cell or closes the open one. Any other leaves none open.
        runs = np.arange(len(last))
        opens = (runs - np.maximum.accumulate(np.where(ends_cell[data[before]], -1, runs))) % 2 == 1
        whole_rows = (np.diff(passed) == (width - 1) * np.diff(lines)) & (width > 2)
        wrong = opens[:-1] & (np.diff(lines) > 0) & (whole_rows | ~ends_cell[data[last[1:] + 1]])
        if wrong.any():
            return int(lines[wrong.argmax()])
        opened = int(lines[-1]) if opens[-1:].any() else None
        held = len(separators) - int(passed[-1]) if opened else 0
        first_line += len(line_ends) - 3
    return opened
