"""Saves finished work, so that the same command resumes after a kill.

A result is stored under a fingerprint of all its inputs: a task's arguments and the values that the
tasks share, or whatever a step refers to. A resumed run starts from the top, takes the same path,
and finds the finished work on disk. It can never be given the result of other work.

Tasks save their own results. On a cluster those files are also how one task's outputs reach the
next, so the driver handles only their paths.
"""

import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import cloudpickle

from tigermatch.runtime.block_files import BlockStore, read_output, write_block
from tigermatch.runtime.fingerprints import NotFingerprinted, fingerprint
from tigermatch.runtime.graph import Finished, Graph, Key, Shared, Task, count_users, sources
from tigermatch.runtime.schedulers import PerMember, Scheduler
from tigermatch.runtime.shared_arrays import SharedArrays

T = TypeVar("T")
LEAST_SECONDS = 0.02  # quicker work is simply done again
_BYTES_A_SECOND = 50e6  # and so is work that would take about as long to read back
_LEAST_ROOM, _ROOM_A_SHARED_BYTE = 1 << 30, 16


class Checkpoints(NotFingerprinted):
    """Wraps a scheduler: saves the results of its tasks, and skips those that are not needed."""

    def __init__(
        self, scheduler: Scheduler, folder: Path, on_block_done: Callable[[], None]
    ) -> None:
        self.inner, self.store, self._on_block_done = scheduler, BlockStore(folder), on_block_done
        self._steps: list[list[str]] = [[]]  # the blocks of each step under way
        self._fingerprints, self._room = PerMember(self._fingerprint), _LEAST_ROOM
        self._unsaved_plan: dict[str, int] = {}
        self._beyond_room: list[str] = []

    @property
    def threads(self) -> int:
        return self.inner.threads

    @property
    def shared_arrays(self) -> SharedArrays | None:
        return self.inner.shared_arrays

    def sees(self, path: Path) -> bool:
        return self.inner.sees(path)

    @cached_property
    def tasks_save(self) -> bool:
        """Otherwise the driver saves for them."""
        return bool(self.shared_arrays) or self.sees(self.store.folder.parents[1])

    def _fingerprint(self, value: Any) -> str:
        self._room = max(self._room, _ROOM_A_SHARED_BYTE * _size(value))
        return fingerprint(value)

    def first_threads(self, shared: Any, arguments: Any) -> int:
        """The number is saved with the first block of the next graph."""
        name = fingerprint((self._fingerprints((shared,)), arguments))
        with suppress(KeyError):
            return self._load(name)
        self._unsaved_plan = {name: self.threads}
        return self._unsaved_plan[name]

    def run(self, shared: Shared, graph: Graph, finished: Finished) -> None:
        names, users = _names(self._fingerprints(shared), graph), count_users(graph)
        saved = _SavedWork(graph, names, self.store)
        undone = {}
        for key, task in graph.items():
            if key in saved.covered:
                self._on_block_done()
                finished(key, None if users[key] else self.store[names[key]])
            else:
                undone[key] = self._saving(task, names.get(key), not users[key], saved)

        def ended(key: Key, done: _Done) -> None:
            size = done.size
            if done.worth_saving and not size:
                size = write_block(self.store.path(names[key]), done.values())
            if size:
                self.store.add(names[key], size)
                saved.cover(key)
                self._save_plan()
            self._on_block_done()
            finished(key, None if users[key] else done[0].value)

        if undone:
            self.inner.run(shared, undone, ended)
        self._unsaved_plan = {}
        self._keep([name for name in names.values() if name in self.store], bool(users))

    def _keep(self, new: list[str], is_sweep: bool) -> None:
        """Of the results that do not fit in the room, only that of the largest sweep stays."""
        sizes = self.store.sizes

        def size(names: list[str]) -> int:
            return sum(sizes.get(name, 0) for name in names)

        if sum(sizes.values()) - size(self._beyond_room) <= self._room:
            self._steps[-1] += new
            return
        if is_sweep and size(new) >= size(self._beyond_room):
            self._steps[-1] += new
            new, self._beyond_room = self._beyond_room, new
        for name in set(new) - set(self._beyond_room):
            self.store.drop(name)

    def _saving(self, task: Task, name: str | None, leaf: bool, saved: "_SavedWork") -> Task:
        """The task as it runs: it takes some inputs from an earlier run, and saves its result."""
        earlier = {}
        for number, (source, place) in enumerate(task.inputs):
            if source in saved.covered:
                output = _Output.in_file(self.store.path(saved.names[source]), place)
                earlier[number] = output if self.tasks_save else _Output(output.load(), 0)
        path = self.store.path(name) if name and self.tasks_save else None
        to_file = bool(path and self.shared_arrays and not leaf)
        call = _Saving(task.call, len(task.inputs), earlier, leaf, bool(name), path, to_file)
        return Task(call, tuple(o for o in task.inputs if o.key not in saved.covered))

    def _save_plan(self) -> None:
        while self._unsaved_plan:
            name, self.store[name] = self._unsaved_plan.popitem()
            self._steps[-1].append(name)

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
        fits = sum(self.store.sizes.values()) <= self._room
        if parts or (fits and _is_worth_saving(time.perf_counter() - start, _size(result))):
            self.store[name] = result
            self._steps[-1].append(name)
        for part in parts:
            self.store.drop(part)
        return result

    def _load(self, name: str) -> Any:
        result = self.store[name]
        self._steps[-1].append(name)
        return result


