"""The `[[group_rule]]` tables, and `overlap` as it holds for a whole group."""

import json

import numpy as np
import pandas as pd
import pytest
from one_rule import cohort_of

import tigermatch as tm
from tigermatch.io.groups import read_group_request

COVERS, COUNT, NOT_ALONE = (
    {"kind": kind, "attribute": "x"} for kind in ("covers", "count", "not_alone")
)
SKILLS = ["Code, Design", "Code", "Design, Writing", "None", "", "Writing"]
GENDERS = ["Woman", "Female", "man", "Prefer not to say", "", "Non-binary"]


def under(*tables, more=None, **columns):
    return cohort_of(None, {"rule": [], "group_rule": tables} | (more or {}), **columns)


def holders(rule):
    """For each trait, the people who have it."""
    return ["".join("abcdefghijkl"[k] for k in np.flatnonzero(trait)) for trait in rule.traits.T]


@pytest.mark.parametrize(
    ("table", "cells", "expected"),
    [
        (COVERS, SKILLS, ["ab", "ac", "cf"]),
        (COVERS | {"options": ["writing", "CODE"]}, SKILLS, ["ab", "cf"]),
        (COVERS | {"skip": ["Design"]}, SKILLS, ["ab", "cf"]),
        (COVERS | {"options": "Law"}, ["Law, Data", "Law, Data", ""], ["ab"]),
        (COVERS, ["Tea, no sugar;Milk", "Milk", "Tea, no sugar"], ["ab", "ac"]),
        (COVERS, ["Yes", "No", "", "TRUE"], ["ad"]),
        (NOT_ALONE, GENDERS, ["c", "f", "ab"]),
        (NOT_ALONE | {"values": ["Women", "nonbinary"]}, GENDERS, ["f", "ab"]),
        (NOT_ALONE, ["Asian, White", "Asian", "White", "Black"], ["ab", "d", "ac"]),
        (NOT_ALONE, ["Paris, France", "Paris, Texas", "paris, france"], ["ac", "b"]),
        (COUNT | {"most": 2}, ["2,0", "2", "0", "0,0"], ["cd", "ab"]),
        (COUNT | {"most": 2, "values": [1, 2]}, [1, 2, 3, 1], ["abd"]),
        (COUNT | {"least": 1, "values": "French"}, ["French, Urdu", "Thai", "french"], ["ac"]),
    ],
)
def test_the_traits_of_a_table(table, cells, expected):
    (rule,) = under(table, x=cells).group_rules
    assert holders(rule) == expected
    assert rule.title == f"the {table['kind']} rule on x"
    (backwards,) = under(table, x=cells[::-1]).group_rules
    assert (backwards.traits[::-1] == rule.traits).all()


def test_the_limits_of_each_kind_and_titles_that_differ():
    tables = COVERS | {"least": 2}, NOT_ALONE, COUNT | {"least": 1}, COUNT | {"most": 0}
    assert [rule._replace(traits=None) for rule in under(*tables, x=["p", "q"]).group_rules] == [
        ("the covers rule on x", None, 2, 100, False, 0),
        ("the not_alone rule on x", None, 0, 100, True, 0),
        ("the count rule on x (1 of 2)", None, 1, 100, False, 0),
        ("the count rule on x (2 of 2)", None, 0, 0, False, 0),
    ]


def test_covers_reads_a_checkbox_column_for_each_option():
    ticks = {"Can [Code]": ["x", "", "x"], "Can [Draw]": ["No", "Yes", "yes"]}
    for attribute in "Can", list(ticks):
        table = COVERS | {"attribute": attribute}
        assert holders(*under(table, **ticks).group_rules) == ["ac", "bc"]
        assert holders(*under(table | {"options": ["draw"]}, **ticks).group_rules) == ["bc"]
    with pytest.raises(tm.InputError, match="'level' holds more than ticks"):
        under(COVERS | {"attribute": ["Can [Code]", "level"]}, level=[1, 2, 3], **ticks)


