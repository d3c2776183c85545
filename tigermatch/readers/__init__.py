"""From a user's files to a cohort: one reader for each kind of evidence."""

import os
from typing import Any

import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.config import Config, ConfigSource, read_config
from tigermatch.intake.factors import Factors
from tigermatch.intake.paths import as_path
from tigermatch.intake.table import Source
from tigermatch.readers.factors import holds_factors, read_factors
from tigermatch.readers.questionnaire import read_questionnaire
from tigermatch.readers.rank_lists import read_rank_lists
from tigermatch.runtime.executor import Executor


def settings_of(config: ConfigSource, people: Source | None) -> Config:
    """A config, with `people` in place of its own. Only here may that setting be a DataFrame."""
    settings = read_config(config)
    settings.refuse_undecided(str(config) if isinstance(config, str | os.PathLike) else "config")
    if people is None:
        return settings
    table = people if isinstance(people, pd.DataFrame) else as_path(people)
    return settings.model_copy(update={"people": table})


def load_cohort(
    executor: Executor,
    source: Source | Factors,
    questions: str | os.PathLike[str] | None = None,
    config: ConfigSource = None,
    *,
    people: Source | None = None,
    model: str | None = None,
) -> Cohort:
    """Tell the kind of evidence, and read it. `tigermatch.read_cohort` describes the arguments."""
    if not isinstance(source, Factors | pd.DataFrame):
        as_path(source)
    given: dict[str, Any] = {}
    if questions is not None:
        given |= {"questions": as_path(questions), "question": ()}
    if model in ("factors", "kendall"):
        given["model"] = model
    settings = settings_of(config, people).model_copy(update=given)
    if isinstance(source, Factors) or holds_factors(source, settings):
        return read_factors(source, settings, executor)
    return read_rank_lists(source, settings, executor) or read_questionnaire(
        source, settings, executor
    )
