"""Runs a graph of tasks on Dask: on threads, or on a distributed cluster."""

import itertools
import os
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import cached_property, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, Generic, Protocol, TypeVar

from tigermatch.errors import InputError
from tigermatch.runtime.clusters import PATIENCE
from tigermatch.runtime.graph import Finished, Graph, Key, ReadyQueue, Shared, Task, sources
from tigermatch.runtime.progress import note
from tigermatch.runtime.shared_arrays import SharedArrays, SharedValue

T = TypeVar("T")
SUBMITTED_A_THREAD = 2  # one runs, and one waits at Dask's scheduler
_SECONDS_BETWEEN_COUNTS = 2.0  # of the workers
_SECONDS_BETWEEN_NOTES = 60
_USUAL_PATIENCE = 600  # seconds


class Scheduler(Protocol):
    @property
    def threads(self) -> int: ...

    @property
    def shared_arrays(self) -> SharedArrays | None:
        """The folder through which data reaches tasks, if they are in other processes."""

    def sees(self, path: Path) -> bool:
        """Whether tasks find this file or folder where the driver does."""

    def run(self, shared: Shared, graph: Graph, finished: Finished) -> None:
        """Run every task, and call `finished` in this thread as each ends.

        A member of `shared` that the last call had too must not have changed since.
        """


class Inline:
    threads = 1
    shared_arrays: SharedArrays | None = None

    def sees(self, path: Path) -> bool:
        return True

    def run(self, shared: Shared, graph: Graph, finished: Finished) -> None:
        ready = ReadyQueue(graph)
        while ready:
            key, inputs = ready.pop()
            ready.finish(key, result := graph[key].call(*shared, *inputs))
            finished(key, result)


class Threads(Inline):
    """Dask's threaded scheduler: no socket and no start-up cost. The kernels release the GIL."""

    def __init__(self, threads: int | None = None) -> None:
        from dask.system import CPU_COUNT

        self.threads: int = threads or CPU_COUNT

    def run(self, shared: Shared, graph: Graph, finished: Finished) -> None:
        from dask.threaded import get

        calls = {
            key: (partial(_boxed, shared, task), *sources(task)) for key, task in graph.items()
        }
        leaves = calls.keys() - {source for _, *needed in calls.values() for source in needed}

        def ended(key: Key, box: list[Any], *_: Any) -> None:
            finished(key, box.pop() if key in leaves else box[0])

        wanted = [key for key in graph if key in leaves]
        get(calls, wanted, num_workers=self.threads, callbacks=[(None, None, None, ended, None)])


def _boxed(shared: Shared, task: Task, *boxes: list[Any]) -> list[Any]:
    """The result in a list that can be emptied, since Dask holds those of leaves to the end."""
    results = dict(zip(sources(task), boxes, strict=True))
    return [task.call(*shared, *(results[source][0][place] for source, place in task.inputs))]


