"""The mail-merge table."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from surveys import read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.api.cohorts import mails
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
        "partner": "ann",
        "partner_Name": "Ann Doe",
        "partner_Email": "ann@example.org",
        "agreement": 83,
        "percentile": 100,
        "domains": "Values",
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
    for row in table.itertuples():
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


def test_text_stays_text_in_a_spreadsheet_and_no_pairs_give_a_header(tmp_path):
    cohort = club(Name=["=1+1", "@SUM(A1)", 'Cal "C", Jr', "Dan"])
    write_table(mails(cohort, tm.match(cohort)), path := tmp_path / "mail.csv")
    names = {"'=1+1", "'@SUM(A1)", 'Cal "C", Jr', "Dan"}
    assert set(pd.read_csv(path)["recipient_Name"]) == names
    assert set(pd.read_csv(path)["partner_Name"]) == names
    write_table(mails(cohort, paired(cohort)), path)
    assert path.read_text().count("\n") == 1


def test_mails_need_contact_columns_that_are_not_answers():
    cohort = club(mail={})
    matching = tm.match(cohort)
    with pytest.raises(tm.InputError, match="Mails need contact columns"):
        mails(cohort, matching)
    with pytest.raises(tm.InputError, match="'smokes' holds answers"):
        mails(club(mail={"contact": ["Name", "smokes"]}), matching)
    with pytest.raises(tm.InputError, match="'zoe', who is not in the cohort"):
        mails(club(), paired(cohort, ("ann", "zoe")))
