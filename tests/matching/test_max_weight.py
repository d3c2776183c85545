from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from brute_force import as_set, instances
from hypothesis import given, settings
from hypothesis import strategies as st

import tigermatch as tm
from tigermatch.matching import max_weight
from tigermatch.matching.edges import Edges
from tigermatch.matching.max_weight import relax


def random_pairs(seed, people, shape):
    rng = np.random.default_rng(seed)
    a, b = np.array(list(combinations(range(people), 2))).T
    points, appeal = rng.random((people, 2)), rng.random(people)
    score = {
        "uniform": rng.uniform(-20, 100, len(a)),
        "whole": rng.integers(1, 4, len(a)).astype(float),
        "near": 2 - np.linalg.norm(points[a] - points[b], axis=1),
        "popular": appeal[a] * appeal[b] * 1e-6,
        "groups": np.where(a % 5 == b % 5, 50 + rng.random(len(a)), 0),
        "sides": np.where((a % 3 == 0) != (b % 3 == 0), rng.random(len(a)) * 1e9, -1),
    }[shape]
    kept = rng.random(len(a)) < rng.choice([2.5 / people, 0.5, 1])
    kept[0] = True
    return pd.DataFrame({"a": a, "b": b, "score": score})[kept]


def heaviest_by_networkx(table):
    graph = nx.from_pandas_edgelist(table, "a", "b", "score")
    return sum(graph.edges[pair]["score"] for pair in nx.max_weight_matching(graph, weight="score"))


SHAPES = ["uniform", "whole", "near", "popular", "groups", "sides"]


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), people=st.integers(2, 50))
def test_the_weight_equals_that_of_networkx(shape, seed, people):
    table = random_pairs(seed, people, shape)
    found = tm.solve(table)
    assert (found.solver, found.details["status"]) == ("max-weight", "optimal")
    assert found.total_weight == pytest.approx(heaviest_by_networkx(table), rel=1e-9, abs=0)
    assert pd.concat([found.pairs["a"], found.pairs["b"]]).is_unique


@pytest.mark.parametrize("limit", ["EXACT_UP_TO", "MOST_SURVIVORS"])
def test_past_a_limit_the_gap_is_proven(monkeypatch, caplog, limit):
    monkeypatch.setattr(max_weight, limit, 0)
    statuses = set()
    for seed in range(8):
        table = random_pairs(seed, 41, "near")
        found, best = tm.solve(table), heaviest_by_networkx(table)
        assert found.total_weight - 1e-9 <= best <= found.details["bound"] + 1e-9
        assert found.details["gap"] == pytest.approx(
            1 - found.total_weight / found.details["bound"]
        )
        statuses.add(found.details["status"])
    assert "near-optimal" in statuses
    assert "Not proven optimal" in caplog.text


def test_prices_cover_every_pair_and_equal_the_assignment():
    from scipy.optimize import linear_sum_assignment

    table = random_pairs(3, 60, "near")
    edges = Edges(*(table[end].to_numpy(np.int32) for end in "ab"), table["score"].to_numpy())
    prices = relax(edges, np.zeros(60), 1e-12).prices
    matrix = np.zeros((60, 60))
    matrix[edges.a, edges.b] = matrix[edges.b, edges.a] = edges.weight
    assert edges.slack(prices).min() > -1e-12
    assert prices.sum() == pytest.approx(
        matrix[linear_sum_assignment(-matrix)].sum() / 2, rel=1e-10
    )


def test_the_order_of_rows_does_not_choose_among_optima():
    table = random_pairs(1, 45, "whole")
    turned = table.sample(frac=1, random_state=0).rename(columns={"a": "b", "b": "a"})
    assert as_set(tm.solve(table)) == as_set(tm.solve(turned))


@pytest.mark.parametrize("most_places", [1, 2])
@settings(max_examples=60)
@given(data=st.data())
def test_lists_get_the_most_pairs_and_then_the_least_ranks(data, most_places):
    market = data.draw(instances(6, two_sided=False, ties=True, most_places=most_places))
    found = market.solve(solver="max-weight")
    assert (len(found.pairs), -found.total_weight) == max(map(market.merit, market.matchings()))


@pytest.mark.parametrize("seed", range(5))
def test_on_scored_pairs_the_stable_solvers_agree_with_greedy(seed):
    table = random_pairs(seed, 30, "whole")
    greedy = tm.solve(table, solver="greedy", seed=seed)
    assert greedy.stable
    assert as_set(tm.solve(table, solver="roommates", seed=seed)) == as_set(greedy)
    table = random_pairs(seed, 30, "uniform")
    assert as_set(tm.solve(table, solver="best-stable")) == as_set(tm.solve(table, solver="greedy"))
