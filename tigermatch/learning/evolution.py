"""The evolutionary search over configurations of the `kernel` model (Alam, 4.4.4)."""

import itertools
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.elementary import ZERO, exp
from tigermatch.kernels.jit import hot
from tigermatch.learning.auc import mann_whitney_wins
from tigermatch.learning.evaluation.metrics import hit, rank
from tigermatch.learning.examples import Examples, Learned, TrainingSet, irrelevant, simplest
from tigermatch.models.kernel import DomainKernel
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import progress_bar

# The paper's grids of sigma and mu. The similarity kernel has no mu, so it varies in sigma alone.
_SIGMAS, _MUS = (0.15, 0.25, 0.35), (0.5, 0.75, 1.0)
SHAPES: list[dict[str, Any]] = [
    {"mode": "irrelevant"},
    *({"mode": "similarity", "sigma": sigma} for sigma in _SIGMAS),
    *(
        {"mode": "complementarity", "mu": m, "sigma": s}
        for m, s in itertools.product(_MUS, _SIGMAS)
    ),
]
_SAMPLED = 8  # non-partners a person, for the AUC
_PAIRS_A_TASK = 1 << 17
_STRIP = 256  # pairs whose terms stay in the cache while every configuration adds them up
_MOST_CELLS = 1 << 24  # pairs × domains, of 12 bytes each
_FEWEST_OTHER_COUPLES = 16
_ELITE, _TOURNAMENT = 0.1, 3
_WEIGHT_STEP = 0.4  # the standard deviation of a mutation of a log-weight
_STANDARD_ERRORS = 2  # by which two mean ranks must differ to count as different
_RESCALINGS = (0.5, 0.7, 1, 1.4, 2)


# Ranks partners under a whole population of `kernel` configurations in one pass.


class Population(NamedTuple):
    """Configurations of the `kernel` model. Each array is [configuration, domain]."""

    shape: NDArray[np.int64]  # an index into SHAPES
    alpha: NDArray[np.int64]  # 1 where the mutual acceptability multiplies the kernel, else 0
    weight: NDArray[np.float32]

    def of(self, which: Any) -> "Population":
        return Population(*(genes[which] for genes in self))

    def plus(self, other: "Population") -> "Population":
        both: Any = zip(self, other, strict=True)
        return Population(*map(np.vstack, both))


class Results(NamedTuple):
    """How each configuration ranks partners. `above` and `level` are as in `Standing`."""

    above: NDArray[np.int32]  # [configuration, couple, partner]
    level: NDArray[np.int32]
    auc: NDArray[np.float64]  # [configuration]

    def objective(self, top: int) -> NDArray[np.float64]:
        """J = 3 Hit@1 + 2 Mutual@K + Hit@K + AUC / 2."""
        first, hits = (hit(self.above, self.level, k) for k in (1, top))
        mutual = hits[..., 0] * hits[..., 1]
        return (3 * first + hits).mean(axis=(1, 2)) + 2 * mutual.mean(axis=1) + self.auc / 2

    def mean_ranks(self) -> NDArray[np.float64]:
        """[configuration, couple]: the mean of the ranks at which the two put each other."""
        return rank(self.above, self.level).mean(axis=2)


