"""Profiles, batch scripts, grids and `--scheduler`: all that needs no Slurm."""

import json
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import dask
import pandas as pd
import pytest
from conftest import ROOT
from distributed import Client, LocalCluster

from tigermatch.cli.invocation import Invocation
from tigermatch.cli.submission import read_profile
from tigermatch.errors import InputError
from tigermatch.runtime import clusters
from tigermatch.runtime.slurm.folder import JobFolder
from tigermatch.runtime.slurm.job import Job
from tigermatch.runtime.slurm.profile import Profile
from tigermatch.runtime.slurm.workers import dask_config, worker_layout
from tigermatch.runtime.stopwatch import Stopwatch

PROFILES = sorted((ROOT / "cluster").glob("*.toml"))
SHARED = ROOT / "cluster" / "shared-nodes.toml"


@pytest.fixture
def match(triads, tmp_path):
    inputs = triads / "export.csv", "--questions", triads / "questions.json"
    return "match", *inputs, "--out", tmp_path / "run"


@pytest.fixture
def dry_run(cli):
    def run(command, *options, profile=SHARED):
        return cli("submit", "--cluster", profile, "--dry-run", *options, "--", *command)

    return run


def directives(script):
    return [line.removeprefix("#SBATCH ") for line in script.splitlines() if "#SBATCH" in line]


@pytest.mark.parametrize("profile", PROFILES, ids=lambda path: path.stem)
def test_each_profile_gives_a_script_and_a_dry_run_writes_nothing(
    dry_run, match, profile, tmp_path
):
    done = dry_run(match, profile=profile)
    assert done.status == 0 and {"--requeue", "--signal=B:USR1@120"} < set(directives(done.out))
    subprocess.run(["bash", "-n"], input=done.out, text=True, check=True)
    assert not list(tmp_path.iterdir())


def test_the_commented_settings_of_each_profile_are_real(tmp_path):
    for profile in PROFILES:
        lines = profile.read_text().splitlines()
        live = (line.removeprefix("# ") if " = " in line else line for line in lines)
        (tmp_path / "all.toml").write_text("\n".join(live))
        assert read_profile(tmp_path / "all.toml").sbatch["time"]


def test_any_directive_can_be_added_changed_or_dropped(dry_run, match):
    changes = "requeue=false", "mem-per-cpu=false", "nodes=1", "exclusive", "comment=a b"
    found = directives(dry_run(match, *(f"--sbatch={change}" for change in changes)).out)
    assert {"--nodes=1", "--exclusive", '--comment="a b"'} < set(found)
    assert not [line for line in found if "requeue" in line or "mem" in line]


@pytest.mark.parametrize("options", [(), ("--vary", "seed=1,2")])
def test_users_text_stays_text(dry_run, triads, tmp_path, monkeypatch, options):
    folder = tmp_path / "it's $(touch ran) `touch ran`"
    shutil.copytree(triads, folder)
    monkeypatch.chdir(folder)
    source = (folder / "export.csv").rename(folder / "a\n#SBATCH --hold\ntouch ran; '\".csv")
    echo = folder / "echo"
    echo.write_text(f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv))")
    echo.chmod(0o700)
    (folder / "site.toml").write_text("python = './echo'\nsbatch.comment = '$(touch ran)'")
    command = ["match", str(source), "--questions", "questions.json", "--out", "; touch ran"]
    script = dry_run(command, *options, profile="site.toml").out
    assert "--hold" not in script.partition("\n\n")[0]
    ran = subprocess.check_output(["/bin/bash", "-c", script], env={"SLURM_ARRAY_TASK_ID": "2"})
    cell = ["--out=; touch ran/cells/2", "--seed", "2"] if options else []
    assert json.loads(ran)[6:] == command + cell
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("format = 2", "newer tigermatch"),
        ("scrach = '/tmp'", "Did you mean 'scratch'"),
        ("[sbatch]\nN = 2", "long name"),
        ('[sbatch]\ncomment = "a\\nb"', "one line"),
        ("[sbatch]\nnodes = [1]", "nodes"),
        ("[elastic]", "jobs is missing"),
        ("nodes 2", "broken TOML"),
    ],
)
def test_a_bad_profile_is_refused(dry_run, match, tmp_path, text, words):
    (tmp_path / "site.toml").write_text(text)
    done = dry_run(match, profile=tmp_path / "site.toml")
    assert done.status == 2 and words in done.err and "site.toml" in done.err


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--model", "pan"], "pan"),
        (["--solver", "gredy"], "gredy"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--sed", "1"], "sed"),
    ],
)
def test_inputs_and_settings_are_checked_before_the_queue(dry_run, match, more, words):
    done = dry_run([*match, *more])
    assert (done.status, done.out) == (2, "") and words in done.err


