"""Bayesian personalised ranking: a partner should outscore each non-partner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.learning.examples import Examples, TrainingSet, simplest
from tigermatch.runtime.executor import Executor

Vector = NDArray[np.float64]
Backward = Callable[[Vector], Vector]  # from a gradient by the scores to that by the parameters
_VALIDATION_NEGATIVES = 50


class Ranker(ABC):
    """A model's scores on some examples, as a function of its parameters.

    A `choice` is what the validation fold decides, such as the strength of a penalty.
    """

    def __init__(self, training_set: TrainingSet, examples: Examples) -> None:
        self.options, self.examples = training_set.options, examples
        self.couple, self.other = examples.triples()

    @abstractmethod
    def start(self) -> tuple[Vector, list[tuple[float, float]]]:
        """The first parameters, and the bounds of each."""

    @abstractmethod
    def scores(self, parameters: Vector, choice: Any) -> tuple[Vector, Backward]: ...

    @abstractmethod
    def penalty(self, parameters: Vector, choice: Any) -> tuple[float, Vector]: ...

    def objective(self, parameters: Vector, choice: Any) -> tuple[float, Vector]:
        """The loss and its gradient.

        The loss is the mean of −log sigmoid(S(i, partner) − S(i, other)), plus the penalty.
        """
        scores, backward = self.scores(parameters, choice)
        margins = scores[self.couple] - scores[self.other]
        small = np.exp(-abs(margins))
        loss = (np.log1p(small) - np.minimum(margins, 0)).mean()
        by_margin = np.where(margins > 0, small, 1) / ((1 + small) * len(margins))
        by_score = -np.bincount(self.couple, by_margin, len(scores)).astype(float)
        by_score[self.other] = by_margin
        penalty, by_penalty = self.penalty(parameters, choice)
        return loss + penalty, backward(by_score) + by_penalty

    def wins(self, parameters: Vector, choice: Any) -> Vector:
        """[couple]: the share of its non-partners that it outscores."""
        scores, start = self.scores(parameters, choice)[0], self.examples.start
        won = (1 + np.sign(scores[self.couple] - scores[self.other])) / 2
        couple, size = start.searchsorted(self.couple) // 2, self.examples.couples
        return np.bincount(couple, won, size) / np.bincount(couple, minlength=size).clip(1)


class BprFit(NamedTuple):
    parameters: Vector
    loss: float
    converged: bool


def fit(choice: Any, ranker: Ranker) -> BprFit:
    from scipy.optimize import minimize

    start, bounds = ranker.start()
    limits = {"maxiter": ranker.options.iterations, "ftol": 1e-7}
    result = minimize(
        ranker.objective, start, (choice,), "L-BFGS-B", True, bounds=bounds, options=limits
    )
    return BprFit(result.x, float(result.fun), bool(result.success))


def tuned(
    executor: Executor, training_set: TrainingSet, kind: type[Ranker], choices: Sequence[Any]
) -> tuple[Any, Vector, dict[str, Any]]:
    """Pick one of the `choices` on the validation fold, and then fit all the couples with it.

    The last field of a choice is a penalty, and stronger penalties come first. The strongest within
    one standard error of the best is taken. Returns the ranker, its parameters and a record of the
    fit.
    """
    couples, negatives, choice, record = (
        training_set.couples,
        training_set.options.negatives,
        choices[0],
        {},
    )
    if len(choices) > 1:
        fitted, validation = training_set.split()
        trainer = kind(training_set, training_set.sampled(fitted, fitted, negatives))
        validator = kind(
            training_set, training_set.sampled(validation, couples, _VALIDATION_NEGATIVES)
        )
        fits = executor.in_order(trainer, (partial(fit, choice) for choice in choices))
        wins = np.array([validator.wins(f[0], c) for f, c in zip(fits, choices, strict=True)])
        best = choices[wins.mean(axis=1).argmax()]
        alike = [k for k, other in enumerate(choices) if other[:-1] == best[:-1]]
        choice = choices[chosen := alike[simplest(wins[alike])]]
        record["validation_wins"] = float(wins[chosen].mean())
    ranker = kind(training_set, training_set.sampled(couples, couples, negatives))
    parameters, loss, converged = fit(choice, ranker)
    return ranker, parameters, choice._asdict() | record | {"loss": loss, "converged": converged}
