"""What `evaluate` returns, and its tables of metrics."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.learning.evaluation.metrics import Metric, Resampler, hit, holm, interval
from tigermatch.learning.evaluation.ranks import Standing

CHANCE = "chance"
MANY_TIES = 0.2  # the share of candidates level with a partner at which the median rank misleads
TABLES = (
    *("metrics", "comparisons", "matchings"),
    *("ablations", "contributions", "failures", "calibration"),
)
_COMPARED = ("hit@1", "hit@3", "hit@10", "mrr", "mean_rank", "median_rank", "mutual@3", "auc")
_SHARES = ("hit@", "mutual@", "auc")
_CURVE_POINTS = 40


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Tables of aggregates, which name nobody. An analysis that does not apply is empty."""

    metrics: pd.DataFrame  # model, metric, value, low, high; the model `chance` comes last
    comparisons: pd.DataFrame
    matchings: pd.DataFrame
    ablations: pd.DataFrame
    contributions: pd.DataFrame
    failures: pd.DataFrame
    calibration: pd.DataFrame
    curve: pd.DataFrame  # Hit@K, with a row for each K and a column for each model
    summary: dict[str, Any] = field(default_factory=dict)

    @property
    def table(self) -> pd.DataFrame:
        """The metrics' values, with a row for each model."""
        return self.metrics.pivot_table("value", "model", "metric", sort=False)

    def __repr__(self) -> str:
        shown = ["hit@1", "hit@3", "hit@10", "mrr", "median_rank", "mutual@3", "auc"]
        table = self.table.reindex(columns=shown).rename_axis(index=None, columns=None)
        return table.round(3).to_string()


def metric_tables(
    models: Mapping[str, dict[str, Metric]], chance: dict[str, Metric], resampler: Resampler
) -> dict[str, pd.DataFrame]:
    """`metrics` and `comparisons`."""
    rows, values, replicates = [], {}, {}
    for model, metrics in models.items():
        for name, metric in metrics.items():
            values[model, name], replicates[model, name] = (
                metric.value,
                resampler.replicates(metric),
            )
            ends = np.clip(interval(replicates[model, name]), *_range(name))
            rows.append((model, name, metric.value, *ends))
    used = {name for _, name in values}
    rows += [(CHANCE, name, *[metric.value] * 3) for name, metric in chance.items() if name in used]
    tests = [
        (
            *(one, other, name, values[one, name] - values[other, name]),
            *interval(replicates[one, name] - replicates[other, name]),
            resampler.p_value(models[one][name], models[other][name]),
        )
        for other, one in itertools.combinations(models, 2)
        for name in _COMPARED
    ]
    columns = ["model", "against", "metric", "difference", "low", "high", "p"]
    comparisons = pd.DataFrame(tests, columns=columns)
    by_metric = comparisons.groupby("metric")["p"]
    comparisons["p_holm"] = by_metric.transform(lambda p: holm(p.to_numpy()))
    table = pd.DataFrame(rows, columns=["model", "metric", "value", "low", "high"])
    return {"metrics": table, "comparisons": comparisons}


def _range(metric: str) -> tuple[float, float]:
    return (0, 1) if metric.startswith(_SHARES) else (-np.inf, np.inf)


def hit_curve(standings: Mapping[str, Standing], most: int) -> pd.DataFrame:
    tops = pd.Index(np.unique(np.geomspace(1, most, _CURVE_POINTS).round().astype(int)), name="k")
    hits = {name: [hit(s.above, s.level, k).mean() for k in tops] for name, s in standings.items()}
    return pd.DataFrame(hits, tops)
