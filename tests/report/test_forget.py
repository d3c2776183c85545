"""`forget` leaves no byte of a person, and changes nothing for anyone else."""

import codecs
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import privacy
import pytest
from conftest import ROOT
from privacy import CANDIDATES, IDS, QUICK, files_with, pairs, programme, read, snapshot, summary

import tigermatch as tm
from tigermatch.report import recommendations
from tigermatch.report.forgetting import tables
from tigermatch.runtime.folder import Scratch

BOB, TRACES = IDS[2], (IDS[2], "Surname2", "44207946092")
run = privacy.run


def traces(folder, texts=TRACES):
    return set().union(*(files_with(text, folder) for text in texts))


def lines_without(path, *texts):
    return [n for n in Path(path).read_text("utf-8").splitlines() if not any(t in n for t in texts)]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_no_byte_remains_in_the_results_of_any_command(run, ending, monkeypatch):
    monkeypatch.setattr(recommendations, "_MOST_IN_ONE_FILE", 2)
    monkeypatch.setattr(recommendations, "_ENTRIES_A_TASK", 12)
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 1000)
    given = *programme(mail=CANDIDATES), "--format", ending
    run("match", *given, "--out", "all/pairs")
    run("check", *given, "--out", "all/pairs")
    run("match", *given, "--rounds", 3, *QUICK, "--out", "all/evening")
    run("group", *given, "--size", 3, "--rounds", 2, *QUICK, "--out", "all/deep/groups")
    run("recommend", *given, "-k", 4, "--balance", "--out", "all/lists")
    run("tensors", *programme(), "--out", "all/dense")
    run("tensors", *programme(), "--pairs", f"all/evening/matches.{ending}", "--out", "all/listed")
    programme(f'withdrawn = ["{BOB}"]', mail=CANDIDATES)
    run("match", *given, "--audit", "all/pairs", "--accept-broken", "--out", "all/broken")
    run("match", *given, "--repair", "all/pairs", "--out", "all/repaired")
    run("group", *given, "--repair", "all/deep/groups", *QUICK, "--out", "all/regrouped")
    dense, lists = dict(np.load("all/dense/tensors.npz")), f"all/lists/recommendations.{ending}"
    before = read(lists)
    assert len(traces("all")) >= 11 and Path(lists).is_dir() == (ending == "parquet")

    erasure = tm.forget(BOB, "all")
    assert erasure.found and traces("all") == set()
    assert len(erasure.not_reached) == 4  # only what lies elsewhere
    others = before[(before["id"] != BOB) & (before["candidate"] != BOB)]
    assert read(lists).to_numpy().tolist() == others.to_numpy().tolist()
    kept = dense["ids"] != BOB
    for name, array in np.load("all/dense/tensors.npz").items():
        if array.ndim > 2:
            np.testing.assert_array_equal(array, dense[name][kept][:, kept])
    once = snapshot("all")
    assert "found in no result" in run("forget", BOB, "all").out and snapshot("all") == once


