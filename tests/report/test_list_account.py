"""What someone who reviews the input of `solve`, or edits its result, is told."""

import shutil

import numpy as np
import pytest
from conftest import ROOT

from tigermatch.errors import InputError
from tigermatch.io.markets.column_uses import column_uses, contact_candidates
from tigermatch.io.markets.config import read_solve_config
from tigermatch.io.markets.plans import read_solve_input
from tigermatch.report.own_lists import ListAccount, labels


@pytest.fixture
def settings(tmp_path):
    """The example's tables with no option, after some `files` are written."""
    shutil.copytree(ROOT / "configs" / "projects", tmp_path, dirs_exist_ok=True)

    def made(files=None, **options):
        for name, text in (files or {}).items():
            (tmp_path / f"{name}.csv").write_text(text)
            options[name] = tmp_path / f"{name}.csv"
        tables = {"input": tmp_path / "choices.csv", "people": tmp_path / "projects.csv"}
        return read_solve_config(None, tables | options)

    return made


def account_of(settings):
    given = read_solve_input(settings)
    return ListAccount(given), given.market.listings.names.find


def uses_of(settings):
    return [(one.column.name, one.use, one.undecided) for one in column_uses(settings)]


def test_every_column_has_its_use(settings):
    assert uses_of(settings(id="Email Address", ignore=["Third choice"])) == [
        ("Timestamp", "tells the responses apart", False),
        ("Email Address", "names people", False),
        ("Full name", "a name, title or address", False),
        ("First choice", "a choice", False),
        ("Second choice", "a choice", False),
        ("Third choice", "left out", False),
        ("Project", "names people", False),
        ("Title", "a name, title or address", False),
        ("Max students", "the most people that it takes", False),
        ("Min students", "the fewest people that it needs", False),
        ("Supervisor", "its group, such as a supervisor", False),
        ("Supervisor capacity", "the most people that its whole group takes", False),
        ("Email Address", "a name, title or address", False),
    ]
    shown = ["Email Address", "Full name", "Title", "Supervisor"]
    assert contact_candidates(settings()) == shown


@pytest.mark.parametrize(
    ("lists", "people", "asked"),
    [
        ("id,choice 1,avoid,hobby\na,P1,b,go\nb,P2,a,tea\n", "id,size\nP1,2\nP2,3\n", "avoid size"),
        ("student,project,rank,status\na,P1,1,no\nb,P2,1,ok\n", "id\nP1\nP2\n", "status"),
        ("id,P1,P2,P9\na,1,2,3\nb,2,1,3\n", "id\nP1\nP2\n", "P9"),
        ("id,choice 1\na,P1\n", "Project,Supervisor,Max projects\nP1,V,1\nP2,V,1\n", "Max"),
    ],
)
def test_the_undecided_columns_are_those_that_the_reader_asks_about(settings, lists, people, asked):
    files = {"input": lists, "people": people}
    undecided = [name for name, _, undecided in uses_of(settings(files)) if undecided]
    assert [name.split()[0] for name in undecided] == asked.split()
    with pytest.raises(InputError, match="--ignore"):
        read_solve_input(settings(files))
    assert read_solve_input(settings(files, ignore=undecided))


def test_columns_of_a_refused_input(settings):
    typo = uses_of(settings({"input": "id,choice 1,hobby\na,P1,go\nb,Px,tea\n"}, side="gone"))
    assert [use for _, use, _ in typo[:3]] == ["names people", "a choice", "not used"]
    assert uses_of(settings({"input": "x,y\nfoo,bar\n"}))[0] == ("x", "not used", False)


def test_labels_ranks_and_words(settings):
    assert labels(read_solve_input(settings(id="Email Address")))[7:9] == [
        "Ana Reyes",
        "Kiln temperatures",
    ]
    account, at = account_of(settings())
    ana, dyes, looms = at("Ana Reyes"), at("P3"), at("P2")
    ranks = account.ranks([ana, ana, dyes, ana], [dyes, looms, ana, dyes])
    np.testing.assert_array_equal(ranks, [2, np.nan, 0, 2])
    assert np.isnan(account.scores(ana, dyes)).all()
    assert account.in_words(dyes, ana) == ["This is Ana Reyes's 2nd choice."]
    assert account.obstacles(ana, dyes) == []
    assert account.obstacles(looms, ana) == ["Looms, old and new is not on Ana Reyes's list."]
    assert account.obstacles(looms, dyes) == ["They are on the same side."]
    assert account.best_for(ana, 2).tolist() == [at("P1"), dyes]
    assert account.best_for(at("P4"), 5).tolist() == [at("Fay Moreau"), at("Cy Adeyemi")]
    assert account.overloads([0, 1, 2, 3], [at("P1")] * 3 + [looms]) == [
        "Kiln temperatures has 3, but a capacity of 2.",
        "The group 'Voss' has 4, but a capacity of 3.",
        "Paper from nettles has 0, but a minimum of 1.",
    ]


def test_the_round_stands_in_the_way(settings, tmp_path):
    (tmp_path / "met.csv").write_text("a,b\nana@example.org,P3\n")
    files = {"exclude": "a,b\nAna Reyes,Clay filters\n"}
    account, at = account_of(settings(files, withdrawn=["P1"], history=[tmp_path / "met.csv"]))
    ana = at("Ana Reyes")
    assert [account.obstacles(ana, at(project)) for project in ("P1", "P3", "P6")] == [
        ["Kiln temperatures withdrew."],
        ["They met in an earlier round."],
        ["The pair is excluded."],
    ]
    assert not len(account.best_for(ana, 3))
    assert account.without_candidates()["reason"].tolist() == [
        "they have met every candidate in an earlier round",
        "withdrew",
    ]


def test_less_distance_ranks_better(settings):
    files = {"input": "a,b,km\nann,x,5\nann,y,2\nbo,y,9\n"}
    account, at = account_of(settings(files, people=None))
    assert account.scores(at("ann"), [at("x"), at("y")]).tolist() == [5, 2]
    assert account.best_for(at("ann"), 1).tolist() == [at("y")]
    assert account.in_words(at("bo"), at("y")) == [
        "This is bo's 1st choice, with a score of 9.",
        "This is y's 2nd choice, with a score of 9.",
    ]
    assert account.obstacles(at("bo"), at("x")) == ["The pair has no score."]
