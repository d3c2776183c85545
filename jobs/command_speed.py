"""Times every command and its Python function, on small and large inputs of many shapes.

    python jobs/command_speed.py [--people 100 10000 ...] [--only NAME ...] [--shapes NAME ...]

Prints a Markdown table. Every command runs on the plain shape, and `match` on each of the others
and on CSV. `start` is `match` on 1,000 people beside the import of the libraries that it needs.
"""

import argparse
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

from cases import CASES, write_input
from exports import SHAPES

WARM_UP_PEOPLE = 3000


def timed(*words: object) -> tuple[float, int]:
    """The seconds and peak megabytes of a new Python process."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(map(str, words))}")
    return time.perf_counter() - start, usage.ru_maxrss >> 10


def by_command(name: str, folder: Path) -> tuple[float, int]:
    out = folder / "out"
    shutil.rmtree(out, ignore_errors=True)
    ending = {"explain": [], "init": ["--out", out / "drafted.toml"]}.get(name, ["--out", out])
    out.mkdir()
    return timed("-m", "tigermatch", *CASES[name].command(folder), *ending)


def by_function(name: str, folder: Path) -> float:
    logging.getLogger("tigermatch").setLevel(logging.ERROR)
    start = time.perf_counter()
    CASES[name].call(folder)
    return time.perf_counter() - start


def runs(args: argparse.Namespace) -> Iterator[tuple[str, str, str]]:
    """(case, shape, ending)."""
    for name in args.only:
        if name in CASES and "plain" in args.shapes:
            yield name, "plain", "parquet"
        if name == "match":
            yield from ((name, shape, "csv") for shape in args.shapes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[100, 10_000, 100_000])
    parser.add_argument("--only", nargs="+", choices=["start", *CASES], default=["start", *CASES])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    # Inputs and functions get processes of their own, or the commands would inherit their memory.
    apart = ProcessPoolExecutor(1, get_context("spawn"))
    with tempfile.TemporaryDirectory() as scratch, apart:

        @cache
        def made(kind: str, people: int, shape: str, ending: str) -> Path:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            apart.submit(write_input, folder, kind, people, args.seed, shape, ending).result()
            return folder

        if "start" in args.only:
            small, line = made("form", 1000, "plain", "csv"), "import pandas, pyarrow, numba, dask"
            times = [(by_command("match", small)[0], timed("-c", line)[0]) for _ in range(4)]
            ours, theirs = map(min, zip(*times, strict=True))
            print(f"match: {ours:.2f} s. {line}: {theirs:.2f} s. Ratio: {ours / theirs:.1f}\n")
        print("| Command | Input | People | Seconds | Peak MB | In Python |\n" + "|---" * 6 + "|")
        for name, shape, ending in runs(args):
            kind, most = CASES[name].kind, CASES[name].most
            warm = made(kind, min(WARM_UP_PEOPLE, most), shape, ending)
            apart.submit(by_function, name, warm).result()  # compiles the kernels, for both
            for people in (people for people in args.people if people <= most):
                folder = made(kind, people, shape, ending)
                seconds, megabytes = by_command(name, folder)
                inside = apart.submit(by_function, name, folder).result()
                cells = f"`{name}`", f"{shape}, {ending}" if kind == "form" else kind, f"{people:,}"
                figures = f"{seconds:.1f}", f"{megabytes:,}", f"{inside:.2f}"
                print("| " + " | ".join([*cells, *figures]) + " |", flush=True)


if __name__ == "__main__":
    main()
