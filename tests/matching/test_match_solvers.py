"""Every solver on a cohort, against lists that are written out from the matrix of scores."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from brute_force import Instance, as_set

import tigermatch as tm
from tigermatch.cli.commands import synth
from tigermatch.matching import audit, max_weight, on_pool, sides, wishes
from tigermatch.run import Run
from tigermatch.runtime.stopwatch import Stopwatch


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    def cohort(people, market="mixed", shape="typical", turned=False):
        folder = tmp_path_factory.mktemp("cohort")
        synth.cohort(folder, people=people, shape=shape)
        rows = pd.read_csv(folder / "export.csv", dtype=str, keep_default_na=False)
        if market == "two sides":
            rows["gender"] = np.where(rows.index % 5 < 2, "woman", "man")
            rows["seeking"] = np.where(rows.index % 5 < 2, "man", "woman")
        if market == "groups":
            rows["gender"] = rows["seeking"] = [f"campus {k % 7}" for k in rows.index]
        rows = rows[::-1] if turned else rows
        return tm.read_cohort(rows, config=folder / "tigermatch.toml")

    return cohort


def written_out(cohort, preferences, **options):
    """Everyone's whole list, with ties."""
    everyone = len(cohort)
    table = tm.recommend(cohort, everyone, tiers=preferences == "tiers", **options)
    if preferences == "directional":
        pool = Run.of(cohort, **options).pool
        ends = (cohort.ids.get_indexer(table[end]).astype(np.int32) for end in ("id", "candidate"))
        table["score"] = pool.scorer.directional().pairs(*ends)
    table["level"] = table["tier"] if preferences == "tiers" else -table["score"]
    lists = {name: [] for name in cohort.ids}
    last = None
    for name, level, other in table.sort_values(["id", "level"])[
        ["id", "level", "candidate"]
    ].values:
        if (name, level) != last:
            lists[name].append([])
        lists[name][-1].append(other)
        last = name, level
    return Instance(lists, [], {})


@pytest.mark.parametrize("shape", ["typical", "alike"])
def test_under_one_score_the_stable_solvers_agree_with_greedy(make, shape):
    cohort = make(151, "two sides", shape)
    greedy = tm.match(cohort, seed=3)
    assert (greedy.solver, greedy.stable) == ("greedy", True)
    for solver in ("da", "roommates", *["best-stable"] * (shape == "typical")):
        found = tm.match(cohort, solver=solver, seed=3)
        assert found.solver == solver
        assert found.pairs.equals(greedy.pairs)
        assert found.unmatched.equals(greedy.unmatched)


@pytest.mark.parametrize(
    ("preferences", "options"),
    [
        ("directional", {}),
        ("directional", {"model": "pam"}),
        ("tiers", {"model": "merged", "tau": 0.1}),
    ],
)
@pytest.mark.parametrize(("market", "solver"), [("two sides", "da"), ("mixed", "roommates")])
def test_scores_are_solved_as_the_lists_that_they_make(make, market, solver, preferences, options):
    cohort = make(90, market)
    proposers = list(cohort.ids[np.arange(90) % 5 < 2]) if solver == "da" else None
    asked = solver if preferences == "tiers" else "auto"
    found = tm.match(cohort, solver=asked, preferences=preferences, proposers=proposers, **options)
    typed = written_out(cohort, preferences, **options).solve(proposers=proposers)
    assert (found.solver, found.details["lists"]) == (solver, "complete")
    assert ("auto" in found.details) == (asked == "auto")
    assert as_set(found) == as_set(typed)
    assert (found.blocking_pairs, found.odd_cycles) == (typed.blocking_pairs, typed.odd_cycles)


