"""Runs a batch of tasks on Dask: on threads, or on a distributed cluster."""

import tempfile
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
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


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """A client of one-thread worker processes that nobody else on the machine can use or read.

    Whoever reaches a Dask port runs code as its owner, so the ports are on loopback behind TLS
    with throwaway keys, and the plain HTTP servers have no pages.
    """
    import dask
    from distributed import Client, LocalCluster, Security

    closed: dict[str, Any] = {
        f"distributed.{server}.http.routes": [] for server in ("scheduler", "worker")
    }
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(closed))
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tls://",
            security=Security.temporary(),
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # answers are never spilled to disk
            local_directory=stack.enter_context(tempfile.TemporaryDirectory()),
            silence_logs="ERROR",
        )
        stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster, set_as_default=False))
