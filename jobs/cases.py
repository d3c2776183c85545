"""Every command with its Python function, and the inputs that the benchmarks give them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from exports import SHAPES, write_export
from timing import tigermatch

import tigermatch as tm

COHORT = "{export} --config {folder}/tigermatch.toml"
COUPLES = f"{COHORT} --couples {{folder}}/couples.csv"


class Case(NamedTuple):
    kind: str  # of input
    words: str  # the command, less --out
    call: Callable[[Path], object]  # the same in Python, from the folder of the input
    most: int = 1_000_000  # people, beyond which it is not run

    def command(self, folder: Path) -> list[str]:
        export = next(folder.glob("export.*"), None)
        return [word.format(folder=folder, export=export) for word in self.words.split()]


def cohort(folder: Path) -> tm.Cohort:
    return tm.read_cohort(next(folder.glob("export.*")), config=folder / "tigermatch.toml")


def matched(folder: Path, **options: object) -> str:
    return tm.report_html(people := cohort(folder), tm.match(people, **options), **options)


def factors(folder: Path) -> tm.Cohort:
    return tm.read_cohort(folder / "factors.npz")


def rank_lists(folder: Path) -> tm.Cohort:
    return tm.read_cohort(folder / "lists.parquet", config=folder / "tigermatch.toml")


def near(folder: Path) -> pd.DataFrame:
    return tm.RankIndex.load(folder / "index").within(folder / "queries.parquet", 0.1)


RANKS = "{folder}/lists.parquet --config {folder}/tigermatch.toml"
CASES = {
    "match": Case("form", f"match {COHORT}", matched, 100_000),
    "recommend": Case("form", f"recommend {COHORT}", lambda f: tm.recommend(cohort(f)), 100_000),
    "match --prune": Case("form", f"match {COHORT} --prune", lambda f: matched(f, prune=True)),
    "recommend --balance": Case(
        "form",
        f"recommend {COHORT} --balance",
        lambda f: tm.recommend(cohort(f), balance=True),
        30_000,
    ),
    "check": Case("form", f"check {COHORT}", lambda f: tm.check(cohort(f)), 100_000),
    "explain": Case("form", f"explain {COHORT} u0 u1", lambda f: tm.explain(cohort(f), "u0", "u1")),
    "init": Case("form", "init {export}", cohort),
    "tensors": Case(
        "form",
        f"tensors {COHORT} --pairs {{folder}}/pairs.parquet",
        lambda f: tm.pair_tensors(cohort(f), f / "pairs.parquet"),
    ),
    "train": Case("form", f"train {COUPLES}", lambda f: tm.train(cohort(f), f / "couples.csv")),
    "evaluate": Case(
        "form",
        f"evaluate {COUPLES} --model baseline --model pam --no-analyses",
        lambda f: tm.evaluate(cohort(f), f / "couples.csv", ["baseline", "pam"], analyses=False),
    ),
    "solve": Case("form", "solve {folder}/pairs.parquet", lambda f: tm.solve(f / "pairs.parquet")),
    "factorize": Case(
        "likes",
        "factorize {folder}/likes.parquet",
        lambda f: tm.factorize(f / "likes.parquet"),
        100_000,
    ),
    "recommend, factors": Case(
        "likes", "recommend {folder}/factors.npz", lambda f: tm.recommend(factors(f)), 100_000
    ),
    "simulate": Case(
        "likes", "simulate {folder}/factors.npz", lambda f: tm.simulate(factors(f)), 1000
    ),
    "ranks build": Case("ranks", f"ranks build {RANKS}", lambda f: tm.RankIndex(rank_lists(f))),
    "ranks query": Case(
        "ranks", "ranks query {folder}/index --queries {folder}/queries.parquet --radius 0.1", near
    ),
    "match, kendall": Case("ranks", f"match {RANKS}", lambda f: tm.match(rank_lists(f)), 100_000),
}


def write_input(folder: Path, kind: str, people: int, seed: int, shape: str, ending: str) -> None:
    if kind == "form":
        write_export(folder, SHAPES[shape], people, ending, seed)
        _scored_pairs(people, seed).to_parquet(folder / "pairs.parquet")
        return
    options = "--seed", seed, "--format", "parquet", "--out", folder
    if kind == "likes":
        tigermatch("synth", "likes", "-n", people // 2, *options)
        return
    tigermatch("synth", "ranks", "-n", people, "--items", 15, "--clusters", 50, *options)
    pd.read_parquet(folder / "lists.parquet").head(2000).to_parquet(folder / "queries.parquet")
    tigermatch(*CASES["ranks build"].command(folder), "--out", folder / "index")


def _scored_pairs(people: int, seed: int) -> pd.DataFrame:
    """Three distinct pairs for each person."""
    rng, a = np.random.default_rng(seed), np.arange(people).repeat(3)
    b = (a + np.tile(1 + rng.choice(people // 2 - 1, 3, replace=False), people)) % people
    ids = pd.Index(np.arange(people)).map("u{}".format)
    return pd.DataFrame({"a": ids[a], "b": ids[b], "score": rng.random(len(a))})
