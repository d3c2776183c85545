"""A large file that tasks read in ranges gives what reading it whole gives, errors included."""

import random

import pandas as pd
import pytest
from as_workers import AsWorkers

from tigermatch.data import limits
from tigermatch.errors import InputError
from tigermatch.io.tables import delimited, ranges, typed
from tigermatch.io.tables.table import read_table
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Threads

HEADER = "id,note,more"
PLAIN = [f"p{k},a,b" for k in range(60)]
AWKWARD = [
    "plain",
    "",
    '""',
    "5'11\"",
    'a "b" c',
    '"a, b"',
    '"say ""hi"""',
    '"two\nlines"',
    '"\n"',
    '"ends in a comma,"',
    '"a\n""quoted""\nline, and\n\nmore"',
    '"closed" early',
    '"' + "long\n" * 40 + '"',
    "café",
]


def outcome(path, executor, **options):
    try:
        table = read_table(path, ["id", "note"], everything=True, executor=executor, **options)
    except InputError as error:
        return str(error)
    columns = table.columns.values()
    return [(c.name, list(c.cells), c.codes.tolist(), c.row_numbers.tolist()) for c in columns]


@pytest.fixture
def both(tmp_path, monkeypatch):
    """Reads a text whole and in ranges. Gives the outcome, and the span that each task read."""
    monkeypatch.setattr(limits, "HEAD", limits.HEAD._replace(most=120))
    monkeypatch.setattr(delimited, "_EDITED_BYTES", 0)
    monkeypatch.setattr(ranges, "_WINDOW_BYTES", 24)
    spans, batches = [], delimited.DelimitedFile.batches

    def watched(file, wanted):
        spans.append(file.span)
        return batches(file, wanted)

    monkeypatch.setattr(delimited.DelimitedFile, "batches", watched)

    def read(text, saved_as="utf-8", size=70, **options):
        monkeypatch.setattr(ranges, "_RANGE_BYTES", size)
        (path := tmp_path / "a.csv").write_bytes(text.encode(saved_as))
        whole = outcome(path, None, **options)
        for scheduler in (Threads(2), AsWorkers(tmp_path / "shared")):
            spans.clear()
            assert outcome(path, Executor(scheduler), **options) == whole
        assert not any(path.is_dir() for path in (tmp_path / "shared").iterdir())
        return whole, list(spans)

    return read


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("seed", range(3))
def test_cells_with_line_breaks_and_quotation_marks(both, seed, end, saved_as):
    draw = random.Random(seed)
    rows = [",".join([f"q{k}", *draw.choices(AWKWARD, k=2)]) for k in range(60)]
    lines = ['"Sign-ups, ""spring"""', "", HEADER, *PLAIN[:20], *rows]
    found, spans = both(end.join(lines) + end * seed, saved_as, size=50 + 31 * seed)
    assert found[0][3] == list(range(4, 84)) and {"café", "two\nlines"} <= {
        *found[1][1],
        *found[2][1],
    }
    assert len(spans) > 8 and None not in spans


def test_uneven_and_empty_rows_keep_their_numbers(both):
    rows = [row + ["", ",,", "\n", "\n,,", "\n```"][k % 5] for k, row in enumerate(PLAIN)]
    found, spans = both("\n".join([HEADER, *rows]), size=23)
    assert len(found[0][3]) == 60 and found[0][3][-1] == 96 and None not in spans
    found, spans = both("\n".join([HEADER, *PLAIN, *["short"] * 40]), short_rows=True)
    assert found[1][1] == ["a", ""] and None not in spans


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("x,a,b,c", "rows 62, 123 have 4 cells"),
        ("x,a", "rows 62, 123 have 2 cells"),
        ('x,"a,b', "a quotation mark opens on line 62"),
    ],
)
def test_a_late_fault_has_its_row_in_the_whole_file(both, row, said):
    found, spans = both("\n".join([HEADER, *PLAIN, row, *PLAIN, row, *PLAIN]))
    assert said in found and len(spans) > 8


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_block_does_not_end_within_a_cells_line_break(both, monkeypatch, saved_as):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 64)
    monkeypatch.setattr(delimited, "_SCAN_BYTES", 7)
    rows = [f'é{k},"x\r\ny",b' for k in range(70)]
    found, _ = both("\r\n".join([HEADER, *rows]), saved_as, size=400)
    assert found[1][1] == ["x\r\ny"]


def test_the_first_accent_decides_the_encoding_of_all_ranges(both):
    found, spans = both("\n".join([HEADER, *PLAIN, "x,é,b", *PLAIN, "y,Ã©,b"]), "cp1252")
    assert found[1][1] == ["a", "é", "Ã©"] and None not in spans


def test_a_byte_order_mark_within_the_file_is_kept(both):
    found, spans = both("\n".join([HEADER, *PLAIN, *["\ufeffx,a,b"] * 40, *PLAIN]))
    assert found[0][1][60:] == ["\ufeffx"] and None not in spans


@pytest.mark.parametrize(
    ("text", "saved_as", "encoding"),
    [
        ("\n".join([HEADER, *PLAIN]), "utf-16", None),
        ("\n".join([HEADER, *PLAIN, "x,表,b"]), "shift_jis", "shift_jis"),
        ("\r".join([HEADER, *PLAIN]), "utf-8", None),
        ("\n".join([HEADER, *PLAIN, 'x,a,"b']), "utf-8", None),
    ],
    ids=["utf-16", "shift_jis", "no line feed", "ends within quotes"],
)
def test_one_task_reads_a_file_with_no_certain_cut(both, text, saved_as, encoding):
    found, spans = both(text, saved_as, encoding=encoding)
    assert len(found[0][3]) >= 60 and spans == [None]


@pytest.mark.parametrize("seed", range(40))
def test_random_marks(both, seed):
    draw = random.Random(seed)
    rows = ("".join(draw.choices('"",\n\ra ', k=draw.randrange(7))) for _ in range(4 + seed))
    text = "\n".join([HEADER, *PLAIN[:20], *rows, *PLAIN[:5]])
    assert both(text, size=draw.randrange(5, 40), short_rows=True)[1]


def test_tasks_share_a_large_row_group_by_columns(tmp_path, monkeypatch):
    frame = pd.DataFrame({name: [f"{name}{k % 7}" for k in range(50)] for name in "abcde"})
    frame.iloc[[3, 40]] = None
    (folder := tmp_path / "table" / "year=2031").mkdir(parents=True)
    frame.to_parquet(folder / "a.parquet", row_group_size=30)
    whole, workers = outcome(folder.parent, None), AsWorkers(tmp_path / "shared")
    monkeypatch.setattr(typed, "_ROWS_A_PIECE", 5)
    assert outcome(folder.parent, Executor(workers)) == whole and len(whole) == 6
    assert workers.tasks == 3 + 2  # 30 rows in runs of two columns, and 20 in runs of three
