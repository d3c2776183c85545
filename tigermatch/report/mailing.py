"""Orders the steps that make the mails of a round, or of a table of recommendations."""

from collections.abc import Callable

import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.answers import Answers
from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching
from tigermatch.report.broken import refuse_broken
from tigermatch.report.candidate_mail import (
    check_mail_settings,
    listed_in,
    recommendation_mails,
    refuse_forbidden,
    with_next_best,
)
from tigermatch.report.group_mail import group_mail_table
from tigermatch.report.mail import mail_table
from tigermatch.report.mail_status import after_repair
from tigermatch.report.renaming import with_real_ids
from tigermatch.report.schedules import grouping_of
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool


def mails_of(
    executor: Executor,
    cohort: Cohort,
    settings: Scoring,
    result: Matching | Grouping | pd.DataFrame,
    unswept: Pool,
    scored: Callable[[Matching | Grouping], Pool],
    accept_broken: bool,
) -> pd.DataFrame:
    """`scored` gives a result's pool under its final scores, which may take a sweep."""
    if not accept_broken and isinstance(result, Matching | Grouping):
        refuse_broken(result)
    cohort, result = cohort.with_real_ids(), with_real_ids(result, cohort.people)
    if isinstance(result, pd.DataFrame):
        people, listed = listed_in(cohort, result)
        if not accept_broken:
            refuse_forbidden(unswept, listed)
        return recommendation_mails(cohort, people, listed)
    in_groups = grouping_of(result) is not None
    check_mail_settings(cohort)
    # The mails of a questionnaire show no score of the model.
    needs_scores = isinstance(result, Matching) and not isinstance(cohort.evidence, Answers)
    pool = scored(result) if needs_scores else unswept
    if in_groups or isinstance(result, Grouping):
        mails = group_mail_table(cohort, pool, settings, result)
    else:
        mails = mail_table(cohort, pool, settings, result)
    mails = after_repair(mails, result)
    if cohort.config.mail and cohort.config.mail.next_best:
        return with_next_best(executor, cohort, scored(result), result, mails)
    return mails
