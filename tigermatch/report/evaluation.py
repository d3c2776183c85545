"""evaluation.html: one offline file of aggregates."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tigermatch.errors import InputError, quoted
from tigermatch.learning.evaluation.result import CHANCE, MANY_TIES, Evaluation
from tigermatch.report.page import template

_TITLES = {
    "hit@1": "Hit@1",
    "hit@3": "Hit@3",
    "hit@10": "Hit@10",
    "mutual@3": "Mutual@3",
    "mrr": "MRR",
    "median_rank": "Median rank",
    "mean_rank": "Mean rank",
    "auc": "AUC",
}
_COLOURS = (
    *("#e26e14", "#2f7fc1", "#3a9a5c", "#c4457b", "#8862c9"),
    *("#1fa3a3", "#b59a12", "#9a5b3c", "#d43d3d", "#5566dd"),
)


class Mark(NamedTuple):
    """A value with its interval. Places are percentages of the plot's width."""

    label: str
    text: str
    place: float
    low: float
    high: float


class Forest(NamedTuple):
    marks: list[Mark]
    reference: float  # the place of chance, or of no change


def evaluation_html(result: Evaluation) -> str:
    """The report on an evaluation, as one HTML page."""
    if not isinstance(result, Evaluation):
        raise InputError(f"{quoted(result)} is not an evaluation. Give what `evaluate` returns.")
    metrics = result.metrics.set_index(["model", "metric"]).sort_index()
    models = list(result.summary["models"])
    cells = {key: [shown(key[1], v) for v in row] for key, *row in metrics.itertuples()}
    forests = {}
    for name in ("median_rank", "auc", "hit@10"):
        rows = metrics.loc[[(model, name) for model in models]]
        texts = [cells[model, name][0] for model in models]
        chance = result.table[name].get(CHANCE, np.nan) if name in result.table else np.nan
        forests[_TITLES[name]] = _forest(models, texts, rows.to_numpy(), chance)
    tests = result.comparisons[result.comparisons["metric"] == "mean_rank"]
    ablations = result.ablations.query("metric == 'auc' and setting != 'none'")
    ablations = ablations.assign(label=ablations["setting"] + ": " + ablations["choice"])
    return template("evaluation.html").render(
        summary=result.summary,
        models=models,
        tying=[model for model in models if result.summary["models"][model]["tied"] >= MANY_TIES],
        titles=_TITLES,
        cells=cells,
        forests=forests,
        curve=_curve(result.curve),
        tests={(row.model, row.against): row for row in tests.itertuples()},
        matchings=result.matchings.to_dict("records"),
        ablations=_changes(ablations, "label", "change"),
        contributions=_changes(result.contributions, "domain", "difference"),
        failures=_errors(result.failures),
        calibration={
            model: rows.to_dict("records")
            for model, rows in result.calibration.groupby("model", sort=False)
        },
    )


def shown(metric: str, value: float) -> str:
    if np.isnan(value):
        return "none"
    if "@" in metric:
        return f"{value:.1%}" if value >= 0.001 or not value else f"{100 * value:.1g}%"
    if metric.endswith("rank"):
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
    return f"{value:.3f}"


def _forest(labels: list[str], texts: list[str], values: np.ndarray, reference: float) -> Forest:
    """From [row, (value, low, high)]."""
    values, reference = np.nan_to_num(values.astype(float)), float(np.nan_to_num(reference))
    least, most = min(values.min(), reference), max(values.max(), reference)

    def place(value: Any) -> Any:
        return np.round(3 + 94 * (value - least) / (most - least or 1), 1).tolist()

    rows = zip(labels, texts, place(values), strict=True)
    return Forest([Mark(label, text, *places) for label, text, places in rows], place(reference))


def _changes(table: pd.DataFrame, label: str, value: str) -> dict[Any, Forest]:
    return {
        model: _forest(
            rows[label].tolist(),
            [f"{change:+z.3f}" for change in rows[value]],
            rows[[value, "low", "high"]].to_numpy(),
            0,
        )
        for model, rows in table.groupby("model", sort=False)
    }


def _errors(failures: pd.DataFrame) -> list[dict[str, Any]]:
    """A row for each band, with every model's error."""
    bands = failures.groupby(["factor", "band", "people"], sort=False)["error"]
    names = ("factor", "band", "people")
    return [dict(zip(names, key, strict=True), errors=[*errors]) for key, errors in bands]


def _curve(curve: pd.DataFrame) -> dict[str, Any]:
    width = np.log10(max(curve.index[-1], 2))
    across = 100 * np.log10(curve.index.to_numpy()) / width
    lines = [
        (
            model,
            "var(--plain)" if model == CHANCE else _COLOURS[k % len(_COLOURS)],
            " ".join(f"{x:.1f},{100 - 100 * y:.1f}" for x, y in zip(across, hits, strict=True)),
        )
        for k, (model, hits) in enumerate(curve.items())
    ]
    ticks = [(round(100 * power / width, 1), f"{10**power:,}") for power in range(int(width) + 1)]
    return {"lines": lines, "ticks": ticks}
