"""`init` drafts wants and offers, seniority, managers and own limits, from one file or two."""

import tomllib
from itertools import pairwise
from pathlib import Path

import forms
import pandas as pd
import pytest
from drafts import EMAILS, NAMES, PLAIN, finding, settled, surveyed

import tigermatch as tm
from tigermatch.io.drafting.choices import choices
from tigermatch.io.drafting.draft import Draft
from tigermatch.io.drafting.findings import Role
from tigermatch.io.drafting.two_forms import survey_sides
from tigermatch.io.tables.table import read_table

ROLES = {"Role": ["Mentor", "Mentee"]}
SKILLS = ["Law;Data", "Sales", "Data;Sales"]
OFFERED, WANTED = ([cell for s in SKILLS for cell in (s, "")[::k]] for k in (1, -1))


def drafted(columns, purpose="mentoring"):
    form = surveyed(PLAIN | columns, purpose)
    return tomllib.loads(Draft(form, None, None).text())


def rule(config, kind):
    (found,) = [rule for rule in config["rule"] if rule["kind"] == kind]
    return found


@pytest.mark.parametrize(
    ("wants", "offers"),
    [
        ("Where do you need support?", "Your areas of expertise"),
        ("Topics", "What would you like to teach?"),
        ("¿Qué quieres aprender?", "¿Qué ofreces?"),
    ],
)
def test_wants_are_judged_against_offers(wants, offers):
    config = drafted(ROLES | {offers: OFFERED, wants: WANTED})
    assert rule(config, "offers").items() >= {"attribute": offers, "wants": wants}.items()
    assert [q["about"] for q in config["question"] if q.get("coverage")] == [offers]
    assert "undecided" not in config


def test_wants_under_unclear_headers_are_asked_about():
    config = drafted(ROLES | {"Topics": OFFERED, "Areas": WANTED})
    assert [table["column"] for table in config["undecided"]] == ["Areas"]


def test_only_the_mentees_wants_are_a_rule_and_without_sides_nobodys_are():
    columns = {"Skills I offer": SKILLS, "Skills I want": SKILLS[::-1]}
    assert rule(drafted(ROLES | columns), "offers")["side"] == "Mentee"
    config = drafted(columns, "friends")
    assert ("rule" in config, config["question"][0]["coverage"]) == (False, True)


@pytest.mark.parametrize(
    ("columns", "levels"),
    [
        ({"Job level": ["Director", "Mid", "Senior", "Junior"]}, "Junior|Mid|Senior|Director"),
        ({"Years of experience": ["10+", "0-2", "6-9", "3-5"]}, "0-2|3-5|6-9|10+"),
        ({"How many years have you worked in the field?": [22, 1, 14, 3]}, ""),
        ({"Seniority": ["Staff", ""], "Career stage": ["", "Intern"]}, "Intern|Staff"),
    ],
)
def test_a_mentor_is_more_senior(columns, levels, init):
    draft = init(None, "--for", "mentoring", **ROLES, **columns)
    assert "|".join(draft.rules["ahead"].get("levels", ())) == levels
    assert list(draft.questions) == list(PLAIN)
    assert len(tm.match(draft.cohort).pairs) == 6


@pytest.mark.parametrize(
    ("cells", "ways"), [([5, 2, 4, 1], 4), (["L6", "L3"], 4), (["Fellow", "Postdoc", "Chair"], 1)]
)
def test_levels_that_could_run_either_way_are_asked_about(cells, ways):
    form = surveyed(PLAIN | ROLES | {"Level": cells}, "mentoring")
    (level,) = form.undecided
    assert (level.doubts, len(choices(level, form))) == ([Role.SENIORITY], ways)


@pytest.mark.parametrize("header", ["Line manager's email", "Who do you report to?", "Tu jefe"])
def test_nobody_meets_their_manager(header, init):
    managers = [*EMAILS[6:], *["boss@elsewhere.org"] * 6]  # who would be the best match
    draft = init(Email=EMAILS, Name=NAMES, **{header: managers})
    pairs = set(map(frozenset, tm.match(draft.cohort).pairs[["a", "b"]].to_numpy()))
    assert len(pairs) >= 5
    assert pairs.isdisjoint(map(frozenset, zip(EMAILS, managers, strict=True)))


ZONES, AGES = ["UTC-05:00", "UTC+01:00"], {"Age": [20, 31, 22, 33]}
MAP = {"Latitude": [52.52, 48.14], "Longitude": [13.41, 11.58]}


