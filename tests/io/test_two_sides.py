"""A file for each side gives the round that one table with a column of sides gives."""

import json

import numpy as np
import pandas as pd
import pytest

import tigermatch as tm

ASKED = {"model": "pam", "question": [{"column": "q", "max": 9}]}
SIDES = [{"side": "Mentor"}, {"side": "Mentee"}]
CONFIG = """
model = "pam"
capacity = "Places"
[mail]
contact = ["Mail"]
[[side]]
side = "Mentor"
id = "Mail"
timestamp = "Sent"
only = ["Places"]
[[side]]
side = "Mentee"
id = "Address"
timestamp = "Done"
[[same_column]]
Mentor = "Mail"
Mentee = "Address"
[[same_column]]
Mentor = "Pace"
Mentee = "How fast?"
[[question]]
column = "Pace"
max = 9
"""
MENTORS = "Sent,Mail,Places,Pace\n2031-01-01,ann@x.org,2,1\n2031-01-02,bo@x.org,1,9\n"
MENTEES = (
    "Address;How fast?;Done\ncy@x.org;9;2031-01-01\ndi@x.org;2;2031-01-02\n"
    "ed@x.org;8;2031-01-03\ncy@x.org;1;2031-01-04\n"
)
PAIRS = {("ann@x.org", "cy@x.org"), ("ann@x.org", "di@x.org"), ("bo@x.org", "ed@x.org")}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"a.csv": MENTORS, "b.csv": MENTEES, "c.toml": CONFIG}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def pairs_of(table):
    return {tuple(sorted(pair)) for pair in table[["a", "b"]].to_numpy()}


def two(mentors, mentees, **config):
    tables = {"Mentor": pd.DataFrame(mentors), "Mentee": pd.DataFrame(mentees)}
    return tm.read_cohort(tables, config=ASKED | config)


def eligible(cohort):
    found = tm.recommend(cohort, k=20)
    return {tuple(sorted(pair)) for pair in found[["id", "candidate"]].to_numpy()}


@pytest.mark.parametrize("files", [("a.csv", "b.csv"), ("b.csv", "a.csv")])
def test_every_command_takes_the_files_in_either_order(files, folder, cli):
    given = *files, "--config", "c.toml"
    done = cli("match", *given, "--proposers", "Side=Mentee", "--out", "out")
    assert done.status == 0, done.err
    assert "b.csv: a later submission by the same person replaces row 2" in done.err
    assert pairs_of(pd.read_csv("out/matches.csv")) == PAIRS
    mail = pd.read_csv("out/mail.csv", index_col="recipient")
    assert mail["partner_Mail"]["ann@x.org"] == "cy@x.org; di@x.org"
    assert cli("explain", *files, "ann@x.org", "di@x.org", "--config", "c.toml").status == 0
    trio = "ann@x.org", "cy@x.org", "di@x.org"
    assert "Group of 3" in cli("explain", *files, *trio, "--config", "c.toml").out
    assert cli("check", *given, "--out", "checked").status == 0
    assert cli("recommend", *files[::-1], "--config", "c.toml", "--out", "lists").status == 0
    one, other = (json.loads((folder / d / "summary.json").read_text()) for d in ("out", "lists"))
    assert one["input_hash"] == other["input_hash"]
    assert pairs_of(tm.match(tm.read_cohort(list(files), config="c.toml")).pairs) == PAIRS


def test_the_scores_are_those_of_one_table_whichever_way_a_tool_joins_options():
    rng, topics = np.random.default_rng(0), ["Data", "Tea, no sugar", "Law", "Sales"]
    chosen = [[t for t in topics if rng.random() < 0.5] for _ in range(60)]
    whole = pd.DataFrame({"id": [f"p{k}" for k in range(60)], "q": rng.integers(1, 10, 60)})
    whole = whole.assign(Role=["Mentor", "Mentee"] * 30, t=list(map(";".join, chosen)))
    mentees = whole[1::2].assign(t=list(map(", ".join, chosen[1::2]))).drop(columns="Role")
    config = {
        "question": [*ASKED["question"], {"column": "t", "type": "multi"}],
        "rule": [
            {"kind": "overlap", "attribute": "t"},
            {"kind": "sides", "attribute": "Role", "sides": ["Mentor", "Mentee"]},
        ],
    }
    cohorts = two(whole[::2], mentees, **config), tm.read_cohort(whole, config=ASKED | config)
    joined, single = (tm.recommend(cohort, k=30).sort_values(["id", "rank"]) for cohort in cohorts)
    assert len(single) > 500
    assert joined.to_numpy().tolist() == single.to_numpy().tolist()


