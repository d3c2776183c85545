"""Capacities, trios, forced pairs, history and repair."""

import itertools
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from surveys import SEEKS, pairs_of, ranked_pairs, read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.runtime.stopwatch import Stopwatch

OPEN = {"mandatory": "weight"}


def partners(matching):
    return Counter([*matching.pairs["a"], *matching.pairs["b"]])


def reasons(matching):
    return dict(zip(matching.unmatched["id"], matching.unmatched["reason"], strict=True))


def pairs_file(path, pairs):
    pd.DataFrame(map(sorted, pairs), columns=["a", "b"]).to_csv(path, index=False)
    return path


@pytest.fixture
def weeks(cli, tmp_path):
    """Runs the command on some rows under some config lines, and reads back its files."""

    def run(name, rows, config="", *options):
        read_synthetic(rows, tmp_path)  # writes the questions
        rows.to_csv(tmp_path / "export.csv", index=False)
        settings = tmp_path / "round.toml"
        settings.write_text(f'questions = "questions.json"\nmandatory = "weight"\n{config}')
        args = tmp_path / "export.csv", "--config", settings, "--out", tmp_path / name
        result = cli("match", *args, *options)
        for path in (tmp_path / name).glob("*.csv"):
            setattr(result, path.stem, pd.read_csv(path, dtype=str, keep_default_na=False))
        return result

    return run


@pytest.mark.parametrize(
    ("shape", "most"), [("typical", 4), ("popular", 3), ("alike", 2), ("typical", 60)]
)
def test_capacities_give_the_greedy_matching_with_several_partners(tmp_path, shape, most):
    places = np.random.default_rng(0).integers(0, most + 1, 700)
    rows = synthetic_rows(700, shape).assign(places=places)
    cohort = read_synthetic(rows, tmp_path, capacity="places")
    expected = set()
    for i, j in zip(*ranked_pairs(cohort)[:2], strict=True):
        if places[i] and places[j]:
            places[[i, j]] -= 1
            expected.add(frozenset(cohort.ids[[i, j]]))
    matching = tm.match(cohort)
    assert pairs_of(matching.pairs) == expected and len(matching.pairs) == len(expected)
    assert matching.blocking_pairs == 0
    assert {reasons(matching)[name] for name in rows["participantId"][rows["places"] == 0]} == {
        "their capacity is 0"
    }


@pytest.mark.parametrize(
    "choice",
    [
        {},
        {"solver": "da"},
        {"preferences": "directional"},
        {"solver": "max-weight"},
        {"solver": "best-stable"},
    ],
    ids=str,
)
def test_mentors_take_as_many_as_they_state_under_every_solver(tmp_path, choice):
    rows = synthetic_rows(20).assign(
        role=["mentor"] * 5 + ["mentee"] * 15, takes=["0", "1", "2", "3", "4"] + [""] * 15
    )
    rule = {"kind": "sides", "attribute": "role", "sides": ["mentor", "mentee"]}
    matching = tm.match(
        read_synthetic(rows, tmp_path, capacity="takes", rule=[rule], **OPEN), **choice
    )
    assert [partners(matching)[name] for name in rows["participantId"][:5]] == [0, 1, 2, 3, 4]
    assert max(partners(matching)[name] for name in rows["participantId"][5:]) == 1
    assert matching.stable or choice == {"solver": "max-weight"}


def test_the_solver_can_stand_in_the_config(tmp_path):
    cohort = read_synthetic(synthetic_rows(20), tmp_path, solver="max-weight")
    assert (tm.match(cohort).solver, tm.match(cohort, solver="greedy").solver) == (
        "max-weight",
        "greedy",
    )


def test_an_odd_count_leaves_one_with_a_reason_or_makes_a_trio(tmp_path):
    plain = tm.match(read_synthetic(synthetic_rows(21), tmp_path, **OPEN))
    assert list(reasons(plain).values()) == [
        "every eligible candidate was matched with someone else"
    ]
    cohort = read_synthetic(synthetic_rows(21), tmp_path, trios=True, **OPEN)
    matching, scores, (third,) = tm.match(cohort), tm.score_matrix(cohort), reasons(plain)
    best = max(pairs_of(plain.pairs), key=lambda pair: scores.loc[third, list(pair)].min())
    assert pairs_of(matching.pairs) == pairs_of(plain.pairs) | {
        frozenset((third, host)) for host in best
    }
    assert matching.unmatched.empty and sorted(matching.pairs["group"].value_counts()) == [
        1
    ] * 9 + [3]


