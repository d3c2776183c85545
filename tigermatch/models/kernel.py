"""The distance-kernel model: each domain rewards likeness, difference or neither (Alam, 4.4)."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.answers import Answers
from tigermatch.kernels.bound_screen import Envelope
from tigermatch.kernels.elementary import HALF, ZERO, exp, log
from tigermatch.kernels.jit import inline
from tigermatch.models import envelopes
from tigermatch.models.bounded import BoundedScorer
from tigermatch.models.bounds import Bound, PamSettings, lower_bound
from tigermatch.models.questionnaire import PerDomain, Weighting, domain_groups
from tigermatch.models.similarity import distances_of
from tigermatch.settings import Settings, Weight

_Exponent = Annotated[float, Field(ge=0, le=100)]


class DomainKernel(Settings):
    mode: Literal["similarity", "complementarity", "mixed", "irrelevant"] = "similarity"
    sigma: float = Field(0.35, ge=1e-6, le=1e6)
    mu: float = Field(0.5, ge=0, le=1)  # the distance that complementarity rewards most
    alpha: _Exponent = 1.0  # of the mutual acceptability
    beta: _Exponent = 1.0  # of the kernel
    weight: Weight | None = None  # by default the domain's weight

    def curve(self) -> tuple[float, float, float]:
        """The centre and sharpness of its bell, and the sharpness of a second one at 0, if any."""
        similarity, complementarity = 1 / self.sigma**2, 0.5 / self.sigma**2
        return {
            "similarity": (0, similarity, 0),
            "complementarity": (self.mu, complementarity, 0),
            "mixed": (self.mu, complementarity, similarity),
            "irrelevant": (0, 0, 0),
        }[self.mode]


class KernelSettings(PerDomain, DomainKernel):
    table = "kernel"
    one = DomainKernel


@inline
def _mixed(used: Any, exponent: Any, sharpness: Any, distance: Any) -> Any:
    """The log of the mean of two kernels, safe where both underflow."""
    if used is None:
        return exponent
    other = -sharpness * distance * distance
    mean = max(exponent, other) + log(HALF + HALF * exp(-abs(exponent - other)))
    return mean if sharpness else exponent


@inline
def _power(used: Any, mutual: Any, alpha: Any) -> Any:
    if used is None:
        return mutual
    return exp(alpha * log(mutual)) if mutual > ZERO or alpha == ZERO else ZERO


class KernelFormula(NamedTuple):
    bound: Bound
    table: NDArray[np.float32]  # [group, constant]
    # None where no domain needs it. Numba then compiles the loop without that arithmetic.
    any_mixed: bool | None = None
    any_alpha: bool | None = None
    directional: bool = False

    def one_way(self, wp: Any, w: Any, variance: Any, ww: Any) -> Any:
        return lower_bound(self.bound, wp, w, variance, ww)

    def constants(self, group: int) -> Any:
        row = self.table[group]
        return row[0], row[1], row[2], row[3], row[4], row[5]

    def term(self, constants: Any, forward: Any, backward: Any, distance: Any) -> Any:
        weight, alpha, beta, centre, sharpness, mixed_sharpness = constants
        mutual = np.sqrt(forward * (forward if self.directional else backward))
        exponent = -sharpness * (distance - centre) * (distance - centre)
        exponent = _mixed(self.any_mixed, exponent, mixed_sharpness, distance)
        mutual = _power(self.any_alpha, mutual, alpha)
        return weight * mutual * exp(beta * exponent) if distance >= ZERO else ZERO

    def score(self, total: Any, largest: Any, overlap: int) -> Any:
        return total

    def envelope(self, questions: int) -> Envelope:
        rows = self.table.tolist()
        terms = [envelopes.Term(w, alpha, _highest, tuple(rest)) for w, alpha, *rest in rows]
        return envelopes.curved_sum(terms, questions)


def _highest(
    near: Any, far: Any, beta: float, centre: float, sharpness: float, mixed_sharpness: float
) -> NDArray[np.float64]:
    exponent = envelopes.bell(near, far, centre, sharpness)
    if mixed_sharpness:
        exponent = np.logaddexp(exponent, envelopes.bell(near, far, 0, mixed_sharpness)) - np.log(2)
    return np.exp(beta * exponent)


class Kernel(BoundedScorer):
    def __init__(
        self, answers: Answers, weighting: Weighting, pam: PamSettings, settings: KernelSettings
    ) -> None:
        kernels = settings.for_each_domain(answers)
        weights = settings.weights(answers, weighting)
        groups = domain_groups(answers, weights)
        tables = pam.tables(answers, weighting, (groups >= 0).astype(float), groups)
        table = [
            (w, k.alpha, k.beta, *k.curve()) for k, w in zip(kernels, weights, strict=True) if w
        ]
        needs = any(k.mode == "mixed" for k in kernels), any(k.alpha != 1 for k in kernels)
        formula = KernelFormula(
            pam.constants(), np.array(table, np.float32), needs[0] or None, needs[1] or None
        )
        super().__init__(answers, weighting, formula, tables, distances_of(answers, groups))
