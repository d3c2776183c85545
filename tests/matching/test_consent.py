"""Consent, undecided columns, and what a summary may hold."""

import subprocess
import sys

import pandas as pd
import pytest
from signups import CASES, case, pairs_of, reasons_of, signups

import tigermatch as tm
from tigermatch.cli.recording import _recorded
from tigermatch.text.yes_no import is_yes, yeses

SHARING = "I agree to share my contact details with my matches"
TAKING_PART = {"consent": [{"column": "ok"}]}


@pytest.mark.parametrize(
    "cell",
    [
        *("Yes", " y ", "TRUE", "1.0", "Sí", "Ja, gerne", "Yes, I agree", "I consent.", "Agree"),
        *("J\u2019accepte", "Ich stimme der Verarbeitung zu", "Sim, aceito participar no estudo"),
        *("Yes, no problem", "Yes, I agree and may leave without penalty", "Count me in", "tick"),
    ],
)
def test_a_yes_in_many_words(cell):
    assert is_yes(cell, "Tick", ["count me in"])


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "",
            "No",
            "0",
            "Maybe",
            "I do not agree",
            "I don\u2019t consent",
            "Disagree",
            "No acepto",
        ),
        *("Ich stimme nicht zu", "Je n'accepte pas", "Não concordo", "Yes;No", "Yesterday", "10"),
        *(
            "Yes, but hide my name",
            "Yes, I agree. Do not share my address",
            "1 - never",
            "Not sure",
        ),
        *("I have read the terms and decline", "Neither agree nor disagree", "Prefer not to say"),
    ],
)
def test_anything_else_is_no(cell):
    assert not is_yes(cell, "Tick")


def test_her_details_reach_nobody():
    mail = {"contact": ["Name", "Email Address"]}
    with pytest.raises(tm.InputError, match="looks like consent"):
        case("consent-ignored", mail=mail)
    with pytest.raises(tm.InputError, match="looks like consent"):
        case("consent-ignored", mail=mail | {"opt_out": ""})
    for to in ("be contacted", "take part", "nothing"):
        cohort = case("consent-ignored", mail=mail, consent=[{"column": SHARING, "to": to}])
        matching = tm.match(cohort)
        assert ("amelie.smith@example.org" in reasons_of(matching)) == (to == "take part")
        text = tm.mails(cohort, matching).to_csv()
        assert ("amelie.smith" in text) == ("Amélie Smith" in text) == (to == "nothing")


def test_a_consent_that_everyone_gave_need_not_be_named():
    config = {"mail": {"contact": "id"}}
    assert len(signups(config, Einwilligung=["Ja", "Ja"])) == 2
    with pytest.raises(tm.InputError, match="'Einwilligung' looks like consent"):
        signups(config, Einwilligung=["Ja", ""])
    with pytest.raises(tm.InputError, match="looks like an opt-out"):
        signups(config, **{"Bitte nicht kontaktieren": ["", ""]})


def test_without_consent_nobody_takes_part_even_by_force_or_in_a_repair(tmp_path):
    (forced := tmp_path / "forced.csv").write_text("a,b\na,c\n")
    rule = {"kind": "minors", "attribute": "age"}
    config = TAKING_PART | {"forced": forced, "rule": [rule], "trios": True}
    cohort = signups(config, ok=["", "Yes", "Yes", "Yes"], age=["why?", 20, 20, 20])
    for matching in tm.match(cohort), tm.match(cohort, repair=[("a", "b"), ("c", "d")]):
        assert pairs_of(matching) == {"bc", "bd", "cd"}
        assert reasons_of(matching) == {"a": "did not consent to take part"}
    assert "a" not in tm.recommend(cohort)[["id", "candidate"]].to_numpy()
    assert not cohort.answers.answered()[0].any()


def test_an_opt_out_is_refused_by_anything_but_a_blank_or_a_no():
    config = {"consent": [{"column": "out", "opt_out": True}]}
    assert set(reasons_of(tm.match(signups(config, out=["x", "", "Nein", "Yes"])))) == {"a", "d"}


def test_a_yes_that_nobody_is_seen_to_give_is_an_error_with_a_way_in():
    with pytest.raises(tm.InputError, match=r"by 'ok', nobody consented.*under `yes`"):
        signups(TAKING_PART, ok=["Let's go", "Let's go"])
    config = {"consent": [{"column": "ok", "yes": ["let's go"]}]}
    assert pairs_of(tm.match(signups(config, ok=["Let's go", "Let's go"]))) == {"ab"}


