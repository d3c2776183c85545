"""report.html: what it shows, and what it must not."""

import itertools
import re
from collections import Counter
from html import unescape

import numpy as np
import pandas as pd
import pytest
from surveys import SEEKS, ranked_pairs, read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.api.cohorts import report_html
from tigermatch.report import supply
from tigermatch.report.groups import GroupTable, outcomes, reasons
from tigermatch.report.page import histogram


def words(html, section):
    body = re.search(rf'<section[^>]* id="{section}".*?</section>', html, re.S)[0]
    return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())


def alike(columns, **config):
    """The report on people who all give the same answers."""
    rows = pd.DataFrame(columns).assign(q1="3", q2="3")
    rows["id"] = [f"person{k}" for k in range(len(rows))]
    questions = [{"column": name, "max": 5} for name in ("q1", "q2")]
    cohort = tm.read_cohort(rows, config={"question": questions, **config})
    return report_html(cohort, tm.match(cohort))


@pytest.fixture
def daters(tmp_path):
    return read_synthetic(synthetic_rows(300), tmp_path, rule=[SEEKS])


def test_it_is_one_offline_file_of_aggregates(daters):
    matching = tm.match(daters)
    html = report_html(daters, matching)
    assert not re.search(r"<script|<link|<img|src=|href=|url\(|@import|https?:", html)
    assert not any(name in html for name in daters.ids)
    assert f"scores {matching.pairs['score'].median():.3g} ," in words(html, "scores")
    assert f"median is {tm.score_matrix(daters).stack().median():.3g}." in words(html, "scores")
    eligible = len(ranked_pairs(daters)[0]) / (300 * 299 / 2)
    assert f"Mandatory answers {eligible:.0%}" in words(html, "rules")
    assert "rule 1 seeks: gender, seeking" in words(html, "settings")
    assert "sample" not in html


def test_a_sample_says_so(daters, monkeypatch):
    monkeypatch.setattr(supply, "SAMPLE", 100)
    monkeypatch.setattr("tigermatch.report.pairs.RANDOM_PAIRS", 1000)
    html = report_html(daters, tm.match(daters))
    assert all("sample of" in words(html, part) for part in ("scores", "rules", "demand", "vetoes"))


def test_groups_come_from_the_first_rule_and_are_exact_where_none_is_small():
    sides = {"kind": "sides", "attribute": "role", "sides": ["Mentor", "Mentee"]}
    html = alike({"role": ["Mentor"] * 10 + ["Mentee"] * 29 + ["mentee "]}, rule=[sides])
    assert "Mentee 33% Mentor 100% People Unmatched Mentee 30 20 Mentor 10 0" in words(
        html, "rates"
    )
    assert words(html, "mix").endswith("Mentee 0 Mentor 10 0")
    assert "Mentee 0.3 Mentor 3.0" in words(html, "demand")
    assert words(html, "demand").endswith("Mentee 10 Mentor 30")
    assert "matched with someone else 20" in words(html, "reasons")


def test_a_small_group_is_neither_named_nor_had_by_subtraction():
    html = alike({"house": ["North"] * 21 + ["South"] * 17 + ["Annexe"] * 2}, group_by="house")
    assert "Annexe" not in html
    assert "North 20–24 0 South 15–19 0" in words(html, "rates")
    assert "Withheld" in words(
        alike({"house": ["North"] * 9 + ["Annexe"]}, group_by="house"), "rates"
    )


def test_a_rule_or_reason_that_concerns_a_few_is_withheld():
    html = alike({"age": [16] + [30] * 20}, rule=[{"kind": "minors", "attribute": "age"}])
    assert "minors" not in words(html, "rules") + words(html, "reasons")
    shown = reasons(pd.DataFrame({"reason": ["taken"] * 11 + ["gender is blank"]}))
    assert [(text, str(band)) for text, band in shown] == [
        ("taken", "10–14"),
        ("rarer reasons", "0–4"),
    ]
    # 14 + 4 is the only way to make 18 from those bands.
    shown = reasons(pd.DataFrame({"reason": ["taken"] * 14 + ["gender is blank"] * 4}))
    assert [str(band) for _, band in shown] == ["10–19", "0–9"]
    # With bands of 10–14 and 0–4, a total of 11 would show that the rarer reason is one person's.
    shown = reasons(pd.DataFrame({"reason": ["taken"] * 10 + ["gender is blank"]}))
    assert [str(band) for _, band in shown] == ["0–19", "0–19"]


