"""Times allocation with capacities, side by side with its peers. It needs the `bench` extra.

    python jobs/allocation_speed.py [table] [population] [cohort] [--people N]

`table` starts from one DataFrame of scored pairs, and ends with the pairs by name.
"""

import argparse
import logging
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import heading, row, run, synthetic, timed

import tigermatch as tm

SEED = 2027
SIZES = [(900, 300, 3), (4500, 1500, 3), (2000, 2000, 1)]
SHAPES = ["uniform", "tastes", "popular"]


def scores_of(shape, rows, columns, rng):
    if shape == "uniform":
        return 100 * rng.random((rows, columns))
    if shape == "popular":  # all agree on who is best, so their best pairs tell little
        return 100 * np.outer(rng.random(rows), rng.random(columns)) + 2 * rng.random(
            (rows, columns)
        )
    tastes, traits = rng.normal(size=(rows, 8)), rng.normal(size=(columns, 8))
    return 50 + tastes @ traits.T + 2 * rng.normal(size=columns)


def table_of(scores):
    a, b = np.indices(scores.shape).reshape(2, -1)
    rows, columns = (
        pd.Index([f"{side}{k}" for k in range(n)])
        for side, n in zip("sp", scores.shape, strict=True)
    )
    return pd.DataFrame({"a": rows[a], "b": columns[b], "score": scores.ravel()})


def by_tigermatch(table, capacities):
    return tm.solve(table, capacities=capacities).pairs


def by_pot(table, capacities):
    import ot

    (a, rows), (b, columns) = pd.factorize(table["a"]), pd.factorize(table["b"])
    scores = table["score"].to_numpy()
    cost = np.empty((len(rows), len(columns)))
    cost[a, b] = scores.max() - scores
    room = np.array([capacities[name] for name in columns], float)
    i, j = np.nonzero(ot.emd(np.ones(len(rows)), room, cost, numItermax=10**9))
    return pd.DataFrame({"a": rows[i], "b": columns[j], "score": scores.max() - cost[i, j]})


def by_or_tools(table, capacities):
    from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

    (a, rows), (b, columns) = pd.factorize(table["a"]), pd.factorize(table["b"])
    flow, cost = SimpleMinCostFlow(), np.rint(-1e6 * table["score"].to_numpy()).astype(np.int64)
    arcs = flow.add_arcs_with_capacity_and_unit_cost(a, b + len(rows), np.ones(len(a), int), cost)
    supply = [1] * len(rows) + [-capacities[name] for name in columns]
    flow.set_nodes_supplies(np.arange(len(supply)), supply)
    flow.solve()
    return table[flow.flows(arcs) > 0]


def table(_):
    heading("Size", "Capacity", "Scores", "tigermatch", "POT", "OR-tools", "Ratio")
    for rows, columns, capacity in SIZES:
        for shape in SHAPES:
            pairs = table_of(scores_of(shape, rows, columns, np.random.default_rng(SEED)))
            capacities = dict.fromkeys(pairs["b"].unique(), capacity)
            solvers, times = (by_tigermatch, by_pot, by_or_tools), []
            for _ in range(16 if rows < 1000 else 4):  # in turns; the first only warms up
                took, found = zip(*(timed(one, pairs, capacities) for one in solvers), strict=True)
                np.testing.assert_allclose(
                    [f["score"].sum() for f in found], found[0]["score"].sum(), 1e-8
                )
                times.append(took)
            ours, *peers = map(statistics.median, zip(*times[1:], strict=True))
            seconds = (f"{one:.3f} s" for one in (ours, *peers))
            row(f"{rows:,} × {columns:,}", capacity, shape, *seconds, f"{min(peers) / ours:.1f}")


def population(_):
    heading("People", "Capacity", "Solver", "Seconds", "Result")
    for people, capacity in [(20, 2), (240, 3), (241, 3), (1000, 2), (1001, 3), (3000, 2)]:
        with tempfile.TemporaryDirectory() as name:
            folder = synthetic(Path(name), people, "typical", SEED)
            files = folder / "export.parquet", folder / "questions.json"
            cohort = tm.read_cohort(*files, {"capacity": capacity})
        for solver in ("max-weight", "place-everyone"):
            seconds, found = timed(tm.match, cohort, solver=solver, model="pam")
            if people > 20:
                row(f"{people:,}", capacity, solver, f"{seconds:.1f}", found.details["status"])


PROGRAMME = """
model = "{model}"
capacity = {{ Mentor = "capacity" }}
minimum = {{ Mentor = 2 }}

[[rule]]
kind = "sides"
attribute = "role"
sides = ["Mentor", "Mentee"]
"""


def cohort(people):
    """One in six is a mentor, who takes at least 2 and at most 3 to 9."""
    heading("Mentees", "Mentors", "Model", "Solver", "Seconds", "Peak memory", "Pairs", "Gap")
    with tempfile.TemporaryDirectory() as name:
        folder = synthetic(Path(name), people, "typical", SEED)
        export, mentor = pd.read_parquet(folder / "export.parquet"), np.arange(people) % 6 == 0
        export["role"] = np.where(mentor, "Mentor", "Mentee")
        export["capacity"] = np.random.default_rng(SEED).integers(3, 10, people)
        export.to_parquet(folder / "programme.parquet")
        for model in ("baseline", "pam"):
            (config := folder / "programme.toml").write_text(PROGRAMME.format(model=model))
            for solver in ("max-weight", "place-everyone"):
                found = run(
                    folder, "match", "--config", config, "--solver", solver, export="programme"
                )
                sizes = f"{(~mentor).sum():,}", f"{mentor.sum():,}"
                cost = f"{found['wall']:.0f}", f"{found['peak_memory_mb']:,.0f} MB"
                row(*sizes, model, solver, *cost, f"{found['pairs']:,}", f"{found['gap']:.3%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cohort, table, population)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--people", type=int, default=120_000, help="of the cohort")
    arguments = parser.parse_args()
    logging.getLogger("tigermatch").setLevel(logging.ERROR)
    # The cohort goes first, since a command reports at least the peak memory of this process.
    for name in sorted(arguments.parts or parts, key=list(parts).index):
        parts[name](arguments.people)
