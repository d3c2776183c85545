"""Reads a cohort from the export of a questionnaire."""

import re

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.errors import InputError, quoted
from tigermatch.intake.answers import check_questions, column_names, read_answers
from tigermatch.intake.ids import read_pairs
from tigermatch.intake.questions import read_questions
from tigermatch.intake.submissions import USUAL_IDS, read_people
from tigermatch.intake.table import Source, Table, read_table
from tigermatch.intake.text import OPT_OUT, fold
from tigermatch.people import People
from tigermatch.rounds.plan import read_plan
from tigermatch.rules.exclusions import Exclusions


def read_questionnaire(source: Source, settings: Config) -> Cohort:
    if not settings.questions and not settings.question:
        raise InputError(
            "Which columns are questions? Give --questions FILE, or a --config with `questions` "
            "or [[question]] tables."
        )
    asked = read_questions(settings.questions) if settings.questions else settings.question
    check_questions(asked, settings.questions or "the config")

    # Row numbers change with the export, so no other file may name people by them.
    naming = (
        settings.exclude,
        settings.history,
        settings.forced,
        settings.sat_out,
        settings.withdrawn,
    )
    needs_id = bool(settings.id or settings.questions or any(naming))
    attributes = [*settings.columns, *(name for rule in settings.rule for name in rule.columns)]
    expected = [*settings.identity_columns, *attributes, *column_names(asked)]
    # Where rows may have to be numbered, only a wholly empty one goes uncounted.
    table = read_table(source, expected, everything=not needs_id, encoding=settings.encoding)
    if settings.mail and settings.mail.opt_out is None:
        _refuse_ignored_opt_out(table)
    table, ids = read_people(table, settings, needs_id)
    columns = {name: table.need(name, purpose="the config") for name in attributes}
    people = People(ids, columns, numbered=not needs_id and not table.find(*USUAL_IDS))
    answers = read_answers(table, asked)
    rules = [rule.bind(people) for rule in settings.rule]
    if settings.exclude:
        rules.append(Exclusions(read_pairs(settings.exclude, ids, settings.encoding)))
    return Cohort(
        people, answers, tuple(rules), settings, read_plan(settings, people, settings.encoding)
    )


def _refuse_ignored_opt_out(table: Table) -> None:
    for title in table.header:
        if re.search(OPT_OUT, fold(title)):
            raise InputError(
                f"{table.source}: the column {quoted(title)} looks like an opt-out, which the "
                'mails would ignore. Name it as `opt_out` under [mail], or write opt_out = "".'
            )
