"""Times the stages of a run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tigermatch.runtime.executor import Executor


class Stopwatch:
    """Each stage's name also labels the `executor`'s progress bars, and is given to `announce`."""

    def __init__(self, executor: Executor, announce: Callable[[str], None] | None = None) -> None:
        self._executor, self._announce = executor, announce
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._executor.label, start = name, time.perf_counter()
        if self._announce:
            self._announce(name)
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - start, 3)
