"""A table of people with no questions, under the model `equal`."""

import pandas as pd
import pytest

import tigermatch as tm

NAMES = ["Ann Lee", "Bo Chen", "Cy Diaz", "Di Egan", "Ed Fox", "Flo Gray"]
MAILS = [f"{name.split()[0].lower()}@x.org" for name in NAMES]
TEAMS = ["Sales", "Sales", "Sales", "Legal", "Legal", "Legal"]
APART = {"rule": [{"kind": "different", "attribute": "Team"}]}


def read(config=None, model=None, **columns):
    return tm.read_cohort(pd.DataFrame(columns), config=config, model=model)


@pytest.mark.parametrize(
    ("columns", "ids"),
    [
        ({"id": [*"abcdef"], "Name": NAMES}, [*"abcdef"]),
        ({"Student ID": [*"abcdef"], "Team": TEAMS, "City": ["Rome", "Oslo"] * 3}, [*"abcdef"]),
        ({"Name": NAMES, "E-mail": MAILS, "Year": [1, 2, 3] * 2}, MAILS),
        ({"NAME": NAMES}, NAMES),
        ({"Guests": NAMES}, NAMES),
        ({"Name": NAMES, "Email": ["", *MAILS[1:]], "Team": TEAMS}, NAMES),
        ({"First name": ["Ann", "Ann"], "Last name": ["Lee", "Fox"]}, ["Ann Lee", "Ann Fox"]),
    ],
)
def test_people_go_by_id_address_or_name(columns, ids):
    cohort = read(**columns)
    assert (cohort.ids.tolist(), cohort.config.model) == (ids, "equal")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name\nAnn Lee\nBo\nann  lee\n", "row 4.*is also in row 2"),
        ("name,Team\nAnn,Sales\n,Legal\nBo,Sales\n", "row 3.*name is blank"),
        ("Ann Lee\nBo Chen\nCy Diaz\n", "'Ann Lee', may be a header or a person"),
        ("Ann Lee,Sales\nBo Chen,Sales\nCy Diaz,Legal\n", "head a column id, email or name"),
        ("ann@x.org\nbo@x.org\ncy@x.org\n", "'ann@x.org', so it is a person and no header"),
        ("Class list\nMail\nann@x.org\nbo@x.org\n", "'Class list', may be a header or a person"),
        ("name\n", "no rows under the header"),
        ("name,Tidy\nAnn,1\nBo,4\nCy,4\n", "Which columns.*--model equal.*answers: 'Tidy'"),
        ("name,Cats or dogs?\nAnn,Cats\nBo,Dogs\nCy,Cats\n", "Which columns are questions"),
        ("name,Early\nAnn,Agree\nBo,Disagree\nCy,Neutral\n", "Which columns are questions"),
        ("name,Attending\nAnn,yes\nBo,no\nCy,yes\n", "'Attending'.*not everyone takes part"),
        ("name,Consent\nAnn,yes\nBo,\nCy,yes\n", "'Consent'.*not everyone takes part"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    (path := tmp_path / "roster.csv").write_text(text)
    with pytest.raises(tm.InputError, match=message):
        tm.read_cohort(path)


@pytest.mark.parametrize(("header", "ids"), [("Email", MAILS), ("Name", NAMES)])
def test_a_title_above_one_column(tmp_path, header, ids):
    (path := tmp_path / "roster.csv").write_text("\n".join(["Class list", header, "", *ids]))
    assert tm.read_cohort(path).ids.tolist() == ids


def test_answers_go_unread_only_on_request():
    columns = {"name": NAMES, "Tidy": [1, 2, 2, 4, 5, 5]}
    assert len(read(model="equal", **columns)) == len(read({"ignore": "Tidy"}, **columns)) == 6
    with pytest.raises(tm.InputError, match="Which columns are questions"):
        read({"model": "pam"}, name=NAMES)


def test_a_plain_matching_takes_equal_scores_only_on_request():
    cohort = read(APART, name=NAMES, Team=TEAMS)
    for step in (tm.match, tm.recommend, lambda given: tm.match(given, model="pam")):
        with pytest.raises(tm.InputError, match="Which columns are questions"):
            step(cohort)
    pairs = tm.match(cohort, model="equal").pairs
    assert pairs["score"].tolist() == [1, 1, 1]
    assert (pairs["a"].isin(NAMES[:3]) != pairs["b"].isin(NAMES[:3])).all()


def test_mandatory_answers_still_hold():
    question = {"column": "Team", "type": "single", "importance": "Mandatory"}
    cohort = read({"question": [question]}, "equal", id=NAMES, Team=TEAMS)
    assert len(tm.match(cohort).pairs) == 2
    assert not tm.explain(cohort, NAMES[0], NAMES[3]).eligible


@pytest.mark.parametrize("model", [None, "equal"])
def test_a_roster_for_each_side(model, caplog):
    hosts = pd.DataFrame({"Name": NAMES[:3], "Team": ["Sales", "Legal", "Stores"], "City": "Rome"})
    guests = pd.DataFrame({"Guests": NAMES[3:], "Team": ["Sales", "Legal", "Stores"]})
    cohort = tm.read_cohort({"Host": hosts, "Guest": guests}, config=APART, model=model)
    assert caplog.text.count("No setting or rule reads") == 1 and "reads 'City'." in caplog.text
    pairs = tm.match(cohort, rounds=2, effort=0.01).pairs
    assert sorted(zip(pairs["a"], pairs["b"], strict=True)) == [
        (NAMES[host], NAMES[3 + guest]) for host in range(3) for guest in range(3) if host != guest
    ]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"Tidy": [1, 2, 2, 4, 5, 5]}, "may hold answers: 'Tidy'"),
        ({"Order": ["A > B > C", "C > A > B", "B > C > A"] * 2}, "holds rank lists"),
    ],
)
def test_two_files_that_hold_more_than_people_are_no_rosters(column, message):
    one = pd.DataFrame({"id": NAMES} | column)
    with pytest.raises(tm.InputError, match=f"`tigermatch init` drafts.*{message}"):
        tm.read_cohort({"Host": one, "Guest": one.assign(id=MAILS)})


def test_the_commands_on_a_roster(cli, tmp_path):
    roster, config, out = tmp_path / "roster.csv", tmp_path / "rules.toml", tmp_path / "out"
    columns = {"Name": NAMES, "Email": MAILS, "Team": TEAMS, "City": "Rome"}
    pd.DataFrame(columns).to_csv(roster, index=False)
    config.write_text(
        '[mail]\ncontact = ["Name"]\n[[rule]]\nkind = "different"\nattribute = "Team"\n'
    )
    given = roster, "--config", config, "--model", "equal"
    assert cli("match", *given[:3], "--out", out).status == 2
    done = cli("match", *given, "--out", out)
    assert "pairs are not scored" in done.err
    assert "No setting or rule reads 'City'." in done.err
    assert sorted(pd.read_csv(out / "mail.csv")["partner_Name"]) == NAMES
    assert "equal" in (out / "report.html").read_text(encoding="utf-8")
    assert cli("check", *given, "--out", tmp_path / "check").status == 0
    assert "Eligible: no" in cli("explain", roster, *MAILS[:2], *given[1:]).out
