"""Tasks that take the results of other tasks, and the order in which they may run."""

import heapq
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

Key = tuple[Hashable, ...]  # it starts with a name for the kind of task
Shared = tuple[Any, ...]


class Output(NamedTuple):
    """One item of the sequence that a task returns."""

    key: Key
    place: int


class Task(NamedTuple):
    """`call(*shared, *inputs)`. It must be deterministic, and leave its arguments unchanged."""

    call: Callable[..., Any]
    inputs: tuple[Output, ...] = ()
    checkpoint: bool = True  # false if it writes files, or returns people's answers


# A task stands after those whose outputs it takes. Of those that are ready, the earlier go first.
Graph = Mapping[Key, Task]
# Told of each task as it ends. It may use the result only of a *leaf*, whose outputs no task takes.
Finished = Callable[[Key, Any], None]


def sources(task: Task) -> list[Key]:
    return list(dict.fromkeys(output.key for output in task.inputs))


def count_users(graph: Graph) -> Counter[Key]:
    """For each task, how many others take its outputs."""
    return Counter(source for task in graph.values() for source in sources(task))


class ReadyQueue:
    """Hands out tasks once their inputs exist, and holds each result until its last user starts."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._keys = graph, list(graph)
        self._results: dict[Key, Any] = {}
        self._unstarted_users = count_users(graph)
        self._users: dict[Key, list[int]] = {key: [] for key in graph}
        self._missing = []
        for number, task in enumerate(graph.values()):
            self._missing.append(len(needed := sources(task)))
            for source in needed:
                self._users[source].append(number)
        self._ready = [number for number, missing in enumerate(self._missing) if not missing]

    def __bool__(self) -> bool:
        return bool(self._ready)

    def pop(self) -> tuple[Key, list[Any]]:
        """The first task that is ready, and its inputs."""
        task = self._graph[key := self._keys[heapq.heappop(self._ready)]]
        inputs = [self._results[source][place] for source, place in task.inputs]
        for source in sources(task):
            self._unstarted_users[source] -= 1
            if not self._unstarted_users[source]:
                del self._results[source]
        return key, inputs

    def finish(self, key: Key, result: Any) -> None:
        for number in self._users[key]:
            self._results[key] = result
            self._missing[number] -= 1
            if not self._missing[number]:
                heapq.heappush(self._ready, number)
