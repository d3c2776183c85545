"""One run's scheduler, progress and measurements."""

import itertools
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from tigermatch.errors import InputError
from tigermatch.runtime.clusters import joined_cluster, local_cluster
from tigermatch.runtime.fingerprints import Unnamed, fingerprint
from tigermatch.runtime.journal import Journal
from tigermatch.runtime.schedulers import Cluster, Inline, Key, Scheduler, Threads
from tigermatch.runtime.status import StatusFile

T = TypeVar("T")
_MOST_WORKERS = 1024
_WHERE = ("client", "scheduler", "workers", "threads", "progress")
_rehearsal: ContextVar[dict[str, Any] | None] = ContextVar("rehearsal", default=None)
_running: ContextVar["Engine | None"] = ContextVar("running", default=None)


class _InputsRead(Exception):
    pass


@contextmanager
def rehearsal() -> Iterator[dict[str, Any]]:
    """Stop a command once it has read and checked its inputs: at its first stage but `read`.

    Gives what the command's summary would say of its inputs and settings.
    """
    facts: dict[str, Any] = {}
    token = _rehearsal.set(facts)
    try:
        with suppress(_InputsRead):
            yield facts
    finally:
        _rehearsal.reset(token)


def rehearsing() -> bool:
    return _rehearsal.get() is not None


def tell_rehearsal(summary: dict[str, Any]) -> None:
    if (facts := _rehearsal.get()) is not None:
        facts.update(summary)


@dataclass
class Engine(Unnamed):
    scheduler: Scheduler = field(default_factory=Threads)
    progress: bool = False
    block: int | None = None  # people along the side of a task; by default sized to the work
    stage_name: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    sweeps: int = 0
    pairs_swept: int = 0
    findings: dict[str, Any] = field(default_factory=dict)  # what a step adds to the summary
    status: StatusFile | None = None

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        if rehearsing() and name != "read":
            raise _InputsRead
        self.stage_name, start = name, time.perf_counter()
        if self.status:
            self.status.stage(name)
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - start, 3)

    def kept(self, step: Callable[[], T]) -> T:
        """The result of a step of many tasks, which a resumed run need not work through again.

        The step must change nothing but what it returns.
        """
        if not isinstance(self.scheduler, Journal):
            return step()
        result, sweeps, pairs, findings = self.scheduler.step(partial(self._apart, step))
        self.sweeps, self.pairs_swept = self.sweeps + sweeps, self.pairs_swept + pairs
        self.findings.update(findings)
        return result

    def _apart(self, step: Callable[[], T]) -> tuple[T, int, int, dict[str, Any]]:
        """A step's result with what it adds to the measurements, which are left as they were."""
        sweeps, pairs, known = self.sweeps, self.pairs_swept, fingerprint(self.findings)
        result = step()
        findings = dict(self.findings) if fingerprint(self.findings) != known else {}
        added = self.sweeps - sweeps, self.pairs_swept - pairs
        self.sweeps, self.pairs_swept = sweeps, pairs
        return result, *added, findings

    def keep_in(self, folder: Path) -> None:
        """From here on, keep finished work in `folder`, and use what it already holds."""
        counted = self.status.block_done if self.status else lambda: None
        self.scheduler = Journal(self._unkept(), folder, counted)

    def for_files(self, path: Path) -> "Engine":
        """An engine for tasks that read or write at `path`, and so cannot be kept."""
        scheduler = self._unkept()
        return Engine(scheduler if scheduler.sees(path) else Threads(), self.progress)

    def _unkept(self) -> Scheduler:
        return self.scheduler.inner if isinstance(self.scheduler, Journal) else self.scheduler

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
    parcels: Path | None = None,
) -> Iterator[Engine]:
    """An engine on a Dask cluster that exists, on new worker processes, or on threads.

    A cluster's workers read what they share from the folder `parcels`, if there is one.
    """
    if sum(choice is not None for choice in (client, scheduler, workers, threads)) > 1:
        raise InputError("Choose one of threads, workers, a scheduler and a Dask client.")
    for name, count in (("workers", workers), ("threads", threads)):
        fits = isinstance(count, Integral) and 1 <= int(count) <= _MOST_WORKERS
        if count is not None and not fits:
            raise InputError(f"{name} is {count!r}. Give a number from 1 to {_MOST_WORKERS}.")
    if client is not None and not hasattr(client, "nthreads"):
        raise InputError(f"client is {client!r}. Give a dask.distributed.Client.")
    with ExitStack() as stack:
        if (workers or scheduler) and not rehearsing():
            cluster = local_cluster(workers) if workers else joined_cluster(str(scheduler))
            client = stack.enter_context(cluster)
        engine = Engine(Threads(threads) if client is None else Cluster(client, parcels), progress)
        stack.callback(_running.reset, _running.set(engine))
        yield engine


def take_where(options: dict[str, Any]) -> dict[str, Any]:
    """Take out of a public function's options those that `start_engine` wants."""
    return {name: options.pop(name) for name in _WHERE if name in options}


def running_engine() -> Engine:
    """The engine of the run under way, for the readers of files; outside a run, threads."""
    return _running.get() or Engine()


def peak_memory_mb() -> int:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset >> 20
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)
