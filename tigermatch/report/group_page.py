"""report.html for groups and timetables. As for pairs, no id reaches the template."""

from typing import Any

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching
from tigermatch.models.equal import Equal
from tigermatch.report.groups import FEWEST, reasons
from tigermatch.report.page import common_parts, shown_settings, template
from tigermatch.report.schedules import grouping_of
from tigermatch.report.supply import Supply
from tigermatch.report.verdicts import sitting_out
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool


def group_page(
    executor: Executor, cohort: Cohort, pool: Pool, settings: Scoring, result: Grouping | Matching
) -> str:
    """The text of report.html, to be saved as UTF-8. A `Matching` must have a timetable."""
    grouping = grouping_of(result)
    assert grouping is not None
    details, sizes = grouping.details, grouping.sizes
    solved: dict[str, Any] = {name: details[name] for name in ("aim", "rounds", "status")}
    shown = shown_settings(cohort, settings, solved)
    shown["min_score"] = "none" if settings.least_score_in_groups() is None else shown["min_score"]
    shown |= {f"group rule {k}": rule.title for k, rule in enumerate(cohort.group_rules, 1)}
    return template("groups.html").render(
        **common_parts(executor, cohort.evidence, pool, Supply(pool), grouping),
        settings=shown,
        of_pairs=isinstance(result, Matching),
        scored=settings.model_class() is not Equal,
        groups=len(result.pairs if isinstance(result, Matching) else sizes),
        sizes=list(sizes.value_counts().sort_index().items()),
        total=grouping.total_weight if len(grouping.pairs) >= FEWEST else None,
        details=details,
        sit_outs=None if grouping.schedules is None else _sit_outs(grouping),
    )


def _sit_outs(timetable: Grouping) -> dict[str, Any]:
    """Of those who have a group in some round. A person counts once for each of their reasons."""
    out = sitting_out(timetable)
    times = out["id"].value_counts()
    return {
        "people": len(times),
        "most": max(times, default=0),
        "reasons": reasons(out[["id", "reason"]].drop_duplicates()),
    }
