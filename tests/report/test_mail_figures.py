"""No figure of a mail gives an answer away: every partner is tried against every recipient."""

import itertools
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.report.mail import ShownAgreement
from tigermatch.report.why import why_sentences

FIGURES = ["agreement", "percentile", "domains", "why"]


def yes_no(domains, importances=None):
    weights = importances or [10] * len(domains)
    return [
        {"column": f"q{k}", "type": "single", "options": ["1", "2"], "domain": d, "importance": w}
        for k, (d, w) in enumerate(zip(domains, weights, strict=True))
    ]


def scales(*tolerances):
    return [{"column": f"q{k}", "max": 3, "tolerance": t} for k, t in enumerate(tolerances)]


def table_of(rows):
    frame = pd.DataFrame(list(rows)).add_prefix("q")
    return frame.assign(id=[f"p{k}" for k in range(len(frame))])


def mails_of(frame, pairs, **config):
    cohort = tm.read_cohort(frame, config={"mail": {"contact": "id"}, **config})
    table = pd.DataFrame(pairs, columns=["a", "b"])
    matching = tm.Matching(table, pd.DataFrame(), len(frame), "given", 0, "all pairs")
    return tm.mails(cohort, matching).set_index("recipient")


def assert_hidden(seen, partners, unknown):
    """Among the partners who lead to the same figures, each unknown answer varies."""
    alike = defaultdict(list)
    for figures, answers in zip(seen, partners, strict=True):
        alike[figures].append(answers)
    for figures, group in alike.items():
        for k in unknown:
            assert len({answers[k] for answers in group}) > 1, (figures, k)
    return len(alike)


FORMS = {
    **{f"{n} questions": yes_no("A" * n) for n in range(1, 8)},
    "two domains": yes_no("AAABBB"),
    "a small domain": yes_no("AAAABBC"),
    "only small domains": yes_no("AABBC"),
    "uneven weights": yes_no("AAABBBB", [50, 1, 1, 50, 10, 1, 0]),
    "a veto": yes_no("AAAAA", [250, 10, 10, 10, 10]),
    "scales whose middle accepts all": scales(1, 1, 0, 0),
    "one answer judged twice": [*yes_no("AAA"), {**yes_no("AAAA")[3], "about": "q0"}],
    "several choices": [{**yes_no("A")[0], "type": "multi"}, *yes_no("AAAA")[1:]],
}


@pytest.mark.parametrize("form", FORMS)
def test_no_agreement_or_domain_tells_any_single_answer(form):
    questions = FORMS[form]
    choices = [
        ["1", "2", "3"] if "max" in q else ["1", "2", "1;2"][: 2 + (q["type"] == "multi")]
        for q in questions
    ]
    rows = list(itertools.product(*choices))
    cohort = tm.read_cohort(table_of(rows), config={"question": questions})
    agreement = ShownAgreement(cohort.answers, cohort.config, [])
    vetoes = [k for k, q in enumerate(questions) if q.get("importance") == 250]
    unknown, most = [k for k in range(len(questions)) if k not in vetoes], 0
    for recipient, own in enumerate(rows):
        # Being matched tells the recipient that the partner passed their vetoes.
        passing = [p for p, row in enumerate(rows) if all(row[k] == own[k] for k in vetoes)]
        partners = np.array(passing, np.int32)
        whole, domains = agreement.of((np.full_like(partners, recipient), partners))
        seen = zip(map(str, whole), domains, strict=True)
        most = max(most, assert_hidden(seen, [rows[p] for p in passing], unknown))
    assert most > 1 or len(questions) < 3


def test_the_whole_mail_tells_nothing_to_someone_who_knows_everyone_elses_answers():
    partners = list(itertools.product("12", repeat=4))
    others = [tuple("1111"), tuple("1112"), tuple("2211"), tuple("2222"), tuple("1211")]
    config = {"question": yes_no("AAAA", [50, 10, 1, 10])}
    for pairs in [("p0", "p1")], [("p0", "p1"), ("p1", "p2"), ("p0", "p2")]:
        mails = (mails_of(table_of([row, *others]), pairs, **config) for row in partners)
        seen = [tuple(map(str, table.loc["p1", FIGURES])) for table in mails]
        assert assert_hidden(seen, partners, range(4)) == 3


def test_the_why_of_several_partners_tells_nothing_of_any_one():
    partners, config = list(itertools.product("12", repeat=6)), {"question": yes_no("AAABBB")}
    cohort = tm.read_cohort(table_of(partners), config=config)
    others = np.arange(len(partners), dtype=np.int32)
    whole, domains = ShownAgreement(cohort.answers, cohort.config, []).of((others * 0, others))
    figures = pd.DataFrame({"agreement": whole, "percentile": whole, "domains": domains})
    for known in (0, 7, 63):  # the recipient knows all the answers of their other partner
        both = pd.concat([figures, figures.iloc[[known] * len(others)]])
        why = why_sentences(np.tile(others, 2), both, np.ones(len(both), bool))
        assert assert_hidden(why, partners, range(6)) > 1 or known == 63


