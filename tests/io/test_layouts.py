"""The same answers give the same cohort, whichever tool or spreadsheet saved them."""

import forms
import openpyxl
import pandas as pd
import pytest
from forms import CONFIG, digest, save

import tigermatch as tm
from tigermatch.io.tables.table import read_table

PEOPLE = forms.invented()
ROWS = forms.google(PEOPLE)


def read(source, **changes):
    return tm.read_cohort(source, config=CONFIG | changes)


@pytest.fixture(scope="module")
def clean():
    return digest(read(pd.DataFrame(PEOPLE)))


@pytest.mark.parametrize("name", forms.LAYOUTS)
def test_every_tools_layout_gives_the_same_cohort(name, clean, tmp_path):
    assert digest(read(save(tmp_path / name, forms.LAYOUTS[name](PEOPLE)))) == clean


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_separators_and_encodings(delimiter, encoding, clean, tmp_path):
    path = save(tmp_path / "a.csv", ROWS, encoding, delimiter=delimiter)
    assert digest(read(path)) == clean
    assert read_table(path, everything=True).header == ROWS[0]


@pytest.mark.parametrize("name", forms.LAYOUTS)
def test_case_spaces_empty_rows_and_a_title(name, clean, tmp_path):
    def untidy(cell):
        return f" {cell.upper()} " if isinstance(cell, str) and "@" not in cell else cell

    rows = [list(map(untidy, row)) for row in forms.LAYOUTS[name](PEOPLE)]
    empty = [""] * len(rows[0])
    path = save(
        tmp_path / name, [["Spring round", "2031"], [], *rows[:9], [], empty, *rows[9:], empty]
    )
    assert digest(read(path)) == clean
    assert read_table(path, everything=True).header == read_table(path, ["Gender"]).header


def test_parquet_and_folders_of_parts(clean, tmp_path):
    frame = pd.DataFrame(PEOPLE).replace("", None)
    frame.to_parquet(tmp_path / "all.parquet")
    assert digest(read(tmp_path / "all.parquet")) == clean
    (parts := tmp_path / "parts").mkdir()
    save(parts / "1.csv", ROWS[:20])
    save(parts / "2.csv", [ROWS[0], *ROWS[20:]], delimiter=";")
    assert digest(read(parts)) == clean
    save(parts / "3.csv", [row[1:] for row in ROWS])
    with pytest.raises(tm.InputError, match=r"3\.csv: its columns differ"):
        read(parts)


@pytest.mark.parametrize("last", ["bye", '"bye"'])
def test_an_unclosed_quotation_mark_swallows_nobody(last, tmp_path):
    (tmp_path / "a.csv").write_text(f'id,q,note\na,1,"Al" to you\nb,2,"hello\nc,3,x\nd,4,{last}\n')
    with pytest.raises(tm.InputError, match="a quotation mark opens on line 3"):
        read_table(tmp_path / "a.csv", ["id", "q"])


@pytest.mark.parametrize("rows", [1, 50_000])
def test_a_quotation_mark_that_a_later_one_closes_swallows_nobody(rows, tmp_path):
    text = 'id,q,note\na,1,"one, two, three\nfour"\nb,2,"hello\n' + "c,3,x\n" * rows
    (tmp_path / "a.csv").write_text(text + "d,4,5'11\"\n")
    with pytest.raises(tm.InputError, match="a quotation mark opens on line 4"):
        read_table(tmp_path / "a.csv", ["id", "q"])


def test_another_encoding_can_be_named(tmp_path):
    path = save(tmp_path / "a.csv", [["id", "q"], ["Łucja", 1]], "cp1250")
    config = {"encoding": "cp1250", "question": [{"column": "q", "max": 5}]}
    assert list(tm.read_cohort(path, config=config).ids) == ["Łucja"]


def test_qualtrics_previews_and_unfinished_rows_are_named(tmp_path, caplog):
    path = save(tmp_path / "q.csv", forms.qualtrics(PEOPLE))
    read(path)
    assert "previews, tests or spam: row 44" in caplog.text
    assert "`keep_unfinished`): row 45" in caplog.text
    assert read(path, keep_unfinished=True).ids[-1] == "left@example.org"
    assert len(read(path, question=[{"column": "Q5", "max": 5}])) == 40  # by its id


def test_a_workbook_is_read_from_the_sheet_with_the_columns(clean, tmp_path):
    path = save(tmp_path / "a.xlsx", ROWS)
    book = openpyxl.load_workbook(path)
    book.create_sheet("Notes", 0).append(["Remember", "the cake"])
    book.save(path)
    assert digest(read(path)) == clean
    book.copy_worksheet(book["Sheet"])
    book.save(path)
    with pytest.raises(tm.InputError, match="'Sheet', 'Sheet Copy' have the same columns"):
        read(path)


