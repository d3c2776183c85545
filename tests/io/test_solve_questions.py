"""Tables that `solve` could misread: it reads them rightly, asks, or says why it cannot."""

import re

import pandas as pd
import pytest
from conftest import ROOT

import tigermatch as tm

FAULTS = ROOT / "tests" / "cases" / "faults"
BIGS = [("Ada", "Nia", 2), ("Bea", "Oda", 2)]
LISTS = "id,choice 1,choice 2\nann,x,y\nbo,y,x\nx,ann,bo\ny,bo,ann\n"
BIDS = "student,project,score\n1,1,5\n2,1,4\n2,2,1\n"


@pytest.fixture
def solve(tmp_path):
    """The pairs of a case, or of a table given as text."""

    def path(given, name):
        if "\n" not in given:
            return FAULTS / given
        (tmp_path / name).write_text(given, encoding="utf-8")
        return tmp_path / name

    def run(table, people=None, **options):
        people = people and path(people, "people.csv")
        return pairs_of(tm.solve(path(table, "lists.csv"), people=people, **options))

    return run


def pairs_of(matching):
    return sorted(matching.pairs.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "table",
    [
        "repeated-choice/lists.csv",
        "extra-cells/lists.csv",
        "id,friends\nAda,Nia,Oda\nBea,Oda,Nia\nNia,Ada\nOda,Bea,\n",
        ",id,choice 1\n0,Ada,Nia,Oda\n1,Bea,Oda\n2,Nia,Ada\n3,Oda,Bea\n",
        "Name;Zweitwunsch;Erstwunsch\nAda;Oda;Nia\nBea;Nia;Oda\nNia;keine;Ada\nOda;-;Bea\n",
        "id,rank,candidate\nAda,3,Nia\nAda,1,Nia\nAda,2,Oda\nBea,1,Oda\nNia,1,Ada\nOda,1,Bea\n",
        "id,Q [Nia],Q [Oda],Q [Ada],Q [Bea]\nAda,Second choice;First choice,2e choix,,\n"
        "Bea,No opinion,1. Wahl,,\nNia,,,1ª opção,\nOda,,,,Primera opción\n",
        "id,Ada,Bea,Nia,Oda\nAda,0,,1,2\nBea,,0,2,1\nNia,1,2,0,\nOda,2,1,,0\n",
    ],
)
def test_lists_as_people_type_them(solve, table):
    assert solve(table) == BIGS


def test_later_choices_move_up_after_a_repeat(caplog):
    found = tm.solve({"ann": ["x", "x", ["x", "y"], "z"], "x": [], "y": [], "z": ["ann"]})
    assert pairs_of(found) == [("ann", "z", 4)]
    assert "stands twice in the list of 'ann'" in caplog.text


@pytest.mark.parametrize(
    ("table", "answer", "pairs"),
    [
        ("score-grid/grid.csv", {"cells": "scores"}, [("a", "b", 9), ("c", "d", 9)]),
        ("id,a,b,c\na,1,0.2,0.5\nb,,1,0.25\nc,,,1\n", {"cells": "scores"}, [("a", "c", 0.5)]),
        ("id,1,2,3\n1,,9,1\n2,7,,1\n3,1,1,\n", {"cells": "scores"}, [("1", "2", 8)]),
        (
            "id,a,b,c,d\na,,2,1,1\nb,2,,1,1\nc,1,1,,2\nd,1,1,2,\n",
            {"cells": "scores"},
            [("a", "b", 2), ("c", "d", 2)],
        ),
        ("id,a,b,c\na,,2,5\nb,2,,5\nc,2,5,\n", {"cells": "ranks"}, [("a", "b", 4)]),
        ("zero-means-unranked/grid.csv", {"zero": "unranked"}, BIGS),
        (
            "zero-means-unranked/grid.csv",
            {"zero": "first"},
            [("Ada", "Oda", 2), ("Bea", "Nia", 2)],
        ),
        ("id,rank,candidate\na,0,b\nb,0,a\n", {"zero": "first"}, [("a", "b", 2)]),
        (
            "numbered-both-sides/bids.csv",
            {"numbering": "separate", "proposers": "student"},
            [(f"student {k}", f"project {k % 3 + 1}", 9) for k in (1, 2, 3)],
        ),
        ("host,guest,score\n1,2,9\n2,3,4\n", {"numbering": "shared"}, [("1", "2", 9)]),
    ],
)
def test_an_open_question_is_asked_and_answered(solve, table, answer, pairs):
    option, value = next(iter(answer.items()))
    with pytest.raises(tm.InputError, match=f"--{option} {value}"):
        solve(table)
    assert solve(table, **answer) == pairs


