"""Times every command and its Python function, on small and large inputs of many shapes.

    python jobs/command_speed.py [--people 100 10000 ...] [--only NAME ...] [--shapes NAME ...]

Prints a Markdown table of seconds: the whole command, then its function in a warm process. Every
command runs on the plain shape from Parquet, and `match` on each shape from CSV. `start` is `match`
on 1,000 people beside the import of the libraries that it needs. `first` is a new user's first
`match`, with no compiled kernels. To time another version, put its folder in PYTHONPATH.
"""

import argparse
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from unittest import mock

from cases import CASES, write_input
from exports import SHAPES
from timing import apart, heading, row, timed

WARM_UP_PEOPLE = 3000
IMPORTS = "import pandas, pyarrow, numba, dask"
Inputs = Callable[[str, int, str, str], Path]  # a folder, by kind, people, shape and ending


def peak_of(*words: object) -> int:
    """Run a new Python process, and give its peak megabytes."""
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(map(str, words))}")
    return usage.ru_maxrss >> 10


def by_command(name: str, folder: Path) -> tuple[float, int]:
    out = folder / "out"
    shutil.rmtree(out, ignore_errors=True)
    ending = {"explain": [], "init": ["--out", out / "drafted.toml"]}.get(name, ["--out", out])
    out.mkdir()
    return timed(peak_of, "-P", "-m", "tigermatch", *CASES[name].command(folder), *ending)


def by_function(name: str, small: Path, folder: Path) -> float:
    """A call on the `small` input first loads the libraries and kernels."""
    logging.getLogger("tigermatch").setLevel(logging.ERROR)
    CASES[name].call(small)
    return timed(CASES[name].call, folder)[0]


def start(inputs: Inputs) -> None:
    small = inputs("form", 1000, "plain", "csv")
    times = [(by_command("match", small)[0], timed(peak_of, "-c", IMPORTS)[0]) for _ in range(4)]
    ours, theirs = map(min, zip(*times, strict=True))
    print(f"match: {ours:.2f} s. {IMPORTS}: {theirs:.2f} s. Ratio: {ours / theirs:.1f}\n")


def first(inputs: Inputs) -> None:
    small, times = inputs("form", 300, "plain", "csv"), []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as new, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=new):
            times.append([by_command("match", small)[0] for _ in range(2)])
    cold, warm = map(min, zip(*times, strict=True))
    heading("`match`, 300 people", "First run", "Second run", "Compiling")
    row("Seconds", *(f"{seconds:.2f}" for seconds in (cold, warm, cold - warm)))
    print()


def figures(inputs: Inputs, name: str, shape: str, ending: str, sizes: list[int]) -> Iterator[str]:
    """A cell for each size, and the peak megabytes of the command at the largest."""
    kind, most, megabytes = CASES[name].kind, CASES[name].most, 0
    if SHAPES[shape].strict:  # its rules spare most of the pairs
        most *= 10
    small = inputs(kind, min(WARM_UP_PEOPLE, most), shape, ending)
    for people in sizes:
        if people > most:
            yield ""
            continue
        folder = inputs(kind, people, shape, ending)
        inside = apart(by_function, name, small, folder)  # which also compiles, for both
        seconds, megabytes = by_command(name, folder)
        yield f"{seconds:.1f}, {inside:.{2 if inside < 10 else 1}f}"
    yield f"{megabytes:,}"


def runs(args: argparse.Namespace) -> Iterator[tuple[str, str, str]]:
    """(case, shape, ending)."""
    for name in args.only:
        if name in CASES and "plain" in args.shapes:
            yield name, "plain", "parquet"
        if name == "match":
            yield from ((name, shape, "csv") for shape in args.shapes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[100, 10_000, 100_000, 1_000_000])
    parts = ["start", "first", *CASES]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    sizes = sorted(args.people)
    with tempfile.TemporaryDirectory() as scratch:

        @cache
        def inputs(kind: str, people: int, shape: str, ending: str) -> Path:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            apart(write_input, folder, kind, people, args.seed, shape, ending)
            return folder

        if "start" in args.only:
            start(inputs)
        if "first" in args.only:
            first(inputs)
        if not set(args.only) & set(CASES):
            return
        heading("Command", "Input", *(f"{people:,} people" for people in sizes), "Peak MB")
        for name, shape, ending in runs(args):
            given = f"{shape}, {ending}" if CASES[name].kind == "form" else CASES[name].kind
            row(f"`{name}`", given, *figures(inputs, name, shape, ending, sizes))


if __name__ == "__main__":
    main()