def test_a_trio_holds_no_blocked_pair_and_none_of_last_weeks(tmp_path):
    rows = synthetic_rows(7)
    plain = tm.match(read_synthetic(rows, tmp_path, **OPEN))
    (third,), (one, two, three) = reasons(plain), map(sorted, pairs_of(plain.pairs))
    files = {
        "exclude": pairs_file(tmp_path / "blocked.csv", [(third, one[0])]),
        "history": pairs_file(tmp_path / "last.csv", [(third, two[1]), ("gone", third)]),
        "sat_out": tmp_path / "nobody.csv",
    }
    files["sat_out"].write_text("id\n")
    matching = tm.match(read_synthetic(rows, tmp_path, trios=True, **files, **OPEN))
    assert pairs_of(matching.pairs) - pairs_of(plain.pairs) == {
        frozenset((third, host)) for host in three
    }


def test_nobody_meets_twice_or_sits_out_twice_running(weeks):
    rows, met, sat_out = synthetic_rows(9), set(), []
    rows = rows.assign(participantId=["=a", "007", "7", "NA", "-b", "c,d", "@e", "f", "g"])
    for week in range(5):
        result = weeks(f"week{week}", rows, f"history = {[f'week{k}' for k in range(week)]}")
        assert not met & pairs_of(result.matches)
        met |= pairs_of(result.matches)
        sat_out.append(set(result.unmatched["id"]))
    assert len(met) >= 18
    assert all(this and not this & last for last, this in itertools.pairwise(sat_out))


def test_whoever_is_missing_from_a_plain_history_file_goes_first(tmp_path):
    rows = synthetic_rows(21)
    (loser,) = reasons(tm.match(read_synthetic(rows, tmp_path, **OPEN)))
    others = [name for name in rows["participantId"] if name != loser]
    history = pairs_file(tmp_path / "pairs.csv", [(name, "gone") for name in others])
    matching = tm.match(read_synthetic(rows, tmp_path, history=history, **OPEN))
    assert loser in partners(matching) and matching.details["first_pairs"] == 1


def test_old_pairs_repeat_only_for_those_who_would_be_left_out(tmp_path):
    a, b, c, d = synthetic_rows(4)["participantId"]
    rounds = [[(a, b), (c, d)], [(a, c), (b, d)], [(a, d), (b, c)]]
    history = [pairs_file(tmp_path / f"{k}.csv", pairs) for k, pairs in enumerate(rounds)]

    def match(weeks, **settings):
        return tm.match(
            read_synthetic(synthetic_rows(4), tmp_path, history=history[:weeks], **settings, **OPEN)
        )

    assert set(reasons(match(3)).values()) == {"they have met every candidate in an earlier round"}
    assert pairs_of(match(3, repeat_after=2).pairs) == set(map(frozenset, rounds[0]))
    assert pairs_of(match(2, repeat_after=1).pairs) == set(map(frozenset, rounds[2]))


def test_a_forced_pair_is_kept_and_the_audit_counts_what_it_costs(tmp_path):
    rows = synthetic_rows(30)
    free = tm.match(read_synthetic(rows, tmp_path, **OPEN)).pairs
    pair = free["a"][0], free["a"][1]
    forced = pairs_file(tmp_path / "forced.csv", [pair])
    matching = tm.match(read_synthetic(rows, tmp_path, forced=forced, **OPEN))
    assert frozenset(pair) in pairs_of(matching.pairs) and max(partners(matching).values()) == 1
    assert matching.blocking_pairs >= 2
    with pytest.raises(tm.InputError, match="also in the exclusion file"):
        tm.match(read_synthetic(rows, tmp_path, forced=forced, exclude=forced))


def test_a_repair_keeps_every_other_pair_and_lists_the_changes(weeks, tmp_path):
    rows = synthetic_rows(44)
    before = weeks("week", rows[:40]).matches
    told, vanished = before["a"][0], before["b"][5]
    now = rows[rows["participantId"] != vanished]
    after = weeks("repaired", now, f"withdrawn = ['{told}']", "--repair", tmp_path / "week")
    ended = pairs_of(before.loc[[0, 5]])
    assert pairs_of(before) - pairs_of(after.matches) == ended
    new = pairs_of(after.matches) - pairs_of(before)
    assert set().union(*new) == {before["b"][0], before["a"][5], *rows["participantId"][40:]}
    changes = {change: pairs_of(table) for change, table in after.changes.groupby("change")}
    assert changes == {"ended": ended, "new": new}
    assert after.unmatched.to_numpy().tolist() == [[told, "withdrew"]]
    assert json.loads((tmp_path / "repaired" / "summary.json").read_text())["kept_pairs"] == 18


