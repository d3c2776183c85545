"""Tables as people really save them: uneven rows, late accents, stray marks, tools' layouts."""

import csv
import io
import json
import random
import threading
import weakref
from datetime import datetime

import pandas as pd
import pytest
from conftest import ROOT
from forms import save

import tigermatch as tm
from tigermatch.data.identity import STATUS_COLUMNS
from tigermatch.io.forms.submissions import not_people
from tigermatch.io.tables import delimited, quotes
from tigermatch.io.tables.layout import is_metadata
from tigermatch.io.tables.table import read_table

FAULTS = ROOT / "tests" / "cases" / "faults"


def rows_of(table):
    columns = (column.values(str, object).tolist() for column in table.columns.values())
    return [list(row) for row in zip(*columns, strict=True)]


@pytest.fixture(params=["small", "large"])
def read(request, tmp_path, monkeypatch):
    """Reads a text as a small file, and as one of many blocks."""
    if request.param == "large":
        for name, size in (("_EDITED_BYTES", 0), ("_BLOCK_BYTES", 64), ("_SCAN_BYTES", 32)):
            monkeypatch.setattr(delimited, name, size)
        monkeypatch.setattr(delimited, "_BLOCKS_A_BATCH", 2)
        monkeypatch.setattr(quotes, "_BLOCK_CHARACTERS", 16)

    def read(text, saved_as="utf-8", **options):
        (tmp_path / "a.csv").write_bytes(text.encode(saved_as))
        return read_table(tmp_path / "a.csv", ["id"], **{"everything": True} | options)

    return read


def test_the_case_of_extra_cells():
    form = read_table(FAULTS / "extra-cells" / "form.csv", everything=True)
    assert rows_of(form) == [["ana", "1"], ["bo", "2"], ["cy", "4"], ["di", "5"]]
    path = FAULTS / "extra-cells" / "lists.csv"
    lists = read_table(path, ["id"], everything=True, short_rows=True)
    assert (lists.header, rows_of(lists)[0]) == (["id", "choice 1", ""], ["Ada", "Nia", "Oda"])
    with pytest.raises(tm.InputError, match="rows 2, 3, 4, 5 have 3 cells but the header has 2"):
        read_table(path, ["id"])


@pytest.mark.parametrize("header", ["id,q", "id,q,,"])
@pytest.mark.parametrize("ends", [["", "", ",", ", ,"], [","], [",", ",", ""], [""]])
def test_empty_cells_past_the_header_are_passed_over(read, header, ends):
    rng = random.Random(0)
    lines = [f"p{k},{k}{rng.choice(ends)}" if k % 7 else ",,,,," for k in range(200)]
    table, kept = read("\n".join([header, *lines])), [k for k in range(200) if k % 7]
    assert [row[:2] for row in rows_of(table)] == [[f"p{k}", str(k)] for k in kept]
    assert table.find("q").row_numbers.tolist() == [k + 2 for k in kept]


def test_lists_may_be_shorter_or_longer_than_the_header(read):
    rows = [[f"p{k}", *["x,\ny"] * (k % 5)] for k in range(100)]
    csv.writer(text := io.StringIO()).writerows([["id", "choice 1"], *rows])
    found = rows_of(read(text.getvalue(), short_rows=True))
    assert found == [row + [""] * (5 - len(row)) for row in rows]


def test_parts_may_hold_lists_of_different_lengths(tmp_path):
    (tmp_path / "1.csv").write_text("id,choice\na,b\n")
    (tmp_path / "2.csv").write_text("id,choice\nb,a,c\n")
    table = read_table(tmp_path, ["id"], everything=True, short_rows=True)
    assert rows_of(table) == [["a", "b", ""], ["b", "a", "c"]]


def test_every_row_of_the_wrong_length_is_reported(read):
    lines = [{5: "a,1", 70: "b,1,2,3", 90: "c,1"}.get(k, "p,1,2") for k in range(2, 100)]
    with pytest.raises(tm.InputError, match=r"rows 5, 90 have 2 cells.*\n.*row 70 has 4 cells"):
        read("\n".join(["id,q,r", *lines]))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("later", ["x", '"x"', '"x, ""y"""', '""'])
@pytest.mark.parametrize("saved_as", ["utf-8", "utf-16"])
def test_an_unclosed_quotation_mark_is_caught_at_every_size(read, end, later, saved_as):
    lines = ["id,note", *['a,"say ""hi"","', 'b,5" tall', 'c,"Al" to you'] * 20]
    assert read(end.join([*lines, f'd,"two{end}lines"']), saved_as).rows == 61
    with pytest.raises(tm.InputError, match="a quotation mark opens on line 62"):
        read(end.join([*lines, 'd,"hello', *["e,x"] * 5, f"f,{later}"]), saved_as, everything=False)


