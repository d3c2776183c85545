"""The one way in which tigermatch refuses input."""

import difflib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_MOST_FAULTS = 50


class InputError(ValueError):
    """A file or setting that the user must mend. The message says where, what and how."""

    faults: "Faults | None" = None  # where the message lists several


class Faults:
    """Collects the faults of a file, so that one run reports them all.

    Leaving `with Faults() as faults:` raises one InputError with a line for each fault.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.unlisted = 0  # faults that are counted but not spelt out

    def __enter__(self) -> "Faults":
        return self

    def __exit__(self, kind: object, raised: BaseException | None, trace: object) -> None:
        if isinstance(raised, InputError) and self.lines:
            self.add(raised)
        elif raised is not None:
            return
        if self.lines:
            more = [f"And {self.unlisted:,} more."] * bool(self.unlisted)
            error = InputError("\n".join([*self.lines, *more]))
            error.faults = self
            raise error from None

    @property
    def full(self) -> bool:
        """Whether further faults are only counted."""
        return len(self.lines) >= _MOST_FAULTS

    def add(self, error: InputError) -> None:
        inner = error.faults
        self.unlisted += inner.unlisted if inner else 0
        for line in inner.lines if inner else [str(error)]:
            if line not in self.lines:
                self.unlisted += self.full
                self.lines += [line] * (not self.full)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Note a fault of this block, and go on after it."""
        try:
            yield
        except InputError as error:
            self.add(error)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a file that cannot be opened as bad input."""
    try:
        yield
    except OSError as fault:
        raise InputError(f"{path}: cannot read it ({fault.strerror or fault}).") from None


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Report a full or closed disk as something that the user can mend."""
    try:
        yield
    except OSError as fault:
        raise InputError(
            f"{folder}: cannot write there ({fault.strerror or fault}). Nothing is lost: mend that "
            "and run the same command again."
        ) from None


def quoted(value: object) -> str:
    """A user's value as it may stand in a message: short, on one line, with no control codes."""
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def listed(values: Iterable[object], most: int = 12) -> str:
    values = list(values)
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def row_list(numbers: Collection[int], most: int = 20) -> str:
    """Such as `rows 2, 5, 9`. Rows that were joined from two files are listed by side."""
    if isinstance(numbers, np.ndarray) and numbers.dtype.names:
        return " and ".join(
            f"{row_list(numbers['row'][numbers['side'] == side], most)} of the {side} file"
            for side in np.unique(numbers["side"])
        )
    more = f" and {len(numbers) - most:,} more" if len(numbers) > most else ""
    return f"row{'s' * (len(numbers) > 1)} {', '.join(map(str, islice(numbers, most)))}{more}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that helps with a misspelt name."""
    known = list(known)
    if close := difflib.get_close_matches(name, known, n=1):
        return f"Did you mean {quoted(close[0])}?"
    return f"Choose from {listed(known)}."


def add_each(
    faults: Faults, wrong: NDArray[np.integer], error: Callable[[int], InputError]
) -> None:
    """An error for each of the `wrong`. Once the report is full, the rest are only counted."""
    for done, which in enumerate(wrong):
        if faults.full:
            faults.unlisted += len(wrong) - done
            return
        faults.add(error(int(which)))
