"""Minimums, even loads and group limits in a round."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from signups import pairs_of, reasons_of, signups

import tigermatch as tm

SIDES = [{"kind": "sides", "attribute": "role", "sides": ["Mentor", "Mentee"]}]
# All four mentees are nearest to the mentor a, and furthest from c.
PEOPLE = {"role": ["Mentor"] * 3 + ["mentee"] * 4, "q": [2, 5, 9, 1, 2, 2, 3]}


def programme(columns=None, **config):
    usual = {"rule": SIDES, "capacity": {"Mentor": 4}}
    return signups(usual | config, **PEOPLE | (columns or {}))


def loads(matching):
    counts = Counter(matching.pairs["a"])
    return [counts[mentor] for mentor in "abc"]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"solver": "max-weight"}, [4, 0, 0]),
        ({"solver": "place-everyone"}, [2, 1, 1]),
        ({"minimum": {"mentor": 1}}, [2, 1, 1]),
        ({"even_loads": True}, [2, 1, 1]),
        ({"minimum": "least"}, [2, 0, 2]),
        ({"minimum": "least", "withdrawn": ["c"]}, [4, 0, 0]),
        ({"minimum": {"Mentor": 1}, "capacity": {"Mentor": "most"}}, [3, 1, 0]),
        ({"group_limit": {"column": "site", "capacity": {"Mentor": 3}}}, [3, 0, 1]),
        ({"group_limit": {"column": "site", "capacity": "shared"}}, [2, 0, 2]),
        (
            {"group_limit": {"column": "site", "capacity": "shared"}, "solver": "student-project"},
            [2, 0, 2],
        ),
    ],
)
def test_the_settings_shape_the_loads(config, expected):
    columns = {"least": ["", 0, 2, *[""] * 4], "most": [4, 4, 0, *["no"] * 4]}
    columns |= {"site": ["N", "n", "S", *"NNSS"], "shared": [2, *[""] * 6]}
    found = tm.match(programme(columns, **config))
    assert loads(found) == expected
    assert found.solver != "student-project" or found.stable


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"minimum": {"Mentor": 2}},
            "'a', 'b', 'c' add up to 6, but at most 4.*'d', 'e', 'f', 'g'",
        ),
        ({"minimum": "least"}, "minimum of 'c' is 5, but their capacity is 4"),
        ({"minimum": {"Mentors": 1}}, "no side 'Mentors'. Did you mean 'mentor'"),
        ({"minimum": 1, "solver": "da"}, "no room for minimums"),
        ({"minimum": -1}, "out of range"),
        ({"group_limit": {"column": "site", "capacity": 3}}, "both sides in one group"),
        ({"group_limit": {"column": "site", "capacity": {"Mentor": "least"}}}, "both 0 and 1"),
        (
            {
                "group_limit": {"column": "site", "capacity": {"Mentor": 1}},
                "minimum": {"Mentor": 1},
            },
            "'a', 'b' add up to 2.*group limit of 'N'. Lower these minimums by 1",
        ),
        (
            {"group_limit": {"column": "site", "capacity": {"Mentor": 1}}, "solver": "greedy"},
            "student-project",
        ),
    ],
)
def test_limits_that_cannot_hold_are_named(config, message):
    columns = {"least": [0, 1, 5, *[""] * 4], "site": [*"NNSNNSS"]}
    with pytest.raises(tm.InputError, match=message):
        tm.match(programme(columns, **config))


def test_pairs_made_beforehand_count_towards_the_limits(tmp_path):
    pd.DataFrame({"a": ["c", "c"], "b": ["d", "e"]}).to_csv(
        forced := tmp_path / "f.csv", index=False
    )
    assert loads(tm.match(programme(forced=forced, even_loads=True))) == [1, 1, 2]
    limit = {"column": "site", "capacity": {"Mentor": 3}}
    cohort = programme({"site": [*"NSNSSSS"]}, forced=forced, group_limit=limit)
    assert loads(tm.match(cohort)) == [1, 1, 2]
    everyone_to_a = [("a", mentee) for mentee in "defg"]
    cohort = programme({"site": [*"NSSSSSS"]}, group_limit=limit)
    assert loads(tm.match(cohort, repair=everyone_to_a)) == [3, 1, 0]
    assert tm.match(cohort, audit=everyone_to_a).details["groups_over_limit"] == 1


def test_a_repair_keeps_its_pairs_and_counts_who_is_short(caplog):
    earlier = [("a", "d"), ("a", "e"), ("b", "f"), ("c", "g")]
    found = tm.match(programme(minimum={"Mentor": 1}, withdrawn=["g"]), repair=earlier)
    assert (pairs_of(found), found.details["below_minimum"]) == ({"ad", "ae", "bf"}, 1)
    assert "fewer partners than their minimum: 1" in caplog.text


def test_a_trio_or_a_repeat_can_meet_a_minimum(tmp_path):
    assert len(tm.match(signups({"minimum": 1, "trios": True}, q=[1, 2, 3])).pairs) == 3
    for name, pair in (("old.csv", "a,b"), ("new.csv", "a,x")):
        (tmp_path / name).write_text(f"partner_a_id,partner_b_id\n{pair}\n")
    config = {
        "minimum": 1,
        "repeat_after": 1,
        "history": [tmp_path / "old.csv", tmp_path / "new.csv"],
    }
    assert pairs_of(tm.match(signups(config, q=[1, 2]))) == {"ab"}


@pytest.mark.parametrize("solver", ["rank-maximal", "student-project"])
@pytest.mark.parametrize("seed", range(4))
def test_groups_lie_on_one_side_across_markets_and_withdrawals(solver, seed):
    rules = [*SIDES, {"kind": "same", "attribute": "town"}]
    limit = {"column": "site", "capacity": {"Mentor": 3}}
    columns = {"town": [*"XYXXXYY"], "site": ["N"] * 7}
    cohort = programme(columns, rule=rules, group_limit=limit, withdrawn=["c"], seed=seed)
    assert len(tm.match(cohort, solver=solver).pairs) == 3


def test_a_minimum_outweighs_two_other_pairs_in_one_population():
    pairs = pd.DataFrame({"a": ["ana", "cy", "di"], "b": ["bo", "x", "y"], "score": 1.0})
    limits = {"groups": {"G": ["ana", "bo", "cy", "di"]}, "group_capacities": {"G": 2}}
    found = tm.solve(pairs, minimums={"ana": 1}, solver="place-everyone", **limits)
    assert pairs_of(found) == {"anabo"}


@pytest.mark.parametrize("capacity", [1, 2])
def test_a_code_for_never_costs_one_population_no_precision(capacity):
    upper, totals = np.triu(np.random.default_rng(5).random((30, 30)), 1), []
    for code in (np.nan, 1e14):
        upper[0, 1] = code
        capacities = dict.fromkeys(range(30), capacity)
        totals.append(
            tm.solve(scores=upper + upper.T, minimize=True, capacities=capacities).total_weight
        )
    assert totals[0] == pytest.approx(totals[1])


def test_scores_with_none_above_zero_are_never_misread_in_silence(caplog):
    pairs = pd.DataFrame({"a": ["ana", "cy"], "b": ["bo", "di"], "score": [-1, -100]})
    assert len(tm.solve(pairs).pairs) == 2 and "negated costs" in caplog.text
    with pytest.raises(tm.InputError, match="place-everyone"):
        tm.solve(pairs.assign(score=[0, -100]))


def test_a_full_group_is_a_reason():
    limit = {"column": "site", "capacity": {"Mentor": 1}}
    found = tm.match(programme({"site": [*"NNNNNNN"]}, group_limit=limit))
    assert reasons_of(found)["c"] == "their group has reached its limit"


@pytest.mark.parametrize("solver", ["max-min", "rank-maximal", "place-everyone"])
def test_every_solver_runs_on_a_cohort(solver):
    found = tm.match(programme({"q": [2, 5, 9, 2, 2, 5, 9]}), solver=solver)
    assert (pairs_of(found), found.details["status"]) == ({"ad", "ae", "bf", "cg"}, "optimal")


def test_placing_everyone_gives_up_any_number_of_better_pairs():
    """A path whose every second pair is good: the most pairs take none of those."""
    scores = [(k, k + 1, 100 if k % 2 else 1) for k in range(39)]
    table = pd.DataFrame([*scores, (0, 2, 0.5)], columns=["a", "b", "score"])  # no two sides
    assert len(tm.solve(table).pairs) == 19
    found = tm.solve(table, solver="place-everyone")
    assert (len(found.pairs), found.total_weight, found.details["status"]) == (20, 20, "optimal")
