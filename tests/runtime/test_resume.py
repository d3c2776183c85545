"""Runs that survive: checkpoints, the lock, `status`, and workers that read by path."""

import errno
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
from as_workers import AsWorkers
from surveys import SEEKS, read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.io.cohort import load_cohort
from tigermatch.io.tables import typed
from tigermatch.matching.greedy import stable_matching
from tigermatch.report.recommendations import ListsTable
from tigermatch.run import Run
from tigermatch.runtime import block_files, checkpoints, mapped, shared_arrays
from tigermatch.runtime.block_files import BlockStore
from tigermatch.runtime.clusters import local_cluster
from tigermatch.runtime.executor import Executor, start_executor
from tigermatch.runtime.fingerprints import fingerprint
from tigermatch.runtime.folder import RunFolder, Scratch
from tigermatch.runtime.mapped import gathered
from tigermatch.runtime.schedulers import Cluster, Threads
from tigermatch.runtime.shared_arrays import SharedArrays
from tigermatch.runtime.status import Status
from tigermatch.sweep import blocks, driver
from tigermatch.sweep.driver import best_candidates
from tigermatch.synth.questionnaire import questionnaire

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    synthetic_rows(3000).to_parquet(folder / "export.parquet", row_group_size=700)
    (folder / "questions.json").write_text(json.dumps(questionnaire()))
    return folder / "export.parquet", "--questions", folder / "questions.json"


@pytest.fixture
def tasks(monkeypatch):
    """Small blocks, all saved. Counts the blocks run, and stops the run after `limit` of them."""

    class Tasks:
        run, limit = 0, np.inf

    def counted(task, *args):
        if getattr(task, "func", None) is driver._work:
            if Tasks.run >= Tasks.limit:
                raise RuntimeError
            Tasks.run += 1
        return 1.0, task(*args)

    monkeypatch.setattr(blocks, "_SMALLEST", 256)
    monkeypatch.setattr(checkpoints, "_timed", counted)
    return Tasks


BLOCKS = 15  # of the export's one sweep, planned for one thread


def interrupted(cli, tasks, after, *command):
    tasks.run, tasks.limit = 0, after
    with pytest.raises(RuntimeError):
        cli(*command)
    tasks.run, tasks.limit = 0, np.inf


def results(folder):
    return {p.name: p.read_bytes() for p in folder.iterdir() if p.name != "summary.json"}


def saved_blocks(folder):
    return sorted(folder.glob(".tigermatch/blocks*/*/[0-9a-f]*.block"))


@pytest.mark.parametrize(
    ("command", "threads"),
    [(["match"], 3), (["recommend", "--model", "merged"], 3), (["check"], 1)],
)
def test_a_stopped_run_carries_on_to_the_same_bytes(cli, export, tasks, tmp_path, command, threads):
    cli(*command, *export, "--threads", 1, "--out", tmp_path / "whole")
    whole, again = tasks.run, (*command, *export, "--out", tmp_path / "run")
    interrupted(cli, tasks, done := int(0.7 * whole), *again, "--threads", 1)
    assert cli("status", tmp_path / "run").out.splitlines()[-1].endswith("RuntimeError")
    assert "Carrying on" in cli(*again, "--threads", threads).err
    assert tasks.run <= whole - done + 18 * (threads - 1)  # later sweeps are cut for the threads
    assert results(tmp_path / "run") == results(tmp_path / "whole")
    assert "finished" in cli("status", tmp_path / "run").out


@pytest.mark.parametrize("threads", [1, 2, 40])
def test_only_the_blocks_not_done_are_done(cli, export, tasks, tmp_path, threads):
    again = "recommend", *export, "--out", tmp_path
    interrupted(cli, tasks, 7, *again, "--threads", 1)
    assert int(cli("status", tmp_path).out.partition("blocks done: ")[2].split()[0]) >= 7
    cli(*again, "--threads", threads)
    assert tasks.run == BLOCKS - 7


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:200] + b"\x55" * 8 + b[208:]])
def test_a_damaged_block_is_done_again(cli, export, tasks, tmp_path, damage):
    again = "recommend", *export, "--threads", 1, "--out"
    interrupted(cli, tasks, 7, *again, tmp_path / "run")
    block = max(saved_blocks(tmp_path / "run"), key=lambda path: path.stat().st_size)
    block.write_bytes(damage(block.read_bytes()))
    assert "damaged" in cli(*again, tmp_path / "run").err and BLOCKS - 7 < tasks.run < BLOCKS
    cli(*again, tmp_path / "whole")
    assert results(tmp_path / "run") == results(tmp_path / "whole")


