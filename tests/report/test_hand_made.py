"""A hand-made matching or grouping: what it breaks, its mails, and its use in later runs."""

import json

import pandas as pd
import pytest
from signups import pairs_of, signups

import tigermatch as tm

MAIL = {"mail": {"contact": "Name"}}
CONFIG = """model = "pam"
{}
[[question]]
column = "q"
max = 9
[mail]
contact = "Name"
"""


def six(config=None, **columns):
    return signups(MAIL | (config or {}), Name=[f"Name {k}" for k in "abcdef"], **columns)


def broken(result):
    return [tuple(row) for row in result.broken.to_numpy()]


def partners(cohort, result, **options):
    table = tm.mails(cohort, result, **options)
    return {own: other for own, other in table[["recipient", "partner"]].to_numpy() if other}


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = {"id": [*"abcdef"], "q": [1, 1, 4, 4, 7, 7], "Name": [f"Name {k}" for k in "abcdef"]}
    pd.DataFrame(rows).to_csv("form.csv", index=False)

    def command(name, own, *options, config="", out="out"):
        (tmp_path / "config.toml").write_text(CONFIG.format(config))
        (tmp_path / "own.csv").write_text((own or "").replace(" ", "\n"))
        options += ("--audit", "own.csv") if own else ()
        done = cli(name, "form.csv", "--config", "config.toml", "--out", out, *options)
        assert done.status == 0, done.err
        for table in ("mail", "broken", "changes", "matches"):
            path = tmp_path / out / f"{table}.csv"
            found = pd.read_csv(path, dtype=str).fillna("") if path.exists() else None
            setattr(done, table, found)
        return done

    return command


def test_each_kind_of_rule_is_named_without_an_answer(tmp_path):
    for name, pair in {"exclude": "a,c", "history": "b,d"}.items():
        (tmp_path / f"{name}.csv").write_text(f"partner_a_id,partner_b_id\n{pair}\n")
    config = {name: tmp_path / f"{name}.csv" for name in ("exclude", "history")}
    config |= {"rule": [{"kind": "same", "attribute": "Campus"}], "withdrawn": ["f"]}
    cohort = six(config, Campus=["North"] * 4 + ["South", "North"])
    found = tm.match(cohort, audit=[("c", "a"), ("b", "d"), ("e", "f")])
    assert broken(found) == [
        ("a", "c", "the exclusion file"),
        ("b", "d", "they met in an earlier round"),
        ("e", "f", "the same rule on Campus"),
        ("e", "f", "one of them withdrew"),
    ]
    with pytest.raises(tm.InputError, match=r"(?s)'a' and 'c': the exclusion file.*accept_broken"):
        tm.mails(cohort, found)
    mails = tm.mails(cohort, found, accept_broken=True)
    assert mails["recipient"].tolist() == [*"abcde"] and "Name f" not in mails.to_csv()
    assert tm.match(cohort).broken is None


def test_vetoes_consent_scores_and_capacities():
    veto = {"column": "q", "max": 9, "importance": 250}
    found = tm.match(six({"question": [veto]}), audit=[("a", "e")])
    assert broken(found) == [("a", "e", "a Mandatory answer of one rules out the other")]
    cohort = six({"consent": [{"column": "In"}], "min_score": 0.9}, In=["Yes"] * 5 + ["No"])
    assert broken(tm.match(cohort, audit=[("a", "b"), ("a", "c"), ("e", "f")])) == [
        ("a", "b", "one of them has more partners than their capacity"),
        ("a", "c", "their score is not above min_score"),
        ("a", "c", "one of them has more partners than their capacity"),
        ("e", "f", "one of them did not consent to take part"),
    ]


def test_what_a_round_allows_breaks_nothing(tmp_path):
    files = {"forced": "a,f", "old": "b,c", "last": "a,b"}
    for name, pair in files.items():
        (tmp_path / f"{name}.csv").write_text(f"partner_a_id,partner_b_id\n{pair}\n")
    config = {"forced": tmp_path / "forced.csv", "repeat_after": 1, "min_score": 0.9}
    config |= {"history": [tmp_path / "old.csv", tmp_path / "last.csv"]}
    config |= {"request": [{"column": "With"}]}
    cohort = six(config, With=["", "", "", "e", "d", ""], q=[1, 4, 4, 1, 9, 9])
    solved = tm.match(cohort)
    assert pairs_of(solved) == {"af", "bc", "de"} and tm.match(cohort, audit=solved).broken.empty
    assert broken(tm.match(cohort, audit=[("b", "c")])) == [
        ("a", "f", "a forced pair is kept apart")
    ]


