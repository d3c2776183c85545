import json

import pandas as pd
import pytest
from brute_force import as_set

import tigermatch as tm

LISTS = {
    "ann": ["x", "y"],
    "bo": ["y", "x"],
    "cy": [["y", "z"]],
    "di": [],
    "x": ["bo", "ann"],
    "y": ["ann", "cy", "bo"],
    "z": ["cy", "di"],
}
WIDE = """id,side,capacity,choice 1,choice 2,choice 3
ann,mentee,,x,y,
bo,mentee,,y,x,
cy,mentee,,y = z,,
di,mentee,,,,
x,mentor,1,bo,ann,
y,mentor,2,ann,cy,bo
z,mentor,0,cy,di,
"""
JOINED = """Timestamp;Name;Role;Places;Preferences
1;ann;Mentee;;"X, Y"
2;bo;mentee;;y > x
3;cy;mentee;;"[[""y"", ""z""]]"
4;di;mentee;;
5;x;mentor;1;"bo;ann;"
6;y;mentor;2,0;ann|cy|bo
7;z;mentor;0;cy, di
"""
GRID = """id,side,capacity,Rank [ann],Rank [bo],Rank [cy],Rank [di],Rank [x],Rank [y],Rank [z]
ann,mentee,,,,,,1st,2nd,
bo,mentee,,,,,,2,1,
cy,mentee,,,,,,,1,1
di,mentee,,,,,,,,
x,mentor,1,2,1,,,,,
y,mentor,2,1,3,2,,,,
z,mentor,0,,,1,2,,,
"""
LONG = """id,rank,candidate
ann,2,y
ann,1,x
bo,1,y
bo,2,x
cy,1,y
cy,1,z
di,,
x,1,bo
x,2,ann
y,1,ann
y,2,cy
y,3,bo
z,1,cy
z,2,di
"""
PEOPLE = "".join(",".join(line.split(",")[:3]) + "\n" for line in WIDE.splitlines())
WHOLE = {
    "preferences": LISTS,
    "proposers": ["ann", "bo", "cy", "di"],
    "capacities": {"y": 2, "z": 0},
}
TITLED = "Mentoring round\n\n" + WIDE.replace(",", "\t").replace("\nx", "\n\t\t\t\t\t\nx").title()
REORDERED = "".join(",".join(line.split(",")[::-1]) + "\n" for line in WIDE.splitlines())


@pytest.fixture
def solve(cli, tmp_path):
    def run(text, *options, name="lists.csv", **files):
        for option, content in files.items():
            (tmp_path / f"{option}.csv").write_text(content)
            options += (f"--{option}", tmp_path / f"{option}.csv")
        (tmp_path / name).write_text(text)
        result, out = (
            cli("solve", tmp_path / name, "--out", tmp_path / "out", *options),
            tmp_path / "out",
        )
        if not result.status:
            result.matches = (out / "matches.csv").read_text().lower().split()[1:]
            result.summary = json.loads((out / "summary.json").read_text())
        return result

    return run


@pytest.mark.parametrize(
    ("text", "more"),
    [
        *((text, {}) for text in (WIDE, JOINED, GRID, TITLED, REORDERED)),
        (LONG, {"people": PEOPLE}),
        (json.dumps(WHOLE), {"name": "lists.json"}),
        (json.dumps(LISTS), {"name": "lists.json", "people": PEOPLE}),
    ],
    ids=["wide", "joined", "grid", "titled", "reordered", "long", "json", "json and people"],
)
def test_every_layout_gives_the_same_matching(solve, text, more):
    result = solve(text, **more)
    assert result.matches == ["ann,x,3", "cy,y,3", "bo,y,4"]
    assert (result.summary["solver"], result.summary["one_sided_listings"]) == ("da", 1)
    assert "Solver: da, since the market has two sides" in result.err
    assert "One-sided listings, which were ignored: 1" in result.err


@pytest.mark.parametrize(
    "options", [("--proposers", "Mentor"), ("--proposers", "x, y, z"), ("--receivers-propose",)]
)
def test_the_other_side_can_propose(solve, options):
    assert solve(WIDE, *options).matches == ["x,bo,3", "y,ann,3", "y,cy,3"]


def test_odd_cycles_are_named(solve):
    result = solve("name,first,second\na,b,c\nb,c,a\nc,a,b\n")
    assert "No stable matching exists" in result.err
    assert sorted(result.summary["odd_cycles"][0]) == ["a", "b", "c"]
    assert (result.summary["pairs"], result.summary["blocking_pairs"]) == (1, 1)


