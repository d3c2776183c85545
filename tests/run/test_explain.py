"""`explain`, against the models as plain loops."""

import json
import math

import pandas as pd
import pytest
from hypothesis import given, settings
from surveys import SEEKS, both_ways, read_synthetic, surveys, synthetic_rows

import tigermatch as tm
from tigermatch.api.cohorts import explain


def close(value):
    return pytest.approx(value, abs=2e-4, nan_ok=True)


@pytest.mark.parametrize("model", ["baseline", "pam", "kernel", "merged"])
@settings(max_examples=10)
@given(surveys())
def test_the_parts_are_the_models_own(model, survey):
    cohort, reference = both_ways(survey, model=model)
    told, score = explain(cohort, "p0", "p1"), tm.score_matrix(cohort).loc["p0", "p1"]
    assert told.score == close(score) and told.steps[-1][1] == close(score)
    vetoed = reference.vetoes(0, 1) or reference.vetoes(1, 0)
    assert told.eligible == (not vetoed and score > (-math.inf if model == "pam" else 0))
    questions, domains = told.questions.set_index("question"), told.domains.set_index("domain")
    for name, i, j in (("a", 0, 1), ("b", 1, 0)):
        assert questions["veto"].str.contains(name.upper()).any() == reference.vetoes(i, j)
        satisfaction = questions[f"{name}_satisfaction"]
        assert set(satisfaction.dropna().index) == {f"own{q}" for q in reference.shared(i, j)}
        for q in reference.shared(i, j):
            accepted = float(bool(reference.accepted(i, q) & reference.triad(j, q).own))
            expected = accepted if model == "baseline" else reference.acceptability(i, j, q)
            assert satisfaction[f"own{q}"] == close(expected)
        if model in ("baseline", "pam"):
            whole = (
                reference.statistics(i, j)[0] if model == "pam" else reference.satisfaction(i, j)
            )
            assert (domains[f"{name}_weight"] * domains[f"{name}_satisfaction"]).sum() == close(
                whole
            )
            assert dict(told.steps)[f"{name.upper()}'s satisfaction"] == close(whole)
        else:
            for domain, bound in domains[f"{name}_bound"].items():
                assert bound == close(reference.bound(i, j, domain, idf=model == "merged"))
    if reference.has_score(0, 1):
        mean = math.sqrt(reference.satisfaction(0, 1) * reference.satisfaction(1, 0))
        assert told.agreement == close(100 * mean)
        if model == "kernel":
            assert domains["term"].sum() == close(reference.kernel(0, 1))
    assert "nan" not in str(told)


def test_merged_shows_its_cap_and_its_boost(tmp_path):
    domains = {"Social": 0, "Values": 20}
    cohort = read_synthetic(synthetic_rows(60), tmp_path, model="merged", domains=domains)
    a, b, score = tm.match(cohort).pairs.iloc[0, :3]
    told = explain(cohort, a, b)
    (_, total), (_, capped), (boost, final) = told.steps
    terms = told.domains.set_index("domain")["term"]
    assert math.isnan(terms["Social"]) and total == close(terms.sum())
    assert capped == close(total - terms.max() + 0.35 * total) and capped < total
    assert final == score == close(1.03 * capped) and "× 1.03" in boost


def test_it_names_what_keeps_a_pair_apart(tmp_path):
    rows = pd.DataFrame(
        [
            ("ann", "woman", "man", "1", "250"),
            ("bea", "woman", "man", "1", "10"),
            ("cal", "man", "woman", "5", "10"),
            ("dan", "man", "woman", "1", "10"),
            ("eli", "", "woman", "", "10"),
            ("fay", "woman", "man", "1", "10"),
        ],
        columns=["id", "gender", "seeking", "tidy", "matters"],
    )
    (tmp_path / "blocked.csv").write_text("a,b\ndan,bea\n")
    (tmp_path / "before.csv").write_text("a,b\ndan,fay\n")
    config = {"rule": [SEEKS], "exclude": tmp_path / "blocked.csv"}
    config |= {"question": [{"column": "tidy", "max": 5, "importance_column": "matters"}]}
    config |= {"history": tmp_path / "before.csv", "baseline": {"penalty": 0}}
    cohort = tm.read_cohort(rows, config=config)
    assert explain(cohort, "ann", "dan").eligible
    assert explain(cohort, "ann", "bea").obstacles == ["the seeks rule on gender"]
    assert explain(cohort, "bea", "dan").obstacles == ["the exclusion file"]
    assert explain(cohort, "fay", "dan").obstacles == ["earlier rounds"]
    assert explain(cohort, "cal", "ann").obstacles == [
        "the Mandatory answer of B on tidy",
        "a score that is not above min_score, which is 0",
    ]
    assert explain(cohort, "bea", "eli").obstacles == [
        "the seeks rule on gender (B: gender is blank)",
        "too few answers in common: 0, where min_overlap is 1",
    ]


