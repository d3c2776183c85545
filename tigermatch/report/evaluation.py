"""Renders an `Evaluation` as evaluation.html: one offline page that names nobody."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tigermatch.errors import InputError, quoted
from tigermatch.learning.evaluation.result import CHANCE, MANY_TIES, MODEL_COLOURS, Evaluation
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


class Mark(NamedTuple):
    """A value with its interval. Places are percentages of the plot's width."""

    label: str
    text: str
    place: float
    low: float
    high: float


class Forest(NamedTuple):
    """A forest plot: a row for each estimate, and a vertical line to compare them with."""

    marks: list[Mark]
    reference: float  # the place of chance, or of no change


def evaluation_html(result: Evaluation) -> str:
    """Make the report on an evaluation. It holds aggregates, and no id.

    Parameters
    ----------
    result : Evaluation
        What `evaluate` returned.

    Returns
    -------
    str
        One HTML page that loads nothing, to be saved as UTF-8.

    Examples
    --------
    >>> import tigermatch as tm
    >>> result = tm.evaluate(*tm.make_cohort(200), "baseline", solvers="none", analyses=False)
    >>> "</html>" in tm.evaluation_html(result)
    True
    """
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
        ablations=_forests_by_model(ablations, "label", "change"),
        contributions=_forests_by_model(result.contributions, "domain", "difference"),
        failures=_errors_by_band(result.failures),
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
    """A forest plot of `values`, which is [row, (value, low, high)]."""
    values, reference = np.nan_to_num(values.astype(float)), float(np.nan_to_num(reference))
    least, most = min(values.min(), reference), max(values.max(), reference)

    def place(value: Any) -> Any:
        return np.round(3 + 94 * (value - least) / (most - least or 1), 1).tolist()

    rows = zip(labels, texts, place(values), strict=True)
    return Forest([Mark(label, text, *places) for label, text, places in rows], place(reference))


def _forests_by_model(table: pd.DataFrame, label: str, value: str) -> dict[Any, Forest]:
    return {
        model: _forest(
            rows[label].tolist(),
            [f"{change:+z.3f}" for change in rows[value]],
            rows[[value, "low", "high"]].to_numpy(),
            0,
        )
        for model, rows in table.groupby("model", sort=False)
    }


def _errors_by_band(failures: pd.DataFrame) -> list[dict[str, Any]]:
    """A row for each band of the failure analysis, with every model's error in it."""
    bands = failures.groupby(["factor", "band", "people"], sort=False)["error"]
    names = ("factor", "band", "people")
    return [dict(zip(names, key, strict=True), errors=[*errors]) for key, errors in bands]


def _curve(curve: pd.DataFrame) -> dict[str, Any]:
    """The hit curve as SVG points from 0 to 100, with K on a log scale."""
    width = np.log10(max(curve.index[-1], 2))
    across = 100 * np.log10(curve.index.to_numpy()) / width
    lines = [
        (
            model,
            "var(--plain)" if model == CHANCE else MODEL_COLOURS[k % len(MODEL_COLOURS)],
            " ".join(f"{x:.1f},{100 - 100 * y:.1f}" for x, y in zip(across, hits, strict=True)),
        )
        for k, (model, hits) in enumerate(curve.items())
    ]
    ticks = [(round(100 * power / width, 1), f"{10**power:,}") for power in range(int(width) + 1)]
    return {"lines": lines, "ticks": ticks}
