from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from tigermatch.cli.app import app
from tigermatch.cli.commands.grid import VARY, Check, Command, run_here


@app.command()
def submit(
    command: Command,
    cluster: Annotated[Path, Option(metavar="FILE", help="The site's profile; see cluster/.")],
    sbatch: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Change a directive, as in nodes=8 or mem=false."),
    ] = None,
    vary: Annotated[list[str] | None, VARY] = None,
    wait: Annotated[bool, Option("--wait", help="Show the log, and end as the job does.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the script; queue nothing.")] = False,
    check: Check = True,
) -> None:
    """Run a command, or a grid of them, on a Slurm cluster."""
    from tigermatch.cli.grid import Grid
    from tigermatch.cli.invocation import Invocation
    from tigermatch.cli.submission import Submission, read_profile

    profile, invocation = read_profile(cluster, sbatch or []), Invocation(command)
    grid = Grid(invocation, vary) if vary else None
    if check:
        (grid or invocation).check()
    if grid and not grid.to_run:
        if not dry_run:
            run_here(grid)
        return
    submission = Submission(profile, invocation, grid)
    if dry_run:
        print(submission.script.text, end="")
        return
    submission.queue()
    if wait:
        raise Exit(submission.wait())
