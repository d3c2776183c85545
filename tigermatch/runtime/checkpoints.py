"""Saves finished work, so that the same command resumes after a kill.

A result is stored under a fingerprint of all its inputs: a task's arguments and the value that the
tasks share, or whatever a step refers to. A resumed run starts from the top, takes the same path,
and finds the finished work on disk. It can never be given the result of other work.
"""

import dataclasses
import hashlib
import pickle
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import cloudpickle
from xxhash import xxh3_128

from tigermatch.errors import writing_to
from tigermatch.runtime.atomic import replacing
from tigermatch.runtime.fingerprints import NotFingerprinted, fingerprint
from tigermatch.runtime.progress import note
from tigermatch.runtime.schedulers import Finished, Key, Scheduler, Tasks

T = TypeVar("T")
LEAST_SECONDS = 0.02  # quicker work is simply done again
_BYTES_A_SECOND = 50e6  # and so is work that would take about as long to read back
_LEAST_ROOM, _ROOM_A_SHARED_BYTE = 1 << 30, 16
_MOST_GROWTH = 8  # a resumed run with this many times the threads is better off with new blocks
_THREADS = "threads"
_CHECKSUM_BYTES = 16
_NUMPY_PARTS = {"dtype", "ndarray", "scalar", "_frombuffer", "_reconstruct"}


class Checkpoints(NotFingerprinted):
    """Wraps a scheduler: saves the results of its tasks, and skips tasks that have one saved."""

    def __init__(
        self, scheduler: Scheduler, folder: Path, on_block_done: Callable[[], None]
    ) -> None:
        self.inner, self._store, self._on_block_done = scheduler, BlockStore(folder), on_block_done
        self._steps: list[list[str]] = [[]]  # the keys of the work in each step under way
        self._shared: Any = None
        self._shared_key, self._most_bytes = "", _LEAST_ROOM
        self._threads = self._saved_threads = 0
        self._resuming = len(self._store) > 1
        if self._resuming:
            note(f"Carrying on from an earlier run. Blocks on disk: {len(self._store) - 1:,}.")
            with suppress(KeyError):
                self._threads = self._saved_threads = self._store[_THREADS]

    @property
    def threads(self) -> int:
        """Block sizes depend on this, so a resumed run keeps the earlier run's number.

        Otherwise its blocks would differ from the saved ones, and none could be reused.
        """
        now = self.inner.threads
        if not self._resuming or now >= _MOST_GROWTH * self._threads:
            self._threads = max(self._threads, now)
        return self._threads

    def sees(self, path: Path) -> bool:
        return self.inner.sees(path)

    def run(self, shared: Any, tasks: Tasks, finished: Finished) -> None:
        if shared is not self._shared or not self._shared_key:
            self._shared, self._shared_key = shared, fingerprint(shared)
            self._most_bytes = max(self._most_bytes, _ROOM_A_SHARED_BYTE * _size(shared))
        names, undone = {}, {}
        for key, task in tasks.items():
            names[key] = fingerprint((self._shared_key, task))
            try:
                result = self._load(names[key])
            except KeyError:
                undone[key] = partial(_timed, task)
            else:
                self._on_block_done()
                finished(key, result)

        def save(key: Key, timed: tuple[float, Any]) -> None:
            self._save(names[key], *timed)
            self._on_block_done()
            finished(key, timed[1])

        if undone:
            self.inner.run(shared, undone, save)

    def step(self, work: Callable[[], T]) -> T:
        """Run `work`, or load its result. Once saved, that replaces the results of its tasks."""
        name = fingerprint(work)
        with suppress(KeyError):
            return self._load(name)
        self._steps.append([])
        start = time.perf_counter()
        try:
            result = work()
        finally:
            parts = self._steps.pop()
        if self._save(name, time.perf_counter() - start, result, replaces=bool(parts)):
            for part in parts:
                self._store.drop(part)
            self._resuming &= len(self._steps) > 1  # the earlier run got no further than this
        else:
            self._steps[-1] += parts
        return result

    def _load(self, name: str) -> Any:
        result = self._store[name]
        self._steps[-1].append(name)
        return result

    def _save(self, name: str, seconds: float, result: Any, replaces: bool = False) -> bool:
        if not replaces:
            if seconds < LEAST_SECONDS:
                return False
            if (size := _size(result)) > seconds * _BYTES_A_SECOND:
                return False
            if self._store.size + size > self._most_bytes:
                return False
        if self._threads != self._saved_threads:
            self._store[_THREADS] = self._saved_threads = self._threads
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


# Finished work on disk, one checked file for each piece.


class BlockStore:
    """A file is named for its key, and starts with a checksum of the key and the rest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = {path.stem: path for path in folder.glob("*.block")}
        self.size = sum(path.stat().st_size for path in self._files.values())

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, key: str) -> Any:
        """A damaged block is dropped, and counts as missing."""
        path = self._files[key]
        try:
            with path.open("rb") as file:
                if file.read(_CHECKSUM_BYTES) == _checksum(key, file):
                    file.seek(_CHECKSUM_BYTES)
                    return _DataOnly(file).load()
        except (OSError, pickle.UnpicklingError):
            pass
        note(f"{path} is damaged, so its work is done again.")
        self.drop(key)
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        with writing_to(self.folder):
            if not self.folder.exists():
                self._start_afresh()
            path = self.folder / f"{key}.block"
            with replacing(path) as draft, draft.open("r+b") as file:
                file.seek(_CHECKSUM_BYTES)
                pickle.dump(value, file, protocol=5)
                checksum = _checksum(key, file)
                file.seek(0)
                file.write(checksum)
                self.drop(key)
            self._files[key] = path
            self.size += path.stat().st_size

    def drop(self, key: str) -> None:
        if (path := self._files.pop(key, None)) and path.exists():
            self.size -= path.stat().st_size
            path.unlink()

    def _start_afresh(self) -> None:
        """Delete the work saved for other inputs, and make the folder.

        This waits for the first save, so that a run that fails early loses nothing.
        """
        if self.folder.parent.exists():
            note("The inputs or settings have changed, so the unfinished run is not carried on.")
            shutil.rmtree(self.folder.parent)
        self.folder.mkdir(parents=True)


def _checksum(key: str, file: Any) -> bytes:
    file.seek(_CHECKSUM_BYTES)
    return hashlib.file_digest(file, lambda: xxh3_128(key.encode())).digest()


class _DataOnly(pickle.Unpickler):
    """Loads only arrays and our own records, so that a block file cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "numpy" and name in _NUMPY_PARTS:
            return super().find_class(module, name)
        if package == "tigermatch" and not module.endswith("__main__") and "." not in name:
            found = super().find_class(module, name)
            ours = isinstance(found, type) and found.__module__ == module
            if ours and (issubclass(found, tuple) or dataclasses.is_dataclass(found)):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not data")
