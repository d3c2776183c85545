"""What `solve` writes beside its pairs: the tally of choices, the report and the mails."""

import json
import random
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from brute_force import random_instance
from conftest import ROOT

import tigermatch as tm

CONFIG = ROOT / "configs" / "projects.toml"
LISTS = """id,side,capacity,Email,May we share your email?,choice 1,choice 2,choice 3
ana,<i>mentee,,ana@x.org,Yes,x,,
bo,<i>mentee,,=bo@x.org,Yes,x,,
cy,<i>mentee,,cy@x.org,No,y,,
x,mentor,2,x@x.org,Yes,{},cy
y,mentor,,y@x.org,Yes,cy,,
"""


@pytest.fixture
def solve(cli, tmp_path):
    def run(*options, lists=None):
        if lists:
            (tmp_path / "lists.csv").write_text(lists)
            options = (tmp_path / "lists.csv", *options)
        done = cli("solve", *options, "--out", out := tmp_path / "out")
        if not done.status:
            done.summary = json.loads((out / "summary.json").read_text())
            done.page = (out / "report.html").read_text("utf-8")
            mail = out / "mail.csv"
            done.mail = pd.read_csv(mail, index_col=0) if mail.exists() else None
        return done

    return run


@pytest.mark.parametrize("seed", range(20))
def test_the_tally_is_that_of_a_plain_loop(seed):
    kind = {"two_sided": seed % 2, "ties": True, "most_places": 3 if seed % 2 else 1}
    market = random_instance(random.Random(seed), 9, **kind)
    found, ranks, tally = market.solve(), market.ranks(), {}
    sides = ("proposers", "receivers") if seed % 2 else ("everyone", "everyone")
    for a, b in zip(found.pairs.a, found.pairs.b, strict=True):
        for side, pair in zip(sides, [(a, b), (b, a)], strict=True):
            tally.setdefault(side, Counter())[ranks[pair]] += 1
    assert found.details["choices"] == tally


def test_scores_have_no_tally():
    assert "choices" not in tm.solve(scores=np.array([[4, 3, 1], [3, 1, 1]])).details


@pytest.mark.parametrize(
    ("options", "tally"),
    [((), {"1": 5, "2": 2, "3": 1}), (("--solver", "max-min"), {"1": 4, "2": 4})],
)
def test_the_worked_project_allocation(solve, options, tally):
    done = solve("--config", CONFIG, *options)
    assert done.summary["choices"] == {"proposers": tally}
    assert f"1st: {tally['1']}, 2nd: {tally['2']}" in done.err
    assert f"{tally['1']} ({tally['1'] / 8:.0%})" in done.page
    assert not any(name in done.page for name in ("example.org", "Reyes", "Voss", "Kiln"))
    students = done.mail[done.mail.index.str.contains("@")]
    assert len(students) == 8 and "P4" in set(students.partner)
    assert students.partner_Supervisor.value_counts().max() == 3


def test_the_worked_reviews_keep_their_limits(solve, tmp_path):
    limits = "--capacity paper=2 --minimum paper=2 --capacity reviewer=3 --minimum reviewer=1"
    for even, loads in (((), [1, 2, 3]), (("--even-loads",), [2, 2, 2])):
        done = solve(CONFIG.with_suffix("") / "bids.csv", *limits.split(), *even)
        assert sorted(pd.read_csv(tmp_path / "out" / "matches.csv").a.value_counts()) == loads
        assert "Scores of the pairs" in done.page and done.mail is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("format = 1", "format = 2"), "mine.toml: format"),
        (("solver =", "solvr ="), "Did you mean 'solver'"),
        (("rank-maximal", "rank-max"), "mine.toml: solver"),
        (("input =", "# input ="), "Give INPUT"),
        (('"Title"', '"First choice"'), "'First choice' holds choices"),
    ],
)
def test_a_faulty_config(solve, tmp_path, change, message):
    shutil.copytree(CONFIG.with_suffix(""), tmp_path / "projects")
    (tmp_path / "mine.toml").write_text(CONFIG.read_text().replace(*change))
    done = solve("--config", tmp_path / "mine.toml")
    assert done.status == 2 and message in done.err


def test_mails_keep_ranks_and_withheld_details_to_themselves(solve):
    one, other = (
        solve("--contact", "Email", lists=LISTS.format(order)) for order in ("ana,bo", "bo,ana")
    )
    assert one.mail.equals(other.mail)
    assert list(one.mail.index) == ["ana", "bo", "x", "y"]
    assert list(one.mail.partner_Email[2:]) == ["ana@x.org; =bo@x.org", "withheld"]
    assert one.mail.recipient_Email["bo"] == "'=bo@x.org"
    assert "&lt;i&gt;mentee" in one.page and "<i>mentee" not in one.page
    assert solve(lists=LISTS.format("ana,bo")).mail is None  # nor is the earlier one left


def test_a_doubtful_consent_stops_the_mails(solve):
    lists = LISTS.format("ana,bo").replace("May we share your email?", "Email visible to others")
    done = solve("--contact", "Email", lists=lists)
    assert done.status == 2 and "--contact-consent 'Email visible to others'" in done.err
    options = "--contact", "Email", "--contact-consent", "Email visible to others"
    assert "cy" not in solve(*options, lists=lists).mail.index


def test_the_unmatched_get_a_mail_too(solve):
    lists = LISTS.format("ana,bo").replace("x,mentor,2", "x,mentor,1")
    mail = solve("--contact", "Email", lists=lists).mail
    assert mail.status.to_dict() == dict.fromkeys(["ana", "x", "y"], "matched") | {
        "bo": "unmatched"
    }
    assert mail.loc["bo", ["partner", "partner_Email"]].isna().all()
