"""Ranks partners under a whole population of `kernel` configurations in one pass."""

import itertools
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.evaluation.metrics import hit, rank
from tigermatch.kernels.elementary import ZERO, exp
from tigermatch.kernels.jit import hot
from tigermatch.learning.examples import Examples, Lesson
from tigermatch.models.kernel import DomainKernel
from tigermatch.runtime.executor import Executor

# The paper's grids. Its similarity kernel has no mu, so that grid changes nothing.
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


class Population(NamedTuple):
    shape: NDArray[np.int64]  # [configuration, domain]: a place in SHAPES
    alpha: NDArray[np.int64]  # 1 where the mutual acceptability multiplies the kernel, else 0
    weight: NDArray[np.float32]

    def of(self, which: Any) -> "Population":
        return Population(*(genes[which] for genes in self))

    def plus(self, other: "Population") -> "Population":
        both: Any = zip(self, other, strict=True)
        return Population(*map(np.vstack, both))


class Results(NamedTuple):
    above: NDArray[np.int32]  # [configuration, couple, partner]
    level: NDArray[np.int32]
    auc: NDArray[np.float64]  # [configuration]

    def objective(self, top: int) -> NDArray[np.float64]:
        """J = 3 Hit@1 + 2 Mutual@K + Hit@K + AUC / 2."""
        first, hits = (hit(self.above, self.level, k) for k in (1, top))
        mutual = hits[..., 0] * hits[..., 1]
        return (3 * first + hits).mean(axis=(1, 2)) + 2 * mutual.mean(axis=1) + self.auc / 2

    def mean_ranks(self) -> NDArray[np.float64]:
        """[configuration, couple]."""
        return rank(self.above, self.level).mean(axis=2)


class Arena:
    def __init__(self, lesson: Lesson, examples: Examples) -> None:
        self.start, self.tensors = examples.start, lesson.tensors(examples)
        shapes = [DomainKernel.model_validate(shape).curve()[:2] for shape in SHAPES]
        self._shapes = np.array(shapes, np.float32)

    def results(self, executor: Executor, population: Population) -> Results:
        domains, people = population.shape.shape[1], len(self.start) - 1
        codes = (np.arange(domains) * 2 + population.alpha) * len(SHAPES) + population.shape
        distinct, picks = np.unique(codes, return_inverse=True)
        terms = np.stack(np.unravel_index(distinct, (domains, 2, len(SHAPES))), axis=1)
        work = terms, picks.reshape(codes.shape), population.weight
        cuts = np.linspace(0, people, 2 + self.start[-1] // _PAIRS_A_TASK).astype(int).tolist()
        tasks = (partial(Arena._part, work=work, cut=cut) for cut in itertools.pairwise(cuts))
        above, level, scores = (
            np.concatenate(parts, axis=1)
            for parts in zip(*executor.in_order(self, tasks), strict=True)
        )
        drawn = np.arange(1, 1 + _SAMPLED) < np.diff(self.start)[:, None]
        true, sampled = np.sort(scores[:, ::2, 0]), scores[..., 1:].reshape(len(codes), -1)
        sampled = np.sort(sampled.compress(drawn.ravel(), axis=1))
        _beaten(true, sampled, beaten := np.empty(true.shape))
        auc = beaten.mean(axis=1)
        return Results(above.reshape(len(codes), -1, 2), level.reshape(len(codes), -1, 2), auc)

    def _part(self, work: tuple[NDArray, ...], cut: tuple[int, int]) -> tuple[NDArray, ...]:
        (terms, picks, weights), start = work, self.start[cut[0] : cut[1] + 1].copy()
        above, level = np.zeros((2, len(picks), len(start) - 1), np.int32)
        scores = np.zeros((*above.shape, 1 + _SAMPLED), np.float32)
        strips = np.empty((len(terms) + 1, _STRIP), np.float32)
        _compete(
            self.tensors, start, self._shapes, terms, picks, weights, strips, above, level, scores
        )
        return above, level - 1, scores


@hot
def _beaten(
    true: NDArray[np.float32], sampled: NDArray[np.float32], out: NDArray[np.float64]
) -> None:
    """`metrics.beaten` for each configuration, by one pass over its two sorted rows."""
    for c in range(len(out)):
        others, below, reached = sampled[c], 0, 0
        for k, score in enumerate(true[c]):
            while below < len(others) and others[below] < score:
                below += 1
            reached = max(reached, below)
            while reached < len(others) and others[reached] <= score:
                reached += 1
            out[c, k] = (below + reached) / (2 * len(others))


@hot
def _compete(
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
    """Each distinct term is worked out once a pair. A configuration is a weighted sum of some."""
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