@pytest.mark.parametrize(
    "text",
    [
        "a,b,score\np,q,2.5\nq,r,3\nr,s,2.5\nr,q,3\np,s,\n",
        "Mentor;Mentee;Weight\np;q;2,5\nq;r;3,000\nr;s;2,5\n",
    ],
)
def test_scored_pairs(solve, text):
    assert solve(text).matches == ["p,q,2.5", "r,s,2.5"]
    assert solve(text, "--solver", "greedy").matches == ["q,r,3"]


@pytest.mark.parametrize("own", ["a,b\nann,y\nY,bo\ny,ann\ndi,\n", "ann,y\nbo,y\n"])
def test_the_audit_of_a_file(solve, own):
    summary = solve(WIDE, audit=own).summary
    assert (summary["pairs"], summary["blocking_pairs"], summary["total_weight"]) == (2, 2, 7)


def test_recommendations_can_be_solved(triads):
    cohort = tm.read_cohort(triads / "export.csv", triads / "questions.json")
    lists = tm.recommend(cohort, len(cohort))
    assert as_set(tm.solve(lists)) == as_set(tm.match(cohort))
    heaviest = tm.match(cohort, solver="max-weight")
    assert tm.solve(lists.drop(columns="rank")).pairs.equals(heaviest.pairs)


def test_names_keep_their_types():
    found = tm.solve({1: [("x", 2)], ("x", 2): [1], 3: None})
    assert found.pairs[["a", "b"]].values.tolist() == [[("x", 2), 1]]
    assert as_set(tm.solve(pd.DataFrame({"id": [1, 2], "1": [2, 1]}))) == {("1", "2")}


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        (WIDE.replace("ann,cy", "anne,cy"), {}, "row 7, column 'choice 1': 'anne' is an unknown"),
        (LONG.replace("x,2,ann", "x,2,x"), {}, "row 10, column 'candidate': 'x' lists themselves"),
        (
            WIDE.replace("mentor,0", "mentor,-1"),
            {},
            "row 8, column 'capacity': '-1' is not allowed",
        ),
        (WIDE.replace("z,mentor", "z,tutor"), {}, "holds 'mentee', 'mentor', 'tutor'"),
        (WIDE.replace("z,mentor", "z,"), {}, "row 8, column 'side'"),
        (WIDE + "x,mentor,,,,\n", {}, "duplicate of row 6"),
        (LONG.replace("bo,2", "bo,two"), {}, "row 5, column 'rank': 'two' is not a rank"),
        (LONG.replace("bo,2", "bo,"), {}, "row 5, column 'rank': the cell is blank"),
        (LONG.replace("bo,2", "Bo,2"), {}, "'Bo' is also written 'bo'"),
        ("id,side,rank,candidate\na,x,1,b\nb,y,1,a\n", {}, "give that as --people"),
        ("ann,bo\nbo,ann\n", {}, "Use `id, choice 1, choice 2`"),
        ("id,candidate\np,q\np,r\n", {}, "`id, rank, candidate` for a row a choice"),
        (GRID.replace("[bo]", "[bob]"), {}, "'Rank [bob]' holds ranks, but its header is an unk"),
        ("a;b;score\np;q;2,5\nq;r;1.250\n", {}, "'1.250' is not a clear score"),
        ("id,choice 1\n", {}, "no rows"),
        ("a,b,score\np,p,1\n", {}, "row 2, column 'b': 'p' is paired with themselves"),
        ("a,b,score\np,q,1\nq,p,2\n", {}, "row 3, column 'score': this pair has another score"),
        ("a,b,score\np,q,high\n", {}, "'high' is not a clear score"),
        ('a,b,score\np,q,"1,250"\n', {}, "with no comma"),
        ('{"a": [], "a": []}', {"name": "lists.json"}, "'a' has two entries"),
        ('{"a": [', {"name": "lists.json"}, "broken JSON"),
        ("[]", {"name": "lists.json"}, "expected each name with its list"),
        (WIDE, {"audit": "a,b\nann,w\n"}, "row 2, column 'b': 'w' is an unknown name"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_message_and_no_results(solve, tmp_path, text, more, message):
    result = solve(text, **more)
    assert result.status == 2
    assert message in result.err
    assert not (tmp_path / "out").exists()
