"""What each release stored still opens, and gives what it gave then.

A folder in `cases/stored` was written by the release that it is named for, from synthetic people.
It is never written again.
"""

import json
import shutil

import pandas as pd
import pytest
from conftest import ROOT

import tigermatch as tm

RELEASES = sorted((ROOT / "tests/cases/stored").iterdir())
MATCH = "match export.csv --config round.toml"
USES = {
    "config": (MATCH, "matches"),
    "model": (f"{MATCH} --model learned/model.toml", "matches"),
    "factors": ("recommend fitted -k 2", "recommendations"),
    "equilibrium": (
        "recommend fitted --equilibrium today --only online.csv -k 2",
        "recommendations",
    ),
    "index": ("ranks query index --id p1 -k 19", "neighbours"),
}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    return tmp_path / "stored"


def assert_as_then(cli, kind, command, table):
    result = cli(*command.split(), "--out", "now")
    assert result.status == 0, result.err
    then, now = pd.read_csv(f"expected/{kind}.csv"), pd.read_csv(f"now/{table}.csv")
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-4)


@pytest.mark.parametrize("kind", USES)
def test_a_stored_file_gives_the_results_that_it_gave(kind, stored, cli):
    assert_as_then(cli, kind, *USES[kind])


@pytest.mark.parametrize("stored", RELEASES[1:], indirect=True, ids=lambda path: path.name)
def test_a_drafted_config_gives_the_matches_that_it_gave(stored, cli):
    """The form is invented. `init --for dating` drafted the config, which was not edited."""
    assert_as_then(cli, "drafted", "match form.csv --config drafted.toml", "matches")


def test_a_stored_run_folder_is_reported_repaired_and_replaced(stored, cli):
    assert "match: finished" in cli("status", "week1").out
    assert cli(*MATCH.split(), "--repair", "week1", "--out", "mended").status == 0
    kept, then = pd.read_csv("mended/matches.csv"), pd.read_csv("week1/matches.csv")
    pd.testing.assert_frame_equal(kept[then.columns], then, rtol=1e-4)
    assert cli(*MATCH.split(), "--seed", 1, "--out", "week1").status == 0
    assert json.loads((stored / "week1/summary.json").read_text())["settings"]["seed"] == 1


def test_a_stored_profile_gives_a_script(stored, cli):
    result = cli(
        "submit", "--cluster", "site.toml", "--dry-run", "--", *MATCH.split(), "--out", "o"
    )
    assert result.status == 0, result.err
    assert "#SBATCH --time=" in result.out


def test_stored_factors_open_though_two_of_their_ids_now_count_as_one(tmp_path):
    ids = ["Zo\u00eb", "Zoe\u0308", "bo@x.org", "bo@x.org."]
    tm.own_factors([[0.5]] * 4, [[0.5]] * 4, ids).save(path := tmp_path / "factors.npz")
    cohort = tm.read_cohort(path)
    tm.equilibrium(cohort).save(saved := tmp_path / "equilibrium.npz")
    assert len(tm.recommend(cohort, only=ids, equilibrium=saved)) == 12