def neighbours(**config):
    rows = pd.DataFrame(
        [
            ("ann", "N", "1", "1", "1", "1", "250"),
            ("bea", "N", "1", "1", "5", "1", "10"),
            ("cal", "N", "5", "1", "1", "1", "10"),
            ("dan", "S", "5", "5", "5", "5", "10"),
            ("eli", "", "", "", "", "", "10"),
        ],
        columns=["id", "hall", "{tidy}", "dishes", "parties", "guests", "matters"],
    )
    domains = {"{tidy}": "Home", "dishes": "Home", "parties": "Social", "guests": "Social"}
    questions = [{"column": name, "max": 5, "domain": domain} for name, domain in domains.items()]
    questions[0]["importance_column"] = "matters"
    rule = [{"kind": "same", "attribute": "hall"}]
    return tm.read_cohort(rows, config={"question": questions, "rule": rule, **config})


@pytest.mark.parametrize("model", ["baseline", "pam", "kernel", "merged"])
def test_plain_sentences_come_first_and_go_by_the_given_names(model):
    cohort = neighbours(model=model, min_score=-1e9)
    told, scores = explain(cohort, "ann", "bea"), tm.score_matrix(cohort).stack().dropna()
    words = told.in_words(str.title)
    assert words[:3] == [
        "Ann and Bea may meet.",
        f"They fit better than {int(100 * (scores < told.score).mean())}% of all possible pairs.",
        "By topic, they fit best on “Home”, and least on “Social”.",
    ]
    assert words[3].startswith("They fit best on “{tidy}”") and "parties" not in words[3]
    assert words[4] == "They fit least on “parties”."
    assert str(told).startswith("\n".join([*told.in_words(), "", "Technical details"]))
    assert explain(cohort, "ann", "bea", "cal").in_words()[-1].endswith("“parties” and “{tidy}”.")


def test_plain_sentences_say_why_two_may_not_meet():
    cohort = neighbours(baseline={"penalty": 0})
    assert explain(cohort, "dan", "ann").in_words(str.title) == [
        "The rules keep Dan and Ann apart.",
        "The rule on “hall” requires that both give the same answer.",
        "Ann marked “{tidy}” as Mandatory, and does not accept the answer of Dan.",
        "They fit too poorly to be paired.",
        "They fit less well than 83% of all possible pairs.",
        "They fit on no question that counts for them.",
    ]
    assert explain(cohort, "bea", "eli").in_words(str.title)[1:] == [
        "Eli can meet nobody: hall is blank.",
        "There is too little to compare them on.",
    ]
    words = explain(cohort, "ann", "bea", "cal").in_words(str.title)
    assert words[:2] == [
        "The rules do not allow Ann, Bea and Cal to form a group.",
        "Ann and Cal may not meet. They are kept apart by Mandatory answers.",
    ]
    assert words[3] == "Its best pair, Ann and Bea, fits better than 83% of all possible pairs."
    assert explain(neighbours(model="equal"), "ann", "bea").in_words() == [
        "ann and bea may meet.",
        "They fit as well as every other pair.",
    ]


def test_likes_give_chances_and_compare_no_pair_within_a_side():
    log = [(f"x{i}", f"y{j}", (i + j) % 3 == 0) for i in range(6) for j in range(6)]
    log += [(other, one, liked) for one, other, liked in log]
    cohort = tm.read_cohort(tm.factorize(pd.DataFrame(log, columns=["from", "to", "liked"])))
    assert "the chance that X0 likes Y0 is" in explain(cohort, "x0", "y0").in_words(str.upper)[-1]
    assert explain(cohort, "x0", "x1").in_words() == [
        "The rules keep x0 and x1 apart.",
        "They are kept apart by the sides of the market.",
    ]
    assert not any("fits" in text for text in explain(cohort, "x0", "x1", "x2").in_words())


def test_the_command_prints_users_text_as_text(tmp_path, cli):
    header, name = "[bold]Tidy[/bold]\x1b[2J", "[red]kim\x1b[31m"
    rows = pd.DataFrame({"id": [name, "lee"], header: ["Spotless", "Chaotic"]})
    rows.to_csv(export := tmp_path / "export.csv", index=False)
    (config := tmp_path / "round.toml").write_text(
        f'[[question]]\ncolumn = {json.dumps(header)}\noptions = ["Spotless", "Chaotic"]\n'
    )
    done = cli("explain", export, name, "lee", "--config", config)
    assert done.status == 0 and "\x1b" not in done.out and "Spotless" not in done.out
    assert "A: [red]kim\\x1b[31m" in done.out and "[bold]Tidy[/bold]" in done.out
    unknown = cli("explain", export, "leee", "lee", "--config", config)
    assert unknown.status == 2 and "Did you mean 'lee'?" in unknown.err
    assert "are one person" in cli("explain", export, "LEE", "lee", "--config", config).err
