"""`explain`."""

from dataclasses import replace
from typing import Any

from tigermatch.api.options import running, scored_pool
from tigermatch.cohort import Cohort
from tigermatch.errors import InputError, quoted
from tigermatch.intake.answers import Answers
from tigermatch.intake.names import Names
from tigermatch.report.explain_answers import explain_answers
from tigermatch.report.explain_score import explain_score
from tigermatch.report.explanation import Explanation


def explain(cohort: Cohort, a: str | int, b: str | int, **options: Any) -> Explanation:
    """How two people, given by id, come by their score. For `options` see `match`."""
    with running(cohort, options) as (engine, settings):
        try:
            one, other = map(Names.of(cohort.people).person, (a, b))
        except ValueError as fault:
            raise InputError(f"explain: {fault}") from None
        if one == other:
            raise InputError(f"explain: {quoted(a)} and {quoted(b)} are one person. Name two.")
        pool = scored_pool(engine, cohort, settings)
        if isinstance(cohort.evidence, Answers):
            found = explain_answers(cohort.ids, cohort.evidence, settings, pool, one, other)
        else:
            found = explain_score(cohort.ids, cohort.evidence, settings, pool, one, other)
    asked = (cohort.plan.requests.pairs == sorted((one, other))).all(axis=1)
    return replace(found, requested=bool(asked.any()))
