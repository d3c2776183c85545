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
from tigermatch.report.groups import Apart, GroupTable, outcomes, reasons
from tigermatch.report.page import histogram
from tigermatch.report.wording import at_least

SIDES = {"kind": "sides", "attribute": "role", "sides": ["Mentor", "Mentee"]}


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
    everyone = tm.score_matrix(daters).stack().dropna()
    assert f"random pair {everyone.median():.3g}." in words(html, "scores")
    beaten = np.sort([(everyone < score).mean() for score in matching.pairs["score"]])
    assert f"better than {at_least(100 * beaten[(len(beaten) - 1) // 2])} of" in words(html, "fit")
    assert f"Better than 9 in 10 pairs {(beaten >= 0.9).mean():.0%}" in words(html, "fit")
    plain = html[html.index("<body>") : html.index("Technical details")]
    assert "No two people would both rather be with each other." in plain
    assert not re.search("baseline|greedy|[Bb]locking|median", plain)
    eligible = len(ranked_pairs(daters)[0]) / (300 * 299 / 2)
    assert f"Mandatory answers {eligible:.0%}" in words(html, "rules")
    assert "rule 1 seeks: gender, seeking" in words(html, "settings")
    assert "sample" not in html


def test_a_sample_says_so(daters, monkeypatch):
    monkeypatch.setattr(supply, "SAMPLE", 100)
    monkeypatch.setattr("tigermatch.report.pairs.RANDOM_PAIRS", 1000)
    html = report_html(daters, tm.match(daters))
    assert all(
        "sample of" in words(html, part) for part in ("fit", "scores", "rules", "demand", "vetoes")
    )


def test_groups_come_from_the_first_rule_and_are_exact_where_none_is_small():
    html = alike({"role": ["Mentor"] * 10 + ["Mentee"] * 29 + ["mentee "]}, rule=[SIDES])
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


def mix(html):
    return words(html, "mix").partition(" Counts by group")[0]


def test_a_zero_that_a_rule_guarantees_is_shown_among_bands():
    roles = {"role": ["Mentor"] * 6 + ["Mentee"] * 8}
    assert mix(alike(roles, rule=[SIDES])).endswith("Mentee 0 Mentor 5–9 0")
    same = {"kind": "same", "attribute": "gender"}
    genders = {"gender": ["man"] * 13 + ["woman"] * 13 + ["nonbinary"] * 6}
    assert mix(alike(genders, rule=[same])).endswith("man 5–9 nonbinary 0 0–4 woman 0 0 5–9")
    ages = {"age": [16] * 11 + [17] * 10 + [30] * 12}
    html = alike(ages, rule=[{"kind": "minors", "attribute": "age"}], group_by="age")
    assert re.search(r"17 \d+–\d+ \d+–\d+ 30 0 0 \d+–\d+$", mix(html))


def test_a_forced_pair_against_the_rule_does_not_stand_out(tmp_path):
    (forced := tmp_path / "forced.csv").write_text("a,b\nperson0,person1\n")
    html = alike({"role": ["Mentor"] * 13 + ["Mentee"] * 12}, rule=[SIDES], forced=forced)
    assert re.search(r"Mentee (0–\d+) Mentor \S+ \1$", mix(html))


def test_a_zero_from_wishes_tells_of_no_one_person_and_no_small_group():
    def shown(men, women, men_who_seek_men=0):
        seeking = ["man"] * men_who_seek_men + ["woman"] * (men - men_who_seek_men)
        columns = {"gender": ["man"] * men + ["woman"] * women}
        return mix(alike(columns | {"seeking": seeking + ["man"] * women}, rule=[SEEKS]))

    assert shown(23, 21).endswith("man 0 woman 20–24 0")
    assert shown(23, 21, men_who_seek_men=1) == shown(23, 21)
    assert shown(23, 21, men_who_seek_men=2).endswith("man 0–4 woman 20–24 0")
    assert shown(6, 8).endswith("man 0–4 woman 5–9 0–4")


@pytest.mark.parametrize("kept_apart", [(), (0, 2), (1,), (0,)])
def test_every_small_count_has_a_rival_that_gives_the_same_bands(kept_apart):
    """All rounds of two groups with 14 pairs and 6 unmatched, as a reader could list them.

    The reader also knows which of the pairs aa, ab and bb a rule keeps at 0.
    """
    rounds, never = [], np.isin([[0, 1], [1, 2]], kept_apart)
    for aa, bb, left in itertools.product(range(15), range(15), range(7)):
        counts = aa, 14 - aa - bb, bb, left, 6 - left
        of = np.array([0, 0] * aa + [0, 1] * counts[1] + [1, 1] * bb + [0] * left + [1] * counts[4])
        possible = counts[1] >= 0 and not any(counts[cell] for cell in kept_apart)
        if possible and min(sizes := np.bincount(of, minlength=2)) >= 5:
            ends = np.arange(0, 28, 2), np.arange(1, 28, 2)
            rows, width = outcomes(GroupTable(["a", "b"], of), ends, Apart(never, never))
            assert all(rows[g].pairs[h] == (0, 0) for g, h in np.argwhere(never))
            rounds.append((np.array([*counts, *sizes]), width))
    everything, widths = np.array([counts for counts, _ in rounds]), Counter()
    for counts, width in rounds:
        rivals = everything[(everything // width == counts // width).all(axis=1)]
        rivals = rivals[((rivals > 0) & (rivals < 5)).any(axis=1) | (width == 1)]
        assert np.ptp(rivals, axis=0)[(counts > 0) & (counts < 5)].all(), counts
        widths[width] += 1
    assert widths[5] and (kept_apart or widths.most_common(1)[0][0] == 5)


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
    html = alike({"house": ["North"] * people})
    assert "Withheld" in words(html, "fit") and 'id="scores"' not in html and "Top " not in html


def test_a_matching_from_other_settings_is_refused(daters):
    matching = tm.match(daters, model="pam")
    assert "pam.bound normal" in words(report_html(daters, matching, model="pam"), "settings")
    with pytest.raises(tm.InputError, match="Give the options that `match` was given"):
        report_html(daters, matching)


def test_the_demo_ends_by_naming_its_report(tmp_path, cli):
    done = cli("demo", "--out", tmp_path)
    assert done.status == 0 and done.err.endswith(f"{tmp_path / 'report.html'}\n")


@pytest.mark.parametrize(("column", "best"), [("score", 1), ("distance", -1)])
def test_an_allocation_stands_among_the_pairs_that_its_input_scores(tmp_path, cli, column, best):
    rows = [(f"s{i}", f"p{j}", 5 + best * (i == j)) for i in range(8) for j in range(8)]
    pd.DataFrame(rows, columns=["a", "b", column]).to_csv(tmp_path / "pairs.csv", index=False)
    assert cli("solve", tmp_path / "pairs.csv", "--out", tmp_path / "run").status == 0
    html = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "better than 87% of all possible pairs" in words(html, "fit") and "Top 13%" in html


def test_several_partners_and_a_pair_with_no_score():
    mentors, mentees = np.arange(15) // 3, np.arange(5, 20)
    rows, width = outcomes(
        GroupTable(["mentee", "mentor"], (np.arange(22) < 5) * 1), (mentors, mentees)
    )
    assert width > 1 and rows[1].pairs[0].low <= 15 <= rows[1].pairs[0].high
    assert rows[0].rate[0] <= 15 / 17 <= rows[0].rate[1] and rows[1].rate[1] == 1
    plot = histogram(np.array([np.nan, 7, 7, 8, 9, 9]), np.arange(10.0))
    assert (plot.matched_median, plot.random_median) == (8, 4.5)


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
