"""The baseline model: weighted hard acceptability (Alam, section 4.2)."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.answers import IS_MANDATORY, Answers
from tigermatch.kernels import screen
from tigermatch.kernels.order import Hits, Side
from tigermatch.kernels.sheet import offsets, plan_steps
from tigermatch.kernels.vectors import LANES, aligned, padded
from tigermatch.models.questionnaire import (
    Importances,
    TableScorer,
    Weighting,
    overlap_of,
    tables_of,
)
from tigermatch.rules.vetoes import passes
from tigermatch.settings import Settings, Weight

# The paper's ablation presets, by name.
VARIANTS = {
    f"{family}_c{penalty}_n{overlap}_{short}": ({"mean": mean, "penalty": penalty}, overlap)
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

    def one_way(self, wp: float, w: float, variance: float, ww: float) -> float:
        return np.float64(wp) / w if w > 0 else 0.0

    def term(self, group: int, forward: float, backward: float) -> float:
        return math.sqrt(forward * backward) if self.geometric else (forward + backward) / 2

    def score(self, total: float, largest: float, overlap: int) -> float:
        score = 100 * total - self.penalty / math.sqrt(overlap)
        return score if score > 1e-9 else 0.0  # rounding must not lift a 0 above `min_score`


class Baseline(TableScorer):
    # Double precision, rounded once at the end, lets scores that are equal on paper tie here.
    precision = np.float64

    def __init__(self, answers: Answers, weighting: Weighting, settings: BaselineSettings) -> None:
        self.settings = settings
        scales = weighting.domain_weights(answers)[answers.domain_of]
        weights = weighting.weights(settings.importance, scales)
        super().__init__(
            BaselineFormula(settings.mean == "geometric", settings.penalty),
            tables_of(answers, (stances.accepted() for stances in answers.stances), weights, 2),
            overlap_of(answers, weights, weighting.least_overlap(answers)),
        )
        self.missed = ~answers.by_entry((s.accepted() for s in answers.stances), lambda _: True)
        self.refused = ~passes(answers)

    def least_penalties(self) -> NDArray[np.float64]:
        return self.settings.penalty / np.sqrt(np.maximum(self.answered(), 1))

    def ceilings(self) -> NDArray[np.float64]:
        indifferent = 0 if self.settings.mean == "geometric" else 50
        best = np.where(self.overlap.weighed.any(axis=0), 100, indifferent)
        return np.minimum(np.maximum(best - self.least_penalties(), 0), super().ceilings())

    def screen(self, vetoes: bool) -> "BaselineScreen":
        return BaselineScreen(self, vetoes)


class BaselineScreen:
    """Either mean of two satisfactions is at most 1 less the mean share of weight lost.

    Blanks only raise a loss, since they shrink the weight of which it is a share.
    """

    def __init__(self, model: Baseline, vetoes: bool) -> None:
        self._sheet = sheet = model.tables.sheet
        missed, refused = (lost * np.uint8(255) for lost in (model.missed, model.refused))
        self._losses = screen.Losses(model.tables.weights, IS_MANDATORY & vetoes, missed, refused)
        self._steps = plan_steps(sheet, np.zeros(len(model.tables.weights), np.int64), 1)
        self._penalties = model.least_penalties()

    def panel(self, people: NDArray[np.int32]) -> screen.Panel:
        people = padded(people)
        losses = aligned((len(people) // LANES, self._sheet.first_entry[-1], LANES), np.uint8)
        panel = screen.Panel(people, offsets(self._sheet, people), losses)
        screen.fill(self._sheet, self._losses, panel)
        return panel

    def survivors(
        self,
        rows: Side,
        cols: Side,
        row_panel: screen.Panel,
        col_panel: screen.Panel,
        both: bool,
        out: Hits,
    ) -> int:
        scratch = aligned((screen.SIDE // LANES + 1, screen.SIDE * LANES), np.uint8)
        budgets = self._budgets(rows), self._budgets(cols)
        shape = len(rows.people), len(cols.people)
        return screen.survivors(
            self._sheet, self._steps, row_panel, col_panel, *budgets, *shape, both, scratch, out
        )

    def _budgets(self, side: Side) -> NDArray[np.uint8]:
        """The most that a pair may lose, on average over its two directions, and clear each bar."""
        bars = side.bars.score
        spare = (100 - bars - self._penalties[side.people]) * (screen.ALL_LOST / 100)
        # Half a unit because the screen rounds its mean up, and a little for the score's rounding.
        budgets = np.where(bars > 0, spare + 0.55, screen.ALL_LOST)
        return padded(budgets.clip(0, screen.ALL_LOST).astype(np.uint8))
