"""Whole tigermatch commands beside faiss IndexFlatIP, on the same cores in one run.

    python jobs/sweep_speed.py [recommend] [match] [models | pam | kernel | merged] [million]

Prints a Markdown table. With no names it runs all but `million`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import apart, faiss_search, heading, row, run, synthetic

MODELS = ("pam", "kernel", "merged")


def cases(name: str) -> Iterator[tuple[int, str, list[tuple]]]:
    """(people, shape, commands)."""
    if name == "recommend":
        yield 150_000, "typical", [("recommend", "-k", 10)]
    elif name == "match":
        yield from (
            (50_000, shape, [("match",)])
            for shape in ("typical", "independent", "alike", "popular")
        )
    elif name == "models":
        yield 100_000, "typical", [("recommend", "-k", 10, "--model", model) for model in MODELS]
    elif name in MODELS:
        yield 100_000, "typical", [("recommend", "-k", 10, "--model", name)]
    elif name == "million":
        yield 1_000_000, "typical", [("match",)]
    else:
        raise SystemExit(f"There is no benchmark named {name}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["recommend", "match", "models"])
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument(
        "--faiss-queries", type=int, help="extrapolate faiss from this many queries"
    )
    args = parser.parse_args()
    heading("Command", "People", "Shape", "Seconds", "faiss", "Ratio", "Sweeps", "Blocking", "MB")
    with tempfile.TemporaryDirectory() as scratch:
        for people, shape, commands in [case for name in args.names for case in cases(name)]:
            small = synthetic(Path(scratch), 6000, shape, args.seed)
            cohort = synthetic(Path(scratch), people, shape, args.seed)
            queries = args.faiss_queries or (4096 if people > 200_000 else None)
            peer = apart(faiss_search, cohort, queries)
            for command in commands:
                run(small, *command)  # the kernels compile once, and are cached from then on
                result = run(cohort, *command)
                sweeps = result.get("pairs_scored", 0) / (people * (people - 1) / 2)
                row(
                    f"`{' '.join(map(str, command))}`",
                    f"{people:,}",
                    shape,
                    f"{result['wall']:.1f}",
                    f"{peer:.1f}" + " (extrapolated)" * bool(queries),
                    f"{peer / result['wall']:.2f}",
                    f"{sweeps:.2f}" if sweeps else "",
                    f"{result['blocking_pairs']} ({result['checked']})" if sweeps else "",
                    f"{result['peak_memory_mb']:,}",
                )


if __name__ == "__main__":
    main()