def test_a_trio_needs_what_all_three_must_share():
    config = {"trios": True, "rule": [{"kind": "overlap", "attribute": "Free"}]}
    cohort = six(config, Free=["Mon;Tue", "Tue;Wed", "Mon;Wed", "Mon", "Mon", "Mon"])
    found = tm.match(cohort, audit=[tuple(pair) for pair in ("ab", "de", "bc", "ef", "ac", "df")])
    assert [a + b for a, b, _ in broken(found)] == ["ab", "ac", "bc"]


def test_groups_name_the_pair_or_the_whole_group():
    cohort = six({"rule": [{"kind": "different", "attribute": "Team"}]}, Team=[*"xyxzuv"])
    found = tm.group(cohort, size=3, audit={"Oak": [*"abcd"], "Elm": [*"ef"]})
    assert broken(found) == [
        ("Elm", "", "", "the sizes of the groups"),
        ("Oak", "", "", "the sizes of the groups"),
        ("Oak", "a", "c", "the different rule on Team"),
    ]
    with pytest.raises(tm.InputError, match="group Oak, 'a' and 'c': the different rule"):
        tm.mails(cohort, found)
    assert partners(cohort, found, accept_broken=True)["a"] == "b; c; d"
    assert tm.group(cohort, size=3, audit=[[*"abd"], [*"cef"]]).broken.empty


def test_solve_names_unlisted_pairs_and_limits():
    lists = {1: [3, 4], 2: [3], 3: [1, 2], 4: [1], 5: []}
    found = tm.solve(lists, audit=[(1, 3), (2, 3), (2, 4)], capacities={2: 2}, minimums={5: 1})
    assert broken(found) == [
        (1, 3, "one of them has more partners than their capacity"),
        (2, 3, "one of them has more partners than their capacity"),
        (2, 4, "they are not both on each other's list"),
        (5, "", "they have fewer partners than their minimum"),
    ]


@pytest.mark.parametrize(
    ("command", "own"), [("match", "a,b a,b e,f"), ("group", "group,id 1,a 1,b 2,e 2,f")]
)
def test_the_commands_hold_back_the_mails_until_accepted(run, tmp_path, command, own):
    good = run(command, own)
    assert good.mail is not None and good.broken is None
    held = run(command, own, config='withdrawn = ["f"]')
    assert held.mail is None and held.broken[["a", "b"]].to_numpy().tolist() == [["e", "f"]]
    assert "'e' and 'f': one of them withdrew" in held.err and "--accept-broken" in held.err
    accepted = run(command, own, "--accept-broken", config='withdrawn = ["f"]')
    assert "e" in set(accepted.mail["recipient"]) and "Name f" not in accepted.mail.to_csv()
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["broken_accepted"]


def test_solve_holds_back_its_mails_too(cli, tmp_path):
    (lists := tmp_path / "lists.csv").write_text(
        "id,Email,choice 1\nann,ann@x.org,bo\nbo,bo@x.org,ann\ncy,cy@x.org,ann\n"
    )
    (own := tmp_path / "own.csv").write_text("a,b\nann,cy\n")
    command = "solve", lists, "--contact", "Email", "--audit", own, "--out", tmp_path / "out"
    for options in (("--accept-broken",), ()):
        assert "'ann' and 'cy': they are not both" in cli(*command, *options).err
        assert (tmp_path / "out" / "mail.csv").exists() == bool(options)


@pytest.mark.parametrize(
    ("config", "own", "told"),
    [
        ("trios = true", "a,b,group a,b,1 a,c,1 b,c,1 e,f,2", {"b", "c"}),
        ("capacity = 2", "a,b a,b a,c e,f", {"b", "c"}),
        ("", "a,b,round,table a,b,1,1 e,f,1,2 a,c,2,1 e,d,2,2", {"b", "c"}),
    ],
)
def test_an_audited_folder_has_all_mails_and_serves_later_runs(run, config, own, told):
    first = run("match", own, config=config, out="first")
    mails = first.mail.set_index("recipient")["partner"]
    assert first.broken is None and set(mails["a"].split("; ")) == told and "a" in mails["c"]
    pairs = {a + b for a, b in first.matches[["a", "b"]].to_numpy()}
    later = run("match", None, config=f'{config}\nhistory = ["first"]').matches
    assert len(later) and pairs.isdisjoint(later["a"] + later["b"])
    kept = run("match", None, "--repair", "first", config=config).matches
    assert pairs <= set(kept["a"] + kept["b"])


def test_hand_made_pairs_as_a_repair_reach_only_those_affected():
    cohort = six()
    found = tm.match(cohort, audit=[("a", "b"), ("c", "e"), ("d", "f")], repair=tm.match(cohort))
    assert found.changes["reason"].tolist() == ["changed by hand"] * 2 + [""] * 2
    assert partners(cohort, found) == {"c": "e", "d": "f", "e": "c", "f": "d"}


