"""`recommend` on factors beside faiss on the same vectors, and the time of `factorize`.

    python jobs/factors_speed.py [--sizes 20000x15000 ...] [--factors 64] [--log-people 10000]

faiss IndexFlatIP finds each side's best 10 of the other by [taste, appeal]·[appeal, taste]. That
is the sum of the two logits: it has no link, no fusion, and no rules.
"""

import argparse
import json
import tempfile
from pathlib import Path

import faiss
import numpy as np
from timing import heading, row, tigermatch, timed

import tigermatch as tm
from tigermatch.synth.likes import LikesRecipe


def faiss_seconds(factors: tm.Factors) -> float:
    """Not counting the making of its vectors and indexes."""
    total, taste, appeal = 0.0, factors.taste, factors.appeal
    for own in (factors.sides.side == 1, factors.sides.side == 2):
        index = faiss.IndexFlatIP(2 * taste.shape[1])
        index.add(np.hstack([appeal[~own], taste[~own]]))
        queries = np.hstack([taste[own], appeal[own]])
        total += timed(index.search, queries, 10)[0]
    return total


def recommending(size: str, dimensions: int, scratch: Path) -> None:
    people, others = map(int, size.split("x"))
    factors = LikesRecipe(people=people, others=others, factors=dimensions, seed=7).true_factors()
    cohort, path = tm.read_cohort(factors), scratch / "factors.npz"
    factors.save(path)
    ours, peer = timed(tm.recommend, cohort)[0], faiss_seconds(factors)
    whole = tigermatch("recommend", path, "--out", scratch / "lists")
    times = f"{ours:.2f} s", f"{peer:.2f} s", f"{peer / ours:.1f}", f"{whole:.1f} s"
    row(f"{people:,} × {others:,}", *times)


def factorizing(people: int, scratch: Path) -> None:
    tigermatch("synth", "likes", "-n", people, "--seed", 7, "--out", scratch / "log")
    whole = tigermatch("factorize", scratch / "log" / "likes.csv", "--out", scratch / "fitted")
    summary = json.loads((scratch / "fitted" / "summary.json").read_text())
    print(
        f"factorize, {summary['likes'] + summary['passes']:,} decisions of {2 * people:,} people: "
        f"{whole:.1f} s, {summary['peak_memory_mb']} MB, {summary['seconds']}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="*", default=["2000x2000", "20000x15000", "50000x50000"])
    parser.add_argument("--factors", type=int, default=64)
    parser.add_argument("--log-people", type=int, default=10_000, help="on each side; 0 skips it")
    options = parser.parse_args()
    warm = LikesRecipe(people=3000, factors=options.factors).true_factors()
    tm.recommend(tm.read_cohort(warm)), faiss_seconds(warm)
    with tempfile.TemporaryDirectory() as scratch:
        heading("People", "`tm.recommend`", "faiss `IndexFlatIP`", "Ratio", "The whole command")
        for size in options.sizes:
            recommending(size, options.factors, Path(scratch))
        if options.log_people:
            factorizing(options.log_people, Path(scratch))


if __name__ == "__main__":
    main()
