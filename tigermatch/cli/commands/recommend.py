from typing import Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli.app import app


@app.command()
def recommend(
    source: o.Input,
    out: o.Out,
    k: Annotated[int, Option("-k", metavar="K", help="Candidates for each person.")] = 10,
    tiers: Annotated[
        bool, Option("--tiers", help="Group candidates too close to tell apart.")
    ] = False,
    config: o.Config = None,
    questions: o.Questions = None,
    model: o.Model = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    threads: o.Threads = None,
    table_format: o.Format = o.TableFormat.csv,
) -> None:
    """List each person's best eligible candidates."""
    from tigermatch.api.scores import run_recommend
    from tigermatch.cli.run import Run, working
    from tigermatch.runtime.progress import say

    run = Run(source, out, config, questions, model, seed, workers, threads, table_format)
    with working(run, "recommend") as work:
        table, reasons = run_recommend(work.engine, work.cohort, work.settings, k, tiers)
        alone = reasons()
        work.tables.update(recommendations=table, no_candidates=alone)
        work.summary.update(people=len(work.cohort), k=k, recommendations=len(table))
    say(
        f"Recommendations: {len(table):,}. Without a candidate: {len(alone):,} of "
        f"{len(work.cohort):,}. Results are in {run.out}"
    )
