"""Whatever names a person follows them across their submissions."""

import pytest
from signups import CASES, pairs_of, reasons_of, signups

import tigermatch as tm
from tigermatch.io.pairs import read_couples

DAYS = [f"2031-01-0{k}" for k in range(1, 6)]


def again(**config):
    """b submits again as e."""
    emails = ["a@x.org", "b@x.org", "c@x.org", "d@x.org", " B@x .org"]
    return signups({"email": "mail", **config}, mail=emails, Timestamp=DAYS, q=[1, 1, 4, 4, 1])


def test_an_exclusion_follows_the_person():
    folder = CASES / "resubmission-exclusion"
    cohort = tm.read_cohort(folder / "e.csv", config=folder / "t.toml")
    assert "R_1R_5" not in pairs_of(tm.match(cohort))
    assert tm.explain(cohort, "R_1", "R_2").obstacles == ["the exclusion file"]


def test_every_file_and_setting_follows_the_person(tmp_path):
    (met := tmp_path / "met.csv").write_text("partner_a_id,partner_b_id\na,b\n")
    (forced := tmp_path / "forced.csv").write_text("partner_a_id,partner_b_id\nb,c\n")
    (sat_out := tmp_path / "out.csv").write_text("id\nb\n")
    assert pairs_of(tm.match(again())) == {"ae", "cd"}
    assert "ae" not in pairs_of(tm.match(again(history=met)))
    assert pairs_of(tm.match(again(forced=forced))) == {"ad", "ce"}
    assert reasons_of(tm.match(again(withdrawn=["b"])))["e"] == "withdrew"
    assert again(sat_out=sat_out).plan.sat_out.tolist() == [False, False, False, True]
    assert pairs_of(tm.match(again(), audit=[("b", "d")])) == {"de"}
    assert read_couples([("a", "b")], again().people, None).tolist() == [[0, 3]]
    repaired = tm.match(again(), repair=[("b", "c"), ("a", "d")])
    assert pairs_of(repaired) == {"ad", "ce"} and repaired.changes.empty


def test_nobody_stays_matched_with_themselves():
    assert pairs_of(tm.match(again(capacity=2), repair=[("b", "e")])).isdisjoint({"ee"})
    with pytest.raises(tm.InputError, match="paired with themselves"):
        tm.match(again(), audit=[("b", "e")])


@pytest.mark.parametrize("title", ["Zeitstempel", "Horodateur", "Hora de finalización"])
def test_rows_that_share_an_id_or_any_address_are_one_person(title):
    cells = {"id": [*"aabcd"], title: DAYS}
    cells["Email"] = ["anonymous", "k@x.org", "anonymous", "anonymous", "anonymous"]
    cells["Email2"] = ["old@x.org", "", "K@x.org", "", "OLD@x.org"]
    cohort = signups({"email": ["Email", "Email2"]}, **cells)
    assert cohort.ids.tolist() == ["c", "d"] and cohort.people.former == {"a": 1, "b": 1}


def test_without_a_time_two_submissions_are_an_error():
    with pytest.raises(tm.InputError, match=r"'A@x\.org' is a duplicate of row .*`timestamp`"):
        signups({"email": "mail"}, mail=["a@x.org", "A@x.org"])


@pytest.mark.parametrize("again", ["b@x.org.", "B@x.org;", "Bo <b@x.org>", "mailto:b@x.org"])
def test_what_stands_around_an_address_makes_no_second_person(again):
    columns = {"mail": ["a@x.org", "b@x.org", again], "Timestamp": [1, 2, 3]}
    assert list(signups({"email": "mail"}, **columns).ids) == ["a", "c"]


def test_an_exclusion_finds_people_by_address_and_takes_no_name_for_an_outsider(tmp_path):
    columns = {"mail": [f"{k}@x.org" for k in "abcd"], "Name": ["Al F", "Bo G", "Cy H", "Di J"]}
    config = {"email": "mail", "exclude": tmp_path / "x.csv"}
    config["exclude"].write_text("a,b\nA@x.org,b@x.org\nc,gone@x.org\n")
    assert pairs_of(tm.match(signups(config, **columns))) == {"cd"}
    for cell, fault in {"bo g": "is a name", "b;c": "is not an id"}.items():
        config["exclude"].write_text(f"a,b\na,{cell}\n")
        with pytest.raises(tm.InputError, match=f"'{cell}' {fault}"):
            signups(config, **columns)


def test_one_full_name_under_two_ids_is_not_paired_with_itself():
    assert pairs_of(tm.match(signups(Name=["Al Fox", "al fox", "Cy", "Cy"]))) == {"cd"}
