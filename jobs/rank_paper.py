"""Repeats the experiment of Guo and Uhlmann's table II on the tree, and draws their three figures.

    python jobs/rank_paper.py OUT [--most-people N] [--queries N]

Writes OUT/results.csv and OUT/figure-1.png to figure-3.png. As in the paper, the lists are uniform,
the queries are among them, and one core does the work.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from timing import timed

import tigermatch as tm
from tigermatch.synth.ranks import RanksRecipe

RADII = [0, *(np.arange(5, 18) / 100)]
PEOPLE = [5_000, 10_000, 30_000, 60_000, 100_000, 200_000, 400_000, 1_200_000, 1_900_000, 2_500_000]
ITEMS = [10, 15, 20, 30]


def measure(people: int, items: int, queries: int, seed: int) -> Iterator[dict]:
    """The means for one query, at each radius."""
    orders = RanksRecipe(people=people, items=items, seed=seed).orders()
    index, asked = tm.RankIndex(orders), orders[:queries]
    index.within(asked, 0, method="tree")  # loads the kernel
    for radius in RADII:
        seconds, found = timed(index.within, asked, radius, method="tree", threads=1)
        totals = {"found": len(found), "calls": found.attrs["distance_calls"], "ms": 1000 * seconds}
        means = {name: total / queries for name, total in totals.items()}
        yield {"items": items, "people": people, "radius": radius, **means}


def calls_by_size_and_radius(results: pd.DataFrame) -> Figure:
    figure = Figure((11, 9), layout="constrained")
    for k, (items, rows) in enumerate(results.groupby("items"), 1):
        grid = rows.pivot(index="radius", columns="people", values="calls")
        grid /= grid.columns
        axes = figure.add_subplot(2, 2, k, projection="3d")
        axes.plot_surface(*np.meshgrid(np.log10(grid.columns), grid.index), grid, cmap="viridis")
        axes.set(title=f"{items} items", xlabel="log10 N", ylabel="r", zlabel="distance calls ÷ N")
        axes.set_box_aspect(None, zoom=0.88)
    return figure


def time_by_lists_found(results: pd.DataFrame) -> Figure:
    figure, most = Figure((7, 5), layout="constrained"), results.people.max()
    axes = figure.subplots()
    for items, rows in results[results.people == most].groupby("items"):
        axes.loglog(rows.found, rows.ms, "o-", label=f"{items} items")
    axes.set(title=f"N = {most:,}, r from 0 to 0.17", xlabel="lists found", ylabel="ms a query")
    axes.legend()
    return figure


def time_by_size(results: pd.DataFrame) -> Figure:
    figure = Figure((7, 5), layout="constrained")
    axes = figure.subplots()
    for items, rows in results[results.radius == RADII[-1]].groupby("items"):
        axes.plot(rows.people, rows.ms, "o-", label=f"{items} items")
    axes.set(title=f"r = {RADII[-1]}", xlabel="N", ylabel="ms a query")
    axes.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--most-people", type=int, default=PEOPLE[-1])
    parser.add_argument("--queries", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    cases = [(people, items) for items in ITEMS for people in PEOPLE if people <= args.most_people]
    results = pd.DataFrame(row for case in cases for row in measure(*case, args.queries, args.seed))
    results.to_csv(args.out / "results.csv", index=False)
    for number, draw in enumerate((calls_by_size_and_radius, time_by_lists_found, time_by_size), 1):
        draw(results).savefig(args.out / f"figure-{number}.png", dpi=120)


if __name__ == "__main__":
    main()
