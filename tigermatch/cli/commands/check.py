from tigermatch.cli import options as o


@o.command(without=("prune",))
def check(run: o.Run) -> None:
    """Before a round: count each person's candidates, and find their costliest Mandatory."""
    from tigermatch.api.check import forecast, run_check
    from tigermatch.api.match import read_given
    from tigermatch.cli.run import working
    from tigermatch.runtime.progress import say
    from tigermatch.solvers.request import Request

    with working(run, "check") as work:
        request = Request.of(solver=work.cohort.config.solver)
        read_given(work.cohort, work.settings, request)
        scored = work.engine, work.cohort, work.pool, work.settings
        table = work.tables["check"] = run_check(*scored)
        trial = forecast(*scored, request)
        people, alone = len(table), table[table["candidates"] == 0]
        work.summary.update(people=people, without_candidates=len(alone), **trial)
    mendable = (alone["gain"] > 0).sum() if "gain" in alone else 0
    say(
        f"Eligible candidates of the median person: {table['candidates'].median():,.0f}. "
        f"With none: {len(alone):,} of {people:,}"
        + (f", of whom {mendable:,} would have some with one Mandatory less." if mendable else ".")
    )
    shares = [f"{count:,} ({count / people:.0%})" for count in trial.values()]
    otherwise = "".join(f', or {share} with mandatory = "weight"' for share in shares[1:])
    say(f"Unmatched in a trial of the round: {shares[0]}{otherwise}. Results are in {run.out}")
