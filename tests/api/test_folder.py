"""A call that is given a folder saves its work there, and carries on after a kill."""

import gc
import inspect
import subprocess
import sys
import threading
import weakref

import numpy as np
import pandas as pd
import pytest
from as_workers import AsWorkers

import tigermatch as tm
from tigermatch.runtime import checkpoints, executor, fingerprints, shared_arrays
from tigermatch.runtime.mapped import mapping_of
from tigermatch.sweep import blocks, driver
from tigermatch.synth.ranks import RanksRecipe

pytestmark = pytest.mark.slow

HALTING = """
import itertools, sys, threading
import tigermatch as tm
from tigermatch.runtime import checkpoints
from tigermatch.sweep import blocks, driver

blocks._SMALLEST, checkpoints._is_worth_saving = 256, lambda *_: True
fold, count = driver.fold_block, itertools.count()
def halting(*args):
    if next(count) == 9:
        print("halted", flush=True)
        threading.Event().wait()
    return fold(*args)
driver.fold_block = halting
tm.recommend(tm.make_cohort(3000)[0], threads=1, folder=sys.argv[1])
"""
TASTE = np.random.default_rng(0).random(3000)


def near(rows, cols):
    return -np.abs(TASTE[rows, None] - TASTE[cols])


def apart(a, b):
    return np.abs(TASTE[a] - TASTE[b]) > 0.1


@pytest.fixture(scope="module")
def cohort():
    return tm.make_cohort(3000)[0]


@pytest.fixture
def tasks(monkeypatch):
    """Small blocks, all saved. Counts those run, and stops a call after so many."""

    class Tasks:
        run, limit = 0, np.inf

        @classmethod
        def stop(cls, after, call, *args, **options):
            cls.run, cls.limit = 0, after
            with pytest.raises(RuntimeError):
                call(*args, **options)
            cls.run, cls.limit = 0, np.inf

    def counted(*args, fold=driver.fold_block):
        if Tasks.run >= Tasks.limit:
            raise RuntimeError
        Tasks.run += 1
        return fold(*args)

    monkeypatch.setattr(blocks, "_SMALLEST", 256)
    monkeypatch.setattr(driver, "fold_block", counted)
    monkeypatch.setattr(checkpoints, "_is_worth_saving", lambda *_: True)
    return Tasks


@pytest.fixture
def client(monkeypatch):
    """A stand-in for a cluster, on which even small results are mapped from files."""

    class Client:
        nthreads = None

    monkeypatch.setattr(executor, "Cluster", lambda _, folder: AsWorkers(folder))
    monkeypatch.setattr(shared_arrays, "_LEAST_BYTES", 256)
    for module in (executor, fingerprints, shared_arrays, driver):
        monkeypatch.setattr(module, "ROWS_A_PART", 64)
    return Client()


def saved(folder):
    return {*folder.rglob("[0-9a-f]*.block")}


def test_whatever_can_run_on_workers_takes_a_folder():
    public = [getattr(tm, name) for name in tm.__all__] + [*vars(tm.RankIndex).values()]
    names = [inspect.signature(f).parameters for f in public if inspect.isfunction(f)]
    assert {"folder" in some for some in names if "workers" in some} == {True}


