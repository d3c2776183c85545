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
    """Before a round: see who would be left out, and why."""
    from tigermatch.cli.recording import recorded_run
    from tigermatch.cli.results import record_group_request
    from tigermatch.matching.groups.request import GroupRequest
    from tigermatch.report.candidates import candidates_in_words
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
        alone = int((table["candidates"] == 0).sum())
        record.summary.update(people=len(table), without_candidates=alone, **trial)
    say(" ".join(candidates_in_words(table)))
    say(words)
    say(f"Results are in {given.out}")
    return None


def _try_pairs(run: "Run", request: "MatchRequest") -> tuple[dict[str, Any], str]:
    """What a trial found, for the summary and in words."""
    from tigermatch.report.candidates import trial_in_words

    unmatched, without_vetoes, pruning = run.forecast(request)
    trial = {"unmatched": unmatched}
    if without_vetoes is not None:
        trial["unmatched_without_vetoes"] = without_vetoes
    words = " ".join(trial_in_words(len(run.cohort), unmatched, without_vetoes))
    return trial | run.scored.summary() | pruning.summary(), words


def _try_groups(
    run: "Run", request: "GroupRequest", table: "pd.DataFrame"
) -> tuple[dict[str, Any], str]:
    from tigermatch.report.group_check import candidates_needed, shortfall_in_words

    forecast, short = run.forecast_groups(request), int((table["short_by"] > 0).sum())
    needed = candidates_needed(request)
    words = f"{shortfall_in_words(needed, short)}\n{forecast.words()}"
    return {"candidates_needed": needed, "too_few_candidates": short} | forecast.summary(), words