def test_the_partner_keeps_their_mail_and_their_history_and_is_freed(run):
    run("match", *programme(), "--out", "one")
    before, mails = pairs("one"), lines_without("one/mail.csv", BOB)
    (partner,) = next(pair for pair in before if BOB in pair) - {BOB}
    Path("one/mail.csv").chmod(0o640)
    assert "From one: mail.csv, matches.csv." in run("forget", BOB, "one").out

    assert lines_without("one/mail.csv", "forgotten") == mails
    assert Path("one/mail.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert Path("one/mail.csv").stat().st_mode & 0o777 == 0o640
    row = read("one/mail.csv").set_index("recipient").loc[partner]
    assert {row["partner"], row["partner_Name"], row["partner_Phone"]} == {"forgotten"}
    assert row["recipient_Phone"].startswith("\t+44") and row["status"] == "matched"

    programme('history = "one"', without=[BOB])
    cohort = tm.read_cohort("people.csv", config="c.toml")
    assert cohort.ids[cohort.plan.sat_out].tolist() == read("one/unmatched.csv")["id"].tolist()
    kept = {pair for pair in before if BOB not in pair}
    assert set(map(frozenset, np.array(cohort.ids)[cohort.plan.history[0]])) == kept

    run("match", *programme(without=[BOB]), "--repair", "one", "--out", "two")
    assert kept < pairs("two") and any(partner in pair for pair in pairs("two"))
    assert "one of them withdrew" in read("two/changes.csv")["reason"].tolist()
    run("match", *programme(without=[BOB]), "--audit", "one", "--out", "audited")
    assert pairs("audited") == kept and not traces("two")


@pytest.mark.parametrize("command", [("match",), ("group", "--size", 3, *QUICK)])
def test_trio_and_group_mates_have_still_met(run, command):
    run(*command, *programme("trios = true"), "--out", "one")

    def met():
        cohort = tm.read_cohort("people.csv", config="c.toml")
        return set(map(frozenset, np.array(cohort.ids)[cohort.plan.history[0]]))

    programme('history = "one"')
    before = met()
    gone = next(name for name in IDS if sum(name in pair for pair in before) == 2)
    tm.forget(gone, "one")
    programme('history = "one"', without=[gone])
    assert met() == {pair for pair in before if gone not in pair}
    for option in ("--repair", "--audit"):
        run(*command, *programme("trios = true", without=[gone]), option, "one", "--out", "two")


def test_their_entry_alone_goes_from_lists_and_schedules(run):
    names = ["=Lee, Ann", "Lee", "Lee; Bob, Jr", "Lee", "", "Eli; E", "Lee", "Gus", "Hal"]
    phones = [f"0{k}; 1{k}" for k in range(9)]
    given = "--size", 3, "--rounds", 2, *QUICK
    run("group", *programme(mail=CANDIDATES, Name=names, Phone=phones), *given, "--out", "one")
    tm.forget(BOB, "one")
    names[2] = phones[2] = "forgotten"
    run("group", *programme(mail=CANDIDATES, Name=names, Phone=phones), *given, "--out", "expected")
    expected = read("expected/mail.csv").query("recipient != @BOB")
    for role in ("partner", "candidate"):
        assert expected[role].str.contains(BOB).any()
        expected[role] = expected[role].str.replace(BOB, "forgotten")
    assert read("one/mail.csv").to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize("gone", ["ann", "7", "=1+1", "bo", "a; b"])
def test_an_id_that_is_like_another_harms_nobody_else(run, gone):
    ids = ["ann", "joann", "7", "17", "007", "=1+1", "bo", "BO", "a; b"]
    run("match", *programme(ids=ids), "--rounds", 8, *QUICK, "--out", "one")
    before = read("one/matches.csv")
    for _ in range(2):
        said = run("forget", gone, "one").out
    assert ("much like theirs: 'BO'" in said) == (gone == "bo")
    after = read("one/matches.csv").replace("^forgotten-.*", "-", regex=True)
    written = "'" * gone.startswith("=") + gone
    assert after[["a", "b"]].equals(before[["a", "b"]].replace(written, "-"))
    assert after.drop(columns=["a", "b"]).equals(before.drop(columns=["a", "b"]))
    mails, schedules = read("one/mail.csv"), read("one/schedules.csv")
    assert len(mails) == schedules["id"].nunique() == 8
    assert not files_with(f"Surname{ids.index(gone)}", "one")
    assert not schedules["with"].isin([written]).any()
    assert mails["partner_Name"].str.count("forgotten").max() == 1


def test_an_address_is_found_in_any_case_and_a_name_is_not_taken_for_an_id(run):
    run("match", *programme(), "--out", "one")
    erasure = tm.forget("Name2 Surname2", "one")
    assert not erasure.found and "mail.csv has the text" in erasure.not_reached[0]
    assert tm.forget(" Bob@X.org", "one/mail.csv").files == (Path("one/mail.csv"),)
    assert traces("one") == {"matches.csv"}


def test_it_names_the_files_that_are_not_results_and_leaves_them(run):
    run("match", *programme(), "--out", ".")
    Path("notes.txt").write_text("Call joann@x.org.")
    export = Path("people.csv").read_bytes()
    said = run("forget", IDS[0], ".").out
    assert "people.csv names them" in said and "no results: 'c.toml', 'notes.txt'" in said
    assert all(word in said for word in ("export", "withdrawn", "sent", "backups", "trained"))
    assert Path("people.csv").read_bytes() == export


def test_a_run_in_progress_or_a_wrong_path_stops_it_before_any_change(run, cli):
    for folder in ("all/one", "all/two"):
        run("match", *programme(), "--out", folder)
    before = snapshot("all")
    with Scratch(Path("all/two")).held():
        done = cli("forget", BOB, "all")
    assert done.status == 2 and "A run is using all/two" in done.err
    assert cli("forget", BOB, "all", "nowhere").status == cli("forget", " ", "all").status == 2
    assert snapshot("all") == before


def test_a_damaged_file_is_an_error_that_stops_no_other(run, cli):
    run("match", *programme(), "--out", "one")
    Path("one/mail.csv").write_bytes(Path("one/mail.csv").read_bytes() + b"\xe9,\n")
    done = cli("forget", BOB, "one")
    assert done.status == 2 and "mail.csv: it is damaged" in done.err
    assert traces("one") == {"mail.csv"}


def test_unfinished_work_goes_but_not_for_a_misspelt_id(run):
    run("match", *programme(), "--out", "one")
    work = {"blocks of match/x/1": "", "writing/mail.csv": BOB, "parcels/ids": BOB}
    work |= {"slurm/job-1.log": f"error: it's '{BOB}'", "slurm/cell-1.toml": f'withdrawn=["{BOB}"]'}
    work |= {"status.json": f'{{"error": "\'{BOB}\' is unknown"}}', "../.mail.csv.saving1": BOB}
    for name, text in work.items():
        (path := Path("one/.tigermatch", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    shutil.copytree("one", "two")
    assert "unfinished work" in tm.forget("bbo@x.org", "two").not_reached[0]
    assert Path("two/.tigermatch/blocks of match").exists()
    tm.forget(BOB, "one")
    assert not traces("one") and not Path("one/.tigermatch/blocks of match").exists()


def test_solve_and_a_grid_of_it(run):
    Path("lists.csv").write_text("id,1st,2nd\nzoe,yan,xia\nyan,xia,zoe\nxia,zoe,yan\n")
    run("solve", "lists.csv", "--solver", "roommates", "--out", "all/one")
    Path("lists.csv").write_text("id,1st\nzoe,yan\nyan,zoe\n")
    run("grid", "--vary", "proposers=zoe,yan", "--", "solve", "lists.csv", "--out", "all/grid")
    assert "zoe" in summary("all/one")["odd_cycles"][0]
    tm.forget("zoe", "all")
    assert not files_with("zoe", "all") and {"yan", "xia"} < {*summary("all/one")["odd_cycles"][0]}


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_what_earlier_releases_stored(run, release):
    shutil.copytree(ROOT / "tests" / "cases" / "stored" / release, "old")
    lists = tm.recommend(tm.read_cohort("old/fitted"), k=100).drop(columns="rank")
    run("ranks", "query", "old/index", "--all", "-r", 1, "--out", "old/near")
    near = read("old/near/neighbours.csv")
    shown = summary("old/today")["exposure"]["after"]["most_shown"]
    for name in ("y10", "p16", shown):
        tm.forget(name, "old")
    for folder in ("fitted", "today", "week1", "index", "near", "learned"):
        assert not traces(f"old/{folder}", ["y10", "p16"])
    assert summary("old/today")["exposure"]["after"]["most_shown"].startswith("forgotten")

    others = lists[~lists[["id", "candidate"]].isin(["y10", shown]).any(axis=1)]
    now = tm.recommend(tm.read_cohort("old/fitted"), k=100).drop(columns="rank")
    pd.testing.assert_frame_equal(now, others.reset_index(drop=True), atol=1e-6)
    run("recommend", "old/fitted", "--equilibrium", "old/today", "--out", "next")
    run("ranks", "query", "old/index", "--all", "-r", 1, "--out", "near")
    others = near[(near != "p16").all(axis=1)].reset_index(drop=True)
    assert read("near/neighbours.csv").equals(others) and len(others) < len(near)
    assert read("old/near/neighbours.csv").equals(others)


def test_a_removed_list_and_a_fingerprint_of_the_id_alone_are_erased_too(run):
    shutil.copytree(ROOT / "tests" / "cases" / "stored" / "0.2.0", "old")
    run("ranks", "update", "old/index", "--remove", "p16")
    assert files_with("p16", "old/index")
    assert tm.forget("p16", "old/index/index.npz").found and not files_with("p16", "old/index")
    ids = read("old/export.csv")["participantId"]
    assert any(tm.forget(name, "old/learned").found for name in ids)
    run(
        "match",
        "old/export.csv",
        "--config",
        "old/round.toml",
        "--model",
        "old/learned",
        "--out",
        "m",
    )


def test_nothing_in_a_repair_by_solve_depends_on_the_id(run):
    settings = []
    for name in ("zoe", "xia"):
        Path("lists.csv").write_text(f"Student,1st,2nd\n{name},kiln,\nann,kiln,loom\n")
        run("solve", "lists.csv", "--out", f"{name}/one")
        again = "--withdrawn", name, "--repair", f"{name}/one"
        run("solve", "lists.csv", *again, "--out", f"{name}/two")
        assert "changes.csv" in files_with(name, name)
        assert tm.forget(name, name).found
        assert not files_with(f"{name},", name) and not files_with(f'"{name}"', name)
        settings.append(privacy.summary(f"{name}/two")["settings"]["withdrawn_hash"])
    assert settings[0] == settings[1]