def test_files_with_the_same_columns_are_told_apart_by_name(folder):
    for name, who in {"Mentees 2031.csv": "a", "x.csv": "b", "y.csv": "c"}.items():
        (folder / name).write_text(f"id,q\n{who},1\n")
    config = ASKED | {"side": SIDES}
    assert tm.read_cohort(["Mentees 2031.csv", "x.csv"], config=config).ids.tolist() == ["b", "a"]
    with pytest.raises(tm.InputError, match="nothing shows which is the side 'Mentor'"):
        tm.read_cohort(["x.csv", "y.csv"], config=config)
    config["side"] = [{"side": "Mentor", "file": "y.csv"}, {"side": "Mentee"}]
    assert tm.read_cohort(["x.csv", "y.csv"], config=config).ids.tolist() == ["c", "b"]
    assert len(tm.match(tm.read_cohort(["x.csv", "y.csv"], config=ASKED)).pairs) == 1  # as parts


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("b.csv", "di@x.org;2", "di@x.org;77", "b.csv, row 3, column 'How fast?': '77'"),
        ("a.csv", ",1,9", ",many,9", "a.csv, row 3, column 'Places': 'many'"),
        ("b.csv", "How fast?", "How fast", "b.csv: no column 'How fast?' for the side 'Mentee'"),
        ("c.toml", 'column = "Pace"', 'column = "Places"', "b.csv has no column 'Places', so"),
        ("c.toml", 'column = "Pace"', 'column = "Pac"', "a.csv and b.csv: no column 'Pac'"),
        ("c.toml", 'Mentee = "Address"', 'Mentees = "Address"', "give a header for each of"),
    ],
)
def test_a_fault_names_its_own_file_row_and_header(file, old, new, message, folder, cli):
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    done = cli("match", "b.csv", "a.csv", "--config", "c.toml", "--out", "out")
    assert (done.status, message in done.err) == (2, True), done.err


def test_rows_of_both_files_are_listed_by_side():
    with pytest.raises(tm.InputError, match=r"row 2 of the Mentee file and row 2 of the Mentor"):
        two({"id": [*"ab"], "q": ["x", "x"]}, {"id": [*"cd"], "q": ["1", "x"]})


@pytest.mark.parametrize("files", [["a.csv"], ["a.csv", "a.csv"]])
def test_one_file_is_refused_where_two_are_needed(files, folder, cli):
    assert cli("match", *files, "--config", "c.toml", "--out", "out").status == 2


@pytest.mark.parametrize("ids", [{"id": [1, 2]}, {}])
def test_two_files_that_number_their_rows_do_not_collide(ids):
    cohort = two(ids | {"q": [1, 9]}, ids | {"q": [1, 9]})
    assert pairs_of(tm.match(cohort).pairs) == {("Mentee:1", "Mentor:1"), ("Mentee:2", "Mentor:2")}


def test_a_bare_number_needs_its_side(tmp_path):
    table, file = {"id": [1, 2], "q": [1, 9]}, tmp_path / "never.csv"
    for text in ("Mentees,Mentors\n1,2\n", "Mentor:2,1\n"):
        file.write_text(text)
        found = eligible(two(table, table, exclude=file))
        assert (len(found), ("Mentee:1", "Mentor:2") in found) == (3, False)
    file.write_text("1,2\n")
    for config in ({"exclude": file}, {"withdrawn": ["1"]}):
        with pytest.raises(tm.InputError, match="Write 'Mentor:1' or 'Mentee:1'"):
            two(table, table, **config)


@pytest.mark.parametrize(
    ("mentors", "mentees", "pair"),
    [
        ({"id": ["a@x.org", "b@x.org"]}, {"id": [" A@x.org", "c@x.org"]}, "a@x.org"),
        ({"id": [4071, 5012]}, {"id": [4071, 3999]}, "4071"),
        (
            {"id": [1, 2], "Email": ["a@x.org", "b@x.org"]},
            {"id": [1, 2], "E-mail": ["a@x.org", "c@x.org"]},
            "1",
        ),
    ],
)
def test_someone_on_both_sides_takes_part_twice_and_never_meets_themselves(mentors, mentees, pair):
    found = eligible(two(mentors | {"q": [1, 2]}, mentees | {"q": [1, 2]}))
    assert len(found) == 3
    assert (f"mentee:{pair}", f"mentor:{pair}") not in {(a.lower(), b.lower()) for a, b in found}


def test_files_of_pairs_follow_someone_who_joins_the_other_side(tmp_path):
    mentors, mentees = {"id": [*"ab"], "q": [1, 5]}, {"id": [*"cd"], "q": [1, 5]}
    earlier, file = tm.match(two(mentors, mentees)), tmp_path / "pairs.csv"
    earlier.pairs.to_csv(file, index=False)
    mentees = {"id": [*"cda"], "q": [1, 5, 5]}
    repaired = tm.match(two(mentors, mentees), repair=earlier)
    assert pairs_of(repaired.pairs) == {("Mentor:a", "c"), ("b", "d")}
    assert eligible(two(mentors, mentees, withdrawn=["a"])) == {("b", "c"), ("b", "d")}
    file.write_text("a,b,why\na,b,both were mentors\nMentor:b,Mentee:d,\n")
    for setting in ("exclude", "history"):
        found = eligible(two(mentors, mentees, **{setting: file}))
        assert found == {("Mentor:a", "c"), ("Mentor:a", "d"), ("b", "c")}


