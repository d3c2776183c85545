from pathlib import Path
from typing import Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli.commands.match import AcceptBroken


@o.command(without=("prune",))
def group(
    given: o.CohortArguments,
    size: o.Size = None,
    rooms: o.Rooms = None,
    aim: Annotated[
        str | None,
        Option("--aim", metavar="AIM", help="The score to raise: total (default) or worst-off."),
    ] = None,
    rounds: o.Rounds = None,
    effort: o.Effort = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="For the exact solver (default: 30).")
    ] = None,
    audit: Annotated[
        Path | None,
        Option(metavar="FILE", help="Audit these groups (columns group, id); run no solver."),
    ] = None,
    accept_broken: AcceptBroken = False,
    repair: Annotated[
        Path | None,
        Option(metavar="DIR", help="Change the groups of this earlier run as little as possible."),
    ] = None,
    played: o.Played = None,
) -> o.Facts:
    """Put a cohort in groups of a size, or into rooms, for one round or several."""
    from tigermatch.cli.recording import recorded_run
    from tigermatch.cli.results import record_group_request, record_result
    from tigermatch.io.groups import groups_file
    from tigermatch.report.candidate_mail import check_mail_settings
    from tigermatch.report.verdicts import verdict
    from tigermatch.runtime.progress import say

    audit, repair = audit and groups_file(audit), repair and groups_file(repair)
    with recorded_run(given, "group", rooms, audit, repair) as (run, record):
        request = run.read_group_request(
            size=size,
            rooms=rooms,
            aim=aim,
            rounds=rounds,
            played=played,
            effort=effort,
            time_limit=time_limit,
            audit=audit,
            repair=repair,
        )
        record_group_request(run, record, request)
        check_mail_settings(run.cohort)  # refused now, not once the groups are formed
        if given.dry_run:
            return record.facts()
        grouping = run.group(request)
        record_result(run, record, grouping, accept_broken)
    say(f"{verdict(grouping)}\nResults are in {given.out}")
    return None
