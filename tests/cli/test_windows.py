"""Results as Excel opens them, and output as Windows pipes it."""

import codecs
import csv
import os
import subprocess
import sys

import pandas as pd
import pytest

from tigermatch.io.tables.table import read_table
from tigermatch.report.tables import write_parts, write_table

AS_TYPED = ["Zoë 🌻", "李雷", 'Cal "C", Jr', "a@example.org", "0", "42", "100; 100", "-5", "p007"]
FIGURES = ["007", "+4412", "020 7946 0958", "(555) 010-9999", "3-4", "1.10"]
FIGURES += ["447700900123", "12345678901234567", "1E5"]
FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", "+1+A1", "+44 (0)20 7946-0958"]
FORMULAS += ["+44 1; +44 2"]


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row["id"] for row in csv.DictReader(file)]


def test_mails_are_marked_as_utf8_and_keep_their_cells_as_text(tmp_path):
    table = pd.DataFrame({"id": AS_TYPED + FIGURES + FORMULAS, "percentile": 7})
    write_table(table, path := tmp_path / "mail.csv")
    assert path.read_bytes().startswith(codecs.BOM_UTF8 + "id,percentile\nZoë 🌻,7\n".encode())
    guarded = [f"'{cell}" for cell in FORMULAS]
    assert cells(path) == AS_TYPED + [f"\t{cell}" for cell in FIGURES] + guarded
    column = read_table(path, ["id"]).find("id")
    assert [column.cells[code] for code in column.codes] == AS_TYPED + FIGURES + guarded


def test_the_ids_of_a_mail_stay_as_the_other_tables_have_them(tmp_path):
    write_table(pd.DataFrame({"recipient": ["007"], "partner": ["3-4"]}), tmp_path / "mail.csv")
    assert (tmp_path / "mail.csv").read_text("utf-8-sig") == "recipient,partner\n007,3-4\n"


def test_other_tables_hold_ids_as_they_are(tmp_path):
    write_table(pd.DataFrame({"id": ["Zoë", "007", "+4412"]}), path := tmp_path / "matches.csv")
    assert path.read_bytes() == "id\nZoë\n007\n+4412\n".encode()


def test_an_empty_column_of_text_takes_text_in_parquet(tmp_path):
    frames = (pd.DataFrame({"id": pd.Series(ids, dtype=object)}) for ids in ([], ["a"]))
    write_parts(frames, path := tmp_path / "neighbours.parquet")
    assert pd.read_parquet(path)["id"].tolist() == ["a"]


@pytest.mark.parametrize(
    ("command", "status"),
    [("explain form.csv a b --config round.toml", 0), ("init 🌻.csv", 2)],
)
def test_an_emoji_is_escaped_in_a_pipe_that_cannot_carry_it(tmp_path, command, status):
    (tmp_path / "form.csv").write_text("id,Café 🌻\na,1\nb,2\n", encoding="utf-8")
    config = '[[question]]\ncolumn = "Café 🌻"\nmin = 1\nmax = 5\n'
    (tmp_path / "round.toml").write_text(config, encoding="utf-8")
    run = subprocess.run(
        [sys.executable, "-m", "tigermatch", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
    )
    assert run.returncode == status, run.stderr
    assert r"\U0001f33b" in (run.stderr if status else run.stdout)
