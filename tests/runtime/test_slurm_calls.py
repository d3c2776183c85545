"""What is said to Slurm, where the test cluster cannot show it: that has no second cluster."""

import os
import sys
from pathlib import Path

import pytest
from conftest import ROOT

from tigermatch.errors import InputError
from tigermatch.runtime.slurm import environment, queue, workers
from tigermatch.runtime.slurm.profile import Profile

# A site whose login node belongs to `near`. Only `far` takes jobs, and has those in `queued`.
SITE = {
    "scontrol": "echo 'ClusterName             = near'",
    "sbatch": "echo '7;far'",
    "squeue": 'case "$*" in *--clusters=far*) echo "CLUSTER: far"; cat "${0%/*}/queued" ;; esac',
}


@pytest.fixture
def queued(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the mock commands are shell scripts")
    for name, line in SITE.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    queue.this_cluster.cache_clear()
    yield tmp_path / "queued"
    queue.this_cluster.cache_clear()


def test_a_job_on_another_cluster_is_looked_for_there(cli, triads, tmp_path, queued):
    out = tmp_path / "run"
    submit = "submit", "--cluster", ROOT / "cluster" / "one-machine.toml", "--vary", "seed=1,2"
    submit += "--sbatch", "clusters=near,far", "--", "match", triads / "export.csv"
    submit += "--questions", triads / "questions.json", "--out", out
    assert cli(*submit).out == "7\n"
    assert "#SBATCH --clusters=far\n" in next(out.rglob("collect.sh")).read_text()
    queued.write_text("7 RUNNING\n")
    assert "Slurm job 7: running" in cli("status", out).out
    assert "scancel --clusters=far 7" in cli(*submit).err
    queued.unlink()  # so that squeue fails
    refused = cli(*submit)
    assert refused.status == 2 and "job 7 may still be running on far" in refused.err
    assert Path(refused.err.partition("delete ")[2].strip()).is_file()
    queued.write_text("")
    assert cli(*submit).status == 0


@pytest.mark.parametrize(
    ("row", "ended"),
    [
        ("7 1 RUNNING", False),
        ("7 1 SUSPENDED", False),
        ("7 2 COMPLETING", False),
        ("7 2 PENDING", True),
        ("7 2 RUNNING", True),
        ("70 1 RUNNING", True),
    ],
)
def test_a_start_of_a_job_ends_with_the_job_or_its_requeue(queued, row, ended):
    queued.write_text(row)
    assert queue.has_ended("7", "1", "far") == ended


@pytest.mark.parametrize(
    ("variable", "directives", "passes"),
    [
        ("SBATCH_ACCOUNT", {"time": "5"}, True),
        ("SBATCH_ACCOUNT", {"account": "ours"}, False),
        ("SBATCH_EXCLUSIVE", {"exclusive": False}, False),
        ("SBATCH_MEM_PER_NODE", {"mem": False}, False),
        ("SBATCH_MEM_PER_CPU", {"mem": False}, True),
        ("SBATCH_MEM_PER_CPU", {"mem": "1G"}, False),
        ("SBATCH_NO_REQUEUE", {"requeue": True}, False),
        ("SLURM_CLUSTERS", {}, True),
        ("SLURM_CLUSTERS", {"clusters": "far"}, False),
        ("SLURM_CONF_SERVER", {}, True),
        ("SLURM_ARRAY_JOB_ID", {}, False),
        ("SRUN_CPUS_PER_TASK", {}, False),
        ("MODULEPATH", {}, True),
    ],
)
def test_sbatch_gets_only_the_defaults_that_no_directive_decides(
    monkeypatch, variable, directives, passes
):
    monkeypatch.setenv(variable, "1")
    assert (variable in environment.for_sbatch(directives)) == passes


def test_a_default_time_limit_shortens_the_warning_too(monkeypatch):
    monkeypatch.setenv("SBATCH_TIMELIMIT", "2")
    assert Profile().warning_seconds() == 30
    assert Profile(sbatch={"time": 60}).warning_seconds() == 120


def test_elastic_workers_cannot_be_sent_to_another_cluster():
    with pytest.raises(InputError, match="Move `clusters`"):
        Profile.parse({"elastic": {"jobs": 1, "sbatch": {"clusters": "far"}}}, "site.toml")


@pytest.mark.parametrize(
    ("own", "job", "rest", "address"),
    [
        ("10.0.0.1", ["10.1.0.2"], [], "10.0.0.1"),
        ("127.0.1.1", ["10.1.0.2"], ["10.2.0.2"], "10.1.0.1"),
        ("127.0.1.1", [], ["off", "10.2.0.2"], "10.2.0.1"),
        ("127.0.1.1", [], [], "127.0.1.1"),
    ],
)
def test_the_scheduler_is_on_loopback_only_with_no_other_node(monkeypatch, own, job, rest, address):
    def resolved(name):
        if name == "off":
            raise OSError
        return name

    nodes = {"own": [own], "job": [own, *job], None: [own, *rest, *job]}
    monkeypatch.setenv("SLURMD_NODENAME", "own")
    monkeypatch.setenv("SLURM_JOB_NODELIST", "job")
    monkeypatch.setattr(queue, "node_addresses", nodes.get)
    monkeypatch.setattr(workers, "ensure_ip", resolved)
    monkeypatch.setattr(workers, "get_ip", lambda other: other[:-1] + "1")
    assert workers.reachable_address() == address
