from typing import Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli.app import app


@app.command()
def match(
    source: o.Input,
    out: o.Out,
    config: o.Config = None,
    questions: o.Questions = None,
    model: o.Model = None,
    solver: Annotated[str, Option(metavar="NAME", help="auto or greedy.")] = "auto",
    seed: o.Seed = None,
    workers: o.Workers = None,
    threads: o.Threads = None,
    table_format: o.Format = o.TableFormat.csv,
) -> None:
    """Find the stable matching of a cohort, and audit it."""
    from tigermatch.api.match import run_match
    from tigermatch.cli.run import Run, working
    from tigermatch.runtime.progress import say

    run = Run(source, out, config, questions, model, seed, workers, threads, table_format)
    with working(run, "match") as work:
        matching = run_match(work.engine, work.cohort, work.pool, solver)
        work.tables.update(matches=matching.pairs, unmatched=matching.unmatched)
        work.summary.update(matching.summary())
    say(
        f"Pairs: {len(matching.pairs):,}. Unmatched: {len(matching.unmatched):,} of "
        f"{matching.people:,}. Blocking pairs: {matching.blocking_pairs:,} "
        f"(checked: {matching.checked}). Results are in {run.out}"
    )