def test_a_later_refusal_replaces_an_earlier_consent():
    times = ["2031-01-01", "2031-01-01", "2031-01-02"]
    cohort = signups(TAKING_PART, id=[*"aba"], ok=["Yes", "Yes", "No"], Timestamp=times)
    assert reasons_of(tm.match(cohort))["a"] == "did not consent to take part"


def test_a_contact_column_must_hold_addresses():
    config = {"id": "Your college address", "question": [{"column": "How tidy are you?", "max": 5}]}
    form = CASES / "mail-says-anonymous" / "form.csv"
    with pytest.raises(tm.InputError, match="'Email' holds no address"):
        tm.read_cohort(form, config=config | {"mail": {"contact": ["First name", "Email"]}})
    assert len(tm.read_cohort(form, config=config | {"mail": {"contact": config["id"]}})) == 4


def test_undecided_columns_are_all_named_whatever_the_evidence():
    doubts = [{"column": "Años", "may_be": "an age"}, {"column": "OK?", "may_be": "consent"}]
    for model in (None, "kendall", "factors"):
        with pytest.raises(tm.InputError, match=r"(?s)'Años' may be an age.*'OK\?'.*take the #"):
            tm.read_cohort(pd.DataFrame({"id": [1]}), config={"undecided": doubts}, model=model)


def test_no_job_is_queued_while_a_column_is_undecided(tmp_path):
    (config := tmp_path / "c.toml").write_text('[[undecided]]\ncolumn = "Age"\nmay_be = "an age"\n')
    (profile := tmp_path / "site.toml").write_text("")
    match = ["match", CASES / "consent-ignored" / "in.csv", "--config", config, "--out", "out"]
    words = [sys.executable, "-m", "tigermatch", "submit", "--cluster", profile, "--dry-run", "--"]
    done = subprocess.run([*words, *match], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "'Age' may be an age" in done.stderr


def test_a_summary_holds_no_cell_but_tells_when_one_changes():
    def recorded(word):
        rules = [
            {"kind": "sides", "attribute": "x", "sides": [word, "b"]},
            {"kind": "overlap", "attribute": "x", "options": [word, "b"], "skip": [word + "!"]},
            {"kind": "dealbreaker", "attribute": "x", "when": "x", "refuses": [word]},
        ]
        config = {"rule": rules, "consent": [{"column": "x", "yes": [word]}], "withdrawn": [word]}
        config["question"] = [{"column": "x", "type": "single", "options": [word, "b"]}]
        return str(_recorded(signups(config, x=[word, "b"], id=[word, "b"])))

    assert "secret" not in recorded("secret") != recorded("other")


@pytest.mark.parametrize(
    "cell", ["Yes, name only", "Yes, ask me first", "I agree to take part only"]
)
def test_beside_a_plain_yes_a_longer_one_may_grant_less(cell):
    assert yeses(["Yes", "yes please", "I agree", cell, "No"]) == {"Yes", "yes please", "I agree"}
    assert yeses([cell, "No"]) == {cell}
    assert cell in yeses(["Yes", cell], also=[cell])


@pytest.mark.parametrize("header", ["Can we pass on your email?", "¿Podemos compartir tu correo?"])
def test_mails_wait_for_a_yes_or_no_about_someones_details(header):
    config = {"mail": {"contact": "id"}}
    with pytest.raises(tm.InputError, match="looks like consent"):
        signups(config, **{header: ["Yes", "No"]})
    assert len(signups(config, **{"I answer my email quickly": [1, 4]})) == 2


def test_a_no_in_an_unfinished_submission_is_not_passed_over():
    columns = {"mail": ["a@x.org", "b@x.org", "b@x.org"], "ok": ["Yes", "Yes", "No"]}
    columns["Response Type"] = ["completed", "completed", "partial"]
    with pytest.raises(tm.InputError, match="'ok': this refuses what the same person's other"):
        signups(TAKING_PART | {"email": "mail"}, **columns)
    assert (
        len(signups(TAKING_PART | {"email": "mail"}, **columns | {"ok": ["Yes", "Yes", ""]})) == 2
    )
