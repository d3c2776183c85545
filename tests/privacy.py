"""A small programme whose ids are easy to find again, and a search of every byte of its results."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from pyarrow import parquet

NAMES = ["ann", "joann", "bob", "cyd", "dee", "eli", "fay", "gus", "hal"]
IDS = [f"{name}@x.org" for name in NAMES]
QUICK = "--effort", 0.01
CANDIDATES = 'next_best = 3\ncandidate_contact = ["Name", "Phone"]'
TABLES = '[[question]]\ncolumn = "Tidy"\nmax = 9\n[mail]\ncontact = ["Name", "Phone"]\n'


def programme(settings="", ids=IDS, without=(), mail="", **columns):
    """Write the export and the config here. Gives the arguments that name them."""
    rows = range(len(ids))
    people = {"id": ids, "Name": [f"Name{k} Surname{k}" for k in rows]}
    people |= {"Phone": [f"+4420794609{k}" for k in rows], "Tidy": [1 + k * k % 9 for k in rows]}
    table = pd.DataFrame(people | columns)
    table[~table["id"].isin(without)].to_csv("people.csv", index=False)
    Path("c.toml").write_text(f'model = "pam"\n{settings}\n{TABLES}{mail}')
    return "people.csv", "--config", "c.toml"


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Run a command that must succeed, in a folder of the test's own."""
    monkeypatch.chdir(tmp_path)

    def succeeding(*args):
        done = cli(*args)
        assert done.status == 0, done.err
        return done

    return succeeding


def read(path):
    if str(path).endswith(".parquet"):
        return pd.read_parquet(path).astype(str)
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def pairs(folder, ending="csv"):
    return set(map(frozenset, read(f"{folder}/matches.{ending}")[["a", "b"]].to_numpy()))


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def files_with(text, folder):
    """The names of the files that hold a text, in any encoding, and packed or not."""
    found = set()
    for path, content in snapshot(folder).items():
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
        if path.suffix == ".parquet":  # read so, a column has its unused values too
            for column in parquet.read_table(path, read_dictionary=parquet.read_schema(path).names):
                for chunk in column.chunks:
                    content += str(getattr(chunk, "dictionary", chunk).to_pylist()).encode()
        if any(text.encode(code) in content for code in ("utf-8", "utf-32-le")):
            found.add(path.name)
    return found
