"""The equilibrium beside plain IPFP and POT, and its approximation for a million a side.

    python jobs/equilibrium_speed.py [logistic] [linear] [pot] [million]

`logistic` and `linear` are 20,000 × 15,000 with 64 factors a direction, under each link.
With no names it runs all but `million`.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import tigermatch, timed

import tigermatch as tm
from tigermatch.data.factors import Factors
from tigermatch.market.balance import surplus_pool
from tigermatch.market.sums import PairSpace
from tigermatch.runtime.executor import Executor
from tigermatch.synth.likes import LikesRecipe

SIDES, FACTORS, TOLERANCE = (20_000, 15_000), 64, 1e-6
PANEL = 256  # rows at a time, for the peers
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


def plain_ipfp(factors: Factors, seconds: float) -> tuple[float, int, float, np.ndarray]:
    """(seconds, iterations, residual, u). One pass in single precision updates both sides."""
    (of_x, of_y), start = wide(factors), time.perf_counter()

    def kernel(rows: np.ndarray) -> np.ndarray:
        if factors.link == "linear":
            tile = (rows / 2) @ of_y.T
        else:  # σ(z) = ½ + tanh(z / 2) / 2, which is NumPy's quickest way to it
            tile, other = (
                (rows[:, part] / 2) @ of_y[:, part].T
                for part in (slice(FACTORS), slice(FACTORS, None))
            )
            np.add(np.tanh(tile, out=tile), np.tanh(other, out=other), out=tile)
            tile *= 0.25
            tile += 0.5
        return np.exp(tile, out=tile)

    def response(demand: np.ndarray) -> np.ndarray:
        return 1 / (np.sqrt(1 + (demand / 2) ** 2) + demand / 2)

    u, v, iterations, residual = np.ones(len(of_x)), np.ones(len(of_y)), 0, np.inf
    while residual > TOLERANCE and time.perf_counter() - start < seconds:
        demand, single = np.zeros(len(v)), v.astype(np.float32)
        for top in range(0, len(u), PANEL):
            tile = kernel(of_x[top : top + PANEL])
            u[top : top + PANEL] = response((tile @ single).astype(float))
            demand += u[top : top + PANEL].astype(np.float32) @ tile
        residual = np.abs(v * (v + demand) - 1).max()
        v, iterations = response(demand), iterations + 1
    return time.perf_counter() - start, iterations, residual, u


def beside_plain(link: str, seed: int, limit: float) -> None:
    tm.equilibrium(tm.read_cohort(market(link, (50, 40), seed)))  # loads the compiled kernels
    factors = market(link, SIDES, seed)
    seconds, ours = timed(
        lambda: tm.equilibrium(tm.read_cohort(factors), beta=1, tolerance=TOLERANCE)
    )
    print(f"{link}, ours: {seconds:.2f} s, {ours.sweeps} sweeps, residual {ours.residual:.1e}")
    peer, iterations, residual, u = plain_ipfp(factors, limit)
    print(f"{link}, plain IPFP: {peer:.1f} s, {iterations} iterations, residual {residual:.1e}")
    if residual > TOLERANCE:
        print(f"{link}: over {peer / seconds:.1f} times as fast; plain IPFP was stopped early")
    else:
        apart = np.abs(np.log(u) - ours.log_u[: len(u)]).max()
        print(f"{link}: {peer / seconds:.1f} times as fast; log u differs by {apart:.0e} at most")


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
    parser.add_argument("names", nargs="*", default=["logistic", "linear", "pot"])
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--limit", type=float, default=300, help="seconds for plain IPFP")
    parser.add_argument("--people", type=int, default=1_000_000, help="a side, for `million`")
    args = parser.parse_args()
    for name in args.names:
        if name in ("logistic", "linear"):
            beside_plain(name, args.seed, args.limit)
        elif name == "pot":
            lazy_sinkhorn(args.seed)
        elif name == "million":
            million(args.people, args.seed)
        else:
            raise SystemExit(f"There is no benchmark named {name}.")


if __name__ == "__main__":
    main()
