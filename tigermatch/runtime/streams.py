"""Tasks that yield more than memory could hold, which the driver takes a piece at a time.

Each task writes its pieces to a file beside the blocks, and its checkpoint names that file.
"""

import itertools
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from xxhash import xxh3_128

from tigermatch.errors import writing_to
from tigermatch.runtime.block_files import read_pieces
from tigermatch.runtime.checkpoints import Checkpoints
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.fingerprints import NotFingerprinted
from tigermatch.runtime.graph import Key, Output, Task
from tigermatch.runtime.progress import Advance, note
from tigermatch.runtime.schedulers import Inline

_BYTES_AT_A_TIME = 1 << 18
_STREAMS_A_THREAD = 4  # whose pieces are in memory at a time, where there are no files


class Stream(NamedTuple):
    """`call(shared, *results)` yields the pieces. Each of `first` is a task that gives a result."""

    call: Callable[..., Iterator[Any]]
    first: Sequence[Callable[[Any], Any]]
    cost: int  # for the progress bar


class _File(NamedTuple):
    name: str
    checksum: bytes


class StreamFolder(NotFingerprinted):
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, executor: Executor) -> "StreamFolder | None":
        """None unless the tasks save checkpoints. Its files stay until the blocks' folder goes."""
        scheduler = executor.scheduler
        if isinstance(scheduler, Checkpoints) and scheduler.tasks_save:
            return cls(scheduler.store.folder)
        return None

    def write(self, pieces: Iterator[Any]) -> _File:
        name, checksum = f"{uuid.uuid4().hex}.pieces", xxh3_128()
        with writing_to(self.path):
            self.path.parent.mkdir(exist_ok=True)
            self.path.mkdir(exist_ok=True)
            (self.path / name).touch(mode=0o600)
            with (self.path / name).open("wb") as file:

                def write(data: bytes) -> None:
                    file.write(data)
                    checksum.update(data)

                for piece in pieces:
                    pickle.dump(piece, SimpleNamespace(write=write), protocol=5)
        return _File(name, checksum.digest())

    def names(self) -> set[str]:
        return {path.name for path in self.path.glob("*.pieces")}

    def holds(self, file: _File) -> bool:
        with suppress(OSError), (self.path / file.name).open("rb") as opened:
            checksum = xxh3_128()
            while data := opened.read(_BYTES_AT_A_TIME):
                checksum.update(data)
            return checksum.digest() == file.checksum
        return False


def streamed(
    executor: Executor,
    shared: Any,
    streams: Sequence[Stream],
    folder: StreamFolder | None,
    advance: Advance,
) -> Iterator[Any]:
    """The pieces of all the streams, in order. With no `folder`, a stream must fit in memory."""
    if folder is None:
        size = _STREAMS_A_THREAD * executor.scheduler.threads
        for start in range(0, len(streams), size):
            lists = _run(executor, shared, streams[start : start + size], list, advance)
            yield from itertools.chain.from_iterable(lists)
        return
    earlier = folder.names()
    files = _run(executor, shared, streams, folder.write, advance)
    new = folder.names() - earlier
    for number, stream in enumerate(streams):
        if files[number].name not in new and not folder.holds(files[number]):
            note(f"{folder.path / files[number].name} is damaged, so its work is done again.")
            unsaved = executor.for_files(folder.path.parents[1])
            (files[number],) = _run(unsaved, shared, [stream], folder.write, lambda _: None)
        yield from read_pieces(folder.path / files[number].name)


def _run(
    executor: Executor,
    shared: Any,
    streams: Sequence[Stream],
    keep: Callable[[Iterator[Any]], Any],
    advance: Advance,
) -> list[Any]:
    """What `keep` makes of the pieces of each stream."""
    graph, kept = dict[Key, Task](), dict[int, Any]()
    for number, stream in enumerate(streams):
        for k, call in enumerate(stream.first):
            graph["first", number, k] = Task(partial(_boxed, call))
        inputs = tuple(Output(("first", number, k), 0) for k in range(len(stream.first)))
        graph["stream", number] = Task(partial(_kept, keep, stream.call), inputs)

    def finished(key: Any, result: Any) -> None:
        if key[0] == "stream":
            kept[key[1]] = result
            advance(streams[key[1]].cost)

    (executor.scheduler if len(graph) > 1 else Inline()).run((shared,), graph, finished)
    return [kept[number] for number in range(len(streams))]


def _boxed(call: Callable[[Any], Any], shared: Any) -> list[Any]:
    return [call(shared)]


def _kept(keep: Callable[[Iterator[Any]], Any], call: Callable[..., Any], *args: Any) -> Any:
    return keep(call(*args))
