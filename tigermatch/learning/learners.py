"""From a lesson to a trained model."""

from contextlib import AbstractContextManager
from typing import Any

from tigermatch.learning.evolution import learn_configuration
from tigermatch.learning.examples import Lesson
from tigermatch.learning.gates import learn_gates
from tigermatch.learning.weights import learn_weights
from tigermatch.models.questionnaire import Weighting
from tigermatch.runtime.executor import Executor

FEWEST_COUPLES = 8
_LEARNERS = {"soft-gated": learn_gates, "evolutionary": learn_configuration}


def learn(executor: Executor, learner: str, lesson: Lesson) -> dict[str, Any]:
    """The content of a model file: every setting that decides the model's scores."""
    settings, modes, fit = _LEARNERS.get(learner, learn_weights)(executor, lesson)
    wanted = {"model", *Weighting.model_fields, *settings.tables()}
    values = settings.model_dump(mode="json", include=wanted, exclude_none=True)
    if own := settings.per_domain():
        values[own.table] = {"domains": values[own.table]["domains"]}
    record = {"learner": learner, "couples": len(lesson.couples), "seed": lesson.seed}
    fit = {name: float(f"{v:.6g}") if isinstance(v, float) else v for name, v in fit.items()}
    record |= {"domains": lesson.answers.domains, "modes": modes, "fit": fit}
    return values | {"trained": record}


def one_blas_thread() -> AbstractContextManager[Any]:
    """For the driver, around any learning: idle BLAS threads would spin through each fit."""
    import scipy.optimize  # noqa: F401  # its BLAS must be loaded before it can be limited
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)
