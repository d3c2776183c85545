"""The baseline model: weighted hard acceptability (Alam, section 4.2)."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import Answers
from tigermatch.models.baseline_screen import BaselineScreen, Screening
from tigermatch.models.questionnaire import (
    Importances,
    TableScorer,
    Weighting,
    overlap_of,
    tables_of,
)
from tigermatch.settings import Settings, Weight
from tigermatch.sweep.scorer import Screen

# The paper's ablation presets, by name.
VARIANTS = {
    f"{family}_c{penalty:.0f}_n{overlap}_{short}": ({"mean": mean, "penalty": penalty}, overlap)
    for family, short, mean in (("core", "geo", "geometric"), ("symm", "mean", "arithmetic"))
    for penalty in (60.0, 100.0, 140.0)
    for overlap in (15, 20, 25)
}


class BaselineSettings(Settings):
    mean: Literal["geometric", "arithmetic"] = "geometric"
    penalty: Weight = 100.0
    importance: Importances = (0.0, 1.0, 10.0, 50.0, 250.0)


class BaselineFormula(NamedTuple):
    geometric: bool
    penalty: float
    directional: bool = False

    def one_way(self, wp: Any, w: Any, variance: Any, ww: Any) -> Any:
        return np.float64(wp) / w if w > 0 else 0.0

    def constants(self, group: int) -> Any:
        return None

    def term(self, constants: Any, forward: Any, backward: Any, distance: Any) -> Any:
        mean = math.sqrt(forward * backward) if self.geometric else (forward + backward) / 2
        return forward if self.directional else mean

    def score(self, total: Any, largest: Any, overlap: int) -> Any:
        score = total if self.directional else 100 * total - self.penalty / math.sqrt(overlap)
        return score if score > 1e-9 else 0.0  # rounding must not lift a 0 above `min_score`


class Baseline(TableScorer):
    # Double precision, rounded once at the end, lets scores that are equal on paper tie here.
    precision = np.float64
    screen_applies_vetoes = True

    def __init__(self, answers: Answers, weighting: Weighting, settings: BaselineSettings) -> None:
        self.settings = settings
        scales = weighting.domain_weights(answers)[answers.domain_of]
        weights = weighting.weights(settings.importance, scales)
        accepted = (stances.accepted() for stances in answers.stances)
        super().__init__(
            BaselineFormula(settings.mean == "geometric", settings.penalty),
            tables_of(answers, accepted, weights, 2, shares=True),
            overlap_of(answers, weights, weighting),
        )
        self._screening = Screening.of(answers, weights)
        self.widest_screened = self._screening.widest

    def least_penalties(self, answered: NDArray[np.integer]) -> NDArray[np.float64]:
        return self.model.formula.penalty / np.sqrt(np.maximum(answered, 1, dtype=float))

    def _ceiling_table(self) -> NDArray[np.float64]:
        table = super()._ceiling_table()
        indifferent = 0 if self.settings.mean == "geometric" else 50
        penalties = self.least_penalties(np.arange(table.shape[1]))
        best = np.array([[indifferent], [100]]) - penalties
        return np.minimum(np.maximum(best, 0), table)

    def screen(self, vetoes: bool) -> Screen | None:
        scored = np.count_nonzero(self.model.tables.weights.any(axis=1))
        penalties = self.least_penalties(np.arange(scored + 1))
        return BaselineScreen(self.model, self._screening, penalties, vetoes)
