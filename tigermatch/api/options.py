"""What the public functions do with their arguments before any work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError
from tigermatch.runtime.engine import ENGINE_OPTIONS, Engine, start_engine
from tigermatch.solvers.tiers import with_mutual_boost
from tigermatch.sweep.pool import Pool


def scored_pool(engine: Engine, cohort: Cohort, settings: Scoring) -> Pool:
    """A cohort under its final scores. For `merged` that takes a sweep."""
    pool, merged = cohort.pool(settings), settings.merged
    if settings.model != "merged" or merged.mutual_boost == 1:
        return pool
    with engine.stage("tiers"):
        return with_mutual_boost(engine, pool, merged.mutual_boost, merged.top_tiers, settings.tau)


@contextmanager
def running(cohort: Cohort, options: dict[str, Any]) -> Iterator[tuple[Engine, Scoring]]:
    """Split a public function's options into where to run and how to score."""
    if not isinstance(cohort, Cohort):
        raise TypeError("Expected a Cohort. Make one with tigermatch.read_cohort(...).")
    where = {name: options.pop(name) for name in ENGINE_OPTIONS if name in options}
    settings = cohort.scoring(options)
    with start_engine(**where) as engine:
        yield engine, settings


def must_fit(size: int, what: str, mend: str) -> None:
    if size > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{what} need {size / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB are free. {mend}"
        )
