"""The evolutionary search over configurations of the `kernel` model (Alam, 4.4.4)."""

import itertools

import numpy as np
from numpy.typing import NDArray

from tigermatch.learning.arena import SHAPES, Arena, Population
from tigermatch.learning.examples import IRRELEVANT_SHARE, Learned, Lesson, simplest
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import progress_bar

_MOST_CELLS = 1 << 24  # pairs × domains, of 12 bytes each
_FEWEST_RIVALS = 16  # couples
_ELITE, _TOURNAMENT = 0.1, 3
_WEIGHT_STEP = 0.4  # of a mutation, in logs
_CLEARLY = 2  # standard errors of the mean rank
_RESCALINGS = (0.5, 0.7, 1, 1.4, 2)


def learn_configuration(executor: Executor, lesson: Lesson) -> Learned:
    """Search on three quarters of the couples. The rest choose among each generation's best."""
    fitted, validation = lesson.split()
    arena, judge = _arena(lesson, fitted, fitted), _arena(lesson, validation, lesson.couples)
    champions = executor.checkpoint(lambda: _search(executor, lesson, arena))
    merits = judge.results(executor, champions).objective(lesson.options.top)
    best = _pruned(
        executor, [arena, judge], champions.of([len(merits) - 1 - merits[::-1].argmax()])
    )
    best = _shaped(executor, lesson, [arena, judge], best)
    shapes, alphas, weights = best.shape[0], best.alpha[0], best.weight[0].astype(float)
    slight = (weights < IRRELEVANT_SHARE * weights.sum()) | (weights == 0)
    shapes, weights = np.where(slight, 0, shapes), lesson.scaled(np.where(slight, 0.0, weights))
    domains = [
        {"weight": weight, **SHAPES[shape], "alpha": alpha}
        for shape, alpha, weight in zip(shapes, alphas.tolist(), weights.tolist(), strict=True)
    ]
    fit = {
        name: float(place.results(executor, best).objective(lesson.options.top)[0])
        for name, place in (("objective", arena), ("validation_objective", judge))
    }
    labels = np.where((shapes == 0) & ~slight, "acceptability", [d["mode"] for d in domains])
    modes = dict(zip(lesson.names, labels.tolist(), strict=True))
    return Learned(lesson.with_domains(domains), modes, fit)


def _arena(lesson: Lesson, couples: NDArray[np.int32], among: NDArray[np.int32]) -> Arena:
    """Partners rank against everyone `among` these couples, or as many as memory allows."""
    room = max(_MOST_CELLS // (4 * len(couples) * len(lesson.domains)), _FEWEST_RIVALS)
    if len(among) <= room:
        return Arena(lesson, lesson.complete(couples, among))
    return Arena(lesson, lesson.sampled(couples, among, 2 * room))


def _search(executor: Executor, lesson: Lesson, arena: Arena) -> Population:
    """The best configuration of each generation."""
    options, rng = lesson.options, np.random.default_rng([lesson.seed, 6])
    elite = max(1, round(_ELITE * options.population))
    population = _random(rng, lesson, options.population)
    merits, champions = np.empty(0), population.of(slice(0))
    with progress_bar("search", options.generations, executor.progress) as advance:
        for _ in range(options.generations):
            new = arena.results(executor, population.of(slice(len(merits), None)))
            merits = np.append(merits, new.objective(options.top))
            order = np.argsort(-merits, kind="stable")
            population, merits = population.of(order), merits[order[:elite]]
            champions = champions.plus(population.of([0]))
            children = _children(rng, lesson, population, options.population - elite)
            population = population.of(slice(elite)).plus(children)
            advance(1)
    return champions


def _random(rng: np.random.Generator, lesson: Lesson, size: int) -> Population:
    """Each mode is as likely as another, however many shapes it has."""
    genes, modes = (size, len(lesson.domains)), np.array([shape["mode"] for shape in SHAPES])
    odds = 1 / (modes == modes[:, None]).sum(axis=1)
    fixed = lesson.options.acceptability
    return Population(
        rng.choice(len(SHAPES), genes, p=odds / odds.sum()),
        rng.integers(2, size=genes) if fixed is None else np.full(genes, int(fixed)),
        rng.exponential(size=genes).astype(np.float32),
    )


def _children(
    rng: np.random.Generator, lesson: Lesson, ranked: Population, size: int
) -> Population:
    """Each takes every domain from one of two tournament winners, and then mutates."""
    people, domains = ranked.shape.shape
    parents = rng.integers(people, size=(_TOURNAMENT, 2, size, 1)).min(axis=0)
    source = np.where(rng.random((size, domains)) < 0.5, *parents)
    shape, alpha, weight = ranked.of((source, np.arange(domains)))
    fresh, chance = _random(rng, lesson, size), rng.random((4, size, domains)) * max(domains, 2)
    weight *= np.exp(_WEIGHT_STEP * rng.standard_normal(weight.shape) * (chance[0] < 1.5))
    weight = np.where(chance[1] < 0.25, fresh.weight, weight)
    return Population(
        np.where(chance[2] < 0.75, fresh.shape, shape),
        np.where(chance[3] < 0.5, fresh.alpha, alpha),
        weight / weight.mean(axis=1, keepdims=True),
    )


def _pruned(executor: Executor, arenas: list[Arena], best: Population) -> Population:
    """Drop, the least useful first, the domains that do not clearly improve the mean rank.

    J rests on few hits, so a search can always find some weight for a domain of pure noise.
    """
    while len(kept := np.flatnonzero(best.weight[0])) > 1:
        trials = best.of([0] * (len(kept) + 1))
        trials.weight[np.arange(len(kept)), kept] = 0
        merits = _merits(executor, arenas, trials)
        least = int(merits[:-1].mean(axis=1).argmax())
        if simplest(merits[[least, -1]], _CLEARLY):
            break
        best = trials.of([least])
    return best


def _shaped(
    executor: Executor, lesson: Lesson, arenas: list[Arena], best: Population
) -> Population:
    """Give a kernel to each domain that counts through acceptability alone, unless that is
    clearly worse. People mostly accept answers like their own, so likeness can hide there.
    """
    alphas = (0, 1) if lesson.options.acceptability is None else (lesson.options.acceptability,)
    shape, alpha, scale = np.array(
        [*itertools.product(range(1, len(SHAPES)), alphas, _RESCALINGS)]
    ).T
    for domain in np.flatnonzero((best.shape[0] == 0) & (best.weight[0] > 0)):
        trials = best.of([0] * (len(shape) + 1))
        trials.shape[:-1, domain], trials.alpha[:-1, domain] = shape, alpha
        trials.weight[:-1, domain] *= scale
        merits = _merits(executor, arenas, trials)
        rival = int(merits[:-1].mean(axis=1).argmax())
        if not simplest(merits[[rival, -1]], _CLEARLY):
            best = trials.of([rival])
    return best


def _merits(executor: Executor, arenas: list[Arena], trials: Population) -> NDArray[np.float64]:
    """[configuration, couple]: the mean rank, negated."""
    return -np.hstack([arena.results(executor, trials).mean_ranks() for arena in arenas])