@pytest.mark.parametrize(
    ("columns", "kind", "setting"),
    [
        ({"Where are you?": ZONES}, "timezone", "gap"),
        ({"Zeitzone": ["CET", "PST"]}, "timezone", "gap"),
        ({"Time zone": ZONES, "Largest time difference (hours)": [2, 3]}, "timezone", "gap_column"),
        (AGES | {"Maximum age gap": ["", 5]}, "within", "gap_column"),
        (
            AGES | {"Age difference you accept": ["±3", "4 years", "Any", "3"]},
            "within",
            "gap_column",
        ),
        (MAP | {"How far would you travel (km)?": [5, 20, 50]}, "distance", "radius_column"),
        ({"Home": ["52.52, 13.41", "48.14, 11.58"], "Radius": ["5 miles"]}, "distance", "unit"),
    ],
)
def test_own_limits_keep_the_even_rows_from_the_odd(columns, kind, setting, init):
    draft = init(**columns)
    assert setting in draft.rules[kind]
    assert list(draft.questions) == list(PLAIN)
    lists = tm.recommend(draft.cohort, k=11)[["id", "candidate"]].astype(int)
    assert (len(lists), (lists.sum(axis=1) % 2).any()) == (60, False)


def test_limits_that_could_be_something_else_are_asked_about():
    assert finding("Age gap", [1, 2, 5], **AGES).doubts == [Role.AGE_GAP]
    assert finding("How far would you travel?", [5, 20], **MAP).doubts == [Role.RADIUS]
    assert finding("How important is a shared time zone?", [1, 2, 5]).scored
    assert finding("Your level of tidiness", [1, 2, 5], "mentoring", **ROLES).scored


# Two files


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(**tables):
        for name, columns in tables.items():
            cells = {header: (list(some) * 6)[:6] for header, some in (PLAIN | columns).items()}
            pd.DataFrame(cells).to_csv(f"{name}.csv", index=False)
        return [f"{name}.csv" for name in tables]

    return save


def draft_of(paths, purpose="mentoring"):
    tables = [read_table(path, everything=True) for path in paths]
    return Draft(survey_sides(tables, purpose, False), None, None).text()


@pytest.mark.parametrize(
    "sign", [{"How many mentees can you take?": [2]}, {"Role": ["Mentor"]}, {"Your mentee": ["x"]}]
)
def test_the_mentors_file_is_told_in_either_order(sign, files):
    paths = files(x={}, y=sign)
    assert draft_of(paths) == draft_of(paths[::-1])
    assert tomllib.loads(draft_of(paths))["side"][0]["file"] == "y.csv"


def test_sides_that_only_the_order_tells_are_asked_about(files, cli):
    paths = files(x={"Level": ["Senior"]}, y={"Level": ["Junior"]})
    assert "NOT READY" in cli("init", *paths, "--for", "mentoring").err
    done = cli("match", *paths, "--config", "tigermatch.toml", "--out", "out")
    assert (done.status, "which file is the mentors'" in done.err) == (2, True)


def test_other_sides_are_named_after_their_files(files, cli):
    paths = files(**{"new students": {"Age": [19, 20]}, "hosts": {"How old are you?": [21]}})
    assert cli("init", *paths, "--for", "friends").status == 0
    cohort = tm.read_cohort(paths, config="tigermatch.toml")
    assert {id.split(":")[0] for id in cohort.ids} == {"hosts", "new students"}
    assert len(tm.match(cohort).pairs) == 6


def test_a_question_in_other_words_is_asked_about_and_then_scored(files):
    often, fields = ["Never", "Sometimes", "Often"], ["Law;Data", "Sales", "Data"]
    mentors = {"Do you give blunt feedback?": often, "Your field": fields, "Nerves": [1, 5]}
    mentors["Capacity"] = [1]
    mentees = {"Industry": [f.replace(";", ", ") for f in fields], "I like blunt feedback": often}
    paths = files(mentors=mentors, mentees=mentees)
    text = draft_of(paths)
    asked = [table["column"] for table in tomllib.loads(text)["undecided"]]
    assert asked == [*mentors][:2]
    assert "Nerves: answered by mentors alone" in text
    cohort = tm.read_cohort(paths, config=settled(text, dict.fromkeys(asked, "A question")))
    pairs = tm.match(cohort).pairs[["a", "b"]].map(lambda id: id.split(":")[1])
    assert (len(cohort.answers.questions), pairs.a.tolist()) == (4, pairs.b.tolist())


def test_one_header_over_different_answers_is_not_scored(files):
    paths = files(mentors={"Your pace": [1, 2, 4]}, mentees={"Your pace": ["Slow", "Brisk"]})
    assert "Your pace: the two forms offer different answers" in draft_of(paths)


def test_a_consent_that_one_form_asks_for_holds_there(files):
    paths = files(mentors={}, mentees={"I agree to take part": ["No", *["Yes"] * 5]})
    matching = tm.match(tm.read_cohort(paths, config=tomllib.loads(draft_of(paths))))
    assert (len(matching.pairs), "Mentee:1" in set(matching.unmatched["id"])) == (5, True)