def _names(shared: list[str], graph: Graph) -> dict[Key, str]:
    """Of the tasks that may be saved. A name covers the tasks before it, through theirs."""
    names = dict[Key, str]()
    for key, task in graph.items():
        inputs = " ".join(f"{names[source]}:{place}" for source, place in task.inputs)
        names[key] = fingerprint((shared, task.call, inputs))
    return {key: name for key, name in names.items() if graph[key].checkpoint}


class _SavedWork:
    """The tasks that are *covered*: their result is on disk, or those of all their users are.

    The file of a task whose users are all covered is dropped.
    """

    def __init__(self, graph: Graph, names: dict[Key, str], store: BlockStore) -> None:
        self._graph, self.names, self._store = graph, names, store
        self._uncovered_users, self.covered = count_users(graph), set[Key]()
        for key, name in reversed(names.items()):
            if key not in self.covered and name in store:
                self.cover(key)

    def cover(self, key: Key) -> None:
        waiting = [key]
        while waiting:
            if (key := waiting.pop()) in self.covered:
                continue
            self.covered.add(key)
            for source in sources(self._graph[key]):
                self._uncovered_users[source] -= 1
                if not self._uncovered_users[source]:
                    waiting.append(source)
                    if source in self.names:
                        self._store.drop(self.names[source])


# What runs in a task's place, wherever that is.


class _Output(NamedTuple):
    value: Any  # or its place in the file
    seconds: float  # that it would take to get it again after a kill
    file: str | None = None

    @classmethod
    def in_file(cls, path: Path, place: int) -> "_Output":
        return cls(place, 0, str(path))

    def load(self) -> Any:
        return read_output(Path(self.file), self.value) if self.file else self.value


@dataclass(frozen=True)
class _Done:
    """A task's outputs. A leaf has one: its result."""

    outputs: Sequence[Any] | Path
    seconds: float  # for each
    worth_saving: bool
    size: int  # of the file, if the task saved one

    def __getitem__(self, place: int) -> _Output:
        if isinstance(self.outputs, Path):
            return _Output.in_file(self.outputs, place)
        return _Output(self.outputs[place], self.seconds)

    def values(self) -> Sequence[Any]:
        assert not isinstance(self.outputs, Path)
        return self.outputs


@dataclass(frozen=True)
class _Saving:
    call: Callable[..., Any]
    inputs: int
    earlier: dict[int, _Output]  # by their places among the inputs
    leaf: bool
    checkpoint: bool
    path: Path | None  # None if the task does not save its own result
    to_file: bool  # whether its users read the file, so that it is always written

    def __call__(self, *args: Any) -> _Done:
        shared = args[: len(args) - self.inputs + len(self.earlier)]
        new = iter(args[len(shared) :])
        inputs = [self.earlier.get(number) or next(new) for number in range(self.inputs)]
        seconds, result = _timed(self.call, *shared, *(output.load() for output in inputs))
        outputs = [result] if self.leaf else result
        if self.path and self.to_file:
            return _Done(self.path, 0, True, write_block(self.path, outputs))
        if not self.checkpoint:
            return _Done(outputs, 0, False, 0)
        seconds, size = seconds + sum(output.seconds for output in inputs), _size(outputs)
        # A result that takes the place of files is always saved, so that those can go.
        worth = _is_worth_saving(seconds, size) or any(output.file for output in inputs)
        written = write_block(self.path, outputs) if worth and self.path else 0
        seconds = size / _BYTES_A_SECOND if worth else seconds
        return _Done(outputs, seconds / len(outputs), worth, written)


def _timed(call: Callable[..., T], *args: Any) -> tuple[float, T]:
    start = time.perf_counter()
    result = call(*args)
    return time.perf_counter() - start, result


def _is_worth_saving(seconds: float, size: int) -> bool:
    return seconds >= max(LEAST_SECONDS, size / _BYTES_A_SECOND)


def _size(value: Any) -> int:
    """The bytes of a value's arrays."""
    buffers: list[pickle.PickleBuffer] = []
    cloudpickle.dump(value, SimpleNamespace(write=len), protocol=5, buffer_callback=buffers.append)
    return sum(buffer.raw().nbytes for buffer in buffers)
