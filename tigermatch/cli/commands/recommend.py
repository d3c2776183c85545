from typing import Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli.app import app


@app.command()
def recommend(
    source: o.Input,
    out: o.Out,
    k: Annotated[int, Option("-k", metavar="K", help="Candidates for each person.")] = 10,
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
    from tigermatch.report.tables import reasons_table
    from tigermatch.runtime.progress import say
    from tigermatch.solvers.reasons import without_candidates

    run = Run(source, out, config, questions, model, seed, workers, threads, table_format)
    with working(run, "recommend") as work:
        table, alone = run_recommend(work.engine, work.cohort, work.pool, k)
        reasons = without_candidates(work.engine, work.pool, alone)
        work.tables["recommendations"] = table
        work.tables["no_candidates"] = reasons_table(work.cohort.ids, alone, reasons)
        work.summary.update(people=len(work.cohort), k=k, recommendations=len(table))
    say(
        f"Recommendations: {len(table):,}. Without a candidate: {len(alone):,} of "
        f"{len(work.cohort):,}. Results are in {run.out}"
    )
