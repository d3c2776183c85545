"""Recall against speed: `--prune` beside the exact sweep, faiss IndexFlatIP and a stock IVF index.

    python jobs/prune_speed.py curve [--people N] [--exact-in-full] [--plot FILE]
    python jobs/prune_speed.py five-million [--people N] [--recall R]

Prints Markdown tables. For each shape of cohort one pruned command runs in full; the other times
are extrapolated from slices, and say so.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from timing import apart, faiss_search, heading, one_hot, read, row, run, synthetic, timed

from tigermatch.runtime.executor import Executor
from tigermatch.sweep.blocks import Block, plan
from tigermatch.sweep.cell_index import build_cell_index
from tigermatch.sweep.driver import exact_candidates
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.probes import Probes
from tigermatch.sweep.pruning import Pilot, samples, shuffled
from tigermatch.sweep.reducers import BestK
from tigermatch.sweep.tiles import fold_block

K = 10
TARGETS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
IN_FULL = {"typical": 0.9, "independent": 0.7}
RECOMMEND = ("recommend", "-k", K, "--format", "parquet")
LISTS = "results/recommendations.parquet"
PROBES, RESCORED, IVF_QUERIES = (8, 32, 128), 1000, 512
QUERIES = 100_000  # people whose probes of a few cells are timed
COLD_START = 100_000  # people whom the exact slice sweeps in full


class Point(NamedTuple):
    method: str
    setting: str
    recall: float
    share: float  # of the pairs
    seconds: float
    extrapolated: bool = True


def pruned(cohort: Path, recall: float, *command: object) -> dict:
    config = cohort / "prune.toml"
    config.write_text(f"[prune]\nrecall = {recall}\n")
    summary = run(cohort, *command, "--prune", "--config", config)
    if not summary["prune"]["approximate"]:
        raise SystemExit("That run scored every pair. Give more --people.")
    return summary


def slices(folder: Path, full: dict) -> list[Point]:
    """The exact sweep and the other targets, timed on blocks under the full run's thresholds.

    No sweep has higher thresholds than its final ones, so this flatters the exact sweep a little.
    """
    cohort, executor = read(folder), Executor()
    pool = cohort.pool(cohort.config)
    people, table = shuffled(pool, pool.everyone()), pd.read_parquet(folder / LISTS)
    ends = (cohort.ids.get_indexer(table[end]).astype(np.int32) for end in ("id", "candidate"))
    reducer = BestK(pool, pool.everyone(), K)
    entries = *ends, table["score"].to_numpy(np.float32)
    final = reducer.raised(pool, reducer.merge(pool, pool.everyone(), None, [entries]))

    def fold(block: Block, pool: Pool) -> int:
        fold_block(pool, block, reducer, (final.of(block.rows), final.of(block.across)), True)
        return len(block.rows) * len(block.across)

    def pace(blocks: list[Block]) -> float:
        seconds, pairs = timed(sum, executor.in_order(pool, (partial(fold, b) for b in blocks)))
        return seconds / pairs

    with threadpool_limits(1, "blas"):
        cell_index = build_cell_index(executor, pool, people, None)
        pilot, check = (
            Pilot.measure(executor, pool, cell_index, some, K, K) for some in samples(people)
        )
        least = {target: pilot.least_priority(target) for target in TARGETS}
        probes = {target: Probes(cell_index, least[target]) for target in TARGETS}
    anchor, some = probes[full["prune"]["target"]], 4 * executor.scheduler.threads
    due = cell_index.priority(np.arange(QUERIES)) >= least[full["prune"]["target"]]
    busiest = np.argsort(-due.sum(axis=0))[:some]
    probing = pace(
        [Block((0, c), people[:QUERIES][due[:, c]], people[cell_index.cell == c]) for c in busiest]
    )

    every, first = len(people) * (len(people) - 1) / 2, people[:COLD_START]
    groups, rounds = plan(pool, people, None, executor.scheduler.threads)
    blocks = [groups.block(*ends) for blocks in rounds for ends in blocks]
    cold = timed(exact_candidates, executor, pool, first, None, K)[0] * len(people) / len(first)
    warm = pace(blocks[-some:]) * every * (1 - len(first) / len(people))
    points = [Point("exact", "", 1, 1, full["wall"] - full["seconds"]["recommend"] + cold + warm)]
    for target, planned in probes.items():
        if planned is not anchor:
            recall, more = np.mean(check.priority >= least[target]), planned.pairs - anchor.pairs
            share = full["prune"]["share_of_pairs"] + more / every
            seconds = full["wall"] + more * probing
            points.append(Point("--prune", f"recall {target}", recall, share, seconds))
    return points


def stock_ivf(folder: Path) -> list[Point]:
    """IndexIVFFlat on the one-hot embedding. Its best are rescored exactly, under the vetoes."""
    import faiss

    cohort = read(folder)
    pool = cohort.pool(cohort.config)
    people = shuffled(pool, pool.everyone())[:IVF_QUERIES]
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
        seconds = building + seconds * len(pool) / len(people)
        points.append(Point("faiss IVF", f"nprobe {index.nprobe}", recall, np.nan, seconds))
    return points


def curve(cohort: Path, target: float, exact_in_full: bool) -> Iterator[Point]:
    full = pruned(cohort, target, *RECOMMEND)
    recall, share = full["prune"]["recall"], full["prune"]["share_of_pairs"]
    exact, *others = apart(slices, cohort, full)
    if exact_in_full:
        exact = exact._replace(seconds=run(cohort, *RECOMMEND)["wall"], extrapolated=False)
    yield exact
    yield from sorted(
        [*others, Point("--prune", f"recall {target}", recall, share, full["wall"], False)]
    )
    yield from apart(stock_ivf, cohort)


def curves(scratch: Path, args: argparse.Namespace) -> None:
    heading(
        "Shape", "Method", "Setting", "Recall@10", "Pairs", "Seconds", "× exact", "× faiss flat"
    )
    flat, found = None, {}
    for shape, target in IN_FULL.items():
        cohort = synthetic(scratch, args.people or 1_000_000, shape, args.seed)
        if flat is None:  # its time does not depend on the answers
            flat = apart(faiss_search, cohort, 4096)
            row("any", "faiss flat", "", "", "100%", f"{flat:,.0f}, extrapolated", "", 1.0)
        points = found[shape] = []
        for point in curve(cohort, target, args.exact_in_full and shape == "typical"):
            points.append(point)
            cells = [
                *(shape, point.method, point.setting, f"{point.recall:.3f}"),
                "" if np.isnan(point.share) else f"{point.share:.1%}",
                f"{point.seconds:,.0f}" + ", extrapolated" * point.extrapolated,
                *(f"{other / point.seconds:.2f}" for other in (points[0].seconds, flat)),
            ]
            row(*cells)
    if args.plot:
        plot(found, flat, args.plot)


def plot(found: dict[str, list[Point]], flat: float, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 4), layout="constrained")
    for axes, (shape, points) in zip(
        figure.subplots(1, 2, sharey=True), found.items(), strict=True
    ):
        for method, own in pd.DataFrame(points).groupby("method"):
            (line,) = axes.plot(own["recall"], own["seconds"], "o-", mfc="white", label=method)
            run_in_full = own[~own["extrapolated"]]
            axes.plot(run_in_full["recall"], run_in_full["seconds"], "o", color=line.get_color())
        axes.axhline(flat, color="grey", linestyle=":", label="faiss flat")
        axes.set(title=shape, xlabel="recall@10", yscale="log")
    figure.axes[0].set_ylabel("seconds (hollow: extrapolated)")
    figure.axes[0].legend()
    figure.savefig(path)


def five_million(scratch: Path, args: argparse.Namespace) -> None:
    cohort = synthetic(scratch, args.people or 5_000_000, "typical", args.seed)
    result = pruned(cohort, args.recall, "match")
    cells = {
        "People": f"{result['people']:,}",
        "Target": args.recall,
        "Recall@10": f"{result['prune']['recall']:.3f}",
        "Pairs scored": f"{2 * result['pairs_scored'] / result['people'] ** 2:.1%}",
        "Matched": f"{result['match_rate']:.2%}",
        "Blocking pairs, estimated": f"{result['blocking_pairs_estimate']:,}",
        "Seconds": f"{result['wall']:,.0f}",
        "Peak MB": f"{result['peak_memory_mb']:,}",
    }
    heading(*cells)
    row(*cells.values())


def main() -> None:
    cases = {"curve": curves, "five-million": five_million}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases, nargs="?", default="curve")
    parser.add_argument("--people", type=int)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--recall", type=float, default=0.7, help="the target of five-million")
    parser.add_argument("--exact-in-full", action="store_true", help="on the typical cohort")
    parser.add_argument("--plot", type=Path, help="an image file for the curves")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small = synthetic(Path(scratch), 6000, "typical", args.seed)
        for command in (RECOMMEND, ("match",)):  # the kernels compile once, and are then cached
            run(small, *command)
        cases[args.case](Path(scratch), args)


if __name__ == "__main__":
    main()
