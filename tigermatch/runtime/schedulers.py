"""Runs a batch of tasks on Dask: on threads, or on a distributed cluster."""

import uuid
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, Protocol

Key = tuple[Hashable, ...]
Tasks = Mapping[Key, Callable[[Any], Any]]
Finished = Callable[[Key, Any], None]


class Scheduler(Protocol):
    @property
    def threads(self) -> int: ...

    def run(self, shared: Any, tasks: Tasks, finished: Finished) -> None:
        """Call every task on `shared`, and `finished` in this thread as each result comes."""


class Inline:
    threads = 1

    def run(self, shared: Any, tasks: Tasks, finished: Finished) -> None:
        for key, task in tasks.items():
            finished(key, task(shared))


class Threads:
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
    """A distributed cluster. What the tasks share goes to each worker once."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._shared: Any = None
        self._copy: Any = None
        self._run = uuid.uuid4().hex  # others may be sweeping other people on this cluster

    @property
    def threads(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def run(self, shared: Any, tasks: Tasks, finished: Finished) -> None:
        from distributed import as_completed

        if shared is not self._shared:
            (self._copy,) = self._client.scatter([shared], broadcast=True, hash=False)
            self._shared = shared
        keys = {
            self._client.submit(task, self._copy, key=(f"{key[0]}-{self._run}", *key[1:])): key
            for key, task in tasks.items()
        }
        for future, result in as_completed(keys, self._client.loop, with_results=True):
            finished(keys.pop(future), result)