def test_hand_made_groups_as_a_repair_reach_only_those_affected():
    before, cohort = {"x": [*"ab"], "y": [*"cd"], "z": [*"ef"]}, six({"withdrawn": ["c"]})
    found = tm.group(cohort, size=(2, 3), audit={"x": [*"ab"], "z": [*"def"]}, repair=before)
    assert found.changes.fillna("").to_numpy().tolist() == [
        ["c", "y", "", "withdrew"],
        ["d", "y", "z", "changed by hand"],
    ]
    assert partners(cohort, found) == {"d": "e; f", "e": "d; f", "f": "d; e"}


def test_a_played_round_is_neither_audited_nor_changed():
    def timetable(*rounds):
        rows = [(*pair, r, t) for r, own in enumerate(rounds, 1) for t, pair in enumerate(own, 1)]
        return pd.DataFrame(rows, columns=["a", "b", "round", "table"])

    cohort, first = six({"withdrawn": ["f"]}), ["ab", "cd", "ef"]
    repair = {"repair": timetable(first, ["ac", "be", "df"]), "played": 1}
    found = tm.match(cohort, audit=timetable(first, ["ac", "bd"]), **repair)
    assert found.broken.empty and set(found.changes["id"]) == {*"def"}
    assert partners(cohort, found) == {"b": "a; d", "d": "c; b", "e": "withheld"}
    again = tm.match(cohort, audit=timetable(first, ["ab"]), **repair)
    assert broken(again) == [(2, 1, "a", "b", "the rounds that were played")]
    with pytest.raises(tm.InputError, match="Round 1 was played"):
        tm.match(cohort, audit=timetable(["ac", "bd", "ef"], ["ab"]), **repair)


@pytest.mark.parametrize(("command", "options"), [("match", ()), ("group", ("--size", 2))])
def test_a_folder_says_who_has_been_told_that_they_are_unmatched(run, command, options):
    first = run(command, None, *options, config='withdrawn = ["f"]', out="first")
    assert first.mail["status"].tolist() == ["matched"] * 4 + ["unmatched"]
    own = "a,b a,c b,d" if command == "match" else "group,id 1,a 1,c 2,b 2,d"
    done = run(command, own, *options, "--repair", "first", config='withdrawn = ["f"]')
    assert done.mail["status"].tolist() == ["changed"] * 4


@pytest.mark.parametrize(("command", "options"), [("match", ()), ("group", ("--size", 2))])
def test_the_repair_of_a_run_that_held_back_its_mails_mails_everyone(run, command, options):
    own, config = "group,id 1,a 1,b 2,c 2,d 3,e 3,f", 'withdrawn = ["f"]'
    own = "a,b a,b c,d e,f" if command == "match" else own
    assert run(command, own, *options, config=config, out="held").mail is None
    mails = run(command, None, *options, "--repair", "held", config=config).mail
    assert mails["status"].tolist() == ["matched"] * 4 + ["unmatched"]
    run(command, own, *options, "--accept-broken", config=config, out="sent")
    mails = run(command, None, *options, "--repair", "sent", config=config).mail
    assert mails[["recipient", "status"]].to_numpy().tolist() == [["e", "partner withdrew"]]


def test_someone_who_is_gone_from_the_export_changes_no_played_round():
    rows = [
        (*"ag", 1, 1),
        (*"cd", 1, 2),
        (*"ef", 1, 3),
        (*"ac", 2, 1),
        (*"de", 2, 2),
        (*"bf", 2, 3),
    ]
    earlier, cohort = pd.DataFrame(rows, columns=["a", "b", "round", "table"]), six()
    found = tm.match(cohort, repair=earlier, played=1, effort=0.01)
    assert found.changes.empty and tm.mails(cohort, found).empty


def test_a_forced_trio_does_not_stop_the_repair_of_the_rounds_after_it(run, cli, tmp_path):
    (tmp_path / "trio.csv").write_text("a,b\na,b\nb,c\n")
    config, quick = 'trios = true\nforced = "trio.csv"\nwithdrawn = ', ("--effort", 0.01)
    run("match", None, "--rounds", 2, *quick, config=config + '["f"]', out="first")
    repair = "--repair", "first", *quick
    later = run("match", None, *repair, "--played", 1, config=config + '["e", "f"]').matches
    assert "e" not in later[later["round"] == "2"][["a", "b"]].to_numpy()
    done = cli("match", "form.csv", "--config", "config.toml", *repair, "--out", "refused")
    assert done.status == 2 and "an odd number of people" in done.err
