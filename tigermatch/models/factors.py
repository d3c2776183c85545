"""The model `factors`: a fusion of the two chances of a like."""

import copy
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.factors import Factors, Link
from tigermatch.kernels.dot_screen import LEAST_CHANCES, DotScreen
from tigermatch.kernels.fusion import FUSIONS, Fusion, fused_block, fused_pairs
from tigermatch.kernels.indices import positions
from tigermatch.kernels.jit import hot
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.mapped import gathered
from tigermatch.runtime.memory import must_fit
from tigermatch.runtime.progress import note
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.settings import Settings
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scored import NeedsSweep, ScoredPool
from tigermatch.sweep.scorer import Scorer, Screen
from tigermatch.sweep.tiles import scan_rows

FusionName = Literal[
    "product", "harmonic", "arithmetic", "geometric", "weighted", "uninorm", "inverse-rank"
]
_STEP = 0.02
_NOBODY = np.float32(-1)  # the chance at a rank past the last candidate
_PEOPLE_A_TASK = 1024
_PAIRS_AT_A_TIME = 1 << 22


class FactorSettings(Settings):
    fusion: FusionName = "product"
    link: Link | None = None  # by default that of the factors
    exact_ranks: int = Field(500, ge=1, le=100_000)  # for `inverse-rank`
    leave_out: Literal["answered", "passed", "nobody"] = "answered"
    sides: Literal["auto", "factors", "rules"] = "auto"


class Factored(Scorer, NeedsSweep):
    """With `inverse-rank` it is the product, until `finished` has swept for everyone's ranks."""

    evidence = Factors
    min_score: float | None = 0.0

    def __init__(self, factors: Factors, settings: FactorSettings) -> None:
        kind = FUSIONS.index("product" if settings.fusion == "inverse-rank" else settings.fusion)
        logistic = (settings.link or factors.link) == "logistic"
        self._fusion = Fusion(factors.taste, factors.appeal, factors.weight, logistic, kind)
        self._exact_ranks = settings.exact_ranks if settings.fusion == "inverse-rank" else None

    def finished(self, executor: Executor, stopwatch: Stopwatch, pool: Pool) -> ScoredPool:
        if self._exact_ranks is None:
            return ScoredPool(pool)
        with stopwatch.stage("ranks"):
            return with_rank_product(executor, pool, self._exact_ranks)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return fused_block(self._fusion, rows, cols)

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return fused_pairs(self._fusion, a, b)

    def ceilings(self) -> NDArray[np.float64]:
        return np.ones(len(self._fusion.taste))

    def screen(self, vetoes: bool) -> Screen | None:
        return DotScreen(self._fusion) if FUSIONS[self._fusion.kind] in LEAST_CHANCES else None

    def among(self, people: NDArray[np.int32]) -> Scorer:
        names = "taste", "appeal", "weight"
        return self._changed(**{n: gathered(getattr(self._fusion, n), people) for n in names})

    def directional(self) -> Scorer:
        return self._changed(kind=FUSIONS.index("one-way"))

    def chances(self) -> Scorer:
        return self._changed(kind=FUSIONS.index("arithmetic"))

    def chances_above(self, min_score: float) -> Scorer:
        """`chances` of the pairs that score above `min_score`, and NaN for others, in one pass."""
        return self._changed(mean_above=float(min_score))

    def _changed(self, **parts: Any) -> Scorer:
        scorer = copy.copy(self)
        scorer._fusion = self._fusion._replace(**parts)
        return scorer


# The inverse rank product (Mine, Kakuta and Ono, 2013), with no N × M matrix.
#
# One scan stores each person's chances at certain ranks, the *marks*: each of the first ranks, and
# then ranks 2% apart. The rank of any other chance is interpolated between those.


