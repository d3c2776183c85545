"""What a cluster's driver and scheduler cost, and a simulation of clusters wider than this machine.

    python jobs/cluster_speed.py [load] [check] [replay] [memory] --out runs/cluster

Prints Markdown tables. All four take about half an hour on two cores, on Linux. Cohorts and records
stay in --out, so a replay for other --people, --cores or another network takes only seconds.
Delete the *.trace files there after a change to the code or the seed.
"""

import argparse
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from replay import ONE_MACHINE, Network, recorded, replay, scaled
from task_trace import Trace, on_cluster
from timing import heading, row, synthetic

WARM_UP_PEOPLE, REGION = 70_000, 50_000
MANY_THREADS = 64


class Records:
    """Runs that are made once, each on a new cluster whose workers have loaded their kernels."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args

    def cohort(self, people: int) -> Path:
        made = self.args.out / f"typical-{people}"
        return (
            made if made.exists() else synthetic(self.args.out, people, "typical", self.args.seed)
        )

    def words(self, command: str, people: int) -> list:
        """No rule applies, so no block is skipped."""
        folder = self.cohort(people)
        return [command, folder / "export.parquet", "--questions", folder / "questions.json"]

    def run(
        self, words: list, workers: int = 2, threads: int = 1, planned: int | None = None
    ) -> tuple[Trace, float]:
        """The trace, and the seconds that each worker took to load its kernels."""
        name = f"{words[0]} {words[1].parent.name} {workers}x{threads} {planned}.trace"
        if not (file := self.args.out / name).exists():
            warm_up = self.words(words[0], WARM_UP_PEOPLE)
            with (
                on_cluster(workers, threads) as run,
                tempfile.TemporaryDirectory(dir=self.args.out) as out,
            ):
                cold, warm = (run(*warm_up, "--out", out).workers for _ in range(2))
                trace = run(*words, "--out", out, planned=planned)
            file.write_bytes(pickle.dumps((trace, max(cold - warm, 0) / workers)))
        return pickle.loads(file.read_bytes())

    def pair(self, command: str, sizes: list[int]) -> tuple[list[tuple[int, Trace]], float]:
        """Records of two sizes, planned for a wide cluster."""
        runs = [self.run(self.words(command, people), planned=MANY_THREADS) for people in sizes]
        return [(n, trace) for n, (trace, _) in zip(sizes, runs, strict=True)], runs[-1][1]


def load(records: Records) -> None:
    """Processor seconds, on two workers that declare more threads than there may be cores."""
    small, large = records.args.sizes[1:]
    heading("Command", "People", "Threads", "Tasks", "Driver", "Scheduler", "Workers")
    for command, people, threads in (
        ("recommend", small, 2),
        ("recommend", small, MANY_THREADS // 2),
        ("recommend", large, MANY_THREADS),
        ("match", large, MANY_THREADS),
    ):
        trace, _ = records.run(records.words(command, people), threads=threads // 2)
        spent = (f"{seconds:,.1f}" for seconds in (trace.driver, trace.scheduler, trace.workers))
        row(f"`{command}`", f"{people:,}", threads, f"{trace.tasks:,}", *spent)
    print()
    heading("People", "Planned for threads", "Tasks", "Their seconds")
    for planned in (None, MANY_THREADS):
        trace, _ = records.run(records.words("recommend", large), planned=planned)
        row(f"{large:,}", trace.threads, f"{trace.tasks:,}", f"{trace.work:,.1f}")


def check(records: Records) -> None:
    """Real runs against replays of other runs' records, whose tasks ran on two workers."""
    from dask.system import CPU_COUNT

    least, small, large = records.args.sizes
    heading("Command", "People", "Workers", "Recorded at", "Real seconds", "Replayed", "Error")
    cases = [("recommend", small, 1 << power) for power in range(CPU_COUNT.bit_length())]
    for command, people, workers in (*cases, ("recommend", large, 2), ("match", small, 2)):
        real, _ = records.run(records.words(command, people), workers)
        pair, _ = records.pair(command, [least, small])
        seconds = replay(scaled(*pair, people, workers, 0), workers, ONE_MACHINE)
        figures = f"{real.wall:.1f}", f"{seconds:.1f}", f"{seconds / real.wall - 1:+.0%}"
        row(f"`{command}`", f"{people:,}", workers, f"{small:,}", *figures)


