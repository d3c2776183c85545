"""A simulation: how long recorded tasks would take on any number of cores, and for more people.

Each worker has one thread. The driver and the scheduler have a core each besides, and each spends
its recorded time on every task, one task after another. Whatever the driver did while no task ran
is serial, and so is its own traffic. A node reads each shared file once, and each task moves the
bytes that it moved in the record, through its node's link and the file system. Both of those serve
one transfer at a time.
"""

import heapq
import itertools
import math
from collections import Counter, defaultdict, deque
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from task_trace import Cost, Shape, Trace, TracedGraph

from tigermatch.learning.evaluation.candidates import Constant
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.graph import Output, ReadyQueue, Task, sources
from tigermatch.runtime.schedulers import SUBMITTED_A_THREAD, Inline
from tigermatch.sweep.driver import SweepGraph, exact_graph, list_parts
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import BestK, CountAbove

_MANY_TASKS = 32  # with fewer, two graphs may have equally many by chance


class Network(NamedTuple):
    cores_a_node: int = 32
    link: float = 25e9 / 8  # bytes a second, for each node
    file_system: float = 10e9  # bytes a second, in all
    latency: float = 0.5e-3  # seconds, for each file that a task opens
    message: float = 5e-3  # seconds from the driver to a worker, and back


ONE_MACHINE = Network(10**6, math.inf, math.inf, 0)  # its copying is in the tasks' own time


class Workload(NamedTuple):
    """All that a replay needs. Times are in seconds."""

    graphs: list[TracedGraph]
    serial: float
    driver_moved: float  # bytes, whose time is serial too
    scheduler_a_task: float
    loading: float  # that a new worker spends on its imports and kernels

    @property
    def work(self) -> float:
        return sum(cost.seconds for graph in self.graphs for cost in graph.costs.values())


def recorded(trace: Trace, loading: float) -> Workload:
    """A task that ran alone counts as serial."""
    graphs = [graph for graph in trace.graphs if len(graph.sources) > 1]
    serial = trace.wall - sum(graph.wall for graph in graphs)
    return Workload(graphs, serial, trace.driver_moved, trace.scheduler / trace.tasks, loading)


def replay(workload: Workload, cores: int, network: Network) -> float:
    """The wall time of the whole command."""
    cluster = _Cluster(cores, network, workload)
    seconds = workload.serial + workload.driver_moved / network.link
    for graph in workload.graphs:
        seconds = cluster.run(graph, seconds)
    return seconds


class _Server:
    """Serves one request at a time, in the order in which they are made."""

    def __init__(self) -> None:
        self._free = 0.0

    def serve(self, now: float, seconds: float) -> float:
        self._free = max(self._free, now) + seconds
        return self._free


class _Cluster:
    def __init__(self, cores: int, network: Network, workload: Workload) -> None:
        self._cores, self._network, self._workload = cores, network, workload
        self._driver, self._scheduler, self._files = _Server(), _Server(), _Server()
        self._links, self._has = defaultdict(_Server), defaultdict(set)
        self._idle, self._loaded = deque(range(cores)), set()
        self._events, self._order = [], itertools.count()

    def run(self, graph: TracedGraph, now: float) -> float:
        waits = graph.sources.items()
        ready = ReadyQueue({k: Task(int, tuple(Output(s, 0) for s in some)) for k, some in waits})
        directing = graph.driver / len(graph.sources) / 2  # half as a task goes, half as it ends
        scheduling, way = self._workload.scheduler_a_task / 2, self._network.message / 2
        queued, submitted = deque(), 0
        while ready or submitted:
            while ready and submitted < SUBMITTED_A_THREAD * self._cores:
                self._at(self._driver.serve(now, directing), "submitted", ready.pop()[0])
                submitted += 1
            now, _, event, key, core = heapq.heappop(self._events)
            if event == "submitted":
                self._at(self._scheduler.serve(now, scheduling), "queued", key)
            elif event == "queued":
                queued.append(key)
            elif event == "ended":
                self._at(self._scheduler.serve(now, scheduling) + way, "reported", key, core)
            elif event == "reported":
                self._idle.append(core)
                self._at(self._driver.serve(now, directing), "known", key)
            else:
                ready.finish(key, [None])
                submitted -= 1
            while queued and self._idle:
                key, core = queued.popleft(), self._idle.popleft()
                self._at(self._end_of(graph, key, core, now + way), "ended", key, core)
        return now

    def _at(self, time: float, event: str, key: tuple, core: int | None = None) -> None:
        heapq.heappush(self._events, (time, next(self._order), event, key, core))

    def _end_of(self, graph: TracedGraph, key: tuple, core: int, now: float) -> float:
        network, cost = self._network, graph.costs[key]
        node = core % math.ceil(self._cores / network.cores_a_node)
        size = cost.moved + sum(
            n for name, n in graph.shared.items() if name not in self._has[node]
        )
        self._has[node] |= graph.shared.keys()
        served = self._files.serve(now, size / network.file_system)
        arrived = max(served, self._links[node].serve(now, size / network.link))
        opening = network.latency * (1 + len(graph.sources[key]) + len(graph.shared))
        loading = self._workload.loading * (core not in self._loaded)
        self._loaded.add(core)
        return max(arrived, now + loading) + opening + cost.seconds


