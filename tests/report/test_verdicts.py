"""The plain sentences on a result claim only what its audit showed."""

import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.data.results import Matching
from tigermatch.report.verdicts import plain_verdict, verdict
from tigermatch.report.wording import at_least

RATHER = "would both rather be with each other."


def audited(blocking=0, checked="all pairs", solver="greedy", **details):
    pairs = pd.DataFrame({"a": ["a"], "b": ["b"], "score": [1.0]})
    return Matching(pairs, pd.DataFrame({"id": ["c"]}), 3, solver, blocking, checked, details)


def roster(people, **config):
    rows = pd.DataFrame({"id": [f"p{k}" for k in range(people)]})
    return tm.read_cohort(rows, config={"model": "equal", **config})


def test_the_technical_figures_follow_on_a_line_of_their_own():
    assert verdict(audited()).splitlines() == [
        f"1 pair. Of the 3 people, 1 has no partner. No two people {RATHER}",
        "Solver: greedy. Blocking pairs: 0 (checked: all pairs).",
    ]


@pytest.mark.parametrize(
    ("matching", "opening"),
    [
        (audited(0, "sample"), "A check of a sample found no two who would"),
        (audited(2, "sample"), "In at least 2 cases, two people who were not paired would"),
        (audited(2, "sample", blocking_pairs_estimate=40), "In about 40 cases"),
        (audited(0, "sample", blocking_pairs_estimate=0), "A check of a sample found no two"),
        (audited(1, solver="max-min"), "That can happen when the aim is to make the worst pair"),
        (audited(preferences="tiers"), "No two people would both clearly rather"),
    ],
)
def test_what_the_audit_showed(matching, opening):
    assert plain_verdict(matching)[-1].startswith(opening)


def test_given_pairs_that_are_not_allowed():
    matching = tm.solve({"a": ["b"], "b": ["a"], "c": ["a"]}, audit=[("a", "c")])
    assert plain_verdict(matching)[2:] == [
        "The given pairs break some of the rules.",
        f"In 1 case, two people who were not paired {RATHER}",
    ]


def test_trios_and_a_repair():
    matching = tm.match(roster(7, trios=True))
    assert plain_verdict(matching)[:2] == ["2 pairs and 1 trio.", "Everyone has a partner."]
    repaired = tm.match(roster(6, withdrawn=["p0"]), repair=tm.match(roster(6)))
    assert plain_verdict(repaired)[-1] == "The repair ended 1 pair and made none."


def test_groups_and_timetables():
    assert plain_verdict(tm.group(roster(9), size=4, effort=0.01)) == [
        "2 groups of 4.",
        "Of the 9 people, 1 has no group.",
        "No better arrangement exists.",
        "No two people would both gain by changing places.",
    ]
    assert plain_verdict(tm.match(roster(6, withdrawn=["p0"]), rounds=3, effort=0.01))[:4] == [
        "6 pairs over 3 rounds.",
        "Of the 6 people, 1 has no partner in any round.",
        "3 other people sit out one round each.",
        "No two people meet twice.",
    ]


def test_a_percentage_is_never_rounded_up():
    assert list(map(at_least, (57.99, 99.0, 99.29, 99.999))) == ["57%", "99%", "99.2%", "99.9%"]


def test_solve_counts_each_of_two_sides_on_its_own():
    found = tm.solve({"ana": ["kiln", "loom", "mill"], "bo": ["kiln"]})
    assert verdict(found).startswith(
        "2 pairs. On the side that chooses, all have a partner. "
        "On the side that is chosen, 1 of 3 has no partner."
    )
