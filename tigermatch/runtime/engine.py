"""One run's scheduler, progress and measurements."""

import itertools
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tigermatch.errors import InputError
from tigermatch.runtime.clusters import joined_cluster, local_cluster
from tigermatch.runtime.schedulers import Cluster, Inline, Key, Scheduler, Threads

T = TypeVar("T")
_MOST_WORKERS = 1024
ENGINE_OPTIONS = ("client", "scheduler", "workers", "threads", "progress")
_rehearsing = ContextVar("rehearsing", default=False)


class _InputsRead(Exception):
    pass


@contextmanager
def rehearsal() -> Iterator[None]:
    """Stop a command once it has read and checked its inputs: at its first stage but `read`."""
    token = _rehearsing.set(True)
    try:
        with suppress(_InputsRead):
            yield
    finally:
        _rehearsing.reset(token)


@dataclass
class Engine:
    scheduler: Scheduler = field(default_factory=Threads)
    progress: bool = False
    block: int | None = None  # people along the side of a task; by default sized to the work
    stage_name: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    sweeps: int = 0
    pairs_swept: int = 0
    findings: dict[str, Any] = field(default_factory=dict)  # what a step adds to the summary

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        if _rehearsing.get() and name != "read":
            raise _InputsRead
        self.stage_name, start = name, time.perf_counter()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - start, 3)

    def kept(self, step: Callable[[], T]) -> T:
        """The result of a step of many tasks, which a resumed run need not work through again.

        The step must change nothing but what it returns.
        """
        return step()

    def in_order(self, shared: Any, tasks: Iterable[Callable[[Any], T]]) -> Iterator[T]:
        """Call each task on `shared`. Only a few results are held at a time."""
        self.sweeps += 1
        name = "blocks", self.sweeps
        numbered = (((*name, k), task) for k, task in enumerate(tasks))
        while batch := dict[Key, Any](itertools.islice(numbered, 4 * self.scheduler.threads)):
            done: dict[Key, T] = {}
            (self.scheduler if len(batch) > 1 else Inline()).run(shared, batch, done.__setitem__)
            yield from map(done.pop, batch)


@contextmanager
def start_engine(
    *,
    client: Any = None,
    scheduler: str | None = None,
    workers: int | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Iterator[Engine]:
    """An engine on the caller's Dask client, on new worker processes, or on threads."""
    if sum(choice is not None for choice in (client, scheduler, workers, threads)) > 1:
        raise InputError("Choose one of threads, workers, a scheduler and a Dask client.")
    for name, count in (("workers", workers), ("threads", threads)):
        if count is not None and count not in range(1, _MOST_WORKERS + 1):
            raise InputError(f"{name} is {count!r}. Give a number from 1 to {_MOST_WORKERS}.")
    if workers or scheduler:
        with local_cluster(workers) if workers else joined_cluster(str(scheduler)) as own:
            yield Engine(Cluster(own), progress)
    else:
        yield Engine(Threads(threads) if client is None else Cluster(client), progress)


def peak_memory_mb() -> int:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset >> 20
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)
