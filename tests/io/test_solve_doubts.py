"""Input that `solve` could misread: it gets the right matching, or asks."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.io.markets.roles import capacity_of

LONG = "ana,kiln,1|ana,loom,2|bo,kiln,1"
CHOICES = "id,choice 1,choice 2|ana,P1,P3|bo,P2,P3|cy,P1,P2"
BIDS = "reviewer,paper,score|ana,x,9|ana,y,8|bo,x,7|bo,y,1"


@pytest.fixture
def solve(tmp_path):
    def file(rows, name):
        (tmp_path / name).write_text(rows.replace("|", "\n") + "\n", encoding="utf-8")
        return tmp_path / name

    def run(rows, people=None, **options):
        people = people and file(people, "people.csv")
        return tm.solve(file(rows, "input.csv"), people=people, **options)

    return run


def pairs(matching):
    return " ".join(sorted(f"{a}-{b}" for a, b in matching.pairs[["a", "b"]].values))


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ("student,project,rank|ana,loom,1|bo,kiln,1", {}),
        ("Student ID,Name,Rank|ana,loom,1|bo,kiln,1", {}),
        (f"student,project,rank|{LONG}", {}),
        (f"student,project,rank|{LONG}", {"people": "Project,places|kiln,1|loom,1"}),
        (f"Pupil,Club,Preference|{LONG}", {}),
        (f"id,Workshop,Priority (1 = best)|{LONG}", {}),
        (f"Name,Thema,Rang|{LONG}", {}),
        ("Choice,Student,Project|1st,ana,kiln|2nd,ana,loom|1st,bo,kiln", {}),
        ("Student,Name,Project,Rank|ana,A B,kiln,1|ana,A B,loom,2|bo,B C,kiln,1", {}),
        ("project,student,rank|kiln,ana,1|loom,ana,2|kiln,bo,1", {"id": "student"}),
        ("student,project,preference|ana,kiln,5|ana,loom,4|bo,kiln,5", {"cells": "scores"}),
    ],
)
def test_a_row_a_choice_under_any_headers(solve, rows, options):
    assert pairs(solve(rows, **options)) == "ana-loom bo-kiln"


def test_one_choice_among_numbered_things_is_no_rank(solve):
    assert pairs(solve("id,Tutor,Preference|ana,Voss,7|bo,Wren,4")) == "ana-7 bo-4"


@pytest.mark.parametrize(
    ("rows", "people", "message"),
    [
        ("project,student,rank|kiln,ana,1|loom,ana,2|kiln,bo,1", None, "with --id"),
        ("student,project,priority|ana,kiln,5|ana,loom,4|bo,kiln,5", None, "--cells scores"),
        ("student,project,rank|1,2,1|2,1,1", None, "--numbering separate"),
        ("Name,Choice 1|Ana Reyes,Lind|Bo Lind,Reyes", None, "'Lind' may mean 'bo lind'"),
        ("Name,Choice 1|Ana Reyes,B. Lind|Bo Lind,Ana R", None, "may mean"),
        ('Name,Choice 1|"Reyes, Ana",Bo Lind|"Lind, Bo",Ana Reyes', None, "may mean"),
        *(
            (f"{CHOICES}|di,P1,{answer}", None, "does not look like a name.*--people")
            for answer in ("Any", "Other: pots", "None of the above", "Don't mind", "egal")
        ),
        (f"{CHOICES}|di,P01,", None, "Did you mean 'P1'"),
        *(
            (f"a,b,{header}|ana,bo,9|cy,di,9|ana,cy,1", None, "--minimize or --maximize")
            for header in ("overlap (minutes)", "minutes together", "cost saving")
        ),
        ("id,Minutes free [x],Minutes free [y]|ana,9,1|bo,1,9", None, "--minimize or"),
        *(
            (CHOICES, f"{header}|P1,3,V,1|P2,3,V,1|P3,3,W,1", "seems to count this table's rows")
            for header in (
                "Project,Max students,Supervisor,Max projects per supervisor",
                "id,places,Supervisor,Supervisor max projects",
            )
        ),
        (f"{CHOICES}|di,V,", "id,places,supervisor|P1,2,V|P2,2,V|P3,2,|V,1,", "also chosen"),
        ("a,b,km|ana,bo,-inf|cy,di,1", None, "'-inf' is not a clear score"),
    ],
)
def test_what_is_asked(solve, rows, people, message):
    with pytest.raises(tm.InputError, match=message):
        solve(rows, people)


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"groups": {"Voss": ["P1", "P02"]}}, "groups: 'P02' is on no list. Did you mean 'P2'"),
        ({"capacities": {"P-2": 2, "P1": 2}, "minimums": {"P2": 0}}, "capacities: 'P-2'"),
        ({"capacities": {"anna": 2}}, "Did you mean 'ana'"),
        ({"groups": {"Voss": ["P1"]}, "capacities": {"Voss": 1}}, "`group_capacities`"),
    ],
)
def test_a_slip_in_an_argument_invents_nobody(roles, message):
    with pytest.raises(tm.InputError, match=message):
        tm.solve({"ana": ["P1", "P2"], "bo": ["P2"]}, **roles)


def test_a_project_that_nobody_chose_may_have_limits():
    found = tm.solve({"ana": ["kiln"], "bo": ["P2"]}, capacities={"kiln": 1, "kilt": 1, "P3": 2})
    assert set(found.unmatched.id) == {"kilt", "P3"}


@pytest.mark.parametrize(
    "people",
    [
        "id,capacity,supervisor|P1,2,Voss|P2,2,Voss|P3,2,Wren|Voss,1,|Wren,2,",
        "id,group_capacity,group,places|P1,,Voss,2|P2,,Voss,2|P3,,,2|voss,1,,",
        "id,role,places,group|P1,project,2,Voss|P2,project,2,Voss|P3,project,2,|Voss,staff,1,",
    ],
)
def test_a_supervisors_own_row_holds_their_limit(solve, people):
    found = solve(CHOICES, people)
    assert pairs(found) == "ana-P3 bo-P3 cy-P1"
    assert list(found.unmatched.id) == ["P2"]


def test_a_supervisor_may_take_part(solve):
    people = "id,capacity,advisor|ana,2,|bo,1,ana"
    assert pairs(solve(BIDS, people)) == "ana-x ana-y"


def test_a_distance_one_way_holds_both_ways(solve):
    rows = "from,to,km|ana,bo,1|bo,ana,3|cy,di,2|ana,cy,5|bo,di,5"
    edges = pd.read_csv(io.StringIO(rows.replace("|", "\n")))
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(edges.values)
    grid = "id,ana,bo,cy,di|ana,,1,5,|bo,3,,,5|cy,,,,2|di,,,,"
    for found in (solve(rows), solve(grid, minimize=True), tm.solve(graph, minimize=True)):
        assert (pairs(found), found.total_weight) == ("ana-bo cy-di", 4)
    assert pairs(solve(f"{rows}|di,cy,inf")) == "ana-cy bo-di"


def test_an_infinite_cost_is_no_pair(solve):
    costs = pd.DataFrame([[1, 5], [2, np.inf]], ["ana", "bo"], ["x", "y"])
    table = costs.stack().rename_axis(["a", "b"]).reset_index(name="cost")
    assert pairs(tm.solve(scores=costs, minimize=True)) == pairs(tm.solve(table)) == "ana-y bo-x"
    assert pairs(solve("id,km [x],km [y]|ana,1,5|bo,2,Inf")) == "ana-y bo-x"
    assert pairs(solve("a,b,score|ana,x,1|bo,y,-inf")) == "ana-x"
    with pytest.raises(tm.InputError, match="the score -inf"):
        tm.solve(scores=-costs, minimize=True)


def test_sides_go_by_their_headers(solve):
    assert pairs(solve(BIDS, proposers="paper")) == "x-bo y-ana"
    assert pairs(solve(BIDS, solver="da")) == "ana-x bo-y"
    for rows in (f"student,project,rank|{LONG}", "Student,Choice 1|ana,kiln|bo,kiln"):
        assert pairs(solve(rows, capacity="project=2")) == "ana-kiln bo-kiln"
    with pytest.raises(tm.InputError, match=r"'receivers' \(such as 'P1'\)"):
        solve(CHOICES, capacity="project=2")
    with pytest.raises(tm.InputError, match="The sides are 'reviewer'"):
        solve(BIDS, proposers="author")
    with pytest.raises(tm.InputError, match="--capacity: 'x' is not a whole number"):
        solve(BIDS, capacity="paper=x")


def test_a_capacity_of_three_or_more_is_three():
    assert capacity_of("3+") == capacity_of("3 +") == 3