def test_each_form_has_its_own_words_for_consent_or_does_not_ask():
    mentors = {"id": [*"ab"], "q": [1, 2], "Consent": ["Yes, sign me up", "No"]}
    mentees, consent = {"id": [*"cd"], "q": [1, 2]}, [{"column": "Consent"}]
    asked = two(mentors, mentees | {"Consent": ["", "Yes"]}, consent=consent)
    assert eligible(asked) == {("a", "d")}
    with pytest.raises(tm.InputError, match="no column 'Consent', which holds a consent"):
        two(mentors, mentees, consent=consent)
    sides = [{"side": "Mentor", "only": "Consent"}, {"side": "Mentee"}]
    assert eligible(two(mentors, mentees, consent=consent, side=sides)) == {("a", "c"), ("a", "d")}
    with pytest.raises(tm.InputError, match="looks like consent"):
        two(mentors, mentees, mail={"contact": "id"})


def test_a_block_list_names_people_of_the_other_file():
    mentors = {"id": [*"ab"], "q": [1, 2], "First": ["Ann", "Bo"], "Last": ["Lee", "Ek"]}
    mentees = {"id": [*"cd"], "q": [1, 2], "Name": ["Cy Wu", "Bo Ek"], "Not": ["Lee, Ann", ""]}
    sides = [{"side": "Mentor", "name": ["First", "Last"]}, {"side": "Mentee"}]
    cohort = two(mentors, mentees, side=sides, rule=[{"kind": "avoid", "attribute": "Not"}])
    assert eligible(cohort) == {("a", "d"), ("b", "c")}


def test_rank_lists_come_as_two_files_too():
    lists = ["x > y > z", "z > y > x"]
    mentors, mentees = {"id": [*"ab"], "Top": lists}, {"id": [*"cd"], "Top": lists[::-1]}
    cohort = two(mentors, mentees, model="kendall", question=[], ranking=[{"column": "Top"}])
    assert pairs_of(tm.match(cohort).pairs) == {("a", "d"), ("b", "c")}


def test_offers_joined_by_commas_cover_wants_joined_by_semicolons():
    mentors = {"id": [*"ab"], "Offers": ["Law, Data", "Tea, no sugar, Sales"]}
    mentees = {"id": [*"cde"], "Wants": ["Law;Data;", "Tea, no sugar;", "Sales;Law;"]}
    question = {"column": "Wants", "about": "Offers", "type": "multi", "coverage": True}
    rule = {"kind": "offers", "attribute": "Offers", "wants": "Wants"}
    covering = {("a", "c"), ("a", "e"), ("b", "d"), ("b", "e")}
    assert eligible(two(mentors, mentees, question=[question], rule=[rule])) == covering
    scores = tm.score_matrix(two(mentors, mentees, question=[question])).loc["a"]
    assert scores["c"] > scores["e"] > scores["d"]


def test_whom_someone_avoids_on_one_side_they_avoid_on_the_other():
    mentors = {"id": [*"ab"], "q": [1, 2]}
    mentees = {"id": [*"acd"], "q": [1, 2, 3], "Manager": ["c", "", ""]}
    found = eligible(two(mentors, mentees, rule=[{"kind": "avoid", "attribute": "Manager"}]))
    assert found == {("Mentor:a", "d"), ("Mentee:a", "b"), ("b", "c"), ("b", "d")}


def test_a_request_may_name_someone_who_is_on_both_sides():
    mentors = {"id": [*"ab"], "q": [1, 9], "Wish": ["d", ""]}
    mentees = {"id": [*"acd"], "q": [5, 1, 9], "Wish": ["", "", "a"]}
    matching = tm.match(two(mentors, mentees, request=[{"column": "Wish"}]))
    assert pairs_of(matching.pairs) == {("Mentor:a", "d"), ("Mentee:a", "b")}


def test_training_takes_two_files_that_number_their_rows(folder, cli):
    answers = np.random.default_rng(0).integers(1, 10, 40)
    for side in ("mentors", "mentees"):
        pd.DataFrame({"id": range(1, 41), "q": answers}).to_csv(f"{side}.csv", index=False)
    (folder / "c.toml").write_text('[[question]]\ncolumn = "q"\nmax = 9\n')
    couples = pd.DataFrame({"mentors": range(1, 41), "mentees": range(1, 41)})
    couples.to_csv("couples.csv", index=False)
    given = "mentors.csv", "mentees.csv", "--config", "c.toml", "--couples", "couples.csv"
    for command, model in {"train": "learned-pam", "evaluate": "pam"}.items():
        done = cli(command, *given, "--model", model, "--out", command)
        assert done.status == 0, done.err


def test_workers_read_two_files(folder, cli):
    done = cli("match", "a.csv", "b.csv", "--config", "c.toml", "--workers", 2, "--out", "out")
    assert (done.status, pairs_of(pd.read_csv("out/matches.csv"))) == (0, PAIRS), done.err
