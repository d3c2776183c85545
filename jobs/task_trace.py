"""Runs a command on a local cluster, and records what each process and each task did.

    python jobs/task_trace.py TRACE THREADS COMMAND...

That is the driver alone, with its work planned for THREADS. `on_cluster` starts the rest.
"""

import json
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float  # of the processor
    moved: float  # the bytes of the files that it read and wrote, but for mapped ones


class Shape(NamedTuple):
    """What a sweep was asked for."""

    rows: int
    cols: list[int] | None
    k: int | None  # if it makes lists
    widest_screened: int  # the scorer's, which the plan depends on


@dataclass
class TracedGraph:
    sources: dict[tuple, list[tuple]]  # for each task, those that it waits for
    shared: dict[str, int]  # the size of each file that the tasks map
    shape: Shape | None = None
    costs: dict[tuple, Cost] = field(default_factory=dict)
    wall: float = 0
    driver: float = 0  # processor seconds, while the tasks ran


@dataclass
class Trace:
    threads: int  # that the work was planned for
    graphs: list[TracedGraph]
    wall: float  # of the whole command; the others are processor seconds
    driver: float
    scheduler: float
    workers: float
    driver_mb: int
    driver_moved: int  # as in `Cost`

    @property
    def tasks(self) -> int:
        return sum(len(graph.sources) for graph in self.graphs)

    @property
    def work(self) -> float:
        return sum(cost.seconds for graph in self.graphs for cost in graph.costs.values())


# The cluster's side.


@contextmanager
def on_cluster(workers: int, threads: int = 1) -> Iterator[Callable[..., Trace]]:
    """Gives `run(*command, planned=None)`. The scheduler lives in this process."""
    import dask
    import psutil
    from distributed import LocalCluster, Security

    from tigermatch.runtime.clusters import HTTP_ADDRESS, cluster_config, pool_sizes

    def run(*command: object, planned: int | None = None) -> Trace:
        file, planned = Path(scratch, "trace"), planned or workers * threads
        words = [*map(str, command), "--scheduler", cluster.scheduler_address]
        processes = psutil.Process().children(recursive=True)

        def clocks() -> list[float]:
            own, driver = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
            theirs = sum(sum(process.cpu_times()[:2]) for process in processes)
            return [time.perf_counter(), sum(driver[:2]), sum(own[:2]), theirs]

        before = clocks()
        subprocess.run([sys.executable, __file__, file, str(planned), *words], check=True, env=env)
        spent = [after - start for after, start in zip(clocks(), before, strict=True)]
        graphs, *of_driver = pickle.loads(file.read_bytes())
        for log in Path(scratch).glob("*.tasks"):
            for number, key, *cost in map(json.loads, log.read_text().splitlines()):
                graphs[number].costs[tuple(key)] = Cost(*cost)
            log.unlink()
        return Trace(planned, graphs, *spent, *of_driver)

    with tempfile.TemporaryDirectory() as scratch, dask.config.set(cluster_config()):
        keys, env = Security.temporary(), os.environ.copy()
        files = {"CA_FILE": "ca_file", "CLIENT__CERT": "client_cert", "CLIENT__KEY": "client_key"}
        for name, key in files.items():
            Path(scratch, key).write_text(getattr(keys, f"tls_{key}"))
            env[f"DASK_DISTRIBUTED__COMM__TLS__{name}"] = str(Path(scratch, key))
        with LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            env=pool_sizes(1),
            host="127.0.0.1",
            protocol="tls://",
            security=keys,
            dashboard_address=HTTP_ADDRESS,
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs="ERROR",
        ) as cluster:
            yield run


# The driver's side.


def moved(by: str = "thread-self") -> int:
    counts = dict(line.split(": ") for line in Path(f"/proc/{by}/io").read_text().splitlines())
    return int(counts["rchar"]) + int(counts["wchar"])


def measured(log: Path, label: list, call: Callable[..., Any], *args: Any) -> Any:
    start, before = time.thread_time(), moved()
    result = call(*args)
    line = json.dumps([*label, time.thread_time() - start, moved() - before])
    with (log / f"{os.getpid()}.tasks").open("a") as file:
        file.write(line + "\n")
    return result


def drive(file: Path, planned: int, command: list[str]) -> None:
    import task_trace  # so that the records are pickled under this name

    from tigermatch.cli import program
    from tigermatch.runtime.graph import sources
    from tigermatch.runtime.memory import peak_memory_mb
    from tigermatch.runtime.schedulers import Cluster
    from tigermatch.sweep import driver

    graphs, shapes, labels = [], [], {}
    dispatch, exact_graph, bound = Cluster._dispatch, driver.exact_graph, Cluster._bound

    def traced_dispatch(self: Cluster, copies: list, graph: Any, finished: Any) -> None:
        waits = {key: sources(task) for key, task in graph.items()}
        shared = {one.file.name: one.path.stat().st_size for copy in copies for one in copy.held}
        is_sweep = shapes and any(key[0] == "block" for key in graph)
        graphs.append(
            traced := task_trace.TracedGraph(waits, shared, shapes[-1] if is_sweep else None)
        )
        shapes.clear()
        labels.update({id(task): [len(graphs) - 1, key] for key, task in graph.items()})
        start, busy = time.perf_counter(), time.process_time()
        dispatch(self, copies, graph, finished)
        traced.wall, traced.driver = time.perf_counter() - start, time.process_time() - busy

    def traced_graph(executor: Any, pool: Any, rows: Any, cols: Any, reducer: Any) -> Any:
        k = reducer.k if isinstance(reducer, driver.BestK) else None
        widths = cols and list(map(len, cols))
        shapes.append(task_trace.Shape(len(rows), widths, k, pool.scorer.widest_screened))
        return exact_graph(executor, pool, rows, cols, reducer)

    def traced_call(task: Any, inputs: list) -> Any:
        return partial(measured, file.parent, labels[id(task)], bound(task, inputs))

    Cluster._dispatch, Cluster._bound = traced_dispatch, staticmethod(traced_call)
    Cluster.threads, driver.exact_graph = planned, traced_graph
    sys.argv[1:], imported = command, moved("self")
    try:
        program()
    finally:
        file.write_bytes(pickle.dumps((graphs, peak_memory_mb(), moved("self") - imported)))


if __name__ == "__main__":
    drive(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
