"""A scorer made of a questionnaire model's tables and its per-pair formula."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.answers import Answers
from tigermatch.kernels.block_scores import score_block
from tigermatch.kernels.distances import Distances
from tigermatch.kernels.formulas import Model, Overlap, score_pairs
from tigermatch.kernels.moments import Tables
from tigermatch.models.scorer import Scorer


class TableScorer(Scorer):
    evidence = Answers
    precision: type[np.floating] = np.float32  # in which the formula works

    def __init__(
        self, formula: Any, tables: Tables, overlap: Overlap, distances: Distances | None = None
    ) -> None:
        self.model = Model(formula, tables, overlap, distances, self.precision)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return score_block(self.model, rows, cols)

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return score_pairs(self.model, a, b)[0]

    def answered(self) -> NDArray[np.int64]:
        """How many scored questions each person answered."""
        return np.bitwise_count(self.model.overlap.answered).sum(axis=0, dtype=np.int64)

    def ceilings(self) -> NDArray[np.float64]:
        return np.where(self.answered() >= self.model.overlap.least, np.inf, np.nan)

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
