"""Limits, sides without lists, distances and PrefLib files, as `solve` reads them."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import tigermatch as tm
from tigermatch.io.markets.market import read_market
from tigermatch.io.markets.options import Roles, TableOptions

FAULTS = ROOT / "tests" / "cases" / "faults"
CHOICES = "id,choice 1,choice 2\nana,kiln,dye\nbo,loom,dye\ncy,kiln,loom\n"
BIDS = "reviewer,paper,score\nana,x,9\nana,y,9\nbo,x,2\nbo,y,1\n"
BALLOTS = "".join(f"# ALTERNATIVE NAME {k}: {name}\n" for k, name in enumerate("xyz", 1))


@pytest.fixture
def file(tmp_path):
    def write(text, name="lists.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def read(file):
    def run(table, people=None, name="lists.csv", **options):
        people = people and file(people, "people.csv")
        return read_market(file(table, name), people, None, TableOptions(**options)).market

    return run


def pairs(matching):
    return sorted(zip(matching.pairs.a, matching.pairs.b, strict=True))


def lists_of(market):
    listings, ids = market.listings, market.listings.names.ids
    found = {name: {} for name in ids}
    for owner, other, rank in zip(listings.owners(), listings.other, listings.rank, strict=True):
        found[ids[owner]][ids[other]] = rank
    return found


def limits_of(market):
    loads, groups = market.loads, market.loads.groups
    own = zip(loads.minimum, loads.capacity, strict=True)
    own = dict(zip(market.listings.names.ids, own, strict=True))
    return own | (dict(zip(groups.names, groups.capacity, strict=True)) if groups else {})


@pytest.mark.parametrize(
    ("case", "people", "right"),
    [
        ("minimum-ignored/bids.csv", True, ["x-bo y-ana"]),
        ("supervisor-cap/lists.csv", True, ["ana-dye bo-loom", "ana-kiln bo-dye"]),
        ("one-side-ranks/lists.csv", True, ["ana-loom bo-kiln"]),
        ("one-side-ranks/lists.csv", False, ["ana-loom bo-kiln"]),
        ("least-distance/dist.csv", False, ["ana-bo cy-di"]),
        ("least-distance/negated.csv", False, ["ana-bo cy-di"]),
        ("form-name-column/form.csv", False, ["Ada-Nia Bea-Oda"]),
        ("preflib-bids/bids.soi", False, ["1-Loom 2-Kiln", "1-Kiln 2-Dye"]),
        ("preflib-bids/bids.cat", False, ["1-Loom 2-Dye", "1-Kiln 2-Dye"]),
    ],
)
def test_the_known_cases_need_no_option(case, people, right):
    found = tm.solve(
        FAULTS / case, people=(FAULTS / case).with_name("people.csv") if people else None
    )
    assert " ".join(map("-".join, pairs(found))) in right


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("id,capacity,minimum,group,group_capacity", {}),
        ("Project,Max students,Min. students,Supervisor,Supervisor capacity", {}),
        ("Project code,upper quota,lower quota,Lab,Max students per lab", {}),
        ("Thema,Kapazität,Mindestzahl,Betreuer,Kapazität Betreuer", {}),
        ("name,places,minimum,Lecturer,Group limit", {}),
        ("id,A,B,C,D", {"capacity": "A", "minimum": "b", "group": "C", "group_capacity": "D"}),
    ],
)
def test_limits_under_the_names_that_people_give_them(read, header, options):
    rows = "kiln,2,1,Voss,3\nloom,,,voss,\ndye,4,2,Wren,\nvat,1,,,\n"
    limits = limits_of(read(CHOICES, f"{header}\n{rows}", **options))
    expected = {"kiln": (1, 2), "loom": (0, 1), "dye": (2, 4), "vat": (0, 1), "Voss": 3, "Wren": 4}
    assert limits == expected | dict.fromkeys(["ana", "bo", "cy"], (0, 1))


def test_arguments_and_json_give_the_same_limits(file):
    lists = {"ana": ["kiln", "dye"], "bo": ["loom"]}
    roles = {"capacities": {"dye": 2, "vat": 3}, "minimums": {"dye": 1}}
    roles |= {"groups": {"kiln": "Voss", "loom": "Voss"}, "group_capacities": {"Voss": 1}}
    limits = limits_of(read_market(lists, None, Roles(**roles)).market)
    assert (limits["dye"], limits["vat"], limits["Voss"]) == ((1, 2), (0, 3), 1)
    roles["groups"] = {"Voss": ["kiln", "loom"]}
    stored = file(json.dumps(roles | {"preferences": lists}), "lists.json")
    assert limits_of(read_market(stored).market) == limits


def test_a_number_for_a_side_yields_to_a_persons_own(read):
    by_side = {"capacity": {"Reviewers": 3, "paper": 2}, "minimum": {"reviewer": 1}}
    limits = limits_of(read(BIDS, "id,capacity\nana,\nbo,0\ncy,\n", **by_side))
    assert limits == {"ana": (1, 3), "bo": (0, 0), "cy": (1, 3), "x": (0, 2), "y": (0, 2)}
    assert limits_of(read(BIDS, **by_side))["bo"] == (1, 3)


@pytest.mark.parametrize(
    ("people", "options", "message"),
    [
        ("id,minimum\nkiln,2\nloom,\ndye,\n", {}, "row 2, column 'minimum': the minimum of 'kiln'"),
        ("id,minimum\nkiln,-1\nloom,\ndye,\n", {}, "a minimum cannot be negative"),
        ("id,group,group_capacity\nkiln,V,1\nloom,V,2\ndye,,\n", {}, "1 and 2 .* in row 2"),
        ("id,group,group_capacity\nkiln,V,1\nloom,V,\ndye,,1\n", {}, "row 4.*has no group"),
        ("id,group,group_capacity\nkiln,Voss,1\nloom,Vos,\ndye,,\n", {}, "spelt nearly alike"),
        ("id,group,Min per group\nkiln,V,1\nloom,V,\ndye,,\n", {}, "looks like a limit"),
        ("id\nkiln\nloom\ndie\n", {}, "row 2, column 'choice 2': 'dye' is an unknown name"),
        ("id\nP1\nP2\n", {}, "no choice is anyone's id"),
        (None, {"minimum": {"receivers": 2}}, "is 2, but their capacity is 1"),
        (None, {"capacity": {"topic": 2}}, "no side is 'topic'"),
        (None, {"capacity": "Seats"}, "the column 'Seats', which is missing"),
        (None, {"group_capacity": 2}, "nobody is in one"),
        (None, {"minimize": True}, "these are lists"),
    ],
)
def test_limits_that_cannot_be_meant(read, people, options, message):
    with pytest.raises(tm.InputError, match=message):
        read(CHOICES, people, **options)


def test_complete_lists_in_arrays_keep_their_limits():
    lists = [[0, 1], [0, 1]], [[0, 1], [0, 1]]
    assert pairs(tm.solve(lists=lists, groups={2: "g"}, group_capacities={"g": 0})) == [(0, 3)]
    assert pairs(tm.solve(lists=lists, capacity={"receivers": 2})) == [(0, 2), (1, 2)]


@pytest.mark.parametrize(
    "table",
    [
        CHOICES,
        CHOICES.replace("cy,kiln", "cy,Kiln"),
        "id,Mark,choice 1,choice 2\nana,61.5,kiln,dye\nbo,70,loom,dye\ncy,58,kiln,loom\n",
        CHOICES + "kiln\nloom\ndye\n",
        "id,choices\nana,kiln; dye\nbo,loom; dye\ncy,kiln > loom\n",
        'id,choices\nana,"kiln, dye"\nbo,"loom,dye"\ncy,"[""kiln"", ""loom""]"\n',
        "id,Rank [kiln],Rank [loom],Rank [dye]\nana,1,,2\nbo,,1,2\ncy,1,2,\n",
        "id,kiln,loom,dye\nana,1,,2\nbo,,1,2\ncy,1,2,\n",
        "id,rank,candidate\nana,1,kiln\nana,2,dye\nbo,1,loom\nbo,2,dye\ncy,1,kiln\ncy,2,loom\n",
    ],
)
@pytest.mark.parametrize("people", [None, "id\nkiln\nloom\ndye\n"])
def test_a_side_with_no_lists_accepts_anyone(read, table, people):
    market = read(table, people)
    assert lists_of(market) == {
        "ana": {"kiln": 1, "dye": 2},
        "bo": {"loom": 1, "dye": 2},
        "cy": {"kiln": 1, "loom": 2},
        "kiln": {"ana": 0, "cy": 0},
        "loom": {"bo": 0, "cy": 0},
        "dye": {"ana": 0, "bo": 0},
    }
    assert set(market.listings.names.ids[market.proposing]) == {"ana", "bo", "cy"}


def test_one_sides_lists_in_dicts_and_arrays():
    lists = {"ana": ["kiln", "loom"], "bo": ["kiln"]}
    for projects in ({}, {"kiln": [], "loom": None, "vat": []}):
        found = tm.solve(lists | projects)
        assert pairs(found) == [("ana", "loom"), ("bo", "kiln")]
    assert dict(found.unmatched.values) == {"vat": "nobody chose them"}
    assert tm.solve({"ana": ["bo"], "bo": []}).pairs.empty
    for arrays in ({"lists": ([[0, 1], [0, -1]], None)}, {"ranks": ([[1, 2], [1, np.nan]], None)}):
        assert pairs(tm.solve(**arrays)) == [(0, 3), (1, 2)]


def test_both_sides_count_from_one(read):
    table = "Student,choice 1,choice 2\n1,1,2\n2,1,\n"
    with pytest.raises(tm.InputError, match="lists themselves"):
        read(table)
    assert lists_of(read(table, numbering="separate"))["student 1"] == {"1": 1, "2": 2}


@pytest.mark.parametrize("slip", ["Plant dies", "Plant-dyes", "Plnat dyes"])
def test_a_slip_is_not_taken_for_a_new_name(slip):
    lists = {"ana": ["Plant dyes", "Room 1"], "bo": ["Plant dyes", "Room 2"], "cy": ["Room 1"]}
    assert len(tm.solve(lists).pairs) == 3
    with pytest.raises(tm.InputError, match=f"'di': '{slip}' is an unknown name. Did you mean 'Pl"):
        tm.solve(lists | {"di": [slip]})


def test_short_codes_are_no_slips_and_first_names_no_second_side():
    assert len(tm.solve({"s10": [], "s11": ["p10"], "s12": ["p11"]}).pairs) == 2
    with pytest.raises(tm.InputError, match="'Nia' may mean 'nia poe'"):
        tm.solve({"Ada Orr": ["Nia"], "Nia Poe": ["Ada"]})


@pytest.mark.parametrize("seed", range(20))
def test_a_supervisors_list_stands_for_their_projects(seed):
    rng = random.Random(seed)
    students, projects = [f"s{k}" for k in range(6)], [f"p{k}" for k in range(5)]
    groups = {project: rng.choice(["Voss", "Wren", "Okafor"]) for project in projects}
    owners = sorted(set(groups.values()) - {"Okafor"}) + projects[: seed % 2]
    lists = {student: rng.sample(projects, 3) for student in students}
    lists |= {owner: rng.sample(students, 4) for owner in owners}
    lists["s0"] = projects
    found = lists_of(read_market(lists, None, Roles(groups=groups)).market)
    assert set(found) == {*students, *projects}
    for project in projects[seed % 2 :]:
        chose = [student for student in students if project in lists[student]]
        if ranking := lists.get(groups[project]):
            assert found[project] == {s: ranking.index(s) + 1 for s in chose if s in ranking}
        else:
            assert found[project] == ({} if seed % 2 else dict.fromkeys(chose, 0))


def test_a_supervisors_row_in_a_table(read):
    lists = "id,side,capacity,choices\nana,student,,kiln\nbo,student,,loom\nVOSS,staff,1,bo;ana\n"
    people = "id,supervisor\nkiln,Voss\nloom,Voss\n"
    market = read(lists, people)
    assert (lists_of(market)["kiln"], limits_of(market)["Voss"]) == ({"ana": 2}, 1)
    with pytest.raises(tm.InputError, match="'bo' lists 'VOSS', which is a group"):
        read(lists.replace(",loom", ",loom;Voss"), people)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("id,Partner,Entfernung (km)\np,q,1\nr,s,2\np,r,7\nq,s,9\n", {}),
        ("from,to,travel_minutes\np,q,1\nr,s,2\np,r,7\nq,s,9\n", {}),
        ("a,b,score\np,q,1\nr,s,2\np,r,7\nq,s,9\n", {"minimize": True}),
        ("id,Cost [q],Cost [r]\np,1,7\ns,9,2\n", {}),
        ("id,q,r\np,1,7\ns,9,2\n", {"minimize": True}),
    ],
)
def test_the_least_total(file, table, options):
    assert tm.solve(file(table), **options).total_weight == 3


def test_more_may_be_better_whatever_the_header(file):
    shared = file("a,b,minutes in common\np,q,1\nr,s,2\np,r,7\nq,s,9\n")
    assert tm.solve(shared, minimize=False).total_weight == 16


def test_the_least_total_of_a_matrix():
    costs = pd.DataFrame([[1, 7], [9, 2], [1.5, 8]], ["p", "s", "t"], ["q", "r"])
    assert pairs(tm.solve(scores=costs, minimize=True)) == [("p", "q"), ("s", "r")]
    assert tm.solve(scores=costs, minimize=True, capacity={"columns": 2}).total_weight == 4.5


def test_scored_pairs_are_not_sorted_into_lists_by_the_reader(read):
    people = "id,side\nana,reviewer\nbo,reviewer\nx,paper\ny,paper\n"
    assert "_sorted" not in vars(read(BIDS, people).listings)
    with pytest.raises(tm.InputError, match="'ana' lists 'bo', but they are on the same side"):
        read(BIDS + "ana,bo,1\n", people, numbering="shared")


def test_orders_with_ties_and_counts(read):
    market = read(BALLOTS + "2: {3,1},2\n1: 2\n", name="votes.toi", capacity={"alternative": 2})
    lists = lists_of(market)
    assert lists["1"] == lists["2"] == {"z": 1, "x": 1, "y": 2}
    assert (lists["3"], limits_of(market)["y"]) == ({"y": 1}, (0, 2))
    numbered = read("# ALTERNATIVE NAME 1: 1\n1: 1\n", name="votes.soc")
    assert lists_of(numbered)["voter 1"] == {"alternative 1": 1}


@pytest.mark.parametrize(
    ("categories", "accept", "given"),
    [
        (["Yes", "Maybe", "No response", "No"], (), {"x": 1, "y": 3}),
        (["Conflict", "Eager", "Willing", "Not willing"], (), {"y": 2}),
        (["Gold", "Silver", "Bronze", "Tin"], ("gold", "4"), {"x": 1, "z": 2}),
        (["Gold", "Silver", "Bronze", "Tin"], (), None),
    ],
)
def test_categories_that_may_be_assigned(read, categories, accept, given):
    header = "".join(f"# CATEGORY NAME {k}: {name}\n" for k, name in enumerate(categories, 1))
    text = header + BALLOTS + "1: 1,{},{2},3\n"
    if given is None:
        with pytest.raises(tm.InputError, match=r"the category 'Silver'\? Give --accept"):
            read(text, name="bids.cat")
    else:
        assert lists_of(read(text, name="bids.cat", accept=accept))["1"] == given


@pytest.mark.parametrize(
    ("line", "name", "message"),
    [
        ("1: 1,4", "a.soi", "line 4: the item 4 has no ALTERNATIVE NAME"),
        ("1: 1,{2,1}", "a.toi", "line 4: the item 1 is in the list twice"),
        ("1: 1,2", "a.soc", "line 4: this order leaves items out"),
        ("1,2,1.0", "a.wmd", "a weighted graph"),
    ],
)
def test_damaged_ballots(read, line, name, message):
    with pytest.raises(tm.InputError, match=message):
        read(BALLOTS + line, name=name)
