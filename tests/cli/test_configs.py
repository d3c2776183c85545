"""Each starting point under configs/ runs a round, and keeps its promises."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import tigermatch as tm
from tigermatch.config import read_config

CONFIGS = ROOT / "configs"
SIZE = 60


@pytest.fixture
def answered(cli, tmp_path):
    """Run a command on invented answers to a config's form, and give those answers."""

    def run(command, name, **choices):
        for question in read_config(CONFIGS / name).question:
            answers = question.options or range(1, question.size + 1)
            for column in filter(None, (question.column, question.about, question.accept_column)):
                choices[column] = answers
            if question.importance_column:
                choices[question.importance_column] = ["A little", "Very", "Mandatory"]
        rng = np.random.default_rng(0)
        people = pd.DataFrame({name: rng.choice(some, SIZE) for name, some in choices.items()})
        people["Name"] = [f"Person {k}" for k in range(SIZE)]
        people.index = pd.Index([f"{k}@example.org" for k in range(SIZE)], name="Email")
        people.to_csv(tmp_path / "export.csv")
        done = cli(
            *command.split(),
            tmp_path / "export.csv",
            "--config",
            CONFIGS / name,
            "--out",
            tmp_path / "out",
        )
        assert done.status == 0, done.err
        return people

    return run


@pytest.fixture
def matched(answered, tmp_path):
    """Match such answers, and give the rows of each pair's two ends."""

    def run(name, **choices):
        people = answered("match", name, **choices)
        pairs = pd.read_csv(tmp_path / "out" / "matches.csv")
        assert len(pairs) >= 10
        return [people.loc[pairs[end]].reset_index() for end in "ab"]

    return run


def test_dating(matched):
    limits = {"Youngest partner": [16, 19], "Oldest partner": [22, 30]}
    a, b = matched(
        "dating.toml",
        Gender=["Woman", "Man"],
        Seeking=["Women", "Men"],
        Age=range(17, 25),
        **limits,
    )
    for one, other in ((a, b), (b, a)):
        assert ((one.Seeking == "Men") == (other.Gender == "Man")).all()
        assert other.Age.between(one["Youngest partner"], one["Oldest partner"]).all()
    assert ((a.Age < 18) == (b.Age < 18)).all()


def test_roommates(matched):
    people = {"Age": [17, 19, 20], "Gender": ["F", "F", "M", "M"], "Do you smoke?": ["Yes", "No"]}
    a, b = matched("roommates.toml", **people)
    assert (a.Gender == b.Gender).all()
    assert (a["Do you smoke?"] == b["Do you smoke?"]).all()
    assert read_config(CONFIGS / "roommates.toml").solver == "max-weight"


@pytest.mark.parametrize("drafted", [False, True])
def test_mentoring(drafted, cli, tmp_path):
    files, config = (CONFIGS / "mentees.csv", CONFIGS / "mentors.csv"), CONFIGS / "mentoring.toml"
    if drafted:
        cli("init", *files, "--for", "mentoring", "--out", config := tmp_path / "draft.toml")
    done = cli("match", *files, "--config", config, "--out", tmp_path / "out")
    assert done.status == 0, done.err
    mentees = pd.read_csv(files[0]).groupby("Email").last()
    mentors = pd.read_csv(files[1], index_col="Email Address")
    levels, taken = ["Junior", "Mid", "Senior", "Staff", "Director"], Counter()
    for pair in pd.read_csv(tmp_path / "out" / "matches.csv")[["a", "b"]].to_numpy():
        ids = sorted(pair, key=lambda id: id not in mentors.index and "Mentor:" not in id)
        one, other = (id.split(":")[-1] for id in ids)
        mentor, mentee = mentors.loc[one], mentees.loc[other]
        assert levels.index(mentor["What is your level?"]) > levels.index(mentee["Current level"])
        assert mentor["Name"] not in (mentee["Name"], mentee["Your manager"])
        assert mentor["Time zone"][:6] == mentee["Which time zone are you in?"][:6]
        wants = mentee["What do you want to learn?"].split(";")
        assert set(wants) & set(mentor["What can you help with?"].split(";"))
        taken[one] += 1
    assert taken.total() == len(mentees)
    assert (mentors["How many mentees can you take?"][list(taken)] >= list(taken.values())).all()
    if not drafted:
        assert len(taken) == len(mentors)
        assert len(pd.read_csv(tmp_path / "out" / "mail.csv")) == len(mentors) + len(mentees)


def test_teams(answered, tmp_path):
    skills, free, leads = (
        "Which skills do you have?",
        "When are you available?",
        "Would you like to lead?",
    )
    columns = {
        skills: ["Programming;Design", "Writing;Design", "Programming", "Writing"],
        free: ["Monday;Tuesday", "Tuesday;Friday", "Monday;Friday"],
        leads: ["Yes", "No"],
        "People to avoid": [""] * 9 + ["Person 7"],
        "Preferred teammate": [""],
    }
    people = answered("group --effort 0.1", "teams.toml", Gender=["Woman", "Man"], **columns)
    seats = pd.read_csv(tmp_path / "out" / "groups.csv").join(people, on="id")
    assert len(seats) == SIZE
    for _, team in seats.groupby("group"):
        assert len(team) in (4, 5)
        assert set(";".join(team[skills]).split(";")) == {"Programming", "Design", "Writing"}
        assert set.intersection(*(set(days.split(";")) for days in team[free]))
        assert "Yes" in set(team[leads])
        assert (team["Gender"] == "Woman").sum() != 1
        assert not any((team["People to avoid"] == n).drop(k).any() for k, n in team.Name.items())


def test_evening(matched, tmp_path):
    a, b = matched("evening.toml", Department=["Sales", "Legal", "Design", "Support"])
    assert (a.Department != b.Department).all()
    assert len({frozenset(pair) for pair in zip(a.Email, b.Email, strict=True)}) == 6 * SIZE // 2
    assert set(pd.read_csv(tmp_path / "out" / "matches.csv")["round"]) == {1, 2, 3, 4, 5, 6}


def test_paper(cli, tmp_path):
    assert cli("synth", "cohort", "-n", SIZE, "--out", tmp_path).status == 0
    people = pd.read_csv(tmp_path / "export.csv", dtype=str)

    def read(frame):
        return tm.read_cohort(frame, tmp_path / "questions.json", CONFIGS / "paper.toml")

    # Q45 is of a domain that the paper does not name, and Q49 is the priority question.
    cohort, other = read(people), read(people.assign(SELF_Q45="1", SELF_Q49=""))
    assert tm.score_matrix(cohort, model="pam").equals(tm.score_matrix(other, model="pam"))
    assert not tm.score_matrix(cohort).equals(tm.score_matrix(other))
    assert (
        len(tm.match(read(people.assign(IMP_Q1="250", ACC_Q1='{"acc": [1]}'))).pairs) == SIZE // 2
    )