# More people than were recorded. The cohort must have no rule that skips blocks.


def scaled(
    small: tuple[int, Trace], large: tuple[int, Trace], people: int, cores: int, loading: float
) -> Workload:
    """The work of the larger of two records for `people`, with its sweeps planned for `cores`.

    The serial time follows the line through both records. Each sweep is planned anew by
    tigermatch's own planner, with the sizes scaled that differ between the records. Every other
    graph grows in proportion. The number of sweeps stays as it was.
    """
    (fewer, before), (more, after) = ((n, recorded(trace, loading)) for n, trace in (small, large))
    factor, slope = people / more, max(after.serial - before.serial, 0) / (more - fewer)
    shapes = [graph.shape for graph in before.graphs if graph.shape]
    fixed = {size for shape in shapes for size in (shape.rows, *(shape.cols or ()))}
    graphs, counts = [], {len(graph.sources) for graph in before.graphs if not graph.shape}
    for graph in after.graphs:
        if shape := graph.shape:
            rows, *cols = (
                n if n in fixed else round(n * factor) for n in (shape.rows, *(shape.cols or ()))
            )
            larger = shape._replace(rows=rows, cols=cols or None)
            new = _replanned(graph, large[1].threads, larger, cores)
        else:
            # Tasks that go by the threads or the columns get longer, and the others more.
            grows = len(graph.sources) not in counts or len(graph.sources) < _MANY_TASKS
            new = _repeated(graph, factor, math.ceil(factor) if grows else 1)
        graphs.append(replace(new, shared={n: size * factor for n, size in graph.shared.items()}))
    serial = after.serial + slope * (people - more)
    return after._replace(graphs=graphs, serial=serial, driver_moved=after.driver_moved * factor)


def _repeated(graph: TracedGraph, factor: float, copies: int) -> TracedGraph:
    new = TracedGraph({}, graph.shared, driver=graph.driver * copies)
    for copy, (key, waits) in itertools.product(range(copies), graph.sources.items()):
        new.sources[*key, copy] = [(*source, copy) for source in waits]
        new.costs[*key, copy] = Cost(*np.multiply(graph.costs[key], factor / copies))
    return new


def _replanned(graph: TracedGraph, threads: int, shape: Shape, cores: int) -> TracedGraph:
    """A block costs, for each pair, what those of the last recorded round did.

    Under lower thresholds it costs more for each person, as recorded for rows that had met as many
    people before. Its bytes, and the other tasks' costs, go by the number of people too.
    """
    totals: dict[tuple[str, float], Any] = defaultdict(float)
    for key, (_, met, work, people) in _sizes(graph.shape, threads).items():
        totals[key[0], met] += np.array([*graph.costs[key], work, people])
    least = {kind: total[0] / total[2] for (kind, _), total in sorted(totals.items())}
    rates = defaultdict(list)
    for (kind, met), (seconds, moved, work, people) in sorted(totals.items()):
        rates[kind].append((met, max(seconds - least[kind] * work, 0) / people, moved / people))
    new = TracedGraph({}, graph.shared, shape)
    for key, (waits, met, work, people) in _sizes(shape, cores).items():
        known, *by_round = zip(*rates[key[0]], strict=True)
        more, moved = (people * np.interp(met, known, values) for values in by_round)
        new.sources[key], new.costs[key] = waits, Cost(least[key[0]] * work + more, moved)
    new.driver = graph.driver * len(new.sources) / len(graph.sources)
    return new


def _sizes(shape: Shape, threads: int) -> dict[tuple, tuple[list[tuple], float, int, int]]:
    """Each task's sources, how many its rows have met, its pairs or people, and its people."""
    everyone = np.arange(shape.rows + sum(shape.cols or ()), dtype=np.int32)
    rows, *cols = np.split(everyone, np.cumsum([shape.rows, *(shape.cols or ())])[:-1])
    pool = Pool(Constant(len(everyone)), [], np.zeros(len(everyone), np.uint64), None)
    pool.screen = True  # as the recorded model has, which bounds how small a block may be
    pool.scorer.widest_screened = shape.widest_screened
    reducer = BestK(pool, rows, shape.k) if shape.k else CountAbove(pool, np.zeros(len(pool)))
    (scheduler := Inline()).threads = threads
    graph: SweepGraph = exact_graph(Executor(scheduler), pool, rows, cols or None, reducer)
    groups, pairs, people = graph.sweep.groups, Counter(), Counter()
    for key, task in graph.tasks.items():
        if key[0] == "block":
            pairs[key[1]] += graph.costs[key]
        else:
            people[key] = len(groups[key[2]])
            people.update({source: people[key] for source in sources(task) if source[0] == "block"})
    met = np.cumsum([0, *pairs.values()]) * (1 if cols else 2) / len(rows)
    sizes = {
        key: (sources(task), met[key[1]], graph.costs.get(key, people[key]), people[key])
        for key, task in graph.tasks.items()
    }
    for number, task in enumerate(parts := list_parts(graph) if shape.k else ()):
        sizes["stack", number] = sources(task), 0, len(rows) / len(parts), len(rows) / len(parts)
    return sizes
