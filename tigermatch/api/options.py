"""What the public functions do with their arguments before any work."""

from typing import Any

import psutil

from tigermatch.cohort import Cohort
from tigermatch.errors import InputError
from tigermatch.sweep.pool import Pool

_ENGINE_OPTIONS = ("client", "workers", "threads", "progress")


def prepare(cohort: Cohort, options: dict[str, Any]) -> tuple[dict[str, Any], Pool]:
    if not isinstance(cohort, Cohort):
        raise TypeError("Expected a Cohort. Make one with tigermatch.read_cohort(...).")
    where = {name: options.pop(name) for name in _ENGINE_OPTIONS if name in options}
    return where, cohort.pool(cohort.config.changed(options))


def must_fit(size: int, what: str, mend: str) -> None:
    if size > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{what} need {size / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB are free. {mend}"
        )
