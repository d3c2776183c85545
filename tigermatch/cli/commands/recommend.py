from pathlib import Path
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
    balance: Annotated[
        bool, Option("--balance", help="Spread attention: rank by the market's equilibrium.")
    ] = False,
    beta: Annotated[
        float | None,
        Option(metavar="B", help="The temperature. A lower one spreads attention further."),
    ] = None,
    equilibrium: Annotated[
        Path | None,
        Option(metavar="DIR", help="Start from this balanced run, or serve --only from it."),
    ] = None,
    only: Annotated[
        Path | None, Option(metavar="FILE", help="Make lists for these ids alone.")
    ] = None,
) -> None:
    """List each person's best eligible candidates."""
    from tigermatch.api.scores import run_recommend
    from tigermatch.cli.run import working
    from tigermatch.market.exposure import in_words
    from tigermatch.market.saved import equilibrium_file
    from tigermatch.runtime.progress import say

    saved = equilibrium and equilibrium_file(equilibrium)
    # A start is there to be replaced, and moves the result by no more than the tolerance.
    renewed = saved and not only and saved.parent.resolve() == run.out.resolve()
    changes = {"on": balance or bool(saved) or beta is not None or None, "beta": beta}
    with working(run, "recommend", only, None if renewed else saved, balance=changes) as work:
        found = run_recommend(work.engine, work.cohort, work.settings, k, tiers, only, saved)
        table, alone = found.table, found.reasons()
        work.tables.update(recommendations=table, no_candidates=alone)
        work.summary.update(people=len(work.cohort), k=k, recommendations=len(table))
        if found.equilibrium:
            work.tables["single_chances"] = found.equilibrium.singles
            work.files["equilibrium"] = found.equilibrium.save
    findings = work.engine.findings
    if "exposure" in findings:
        say(in_words(findings["exposure"]))
    if "equilibrium" in findings:
        say(_accuracy(**findings["equilibrium"]))
    say(
        f"Recommendations: {len(table):,}. Without a candidate: {len(alone):,} of "
        f"{found.people:,}. Results are in {run.out}"
    )


def _accuracy(
    beta: float,
    converged: bool,
    residual: float,
    sweeps: int,
    marginal_error: float | None = None,
    **_: object,
) -> str:
    if marginal_error is None:
        verdict = "converged" if converged else "did NOT converge"
        measure = f"residual {residual:.1e}, sweeps {sweeps:,}"
    else:
        verdict = "holds" if converged else "does NOT hold"
        measure = f"the marginal error is {marginal_error:.2%} at the 99th percentile of a sample"
    return f"The equilibrium at beta {beta:g} {verdict}: {measure}."
