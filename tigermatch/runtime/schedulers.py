"""Runs a batch of tasks on Dask: on threads, or on a distributed cluster."""

import os
import uuid
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import CancelledError
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

from tigermatch.errors import InputError
from tigermatch.runtime.progress import note
from tigermatch.runtime.shared_arrays import SharedArrays, SharedValue

Key = tuple[Hashable, ...]
Tasks = Mapping[Key, Callable[[Any], Any]]
Finished = Callable[[Key, Any], None]


class Scheduler(Protocol):
    @property
    def threads(self) -> int: ...

    def sees(self, path: Path) -> bool:
        """Whether tasks find this file or folder where the driver does."""

    def run(self, shared: Any, tasks: Tasks, finished: Finished) -> None:
        """Call every task on `shared`, and `finished` in this thread as each result comes."""


class Inline:
    threads = 1

    def sees(self, path: Path) -> bool:
        return True

    def run(self, shared: Any, tasks: Tasks, finished: Finished) -> None:
        for key, task in tasks.items():
            finished(key, task(shared))


class Threads(Inline):
    """Dask's threaded scheduler: no socket and no start-up cost. The kernels release the GIL."""

    def __init__(self, threads: int | None = None) -> None:
        from dask.system import CPU_COUNT

        self.threads: int = threads or CPU_COUNT

    def run(self, shared: Any, tasks: Tasks, finished: Finished) -> None:
        from dask.threaded import get

        graph = {key: (partial(task, shared),) for key, task in tasks.items()}
        callbacks = [(None, None, None, lambda key, result, *_: finished(key, result), None)]
        get(graph, list(graph), num_workers=self.threads, callbacks=callbacks)


class Cluster:
    """A distributed cluster.

    If the workers can see `shared_folder`, they read the value that the tasks share from files
    there. Otherwise each worker is sent it once, and holds it in memory.
    """

    def __init__(self, client: Any, shared_folder: Path | None = None) -> None:
        self._client, self._folder = client, shared_folder
        self._shared: Any = None
        self._copy: Any = None
        self._batches = 0
        self._run = uuid.uuid4().hex  # others may be sweeping other people on this cluster

    @property
    def threads(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def sees(self, path: Path) -> bool:
        place = str(path.absolute())
        # Submitting a task, unlike waiting for a worker, tells a Slurm job that workers are needed.
        first = self._client.submit(os.path.exists, place, pure=False).result()
        return first and all(self._client.run(os.path.exists, place, on_error="ignore").values())

    @cached_property
    def _shared_arrays(self) -> SharedArrays | None:
        if self._folder is None:
            return None
        if self.sees(self._folder):
            return SharedArrays(self._folder)
        note(f"The workers do not see {self._folder}, so each holds the cohort in memory.")
        return None

    def run(self, shared: Any, tasks: Tasks, finished: Finished) -> None:
        from distributed import KilledWorker, as_completed

        if shared is not self._shared or self._copy is None:
            self._shared, self._copy = shared, self._sent(shared)
        self._batches += 1
        keys = {
            self._client.submit(
                _call, task, self._copy, key=(f"{key[0]}-{self._run}", self._batches, *key[1:])
            ): key
            for key, task in tasks.items()
        }
        try:
            for future, result in as_completed(keys, self._client.loop, with_results=True):
                if isinstance(result, CancelledError | InputError):
                    raise result
                finished(keys.pop(future), result)
        except KilledWorker:
            raise InputError(
                "One worker after another died on the same block, perhaps for want of memory. "
                "Give each more, and run the same command again."
            ) from None
        except CancelledError:
            raise InputError("The cluster was lost. Run the same command again.") from None

    def _sent(self, shared: Any) -> Any:
        if self._shared_arrays:
            return self._shared_arrays.send(shared)
        return self._client.scatter([_InMemory(shared)], broadcast=True, hash=False)[0]


class _InMemory:
    def __init__(self, shared: Any) -> None:
        self._shared = shared

    def call(self, task: Callable[[Any], Any]) -> Any:
        return task(self._shared)


def _call(task: Callable[[Any], Any], shared: SharedValue | _InMemory) -> Any:
    try:
        return shared.call(task)
    except InputError as error:  # if raised, Dask would log it with the user's cell that it quotes
        return error
