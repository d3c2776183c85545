"""Jobs on a real Slurm of two nodes: `sudo make test-slurm`."""

import asyncio
import gc
import json
import os
import re
import shutil
import signal
import socket
import ssl
import stat
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
import tomli_w
from conftest import ROOT
from distributed import Client, Security

from tigermatch.errors import InputError
from tigermatch.runtime.folder import Scratch
from tigermatch.runtime.slurm.folder import JobFolder
from tigermatch.runtime.slurm.queue import cancel, live_jobs, node_addresses
from tigermatch.text.files import read_toml

pytestmark = pytest.mark.skipif(
    "TIGERMATCH_TEST_SLURM" not in os.environ, reason="needs cluster/one-machine-slurm"
)
PROFILE = ROOT / "cluster" / "one-machine.toml"
# These runs are too short to be caught from outside, or for their blocks to be worth keeping.
KILLED_AFTER_A_BLOCK = """
import os, signal
from tigermatch.runtime import checkpoints

def add_and_die(self, name, size, add=checkpoints.BlockStore.add):
    add(self, name, size)
    if len(self.sizes) > 1:
        os.kill(os.getpid(), signal.SIGKILL)

checkpoints.BlockStore.add = add_and_die
checkpoints._is_worth_saving = lambda seconds, size: True
"""
NO_LOCKS = """
import fcntl, os

def refuse(file, operation, flock=fcntl.flock):
    if "/.tigermatch/" in os.readlink(f"/proc/self/fd/{getattr(file, 'fileno', lambda: file)()}"):
        raise OSError(524, "Unknown error 524")
    flock(file, operation)

fcntl.flock = refuse
"""
HELD_UNTIL_TOLD = """
import pathlib, sys, time

while "--scheduler" in sys.orig_argv and not pathlib.Path(__file__).with_name("go").exists():
    time.sleep(0.05)
"""
N1, N2 = "192.0.2.1", "192.0.2.2"
# Each of these would hide our jobs or our nodes, or send a command to a cluster that is not there.
FILTERS = dict.fromkeys(("SQUEUE_PARTITION", "SCANCEL_PARTITION", "SINFO_PARTITION"), "other")
FILTERS |= {"SLURM_CLUSTERS": "other"}


def run(*words):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def tigermatch(*words):
    return run(sys.executable, "-m", "tigermatch", *words)


def until(condition, seconds=180):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.05)
    return found


def results(out):
    files = (path for path in out.iterdir() if path.is_file() and path.name != "summary.json")
    return {path.name: path.read_bytes() for path in files}


def profile_with(folder, **changes):
    (folder / "profile.toml").write_text(tomli_w.dumps(read_toml(PROFILE) | changes))
    return folder / "profile.toml"


def patched_profile(folder, code, **changes):
    """A profile under which each Python process of the job first runs `code`."""
    (folder / "sitecustomize.py").write_text(code)
    return profile_with(folder, setup=[f"export PYTHONPATH={folder}:$PYTHONPATH"], **changes)