@pytest.mark.parametrize("preferences", ["mutual", "directional", "tiers"])
def test_the_audit_of_ones_own_matching(make, monkeypatch, preferences):
    monkeypatch.setattr(wishes, "_FIRST_LENGTH", 2)
    cohort = make(70)
    own = as_set(np.array(cohort.ids[:60]).reshape(-1, 2))
    market = written_out(cohort, preferences, model="pam")
    found = tm.match(cohort, preferences=preferences, model="pam", audit=own)
    assert (found.solver, found.match_rate) == ("given", pytest.approx(60 / 70))
    assert found.blocking_pairs == len(market.blocking(own)) > 0
    assert found.details["unacceptable_pairs"] == len(own - set(market.acceptable())) > 0


@pytest.mark.parametrize("rounds", [1, 30])
@pytest.mark.parametrize("preferences", ["directional", "tiers"])
def test_lists_from_the_sweep_are_audited_against_everyone(make, monkeypatch, preferences, rounds):
    for name, value in {"COMPLETE_UP_TO": 0, "LIST_LENGTH": 3, "_ROUNDS": rounds}.items():
        monkeypatch.setattr(on_pool, name, value)
    cohort = make(120, "two sides")
    found = tm.match(cohort, preferences=preferences, model="pam")
    market = written_out(cohort, preferences, model="pam")
    assert found.details["lists"] == "best candidates"
    assert found.blocking_pairs == len(market.blocking(as_set(found)))
    assert found.stable == (rounds > 1)


def test_nothing_is_proven_of_all_pairs_from_short_lists(make, monkeypatch, caplog):
    monkeypatch.setattr(on_pool, "COMPLETE_UP_TO", 0)
    found = tm.match(make(120, "two sides"), preferences="directional", solver="best-stable")
    assert (found.details["status"], found.stable) == ("optimal within the lists", True)
    assert "gap" not in found.details
    assert "only each person's best candidates" in caplog.text


def test_under_tiers_auto_is_stable_whatever_the_seed(make):
    cohort, options = make(150, "groups"), {"preferences": "tiers", "model": "pam", "tau": 0.1}
    seed = next(
        s for s in range(50) if tm.match(cohort, solver="roommates", seed=s, **options).odd_cycles
    )
    for solver in ("auto", "best-stable"):
        found = tm.match(cohort, solver=solver, seed=seed, time_limit=1e-6, **options)
        assert (found.stable, found.details["pairs_from"]) == (True, "greedy")
    assert found.details["gap"] > 0


