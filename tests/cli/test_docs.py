"""The manual's examples run as they are written, each page in a folder of the files it names."""

import re
import shlex
import shutil
import textwrap
from pathlib import Path

import forms
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import tigermatch as tm

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^ *```(sh|python)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")
LISTS = "id,first,second\na,x,y\nb,y,x\nx,b,a\ny,a,b\n"


def a_form(cli):
    forms.save(Path("responses.csv"), forms.google(forms.invented()))
    return {}


def a_cohort(cli):
    cli("synth", "cohort", "-n", 500, "--couples", 0.12, "--out", ".")
    Path("summary.json").unlink()
    pd.read_csv("export.csv", dtype=str).to_parquet("export.parquet")
    config = Path("tigermatch.toml")
    config.write_text(config.read_text() + "[train]\npopulation = 8\ngenerations = 3\n")
    shutil.copy("export.csv", "responses.csv")
    shutil.copy(config, "round.toml")
    shutil.copytree(ROOT / "cluster", "cluster")
    shutil.copytree(ROOT / "configs", "configs")
    Path("lists.csv").write_text(LISTS)
    Path("mine.csv").write_text("a,b\na,x\n")
    return {"cohort": tm.read_cohort("export.csv", config=config)}


def a_market(cli):
    cli("synth", "likes", "-n", 60, "--out", ".")
    for folder in ("fitted", "refitted"):
        cli("factorize", "likes.csv", "--out", folder)
    Path("online.csv").write_text("id\nx7\n")
    cohort, rng = tm.read_cohort("fitted"), np.random.default_rng(0)
    taste, appeal = rng.random((2, len(cohort), 3)) / 3
    names = {"cohort": cohort, "p": rng.random((4, 3)), "q": rng.random((3, 4)), "ids": cohort.ids}
    names |= {"taste": taste, "appeal": appeal, "labels": cohort.ids.str[0]}
    names |= {"taste_x": taste[:60], "taste_y": taste[60:]}
    return names | {"appeal_x": appeal[:60], "appeal_y": appeal[60:]}


def a_class(cli):
    """Few people, since the search for groups is slow beside a matching."""
    people = pd.DataFrame({"id": [f"p{k}" for k in range(9)], "Tidy": np.arange(9) % 5 + 1})
    people.to_csv("responses.csv", index=False)
    Path("tigermatch.toml").write_text('model = "pam"\n[[question]]\ncolumn = "Tidy"\nmax = 5\n')
    return {"cohort": tm.read_cohort("responses.csv", config="tigermatch.toml")}


def a_round(cli):
    names = a_class(cli)
    cli("match", "responses.csv", "--config", "tigermatch.toml", "--out", "week1")
    Path("mine.csv").write_text("a,b\np0,p1\n")
    return names


def rankings(cli):
    Path("changes.csv").write_text("id,ranking\np3,i2 > i1\n")
    return {"orders": np.random.default_rng(0).random((50, 8)).argsort()}


FILES = {"README": a_form, "rounds": a_form, "init": a_form, "likes": a_market, "balance": a_market}
FILES |= {"ranks": rankings, "groups": a_class, "mails": a_round}


def run_line(cli, line):
    words = shlex.split(line, comments=True)
    if words[:1] == ["cp"]:
        shutil.copy(*words[1:])
    if words[:1] != ["tigermatch"] or "--scheduler" in words or words[1] in ("status", "ui"):
        return  # those need a cluster or a browser, and have tests of their own
    result = cli(words[1], *["--dry-run"] * (words[1] == "submit"), *words[2:])
    assert result.status == 0, f"{line}\n{result.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    examples = EXAMPLE.findall(page.read_text("utf-8"))
    monkeypatch.chdir(tmp_path)
    names = {"tm": tm, **FILES.get(page.stem, a_cohort)(cli)} if examples else {}
    for language, text in examples:
        if language == "python":
            exec(textwrap.dedent(text), names)
        for line in text.replace("\\\n", "").splitlines() if language == "sh" else ():
            run_line(cli, line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for file, anchor in LINK.findall(page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
