"""The scorer of a model that goes by lower confidence bounds, and its screen."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import IS_MANDATORY, Answers
from tigermatch.kernels.bits import pack, unpacked
from tigermatch.kernels.bound_screen import (
    STRIP,
    BoundPanel,
    QuestionGroups,
    SquareBuffers,
    survivors,
)
from tigermatch.kernels.bound_tables import NO_BOUND, WHOLE, Grading, LossTables, fill
from tigermatch.kernels.bundles import MOST_ENTRIES, Bundles
from tigermatch.kernels.distances import Distances
from tigermatch.kernels.formulas import Formula, Model, score_pairs
from tigermatch.kernels.moments import Tables
from tigermatch.kernels.order import Hits, Side
from tigermatch.kernels.sheet import wide_questions
from tigermatch.kernels.vectors import LANES, aligned, padded
from tigermatch.models import envelopes
from tigermatch.models.questionnaire import TableScorer, Weighting, overlap_of
from tigermatch.rules.vetoes import passes
from tigermatch.sweep.scorer import Screen

_FEWEST_PEOPLE = 2000  # with fewer, a screen would not repay its compilation
_USUAL_BEST = 0.8  # of the highest bound: nearly everyone's best candidate would reach this
_GROUP_COST, _WIDE_COST = 12, 8  # in look-ups of a narrow question


class BoundedScorer(TableScorer):
    """It has a screen if its formula has a method `envelope(questions in the largest group)`."""

    has_radius = True
    thinnest_screened = 256

    def __init__(
        self,
        answers: Answers,
        weighting: Weighting,
        formula: Formula,
        tables: Tables,
        distances: Distances | None = None,
    ) -> None:
        super().__init__(formula, tables, overlap_of(answers, tables.weights, weighting), distances)
        people, entries = len(tables.sheet.entry), tables.sheet.first_entry[-1]
        fits = people >= _FEWEST_PEOPLE and entries <= MOST_ENTRIES
        self._refused = ~passes(answers) if fits and hasattr(formula, "envelope") else None
        self._surest = float(tables.grades.max(initial=0))
        # A screen sees only the questions that have weight.
        self.screen_applies_vetoes = bool(tables.weights.any(axis=1).all())

    def of_means(self) -> Self:
        """The same model on mean acceptabilities, in place of their lower bounds."""
        return self.changed(bound=NO_BOUND)

    def radii(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        bounds, means = score_pairs(self.model, a, b, self.of_means().model.formula)
        return np.maximum(means - bounds, 0)

    def screen(self, vetoes: bool) -> Screen | None:
        if self._refused is None or self.model.formula.directional:
            return None
        return BoundScreen(self.model, self._refused, vetoes, self._surest)


class BoundScreen:
    """Lays out a model's tables for `kernels.bound_screen`. No acceptability is above `surest`."""

    def __init__(
        self, model: Model, refused: NDArray[np.bool_], vetoes: bool, surest: float
    ) -> None:
        self._model, tables, bound = model, model.tables, model.formula.bound
        members = np.zeros((tables.groups, len(tables.weights)), bool)
        for group, first, end in tables.steps:
            members[group, first:end] = tables.weights[first:end].any(axis=1)
        self._grading = Grading(
            tables.grades, tables.weights, members, bound, IS_MANDATORY & vetoes, refused
        )
        sizes, wide = members.sum(axis=1), members & wide_questions(tables.sheet)
        self._envelope = model.formula.envelope(int(sizes.max()))
        # A bound is highest where all answers are the surest and weigh the same.
        spread = math.sqrt(surest * (1 - surest)) if bound.from_variance else 1
        self._highest = (surest - bound.root * spread / np.sqrt(sizes.clip(1)[:, None])).clip(0)
        costs = _GROUP_COST + sizes + _WIDE_COST * wide.sum(axis=1)
        gains = envelopes.most_added(self._envelope, self._highest)[:, 0] / costs
        self._groups = QuestionGroups(
            np.argsort(-gains, kind="stable"),
            pack(members),
            Bundles.of(tables.sheet, members & ~wide),
            np.nonzero(wide)[1].copy(),
            np.cumsum([0, *wide.sum(axis=1)]),
            model.overlap.least,
        )

    def panel(self, people: NDArray[np.int32]) -> BoundPanel:
        model, people, members = self._model, padded(people), self._groups.members
        sheet = model.tables.sheet.among(people)
        bounds = LossTables.room(True, sheet, len(members), len(people))
        fill(sheet, self._grading, bounds)
        distances = LossTables.room(False, sheet, len(members), len(people) * bool(model.distances))
        if model.distances:
            by_jaccard = model.distances.wide[:, 0]
            self._fill_distances(model.distances.tables.among(people), by_jaccard, distances)
            # To the screen, `by_share` marks the wide questions that have no Jaccard distance.
            sheet = sheet._replace(by_share=~np.isin(np.arange(len(sheet.by_share)), by_jaccard))
        answered = model.overlap.answered_by(people)
        gaps = np.logical_or.reduce(members[:, None] & ~answered, axis=2)
        picks, to_come = self._groups.bundles.picks(sheet), self._to_come(bounds, gaps)
        return BoundPanel(sheet, picks, answered, pack(gaps).T.copy(), to_come, bounds, distances)

    def survivors(
        self,
        rows: Side,
        cols: Side,
        row_panel: BoundPanel,
        col_panel: BoundPanel,
        both: bool,
        out: Hits,
    ) -> int:
        squares = aligned((5, LANES, LANES), np.uint16)
        tables = aligned((1 + STRIP // LANES, 2, self._groups.bundles.starts[-1], LANES), np.uint16)
        buffers = SquareBuffers._make(
            [np.empty(LANES, np.uint64), *squares, tables[0, 0], tables[1:]]
        )
        sides = row_panel, col_panel, self._thresholds(rows), self._thresholds(cols)
        shape = len(rows.people), len(cols.people)
        return survivors(self._groups, self._envelope, *sides, *shape, both, buffers, out)

    def _thresholds(self, side: Side) -> NDArray[np.uint16]:
        return padded(envelopes.in_units(self._envelope, side.thresholds.score))

    def _to_come(self, bounds: LossTables, gaps: NDArray[np.bool_]) -> NDArray[np.uint16]:
        """[step, person]: their half of the most that the later groups can add to a pair.

        Someone's bound on another is at most that on their ideal partner. If the other left blanks
        it may be the highest of all, and the other's half makes up the difference.
        """
        best = bounds.totals[:, :, 2].swapaxes(0, 1).reshape(gaps.shape) / WHOLE
        ends = self._highest * [_USUAL_BEST, 1]
        own = envelopes.most_added(self._envelope, best.clip(ends[:, :1], ends[:, 1:]))
        halves = np.ceil((own + gaps * np.diff(envelopes.most_added(self._envelope, ends))) / 2)
        halves = halves[self._groups.order]
        return (halves.sum(axis=0) - halves.cumsum(axis=0)).astype(np.uint16, order="C")

    def _fill_distances(
        self, tables: Tables, by_jaccard: NDArray[np.int64], out: LossTables
    ) -> None:
        sheet, no_vetoes = tables.sheet, np.zeros_like(IS_MANDATORY)
        grading = self._grading._replace(
            grades=tables.grades, weights=tables.weights, bound=NO_BOUND, vetoes=no_vetoes
        )
        fill(sheet, grading, out)
        for q in np.intersect1d(self._groups.wide, by_jaccard):
            table = out.losses[:, sheet.first_entry[q] : sheet.first_entry[q + 1]]
            words = sheet.chosen[:, sheet.first_word[q] : sheet.first_word[q + 1]].copy()
            chosen = unpacked(words, table.shape[1] - 1)
            table[:, 1:] = chosen.reshape(len(table), LANES, -1).swapaxes(1, 2)
            table[:, 0] = table[:, 1:].sum(axis=1)
