"""What the benchmarks share: cohorts, timed commands and the peers' embedding."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import tigermatch as tm


def timed(function: Callable[..., Any], *args: object, **options: object) -> tuple[float, Any]:
    """The wall time of a call, and its result."""
    start = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - start, result


def apart(function: Callable[..., Any], *args: object) -> Any:
    """Call it in a process of its own, or later commands would inherit its peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def tigermatch(*args: object) -> float:
    """The wall time of one whole command in a new process."""
    words = [sys.executable, "-m", "tigermatch", *map(str, args)]
    return timed(subprocess.run, words, check=True)[0]


def heading(*titles: str) -> None:
    """Start a Markdown table."""
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def synthetic(folder: Path, people: int, shape: str, seed: int) -> Path:
    out = folder / f"{shape}-{people}"
    options = ["-n", people, "--shape", shape, "--seed", seed, "--format", "parquet"]
    tigermatch("synth", "cohort", *options, "--out", out)
    return out


def run(cohort: Path, *command: object, export: str = "export") -> dict:
    """A command's summary, with its wall time. No rule applies, so no block can be skipped."""
    out = cohort / "results"
    inputs = [cohort / f"{export}.parquet", "--questions", cohort / "questions.json"]
    seconds = tigermatch(*command, *inputs, "--out", out)
    return json.loads((out / "summary.json").read_text()) | {"wall": seconds}


def read(cohort: Path) -> tm.Cohort:
    return tm.read_cohort(cohort / "export.parquet", cohort / "questions.json")


def one_hot(cohort: tm.Cohort, asking: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[wants, has] of those `asking` and [has, wants] of everyone, one column an option.

    Wants are shares of a person's whole weight under the baseline.
    """
    answers, weights = cohort.answers, cohort.pool(cohort.config).scorer.model.tables.weights
    shares = weights[np.arange(len(weights)), answers.sheet.level]
    shares /= shares.sum(axis=1, keepdims=True).clip(1e-9)
    sheet, wants, has = answers.sheet, [], []
    accepted = answers.by_entry(stances.accepted() for stances in answers.stances)
    for q, question in enumerate(answers.questions):
        first, end = sheet.first_entry[q : q + 2]
        options, code = np.arange(question.size), sheet.entry[:, q, None] - first
        if sheet.first_word[q + 1] > sheet.first_word[q]:
            entries, own = (
                options + 1,
                sheet.chosen[:, sheet.first_word[q], None].view(np.int64) >> options & 1,
            )
        elif end - first > question.size + 1:
            entries, own = 1 << options, code >> options & 1
        else:
            entries, own = options + 1, code == options + 1
        has.append(own.astype(np.float32))
        wants.append(accepted[sheet.stance[:, q, None] + first + entries] * shares[:, q, None])
    queries = np.hstack([part[asking] for part in wants + has], dtype=np.float32)
    return queries, np.hstack(has + wants, dtype=np.float32)