def test_candidates_cells_are_the_same_whatever_they_answered():
    others = [tuple("1111"), tuple("1111"), tuple("1112"), tuple("1122"), tuple("1222")]
    config = {"question": yes_no("AAAA", [50, 10, 1, 10]), "min_score": -1e9}
    config["mail"] = {"contact": "id", "next_best": 4, "candidate_contact": "id"}
    seen, orders = set(), set()
    for answers in itertools.product("12", repeat=4):
        cohort = tm.read_cohort(table_of([*others, answers]), config=config)
        lists = tm.recommend(cohort)
        orders.add(tuple(lists["candidate"][lists["id"] == "p0"]))
        next_best = tm.mails(cohort, tm.match(cohort, audit=[("p0", "p1")]))
        seen.add((*next_best.filter(like="candidate").iloc[0], *tm.mails(cohort, lists).iloc[0]))
    assert len(seen) == 1 < len(orders)


def test_a_column_that_a_rule_reads_does_not_count():
    rule = {"kind": "same", "attribute": "Q0"}
    partners = [("1", *rest) for rest in itertools.product("12", repeat=3)]
    frame, pairs = table_of([tuple("1111"), *partners]), [("p0", f"p{k}") for k in range(1, 9)]
    row = mails_of(frame, pairs, question=yes_no("AAAA"), rule=[rule]).loc["p0"]
    assert assert_hidden(row["agreement"].split("; "), partners, range(1, 4)) == 2


def test_the_figures_still_tell_a_close_pair_from_a_distant_one():
    rows = ["1" * 12, "1" * 12, "1" * 9 + "2" * 3, "1" * 6 + "2" * 6, "2" * 12]
    pairs = [("p0", f"p{k}") for k in range(1, 5)]
    table = mails_of(table_of(map(tuple, rows)), pairs, question=yes_no("A" * 12))
    assert table.loc["p0", "agreement"] == "92; 75; 50; 8"


def test_the_same_ranking_is_shown_as_the_next_best():
    orders = [*itertools.permutations("xyz"), tuple("xyz")]
    frame = pd.DataFrame({"id": [*"abcdefg"], "ranking": [";".join(order) for order in orders]})
    config = {"model": "kendall", "mail": {"contact": "id"}}
    cohort = tm.read_cohort(frame, config=config)
    pairs = pd.DataFrame({"a": "a", "b": [*"bcdefg"]})
    table = tm.mails(cohort, tm.Matching(pairs, pd.DataFrame(), 7, "given", 0, "all pairs"))
    assert assert_hidden(table["percentile"][0].split("; "), orders[1:], range(3)) == 2


def test_a_question_with_coverage_does_not_thin_the_guard_on_the_others():
    covered = {"column": "q3", "about": "q4", "type": "multi", "coverage": True, "domain": "A"}
    partners = [(*own, "", "x") for own in itertools.product("12", repeat=3)]
    frame = table_of([(*"111", "x;y", ""), *partners])  # p0 wants all there is
    pairs = [("p0", f"p{k}") for k in range(1, 9)]
    row = mails_of(frame, pairs, question=[*yes_no("AAA"), covered]).loc["p0"]
    assert_hidden(row["agreement"].split("; "), partners, range(3))


def test_an_own_gap_is_no_contact_detail():
    config = {"rule": [{"kind": "within", "attribute": "q1", "gap_column": "q2"}]}
    config |= {"question": yes_no("A"), "mail": {"contact": "q2"}}
    with pytest.raises(tm.InputError, match="a partner must not see"):
        mails_of(table_of([tuple("111")] * 2), [("p0", "p1")], **config)


@pytest.mark.parametrize("timetable", [{}, {"rounds": 1, "effort": 0.01}])
def test_two_of_a_trio_have_no_figures_to_compare(timetable):
    rows = ["1111", "1112", "1111", "2222", "2222"]
    config = {"question": yes_no("AAAA"), "trios": True, "mail": {"contact": "id"}}
    cohort = tm.read_cohort(table_of(map(tuple, rows)), config=config | {"min_score": -1e9})
    mails = tm.mails(cohort, tm.match(cohort, **timetable))
    in_trio = mails["partner"].str.contains(";")
    assert in_trio.sum() == 3 and mails["why"][in_trio].nunique() == 1
    assert set(mails.loc[in_trio, FIGURES[:3]].to_numpy().ravel()) == {""}
    assert (mails["agreement"][~in_trio] != "").all()


def test_the_order_of_several_partners_is_not_that_of_their_scores():
    frame = table_of(map(tuple, ["1111"] * 4)).assign(out=["", "yes", "", ""])
    config = {"question": yes_no("AAAA"), "mail": {"contact": "id", "opt_out": "out"}}
    row = mails_of(frame, [("p0", "p3"), ("p0", "p1"), ("p0", "p2")], **config).loc["p0"]
    assert row["partner"] == "p2; p3; withheld"
