"""Reading a column all at once gives what reading it cell by cell gives."""

import json
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.data.ids import Names
from tigermatch.data.own_lists import in_order
from tigermatch.data.people import Column
from tigermatch.data.questions import Question
from tigermatch.io.forms import cells, choices
from tigermatch.io.markets.market import read_market
from tigermatch.io.tables.table import read_table

OPTIONS = ["Tea", "Tea, no sugar", "no sugar", "Café", "None", "a; b", "null", "Any", "Rice"]
ITEMS = [*OPTIONS, " RICE", "CAFÉ", "1", 4, 9, "2,0", "", "N/A", "Soup", "Tea,no sugar", None]
PYTHON = [str, lambda items: str(tuple(items)), lambda items: str(np.array(items, object))]


def column_of(texts):
    rows = np.arange(len(texts))
    return Column("form", "q", texts, rows, rows + 2)


def readable(read, mark, wrap="{}"):
    rng, found = random.Random(0), {}
    for _ in range(1500):
        items = rng.sample(ITEMS, rng.randrange(4))
        joined = rng.choice([mark] * 4 + ["|"]).join(str(item) for item in items)
        written = rng.choice([json.dumps] * 2 + PYTHON * (wrap == "{}"))(items)
        cell = wrap.format(written) if rng.random() < 0.5 else joined.strip()
        with suppress(ValueError):
            found[cell] = read(cell)
    return found


@pytest.mark.parametrize("mark", [";", ", ", "\n"])
@pytest.mark.parametrize(
    "settings",
    [{"type": "multi"}, {"type": "multi", "write_ins": True, "skip": ["N/A"]}, {"rank_of": "Rice"}],
)
def test_answers_in_bulk(mark, settings):
    question = Question(column="q", options=OPTIONS, **settings)
    right = readable(lambda cell: cells.chosen(question, cell), mark)
    held = choices.chosen(question, column_of(list(right)))
    assert len(right) > 200
    assert [tuple(np.flatnonzero(row)) for row in held] == list(right.values())


def test_acceptabilities_in_bulk():
    question = Question(column="q", options=OPTIONS, type="multi", skip=["N/A"])
    right = readable(lambda cell: cells.limits(question, True, cell), ";", '{{"acc": {}}}')
    listed, _ = choices.accepted(question, column_of(list(right)))
    assert [tuple(np.flatnonzero(row)) for row in listed] == [p or () for p, _ in right.values()]


@pytest.mark.parametrize("settings", [{"type": "multi"}, {"rank_of": "2"}])
def test_a_fault_among_many_cells_is_placed(settings):
    question = Question(column="q", options=[str(k) for k in range(1, 21)], **settings)
    texts = [f"{a};{b}" for a in range(1, 21) for b in range(1, a)]
    with pytest.raises(tm.InputError, match=f"row {len(texts) + 2}, .*holds 'x'"):
        choices.chosen(question, column_of([*texts, "3;x"]))


def test_many_names_are_found_as_one_is():
    names = Names(pd.Index([*(f"P {k}" for k in range(300)), "007", "Zoë", "bo", "BO", "=x"]))
    typed = ["P 3", "p  4", "'007", "7", "ZOË", "Bo", "BO", "'=x", "", "P 300"]
    assert names.places(typed).tolist() == [3, 4, 300, -1, 301, -1, 303, 304, -1, -1]
    assert [names.find(name) for name in typed] == names.places(typed).tolist()


def test_typed_lists_read_as_a_mapping_does():
    rng, people = random.Random(0), [f"p{k}" for k in range(250)]
    lists = {p: rng.sample([o for o in people if o != p], rng.randrange(5)) for p in people}
    typed = [rng.choice([json.dumps, ", ".join, ";".join])(names) for names in lists.values()]
    lists["p0"], typed[0] = ["p1", ["p2", "p3"], "p4"], "P1, p2 = p3, p4,"
    found = read_market(pd.DataFrame({"id": people, "choices": typed})).market.listings
    right = read_market(lists).market.listings
    for part in ("start", "other", "rank"):
        assert np.array_equal(getattr(found, part), getattr(right, part))


@pytest.mark.parametrize("kind", [np.int32, np.float64])
def test_listings_are_put_in_a_stable_order(kind):
    owner, rank = np.random.default_rng(0).integers([[0], [-4]], 9, (2, 500))
    assert np.array_equal(in_order(9, owner, rank.astype(kind))[1], np.lexsort((rank, owner)))


@pytest.mark.parametrize("edited", [0, 1 << 20])
def test_a_row_longer_than_a_block_is_read_once(edited, tmp_path, monkeypatch):
    monkeypatch.setattr("tigermatch.io.tables.delimited._EDITED_BYTES", edited)
    monkeypatch.setattr("tigermatch.io.tables.delimited._BLOCK_BYTES", 64)
    notes = ["x" * 200_000 if k == 300 else str(k) for k in range(400)]
    pd.DataFrame({"id": range(400), "note": notes}).to_csv(tmp_path / "a.csv", index=False)
    table = read_table(tmp_path / "a.csv", ["id", "note"], short_rows=True)
    assert table.find("note").values(str, object).tolist() == notes
