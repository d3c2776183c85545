"""Bootstrap intervals over couples, and paired permutation tests."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tigermatch.evaluation.metrics import Metric

_VALUES_AT_A_TIME = 1 << 20
_ROUNDING = 1e-12


class Resampler:
    """Every model meets the same resamples, so their differences are paired."""

    def __init__(self, couples: int, resamples: int, seed: int) -> None:
        self._shape, self._seed = (resamples, couples), seed

    @cached_property
    def _picks(self) -> NDArray[np.int32]:
        rng = np.random.default_rng([self._seed, 2])
        return rng.integers(self._shape[1], size=self._shape, dtype=np.int32)

    @cached_property
    def _swaps(self) -> NDArray[np.bool_]:
        return np.random.default_rng([self._seed, 3]).integers(2, size=self._shape, dtype=bool)

    def replicates(self, metric: Metric) -> NDArray[np.float64]:
        return _in_parts(metric.of, self._picks)

    def p_value(self, one: Metric, other: Metric) -> float:
        """Two-sided, from swapping the two models' results couple by couple."""
        couples = self._shape[1]
        both = Metric(one.kind, np.concatenate([one.values, other.values]))
        change = one.values - other.values

        def differences(swaps: NDArray[np.bool_]) -> NDArray[np.float64]:
            if one.kind == "mean":
                return (change.sum() - 2 * np.einsum("sc,c->s", swaps, change)) / couples
            places = np.arange(couples)
            return both.of(places + couples * swaps) - both.of(places + couples * ~swaps)

        seen = abs(one.value - other.value)
        as_large = np.count_nonzero(abs(_in_parts(differences, self._swaps)) >= seen - _ROUNDING)
        return np.nan if np.isnan(seen) else (as_large + 1) / (self._shape[0] + 1)


def interval(replicates: NDArray[np.float64]) -> tuple[float, float]:
    """The 95% percentile interval."""
    low, high = np.quantile(replicates, [0.025, 0.975]).tolist()
    return low, high


def holm(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """P-values adjusted for there being several tests."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def _in_parts(statistic: Callable[..., NDArray[np.float64]], draws: NDArray) -> NDArray[np.float64]:
    parts = np.array_split(draws, min(len(draws), 1 + draws.size // _VALUES_AT_A_TIME))
    return np.concatenate([statistic(part) for part in parts])
