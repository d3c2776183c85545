"""The equilibrium beside IPFP in NumPy and POT, and its approximation for a million a side.

    python jobs/equilibrium_speed.py [logistic] [linear] [pot] [million]

`logistic` and `linear` are 20,000 × 15,000 with 64 factors a direction, under each link.
With no names it runs those two. It unsets OPENBLAS_CORETYPE, so that NumPy has its best kernels.
"""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits
from timing import heading, row, tigermatch, timed

import tigermatch as tm
from tigermatch.data.factors import Factors
from tigermatch.market.balance import surplus_pool
from tigermatch.market.sums import PairSpace
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Inline
from tigermatch.synth.likes import LikesRecipe

SIDES, FACTORS, TOLERANCE = (20_000, 15_000), 64, 1e-6
PANEL = 256  # rows at a time, for the peers
MOST_ITERATIONS = 50
SLICE = 4096  # rows from which an exact sweep of a million is extrapolated


def market(link: str, sides: tuple[int, int], seed: int) -> Factors:
    if link == "logistic":
        recipe = LikesRecipe(people=sides[0], others=sides[1], factors=FACTORS, seed=seed)
        return recipe.true_factors()
    # Mixtures of tastes, and appeals from 0 to 1, so that every product is a chance as it stands.
    random = np.random.default_rng(seed)
    taste = random.dirichlet(np.full(FACTORS, 0.1), sum(sides))
    appeal = random.random((sum(sides), FACTORS)) * random.random((sum(sides), 1))
    return tm.own_factors(taste, appeal, sides=np.repeat([1, 2], sides))


def wide(factors: Factors) -> tuple[np.ndarray, np.ndarray]:
    """Vectors of x and of y whose product is the sum of both directions' products."""
    x, y = slice(SIDES[0]), slice(SIDES[0], None)
    taste, appeal = factors.taste, factors.appeal
    return np.hstack([taste[x], appeal[x]]), np.hstack([appeal[y], taste[y]])


def numpy_ipfp(factors: Factors, keep: bool) -> tuple[int, np.ndarray]:
    """(iterations, log u). One pass in single precision updates both sides, which are rescaled.

    With `keep` it holds all of the kernel after its first pass.
    """
    of_x, of_y = wide(factors)
    of_x, of_y, (tile, other) = of_x / 2, of_y.T.copy(), np.empty((2, PANEL, len(of_y)), "f4")
    kept = np.empty((len(of_x), of_y.shape[1]), "f4") if keep else None

    def kernel(rows: np.ndarray, out: np.ndarray) -> None:
        if factors.link == "linear":
            np.matmul(rows, of_y, out=out)
        else:  # σ(z) = ½ + tanh(z / 2) / 2, which is NumPy's quickest way to it
            np.tanh(np.matmul(rows[:, :FACTORS], of_y[:FACTORS], out=out), out=out)
            back = np.matmul(rows[:, FACTORS:], of_y[FACTORS:], out=other[: len(rows)])
            out += np.tanh(back, out=back)
            out *= 0.25
        np.exp(out, out=out)

    def response(demand: np.ndarray) -> np.ndarray:
        return 1 / (np.sqrt(1 + (demand / 2) ** 2) + demand / 2)

    constant = 1 if factors.link == "linear" else np.exp(0.5)  # what the tiles leave out of K
    # A start of about the right size saves an iteration.
    u, v = np.empty(len(of_x)), np.full(of_y.shape[1], 1 / len(of_x))
    for iteration in range(1, MOST_ITERATIONS + 1):
        demand, single = np.zeros(len(v)), v.astype("f4")
        for top in range(0, len(u), PANEL):
            rows = slice(top, top + PANEL)
            k = tile[: len(u[rows])] if kept is None else kept[rows]
            if kept is None or iteration == 1:
                kernel(of_x[rows], k)
            u[rows] = response(constant * (k @ single).astype(float))
            demand += u[rows].astype("f4") @ k
        if np.abs(v * (v + constant * demand) - 1).max() <= TOLERANCE:
            return iteration, np.log(u)
        v, gap = response(constant * demand), len(u) - len(v)
        v /= np.sqrt((gap + np.sqrt(gap**2 + 4 * (u @ u) * (v @ v))) / (2 * (u @ u)))
    raise SystemExit(f"NumPy IPFP did not converge in {MOST_ITERATIONS} iterations.")


def ours(factors: Factors, **balance: object) -> tuple[int, np.ndarray]:
    balance |= {"beta": 1, "tolerance": TOLERANCE}
    run = Run.of(tm.read_cohort(factors), Executor(Inline()), balance=balance)
    found = run.equilibrium().record
    return found.sweeps, found.log_u[: SIDES[0]]