def test_only_known_commands_with_inputs_are_taken(dry_run, match):
    assert "Did you mean 'match'" in dry_run(["mach"]).err
    assert "absent.csv" in dry_run(["init", "absent.csv"]).err
    assert "absent.toml" in dry_run(["explain", match[1], "a", "b", "--config=absent.toml"]).err
    assert dry_run(["init", "absent.csv"], "--no-check").status == 0
    assert dry_run(["tigermatch", *match]).out == dry_run(match).out


@pytest.mark.parametrize("command", ["init", "solve", "demo", "threads"])
def test_a_command_without_workers_gets_one_node(dry_run, match, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lists.csv").write_text("id,first\na,b\nb,a\n")
    words = {
        "init": ["init", match[1]],
        "solve": ["solve", "lists.csv", "--out", "run"],
        "demo": ["demo"],
        "threads": [*match, "--threads", 4],
    }
    assert "--nodes=1" in directives(dry_run(words[command]).out)
    assert [path.name for path in tmp_path.iterdir()] == ["lists.csv"]


def test_without_slurm_submit_says_so(cli, match, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = cli("submit", "--cluster", SHARED, "--", *match)
    assert done.status == 2 and "no `sbatch` here" in done.err


@pytest.mark.parametrize(
    ("time", "seconds"),
    [(2, 30), ("1:20", 20), ("0:04:00", 60), ("1-0", 120), ("0-0:4", 60), ("UNLIMITED", 120)],
)
def test_a_short_job_gets_a_short_warning(time, seconds):
    assert Profile(sbatch={"time": time}).warning_seconds() == seconds


def test_workers_share_out_the_allocation():
    whole = {"SLURM_TASKS_PER_NODE": "4(x2),2", "SLURM_JOB_CPUS_PER_NODE": "64,32(x2)"}
    assert worker_layout(whole) == (10, 8)
    assert worker_layout(whole | {"SLURM_CPUS_PER_TASK": "2"}) == (10, 2)


def test_a_grid_varies_options_and_config_keys(cli, triads, tmp_path):
    shutil.copytree(triads, tmp_path / "in")
    (tmp_path / "in" / "c.toml").write_text('questions = "questions.json"')
    match = "match", tmp_path / "in" / "export.csv", "--config", tmp_path / "in" / "c.toml"
    varied = "--vary", "seed=1..2", "--vary", "baseline.mean=geometric,arithmetic"
    assert cli("grid", *varied, "--", *match, "--out", tmp_path / "grid").status == 0
    table = pd.read_csv(tmp_path / "grid" / "grid.csv")
    assert list(table)[:4] == ["cell", "seed", "baseline.mean", "status"]
    assert table["seed"].tolist() == [1, 1, 2, 2]
    (tmp_path / "in" / "c.toml").write_text(
        'questions = "questions.json"\nbaseline.mean = "arithmetic"'
    )
    cli(*match, "--seed", 2, "--out", tmp_path / "one")
    alone = json.loads((tmp_path / "one" / "summary.json").read_text())["total_weight"]
    assert table["total_weight"][3] == pytest.approx(alone) != table["total_weight"][2]


def test_failed_and_unfinished_cells_show_as_such(cli, match, tmp_path):
    varied = "--vary", "solver=greedy,roommates", "--vary", "preferences=mutual,directional"
    assert cli("grid", *varied, "--", *match, "--format", "parquet").status == 1
    (JobFolder.of(tmp_path / "run").path / "outcome-4.json").unlink()
    assert cli("collect", tmp_path / "run").status == 1
    table = pd.read_parquet(tmp_path / "run" / "grid.parquet")
    assert table["status"].tolist() == ["done", "failed", "done", "unfinished"]
    assert table["pairs"].notna().tolist() == [True, False, True, False]
    assert "greedy" in table["error"][1]
    assert "2 done, 1 failed, 1 unfinished" in cli("status", tmp_path / "run").out


def test_a_grid_carries_on_but_never_from_other_inputs(cli, dry_run, triads, tmp_path):
    export = shutil.copy(triads / "export.csv", tmp_path / "export.csv")
    match = "match", export, "--questions", triads / "questions.json", "--out", tmp_path / "run"
    varied = "--vary", "seed=1..2", "--vary", "mandatory=veto,weight"
    assert cli("grid", *varied, "--", *match).err.count("Cell ") == 4
    (tmp_path / "run" / "cells" / "2" / "matches.csv").unlink()
    (JobFolder.of(tmp_path / "run").path / "outcome-4.json").unlink()
    assert "--array=2,4" in directives(dry_run(match, *varied).out)
    again = cli("grid", *varied, "--", *match)
    assert again.status == 0 and again.err.count("Cell ") == 2
    assert cli("submit", "--cluster", SHARED, *varied, "--", *match).status == 0
    assert "--array=1-4" in directives(dry_run([*match, "--solver", "roommates"], *varied).out)
    export.write_text(export.read_text().replace("0000007", "seven"))
    assert "--array=1-4" in directives(dry_run(match, *varied).out)


@pytest.mark.parametrize(
    ("varied", "words"),
    [
        ("model=baseline,pan", "pan"),
        ("mandatry=veto", "Did you mean 'mandatory'"),
        ("seed=1,x", "--seed"),
        ("seed", "NAME=A,B,C"),
        ("seed=1..99999999999", "most is 1,000"),
        ("prune=yes", "true and false"),
        ("out=a,b", "never `out`"),
    ],
)
def test_a_bad_grid_is_refused_before_any_cell(cli, match, tmp_path, varied, words):
    done = cli("grid", "--vary", varied, "--", *match)
    assert done.status == 2 and words in done.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        ("train", "--model", "learned-baseline", "--negatives", 3),
        ("evaluate", "--model", "pam", "--solver", "none", "--no-analyses"),
    ],
    ids=lambda command: command[0],
)
def test_a_grid_spares_the_done_cells_of_a_command_with_late_settings(cli, tmp_path, command):
    cli("synth", "cohort", "-n", 200, "--out", tmp_path)
    words = *command, tmp_path / "export.csv", "--config", tmp_path / "tigermatch.toml"
    words += "--couples", tmp_path / "couples.csv", "--out", tmp_path / "grid"
    assert cli("grid", "--vary", "seed=1", "--", *words).status == 0
    assert "same inputs and settings: 1." in cli("grid", "--vary", "seed=1", "--", *words).err


