"""A form's export of choices, as each tool writes it."""

import pytest

import tigermatch as tm

GOOGLE = """Timestamp,Email Address,What is your name?,Big or little?,Pick #1,Pick #2
2031/03/01 10:00:00,ada@x.org,Ada Orr,Big,Oda Roy,Nia Poe
2031/03/01 10:01:00,bea@x.org,Bea Lind,Big,oda roy,Nia Poe
2031/03/01 10:02:00,nia@x.org,Nia Poe,Little,ada@x.org,Bea Lind
2031/03/01 10:03:00,oda@x.org,Oda Roy,Little,Ada Orr,Bea Lind
2031/03/02 09:00:00, ada@x.org,Ada Orr,Big,Nia Poe,Oda Roy
"""
MICROSOFT = """ID,Start time,Completion time,Email,Name,Name2,Email2,Rank your choices
1,3/13/31 9:00:00,3/13/31 9:01:00,anonymous,,Ada Orr,ada@x.org,Oda Roy;Nia Poe;
2,3/13/31 9:00:00,3/13/31 9:02:00,anonymous,,Bea Lind,bea@x.org,Oda Roy;Nia Poe;
3,3/13/31 9:00:00,3/13/31 9:03:00,anonymous,,Nia Poe,nia@x.org,Ada Orr;Bea Lind;
4,3/13/31 9:00:00,3/13/31 9:04:00,anonymous,,Oda Roy,oda@x.org,Ada Orr;Bea Lind;
5,3/14/31 9:00:00,3/14/31 9:05:00,anonymous,,Ada Orr,ada@x.org,Nia Poe;Oda Roy;
"""
QUALTRICS = """StartDate,EndDate,Status,Progress,Duration (in seconds),Finished,ResponseId,Q1,Q2,Q3,Q4_1,Q4_2,Q4_3,Q4_4
Start Date,End Date,Response Type,Progress,Duration (in seconds),Finished,Response ID,First name,Last name,Email,Rank them - Ada Orr,Rank them - Bea Lind,Rank them - Nia Poe,Rank them - Oda Roy
2031-03-01 09:00,2031-03-01 09:01,IP Address,100,60,True,R_1,Ada,Orr,ada@x.org,,,1,2
2031-03-01 09:00,2031-03-01 09:02,IP Address,100,70,True,R_2,Bea,Lind,bea@x.org,,,2,1
2031-03-01 09:00,2031-03-01 09:03,IP Address,100,80,True,R_3,Nia,Poe,nia@x.org,1,2,,
2031-03-01 09:00,2031-03-01 09:04,IP Address,100,90,True,R_4,Oda,Roy,oda@x.org,1,2,,
2031-03-02 09:00,2031-03-02 09:05,IP Address,50,10,False,R_5,Ada,Orr,ada@x.org,,,,1
2031-03-02 09:00,2031-03-02 09:06,Survey Preview,100,5,True,R_6,Test,Test,t@x.org,1,,,
"""  # noqa: E501
TYPEFORM = """#,*Your full name*,Your email,1st choice,2nd choice,Why is it your first choice?,Preferred pronouns,Response Type,Submit Date (UTC),Network ID
k1,Ada Orr,ada@x.org,Nia Poe,Oda Roy,We met once,she/her,completed,2031-03-01 09:01:00,n1
k2,Bea Lind,bea@x.org,Oda Roy,Nia Poe,,she/her,completed,2031-03-01 09:02:00,n2
k3,Nia Poe,nia@x.org,Ada Orr,Bea Lind,Kind,they/them,completed,2031-03-01 09:03:00,n3
k4,Oda Roy,oda@x.org,Ada Orr,Bea Lind,,,completed,2031-03-01 09:04:00,n4
k5,Eve Sato,eve@x.org,Ada Orr,,,,partial,,n5
"""  # noqa: E501
RIGHT = [("ada@x.org", "nia@x.org"), ("bea@x.org", "oda@x.org")]