def test_every_small_count_has_a_rival_that_gives_the_same_bands():
    """All rounds of two groups with 14 pairs and 6 unmatched, as a reader could list them."""
    rounds = []
    for aa, bb, left in itertools.product(range(15), range(15), range(7)):
        counts = aa, 14 - aa - bb, bb, left, 6 - left
        of = np.array([0, 0] * aa + [0, 1] * counts[1] + [1, 1] * bb + [0] * left + [1] * counts[4])
        if counts[1] >= 0 and min(sizes := np.bincount(of, minlength=2)) >= 5:
            ends = np.arange(0, 28, 2), np.arange(1, 28, 2)
            rounds.append(
                (np.array([*counts, *sizes]), outcomes(GroupTable(["a", "b"], of), ends)[1])
            )
    everything, widths = np.array([counts for counts, _ in rounds]), Counter()
    for counts, width in rounds:
        rivals = everything[(everything // width == counts // width).all(axis=1)]
        rivals = rivals[((rivals > 0) & (rivals < 5)).any(axis=1) | (width == 1)]
        assert np.ptp(rivals, axis=0)[(counts > 0) & (counts < 5)].all(), counts
        widths[width] += 1
    assert widths.most_common(1)[0][0] == 5


def test_the_questions_that_veto_most():
    rows = pd.DataFrame({"id": [f"p{k}" for k in range(40)], "pets": ["1", "5"] * 20})
    rows = rows.assign(noise=rows["pets"], tea="3", matters=["250"] + ["10"] * 39)
    questions = [
        {"column": "pets", "max": 5, "importance": 250},
        {"column": "noise", "max": 5, "importance_column": "matters"},
        {"column": "tea", "max": 5},
    ]
    cohort = tm.read_cohort(rows, config={"question": questions})
    shown = words(report_html(cohort, tm.match(cohort)), "vetoes")
    assert f"pets {20 * 20 / (40 * 39 / 2):.1%}" in shown and "noise" not in shown


def test_users_text_stays_text_and_settings_name_nobody():
    title, label = "<b onclick=x>house", '<script>alert("{{ 7 * 7 }}")</script>'
    html = alike({title: [label] * 10 + ["South"] * 10}, group_by=title, withdrawn=["person3"])
    assert "<script" not in html and "<b on" not in html and "person3" not in html
    assert label in words(html, "rates") and title in words(html, "rates")


@pytest.mark.parametrize("people", [1, 2, 3])
def test_a_tiny_round_shows_no_scores(people):
    assert "Withheld" in words(alike({"house": ["North"] * people}), "scores")


def test_a_matching_from_other_settings_is_refused(daters):
    matching = tm.match(daters, model="pam")
    assert "pam.bound normal" in words(report_html(daters, matching, model="pam"), "settings")
    with pytest.raises(tm.InputError, match="Give the options that `match` was given"):
        report_html(daters, matching)


def test_the_demo_ends_by_naming_its_report(tmp_path, cli):
    done = cli("demo", "--out", tmp_path)
    assert done.status == 0 and done.err.endswith(f"{tmp_path / 'report.html'}\n")


def test_several_partners_and_a_pair_with_no_score():
    mentors, mentees = np.arange(15) // 3, np.arange(5, 20)
    rows, width = outcomes(
        GroupTable(["mentee", "mentor"], (np.arange(22) < 5) * 1), (mentors, mentees)
    )
    assert width > 1 and rows[1].pairs[0].low <= 15 <= rows[1].pairs[0].high
    assert rows[0].rate[0] <= 15 / 17 <= rows[0].rate[1] and rows[1].rate[1] == 1
    plot = histogram(np.array([np.nan, 7, 7, 8, 9, 9]), np.arange(10.0))
    assert (plot.matched_median, plot.beaten) == (8, 0.8)


def test_results_hold_ids_alone_are_private_and_serve_as_history(tmp_path, cli):
    ids = ["=1+1", "@kim", "007", "7"]
    rows = pd.DataFrame({"id": ids, "Name": [f"Secret {k}" for k in "abcd"], "tea": "Oolong"})
    rows.to_csv(export := tmp_path / "export.csv", index=False)
    settings = (
        'model = "pam"\n[mail]\ncontact = "Name"\n'
        '[[question]]\ncolumn = "tea"\ntype = "single"\noptions = ["Oolong", "Mint"]\n'
    )
    config, first, second = tmp_path / "round.toml", tmp_path / "first", tmp_path / "second"
    config.write_text(settings)
    assert cli("match", export, "--config", config, "--out", first).status == 0
    config.write_text('history = "first"\n' + settings)
    assert cli("check", export, "--config", config, "--out", second).status == 0
    table = pd.read_csv(second / "check.csv", dtype={"id": str})
    assert set(table["id"]) == {"'=1+1", "'@kim", "007", "7"} and set(table["candidates"]) == {2}
    for path in (first, second, *first.iterdir(), *second.iterdir()):
        assert path.stat().st_mode & 0o077 == 0
        if path.is_file():
            assert ("Secret" in path.read_text("utf-8")) == (path.name == "mail.csv")
            assert "Oolong" not in path.read_text("utf-8") or path.name == "summary.json"
