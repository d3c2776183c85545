"""From a user's files to a cohort: one reader for each kind of evidence."""

import os
from collections.abc import Mapping
from typing import Any

from tigermatch.cohort import Cohort
from tigermatch.config import Config, ConfigSource, read_config
from tigermatch.data.answers import column_names
from tigermatch.data.evidence import WHICH_COLUMNS, NoEvidence
from tigermatch.data.factors import Factors
from tigermatch.errors import Faults, InputError
from tigermatch.io.assembly import assemble, bound_rules, needs_ids, read_roster
from tigermatch.io.forms.responses import check_questions, read_answers, read_questions
from tigermatch.io.likes.cohort import holds_factors, read_factors
from tigermatch.io.plain_roster import read_plain_roster
from tigermatch.io.rankings.cohort import read_rank_lists, read_two_sides_lists
from tigermatch.io.rankings.preflib import preflib_type
from tigermatch.io.sides.files import SideFiles, side_files, with_sides
from tigermatch.io.tables.sources import Source, as_source
from tigermatch.models.own import is_own
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.folder import as_path
from tigermatch.runtime.progress import note


def settings_of(config: ConfigSource, people: Source | None) -> Config:
    """A config, with `people` in place of its own. In a config itself that can only be a path."""
    settings = read_config(config)
    settings.refuse_undecided(str(config) if isinstance(config, str | os.PathLike) else "config")
    if people is None:
        return settings
    return settings.model_copy(update={"people": as_source(people)})


def load_cohort(
    executor: Executor,
    source: Source | Factors | SideFiles | Mapping[str, Source],
    questions: str | os.PathLike[str] | None = None,
    config: ConfigSource = None,
    *,
    people: Source | None = None,
    model: str | None = None,
) -> Cohort:
    """Tell the kind of evidence, and read it. `tigermatch.read_cohort` describes the arguments."""
    if is_own(model):
        raise InputError('Give model="own" here, and your scorer to `match` or `recommend`.')
    given: dict[str, Any] = {}
    if questions is not None:
        given |= {"questions": as_path(questions), "question": ()}
    if model in ("factors", "kendall", "equal", "own"):
        given["model"] = model
    settings = settings_of(config, people).model_copy(update=given)
    if files := side_files(source, settings):
        return _read_two_sides(files, with_sides(settings, files), model, executor)
    source = source if isinstance(source, Factors) else as_source(source)
    if model == "own" and not isinstance(source, Factors):
        return _read_people_alone(source, settings, executor)
    if isinstance(source, Factors) or holds_factors(source, settings):
        return read_factors(source, settings, executor)
    if settings.model == "equal" and not _names_evidence(settings) and not preflib_type(source):
        _refuse_people(settings, "a roster")
        return read_plain_roster(source, settings, executor)
    if lists := read_rank_lists(source, settings, executor):
        return lists
    if _expects_evidence(settings, model):
        return read_questionnaire(source, settings, executor)
    return read_plain_roster(source, settings, executor)


def _names_evidence(settings: Config) -> bool:
    return bool(settings.questions or settings.question or settings.ranking)


def _expects_evidence(settings: Config, model: str | None) -> bool:
    """Whether anything that the user gave rules out a plain roster."""
    chosen = model or "model" in settings.model_fields_set
    return bool(chosen or settings.people or _names_evidence(settings))


def _refuse_people(settings: Config, what: str) -> None:
    if settings.people is not None:
        raise InputError(
            f"The rules of {what} read the export's own columns, so --people (the setting "
            "`people`) would be ignored. Remove it; `withdrawn` takes people out of a round."
        )


def _read_two_sides(
    files: SideFiles, settings: Config, model: str | None, executor: Executor
) -> Cohort:
    if settings.model == "own":
        return _read_people_alone(files, settings, executor)
    equal = settings.model == "equal" and not _names_evidence(settings)
    if equal or not _expects_evidence(settings, model):
        _refuse_people(settings, "a roster")
        return read_plain_roster(files, settings, executor)
    if settings.ranking and not (settings.questions or settings.question):
        return read_two_sides_lists(files, settings, executor)
    if not (settings.questions or settings.question):
        raise InputError(
            "A file for each side needs a --config with [[question]] or [[ranking]] tables, which "
            "`tigermatch init` drafts from the two files. Factors take their sides from --people."
        )
    return read_questionnaire(files, settings, executor)


def read_questionnaire(source: Source | SideFiles, settings: Config, executor: Executor) -> Cohort:
    """A cohort from the export of a questionnaire."""
    if not settings.questions and not settings.question:
        raise InputError(WHICH_COLUMNS)
    _refuse_people(settings, "a questionnaire")
    if settings.model == "equal":
        note("The model equal scores no question. Only Mandatory answers count, as vetoes.")
    asked = read_questions(settings.questions) if settings.questions else settings.question
    check_questions(asked, settings.questions or "the config")
    needs_id = bool(settings.questions) or needs_ids(settings)
    table, people = read_roster(source, settings, executor, needs_id, column_names(asked))
    with Faults() as faults:
        with faults.collecting():
            answers = read_answers(table, asked, executor)
        if faults.lines:  # one run reports the faults in the rules' columns too
            bound_rules(people, settings, faults)
    return assemble(people, answers, settings, executor=executor)


def _read_people_alone(source: Source | SideFiles, settings: Config, executor: Executor) -> Cohort:
    """A cohort with rules but no evidence, whose other columns are the user's own concern."""
    _, people = read_roster(source, settings, executor, needs_ids(settings))
    return assemble(people, NoEvidence(), settings, executor=executor)
