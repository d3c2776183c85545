"""`check`, against a loop over all pairs."""

import json
from html import unescape

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from surveys import SEEKS, both_ways, ranked_pairs, read_synthetic, surveys, synthetic_rows

import tigermatch as tm
from tigermatch.api.cohorts import check
from tigermatch.kernels.bits import pack, transposed
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor
from tigermatch.synth.cohort import CONFIG
from tigermatch.synth.questionnaire import questionnaire


def broken(reference, i, j):
    """The questions on which j breaks a veto of i's."""
    found = []
    for q, question in enumerate(reference.questions):
        if reference.triad(i, q).own and reference.importance(i, q) == 250:
            accepted, theirs = reference.accepted(i, q), reference.triad(j, q).own
            if not (accepted & theirs if theirs else len(accepted) == question["size"]):
                found.append(f"own{q}")
    return found


@settings(max_examples=40)
@given(surveys(most_people=14))
def test_counts_and_gains_are_those_of_brute_force(survey):
    cohort, reference = both_ways(survey)
    table, everyone = check(cohort).set_index("id"), range(len(cohort))
    for i in everyone:
        costs = [
            broken(reference, i, j)
            for j in everyone
            if reference.has_score(i, j)
            and reference.baseline(i, j) > 1e-9
            and not reference.vetoes(j, i)
        ]
        row = table.loc[f"p{i}"]
        gain = max((costs.count(cost) for cost in costs if len(cost) == 1), default=0)
        assert (row["candidates"], row["gain"]) == (costs.count([]), gain)
        assert costs.count([row["mandatory"]]) == gain
        assert (row["mandatory"] == "") == (gain == 0)
        assert (row["reason"] == "") == (row["candidates"] > 0)


@pytest.mark.parametrize("mandatory", ["veto", "weight"])
def test_counts_hold_under_rules_and_in_many_blocks(tmp_path, mandatory):
    cohort = read_synthetic(
        synthetic_rows(700), tmp_path, rule=[SEEKS], min_score=60, mandatory=mandatory
    )
    a, b, _ = ranked_pairs(cohort)
    table = Run.of(cohort, Executor(block=300)).check()
    counts = table.set_index("id")["candidates"][cohort.ids]
    assert counts.tolist() == np.bincount(np.append(a, b), minlength=700).tolist()
    assert table["gain"].any() == (mandatory == "veto")
    pd.testing.assert_frame_equal(table, check(cohort))


def test_it_shows_beforehand_what_many_mandatories_cost(tmp_path, cli):
    (tmp_path / "questions.json").write_text(json.dumps(questionnaire()))
    (config := tmp_path / "round.toml").write_text(CONFIG)
    export, out, left_out = tmp_path / "export.csv", tmp_path / "out", []
    for each in (1, 8):
        rows, rng = synthetic_rows(300).copy(), np.random.default_rng(0)
        for name in rows.filter(like="IMP_"):
            rows[name] = np.where(rng.random(300) < each / 48, 250, 10)
        rows.to_csv(export, index=False)
        done = cli("check", export, "--config", config, "--out", out)
        unmatched = len(tm.match(tm.read_cohort(export, config=config)).unmatched)
        assert (done.status, done.out) == (0, "")
        assert (
            f"round, {unmatched} of the 300 people got no" if unmatched else "everyone got"
        ) in done.err
        summary = json.loads((out / "summary.json").read_text())
        assert summary["unmatched_without_vetoes"] <= summary["unmatched"] == unmatched
        left_out.append(unmatched)
    assert left_out[1] > 2 * left_out[0]
    table = pd.read_csv(out / "check.csv")
    assert list(table) == ["id", "candidates", "mandatory", "gain", "reason"]
    assert f"{(table['candidates'] == 0).sum()} of the 300 people have nobody" in done.err
    assert f"It would be {summary['unmatched_without_vetoes']} if Mandatory" in done.err
    assert (out / "check.csv").stat().st_mode & 0o077 == 0


def test_questions_go_by_their_text(tmp_path):
    cohort = read_synthetic(synthetic_rows(300), tmp_path)
    titles = {f"{item['id']}: {item['text']}" for item in questionnaire()}
    assert set() < set(check(cohort)["mandatory"]) - {""} <= titles
    assert set(tm.explain(cohort, *cohort.ids[:2]).questions["question"]) <= titles
    page = unescape(tm.report_html(cohort, tm.match(cohort), solver="auto"))
    assert sum(title in page for title in titles) == 8


def test_it_says_why_bernstein_bounds_leave_nobody(tmp_path, caplog):
    cohort = read_synthetic(synthetic_rows(40), tmp_path, model="kernel")
    assert not check(cohort, pam={"bound": "bernstein"})["candidates"].any()
    assert "A Bernstein bound is 0 on up to 8 questions" in caplog.text
    caplog.clear()
    check(cohort, model="pam", pam={"bound": "bernstein"}, min_score=5)
    assert "Lower min_score" in caplog.text and "domain" not in caplog.text


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (64, 64), (130, 70), (5, 200)])
def test_sets_are_transposed(rows, width):
    members = np.random.default_rng(0).random((rows, width)) < 0.5
    assert np.array_equal(transposed(pack(members), width), pack(members.T))


def test_counts_hold_in_many_tiles_under_a_rule_without_classes(tmp_path, monkeypatch):
    class Apart(tm.Rule):
        reason = "nobody is far enough"

        def allows(self, a, b):
            return abs(a - b) > 40

    monkeypatch.setattr("tigermatch.report.candidates._SIDE", 150)
    monkeypatch.setattr("tigermatch.sweep.rule._PAIRS_AT_A_TIME", 5000)
    cohort = read_synthetic(synthetic_rows(700), tmp_path, min_score=10).with_rules(Apart())
    a, b, _ = ranked_pairs(cohort)
    counts = check(cohort).set_index("id")["candidates"][cohort.ids]
    assert counts.tolist() == np.bincount(np.append(a, b), minlength=700).tolist()
