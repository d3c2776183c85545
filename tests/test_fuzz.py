"""Damaged files end in a result or an InputError, never in a traceback.

Set FUZZ_ROUNDS to go further than the test suite does.
"""

import os
import random
import re
import tomllib

import pytest
from conftest import ROOT

import tigermatch as tm
from tigermatch.api.factorize import AlsSettings, LogColumns, read_inputs
from tigermatch.config import Config
from tigermatch.intake.drafting.draft import draft_config
from tigermatch.intake.markets import read_market
from tigermatch.intake.table import read_table

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))
TRIADS = ROOT / "tests" / "cases" / "triads"
ODD = [
    *(b"", b" ", b"\n", b"\r", b",", b";", b"\t", b'"', b"'", b"[", b"]", b"{", b"}", b"=", b":"),
    *(b"\0", b"\xff", b"\xef\xbb\xbf", "٣²é".encode(), b"-1", b"0", b"1.5", b"1e999", b"nan"),
    *(b"9" * 30, b"null", b"true", b"[]", b"{}", b"[[1]]", b'""', b"[" * 3000, b"x" * 200_000),
]
CONFIG = """id = "id"
timestamp = "Timestamp"
capacity = 1
[[rule]]
kind = "seeks"
attribute = "Gender"
wants = "Seeking"
[[rule]]
kind = "within"
attribute = "Age"
gap = 3
[[question]]
column = "Tidy"
max = 5
accept_column = "Tidy accepted"
importance_column = "Tidy matters"
[[question]]
column = "Food"
type = "multi"
options = ["Rice", "Fish, fried", "Soup"]
[[question]]
column = "Age"
steps = 3
"""
FORM = """id,Timestamp,Gender,Seeking,Age,Tidy,Tidy accepted,Tidy matters,Food
a,2026-01-02 10:00,Woman,Men,20,1,±1 step,10,Rice; Soup
b,2026-01-02 11:00,Man,Women,21,2,Any answer,250,"Fish, fried"
c,2026-01-03 09:00,Man,Everyone,22,5,"{""tol"": 1}",1,"[1, 3]"
a,2026-01-04 10:00,Woman,Men,20,3,2;3,50,Soup
"""


def drafted(path):
    draft = draft_config(read_table(path, everything=True), None, None, None)
    return tm.read_cohort(path, config=tomllib.loads(draft.text))


def logged(log, people):
    return read_inputs(log, None, LogColumns(), AlsSettings(), Config(people=people))


# Each reader, with the files that it is given.
READERS = {
    "triads": (
        {name: (TRIADS / name).read_text("utf-8") for name in ("export.csv", "questions.json")},
        tm.read_cohort,
    ),
    "form": ({"form.csv": FORM, "form.toml": CONFIG}, lambda f, c: tm.read_cohort(f, config=c)),
    "init": ({"form.csv": FORM}, drafted),
    "lists": (
        {
            "lists.csv": "id,first,second\na,x,y\nb,y,x\nx,a,b\ny,b = a,\n",
            "people.csv": "id,side,capacity\na,l,1\nb,l,1\nx,r,2\ny,r,1\n",
        },
        lambda lists, people: read_market(lists, people, None),
    ),
    "json": (
        {
            "lists.json": '{"preferences": {"a": ["x", ["y"]], "x": ["a"], "y": []}, '
            '"proposers": ["a"], "capacities": {"x": 2}}'
        },
        lambda lists: read_market(lists, None, None),
    ),
    "likes": (
        {
            "likes.csv": "from,to,outcome,time\na,x,like,2026-01-02\nx,a,pass,2026-01-03\n"
            "b,x,1,2026-01-03\ny,b,yes,2026-01-04\na,y,0,2026-01-05\n",
            "people.csv": "id,side,capacity,active\na,l,1,yes\nb,l,2,no\nx,r,1,1\ny,r,0,1\n",
        },
        logged,
    ),
    "scores": (
        {"pairs.csv": "a,b,score\nx,y,1.5\ny,z,2\nx,z,-1\n"},
        lambda pairs: read_market(pairs, None, None),
    ),
}


def damaged(content, rng):
    tokens = re.findall(rb"[\w.]+|.", content, re.DOTALL)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(tokens))
        end = at + rng.choice([0, 1, 1, 1, 1, 3, 20, len(tokens)])
        tokens[at:end] = [rng.choice(rng.choice([ODD, ODD, tokens]))]
    return b"".join(tokens)


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_gives_no_traceback(name, tmp_path):
    files, read = READERS[name]
    paths = [tmp_path / file for file in files]
    for seed in range(-1, ROUNDS):
        rng = random.Random(seed)
        victim = rng.choice(paths)
        for path, text in zip(paths, files.values(), strict=True):
            content = text.encode()
            path.write_bytes(damaged(content, rng) if path == victim and seed >= 0 else content)
        try:
            assert read(*paths) is not None
        except tm.InputError as error:
            assert seed >= 0, "the whole files must be read"
            assert len(str(error)) < 2000
