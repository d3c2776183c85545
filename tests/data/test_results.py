"""How results convert, print and plot."""

from dataclasses import replace

import matplotlib
import networkx as nx
import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib import pyplot
from matplotlib.figure import Figure

import tigermatch as tm

MARKUP = "<i>Bo & Co</i>"


@pytest.fixture(scope="module")
def matching():
    graph = nx.Graph()
    graph.add_weighted_edges_from([("ann", MARKUP, 3), ("cy", "di", 2), ("di", "<b>ed", 1)])
    return tm.solve(graph)


def test_a_matching_as_a_graph(matching):
    graph = matching.to_networkx()
    assert len(graph) == 5 and graph.size("weight") == 5
    assert graph.edges["ann", MARKUP] == {"score": 3, "weight": 3}
    assert nx.get_node_attributes(graph, "reason") == dict(matching.unmatched.values)


def test_the_repr_is_one_line(matching):
    assert repr(matching) == "<Matching by max-weight: 2 pairs, 1 of 5 people unmatched, stable>"
    assert repr(replace(matching, blocking_pairs=1)).endswith(" 1 blocking pair>")
    assert repr(replace(matching, checked="sample")).endswith(" 0 blocking pairs in a sample>")


def test_ids_are_shown_as_text(matching):
    page = BeautifulSoup(matching._repr_html_(), "html.parser")
    assert {MARKUP, "<b>ed"} <= {cell.text for cell in page("td")}
    assert not page(["i", "b"])


def test_a_large_matching_shows_few_rows():
    page = BeautifulSoup(tm.solve(nx.path_graph(200))._repr_html_(), "html.parser")
    assert "100 pairs" in page.text and len(page("tr")) == 12


def test_the_histogram_counts_every_pair(matching):
    matplotlib.use("agg")
    axes = matching.plot()
    assert sum(bar.get_height() for bar in axes.patches) == 2
    pyplot.close(axes.figure)


def test_a_matching_without_pairs():
    empty, axes = tm.solve(nx.empty_graph(2)), Figure().subplots()
    assert empty.plot(axes) is axes and "0 pairs" in empty._repr_html_()
    assert sorted(empty.to_networkx()) == [0, 1]


def test_an_equilibrium_shows_its_matches():
    found = tm.equilibrium(np.zeros((2, 3)), np.zeros((3, 2)))
    assert repr(found).startswith("<Equilibrium: 2 × 3, converged after")
    cells = BeautifulSoup(found._repr_html_(), "html.parser")("td")
    np.testing.assert_allclose([float(cell.text) for cell in cells], found.mu.ravel(), atol=1e-6)
    np.testing.assert_array_equal(found.plot(Figure().subplots()).images[0].get_array(), found.mu)