class RankProduct(Scorer):
    """1 / (b's rank for a × a's rank for b). Equal chances share the best of their ranks."""

    def __init__(self, factored: Scorer, marks: NDArray[np.int32], at: NDArray[np.float32]) -> None:
        self._factored, self._one_way = factored, factored.directional()
        self._marks, self._at = marks, at

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        own = self._ranks(rows, self._one_way.block(rows, cols))
        own *= self._ranks(cols, self._one_way.block(cols, rows)).T
        return np.reciprocal(own, out=own)

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.reciprocal(self.ranks(a, b) * self.ranks(b, a))

    def ranks(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        """Where each of `b` stands among the candidates of `a`."""
        return self._ranks(a, self._one_way.pairs(a, b).reshape(-1, 1)).ravel()

    def ceilings(self) -> NDArray[np.float64]:
        return self._factored.ceilings()

    def directional(self) -> Scorer:
        return self._one_way

    def chances(self) -> Scorer | None:
        return self._factored.chances()

    def among(self, people: NDArray[np.int32]) -> Scorer:
        return RankProduct(self._factored.among(people), self._marks, gathered(self._at, people))

    def _ranks(
        self, owners: NDArray[np.int32], chances: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        _look_up(self._marks, self._at, positions(owners), chances)
        return chances


def marked_ranks(people: int, exact: int) -> NDArray[np.int32]:
    """The ranks at which chances are stored. The last is past anyone's last candidate."""
    marks = list(range(1, min(exact + 1, people) + 1))
    while marks[-1] < people:
        marks.append(marks[-1] + max(1, int(_STEP * marks[-1])))
    return np.array(marks, np.int32)


def with_rank_product(executor: Executor, pool: Pool, exact: int) -> ScoredPool:
    """The pool under the inverse rank product. A rank counts those whom the rules allow."""
    marks = marked_ranks(len(pool), exact)
    mend = "Lower exact_ranks, or choose another fusion."
    must_fit(4 * len(pool) * len(marks), "Everyone's ranks", mend)
    order = np.argsort(pool.classes, kind="stable").astype(np.int32)
    parts = np.array_split(order, 1 + len(order) // _PEOPLE_A_TASK)
    at = np.empty((len(pool), len(marks)), np.float32)
    tasks = (partial(_chances_at, marks, part) for part in parts)
    # The rules that go by class choose a task's columns, so its scan needs only the others.
    rules = [rule for rule in pool.rules if rule.classes() is None]
    pools, most = (pool, Pool(pool.scorer.directional(), rules, pool.keys, None)), 0
    for part, (chances, longest) in zip(parts, executor.in_order(pools, tasks), strict=True):
        at[part], most = chances, max(most, longest)
    if most > exact:
        note(
            f"Ranks past {exact:,} are estimated, to within {_STEP:.0%}. For all to be exact, set "
            f"exact_ranks = {most} under [factors]."
        )
    ranked = pool.with_scorer(RankProduct(pool.scorer, marks, at), pool.min_score)
    return ScoredPool(ranked, ranks_exact=most <= exact)


def _chances_at(
    marks: NDArray[np.int32], people: NDArray[np.int32], pools: tuple[Pool, Pool]
) -> tuple[NDArray[np.float32], int]:
    """The chances as [person, mark], and the most candidates that any of these people has."""
    pool, one_way = pools
    at, most = np.full((len(people), len(marks)), _NOBODY), 0
    viable = pool.everyone()[pool.viable]
    for kind in np.unique(pool.classes[people]):
        members = np.flatnonzero(pool.classes[people] == kind)
        others = viable[pool.classes_meet(people[members[:1]], viable)[0]]
        if not len(others):
            continue
        pieces = min(len(members), 1 + len(members) * len(others) // _PAIRS_AT_A_TIME)
        for rows in np.array_split(members, pieces):
            chances = scan_rows(one_way, people[rows], others, width=len(others))
            chances[struck := np.isnan(chances)] = _NOBODY
            chances.sort(axis=1)
            reached = marks[marks <= len(others)]
            at[rows, : len(reached)] = chances[:, -reached]
            most = max(most, len(others) - int(np.count_nonzero(struck, axis=1).min()))
    return at, most


@hot
def _look_up(
    marks: NDArray[np.int32],
    at: NDArray[np.float32],
    owners: NDArray[np.int32],
    chances: NDArray[np.float32],
) -> None:
    """Replace each chance by its rank in the list of its row's owner."""
    for i in range(len(owners)):
        own, line = at[owners[i]], chances[i]
        for j in range(len(line)):
            chance, k, size = line[j], np.uint64(0), np.uint64(len(marks))
            while size > 1:  # to the first mark whose chance is no higher, with no branch
                half = size >> np.uint64(1)
                k += half * np.uint64(own[k + half - np.uint64(1)] > chance)
                size -= half
            before = k - np.uint64(k > 0)
            between = np.float32(marks[k] - marks[before] - 1)
            line[j] = marks[k]
            if between > 0:
                line[j] -= between * (chance - own[k]) / (own[before] - own[k])
