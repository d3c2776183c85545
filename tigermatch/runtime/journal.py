"""Keeps finished work, so that the same command carries on after a kill.

Work is named by a fingerprint of all that it is given: a task's arguments and what the tasks
share, or whatever a step refers to. A resumed run therefore starts from the top, takes the same
path, and finds done what was done. It cannot be handed the result of any other work.
"""

import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import cloudpickle

from tigermatch.runtime.blockstore import BlockStore
from tigermatch.runtime.fingerprints import Unnamed, fingerprint
from tigermatch.runtime.progress import note
from tigermatch.runtime.schedulers import Finished, Key, Scheduler, Tasks

T = TypeVar("T")
LEAST_SECONDS = 0.02  # quicker work is simply done again
_BYTES_A_SECOND = 50e6  # and so is work that would take about as long to read back
_LEAST_ROOM, _ROOM_A_SHARED_BYTE = 1 << 30, 16
_MOST_GROWTH = 8  # a resumed run with this many times the threads is better off with new blocks
_THREADS = "threads"


class Journal(Unnamed):
    """A scheduler around a scheduler."""

    def __init__(self, scheduler: Scheduler, folder: Path, counted: Callable[[], None]) -> None:
        self.inner, self._store, self._counted = scheduler, BlockStore(folder), counted
        self._steps: list[list[str]] = [[]]  # the keys of the work in each step under way
        self._shared: Any = None
        self._shared_key, self._room = "", _LEAST_ROOM
        self._threads = self._kept_threads = 0
        self._resuming = len(self._store) > 1
        if self._resuming:
            note(f"Carrying on from an earlier run. Blocks on disk: {len(self._store) - 1:,}.")
            with suppress(KeyError):
                self._threads = self._kept_threads = self._store[_THREADS]

    @property
    def threads(self) -> int:
        """Blocks are cut by this number, so it stays while an earlier run's blocks can be used."""
        now = self.inner.threads
        if not self._resuming or now >= _MOST_GROWTH * self._threads:
            self._threads = max(self._threads, now)
        return self._threads

    def sees(self, path: Path) -> bool:
        return self.inner.sees(path)

    def run(self, shared: Any, tasks: Tasks, finished: Finished) -> None:
        if shared is not self._shared or not self._shared_key:
            self._shared, self._shared_key = shared, fingerprint(shared)
            self._room = max(self._room, _ROOM_A_SHARED_BYTE * _size(shared))
        names, undone = {}, {}
        for key, task in tasks.items():
            names[key] = fingerprint((self._shared_key, task))
            try:
                result = self._recall(names[key])
            except KeyError:
                undone[key] = partial(_timed, task)
            else:
                self._counted()
                finished(key, result)

        def keep(key: Key, timed: tuple[float, Any]) -> None:
            self._keep(names[key], *timed)
            self._counted()
            finished(key, timed[1])

        if undone:
            self.inner.run(shared, undone, keep)

    def step(self, work: Callable[[], T]) -> T:
        """Once a step is done, its result takes the place of its blocks."""
        name = fingerprint(work)
        with suppress(KeyError):
            return self._recall(name)
        self._steps.append([])
        start = time.perf_counter()
        try:
            result = work()
        finally:
            parts = self._steps.pop()
        if self._keep(name, time.perf_counter() - start, result, replaces=bool(parts)):
            for part in parts:
                self._store.drop(part)
            self._resuming &= len(self._steps) > 1  # the earlier run got no further than this
        else:
            self._steps[-1] += parts
        return result

    def _recall(self, name: str) -> Any:
        result = self._store[name]
        self._steps[-1].append(name)
        return result

    def _keep(self, name: str, seconds: float, result: Any, replaces: bool = False) -> bool:
        if not replaces:
            if seconds < LEAST_SECONDS:
                return False
            if (size := _size(result)) > seconds * _BYTES_A_SECOND:
                return False
            if self._store.size + size > self._room:
                return False
        if self._threads != self._kept_threads:
            self._store[_THREADS] = self._kept_threads = self._threads
        self._store[name] = result
        self._steps[-1].append(name)
        return True


def _timed(task: Callable[[Any], T], shared: Any) -> tuple[float, T]:
    start = time.perf_counter()
    result = task(shared)
    return time.perf_counter() - start, result


def _size(value: Any) -> int:
    """The bytes of a value's arrays."""
    buffers: list[pickle.PickleBuffer] = []
    cloudpickle.dump(value, SimpleNamespace(write=len), protocol=5, buffer_callback=buffers.append)
    return sum(buffer.raw().nbytes for buffer in buffers)
