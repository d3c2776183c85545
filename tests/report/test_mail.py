"""The mail-merge table."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from signups import pairs_of, signups
from surveys import read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.api.cohorts import mails
from tigermatch.report import candidate_mail
from tigermatch.report.tables import write_table

DOMAINS = {"v1": "Values", "v2": "Values", "v3": "Values", "smokes": "Smoking"}


def club(mail=None, **columns):
    """Four people who give the same answers."""
    ids = ["ann", "bea", "cal", "dan"]
    rows = {"id": ids, "Name": [f"{name.title()} Doe" for name in ids]}
    rows |= {"Email": [f"{name}@example.org" for name in ids], "Quiet": ""}
    rows |= dict.fromkeys(DOMAINS, "Often") | columns
    questions = [
        {"column": column, "domain": domain, "options": ["Never", "Often"]}
        for column, domain in DOMAINS.items()
    ]
    mail = {"contact": ["Name", "Email"], "opt_out": "Quiet"} if mail is None else mail
    return tm.read_cohort(pd.DataFrame(rows), config={"question": questions, "mail": mail or None})


def paired(cohort, *pairs):
    table = pd.DataFrame(list(pairs), columns=["a", "b"]).assign(score=math.nan)
    return replace(tm.match(cohort), pairs=table)


def test_a_row_holds_the_partner_and_no_answer_or_small_domain():
    cohort = club()
    table = mails(cohort, paired(cohort, ("ann", "dan"), ("bea", "cal")))
    assert table["recipient"].tolist() == ["ann", "bea", "cal", "dan"]
    assert table.iloc[3].to_dict() == {
        "recipient": "dan",
        "recipient_Name": "Dan Doe",
        "recipient_Email": "dan@example.org",
        "status": "matched",
        "partner": "ann",
        "partner_Name": "Ann Doe",
        "partner_Email": "ann@example.org",
        "agreement": 83,
        "percentile": 100,
        "domains": "Values",
        "why": "You two are among the best-suited pairs in this round. You go together especially "
        "well on Values.",
    }


@pytest.mark.parametrize(
    "columns",
    [{"v3": ["", *["Often"] * 3]}, dict.fromkeys(("v2", "v3"), ("Never", *["Often"] * 3))],
)
def test_a_domain_needs_three_shared_answers_and_good_agreement(columns):
    cohort = club(**columns)
    table = mails(cohort, paired(cohort, ("ann", "dan"), ("bea", "cal")))
    assert table["domains"].tolist() == ["", "Values", "Values", ""]


@pytest.mark.parametrize("model", ["baseline", "pam"])
def test_the_figures_count_acceptable_answers_whatever_the_model(model):
    answers = np.random.default_rng(0).integers(1, 6, (12, 9))
    frame = pd.DataFrame(answers).add_prefix("q").assign(id=[f"p{k}" for k in range(12)])
    questions = [{"column": f"q{k}", "max": 5} for k in range(9)]
    config = {"question": questions, "model": model, "mail": {"contact": "id"}}
    cohort, agreement = tm.read_cohort(frame, config=config), {}
    for i, j in itertools.permutations(range(12), 2):
        near = int((abs(answers[i] - answers[j]) <= 1).sum())
        agreement[f"p{i}", f"p{j}"] = round(
            100 * (1 if near <= 2 else 8 if near >= 7 else near) / 9
        )
    table = mails(cohort, tm.match(cohort))
    assert len(table) >= 10 and table["percentile"].nunique() > 1
    for row in table[table["status"] == "matched"].itertuples():
        own = agreement[row.recipient, row.partner]
        others = [figure for pair, figure in agreement.items() if row.partner not in pair]
        no_better = sum(other <= own for other in others)
        assert (row.agreement, row.percentile) == (own, 100 * no_better // len(others))


def test_sampled_percentiles_owe_nothing_to_the_order_of_rows(tmp_path):
    rows = synthetic_rows(700)
    cohorts = [read_synthetic(r, tmp_path, mail={"contact": "gender"}) for r in (rows, rows[::-1])]
    pd.testing.assert_frame_equal(*(mails(cohort, tm.match(cohort)) for cohort in cohorts))


@pytest.mark.parametrize("cell", ["Yes", "x", "TRUE", "1", "No, do not share my address"])
def test_whoever_opts_out_is_neither_mailed_nor_shown(cell, caplog):
    cohort = club(Quiet=[cell, "No", "0", ""])
    table = mails(cohort, paired(cohort, ("ann", "dan"), ("bea", "cal"))).set_index("recipient")
    assert table.index.tolist() == ["bea", "cal", "dan"]
    assert "ann" not in table.to_csv().lower() and "opted out: 1." in caplog.text
    assert table.loc["dan", "partner_Name"] == "withheld"
    assert pd.isna(table.loc["dan", "agreement"]) and table.loc["dan", "domains"] == ""


def test_several_partners_share_one_row_and_a_forced_pair_may_lack_figures():
    cohort = club(**{name: ["Often", "Often", "Often", ""] for name in DOMAINS})
    table = mails(cohort, paired(cohort, ("ann", "bea"), ("ann", "cal"), ("ann", "dan")))
    assert table["partner"].tolist() == ["bea; cal; dan", "ann", "ann", "ann"]
    assert table["partner_Name"][0] == "Bea Doe; Cal Doe; Dan Doe"
    assert table["agreement"].tolist() == ["83; 83; ", "83", "83", ""]


def test_text_stays_text_in_a_spreadsheet_and_no_pairs_leave_all_unmatched(tmp_path):
    cohort = club(Name=["=1+1", "@SUM(A1)", 'Cal "C", Jr', "Dan"])
    write_table(mails(cohort, tm.match(cohort)), path := tmp_path / "mail.csv")
    names = {"'=1+1", "'@SUM(A1)", 'Cal "C", Jr', "Dan"}
    assert set(pd.read_csv(path)["recipient_Name"]) == names
    assert set(pd.read_csv(path)["partner_Name"]) == names
    write_table(mails(cohort, paired(cohort)), path)
    assert pd.read_csv(path)["status"].tolist() == ["unmatched"] * 4


def test_mails_need_contact_columns_that_are_not_answers():
    cohort = club(mail={})
    matching = tm.match(cohort)
    with pytest.raises(tm.InputError, match="Mails need contact columns"):
        mails(cohort, matching)
    with pytest.raises(tm.InputError, match="'smokes' holds answers"):
        mails(club(mail={"contact": ["Name", "smokes"]}), matching)
    with pytest.raises(tm.InputError, match="'zoe', who is not in the cohort"):
        mails(club(), paired(cohort, ("ann", "zoe")))


def letters(config=None, mail=None, people=7, **columns):
    """By their one answer, a suits b, c suits d and e suits f. g is left over."""
    names = {"Name": [f"Name {k}" for k in "abcdefgh"], "Phone": [f"tel {k}" for k in "abcdefgh"]}
    settings = {"mail": {"contact": ["Name", "Phone"]} | (mail or {})} | (config or {})
    return signups(settings, **{k: cells[:people] for k, cells in (names | columns).items()})


def column(table, name):
    return dict(zip(table["recipient"], table[name], strict=True))


ROUNDS = {
    "pairs": tm.match,
    "groups": lambda cohort, **options: tm.group(cohort, size=2, **options),
    "timetable": lambda cohort, **options: tm.match(cohort, rounds=2, effort=0.01, **options),
}


@pytest.mark.parametrize("kind", ROUNDS)
def test_the_unmatched_get_a_row_with_no_reason_and_the_withdrawn_none(kind):
    config = {"rule": [{"kind": "same", "attribute": "Campus"}], "withdrawn": ["h"]}
    cohort = letters(config, people=8, Campus=[*"NNNNNNSN"])
    table = mails(cohort, ROUNDS[kind](cohort))
    assert column(table, "status") == dict.fromkeys("abcdef", "matched") | {"g": "unmatched"}
    row = table.iloc[-1].drop("schedule", errors="ignore").dropna()
    assert row[row != ""].tolist() == ["g", "Name g", "tel g", "unmatched"]
    assert "Campus" not in table.to_csv() and ".0" not in table.to_csv()


@pytest.mark.parametrize("kind", ["pairs", "groups"])
@pytest.mark.parametrize(
    ("people", "withdrawn", "news"),
    [
        (7, [], {}),
        (7, ["f"], {"e": "changed", "g": "matched"}),
        (7, ["f", "g"], {"e": "partner withdrew"}),
        (8, ["g"], {"h": "unmatched"}),
        (8, [], {"g": "matched", "h": "matched"}),
    ],
)
def test_a_repair_mails_those_who_have_news(kind, people, withdrawn, news):
    before = ROUNDS[kind](letters())
    cohort = letters({"withdrawn": withdrawn}, {"next_best": 1}, people=people)
    assert column(mails(cohort, ROUNDS[kind](cohort, repair=before)), "status") == news


def test_whoever_keeps_one_partner_of_two_is_told_of_the_change():
    cohort = letters({"capacity": "Places", "withdrawn": ["c"]}, people=3, Places=[2, 1, 1])
    table = mails(cohort, tm.match(cohort, repair=[("a", "b"), ("a", "c")]))
    assert table[["recipient", "status", "partner"]].to_numpy().tolist() == [["a", "changed", "b"]]


def test_the_organiser_or_the_partner_may_opt_out_of_the_why():
    cohort = club({"contact": "Name", "why": False})
    assert list(mails(cohort, tm.match(cohort)))[-3:] == ["agreement", "percentile", "domains"]
    consent = {"consent": [{"column": "Tell", "to": "be described"}]}
    cohort = letters(consent, Tell=["No", *["Yes"] * 6], q=[1] * 7)
    table = mails(cohort, tm.match(cohort, audit=[("a", "b")])).set_index("recipient")
    assert table.loc["a", "why"] and table.loc["b", ["partner_Name", "why"]].tolist() == [
        "Name a",
        "",
    ]


def test_the_why_holds_for_every_partner_and_needs_their_consent():
    rows = {"id": [*"abcd"], "Tell": ["Yes", "Yes", "Yes", "No"]}
    rows |= {f"{domain}{k}": [1] * 4 for domain in "XYZ" for k in range(3)}
    rows |= {f"Z{k}": [1, 1, 5, 1] for k in range(3)}
    config = {"question": [{"column": c, "domain": c[0], "max": 5} for c in list(rows)[2:]]}
    config |= {"mail": {"contact": "id"}, "consent": [{"column": "Tell", "to": "be described"}]}
    cohort = tm.read_cohort(pd.DataFrame(rows), config=config)

    def told(*partners):
        return mails(cohort, paired(cohort, *(("a", other) for other in partners))).iloc[0]

    assert told("b")["why"].endswith("well on X, Y and Z.")
    assert told("b", "c")["why"].endswith("well on X and Y.")
    assert told("b", "d")["why"] == "We think each of them is worth meeting."
    assert told("b", "d")[["agreement", "domains"]].tolist() == ["83; ", "X, Y, Z; "]
    assert told("d")[["agreement", "percentile"]].isna().all() and told("d")["why"] == ""


@pytest.mark.parametrize("kind", ROUNDS)
def test_the_next_best_obey_rules_and_consent_and_show_only_a_name(kind):
    config = {"rule": [{"kind": "different", "attribute": "Team"}], "withdrawn": ["h"]}
    columns = {"Team": [*"xyxzuvwt"], "Quiet": ["", "", "", "yes", "", "", "", ""]}
    columns["q"] = [1, 2, 3, 5, 6, 8, 9, 4]
    cohort = letters(config, {"next_best": 2, "opt_out": "Quiet"}, people=8, **columns)
    result, lists = ROUNDS[kind](cohort), tm.recommend(cohort)
    table, met = mails(cohort, result), pairs_of(result)
    assert list(table)[-2:] == ["candidate", "candidate_Name"] and len(table) == 6
    for own, cell in column(table, "candidate").items():
        best = lists["candidate"][lists["id"] == own]
        left = [c for c in best if c != "d" and "".join(sorted(own + c)) not in met]
        assert cell == "; ".join(sorted(left[:2])) != ""


def test_a_candidate_s_address_is_shown_only_on_purpose():
    ids = {"id": [f"{k}@example.org" for k in "abcdefgh"]}
    with pytest.raises(tm.InputError, match="The ids are addresses"):
        mails(cohort := letters(mail={"next_best": 1}, **ids), tm.match(cohort))
    cohort = letters(mail={"next_best": 1, "candidate_contact": "Phone"}, **ids)
    assert mails(cohort, tm.match(cohort))["candidate_Phone"].str.startswith("tel").all()
    with pytest.raises(tm.InputError, match="'q', which is not in `contact`"):
        letters(mail={"candidate_contact": "q"})


def test_the_mails_of_recommendations():
    config = {"rule": [{"kind": "same", "attribute": "Campus"}]}
    columns = {"Campus": [*"NNNSEEW"], "Quiet": ["", "", "", "", "", "yes", ""]}
    cohort = letters(config, {"opt_out": "Quiet"}, **columns)
    table = mails(cohort, lists := tm.recommend(cohort, k=2))
    assert column(table, "candidate") == {"a": "b; c", "b": "a; c", "c": "a; b"} | dict.fromkeys(
        "deg", ""
    )
    assert table["status"].tolist() == ["recommended"] * 3 + ["no candidates"] * 3
    assert mails(cohort, tm.recommend(cohort, only=["a", "g"]))["recipient"].tolist() == ["a", "g"]
    with pytest.raises(tm.InputError, match="that a rule forbids: 6"):
        mails(cohort, lists[:6].assign(candidate="g"))
    with pytest.raises(tm.InputError, match="no columns `id` and `candidate`"):
        mails(cohort, tm.match(cohort).pairs)


def test_recommend_writes_mails_up_to_a_limit(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("form.csv").write_text("id,Name,q\na,Ann,1\nb,Bo,2\nc,Cy,5\n")
    Path("c.toml").write_text(
        'model = "pam"\n[[question]]\ncolumn = "q"\nmax = 5\n[mail]\ncontact = "Name"\n'
    )
    command = "recommend", "form.csv", "--config", "c.toml", "--out", "out", "-k"
    monkeypatch.setattr(candidate_mail, "MOST_RECOMMENDED", 5)
    assert cli(*command, 1).status == 0
    best = pd.read_csv("out/recommendations.csv")["candidate"].map({"a": "Ann", "b": "Bo"})
    assert pd.read_csv("out/mail.csv")["candidate_Name"].tolist() == best.tolist()
    assert "No mails are written" in cli(*command, 2).err and not Path("out/mail.csv").exists()
    assert len(pd.read_csv("out/recommendations.csv")) == 6
    # In a folder that they share, the round's mails come first.
    for again in ((*command, 1), ("match", *command[1:-1]), (*command, 1)):
        assert (done := cli(*again)).status == 0
    assert "holds a round" in done.err and "partner" in pd.read_csv("out/mail.csv")
