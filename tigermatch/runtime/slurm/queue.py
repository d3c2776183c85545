"""Calls Slurm's commands. Their error messages reach the user unchanged."""

import os
import re
import shlex
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from tigermatch.errors import InputError
from tigermatch.runtime.progress import say
from tigermatch.runtime.slurm import environment
from tigermatch.runtime.slurm.profile import Options, flags


def _call(
    *command: str,
    script: str = "",
    cwd: Path | None = None,
    variables: dict[str, str] | None = None,
) -> tuple[str, str]:
    try:
        done = subprocess.run(
            command,
            input=os.fsencode(script),
            cwd=cwd,
            env=variables or environment.plain(),
            capture_output=True,
            umask=0o077,
        )
    except FileNotFoundError:
        raise InputError(
            f"There is no `{command[0]}` here. Run this on a login node of a Slurm cluster."
        ) from None
    out, err = (text.decode(errors="replace").strip() for text in (done.stdout, done.stderr))
    if done.returncode:
        raise InputError(f"{command[0]} refused:\n{err or out}")
    return out, err


@cache
def this_cluster() -> str:
    """The name of the cluster that Slurm's commands ask unless told otherwise."""
    found = re.search(r"^ClusterName *= *(\S+)", _call("scontrol", "show", "config")[0], re.M)
    return found[1] if found else ""


def elsewhere(cluster: str) -> Options:
    """The option that leads to another cluster. For this one, it could fail: it needs slurmdbd."""
    return {"clusters": cluster if cluster and cluster != this_cluster() else False}


def submit(script: Path, directives: Options) -> tuple[str, str]:
    """Queue a script with these directives, from its own folder. Gives the job's id and cluster."""
    variables = environment.for_sbatch(directives)
    answer, remarks = _call(
        "sbatch", "--parsable", script.name, cwd=script.parent, variables=variables
    )
    if remarks:
        say(remarks)
    job, _, cluster = answer.split()[-1].partition(";")
    with suppress(InputError):  # the job is queued, and its id must not be lost
        cluster = cluster or this_cluster()
    return job, cluster


def try_out(directives: Options) -> None:
    """Have Slurm check a request, and queue nothing."""
    variables = environment.for_sbatch(directives)
    _call("sbatch", "--test-only", *flags(directives), script="#!/bin/sh\n", variables=variables)


def _listed(cluster: str, *fields: str) -> list[list[str]]:
    """A row for each of the user's unfinished jobs."""
    columns = ",".join(f"{field}:40" for field in fields)
    options = f"--user={os.getuid()}", f"--Format={columns}", *flags(elsewhere(cluster))
    listing, _ = _call("squeue", "--noheader", "--all", *options)
    return [line.split() for line in listing.splitlines() if not line.startswith("CLUSTER:")]


def live_jobs(cluster: str = "") -> dict[str, set[str]]:
    """The states of each of the user's unfinished jobs. An array may be in several."""
    states: dict[str, set[str]] = {}
    for job, state in _listed(cluster, "ArrayJobID", "State"):
        states.setdefault(job, set()).add(state)
    return states


def has_ended(job: str, restarts: str, cluster: str) -> bool:
    """Whether one of the user's jobs has left the queue, or was requeued since `restarts`."""
    return not any(
        listed == job and (count == restarts or state == "COMPLETING")
        for listed, count, state in _listed(cluster, "JobID", "RestartCnt", "State")
    )


def requeue(job: str) -> None:
    _call("scontrol", "requeue", job)


def cancel(jobs: list[str]) -> None:
    _call("scancel", *jobs)


def cancel_command(jobs: list[str], cluster: str) -> str:
    """For the user to type."""
    return shlex.join(["scancel", *flags(elsewhere(cluster)), *jobs])


def node_addresses(nodes: str | None = None) -> list[str]:
    """Slurm's address, often a host name, for each of a list of nodes, or else for every node."""
    chosen = [f"--nodes={nodes}"] if nodes else []
    listing, _ = _call("sinfo", "--noheader", "--all", "--Node", *chosen, "--format=%o")
    return list(dict.fromkeys(listing.split()))
