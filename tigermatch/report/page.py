"""report.html: one offline file of aggregates. No id reaches the template."""

from collections.abc import Mapping
from typing import Any

from tigermatch.evidence import Evidence
from tigermatch.intake.answers import Answers
from tigermatch.people import Column, People
from tigermatch.report.bands import FEWEST
from tigermatch.report.groups import Groups, outcomes, reasons
from tigermatch.report.histogram import histogram
from tigermatch.report.pairs import matched_pairs
from tigermatch.report.standing import two_sided, usual_pairs
from tigermatch.report.supply import Supply
from tigermatch.results import Matching
from tigermatch.sweep.pool import Pool


def page(
    people: People,
    evidence: Evidence,
    pool: Pool,
    matching: Matching,
    group_by: Column | None,
    settings: Mapping[str, str],
) -> str:
    pairs = matched_pairs(people.ids, matching)
    others, sampled = usual_pairs(evidence, pool)
    supply = Supply(pool)
    by_group = {}
    if group_by and len((groups := Groups.by(group_by)).shown) > 1:
        rows, width = outcomes(groups, pairs)
        by_group = {"rows": rows, "width": width, "demand": supply.by_group(groups, width)}
    return template("report.html").render(
        fewest=FEWEST,
        people=matching.people,
        pairs=len(matching.pairs),
        unmatched=len(matching.unmatched),
        match_rate=matching.match_rate,
        blocking_pairs=matching.blocking_pairs,
        checked=matching.checked,
        scores=histogram(matching.pairs["score"].to_numpy(float), pool.scorer.pairs(*others)),
        sampled_pairs=len(others[0]) if sampled else None,
        sampled_people=len(supply.people) if len(supply.people) < len(pool) else None,
        group_by=group_by.name if group_by else None,
        groups=by_group,
        steps=supply.steps,
        reasons=reasons(matching.unmatched),
        vetoes=supply.vetoing_questions(evidence) if isinstance(evidence, Answers) else None,
        across_sides=two_sided(evidence),
        settings=settings,
    )


def template(name: str) -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tigermatch.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, percent=_percent)
    return environment.get_template(name)


def _percent(share: float) -> str:
    """Rounding never turns some into none, or most into all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"
