"""What `status` says of a run folder's job or grid."""

from collections import Counter
from contextlib import suppress

from tigermatch.errors import InputError
from tigermatch.slurm import queue
from tigermatch.slurm.folder import JobFolder


def job_lines(folder: JobFolder) -> list[str]:
    lines, cells = [], folder.recorded("grid").get("cells")
    for job in folder.jobs()[:1]:
        lines += [f"Slurm job {job}: {_queue_state(job) or _ending(folder, bool(cells))}"]
        if logs := folder.logs(job):
            lines += [f"logs: {folder.path}" if cells else f"log: {logs[0]}"]
    if cells:
        states = Counter(folder.state(number) for number in range(1, len(cells) + 1))
        lines += ["cells: " + ", ".join(f"{count:,} {state}" for state, count in states.items())]
    return lines


def job_error(folder: JobFolder) -> str:
    outcome = folder.outcome()
    return outcome.error if outcome else ""


def _queue_state(job: str) -> str:
    """Nothing once the job has left the queue, or where there is no Slurm to ask."""
    with suppress(InputError):
        return " and ".join(sorted(queue.live_jobs().get(job, ()))).lower()
    return ""


def _ending(folder: JobFolder, array: bool) -> str:
    if array or not folder.outcome():
        return "not in the queue here"
    return f"failed: {error}" if (error := job_error(folder)) else folder.state()
