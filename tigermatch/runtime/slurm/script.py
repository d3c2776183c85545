"""Batch scripts. All user text is quoted, so that only a profile's `setup` can run as code."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tigermatch.errors import InputError, quoted
from tigermatch.runtime.slurm.profile import ONE_NODE, ONE_TASK, Options, Profile, flags

Commands = Mapping[int, Sequence[str]]  # by their number in an array


class Script(NamedTuple):
    text: str
    directives: Options  # those of the text, and those that were dropped


def job_script(
    profile: Profile, folder: Path, commands: Commands, parallel: bool, array: bool
) -> Script:
    """The script of one command, or of an array with a task for each."""
    directives = _defaults(folder, "%A_%a" if array else "%j")
    if parallel and profile.requeues:  # the other commands would start again from nothing
        directives |= {"requeue": True, "signal": f"B:USR1@{profile.warning_seconds()}"}
    if array:
        at_once = f"%{profile.at_once}" if profile.at_once else ""
        whole = max(commands) == len(commands)
        tasks = f"1-{len(commands)}" if whole else ",".join(map(str, commands))
        directives["array"] = tasks + at_once
    directives |= profile.sbatch
    if not parallel or profile.elastic:
        directives |= ONE_TASK if parallel else ONE_NODE
    settings = profile.model_dump_json(exclude_defaults=True)
    job = [profile.python, "-m", "tigermatch.runtime.slurm", str(folder), settings]
    job.append("workers" if parallel else "alone")
    lines = [*_choice(commands, array), f'exec {shlex.join(job)} "$@"']
    return _script(profile, directives, lines)


def following_script(
    profile: Profile, folder: Path, command: Sequence[str], after: str, cluster: Options
) -> Script:
    """The script of a small command that runs when a job has ended, in whatever way."""
    own: Options = {"dependency": f"afterany:{after}", "exclusive": False, "cpus-per-task": "1"}
    own |= cluster
    line = "exec " + shlex.join([profile.python, "-m", "tigermatch", *command])
    return _script(profile, _defaults(folder, "%j") | profile.sbatch | ONE_TASK | own, [line])


def worker_directives(profile: Profile, folder: Path) -> Options:
    """The sbatch options of each job that holds an elastic worker."""
    assert profile.elastic
    log = log_pattern(folder, "worker-%j.log")
    own: Options = {"job-name": "tigermatch-worker", "chdir": str(folder), "output": log}
    return profile.sbatch | own | profile.elastic.sbatch | ONE_TASK


def directive_lines(directives: Options) -> list[str]:
    return flags({name: _quoted(value) for name, value in directives.items()})


def _quoted(value: bool | str) -> bool | str:
    """In sbatch's own quoting, which is not the shell's."""
    if isinstance(value, bool) or not re.search(r"""[\s"'\\#]""", value):
        return value
    return '"' + re.sub(r"""["'\\#]""", r"\\\g<0>", value) + '"'


def prologue(profile: Profile) -> list[str]:
    return ["set -e", "umask 077", f"cd {shlex.quote(str(Path.cwd()))}", *profile.setup]


def log_pattern(folder: Path, name: str) -> str:
    """The log's name as Slurm needs it. Slurm expands a % even in `folder`, so it is escaped."""
    if "\\" in str(folder) or not str(folder).isprintable():
        raise InputError(f"Slurm cannot write a log in {quoted(folder)}. Choose a plainer --out.")
    return f"{str(folder).replace('%', '%%')}/{name}" if "%" in str(folder) else name


def _defaults(folder: Path, job: str) -> Options:
    log = log_pattern(folder, f"job-{job}.log")
    return {"job-name": "tigermatch", "output": log, "open-mode": "append"}


def _choice(commands: Commands, array: bool) -> list[str]:
    lines = {number: shlex.join(["set", "--", *words]) for number, words in commands.items()}
    if not array:
        return list(lines.values())
    cases = (f"  {number}) {line} ;;" for number, line in lines.items())
    return ['case "$SLURM_ARRAY_TASK_ID" in', *cases, "esac"]


def _script(profile: Profile, directives: Options, lines: list[str]) -> Script:
    header = [f"#SBATCH {line}" for line in directive_lines(directives)]
    ignore_warning = (
        "trap '' USR1  # until tigermatch listens, the wall-time warning would end the job"
    )
    text = "\n".join(["#!/bin/bash", *header, "", ignore_warning, *prologue(profile), *lines, ""])
    return Script(text, directives)
