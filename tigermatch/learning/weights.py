"""Learns the domain weights of the baseline and of PAM."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.moments import MOMENTS, Tables, pair_moments
from tigermatch.learning.bpr import Backward, Ranker, Vector, tuned
from tigermatch.learning.examples import Examples, Learned, TrainingSet
from tigermatch.models.questionnaire import domain_groups
from tigermatch.runtime.executor import Executor

_RIDGE = (1.0, 0.1, 0.01)  # divided by the number of couples, so that more data outweighs it
_TINY = 1e-12


class WeightChoice(NamedTuple):
    ridge: float


class _Weights(Ranker):
    """The parameters are the log of each domain's weight, and then the log of the scores' scale.

    A moment is a sum over the questions, such as of weight × satisfaction. For one direction of a
    pair it is the sum of the domains' moments, each times the domain's weight or its square.
    """

    def __init__(self, training_set: TrainingSet, examples: Examples) -> None:
        super().__init__(training_set, examples)
        model, answers = training_set.scorer.model, training_set.answers
        self.formula, self.domains = model.formula, len(training_set.domains)
        unit = np.where(training_set.weights > 0, training_set.weights, 1)[answers.domain_of, None]
        sheet, grades, weights = model.tables[:3]
        groups = domain_groups(answers, training_set.weights)
        tables = Tables.of(sheet, grades, (weights / unit).astype(np.float32), groups, MOMENTS)
        a, b = examples.a, examples.b
        moments = pair_moments(tables, np.append(a, b), np.append(b, a))[:, : model.tables.moments]
        self._moments = np.ascontiguousarray(moments.transpose(1, 0, 2), float)
        self._powers = np.array([1, 1, 2, 2])[: len(self._moments), None]

    @abstractmethod
    def combine(self, sums: Vector) -> tuple[Vector, Callable[[Vector], list[Vector]]]:
        """Scores from sums [moment, direction, pair], and the function that backpropagates."""

    def start(self) -> tuple[Vector, list[tuple[float, float]]]:
        return np.zeros(self.domains + 1), [(-7.0, 7.0)] * (self.domains + 1)

    def scores(self, parameters: Vector, choice: WeightChoice) -> tuple[Vector, Backward]:
        factors, scale = np.exp(parameters[:-1] * self._powers), np.exp(parameters[-1])
        sums = np.einsum("md,mdp->mp", factors, self._moments).reshape(len(factors), 2, -1)
        sums[1] = sums[1].clip(_TINY)
        scores, to_sums = self.combine(sums)

        def backward(by_score: Vector) -> Vector:
            by_sums = np.reshape(to_sums(scale * by_score), (len(factors), -1))
            by_factor = np.einsum("mp,mdp->md", by_sums, self._moments)
            by_weight = (by_factor * factors * self._powers).sum(axis=0)
            return np.append(by_weight, scale * (by_score * scores).sum())

        return scale * scores, backward

    def penalty(self, parameters: Vector, choice: WeightChoice) -> tuple[float, Vector]:
        """A pull towards equal weights."""
        logs = np.append(parameters[:-1], 0)
        return choice.ridge * (logs * logs).sum(), 2 * choice.ridge * logs


class BaselineWeights(_Weights):
    def __init__(self, training_set: TrainingSet, examples: Examples) -> None:
        super().__init__(training_set, examples)
        overlap = training_set.overlaps(examples.a, examples.b)
        self._penalties = self.formula.penalty / np.sqrt(overlap) / 100

    def combine(self, sums: Vector) -> tuple[Vector, Callable[[Vector], list[Vector]]]:
        wp, w = sums
        liked, geometric = wp / w, self.formula.geometric
        mean = np.sqrt(liked.prod(axis=0)) if geometric else liked.mean(axis=0)

        def backward(by_score: Vector) -> list[Vector]:
            by_liked = by_score * (mean / liked.clip(_TINY) if geometric else 1) / (2 * w)
            return [by_liked, -by_liked * liked]

        # Not cut off at 0 as in the model, where it would leave low scores no gradient.
        return mean - self._penalties, backward


class PamWeights(_Weights):
    def combine(self, sums: Vector) -> tuple[Vector, Callable[[Vector], list[Vector]]]:
        (from_variance, root, linear), clip = self.formula.bound, float(self.formula.clip)
        wp, w, ww = sums[0], sums[1], sums[-1]  # `ww` is used only if there are four moments
        spread = np.sqrt(sums[2 if from_variance else 3].clip(_TINY))
        bound = (wp - root * spread - linear * ww / w) / w
        inside = bound.clip(clip, 1 - clip)

        def backward(by_score: Vector) -> list[Vector]:
            by_wp = by_score * (bound == inside) / (inside * (1 - inside) * w)
            by_sums: list[Any] = [by_wp, by_wp * (linear * ww / (w * w) - bound), 0 * w, 0 * w]
            by_sums[2 if from_variance else 3] -= by_wp * root / (2 * spread)
            by_sums[3] -= by_wp * linear / w
            return by_sums[: len(sums)]

        return np.log(inside / (1 - inside)).sum(axis=0), backward


def learn_weights(executor: Executor, training_set: TrainingSet) -> Learned:
    given = training_set.options.ridge
    ridges = [ridge / len(training_set.couples) for ridge in _RIDGE] if given is None else [given]
    kind = BaselineWeights if training_set.settings.model == "baseline" else PamWeights
    _, parameters, fit = tuned(
        executor, training_set, kind, [WeightChoice(ridge) for ridge in ridges]
    )
    weights: NDArray[np.float64] = np.zeros(len(training_set.weights))
    weights[training_set.domains] = training_set.scaled(np.exp(parameters[:-1]))
    return Learned(training_set.settings.with_weights(training_set.answers, weights), {}, fit)
