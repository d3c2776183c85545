"""The plot of `simulate`."""

from pathlib import Path

import numpy as np
import pandas as pd

_PANELS = {
    "expected_matches": ("Expected matches", "{:,.1f}"),
    "gini_repliers": ("Gini of the repliers' matches (lower is more even)", "{:.2f}"),
}


def plot_simulation(table: pd.DataFrame, path: Path) -> None:
    """A bar for each ranking and level of crowding."""
    from matplotlib.figure import Figure

    levels = list(table.groupby("crowding")) if "crowding" in table else [(None, table)]
    rankings, height = table["ranking"].unique(), 0.8 / len(levels)
    figure = Figure((10, min(2.5 + 1.2 * len(levels), 30)), 130, layout="constrained")
    for axes, (column, (title, digits)) in zip(
        figure.subplots(1, 2, sharey=True), _PANELS.items(), strict=True
    ):
        for k, (crowding, part) in enumerate(levels):
            places = np.arange(len(rankings)) - 0.4 + (k + 0.5) * height
            bars = axes.barh(places, part[column], height, label=f"crowding {crowding!s}")
            axes.bar_label(bars, fmt=digits, padding=3, fontsize=9)
        axes.set(title=title, yticks=range(len(rankings)), yticklabels=rankings, xmargin=0.12)
        axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    if "crowding" in table:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path)