class PopulationEvaluator:
    def __init__(self, training_set: TrainingSet, examples: Examples) -> None:
        self.start, self.tensors = examples.start, training_set.tensors(examples)
        shapes = [DomainKernel.model_validate(shape).curve()[:2] for shape in SHAPES]
        self._shapes = np.array(shapes, np.float32)

    def results(self, executor: Executor, population: Population) -> Results:
        domains, people = population.shape.shape[1], len(self.start) - 1
        codes = (np.arange(domains) * 2 + population.alpha) * len(SHAPES) + population.shape
        distinct, picks = np.unique(codes, return_inverse=True)
        terms = np.stack(np.unravel_index(distinct, (domains, 2, len(SHAPES))), axis=1)
        work = terms, picks.reshape(codes.shape), population.weight
        cuts = np.linspace(0, people, 2 + self.start[-1] // _PAIRS_A_TASK).astype(int).tolist()
        tasks = (
            partial(PopulationEvaluator._part, work=work, cut=cut)
            for cut in itertools.pairwise(cuts)
        )
        above, level, scores = (
            np.concatenate(parts, axis=1)
            for parts in zip(*executor.in_order(self, tasks), strict=True)
        )
        present = np.arange(1, 1 + _SAMPLED) < np.diff(self.start)[:, None]
        true, sampled = np.sort(scores[:, ::2, 0]), scores[..., 1:].reshape(len(codes), -1)
        sampled = np.sort(sampled.compress(present.ravel(), axis=1))
        auc = (mann_whitney_wins(true, sampled) / sampled.shape[1]).mean(axis=1)
        return Results(above.reshape(len(codes), -1, 2), level.reshape(len(codes), -1, 2), auc)

    def _part(self, work: tuple[NDArray, ...], cut: tuple[int, int]) -> tuple[NDArray, ...]:
        (terms, picks, weights), start = work, self.start[cut[0] : cut[1] + 1].copy()
        above, level = np.zeros((2, len(picks), len(start) - 1), np.int32)
        scores = np.zeros((*above.shape, 1 + _SAMPLED), np.float32)
        strips = np.empty((len(terms) + 1, _STRIP), np.float32)
        _rank_partners(
            self.tensors, start, self._shapes, terms, picks, weights, strips, above, level, scores
        )
        return above, level - 1, scores


@hot
def _rank_partners(
    tensors: NDArray[np.float32],
    start: NDArray[np.int64],
    shapes: NDArray[np.float32],
    terms: NDArray[np.int64],
    picks: NDArray[np.int64],
    weights: NDArray[np.float32],
    strips: NDArray[np.float32],
    above: NDArray[np.int32],
    level: NDArray[np.int32],
    scores: NDArray[np.float32],
) -> None:
    """Count, under each configuration, the pairs that outscore or tie with each person's couple.

    A term is one domain under one kernel. Each distinct term is computed once for a pair, and a
    configuration's score is a weighted sum of the terms that it `picks`.
    """
    for person in range(len(start) - 1):
        for first in range(start[person], start[person + 1], _STRIP):
            size = min(_STRIP, start[person + 1] - first)
            for t in range(len(terms)):
                domain, centre, sharpness = (
                    terms[t, 0],
                    shapes[terms[t, 2], 0],
                    shapes[terms[t, 2], 1],
                )
                factor, out = tensors[1 - terms[t, 1], domain, first:], strips[t]
                distance = tensors[2, domain, first:]
                for k in range(size):
                    off = distance[k] - centre
                    out[k] = factor[k] * exp(-sharpness * off * off)
            total = strips[-1]
            for c in range(len(picks)):
                for k in range(size):
                    total[k] = ZERO
                for d in range(picks.shape[1]):
                    weight, term = weights[c, d], strips[picks[c, d]]
                    if weight:
                        for k in range(size):
                            total[k] += weight * term[k]
                if first == start[person]:
                    for k in range(min(size, scores.shape[2])):
                        scores[c, person, k] = total[k]
                own, more, same = scores[c, person, 0], np.int32(0), np.int32(0)
                for k in range(size):
                    more = np.int32(more + (total[k] > own))
                    same = np.int32(same + (total[k] == own))
                above[c, person] += more
                level[c, person] += same


# The search: selection, crossover and mutation.


def learn_configuration(executor: Executor, training_set: TrainingSet) -> Learned:
    """Search on three quarters of the couples; the rest pick one of the generations' winners."""
    fitted, validation = training_set.split()
    evaluator, validator = (
        _evaluator(training_set, fitted, fitted),
        _evaluator(training_set, validation, training_set.couples),
    )
    champions = executor.checkpoint(lambda: _search(executor, training_set, evaluator))
    fitness = validator.results(executor, champions).objective(training_set.options.top)
    best = _pruned(
        executor, [evaluator, validator], champions.of([len(fitness) - 1 - fitness[::-1].argmax()])
    )
    best = _with_kernels(executor, training_set, [evaluator, validator], best)
    shapes, alphas, weights = best.shape[0], best.alpha[0], best.weight[0].astype(float)
    negligible = irrelevant(weights)
    shapes, weights = (
        np.where(negligible, 0, shapes),
        training_set.scaled(np.where(negligible, 0.0, weights)),
    )
    domains = [
        {"weight": weight, **SHAPES[shape], "alpha": alpha}
        for shape, alpha, weight in zip(shapes, alphas.tolist(), weights.tolist(), strict=True)
    ]
    fit = {
        name: float(judged_by.results(executor, best).objective(training_set.options.top)[0])
        for name, judged_by in (("objective", evaluator), ("validation_objective", validator))
    }
    labels = np.where((shapes == 0) & ~negligible, "acceptability", [d["mode"] for d in domains])
    modes = dict(zip(training_set.names, labels.tolist(), strict=True))
    return Learned(training_set.with_domains(domains), modes, fit)


def _evaluator(
    training_set: TrainingSet, couples: NDArray[np.int32], among: NDArray[np.int32]
) -> PopulationEvaluator:
    """Ranks each partner against everyone `among` these couples, or a sample that fits memory."""
    room = max(_MOST_CELLS // (4 * len(couples) * len(training_set.domains)), _FEWEST_OTHER_COUPLES)
    if len(among) <= room:
        return PopulationEvaluator(training_set, training_set.complete(couples, among))
    return PopulationEvaluator(training_set, training_set.sampled(couples, among, 2 * room))


def _search(
    executor: Executor, training_set: TrainingSet, evaluator: PopulationEvaluator
) -> Population:
    """The best configuration of each generation."""
    options, rng = training_set.options, np.random.default_rng([training_set.seed, 6])
    elite = max(1, round(_ELITE * options.population))
    population = _random(rng, training_set, options.population)
    fitness, champions = np.empty(0), population.of(slice(0))
    with progress_bar("search", options.generations, executor.progress) as advance:
        for _ in range(options.generations):
            new = evaluator.results(executor, population.of(slice(len(fitness), None)))
            fitness = np.append(fitness, new.objective(options.top))
            order = np.argsort(-fitness, kind="stable")
            population, fitness = population.of(order), fitness[order[:elite]]
            champions = champions.plus(population.of([0]))
            children = _children(rng, training_set, population, options.population - elite)
            population = population.of(slice(elite)).plus(children)
            advance(1)
    return champions


def _random(rng: np.random.Generator, training_set: TrainingSet, size: int) -> Population:
    """Random configurations. Each mode is equally likely, however many shapes it has."""
    genes, modes = (size, len(training_set.domains)), np.array([shape["mode"] for shape in SHAPES])
    odds = 1 / (modes == modes[:, None]).sum(axis=1)
    fixed = training_set.options.acceptability
    return Population(
        rng.choice(len(SHAPES), genes, p=odds / odds.sum()),
        rng.integers(2, size=genes) if fixed is None else np.full(genes, int(fixed)),
        rng.exponential(size=genes).astype(np.float32),
    )


def _children(
    rng: np.random.Generator, training_set: TrainingSet, ranked: Population, size: int
) -> Population:
    """Offspring of `ranked`, which is sorted best first, by uniform crossover and mutation.

    Each child takes every domain from one of two tournament winners.
    """
    individuals, domains = ranked.shape.shape
    parents = rng.integers(individuals, size=(_TOURNAMENT, 2, size, 1)).min(axis=0)
    source = np.where(rng.random((size, domains)) < 0.5, *parents)
    shape, alpha, weight = ranked.of((source, np.arange(domains)))
    fresh, chance = (
        _random(rng, training_set, size),
        rng.random((4, size, domains)) * max(domains, 2),
    )
    weight *= np.exp(_WEIGHT_STEP * rng.standard_normal(weight.shape) * (chance[0] < 1.5))
    weight = np.where(chance[1] < 0.25, fresh.weight, weight)
    return Population(
        np.where(chance[2] < 0.75, fresh.shape, shape),
        np.where(chance[3] < 0.5, fresh.alpha, alpha),
        weight / weight.mean(axis=1, keepdims=True),
    )


def _pruned(
    executor: Executor, evaluators: list[PopulationEvaluator], best: Population
) -> Population:
    """Drop, the least useful first, the domains that do not clearly improve the mean rank.

    The objective rests on few hits, so a search always finds some weight for a domain of noise.
    """
    while len(in_use := np.flatnonzero(best.weight[0])) > 1:
        trials = best.of([0] * (len(in_use) + 1))
        trials.weight[np.arange(len(in_use)), in_use] = 0
        fitness = _negated_mean_ranks(executor, evaluators, trials)
        least = int(fitness[:-1].mean(axis=1).argmax())
        if simplest(fitness[[least, -1]], _STANDARD_ERRORS):
            break
        best = trials.of([least])
    return best


def _with_kernels(
    executor: Executor,
    training_set: TrainingSet,
    evaluators: list[PopulationEvaluator],
    best: Population,
) -> Population:
    """Give a kernel to each domain that uses acceptability alone, unless that is clearly worse.

    People mostly accept answers like their own, so acceptability can hide an effect of similarity.
    """
    alphas = (
        (0, 1)
        if training_set.options.acceptability is None
        else (training_set.options.acceptability,)
    )
    shape, alpha, scale = np.array(
        [*itertools.product(range(1, len(SHAPES)), alphas, _RESCALINGS)]
    ).T
    for domain in np.flatnonzero((best.shape[0] == 0) & (best.weight[0] > 0)):
        trials = best.of([0] * (len(shape) + 1))
        trials.shape[:-1, domain], trials.alpha[:-1, domain] = shape, alpha
        trials.weight[:-1, domain] *= scale
        fitness = _negated_mean_ranks(executor, evaluators, trials)
        rival = int(fitness[:-1].mean(axis=1).argmax())
        if not simplest(fitness[[rival, -1]], _STANDARD_ERRORS):
            best = trials.of([rival])
    return best


def _negated_mean_ranks(
    executor: Executor, evaluators: list[PopulationEvaluator], trials: Population
) -> NDArray[np.float64]:
    """[configuration, couple], over the couples of all evaluators. Higher is better."""
    return -np.hstack(
        [evaluator.results(executor, trials).mean_ranks() for evaluator in evaluators]
    )
