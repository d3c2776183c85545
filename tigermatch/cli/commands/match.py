from pathlib import Path
from typing import Annotated

from typer import Option

from tigermatch.cli import options as o

AcceptBroken = Annotated[
    bool, Option("--accept-broken", help="Write mails although what is audited breaks rules.")
]


@o.command()
def match(
    given: o.CohortArguments,
    solver: o.Solver = None,
    preferences: Annotated[
        str | None, Option(metavar="KIND", help="mutual (default), directional or tiers.")
    ] = None,
    proposers: Annotated[
        str | None, Option(metavar="COLUMN=VALUE", help="Who proposes, such as gender=woman.")
    ] = None,
    time_limit: o.TimeLimit = None,
    audit: o.Audit = None,
    accept_broken: AcceptBroken = False,
    repair: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep every pair of this earlier run that can stay."),
    ] = None,
    rounds: o.Rounds = None,
    effort: o.Effort = None,
    played: o.Played = None,
) -> o.Facts:
    """Match a cohort, and audit the result."""
    from tigermatch.cli.recording import recorded_run
    from tigermatch.cli.results import record_group_request, record_result
    from tigermatch.io.plans import pairs_file, run_or_pairs
    from tigermatch.matching.groups.request import GroupRequest
    from tigermatch.report.candidate_mail import check_mail_settings
    from tigermatch.report.verdicts import verdict
    from tigermatch.runtime.progress import say

    audit, repair = audit and run_or_pairs(audit), repair and pairs_file(repair)
    with recorded_run(given, "match", audit, repair) as (run, record):
        asked = solver, preferences, time_limit, proposers, audit, repair
        request = run.read_match_request(*asked, rounds=rounds, effort=effort, played=played)
        if isinstance(request, GroupRequest):
            record_group_request(run, record, request)
        check_mail_settings(run.cohort)  # refused now, not once the matching is made
        if given.dry_run:
            return record.facts()
        matching = run.match(request)
        record_result(run, record, matching, accept_broken)
    say(f"{verdict(matching)}\nResults are in {given.out}")
    return None
