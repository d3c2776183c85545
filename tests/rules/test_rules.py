"""Each kind of rule against its definition, pair by pair."""

import itertools

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from one_rule import allowed, cohort_of, reasons
from signups import CASES, case, pairs_of, signups

import tigermatch as tm
from tigermatch.data.ids import Names
from tigermatch.io.pairs import read_pairs
from tigermatch.text.numbers import number

SEEKS = {"kind": "seeks", "attribute": "gender", "wants": "seeking"}


@pytest.mark.parametrize(
    "wish", ['["Women", "Non-binary"]', "Women;Non-binary people", "women, nonbinary", "Everyone"]
)
def test_a_non_binary_person_meets_whoever_lists_them(wish):
    gender, seeking = ["Non-binary", "Man", "Man", "Woman"], ["Men", wish, "Women", "A man"]
    assert allowed(SEEKS, gender=gender, seeking=seeking) == {"ab", "bd", "cd"}


def test_several_genders_and_phrases_are_sets():
    gender = ["Woman;Non-binary", "Male", "Female", "Agender"]
    seeking = ["Men and women", "Non-binary", "Both", "Anyone"]
    assert allowed(SEEKS, gender=gender, seeking=seeking) == {"ab", "ac"}


def test_a_wish_for_ones_own_gender_and_a_narrower_word():
    gender = ["Woman", "Female", "Man", "Trans man", "Man"]
    seeking = ["Same gender", "No preference", "Same gender", "Men", "Trans men;Women"]
    assert allowed(SEEKS, gender=gender, seeking=seeking) == {"ab", "be", "cd", "de"}


def test_a_sought_value_may_hold_a_comma():
    towns = ["Portland, OR", "Portland, ME", "Portland, OR"]
    wishes = ["Portland, ME", "Portland, OR, Portland, ME", "Portland, OR"]
    assert allowed(SEEKS, gender=towns, seeking=wishes) == {"ab"}


def test_a_blank_gender_or_seeking_matches_nobody_and_says_so():
    found = reasons(SEEKS, gender=["", "man", "woman"], seeking=["everyone", "", "everyone"])
    assert found["a"] == "gender is blank"
    assert found["b"] == "seeking is blank"
    assert "seeks rule on gender" in found["c"]


def test_same_and_different_pass_over_case_and_blanks():
    halls = ["North", " north", "South", "", "", "Unsure", "unsure"]
    rule = {"attribute": "hall", "skip": ["Unsure"]}
    assert allowed({"kind": "same", **rule}, hall=halls) == {"ab"}
    assert allowed({"kind": "different", **rule}, hall=halls) == {"ac", "bc"}


def test_sides_meet_only_each_other():
    rule = {"kind": "sides", "attribute": "role", "sides": ["Mentor", "Mentee"]}
    roles = ["mentor", "Mentee", "Mentee", "Observer", ""]
    assert allowed(rule, role=roles) == {"ab", "ac"}
    found = reasons(rule, role=roles)
    assert (found["d"], found["e"]) == ("role names neither side", "role is blank")
    with pytest.raises(tm.InputError, match=r"nobody is on the side 'Mentee'.*'Student'"):
        allowed(rule, role=["Mentor", "Student"])


def test_minors_meet_only_minors_and_an_unknown_age_nobody():
    ages = ["16", "Under 18", "18", "25-34", "65+", "16-20", ""]
    rule = {"kind": "minors", "attribute": "age"}
    assert allowed(rule, age=ages) == {"ab", "cd", "ce", "de"}
    assert reasons(rule, age=ages)["f"] == "age does not tell minor from adult"
    with pytest.raises(tm.InputError, match=r"row 2, column 'age': '2011' is not an age"):
        allowed(rule, age=["30", "2011"])


AGES = st.one_of(st.none(), st.integers(18, 26))


