"""Reads a cohort of factors."""

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.intake.table import Source


def holds_factors(source: Source, settings: Config) -> bool:
    return settings.model == "factors"


def read_factors(source: Source, settings: Config) -> Cohort:
    raise NotImplementedError
