from tigermatch.cli import options as o


@o.command(without=("prune",))
def check(given: o.CohortArguments) -> o.Facts:
    """Before a round: count each person's candidates, and find their costliest Mandatory."""
    from tigermatch.cli.recording import recorded_run
    from tigermatch.runtime.progress import say

    with recorded_run(given, "check") as (run, record):
        request = run.read_match_request()
        if given.dry_run:
            return record.facts()
        table = record.tables["check"] = run.check()
        unmatched, without_vetoes, pruning = run.forecast(request)
        trial = {"unmatched": unmatched}
        if without_vetoes is not None:
            trial["unmatched_without_vetoes"] = without_vetoes
        people, alone = len(table), table[table["candidates"] == 0]
        record.summary.update(people=people, without_candidates=len(alone), **trial)
        record.summary.update(run.scored.summary() | pruning.summary())
    mendable = (alone["gain"] > 0).sum() if "gain" in alone else 0
    say(
        f"Eligible candidates of the median person: {table['candidates'].median():,.0f}. "
        f"With none: {len(alone):,} of {people:,}"
        + (f", of whom {mendable:,} would have some with one Mandatory less." if mendable else ".")
    )
    shares = [f"{count:,} ({count / people:.0%})" for count in trial.values()]
    otherwise = "".join(f', or {share} with mandatory = "weight"' for share in shares[1:])
    say(f"Unmatched in a trial of the round: {shares[0]}{otherwise}. Results are in {given.out}")
    return None