@settings(max_examples=40)
@given(st.lists(st.tuples(AGES, AGES, AGES), min_size=2, max_size=8), st.none() | st.integers(0, 4))
def test_within_equals_its_definition(people, gap):
    def accepts(one, other):
        (own, least, most), theirs = one, other[0]
        if own is None or theirs is None:
            return False
        return (least or 0) <= theirs <= (most or 99) and (gap is None or abs(own - theirs) <= gap)

    rule = {"kind": "within", "attribute": "age", "min_column": "lo", "max_column": "hi"}
    columns = dict(zip(("age", "lo", "hi"), zip(*people, strict=True), strict=True))
    pairs = itertools.combinations(zip("abcdefgh", people, strict=False), 2)
    right = {a + b for (a, one), (b, other) in pairs if accepts(one, other) and accepts(other, one)}
    assert allowed(rule | {"gap": gap}, **columns) == right


def test_a_gap_includes_its_end():
    rule = {"kind": "within", "attribute": "height", "gap": 0.1}
    assert allowed(rule, height=["1,8", "1.7", "1.59"]) == {"ab"}


def test_overlap_keeps_a_slot_with_a_comma_whole():
    slots = ["Mon, 9am;Tue, 5pm", "Mon, 5pm;Tue, 9am", "Tue, 5pm", ""]
    assert allowed({"kind": "overlap", "attribute": "free"}, free=slots) == {"ac"}


def test_overlap_counts_over_the_rows_of_a_grid():
    rule = {"kind": "overlap", "attribute": ["mon", "tue"], "options": ["am", "pm"]}
    grid = {"mon": ["am, pm", "am", "", "pm"], "tue": ["am", "am", "pm", ""]}
    assert allowed(rule, **grid) == {"ab", "ad"}
    assert allowed(rule | {"least": 2}, **grid) == {"ab"}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"kind": "smae", "attribute": "x"}, "unknown kind 'smae'. Did you mean 'same'"),
        ({"attribute": "x"}, "no `kind`"),
        ({"kind": "within", "attribute": "x"}, "give a `gap`"),
        ({"kind": "within", "attribute": "x", "gap": 1}, "row 2, column 'x': 'ten' is not a num"),
        ({"kind": "same", "attribute": "y"}, "no column 'y'"),
        ({"kind": "same"}, "attribute is missing"),
        ({"kind": "sides", "attribute": "x", "sides": ["a", "A"]}, "two different answers"),
        ({"kind": "overlap", "attribute": "x", "options": ["1"]}, "holds 'ten', which is not"),
    ],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(tm.InputError, match=message):
        cohort_of(rule, x=["1", "ten"])


def test_numbers_as_people_type_them():
    cells = ["1,75", "1.7500", "$1,200", "1 200", "1.200,5", "1,200.5", "1,200,000", "21 years"]
    assert list(map(number, cells)) == [1.75, 1.75, 1200, 1200, 1200.5, 1200.5, 1200000, 21]
    with pytest.raises(ValueError, match="thousands or a decimal"):
        number("1,200")


def test_the_header_of_a_file_of_pairs_is_not_two_people(tmp_path):
    (tmp_path / "pairs.csv").write_text("a,b\nB,C\n")
    assert read_pairs(tmp_path / "pairs.csv", Names(pd.Index([*"ABC"])), None).tolist() == [[1, 2]]


SMOKING = {"kind": "dealbreaker", "attribute": "smokes", "when": "minds"}


def test_whoever_minds_smoking_never_gets_the_smoker():
    rule = {**SMOKING, "attribute": "Do you smoke?", "when": "Is smoking a deal-breaker?"}
    cohort = case("dealbreaker-scored", rule=[rule])
    assert "amelie.smith@example.orgraul.dubois@example.org" not in pairs_of(tm.match(cohort))


