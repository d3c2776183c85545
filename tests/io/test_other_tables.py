"""Tables of polars, Arrow and Dask, lists of files and partitioned Parquet read as pandas does."""

from datetime import datetime
from decimal import Decimal
from itertools import count

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from pyarrow import parquet

import tigermatch as tm
from tigermatch.io.tables.sources import is_table
from tigermatch.io.tables.table import read_table

IDS = [f"p{k:02}" for k in range(12)]
PEOPLE = pd.DataFrame({"id": IDS, "side": ["x"] * 6 + ["y"] * 6})


class Stream:
    """A table of a library that offers nothing but the Arrow stream interface."""

    def __init__(self, table):
        self._reader = table.to_reader()

    def __arrow_c_stream__(self, requested_schema=None):
        return self._reader.__arrow_c_stream__(requested_schema)


def files(frame, folder):
    folder.mkdir()
    frame[:1].to_csv(folder / "z.csv", index=False)
    frame[1:].to_parquet(folder / "a.parquet", index=False)
    return [str(folder / "z.csv"), folder / "a.parquet"]


def nested(frame, folder):
    for name, part in (("2030/12", frame[:1]), ("2031/01", frame[1:])):
        (folder / name).mkdir(parents=True)
        part.to_parquet(folder / name / "part.parquet", index=False)
    return folder


def written_by_dask(frame, folder):
    dd.from_pandas(frame, 2).to_parquet(folder)
    return folder


FORMS = {
    "polars": lambda frame, _: pl.from_pandas(frame),
    "lazy": lambda frame, _: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame, _: pa.table(frame),
    "batch": lambda frame, _: pa.RecordBatch.from_pandas(frame),
    "reader": lambda frame, _: pa.table(frame).to_reader(max_chunksize=5),
    "stream": lambda frame, _: Stream(pa.table(frame)),
    "dask": lambda frame, _: dd.from_pandas(frame, 2),
    "files": files,
    "nested": nested,
    "written by dask": written_by_dask,
}


@pytest.fixture(params=FORMS)
def other(request, tmp_path):
    folders = (tmp_path / str(k) for k in count())
    return lambda frame: FORMS[request.param](frame, next(folders))


@pytest.fixture(scope="module")
def factors():
    values = np.random.default_rng(0).integers(1, 64, (12, 4)) / 128
    return pd.DataFrame(values, columns=["taste_1", "taste_2", "appeal_1", "appeal_2"]).assign(
        id=IDS
    )


def cells(source, *names):
    table = read_table(source, names, everything=not names)
    return {c.name: c.values(str, object).tolist() for c in table.columns.values()}


def test_a_questionnaire_and_its_couples(other, triads):
    export = pd.read_csv(triads / "export.csv", dtype=str)
    expected = tm.read_cohort(triads / "export.csv", triads / "questions.json")
    cohort = tm.read_cohort(other(export), triads / "questions.json")
    assert_frame_equal(tm.score_matrix(cohort), tm.score_matrix(expected))
    couples = pd.DataFrame({"a": cohort.ids[:2], "b": cohort.ids[2:4]})
    assert_frame_equal(tm.pair_tensors(cohort, other(couples)), tm.pair_tensors(cohort, couples))


def test_factors_people_and_the_arguments_of_a_round(other, factors):
    def results(form):
        cohort = tm.read_cohort(form(factors), people=form(PEOPLE), model="factors")
        pairs = pd.DataFrame({"a": IDS[:3], "b": IDS[6:9]})
        yield tm.match(cohort, audit=form(pairs)).pairs
        yield tm.match(cohort, repair=form(pairs)).pairs
        yield tm.recommend(cohort, 2, only=form(PEOPLE[["id"]][4:8]))

    for found, expected in zip(results(other), results(pd.DataFrame.copy), strict=True):
        assert_frame_equal(found, expected)


def test_solve(other):
    a, b = np.repeat(IDS[:6], 6), np.tile(IDS[6:], 6)
    pairs = pd.DataFrame({"a": a, "b": b, "score": np.arange(36) * 7 % 11 + 1.125})
    people = PEOPLE.assign(capacity=[1, 2] * 6)
    found = tm.solve(other(pairs), people=other(people), solver="da")
    assert_frame_equal(found.pairs, tm.solve(pairs, people=people, solver="da").pairs)


def test_factorize(other):
    a, b = np.repeat(IDS[:6], 6), np.tile(IDS[6:], 6)
    log = pd.DataFrame({"from": [*a, *b], "to": [*b, *a], "app": "web"})[np.arange(72) % 5 < 3]
    found = tm.factorize(other(log), other(PEOPLE), factors=3)
    np.testing.assert_array_equal(found.taste, tm.factorize(log, PEOPLE, factors=3).taste)


