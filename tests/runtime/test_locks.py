"""A run folder's lock, on file systems with and without `flock`."""

import errno
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import tigermatch as tm
from tigermatch.errors import InputError
from tigermatch.rank_index import storage
from tigermatch.runtime.folder import Scratch
from tigermatch.runtime.locks import Lock

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no flock to take away")
HOLDER = """
import fcntl, pathlib, socket, sys
from tigermatch.runtime.folder import Scratch

folder, host, flock = sys.argv[1:]
def refuse(*_):
    raise OSError(524, "Unknown error 524")
if host:
    socket.gethostname = lambda: host
if not flock:
    fcntl.flock = refuse
with Scratch(pathlib.Path(folder)).held():
    print("held", flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def no_wait(monkeypatch):
    monkeypatch.setattr("tigermatch.runtime.folder._LOCK_TIMEOUT", 0)


def take_flock_away(monkeypatch, number=errno.ENOSYS):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", refuse)


@contextmanager
def another_run(folder, host="", flock=False, **variables):
    """It is suspended while it holds the folder, and killed at the end."""
    command = [sys.executable, "-c", HOLDER, folder, host, "yes" * flock]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as run:
        try:
            assert run.stdout.readline() == b"held\n"
            run.send_signal(signal.SIGSTOP)
            yield
        finally:
            run.kill()


def refusal(folder):
    assert Scratch(folder).in_use()
    with pytest.raises(InputError, match="Another run is using") as refused, Scratch(folder).held():
        pass
    return str(refused.value)


def assert_free(folder):
    with Scratch(folder).held():
        assert Scratch(folder).in_use()
    assert not Scratch(folder).in_use()


@pytest.mark.parametrize("number", [524, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_run_needs_no_flock(cli, triads, tmp_path, monkeypatch, recwarn, number):
    take_flock_away(monkeypatch, number)
    match = "match", triads / "export.csv", "--questions", triads / "questions.json"
    with Scratch(tmp_path).held():
        assert "Another run" in cli(*match, "--out", tmp_path).err
    assert cli(*match, "--out", tmp_path).status == 0
    assert not Scratch(tmp_path).path.exists() and not recwarn


@pytest.mark.parametrize(
    ("host", "theirs", "ours"),
    [("", False, False), ("", True, False), ("", False, True), ("other", True, True)],
)
def test_a_run_keeps_its_folder_until_it_is_dead(tmp_path, monkeypatch, host, theirs, ours):
    if not ours:
        take_flock_away(monkeypatch)
    with another_run(tmp_path, host, flock=theirs):
        refusal(tmp_path)
    assert_free(tmp_path)


@pytest.mark.parametrize("variables", [{}, {"SLURM_JOB_ID": "7"}], ids=["ssh", "salloc"])
def test_a_run_that_cannot_be_checked_is_left_to_the_user(tmp_path, monkeypatch, variables):
    take_flock_away(monkeypatch)
    monkeypatch.setattr("tigermatch.runtime.slurm.queue.has_ended", lambda *_: True)
    with another_run(tmp_path, "login,2", **variables):
        pass
    Path(refusal(tmp_path).partition("on login,2, has been killed, delete ")[2]).unlink()
    assert_free(tmp_path)


def test_a_job_keeps_its_folder_while_slurm_cannot_be_asked(tmp_path, monkeypatch):
    with another_run(tmp_path, "node", SLURM_JOB_ID="7", SLURMD_NODENAME="node"):
        monkeypatch.setenv("PATH", str(tmp_path))
        assert "on node" in refusal(tmp_path)


@pytest.mark.parametrize("flock", [True, False])
def test_of_many_who_try_at_once_one_holds_it_at_a_time(tmp_path, monkeypatch, flock):
    if not flock:
        take_flock_away(monkeypatch)
    lock, inside = Lock(tmp_path / "lock"), []

    def company(number):
        with lock.held(), lock.held():
            inside.append(number)
            time.sleep(0.002)
            found = len(inside)
            inside.remove(number)
        return found

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(company, range(100))) == {1}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flock", [True, False])
def test_an_edit_of_an_index_says_for_whom_it_waits(tmp_path, monkeypatch, caplog, flock):
    if not flock:
        take_flock_away(monkeypatch)
    monkeypatch.setattr(storage, "_SILENT_SECONDS", 0)
    tm.RankIndex({"first": [0, 1]}).save(path := tmp_path / "index")

    def add(name):
        with tm.RankIndex.editing(path) as index:
            index.update({name: [1, 0]})

    with ThreadPoolExecutor(1) as thread, tm.RankIndex.editing(path) as index:
        assert not caplog.text
        later, end = thread.submit(add, "third"), time.monotonic() + 30
        while not caplog.text and time.monotonic() < end:
            time.sleep(0.01)
        index.update({"second": [0, 1]})
    later.result()
    assert f"Waiting for process {os.getpid()} on {socket.gethostname()}" in caplog.text
    assert tm.RankIndex.load(path).ids.tolist() == ["first", "second", "third"]
    assert list(tmp_path.iterdir()) == [path]
