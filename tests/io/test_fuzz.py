"""Damaged files end in a result or an InputError, never in a traceback.

Set FUZZ_ROUNDS to go further than the test suite does.
"""

import io
import os
import random
import re
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from conftest import ROOT

import tigermatch as tm
from tigermatch.cli.submission import read_profile
from tigermatch.config import Config
from tigermatch.data.questions import Question
from tigermatch.io.drafting.draft import Draft
from tigermatch.io.drafting.survey import survey
from tigermatch.io.likes.for_fit import read_likes
from tigermatch.io.likes.log import LogColumns
from tigermatch.io.markets.market import read_market
from tigermatch.io.tables.table import read_table
from tigermatch.learning.likes.factorisation import AlsSettings
from tigermatch.market.saved import load_equilibrium
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.slurm.script import job_script

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 15))
TRIADS = ROOT / "tests" / "cases" / "triads"
STORED = ROOT / "tests" / "cases" / "stored" / "0.2.0"
ODD = [
    *(b"", b" ", b"\n", b"\r", b",", b";", b"\t", b'"', b"'", b"[", b"]", b"{", b"}", b"=", b":"),
    *(b"\0", b"\xff", b"\xef\xbb\xbf", "٣²é".encode(), b"-1", b"0", b"1.5", b"1e999", b"nan"),
    *(b"9" * 30, b"null", b"true", b"[]", b"{}", b"[[1]]", b'""', b"[" * 3000, b"x" * 200_000),
    *(b"9" * 5000, rb"\ud800", rb"\u0000", b"#", b"|", b">"),
]
VALUES = [
    *("", " ", "x", "\0", "~nobody/a", "x" * 5000, ".", "Age", "id", "punycode", "utf-16", "1"),
    *(-1, 0, 1, 3, 2**31, 2**63, 10**400, 0.5, 1e-300, 1e300, np.nan, np.inf, True, False),
    *([], [""], [1], ["Age", "Age"], [[1]], [{}], {}, {"x": 1}, pd.Timestamp("2026-01-02").date()),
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
    draft = Draft(survey(read_table(path, everything=True), None), None, None)
    return tm.read_cohort(path, config=tomllib.loads(draft.text(undecided=False)))


def logged(log, people):
    return read_likes(Executor(), log, None, LogColumns(), AlsSettings(), Config(people=people))


def scoring(cohort, **changes):
    return cohort.scoring(changes).spelt_out(cohort.evidence)


def configured(form, config, *_):
    return scoring(tm.read_cohort(form, config=config))


def with_model(model):
    return scoring(tm.read_cohort(STORED / "export.csv", STORED / "questions.json"), model=model)


def script(path):
    profile = read_profile(path)
    return job_script(profile, Path("out"), {1: ["match"]}, True, False), profile.warning_seconds()


def saved(write):
    frame = pd.read_csv(io.StringIO(FORM))
    getattr(frame, write)(content := io.BytesIO(), index=False)
    return content.getvalue()


def ranked(lists):
    return tm.read_cohort(lists, model="kendall")


# Each reader, with the files that it is given.
READERS = {
    "triads": (
        {name: (TRIADS / name).read_text("utf-8") for name in ("export.csv", "questions.json")},
        tm.read_cohort,
    ),
    "form": ({"form.csv": FORM, "form.toml": CONFIG}, configured),
    "exclusions": (
        {"form.csv": FORM, "form.toml": f'exclude = "x.csv"\nforced = "y.csv"\n{CONFIG}'}
        | {"x.csv": "a,b,why\na,c,1\nb,z,2\n", "y.csv": "b,c\n"},
        configured,
    ),
    "parquet": ({"form.parquet": saved("to_parquet")}, drafted),
    "workbook": ({"form.xlsx": saved("to_excel")}, drafted),
    "rank cells": ({"lists.csv": 'id,ranking\na,x;y;z\nb,z;x\nc,"[""y"", ""x""]"\n'}, ranked),
    "rank grid": ({"lists.csv": "id,R [x],R [y],R [z]\na,1,2,3\nb,3,1,1\nc,2,1,\n"}, ranked),
    "preflib": (
        {
            "lists.toi": "# NUMBER ALTERNATIVES: 3\n# NUMBER VOTERS: 4\n"
            + "".join(f"# ALTERNATIVE NAME {k}: x{k}\n" for k in (1, 2, 3))
            + "2: 1,2,3\n1: 3,{1,2}\n1: 2\n"
        },
        tm.read_cohort,
    ),
    "own factors": (
        {"own.csv": "id,side,taste_0,taste_1,appeal_0,appeal_1\na,l,1,0.5,0,2\nx,r,-1,0,0.1,1\n"},
        lambda table: tm.read_cohort(table, model="factors"),
    ),
    "model": ({"model.toml": (STORED / "learned/model.toml").read_bytes()}, with_model),
    "profile": ({"site.toml": (STORED / "site.toml").read_bytes()}, script),
    **{
        Path(name).stem: ({Path(name).name: (STORED / name).read_bytes()}, read)
        for name, read in {
            "fitted/factors.npz": tm.read_cohort,
            "index/index.npz": tm.RankIndex.load,
            "today/equilibrium.npz": load_equilibrium,
        }.items()
    },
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


def with_odd_byte(content, rng):
    at = rng.randrange(len(content))
    return content[:at] + rng.randbytes(1) + content[at + 1 :]


def with_odd_sheet(content, rng):
    """A workbook whose archive is sound."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if "sheet" in name else old.read(name))
    return file.getvalue()


def with_odd_value(content, rng):
    """A TOML file that is still sound, with one setting changed, or added if it is a config."""
    values, unset = tomllib.loads(content.decode()), []
    if "question" in values:  # spelt out, so that every setting is tried
        usual = Config.parse(values, "").model_dump(mode="json", exclude_none=True)
        values, unset = usual, [(usual, name) for name in Config.model_fields]
        unset += [(rng.choice(usual["question"]), name) for name in Question.model_fields]
    holder, key = rng.choice([*places(values), *unset])
    holder[key] = rng.choice(VALUES)
    return tomli_w.dumps(values).encode()


def places(values):
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        yield values, key
        yield from places(value) if isinstance(value, dict | list) else ()


def with_odd_array(content, rng):
    """An .npz file that is still sound, with one array changed."""
    arrays = dict(np.load(io.BytesIO(content)))
    old = arrays.pop(name := rng.choice(list(arrays)))
    flat = old.ravel()
    others = flat[1:], flat[:0], flat[::-1], old[None], old.astype("U"), np.zeros_like(old)
    others += np.full(old.shape, rng.choice([-1, 2**40, np.nan, 1j])), *arrays.values()
    if rng.random() < 0.9:
        arrays[name] = rng.choice(others)
    if old.dtype == np.uint8 and old.ndim == 1 and rng.random() < 0.5:  # it may be JSON
        arrays[name] = np.frombuffer(damaged(old.tobytes() or b"1", rng), np.uint8)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


DAMAGE = {
    ".toml": [damaged, with_odd_value, with_odd_value],
    ".npz": [with_odd_byte, with_odd_array, with_odd_array],
    ".parquet": [with_odd_byte],
    ".xlsx": [with_odd_byte, with_odd_sheet, with_odd_sheet],
}


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_gives_no_traceback(name, tmp_path):
    files, read = READERS[name]
    paths = [tmp_path / file for file in files]
    for seed in range(-1, ROUNDS):
        rng = random.Random(seed)
        victim = rng.choice(paths)
        for path, text in zip(paths, files.values(), strict=True):
            content = text if isinstance(text, bytes) else text.encode()
            damage = rng.choice(DAMAGE.get(path.suffix, [damaged]))
            path.write_bytes(damage(content, rng) if path == victim and seed >= 0 else content)
        try:
            assert read(*paths) is not None
        except tm.InputError as error:
            assert seed >= 0, "the whole files must be read"
            assert len(str(error)) < 10_000
