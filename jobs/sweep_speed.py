"""Everyone's best ten, by the whole command and by two peers, on one core in one run.

    python jobs/sweep_speed.py [--people 150000] [--cores 1]

Both peers search the one-hot embedding, whose product is a linear proxy of the score. Their times
leave out reading, embedding and writing.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from timing import apart, heading, one_hot, read, row, run, synthetic, timed

K, SHORTLIST = 10, 32
FAISS_QUERIES = 8192  # every query costs faiss the same, so its time is extrapolated from these
ROWS, COLUMNS, RUN = 256, 4096, 64  # of a tile of products; columns that share one maximum


def faiss_flat(cohort: Path) -> tuple[float, np.ndarray]:
    """The seconds for everyone, and the proxy's true best of the first few."""
    import faiss

    asking, offered = one_hot(read(cohort), slice(FAISS_QUERIES))
    index = faiss.IndexFlatIP(offered.shape[1])
    index.add(offered)
    seconds, (_, best) = timed(index.search, asking, K + 1)  # one may be the person who asks
    return seconds * index.ntotal / len(asking), best


def eight_bits(cohort: Path) -> tuple[float, np.ndarray]:
    """8-bit products in PyTorch, a running shortlist for each person, and then exact products."""
    import torch

    def rounded(vectors: torch.Tensor, wants: slice) -> torch.Tensor:
        scaled = vectors.clone()
        scaled[:, wants] *= 127  # shares of a person's weight, so at most 1
        small = scaled.round_().to(torch.int8)
        return torch.nn.functional.pad(small, (0, -small.shape[1] % 64, 0, -len(small) % ROWS))

    def search(asking: torch.Tensor, offered: torch.Tensor) -> np.ndarray:
        half, people, found = asking.shape[1] // 2, len(asking), []
        ours, theirs = rounded(asking, slice(half)), rounded(offered, slice(half, None))
        for top in range(0, people, ROWS):
            best = torch.full((ROWS, SHORTLIST), -1, dtype=torch.int32)
            who = torch.zeros((ROWS, SHORTLIST), dtype=torch.int64)
            for left in range(0, people, COLUMNS):
                products = torch._int_mm(ours[top : top + ROWS], theirs[left : left + COLUMNS].T)
                # A top-k of the whole tile would cost more than its products. So each run of
                # columns offers only its best, as two of a person's best seldom share one.
                runs = products.view(ROWS, -1, RUN)
                best, place = torch.cat([best, runs.amax(2)], 1).topk(SHORTLIST, sorted=False)
                person, slot = (place >= SHORTLIST).nonzero(as_tuple=True)
                new = place[person, slot] - SHORTLIST
                who = who.gather(1, place.clamp(max=SHORTLIST - 1))
                who[person, slot] = left + new * RUN + runs[person, new].argmax(1)
            who = who[: people - top].clamp(max=people - 1)
            exact = torch.bmm(offered[who], asking[top : top + ROWS, :, None])[..., 0]
            found.append(who.gather(1, exact.topk(K + 1).indices))
        return torch.cat(found).numpy()

    return timed(search, *map(torch.from_numpy, one_hot(read(cohort), slice(None))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=150_000)
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    os.environ["OMP_NUM_THREADS"] = str(args.cores)
    command = "recommend", "-k", K, "--threads", args.cores
    with tempfile.TemporaryDirectory() as scratch:
        small = synthetic(Path(scratch), 20_000, "typical", args.seed)
        run(small, *command)  # compiles the kernels
        cohort = synthetic(Path(scratch), args.people, "typical", args.seed)
        ours = run(cohort, *command)["wall"]
        (flat, truth), (quick, found) = apart(faiss_flat, cohort), apart(eight_bits, cohort)
    recall = (truth[:, :, None] == found[: len(truth), None]).any(axis=2).mean()
    heading("Search", "Seconds", "Times ours", "Result")
    row("`tigermatch recommend -k 10`", f"{ours:.1f}", "", "Exact")
    for name, seconds, result in (
        ("8-bit products in PyTorch", quick, f"A recall of {recall:.2f} of the proxy's best"),
        ("faiss `IndexFlatIP`, extrapolated", flat, "The proxy's best"),
    ):
        row(name, f"{seconds:.1f}", f"{seconds / ours:.1f}", result)


if __name__ == "__main__":
    main()
