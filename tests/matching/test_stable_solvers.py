import json
import random
from itertools import permutations, product

import pytest
from brute_force import Instance, as_set, instances, random_instance
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

import tigermatch as tm
from tigermatch.matching import programme

CASES = json.loads((ROOT / "tests" / "cases" / "preference_lists.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_published_case(case):
    market = Instance(case["preferences"], case["proposers"], case["capacities"])
    expected = case["expected"]
    stable = set(map(as_set, expected["stable_matchings"]))
    found, best = market.solve(), market.solve(solver="best-stable")
    assert found.solver == ("roommates" if case["kind"] == "roommates" else "da")
    assert sorted(map(sorted, found.odd_cycles)) == (expected["odd_parties"] or [])
    if not stable:
        assert found.details["stable_matching_exists"] is False
        assert found.blocking_pairs == len(market.blocking(as_set(found)))
        assert found.blocking_pairs >= expected["min_blocking_pairs"]
        assert best.details["status"] == "infeasible"
        assert not best.stable
        return
    assert {as_set(found), as_set(best)} <= stable
    assert found.stable
    assert best.details["status"] == "optimal"
    if expected["min_rank_sum"]:
        assert best.total_weight == expected["min_rank_sum"]
    if expected["proposer_optimal"]:
        receivers = set(market.lists) - set(market.proposers)
        assert as_set(found) == as_set(expected["proposer_optimal"])
        assert as_set(market.solve(proposers=receivers)) == as_set(expected["receiver_optimal"])


@settings(max_examples=150)
@given(instances(7, two_sided=True, ties=False, most_places=3))
def test_deferred_acceptance_is_best_for_every_proposer(market):
    found, stable, ranks = as_set(market.solve()), market.stable_matchings(), market.ranks()
    assert found in stable

    def partners(name, matching):
        return sorted(ranks[name, b if a == name else a] for a, b in matching if name in (a, b))

    for name, other in product(market.proposers, stable):
        assert partners(name, found) <= partners(name, other)


@settings(max_examples=100)
@given(instances(8, two_sided=True, ties=True, most_places=2), st.integers(0, 9))
def test_deferred_acceptance_with_ties_is_weakly_stable(market, seed):
    found = market.solve(seed=seed)
    assert found.stable
    assert not market.blocking(as_set(found))


def test_the_seed_breaks_ties_and_the_order_of_rows_does_not():
    lists = {"x": [["ann", "bo", "cy"]], "ann": ["x"], "bo": ["x"], "cy": ["x"]}
    turned = dict(reversed(lists.items())) | {"x": [["cy", "ann", "bo"]]}
    winners = set()
    for seed in range(20):
        found = as_set(tm.solve(lists, proposers=["x"], seed=seed))
        assert found == as_set(tm.solve(turned, proposers=["x"], seed=seed))
        winners |= found
    assert len(winners) == 3


def test_identical_long_lists_need_no_recursion():
    left, right = list(range(1500)), list(range(1500, 3000))
    lists = dict.fromkeys(left, right) | dict.fromkeys(right, left)
    assert as_set(tm.solve(lists, proposers=left)) == set(zip(left, right, strict=True))


def test_26_of_27_instances_of_four_roommates_are_solvable():
    orders = [permutations(set(range(4)) - {person}) for person in range(4)]
    solvable = [tm.solve(dict(enumerate(lists))).stable for lists in product(*orders)]
    assert (sum(solvable), len(solvable)) == (1248, 1296)


@settings(max_examples=300)
@given(instances(8, two_sided=False, ties=False, most_places=1))
def test_roommates_finds_a_stable_matching_if_there_is_one(market):
    found = market.solve()
    assert (
        found.stable == found.details["stable_matching_exists"] == bool(market.stable_matchings())
    )
    assert found.blocking_pairs == len(market.blocking(as_set(found)))


def test_all_but_one_of_each_odd_cycle_are_stable():
    cycles = 0
    for seed in range(120):
        rng = random.Random(seed)
        market = random_instance(
            rng, rng.randint(9, 45), two_sided=False, ties=False, most_places=1
        )
        found, ranks = market.solve(), market.ranks()
        left_out = {cycle[0] for cycle in found.odd_cycles}
        assert left_out == set(found.unmatched["id"][found.unmatched["reason"].str.contains("odd")])
        assert all(left_out & set(pair) for pair in market.blocking(as_set(found)))
        for cycle in found.odd_cycles:
            cycles += 1
            assert len(cycle) % 2
            for k, name in enumerate(cycle):
                assert ranks[name, cycle[(k + 1) % len(cycle)]] < ranks[name, cycle[k - 1]]
    assert cycles > 20


def test_odd_cycles_among_ties_prove_nothing(caplog):
    lists = {"a": [["b", "c"]], "b": ["c", "a"], "c": ["a", "b"]}
    unlucky = next(found for seed in range(20) if not (found := tm.solve(lists, seed=seed)).stable)
    assert unlucky.details["stable_matching_exists"] is None
    assert "try best-stable" in caplog.text
    assert all(tm.solve(lists, seed=seed, solver="best-stable").stable for seed in range(20))


@pytest.mark.parametrize("two_sided", [True, False])
@pytest.mark.parametrize("ties", [True, False])
@pytest.mark.parametrize("most_places", [1, 2])
@settings(max_examples=50)
@given(data=st.data())
def test_best_stable_equals_brute_force(data, two_sided, ties, most_places):
    people = 7 if two_sided or most_places == 1 else 5
    market = data.draw(instances(people, two_sided=two_sided, ties=ties, most_places=most_places))
    found, stable = market.solve(solver="best-stable"), market.stable_matchings()
    assert found.details["status"] == ("optimal" if stable else "infeasible")
    if stable:
        assert as_set(found) in stable
        assert (len(found.pairs), -found.total_weight) == max(map(market.merit, stable))


def test_an_infeasible_programme_says_whose_pairs_it_returns(caplog):
    lists = {
        "a": ["b", "c", "d"],
        "b": ["c", "a", "d"],
        "c": ["a", "b", "d"],
        "d": [["a", "b", "c"]],
    }
    found = tm.solve(lists, solver="best-stable")
    assert (found.details["status"], found.details["pairs_from"]) == ("infeasible", "roommates")
    assert "No stable matching exists" in caplog.text


def test_a_time_limit_gives_a_stable_matching_and_its_gap(caplog):
    market = random_instance(random.Random(1), 70, two_sided=True, ties=True, most_places=2)
    found = market.solve(solver="best-stable", time_limit=1e-6)
    assert found.stable
    assert found.details["status"] == "time limit"
    assert 0 < found.details["gap"] < 1
    assert "The time limit ran out" in caplog.text


def test_a_programme_that_is_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(programme, "MOST_PAIRS", 2)
    lists = {"a": [["b", "c"]], "b": [["a", "c"]], "c": [["a", "b"]]}
    with pytest.raises(tm.InputError, match="2 pairs at most, and would have 3"):
        tm.solve(lists, solver="best-stable")


@settings(max_examples=150)
@given(instances(6, two_sided=False, ties=True, most_places=2), st.randoms(use_true_random=True))
def test_the_audit_counts_the_blocking_pairs_of_any_matching(market, rng):
    anyone = {name: [other for other in market.lists if other != name] for name in market.lists}
    own = rng.choice(market._replace(lists=anyone).matchings())
    found = market.solve(audit=own)
    assert (found.solver, as_set(found)) == ("given", own)
    assert found.blocking_pairs == len(market.blocking(own))
    assert found.details["unacceptable_pairs"] == len(own - set(market.acceptable()))
    assert found.match_rate == pytest.approx(len({n for p in own for n in p}) / len(market.lists))
    one_sided = len(market.ranks()) - 2 * len(market.acceptable())
    assert found.details["one_sided_listings"] == one_sided


def test_each_unmatched_person_has_a_reason():
    lists = {"a": ["x"], "b": ["x", "z"], "c": [], "d": ["y"], "x": ["a", "b"], "y": [], "z": ["b"]}
    found = tm.solve(lists, proposers=["a", "b", "c", "d"], capacities={"z": 0})
    assert dict(found.unmatched.values) == {
        "b": "every eligible candidate was matched with someone else",
        "c": "their list is empty",
        "d": "nobody on their list lists them",
        "y": "their list is empty",
        "z": "their capacity is 0",
    }


@pytest.mark.parametrize(
    ("lists", "options", "message"),
    [
        (
            {"ann": ["bob"], "bo": []},
            {},
            "list of 'ann': 'bob' is an unknown name. Did you mean 'bo'",
        ),
        ({"ann": ["ann"]}, {}, "'ann' lists themselves"),
        ({"ann": "bo", "bo": []}, {}, "'bo' is not a list"),
        ({"ann": {"bo", "cy"}, "bo": [], "cy": []}, {}, "is not a list"),
        ({"ann": [[["bo"]]], "bo": []}, {}, "a tie within a tie"),
        ({}, {}, "nobody to match"),
        ({1: [], "1": []}, {}, "Two names are both written"),
        ({"ann": []}, {"capacities": {"ann": -1}}, "'ann': '-1' .* cannot be negative"),
        ({"ann": []}, {"capacities": {"ann": 1.5}}, "is not a capacity"),
        ({"ann": []}, {"capacities": {"bo": 1}}, "capacities: 'bo' is an unknown name"),
        ({"ann": []}, {"proposers": ["bo"]}, "proposers: 'bo' is an unknown name"),
        ({"ann": ["bo"], "bo": []}, {"proposers": ["ann", "bo"]}, "on the same side"),
        ({"ann": []}, {"solver": "da"}, "needs two sides"),
        ({"ann": []}, {"solver": "greedy"}, "needs one score for each pair"),
        ({"ann": []}, {"solver": "roommates", "capacities": {"ann": 2}}, "0 and 1 only"),
        ({"ann": []}, {"solver": "roomates"}, "Did you mean 'roommates'"),
        ({"ann": []}, {"time_limit": 0}, "time_limit"),
        ({"ann": []}, {"seed": -1}, "seed"),
        ({"ann": []}, {"audit": [("ann", "ann")]}, "paired with themselves"),
        ({"ann": []}, {"audit": ["ann"]}, "is not a pair"),
    ],
)
def test_bad_input_is_refused(lists, options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.solve(lists, **options)


def test_cutting_lists_to_the_stable_range_keeps_the_optimum(monkeypatch):
    def best(market):
        found = market.solve(solver="best-stable")
        return found.details["status"], found.total_weight

    kind = {"two_sided": False, "ties": False, "most_places": 1}
    markets = [random_instance(random.Random(seed), 30, **kind) for seed in range(40)]
    cut = list(map(best, markets))
    assert any(weight < m.solve().total_weight for m, (_, weight) in zip(markets, cut, strict=True))
    monkeypatch.setattr(
        "tigermatch.matching.on_lists.within_stable_range", lambda _, pairs, k: pairs
    )
    assert cut == list(map(best, markets))
