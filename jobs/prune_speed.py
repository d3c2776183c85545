"""Recall against speed: `--prune` beside the exact sweep and a stock faiss index.

    python jobs/prune_speed.py curve [--people N] [--shape SHAPE] [--recall R ...]
    python jobs/prune_speed.py five-million [--people N] [--recall R]

Prints a Markdown table. A tigermatch time is a whole command in a new process.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from timing import apart, heading, one_hot, read, row, run, synthetic, timed

from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import exact_candidates
from tigermatch.sweep.recall import PruneSettings

K = 10
RECOMMEND = ("recommend", "-k", K, "--format", "parquet")
TARGETS = (0.7, 0.8, 0.9, 0.95, 0.99)
PROBES, RESCORED, QUERIES = (8, 32, 128), 1000, 1024  # of the faiss index


def pruned(cohort: Path, command: tuple, **settings: float) -> dict:
    config = cohort / "prune.toml"
    config.write_text("[prune]\n" + "".join(f"{k} = {v}\n" for k, v in settings.items()))
    return run(cohort, *command, "--prune", "--config", config)


def stock_ivf(folder: Path) -> list[tuple[int, float, float]]:
    """Each nprobe of IndexIVFFlat on the one-hot embedding, with its recall and its seconds.

    Its best are rescored exactly, under the vetoes. The time is that of building it and of some
    queries, scaled up to everyone. Reading, embedding and writing are left out.
    """
    import faiss

    cohort = read(folder)
    pool = cohort.pool(cohort.config)
    people = pool.shuffled(pool.everyone())[:QUERIES]
    rows, best, _ = exact_candidates(Executor(), pool, people, pool.everyone(), K).entries()
    asking, offered = one_hot(cohort, people)
    lists = round(len(pool) ** 0.5)
    index = faiss.index_factory(offered.shape[1], f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
    building = timed(index.train, offered[: 40 * lists])[0] + timed(index.add, offered)[0]

    def search() -> np.ndarray:
        found = index.search(asking, RESCORED)[1].astype(np.int32)
        a, b = people.repeat(RESCORED), found.ravel().clip(0)
        eligible = (found.ravel() >= 0) & (a != b) & pool.allows(a, b)
        scores = np.where(eligible, pool.scorer.pairs(a, b), np.nan).reshape(found.shape)
        np.argpartition(-scores, K)
        return found

    points = []
    for index.nprobe in PROBES:
        seconds, found = timed(search)
        recall = (found[rows] == best[:, None]).any(axis=1).mean()
        points.append((index.nprobe, recall, building + seconds * len(pool) / len(people)))
    return points


def curve(scratch: Path, args: argparse.Namespace) -> None:
    cohort = synthetic(scratch, args.people or 1_000_000, args.shape, args.seed)
    exact = run(cohort, *RECOMMEND)["wall"]

    def show(method: str, recall: float, pairs: str, seconds: float) -> None:
        row(method, f"{recall:.3f}", pairs, f"{seconds:,.1f}", f"{exact / seconds:.2f}")

    heading("Method", "Recall@10", "Pairs", "Seconds", "× exact")
    show("exact", 1, "100%", exact)
    for target in args.recall or TARGETS:
        summary = pruned(cohort, RECOMMEND, recall=target)
        found = summary["prune"]
        pairs = f"{found['share_of_pairs']:.1%}" if found["approximate"] else "not pruned"
        show(f"`--prune`, recall {target}", found["recall"], pairs, summary["wall"])
    for probes, recall, seconds in apart(stock_ivf, cohort):
        show(f"faiss IVF, nprobe {probes}, extrapolated", recall, "", seconds)


def five_million(scratch: Path, args: argparse.Namespace) -> None:
    cohort = synthetic(scratch, args.people or 5_000_000, args.shape, args.seed)
    heading(
        *("People", "Target", "Recall@10", "Pairs scored", "Matched"),
        *("Blocking pairs, estimated", "Seconds", "Peak MB"),
    )
    for target in args.recall or [PruneSettings().recall]:
        result = pruned(cohort, ("match",), recall=target)
        row(
            f"{result['people']:,}",
            target,
            f"{result['prune']['recall']:.3f}",
            f"{2 * result['pairs_scored'] / result['people'] ** 2:.1%}",
            f"{result['match_rate']:.2%}",
            f"{result.get('blocking_pairs_estimate', 0):,}",
            f"{result['wall']:,.0f}",
            f"{result['peak_memory_mb']:,}",
        )


def main() -> None:
    cases = {"curve": (curve, RECOMMEND), "five-million": (five_million, ("match",))}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases, nargs="?", default="curve")
    parser.add_argument("--people", type=int)
    parser.add_argument("--shape", default="typical")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--recall", type=float, nargs="+", help="the targets")
    args = parser.parse_args()
    case, command = cases[args.case]
    with tempfile.TemporaryDirectory() as scratch:
        small = synthetic(Path(scratch), 30_000, "typical", args.seed)
        pruned(small, command, min_people=10_000, recall=0.7)  # compiles the kernels
        case(Path(scratch), args)


if __name__ == "__main__":
    main()