def test_two_sides_are_found_under_a_rule_of_many_classes(monkeypatch):
    monkeypatch.setattr(sides, "_MOST_CLASSES", 4)
    rows = pd.DataFrame({"id": range(24), "role": ["mentor", "mentee"] * 12, "q": [1, 2, 3] * 8})
    rules = [
        {"kind": "same", "attribute": "town"},
        {"kind": "sides", "attribute": "role", "sides": ["mentor", "mentee"]},
    ]
    config = {"question": [{"column": "q", "type": "scale", "options": [1, 2, 3]}], "rule": rules}
    cohort = tm.read_cohort(rows.assign(town=rows["id"] // 6), config=config)
    assert tm.match(cohort, preferences="directional").solver == "da"


def test_best_stable_is_no_lighter_than_either_side_proposing(make):
    cohort, options = make(120, "two sides"), {"preferences": "tiers", "model": "kernel"}
    best = tm.match(cohort, solver="best-stable", **options)
    assert (best.stable, best.details["status"]) == (True, "optimal")
    for side in ("Gender=Woman", "gender=man"):
        assert best.total_weight >= tm.match(cohort, proposers=side, **options).total_weight


@pytest.mark.parametrize(
    ("market", "shape"),
    [("mixed", "typical"), ("groups", "typical"), ("two sides", "popular"), ("mixed", "alike")],
)
def test_maximum_weight_equals_that_of_networkx(make, monkeypatch, market, shape):
    monkeypatch.setattr(max_weight, "_LIST_LENGTH", 2)
    cohort = make(101, market, shape)
    graph = nx.from_pandas_edgelist(tm.recommend(cohort, 101), "id", "candidate", "score")
    best = sum(graph.edges[pair]["score"] for pair in nx.max_weight_matching(graph, weight="score"))
    found = tm.match(cohort, solver="max-weight")
    assert (found.details["status"], found.total_weight) == ("optimal", pytest.approx(best, 1e-10))
    assert all(graph.has_edge(*pair) for pair in as_set(found))

    monkeypatch.setattr(max_weight, "EXACT_UP_TO", 0)
    near = tm.match(cohort, solver="max-weight")
    assert near.total_weight - 1e-6 <= best <= near.details["bound"]
    assert near.details["gap"] < 0.1


@pytest.mark.parametrize(
    "options",
    [{"solver": "max-weight"}, {"preferences": "directional"}, {"preferences": "tiers"}],
    ids=str,
)
@pytest.mark.parametrize("shape", ["typical", "alike"])
def test_the_order_of_rows_decides_nothing(make, options, shape):
    one, other = (make(80, "two sides", shape, turned) for turned in (False, True))
    options = options | {"model": "kernel"}
    assert tm.match(one, **options).pairs.equals(tm.match(other, **options).pairs)


@pytest.mark.parametrize("solver", ["roommates", "max-weight", "best-stable"])
def test_a_cohort_with_no_eligible_pair(make, solver):
    found = tm.match(make(5), solver=solver, min_score=1000)
    assert (len(found.pairs), len(found.unmatched), found.stable) == (0, 5, True)
    assert "matched with someone else" not in "".join(found.unmatched["reason"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "da"}, "needs two sides"),
        ({"preferences": "directional", "proposers": "gender=woman"}, "needs two sides"),
        ({"preferences": "directional", "proposers": "sex=woman"}, "nobody has 'sex=woman'"),
        ({"preferences": "directional", "solver": "greedy"}, "needs mutual preferences"),
        ({"preferences": "tier"}, "Did you mean 'tiers'"),
        ({"audit": [("p01", "stranger")]}, "'stranger' is an unknown name"),
    ],
)
def test_a_request_that_does_not_fit_is_refused(make, options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.match(make(80), **options)


@pytest.mark.parametrize(
    "options", [{"solver": "da"}, {"preferences": "tiers", "proposers": "gender=woman"}]
)
def test_the_lack_of_two_sides_is_refused_before_any_work(make, monkeypatch, options):
    cohort = make(80)
    monkeypatch.setattr(Stopwatch, "stage", lambda _, name: pytest.fail(f"{name} began"))
    with pytest.raises(tm.InputError, match="needs two sides"):
        tm.match(cohort, **options)


def test_a_sample_cannot_show_a_matching_to_be_stable(make, monkeypatch):
    monkeypatch.setattr(audit, "ALL_PAIRS_UP_TO", 50)
    monkeypatch.setattr(audit, "SAMPLE", 20)
    found = tm.match(cohort := make(80))
    assert (found.blocking_pairs, found.checked, found.stable) == (0, "sample", None)
    assert tm.match(cohort, audit=[]).stable is False


@pytest.mark.parametrize("option", ["audit", "repair"])
def test_recommendations_are_not_taken_for_an_earlier_matching(make, tmp_path, option):
    (tmp_path / "summary.json").write_text("{}")
    tm.recommend(cohort := make(80), 1).to_csv(tmp_path / "recommendations.csv", index=False)
    with pytest.raises(tm.InputError, match="holds no matches"):
        tm.match(cohort, **{option: tmp_path})


def test_the_command_audits_its_own_result_and_spares_it(cli, triads, tmp_path):
    command = ("match", triads / "export.csv", "--questions", triads / "questions.json")
    first, second = tmp_path / "first", tmp_path / "second"
    assert cli(*command, "--solver", "max-weight", "--out", first).status == 0
    assert cli(*command, "--audit", first / "matches.csv", "--out", second).status == 0
    solved, audited = (json.loads((out / "summary.json").read_text()) for out in (first, second))
    assert (solved["status"], audited["solver"]) == ("optimal", "given")
    for key in ("pairs", "total_weight", "blocking_pairs", "match_rate"):
        assert solved[key] == audited[key]
    assert "overwritten" in cli(*command, "--audit", first / "matches.csv", "--out", first).err
