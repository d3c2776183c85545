"""`group`, `match --rounds`, and what `check` and `explain` say of groups."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.cli.invocation import Invocation

QUESTIONS = 'model = "pam"\n[[question]]\ncolumn = "Tidy"\nmax = 5\n'
QUICK = "--effort", 0.01
APART = '[[rule]]\nkind = "different"\nattribute = "Team"\n'
ONE_LEAD = '[[group_rule]]\nkind = "count"\nattribute = "Role"\nvalues = ["lead"]\nleast = 1\n'


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """Nine people in three teams, two of them leads, under a config with these lines."""
    monkeypatch.chdir(tmp_path)
    people = {"id": [f"00{k}" for k in range(9)], "Tidy": [1, 2, 3, 4, 5, 1, 2, 4, 5]}
    people |= {"Team": list("xyz") * 3, "Role": ["lead"] * 2 + ["member"] * 7}
    pd.DataFrame(people).to_csv("people.csv", index=False)

    def with_config(top="", tables=""):
        (tmp_path / "c.toml").write_text(f"{top}\n{QUESTIONS}{tables}")
        return "people.csv", "--config", "c.toml"

    return with_config


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def cohort():
    return tm.read_cohort("people.csv", config="c.toml")


def test_the_command_writes_what_python_returns(cli, inputs):
    done = cli("group", *inputs(), "--size", 4, "--out", "run")
    assert done.status == 0, done.err
    grouping, found = tm.group(cohort(), size=4), summary("run")
    assert isinstance(grouping, tm.Grouping) and grouping.sizes.tolist() == [4, 4]
    assert read("run/groups.csv").to_numpy().tolist() == grouping.groups.astype(str).values.tolist()
    assert len(read("run/unmatched.csv")) == found["unmatched"] == 1
    assert found["files"] == ["groups.csv", "report.html", "unmatched.csv"]
    assert found["settings"]["sizes"] == [[4, 4]] and found["bound"] >= found["total_weight"]


def test_a_dry_run_reads_the_rooms_and_writes_nothing(cli, inputs, tmp_path):
    cli("--version")  # registers the commands
    (tmp_path / "rooms.csv").write_text("room,size\nOak,4\nElm,5\n")
    words = ["group", *inputs(), "--rooms", "rooms.csv", "--out", "run"]
    before = Invocation(words).check()
    (tmp_path / "rooms.csv").write_text("room,size\nAsh,4\nElm,5\n")
    assert Invocation(words).check()["input_hash"] != before["input_hash"]
    assert not (tmp_path / "run").exists()


def test_only_a_min_score_that_the_user_set_is_a_rule(inputs):
    inputs()
    people = tm.read_cohort(
        "people.csv", config={"question": [{"column": "Tidy", "max": 5}], "min_overlap": 1}
    )
    assert len(tm.match(people).pairs) == 0  # the penalty takes every score to 0
    assert tm.group(people, size=3).unmatched.empty
    with pytest.raises(tm.InputError):
        tm.group(people, size=3, min_score=0)


def test_a_timetable_of_pairs_and_everyone_s_schedule(cli, inputs):
    done = cli("match", *inputs("rounds = 3", APART), *QUICK, "--out", "run")
    assert done.status == 0, done.err
    matches, schedules = read("run/matches.csv"), read("run/schedules.csv")
    assert list(matches) == ["a", "b", "score", "round", "table"]
    assert matches[["round", "table"]].agg("".join, axis=1).tolist() == [
        f"{r}{t}" for r in "123" for t in "1234"
    ]
    assert list(schedules) == ["id", "round", "table", "with", "reason"]
    assert (schedules["id"] + schedules["round"]).tolist() == [
        f"00{k}{r}" for k in range(9) for r in "123"
    ]
    seated = schedules[schedules["reason"] == ""].drop(columns="reason")
    rows = matches.to_numpy().tolist()
    both = [[x, r, t, y] for a, b, _, r, t in rows for x, y in ((a, b), (b, a))]
    assert seated.to_numpy().tolist() == sorted(both)
    assert set(schedules.drop(seated.index)[["table", "with"]].stack()) == {""}
    assert {"status", "bound", "gap"} <= summary("run").keys()


def test_blocking_pairs_of_a_timetable_take_the_rounds_as_capacity(inputs):
    inputs()
    matching, scores = tm.match(cohort(), rounds=2, effort=0.01), tm.score_matrix(cohort())
    met = {name: [] for name in scores.index}
    for a, b in matching.pairs[["a", "b"]].to_numpy():
        met[a].append(b), met[b].append(a)
    worst = {a: scores.loc[a, b].min() if len(b) == 2 else -np.inf for a, b in met.items()}
    blocking = sum(
        b not in met[a] and scores.loc[a, b] > max(worst[a], worst[b])
        for a, b in itertools.combinations(met, 2)
    )
    assert matching.blocking_pairs == blocking
    assert tm.match(cohort()).timetable is None


def test_one_round_has_the_columns_of_any_timetable(cli, inputs):
    assert cli("match", *inputs(), "--rounds", 1, "--out", "run").status == 0
    assert set(read("run/matches.csv")["round"]) == {"1"}
    assert sorted(read("run/schedules.csv")["table"]) == ["", *"11223344"]


def test_the_repair_of_a_timetable_is_a_timetable(cli, inputs):
    cli("match", *inputs(), "--rounds", 3, *QUICK, "--out", "run")
    done = cli("match", *inputs('withdrawn = ["003"]'), "--repair", "run", *QUICK, "--out", "again")
    assert done.status == 0, done.err
    assert set(read("again/matches.csv")["round"]) == set("123")
    assert "003" in set(read("again/changes.csv")["id"])


def test_a_repair_knows_the_names_that_a_spreadsheet_would_run(cli, inputs):
    Path("rooms.csv").write_text("room,size\n=Oak,4\n+Elm,4\n")
    words = "group", "people.csv", "--rooms", "rooms.csv", *QUICK
    Path("people.csv").write_text("id\n=a\n@b\nc\nd\ne\nf\ng\nh\n")
    cli(*words, "--out", "run")
    Path("people.csv").write_text("id\n@b\nc\nd\ne\nf\ng\nh\n")
    assert cli(*words, "--repair", "run", "--out", "again").status == 0
    room = read("run/groups.csv").set_index("id").loc["'=a", "group"]
    assert read("again/changes.csv").to_numpy().tolist() == [["'=a", room, "", "withdrew"]]


def test_rules_in_conflict_are_named_and_no_others(cli, inputs):
    """Only two trios can have a lead, whatever their teams."""
    done = cli("group", *inputs("", APART + ONE_LEAD), "--size", 3, *QUICK, "--out", "run")
    assert "Not everyone can be placed in groups of 3 under the count rule on Role. " in done.err
    assert set(read("run/unmatched.csv")["reason"]) == {
        "no group could take them under the count rule on Role"
    }
    together = '[[group_rule]]\nkind = "not_alone"\nattribute = "Team"\n'
    done = cli("group", *inputs("", APART + together), "--size", 3, *QUICK, "--out", "none")
    assert done.status == 2
    assert "the different rule on Team together with the not_alone rule on Team." in done.err


def test_forty_five_people_meet_six_others_from_other_departments():
    departments = np.repeat(["Sales", "Research", "Stores", "Legal"], [20, 13, 8, 4])
    roster = pd.DataFrame({"id": range(45), "Department": departments})
    config = {"rule": [{"kind": "different", "attribute": "Department"}]}
    pairs = tm.match(tm.read_cohort(roster, config=config), rounds=6).pairs
    ends = pairs[["a", "b"]].to_numpy(int)
    assert len({frozenset(pair) for pair in ends.tolist()}) == len(ends) == 6 * 22
    assert (departments[ends[:, 0]] != departments[ends[:, 1]]).all()
    assert all(len(np.unique(ends[pairs["round"] == r])) == 44 for r in range(1, 7))
    assert np.bincount(ends.ravel(), minlength=45).min() == 5


@pytest.mark.parametrize(("whole_group", "left_out"), [(True, 1), (False, 0)])
def test_a_trio_needs_a_time_that_suits_all_three(whole_group, left_out):
    roster = pd.DataFrame({"id": list("abc"), "Free": ["Mon;Tue", "Tue;Wed", "Mon;Wed"]})
    rule = {"kind": "overlap", "attribute": "Free", "whole_group": whole_group}
    people = tm.read_cohort(roster, config={"trios": True, "rule": [rule]}, model="equal")
    assert len(tm.match(people).unmatched) == left_out
    assert len(tm.match(people, rounds=1).unmatched) == left_out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("match --rounds 2 --preferences tiers", "`preferences` is for the stable matching"),
        ("match --rounds 2 --proposers Team=x", "`proposers` is for the stable matching"),
        ("match --rounds 2 --solver da", "cannot plan a timetable"),
        ("match --rounds 2 --prune", "`prune` does not apply"),
        ("match --played 1", "`played` is for a timetable"),
        ("group", "How large are the groups?"),
        ("group --size 3 --prune", "No such option"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(cli, inputs, words, message):
    done = cli(*words.split(), *inputs(), "--out", "run")
    assert done.status == 2 and message in done.err


def test_one_round_of_pairs_names_the_settings_that_it_leaves_unused(cli, inputs):
    done = cli("match", *inputs("group_size = 3", ONE_LEAD), "--out", "run")
    assert done.status == 0 and "not used: [[group_rule]], group_size." in done.err


def test_check_counts_candidates_seats_and_those_left_out(cli, inputs):
    done = cli("check", *inputs("", APART), "--size", 2, "--rounds", 7, "--out", "run")
    assert (
        "least 7 whom they may meet, and 9 people have" in done.err
        and "only 8 of the 9" in done.err
    )
    assert set(read("run/check.csv")["short_by"]) == {"1"}
    assert set(tm.check(cohort(), size=3)["short_by"]) == {0}
    done = cli("check", *inputs("group_size = 3", ONE_LEAD), "--out", "run")
    assert "under the count rule on Role" in done.err and summary("run")["unmatched"] == 3


def test_check_succeeds_where_no_group_can_be_formed(cli, inputs):
    done = cli("check", *inputs("", APART), "--size", 4, "--out", "run")
    assert done.status == 0 and "formed no group" in done.err
    assert summary("run")["unmatched"] == 9


def test_explain_accounts_for_a_group(cli, inputs):
    ids = ["002", "005", "006"]
    done = cli("explain", *inputs("", APART + ONE_LEAD), *ids)
    found, scores = tm.explain(cohort(), *ids), tm.score_matrix(cohort()).loc[ids, ids]
    assert done.out.strip() == str(found)
    assert found.total == pytest.approx(scores.sum().sum() / 2)
    assert found.members.set_index("id")["mean"].to_dict() == pytest.approx(scores.mean().to_dict())
    assert found.obstacles == [
        "the whole group: the count rule on Role",
        "002 and 005: the different rule on Team",
    ]
    assert tm.explain(cohort(), "000", "004", "008").eligible
    assert "are one person" in cli("explain", *inputs(), *ids, "002").err
    assert "name two people" in cli("explain", *inputs(), "002").err
