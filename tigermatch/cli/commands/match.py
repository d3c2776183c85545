from pathlib import Path
from typing import Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli import solver_options as s


@o.command()
def match(
    run: o.Run,
    solver: s.Solver = None,
    preferences: Annotated[
        str | None, Option(metavar="KIND", help="mutual (default), directional or tiers.")
    ] = None,
    proposers: Annotated[
        str | None, Option(metavar="COLUMN=VALUE", help="Who proposes, such as gender=woman.")
    ] = None,
    time_limit: s.TimeLimit = None,
    audit: s.Audit = None,
    repair: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep every pair of this earlier run that can stay."),
    ] = None,
) -> None:
    """Match a cohort, and audit the result."""
    from tigermatch.api.match import read_given, run_match
    from tigermatch.api.outputs import contact_columns, run_mail, run_report
    from tigermatch.cli.run import working
    from tigermatch.rounds.plan import pairs_file, run_or_pairs
    from tigermatch.runtime.progress import say
    from tigermatch.solvers.findings import verdict
    from tigermatch.solvers.request import Request

    audit, repair = audit and run_or_pairs(audit), repair and pairs_file(repair)
    with working(run, "match", audit, repair) as work:
        solver = solver or work.cohort.config.solver
        request = Request.of(solver=solver, preferences=preferences, time_limit=time_limit)
        given = read_given(work.cohort, work.settings, request, proposers, audit, repair)
        contact_columns(work.cohort)  # refused now, not once the matching is made
        scored = work.engine, work.cohort, work.pool, work.settings
        matching = run_match(*scored, request, given)
        work.summary.update(matching.summary())
        work.tables.update(matches=matching.pairs, unmatched=matching.unmatched)
        optional = {"changes": matching.changes, "mail": run_mail(*scored, matching)}
        work.tables.update({name: table for name, table in optional.items() if table is not None})
        page = run_report(*scored, matching)
        work.files["report"] = lambda path: path.write_text(page, encoding="utf-8")
    say(f"{verdict(matching)} Results are in {run.out}")
