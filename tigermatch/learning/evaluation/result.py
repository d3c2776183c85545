"""What `evaluate` returns, and its tables of metrics."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tigermatch.data.results import axes_or_new
from tigermatch.learning.evaluation.metrics import Metric, Resampler, hit, holm, interval
from tigermatch.learning.evaluation.ranks import Standing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHANCE = "chance"
MANY_TIES = 0.2  # If this share of candidates tie with a partner, the median rank misleads.
TABLES = (
    *("metrics", "comparisons", "matchings"),
    *("ablations", "contributions", "failures", "calibration"),
)
MODEL_COLOURS = (  # of the lines of the hit curve, in `plot` and in evaluation.html
    *("#e26e14", "#2f7fc1", "#3a9a5c", "#c4457b", "#8862c9"),
    *("#1fa3a3", "#b59a12", "#9a5b3c", "#d43d3d", "#5566dd"),
)
_COMPARED = ("hit@1", "hit@3", "hit@10", "mrr", "mean_rank", "median_rank", "mutual@3", "auc")
_SHARES = ("hit@", "mutual@", "auc")
_MAIN_METRICS = ("hit@1", "hit@3", "hit@10", "mrr", "median_rank", "mutual@3", "auc")
_CURVE_POINTS = 40


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How well each model finds known couples, as tables that name nobody.

    The table of an analysis that does not apply is empty.
    """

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

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw Hit@K against K, with a line for each model and a dashed one for chance.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that hold the lines.
        """
        ax, lines = axes_or_new(ax), []
        for (model, hits), colour in zip(self.curve.items(), itertools.cycle(MODEL_COLOURS)):
            colour, style = ("grey", "--") if model == CHANCE else (colour, "-")
            lines += ax.plot(hits.index, hits.to_numpy(), color=colour, linestyle=style)
        ax.set(xscale="log", xlabel="K", ylim=(0, 1.02))
        ax.set_ylabel("Hit@K: share with their partner in their top K")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        # A model's name may start with an underscore or hold dollar signs, which a legend reads.
        labels = ax.legend(lines, ["model"] * len(lines)).get_texts()
        for label, model in zip(labels, self.curve.columns, strict=True):
            label.set(text=model, parse_math=False)
        return ax

    def __repr__(self) -> str:
        return self._main_metrics().to_string()

    def _repr_html_(self) -> str:
        return self._main_metrics().to_html(escape=True, border=0)

    def _main_metrics(self) -> pd.DataFrame:
        table = self.table.reindex(columns=_MAIN_METRICS)
        return table.rename_axis(index=None, columns=None).round(3)


def metric_tables(
    models: Mapping[str, dict[str, Metric]], chance: dict[str, Metric], resampler: Resampler
) -> dict[str, pd.DataFrame]:
    """The tables `metrics`, with bootstrap intervals, and `comparisons`, with paired tests."""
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
    """Each model's Hit@K, at values of K from 1 to `most` that are even on a log scale."""
    tops = pd.Index(np.unique(np.geomspace(1, most, _CURVE_POINTS).round().astype(int)), name="k")
    hits = {name: [hit(s.above, s.level, k).mean() for k in tops] for name, s in standings.items()}
    return pd.DataFrame(hits, tops)
