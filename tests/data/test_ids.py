"""The one look-up of ids, and the joins that rest on it."""

import numpy as np
import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.data.ids import Names, join_ids

# The ids of the evidence, those of the table of people, and whose evidence each person gets.
JOINS = {
    "another case": (["Ann", "bo"], ["BO", "ann"], [1, 0]),
    "two people who differ in case": (["bo", "BO", "cy"], ["BO", "bo", "cy"], [1, 0, 2]),
    "it could mean either": (["bo", "BO", "cy"], ["Bo", "cy"], [-1, 2]),
    "the exact id is taken": (["bo", "cy"], ["BO", "bo", "cy"], [-1, 0, 1]),
    "two could mean it": (["Bo", "cy"], ["BO", "bo", "cy"], [-1, -1, 1]),
    "addresses": (["a@x.org", "b@x.org"], ["Bo <B@x.org>", "A@X.org"], [1, 0]),
    "two forms of an accent": (["zo\u00eb", "ZO\u00cb"], ["ZOE\u0308", "zoe\u0308"], [1, 0]),
    "leading zeros": (["007", "cy"], ["7", "cy"], [-1, 1]),
}
OTHERS = pytest.mark.parametrize("others", [0, 300], ids=["one by one", "in bulk"])


@OTHERS
@pytest.mark.parametrize(("held", "typed", "expected"), JOINS.values(), ids=JOINS)
def test_people_are_joined_to_factors_and_rank_lists_alike(held, typed, expected, others):
    more = [f"p{k}" for k in range(others)]
    ids, people = [*held, *more], pd.DataFrame({"id": [*typed, *more]})
    found = join_ids(pd.Index(people["id"]), pd.Index(ids))
    assert found.tolist() == [*expected, *range(len(held), len(ids))]

    # Person k has the taste 2**k / 64, which is not the mean that a newcomer gets.
    taste = np.array([[2 ** min(k, 5) / 64] for k in range(len(ids))])
    factors = tm.read_cohort(tm.own_factors(taste, taste, ids), people=people)
    assert factors.ids.tolist() == people["id"].tolist()
    tastes = factors.evidence.taste[: len(typed), 0]
    known = np.array(expected) >= 0
    assert tastes[known].tolist() == taste[np.array(expected)[known], 0].tolist()
    assert tastes[~known] == pytest.approx(taste[found[found >= 0]].mean())

    # Person k ranks item k first.
    orders = [";".join(np.roll([*"ABCD"], -k)) for k in range(len(ids))]
    table = pd.DataFrame({"id": ids, "order": orders})
    config = {"ranking": [{"column": "order"}]}
    lists = tm.read_cohort(table, config=config, people=people, model="kendall").evidence
    assert (
        np.where(lists.blank(), -1, lists.places.argmin(axis=1))[: len(typed)].tolist() == expected
    )


@OTHERS
def test_one_name_and_many_are_found_alike(others):
    names = Names(pd.Index(["bo", "BO", "cy@x.org", "=x", *(f"p{k}" for k in range(others))]))
    typed = {"'BO": 1, "Bo": -1, "mailto:CY@x.org": 2, "bo; Cy <cy@x.org>": -1, "'=X": 3, "": -1}
    assert names.places(list(typed)).tolist() == list(typed.values())
    assert list(map(names.find, typed)) == list(typed.values())


def test_an_index_finds_ids_by_the_same_rule():
    index = tm.RankIndex({"Ann": [*"XYZ"], "bo": [*"XYZ"], "BO": [*"ZYX"]})
    assert index.nearest(ids="ann", k=1).to_numpy().tolist() == [["Ann", "bo", 0]]
    with pytest.raises(tm.InputError, match="no list with the id 'Bo'"):
        index.nearest(ids="Bo", k=1)
    index.remove("BO")
    with pytest.raises(tm.InputError, match="no list with the id 'BO'"):
        index.remove("BO")
    index.update({"ANN": [*"ZYX"]})
    assert index.nearest(ids="Ann", k=2).to_numpy().tolist() == [
        ["Ann", "bo", 0],
        ["Ann", "ANN", 1],
    ]


def test_ids_that_differ_in_case_stay_two_people_in_a_log():
    log = pd.DataFrame({"from": ["bo", "BO", "ann", "cy"], "to": ["ann", "cy", "bo", "BO"]})
    factors = tm.factorize(log, people=pd.DataFrame({"id": ["bo", "Ann", "cy"]}))
    assert factors.ids.tolist() == ["Ann", "BO", "bo", "cy"]
    sender, receiver, _ = factors.decisions
    pairs = set(zip(factors.ids[sender], factors.ids[receiver], strict=True))
    assert pairs == {("bo", "Ann"), ("BO", "cy"), ("Ann", "bo"), ("cy", "BO")}
