"""Logs of likes and their tables of people: ratings, unread columns, and sides that must hold."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import tigermatch as tm
from tigermatch.config import Config
from tigermatch.io.likes.log import LogColumns, read_log
from tigermatch.io.members import checked_roster
from tigermatch.runtime.executor import Executor

CASES = ROOT / "tests" / "cases" / "faults"


@pytest.fixture
def read(tmp_path):
    def likes(text, **columns):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        ids, (a, b, liked), _ = read_log(tmp_path / "log.csv", LogColumns(**columns), None, None)
        return liked[np.lexsort((ids[b], ids[a]))].astype(int).tolist()

    return likes


def log_with(header, cells):
    return f"from;to;{header}\n" + "".join(f"a;b{k};{c}\n" for k, c in enumerate(cells.split("|")))


def shown(factors, **cohort):
    """Each (owner, candidate) of the whole lists."""
    lists = tm.recommend(tm.read_cohort(factors, **cohort), 999)
    return set(zip(lists["id"], lists["candidate"], strict=True))


def kinds(pairs):
    return {a[0] + b[0] for a, b in pairs}


@pytest.fixture
def dating():
    """Men (m) and women (w) who rate each other, and two men (x) who rate only men."""
    return pd.read_csv(CASES / "inferred-sides" / "likes.csv")


def test_signed_ratings_are_likes_and_passes(cli, tmp_path):
    log = CASES / "signed-ratings" / "log.csv"
    done = cli("factorize", log, "--one-population", "--out", tmp_path)
    assert "Likes: 7. Passes: 2." in done.err
    assert shown(tmp_path).isdisjoint({("bo", "ana"), ("ed", "di")})
    options = "--outcome", "rating", "--like-from", 5, "--one-population"
    assert "Likes: 3. Passes: 6." in cli("factorize", log, *options, "--out", tmp_path).err


@pytest.mark.parametrize(
    ("cells", "options", "liked"),
    [
        ("−2|+2|0|1,5|", {}, [0, 1, 0, 1]),
        ("1|3|4.5|5", {"like_from": 4}, [0, 0, 1, 1]),
        ("0|1|-1", {}, [0, 1, 0]),
        ("Me gusta|Gefällt mir nicht|J\u2019aime|Não|Sí", {}, [1, 0, 1, 0, 1]),
    ],
)
def test_ratings_and_words_of_other_languages(read, cells, options, liked):
    assert read(log_with("nota", cells), outcome="nota", **options) == liked


@pytest.mark.parametrize("cells", ["1|3|5", "-1|2|5", "-99|1|5", "0.2|0.9", "-3|-2"])
def test_other_ratings_need_a_line(read, cells):
    with pytest.raises(tm.InputError, match=r"'rating' holds ratings.*--like-from"):
        read(log_with("rating", cells))


@pytest.mark.parametrize(
    "text", [(CASES / "log-without-header" / "log.csv").read_text(), "ana,bo,like\nbo,cy,pass\n"]
)
def test_a_missing_header_is_called_that(read, text):
    with pytest.raises(tm.InputError, match="the header is missing") as refusal:
        read(text)
    assert "Choose from" not in str(refusal.value)


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("ocena", "4|-7|2", "may tell likes from passes"),
        ("q", "35|80|12|99", "may tell likes from passes"),
        ("kierunek", "L|P|P|L", "may tell likes from passes"),
        ("Bewertung", "gut|schlecht", "may tell likes from passes"),
        ("hidden", "x|||x", "may tell likes from passes"),
        ("isBlocked", "1|1", "may limit"),
        ("busca", "mujeres|hombres", "may limit"),
        ("estado", "activo|bloqueado", "may limit"),
        ("płeć", "m|f|m", "holds genders"),
    ],
)
def test_a_column_that_may_matter_stops_the_run_until_it_is_ignored(read, header, cells, message):
    with pytest.raises(tm.InputError, match=f"'{header}' {message}.*--ignore"):
        read(log_with(header, cells))
    assert set(read(log_with(header, cells), ignore=header)) == {1}


def test_other_columns_are_named(read, caplog):
    rows = [f"{k},a{k % 2},b{k},hi {k},{'PQ'[k % 2]},2025-01-0{1 + k % 3}\n" for k in range(14)]
    assert read("n,from,to,message,city,day\n" + "".join(rows)) == [1] * 14
    assert "reads: 'n', 'message', 'city', 'day'." in caplog.text
    assert read(log_with("liked;mutual", "1;0|0;0|1;1")) == [1, 0, 1]
    assert "reads: 'mutual'." in caplog.text
    with pytest.raises(tm.InputError, match="'stars' may tell"):
        read(log_with("liked;stars", "1;2|0;5"))
    assert read(log_with("liked;stars", "1;2|0;5"), outcome="liked") == [1, 0]


def test_all_faulty_rows_are_reported_at_once(read):
    with pytest.raises(tm.InputError) as refusal:
        read("from,to,outcome\n,b,like\na,,like\na,c,mabye\n,d,pas\n")
    for part in ("row 2, column 'from'", "row 5.", "row 3, column 'to'", "'mabye'", "'pas'"):
        assert part in str(refusal.value)


def test_nobody_is_placed_against_their_gender(dating, caplog):
    factors = tm.factorize(dating)
    assert kinds(shown(factors)) == {"mw", "wm"}
    assert "do not fit one side: 2 of 82" in caplog.text
    assert "x0" not in caplog.text
    unmatched = tm.match(tm.read_cohort(factors)).unmatched.set_index("id")["reason"]
    assert unmatched["x0"] == unmatched["x1"] == "their side is unknown"


def test_spellings_a_third_gender_and_the_receivers_gender(dating):
    spelt = dating["gender"].map({"man": "Hombre", "woman": "F"}).where(dating.index % 2 == 0)
    log = dating.assign(gender=spelt.fillna(dating["gender"]))
    log.loc[log["from"] == "x0", "gender"] = "non-binary"
    assert kinds(shown(tm.factorize(log))) == {"mw", "wm"}
    by_men = dating[dating["gender"] == "man"]
    assert kinds(shown(tm.factorize(by_men))) == {"mw", "wm"}
    silent = pd.DataFrame({"from": "m0", "to": ["x2"], "outcome": "like", "gender": "man"})
    log = pd.concat([dating, silent])
    log["to_gender"] = np.where(log["to"].str[0] == "w", "woman", "man")
    assert kinds(shown(tm.factorize(log))) == {"mw", "wm"}


def test_the_genders_of_the_table_of_people_count_too(dating):
    people = dating.drop_duplicates("from").rename(columns={"from": "id", "gender": "Sexo"})
    people, log = people[["id", "Sexo"]], dating.drop(columns="gender")
    assert kinds(shown(tm.factorize(log, people))) == {"mw", "wm"}
    assert kinds(shown(tm.factorize(log), people=people)) == {"mw", "wm"}
    sided = people[people["id"].str[0] != "x"].rename(columns={"Sexo": "side"})
    assert kinds(shown(tm.factorize(dating, sided))) == {"mw", "wm"}
    people["seeking"] = np.where(people["id"].str[0] == "m", "mujeres", "hombres")
    config = {"rule": [{"kind": "seeks", "attribute": "Sexo", "wants": "seeking"}]}
    factors = tm.factorize(log, people, config)
    assert kinds(shown(factors, people=people, config=config)) == {"mw", "wm", "xx"}
    assert kinds(shown(factors)) == {"mw", "wm"}


def test_with_no_gender_whoever_likes_their_own_side_is_left_out(dating, caplog):
    more = [("x0", "x1", "like"), ("x1", "w3", "like"), ("x1", "w4", "like"), ("w3", "x1", "pass")]
    log = pd.concat([dating.iloc[:, :3], pd.DataFrame(more, columns=dating.columns[:3])])
    log.loc[len(dating)] = "x0", "w5", "like"
    pairs = shown(tm.factorize(log))
    assert kinds(pairs) == {"mw", "wm"}
    assert len({owner for owner, _ in pairs}) == 80
    assert "give the log a gender column" in caplog.text


def mixed_log(sought):
    """Twelve of each kind, who like six of those whom `sought` gives them."""
    random, rows = np.random.default_rng(0), []
    for kind, k in product(sought, range(12)):
        others = [f"{other}{j}" for other in sought[kind] for j in range(12)]
        gender = "woman" if kind in "wl" else "man"
        rows += [(f"{kind}{k}", to, gender) for to in random.choice(others, 6, replace=False)]
    return pd.DataFrame(rows, columns=["from", "to", "gender"])


def test_a_log_with_no_two_sides_follows_whom_each_seeks():
    log = mixed_log({"m": "w", "w": "mb", "g": "gb", "l": "l", "b": "wgb"})
    found = kinds(shown(tm.factorize(log)))
    assert {"mw", "gg", "ll", "bw"} <= found <= {"mw", "wm", "gg", "ll", "bw", "wb"}
    friends = mixed_log({"m": "mw", "w": "mw"})
    assert kinds(shown(tm.factorize(friends))) == {"mm", "mw", "wm", "ww"}


def test_sides_that_are_not_genders_are_asked_about(dating):
    log = dating.assign(gender=dating["from"].str[1:].astype(int).mod(2).map({0: "m", 1: "f"}))
    with pytest.raises(tm.InputError, match='not genders, give --side ""'):
        tm.factorize(log)
    assert tm.factorize(log, side="").sides.side.all()


def test_a_new_day_joins_the_earlier_decisions(dating, cli, tmp_path):
    first, fitted = dating[::2], tmp_path / "first.npz"
    tm.factorize(first).save(fitted)
    changed = first[first["outcome"] == "like"][:3].assign(outcome="pass")
    pd.concat([dating[1::2], changed]).to_csv(tmp_path / "day.csv", index=False)
    done = cli("factorize", tmp_path / "day.csv", "--own", fitted, "--out", tmp_path / "second")
    assert "adds 328, and replaces 3" in done.err
    pairs = shown(tmp_path / "second")
    assert kinds(pairs) == {"mw", "wm"}
    assert pairs.isdisjoint(zip(dating["from"], dating["to"], strict=True))
    assert pairs.isdisjoint(zip(changed["to"], changed["from"], strict=True))
    only_passes = tm.factorize(changed, own=fitted).decisions
    assert only_passes.liked.sum() == (first["outcome"] == "like").sum() - 3


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("max_matches", [1, 2, 3], "may limit"),
        ("Kapazität", [1, 2, 3], "may limit"),
        ("Status", ["ok", "banned", "ok"], "may limit"),
        ("interested_in", ["men", "men", "women"], "may limit"),
        ("szuka", ["men", "men", "women"], "holds genders"),
        ("edad", [16, 30, 22], "holds the ages of both minors and adults"),
        ("dob", ["1990-01-13", "2024-02-14", "1985-03-15"], "holds the births of both"),
        ("is_minor", [False, True, False], "may limit"),
        ("opted_out", [0, 1, 0], "may limit"),
        ("ex", ["b", "", "a; b"], "names other people"),
        ("decision", ["like", "pass", "like"], "may hold likes and passes"),
    ],
)
def test_a_table_of_people_may_hide_no_limit(header, cells, message, caplog):
    own = tm.own_factors(np.full((3, 1), 0.5), np.full((3, 1), 0.5), list("abc"))
    people = pd.DataFrame({"id": list("abc"), "city": list("PQP"), "handle": list("abc")})
    with pytest.raises(tm.InputError, match=f"'{header}', which {message}"):
        tm.read_cohort(own, people=people.assign(**{header: cells}))
    assert len(shown(own, people=people.assign(**{header: cells}), config={"ignore": header})) == 6
    assert f"reads: 'city', 'handle', '{header}'." in caplog.text


def test_the_people_who_go_with_rank_lists_may_hide_no_limit(tmp_path):
    (lists := tmp_path / "lists.csv").write_text("id,ranking\na,x;y;z\nb,y;x;z\nc,z;y;x\n")
    people = pd.DataFrame({"id": list("abc"), "status": ["ok", "banned", "ok"]})
    with pytest.raises(tm.InputError, match="'status', which may limit"):
        tm.read_cohort(lists, people=people, model="kendall")
    assert len(tm.read_cohort(lists, None, {"ignore": "status"}, people=people)) == 3


def test_the_config_sets_aside_a_column_of_the_log(dating):
    log = dating.assign(max_matches=3)
    with pytest.raises(tm.InputError, match="'max_matches' may limit"):
        tm.factorize(log)
    assert len(tm.factorize(log, config={"ignore": ["max_matches"]}).decisions.liked) == len(log)


def test_the_decisions_of_someone_who_did_not_consent_are_not_stored(dating):
    ids = sorted(set(dating["from"]))
    people = pd.DataFrame({"id": ids, "agreed": ["no"] + ["yes"] * (len(ids) - 1)})
    factors = tm.factorize(dating, people, {"consent": [{"column": "agreed"}]})
    assert set(factors.ids[factors.decisions.sender]) == set(ids[1:])


def test_a_letter_with_an_accent_is_one_letter_however_it_is_encoded():
    log = pd.DataFrame({"from": ["Zo\u00eb", "Al", "Bo"], "to": ["Al", "Zoe\u0308", "Al"]})
    assert len(read_log(log, LogColumns(), None, None).ids) == 3


def test_a_row_of_sums_is_no_person():
    rows = {"id": ["a", "b", "Total"], "taste_1": [1, 1, 2], "appeal_1": [1, 1, 2]}
    questions = [{"column": "taste_1", "max": 5}]
    for config in ({"model": "factors"}, {"question": questions}):
        with pytest.raises(tm.InputError, match="'Total' looks like a row of sums"):
            tm.read_cohort(pd.DataFrame(rows), config=config)


def test_a_capacity_that_no_setting_names_is_refused(tmp_path):
    (path := tmp_path / "people.csv").write_text("id,capacity\na,2\nb,1\n")
    with pytest.raises(tm.InputError, match="'capacity', which may limit"):
        checked_roster(Config(people=path), Executor())
    people = checked_roster(Config(people=path, capacity="capacity"), Executor())[1]
    assert people.attributes["capacity"].cells == ["2", "1"]
