from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from tigermatch.cli.app import app

if TYPE_CHECKING:
    from tigermatch.cli.grid import Grid

Command = Annotated[
    list[str], Argument(metavar="-- COMMAND ...", help="A tigermatch command with its options.")
]
VARY = Option(metavar="NAME=A,B", help="An option or a config key, and its values (or 1..10).")
Check = Annotated[bool, Option(help="Read the inputs and settings before anything starts.")]


@app.command()
def grid(command: Command, vary: Annotated[list[str], VARY], check: Check = True) -> None:
    """Run a command under every combination of some settings, and tabulate the results."""
    from tigermatch.cli.grid import Grid
    from tigermatch.cli.invocation import Invocation

    cells = Grid(Invocation(command), vary)
    if check:
        cells.check()
    run_here(cells)


def run_here(cells: "Grid") -> None:
    from tigermatch.runtime.slurm.waiting import claimed

    with claimed(cells.out):
        cells.start()
        cells.run_here()
    collect(cells.out)


@app.command()
def collect(
    out: Annotated[Path, Argument(metavar="DIR", help="The --out of a grid.")],
) -> None:
    """Tabulate the cells of a grid as they stand now."""
    from tigermatch.cli.grid_table import collect_grid

    if not collect_grid(out):
        raise Exit(1)