@pytest.mark.parametrize(
    ("on", "minding", "easy"),
    [
        ("yes", ["Yes", "Sí", "It depends", "No smokers!", "No, unless indoors"], "No, it's fine"),
        ("no", ["No", "Nein", "Hmm", "Yes, but not indoors"], "Yes"),
    ],
)
def test_a_dealbreaker_holds_unless_it_is_clearly_waived(on, minding, easy):
    for cell in minding:
        columns = {"smokes": ["No", "Yes", "N", ""], "minds": [cell, easy, "", "Prefer not to say"]}
        assert allowed(SMOKING | {"on": on}, **columns) == {"ac", "bc", "bd", "cd"}


def test_a_dealbreaker_may_list_what_it_refuses():
    smokes, minds = ["", "Never", "Socially", "Vapes, Daily"], ["Yes", "No", "No", "No"]
    rule = SMOKING | {"refuses": ["daily"]}
    assert allowed(rule, smokes=smokes, minds=minds) == {"ab", "ac", "bc", "bd", "cd"}
    assert reasons(SMOKING, smokes=smokes, minds=minds)["a"] == "smokes is blank"


def test_a_withheld_answer_is_blank_and_a_gender_is_one_in_any_words():
    same = {"kind": "same", "attribute": "x"}
    genders = ["Woman", "female", "F", "Mujer", "Man", *["Prefer not to say"] * 2, "NA", "NA"]
    assert allowed(same, x=genders) == {"ab", "ac", "ad", "bc", "bd", "cd"}
    assert allowed(same, x=["M", "W", "F", "F"]) == {"cd"}  # days of the week
    assert allowed(same, x=["NA", "NA", "EU", "N/A", "N/A"]) == {"ab"}
    slots = ["Mon;Not applicable", "Tue;Not applicable", "Mon", "Keine Angabe"]
    assert allowed({"kind": "overlap", "attribute": "x"}, x=slots) == {"ac"}


@pytest.mark.parametrize(
    "cell",
    [
        "17.5",
        "17,5",
        "17.50 years",
        "17 años y medio",
        "17 and a half",
        "17 1/2",
        "17½",
        "almost 18",
    ],
)
def test_an_age_short_of_18_never_passes_as_adult(cell):
    rule = {"kind": "minors", "attribute": "age", "write_ins": True}
    assert allowed(rule, age=[cell, "18", "30"]) == {"bc"}


def test_a_write_in_keeps_its_person_out_and_is_not_quoted():
    minors = {"kind": "minors", "attribute": "age", "write_ins": True}
    within = minors | {"kind": "within", "max_column": "most"}
    ages, most = ["ask me on 555-0134", "20", "21", "22", "23"], ["", "None", "Egal", "old", "0"]
    assert allowed(within, age=ages, most=most) == {"bc"}
    assert reasons(within, age=ages, most=most)["d"] == "most is not a number"
    assert reasons(minors, age=ages)["a"] == "age does not tell minor from adult"


def test_a_dot_may_group_thousands():
    folder = CASES / "thousands-dot"
    cohort = tm.read_cohort(folder / "e.csv", config=folder / "t.toml")
    assert pairs_of(tm.match(cohort)) == {"midrich"}


def test_one_run_reports_the_faults_of_every_column():
    rules = [
        {"kind": "minors", "attribute": "age"},
        {"kind": "within", "attribute": "height", "max_column": "most"},
    ]
    cells = {"q": [1, 77], "age": ["old", "young"], "height": ["tall", 1], "most": [2, "giant"]}
    with pytest.raises(tm.InputError) as raised:
        signups({"rule": rules}, **cells)
    assert all(f"'{cell}'" in str(raised.value) for cell in (77, "old", "young", "tall", "giant"))


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["16 lat", "19 lat", "17 lat", "31 lat"], {"write_ins": True}),
        (["2011年3月5日", "1999年12月1日", "20100105", "15.03.68"], {"as_of": "2027-01-01"}),
    ],
)
def test_ages_and_births_as_other_languages_write_them(cells, settings):
    rule = {"kind": "minors", "attribute": "age", **settings}
    assert pairs_of(tm.match(signups({"rule": [rule]}, age=cells))) == {"ac", "bd"}
