"""Reads a cohort of rank lists."""

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.intake.table import Source


def holds_rank_lists(source: Source, settings: Config) -> bool:
    return settings.model == "kendall"


def read_rank_lists(source: Source, settings: Config) -> Cohort:
    raise NotImplementedError