class PerMember(Generic[T]):
    """Applies a costly function to each shared value, unless the last call had the same one."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        self._function, self._last = function, dict[int, tuple[Any, T]]()

    def __call__(self, shared: Shared) -> list[T]:
        last = self._last
        self._last = {id(v): last.get(id(v)) or (v, self._function(v)) for v in shared}
        return [self._last[id(value)][1] for value in shared]


class Cluster:
    """A distributed cluster.

    If the workers can see `shared_folder`, they read the values that the tasks share from files
    there. Otherwise each worker is sent them once, and holds them in memory.

    Dask is given a task only once its inputs exist, so no result has to stay on a worker, and one
    that dies takes only its running tasks with it.
    """

    def __init__(self, client: Any, shared_folder: Path | None = None) -> None:
        self._client, self._folder = client, shared_folder
        self._copies = PerMember(self._sent)
        self._run = uuid.uuid4().hex  # others may be sweeping other people on this cluster
        self._numbers = itertools.count()
        self._threads, self._counted = 0, 0.0

    @property
    def threads(self) -> int:
        return max(1, self._count_threads())

    def _count_threads(self) -> int:
        if not self._threads or monotonic() - self._counted >= _SECONDS_BETWEEN_COUNTS:
            self._threads, self._counted = sum(self._client.nthreads().values()), monotonic()
        return self._threads

    def sees(self, path: Path) -> bool:
        place = str(path.absolute())
        return self._on_any_worker(partial(os.path.exists, place)) and all(
            self._client.run(os.path.exists, place, on_error="ignore").values()
        )

    def _on_any_worker(self, call: Callable[[], T]) -> T:
        """Submitting a task, unlike waiting for a worker, tells a Slurm job that it needs some."""
        results: dict[Key, T] = {}
        self._dispatch([], {("probe",): Task(call)}, results.__setitem__)
        return results.pop(("probe",))

    @cached_property
    def shared_arrays(self) -> SharedArrays | None:
        if self._folder is None:
            return None
        if self.sees(self._folder):
            return SharedArrays(self._folder)
        note(f"The workers do not see {self._folder}, so each holds the cohort in memory.")
        return None

    def run(self, shared: Shared, graph: Graph, finished: Finished) -> None:
        self._dispatch(self._copies(shared), graph, finished)

    def _sent(self, value: Any) -> Any:
        if self.shared_arrays:
            return self.shared_arrays.send(value)
        if not self._count_threads():
            self._on_any_worker(bool)
        return self._client.scatter([_InMemory(value)], broadcast=True, hash=False)[0]

    def _dispatch(self, copies: list[Any], graph: Graph, finished: Finished) -> None:
        from distributed import KilledWorker

        ready, running, ended = ReadyQueue(graph), dict[Any, Key](), SimpleQueue[Any]()
        try:
            while ready or running:
                while ready and len(running) < SUBMITTED_A_THREAD * max(1, self._count_threads()):
                    key, inputs = ready.pop()
                    running[future := self._submit(graph[key], copies, inputs)] = key
                    future.add_done_callback(ended.put)
                futures = self._next_ended(ended)
                for future, result in zip(futures, self._client.gather(futures), strict=True):
                    if isinstance(result, CancelledError | InputError):
                        raise result
                    ready.finish(key := running.pop(future), result)
                    finished(key, result)
        except KilledWorker:
            raise InputError(
                "One worker after another died on the same block, perhaps for want of memory. "
                "Give each more, and run the same command again."
            ) from None
        except CancelledError:
            raise InputError("The cluster was lost. Run the same command again.") from None
        finally:
            for future in running:
                future.release()

    def _submit(self, task: Task, copies: list[Any], inputs: list[Any]) -> Any:
        key = f"tigermatch-{self._run}", next(self._numbers)
        return self._client.submit(self._bound(task, inputs), *copies, key=key)

    @staticmethod
    def _bound(task: Task, inputs: list[Any]) -> Callable[..., Any]:
        """In a `partial`, the inputs are not searched for futures, which takes long."""
        return partial(_call, task.call, inputs)

    def _next_ended(self, ended: "SimpleQueue[Any]") -> list[Any]:
        """Wait for one task or more. While there is no worker, say so, and in the end give up."""
        import dask

        patience, waited, noted = dask.config.get(PATIENCE, _USUAL_PATIENCE), 0.0, -1.0
        while True:
            try:
                first = ended.get(timeout=_SECONDS_BETWEEN_COUNTS)
                return [first, *(ended.get() for _ in range(ended.qsize()))]
            except Empty:
                waited = 0 if self._count_threads() else waited + _SECONDS_BETWEEN_COUNTS
            if patience is not None and waited > patience:
                raise InputError(
                    f"The cluster had no worker for {patience:g} seconds. Start some, and run the "
                    f"same command again. To wait longer, set {PATIENCE} in Dask's config."
                )
            if waited and waited // _SECONDS_BETWEEN_NOTES != noted:
                noted = waited // _SECONDS_BETWEEN_NOTES
                note("The cluster has no worker. Waiting for one.")


class _InMemory:
    def __init__(self, value: Any) -> None:
        self._value = value

    def load(self) -> Any:
        return self._value


def _call(call: Callable[..., Any], inputs: Sequence[Any], *copies: SharedValue | _InMemory) -> Any:
    try:
        return call(*(copy.load() for copy in copies), *inputs)
    except InputError as error:  # if raised, Dask would log it with the user's cell that it quotes
        return error