def beside_numpy(link: str, seed: int, repeats: int) -> None:
    """Several runs of each, in turns, on one thread. The price of fresh memory varies a lot."""
    ours(market(link, (50, 40), seed))  # loads the compiled kernels
    factors = market(link, SIDES, seed)
    ways = {
        "tigermatch": partial(ours, factors),
        "NumPy IPFP in tiles": partial(numpy_ipfp, factors, False),
        "tigermatch, `keep_mb = 0`": partial(ours, factors, keep_mb=0),
        "NumPy IPFP, holding all of K": partial(numpy_ipfp, factors, True),
    }
    with threadpool_limits(1):
        rounds = [[timed(way) for way in ways.values()] for _ in range(repeats)]
    seconds = np.array([[run[0] for run in runs] for runs in rounds])
    medians, our_log_u = np.median(seconds, axis=0), rounds[0][0][1][1]
    for name, median, all_runs, (_, (sweeps, log_u)) in zip(
        ways, medians, seconds.T, rounds[0], strict=True
    ):
        times = f"{median:.2f}", f"{all_runs.min():.2f} to {all_runs.max():.2f}"
        apart = np.abs(log_u - our_log_u).max()
        row(link, name, *times, sweeps, f"{median / medians[0]:.2f}", f"{apart:.0e}")


def lazy_sinkhorn(seed: int) -> None:
    """A squared distance is a product plus each person's own term, so the work is the same.

    Sinkhorn has no singles, so only the time of an iteration compares.
    """
    import ot

    of_x, of_y = wide(market("linear", SIDES, seed))
    options = {"numIterMax": 1, "isLazy": True, "batchSize": PANEL, "warn": False}
    ot.bregman.empirical_sinkhorn(of_x[:300], of_y[:300], 4, **options)
    seconds, _ = timed(ot.bregman.empirical_sinkhorn, of_x, of_y, 4, **options)
    print(f"POT's lazy Sinkhorn: {seconds:.1f} s an iteration")


def exact_sweep_seconds(source: Path, people: int) -> float:
    cohort = tm.read_cohort(source)
    pool = surplus_pool(cohort.pool(cohort.config))
    rows, cols = pool.everyone()[: min(SLICE, people)], pool.everyone()[people:]
    terms = 1.0, np.full(len(pool), -np.log(len(pool)) / 2), np.ones(len(pool))
    PairSpace(Executor(), pool, rows[:9], cols[:9]).sums(*terms)
    return timed(PairSpace(Executor(), pool, rows, cols).sums, *terms)[0] * people / len(rows)


def million(people: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "likes"), Path(scratch, "run")
        options = "--factors", FACTORS, "--decisions", 0, "--seed", seed, "--format", "parquet"
        for size, prune in ((10_000, []), (people, ["--prune"])):
            tigermatch("synth", "likes", "-n", size, *options, "--out", source)
            command = "recommend", source / "factors.npz", "--beta", 1, "--format", "parquet"
            wall = tigermatch(*command, *prune, "--out", out)
            summary = json.loads((out / "summary.json").read_text())
            if not prune:
                sweeps = summary["equilibrium"]["sweeps"]
        sweep = exact_sweep_seconds(source / "factors.npz", people)
    found, seconds = summary["equilibrium"], summary["seconds"]
    print(f"{people:,} a side: {wall:.0f} s, {summary['peak_memory_mb']:,} MB; stages {seconds}")
    print(f"equilibrium: {found}\nlists: {summary['prune']}\nexposure: {summary['exposure']}")
    print(
        f"exact, extrapolated: {sweep:,.0f} s a sweep from {SLICE:,} rows, times the {sweeps} "
        f"sweeps of 10,000 a side: {sweep * sweeps / seconds['equilibrium']:,.0f} times as long"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["logistic", "linear"])
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--people", type=int, default=1_000_000, help="a side, for `million`")
    args = parser.parse_args()
    if os.environ.pop("OPENBLAS_CORETYPE", None):  # NumPy has already read it
        os.execv(sys.executable, sys.orig_argv)
    if links := [name for name in args.names if name in ("logistic", "linear")]:
        print("NumPy's BLAS kernels:", threadpool_info()[0].get("architecture"), end="\n\n")
        heading(
            "Link", "Solver", "Median seconds", "Range", "Sweeps", "Ratio", "Difference in log u"
        )
    for link in links:
        beside_numpy(link, args.seed, args.repeats)
    for name in (name for name in args.names if name not in links):
        if name == "pot":
            lazy_sinkhorn(args.seed)
        elif name == "million":
            million(args.people, args.seed)
        else:
            raise SystemExit(f"There is no benchmark named {name}.")


if __name__ == "__main__":
    main()