def test_a_grid_sees_that_skip_has_changed(cli, tmp_path):
    (tmp_path / "export.csv").write_text("id,pet\na,cat\nb,cat\nc,cat\nd,unsure\n")
    config, out = tmp_path / "round.toml", tmp_path / "grid"
    words = "match", tmp_path / "export.csv", "--config", config, "--out", out
    for skip, spared in [(["unsure"], False), (["unsure"], True), (["unsure", "none"], False)]:
        question = f'column = "pet"\ntype = "single"\noptions = ["cat"]\nskip = {skip}'
        config.write_text(f'id = "id"\n[[question]]\n{question}')
        done = cli("grid", "--vary", "seed=1", "--", *words)
        assert (done.status, "already done" in done.err) == (0, spared), done.err
        assert "unsure" not in (out / "cells" / "1" / "summary.json").read_text()


def test_a_crash_puts_none_of_its_text_in_the_table(cli, match, tmp_path, monkeypatch):
    monkeypatch.setattr("tigermatch.run.Run.match", lambda *_: {}["an answer"])
    assert cli("grid", "--no-check", "--vary", "seed=1", "--", *match).status == 1
    assert pd.read_csv(tmp_path / "run" / "grid.csv")["error"].item() == "stopped by KeyError"


@pytest.mark.parametrize(
    ("text", "error"),
    [("note: a\nerror: one\ntwo", "one two"), ("KeyError: 'an answer'", "See the job's log.")],
)
def test_a_job_records_a_whole_refusal_and_no_traceback(tmp_path, monkeypatch, text, error):
    (tmp_path / "tigermatch.py").write_text(f"raise SystemExit({text!r})")
    monkeypatch.chdir(tmp_path)  # where the job's `python -m tigermatch` finds that
    for name in ("SLURM_JOB_ID", "SLURM_CPUS_ON_NODE"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    folder = JobFolder.of(tmp_path)
    assert Job(Profile(), folder).run(["match"], parallel=False) == 1
    assert folder.outcome().error == error


def test_the_memory_of_the_login_node_refuses_no_job(cli, dry_run, match, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=0))
    command = "simulate", *match[-2:]
    assert dry_run(command).status == 0
    assert "GB are free" in cli(*command).err


