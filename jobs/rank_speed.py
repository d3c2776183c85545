"""`RankIndex` beside faiss, on the same threads in one run.

    python jobs/rank_speed.py ITEMS [--people N] [--clusters N] [--queries N]
    python jobs/rank_speed.py hashing

The first is beside IndexBinaryFlat. The second is beside IndexBinaryMultiHash, where that is at its
best: a million lists of 20 items, a radius of 0.1 and one thread.

Prints Markdown tables. Our times are whole calls, from lists to a sorted DataFrame. Those of faiss
are `range_search` alone, on ready-made codes of the width at which it is fastest.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from dask.system import CPU_COUNT
from timing import heading, row, timed

import tigermatch as tm
from tigermatch.runtime.memory import peak_memory_mb
from tigermatch.synth.ranks import RanksRecipe

RADII = (0.05, 0.10, 0.17)
COUNTED, SINGLES = 100, 20  # queries
# Guo and Uhlmann's raw data for 2.5 million uniform lists: github.com/weathon/datinng-app-pub
PAPER = {
    10: (370, 3_599, 28_022),
    15: (834, 11_918, 91_169),
    20: (1_668, 30_521, 258_406),
    30: (3_253, 89_215, 726_579),
}


def milliseconds(search: Callable, batches: list, repeats: int = 2) -> float:
    """For one query, in the quickest of a few runs."""

    def run() -> None:
        for batch in batches:
            search(batch)

    times = [timed(run)[0] for _ in range(repeats)]
    return 1000 * min(times) / sum(map(len, batches))


def pair_bits(orders: np.ndarray, pairs: np.ndarray | None = None) -> np.ndarray:
    """A bit for each pair of items, in the order in which faiss cuts a code into keys."""
    first, second = np.triu_indices(orders.shape[1], 1) if pairs is None else pairs
    parts = np.array_split(orders, 1 + len(orders) // 4096)
    places = (part.argsort(axis=1, kind="stable").astype(np.uint8).T.copy() for part in parts)
    return np.vstack([np.packbits((p[first] < p[second]).T.copy(), 1, "little") for p in places])


def fastest_faiss(orders: np.ndarray, rows: np.ndarray) -> tuple:
    """The index and the codes of the queries. faiss has special code for some widths."""
    import faiss

    faiss.omp_set_num_threads(CPU_COUNT)
    codes, tried = pair_bits(orders), []
    size = codes.shape[1]
    for width in {-(-size // 8) * 8, 1 << (size - 1).bit_length()}:
        index, padded = faiss.IndexBinaryFlat(8 * width), np.pad(codes, ((0, 0), (0, width - size)))
        index.add(padded)
        took = milliseconds(partial(index.range_search, thresh=1), [padded[rows[:SINGLES]]])
        tried.append((took, index, padded[rows]))
    return min(tried, key=lambda trial: trial[0])[1:]


def hashing(seed: int, queries: int = 1000) -> None:
    """Ten keys of 19 bits with one flip find all within 19 swaps, whichever pairs they hold."""
    import faiss

    faiss.omp_set_num_threads(1)
    orders = RanksRecipe(people=1_000_000, items=20, seed=seed).orders()
    rng, steps = np.random.default_rng(seed), np.arange(20)
    asked = orders[rows := rng.choice(len(orders), queries)]
    ours = partial(tm.RankIndex(orders).within, radius=0.1, threads=1)
    paths = ((steps + 1) // 2 * np.where(steps % 2, 1, -1) + steps[:10, None]) % 20
    layouts = {
        "at random": rng.permutation(np.triu_indices(20, 1), axis=1),
        "along paths": np.array([paths[:, :-1].ravel(), paths[:, 1:].ravel()]),
    }
    heading("faiss's keys", "Batch ms", "faiss", "Ratio", "Single ms", "faiss", "Ratio")
    for name, pairs in layouts.items():
        codes, peer = pair_bits(orders, pairs), faiss.IndexBinaryMultiHash(192, 10, 19)
        peer.nflip = 1
        peer.add(codes)
        theirs, codes, cells = partial(peer.range_search, thresh=20), codes[rows], []
        assert theirs(codes)[0][-1] == len(ours(asked)), "the two disagree"
        for own, coded in (([asked], [codes]), (asked[:, None], codes[:, None])):
            mine, peers = milliseconds(ours, own), milliseconds(theirs, coded)
            cells += [f"{mine:.3f}", f"{peers:.3f}", f"{peers / mine:.2f}"]
        row(name, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=lambda word: word if word == "hashing" else int(word))
    parser.add_argument("--people", type=int, default=2_500_000)
    parser.add_argument("--clusters", type=int, default=0)
    parser.add_argument("--queries", type=int, default=200, help="in a batch")
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    if args.items == "hashing":
        hashing(args.seed)
        return
    recipe = RanksRecipe(
        people=args.people, items=args.items, clusters=args.clusters, seed=args.seed
    )
    orders = recipe.orders()
    rows = np.random.default_rng(args.seed).choice(args.people, args.queries)
    asked = orders[rows]
    built, index = timed(tm.RankIndex, orders)
    calls = [index.within(asked[:COUNTED], r, method="tree").attrs["distance_calls"] for r in RADII]
    found = [len(index.within(asked, r)) for r in RADII]
    print(f"Built in {built:.1f} s. Peak before faiss: {peak_memory_mb()} MB. {CPU_COUNT} threads.")
    peer, codes = fastest_faiss(orders, rows)
    paper = PAPER.get(args.items) if (args.people, args.clusters) == (2_500_000, 0) else None
    times = "Batch ms", "faiss", "Ratio", "Single ms", "faiss", "Ratio"
    heading("Items", "r", "Calls", "Paper", *times, "`auto` ÷ tree or scan, batch", "single")
    for k, radius in enumerate(RADII):
        swaps = int(radius * args.items * (args.items - 1) / 2 + 1e-9)
        ours, theirs = (
            partial(index.within, radius=radius),
            partial(peer.range_search, thresh=swaps + 1),
        )
        assert theirs(codes)[0][-1] == found[k], "the two disagree"
        cells = [f"{calls[k] / min(COUNTED, len(asked)):,.0f}", f"{paper[k]:,}" if paper else ""]
        for own, coded in (([asked], [codes]), (asked[:SINGLES, None], codes[:SINGLES, None])):
            mine, peers = milliseconds(ours, own), milliseconds(theirs, coded)
            cells += [f"{mine:.3f}", f"{peers:.2f}", f"{peers / mine:.2f}"]
        for some in ([asked[: 2 * SINGLES]], asked[:SINGLES, None]):
            tree = milliseconds(partial(ours, method="tree"), some, 1)
            auto, scan = (milliseconds(partial(ours, method=m), some, 5) for m in ("auto", "scan"))
            if tree < 3 * scan:  # a slow tree is not worth timing again
                tree = milliseconds(partial(ours, method="tree"), some, 5)
            cells.append(f"{auto / min(tree, scan):.2f}")
        row(args.items, f"{radius:.2f}", *cells)


if __name__ == "__main__":
    main()
