"""`recommend` on factors beside faiss on the same vectors, and the time of `factorize`.

    python jobs/factors_speed.py [--sizes 20000x15000 ...] [--threads 2] [--log-people 10000]

faiss IndexFlatIP finds each side's best 10 of the other by [taste, appeal]·[appeal, taste]. That
is the sum of the two logits: it has no link, no fusion, and no rules. Each side of a row is the
best of three calls, on the same number of threads.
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

REPEATS = 3
SIZES = ["200x200", "2000x2000", "6000x6000", "20000x20000", "50000x50000"]


def faiss_seconds(factors: tm.Factors) -> float:
    """Not counting the making of its vectors and indexes."""
    total, taste, appeal = 0.0, factors.taste, factors.appeal
    for own in (factors.sides.side == 1, factors.sides.side == 2):
        index = faiss.IndexFlatIP(2 * taste.shape[1])
        index.add(np.hstack([appeal[~own], taste[~own]]))
        queries = np.hstack([taste[own], appeal[own]])
        total += timed(index.search, queries, 10)[0]
    return total


def recommending(size: str, dimensions: int, threads: int, scratch: Path) -> None:
    people, others = map(int, size.split("x"))
    factors = LikesRecipe(people=people, others=others, factors=dimensions, seed=7).true_factors()
    cohort, path = tm.read_cohort(factors), scratch / "factors.npz"
    factors.save(path)
    ours = min(timed(tm.recommend, cohort, threads=threads)[0] for _ in range(REPEATS))
    peer = min(faiss_seconds(factors) for _ in range(REPEATS))
    whole = tigermatch("recommend", path, "--threads", threads, "--out", scratch / "lists")
    times = f"{ours:.3g} s", f"{peer:.3g} s", f"{peer / ours:.1f}", f"{whole:.1f} s"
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
    parser.add_argument("--sizes", nargs="*", default=SIZES)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--factors", type=int, default=64)
    parser.add_argument("--log-people", type=int, default=10_000, help="on each side; 0 skips it")
    options = parser.parse_args()
    faiss.omp_set_num_threads(options.threads)
    warm = LikesRecipe(people=3000, factors=options.factors).true_factors()
    tm.recommend(tm.read_cohort(warm)), faiss_seconds(warm)
    with tempfile.TemporaryDirectory() as scratch:
        heading("People", "`tm.recommend`", "faiss `IndexFlatIP`", "Ratio", "The whole command")
        for size in options.sizes:
            recommending(size, options.factors, options.threads, Path(scratch))
        if options.log_people:
            factorizing(options.log_people, Path(scratch))


if __name__ == "__main__":
    main()
