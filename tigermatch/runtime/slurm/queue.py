"""Calls Slurm's commands. Their error messages reach the user unchanged."""

import os
import subprocess
from pathlib import Path

from tigermatch.errors import InputError
from tigermatch.runtime.progress import say
from tigermatch.runtime.slurm.profile import Options, flags


def _call(*command: str, script: str = "", cwd: Path | None = None) -> tuple[str, str]:
    try:
        done = subprocess.run(
            command, input=os.fsencode(script), cwd=cwd, capture_output=True, umask=0o077
        )
    except FileNotFoundError:
        raise InputError(
            f"There is no `{command[0]}` here. Run this on a login node of a Slurm cluster."
        ) from None
    out, err = (text.decode(errors="replace").strip() for text in (done.stdout, done.stderr))
    if done.returncode:
        raise InputError(f"{command[0]} refused:\n{err or out}")
    return out, err


def submit(script: Path) -> str:
    """Queue a script from its own folder, and give the job's id."""
    answer, remarks = _call("sbatch", "--parsable", script.name, cwd=script.parent)
    if remarks:
        say(remarks)
    return answer.split()[-1].split(";")[0]


def try_out(directives: Options) -> None:
    """Have Slurm check a request, and queue nothing."""
    _call("sbatch", "--test-only", *flags(directives), script="#!/bin/sh\n")


def live_jobs() -> dict[str, set[str]]:
    """The states of each of the user's unfinished jobs. An array may be in several."""
    listing, _ = _call("squeue", "--noheader", "--all", f"--user={os.getuid()}", "--format=%F %T")
    states: dict[str, set[str]] = {}
    for job, state in map(str.split, listing.splitlines()):
        states.setdefault(job, set()).add(state)
    return states


def requeue(job: str) -> None:
    _call("scontrol", "requeue", job)


def cancel(jobs: list[str]) -> None:
    _call("scancel", *jobs)


def node_address(node: str) -> str:
    """The address at which the other nodes reach this one."""
    listing, _ = _call("sinfo", "--noheader", "--all", "--Node", f"--nodes={node}", "--format=%o")
    return listing.split()[0]
