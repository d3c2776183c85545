"""The soft-gated model: a gate blends likeness and difference in each domain (Alam, 4.4.3)."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.intake.answers import Answers
from tigermatch.kernels.elementary import HALF, ONE, ZERO, exp
from tigermatch.models.bounds import Bound, PamSettings, lower_bound
from tigermatch.models.per_domain import PerDomain
from tigermatch.models.questionnaire import Weighting, domain_groups, overlap_of
from tigermatch.models.similarity import distances_of
from tigermatch.models.table_scorer import BoundedScorer
from tigermatch.settings import Settings, Weight

_Logit = Annotated[float, Field(ge=-50, le=50)]


class DomainGate(Settings):
    weight: Weight | None = None  # by default the domain's weight
    a: _Logit = 0.0  # the gate on the complementarity kernel is sigmoid(a + b × distance)
    b: _Logit = 0.0
    mu: float = Field(0.5, ge=0, le=1)
    sigma: float = Field(0.35, ge=1e-6, le=1e6)
    acceptability: bool = True  # whether the mutual acceptability multiplies the kernel


class SoftGatedSettings(PerDomain, DomainGate):
    table = "soft_gated"
    one = DomainGate


class SoftGatedFormula(NamedTuple):
    bound: Bound
    table: NDArray[np.float32]  # [group, constant]
    directional: bool = False

    def one_way(self, wp: Any, w: Any, variance: Any, ww: Any) -> Any:
        return lower_bound(self.bound, wp, w, variance, ww)

    def constants(self, group: int) -> Any:
        row = self.table[group]
        return row[0], row[1], row[2], row[3], row[4], row[5]

    def term(self, constants: Any, forward: Any, backward: Any, distance: Any) -> Any:
        weight, a, b, mu, sharpness, acceptability = constants
        mutual = np.sqrt(forward * (forward if self.directional else backward))
        logit = a + b * distance
        # Each kernel takes its side of the gate into its exponent, which so stays at or below 0.
        apart = exp(min(logit, ZERO) - HALF * sharpness * (distance - mu) * (distance - mu))
        alike = exp(-max(logit, ZERO) - sharpness * distance * distance)
        kernel = (apart + alike) / (ONE + exp(-abs(logit)))
        return weight * (mutual if acceptability else ONE) * kernel if distance >= ZERO else ZERO

    def score(self, total: Any, largest: Any, overlap: int) -> Any:
        return total


class SoftGated(BoundedScorer):
    def __init__(
        self, answers: Answers, weighting: Weighting, pam: PamSettings, settings: SoftGatedSettings
    ) -> None:
        weights = settings.weights(answers, weighting)
        groups = domain_groups(answers, weights)
        tables = pam.tables(answers, weighting, (groups >= 0).astype(float), groups)
        table = [
            (weight, gate.a, gate.b, gate.mu, gate.sigma**-2, gate.acceptability)
            for gate, weight in zip(settings.for_each_domain(answers), weights, strict=True)
            if weight > 0
        ]
        formula = SoftGatedFormula(pam.constants(), np.array(table, np.float32))
        overlap = overlap_of(answers, tables.weights, weighting)
        super().__init__(formula, tables, overlap, distances_of(answers, groups))