def test_a_dry_run_of_any_command_only_reads(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in ("cohort", "likes", "ranks"):
        cli("synth", kind, "-n", 300, "--out", kind)
    cli("ranks", "build", "ranks/lists.csv", "--out", "index")
    (tmp_path / "lists.csv").write_text("id,first\na,b\nb,a\n")
    cohort = "cohort/export.csv --config cohort/tigermatch.toml"
    commands = [f"{name} {cohort} --model merged" for name in ("match", "recommend", "check")]
    commands += [f"{name} {cohort} --couples cohort/couples.csv" for name in ("train", "evaluate")]
    commands += [f"tensors {cohort}", "factorize likes/likes.csv", "solve lists.csv", "simulate"]
    commands += ["ranks build ranks/lists.csv", "ranks query index --all -k 1"]
    commands += ["synth cohort", "synth likes", "synth ranks"]
    stages, stage = set(), Stopwatch.stage
    monkeypatch.setattr(Stopwatch, "stage", lambda own, name: stages.add(name) or stage(own, name))
    for command in commands:
        few_folds = ["--folds", "2"] * command.startswith("evaluate")
        facts = Invocation([*command.split(), *few_folds, "--out", "run"]).check()
        assert "input_hash" in facts or command.startswith("synth")
    with pytest.raises(InputError, match="`repliers` is for a synthetic market"):
        Invocation(["simulate", "likes/factors.npz", "-n", "5", "--out", "run"]).check()
    assert stages == {"read"}
    assert cli("solve", "lists.csv", "--out", "run", "--dry-run").status == 2
    assert not (tmp_path / "run").exists()


def test_a_grid_is_one_array(dry_run, match, tmp_path):
    (tmp_path / "site.toml").write_text("at_once = 4")
    done = dry_run(
        match, "--vary=seed=1..5", "--vary=min_score=0,9", profile=tmp_path / "site.toml"
    )
    assert "--array=1-10%4" in directives(done.out)


def test_a_newer_record_is_refused(cli, tmp_path):
    JobFolder.of(tmp_path).write("grid.json", '{"format": 2}')
    assert "newer tigermatch" in cli("collect", tmp_path).err


def test_a_cluster_is_joined_by_file_with_keys_from_dasks_config(cli, tmp_path, monkeypatch):
    cli("synth", "cohort", "-n", 2500, "--out", tmp_path)
    command = "recommend", tmp_path / "export.csv", "--questions", tmp_path / "questions.json"
    there = *command, "--out", tmp_path / "there", "--scheduler", tmp_path / "scheduler.json"
    with (
        JobFolder.of(tmp_path).keys("1") as keys,
        dask.config.set(dask_config(*keys)),
        LocalCluster(
            n_workers=1,
            processes=False,
            host="127.0.0.1",
            protocol="tls://",
            dashboard_address=clusters.HTTP_ADDRESS,
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
    ):
        (tmp_path / "scheduler.json").write_text(json.dumps({"address": cluster.scheduler_address}))
        assert cli(*there).status == 0
        assert cluster.scheduler.n_tasks > 0
        monkeypatch.setattr(Client, "run", lambda *_, **__: {"old": "0.0.1"})
        assert "old has tigermatch 0.0.1" in cli(*there).err
    cli(*command, "--out", tmp_path / "here")
    here, there = (tmp_path / name / "recommendations.csv" for name in ("here", "there"))
    assert here.read_bytes() == there.read_bytes()


def test_a_scheduler_that_cannot_be_joined_is_named(cli, match, tmp_path):
    (tmp_path / "other.json").write_text("[]")
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{ours.getsockname()[1]}"
        for given in (
            f"tcp://{place}",
            f"tls://{place}",
            f"web://{place}",
            tmp_path / "other.json",
        ):
            done = cli(*match, "--scheduler", given)
            assert done.status == 2 and str(given) in done.err
    assert "cannot read it" in cli(*match, "--scheduler", tmp_path / "absent.json").err
