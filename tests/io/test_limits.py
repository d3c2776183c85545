"""Input past a limit is refused in words, whatever its format, and within little memory."""

import json
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.data import limits
from tigermatch.io.markets.market import read_market
from tigermatch.io.tables.table import read_table

# Runs the command on each file, with 400 MB more than it holds after a run on the first.
CAPPED = """
import contextlib, resource, sys, psutil
from tigermatch.cli import main
for k, name in enumerate(sys.argv[1:]):
    source = ["fine.csv", "--questions", name] if name.endswith(".json") else [name]
    sys.argv = ["tigermatch", "init", *source, "--out", name + ".out"]
    try:
        main()
    except SystemExit as stop:
        print(f"status {stop.code}", file=sys.stderr)
    if k == 0:
        cap = psutil.Process().memory_info().data + (400 << 20)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
"""
SHEET = "xl/worksheets/sheet1.xml"


def sparse(path, start, size=8 << 30):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def workbook(path, far=None):
    book = openpyxl.Workbook()
    for row in (["id", "q"], ["a", 1], ["b", 2]):
        book.active.append(row)
    if far:
        book.active[far] = "stray"
    book.save(path)


def swollen(path, stated=None):
    """A workbook with a long run of text in its sheet, which may claim another size."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(SHEET, b"<t>" + b"x" * (18 << 20))
        archive.getinfo(SHEET).file_size = stated or archive.getinfo(SHEET).file_size


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's data")
@pytest.mark.slow
def test_the_command_refuses_huge_input_under_a_memory_cap(tmp_path):
    rows = "id,q\n" + "".join(f"p{k},{k % 5 + 1}\n" for k in range(60))
    long_cell = pd.DataFrame({"id": ["a", "b"], "q": ["1", "x" * (17 << 20)]})
    files = {
        "fine.csv": (lambda path: path.write_text(rows), "Wrote"),
        "one line.csv": (lambda path: sparse(path, b"id,q"), "end of the header"),
        "one cell.csv": (lambda path: sparse(path, rows.encode() + b"z,"), "bytes in a cell"),
        "wide.csv": (lambda path: path.write_text("q," * 300_000 + "\n1"), "20,000 columns"),
        "cell.parquet": (long_cell.to_parquet, "row 2, column 'q': the limit is 16,777,216 bytes"),
        "far.xlsx": (lambda path: workbook(path, "XFD1048576"), "row 1048576 and column XFD"),
        "cell.xlsx": (swollen, "bytes in a cell"),
        "swollen.xlsx": (lambda path: swollen(path, 3 << 30), "once unpacked"),
        "long.json": (lambda path: sparse(path, b"{"), "a file that is read whole"),
        "memory.json": (lambda path: sparse(path, b"{", 1 << 30), "not enough memory"),
    }
    for name, (write, _) in files.items():
        write(tmp_path / name)
    words = [sys.executable, "-c", CAPPED, *files]
    run = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    *messages, _ = run.stderr.split("status ")
    assert [text[0] for text in run.stderr.split("status ")[1:]] == ["0", *"2" * (len(files) - 1)]
    for message, (_, expected) in zip(messages, files.values(), strict=True):
        assert expected in message


def lowered(monkeypatch, name, most):
    monkeypatch.setattr(limits, name, getattr(limits, name)._replace(most=most))


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "xlsx", "folder"])
@pytest.mark.parametrize(("name", "size"), [("ROWS", 4), ("COLUMNS", 3), ("CELL", 500)])
def test_a_limit_holds_for_every_table(form, name, size, tmp_path, monkeypatch):
    source = frame = pd.DataFrame({"id": [*"abcd"], "q": 1, "note": ["", "", "", "x" * 500]})
    if form == "folder":
        frame[:2].to_csv((source := tmp_path) / "0.csv", index=False)
        frame[2:].to_parquet(source / "1.parquet", index=False)
    elif form != "frame":
        write = getattr(frame, "to_excel" if form == "xlsx" else f"to_{form}")
        write(source := tmp_path / f"a.{form}", index=False)
    lowered(monkeypatch, name, size)
    assert read_table(source, everything=True).rows == 4
    lowered(monkeypatch, name, size - 1)
    with pytest.raises(tm.InputError, match=f"the limit is {size - 1} "):
        read_table(source, everything=True)


def test_the_length_of_a_list_is_limited_in_every_layout(tmp_path, monkeypatch):
    lists = {"a": ["b", "c", "d"], "b": [], "c": [], "d": []}
    (tmp_path / "a.json").write_text(json.dumps(lists))
    table = pd.DataFrame({"id": list(lists), "choices": list(lists.values())})
    scored = pd.DataFrame({"a": "a", "b": lists["a"], "score": 1})
    lowered(monkeypatch, "LIST", 2)
    for source in (lists, tmp_path / "a.json", table, scored, lists | {"a": [lists["a"]]}):
        with pytest.raises(tm.InputError, match="the limit is 2 places"):
            read_market(source).market.listings.owners()  # scores become lists on demand


@pytest.mark.parametrize(
    ("count", "steps", "message"),
    [(1001, 2, "1,000 questions"), (30, 999, "20,000 possible answers"), (1, 1001, "1000 steps")],
)
def test_a_questionnaire_is_refused_before_its_export_is_read(count, steps, message):
    config = {"question": [{"column": f"q{k}", "max": steps} for k in range(count)]}
    with pytest.raises(tm.InputError, match=message):
        tm.read_cohort("absent.csv", config=config)
