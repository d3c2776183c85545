"""What the public functions do with their arguments before any work."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from tigermatch.cohort import Cohort
from tigermatch.config import Config, Scoring
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.models.own import ScoreFunction, is_own
from tigermatch.models.trained import TrainedModel
from tigermatch.run import Run
from tigermatch.runtime.executor import start_executor, take_where
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.sweep.scorer import Scorer

Model = str | os.PathLike[str] | TrainedModel | Scorer | ScoreFunction | None
Switch = bool | Mapping[str, Any] | None  # a feature is off, on, or on with these settings


def where(
    threads: int | None, workers: int | None, scheduler: str | None, client: Any, progress: bool
) -> dict[str, Any]:
    """The arguments of `start_executor`."""
    counts = {"threads": threads, "workers": workers}
    return counts | {"scheduler": scheduler, "client": client, "progress": progress}


@contextmanager
def running(cohort: Cohort, options: dict[str, Any], balances: bool = False) -> Iterator[Run]:
    """Split a public function's options into where to run and how to score."""
    must_be_cohort(cohort)
    place = take_where(options)
    _check_names(options)
    for name in ("prune", "balance") if balances else ("prune",):
        options[name] = _switch(name, options.get(name))
    model = options.get("model")
    if not isinstance(model, str | os.PathLike | TrainedModel | None) and not is_own(model):
        raise InputError(
            f"model is of type {type(model).__name__}. Give the name of a model, its file, or your "
            "own scorer: a function `score(rows, cols)`, or an instance of a subclass of tm.Scorer."
        )
    settings = cohort.scoring(options)
    if options.get("balance") and settings.balance.on and not balances:
        raise InputError(
            "`balance` is for `recommend`. A matching already gives nobody more than their "
            "capacity. Leave it out."
        )
    with start_executor(**place) as executor:
        yield Run(cohort, settings, executor, Stopwatch(executor))


def _check_names(options: Mapping[str, Any]) -> None:
    for name in options:
        if name in Scoring.model_fields:
            continue
        if name in Config.model_fields:
            raise InputError(f"{name} is not an option here. Give it to read_cohort's config.")
        hint = suggestion(name, ["threads", "workers", "client", "progress", *Scoring.model_fields])
        raise InputError(f"unknown setting {quoted(name)}. {hint}")


def _switch(name: str, given: object) -> dict[str, Any] | None:
    """Giving the settings of a feature turns it on."""
    if isinstance(given, bool | np.bool_):
        return {"on": bool(given)}
    if isinstance(given, Mapping):
        return {"on": True, **given}
    if given is None:
        return None
    raise InputError(f"{name} is {quoted(given)}. Give True, False or a dict of its settings.")


def must_be_cohort(given: object) -> None:
    if not isinstance(given, Cohort):
        raise InputError(
            f"Expected a Cohort, not {type(given).__name__}. Make one with "
            "tigermatch.read_cohort(...)."
        )
