"""`forced` keeps three or more together, in groups and as a trio."""

from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest
from brute_force import as_set

import tigermatch as tm

APART = '[[rule]]\nkind = "different"\nattribute = "Team"\n'
TRIANGLE, CHAIN = "a,b\np0,p3\np3,p4\np0,p4\n", "a,b\np0,p3\np3,p4\n"
TABLE = "group,id\nOak,p0\nOak,p3\nOak,p4\nElm,p1\n"
TRIO = {"p0", "p3", "p4"}


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """Nine people in three teams, whose members may not meet. p0 and p3 are of one team."""
    monkeypatch.chdir(tmp_path)
    people = {"id": [f"p{k}" for k in range(9)], "Tidy": [1, 2, 3, 4, 5, 1, 2, 4, 5]}
    pd.DataFrame(people | {"Team": list("xyz") * 3}).to_csv("people.csv", index=False)

    def read(forced, top="", rules=APART):
        Path("forced.csv").write_text(forced)
        question = '[[question]]\ncolumn = "Tidy"\nmax = 5\n'
        Path("c.toml").write_text(f'forced = "forced.csv"\n{top}\n{question}{rules}')
        return tm.read_cohort("people.csv", config="c.toml")

    return read


def members(grouping):
    return [set(ids) for _, ids in grouping.groups.groupby("group")["id"]]


@pytest.mark.parametrize("forced", [TRIANGLE, CHAIN, "a,b\np0,p4\np3,p4\n", TABLE])
def test_a_set_stays_together_whatever_the_rules(cohort, forced):
    found = tm.group(people := cohort(forced), size=3, effort=0.01)
    assert TRIO in members(found)
    assert tm.group(people, size=3, audit=found).broken.empty
    matching = tm.match(people := cohort(forced, "trios = true"))
    assert {pair for pair in as_set(matching) if TRIO & {*pair}} == {*combinations(sorted(TRIO), 2)}
    assert tm.match(people, audit=matching).broken.empty


def test_the_rest_of_a_set_stays_when_one_withdraws(cohort):
    found = tm.group(cohort(CHAIN, 'withdrawn = ["p3"]', rules=""), size=2, effort=0.01)
    assert {"p0", "p4"} in members(found)


def test_every_group_of_a_result_can_be_locked(cohort):
    groups = [{"p0", "p4", "p8"}, {"p1", "p2", "p3"}, {"p5", "p6", "p7"}]
    rows = "".join(f"{a},{b}\n" for ids in groups for a, b in combinations(ids, 2))
    found = tm.group(cohort("a,b\n" + rows), size=(3, 4), effort=0.01)
    assert sorted(members(found), key=min) == groups


def test_a_set_that_fits_nowhere(cohort, cli):
    with pytest.raises(tm.InputError, match=r"3 people .*'p0', 'p3', 'p4'.* largest group has 2"):
        tm.group(cohort(TABLE), size=2)
    with pytest.raises(tm.InputError, match="a trio has three"):
        tm.match(cohort(CHAIN + "p4,p5\n", "trios = true"))
    with pytest.raises(tm.InputError, match="a capacity of 1"):
        tm.match(cohort(CHAIN))
    assert cli("check", "people.csv", "--config", "c.toml", "--size", 3, "--out", "o").status == 0
    assert cli("explain", "people.csv", "p0", "p4", "--config", "c.toml").status == 0


def test_a_chain_may_not_join_two_who_are_excluded(cohort):
    Path("never.csv").write_text("a,b\np0,p4\n")
    with pytest.raises(tm.InputError, match="'p0', 'p4' is also in the exclusion file"):
        tm.group(cohort(CHAIN, 'exclude = "never.csv"'), size=3)
