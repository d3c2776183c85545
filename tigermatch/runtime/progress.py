"""Notes and progress, on standard error."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from time import monotonic

_LOG = logging.getLogger("tigermatch")
_SECONDS_BETWEEN_LINES = 30

Advance = Callable[[int], None]
Watcher = Callable[[float, float], None]
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def note(message: str) -> None:
    """Tell the user something that they did not ask for but should know. Never quote an answer."""
    _LOG.warning(message)


def say(message: str) -> None:
    """Tell the user of a command how it went."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """Tell `watcher` the share done and the seconds left of whatever has a progress bar."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def progress_bar(label: str, total: int, shown: bool) -> Iterator[Advance]:
    """A bar with the time left on a terminal; in a log, a line now and then."""
    on_terminal = shown and sys.stderr.isatty()
    pace = _Pace(label if shown and not on_terminal else None, total)
    if not on_terminal:
        yield pace.advance
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, speed_estimate_period=600) as bar:
        task = bar.add_task(label, total=total)

        def advance(done: int) -> None:
            bar.advance(task, done)
            pace.advance(done)

        yield advance


class _Pace:
    """Estimates the time left from the recent pace: a sweep speeds up, and a resumed one slows."""

    def __init__(self, label: str | None, total: int) -> None:
        self._label, self._total, self._done = label, total, 0
        self._last_line = monotonic()
        self._marks = deque([(self._last_line, 0)])

    def advance(self, done: int) -> None:
        self._done += done
        now = monotonic()
        while len(self._marks) > 1 and now - self._marks[1][0] >= _SECONDS_BETWEEN_LINES:
            self._marks.popleft()
        then, before = self._marks[0]
        self._marks.append((now, self._done))
        if self._done == before:
            return
        left = (now - then) / (self._done - before) * max(0, self._total - self._done)
        share = min(1, self._done / max(1, self._total))  # a total may be an estimate
        if watcher := _watcher.get():
            watcher(share, left)
        if self._label is not None and now - self._last_line >= _SECONDS_BETWEEN_LINES:
            say(f"{self._label}: {share:.0%}, {timedelta(seconds=round(left))} left")
            self._last_line = now
