from pathlib import Path
from typing import Annotated

from typer import Argument

from tigermatch.cli import options as o


@o.command()
def status(
    folder: Annotated[Path, Argument(metavar="DIR", help="The --out of a run.")],
) -> None:
    """Show a run's stage, blocks done, time left and last error, and its Slurm job."""
    import time
    from datetime import timedelta

    from tigermatch.errors import InputError
    from tigermatch.runtime.folder import Handover, Scratch, finished_runs
    from tigermatch.runtime.slurm.folder import JobFolder
    from tigermatch.runtime.slurm.waiting import job_error, job_lines
    from tigermatch.runtime.status import Status

    scratch, job = Scratch(folder), JobFolder.of(folder)
    lines = job_lines(job)
    if run := Status.read(scratch.status):
        running, age = scratch.in_use(), time.time() - run.updated
        state = f"running on {run.host}" if running else "stopped; the same command carries on"
        lines += [f"{run.command}: {state}", f"stage: {run.stage}"]
        lines += [f"blocks done: {run.blocks_done:,}"]
        if run.share_done is not None:
            lines += [f"this sweep: {run.share_done:.0%}"]
        if running and run.seconds_left is not None:
            lines += [f"time left in it: {timedelta(seconds=round(run.seconds_left))}"]
        lines += [f"last news: {timedelta(seconds=round(max(age, 0)))} ago"]
        lines += [f"last error: {run.error or job_error(job) or 'none'}"]
    if Handover(scratch).under_way():
        lines += ["results: not all in place; the next command that uses the folder completes them"]
    elif not run:
        for command, summary in finished_runs(folder).items():
            seconds = timedelta(seconds=round(sum(summary.get("seconds", {}).values())))
            lines += [f"{command}: finished in {seconds}; wrote {', '.join(summary['files'])}"]
    if not lines:
        raise InputError(f"{folder}: no run has written there. Give the --out of a run.")
    print("\n".join(lines))
