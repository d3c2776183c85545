"""The sweep as a cluster runs it: its plan, what the driver handles, and what a worker holds."""

import itertools
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from as_workers import AsWorkers
from surveys import SEEKS, read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.learning.evaluation.candidates import Constant
from tigermatch.market.balance import Balanced
from tigermatch.matching.derived import Blocking, Rescaled, Surplus
from tigermatch.report import recommendations
from tigermatch.run import Run
from tigermatch.runtime import checkpoints, file_tasks, shared_arrays
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Threads
from tigermatch.sweep import driver, tiles
from tigermatch.sweep.blocks import plan
from tigermatch.sweep.driver import exact_candidates
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scorer import _ScorerAmong

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return read_synthetic(synthetic_rows(3000), tmp_path_factory.mktemp("cohort"), rule=[SEEKS])


def on_workers(folder, threads=1, block=None):
    executor = Executor(AsWorkers(folder / "shared", threads), block=block)
    executor.checkpoint_in(folder / "blocks" / "run")
    return executor


def crowd(people):
    return Pool(Constant(people), [], np.zeros(people, np.uint64), None)


@pytest.mark.parametrize("people", [100_000, 1_000_000, 6_000_000])
def test_blocks_are_few_and_a_kill_loses_a_tenth_at_most(people):
    pool = crowd(people)
    for threads in (1, 2, 64):
        groups, rounds = planned = plan(pool, pool.everyone(), None, threads)
        sizes = sorted(groups.pairs(*block) for blocks in rounds for block in blocks)
        assert planned.pairs == people * (people - 1) // 2
        assert sum(sizes[-threads:]) <= planned.pairs / 10
        assert len(sizes) <= max(15 * threads, min(people // 30_000 + 1, 129) ** 2 / 1.9)


@pytest.mark.parametrize("rising", [True, False])
@pytest.mark.parametrize("threads", [1, 3, 50])
def test_a_plan_holds_each_eligible_pair_once(cohort, threads, rising):
    pool = cohort.pool(cohort.config)
    rows = pool.everyone()[pool.viable][:700]
    for cols in (None, [rows[:40], rows[40:500]]):
        groups, rounds = plan(pool, rows, cols, threads, 90, rising)
        met = np.zeros((len(pool), len(pool)), np.int8)
        for block in itertools.starmap(groups.block, itertools.chain(*rounds)):
            met[np.ix_(block.rows, block.across)] += 1
            if cols is None and block.cols is not None:
                met[np.ix_(block.cols, block.rows)] += 1
        others = rows if cols is None else rows[:500]
        assert met.max() == 1 and met[np.ix_(rows, others)][pool.classes_meet(rows, others)].all()


def test_a_block_of_several_windows_gives_the_same_lists(cohort, monkeypatch):
    pool = cohort.pool(cohort.config)
    for cols in (None, pool.everyone()[::2].copy()):
        plain = exact_candidates(Executor(), pool, pool.everyone(), cols, 4)
        with monkeypatch.context() as patch:
            patch.setattr(tiles, "WINDOW", 500)
            patch.setattr(tiles, "TILE", 256)
            np.testing.assert_equal(
                exact_candidates(Executor(), pool, pool.everyone(), cols, 4), plain
            )


def test_the_driver_handles_no_list_and_no_threshold(tmp_path):
    """Just enough people for the lists to be stacked from two parts."""
    people = 70_000
    pool = Pool(
        Constant(people), [], np.random.default_rng(0).permutation(people).astype("u8"), None
    )
    rows, cols, executor = pool.everyone(), pool.everyone()[:60], on_workers(tmp_path, block=20_000)
    for part in (cols[:30], cols):
        lists = exact_candidates(executor, pool, rows, part, 3, likely=10)
        np.testing.assert_equal(lists, exact_candidates(Executor(), pool, rows, part, 3))
    workers = executor.scheduler.inner
    assert (
        workers.tasks > 30
        and workers.bytes_through_driver < 2500 * workers.tasks < lists.score.nbytes
    )


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"model": "pam"},
        {"balance": {"on": True}},
        {"prune": {"on": True, "min_people": 1000, "recall": 0.5}},
    ],
    ids=str,
)
def test_workers_write_the_same_bytes(cohort, tmp_path, monkeypatch, changes):
    monkeypatch.setattr(shared_arrays, "_LEAST_BYTES", 1000)
    monkeypatch.setattr(file_tasks, "_JOINED_A_TASK", 20_011)
    table = tm.recommend(cohort, 4, **changes)
    written = []
    for number, executor in enumerate([Executor(Threads(2)), on_workers(tmp_path, 9)]):
        run = Run.of(cohort, executor, **changes)
        found = run.recommend(run.read_list_request(4))
        found.table.write(executor, path := tmp_path / f"{number}.csv")
        written.append(path.read_bytes())
        monkeypatch.setattr(recommendations, "_ENTRIES_A_TASK", 1700)
    assert written[0] == written[1] and written[0].count(b"\n") == len(table) + 1
    pd.testing.assert_frame_equal(found.table.frame(executor), table)
    assert not list(tmp_path.glob("*parts*"))


