"""Cross-validation: what each learner makes of the couples outside each fold."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from tigermatch.learning.examples import Lesson, NothingToLearn
from tigermatch.learning.learners import learn
from tigermatch.models.catalogue import ModelSettings
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Inline

Learner = tuple[str, ModelSettings]  # its name, and the settings from which it starts


def cross_validated(
    executor: Executor, lesson: Lesson, learners: Mapping[str, Learner], folds: int
) -> dict[str, list[dict[str, Any]] | str]:
    """For each learner, a model a fold, or why it has none. Couple k is in fold k % `folds`."""
    tasks = (
        partial(_learn, one, fold, folds) for one in learners.values() for fold in range(folds)
    )
    results = executor.in_order(lesson, tasks)
    found = {name: list(islice(results, folds)) for name in learners}
    return {
        name: next((r for r in some if isinstance(r, str)), some) for name, some in found.items()
    }


def _learn(learner: Learner, fold: int, folds: int, whole: Lesson) -> Any:
    name, settings = learner
    couples = np.delete(whole.couples, np.s_[fold::folds], axis=0)[: whole.options.most_couples]
    try:
        return learn(Executor(Inline()), name, replace(whole, settings=settings, couples=couples))
    except NothingToLearn as fault:
        return str(fault)
