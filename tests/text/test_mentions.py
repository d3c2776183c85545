"""Cells that name other respondents: the look-up, the `avoid` rule and requests."""

import numpy as np
import pytest
from signups import case, pairs_of, reasons_of, signups

import tigermatch as tm
from tigermatch.data.people import Column
from tigermatch.text.mentions import Directory

NAMES = [
    "Amélie Smith",
    "Amelie Nguyen",
    "John O'Brien",
    "Kim Lee",
    "Kim Lee",
    "José Ortega y Gasset",
]
AVOID = {"rule": [{"kind": "avoid", "attribute": "not"}]}
REQUEST = {"request": [{"column": "with"}]}


def column(cells):
    return Column("form", "", cells, np.arange(len(cells)), np.arange(len(cells)) + 2)


@pytest.mark.parametrize(
    ("cell", "sure", "perhaps"),
    [
        *[(cell, {0}, set()) for cell in ("R_0", "r_0", " U0@X.org", "amelie  smith", "Smith")],
        *[(cell, {0, 2}, set()) for cell in ("Smith, Amélie; OBrien, John", "R_0 R_2")],
        ("Smith, Amelie, O\u2019Brien, John", {0, 2}, set()),
        ("Amelie Smith and John O'Brien", {0, 2}, set()),
        ("u0@x.org, u2@x.org\nKim Lee <u3@x.org>", {0, 2, 3}, {4}),
        ("['Amelie Smith', 'u2@x.org']", {0, 2}, set()),
        ("Jose Ortega y Gasset", {5}, set()),
        ("Amelie", set(), {0, 1}),
        ("Kim Lee", set(), {3, 4}),
        ("Amelie Smyth", set(), {0}),
        ("Jon Obrian", set(), {2}),
        ("Please not my ex, jonh", set(), {2}),
        ("I had a bad time with Amelie Nguyen last year (and R_2 too)", set(), {1, 2}),
        ("u2@gmail.com", set(), {2}),
        *[(cell, set(), set()) for cell in ("", "None", "n/a", "-", "Nadie", "no one.")],
    ],
)
def test_whom_a_cell_names(cell, sure, perhaps):
    keys = [column([form.format(k) for k in range(6)]) for form in ("R_{}", "u{}@x.org")]
    assert Directory(keys, [column(NAMES)]).find(cell) == (sure, sure | perhaps, 0)


def test_whoever_may_be_meant_is_avoided_and_no_note_quotes_a_cell(caplog):
    first, last = ["Ann", "Bo", "Cy", "Bo"], ["Ash", "Birch", "Cedar", "Date"]
    cells = {"not": ["bo", "", "Zebedee Quux", "none"], "First": first, "Last": last}
    cohort = signups(AVOID | {"name": ["First", "Last"]}, **cells)
    assert pairs_of(tm.match(cohort)) == {"cd"}
    assert "fits nobody who signed up, in row" in caplog.text and "Zebedee" not in caplog.text
    assert tm.explain(cohort, "a", "b").obstacles == ["the avoid rule on not"]
    assert tm.explain(cohort, "b", "a").obstacles == ["the avoid rule on not"]


def test_both_get_the_same_reason_and_no_force_or_trio_joins_them(tmp_path):
    cells = {"not": ["B@x.org", ""], "Correo electrónico": ["a@x.org", "b@x.org"]}
    assert len(set(reasons_of(tm.match(signups(AVOID, **cells))).values())) == 1
    assert pairs_of(tm.match(signups(AVOID | {"trios": True}, **{"not": ["", "", "a"]}))) == {"ab"}
    (forced := tmp_path / "forced.csv").write_text("partner_a_id,partner_b_id\na,b\n")
    with pytest.raises(tm.InputError, match="also in the avoid rule on not"):
        tm.match(signups(AVOID | {"forced": forced}, **cells))
    with pytest.raises(tm.InputError, match="a partner must not see"):
        cohort = signups(AVOID | {"mail": {"contact": "not"}}, **cells)
        tm.mails(cohort, tm.match(cohort))


def test_someone_is_avoided_under_the_name_of_a_replaced_submission():
    cells = {"not": ["Robert", "", ""], "Name": ["Ann", "Robert", "Bob"], "id": [*"abb"]}
    cohort = signups(AVOID, Timestamp=["2031-01-01", "2031-01-01", "2031-01-02"], **cells)
    assert not pairs_of(tm.match(cohort))


def test_rooms_are_of_one_gender_and_mutual_requests_are_honoured():
    wishes, rule = "Requested roommate (email)", {"kind": "same", "attribute": "Gender"}
    cohort = case("roommates-mixed", request=[{"column": wishes}], rule=[rule])
    matching = tm.match(cohort, solver="max-weight")
    assert matching.summary()["requested_pairs"] == len(matching.pairs) == 4
    assert "amelie.smith@example.orgisla.chen@example.org" in pairs_of(matching)


def test_a_request_goes_before_the_score_and_the_audit_says_so(caplog):
    cohort = signups(REQUEST, **{"with": ["c", "d", "a", "zed"]})
    assert pairs_of(tm.match(cohort)) == {"ac", "bd"}
    for words in ("expected from mutual requests", "did not return: 1", "for sure: 1"):
        assert words in caplog.text
    assert "zed" not in caplog.text
    assert tm.explain(cohort, "c", "a").requested and not tm.explain(cohort, "b", "d").requested


def test_a_request_goes_against_no_rule_history_or_kept_pair(tmp_path, caplog):
    cells = {"with": ["c", "", "a", ""], "floor": [1, 1, 2, 2]}
    (history := tmp_path / "met.csv").write_text("partner_a_id,partner_b_id\na,c\n")
    for config in {"rule": [{"kind": "same", "attribute": "floor"}]}, {"history": history}:
        assert pairs_of(tm.match(signups(REQUEST | config, **cells))) == {"ab", "cd"}
    assert "stands in the way of: 1, in rows" in caplog.text
    cohort = signups(REQUEST, **cells)
    assert pairs_of(tm.match(cohort, repair=[("a", "b")])) == {"ab", "cd"}
    assert pairs_of(tm.match(cohort, repair=[("b", "d")])) == {"ac", "bd"}


@pytest.mark.parametrize("step", [1, -1])
def test_rival_requests_go_by_score_and_three_make_a_trio(step):
    cells = {"id": [*"abcde"], "q": [1, 9, 8, 1, 5], "with": ["b, c", "a; c", "a and b", "", ""]}
    cells = {name: values[::step] for name, values in cells.items()}
    assert pairs_of(tm.match(signups(REQUEST, **cells))) == {"bc", "ad"}
    assert pairs_of(tm.match(signups(REQUEST | {"trios": True}, **cells))) == {
        "ab",
        "ac",
        "bc",
        "de",
    }
