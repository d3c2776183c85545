"""`solve` on arrays, sparse matrices, DataFrames and graphs."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import tigermatch as tm

NAN = np.nan


def pairs_of(matching):
    return set(zip(matching.pairs["a"], matching.pairs["b"], strict=True))


def symmetric(people, seed, density=1.0):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((people, people)) * (rng.random((people, people)) < density), 1)
    return upper + upper.T


@pytest.mark.parametrize("shape", [(1, 4), (7, 7), (12, 30), (30, 12)])
@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, pd.DataFrame, sparse.csc_matrix])
def test_two_sides_are_assigned_as_by_scipy(shape, form):
    scores = np.random.default_rng(0).random(shape)
    rows, columns = linear_sum_assignment(scores, maximize=True)
    found = tm.solve(scores=form(scores))
    expected = {(f"row {r}", f"column {c}") for r, c in zip(rows, columns, strict=True)}
    assert pairs_of(found) == expected and found.people == sum(shape)
    assert found.total_weight == pytest.approx(scores[rows, columns].sum(), rel=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_one_population_is_matched_as_by_networkx(seed):
    scores = symmetric(25, seed, density=0.2)
    graph = nx.from_numpy_array(scores)
    expected = {tuple(sorted(pair)) for pair in nx.max_weight_matching(graph)}
    dense = np.where(scores > 0, scores, NAN)
    np.fill_diagonal(dense, np.inf)
    masked = np.ma.masked_array(np.where(scores > 0, scores, 9), scores == 0)
    for given in (
        dense,
        np.nan_to_num(dense, nan=-np.inf),
        masked,
        sparse.coo_array(scores),
        graph,
    ):
        found = tm.solve(scores=given)
        assert {tuple(sorted(pair)) for pair in pairs_of(found)} == expected
        assert found.people == 25
        pd.testing.assert_frame_equal(tm.solve(given).pairs, found.pairs)


@pytest.mark.parametrize("solver", ["greedy", "roommates", "max-weight", "best-stable"])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_labelled_matrix_gives_what_its_table_of_pairs_gives(solver, seed):
    names = np.array(list("gfedcba"))
    scores, (a, b) = np.ceil(3 * symmetric(7, 1)), np.triu_indices(7, 1)
    table = pd.DataFrame({"a": names[a], "b": names[b], "score": scores[a, b]})
    frame = pd.DataFrame(scores, names, names)
    expected = tm.solve(table, solver=solver, seed=seed)
    without_index = pl.DataFrame({"id": names, **dict(zip(names, scores, strict=True))})
    for given in (frame, frame[sorted(names)], without_index, without_index.drop("id").lazy()):
        found = tm.solve(scores=given, solver=solver, seed=seed)
        pd.testing.assert_frame_equal(found.pairs, expected.pairs)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_does_not_make_two_sides(dtype):
    scores = np.corrcoef(np.random.default_rng(0).random((40, 9)), dtype=dtype)
    assert (scores != scores.T).any() and tm.solve(scores=scores).people == 40


def test_a_square_that_is_not_symmetric_is_two_sides(caplog):
    found = tm.solve(scores=pd.DataFrame([[0, 2], [3, 0]], ["x", "y"], ["x", "y"]))
    assert pairs_of(found) == {("row x", "column y"), ("row y", "column x")}
    assert "not symmetric" in caplog.text
    assert tm.solve(scores=[[0, 1], [NAN, 0]]).people == 4


def test_different_labels_are_two_sides_whatever_the_scores():
    frame = pd.DataFrame([[1, 2], [2, 1]], ["x", "y"], [10, 20])
    assert pairs_of(tm.solve(scores=frame)) == {("x", 20), ("y", 10)}
    assert pairs_of(tm.solve(scores=frame, proposers=[10, 20])) == {(20, "x"), (10, "y")}


@pytest.mark.parametrize("title", ["id", "student"])
def test_numbers_in_the_first_column_may_be_ids(title):
    table = pl.DataFrame({title: [7, 8], "7": [None, 2], "8": [2, None]})
    assert tm.solve(scores=table).pairs.values.tolist() == [[7, 8, 2]]


def test_capacities_and_a_table_of_people():
    frame = pd.DataFrame([[5, 1], [4, 2], [3, None]], [*"pqr"], [*"xy"], dtype="Int64")
    expected = {("p", "x"), ("r", "x"), ("q", "y")}
    assert pairs_of(tm.solve(scores=frame, capacities={"x": 2})) == expected
    people = pd.DataFrame({"id": ["x"], "capacity": [2]})
    assert pairs_of(tm.solve(scores=frame, people=people)) == expected
    stable = tm.solve(scores=frame, capacities={"x": 2}, solver="da")
    assert pairs_of(stable) == {("p", "x"), ("q", "x")}


def test_a_stored_zero_is_a_pair_and_repeated_entries_add_up():
    scores = sparse.coo_array(([0.0, 1, 2], ([0, 1, 1], [0, 2, 2])), shape=(2, 3))
    found = tm.solve(scores=scores, solver="greedy").pairs
    assert found.values.tolist() == [["row 1", "column 2", 3], ["row 0", "column 0", 0]]
    assert scores.nnz == 3


def test_an_audit():
    scores = nx.to_numpy_array(nx.Graph([(0, 1, {"weight": 2}), (1, 2, {"weight": 3}), (2, 3)]))
    for audit in ([(0, 1), (2, 3)], pd.DataFrame({"a": [0, 2], "b": [1, 3]})):
        found = tm.solve(scores=scores, audit=audit)
        assert (found.total_weight, found.blocking_pairs) == (3, 1)


def test_a_graph_keeps_its_nodes():
    graph = nx.grid_2d_graph(2, 3)
    graph.add_edge("alone", "alone")
    found = tm.solve(graph)
    assert found.total_weight == 3 and nx.is_matching(graph, pairs_of(found))
    assert found.unmatched["id"].tolist() == ["alone"]
    assert tm.solve(graph, audit=found).total_weight == 3
    assert tm.solve(nx.empty_graph(3)).pairs.empty


def test_a_bipartite_graph_has_two_sides():
    graph = nx.bipartite.from_biadjacency_matrix(sparse.csr_array([[1, 2], [3, 5]]))
    assert pairs_of(tm.solve(graph, solver="da")) == {(0, 2), (1, 3)}


@pytest.mark.parametrize("solver", ["max-weight", "roommates"])
def test_a_directed_graph_gives_what_its_table_gives(solver):
    graph = nx.relabel_nodes(nx.gnp_random_graph(12, 0.6, 0, directed=True), "p{}".format)
    weights = np.random.default_rng(0).random(len(graph.edges))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    expected = tm.solve(nx.to_pandas_edgelist(graph, "from", "to"), solver=solver)
    pd.testing.assert_frame_equal(tm.solve(graph, solver=solver).pairs, expected.pairs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "one of the four"),
        ({"preferences": {"a": []}, "scores": [[1]]}, "one of the four"),
        ({"preferences": np.array([[0, 1, 2], [2, 1, 0], [1, 0, 2]])}, "preference lists"),
        ({"scores": [1, 2]}, "not a matrix"),
        ({"scores": [[1], [1, 2]]}, "not a matrix"),
        ({"scores": [[1j, 2]]}, "not a matrix"),
        ({"scores": "scores.csv"}, "not a matrix"),
        ({"scores": np.empty((0, 0))}, "nobody to match"),
        ({"scores": nx.Graph()}, "nobody to match"),
        ({"scores": [[1, np.inf]]}, "'row 0' and 'column 1' have the score inf"),
        ({"scores": [[1, 2]], "cells": "ranks"}, "`cells` is for a table"),
        ({"scores": [[1, 2]], "capacities": {0: 2}}, "unknown name"),
        ({"scores": pd.DataFrame([[1], [2]], ["x", "x"])}, "two rows have the label 'x'"),
        ({"scores": pd.DataFrame({"a": [1], "b": [2], "score": [1]})}, "first argument"),
        ({"scores": pd.DataFrame({"x": [1], "y": ["high"]})}, "a cell is not a number"),
        ({"scores": nx.MultiGraph([(0, 1)])}, "multigraph"),
        ({"scores": nx.DiGraph([(0, 1)])}, "to_undirected"),
        ({"scores": nx.Graph([(0, 1, {"weight": "high"})])}, "not a number"),
        ({"scores": nx.Graph([(0, 1, {"weight": 0.5}), (1, 2)])}, "others none"),
        ({"scores": nx.Graph([(1, "1")])}, "both written 1"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(tm.InputError, match=message):
        tm.solve(**arguments)
