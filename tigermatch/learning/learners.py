"""Runs a learner, by name, on a training set or on each fold of one."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from tigermatch.learning.evolution import learn_configuration
from tigermatch.learning.examples import NothingToLearn, TrainingSet
from tigermatch.learning.gates import learn_gates
from tigermatch.learning.weights import learn_weights
from tigermatch.models.catalogue import ModelSettings
from tigermatch.models.questionnaire import Weighting
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Inline

FEWEST_COUPLES = 8
_LEARNERS = {"soft-gated": learn_gates, "evolutionary": learn_configuration}
Learner = tuple[str, ModelSettings]  # its name, and the settings from which it starts


def learn(executor: Executor, learner: str, training_set: TrainingSet) -> dict[str, Any]:
    """The content of a model file: every setting that decides the model's scores."""
    settings, modes, fit = _LEARNERS.get(learner, learn_weights)(executor, training_set)
    wanted = {"model", *Weighting.model_fields, *settings.tables()} - {"tau"}  # no score holds it
    values = settings.model_dump(mode="json", include=wanted, exclude_none=True)
    if own := settings.per_domain():
        values[own.table] = {"domains": values[own.table]["domains"]}
    record = {"learner": learner, "couples": len(training_set.couples), "seed": training_set.seed}
    fit = {name: float(f"{v:.6g}") if isinstance(v, float) else v for name, v in fit.items()}
    record |= {"domains": training_set.answers.domains, "modes": modes, "fit": fit}
    if mixed := training_set.answers.mixed:
        record["mixed"] = mixed
    return values | {"trained": record}


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread while learning, since idle ones would spin through each fit."""
    import scipy.optimize  # noqa: F401  # its BLAS must be loaded before it can be limited
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


def cross_validated(
    executor: Executor, training_set: TrainingSet, learners: Mapping[str, Learner], folds: int
) -> dict[str, list[dict[str, Any]] | str]:
    """For each learner, a model trained without each fold, or the reason why it has none.

    Couple k is in fold k % `folds`.
    """
    tasks = (
        partial(_learn, one, fold, folds) for one in learners.values() for fold in range(folds)
    )
    results = executor.in_order(training_set, tasks)
    found = {name: list(islice(results, folds)) for name in learners}
    return {
        name: next((r for r in some if isinstance(r, str)), some) for name, some in found.items()
    }


def _learn(learner: Learner, fold: int, folds: int, whole: TrainingSet) -> Any:
    name, settings = learner
    couples = np.delete(whole.couples, np.s_[fold::folds], axis=0)[: whole.options.most_couples]
    try:
        return learn(Executor(Inline()), name, replace(whole, settings=settings, couples=couples))
    except NothingToLearn as fault:
        return str(fault)