@pytest.mark.parametrize("saved_as", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(tmp_path, saved_as):
    text = "id,note\n" + f"a,{'x' * 1000}\n" * 1500 + "Zoë,–\n"
    (tmp_path / "a.csv").write_bytes(text.encode(saved_as))
    assert rows_of(read_table(tmp_path / "a.csv", everything=True))[-1] == ["Zoë", "–"]


def test_one_minus_sign_does_not_hide_utf8():
    table = read_table(FAULTS / "utf8-minus" / "p.csv", ["score"])
    assert table.find("score").cells[-1] == "\u22124.5"


@pytest.mark.parametrize("content", [b"id\n\x81\xff\n", b"\xef\xbb\xbfid\n\xe9\n"])
def test_bytes_in_no_usual_encoding_are_refused(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(tm.InputError, match="not text in a usual encoding"):
        read_table(tmp_path / "a.csv", ["id"])


def test_typeforms_checkboxes_and_partial_responses(caplog):
    config = {
        "id": "Email",
        "rule": [{"kind": "seeks", "attribute": "Gender", "wants": "Women .. Non-binary people"}],
        "question": [{"column": "Hiking .. Other", "type": "multi"}],
    }
    cohort = tm.read_cohort(FAULTS / "typeform-checkboxes" / "form.csv", config=config)
    assert len(cohort) == 38
    assert "`keep_unfinished`): rows 40, 41" in caplog.text
    assert cohort.answers.questions[0].options == ("chess", "cooking", "films", "hiking")
    assert cohort.answers.sheet.entry[:2, 0].tolist() == [0b1110, 0b0111]


def test_a_run_of_checkboxes_with_repeated_headers_and_markdown(tmp_path):
    rows = [["Yes", "No", "*Yes*", "**Maybe**", "No", "Otro"], ["", "No", "Yes", "", "No", "hm"]]
    path = save(tmp_path / "a.csv", [*rows, ["Yes", "", "", "**Maybe**", "", ""]])
    column = read_table(path, ["Yes (2) .. Otro"]).find("yes (2) .. otro")
    assert list(map(json.loads, column.values(str, object))) == [["Yes", "No"], ["Maybe"]]
    assert read_table(path, everything=True).find("Otro .. Maybe") is None
    ticked = read_table(pd.DataFrame({"Men": [""], "Other": ["Other"]}), ["Men .. Other"])
    assert ticked.find("Men .. Other").cells == ['["Other"]']


def test_a_finished_response_replaces_a_partial_one_that_has_no_time():
    frame = pd.DataFrame({"id": [*"aab"], "q": [1, 2, 3]})
    frame["Response Type"] = ["completed", "partial", "partial"]
    frame["Submit Date (UTC)"] = ["2031-04-05 10:00:00", "", ""]
    config = {"keep_unfinished": True, "question": [{"column": "q", "max": 5}]}
    assert tm.read_cohort(frame, config=config).answers.sheet.entry.tolist() == [[1], [3]]


def test_an_anonymous_microsoft_form(tmp_path):
    rows = [["ID", "Completion time", "Email", "Name", "Name2", "Email2", "Rank\xa0\r\nthese\n"]]
    sent = [("al", "a;b;"), ("bo", "a;b;"), ("al", "b;a;")]
    for k, (name, ranking) in enumerate(sent, 1):
        rows.append([k, datetime(2031, 4, k), "anonymous", None, name, f"{name}@x.org", ranking])
    asked = {"column": "Rank these", "options": ["a", "b"], "rank_of": "a"}
    config = {"id": "Email2", "question": [asked]}
    cohort = tm.read_cohort(save(tmp_path / "a.xlsx", rows), config=config)
    assert list(cohort.ids) == ["bo@x.org", "al@x.org"]
    assert cohort.answers.sheet.entry.tolist() == [[1], [2]]


def test_qualtrics_with_one_header_row(caplog):
    path = FAULTS / "qualtrics-one-header" / "form.csv"
    asked = {"column": "How often do you study?", "options": ["Daily", "Weekly", "Monthly"]}
    config = {"id": "Email Address", "question": [asked]}
    for source in (pd.read_csv(path), path):
        ids = tm.read_cohort(source, config=config).ids
        assert [name.split("@")[0] for name in ids] == ["ana", "bo", "cy", "di"]
    assert "previews, tests or spam: rows 4, 7" in caplog.text
    assert list(map(is_metadata, read_table(path).header)) == [True] * 7 + [False] * 2


@pytest.mark.parametrize(
    "header",
    [
        "Anfangsdatum,Enddatum,Antworttyp,Beendet,Erfassungsdatum,Antwort-ID,Verteilungskanal",
        "Date de début,Date de fin,Type de réponse,Terminé,Date enregistrée,ID de réponse,Canal",
        "Begindatum,Einddatum,Type reactie,Voltooid,Vastgelegd,Reactie-ID,Distributiekanaal",
        "StartDate,EndDate,Status,Finished,RecordedDate,ResponseId,DistributionChannel",
    ],
)
def test_qualtrics_with_one_header_row_in_any_language(read, header):
    marks = [("0", "1", "qr"), ("1", "1", "preview"), ("0", "0", "anonymous")]
    lines = [f"1/2/31,1/2/31,{a},{b},1/2/31,R_1x{c},{c},p{c}" for a, b, c in marks]
    path = read("\n".join([f"{header},id", *lines])).source
    trials, unfinished = not_people(read_table(path, STATUS_COLUMNS)).values()
    assert (trials.tolist(), unfinished.tolist()) == ([False, True, False], [False, False, True])


def test_a_form_with_a_status_and_dates_is_not_taken_for_qualtrics(read):
    assert not read("id,Start Date,End Date,Status,Finished\na,1/2/31,1/3/31,1,no\n").qualtrics


def test_arrow_holds_no_python_callback_once_a_file_is_read(tmp_path, monkeypatch):
    open_csv, handlers = delimited.arrow_csv.open_csv, []

    def slow_to_let_go(path, read, parse, convert):
        handlers.append(weakref.ref(parse.invalid_row_handler))
        threading.Timer(0.1, id, [parse]).start()
        return open_csv(path, read, parse, convert)

    monkeypatch.setattr(delimited.arrow_csv, "open_csv", slow_to_let_go)
    (path := tmp_path / "people.csv").write_text("id,q\na,1\nb,2\n")
    assert list(read_table(path, ["id"]).need("id", purpose="the ids").cells) == ["a", "b"]
    assert handlers and not any(handler() for handler in handlers)
