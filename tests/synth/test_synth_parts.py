"""`synth likes` and `synth ranks` in parts."""

import numpy as np
import pandas as pd
import pytest

from tigermatch.synth import likes, ranks


def table_in(folder):
    return pd.concat(map(pd.read_csv, sorted(folder.iterdir())), ignore_index=True)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(likes, "_PART", 50)
    monkeypatch.setattr(ranks, "_PART", 50)


@pytest.mark.parametrize(("command", "table"), [("likes", "likes.csv"), ("ranks", "lists.csv")])
def test_parts_are_the_same_on_any_threads_and_give_way_to_one_file(cli, tmp_path, command, table):
    for threads in (1, 2):
        out = tmp_path / str(threads)
        assert cli("synth", command, "-n", 120, "--threads", threads, "--out", out).status == 0
    assert table_in(tmp_path / "1" / table).equals(table_in(out / table))
    assert cli("synth", command, "-n", 20, "--out", out).status == 0
    assert (out / table).is_file()


def test_an_index_is_built_from_the_parts(cli, tmp_path):
    cli("synth", "ranks", "-n", 120, "--out", tmp_path)
    assert table_in(tmp_path / "lists.csv")["id"].tolist() == [f"p{k}" for k in range(1, 121)]
    given = tmp_path / "lists.csv", "--config", tmp_path / "tigermatch.toml"
    assert "Indexed 120 lists" in cli("ranks", "build", *given, "--out", tmp_path / "index").err


def test_each_part_of_a_market_has_people_of_its_own(cli, tmp_path):
    cli("synth", "likes", "-n", 70, "--others", 60, "--out", tmp_path)
    log = table_in(tmp_path / "likes.csv")
    assert log["from"].nunique() == 130 and (log["from"].str[0] != log["to"].str[0]).all()
    truth = likes.LikesRecipe(people=70, others=60).true_factors()
    assert len(np.unique(truth.taste, axis=0)) == 130
    assert truth.sides.side.tolist() == [1] * 70 + [2] * 60
