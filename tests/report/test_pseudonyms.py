"""The setting `pseudonyms` hides the ids in all results but the mails, and changes nothing else."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import privacy
import pytest
from privacy import CANDIDATES, IDS, QUICK, files_with, pairs, programme, read, snapshot, summary

import tigermatch as tm

ON, BOB = "pseudonyms = true\n", IDS[2]
run = privacy.run


def cohort():
    return tm.read_cohort("people.csv", config="c.toml")


def real(table):
    people = cohort()
    return table.replace(dict(zip(people.ids, people.real_ids, strict=True)))


def met(people):
    return set(map(frozenset, np.array(people.real_ids)[np.vstack(people.plan.history)]))


def test_only_the_mails_have_ids_and_no_order_of_rows_shows_them(run):
    given = programme(ON, mail=CANDIDATES)
    Path("only.csv").write_text("\n".join(["id", *IDS[:5]]))
    said = run("match", *given, "--out", "all/pairs").err
    assert "Made the key" in said and Path("pseudonyms.key").stat().st_mode & 0o777 == 0o600
    for name, command in {
        "check": ["check"],
        "evening": ["match", "--rounds", 2, *QUICK],
        "groups": ["group", "--size", 4, *QUICK],
        "lists": ["recommend", "--balance"],
        "served": ["recommend", "--equilibrium", "all/lists", "--only", "only.csv"],
        "dense": ["tensors"],
        "listed": ["tensors", "--pairs", "all/evening/matches.csv"],
    }.items():
        said += run(command[0], *given, *command[1:], "--out", f"all/{name}").err
    hidden = cohort().ids
    said += run("explain", *given, BOB, hidden[0]).out
    assert files_with("@x.org", "all") == {"mail.csv"} and "@x.org" not in said
    assert "mail.csv" not in files_with("anon-", "all")
    assert not files_with(Path("pseudonyms.key").read_text().split()[-1], "all")
    for name in ("lists/recommendations", "lists/single_chances", "evening/schedules"):
        assert read(f"all/{name}.csv")["id"].is_monotonic_increasing
    for name in ("lists/equilibrium", "dense/tensors"):
        assert np.load(f"all/{name}.npz")["ids"].astype(str).tolist() == sorted(hidden)
    groups = read("all/groups/groups.csv")
    assert groups.groupby("group")["id"].min().is_monotonic_increasing
    assert (
        read("all/groups/mail.csv")
        .set_index("recipient")["group"]
        .replace("", None)
        .dropna()
        .to_dict()
        == real(groups).set_index("id")["group"].to_dict()
    )
    assert set(real(read("all/served/recommendations.csv"))["id"]) == set(IDS[:5])

    run("tensors", *programme(), "--out", "plain")
    plain, order = np.load("plain/tensors.npz"), hidden.argsort()
    for name, array in np.load("all/dense/tensors.npz").items():
        if array.ndim > 2:
            np.testing.assert_array_equal(array, plain[name][order][:, order])


def test_the_results_are_otherwise_the_same_even_among_ties(run):
    found = []
    for setting in ("", ON):
        given = programme(f"{setting}withdrawn = {IDS[5:]}", mail=CANDIDATES, Tidy=[3] * 9)
        run("match", *given, "--out", "one")
        run("recommend", *given, "-k", 2, "--out", "lists")
        people = cohort()
        matching, lists = tm.match(people), tm.recommend(people, k=2)
        groups = real(tm.group(people, size=2, effort=0.01).groups)
        found.append(
            [
                set(map(frozenset, real(matching.pairs)[["a", "b"]].to_numpy())),
                set(groups.groupby("group")["id"].agg(frozenset)),
                sorted(real(lists).to_numpy().tolist()),
                [tm.mails(people, result).to_csv() for result in (matching, lists)],
                [Path(folder, "mail.csv").read_bytes() for folder in ("one", "lists")],
            ]
        )
    assert found[0] == found[1]
    assert matching.unmatched["id"].is_monotonic_increasing and len(matching.unmatched) == 5


@pytest.mark.parametrize("command", [("match",), ("group", "--size", 2, *QUICK)])
def test_history_repair_and_audit_read_them(run, command):
    plans = []
    for name, setting in (("plain", ""), ("hidden", ON)):
        run(*command, *programme(setting), "--out", name)
        programme(f'{setting}history = "{name}"', without=[BOB])
        plans.append((met(cohort()), cohort().plan.sat_out.tolist()))
    assert plans[0] == plans[1] and len(plans[0][0]) >= 3

    run(*command, *programme(ON), "--audit", "hidden", "--out", "audited")
    assert summary("audited")["total_weight"] == summary("hidden")["total_weight"]
    changes = []
    for name in ("plain", "hidden"):  # a round from before the setting serves too
        run(*command, *programme(ON, without=IDS[2:4]), "--repair", name, "--out", "mended")
        assert files_with("@x.org", "mended") == {"mail.csv"}
        changes.append(set(re.findall("anon-[-0-9a-f]+", Path("mended/changes.csv").read_text())))
    programme(ON)
    assert changes[0] == changes[1] and changes[0] & set(cohort().ids[2:4])


@pytest.mark.parametrize("people", [8, 300])
def test_an_earlier_round_is_read_as_it_would_be_with_ids(run, people):
    ids = ["bo", "BO", *(f"p{k}" for k in range(2, people))]
    run("match", *programme(ON, ids), "--out", "one")
    before = {
        frozenset(map(str.upper, pair))
        for pair in real(read("one/matches.csv"))[["a", "b"]].to_numpy()
    }
    programme(f'{ON}history = "one"', ["bo", "BO", *map(str.upper, ids[2:])])
    assert {frozenset(map(str.upper, pair)) for pair in met(cohort())} == before
    assert len(np.unique(cohort().plan.history[0])) == people


def test_a_lost_or_different_key_is_an_error(run, cli):
    run("match", *programme(ON), "--out", "one")
    Path("copy.csv").write_bytes(Path("one/matches.csv").read_bytes())
    Path("pseudonyms.key").rename("kept.key")
    Path("other.key").write_text("tigermatch key 1\n" + "0" * 64)
    faults = {"": "no key is given", ON: "is missing", 'pseudonyms = "other.key"\n': "another key"}
    for setting, fault in faults.items():
        for earlier in (
            'history = "one"',
            'history = "copy.csv"',
            'exclude = "copy.csv"',
            'sat_out = "one/unmatched.csv"',
        ):
            done = cli("match", *programme(setting + earlier), "--out", "two")
            assert done.status == 2 and fault in done.err
    assert not Path("pseudonyms.key").exists()
    for setting in faults:
        for option in ("--repair", "--audit"):
            done = cli("match", *programme(setting), option, "one", "--out", "two")
            assert done.status == 2 and "key" in done.err
    assert "is not a key" in cli("match", *programme('pseudonyms = "copy.csv"'), "--out", "x").err
    assert "among the results" in cli("match", *programme(ON), "--out", ".").err
    run("match", *programme('pseudonyms = "kept.key"\nhistory = "copy.csv"'), "--out", "two")
    assert not pairs("one") & pairs("two")


def test_stored_pseudonyms_keep_their_form(run):
    Path("k").write_text("tigermatch key 1\n" + "0" * 64)
    programme('pseudonyms = "k"')
    assert cohort().ids[2] == "anon-f061d0-744d1c1d433558b14992"


def test_forget_needs_the_key(run, cli):
    run("match", *programme(ON), "--out", "all/one")
    run("recommend", *programme(ON), "--balance", "--out", "all/lists")
    hidden, before = cohort().ids[2], snapshot("all")
    done = cli("forget", BOB, "all")
    assert done.status == 2 and "--config or --key" in done.err
    assert {path.name for path, now in snapshot("all").items() if now != before[path]} == {
        "mail.csv"
    }
    run("forget", BOB.upper(), "all", "--config", "c.toml")
    assert not files_with(hidden, "all") and not files_with(BOB, "all")
    assert tm.forget(IDS[0], "all", key="pseudonyms.key").found
    run("match", *programme(ON, without=IDS[:3]), "--repair", "all/one", "--out", "two")


def test_two_sides_whose_ids_come_to_need_their_side(run):
    def sides(mentees, history=""):
        for name, ids in (("x", ["a@x.org", "b@x.org"]), ("y", mentees)):
            pd.DataFrame({"id": ids, "Tidy": 2}).to_csv(f"{name}.csv", index=False)
        tables = "".join(f'[[side]]\nside = "{s}"\nfile = "{s}.csv"\n' for s in "xy")
        tables += '[[question]]\ncolumn = "Tidy"\nmax = 9\n'
        Path("c.toml").write_text(f'model = "pam"\n{ON}{history}\n{tables}')
        return "x.csv", "y.csv", "--config", "c.toml"

    run("match", *sides(["c@x.org", "d@x.org"]), "--out", "one")
    run("match", *sides(["c@x.org", "d@x.org", "a@x.org"], 'history = "one"'), "--out", "two")
    people = tm.read_cohort({"x": "x.csv", "y": "y.csv"}, config="c.toml")
    assert any("x:a@x.org" in pair for pair in met(people))
    theirs = people.ids[people.real_ids.str.endswith("a@x.org")]
    assert tm.forget("a@x.org", "two", config="c.toml").found
    assert len(theirs) == 2 and not any(files_with(name, "two") for name in theirs)


def test_solve_has_them_too_and_factors_say_that_they_do_not(run):
    Path("c.toml").write_text(ON)
    Path("lists.csv").write_text("id,1st,2nd\nzoe,yan,xia\nyan,xia,zoe\nxia,zoe,yan\n")
    given = "solve", "lists.csv", "--config", "c.toml", "--solver", "roommates"
    run(*given, "--out", "all/one")
    run(*given, "--audit", "all/one", "--out", "all/two")
    assert pairs("all/one") == pairs("all/two") and summary("all/one")["odd_cycles"]
    assert not any(files_with(name, "all") for name in ("zoe", "yan", "xia"))
    run("synth", "likes", "-n", 30, "--out", "made")
    said = run("factorize", "made/likes.csv", "--config", "c.toml", "--out", "fitted").err
    assert "`pseudonyms` does not apply to factors" in said
    run("recommend", "fitted", "--config", "c.toml", "--out", "lists")
    assert read("lists/recommendations.csv")["candidate"].str.startswith("anon-").all()


@pytest.mark.parametrize("lists", [{"zoe": ["kiln"], "yan": ["kiln", "loom"]}, {1: [2], 2: [1]}])
def test_solve_in_python_makes_and_reads_them(run, lists):
    hidden = tm.solve(lists, pseudonyms=True)
    assert hidden.pairs[["a", "b"]].map(lambda name: name.startswith("anon-")).all(axis=None)
    assert tm.solve(lists, repair=hidden, pseudonyms="pseudonyms.key").changes.empty
    assert tm.solve(lists=([[0]], [[0]]), pseudonyms=True).pairs["a"][0].startswith("anon-")
    with pytest.raises(tm.InputError, match="no key is given"):
        tm.solve(lists, repair=hidden)


def test_learning_finds_couples_by_their_ids_and_names_nobody(run):
    ids = [f"u{k}@x.org" for k in range(60)]
    pd.DataFrame({"a": ids[:20], "b": ids[27:47]}).to_csv("couples.csv", index=False)
    done = run("train", *programme(ON, ids), "--couples", "couples.csv", "--out", "model")
    assert "20 couples" in done.err + done.out and not files_with("@x.org", "model")
