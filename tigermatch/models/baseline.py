"""The baseline model: weighted hard acceptability (Alam, section 4.2)."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.answers import IS_MANDATORY, Answers
from tigermatch.kernels import screen
from tigermatch.kernels.order import Hits, Side
from tigermatch.kernels.sheet import offsets, plan_steps
from tigermatch.kernels.vectors import LANES, aligned, padded
from tigermatch.models.questionnaire import (
    Importances,
    Weighting,
    overlap_of,
    tables_of,
)
from tigermatch.models.scorer import Screen
from tigermatch.models.table_scorer import TableScorer
from tigermatch.rules.vetoes import passes
from tigermatch.settings import Settings, Weight

_MARGIN = 0.01  # of a score: far above its rounding, so the screen drops nothing that could tie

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

    def __init__(self, answers: Answers, weighting: Weighting, settings: BaselineSettings) -> None:
        self.settings = settings
        scales = weighting.domain_weights(answers)[answers.domain_of]
        weights = weighting.weights(settings.importance, scales)
        super().__init__(
            BaselineFormula(settings.mean == "geometric", settings.penalty),
            tables_of(answers, (stances.accepted() for stances in answers.stances), weights, 2),
            overlap_of(answers, weights, weighting),
        )
        self.missed = ~answers.by_entry((s.accepted() for s in answers.stances), lambda _: True)
        self.refused = ~passes(answers)

    def least_penalties(self) -> NDArray[np.float64]:
        return self.settings.penalty / np.sqrt(np.maximum(self.answered(), 1))

    def ceilings(self) -> NDArray[np.float64]:
        indifferent = 0 if self.settings.mean == "geometric" else 50
        best = np.where(self.model.overlap.weighed.any(axis=0), 100, indifferent)
        return np.minimum(np.maximum(best - self.least_penalties(), 0), super().ceilings())

    def screens(self, vetoes: bool) -> list[Screen]:
        losses = screen.Losses(
            self.model.tables.weights, IS_MANDATORY & vetoes, self.missed, self.refused
        )
        return [BaselineScreen(self, losses, bits) for bits in (8, 16)]


class BaselineScreen:
    """Satisfaction is at most 1 less the share of a person's whole weight that is lost.

    Blanks only lower it from there, since they shrink the weight of which the loss is a share.
    """

    def __init__(self, baseline: Baseline, losses: screen.Losses, bits: int) -> None:
        self._sheet, self._losses = baseline.model.tables.sheet, losses
        self._unit, self._square = np.dtype(f"uint{bits}"), np.dtype(f"uint{2 * bits}")
        self._steps = plan_steps(self._sheet, np.zeros(len(losses.weights), np.int64), bits // 8)
        self._penalties = baseline.least_penalties()
        self._geometric = baseline.settings.mean == "geometric"

    def panel(self, people: NDArray[np.int32]) -> screen.Panel:
        people = padded(people)
        losses = aligned((len(people) // LANES, self._sheet.first_entry[-1], LANES), self._unit)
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
        scratch = aligned((screen.SIDE // LANES + 1, screen.SIDE * LANES), self._unit)
        bars = self._bars(rows), self._bars(cols)
        shape = len(rows.people), len(cols.people)
        return screen.survivors(
            self._sheet,
            self._steps,
            row_panel,
            col_panel,
            *bars,
            *shape,
            both,
            self._geometric,
            scratch,
            out,
        )

    def _bars(self, side: Side) -> NDArray[Any]:
        """The square of the least mean share kept that could clear each bar."""
        mean = (side.bars.score + self._penalties[side.people] - _MARGIN) / 100
        squares = (mean.clip(0, 2) * np.iinfo(self._unit).max) ** 2 * (side.bars.score > 0)
        return padded(np.ceil(squares).clip(1, np.iinfo(self._square).max).astype(self._square))
