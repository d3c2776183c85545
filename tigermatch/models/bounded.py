"""The scorer of a model that goes by lower confidence bounds, and its screen."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import IS_MANDATORY, Answers
from tigermatch.kernels import moments
from tigermatch.kernels.bits import pack, unpacked
from tigermatch.kernels.bound_screen import (
    CHORDS,
    FULL,
    SIDE,
    WHOLE,
    BoundPanel,
    LossTables,
    QuestionGroups,
    SquareBuffers,
    survivors,
)
from tigermatch.kernels.distances import Distances
from tigermatch.kernels.formulas import Formula, Model, score_pairs
from tigermatch.kernels.moments import Tables
from tigermatch.kernels.order import Hits, Side
from tigermatch.kernels.sheet import offsets, plan_steps, wide_questions
from tigermatch.kernels.vectors import LANES, aligned, padded
from tigermatch.models.bounds import NO_BOUND
from tigermatch.models.questionnaire import TableScorer, Weighting, overlap_of
from tigermatch.rules.vetoes import passes
from tigermatch.sweep.scorer import Screen

_FEWEST_PEOPLE = 2000  # with fewer, a screen would not repay its compilation
_MOST_ENTRIES = 2048  # with more, the panels of a block would take too much memory
_MARGIN = 1e-4  # of a threshold: far above the rounding of a score
_AT_A_TIME = 256  # people whose tables are worked out together, within the cache
# The chords of √v between these roots: their slopes, then their heights at 0 but for the first.
_ROOTS = np.array([0, 0.36, 0.52, 0.72, 1])
_SLOPES = 1 / (_ROOTS[:-1] + _ROOTS[1:])
_CHORDS = np.append(_SLOPES, (_SLOPES * _ROOTS[:-1] * _ROOTS[1:])[1:])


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
        fits = people >= _FEWEST_PEOPLE and entries <= _MOST_ENTRIES
        self._refused = ~passes(answers) if fits and hasattr(formula, "envelope") else None

    def of_means(self) -> Self:
        """The same model on mean acceptabilities, in place of their lower bounds."""
        return self.changed(bound=NO_BOUND)

    def radii(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        bounds, means = score_pairs(self.model, a, b, self.of_means().model.formula)
        return np.maximum(means - bounds, 0)

    def screens(self, vetoes: bool) -> list[Screen]:
        if self._refused is None or self.model.formula.directional:
            return []
        refused = self._refused if vetoes else None
        return [BoundScreen(self.model, refused, fine) for fine in (False, True)]


class BoundScreen:
    """Lays out a model's tables for `kernels.bound_screen`. A broken veto loses its whole group.

    A `fine` screen sums the variance too. The other has half as much to sum, since it takes a
    part of the radius off each answer.
    """

    def __init__(self, model: Model, refused: NDArray[np.bool_] | None, fine: bool) -> None:
        self._moments = 2 if fine else 1  # tables that are summed for a bound
        self._model, self._refused, tables = model, refused, model.tables
        sheet, self._group_of = tables.sheet, np.full(len(tables.weights), -1)
        for group, first, end in tables.steps:
            self._group_of[first:end] = np.where(tables.weights[first:end].any(axis=1), group, -1)
        self._members = self._group_of == np.arange(tables.groups)[:, None]
        widths = np.diff(sheet.first_entry)
        self._question_of = np.arange(len(widths)).repeat(widths)  # [entry]
        self._wide = np.flatnonzero(wide_questions(sheet)).tolist()
        steps = plan_steps(sheet, self._group_of, 2 * self._moments)
        first_step = steps[:, 0].searchsorted(np.arange(tables.groups + 1))
        self._groups = QuestionGroups(
            sheet, steps, first_step, pack(self._members), model.overlap.least
        )
        self._envelope = model.formula.envelope(int(self._members.sum(axis=1).max()))

    def panel(self, people: NDArray[np.int32]) -> BoundPanel:
        model, people = self._model, padded(people)
        bounds = LossTables(True, *self._room(len(people), self._moments))
        distances = LossTables(False, *self._room(len(people) if model.distances else 0, 1))
        for start in range(0, len(people), _AT_A_TIME):
            some = people[start : start + _AT_A_TIME]
            vectors = slice(start // LANES, (start + _AT_A_TIME) // LANES)
            self._fill_bounds(some, *(part[vectors] for part in bounds[1:]))
            if model.distances:
                room = (part[vectors] for part in distances[1:])
                self._fill_distances(model.distances.tables, some, *room)
        if self._refused is not None:
            self._add_vetoes(self._refused, people, bounds.losses)
        for q in self._wide:
            bounds.losses[:, :, self._entries(q)] ^= FULL
        answered = model.overlap.answered_by(people)
        gaps = np.logical_or.reduce(self._groups.members[:, None] & ~answered, axis=2)
        return BoundPanel(
            people, offsets(self._groups.sheet, people), answered, gaps, bounds, distances
        )

    def survivors(
        self,
        rows: Side,
        cols: Side,
        row_panel: BoundPanel,
        col_panel: BoundPanel,
        both: bool,
        out: Hits,
    ) -> int:
        strip = (SIDE + 3) * LANES  # an odd number of vectors, or strips would share cache sets
        ceilings = aligned((SIDE // LANES, strip), np.float32)
        forward = aligned(ceilings.shape, np.uint16)
        sums = aligned((1 + SIDE // LANES, 2, strip), np.uint16)
        buffers = SquareBuffers(forward, ceilings, ceilings.view(np.uint32), sums)
        sides = row_panel, col_panel, self._thresholds(rows), self._thresholds(cols)
        shape = len(rows.people), len(cols.people)
        return survivors(self._groups, self._envelope, *sides, *shape, both, buffers, out)

    def _thresholds(self, side: Side) -> NDArray[np.uint32]:
        """A little lowered, as the bits of a float. Every pair reaches one of 0 or less."""
        thresholds = side.thresholds.score
        if self._envelope.clip:  # its ceilings are odds, and the scores their logs
            thresholds = np.exp(thresholds.clip(max=80))
        return padded(
            np.where(thresholds > 0, thresholds * np.float32(1 - _MARGIN), 0).view(np.uint32)
        )

    def _entries(self, q: int) -> slice:
        return slice(*self._groups.sheet.first_entry[q : q + 2])

    def _room(self, people: int, tables: int) -> list[NDArray[np.uint16]]:
        shapes = (
            (tables, len(self._question_of)),
            (len(self._group_of),),
            (len(self._members), 1 + 2 * CHORDS),
        )
        return [aligned((people // LANES, *shape, LANES), np.uint16) for shape in shapes]

    def _sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """From [vector, question, lane] to [vector, group, lane]."""
        return self._members.astype(float) @ values

    def _by_entry(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """From [vector, question, lane] to [vector, entry, lane]."""
        return values.astype(np.float32).take(self._question_of, axis=1)

    def _fill_bounds(
        self, people: NDArray[np.int32], losses: Any, shares: Any, scales: Any
    ) -> None:
        tables, bound, groups = self._model.tables, self._model.formula.bound, self._group_of
        panel = moments.expand(tables, people)
        weights, kept, variance = panel.weights, panel.terms[:, 0], panel.terms[:, 1]
        for q in self._wide:
            w, entries = weights[:, q, None], self._entries(q)
            kept[:, entries] *= w
            variance[:, entries] = kept[:, entries] * (w - kept[:, entries])
        if not bound.from_variance:
            variance = self._by_entry(weights**2) * tables.answered[:, None]
        inverse, squares = _inverse(self._sums(weights)), self._sums(weights**2)
        if bound.linear:  # Σw² / Σw is at least this, as blanks only lower Σw
            kept -= self._by_entry(bound.linear * weights**2 * inverse[:, groups])
        if self._moments == 1:  # √Σx² ≥ Σux for any unit vector u, and nearly so if x lies along u
            along = weights * np.sqrt(_inverse(squares))[:, groups]
            kept -= np.sqrt(variance) * self._by_entry(bound.root * along)
        else:
            most = squares / (4 if bound.from_variance else 1)
            losses[:, 1] = variance * self._by_entry((FULL - 1) * _inverse(most)[:, groups])
            greatest = (WHOLE * bound.root * np.sqrt(most) * inverse)[:, :, None]
            scales[:, :, 2:] = (greatest * _CHORDS[:, None]).clip(max=FULL)
        unit = (WHOLE * inverse).astype(np.float32)[:, groups]
        shares[:] = np.ceil(weights * unit)
        kept = np.ceil(kept.clip(0) * self._by_entry(unit))
        losses[:, 0] = shares.take(self._question_of, axis=1) - kept.astype(np.uint16)
        scales[:, :, 0], scales[:, :, 1] = self._sums(shares), WHOLE - 1

    def _fill_distances(
        self, tables: Tables, people: NDArray[np.int32], losses: Any, shares: Any, scales: Any
    ) -> None:
        sheet, panel = tables.sheet, moments.expand(tables, people)
        counts = self._sums(panel.weights)
        unit = WHOLE // counts.clip(1)  # a whole number, so that blanks come off exactly
        shares[:] = panel.weights * unit[:, self._group_of]
        losses[:, 0] = panel.terms[:, 0] * self._by_entry(shares)
        losses[:, 0, sheet.first_entry[:-1]] = shares
        scales[:] = (counts * unit)[:, :, None]
        for q in self._wide:
            table = losses[:, 0, self._entries(q)]
            words = sheet.chosen[people, sheet.first_word[q] : sheet.first_word[q + 1]]
            chosen = unpacked(words, table.shape[1] - 1)
            table[:, 1:] = chosen.reshape(len(table), LANES, -1).swapaxes(1, 2)
            table[:, 0] = table[:, 1:].sum(axis=1)

    def _add_vetoes(
        self, refused: NDArray[np.bool_], people: NDArray[np.int32], losses: NDArray[np.uint16]
    ) -> None:
        sheet = self._groups.sheet
        places, questions = np.nonzero(IS_MANDATORY[sheet.level[people]])
        widths = np.diff(sheet.first_entry)[questions]
        entries = np.arange(widths.sum()) + (
            sheet.first_entry[questions + 1] - widths.cumsum()
        ).repeat(widths)
        broken = refused[sheet.stance[people[places], questions].repeat(widths) + entries]
        vector, lane = np.divmod(places.repeat(widths)[broken], LANES)
        losses[vector, 0, entries[broken], lane] = FULL


def _inverse(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 / values, and 0 for those that single precision may have lost."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-30)