def test_a_killed_script_is_carried_on_with_other_threads(cohort, tasks, tmp_path, caplog):
    whole, needed = tm.recommend(cohort, threads=1), tasks.run
    command = [sys.executable, "-c", HALTING, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as script:
        try:
            assert script.stdout.readline() == b"halted\n"
            with pytest.raises(tm.InputError, match=r"Another run .* another folder"):
                tm.check(cohort, folder=tmp_path)
        finally:
            script.kill()
    tasks.run = 0
    assert tm.recommend(cohort, threads=2, folder=tmp_path).equals(whole)
    assert tasks.run == needed - 9 and "Carrying on" in caplog.text
    assert not any(tmp_path.iterdir())


def test_the_earlier_calls_of_a_script_leave_the_work_of_a_later_one(cohort, tasks, tmp_path):
    place = {"threads": 1, "folder": tmp_path}
    whole, needed = tm.recommend(cohort, 3, **place), tasks.run
    tasks.stop(7, tm.recommend, cohort, 3, **place)
    before = saved(tmp_path)
    tm.recommend(cohort, 5, **place)  # its sweep has the same plan
    tm.recommend(tm.make_cohort(3000, seed=1)[0], 3, **place)
    assert saved(tmp_path) == before
    tasks.run = 0
    assert tm.recommend(cohort, 3, threads=3, folder=tmp_path).equals(whole)
    assert tasks.run == needed - 7 and not any(tmp_path.iterdir())


def test_other_code_uses_no_old_block(cohort, tasks, tmp_path, monkeypatch):
    tm.recommend(cohort, threads=1)
    needed = tasks.run
    tasks.stop(7, tm.recommend, cohort, threads=1, folder=tmp_path)
    monkeypatch.setattr("tigermatch.api.calls.code_fingerprint", lambda: "newer")
    tm.recommend(cohort, threads=1, folder=tmp_path)
    assert tasks.run == needed and not any(tmp_path.iterdir())


@pytest.mark.parametrize("on_workers", [False, True])
@pytest.mark.parametrize("own", ["scorer", "rule"])
def test_the_work_of_own_code_is_never_reused(
    cohort, tasks, client, tmp_path, monkeypatch, caplog, own, on_workers
):
    def call(**place):
        given = (cohort, near) if own == "scorer" else (cohort.with_rules(apart), None)
        return tm.recommend(given[0], 2, model=given[1], **place)

    place = {"folder": tmp_path} | ({"client": client} if on_workers else {"threads": 1})
    with monkeypatch.context() as killed:  # which erases nothing
        killed.setattr("shutil.rmtree", lambda *_, **__: None)
        tasks.stop(7, call, **place)
    monkeypatch.setattr(sys.modules[__name__], "TASTE", TASTE[::-1])
    assert call(**place).equals(call())
    assert "cannot be resumed" in caplog.text and not any(tmp_path.iterdir())


def test_a_scorer_that_cannot_be_pickled_runs_on_threads_alone(cohort, tmp_path):
    lock = threading.Lock()

    def guarded(rows, cols):
        with lock:
            return near(rows, cols)

    with pytest.raises(tm.InputError, match="The scorer guarded cannot be sent to workers"):
        tm.recommend(cohort, model=guarded, workers=1, folder=tmp_path)
    found = tm.recommend(cohort, model=guarded, folder=tmp_path)
    assert found.equals(tm.recommend(cohort, model=near))


def results_of_every_kind(**place):
    (cohort, couples), rng = tm.make_cohort(300), np.random.default_rng(0)
    index = tm.RankIndex(RanksRecipe(people=300).orders(), shard_size=100, **place)
    index.update([[1, 0]], **place)
    index.compact(**place)
    log = pd.DataFrame({"from": rng.integers(40, size=600), "to": rng.integers(40, 80, size=600)})
    matching = tm.match(cohort, model="pam", **place)
    return [
        *(matching.pairs, tm.recommend(cohort, balance=True, **place), tm.check(cohort, **place)),
        *(tm.score_matrix(cohort, **place), tm.pair_tensors(cohort, couples, **place)),
        tm.evaluate(cohort, couples, "baseline", solvers="greedy", **place).metrics,
        tm.equilibrium(rng.random((90, 80)), rng.random((80, 90)), **place).mu,
        tm.factorize(log, factors=3, **place).taste,
        tm.simulate(repliers=10, markets=2, **place),
        index.nearest(ids=index.ids, **place),
        [tm.report_html(cohort, matching, model="pam", **place)],
    ], (index, matching)


def test_no_result_depends_on_the_folder(client, tasks, tmp_path, monkeypatch):
    mappings = []
    mapped = shared_arrays.ArrayFile.mapped

    def watched(*args):
        mappings.append(weakref.ref(mapping_of(array := mapped(*args))))
        return array

    monkeypatch.setattr(shared_arrays.ArrayFile, "mapped", watched)
    monkeypatch.setattr(driver, "_INLINE_PAIRS", 0)
    found, _alive = results_of_every_kind(client=client, folder=tmp_path)
    gc.collect()
    assert mappings and not any(mapping() for mapping in mappings)
    assert not any(tmp_path.iterdir())
    for ours, plain in zip(found, results_of_every_kind()[0], strict=True):
        assert pd.DataFrame(ours).equals(pd.DataFrame(plain))


@pytest.mark.parametrize("folder", [3, __file__])
def test_a_folder_that_is_none_is_refused(cohort, folder):
    with pytest.raises(tm.InputError, match=r"not a path|cannot write"):
        tm.check(cohort, folder=folder)
