"""Graphs of tasks: on each scheduler, and stopped at any task."""

import threading
import time
from functools import partial

import dask
import numpy as np
import pytest
from as_workers import AsWorkers
from distributed import Client, LocalCluster

import tigermatch as tm
from tigermatch.runtime import checkpoints, schedulers
from tigermatch.runtime.clusters import HTTP_ADDRESS, PATIENCE, cluster_config
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.fingerprints import ROWS_A_PART, array_fingerprint
from tigermatch.runtime.graph import Output, Task, count_users
from tigermatch.runtime.mapped import mapping_of
from tigermatch.runtime.schedulers import Cluster, Inline, Threads

CALLS = []


class Unseen(AsWorkers):
    """Workers that do not see the driver's folders."""

    def __init__(self, folder):
        super().__init__(folder)
        self.shared_arrays = None

    def sees(self, path):
        return False


def mixed(number, factor, *inputs):
    CALLS.append(number)
    total = number + sum((place + 1) * value for place, value in enumerate(inputs))
    return total * factor % 10007, total % 101


def random_graph(seed, size=14):
    random, graph = np.random.default_rng(seed), {}
    for number in range(size):
        earlier = random.integers(number, size=random.integers(4)) if number else ()
        inputs = (Output(("t", int(k)), int(random.integers(2))) for k in earlier)
        graph["t", number] = Task(partial(mixed, number), tuple(inputs))
    return graph


def by_hand(graph):
    results = {}
    for key, task in graph.items():
        results[key] = task.call(7, *(results[source][place] for source, place in task.inputs))
    return {key: result for key, result in results.items() if not count_users(graph)[key]}


def leaves(scheduler, graph, stop_after=None):
    ended = {}

    def finished(key, result):
        assert key not in ended
        ended[key] = result
        if len(ended) == stop_after:
            raise RuntimeError

    scheduler.run((7,), graph, finished)
    assert ended.keys() == graph.keys()
    return {key: result for key, result in ended.items() if not count_users(graph)[key]}


@pytest.fixture
def cluster():
    options = {"processes": False, "dashboard_address": HTTP_ADDRESS, "memory_limit": 0}
    with (
        dask.config.set(cluster_config()),
        LocalCluster(n_workers=0, threads_per_worker=16, **options) as cluster,
    ):
        yield cluster


def test_every_scheduler_gives_each_task_its_inputs(cluster, tmp_path):
    cluster.scale(1)
    with Client(cluster, set_as_default=False) as client:
        for scheduler in (Inline(), Threads(3), Cluster(client), Cluster(client, tmp_path)):
            for graph in map(random_graph, range(3)):
                assert leaves(scheduler, graph) == by_hand(graph)


@pytest.mark.parametrize("first", [Inline, AsWorkers, Unseen])
@pytest.mark.parametrize("second", [Inline, AsWorkers, Unseen])
def test_a_graph_stopped_anywhere_runs_no_task_twice(tmp_path, monkeypatch, first, second):
    monkeypatch.setattr(checkpoints, "_timed", lambda call, *args: (1.0, call(*args)))

    def saving(kind, folder):
        executor = Executor(Inline() if kind is Inline else kind(tmp_path / "shared"))
        executor.checkpoint_in(folder)
        return executor.scheduler

    for done in range(1, 15):
        graph, folder = random_graph(done), tmp_path / str(done) / "run"
        expected = by_hand(graph)
        CALLS.clear()
        with pytest.raises(RuntimeError):
            leaves(saving(first, folder), graph, done)
        assert leaves(saving(second, folder), graph) == expected
        assert sorted(CALLS) == list(range(14))
        assert len(list(folder.iterdir())) == len(expected)  # the others' files have gone


def test_a_task_is_done_again_if_one_before_it_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_timed", lambda call, *args: (1.0, call(*args)))
    (executor := Executor(Inline())).checkpoint_in(tmp_path / "blocks" / "run")
    for first in (1, 2):
        last = Task(partial(mixed, 0), (Output(("first",), 0),))
        graph = {("first",): Task(partial(mixed, first)), ("last",): last}
        assert leaves(executor.scheduler, graph) == by_hand(graph)


def numbered(part, first):
    numbers = np.arange(part.start, part.stop) + first
    return (
        numbers,
        np.stack([numbers % 7, numbers % 5], 1).astype(np.uint8),
        np.empty((len(numbers), 0)),
    )


def test_workers_stack_arrays_that_the_driver_never_holds(tmp_path):
    rows, workers = 2 * ROWS_A_PART + 5, AsWorkers(tmp_path)
    mapped, plain = (Executor(on).by_rows(3, numbered, rows) for on in (workers, Threads(2)))
    for one, other, expected in zip(mapped, plain, numbered(slice(0, rows), 3), strict=True):
        np.testing.assert_array_equal(one, expected)
        assert array_fingerprint(one) == array_fingerprint(other) == array_fingerprint(expected)
    assert mapping_of(mapped[0]) is not None and workers.bytes_through_driver < 5000
    assert workers.shared_arrays.send(mapped).load()[0][-1] == rows + 2
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1.01 * 10 * rows


def last(values):
    return int(values[-1])


def test_many_threads_of_a_worker_can_open_the_shared_arrays(cluster, tmp_path, monkeypatch):
    """NumPy parses the header of its own format with `ast`, which threads crash on Python 3.11."""
    cluster.scale(1)
    with Client(cluster, set_as_default=False) as client:
        executor = Executor(Cluster(client, tmp_path))
        monkeypatch.delattr(np.lib.format, "read_magic")
        assert set(executor.in_order(np.arange(100_000), [last] * 128)) == {99_999}


def test_with_no_worker_a_run_says_so_and_then_gives_up(cluster, monkeypatch, caplog):
    monkeypatch.setattr(schedulers, "_SECONDS_BETWEEN_COUNTS", 0.05)
    cohort, _ = tm.make_cohort(2500)
    with (
        Client(cluster, set_as_default=False) as client,
        dask.config.set({PATIENCE: 0.2}),
        pytest.raises(tm.InputError, match=r"no worker for 0\.2 seconds"),
    ):
        tm.recommend(cohort, client=client)
    assert caplog.text.count("The cluster has no worker") == 1


def test_a_worker_that_comes_late_is_waited_for(cluster, monkeypatch, caplog):
    def start_once_asked():
        while "no worker" not in caplog.text:
            time.sleep(0.01)
        cluster.scale(1)

    monkeypatch.setattr(schedulers, "_SECONDS_BETWEEN_COUNTS", 0.05)
    threading.Thread(target=start_once_asked, daemon=True).start()
    with Client(cluster, set_as_default=False) as client:
        assert leaves(Cluster(client), graph := random_graph(0)) == by_hand(graph)
