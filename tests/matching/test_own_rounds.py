"""Rounds of `solve`: withdrawals, exclusions, history, forced pairs and repairs."""

import json
import random
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from brute_force import Instance, as_set, random_instance
from conftest import ROOT

import tigermatch as tm


def loads_of(pairs):
    return Counter(name for pair in pairs for name in pair)


def written(path, pairs):
    pd.DataFrame(sorted(pairs), columns=["a", "b"]).to_csv(path, index=False)
    return path


class Allocation:
    """Five students and four projects under random limits, and a random round."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        students, projects = [f"s{k}" for k in range(5)], [f"p{k}" for k in range(4)]
        self.lists = {name: rng.sample(projects, 3) for name in students}
        self.lists |= {name: rng.sample(students, 5) for name in projects}
        self.capacities = {name: rng.randint(1, 3) for name in projects}
        self.minimums = {rng.choice(projects): rng.randint(0, 1)}
        self.shared = rng.randint(2, 3)  # by p0 and p1
        self.market = Instance(self.lists, students, self.capacities)
        every = [(project, student) for project in projects for student in students]
        forced, *self.excluded = rng.sample(every, 4)
        self.withdrawn = rng.sample(sorted(self.lists), rng.randint(0, 2))
        self.asked_for = [forced] * (seed % 3 > 0)
        self.forced = {pair for pair in self.asked_for if not {*pair} & {*self.withdrawn}}

    def solve(self, **options):
        limits = {"minimums": self.minimums, "groups": {"V": ["p0", "p1"]}}
        limits["group_capacities"] = {"V": self.shared}
        round_ = {"withdrawn": self.withdrawn, "exclude": self.excluded, "forced": self.asked_for}
        return self.market.solve(**limits | round_ | options)

    def possible(self):
        """Every matching that the round allows, whether or not it meets the minimums."""
        for pairs in {free | self.forced for free in self.market.matchings()}:
            load = loads_of(pairs)
            fits = all(n <= self.capacities.get(name, 1) for name, n in load.items())
            barred = pairs & {*self.excluded} or load.keys() & {*self.withdrawn}
            if fits and not barred and load["p0"] + load["p1"] <= self.shared:
                yield pairs

    def short(self, pairs):
        present = {n: least for n, least in self.minimums.items() if n not in self.withdrawn}
        return (Counter(present) - loads_of(pairs)).total()

    def merit(self, pairs):
        return -self.short(pairs), *self.market.merit(pairs - self.forced)


@pytest.mark.parametrize("seed", range(40))
def test_a_round_is_the_best_that_its_settings_allow(seed):
    case = Allocation(seed)
    possible = list(case.possible())
    if min(map(case.short, possible)):
        with pytest.raises(tm.InputError, match="The limits conflict"):
            case.solve(solver="max-weight")
        return
    found = case.solve(solver="max-weight")
    assert as_set(found) in possible
    assert case.merit(as_set(found)) == max(map(case.merit, possible))
    ranks = case.market.ranks()
    given = Counter(ranks[s, p] for p, s in as_set(found) if (s, p) in ranks)
    assert found.details["choices"].get("proposers", {}) == given
    assert case.solve(audit=found).broken.empty


@pytest.mark.parametrize("seed", range(40))
def test_a_repair_keeps_the_most_pairs_and_then_does_its_best(seed):
    case = Allocation(seed)
    earlier = case.rng.choice(case.market.matchings()[-200:])
    case.capacities[case.rng.choice(["p0", "p1", "p2"])] = 1
    found, possible = case.solve(solver="max-weight", repair=earlier), list(case.possible())
    pairs = as_set(found)
    assert pairs in possible
    assert len(pairs & earlier) == max(len(other & earlier) for other in possible)
    with_the_kept = [other for other in possible if pairs & earlier <= other]
    assert case.merit(pairs) == max(map(case.merit, with_the_kept))
    changes = {
        kind: as_set(zip(rows.a, rows.b, strict=True))
        for kind, rows in found.changes.groupby("change")
    }
    assert changes.get("ended", set()) == earlier - pairs
    assert changes.get("new", set()) == pairs - earlier


@pytest.mark.parametrize("seed", range(30))
def test_a_stable_round_is_stable_without_the_barred_pairs(seed):
    rng = random.Random(seed)
    market = random_instance(rng, 7, two_sided=True, ties=seed % 2, most_places=2)
    pairs = market.acceptable()
    excluded, gone = rng.sample(pairs, min(2, len(pairs))), rng.choice(sorted(market.lists))
    found = market.solve(exclude=excluded, withdrawn=gone, solver="da")
    left = market._replace(capacities=market.capacities | {gone: 0})
    assert not as_set(found) & {*excluded} and gone not in loads_of(as_set(found))
    assert {*left.blocking(as_set(found))} <= {*excluded}
    assert found.blocking_pairs == 0
    assert found.unmatched.set_index("id")["reason"][gone] == "withdrew"


@pytest.mark.parametrize("solver", ["auto", "greedy", "roommates", "best-stable", "max-min"])
def test_scores_with_numbers_for_ids(solver):
    scores = np.array([[0, 9, 2, 1], [9, 0, 3, 4], [2, 3, 0, 8], [1, 4, 8, 0]])
    first = tm.solve(scores=scores, solver=solver)
    assert as_set(tm.solve(scores=scores, solver=solver, exclude=first.pairs)) == {(0, 2), (1, 3)}
    assert as_set(tm.solve(scores=scores, solver=solver, forced=[(0, 3)])) == {(0, 3), (1, 2)}
    assert as_set(tm.solve(scores=scores, solver=solver, forced=first.pairs)) == as_set(first)
    repaired = tm.solve(scores=scores, solver=solver, repair=first, withdrawn=[0, 3])
    assert as_set(repaired) == {(1, 2)}
    assert repaired.changes["change"].tolist() == ["ended", "ended", "new"]


def test_later_choices_keep_their_ranks():
    lists = {"ana": ["x", "y", "z"], "bo": ["x", "z", "y"], "cy": ["w", "y"]}
    found = tm.solve(lists, exclude=[("ana", "y")], withdrawn=["x", "w"], solver="rank-maximal")
    assert as_set(found) == {("bo", "z"), ("cy", "y")}
    assert found.details["choices"] == {"proposers": {2: 2}}


def test_whoever_sat_out_goes_first(tmp_path):
    lists = {"ana": ["x"], "bo": ["v", "x"], "cy": ["y"], "di": ["z", "w"]}
    earlier = written(tmp_path / "1.csv", [("ana", "w"), ("di", "y"), ("cy", "x")])
    assert ("ana", "x") in as_set(tm.solve(lists, withdrawn="v"))
    found = tm.solve(lists, withdrawn="v", history=earlier)
    assert as_set(found) == {("bo", "x"), ("cy", "y"), ("di", "z")}
    assert found.details["first_pairs"] == 1


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"withdrawn": "zed"}, "withdrawn: 'zed' is not in"),
        ({"forced": [("ana", "zed")]}, "'zed' is an unknown name"),
        ({"forced": [("ana", "bo")]}, "lies within one side"),
        ({"forced": [("ana", "x"), ("bo", "x")]}, "'x' has 2, but a capacity of 1"),
        ({"forced": [("ana", "x")], "exclude": [("x", "ana")]}, "also in the exclusion file"),
        (
            {"forced": [("ana", "x"), ("bo", "y")], "capacities": {"x": 2}, "minimums": {"x": 2}},
            "the minimum of 'x' is 2, but at most 1 can be met",
        ),
    ],
)
def test_a_round_that_cannot_be(settings, fault):
    with pytest.raises(tm.InputError, match=fault):
        tm.solve({"ana": ["x", "y"], "bo": ["x", "y"]}, **settings)


def test_an_audit_names_what_breaks_the_round(tmp_path):
    lists = {name: ["x", "y"] for name in ("ana", "bo", "cy", "di")}
    pairs = [("ana", "x"), ("bo", "x"), ("cy", "y")]
    settings = {"withdrawn": "ana", "exclude": [("bo", "x")], "forced": [("di", "y")]}
    settings |= {"history": written(tmp_path / "1.csv", pairs[2:]), "capacities": {"x": 2}}
    assert tm.solve(lists, audit=pairs, **settings).broken.values.tolist() == [
        ["ana", "x", "one of them withdrew"],
        ["bo", "x", "the exclusion file"],
        ["cy", "y", "they met in an earlier round"],
        ["di", "y", "a forced pair is kept apart"],
    ]


@pytest.fixture
def projects(cli, tmp_path, monkeypatch):
    """Solve the example into a folder, with more lines in its config. `first` is made already."""
    shutil.copytree(ROOT / "configs" / "projects", tmp_path / "projects")
    monkeypatch.chdir(tmp_path / "projects")

    def run(out, *options, lines=""):
        config = (ROOT / "configs" / "projects.toml").read_text()
        (tmp_path / "c.toml").write_text(config + lines)
        done = cli("solve", "--config", tmp_path / "c.toml", *options, "--out", tmp_path / out)
        done.table = lambda name: pd.read_csv(tmp_path / out / f"{name}.csv", dtype=str)
        done.project = None if done.status else dict(done.table("matches")[["a", "b"]].values)
        return done

    run.first = run("first")
    return run


def test_a_repair_from_the_command_line(projects, tmp_path):
    before = projects.first.project
    (alone,) = (student for student, project in before.items() if project == "P4")
    with (tmp_path / "projects" / "choices.csv").open("a") as choices:
        choices.write("2031/03/09 9:00:00,ida@example.org,Ida Roy,Clay filters,Plant dyes,\n")
    done = projects("second", "--repair", tmp_path / "first", "--withdrawn", alone)
    assert done.project == {s: p for s, p in before.items() if s != alone} | {
        "ida@example.org": "P6"
    }
    assert "can no longer all be met" in done.err and "'P4' has 0, but a minimum of 1" in done.err
    assert done.table("changes")["change"].tolist() == ["ended", "new"]
    assert dict(done.table("mail")[["recipient", "status"]].values) == {
        "ida@example.org": "matched",
        "P6": "matched",
        "P4": "partner withdrew",
    }
    assert alone not in (tmp_path / "second" / "summary.json").read_text()
    refused = projects("third", "--repair", tmp_path / "first", lines='history = "first"')
    assert refused.status == 2 and "is in the history" in refused.err


def test_a_repair_by_hand_and_a_next_round(projects, tmp_path):
    before = projects.first.project
    edited = before | {"eli@example.org": "P6"}
    mine = written(tmp_path / "mine.csv", edited.items())
    done = projects("edited", "--audit", mine, "--repair", tmp_path / "first")
    assert done.project == edited
    assert done.table("changes")["reason"][0] == "changed by hand"
    assert {*done.table("mail")["recipient"]} == {
        "eli@example.org",
        "P6",
        before["eli@example.org"],
    }

    written(tmp_path / "forced.csv", [("Ana Reyes", "Paper from nettles")])
    later = projects("next", lines='history = ["first"]\nforced = "forced.csv"')
    assert later.project["ana@example.org"] == "P4"
    assert not later.project.items() & before.items()
    assert json.loads((tmp_path / "next" / "summary.json").read_text())["forced_pairs"] == 1


def test_a_repair_under_pseudonyms(projects, tmp_path):
    hidden = 'pseudonyms = "secret.key"\n'
    first = projects("hidden", lines=hidden)
    done = projects("again", "--repair", tmp_path / "hidden", "--withdrawn", "P4", lines=hidden)
    assert len(done.project.items() & first.project.items()) == len(first.project) - 1
    assert "example.org" not in done.table("changes").to_csv()
    assert done.table("mail")["recipient"].str.contains("example.org").sum() == 1
