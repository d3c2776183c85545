"""Waits for jobs by polling the queue, which is quicker than `sbatch --wait`."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep

from tigermatch.errors import InputError
from tigermatch.runtime.folder import Scratch
from tigermatch.runtime.slurm import queue
from tigermatch.runtime.slurm.folder import JobFolder

_SECONDS_OF_SILENCE = 300  # from Slurm, before we give up on it
_SECONDS_TO_END = 90


def _polls(folder: JobFolder) -> Iterator[set[str]]:
    """The states of a folder's jobs for as long as any is in the queue, ever less often."""
    jobs, cluster = folder.jobs(), folder.cluster()
    start = answered = monotonic()
    while True:
        try:
            live = queue.live_jobs(cluster)
        except InputError as error:
            if monotonic() - answered > _SECONDS_OF_SILENCE or answered == start:
                raise InputError(
                    f"{error}\nSo job {jobs[0]} may still be running on {cluster or 'Slurm'}. "
                    f"Try again or, if it has ended, delete {folder.path / 'jobs.json'}"
                ) from None
        else:
            answered = monotonic()
            if not (states := {state for job in jobs for state in live.get(job, ())}):
                return
            yield states
        sleep(min(30, 0.5 + (monotonic() - start) / 30))


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Hold a run folder that no job and no run is using, and forget its earlier jobs."""
    folder = JobFolder.of(out)
    _refuse_if_queued(folder)
    with Scratch(out).held():
        _refuse_if_queued(folder)  # another `submit` may have come between
        folder.forget()
        yield


def _refuse_if_queued(folder: JobFolder) -> None:
    """Raise if an earlier job of this folder is in the queue. Wait for one that is just ending."""
    jobs, start = folder.jobs(), monotonic()
    for states in _polls(folder) if jobs and shutil.which("squeue") else ():
        if states != {"COMPLETING"} or monotonic() - start > _SECONDS_TO_END:
            raise InputError(
                f"Job {jobs[0]} still has this --out. Wait for it, choose another --out, or run: "
                + queue.cancel_command(jobs, folder.cluster())
            )


def follow(folder: JobFolder, logged: str) -> None:
    """Until the folder's jobs have left the queue, copy the log of one to standard error."""
    shown = Counter[Path]()

    def show() -> None:
        for log in folder.logs(logged):
            with log.open("rb") as file:
                file.seek(shown[log])
                new = file.read()
            shown[log] += len(new)
            print(new.decode(errors="replace"), end="", file=sys.stderr, flush=True)

    for _ in _polls(folder):
        show()
    show()


# What `status` says of a run folder's job or grid.


def job_lines(folder: JobFolder) -> list[str]:
    lines, cells = [], folder.recorded("grid").get("cells")
    for job in folder.jobs()[:1]:
        state = _queue_state(job, folder.cluster()) or _ending(folder, bool(cells))
        lines += [f"Slurm job {job}: {state}"]
        if logs := folder.logs(job):
            lines += [f"logs: {folder.path}" if cells else f"log: {logs[0]}"]
    if cells:
        states = Counter(folder.state(number) for number in range(1, len(cells) + 1))
        lines += ["cells: " + ", ".join(f"{count:,} {state}" for state, count in states.items())]
    return lines


def job_error(folder: JobFolder) -> str:
    outcome = folder.outcome()
    return outcome.error if outcome else ""


def _queue_state(job: str, cluster: str) -> str:
    """Nothing once the job has left the queue, or where there is no Slurm to ask."""
    with suppress(InputError):
        return " and ".join(sorted(queue.live_jobs(cluster).get(job, ()))).lower()
    return ""


def _ending(folder: JobFolder, array: bool) -> str:
    if array or not folder.outcome():
        return "not in the queue here"
    return f"failed: {error}" if (error := job_error(folder)) else folder.state()
