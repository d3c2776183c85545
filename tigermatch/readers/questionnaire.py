"""Reads a cohort from the export of a questionnaire."""

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.errors import Faults, InputError
from tigermatch.intake.answers import column_names
from tigermatch.intake.questions import read_questions
from tigermatch.intake.responses import check_questions, read_answers
from tigermatch.intake.table import Source
from tigermatch.readers.assembly import assemble, bound_rules, needs_ids, read_roster
from tigermatch.runtime.executor import Executor


def read_questionnaire(source: Source, settings: Config, executor: Executor) -> Cohort:
    if not settings.questions and not settings.question:
        raise InputError(
            "Which columns are questions? Give --questions FILE, or a --config with `questions` "
            "or [[question]] tables. A log of likes goes through `factorize` first, a table "
            "of factors takes --model factors, and rank lists take --model kendall."
        )
    if settings.people is not None:
        raise InputError(
            "The rules of a questionnaire read the export's own columns, so --people (the setting "
            "`people`) would be ignored. Remove it; `withdrawn` takes people out of a round."
        )
    asked = read_questions(settings.questions) if settings.questions else settings.question
    check_questions(asked, settings.questions or "the config")
    needs_id = bool(settings.questions) or needs_ids(settings)
    table, people = read_roster(source, settings, executor, needs_id, column_names(asked))
    with Faults() as faults:
        with faults.collecting():
            answers = read_answers(table, asked, executor)
        if faults.lines:  # one run reports the faults in the rules' columns too
            bound_rules(people, settings, faults)
    return assemble(people, answers, settings)