def test_parquet_of_very_many_lists_is_a_folder_of_parts(cli, tmp_path, monkeypatch):
    cli("synth", "cohort", "-n", 300, "--out", tmp_path)
    command = "recommend", tmp_path / "export.csv", "--config", tmp_path / "tigermatch.toml"
    path, tables = tmp_path / "run" / "recommendations.parquet", []
    monkeypatch.setattr(recommendations, "_ENTRIES_A_TASK", 700)
    for most in (300, 299, 300):
        monkeypatch.setattr(recommendations, "_MOST_IN_ONE_FILE", most)
        assert cli(*command, "--format", "parquet", "--out", path.parent).status == 0
        assert path.is_dir() == (most < 300)
        tables.append(pd.read_parquet(path))
    assert len(tables[0]) > 2500 and all(table.equals(tables[0]) for table in tables)


@pytest.mark.parametrize(
    "options", [{}, {"solver": "max-weight"}, {"preferences": "directional"}], ids=str
)
def test_workers_give_the_same_matching_and_report(tmp_path, monkeypatch, options):
    monkeypatch.setattr(shared_arrays, "_LEAST_BYTES", 1000)
    cohort, found = read_synthetic(synthetic_rows(601), tmp_path, rule=[SEEKS], trios=True), []
    for executor in (Executor(), on_workers(tmp_path, 3, block=200)):
        run = Run.of(cohort, executor)
        matching = run.match(run.read_match_request(**options))
        tables = matching.pairs, matching.unmatched, run.check()
        found.append(
            [*(table.to_csv() for table in tables), matching.blocking_pairs, run.report(matching)]
        )
    assert found[0] == found[1]


def test_a_scorer_that_builds_on_another_narrows_to_some_people(cohort):
    pool, random = cohort.pool(cohort.config), np.random.default_rng(0)
    values, partner = random.random(len(pool), np.float32), random.permutation(pool.everyone())
    people, places = partner[:50], np.arange(50, dtype=np.int32)
    for scorer in (
        Rescaled(pool, 1, 3),
        Rescaled(pool, -1, 0),
        Surplus(pool, values),
        Blocking(pool, pool.scorer.directional(), values / 2),
        Balanced(pool, 0.1, values.astype(float)),
    ):
        near, expected = scorer.among(people), scorer.block(people, people[::-1].copy())[:50, :50]
        assert not isinstance(near, _ScorerAmong) and np.isfinite(expected).any()
        np.testing.assert_array_equal(near.block(places, places[::-1].copy())[:50, :50], expected)


def test_a_sweep_keeps_little_more_on_disk_than_its_lists(cohort, tmp_path, monkeypatch):
    sizes, write = [], checkpoints.write_block

    def measured(path, outputs):
        sizes.append(sum(file.stat().st_size for file in path.parent.glob("*")))
        return write(path, outputs)

    monkeypatch.setattr(checkpoints, "write_block", measured)
    pool = cohort.pool(cohort.config).with_rules([])
    lists = exact_candidates(on_workers(tmp_path, block=150), pool, pool.everyone(), None, 30)
    assert len(sizes) > 250 and max(sizes) < 4 * (lists.score.nbytes + lists.candidate.nbytes)


@pytest.mark.parametrize("short", [0.03, 0.5])
def test_lists_that_start_from_a_sampled_threshold_are_the_same(
    cohort, tmp_path, monkeypatch, short
):
    pool = cohort.pool(cohort.config)
    for cols in (None, pool.everyone()[::2].copy()):
        plain = exact_candidates(Executor(), pool, pool.everyone(), cols, 4)
        with monkeypatch.context() as patch:
            patch.setattr(driver, "_FEWEST_FOR_A_CUTOFF", 300)
            patch.setattr(driver, "_SHORT", short)
            patch.setattr(driver, "_lists", sweeps := Mock(wraps=driver._lists))
            found = exact_candidates(on_workers(tmp_path), pool, pool.everyone(), cols, 4)
        assert sweeps.call_count == 3  # the sample, everyone, and those whose lists came short
        np.testing.assert_equal(found.entries(), plain.entries())
