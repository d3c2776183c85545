"""The tasks of `ranks query` merge and write the hits, and the driver joins their bytes."""

import numpy as np
import pandas as pd
import pytest
from as_workers import AsWorkers

import tigermatch as tm
from tigermatch.rank_index import batches
from tigermatch.report.tables import write_table
from tigermatch.runtime import checkpoints, executor, shared_arrays
from tigermatch.runtime.mapped import mapping_of
from tigermatch.synth.ranks import RanksRecipe

PEOPLE = 1200


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """An index of seven shards, with ids that need quotes and guards."""
    ids = [f"=p,{k}" if k % 7 else f'"{k}"' for k in range(PEOPLE)]
    index = tm.RankIndex(RanksRecipe(people=PEOPLE, items=6).orders(), ids=ids, shard_size=180)
    index.remove(ids[5])
    index.save(path := tmp_path_factory.mktemp("index") / "index.npz")
    return index, path


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(batches, "_HITS_A_BATCH", 5000)
    monkeypatch.setattr(batches, "_ESTIMATED_A_TASK", 400)
    monkeypatch.setattr(checkpoints, "_is_worth_saving", lambda *_: True)


@pytest.fixture
def workers(monkeypatch):
    """Commands run on a stand-in for a cluster, which is added to this list."""
    started = []

    def start(threads):
        started.append(AsWorkers(next(iter(folders)), threads or 1))
        return started[-1]

    def starting(shared_folder, start_executor=executor.start_executor, **where):
        folders[:] = [shared_folder]
        return start_executor(**where)

    folders = []
    monkeypatch.setattr("tigermatch.cli.recording.start_executor", starting)
    monkeypatch.setattr(executor, "Threads", start)
    monkeypatch.setattr(shared_arrays, "_LEAST_BYTES", 256)
    return started


@pytest.fixture(scope="module", params=[("-k", 30), ("--radius", 0.3)])
def one_by_one(request, saved):
    """What is asked, and the hits of a query for each person."""
    (index, _), asked = saved, request.param
    search = index.nearest if asked[0] == "-k" else index.within
    hits = [search(None, asked[1], ids=[one]) for one in index.ids]
    return asked, pd.concat(hits, ignore_index=True)


@pytest.mark.parametrize("threads", [1, 16])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_the_file_is_that_of_one_table(cli, saved, one_by_one, request, tmp_path, ending, threads):
    (_, path), (asked, whole) = saved, one_by_one
    write_table(whole, expected := tmp_path / f"whole.{ending}")
    workers = request.getfixturevalue("workers")
    options = "--all", *asked, "--format", ending, "--threads", threads, "--out", tmp_path / "out"
    assert f"Neighbours: {len(whole):,}" in cli("ranks", "query", path, *options).err
    found = tmp_path / "out" / f"neighbours.{ending}"
    if ending == "csv":
        assert found.read_bytes() == expected.read_bytes()
    else:
        assert pd.read_parquet(found).equals(pd.read_parquet(expected))
    if threads == 1 and asked[0] == "--radius":
        assert workers[0].tasks <= 12 + 4 and workers[0].bytes_through_driver < len(whole)


@pytest.mark.parametrize("damaged", [False, True])
def test_a_stopped_query_loses_a_tenth_at_most(cli, saved, tmp_path, monkeypatch, damaged):
    again = "ranks", "query", saved[1], "--all", "--radius", 0.3, "--out"
    done, limit, search = [], np.inf, batches.search_shard

    def counted(coder, shard, queries, *args):
        if sum(done) >= limit:
            raise RuntimeError
        done.append(len(queries.own))
        return search(coder, shard, queries, *args)

    monkeypatch.setattr(batches, "search_shard", counted)
    cli(*again, tmp_path / "whole", "--threads", 1)
    limit, done[:] = 0.7 * (needed := sum(done)), []
    with pytest.raises(RuntimeError):
        cli(*again, tmp_path / "run", "--threads", 1)
    if damaged:
        first = min(tmp_path.rglob("*.pieces"), key=lambda path: path.stat().st_mtime_ns)
        first.write_bytes(first.read_bytes().replace(b"p,1", b"p,2"))
    limit, done[:] = np.inf, []
    assert ("damaged" in cli(*again, tmp_path / "run", "--threads", 3).err) == damaged
    assert sum(done) <= (0.4 + 0.1 * damaged) * needed
    ours, whole = (tmp_path / name / "neighbours.csv" for name in ("run", "whole"))
    assert ours.read_bytes() == whole.read_bytes() and not any(tmp_path.rglob("*.pieces"))


def test_a_worker_holds_one_shard_at_a_time(cli, saved, workers, tmp_path, monkeypatch):
    held, most, search = set(), [], batches.search_shard

    def searching(coder, shard, *args):
        assert mapping_of(shard.scan.panels)
        held.add(id(shard.scan.panels))
        most.append(len(held))
        return search(coder, shard, *args)

    monkeypatch.setattr(batches, "search_shard", searching)
    monkeypatch.setattr(batches, "release", lambda *some: held.difference_update(map(id, some)))
    assert cli("ranks", "query", saved[1], "--all", "-k", 50, "--out", tmp_path).status == 0
    assert set(most) == {1}


@pytest.mark.parametrize("queries", [2, 100, PEOPLE])
def test_a_call_with_a_folder_takes_no_batch_for_another(saved, tmp_path, queries):
    index, ids = saved[0], saved[0].ids[:queries]
    found = index.nearest(ids=ids, k=30, threads=1, folder=tmp_path)
    assert found.equals(index.nearest(ids=ids, k=30)) and not any(tmp_path.iterdir())


def test_an_index_with_no_lists_or_a_query_with_no_hits_gives_a_header(cli, saved, tmp_path):
    (empty := tm.RankIndex({"a": [0, 1]})).remove("a")
    empty.compact()
    empty.save(tmp_path / "empty")
    asked = (tmp_path / "empty", "--all"), (tmp_path / "empty", "--list", "0>1", "--list", "1>0")
    for more in (*asked, (saved[1], "--all", "--inner", 0.01)):
        assert cli("ranks", "query", *more, "-r", 0.01, "--out", tmp_path / "out").status == 0
        assert (tmp_path / "out" / "neighbours.csv").read_text() == "query,id,distance\n"
