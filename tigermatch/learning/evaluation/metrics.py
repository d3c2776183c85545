"""The metrics of Alam's section 6.2, with bootstrap intervals and permutation tests.

`above` counts the candidates who outscore a person's partner, and `level` those who tie with the
partner. Each metric is its expected value if ties are broken at random.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.learning.auc import mann_whitney_wins
from tigermatch.learning.evaluation.ranks import Standing

TOPS = (1, 3, 5, 10)
_VALUES_AT_A_TIME = 1 << 20
_ROUNDING = 1e-12


class Metric(NamedTuple):
    """A statistic of what each couple contributes, so that couples can be resampled."""

    kind: Literal["mean", "median", "ratio"]
    values: NDArray[np.float64]  # [couple]; [couple, 2] for a median or a ratio

    def of(self, picks: NDArray[np.intp]) -> NDArray[np.float64]:
        """Its value on each resample. Each row of `picks` holds the couples of one."""
        if self.kind == "median":  # a vectorised sort is several times as quick as np.median
            both = self.values.astype(np.float32).take(picks, axis=0).reshape(len(picks), -1)
            both.sort()
            middle = picks.shape[1]
            return both[:, middle - 1 : middle + 1].mean(axis=1, dtype=float)
        values = self.values.take(picks, axis=0)
        if self.kind == "mean":
            return values.mean(axis=1)
        with np.errstate(all="ignore"):
            ratio = values[..., 0].sum(axis=1) / values[..., 1].sum(axis=1)
        return np.where(np.isfinite(ratio), ratio, np.nan)

    @property
    def value(self) -> float:
        return float(self.of(np.arange(len(self.values))[None])[0])


def rank(above: NDArray[Any], level: NDArray[Any]) -> NDArray[np.float64]:
    return above + 1 + level / 2


def hit(above: NDArray[Any], level: NDArray[Any], top: int) -> NDArray[np.float64]:
    return ((top - above) / (level + 1)).clip(0, 1)


def reciprocal_rank(above: NDArray[np.int64], level: NDArray[np.int64]) -> NDArray[np.float64]:
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, (above + level).max() + 2)))
    return (harmonic[above + level + 1] - harmonic[above]) / (level + 1)


def _share_outscored(scores: NDArray[Any], rivals: NDArray[Any]) -> NDArray[np.float64]:
    """For each score, in any order, the share of the `rivals` that it wins against."""
    order, wins = scores.argsort(), np.empty(len(scores))
    wins[order] = mann_whitney_wins(scores[order], np.sort(rivals))
    return wins / len(rivals)


def auc_parts(standing: Standing) -> NDArray[np.float64]:
    """[couple]: values whose mean is the Mann-Whitney AUC.

    Each holds the couple's influence through its own score and through its non-partners', as in
    DeLong's variance, so that resampling couples covers both.
    """
    present = ~np.isnan(standing.sampled)
    if not present.any():
        return np.full(len(present), np.nan)
    sampled = standing.sampled[present]
    own = _share_outscored(standing.score, sampled)
    theirs = 1 - _share_outscored(sampled, standing.score) - own.mean()
    return own + np.bincount(present.nonzero()[0], theirs, len(own)) * len(own) / len(sampled)


def _lift_parts(standing: Standing) -> NDArray[np.float64]:
    """[couple, 2]: its own score, and its mean score with non-partners; NaN if one is missing."""
    scored = np.isfinite(standing.sampled)
    count = scored.sum(axis=(1, 2))
    total = standing.sampled.sum(axis=(1, 2), where=scored, dtype=float)
    parts = np.stack([standing.score, total / count.clip(1)], axis=1)
    return np.where((np.isfinite(standing.score) & (count > 0))[:, None], parts, np.nan)


def joined(folds: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The folds' values in the order of the couples. Couple k is in fold k % len(folds)."""
    whole = np.empty((sum(map(len, folds)), *folds[0].shape[1:]), folds[0].dtype)
    for k, fold in enumerate(folds):
        whole[k :: len(folds)] = fold
    return whole


def metrics_of(folds: Sequence[Standing], signed: bool) -> dict[str, Metric]:
    """Every metric, over all folds. For `signed` scores the lift is a difference, not a ratio.

    Each fold may have its own model, so a score is compared only with those of its fold.
    """
    whole = Standing(*map(joined, zip(*folds, strict=True)))
    above, level = whole.above, whole.level
    hits = {top: hit(above, level, top) for top in TOPS}
    metrics = {f"hit@{top}": Metric("mean", hits[top].mean(axis=1)) for top in TOPS}
    metrics["mrr"] = Metric("mean", reciprocal_rank(above, level).mean(axis=1))
    metrics["mean_rank"] = Metric("mean", rank(above, level).mean(axis=1))
    metrics["median_rank"] = Metric("median", rank(above, level))
    metrics |= {f"mutual@{top}": Metric("mean", hits[top].prod(axis=1)) for top in TOPS}
    metrics["auc"] = Metric("mean", joined([auc_parts(fold) for fold in folds]))
    true, sampled = _lift_parts(whole).T
    name, parts = ("lift", [true, sampled])
    if signed:
        name, parts = "lift_difference", [true - sampled, ~np.isnan(true)]
    return metrics | {name: Metric("ratio", np.nan_to_num(np.stack(parts, axis=1)))}


# Bootstrap intervals over couples, and paired permutation tests.


class Resampler:
    """Gives every model the same resamples of couples, so that their differences are paired."""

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
        return _in_batches(metric.of, self._picks)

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
        as_large = np.count_nonzero(abs(_in_batches(differences, self._swaps)) >= seen - _ROUNDING)
        return np.nan if np.isnan(seen) else (as_large + 1) / (self._shape[0] + 1)


def interval(replicates: NDArray[np.float64]) -> tuple[float, float]:
    """The 95% percentile interval."""
    low, high = np.quantile(replicates, [0.025, 0.975]).tolist()
    return low, high


def holm(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """P-values adjusted for multiple tests, by Holm's method."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def _in_batches(
    statistic: Callable[..., NDArray[np.float64]], draws: NDArray
) -> NDArray[np.float64]:
    parts = np.array_split(draws, min(len(draws), 1 + draws.size // _VALUES_AT_A_TIME))
    return np.concatenate([statistic(part) for part in parts])
