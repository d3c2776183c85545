"""What `match`, `group` and `check` put into their run folder."""

from tigermatch.cli.recording import Record
from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching
from tigermatch.matching.groups.request import GroupRequest
from tigermatch.report.schedules import grouping_of, place_word
from tigermatch.run import Run


def record_group_request(run: Run, record: Record, request: GroupRequest) -> None:
    """Add the settings that hold for groups or a timetable, in place of the config's."""
    rooms = request.rooms
    sizes = sorted(set(zip(rooms.least.tolist(), rooms.most.tolist(), strict=True)))
    held = {"sizes": sizes, "min_score": run.settings.least_score_in_groups()}
    record.depends_on_more(request.options.model_dump() | held)


def record_result(run: Run, record: Record, result: Matching | Grouping) -> None:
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
    if run.cohort.config.mail:
        record.tables["mail"] = run.mails(result)
    page = run.report(result)
    record.files["report"] = lambda path: path.write_text(page, encoding="utf-8")