def cohort_of(people, folder):
    tigermatch("synth", "cohort", "-n", people, "--format", "parquet", "--out", folder)
    return folder / "export.parquet", "--questions", folder / "questions.json"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Just enough people for a sweep to go to the workers."""
    return cohort_of(2500, tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="module")
def match(tmp_path_factory):
    """A match that is long enough to interrupt, with blocks slow enough to be kept."""
    return "match", *cohort_of(11_000, tmp_path_factory.mktemp("large")), "--model", "kernel"


@pytest.fixture(scope="module")
def local(match, tmp_path_factory):
    out = tmp_path_factory.mktemp("local")
    tigermatch(*match, "--out", out)
    return results(out)


@pytest.fixture(autouse=True)
def empty_queue():
    yield
    run("scancel", "--partition=debug")
    until(lambda: not live_jobs())


class Job:
    def __init__(self, cli, out, *command, profile=PROFILE):
        queued = cli("submit", "--cluster", profile, "--", *command, "--out", out)
        assert queued.status == 0, queued.err
        self.id, self.out, self.folder = queued.out.strip(), out, JobFolder.of(out)

    def log(self):
        return "".join(path.read_text() for path in self.folder.logs(self.id))

    def under_way(self):
        def has_blocks():
            assert self.id in live_jobs(), self.log()
            return len(list(self.out.glob(".tigermatch/blocks*/*/*.block"))) > 2

        until(has_blocks)

    def address(self):
        return self.log().rpartition("The scheduler is at ")[2].split()[0]

    def client(self):
        (keys,) = self.folder.path.glob("keys-*")
        certificate, key = str(keys / "certificate.pem"), str(keys / "key.pem")
        ours = Security(tls_ca_file=certificate, tls_client_cert=certificate, tls_client_key=key)
        gc.collect()
        return Client(self.address(), security=ours, set_as_default=False)

    def ended(self):
        until(lambda: self.id not in live_jobs())
        assert not list(self.folder.path.glob("keys-*"))

    def results(self):
        self.ended()
        assert self.folder.state() == "done", self.log()
        assert re.search("Tasks given to the workers: [1-9]", self.log())
        return results(self.out)


def test_a_submitted_match_equals_the_local_one_and_admits_no_stranger(cli, match, local, tmp_path):
    async def pages(dask_worker=None, dask_scheduler=None):
        """A node's loopback can be reached only from that node."""
        server = (dask_worker or dask_scheduler).http_server
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def status(page):
            try:
                return direct.open(f"http://127.0.0.1:{server.port}/{page}", timeout=30).status
            except urllib.error.HTTPError as error:
                return error.code

        names = "info/main/workers.html", "json/identity.json", "metrics", "health"
        return server.address, [await asyncio.to_thread(status, name) for name in names]

    scratch = tmp_path / "scratch-$SLURM_JOB_ID"
    profile = profile_with(tmp_path, scratch=str(scratch))
    job = Job(cli, tmp_path / "it's 100%j $(here)", *match, profile=profile)
    job.under_way()
    with job.client() as client:
        batch = psutil.Process(client.run_on_scheduler(os.getpid))
        (driver,) = (child for child in batch.children() if "match" in child.cmdline())
        driver.suspend()  # or the job might end before we have looked
        nodes = client.run(os.getenv, "SLURMD_NODENAME")
        assert sorted(nodes.values()) == ["n1", "n2"]
        assert set(client.run(os.getenv, "NUMBA_NUM_THREADS").values()) == {"1"}
        assert set(client.run(os.getenv, "MALLOC_TRIM_THRESHOLD_").values()) == {str(128 << 20)}
        servers = [*client.run(pages).values(), client.run_on_scheduler(pages)]
    assert servers == [("127.0.0.1", [404] * 4)] * 3
    for path in job.folder.path.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
    (certificate,) = job.folder.path.glob("keys-*/certificate.pem")
    other_key = Security.temporary()
    other_key.tls_ca_file = str(certificate)
    with pytest.raises(OSError):
        Client(job.address(), security=other_key, timeout=0.5, set_as_default=False)
    gc.collect()  # a failed client can block the start of the next
    with pytest.raises(OSError):
        Client(job.address().replace("tls", "tcp"), timeout=0.5, set_as_default=False)
    no_key = ssl.create_default_context(cafile=certificate)
    no_key.verify_flags = ssl.VERIFY_DEFAULT
    place = N1, int(job.address().rpartition(":")[2])
    with (
        no_key.wrap_socket(socket.create_connection(place), server_hostname="dask-internal") as tls,
        pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"),
    ):
        tls.recv(1)
    assert f"Slurm job {job.id}: running" in cli("status", job.out).out
    driver.resume()
    assert job.results() == local
    assert (tmp_path / f"scratch-{job.id}").is_dir()
    assert f"Slurm job {job.id}: done" in cli("status", job.out).out


def test_a_job_from_within_another_has_its_own_size_and_crosses_hosts(small, tmp_path):
    def seen(dask_worker):
        host, comm = socket.gethostname(), dask_worker.batched_stream.comm
        ends = comm.stream.socket.getsockname()[0], comm.stream.socket.getpeername()[0]
        return host, socket.gethostbyname(host), *ends, dask_worker.state.nthreads

    profile = patched_profile(
        tmp_path, HELD_UNTIL_TOLD, sbatch={"nodes": 2, "ntasks-per-node": 1, "exclusive": True}
    )
    parent = "srun", "--mem=1000", "--cpus-per-task=2", sys.executable, "-m", "tigermatch"

    def from_parent(*words):
        return SimpleNamespace(status=0, err="", out=run(*parent, *words))

    job = Job(from_parent, tmp_path / "run", "recommend", *small, profile=profile)
    until(lambda: "Starting with" in job.log() or job.id not in live_jobs())
    assert "Starting with 2 of 2 workers, 8 threads" in job.log()
    with job.client() as client:
        found = sorted(client.run(seen).values())
    assert found == [("n1", "127.0.1.1", N1, N1, 4), ("n2", "127.0.1.1", N2, N1, 4)]
    (tmp_path / "go").touch()
    assert "recommendations.csv" in job.results()