def test_the_command_takes_the_answers(cli, tmp_path):
    def matches(case, *options):
        done = cli("solve", FAULTS / case, "--out", tmp_path, *options)
        assert done.status == 0, done.err
        return pd.read_csv(tmp_path / "matches.csv")

    assert matches("score-grid/grid.csv", "--cells", "scores").score.sum() == 18
    assert matches("zero-means-unranked/grid.csv", "--zero", "unranked").b.tolist() == [
        "Nia",
        "Oda",
    ]
    assert matches("numbered-both-sides/bids.csv", "--numbering", "separate").score.sum() == 27
    people = "--people", FAULTS / "minimum-ignored" / "people.csv"
    assert matches("minimum-ignored/bids.csv", *people, "--ignore", "Minimum").score.sum() == 18
    wrong = cli("solve", FAULTS / "score-grid" / "grid.csv", "--out", tmp_path, "--cells", "many")
    assert wrong.status == 2 and "'scores'" in wrong.err


def test_a_rectangle_of_scores(solve):
    grid = "id,Score [x],Score [y]\nann,5,4\nbo,5,1\n"
    people = "id,side\nann,left\nbo,left\nx,right\ny,right\n"
    assert solve(grid, people) == [("ann", "y", 4), ("bo", "x", 5)]
    assert solve(grid) == solve(grid, people)
    with pytest.raises(tm.InputError, match="add this person in a row or with --people"):
        solve(grid, people.replace("y,", "z,"))


def test_people_who_are_numbered_by_side(solve):
    people = "id,side,capacity\n1,student,\n2,student,\n1,project,2\n2,project,1\n"
    pairs = solve(BIDS, people, numbering="separate")
    assert pairs == [("project 1", "student 1", 5), ("project 1", "student 2", 4)]


@pytest.mark.parametrize(
    "header", ["from,to", "Von,An", "de,a", "rater_id,rated_id", "source,target"]
)
def test_a_directed_pair_needs_both_directions(solve, caplog, header):
    rows = "ann,bo,100\nann,cy,2\ncy,ann,4\ndi,bo,1\nbo,di,1\n"
    assert solve(f"{header},weight\n{rows}") == [("ann", "cy", 3), ("bo", "di", 1)]
    assert "One-sided listings, which were ignored: 1" in caplog.text


def test_each_prefers_by_their_own_directed_scores(solve):
    table = "to,weight,from\nx,2,ann\ny,1,ann\nann,1,x\nann,9,y\n"
    assert solve(table) == [("ann", "y", 5)]
    assert solve(table, solver="da", proposers=["ann"]) == [("ann", "x", 1.5)]


def test_an_edge_list_in_one_direction_is_undirected(solve):
    assert solve("source,target,weight\n1,2,3\n2,3,1\n") == [("1", "2", 3)]


def test_ordinals_with_gaps_are_ranks(solve):
    assert solve("id,a,b\na,,3rd\nb,2nd,\n") == [("a", "b", 5)]


def test_thousands_that_the_column_explains(solve):
    pairs = solve("a;b;score\np;q;1.200,5\nr;s;2.500\nq;r;3\n")
    assert pairs == [("p", "q", 1200.5), ("r", "s", 2500)]


def test_a_true_minus_sign(solve):
    audit = [("Eve Orr", "Dan Poe")]
    assert solve("utf8-minus/p.csv", audit=audit) == [("Dan Poe", "Eve Orr", -4.5)]
    assert solve("a;b;score\np;q;\u22124,5\nr;s;1,250\n", solver="greedy")[0] == ("p", "q", -4.5)


def test_those_left_out_for_a_low_score_are_told_apart(caplog):
    rows = [("a", "b", 5), ("c", "d", -1), ("e", "a", 1), ("f", "b", 0)]
    found = tm.solve(pd.DataFrame(rows, columns=["a", "b", "score"]))
    low = found.unmatched[found.unmatched.reason.str.contains("0 or less")]
    assert (low.id.tolist(), found.details["left_out_by_scores"]) == (["c", "d"], 2)
    assert "no better than no partner: 2." in caplog.text


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a,b,km,minutes\np,q,1,9\n", "each of 'km', 'minutes' could be what to minimise"),
        ("a,b,score\np,q,950\nq,r,1.200\n", "'1.200' could be thousands or a decimal"),
        ("id,Score [a],Score [b]\na,,950\nb,1.200,\n", "'1.200' could be thousands"),
        ("id,Rate [a],Rate [b],Rate [c]\na,,1,2\nb,2,,1\nc,1,2,\n", "could be ranks"),
        ("id,Score [1],Score [2]\n1,5,4\n2,7,9\n", "rows and columns have the same numbers"),
        ("from,to,weight\na,b,1\nb,c,1\n", "no pair has both directions"),
        ("a,b,score\np,q,1\nq,p,2\n", "head the columns `from` and `to`"),
        ("a,b,score\n1,1,5\n1,2,1\n", "give --numbering separate"),
        ("id,side,choice 1\n1,student,1\n1,project,1\n", "such as s1 and p1"),
        ("a,b,score\np,q,2,5\nr,s,3,1\n", "row 2, .*'5' stands under no header"),
        ("a,b,score,Forbidden\np,q,2,yes\nr,s,3,\n", "'Forbidden' looks like an outcome"),
        ("id,choice 1,Max picks\n1,2,2\n2,1,1\n", "'Max picks' looks like a limit"),
        ("id,choice 1,Backup\na,b,c\nb,a,\nc,a,\n", "'Backup' names people"),
    ],
)
def test_other_wordings_are_refused(solve, table, message):
    with pytest.raises(tm.InputError, match=message):
        solve(table)


