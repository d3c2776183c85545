from typing import TYPE_CHECKING, Any

from tigermatch.cli import options as o

if TYPE_CHECKING:
    import pandas as pd

    from tigermatch.matching.groups.request import GroupRequest
    from tigermatch.matching.rounds.round import MatchRequest
    from tigermatch.run import Run


@o.command(without=("prune",))
def check(
    given: o.CohortArguments, size: o.Size = None, rooms: o.Rooms = None, rounds: o.Rounds = None
) -> o.Facts:
    """Before a round: count each person's candidates, and find their costliest Mandatory."""
    from tigermatch.cli.recording import recorded_run
    from tigermatch.cli.results import record_group_request
    from tigermatch.matching.groups.request import GroupRequest
    from tigermatch.runtime.progress import say

    with recorded_run(given, "check", rooms) as (run, record):
        groups = run.read_groups_to_check(size, rooms, rounds)
        request = groups or run.read_match_request()
        if groups:
            record_group_request(run, record, groups)
        if given.dry_run:
            return record.facts()
        table = record.tables["check"] = run.check(groups)
        if isinstance(request, GroupRequest):
            trial, words = _try_groups(run, request, table)
        else:
            trial, words = _try_pairs(run, request)
        people, alone = len(table), table[table["candidates"] == 0]
        record.summary.update(people=people, without_candidates=len(alone), **trial)
    mendable = (alone["gain"] > 0).sum() if "gain" in alone else 0
    say(
        f"Eligible candidates of the median person: {table['candidates'].median():,.0f}. "
        f"With none: {len(alone):,} of {people:,}"
        + (f", of whom {mendable:,} would have some with one Mandatory less." if mendable else ".")
    )
    say(f"{words} Results are in {given.out}")
    return None


def _try_pairs(run: "Run", request: "MatchRequest") -> tuple[dict[str, Any], str]:
    """What a trial found, for the summary and in words."""
    unmatched, without_vetoes, pruning = run.forecast(request)
    trial = {"unmatched": unmatched}
    if without_vetoes is not None:
        trial["unmatched_without_vetoes"] = without_vetoes
    shares = [f"{count:,} ({count / len(run.cohort):.0%})" for count in trial.values()]
    otherwise = "".join(f', or {share} with mandatory = "weight"' for share in shares[1:])
    words = f"Unmatched in a trial of the round: {shares[0]}{otherwise}."
    return trial | run.scored.summary() | pruning.summary(), words


def _try_groups(
    run: "Run", request: "GroupRequest", table: "pd.DataFrame"
) -> tuple[dict[str, Any], str]:
    from tigermatch.report.group_check import candidates_needed

    forecast, short = run.forecast_groups(request), int((table["short_by"] > 0).sum())
    needed = candidates_needed(request)
    words = f"With fewer than the {needed:,} that each needs: {short:,}.\n{forecast.words()}"
    return {"candidates_needed": needed, "too_few_candidates": short} | forecast.summary(), words