@pytest.fixture
def solve(tmp_path):
    def run(text, people=None, **options):
        (tmp_path / "form.csv").write_text(text, encoding="utf-8")
        (tmp_path / "people.csv").write_text(people or "", encoding="utf-8")
        return tm.solve(tmp_path / "form.csv", people=people and tmp_path / "people.csv", **options)

    return run


def pairs(matching):
    return sorted(zip(matching.pairs.a, matching.pairs.b, strict=True))


def with_column(title, cells):
    rows = zip(GOOGLE.splitlines(), [title, *cells.split(",")], strict=True)
    return "\n".join(map(",".join, rows))


@pytest.mark.parametrize("form", [GOOGLE, MICROSOFT, QUALTRICS, TYPEFORM], ids=lambda f: f[:5])
def test_each_tools_export(solve, form):
    found = solve(form)
    assert (pairs(found), found.people) == (RIGHT, 4)


def test_the_options_name_the_columns(solve):
    found = solve(GOOGLE, id="what is your name?", side="Big or little?", proposers="Little")
    assert pairs(found) == [("Nia Poe", "Ada Orr"), ("Oda Roy", "Bea Lind")]
    assert solve(TYPEFORM, keep_unfinished=True).people == 5


def test_a_table_of_people_may_use_their_names(solve):
    people = "id,side\nAda Orr,a\nBea Lind,a\nNia Poe,b\nOda Roy,b\n"
    assert pairs(solve(GOOGLE, people)) == [("Ada Orr", "Nia Poe"), ("Bea Lind", "Oda Roy")]


def test_a_name_that_two_people_have_is_never_guessed(solve):
    form = GOOGLE.replace("What is your name?", "Name") + "2031/03/03 9:00:00,n2@x.org,Nia Poe,,,\n"
    with pytest.raises(tm.InputError, match=r"several people: 'nia@x\.org', 'n2@x\.org'"):
        solve(form)


def test_supervisors_submit_several_projects_in_a_form(solve):
    rows = ["Timestamp,Email,Project title,Places", "2031/02/01 9:00:00,voss@x.org,Kiln,1"]
    rows += ["2031/02/01 9:05:00,voss@x.org,Loom,1", "2031/02/02 9:00:00,voss@x.org,Kiln,2"]
    found = solve("Name,Choice 1\nAna,Kiln\nBo,Kiln\nCy,Loom\n", "\n".join(rows))
    assert pairs(found) == [("Ana", "Kiln"), ("Bo", "Kiln"), ("Cy", "Loom")]


def test_titles_with_commas_need_no_table_of_projects(solve):
    rows = ['Ana,"Looms, old and new",Kiln,Fond of wool', 'Bo,Kiln,"Looms, old and new",Warm']
    columns = solve("\n".join(["Name,Choice 1,Choice 2,Reason for your choice", *rows]))
    joined = solve('Name,Ranking\nAna,"Looms, old and new;Kiln;"\nBo,"Kiln;Looms, old and new;"')
    for found in (columns, joined):
        assert (pairs(found), found.people) == ([("Ana", "Looms, old and new"), ("Bo", "Kiln")], 4)


@pytest.mark.parametrize(
    ("title", "cells", "named"),
    [
        ("I agree to take part", "Yes,No,Yes,Yes,Yes", False),
        ("Consent", "I agree,,I agree,I agree,I agree", False),
        ("I consent to my data being stored for a year", "Yes,,Yes,Yes,Yes", True),
        ("Opt out", ",x,,,", True),
    ],
)
def test_consent_is_never_ignored(solve, title, cells, named):
    form = with_column(title, cells)
    if named:
        with pytest.raises(tm.InputError, match="looks like consent"):
            solve(form)
        assert pairs(solve(form, ignore=title)) == RIGHT
    found = solve(form, consent=[title] * named)
    assert pairs(found) == RIGHT[:1]
    assert dict(found.unmatched.values)["bea@x.org"] == "did not consent to take part"


def test_a_side_that_was_not_asked_for_consent_takes_part(solve):
    form = with_column("Consent", "Yes,Yes,,,Yes")
    assert pairs(solve(form, side="Big or little?")) == RIGHT