def test_a_rank_index(other):
    orders = np.random.default_rng(0).random((12, 5)).argsort()
    lists = pd.DataFrame({"id": IDS, "ranking": [" > ".join(f"i{k}" for k in o) for o in orders]})
    found = tm.RankIndex(other(lists)).nearest(other(lists[:3]), 4)
    assert_frame_equal(found, tm.RankIndex(lists).nearest(lists[:3], 4))


@pytest.mark.parametrize("form", ["polars", "lazy", "reader", "dask"])
def test_own_factors(form, factors):
    taste, appeal = factors.iloc[:, :2], factors.iloc[:, 2:4]
    found = tm.own_factors(FORMS[form](taste, None), FORMS[form](appeal, None), IDS)
    np.testing.assert_array_equal(found.taste, taste)
    np.testing.assert_array_equal(found.appeal, appeal)


def test_typed_cells_are_read_as_from_parquet(tmp_path):
    table = pa.table(
        {
            "id": [2**60 + 1, None],
            "kind": pa.array([None, "b"]).dictionary_encode(),
            "options": [["x", "y"], None],
            "price": [Decimal("1.250"), None],
            "share": [1.125, None],
            "time": [datetime(2031, 4, 17, 17, 10), None],
            "yes": [True, None],
            "nothing": [None, None],
        }
    )
    parquet.write_table(table, file := tmp_path / "typed.parquet")
    assert cells(file)["id"] == [str(2**60 + 1), ""]
    kinds = list(map(type, read_table(file, everything=True).columns.values()))
    for given in (table, pl.from_arrow(table), Stream(pa.table(pl.from_arrow(table)))):
        assert cells(given) == cells(file)
    assert list(map(type, read_table(table, everything=True).columns.values())) == kinds


@pytest.mark.parametrize("writer", ["arrow", "polars"])
def test_partition_keys_become_columns(writer, tmp_path):
    table = pa.table(
        {"id": [*"pqrs"], "city": ["a/b c", "a/b c", "z=1", None], "year": [1, 2, 1, 1]}
    )
    folder = tmp_path / "run=7" / "people"
    if writer == "arrow":
        parquet.write_to_dataset(table, folder, ["city", "year"])
    else:
        pl.from_arrow(table).write_parquet(folder, partition_by=["city", "year"])
    found = pd.DataFrame(cells(folder)).sort_values("id", ignore_index=True)
    assert_frame_equal(found, pd.DataFrame(cells(table)))
    assert sorted(cells(folder, "year")["year"]) == ["1", "1", "1", "2"]


def test_people_partitioned_by_side(factors, tmp_path):
    PEOPLE.to_parquet(tmp_path, partition_cols=["side"])
    found, expected = (
        tm.read_cohort(factors, people=p, model="factors") for p in (tmp_path, PEOPLE)
    )
    assert_frame_equal(tm.match(found).pairs, tm.match(expected).pairs)


def test_a_folder_of_results_beside_the_parts_is_not_read(tmp_path):
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    nested(PEOPLE, tmp_path / "results")
    assert cells(tmp_path) == cells(PEOPLE)


def test_lists_of_ids_or_pairs_are_no_tables():
    columns = pl.Series(IDS), pd.Series(IDS), pa.chunked_array([IDS]), np.array(IDS)
    assert not any(map(is_table, ([], IDS, [("a.csv", "b.csv")], ["a.csv", "b"], *columns)))


def test_ids_that_look_like_files_are_ids(factors):
    cohort = tm.read_cohort(factors.assign(id=factors["id"] + ".csv"), model="factors")
    assert tm.recommend(cohort, 1, only=["p03.csv"])["id"].tolist() == ["p03.csv"]


def test_a_faulty_list_of_files_is_named(tmp_path):
    both = files(PEOPLE, tmp_path / "people")
    with pytest.raises(tm.InputError, match=r"gone\.csv: cannot read it"):
        read_table([*both, tmp_path / "gone.csv"])
    with pytest.raises(tm.InputError, match=r"z\.csv and 1 more: no column 'age'"):
        read_table(both).need("age", purpose="a rule")
    PEOPLE[["id"]].to_csv(tmp_path / "ids.csv", index=False)
    with pytest.raises(tm.InputError, match=r"ids\.csv: its columns differ"):
        read_table([*both, tmp_path / "ids.csv"])
