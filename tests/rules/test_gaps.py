"""Own gaps, directed gaps and time zones, against their definitions."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from one_rule import allowed, as_columns, by_loop, cohort_of, reasons
from signups import CASES, pairs_of

import tigermatch as tm
from tigermatch.text.zones import utc_offset

GAPS = st.none() | st.integers(0, 5)
OWN_GAP = {"kind": "within", "attribute": "x", "gap_column": "gap"}
AHEAD = {"kind": "ahead", "attribute": "x", "side_column": "role", "side": "Mentor"}
ZONES = {"kind": "timezone", "attribute": "x"}
LEVELS = ["Junior", "Mid", "Senior", "Staff", "Director"]


def within_all(apart, *gaps):
    return all(apart <= gap for gap in gaps if gap is not None)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.none() | st.integers(18, 26), GAPS), min_size=2, max_size=8), GAPS)
def test_own_gaps_hold_both_ways(people, gap):
    def passes(one, other):
        ages, gaps = zip(one, other, strict=True)
        return None not in ages and within_all(abs(ages[0] - ages[1]), gap, *gaps)

    found = allowed(OWN_GAP | {"gap": gap}, **as_columns(people, "x", "gap"))
    assert found == by_loop(people, passes)


def test_nobody_gets_a_partner_beyond_the_age_gap_that_they_gave():
    rules = [
        {"kind": "seeks", "attribute": "Gender", "wants": "Seeking"},
        {"kind": "within", "attribute": "Age", "gap_column": "Preferred age (+ or - years)"},
    ]
    config = {"model": "pam", "question": [{"column": "How tidy are you?", "max": 5}]}
    cohort = tm.read_cohort(CASES / "own-age-gap" / "form.csv", config=config | {"rule": rules})
    assert pairs_of(tm.match(cohort)) == {"anadi", "bocy"}


@pytest.mark.parametrize(
    "cell", ["±3", "+/- 3 years", "+-3", "Up to 3", "3 or less", "bis zu 3 Jahre", "≤ 3,5", "+3"]
)
def test_a_gap_as_people_type_it(cell):
    gaps = [cell, "Any age", "No limit", "Same age"]
    assert allowed(OWN_GAP, x=[20, 23, 24, 24], gap=gaps) == {"ab", "bc", "cd"}


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.none() | st.integers(0, 4), st.sampled_from(["mentor", "Mentee", ""])),
        min_size=1,
        max_size=9,
    ),
    st.sampled_from([(2, None), (None, 1), (1, 3), (-1, 0), (0, None)]),
    st.booleans(),
)
def test_a_directed_gap_equals_its_definition(people, limits, labelled):
    def leads(one, other):
        if (one[1], other[1]) != ("mentor", "Mentee") or None in (one[0], other[0]):
            return False
        return (least is None or one[0] - other[0] >= least) and within_all(one[0] - other[0], most)

    people, (least, most) = [(3, "mentor"), *people], limits
    rule = AHEAD | {"least": least, "most": most, "levels": LEVELS * labelled}
    cells = [(LEVELS[x].upper() if labelled and x is not None else x, role) for x, role in people]
    right = by_loop(people, lambda one, other: leads(one, other) or leads(other, one))
    assert allowed(rule, **as_columns(cells, "x", "role")) == right


def test_a_third_side_is_noted(caplog):
    cohort_of(AHEAD | {"least": 1}, x=[3, 2, 1, 1], role=["Mentor", "Mentor.", *["Mentee"] * 2])
    assert "unless a `sides` rule leaves them out. Check row 2." in caplog.text


def test_each_side_may_give_its_level_in_its_own_column():
    rule = AHEAD | {"attribute": ["x", "y"], "least": 5}
    role = ["Mentor", "Mentee", "Mentee", "Mentor", "Mentee", ""]
    columns = {"role": role, "x": [9, "", 1, "", 1, 9], "y": ["", 4, 5, 30, "", 1]}
    assert allowed(rule, **columns) == {"ab"}
    assert reasons(rule, **columns) == {
        "c": "the ahead rule on x rules out everyone",
        "d": "x is blank",
        "e": "y is blank",
        "f": "role is blank",
    }


@settings(max_examples=20)
@given(st.lists(st.tuples(st.none() | st.integers(-48, 56), GAPS), min_size=2, max_size=9), GAPS)
def test_time_zones_equal_their_definition(people, gap):
    def passes(one, other):
        quarters, gaps = zip(one, other, strict=True)
        if None in quarters:
            return False
        apart = min(abs(quarters[0] - quarters[1] + 96 * days) for days in (-1, 0, 1))
        return within_all(apart / 4, gap, *gaps)

    def written(quarters):
        return f"UTC{'+-'[quarters < 0]}{abs(quarters) // 4:02}:{abs(quarters) % 4 * 15:02}"

    cells = [("" if quarters is None else written(quarters), own) for quarters, own in people]
    found = allowed(ZONES | {"gap": gap, "gap_column": "gap"}, **as_columns(cells, "x", "gap"))
    assert found == by_loop(people, passes)


def test_time_zones_wrap_around():
    zones, gaps = ["UTC+12", "UTC-11", "UTC+14", "UTC-10"], ["1 hour", "±1h", "Same", "Any"]
    assert allowed(ZONES | {"gap_column": "gap"}, x=zones, gap=gaps) == {"ab", "bd", "cd"}


@pytest.mark.parametrize(
    ("hours", "cells"),
    [
        (2, "+2|2|2.0|'+2|+0200|UTC +2|gmt+02:00|Europe/Athens|EEST|Etc/GMT-2|+2 GMT"),
        (-5, "UTC-05:00|UTC\u22125|EST|EDT|new york|Eastern Time (US & Canada)|EST (UTC-5)"),
        (5.5, "GMT+5:30|+5.5|+5,5|UTC+5.30|+530|India Standard Time|India (IST)|IST (India)"),
        (-8, "(GMT-08:00) Pacific Time|America/Los_Angeles|Pacific Daylight Time|PT"),
        (-3.5, "-3.5|GMT-3:30|America/St_Johns"),
        (0, "UTC|GMT|0|UTC±00:00|Europe/Dublin|London|(GMT) Dublin, Edinburgh, Lisbon, London"),
        (1, "Europe/Berlin|europe/berlin|Zürich|MEZ|(UTC+01:00) Amsterdam, Berlin"),
        (10, "Australia/Sydney|AEDT"),
    ],
)
def test_time_zones_as_people_type_them(hours, cells):
    assert {cell: utc_offset(cell) for cell in cells.split("|")} == dict.fromkeys(
        cells.split("|"), hours
    )


def test_a_named_zone_has_its_summer_time_only_on_a_day_that_is_given():
    rule, zones = ZONES | {"gap": 0}, ["Europe/Berlin", "+1", "+2"]
    assert allowed(rule, x=zones) == {"ab"}
    assert allowed(rule | {"as_of": date(2027, 7, 1)}, x=zones) == {"ac"}


def test_means_settles_an_abbreviation_and_a_write_in_keeps_its_person_out():
    rule = ZONES | {"gap": 0, "means": {"ist": "Europe/Dublin"}, "write_ins": True}
    found = reasons(rule, x=["IST", "GMT", "CST", "", "+9"])
    assert found == {
        "c": "x is not a time zone",
        "d": "x is blank",
        "e": "the timezone rule on x rules out everyone",
    }


@pytest.mark.parametrize(
    ("rule", "cell", "message"),
    [
        (ZONES | {"gap": 1}, "IST", "row 2, column 'x': 'IST' could be Asia/Kolkata or Europe/D"),
        (ZONES | {"gap": 1}, "London, Tokyo", "could be Europe/London or Asia/Tokyo"),
        (ZONES | {"gap": 1}, "London, Ontario", "is not a time zone"),
        (ZONES | {"gap": 1}, "UTC+15", "offset of no time zone"),
        (ZONES | {"gap": 1}, "UTC+1 or UTC+8", "several offsets"),
        (ZONES | {"gap": 1, "means": {"a": "Mars"}}, "1", "in `means`, 'Mars' is not a time zone"),
        (ZONES, "1", "give a `gap`"),
        (OWN_GAP | {"gap_column": "x"}, "-2", "'-2' is below 0"),
        (AHEAD, "1", "give `least` or `most`"),
        (AHEAD | {"least": 2, "most": 1}, "1", "Swap them"),
        (AHEAD | {"least": 1, "side": "Coach"}, "1", "nobody is on the side 'Coach'"),
        (AHEAD | {"least": 1, "levels": ["1", "2"]}, "Guru", "'Guru' is not among '1', '2'"),
        (AHEAD | {"least": 1, "levels": ["a", "A"]}, "a", "one label twice"),
    ],
)
def test_a_bad_rule_or_cell_is_refused(rule, cell, message):
    with pytest.raises(tm.InputError, match=message):
        cohort_of(rule, x=["1", cell], role=["Mentor", "Mentee"])


@pytest.mark.parametrize("cell", ["5+", "5+ years", "More than 5", "5 years or more"])
def test_an_open_ended_gap_counts_as_its_number(cell):
    rule = {"kind": "within", "attribute": "age", "gap_column": "gap"}
    assert allowed(rule, age=[30, 35, 36], gap=[cell, "", ""]) == {"ab", "bc"}


@pytest.mark.parametrize("cell", ["US Eastern", "Eastern (US)", "US Eastern Time"])
def test_a_zone_may_name_the_united_states(cell):
    rule = {"kind": "timezone", "attribute": "zone", "gap": 0}
    assert allowed(rule, zone=[cell, "UTC-5", "UTC-6"]) == {"ab"}
