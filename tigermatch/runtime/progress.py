"""Notes and progress, on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

_LOG = logging.getLogger("tigermatch")
_SECONDS_BETWEEN_LINES = 30

Advance = Callable[[int], None]


def note(message: str) -> None:
    """Tell the user something that they did not ask for but should know. Never quote an answer."""
    _LOG.warning(message)


def say(message: str) -> None:
    """Tell the user of a command how it went."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(label: str, total: int, shown: bool) -> Iterator[Advance]:
    """A bar with the time left on a terminal; in a log, a line now and then."""
    if not shown:
        yield lambda _: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        with Progress(console=console, transient=True, speed_estimate_period=600) as bar:
            task = bar.add_task(label, total=total)
            yield lambda done: bar.advance(task, done)
    else:
        yield _Lines(label, total).advance


class _Lines:
    """The time left goes by the pace since the last line, because a sweep speeds up."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done = label, total, 0
        self._last_time, self._last_done = monotonic(), 0

    def advance(self, done: int) -> None:
        self._done += done
        now = monotonic()
        if now - self._last_time >= _SECONDS_BETWEEN_LINES and self._done > self._last_done:
            pace = (now - self._last_time) / (self._done - self._last_done)
            left = timedelta(seconds=round(pace * (self._total - self._done)))
            say(f"{self._label}: {self._done / self._total:.0%}, {left} left")
            self._last_time, self._last_done = now, self._done
