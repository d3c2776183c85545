"""The agreement that `explain` shows for any model: the baseline score without its penalty."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import Answers
from tigermatch.kernels.moments import Tables
from tigermatch.models.baseline import Baseline
from tigermatch.models.catalogue import ModelSettings
from tigermatch.report.mail import percentiles
from tigermatch.report.pairs import random_pairs
from tigermatch.sweep.pool import Pool


def regrouped(
    tables: Tables, groups: NDArray[np.int64], weights: NDArray[np.generic] | None = None
) -> Tables:
    """A model's tables, summed over other groups of questions and perhaps with other weights."""
    weights = tables.weights if weights is None else weights
    return Tables.of(
        tables.sheet, tables.grades, weights.astype(np.float32), groups, tables.moments
    )


class Agreement:
    def __init__(self, answers: Answers, settings: ModelSettings, pool: Pool) -> None:
        settings = settings.resolved()
        self._scorer = Baseline(answers, settings, settings.baseline).changed(penalty=0.0)
        others, self.sampled = random_pairs(pool)
        self._of_random_pairs = self.of(*others)

    def of(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        """NaN where two people have too few answers in common."""
        return self._scorer.pairs(a, b)

    def percentile(self, agreement: NDArray[np.float32]) -> NDArray[np.float64]:
        """The percentage of the cohort's pairs that agree no better."""
        return percentiles(self._of_random_pairs, agreement)
