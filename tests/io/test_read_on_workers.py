"""Workers read a large cohort into shared files, and it is the cohort that threads read."""

import gc
import hashlib
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from as_workers import AsWorkers

from tigermatch.data.people import People
from tigermatch.data.texts import Texts
from tigermatch.errors import InputError
from tigermatch.io.cohort import load_cohort
from tigermatch.io.tables import delimited, ranges
from tigermatch.runtime.clusters import local_cluster
from tigermatch.runtime.executor import Executor, start_executor
from tigermatch.runtime.file_tasks import file_digests
from tigermatch.runtime.mapped import mapping_of
from tigermatch.runtime.schedulers import Inline, Threads

pytestmark = pytest.mark.skipif(os.name != "posix", reason="results stay in files only there")
ROWS = 70_000  # more than one part
QUESTIONS = [f"q{k}" for k in range(12)]
CONFIG = {
    "id": "id",
    "email": "email",
    "name": "name",
    "timestamp": "time",
    "withdrawn": ["p7"],
    "question": [{"column": name, "type": "scale", "max": 5} for name in QUESTIONS],
    "consent": [{"column": "agree"}],
    "rule": [{"kind": "seeks", "attribute": "gender", "wants": "seeking"}],
}


@pytest.fixture(scope="module")
def export():
    """With a later submission, namesakes, someone who does not consent, and an empty row."""
    random, numbers = np.random.default_rng(0), pd.Series(range(ROWS)).astype(str)
    frame = pd.DataFrame({"id": "p" + numbers, "email": numbers + "@x.org", "name": "A " + numbers})
    frame["time"], frame["agree"] = "2031-01-20 10:00", "Yes"
    for name in ("gender", "seeking"):
        frame[name] = random.choice(["woman", "man"], ROWS)
    for name in QUESTIONS:
        frame[name] = random.choice(["", *"12345"], ROWS)
    frame.loc[69_000, ["email", "time"]] = "5@X.org", "2031-01-21 10:00"
    frame.loc[68_000, "name"] = "a 9"
    frame.loc[67_000, ["agree", "q0"]] = "No", "no number"
    frame.loc[300] = ""
    return frame


@pytest.fixture(params=["csv", "parquet"])
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_EDITED_BYTES", 0)
    monkeypatch.setattr(ranges, "_RANGE_BYTES", 1 << 20)

    def save(frame):
        path = tmp_path / f"export.{request.param}"
        getattr(frame, f"to_{request.param}")(path, index=False)
        return path

    monkeypatch.setattr("tigermatch.io.tables.typed._ROWS_A_PIECE", 10_000)
    return save


def facts(executor, path):
    cohort = load_cohort(executor, path, config=CONFIG)
    pool, people = cohort.pool(cohort.config, executor), cohort.people
    arrays = [*cohort.answers.sheet, pool.keys, pool.classes, pool.viable, people.ids]
    for column in [*people.attributes.values(), *people.signups.keys]:
        arrays += [list(column.cells), column.codes, column.row_numbers]
    return cohort, pool, [*arrays, people.signups.person]


def test_workers_and_threads_read_one_cohort(export, saved, tmp_path, caplog):
    path, workers = saved(export), AsWorkers(tmp_path / "shared", threads=2)
    expected, notes = facts(Executor(Inline()), path)[2], list(caplog.messages)
    for scheduler in (Threads(2), workers):
        caplog.clear()
        cohort, pool, found = facts(Executor(scheduler), path)
        assert all(map(np.array_equal, found, expected)) and caplog.messages == notes
    assert len(notes) == 3 and len(cohort) == ROWS - 2 and len(cohort.rules) == 2
    assert cohort.people.former == {"p5": 68_998} and cohort.ids[cohort.plan.gone].tolist() == [
        "p7",
        "p67000",
    ]
    assert np.array_equal(
        pool.keys, pd.util.hash_array(cohort.ids.to_numpy(object), hash_key="0" * 16)
    )

    in_files = [*cohort.answers.sheet[:3], pool.keys, cohort.people.attributes["gender"].codes]
    assert all(mapping_of(array) is not None for array in in_files)
    assert isinstance(cohort.people.signups.keys[0].cells, Texts)
    assert workers.bytes_through_driver < 2 * ROWS

    del cohort, pool, found, in_files, scheduler, workers
    gc.collect()
    assert not list((tmp_path / "shared").iterdir())


def test_a_fault_that_a_worker_finds_has_its_row(export, saved, tmp_path):
    path = saved(export.assign(id=export["id"].mask(export.index == 66_000, "")))
    row = 66_002 if path.suffix == ".csv" else 66_001
    with pytest.raises(InputError, match=f"row {row}, column 'id': the id is blank"):
        load_cohort(Executor(AsWorkers(tmp_path / "shared")), path, config=CONFIG)


@pytest.mark.parametrize("saved", ["csv"], indirect=True)
def test_a_real_cluster_with_and_without_a_shared_folder(export, saved, tmp_path):
    path, expected = saved(export), facts(Executor(Inline()), tmp_path / "export.csv")[2]
    (tmp_path / "shared").mkdir()
    with local_cluster(1) as client:
        for folder in (tmp_path / "shared", None):
            with start_executor(client=client, shared_folder=folder) as executor:
                assert all(map(np.array_equal, facts(executor, path)[2], expected))


@pytest.mark.parametrize("dtype", [object, "string[pyarrow]"])
def test_keys_are_those_of_all_ids_at_once(tmp_path, dtype):
    ids = np.array([f"é{k}" for k in range(ROWS)], object)
    keys = People(pd.Index(ids, dtype=dtype)).keys(26, Executor(AsWorkers(tmp_path)))
    assert np.array_equal(keys, pd.util.hash_array(ids, hash_key="000000000000001a"))


def test_tasks_work_out_the_digests_of_large_files(tmp_path):
    contents, workers = [b"small", b"large" * 300_000], AsWorkers(tmp_path / "shared")
    for path, content in zip(paths := [tmp_path / "a", tmp_path / "b"], contents, strict=True):
        path.write_bytes(content)
    digests = list(file_digests(Executor(workers), paths))
    assert digests == [hashlib.sha256(content).digest() for content in contents]
    assert workers.tasks == 1


def test_more_arrays_are_mapped_than_files_may_be_open(tmp_path):
    script = """
import pathlib, resource, sys, numpy as np
from tigermatch.runtime.shared_arrays import SharedArrays
resource.setrlimit(resource.RLIMIT_NOFILE, (50, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
sent = SharedArrays(pathlib.Path(sys.argv[1])).send([np.full(10_000, k) for k in range(80)])
print(sum(array[0] for array in sent.load()))
"""
    assert int(subprocess.check_output([sys.executable, "-c", script, tmp_path])) == sum(range(80))
