from typing import Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli import solver_options as s
from tigermatch.cli.app import app


@app.command()
def match(
    source: o.Input,
    out: o.Out,
    config: o.Config = None,
    questions: o.Questions = None,
    model: o.Model = None,
    solver: s.Solver = None,
    preferences: Annotated[
        str | None, Option(metavar="KIND", help="mutual (default), directional or tiers.")
    ] = None,
    proposers: Annotated[
        str | None, Option(metavar="COLUMN=VALUE", help="Who proposes, such as gender=woman.")
    ] = None,
    time_limit: s.TimeLimit = None,
    audit: s.Audit = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    threads: o.Threads = None,
    table_format: o.Format = o.TableFormat.csv,
) -> None:
    """Match a cohort, and audit the result."""
    from tigermatch.api.match import run_match
    from tigermatch.cli.run import Run, working
    from tigermatch.runtime.folder import RunFolder
    from tigermatch.runtime.progress import say
    from tigermatch.solvers.findings import verdict
    from tigermatch.solvers.request import Request

    request = Request.of(solver=solver, preferences=preferences, time_limit=time_limit)
    if audit:
        s.spare_inputs(RunFolder(out, "match", table_format), [audit])
    run = Run(source, out, config, questions, model, seed, workers, threads, table_format)
    with working(run, "match") as work:
        matching = run_match(work.engine, work.cohort, work.settings, request, proposers, audit)
        work.tables.update(matches=matching.pairs, unmatched=matching.unmatched)
        work.summary.update(matching.summary())
    say(f"{verdict(matching)} Results are in {run.out}")
