"""The baseline model: weighted hard acceptability (Alam, section 4.2)."""

import math
import operator
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import IS_MANDATORY, Answers
from tigermatch.kernels import screen
from tigermatch.kernels.order import Hits, Side
from tigermatch.kernels.sheet import Sheet, offsets, plan_steps, wide_questions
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
from tigermatch.sweep.scorer import Screen

_MARGIN = 0.01  # of a score: far above its rounding, so the screen drops nothing that could tie
_ZOOMS = (8, 4, 2)
_WASTE = 1e-3  # the share of pairs that a zoom may let through because of low thresholds
_LIGHT = 0.01  # the share of the whole weight that a zoomed screen may leave out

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
        accepted = answers.by_entry((s.accepted() for s in answers.stances), lambda _: True)
        self.missed, self.refused = (
            np.pad(~kept, (0, LANES)).view(np.uint8) for kept in (accepted, passes(answers))
        )
        self.counts = self.answered()

    def among(self, people: NDArray[np.int32]) -> Self:
        scorer = super().among(people)
        scorer.counts = scorer.answered()
        return scorer

    def least_penalties(self, answered: NDArray[np.integer]) -> NDArray[np.float64]:
        return self.settings.penalty / np.sqrt(np.maximum(answered, 1, dtype=float))

    def _ceiling_table(self) -> NDArray[np.float64]:
        table, indifferent = (
            super()._ceiling_table(),
            0 if self.settings.mean == "geometric" else 50,
        )
        best = np.array([[indifferent], [100]]) - self.least_penalties(np.arange(table.shape[1]))
        return np.minimum(np.maximum(best, 0), table)

    def screens(self, vetoes: bool) -> list[Screen]:
        return [_Zooming(self, vetoes), BaselineScreen(self, vetoes, 16)]


class BaselineScreen:
    """Lays out the baseline's tables for `kernels.screen`, which explains the zoom.

    Satisfaction is at most 1 less the share of a person's whole weight that is lost. Blanks only
    lower it from there, since they shrink the weight of which the loss is a share.

    Under a zoom the arithmetic mean bounds the geometric, so that losses simply add up. Each
    blank can then count as a loss too: the least by which it raises the pair's penalty.
    """

    def __init__(self, baseline: Baseline, vetoes: bool, bits: int, zoom: int = 1) -> None:
        self._sheet, weights = baseline.model.tables.sheet, baseline.model.tables.weights
        self._overlap = baseline.model.overlap
        self._unit, self._square = np.dtype(f"uint{bits}"), np.dtype(f"uint{2 * bits}")
        self._whole, self.zoom = np.iinfo(self._unit).max, zoom
        left_out = _light_and_wide(self._sheet, weights) & (zoom > 1)
        self._steps = plan_steps(self._sheet, np.where(left_out, -1, 0), bits // 8)
        self._geometric = baseline.settings.mean == "geometric" and zoom == 1
        self._answered, scored = baseline.counts, weights.any(axis=1)
        point = 2 * self._whole * zoom / 100  # the loss that lowers a score by 1
        rise = baseline.settings.penalty / (2 * scored.sum() ** 1.5)
        blank = 0 if zoom == 1 else min(int(rise * point), self._whole)
        counts = np.arange(scored.sum() + 1)  # of answers; one's own blanks must not count twice
        self._penalties = baseline.least_penalties(counts) - counts[::-1] * blank / point
        lost = baseline.missed, baseline.refused
        self._losses = screen.Losses(
            weights, IS_MANDATORY & vetoes, *lost, np.where(scored, blank, 0), zoom
        )

    def panel(self, people: NDArray[np.int32]) -> screen.LossPanel:
        people, entries = padded(people), -(-self._sheet.first_entry[-1] // LANES) * LANES
        losses = aligned((len(people) // LANES, entries, LANES), self._unit)
        picks, answered = offsets(self._sheet, people), self._overlap.answered_by(people)
        panel = screen.LossPanel(people, picks, answered, losses)
        scratch = (aligned((LANES, width), self._unit) for width in (entries + LANES, LANES))
        screen.fill(self._sheet, self._losses, panel, *scratch)
        return panel

    def survivors(
        self,
        rows: Side,
        cols: Side,
        row_panel: screen.LossPanel,
        col_panel: screen.LossPanel,
        both: bool,
        out: Hits,
    ) -> int:
        scratch = aligned((screen.SIDE // LANES + 1, screen.SIDE * LANES), self._unit)
        thresholds = self._thresholds(rows), self._thresholds(cols)
        shape = len(rows.people), len(cols.people)
        return screen.survivors(
            self._sheet,
            self._steps,
            row_panel,
            col_panel,
            *thresholds,
            *shape,
            both,
            self._geometric,
            self._overlap.least,
            scratch,
            out,
        )

    def allowance(self, side: Side) -> NDArray[np.float64]:
        """The greatest mean share lost that could reach each threshold."""
        penalties = self._penalties[self._answered[side.people]]
        return np.where(
            side.thresholds.score > 0, 1 - (side.thresholds.score + penalties - _MARGIN) / 100, 1
        )

    def _thresholds(self, side: Side) -> NDArray[Any]:
        """The square of the least mean kept that could reach each threshold."""
        kept = (1 - self.zoom * self.allowance(side)).clip(0, 2) * self._whole
        squares = np.ceil(kept**2).clip(int(self.zoom == 1), np.iinfo(self._square).max)
        return padded(squares.astype(self._square))


class _Zooming:
    """The 8-bit screen with the greatest zoom that a tile's thresholds allow."""

    def __init__(self, baseline: Baseline, vetoes: bool) -> None:
        self._plain = BaselineScreen(baseline, vetoes, 8)
        self._zoomed = [BaselineScreen(baseline, vetoes, 8, zoom) for zoom in _ZOOMS]

    def panel(self, people: NDArray[np.int32]) -> dict[int, screen.LossPanel]:
        """By zoom, filled as they are needed."""
        return {}

    def survivors(
        self, rows: Side, cols: Side, row_panel: Any, col_panel: Any, both: bool, out: Hits
    ) -> int:
        allowances = self._plain.allowance(rows), self._plain.allowance(cols)
        join = operator.mul if both else operator.add
        fitting = (
            zoomed
            for zoomed in self._zoomed
            if join(*(_waste(allowance, zoomed.zoom) for allowance in allowances)) <= _WASTE
        )
        chosen = next(fitting, self._plain)
        for side, panels in ((rows, row_panel), (cols, col_panel)):
            if chosen.zoom not in panels:
                panels[chosen.zoom] = chosen.panel(side.people)
        panels = row_panel[chosen.zoom], col_panel[chosen.zoom]
        return chosen.survivors(rows, cols, *panels, both, out)


def _light_and_wide(sheet: Sheet, weights: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The wide questions of little weight, which a screen can safely leave out.

    Each would cost it as much as a dozen other questions.
    """
    shares = weights.sum(axis=1) / weights.sum()
    light = wide_questions(sheet) & (shares <= _LIGHT)
    return light & (np.cumsum(shares * light) <= _LIGHT)


def _waste(allowance: NDArray[np.float64], zoom: int) -> float:
    """Roughly the share of pairs that pass just because a zoom understates large losses."""
    spare = (2 * allowance - 1 / zoom).clip(0, 1 / 3)  # for one direction, if the other is large
    return float(np.where(allowance * zoom < 1, (3 * spare) ** 2, 1).mean())
