"""Tasks whose results grow with the people, and so should not pass through a cluster's driver.

Workers that see the shared folder leave such results there. On threads they are simply returned.
"""

import pickle
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tigermatch.errors import writing_to
from tigermatch.runtime.executor import Executor, row_parts
from tigermatch.runtime.schedulers import Inline, Threads
from tigermatch.runtime.shared_arrays import left_in_files

T = TypeVar("T")
_TASKS_A_THREAD = 4


def map_large(
    executor: Executor | None, call: Callable[..., T], items: Sequence[Any], rows: int, *args: Any
) -> list[T]:
    """`call(item, *args)` for each item, where the arguments or results have this many `rows`.

    The large arrays of a result may be mapped from files, so nobody may change them. Workers that
    cannot leave them in files are not used, since sending would cost more than the work.
    """
    if executor is None or len(row_parts(rows)) == 1:
        return [call(item, *args) for item in items]
    threads, files = executor.scheduler.threads, executor.scheduler.shared_arrays
    size = max(1, len(items) // (_TASKS_A_THREAD * threads))
    calls = [partial(_map_some, call, slice(k, k + size)) for k in range(0, len(items), size)]
    if files and files.takes_results:
        leaving = [partial(left_in_files, files.folder, call) for call in calls]
        results = list(map(files.adopt, executor.each((items, args), leaving)))
    else:
        here = Threads(min(threads, Threads().threads)) if len(calls) > 1 else Inline()
        results = Executor(here).each((items, args), calls)
    return [result for some in results for result in some]


def call_large(executor: Executor | None, call: Callable[..., T], rows: int, *args: Any) -> T:
    """`call(*args)`, in the way of `map_large`."""
    return map_large(executor, call, args[:1], rows, *args[1:])[0]


def _map_some(call: Callable[..., T], some: slice, shared: tuple[Any, Any]) -> list[T]:
    items, args = shared
    return [call(item, *args) for item in items[some]]


# Lists that one task makes, and of which each later task needs only an item or two.


class FiledList(Sequence[Any]):
    """A list in a file. An item is read when it is asked for."""

    def __init__(self, folder: Path, items: Sequence[Any]) -> None:
        self._path, self._starts = folder / uuid.uuid4().hex, []
        with writing_to(folder), self._path.open("wb") as file:
            for item in items:
                self._starts.append(file.tell())
                pickle.dump(item, file, protocol=5)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, place: Any) -> Any:
        with self._path.open("rb") as file:
            file.seek(self._starts[place])
            return pickle.load(file)


@contextmanager
def passing_lists(executor: Executor) -> Iterator[Callable[[list[Any]], Sequence[Any]]]:
    """A function by which a task makes a list cheap to pass on. The list lasts until the exit."""
    if not (files := executor.scheduler.shared_arrays):
        yield list
        return
    folder = files.folder / uuid.uuid4().hex
    with writing_to(files.folder):
        folder.mkdir(mode=0o700)
    try:
        yield partial(FiledList, folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
