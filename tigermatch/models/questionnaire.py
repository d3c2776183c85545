"""What all questionnaire models share: weights, domains and overlap."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.intake.answers import Answers
from tigermatch.intake.questions import domain_key
from tigermatch.kernels.bits import pack
from tigermatch.kernels.formulas import Overlap
from tigermatch.kernels.moments import Tables
from tigermatch.settings import Settings, Weight

_PAPER_DOMAINS = {
    "values": 5.0,
    "communication": 3.0,
    "lifestyle": 3.0,
    "social": 0.5,
    "personality": 0.5,
    "friendship": 0.5,
}
_USUAL_OVERLAP = 20


def _irrelevant_is_zero(weights: tuple[float, ...]) -> tuple[float, ...]:
    if weights[0]:  # a blank has the level of Irrelevant
        raise ValueError("the first weight, that of Irrelevant, must be 0.")
    return weights


Importances = Annotated[
    tuple[Weight, Weight, Weight, Weight, Weight], AfterValidator(_irrelevant_is_zero)
]


class Weighting(Settings):
    """The settings that every questionnaire model reads."""

    domains: dict[str, Weight] = Field(default_factory=dict)
    other_domains: Weight = 1.0
    tau: float = Field(0.05, ge=0, le=1e6)  # the width of a tier, in radii
    priority_boost: Weight = 1.5
    min_overlap: int | None = Field(None, ge=1, le=10**6)

    def domain_weights(self, answers: Answers) -> NDArray[np.float64]:
        weights = _PAPER_DOMAINS | by_domain(self.domains, answers, "domains")
        return np.array([weights.get(domain_key(d), self.other_domains) for d in answers.domains])

    def least_overlap(self, scored_questions: int) -> int:
        return self.min_overlap or min(_USUAL_OVERLAP, math.ceil(scored_questions / 2))

    def weights(
        self, importances: Sequence[float], scales: NDArray[Any], boost: bool = True
    ) -> NDArray[np.float32]:
        """[question, level], from each importance's weight and a factor for each question."""
        levels = np.outer([1, self.priority_boost if boost else 1], importances).ravel()
        weights = np.outer(scales, levels).astype(np.float32)
        if not weights.any():
            raise InputError(
                "Every question weighs 0. Give a domain and an importance some weight."
            )
        return weights


def by_domain(values: dict[str, Any], answers: Answers, setting: str) -> dict[str, Any]:
    """A setting's values by the keys of their domains, which must exist."""
    known = set(map(domain_key, answers.domains))
    for name in values:
        if domain_key(name) not in known:
            hint = suggestion(name, answers.domains)
            raise InputError(f"[{setting}]: no question has the domain {quoted(name)}. {hint}")
    return {domain_key(name): value for name, value in values.items()}


def tables_of(
    answers: Answers,
    grades: Iterable[NDArray[Any]],
    weights: NDArray[np.float32],
    moments: int,
    groups: NDArray[np.int64] | None = None,
) -> Tables:
    """From a [stance, option] array of grades a question. By default all are one group."""
    groups = np.zeros(len(weights), np.int64) if groups is None else groups
    flat = answers.by_entry(values.astype(np.float32) for values in grades)
    return Tables.of(answers.sheet, flat, weights, groups, moments)


def domain_groups(answers: Answers, weights: NDArray[np.float64]) -> NDArray[np.int64]:
    """For each question, the place of its domain among those with weight; -1 if it has none."""
    return np.where(weights > 0, np.cumsum(weights > 0) - 1, -1)[answers.domain_of]


def overlap_of(answers: Answers, weights: NDArray[np.float32], weighting: Weighting) -> Overlap:
    scored = weights.any(axis=1)
    least = weighting.least_overlap(int(np.count_nonzero(scored)))
    weighed = np.stack([(w > 0).take(answers.sheet.level[:, q]) for q, w in enumerate(weights)], 1)
    answered = answers.answered() & scored
    return Overlap(pack(answered).T.copy(), pack(weighed & answered).T.copy(), least)