def test_minors_on_one_side_stop_the_round_if_the_other_gave_no_age(files, cli):
    paths = files(mentors={}, mentees={"Age": [15, 16, 19]})
    assert "Age is blank" in cli("init", *paths, "--for", "mentoring").err
    assert "undecided" in tomllib.loads(Path("tigermatch.toml").read_text())


@pytest.mark.parametrize("tools", list(pairwise(forms.LAYOUTS)))
def test_two_form_tools_give_the_scores_of_one_export(tools, tmp_path, init):
    people = forms.invented()
    paths = [
        forms.save(tmp_path / f"{side}.{tool.split('.')[1]}", forms.LAYOUTS[tool](some))
        for side, tool, some in zip(
            ("mentors", "mentees"), tools, (people[::2], people[1::2]), strict=True
        )
    ]
    whole = init(forms.save(tmp_path / "all.csv", forms.google(people))).cohort
    joined = tm.read_cohort(paths, config=tomllib.loads(draft_of(paths)))
    scores = [tm.score_matrix(c).loc[joined.ids[:20], joined.ids[20:]] for c in (whole, joined)]
    pd.testing.assert_frame_equal(*scores, atol=1e-5)


def test_a_file_with_both_sides_is_refused(files):
    with pytest.raises(tm.InputError, match="holds both mentors and mentees"):
        draft_of(files(early=ROLES, late=ROLES))


@pytest.mark.parametrize(
    "age", [{"Date of birth": ["2012-03-14", "2005-11-02"]}, {"School year": ["Year 9", "Year 10"]}]
)
def test_the_mentors_ages_do_not_clear_the_mentees(age, files):
    text = draft_of(files(mentors={"Age": [34, 51]}, mentees=age))
    assert [table["column"] for table in tomllib.loads(text)["undecided"]] == [*age]


@pytest.mark.parametrize(
    ("offers", "wants", "sure"),
    [
        ("Skills you want to share", "What expertise should your mentor have?", True),
        ("What can you offer?", "Expertise needed", True),
        ("What do you want to work on together?", "Preferred strengths", False),
    ],
)
def test_the_mentees_are_those_who_want(offers, wants, sure, files):
    text = draft_of(files(mentors={offers: SKILLS}, mentees={wants: SKILLS}))
    assert ("undecided" not in tomllib.loads(text)) == sure
    found = rule(settled(text, {wants: "at least one"}), "offers")
    assert (found["attribute"], found["wants"]) == (offers, wants)


def test_the_file_that_offers_is_guessed_to_be_the_mentors(files, cli):
    paths = files(pupils={"I need help with": SKILLS}, helpers={"I can help with": SKILLS})
    assert "so helpers.csv was taken for it" in cli("init", *paths, "--for", "mentoring").out


def test_two_different_consents_are_each_asked_about(files):
    most = ["No", *["Yes"] * 5]
    paths = files(mentors={"May we run a check?": most}, mentees={"Guardian's consent": most})
    asked = tomllib.loads(draft_of(paths))["undecided"]
    assert ["consent to take part" in table["may_be"] for table in asked] == [True, True]


def test_years_of_work_are_not_surely_ahead_of_a_year_of_study(files):
    paths = files(mentors={"Years of experience": [2, 9]}, mentees={"Year of study": [1, 4]})
    assert "undecided" in tomllib.loads(draft_of(paths))
    joined = finding("Year you joined the company", [2004, 2019, 2011], "mentoring", **ROLES)
    assert joined.role is None


def test_a_gender_that_only_mentees_seek_leaves_mentors_open(files):
    genders = {"Gender": ["Woman", "Man"]}
    mentees = genders | {"Preferred mentor gender": ["Woman", "Man", "No preference"]}
    paths = files(mentors=genders, mentees=mentees)
    cohort = tm.read_cohort(paths, config=tomllib.loads(draft_of(paths)))
    assert len(tm.match(cohort).pairs) == 6


def test_two_files_are_the_sides_of_a_dating_round(files):
    config = tomllib.loads(draft_of(files(women={}, men={}), "dating"))
    assert rule(config, "sides")["sides"] == ["men", "women"]


@pytest.mark.parametrize(
    ("header", "cells", "others"),
    [
        ("How far do you run each week (km)?", [5, 20], MAP),
        ("Radius (km or miles)", [5, 20], MAP),
        ("How far would you travel?", ["5", "20", "10 miles"], MAP),
        ("How many time zones have you lived in?", [1, 2, 4], {}),
        ("Time zone", [1, 2, 4], {}),
        ("Age difference between you and your sibling (years)", [1, 2, 4], AGES),
    ],
)
def test_a_fact_or_an_unclear_unit_makes_no_rule_unasked(header, cells, others):
    assert finding(header, cells, **others).role is None
