"""The mails and the report of groups and timetables."""

import re

import numpy as np
import pandas as pd
import pytest
from test_report import words

import tigermatch as tm

QUESTIONS = [f"q{k}" for k in range(4)]
MAIL = {"contact": ["Name", "Email"], "opt_out": "Quiet"}


def people(count=9, quiet=(), asked=QUESTIONS, **config):
    rows = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (count, 4)), columns=QUESTIONS)
    rows["id"] = ids = pd.Index([f"id{k:02}" for k in range(count)])
    rows["Name"], rows["Email"] = ids.str.replace("id", "Name"), ids + "@example.org"
    rows["Quiet"] = np.where(ids.isin(quiet), "yes", "")
    questions = [{"column": name, "max": 5} for name in asked]
    scoring = {"question": questions, "model": "pam"} if asked else {"model": "equal"}
    return tm.read_cohort(rows, config=scoring | {"mail": MAIL} | config)


def members(grouping):
    return grouping.groups.groupby("group")["id"].agg(sorted).to_dict()


def test_each_member_is_told_their_room_and_mates_and_no_figure():
    cohort = people()
    grouping = tm.group(cohort, rooms={"Oak": "4-4", "Elm": "4-4", "Attic": 1})
    mails = tm.mails(cohort, grouping).set_index("recipient")
    details = ["recipient_Name", "recipient_Email", "status", "group", "partner"]
    assert list(mails) == [*details, "partner_Name", "partner_Email"]
    assert len(mails) == 9
    for room, ids in members(grouping).items():
        for own in ids:
            mates = "; ".join(other for other in ids if other != own)
            told = mails.loc[own, ["group", "partner", "partner_Name"]].tolist()
            assert told == [room, mates, mates.replace("id", "Name")]


def test_a_timetable_s_mail_goes_by_round_and_has_the_sit_outs():
    cohort = people()
    matching = tm.match(cohort, rounds=3, effort=0.01)
    mails = tm.mails(cohort, matching).set_index("recipient")
    assert {"agreement", "percentile", "domains"} <= set(mails)
    for own, rows in matching.timetable.schedules.groupby("id"):
        lines = [
            f"Round {r}: " + (f"table {t}, with Name{mate[2:]}" if mate else "you sit this one out")
            for r, t, mate in zip(rows["round"], rows["group"], rows["with"], strict=True)
        ]
        assert mails.loc[own, "schedule"].split("\n") == lines
        met = rows.loc[rows["with"] != "", ["round", "group", "with"]].astype(str)
        assert mails.loc[own, ["round", "table", "partner"]].tolist() == [*met.agg("; ".join)]
    assert mails["schedule"].str.contains("sit this one out").sum() == 3


@pytest.mark.parametrize("rounds", [1, 2])
def test_nothing_of_someone_who_opted_out_is_in_any_mail(rounds):
    cohort = people(quiet=["id00"])
    mails = tm.mails(cohort, tm.group(cohort, size=3, rounds=rounds, effort=0.01))
    assert len(mails) == 8 and not re.search("id00|Name00", mails.to_csv())
    assert mails["partner"].str.contains("withheld").sum() == 2 * rounds
    # They would come first by id, which their place in the list must not show.
    assert not mails["partner"].str.startswith("withheld").any()


def test_without_questions_there_are_no_figures_and_no_scores():
    cohort = people(asked=())
    for matching in (tm.match(cohort), timetable := tm.match(cohort, rounds=2, effort=0.01)):
        assert list(tm.mails(cohort, matching))[-1] == "partner_Email"
    assert not re.search('id="(scores|bound)"', tm.report_html(cohort, timetable))


def test_a_question_that_a_group_rule_reads_counts_in_no_figure():
    rule = {"kind": "count", "attribute": "q0", "most": 2}
    matching = tm.match(people(), rounds=2, effort=0.01)
    ruled, unasked, plain = (
        tm.mails(cohort, matching)["agreement"].tolist()
        for cohort in (people(group_rule=[rule]), people(asked=QUESTIONS[1:]), people())
    )
    assert ruled == unasked != plain


def test_after_a_repair_only_those_whose_group_changed_get_a_mail():
    before = tm.group(people(12), size=(3, 4))
    leaver = max(members(before).values(), key=len)[0]
    cohort = people(12, withdrawn=[leaver])
    after = tm.group(cohort, size=(3, 4), repair=before)
    changed = [ids for name, ids in members(after).items() if ids != members(before).get(name)]
    recipients = tm.mails(cohort, after)["recipient"].tolist()
    assert recipients == sorted(own for ids in changed for own in ids)
    assert 0 < len(recipients) < 11


def test_the_report_holds_aggregates_and_hides_a_rare_reason():
    cohort = people()
    grouping = tm.group(cohort, rooms={"<b>Oak": "4-4", "Elm": "4-4"})
    html = tm.report_html(cohort, grouping)
    assert not re.search(r"id\d\d|Name\d|Oak|<script|https?:", html)
    assert f"Total score {grouping.total_weight:,.6g}" in words(html, "bound")
    assert "4 people 2" in words(html, "sizes")
    assert f"scores {grouping.pairs['score'].median():.3g} ," in words(html, "scores")
    assert "Withheld" in words(html, "reasons") and grouping.unmatched["reason"][0] not in html
    with pytest.raises(tm.InputError, match="not those of the model"):
        tm.report_html(cohort, grouping, model="baseline")


def test_the_report_of_a_timetable_counts_those_who_sit_out():
    cohort = people()
    html = tm.report_html(cohort, tm.match(cohort, rounds=3, effort=0.01), rounds=3)
    assert "3 sit some round out, and nobody more than once" in words(html, "sit-outs")
    assert "rounds 3" in words(html, "settings")


def test_the_report_names_rules_in_conflict_and_those_that_given_groups_break():
    rule = {"kind": "count", "attribute": "Quiet", "values": ["yes"], "least": 1}
    cohort = people(quiet=["id00", "id01"], group_rule=[rule])
    html = tm.report_html(cohort, tm.group(cohort, size=3))
    assert "the count rule on Quiet" in words(html, "conflicts")
    html = tm.report_html(cohort, tm.group(cohort, size=3, audit=tm.group(people(), size=3)))
    assert "The count rule on Quiet fewer than 5" in words(html, "broken")
    assert "cannot be compared" in words(html, "bound")
