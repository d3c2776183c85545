from typing import Annotated

from typer import Option

from tigermatch.cli import options as o


@o.command()
def recommend(
    run: o.Run,
    k: Annotated[int, Option("-k", metavar="K", help="Candidates for each person.")] = 10,
    tiers: Annotated[
        bool, Option("--tiers", help="Group candidates too close to tell apart.")
    ] = False,
) -> None:
    """List each person's best eligible candidates."""
    from tigermatch.api.scores import run_recommend
    from tigermatch.cli.run import working
    from tigermatch.runtime.progress import say

    with working(run, "recommend") as work:
        table, reasons = run_recommend(work.engine, work.cohort, work.settings, k, tiers)
        alone = reasons()
        work.tables.update(recommendations=table, no_candidates=alone)
        work.summary.update(people=len(work.cohort), k=k, recommendations=len(table))
    say(
        f"Recommendations: {len(table):,}. Without a candidate: {len(alone):,} of "
        f"{len(work.cohort):,}. Results are in {run.out}"
    )