def simulate(records: Records) -> None:
    """Efficiency is the serial time and the tasks' time for one core, over cores × seconds."""
    args = records.args
    network = Network(args.cores_a_node, args.link * 1e9 / 8, args.file_system * 1e9)
    print(f"Simulated, on {network}\n")
    heading("Command", "People", "Cores", "Tasks", "Serial seconds", "Seconds", "Efficiency")
    for command in ("recommend", "match"):
        pair, loading = records.pair(command, args.sizes[1:])
        for people in args.people:
            one = scaled(*pair, people, 1, loading)
            for cores in args.cores:
                same = (people, cores) == (pair[1][0], MANY_THREADS)
                work = (
                    recorded(pair[1][1], loading) if same else scaled(*pair, people, cores, loading)
                )
                seconds, tasks = (
                    replay(work, cores, network),
                    sum(len(g.costs) for g in work.graphs),
                )
                efficiency = (one.serial + min(one.work, work.work)) / (cores * seconds)
                figures = f"{tasks:,}", f"{work.serial:.0f}", f"{seconds:,.0f}", f"{efficiency:.0%}"
                row(f"`{command}`", f"{people:,}", cores, *figures)


def memory(records: Records) -> None:
    """People meet only within regions. That shortens the sweep, and spares the driver nothing."""
    people, folder = records.args.most, records.args.out / f"regions-{records.args.most}"
    if not folder.exists():
        plain = records.cohort(people)
        (folder / "export.parquet").mkdir(parents=True)
        for part in sorted((plain / "export.parquet").iterdir()):
            table = parquet.read_table(part)
            regions = pa.array(np.arange(len(table)) % (people // REGION))
            parquet.write_table(
                table.append_column("region", regions), folder / "export.parquet" / part.name
            )
        rule = '[[rule]]\nkind = "same"\nattribute = "region"\n'
        (folder / "config.toml").write_text(
            f"questions = '{plain.resolve()}/questions.json'\n{rule}"
        )
    trace, _ = records.run(
        ["recommend", folder / "export.parquet", "--config", folder / "config.toml"]
    )
    heading("People", "Regions", "Driver's peak MB", "Driver's seconds")
    row(f"{people:,}", people // REGION, f"{trace.driver_mb:,}", f"{trace.driver:.1f}")


TESTS = {"load": load, "check": check, "replay": simulate, "memory": memory}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, usual = parser.add_argument, Network()
    add("tests", nargs="*", default=list(TESTS))
    add("--out", type=Path, default=Path("runs/cluster"))
    add("--sizes", type=int, nargs=3, default=[200_000, 400_000, 1_000_000], help="to record")
    add("--most", type=int, default=5_000_000, help="people, in the test of memory")
    add("--people", type=int, nargs="+", default=[1_000_000, 10_000_000], help="to simulate")
    add("--cores", type=int, nargs="+", default=[16, 64, 256], help="to simulate")
    add("--cores-a-node", type=int, default=usual.cores_a_node)
    add("--link", type=float, default=usual.link * 8 / 1e9, help="Gbit/s for each node")
    add("--file-system", type=float, default=usual.file_system / 1e9, help="GB/s in all")
    add("--seed", type=int, default=2028)
    args = parser.parse_args()
    if not set(args.tests) <= set(TESTS):
        parser.error(f"the tests are {', '.join(TESTS)}")
    return args


def main() -> None:
    args = arguments()
    args.out.mkdir(parents=True, exist_ok=True)
    for test in args.tests:
        TESTS[test](Records(args))
        print()


if __name__ == "__main__":
    main()
