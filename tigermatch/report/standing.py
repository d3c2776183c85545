"""What people are shown where there is no questionnaire: where a score stands among others."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.evidence import Evidence
from tigermatch.intake.factors import Factors
from tigermatch.report.pairs import Ends, random_pairs
from tigermatch.sweep.pool import Pool


def two_sided(evidence: Evidence) -> bool:
    if not isinstance(evidence, Factors) or evidence.one_model:
        return False
    return set(np.unique(evidence.sides.side)) >= {1, 2}


def usual_pairs(evidence: Evidence, pool: Pool) -> tuple[Ends, bool]:
    """As `random_pairs`, but none within a side of factors, whose product means nothing."""
    (a, b), sampled = random_pairs(pool)
    if isinstance(evidence, Factors) and two_sided(evidence):
        across = evidence.sides.side[a] != evidence.sides.side[b]
        a, b = a[across], b[across]
    return (a, b), sampled


def percentiles(usual: NDArray[np.float32], values: NDArray[np.float32]) -> NDArray[np.float64]:
    """The percentage of the `usual` values that are no higher than each."""
    usual = np.sort(usual[~np.isnan(usual)])
    if not len(usual):
        return np.full(len(values), np.nan)
    no_better = np.searchsorted(usual, values, side="right")
    return np.where(np.isnan(values), np.nan, 100 * no_better / len(usual))


def score_percentiles(
    evidence: Evidence, pool: Pool, pairs: Ends
) -> tuple[NDArray[np.float64], bool]:
    """Each pair's percentile among the cohort's scores, and whether that is from a sample."""
    others, sampled = usual_pairs(evidence, pool)
    return percentiles(pool.scorer.pairs(*others), pool.scorer.pairs(*pairs)), sampled
