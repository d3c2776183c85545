"""What all questionnaire models share: weights, domains and overlap."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from tigermatch.data import coverage
from tigermatch.data.answers import Answers
from tigermatch.data.questions import domain_key
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.kernels.bits import pack
from tigermatch.kernels.distances import Distances
from tigermatch.kernels.features import features_of
from tigermatch.kernels.formulas import Model, Overlap, score_block, score_pairs
from tigermatch.kernels.moments import Tables
from tigermatch.settings import Settings, Weight
from tigermatch.sweep.landmarks import HasFeatures
from tigermatch.sweep.pool import KnowsViable
from tigermatch.sweep.scorer import Scorer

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
    *,
    shares: bool = False,
) -> Tables:
    """From each question's grades, as [stance, option]. By default there is one group.

    With `shares`, a question with `coverage` is graded by the share of wants that are covered.
    """
    groups = np.zeros(len(weights), np.int64) if groups is None else groups
    by_share = np.array([shares and question.coverage for question in answers.questions])
    flat = answers.by_entry(
        coverage.grades(stances) if share else values.astype(np.float32)
        for values, stances, share in zip(grades, answers.stances, by_share, strict=True)
    )
    return Tables.of(answers.sheet._replace(by_share=by_share), flat, weights, groups, moments)


def domain_groups(answers: Answers, weights: NDArray[np.float64]) -> NDArray[np.int64]:
    """For each question, the place of its domain among those with weight; -1 if it has none."""
    return np.where(weights > 0, np.cumsum(weights > 0) - 1, -1)[answers.domain_of]


def overlap_of(answers: Answers, weights: NDArray[np.float32], weighting: Weighting) -> Overlap:
    scored = np.asarray(weights.any(axis=1))
    least = weighting.least_overlap(int(np.count_nonzero(scored)))
    answered, weighed = answers.answered_sets(), answers.sets_at((weights <= 0) & scored[:, None])
    answered &= pack(scored[None])
    np.invert(weighed, out=weighed)
    weighed &= answered
    return Overlap(np.ascontiguousarray(answered.T), np.ascontiguousarray(weighed.T), least)


# A model's settings for all domains, with overrides for some.


class PerDomain(Settings):
    table: ClassVar[str]  # its name in a config
    one: ClassVar[type[Settings]]  # the settings of one domain, among them a `weight`

    domains: dict[str, dict[str, Any]] = Field(default_factory=dict)

    def for_each_domain(self, answers: Answers) -> list[Any]:
        shared, name = self.model_dump(exclude={"domains"}), f"{self.table}.domains"
        own = by_domain(self.domains, answers, name)
        return [
            self.one.parse(shared | own.get(domain_key(domain), {}), f"[{name}] {domain}")
            for domain in answers.domains
        ]

    def weights(self, answers: Answers, weighting: Weighting) -> NDArray[np.float64]:
        both = zip(self.for_each_domain(answers), weighting.domain_weights(answers), strict=True)
        return np.array([usual if own.weight is None else own.weight for own, usual in both])


# A scorer made of a questionnaire model's tables and its per-pair formula.


class TableScorer(Scorer, KnowsViable, HasFeatures):
    evidence = Answers
    min_score: float | None = 0.0
    precision: type[np.floating] = np.float32  # in which the formula works

    def __init__(
        self, formula: Any, tables: Tables, overlap: Overlap, distances: Distances | None = None
    ) -> None:
        self.model = Model(formula, tables, overlap, distances, self.precision)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return score_block(self.model, rows, cols)

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return score_pairs(self.model, a, b)[0]

    def features(self, people: NDArray[np.int32]) -> NDArray[np.float32]:
        return features_of(self.model.tables, people)

    def answered(self) -> NDArray[np.uint16]:
        """How many scored questions each person answered."""
        return np.bitwise_count(self.model.overlap.answered).sum(axis=0, dtype=np.uint16)

    def ceilings(self) -> NDArray[np.float64]:
        return self._by_person(self._ceiling_table())

    def viable(self, min_score: float) -> NDArray[np.bool_]:
        return self._by_person(self._ceiling_table() > min_score)

    def _ceiling_table(self) -> NDArray[np.float64]:
        """[whether anything has weight for a person, how many scored questions they answered]."""
        counts = np.arange(len(self.model.tables.weights) + 1)
        return np.tile(np.where(counts >= self.model.overlap.least, np.inf, np.nan), (2, 1))

    def _by_person(self, table: NDArray[Any]) -> NDArray[Any]:
        weighs = self.model.overlap.weighed.any(axis=0)
        return table.ravel()[self.answered() + weighs * np.uint16(table.shape[1])]

    def directional(self) -> Self:
        return self.changed(directional=True)

    def among(self, people: NDArray[np.int32]) -> Self:
        scorer = copy.copy(self)
        scorer.model = self.model.among(people)
        return scorer

    def changed(self, **constants: Any) -> Self:
        """The same tables under other constants of the formula."""
        scorer = copy.copy(self)
        scorer.model = self.model._replace(formula=self.model.formula._replace(**constants))
        return scorer
