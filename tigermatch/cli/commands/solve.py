from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tigermatch import __version__
from tigermatch.cli import options as o
from tigermatch.cli import solver_options as s
from tigermatch.cli.app import app


@app.command()
def solve(
    source: Annotated[
        Path,
        Argument(
            metavar="INPUT", help="Preference lists (CSV or JSON), or a table of a, b, score."
        ),
    ],
    out: o.Out,
    solver: s.Solver = None,
    people: Annotated[
        Path | None, Option(metavar="FILE", help="A table of id, side and capacity.")
    ] = None,
    proposers: Annotated[
        str | None, Option(metavar="WHO", help="A side, or names joined by commas.")
    ] = None,
    receivers_propose: Annotated[
        bool, Option("--receivers-propose", help="Let the other side propose.")
    ] = False,
    time_limit: s.TimeLimit = None,
    audit: s.Audit = None,
    seed: Annotated[int, Option(metavar="N", help="Breaks ties.")] = 0,
    table_format: o.Format = o.TableFormat.csv,
) -> None:
    """Match people by their own preference lists, or by scored pairs."""
    from tigermatch.api.solve import run_solve
    from tigermatch.intake.markets import read_market
    from tigermatch.intake.table import files_of
    from tigermatch.report.tables import write_table
    from tigermatch.runtime.engine import Engine, peak_memory_mb
    from tigermatch.runtime.folder import RunFolder
    from tigermatch.runtime.progress import say
    from tigermatch.solvers.findings import verdict
    from tigermatch.solvers.request import Request

    request = Request.of(solver=solver, time_limit=time_limit)
    folder, engine = RunFolder(out, "solve", table_format), Engine()
    inputs = [file for path in (source, people, audit) if path for file in files_of(path)]
    input_hash = folder.take_inputs(inputs)
    with engine.stage("read"):
        given = read_market(source, people, proposers)
    matching = run_solve(
        engine, given.swapped() if receivers_propose else given, request, seed, audit
    )
    settings = request.model_dump(exclude={"preferences"}) | {"seed": seed}
    settings |= {"proposers": proposers, "receivers_propose": receivers_propose}
    summary = matching.summary() | {"model": None, "version": __version__}
    summary |= {"input_hash": input_hash, "settings": settings, "seconds": engine.seconds}
    with folder.writing(summary) as paths:
        write_table(matching.pairs, paths["matches"])
        write_table(matching.unmatched, paths["unmatched"])
        summary["peak_memory_mb"] = peak_memory_mb()
    say(f"{verdict(matching)} Results are in {out}")