def test_directives_beat_variables_and_other_defaults_stay(cli, small, tmp_path, monkeypatch):
    defaults = {"TIMELIMIT": "7", "JOB_NAME": "theirs", "MEM_PER_CPU": "70", "NO_REQUEUE": "1"}
    defaults |= {"EXCLUSIVE": "exclusive", "ARRAY_INX": "1-2", "ERROR": "/dev/null", "WAIT": "1"}
    for name, value in (defaults | {"ACCOUNT": "site"}).items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    directives = {"time": 9, "mem": "500M", "exclusive": False, "hold": True}
    job = Job(cli, tmp_path, "match", *small, profile=profile_with(tmp_path, sbatch=directives))
    shown = run("scontrol", "show", "job", job.id)
    expected = "TimeLimit=00:09:00 JobName=tigermatch MinMemoryNode=500M Requeue=1 OverSubscribe=OK"
    assert {*expected.split(), "Account=site"} <= set(shown.split())
    assert "Array" not in shown and "StdErr=/dev/null" not in shown


def test_no_variable_hides_a_live_job_or_shows_an_ended_one(cli, small, tmp_path, monkeypatch):
    held = profile_with(tmp_path, sbatch={"hold": True})
    job = Job(cli, tmp_path, "match", *small, profile=held)
    with monkeypatch.context() as patch:
        for name, value in FILTERS.items():
            patch.setenv(name, value)
        again = cli("submit", "--cluster", held, "--", "match", *small, "--out", tmp_path)
        assert again.status == 2 and f"scancel {job.id}" in again.err
        assert f"Slurm job {job.id}: pending" in cli("status", tmp_path).out
        assert node_addresses() == ["n1", "n2"]
        cancel([job.id])
    job.ended()
    monkeypatch.setenv("SQUEUE_STATES", "all")
    assert Job(cli, tmp_path, "match", *small, profile=held).id != job.id


def test_killed_workers_change_nothing(cli, match, local, tmp_path):
    job = Job(cli, tmp_path, *match)
    job.under_way()
    with job.client() as client:
        one, other = map(psutil.Process, client.run(os.getpid).values())
    for process in (one, other.parent(), other):  # one comes back, and the other has no nanny
        process.send_signal(signal.SIGKILL)
    assert job.results() == local


def test_a_cancelled_job_carries_on_when_submitted_again(cli, match, local, tmp_path):
    first = Job(cli, tmp_path, *match)
    again = cli("submit", "--cluster", PROFILE, "--", *match, "--out", tmp_path)
    assert again.status == 2 and f"scancel {first.id}" in again.err
    first.under_way()
    run("scancel", first.id)
    first.ended()
    assert not results(tmp_path)
    assert "Slurm stopped the job" in cli("status", tmp_path).out
    second = Job(cli, tmp_path, *match)
    assert second.results() == local
    assert "Carrying on from an earlier run" in second.log()


def test_the_wall_time_warning_requeues_the_job_even_with_no_locks(cli, match, local, tmp_path):
    profile = patched_profile(tmp_path, NO_LOCKS, sbatch={"ntasks": 2, "exclude": "n2"})
    job = Job(cli, tmp_path / "run", *match, profile=profile)
    job.under_way()
    with pytest.raises(InputError, match="on n1"), Scratch(job.out).held():
        pass
    run("scancel", "--batch", "--signal=USR1", job.id)
    until(lambda: live_jobs().get(job.id) == {"PENDING"})
    assert list(job.out.glob(".tigermatch/lock,n1,*"))
    # Slurm would wait two minutes.
    run("scontrol", "update", f"jobid={job.id}", "starttime=now+2", "excnodelist=n1")
    assert job.results() == local
    assert "goes back in the queue" in job.log() and "Carrying on" in job.log()
    assert N2 in job.address() and not list(job.out.glob(".tigermatch/lock*"))


def test_elastic_workers_start_with_those_that_came_and_are_replaced(cli, match, local, tmp_path):
    site = ["export SBATCH_JOB_NAME=theirs SBATCH_MEM_PER_NODE=1"]
    site += [f"export {name}={value}" for name, value in FILTERS.items()]
    whole_node = {"jobs": 2, "sbatch": {"mem": "8000M"}}  # the command has a part of the other one
    profile = profile_with(tmp_path, elastic=whole_node, gather=0, patience=40, setup=site)
    job = Job(cli, tmp_path / "run", *match, profile=profile)
    job.under_way()
    run("scancel", "--name=tigermatch-worker")
    assert job.results() == local
    assert "Starting with 1 of 2 workers" in job.log()
    until(lambda: not live_jobs(), 30)


