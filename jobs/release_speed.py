"""Whole commands of this checkout beside those of an earlier release, in one run.

    python jobs/release_speed.py [--against REVISION] [--only NAME ...]

It needs the git history. The two take turns, three times or until a minute has passed, and the best
run of each counts. It also checks that they write the same tables, byte for byte.
"""

import argparse
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from cases import write_input
from timing import apart, heading, row, synthetic, timed

CHECKOUT = Path(__file__).parents[1]
WARM_UP_PEOPLE = 20_000  # enough to need, and so compile, the kernels of a large run
MOST_TURNS, ENOUGH_SECONDS = 3, 60
MODELS = "pam", "kernel", "soft-gated", "merged"
# By name: the command, the input and its number of people.
CASES = {
    "recommend": ("recommend -k 10", "typical", 300_000),
    "match": ("match", "typical", 50_000),
    **{shape: ("match", shape, 50_000) for shape in ("independent", "alike", "popular")},
    "blanks": ("match", "many blanks", 100_000),
    "even": ("recommend -k 10", "even weights", 100_000),
    **{model: (f"recommend -k 10 --model {model}", "typical", 300_000) for model in MODELS},
    "kendall": ("recommend -k 10", "ranks", 300_000),
    "factors": ("recommend -k 10", "likes", 300_000),
    "check": ("check", "plain", 100_000),
    "balance": ("recommend -k 10 --balance", "plain", 30_000),
    "million": ("match", "typical", 1_000_000),
}


@cache
def arguments(scratch: Path, shape: str, people: int, seed: int) -> list[object]:
    """Those that name an input of this shape, which it makes. It has no rule."""
    if shape in ("typical", "independent", "alike", "popular"):
        folder = synthetic(scratch, people, shape, seed)
        return [folder / "export.parquet", "--questions", folder / "questions.json"]
    folder, kind = scratch / f"{shape}-{people}", shape if shape in ("ranks", "likes") else "form"
    apart(write_input, folder, kind, people, seed, shape, "parquet")
    if kind == "likes":
        return [folder / "factors.npz"]
    name = "lists.parquet" if kind == "ranks" else "export.parquet"
    return [folder / name, "--config", folder / "tigermatch.toml"]


def digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def measure(tree: Path, words: list[object], scratch: Path) -> tuple[float, int, dict[str, bytes]]:
    """The seconds, peak megabytes and tables' digests of a command of the code in `tree`."""
    with tempfile.TemporaryDirectory(dir=scratch) as out:
        command = [sys.executable, "-P", "-m", "tigermatch", *map(str, words), "--out", out]
        quiet = {"stdout": subprocess.DEVNULL, "env": os.environ | {"PYTHONPATH": str(tree)}}
        seconds, _ = timed(subprocess.run, command, check=True, **quiet)
        summary = json.loads(Path(out, "summary.json").read_text())
        tables = {path.name: digest(path) for path in Path(out).glob("*.csv")}
    return seconds, summary["peak_memory_mb"], tables


def best_runs(trees: tuple[Path, Path], words: list[object], scratch: Path, turns: int) -> list:
    runs = []
    while len(runs) < 2 * turns and sum(seconds for seconds, _, _ in runs) < ENOUGH_SECONDS:
        runs += [measure(tree, words, scratch) for tree in trees]
    return [min(runs[first::2], key=lambda run: run[0]) for first in (0, 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default="7095f18", help="by default the commit of 0.3.0")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    heading("Command", "Input", "People", "Seconds", "Earlier", "Ratio", "Peak MB", "Tables")
    with tempfile.TemporaryDirectory() as name:
        scratch, git = Path(name), ["git", "-C", CHECKOUT, "archive", args.against, "tigermatch"]
        with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(git))) as archive:
            archive.extractall(scratch / "earlier", filter="data")
        trees = CHECKOUT, scratch / "earlier"
        for command, shape, people in map(CASES.get, args.only):
            for size, turns in ((min(WARM_UP_PEOPLE, people // 3), 1), (people, MOST_TURNS)):
                words = [*command.split(), *arguments(scratch, shape, size, args.seed)]
                (ours, peak, tables), (theirs, _, old) = best_runs(trees, words, scratch, turns)
            differ = [table for table in old if tables.get(table) != old[table]]
            times = f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}"
            verdict = f"{', '.join(differ)} differ" if differ else "The same"
            row(f"`{command}`", shape, f"{people:,}", *times, f"{peak:,}", verdict)


if __name__ == "__main__":
    main()
