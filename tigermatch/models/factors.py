"""The model `factors`: a fusion of the two chances of a like."""

import copy
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.intake.factors import Factors, Link
from tigermatch.kernels.dot_screen import LEAST_CHANCES, DotScreen
from tigermatch.kernels.fusion import FUSIONS, Fusion, fused_block, fused_pairs
from tigermatch.market.rank_product import with_rank_product
from tigermatch.models.scorer import Scorer, Screen
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.runtime.windows import gathered
from tigermatch.settings import Settings
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scored import NeedsSweep, ScoredPool

FusionName = Literal[
    "product", "harmonic", "arithmetic", "geometric", "weighted", "uninorm", "inverse-rank"
]


class FactorSettings(Settings):
    fusion: FusionName = "product"
    link: Link | None = None  # by default that of the factors
    exact_ranks: int = Field(500, ge=1, le=100_000)  # for `inverse-rank`
    leave_out: Literal["answered", "passed", "nobody"] = "answered"
    sides: Literal["auto", "factors", "rules"] = "auto"


class Factored(Scorer, NeedsSweep):
    """With `inverse-rank` it is the product, until `finished` has swept for everyone's ranks."""

    evidence = Factors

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

    def screens(self, vetoes: bool) -> list[Screen]:
        return [DotScreen(self._fusion)] if FUSIONS[self._fusion.kind] in LEAST_CHANCES else []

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
