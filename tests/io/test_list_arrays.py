"""Preference lists as arrays mean what the same lists mean in a dict."""

import numpy as np
import pandas as pd
import pytest
from brute_force import Instance, as_set

import tigermatch as tm
from tigermatch.matching import marriage


def complete(n, m, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.permuted(np.tile(np.arange(b), (a, 1)), axis=1) for a, b in ((n, m), (m, n))]


def as_dict(proposers, receivers):
    n = len(proposers)
    lists = [row[row >= 0] + n for row in proposers] + [row[row >= 0] for row in receivers]
    return dict(enumerate(row.tolist() for row in lists))


def assert_same(one, other):
    assert one.pairs.equals(other.pairs)
    assert one.unmatched.equals(other.unmatched)
    assert (one.solver, one.blocking_pairs) == (other.solver, other.blocking_pairs)
    assert one.details == other.details


@pytest.mark.parametrize("solver", ["auto", "da"])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (30, 30), (12, 25), (25, 12)])
def test_complete_lists_give_one_result_in_every_form(monkeypatch, n, m, solver):
    arrays = complete(n, m)
    lists = as_dict(*arrays)

    def results():
        return [
            tm.solve(lists=arrays, solver=solver),
            tm.solve(lists=[np.asfortranarray(one, np.uint8) for one in arrays], solver=solver),
            tm.solve(ranks=[one.argsort(axis=1) + 1 for one in arrays], solver=solver),
            tm.solve(lists, proposers=range(n), solver=solver),
            tm.solve(lists=arrays, proposers=range(n, n + m), solver=solver),
        ]

    quick = results()
    monkeypatch.setattr(marriage, "_MOST_A_SIDE", 0)
    for one, linked in zip(quick, results(), strict=True):
        assert_same(one, linked)
    for one in quick[1:-1]:
        assert_same(one, quick[0])


def test_the_audit_of_a_marriage_counts_what_brute_force_counts():
    proposers, receivers = arrays = complete(7, 6)
    named = {str(k): list(map(str, row)) for k, row in as_dict(*arrays).items()}
    market = Instance(named, list(map(str, range(7))), dict.fromkeys(named, 1))
    partner, worst, rank = np.array([3, -1, 0, 5, -1, 1, -1]), np.full(6, 7), receivers.argsort()
    (a,) = np.nonzero(partner >= 0)
    worst[partner[a]] = rank[partner[a], a]
    side = marriage.SideLists(proposers, 0, 0)
    due = market.blocking(as_set([(str(k), str(partner[k] + 7)) for k in a]))
    assert marriage._count_blocking(side, rank.astype(np.uint16), partner, worst) == len(due) > 0


def test_short_lists_repeats_and_capacities():
    arrays = complete(9, 4)
    arrays[0][2, 1:], arrays[0][3], arrays[1][0, -3:] = -1, -1, -1
    arrays[1][1, 5] = arrays[1][1, 0]
    for options in ({}, {"capacities": {9: 3, 10: 0}}, {"solver": "best-stable"}):
        due = tm.solve(as_dict(*arrays), proposers=range(9), **options)
        assert_same(tm.solve(lists=arrays, **options), due)
        assert_same(tm.solve(lists=[np.ma.masked_less(one, 0) for one in arrays], **options), due)


def test_one_array_is_one_population_and_ranks_may_tie():
    due = tm.solve({0: [1, 2], 1: [2, 0], 2: [0, 1]})
    assert_same(tm.solve(lists=[[1, 2], [2, 0], [0, 1]]), due)
    ranks = np.array([[0, 5, 5, 9], [2, 0, np.nan, 1], [1, 1, 1, 1], [3, 2, 1, 0]])
    due = tm.solve({0: [[1, 2], 3], 1: [3, 0], 2: [[0, 1, 3]], 3: [2, 1, 0]})
    assert_same(tm.solve(ranks=ranks), due)
    for same in (pd.DataFrame(ranks), ranks.view(np.matrix)):
        assert_same(tm.solve(ranks=same), due)
    assert ranks[2, 2] == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"lists": ([[0, 2], [0, 1]], [[0, 1], [1, 0]])}, "proposers' array, row 0: 2 is nobody"),
        ({"lists": ([[0, 1], [0, 1]], [[0, 1], [-2, 0]])}, "receivers' array, row 1: -2 is nobody"),
        ({"lists": np.array([[1], [2**64 - 1]], np.uint64)}, "is nobody"),
        ({"lists": [[0, 1], [0, -1]]}, "lists themselves"),
        ({"lists": [[1.0], [0.0]]}, "whole numbers"),
        ({"lists": [[1], [0, 2], [1]]}, "whole numbers"),
        ({"lists": {"a": ["b"], "b": ["a"]}}, "in a dict"),
        ({"lists": np.zeros((0, 2), int)}, "nobody to match"),
        ({"lists": [[1], [0]], "zero": "first"}, "for a table"),
        ({"ranks": ([[1, 2]], [[1]])}, "2 columns, and 1 people"),
        ({"ranks": [[0, -1], [1, 0]]}, "-1 is not a rank"),
        ({"lists": ([[0]], [[0]]), "ignore": ["x"]}, "no table"),
        ({"ranks": pd.DataFrame([[0, 1], [1, 0]], columns=[1, 0])}, "labels of a DataFrame"),
        ({"lists": (pd.DataFrame([[0]], ["ann"]), [[0]])}, "labels of a DataFrame"),
        ({"ranks": [[0]], "lists": [[0]]}, "one of the four"),
    ],
)
def test_faulty_arrays_are_refused(given, message):
    with pytest.raises(tm.InputError, match=message):
        tm.solve(**given)
