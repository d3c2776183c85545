"""What all questionnaire models share: weights, overlap and the table kernel."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.intake.answers import Answers
from tigermatch.intake.questions import domain_key
from tigermatch.kernels.bits import pack
from tigermatch.kernels.formulas import Formula, Overlap, score_block, score_pairs
from tigermatch.kernels.moments import Tables
from tigermatch.kernels.sheet import plan_steps
from tigermatch.models.scorer import Screen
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

Importances = tuple[Weight, Weight, Weight, Weight, Weight]


class Weighting(Settings):
    """The settings that every questionnaire model reads."""

    domains: dict[str, Weight] = Field(default_factory=dict)
    other_domains: Weight = 1.0
    priority_boost: Weight = 1.5
    min_overlap: int | None = Field(None, ge=1, le=10**6)

    def domain_weights(self, answers: Answers) -> NDArray[np.float64]:
        weights = _PAPER_DOMAINS | by_domain(self.domains, answers, "domains")
        return np.array([weights.get(domain_key(d), self.other_domains) for d in answers.domains])

    def weights(self, importances: Sequence[float], scales: NDArray[Any]) -> NDArray[np.float32]:
        """[question, level], from each importance's weight and a factor for each question."""
        levels = np.outer([1, self.priority_boost], importances).ravel()
        return np.outer(scales, levels).astype(np.float32)

    def least_overlap(self, answers: Answers) -> int:
        scored = np.count_nonzero(self.domain_weights(answers)[answers.domain_of])
        if not scored:
            raise InputError("Every question's domain weighs 0. Give one a weight under [domains].")
        return self.min_overlap or min(_USUAL_OVERLAP, math.ceil(scored / 2))


def by_domain(values: dict[str, Any], answers: Answers, setting: str) -> dict[str, Any]:
    """A setting's values by the keys of their domains, which must exist."""
    known = {*map(domain_key, answers.domains), *_PAPER_DOMAINS}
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
    steps = plan_steps(answers.sheet, groups, flat.itemsize)
    answered = np.ones(answers.sheet.first_entry[-1], np.float32)
    answered[answers.sheet.first_entry[:-1]] = 0
    return Tables(answers.sheet, flat, weights, answered, steps, int(groups.max()) + 1, moments)


def overlap_of(answers: Answers, weights: NDArray[np.float32], least: int) -> Overlap:
    weighed = np.stack([(w > 0).take(answers.sheet.level[:, q]) for q, w in enumerate(weights)], 1)
    answered = answers.answered() & weights.any(axis=1)
    return Overlap(pack(answered).T.copy(), pack(weighed & answered).T.copy(), least)


class TableScorer:
    """A scorer made of a model's tables and its per-pair formula."""

    min_score: float | None = 0.0  # unless the settings give one
    precision: type[np.floating] = np.float32  # in which the formula works

    def __init__(self, formula: Formula, tables: Tables, overlap: Overlap) -> None:
        self.formula, self.tables, self.overlap = formula, tables, overlap

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return score_block(self.formula, self.tables, self.overlap, self.precision, rows, cols)

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return score_pairs(self.formula, self.tables, self.overlap, self.precision, a, b)

    def answered(self) -> NDArray[np.int64]:
        """How many scored questions each person answered."""
        return np.bitwise_count(self.overlap.answered).sum(axis=0, dtype=np.int64)

    def ceilings(self) -> NDArray[np.float64]:
        return np.where(self.answered() >= self.overlap.least, np.inf, np.nan)

    def screens(self, vetoes: bool) -> list[Screen]:
        return []