def test_one_of_two_columns_with_one_name_must_be_named(tmp_path):
    path = save(tmp_path / "a.csv", [["id", "q", "q"], ["a", 9, 1], ["b", 9, 2]])
    with pytest.raises(tm.InputError, match=r"two columns are named 'q'.*'q \(1\)', 'q \(2\)'"):
        tm.read_cohort(path, config={"question": [{"column": "q", "max": 5}]})
    cohort = tm.read_cohort(path, config={"question": [{"column": "q (2)", "max": 5}]})
    assert cohort.answers.sheet.entry.tolist() == [[1], [2]]


def test_a_grid_is_not_taken_for_a_multi_select():
    with pytest.raises(tm.InputError, match=r"is a grid. Name each of its rows"):
        read(pd.DataFrame(PEOPLE), question=[{"column": forms.GRID, "max": 5}])


def submitted(*rows, **config):
    frame = pd.DataFrame(rows, columns=["id", "Timestamp", "q", "Name"][: len(rows[0])])
    cohort = tm.read_cohort(frame, config={"question": [{"column": "q", "max": 5}], **config})
    return dict(zip(cohort.ids, cohort.answers.sheet.entry[:, 0].tolist(), strict=True))


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("2031/04/05 11:10:41 AM GMT+4", "2031/04/05 1:00:00 PM GMT+4"),
        ("2031/04/05 5:00:00 AM GMT+4", "2031/04/05 4:30:00 AM GMT+3"),
        ("2031/04/05 5:00:00 AM EDT", "2031/05/04 5:00:00 AM EDT"),
        ("9/30/31 17:24", "10/1/31 9:05"),
        ("30.09.2031 17:24", "01.10.2031 09:05"),
        ("4/5/31 9:00", "4/5/31 10:00"),
        ("2031-04-05T09:00:00Z", "2031-04-05 10:00"),
        ("47900.5", "47901,25"),
        ("05.04.2031 09:00", "04.05.2031 09:00 Uhr"),
        ("2031/04/05 11:10:41 a.\u00a0m. GMT-5", "2031/04/05 1:00:00 p.\u00a0m. GMT-5"),
        ("2031/04/05 11:10:41 vorm. MESZ", "2031/04/05 1:00:00 nachm. MESZ"),
        ("2031/04/05 11:10:41 AM OEZ", "2031/04/05 1:00:00 PM OEZ"),
        ("2031/04/05 5:00:00 AM UTC\u22124", "2031/04/05 4:30:00 AM UTC\u22125"),
        ("2031/04/05 11:10:41 da manhã GMT-3", "2031/04/05 1:00:00 da tarde GMT-3"),
        ("28 févr. 2031 à 17h05", "1er août 2031 à 9h05"),
        ("17 de abril de 2031, 9:00", "2 de dezembro de 2031 às 8:00"),
        ("17. März 2031 um 09:00", "2. Okt. 2031, 08:00"),
        ("2031-04-05T09:00:00Z", "April 5, 2031 at 10:00 am CEST"),
    ],
)
def test_the_later_submission_counts_and_the_run_says_so(earlier, later, caplog):
    found = submitted(
        (" kim@x.org", later, 2), ("lee@x.org", earlier, 3), ("Kim@x.org", earlier, 9)
    )
    assert found == {"kim@x.org": 2, "lee@x.org": 3}
    assert "a later submission by the same person replaces row 3" in caplog.text


def test_an_order_of_day_and_month_that_matters_must_be_given():
    rows = ("kim", "4/5/31 9:00", 1), ("kim", "5/4/31 9:00", 2)
    with pytest.raises(tm.InputError, match=r"day or month comes first. Set `day_first`"):
        submitted(*rows)
    assert submitted(*rows, day_first=True) == {"kim": 1}
    assert submitted(*rows, ("lee", "5/13/31 9:00", 3)) == {"kim": 2, "lee": 3}


def test_submissions_that_cannot_be_ordered():
    assert submitted(*[("kim", "2031-04-05", 1)] * 2) == {"kim": 1}
    with pytest.raises(tm.InputError, match="duplicate of row 1, with the same time"):
        submitted(("kim", "2031-04-05", 1), ("kim", "2031-04-05", 2))
    with pytest.raises(tm.InputError, match="row 2, column 'Timestamp': '' is not a time"):
        submitted(("kim", "2031-04-05", 1), ("kim", "", 2))


def test_an_address_tells_two_response_ids_to_be_one_person():
    rows = [("r1", 1, 1, "Kim@x.org"), ("r2", 2, 2, "kim@x.org"), ("r3", 3, 3, "anonymous")]
    assert submitted(*rows, ("r4", 4, 4, "anonymous"), email="Name") == {"r2": 2, "r3": 3, "r4": 4}


def test_one_name_under_two_addresses_is_flagged_and_never_merged(caplog):
    found = submitted(("k@x.org", 1, 1, "Kim Ode"), ("k@y.org", 2, 2, "kim  ode"))
    assert len(found) == 2
    assert "the same name stands for different people in rows 1, 2" in caplog.text
    assert "Ode" not in caplog.text
