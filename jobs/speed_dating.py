"""Held-out decisions of real speed dates, beside a popularity baseline.

    python jobs/speed_dating.py FOLDER

FOLDER holds Fisman and Iyengar's data as decisions.csv (iid, pid, gender, dec) and people.csv
(iid, gender). Each fifth of the dates is hidden in turn, in both directions, from `factorize`.
"""

import argparse
import logging
import tempfile
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from timing import heading, row, tigermatch

import tigermatch as tm
from tigermatch.learning.likes.calibration import forecast_quality
from tigermatch.models.factors import FusionName

FOLDS = 5
CONFIG = 'id = "iid"\n[[rule]]\nkind = "sides"\nattribute = "gender"\nsides = ["0", "1"]\n'


def forecasts(seen: pd.DataFrame, hidden: pd.DataFrame, people: Path, config: Path) -> pd.DataFrame:
    """The hidden decisions with each model's chance, and each fusion's score of their pair."""
    factors = tm.factorize(seen[["iid", "pid", "dec"]], people, config)
    cohort = tm.read_cohort(factors)
    a, b = (cohort.ids.get_indexer(hidden[end]) for end in ("iid", "pid"))
    # Popularity is the share of yeses that a person got, with two average decisions added.
    got = seen.groupby("pid")["dec"].agg(["sum", "size"]).reindex(cohort.ids, fill_value=0)
    popularity = ((got["sum"] + 2 * seen["dec"].mean()) / (got["size"] + 2)).to_numpy()
    columns = {
        "popularity": popularity[b],
        "factors": 1 / (1 + np.exp(-np.vecdot(factors.taste[a], factors.appeal[b]))),
        "both popularities": popularity[a] * popularity[b],
    }
    for fusion in get_args(FusionName):
        columns[fusion] = tm.score_matrix(cohort, factors={"fusion": fusion}).to_numpy()[a, b]
    return hidden.assign(**columns)


def quality(rows: pd.DataFrame, model: str, outcome: str) -> dict[str, float]:
    return forecast_quality(rows[model].to_numpy(float), rows[outcome].to_numpy(bool))


def report(scored: pd.DataFrame) -> None:
    """Print the tables. A chooser's AUC is taken within a fold, as each fold has its own fit."""
    mixed = [rows for _, rows in scored.groupby(["iid", "fold"]) if rows["dec"].nunique() == 2]
    print(f"\n{len(scored):,} held-out decisions, of which {scored['dec'].mean():.3f} said yes")
    heading("Model", "AUC", "AUC within one chooser", "Log loss", "Brier", "Mean chance")
    for model in ("popularity", "factors"):
        own = np.mean([quality(rows, model, "dec")["auc"] for rows in mixed])
        found = quality(scored, model, "dec")
        figures = found["auc"], own, found["log_loss"], found["brier"], found["mean_chance"]
        row(model, *(f"{figure:.3f}" for figure in figures))
    dates = scored[scored["iid"] < scored["pid"]]
    print(f"\nAUC for a yes from both, over {len(dates):,} held-out dates")
    heading(*(models := ("both popularities", *get_args(FusionName))))
    row(*(f"{quality(dates, model, 'match')['auc']:.3f}" for model in models))


def commands(data: Path, config: Path, scratch: Path) -> None:
    gender = pd.read_csv(data / "people.csv", dtype=str).set_index("iid")["gender"]
    known = ["--people", data / "people.csv", "--config", config]
    for name, options in {"sides from people.csv": known, "sides from the log": []}.items():
        tigermatch("factorize", data / "decisions.csv", *options, "--out", scratch / "f")
        for command in ("recommend", "match"):
            tigermatch(command, scratch / "f", *options, "--out", scratch / "r")
        lists = pd.read_csv(scratch / "r" / "recommendations.csv", dtype=str)
        same = lists["id"].map(gender) == lists["candidate"].map(gender)
        print(f"{name}: {same.sum()} of {len(lists):,} within a gender")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    logging.getLogger("tigermatch").setLevel(logging.ERROR)
    log = pd.read_csv(data / "decisions.csv", dtype={"iid": str, "pid": str})
    date = log.groupby([log[["iid", "pid"]].min(axis=1), log[["iid", "pid"]].max(axis=1)]).ngroup()
    log["fold"] = np.random.default_rng(0).permutation(date.max() + 1)[date] % FOLDS
    log["match"] = log.groupby(date)["dec"].transform("min")
    with tempfile.TemporaryDirectory() as scratch:
        (config := Path(scratch, "dating.toml")).write_text(CONFIG)
        splits = ((log[log["fold"] != k], log[log["fold"] == k]) for k in range(FOLDS))
        report(pd.concat(forecasts(*split, data / "people.csv", config) for split in splits))
        commands(data, config, Path(scratch))


if __name__ == "__main__":
    main()
