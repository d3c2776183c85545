"""What learning and evaluation cost.

    python jobs/learning_speed.py [search] [evaluate] [--people N]

`search` sets the paper's search (80 by 120) on 500 couples beside scorings of that cohort from
scratch by `kernel`, on one thread each. `evaluate` times whole commands on a large cohort.
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

from timing import heading, row, synthetic, tigermatch, timed

import tigermatch as tm


def search(folder: Path, seed: int) -> None:
    tigermatch("synth", "cohort", "-n", 1000, "--couples", 1, "--seed", seed, "--out", folder)
    cohort = tm.read_cohort(folder / "export.csv", folder / "questions.json")  # with no rule
    score = partial(tm.score_matrix, cohort, model="kernel", threads=1)
    train = partial(tm.train, cohort, folder / "couples.csv", threads=1)
    score(), train("evolutionary", generations=1), train(iterations=1)  # compile and import
    scoring = min(timed(score)[0] for _ in range(20))
    heading("Step", "Seconds", "Scorings")
    row("One scoring, at best", f"{scoring:.4f}", 1)
    for learner in ("evolutionary", "soft-gated", "learned-baseline", "learned-pam"):
        spent, _ = timed(train, learner)
        row(learner, f"{spent:.2f}", f"{spent / scoring:.0f}")


def evaluate(folder: Path, people: int, seed: int) -> None:
    cohort = synthetic(folder, people, "typical", seed)
    inputs = [cohort / "export.parquet", "--config", cohort / "tigermatch.toml"]
    inputs += ["--couples", cohort / "couples.parquet", "--out", cohort / "results"]
    heading("Model", "People", "Couples ranked", "Seconds", "MB")
    for model in ("baseline", "soft-gated"):
        wall = tigermatch("evaluate", *inputs, "--model", model)
        summary = json.loads((cohort / "results" / "summary.json").read_text())
        cells = people, summary["couples_ranked"], round(wall), summary["peak_memory_mb"]
        row(model, *(f"{cell:,}" for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["search"])
    parser.add_argument("--people", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    if unknown := set(args.names) - {"search", "evaluate"}:
        parser.error(f"there is no benchmark named {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        if "search" in args.names:
            search(Path(scratch, "search"), args.seed)
        if "evaluate" in args.names:
            evaluate(Path(scratch), args.people, args.seed)


if __name__ == "__main__":
    main()