@pytest.mark.parametrize("again", [("history = ['week']",), ("", "--repair", "week")])
def test_a_round_cannot_overwrite_the_one_that_it_builds_on(weeks, tmp_path, monkeypatch, again):
    monkeypatch.chdir(tmp_path)
    before = weeks("week", synthetic_rows(10)).matches
    result = weeks("week", synthetic_rows(10), *again)
    assert result.status == 2 and "would be overwritten" in result.err
    assert result.matches.equals(before)


def test_a_table_that_holds_no_pairs_is_not_repaired():
    rows = pd.DataFrame({"id": [*"pqr"], "q": [1, 2, 3]})
    cohort = tm.read_cohort(rows, config={"question": [{"column": "q", "max": 5}]})
    with pytest.raises(tm.InputError, match="no pair to keep"):
        tm.match(cohort, repair=tm.match(cohort).unmatched)


def test_people_numbered_by_row_cannot_be_repaired():
    cohort = tm.read_cohort(
        pd.DataFrame({"q": [1, 2, 3]}), config={"question": [{"column": "q", "max": 5}]}
    )
    with pytest.raises(tm.InputError, match="id column"):
        tm.match(cohort, repair=tm.match(cohort).pairs)


def test_a_veto_is_named_by_its_question_or_as_the_others():
    question = {"type": "single", "options": ["yes", "no", "maybe"]}
    tables = [
        {"column": c, "accept_column": f"{c} ok", "importance_column": f"{c} imp", **question}
        for c in ("Tea", "Pets")
    ]
    rows = {
        "id": list("wxyz"),
        "Tea": ["yes", "yes", "yes", "no"],
        "Tea ok": "yes",
        "Tea imp": [250, 250, 250, 1],
    }
    rows |= {"Pets": "no", "Pets ok": ["maybe", "no", "no", "no"], "Pets imp": 250}
    assert reasons(tm.match(tm.read_cohort(pd.DataFrame(rows), config={"question": tables}))) == {
        "w": "their Mandatory answers rule out every candidate, most of all that on Pets",
        "z": "the others' Mandatory answers rule them out",
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trios": True, "capacity": 2}, "capacity is 1"),
        ({"capacity": "gender"}, "is not a capacity"),
        ({"capacity": 0}, "capacity"),
        ({"withdrawn": ["p99"]}, "not in the export"),
        ({"history": ["."]}, "holds no matches"),
    ],
)
def test_a_round_that_makes_no_sense_is_refused(tmp_path, settings, message):
    with pytest.raises(tm.InputError, match=message):
        read_synthetic(synthetic_rows(10), tmp_path, rule=[SEEKS], **settings)


def test_a_history_is_read_whatever_the_encoding_of_the_export(weeks, tmp_path):
    rows = synthetic_rows(6).assign(participantId=[f"žofie{k}" for k in range(6)])
    first = weeks("week", rows).matches
    cohort = read_synthetic(rows, tmp_path, encoding="cp1250", history=tmp_path / "week", **OPEN)
    assert not pairs_of(tm.match(cohort).pairs) & pairs_of(first)


def test_a_repair_ends_the_pairs_that_a_rule_or_a_capacity_now_forbids(tmp_path):
    rows, rule = synthetic_rows(12).assign(age=20), [{"kind": "minors", "attribute": "age"}]
    before = tm.match(read_synthetic(rows, tmp_path, rule=rule, capacity=3, **OPEN)).pairs
    rows = rows.assign(age=[16] + [20] * 11)
    after = tm.match(read_synthetic(rows, tmp_path, rule=rule, **OPEN), repair=before)
    assert rows["participantId"].iloc[0] in reasons(after) and max(partners(after).values()) == 1
    ended = after.changes.query("change == 'ended'")
    assert pairs_of(ended) == pairs_of(before) - pairs_of(after.pairs)


def test_a_repair_keeps_a_trio_whole_or_moves_whoever_is_blocked(tmp_path):
    rows, settings = synthetic_rows(7), {"trios": True, **OPEN}
    before = tm.match(read_synthetic(rows, tmp_path, **settings)).pairs
    assert tm.match(read_synthetic(rows, tmp_path, **settings), repair=before).changes.empty
    for blocked in pairs_of(before[before.duplicated("group", keep=False)]):
        exclude = pairs_file(tmp_path / "blocked.csv", [blocked])
        after = tm.match(read_synthetic(rows, tmp_path, exclude=exclude, **settings), repair=before)
        groups = [{*pairs["a"], *pairs["b"]} for _, pairs in after.pairs.groupby("group")]
        assert sorted(map(len, groups)) == [2, 2, 3] and not any(blocked <= g for g in groups)


