"""How a score stands among those of all the pairs of a cohort."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.evidence import Evidence
from tigermatch.report.mail import reference_pairs
from tigermatch.report.wording import at_least
from tigermatch.sweep.pool import Pool

T = TypeVar("T")
_MADE: WeakKeyDictionary[Pool, dict[str, Any]] = WeakKeyDictionary()


def once_for(pool: Pool, name: str, make: Callable[[], T]) -> T:
    """What `make` gives, kept as long as the pool is, so that a second explanation is quick."""
    made = _MADE.setdefault(pool, {})
    if name not in made:
        made[name] = make()
    return made[name]


class Standing(NamedTuple):
    """The percentages of the cohort's pairs, eligible or not, that score lower and higher."""

    lower: float  # NaN for no score
    higher: float
    sampled: bool  # whether they are from a sample of pairs

    @property
    def percentile(self) -> float:
        return 100 - self.higher

    def in_words(self) -> str:
        """To follow `fit` or `fits`. Ties count for neither side."""
        if not self.lower and not self.higher:
            return f"as well as {'nearly ' * self.sampled}every other pair"
        if self.lower >= self.higher:
            return self._than("better", self.lower)
        return self._than("less well", self.higher)

    def _than(self, how: str, percentage: float) -> str:
        share = "a few" if percentage < 1 else "about " * self.sampled + at_least(percentage)
        return f"{how} than {share} of all possible pairs"


class Reference:
    """The scores of all pairs, or of a sample of them."""

    def __init__(self, scores: NDArray[np.floating], sampled: bool) -> None:
        self.scores, self.sampled = np.sort(scores[~np.isnan(scores)]), sampled

    @classmethod
    def of(cls, evidence: Evidence, pool: Pool) -> "Reference":
        def scored() -> Reference:
            pairs, sampled = reference_pairs(evidence, pool)
            return cls(pool.scorer.pairs(*pairs), sampled)

        return once_for(pool, "reference", scored)

    def standing(self, score: float) -> Standing:
        if np.isnan(score) or not (size := len(self.scores)):
            return Standing(np.nan, np.nan, self.sampled)
        value = self.scores.dtype.type(score)
        lower, no_higher = self.scores.searchsorted(value), self.scores.searchsorted(value, "right")
        return Standing(100 * int(lower) / size, 100 * (size - int(no_higher)) / size, self.sampled)
