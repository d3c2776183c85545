"""How time grows with people, and falls with workers and with pruning.

    python jobs/scaling.py [people] [workers] [pruning] [commands] [resume] --out runs/scaling
    python jobs/scaling.py --cluster cluster/PROFILE.toml --workers 1 4 16 64 --size 1000000

Writes scaling.csv and scaling.png, and prints the table. With its defaults it takes about ten
minutes on two cores. With --cluster each measurement is a Slurm job, so --out must be shared.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from pathlib import Path

import pandas as pd
import psutil
from cases import CASES, write_input
from dask.system import CPU_COUNT
from matplotlib.figure import Figure
from timing import heading, row, synthetic, tigermatch

WARM_UP_PEOPLE, FEWEST_TO_PRUNE = 6000, 50_000
COMMANDS = {
    "tensors": 200_000,
    "evaluate": 200_000,
    "recommend --balance": 10_000,
    "ranks query": 500_000,
}


class Bench:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.out = args, scratch / "results"
        self.cohort = cache(lambda people: synthetic(scratch, people, "typical", args.seed))
        self._warm: set[tuple] = set()

    def measure(self, people: int, command: tuple, workers: int | None = None) -> dict:
        """With no number of `workers`: on every core, or on all that the profile asks for."""
        if command not in self._warm:  # the kernels compile once, and are cached from then on
            self._warm.add(command)
            few = FEWEST_TO_PRUNE if "--prune" in command else WARM_UP_PEOPLE
            tigermatch(*self.words(min(people, few), command))
        named = {"command": " ".join(map(str, command)), "people": people}
        return named | self.timed(self.words(people, command), workers)

    def timed(self, words: list, workers: int | None) -> dict:
        shutil.rmtree(self.out, ignore_errors=True)
        words = self._placed(words, workers)
        with ThreadPoolExecutor(1) as apart:
            running, worker_bytes = apart.submit(tigermatch, *words), 0
            while not wait([running], timeout=0.5).done:
                worker_bytes = max(worker_bytes, largest_worker())
        wall, summary = running.result(), json.loads((self.out / "summary.json").read_text())
        here = not self.args.cluster  # or the wall time would count the wait in the queue
        return {
            "workers": workers,
            "seconds": sum(summary["seconds"].values()),
            "wall": wall if here else None,
            "driver_mb": summary["peak_memory_mb"],
            "worker_mb": worker_bytes >> 20 if here and workers else None,
        }

    def recommended(self) -> pd.DataFrame:
        return pd.read_parquet(self.out / "recommendations.parquet", columns=["id", "candidate"])

    def words(self, people: int, command: tuple) -> list:
        cohort = self.cohort(people)
        export = next(cohort.glob("export*"))
        inputs = export, "--questions", cohort / "questions.json"
        return [*command, *inputs, "--format", "parquet", "--out", self.out]

    def _placed(self, words: list, workers: int | None) -> list:
        if not self.args.cluster:
            return [*words, "--workers", workers] if workers else words
        layout = f"ntasks={workers}", "cpus-per-task=1", "nodes=false", "ntasks-per-node=false"
        changes = [f"--sbatch={change}" for change in layout if workers]
        submit = "submit", "--cluster", self.args.cluster, "--wait", "--no-check"
        return [*submit, *changes, "--", *words]


def largest_worker() -> int:
    """The resident bytes of the largest process that the running command has started."""
    sizes = [0]
    with suppress(psutil.Error):
        for command in psutil.Process().children():
            sizes += [child.memory_info().rss for child in command.children(recursive=True)]
    return max(sizes)


def over_people(bench: Bench) -> Iterator[dict]:
    for people in bench.args.people:
        yield bench.measure(people, ("match",))


def over_workers(bench: Bench) -> Iterator[dict]:
    size = bench.args.size
    return sped_up(bench.measure(size, ("recommend",), n) for n in sorted(bench.args.workers))


def over_commands(bench: Bench) -> Iterator[dict]:
    """The other commands that spread over workers."""
    for name, usual in COMMANDS.items():
        people, folder = round(usual * bench.args.scale), bench.out.with_name(name.split()[0])
        write_input(folder, CASES[name].kind, people, bench.args.seed, "plain", "parquet")
        tigermatch(*(words := [*CASES[name].command(folder), "--out", bench.out]))  # to compile
        rows = (bench.timed(words, workers) for workers in sorted(bench.args.workers))
        yield from sped_up({"command": name, "people": people} | found for found in rows)


def sped_up(rows: Iterator[dict]) -> Iterator[dict]:
    """Speed-up and efficiency are against the fewest workers that were asked for."""
    first = None
    for found in rows:
        first = first or found
        speed_up = first["seconds"] / found["seconds"]
        yield found | {
            "speed_up": speed_up,
            "efficiency": speed_up * first["workers"] / found["workers"],
            "wall_speed_up": found["wall"] and first["wall"] / found["wall"],
        }


def over_pruning(bench: Bench) -> Iterator[dict]:
    """Recall is the share of everyone's exact best ten that the pruned run also lists."""
    for people in bench.args.pruned:
        yield (exact := bench.measure(people, ("recommend",)))
        best = bench.recommended()
        pruned = bench.measure(people, ("recommend", "--prune"))
        recall = len(best.merge(bench.recommended())) / len(best)
        yield pruned | {"speed_up": exact["seconds"] / pruned["seconds"], "recall": recall}


