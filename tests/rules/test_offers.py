"""The `offers` rule against its definition."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from one_rule import allowed, as_columns, by_loop, cohort_of, reasons
from signups import case

import tigermatch as tm

OFFERS = {"kind": "offers", "attribute": "offer", "wants": "want"}
SKILLS = st.sets(st.sampled_from(["Data", "Coding", "Law", "Sales"]))
ROLES = st.sampled_from(["Mentor", "Mentee", ""])


@settings(max_examples=30)
@given(
    st.lists(st.tuples(SKILLS, SKILLS, ROLES), min_size=1, max_size=8),
    st.sampled_from(["any", "all", 2, 3]),
    st.booleans(),
    st.booleans(),
)
def test_it_equals_its_definition(people, least, optional, mentees_alone):
    def content(one, other):
        offer, want, role = one
        if mentees_alone and role != "Mentee":
            return bool(role) and (optional or bool(offer))
        if not want:
            return optional or bool(offer)
        return len(want & other[0]) >= {"any": 1, "all": len(want)}.get(least, least)

    people = [({"Law"}, {"Data"}, "Mentee"), *people]
    rule = OFFERS | {"least": least, "optional": optional}
    rule |= {"side_column": "role", "side": "mentee"} if mentees_alone else {}
    cells = [(";".join(sorted(offer)), ";".join(sorted(want)), r) for offer, want, r in people]
    right = by_loop(people, lambda one, other: content(one, other) and content(other, one))
    assert allowed(rule, **as_columns(cells, "offer", "want", "role")) == right


def test_mentees_get_the_skills_that_they_want():
    rules = [
        {"kind": "sides", "attribute": "Role", "sides": ["Mentor", "Mentee"]},
        OFFERS | {"attribute": "Skills I offer", "wants": "Skills I want", "least": "all"},
    ]
    pairs = tm.match(case("mentoring-skills", rule=rules)).pairs[["a", "b"]].to_numpy()
    technical = ("raul", "diego", "yuki", "amelie.nguyen")
    assert len(pairs) == 4
    assert all(a.startswith(technical) == b.startswith(technical) for a, b in pairs)


def test_cells_as_form_tools_join_them():
    offer = ["Law, tax, Data", "data", '["Law, tax"]', "None", "N/A"]
    want = ["None", "No preference", "", "Law, tax, Data", "Law, tax"]
    found = allowed(OFFERS | {"least": "all"}, offer=offer, want=want)
    assert found == {"ab", "ac", "bc", "ad", "ae", "ce"}


def test_each_reason_says_what_to_mend():
    offer, want = ["Data;Law", "", "", "", "Art"], ["", "", "Law", "Law;Yoga", "Data;Art"]
    assert reasons(OFFERS | {"least": 2}, offer=offer, want=want) == {
        "a": "the offers rule on offer rules out everyone",
        "b": "want and offer are blank",
        "c": "want has fewer than 2 choices",
        "d": "too little of want is offered by anyone",
        "e": "the offers rule on offer rules out everyone",
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"least": "most"}, "'most' is no count"),
        ({"least": 0}, "'0' is no count"),
        ({"side": "Mentee"}, "together"),
        ({"options": ["Law"]}, "row 2, column 'want': 'Art' holds 'art', which is not among"),
    ],
)
def test_a_bad_rule_is_refused(settings, message):
    with pytest.raises(tm.InputError, match=message):
        cohort_of(OFFERS | settings, offer=["Law", ""], want=["", "Art"])
