"""The one way in which tigermatch refuses input."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A file or setting that the user must mend. The message says where, what and how."""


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


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that helps with a misspelt name."""
    known = list(known)
    if close := difflib.get_close_matches(name, known, n=1):
        return f"Did you mean {quoted(close[0])}?"
    return f"Choose from {listed(known)}."
