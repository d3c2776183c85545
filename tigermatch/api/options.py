"""What the public functions do with their arguments before any work."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from tigermatch.api.calls import OwnCode, Where
from tigermatch.cohort import Cohort
from tigermatch.config import Config, Scoring
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.models.own import OwnScorer, ScoreFunction, is_own
from tigermatch.models.trained import TrainedModel
from tigermatch.rules.own import OwnRule
from tigermatch.run import Run
from tigermatch.runtime.fingerprints import array_fingerprint
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.sweep.scorer import Scorer

Model = str | os.PathLike[str] | TrainedModel | Scorer | ScoreFunction | None
Switch = bool | Mapping[str, Any] | None  # a feature is off, on, or on with these settings


@contextmanager
def running(
    cohort: Cohort, options: dict[str, Any], where: Where, *call: Any, balances: bool = False
) -> Iterator[Run]:
    """`options` say how to score. `call` is the public function's name and its other arguments."""
    must_be_cohort(cohort)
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
    own = own_code(cohort, settings)
    with where.executor(*call, options, outline(cohort), own=own) as executor:
        yield Run(cohort, settings, executor, Stopwatch(executor))


def outline(cohort: Cohort) -> tuple[Any, ...]:
    """What may set two calls apart whose cohorts have the same evidence, and so some same work."""
    scoring = cohort.config.model_dump(include=set(Scoring.model_fields))
    loads = cohort.plan.loads
    limits = loads.capacity, loads.minimum, *(loads.groups[1:] if loads.groups else ())
    return scoring, cohort.config.even_loads, *map(array_fingerprint, limits)


def own_code(cohort: Cohort, *models: Scoring) -> OwnCode:
    """The user's own among the scorers of these models and the cohort's rules."""
    parts = *(settings.model_class() for settings in models), *cohort.rules
    return [part for part in parts if isinstance(part, OwnScorer | OwnRule)]


def _check_names(options: Mapping[str, Any]) -> None:
    for name in options:
        if name in Scoring.model_fields:
            continue
        if name in Config.model_fields:
            raise InputError(f"{name} is not an option here. Give it to read_cohort's config.")
        hint = suggestion(name, [*Where._fields, *Scoring.model_fields])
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