@pytest.mark.parametrize("table", [COVERS, COUNT | {"least": 1}])
def test_an_answer_that_only_the_withdrawn_gave_is_not_asked_for(table):
    cohort = under(table, more={"withdrawn": ["c"]}, x=["Code", "Law", "Art"])
    assert holders(*cohort.group_rules) == ["a", "b"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (COVERS | {"options": ["Desing"]}, "nobody has 'Desing'.* Did you mean 'design'"),
        (NOT_ALONE | {"values": ["Coda"]}, "nobody has 'Coda'.* Did you mean 'Code'"),
        (COVERS | {"attribute": "blank"}, "nobody has 'blank'"),
        (NOT_ALONE | {"attribute": "blank"}, "nobody who takes part gave an answer"),
        (NOT_ALONE | {"attribute": "y"}, "no column 'y'"),
        (COUNT, "sets no limit"),
        (COUNT | {"least": 3, "most": 2}, "`least` is 3, but `most` is 2"),
        (COUNT | {"kind": "cover"}, "Did you mean 'covers'"),
        (COUNT | {"kind": "same"}, r"'same' is a kind of \[\[rule\]\]"),
    ],
)
def test_a_wrong_table_is_refused(table, message):
    with pytest.raises(tm.InputError, match=message):
        under(table, x=SKILLS, blank=[""] * 6)


def test_a_column_of_too_many_answers_is_refused():
    frame = pd.DataFrame({"id": range(1001), "x": [f"w{k}" for k in range(1001)]})
    with pytest.raises(tm.InputError, match="1,001 different answers"):
        tm.read_cohort(frame, config={"group_rule": [NOT_ALONE]}, model="own")


@pytest.mark.parametrize(
    ("table", "cells", "size", "message"),
    [
        (COUNT | {"least": 2}, list("pqrp"), 6, "The count rule on x .* a group of 6 or more"),
        (COVERS | {"least": 2}, SKILLS, 3, "The covers rule on x .* a group of 3 or more"),
        (COUNT | {"most": 1}, list("pqrp"), 3, "room for 3 in a group, but the smallest size is 4"),
    ],
)
def test_limits_that_fit_no_size_are_refused(table, cells, size, message):
    cohort = under(table, x=cells)
    assert read_group_request(cohort, size=size).rooms.most.max() == size
    wrong = size + (1 if "most" in table else -1)
    with pytest.raises(tm.InputError, match=message):
        read_group_request(cohort, size=wrong)
    assert read_group_request(cohort, size=wrong, audit=[["a", "b"]]).given


def test_overlap_holds_for_the_whole_group():
    grid = {"mon": ["am, pm", "pm", "am"], "tue": ["", "am", "am"], "wed": [""] * 3}
    overlap = {"kind": "overlap", "attribute": list(grid), "least": 2}
    cohort = cohort_of(overlap, **grid)
    (rule,) = cohort.group_rules
    assert (rule.title, rule.shared) == (cohort.rules[0].called(), 2)
    assert holders(rule) == ["ac", "ab", "bc"]
    assert holders(*cohort_of(overlap | {"busy": True}, **grid).group_rules) == [
        "b",
        "c",
        "a",
        "abc",
    ]
    assert cohort_of(overlap | {"whole_group": False}, **grid).group_rules == ()


def test_the_columns_are_read_from_a_table_of_people_and_from_two_sides():
    config = {"group_rule": [COVERS]}
    lists = pd.DataFrame({"id": ["a", "b"], "ranking": ["p > q", "q > p"]})
    people = pd.DataFrame({"id": ["a", "b"], "x": ["Law", "Art"]})
    ranking = {"ranking": [{"column": "ranking"}]}
    cohort = tm.read_cohort(lists, config=config | ranking, people=people)
    assert holders(*cohort.group_rules) == ["b", "a"]
    sides = {"Mentor": people, "Mentee": pd.DataFrame({"id": ["c"], "x": ["Law;Art"]})}
    config |= {"side": [{"side": name} for name in sides]}
    assert holders(*tm.read_cohort(sides, config=config, model="own").group_rules) == ["bc", "ac"]


def test_the_summary_quotes_no_answer(cli, tmp_path):
    (export := tmp_path / "export.csv").write_text("id,q,x\na,1,Secret\nb,2,Secret\n")
    (config := tmp_path / "c.toml").write_text(
        '[[question]]\ncolumn = "q"\nmax = 5\n'
        '[[group_rule]]\nkind = "covers"\nattribute = "x"\noptions = ["Secret"]\n'
        '[[group_rule]]\nkind = "not_alone"\nattribute = "x"\nvalues = ["Secret"]\n'
    )
    assert cli("check", export, "--config", config, "--out", tmp_path / "out").status == 0
    summary = (tmp_path / "out" / "summary.json").read_text()
    assert len(json.loads(summary)["settings"]["group_rule"]) == 2
    assert "secret" not in summary.lower().replace(str(tmp_path).lower(), "")
