"""Ways to find each person's heavy terms of μ: LSH, IVF and HNSW beside the pruned sweep.

    python jobs/heavy_terms.py [--people 30000] [--beta 0.1]

Prints a Markdown table of processor seconds on one thread. A faiss index holds one side; its
times are scaled from a sample of queries to both sides, and its candidates are scored exactly.
"""

import argparse
import time

import faiss
import numpy as np
from threadpoolctl import threadpool_limits
from timing import heading, row

import tigermatch as tm
from tigermatch.market.balance import balanced_pool
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Inline
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.pruning import likely_candidates
from tigermatch.synth.likes import LikesRecipe

HEAVY, FETCHED, QUERIES = 32, 256, 500


def embedded(factors, pool, log_u, x, y) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors whose product rises with the best linear fit of log μ to the factors."""
    taste, appeal = factors.taste, factors.appeal
    asking, asked = np.hstack([taste[x], appeal[x]]), np.hstack([appeal[y], taste[y]])
    log_k = pool.scorer.block(x, y[:QUERIES]) - log_u[x, None] - log_u[y[:QUERIES]]
    slope = np.polyfit((asking @ asked[:QUERIES].T).ravel(), log_k.ravel(), 1)[0]
    asked = np.column_stack([asked, log_u[y] / slope])
    asked -= asked.mean(axis=0)
    norms = (asked**2).sum(axis=1)
    asked = np.column_stack([asked, np.sqrt(norms.max() - norms)]).astype(np.float32)
    asking = np.column_stack([asking, np.ones(len(x)), np.zeros(len(x))]).astype(np.float32)
    return tuple(v / np.linalg.norm(v, axis=1, keepdims=True) for v in (asking, asked))


def indexes(width: int, people: int):
    yield "LSH, 1,024 bits", faiss.IndexLSH(width, 1024, True, True)
    cells = int(people**0.5)
    ivf = faiss.index_factory(width, f"IVF{cells},Flat", faiss.METRIC_INNER_PRODUCT)
    ivf.nprobe = cells // 8
    yield f"IVF, {ivf.nprobe} of {cells} cells", ivf
    hnsw = faiss.IndexHNSWFlat(width, 32, faiss.METRIC_INNER_PRODUCT)
    hnsw.hnsw.efSearch = FETCHED
    yield "HNSW, 32 links", hnsw
    yield "Flat: the most that these vectors allow", faiss.IndexFlatIP(width)


def recall(truth: np.ndarray, found: np.ndarray) -> float:
    return float((truth[:, :, None] == found[:, None, :]).any(axis=2).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=30_000, help="on each side")
    parser.add_argument("--beta", type=float, default=0.1)
    args = parser.parse_args()
    factors = LikesRecipe(people=args.people, factors=64, seed=2027).true_factors()
    cohort, executor = tm.read_cohort(factors), Executor(Inline())
    rough = {"beta": args.beta, "max_error": 0.9, "heavy": 0}  # where the search for them starts
    prune = {"on": True, "min_people": args.people}
    market = Run.of(cohort, executor, prune=prune, balance=rough).equilibrium()
    pool = balanced_pool(market.problem, market.log_u)
    x, y = pool.everyone()[:QUERIES], pool.everyone()[args.people :]
    truth = best_candidates(executor, pool.exact(), x, y, HEAVY).candidate
    asking, asked = embedded(factors, pool, market.log_u, x, y)

    heading("Search", f"Recall of the best {HEAVY}", "Seconds")
    for name, index in indexes(asked.shape[1], args.people):
        start = time.process_time()
        index.train(asked)
        index.add(asked)
        built = time.process_time()
        found = y[index.search(asking, FETCHED)[1]]
        pool.scorer.pairs(x.repeat(FETCHED), found.ravel())
        seconds = 2 * (built - start + (time.process_time() - built) * args.people / QUERIES)
        row(name, f"{recall(truth, found):.2f}", f"{seconds:.0f}")
    start = time.process_time()
    found = likely_candidates(executor, pool, pool.everyone(), None, HEAVY)[0].candidate[x]
    row("The pruned sweep", f"{recall(truth, found):.2f}", f"{time.process_time() - start:.0f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
