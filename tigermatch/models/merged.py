"""The merged model: rare agreement counts for more, and no domain dominates (Alam, 4.5)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.answers import Answers
from tigermatch.kernels.bound_screen import Envelope
from tigermatch.kernels.elementary import ZERO
from tigermatch.models import envelopes
from tigermatch.models.bounded import BoundedScorer
from tigermatch.models.bounds import Bound, PamSettings, lower_bound
from tigermatch.models.mutual_boost import with_mutual_boost
from tigermatch.models.questionnaire import Weighting, domain_groups
from tigermatch.models.similarity import cohort_similarity
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.settings import Settings
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scored import NeedsSweep, ScoredPool

_LEAST_SIMILARITY = 1e-6


class MergedSettings(Settings):
    prior_mean: float = Field(0.5, gt=0, lt=1)
    prior_strength: float = Field(20, gt=0, le=1e12)  # in pairs
    cap: float = Field(0.35, gt=0, le=1)
    mutual_boost: float = Field(1.03, ge=1, le=100)
    top_tiers: int = Field(2, ge=1, le=1000)

    def idf(self, answers: Answers) -> NDArray[np.float64]:
        """For each question, how rare it is for two people to answer alike."""
        total, pairs = np.array(
            [cohort_similarity(answers, q) for q in range(len(answers.questions))]
        ).T
        mean = (total + self.prior_strength * self.prior_mean) / (pairs + self.prior_strength)
        return -np.log(mean.clip(_LEAST_SIMILARITY, 1 - 1e-12))


class MergedFormula(NamedTuple):
    bound: Bound
    shares: NDArray[np.float32]  # [group]
    cap: np.float32
    directional: bool = False

    def one_way(self, wp: Any, w: Any, variance: Any, ww: Any) -> Any:
        return lower_bound(self.bound, wp, w, variance, ww)

    def constants(self, group: int) -> Any:
        return self.shares[group]

    def term(self, constants: Any, forward: Any, backward: Any, distance: Any) -> Any:
        return constants * np.sqrt(forward * (forward if self.directional else backward))

    def score(self, total: Any, largest: Any, overlap: int) -> Any:
        return total - max(largest - self.cap * total, ZERO)

    def envelope(self, questions: int) -> Envelope:
        return envelopes.capped_sum(self.shares, self.cap)


class Merged(BoundedScorer, NeedsSweep):
    """The score before the mutual boost, which `finished` adds."""

    def __init__(
        self, answers: Answers, weighting: Weighting, pam: PamSettings, settings: MergedSettings
    ) -> None:
        weights = weighting.domain_weights(answers)
        groups = domain_groups(answers, weights)
        tables = pam.tables(answers, weighting, settings.idf(answers) * (groups >= 0), groups)
        shares = (weights[weights > 0] / weights.sum()).astype(np.float32)
        cap = np.float32(max(settings.cap, 1 / len(shares)))
        formula = MergedFormula(pam.constants(), shares, cap)
        super().__init__(answers, weighting, formula, tables)
        self._boost = settings.mutual_boost, settings.top_tiers, weighting.tau

    def finished(self, executor: Executor, stopwatch: Stopwatch, pool: Pool) -> ScoredPool:
        factor, top_tiers, tau = self._boost
        if factor == 1:
            return ScoredPool(pool)
        with stopwatch.stage("tiers"):
            return with_mutual_boost(executor, pool, factor, top_tiers, tau)