def test_a_run_that_gets_no_worker_stops_and_says_so(cli, small, tmp_path):
    profile = profile_with(tmp_path, elastic={"jobs": 1, "sbatch": {"hold": True}}, patience=1)
    done = cli("submit", "--cluster", profile, "--wait", "--", "match", *small, "--out", tmp_path)
    assert done.status == 1 and "No worker came for 1 seconds" in done.err
    until(lambda: not live_jobs(), 30)


@pytest.mark.parametrize("place", ["sbatch", "elastic"])
def test_sbatch_is_quoted_when_it_refuses(cli, small, tmp_path, place):
    wrong = {"partition": "nowhere"}
    changes = wrong if place == "sbatch" else {"jobs": 1, "sbatch": wrong}
    profile = profile_with(tmp_path, **{place: changes})
    done = cli("submit", "--cluster", profile, "--", "match", *small, "--out", tmp_path)
    assert done.status == 2 and "invalid partition specified: nowhere" in done.err


def test_a_command_without_workers_runs_too(cli, triads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(triads, "in")
    comment = """a "b" c's #d \\e $(f)"""
    options = "--cluster", PROFILE, "--sbatch", f"comment={comment}", "--wait"
    done = cli("submit", *options, "--", "init", "in/export.csv")
    assert done.status == 0 and "Wrote tigermatch.toml" in done.err
    assert f"Comment={comment}" in run("scontrol", "show", "job", done.out.strip())


def test_a_grid_comes_back_as_one_table(cli, triads, tmp_path):
    grid = "--vary", "solver=greedy,roommates", "--vary", "preferences=mutual,directional"
    command = "--", "match", triads / "export.csv", "--questions", triads / "questions.json"
    command += "--threads", 1
    queued = cli("submit", "--cluster", PROFILE, *grid, *command, "--out", tmp_path / "array")
    assert queued.status == 0, queued.err
    assert cli("grid", *grid, *command, "--out", tmp_path / "here").status == 1
    until(lambda: not live_jobs())
    array, here = (pd.read_csv(tmp_path / name / "grid.csv") for name in ("array", "here"))
    assert array["status"].tolist() == ["done", "failed", "done", "done"]
    pd.testing.assert_frame_equal(array.drop(columns="seconds"), here.drop(columns="seconds"))


def test_the_cells_of_an_array_get_workers_of_their_own(cli, small, tmp_path):
    options = "--cluster", PROFILE, "--sbatch", "nodes=1", "--vary", "k=1,2", "--wait"
    done = cli("submit", *options, "--", "recommend", *small, "--out", tmp_path)
    assert done.status == 0 and done.err.count("Starting with 1 of 1 workers") == 2
    for k in (1, 2):
        assert json.loads(Path(tmp_path, "cells", str(k), "summary.json").read_text())["k"] == k


@pytest.mark.parametrize("name", ["tensors", "evaluate", "balance", "ranks"])
def test_other_commands_outlive_a_kill_and_equal_their_local_runs(cli, small, tmp_path, name):
    couples = small[0].with_name("couples.parquet")
    made = tmp_path / "made"
    recipes = {"tensors": ("cohort", "-n", 520), "balance": ("likes", "-n", 1600, "--decisions", 0)}
    recipes["ranks"] = "ranks", "-n", 3000
    if name in recipes:
        cli("synth", *recipes[name], "--out", made)
    if name == "ranks":
        cli("ranks", "build", made / "lists.csv", "--shard-size", 2000, "--out", made)
    command = {
        "tensors": ["tensors", made / "export.csv", "--questions", made / "questions.json"],
        "evaluate": [
            *("evaluate", *small, "--couples", couples),
            *("--model", "baseline", "--solver", "greedy", "--no-analyses"),
        ],
        "balance": ["recommend", made, "--balance"],
        "ranks": ["ranks", "query", made, "--all", "-k", 3],
    }[name]
    assert cli(*command, "--out", tmp_path / "here").status == 0
    doomed = patched_profile(tmp_path, KILLED_AFTER_A_BLOCK)
    first = Job(cli, tmp_path / "there", *command, profile=doomed)
    first.ended()
    assert not results(first.out)
    second = Job(cli, first.out, *command)
    second.ended()  # it may need no worker: those of the first may have saved all its few blocks
    assert second.folder.state() == "done" and results(second.out) == results(tmp_path / "here")
    assert "Carrying on from an earlier run" in second.log()