@pytest.mark.parametrize("change", [("--seed", 1), ("-k", 3), ("--model", "pam"), ()])
def test_changed_inputs_use_no_old_block(cli, export, tasks, tmp_path, change):
    source = shutil.copy(export[0], tmp_path)
    again = "recommend", source, *export[1:], "--threads", 1, "--out", tmp_path / "run"
    interrupted(cli, tasks, 7, *again)
    if not change:
        pd.read_parquet(source).head(2999).to_parquet(source)
    cli(*again, *change)
    assert tasks.run == BLOCKS and not Scratch(tmp_path / "run").path.exists()


def test_bad_input_or_another_command_costs_no_finished_work(cli, export, tasks, tmp_path):
    again = "recommend", *export, "--threads", 1, "--out", tmp_path
    interrupted(cli, tasks, 7, *again)
    before = saved_blocks(tmp_path)
    assert cli(*again, "--model", "none").status == 2
    assert cli("match", *export, "--out", tmp_path).status == 0
    assert saved_blocks(tmp_path) == before


def test_a_full_disk_keeps_the_blocks_that_fitted(cli, export, tasks, tmp_path, monkeypatch):
    def dump(value, file, protocol):
        file.write(pickle.dumps(value, protocol)[: 10 if tasks.run == 6 else None])
        if tasks.run == 6:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    again = "recommend", *export, "--threads", 1, "--out", tmp_path
    with monkeypatch.context() as disk:
        disk.setattr(block_files.pickle, "dump", dump)
        result = cli(*again)
    assert result.status == 2 and "No space left" in result.err
    assert "No space left" in cli("status", tmp_path).out
    tasks.run = 0
    assert cli(*again).status == 0 and tasks.run == BLOCKS - 5


def test_a_finished_step_replaces_its_blocks_and_scratch_has_a_bound(tasks, tmp_path, monkeypatch):
    def total():
        return sum(executor.in_order(None, (partial(thousand, k) for k in range(8))))

    monkeypatch.setattr(sys.modules[__name__], "CALLS", [])
    executor = Executor(Threads(1))
    executor.checkpoint_in(tmp_path / "one" / "run")
    assert executor.checkpoint(total)[0] == executor.checkpoint(total)[0] == 28 and len(CALLS) == 8
    assert len(list(tmp_path.glob("one/run/*"))) == 1
    monkeypatch.setattr(checkpoints, "_LEAST_ROOM", 40_000)
    executor = Executor(Threads(1))
    executor.checkpoint_in(tmp_path / "two" / "run")
    assert total()[0] == 28 and len(list(tmp_path.glob("two/run/*"))) == 4


CALLS = []


def thousand(value, shared):
    CALLS.append(value)
    return np.full(1000, value)


def test_a_block_can_hold_data_but_not_a_call(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "called"),)

    store = BlockStore(tmp_path / "blocks" / "run")
    store["data"], store["call"] = {"a": (np.arange(3), np.float32(2), None)}, Call()
    assert store["data"]["a"][0].tolist() == [0, 1, 2]
    with pytest.raises(pickle.UnpicklingError):
        store["call"]
    assert not (tmp_path / "called").exists()


def test_a_fingerprint_follows_values_and_not_layout():
    square = np.arange(9).reshape(3, 3)
    assert fingerprint([square[:, 1], {"b", "a"}]) == fingerprint([np.r_[1, 4, 7], {"a", "b"}])
    others = square, square.T, square.ravel(), square.view(float), square + np.eye(3, dtype=int)
    assert len(set(map(fingerprint, others))) == len(others)


def test_a_fingerprint_is_the_same_for_arrays_in_files(tmp_path):
    twice = [np.arange(100_000)] * 2
    assert fingerprint(SharedArrays(tmp_path).send(twice).load()) == fingerprint(twice)


def test_an_array_with_more_than_numbers_reaches_a_worker_whole(tmp_path):
    masked = np.ma.masked_less(np.arange(100_000), 5)
    assert SharedArrays(tmp_path).send(masked).load().count() == 99_995
    assert fingerprint(masked) != fingerprint(np.ma.masked_less(masked.data, 6))


def test_lists_too_large_for_the_room_survive_a_kill_as_they_are_written(
    cli, export, tasks, tmp_path, monkeypatch
):
    monkeypatch.setattr(checkpoints, "_LEAST_ROOM", 0)
    monkeypatch.setattr(checkpoints, "_ROOM_A_SHARED_BYTE", 0)
    again = "recommend", *export, "--threads", 1, "--out", tmp_path
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(ListsTable, "write", lambda *_: 1 / 0)
        cli(*again)
    assert cli(*again).status == 0 and tasks.run == BLOCKS


def test_two_runs_cannot_share_a_folder(cli, export, tmp_path):
    with Scratch(tmp_path).held():
        result = cli("match", *export, "--out", tmp_path)
    assert result.status == 2 and "Another run" in result.err and not any(tmp_path.iterdir())


