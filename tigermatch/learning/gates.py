"""Trains the soft-gated model (Alam, 4.4.3)."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from tigermatch.learning.bpr import Backward, Ranker, Vector, tuned
from tigermatch.learning.examples import Examples, Learned, TrainingSet, irrelevant
from tigermatch.runtime.executor import Executor

_L1 = (0.4, 0.15, 0.05)  # divided by √couples, since the noise in a gradient falls at that rate
_NARROW = 0.15  # a sigma below the paper's least is penalised
# With a mu near 0, the complementarity kernel would be a second similarity kernel.
_BOUNDS = {"weight": (0, 1000), "a": (-10, 10), "b": (-10, 10), "mu": (0.5, 1), "sigma": (0.02, 2)}
_UNITS = np.array([[1], [1], [1], [0.1], [0.1]])  # scales, so that steps move all alike
_STEPS = 4096  # a distance is rounded to a multiple of 1 / _STEPS


class GateChoice(NamedTuple):
    acceptability: bool
    l1: float


class Gates(Ranker):
    """The soft-gated model's scores and gradients.

    Distances take few values. So a kernel is computed once for each distinct distance in a domain,
    and the scores are one sparse product with those values.
    """

    def __init__(self, training_set: TrainingSet, examples: Examples) -> None:
        from scipy.sparse import csr_array

        super().__init__(training_set, examples)
        mutual, shared, distance = training_set.tensors(examples).transpose(0, 2, 1)
        pairs, self.domains = distance.shape
        steps = np.rint(distance * _STEPS).astype(np.int64) * self.domains + np.arange(self.domains)
        codes, distinct = pd.factorize(steps.ravel())
        self._domain, self._distance = distinct % self.domains, distinct // self.domains / _STEPS
        layout = codes.astype(np.int32), np.arange(pairs + 1, dtype=np.int32) * self.domains
        self._factors = [csr_array((f.ravel().astype(float), *layout)) for f in (shared, mutual)]
        first = examples.start[:-1]
        self._couples = distance[first], shared[first]
        couples, others = (
            distance[rows].sum(axis=0) / shared[rows].sum(axis=0).clip(1)
            for rows in (first, self.other)
        )
        self._couples_further_apart = couples > others

    def named(self, parameters: Vector) -> Vector:
        """The optimiser's vector as [(weight, a, b, mu, sigma), domain], in the model's units."""
        return parameters.reshape(5, -1) * _UNITS

    def start(self) -> tuple[Vector, list[tuple[float, float]]]:
        """The loss is not convex, so the start matters.

        A gate starts at complementarity if couples are further apart in its domain than other pairs
        are, and otherwise at similarity.
        """
        start = np.array([[1], [0], [0], [0.75], [0.35]]).repeat(self.domains, axis=1)
        start[1] = np.where(self._couples_further_apart, 2, -2)
        bounds = (np.array([*_BOUNDS.values()]) / _UNITS).repeat(self.domains, axis=0)
        return (start / _UNITS).ravel(), bounds.tolist()

    def scores(self, parameters: Vector, choice: GateChoice) -> tuple[Vector, Backward]:
        weight, a, b, mu, sigma = self.named(parameters)[:, self._domain]
        distance, factors = self._distance, self._factors[choice.acceptability]
        gate, near, off = _gate(a, b, distance), distance / sigma, (distance - mu) / sigma
        alike, apart = np.exp(-near * near), np.exp(-off * off / 2)
        kernel = gate * apart + (1 - gate) * alike

        def backward(by_score: Vector) -> Vector:
            by_term, by_a = by_score @ factors, weight * (apart - alike) * gate * (1 - gate)
            by_mu = weight * gate * apart * off / sigma
            by_sigma = by_mu * off + 2 * weight * (1 - gate) * alike * near * near / sigma
            slopes = kernel, by_a, by_a * distance, by_mu, by_sigma
            sums = [np.bincount(self._domain, by_term * slope, self.domains) for slope in slopes]
            return (np.array(sums) * _UNITS).ravel()

        return factors @ (weight * kernel), backward

    def penalty(self, parameters: Vector, choice: GateChoice) -> tuple[float, Vector]:
        weight, a, b, _, sigma = self.named(parameters)
        a, b, narrow = a.clip(0), b.clip(0), (1 - sigma / _NARROW).clip(0)
        exclusivity = self.options.exclusivity / self.domains
        narrowness = self.options.narrowness / self.domains
        value = (choice.l1 * weight + exclusivity * a * b + narrowness * narrow**2).sum()
        slopes = np.zeros((5, self.domains))
        slopes[0], slopes[4] = choice.l1, -2 * narrowness * narrow / _NARROW
        slopes[1:3] = exclusivity * b * (a > 0), exclusivity * a * (b > 0)
        return value, (slopes * _UNITS).ravel()

    def modes(self, parameters: Vector) -> list[str]:
        """A label for each domain, from its share of the weight and its mean gate over couples."""
        (weight, a, b, _, _), (distance, shared) = self.named(parameters), self._couples
        gate = (_gate(a, b, distance) * shared).sum(axis=0) / shared.sum(axis=0).clip(1)
        negligible = irrelevant(weight)
        labels = ["irrelevant", "similarity", "complementarity"]
        return np.select([negligible, gate < 1 / 3, gate > 2 / 3], labels, "mixed").tolist()


def _gate(a: Vector, b: Vector, distance: Vector) -> Vector:
    return 1 / (1 + np.exp(-a - b * distance))


def learn_gates(executor: Executor, training_set: TrainingSet) -> Learned:
    options, noise = training_set.options, 1 / math.sqrt(len(training_set.couples))
    factors = (True, False) if options.acceptability is None else (options.acceptability,)
    penalties = [l1 * noise for l1 in _L1] if options.l1 is None else [options.l1]
    choices = [GateChoice(*choice) for choice in itertools.product(factors, penalties)]
    gates, parameters, fit = tuned(executor, training_set, Gates, choices)
    values = gates.named(parameters)
    values[0] = training_set.scaled(values[0])
    domains = [
        dict(zip(_BOUNDS, column, strict=True), acceptability=fit["acceptability"])
        for column in values.round(4).T.tolist()
    ]
    modes = dict(zip(training_set.names, gates.modes(parameters), strict=True))
    return Learned(training_set.with_domains(domains), modes, fit)