def test_a_person_may_be_named_like_a_cost_or_a_limit(solve):
    assert solve("id,Miles,Max\nMiles,,1\nMax,1,\n") == [("Max", "Miles", 2)]


@pytest.mark.parametrize(
    ("title", "cells", "message"),
    [
        ("Restkapazität", "1,1,2,2", "looks like a limit"),
        ("group_capacity", ",,500,500", "looks like a limit"),
        ("Cupo anual", ",,2,no limit", "looks like a limit"),
        ("Takes", "1,1,2,3", "holds small whole numbers"),
        ("Withdrawn", "no,no,yes,no", "looks like an outcome"),
        ("Not with", "x,,,", "names people"),
        ("Available", "TRUE,FALSE,TRUE,TRUE", "may say who takes part"),
        ("Vegetarian", "yes,no,no,no", None),
        ("Year", "1,2,1,4", None),
        ("Full name", "Ann,Bo,X,Y", None),
        ("Hobby", "tea,tea,chess,", None),
    ],
)
def test_an_unread_column_of_people(solve, caplog, title, cells, message):
    rows = map(",".join, zip(["ann", "bo", "x", "y"], cells.split(","), strict=True))
    people, pairs = "\n".join([f"id,{title}", *rows]), [("ann", "x", 2), ("bo", "y", 2)]
    if message:
        with pytest.raises(tm.InputError, match=f"'{title}' {message}"):
            solve(LISTS, people)
    assert solve(LISTS, people, ignore=[title] if message else []) == pairs
    assert (f"no setting or rule reads: '{title}'" in caplog.text) == (not message)


@pytest.mark.parametrize(
    "header",
    [
        "choice 1,avoid 1",
        "likes,dislikes",
        "choice 1,Prefer not to work with",
        "choice 1,Partner 2026",
    ],
)
def test_a_list_of_other_people_is_not_read_as_further_choices(solve, header):
    with pytest.raises(tm.InputError, match=f"'{header.split(',')[1]}' names people"):
        solve(f"id,{header}\nann,cy,bo\nbo,di,ann\ncy,di,\ndi,cy,\n")


def test_choices_as_pandas_writes_tuples(solve):
    lists = {"Ada": ("Nia", "Oda"), "Bea": ("Oda",), "Nia": ("Ada",), "Oda": ("Bea", "Ada")}
    assert solve(pd.Series(lists, name="choices").to_csv(index_label="id")) == BIGS


def test_capacities_in_the_lists_hold_beside_a_table_of_people(solve):
    lists = "id,capacity,choices\nann,,x\nbo,,x\nx,2,ann;bo\n"
    assert len(solve(lists, "id,side\nann,l\nbo,l\nx,r\n")) == 2


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        (
            "id,capacity,first,second\na,1,b,zed\nb,x,a,\nc,1,c,a\nd,1,who,\nd,1,a,\ne,1,a,\n",
            "23456",
        ),
        ("id,rank,candidate\na,1,b\nb,two,a\nb,1,zed\na,,b\na,2,a\n,1,a\n", "34567"),
        ("a,b,score\np,q,1\np,p,1\nr,s,high\n,s,1\nq,p,2\nr,r,2\nr,q,3\n", "234567"),
        ("id,Rank [a],Rank [b]\na,1,1\nb,one,\nc,1,1.5\nd,1,2\n", "234"),
    ],
)
def test_every_faulty_row_is_reported_in_one_run(solve, table, rows):
    with pytest.raises(tm.InputError) as refusal:
        solve(table)
    assert set(re.findall(r"row (\d)", str(refusal.value))) == set(rows)


def test_every_faulty_list_of_a_mapping_is_reported():
    with pytest.raises(tm.InputError, match=r"(?s)'zed'.*not a list.*'c' lists themselves.*'-1'"):
        tm.solve({"a": ["zed"], "b": "a", "c": ["c", "a"]}, capacities={"a": -1})