def test_a_repair_refuses_ids_that_lost_their_zeros(tmp_path):
    cohort = read_synthetic(synthetic_rows(2).assign(participantId=["007", "008"]), tmp_path)
    with pytest.raises(tm.InputError, match="Write one id, exactly"):
        tm.match(cohort, repair=pd.DataFrame({"a": ["7"], "b": ["8"]}))


def test_a_solver_claims_nothing_of_the_pairs_that_it_did_not_choose(tmp_path):
    forced = pairs_file(tmp_path / "forced.csv", [("p01", "p02")])
    details = tm.match(
        read_synthetic(synthetic_rows(10), tmp_path, forced=forced), solver="max-weight"
    ).details
    assert details["status"] == "optimal for the places left" and "bound" not in details


def test_someone_with_no_candidate_does_not_make_others_go_first(tmp_path):
    rows = synthetic_rows(21)
    names, plain = list(rows["participantId"]), {"sat_out": tmp_path / "out.csv", **OPEN}
    exclude = pairs_file(tmp_path / "blocked.csv", [(names[0], name) for name in names[1:]])
    plain["sat_out"].write_text("\n".join(["id", *names[:8]]))
    matching = tm.match(
        read_synthetic(rows, tmp_path, exclude=exclude, **plain), solver="roommates"
    )
    assert matching.stable and "first_pairs" not in matching.details


def test_maximum_weight_counts_from_a_min_score_below_zero(tmp_path):
    cohort = read_synthetic(
        synthetic_rows(6), tmp_path, model="pam", pam={"scale_logit": -1}, **OPEN
    )
    scores = tm.score_matrix(cohort).to_numpy()
    best = max(scores[order[:3], order[3:]].sum() for order in itertools.permutations(range(6)))
    matching = tm.match(cohort, solver="max-weight", min_score=-30)
    assert len(matching.pairs) == 3 and matching.total_weight == pytest.approx(best, abs=1e-4)


def test_mails_never_ignore_an_opt_out_and_after_a_repair_go_only_to_those_affected(tmp_path):
    rows = synthetic_rows(10).assign(**{"Name": "someone", "Do not contact me": ""})
    with pytest.raises(tm.InputError, match="looks like an opt-out"):
        read_synthetic(rows, tmp_path, mail={"contact": "Name"})
    settings = {"mail": {"contact": "Name", "opt_out": "Do not contact me"}, **OPEN}
    before = tm.match(read_synthetic(rows[:8], tmp_path, **settings)).pairs
    cohort = read_synthetic(rows, tmp_path, **settings)
    mails = tm.mails(cohort, tm.match(cohort, repair=before))
    assert set(mails["recipient"]) == set(rows["participantId"][8:])


def test_typed_cells_stay_out_of_the_summary(weeks, tmp_path):
    rule = '[[rule]]\nkind = "minors"\nattribute = "age"\nskip = ["old enough"]'
    assert weeks("week", synthetic_rows(4).assign(age=["old enough", 20, 30, 40]), rule).status == 0
    assert "old enough" not in (tmp_path / "week" / "summary.json").read_text()


@pytest.mark.parametrize(
    ("config", "options", "fault"),
    [
        ("", ("--audit", "bad.csv"), "'nobody' is an unknown name"),
        ("", ("--repair", "missing.csv"), "cannot read it"),
        ("", ("--solver", "greedy", "--preferences", "tiers"), "needs mutual preferences"),
        ("capacity = 2", ("--solver", "roommates"), "capacities of 0 and 1"),
        ('[mail]\ncontact = ["SELF_Q1"]', (), "must not see"),
    ],
)
def test_bad_input_is_refused_before_any_work(weeks, tmp_path, monkeypatch, config, options, fault):
    stages, stage = [], Stopwatch.stage
    monkeypatch.setattr(
        Stopwatch, "stage", lambda self, name: stages.append(name) or stage(self, name)
    )
    monkeypatch.chdir(tmp_path)
    pairs_file("bad.csv", [("p1", "nobody")])
    done = weeks("run", synthetic_rows(20), config, "--model", "merged", *options)
    assert (done.status, stages) == (2, ["read"])
    assert fault in done.err


def test_a_round_is_audited_or_repaired_from_its_folder_result_or_pairs(weeks, tmp_path):
    weeks("week1", synthetic_rows(20))
    cohort = read_synthetic(synthetic_rows(20), tmp_path, **OPEN)
    first = tm.match(cohort)
    for given in (tmp_path / "week1", first, first.pairs[["a", "b"]].to_numpy().tolist()):
        assert pairs_of(tm.match(cohort, audit=given).pairs) == pairs_of(first.pairs)
        assert tm.match(cohort, repair=given).changes.empty
