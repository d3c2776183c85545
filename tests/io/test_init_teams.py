"""Drafts for groups, and for a roster with no questions."""

import re
import tomllib

import pandas as pd
import pytest
from drafts import EMAILS, NAMES

import tigermatch as tm

TEAM_FORM = {
    "Name": NAMES,
    "Email": EMAILS,
    "Gender": ["Woman", "Man"],
    "Which skills do you have?": ["Design;Writing", "Coding", "Coding;Design"],
    "Would you like to lead?": ["Yes", "No", "No"],
    "Role": ["Builder", "Tester", "Planner", "Tester"],
    "Department": ["Sales", "Legal", "Audit", "Works"],
    "When are you available?": ["Monday;Tuesday", "Tuesday", "Tuesday;Friday"],
    "Preferred teammate": [NAMES[1], NAMES[0], *[""] * 10],
    "Who would you rather not work with?": [NAMES[5], *[""] * 11],
}


def switched_on(text):
    return tomllib.loads(re.sub(r"(?m)^# (?=\[\[|\w+ = )", "", text))


@pytest.mark.parametrize("purpose", ["teams", "groups"])
def test_a_draft_for_teams(purpose, init):
    draft = init(None, "--for", purpose, **TEAM_FORM)
    assert not draft.undecided
    assert re.search("run: tigermatch group .* --size 4", draft.err)
    assert [*draft.questions] == ["Tidy", "Early"]
    assert draft.rules.keys() == {"overlap", "avoid"}
    assert draft.config["request"] == [{"column": "Preferred teammate"}]
    assert draft.config.keys().isdisjoint({"group_rule", "group_size", "solver"})

    config = switched_on(draft.text.replace("# contact", "# # contact"))
    assert [tuple(rule.values()) for rule in config["group_rule"]] == [
        ("not_alone", "Gender"),
        ("covers", "Which skills do you have?", ["Coding", "Design", "Writing"]),
        ("count", "Would you like to lead?", ["Yes"], 1),
        ("count", "Role", 2),
    ]
    cohort = tm.read_cohort(draft.source, config=config)
    assert cohort.answers.mixed == sorted([*TEAM_FORM][3:7])


def test_a_consent_that_names_the_leader_is_still_asked_about(init):
    header = "Can we share your details with the team lead?"
    assert init(None, "--for", "teams", **{header: ["Yes", "No"]}).undecided == [header]


def test_roommates_are_told_of_suites(init):
    assert "# trios = true\n\n# For suites" in init(None, "--for", "roommates").text


@pytest.mark.parametrize(
    ("columns", "ids"),
    [
        ({"Name": NAMES}, NAMES),
        ({"Guests": NAMES}, NAMES),
        ({"Name": NAMES, "Email": EMAILS, "Department": ["Sales", "Legal"] * 6}, EMAILS),
    ],
)
def test_a_plain_roster_gets_a_config_that_runs(columns, ids, init, tmp_path):
    pd.DataFrame(columns).to_csv(path := tmp_path / "roster.csv", index=False)
    draft = init(path, "--for", "teams")
    assert draft.config["model"] == "equal"
    assert draft.cohort.ids.tolist() == ids
    assert len(tm.match(draft.cohort).pairs) == 6


@pytest.mark.parametrize(
    "text", ["\n".join(NAMES), "Name,How tidy are you?\nAna Alder,3\nBo Birch,3\n"]
)
def test_no_header_or_too_few_answers_make_no_roster(text, init, tmp_path):
    (path := tmp_path / "roster.csv").write_text(text)
    assert "no column holds a scale" in init(path).err
