"""The `avoid` rule on a column of managers, many of whom did not sign up."""

import pytest
from one_rule import allowed, reasons
from signups import pairs_of, signups

import tigermatch as tm

MANAGER = {"kind": "avoid", "attribute": "manager", "outsiders": True}
NAMES = ["Ann Lee", "Ann Ito", "Bo Lee", "Cy Park"]
EMAILS = ["alee@x.org", "ann.ito@x.org", "bo@x.org", "cy@x.org"]


def kept_from_d(cell, rule=MANAGER):
    config = {"email": "Email"}
    pairs = allowed(rule, config, Name=NAMES, Email=EMAILS, manager=["", "", "", cell])
    return "".join(other for other in "abc" if other + "d" not in pairs)


@pytest.mark.parametrize(
    "cell",
    [
        "a",
        "ALee@x.org",
        "Ann Lee",
        "Lee, Ann",
        "Ann Lee <alee@x.org>",
        "Ann Marie Lee",
        "Anne Lee",
        "Dr. Ann Lee (Finance)",
        "ann.lee@old.org",
        "A. Lee",
    ],
)
def test_a_manager_is_found_by_id_address_or_name(cell):
    assert "a" in kept_from_d(cell)
    assert kept_from_d(cell) == "a" or cell == "A. Lee"


@pytest.mark.parametrize("cell", ["Ann Okafor", "Dan Lee", "dan.lee@x.org", "lee@x.org", "z9", "-"])
def test_a_manager_who_did_not_sign_up_rules_out_nobody(cell):
    assert kept_from_d(cell) == ""


def test_part_of_a_name_rules_out_all_whom_it_fits():
    assert kept_from_d("Ann") == "ab"
    assert kept_from_d("Ann Okafor", MANAGER | {"outsiders": False}) == "ab"


def test_it_holds_across_sides_whoever_gave_the_name():
    sides = {"kind": "sides", "attribute": "role", "sides": ["Mentor", "Mentee"]}
    columns = {"role": ["Mentor", "Mentee"] * 2, "manager": ["", "a", "d", "someone else"]}
    assert pairs_of(tm.match(signups({"rule": [sides, MANAGER]}, **columns))) == {"ad", "bc"}


def test_the_reason_names_the_rule_for_both():
    reason = "the avoid rule on manager rules out every candidate"
    assert reasons(MANAGER, manager=["", "a"]) == {"a": reason, "b": reason}


@pytest.mark.parametrize(("cell", "noted"), [("Bo Lee", False), ("Eve Ng", True)])
def test_outsiders_get_a_note_only_if_the_rule_finds_nobody_at_all(cell, noted, caplog):
    allowed(MANAGER, Name=NAMES, manager=["Dan Okafor", "", "", cell])
    assert ("who signed up" in caplog.text) == noted