def test_a_run_killed_as_it_moves_its_files_blocks_no_later_run(cli, export, tmp_path):
    cli("match", *export, "--out", tmp_path)
    before, staging = results(tmp_path), Scratch(tmp_path).staging
    staging.mkdir(parents=True)
    for name in ("report.html", "summary.json"):
        (tmp_path / name).replace(staging / name)
    assert cli("recommend", *export, "--out", tmp_path).status == 0
    assert results(tmp_path).items() > before.items()
    assert cli("match", *export, "--out", tmp_path).status == 0


def test_a_file_that_appears_during_a_run_is_not_replaced(tmp_path):
    with pytest.raises(tm.InputError), RunFolder(tmp_path, "check", "csv").writing({}) as paths:
        paths["check"].write_text("ours")
        (tmp_path / "check.csv").write_text("mine")
    assert results(tmp_path) == {"check.csv": b"mine"}


def test_a_process_that_is_killed_is_carried_on_by_another(cli, tmp_path):
    cli("synth", "cohort", "-n", 20_000, "--format", "parquet", "--out", tmp_path)
    again = "recommend", tmp_path / "export.parquet", "--questions", tmp_path / "questions.json"
    again += "--threads", 1, "--out", (out := tmp_path / "run")
    with subprocess.Popen([sys.executable, "-m", "tigermatch", *map(str, again)]) as run:
        while len(done := saved_blocks(out)) < 3 and run.poll() is None:
            time.sleep(0.002)
        run.send_signal(signal.SIGSTOP)
        assert "running on" in cli("status", out).out
        run.kill()
    assert Status.read(Scratch(out).status).stage == "recommend"
    Scratch(out).status.with_name(".status.json.saving0").touch()  # as a kill may leave
    with pytest.MonkeyPatch.context() as patch:
        run, fold = [], driver.fold_block
        patch.setattr(driver, "fold_block", lambda *args: run.append(1) or fold(*args))
        assert cli(*again).status == 0
        resumed = len(run)
        cli(*again[:-1], tmp_path / "whole")
    assert done and resumed < len(run) - resumed and results(out) == results(tmp_path / "whole")


def test_an_array_is_written_once_and_old_ones_are_removed(tmp_path):
    folder, big = SharedArrays(tmp_path), np.arange(100_000)
    for k in range(30):
        value = folder.send((big, np.full(10_000, k), big)).load()
    assert value[0][-1] + value[1][0] == 99_999 + 29
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 2 * big.nbytes


def test_workers_read_in_parts_and_by_path_and_may_all_die(export, tmp_path, monkeypatch):
    whole = tm.read_cohort(export[0], export[2])
    monkeypatch.setattr(typed, "_ROWS_A_PIECE", 1)
    with local_cluster(1) as client:
        with start_executor(client=client, shared_folder=tmp_path) as executor:
            cohort = load_cohort(executor, export[0], export[2])
        assert all(map(np.array_equal, cohort.answers.sheet, whole.answers.sheet))
        done = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        assert done >= 5  # row groups
        pool, executor = cohort.pool(cohort.config), Executor(Cluster(client, tmp_path), block=900)
        assert [*executor.in_order(pool, [len, len])] == [3000, 3000]
        os.kill(*client.run(os.getpid).values(), signal.SIGKILL)
        remote, local = stable_matching(executor, pool), stable_matching(Executor(), pool)
    assert set(map(frozenset, remote[0])) == set(map(frozenset, local[0]))


@pytest.mark.parametrize("model", ["baseline", "kernel", "merged"])
def test_a_window_of_mapped_files_gives_the_same_lists(tmp_path, monkeypatch, model):
    monkeypatch.setattr(shared_arrays, "_LEAST_BYTES", 1000)
    monkeypatch.setattr(mapped, "_WINDOW_BYTES", 10_000)
    cohort = read_synthetic(synthetic_rows(1500), tmp_path, model=model, rule=[SEEKS])
    mutual = Run.of(cohort).pool
    rows = mutual.everyone()
    for pool, cols in ((mutual.with_rules(mutual.rules), None), (mutual.directional(), rows[::2])):
        windowed, plain = (
            best_candidates(executor, pool, rows, cols, 5).entries()
            for executor in (Executor(AsWorkers(tmp_path), block=600), Executor())
        )
        assert all(map(np.array_equal, windowed, plain)) and len(plain[0]) > 1500


@pytest.mark.skipif(sys.platform != "linux", reason="counts pages as Linux does")
def test_reading_a_window_leaves_no_pages_behind(tmp_path):
    def read(rows):
        before = psutil.Process().memory_info().shared
        total = gathered(rows, np.arange(0, len(rows), 50)).sum()
        return total, psutil.Process().memory_info().shared - before

    total, grown = read(SharedArrays(tmp_path).send(np.ones((1_000_000, 64), np.uint8)).load())
    assert total == 20_000 * 64 and grown < 4e6
