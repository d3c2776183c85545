"""Which pairs score above `min_score`, with as few exact scores as the model allows."""

import numpy as np

from tigermatch.kernels.bits import Sets, drop, pack
from tigermatch.kernels.passing import SIDE, KeptPanel, doubtful_pairs, fill_kept, require_overlap
from tigermatch.kernels.sheet import offsets, plan_steps, wide_questions
from tigermatch.kernels.vectors import LANES, aligned, padded
from tigermatch.models.baseline import Baseline
from tigermatch.models.questionnaire import TableScorer
from tigermatch.sweep.blocks import People
from tigermatch.sweep.scorer import Scorer

_WHOLE = 510  # a person's whole weight. Sums stop at half of it, which is ample to pass.
_MARGIN = 0.01  # of a score: far above its rounding
_LISTED_COST = 20  # scoring a listed pair costs about as much as this many in a block
_SCORED_SIDE = 2048  # people along the side of a block of exact scores, in whole words


class Passing:
    """One task's test of pairs against `min_score`. This one scores them all."""

    def __init__(self, scorer: Scorer, min_score: float) -> None:
        self.scorer, self.min_score = scorer, np.float32(min_score)

    def among(self, rows: People, cols: People, pairs: Sets) -> Sets:
        """Those of the `pairs`, a set of columns for each row, that pass."""
        tops, lefts = (
            np.split(side, range(_SCORED_SIDE, len(side), _SCORED_SIDE)) for side in (rows, cols)
        )
        return pairs & np.block([[self._scored(top, left) for left in lefts] for top in tops])

    def _scored(self, rows: People, cols: People) -> Sets:
        return pack(self.scorer.block(rows, cols)[: len(rows), : len(cols)] > self.min_score)


def passing(scorer: Scorer, min_score: float) -> Passing:
    """The quickest test for this scorer."""
    if isinstance(scorer, Baseline):  # which never scores below 0
        return (_ByOverlap if min_score < 0 else _ByBound)(scorer, min_score)
    if isinstance(scorer, TableScorer) and min_score == -np.inf:
        return _ByOverlap(scorer, min_score)
    return Passing(scorer, min_score)


class _ByOverlap(Passing):
    """Where no score is too low, a pair needs only enough questions in common."""

    scorer: TableScorer

    def among(self, rows: People, cols: People, pairs: Sets) -> Sets:
        down, across = (self.scorer.model.overlap.of(side) for side in (rows, padded(cols)))
        weighed = np.bitwise_or.reduce(down.weighed, axis=1, keepdims=True)
        spare, blanks = (
            np.bitwise_count(words).sum(axis=0, dtype=np.int64)
            for words in (down.weighed, weighed & ~across.answered)
        )
        most, pairs = blanks.reshape(-1, LANES).max(axis=1), pairs.copy()
        require_overlap(down, across, spare - down.least, most, np.empty(LANES, np.uint32), pairs)
        return pairs


class _ByBound(_ByOverlap):
    """Lays out the baseline's tables for `kernels.passing`, and scores the pairs left in doubt.

    Blanks only raise a satisfaction above the share kept, and so do the wide questions, which the
    bound leaves out. The geometric mean is the lower of the two means.
    """

    def __init__(self, scorer: Baseline, min_score: float) -> None:
        super().__init__(scorer, min_score)
        sheet, least = scorer.model.tables.sheet, scorer.model.overlap.least
        self._steps = plan_steps(sheet, np.where(wide_questions(sheet), -1, 0), 1)
        self._panels: dict[bytes, KeptPanel] = {}
        self._useful = len(self._steps) > 0 and least <= sheet.entry.shape[1]
        penalties = scorer.least_penalties(np.arange(sheet.entry.shape[1] + 1))
        means = (float(self.min_score) + _MARGIN + penalties).clip(max=100) / 100
        self._needed = np.ceil((_WHOLE * means) ** 2).clip(max=2**16 - 1).astype(np.uint16)

    def among(self, rows: People, cols: People, pairs: Sets) -> Sets:
        if self._useful:
            found = super().among(rows, cols, pairs)
            room = np.empty((2, len(rows) * len(cols) // _LISTED_COST + LANES), np.int32)
            scratch = aligned((SIDE // LANES + 1, (SIDE + 1) * LANES), np.uint8)
            panels = self._panel(rows), self._panel(cols)
            count = doubtful_pairs(self._steps, *panels, self._needed, found, scratch, room)
            self._useful = count >= 0  # other tiles will be like this one
        if not self._useful:
            return Passing.among(self, rows, cols, pairs)
        row, col = doubtful = room[:, :count]
        drop(found, *doubtful[:, ~(self.scorer.pairs(rows[row], cols[col]) > self.min_score)])
        return found

    def _panel(self, people: People) -> KeptPanel:
        if (key := people.tobytes()) not in self._panels:
            model, people = self.scorer.model, padded(people)
            sheet = model.tables.sheet
            kept = aligned((len(people) // LANES, sheet.first_entry[-1], LANES), np.uint8)
            shape = sheet.entry.shape[1], LANES
            scratch = np.empty(shape, np.uint8), np.empty(shape, np.int32)
            fill_kept(model.tables, people, _WHOLE, *scratch, kept)
            self._panels[key] = KeptPanel(offsets(sheet, people), kept, model.overlap.of(people))
        return self._panels[key]
