"""What `match`, `group`, `solve` and `check` put into their run folder."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from tigermatch.cli.recording import Record
from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching
from tigermatch.matching.groups.request import GroupRequest
from tigermatch.report.broken import breaks_rules, broken_in_words
from tigermatch.report.schedules import grouping_of, place_word
from tigermatch.report.verdicts import plain_verdict
from tigermatch.run import Run
from tigermatch.runtime.progress import say


def record_group_request(run: Run, record: Record, request: GroupRequest) -> None:
    """Add the settings that hold for groups or a timetable, in place of the config's."""
    rooms = request.rooms
    sizes = sorted(set(zip(rooms.least.tolist(), rooms.most.tolist(), strict=True)))
    held = {"sizes": sizes, "min_score": run.settings.least_score_in_groups()}
    record.depends_on_more(request.options.model_dump() | held)


def record_result(
    run: Run, record: Record, result: Matching | Grouping, accept_broken: bool = False
) -> None:
    """The tables, mails, report and summary of `match` or `group`."""
    grouping = grouping_of(result)
    scored = (run.unpruned if grouping else run).scored
    record.summary.update(scored.summary() | result.summary())
    if isinstance(result, Matching):
        record.tables["matches"] = result.pairs
    else:
        record.tables["groups"] = result.groups
    tables = {"unmatched": result.unmatched, "changes": result.changes}
    tables["schedules"] = grouping.schedules if grouping else None
    for name, table in tables.items():
        if table is not None:
            record.tables[name] = table.rename(columns={"group": place_word(result)})
    mails = partial(run.mails, result, accept_broken) if run.cohort.config.mail else None
    record_mails(record, result, mails, accept_broken)
    page = run.report(result)
    record.files["report"] = lambda path: path.write_text(page, encoding="utf-8")


def record_mails(
    record: Record,
    result: Matching | Grouping,
    mails: Callable[[], pd.DataFrame] | None,
    accept_broken: bool,
) -> None:
    """The rules that a hand-made result breaks and, unless those stand in the way, any `mails`."""
    record.summary["in_words"] = plain_verdict(result)
    if result.broken is not None and breaks_rules(result):
        record.tables["broken"] = result.broken
        record.summary.update(broken_rules=len(result.broken), broken_accepted=accept_broken)
        say(f"{broken_in_words(result)}\nAll are listed in {record.folder.file('broken')}")
        if mails and not accept_broken:
            say("No mails are written. Mend these, or run again with --accept-broken.")
            return
    if mails:
        record.tables["mail"] = mails()
