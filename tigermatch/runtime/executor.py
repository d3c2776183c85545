"""Where a run's tasks are executed: on threads or on a Dask cluster, perhaps with checkpoints."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from tigermatch.errors import InputError
from tigermatch.runtime.checkpoints import Checkpoints
from tigermatch.runtime.clusters import joined_cluster, local_cluster
from tigermatch.runtime.fingerprints import ROWS_A_PART, NotFingerprinted
from tigermatch.runtime.graph import Finished, Graph, Key, Shared, Task
from tigermatch.runtime.progress import Advance, progress_bar
from tigermatch.runtime.schedulers import Cluster, Inline, Scheduler, Threads
from tigermatch.runtime.shared_arrays import Stack, StackInFiles

T = TypeVar("T")
_MOST_WORKERS = 1024


@dataclass
class Executor(NotFingerprinted):
    """Nothing in it changes a result, and no step learns from it what another step found."""

    scheduler: Scheduler = field(default_factory=Threads)
    progress: bool = False  # whether long steps show a progress bar
    block: int | None = None  # people along the side of a task; by default sized to the work
    label: str = ""  # of the progress bar
    pairs_swept: int = 0  # a measurement, for the summary

    def progress_bar(self, total: int, long: bool = True) -> AbstractContextManager[Advance]:
        return progress_bar(self.label, total, self.progress and long)

    def in_order(
        self, shared: Any, calls: Iterable[Callable[[Any], T]], checkpoint: bool = True
    ) -> Iterator[T]:
        """Call each on `shared`. Only a few results are held at a time."""
        tasks = ((("part", k), Task(call, (), checkpoint)) for k, call in enumerate(calls))
        while batch := dict[Key, Task](itertools.islice(tasks, 4 * self.scheduler.threads)):
            done: dict[Key, T] = {}
            (self.scheduler if len(batch) > 1 else Inline()).run((shared,), batch, done.__setitem__)
            yield from map(done.pop, batch)

    def each(self, shared: Any, calls: Sequence[Callable[[Any], T]]) -> list[T]:
        """Call each on `shared` as a task, even if there is only one. None has a checkpoint."""
        done: dict[Key, T] = {}
        graph: dict[Key, Task] = {("call", k): Task(call) for k, call in enumerate(calls)}
        self._without_checkpoints().run((shared,), graph, done.__setitem__)
        return [done[key] for key in graph]

    def by_rows(
        self, shared: Any, call: Callable[..., Sequence[NDArray[Any]]], rows: int, *more: Any
    ) -> list[NDArray[Any]]:
        """The arrays of which `call(part, shared, *more)` gives each of `row_parts(rows)`.

        As `stacked` says, nobody may change them.
        """
        parts = [Task(partial(call, part)) for part in row_parts(rows)]
        executor = Executor(self._without_checkpoints() if len(parts) > 1 else Inline())
        return executor.stacked((shared, *more), {}, parts, rows)

    def stacked(
        self,
        shared: Shared,
        graph: Graph,
        parts: Sequence[Task],
        rows: int,
        finished: Finished = lambda key, result: None,
    ) -> list[NDArray[Any]]:
        """Run `graph`, and then a task for each of `row_parts(rows)`. Join the arrays of those.

        Workers write them to shared files where they can. The arrays are then mapped, and other
        workers would not see a change to them, so nobody may make one.
        """
        files = self.scheduler.shared_arrays
        in_files = files and len(parts) > 1 and files.takes_results
        stack = StackInFiles(rows, files.folder) if files and in_files else Stack(rows)
        last: dict[Key, Task] = {
            ("stack", number): Task(stack.wrapped(part.call, number), part.inputs, False)
            for number, part in enumerate(parts)
        }

        def ended(key: Any, result: Any) -> None:
            stack.add(key[1], result) if key in last else finished(key, result)

        self.scheduler.run(shared, {**graph, **last}, ended)
        return stack.arrays()

    def threads_for(self, shared: Any, *arguments: Any) -> int:
        """How many threads to plan some work for: as many as when it was first begun.

        With another number its tasks would differ from the saved ones, and none could be reused.
        """
        if isinstance(self.scheduler, Checkpoints):
            return self.scheduler.first_threads(shared, arguments)
        return self.scheduler.threads

    def checkpoint_in(self, folder: Path, counted: Callable[[], None] = lambda: None) -> None:
        """From here on, save finished work in `folder`, and use what it already holds."""
        self.scheduler = Checkpoints(self._without_checkpoints(), folder, counted)

    def checkpoint(self, step: Callable[[], T]) -> T:
        """The result of a step of many tasks, which a resumed run need not work through again.

        The step must change nothing but what it returns.
        """
        if not isinstance(self.scheduler, Checkpoints):
            return step()
        before = self.pairs_swept
        result, pairs = self.scheduler.step(partial(self._with_pairs_swept, step))
        self.pairs_swept = before + pairs
        return result

    def _with_pairs_swept(self, step: Callable[[], T]) -> tuple[T, int]:
        before = self.pairs_swept
        return step(), self.pairs_swept - before

    def for_files(self, path: Path) -> "Executor":
        """An executor for tasks that read or write at `path`, and so have no checkpoints."""
        scheduler = self._without_checkpoints()
        return Executor(scheduler if scheduler.sees(path) else Threads(), self.progress)

    def _without_checkpoints(self) -> Scheduler:
        return self.scheduler.inner if isinstance(self.scheduler, Checkpoints) else self.scheduler


def row_parts(rows: int) -> list[slice]:
    """One part at least, though it be empty."""
    starts = range(0, max(rows, 1), ROWS_A_PART)
    return [slice(start, min(start + ROWS_A_PART, rows)) for start in starts]


@contextmanager
def start_executor(
    *,
    client: Any = None,
    scheduler: str | None = None,
    workers: int | None = None,
    threads: int | None = None,
    progress: bool = False,
    shared_folder: Path | None = None,
) -> Iterator[Executor]:
    """An executor on a Dask cluster that exists, on new worker processes, or on threads.

    A cluster's workers read what they share from the folder `shared_folder`, if there is one.
    """
    check_where(client=client, scheduler=scheduler, workers=workers, threads=threads)
    with ExitStack() as stack:
        if workers or scheduler:
            cluster = local_cluster(workers) if workers else joined_cluster(str(scheduler))
            client = stack.enter_context(cluster)
        yield Executor(
            Threads(threads) if client is None else Cluster(client, shared_folder), progress
        )


def check_where(
    client: Any = None, scheduler: Any = None, workers: Any = None, threads: Any = None
) -> None:
    if sum(choice is not None for choice in (client, scheduler, workers, threads)) > 1:
        raise InputError("Choose one of threads, workers, a scheduler and a Dask client.")
    for name, count in (("workers", workers), ("threads", threads)):
        fits = isinstance(count, Integral) and 1 <= int(count) <= _MOST_WORKERS
        if count is not None and not fits:
            raise InputError(f"{name} is {count!r}. Give a number from 1 to {_MOST_WORKERS}.")
    if client is not None and not hasattr(client, "nthreads"):
        raise InputError(f"client is {client!r}. Give a dask.distributed.Client.")