def after_a_kill(bench: Bench) -> Iterator[dict]:
    """A local match, killed at 70% of its time and run again."""
    people = max(bench.args.people)
    words, matches = bench.words(people, ("match",)), bench.out / "matches.parquet"
    shutil.rmtree(bench.out, ignore_errors=True)
    whole, expected = tigermatch(*words), matches.read_bytes()
    shutil.rmtree(bench.out)
    with suppress(subprocess.TimeoutExpired):
        subprocess.run([sys.executable, "-m", "tigermatch", *map(str, words)], timeout=0.7 * whole)
    rest = tigermatch(*words)
    if matches.read_bytes() != expected:
        raise SystemExit("The resumed run wrote other matches.")
    yield {"command": "match", "people": people, "wall": whole}
    yield {"command": "match, after the kill", "people": people, "wall": rest}


TESTS = {
    "people": over_people,
    "workers": over_workers,
    "pruning": over_pruning,
    "commands": over_commands,
    "resume": after_a_kill,
}


def plot(table: pd.DataFrame, path: Path) -> None:
    tests = table[table["test"] != "resume"].groupby("test", sort=False)
    if not len(tests):
        return
    figure = Figure(figsize=(4.5 * len(tests), 4), layout="constrained")
    for axes, (test, rows) in zip(
        figure.subplots(1, len(tests), squeeze=False)[0], tests, strict=True
    ):
        x, y = (
            ("workers", "speed_up")
            if "efficiency" in rows.dropna(axis=1)
            else ("people", "seconds")
        )
        for command, line in rows.groupby("command"):
            axes.loglog(line[x], line[y], marker="o", label=command)
        if x == "workers":
            axes.loglog(rows[x], rows[x] / rows[x].min(), ":", color="grey", label="ideal")
        for _, found in rows.dropna(subset="recall").iterrows() if "recall" in rows else ():
            axes.annotate(f" recall {found['recall']:.2f}", (found[x], found[y]), va="top")
        axes.set(title=f"Over {test}", xlabel=x, ylabel=y.replace("_", "-"))
        axes.set_xticks(rows[x], [f"{count:,.0f}" for count in rows[x]])
        axes.set_xticks([], minor=True)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("{x:g}")
        axes.legend()
    figure.savefig(path, dpi=120)


def print_table(table: pd.DataFrame) -> None:
    def cell(value: object) -> str:
        if isinstance(value, str):
            return value
        return "" if pd.isna(value) else f"{value:,.2f}".removesuffix(".00")

    heading(*table.columns)
    for values in table.itertuples(index=False):
        row(*map(cell, values))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    doubling = sorted({*(1 << power for power in range(CPU_COUNT.bit_length())), CPU_COUNT})
    counts = {"type": int, "nargs": "+", "metavar": "N"}
    parser.add_argument("tests", nargs="*", default=list(TESTS))
    parser.add_argument("--out", type=Path, default=Path("runs/scaling"))
    parser.add_argument("--cluster", type=Path, help="a profile without [elastic]")
    parser.add_argument("--people", default=[25_000, 50_000, 100_000], help="to match", **counts)
    parser.add_argument("--workers", default=doubling, help="of one thread each", **counts)
    parser.add_argument("--size", type=int, default=200_000, help="people, in the test of workers")
    parser.add_argument("--pruned", default=[100_000, 200_000], help="people, to prune", **counts)
    parser.add_argument("--scale", type=float, default=1, help="of the inputs of `commands`")
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    if not set(args.tests) <= set(TESTS):
        parser.error(f"the tests are {', '.join(TESTS)}")
    return args


def main() -> None:
    args, rows = arguments(), []
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.out) as scratch:
        bench = Bench(args, Path(scratch))
        for test in args.tests:
            for found in TESTS[test](bench):
                rows.append({"test": test, **found})
                table = pd.DataFrame(rows).dropna(axis="columns", how="all")
                table.to_csv(args.out / "scaling.csv", index=False)  # a long test may be cut short
    plot(table, args.out / "scaling.png")
    print_table(table)


if __name__ == "__main__":
    main()
