"""The soft-gated model: a gate blends likeness and difference in each domain (Alam, 4.4.3)."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.answers import Answers
from tigermatch.kernels.bound_screen import Envelope
from tigermatch.kernels.elementary import HALF, ONE, ZERO, exp
from tigermatch.models import envelopes
from tigermatch.models.bounded import BoundedScorer
from tigermatch.models.bounds import PamSettings
from tigermatch.models.kernel import KernelFormula
from tigermatch.models.questionnaire import PerDomain, Weighting, domain_groups
from tigermatch.models.similarity import distances_of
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


class SoftGatedFormula(KernelFormula):
    def term(self, constants: Any, forward: Any, backward: Any, distance: Any) -> Any:
        weight, a, b, mu, sharpness, acceptability = constants
        mutual = np.sqrt(forward * (forward if self.directional else backward))
        logit = a + b * distance
        # Each kernel takes its side of the gate into its exponent, which so stays at or below 0.
        apart = exp(min(logit, ZERO) - HALF * sharpness * (distance - mu) * (distance - mu))
        alike = exp(-max(logit, ZERO) - sharpness * distance * distance)
        kernel = (apart + alike) / (ONE + exp(-abs(logit)))
        return weight * (mutual if acceptability else ONE) * kernel if distance >= ZERO else ZERO

    def envelope(self, questions: int) -> Envelope:
        rows = self.table.tolist()
        terms = [envelopes.Term(w, power, _highest, tuple(rest)) for w, *rest, power in rows]
        return envelopes.curved_sum(terms, questions)


def _highest(
    near: Any, far: Any, a: float, b: float, mu: float, sharpness: float
) -> NDArray[np.float64]:
    logits = a + b * np.stack([near, far])
    apart = np.exp(envelopes.bell(near, far, mu, sharpness / 2)) / (1 + np.exp(-logits.max(axis=0)))
    return apart + np.exp(envelopes.bell(near, far, 0, sharpness)) / (
        1 + np.exp(logits.min(axis=0))
    )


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
        super().__init__(answers, weighting, formula, tables, distances_of(answers, groups))
