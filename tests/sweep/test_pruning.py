"""Pruned lists and matchings, against exact ones."""

import json
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from surveys import SEEKS, pairs_of, read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.data.factors import Decisions
from tigermatch.matching.audit import count_blocking_pairs
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Threads
from tigermatch.sweep import forecast
from tigermatch.sweep.cell_index import build_cell_index
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.pruning import likely_candidates, pruned_candidates, shuffled
from tigermatch.synth.likes import LikesRecipe
from tigermatch.synth.ranks import RanksRecipe

PEOPLE = 5000
PRUNE = {"on": True, "recall": 0.7, "min_people": 1000}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return read_synthetic(synthetic_rows(PEOPLE), tmp_path_factory.mktemp("open"))


def found(exact, pruned):
    """For each entry of the exact lists, whether the pruned ones hold it with the same score."""
    columns = ["id", "candidate", "score"]
    return exact.merge(pruned[columns], "left", columns, indicator=True)["_merge"] == "both"


def lists(cohort, k, **changes):
    """The recommendations and what the run found out about its pruning."""
    pool, executor = cohort.pool(cohort.scoring(changes)).for_lists(), Executor()
    best, pruning = likely_candidates(executor, pool, pool.everyone(), None, k)
    rows, candidates, scores = best.entries()
    table = pd.DataFrame({"id": rows, "candidate": candidates, "score": scores})
    assert not table.duplicated(["id", "candidate"]).any()
    return table, pruning.summary().get("prune")


def assert_honest(report, recall, target=PRUNE["recall"]):
    assert report["approximate"]
    assert target <= recall < 1
    assert abs(report["recall"] - recall) < 4 * report["standard_error"]


@pytest.mark.parametrize("model", ["baseline", "pam"])
def test_the_target_is_met_and_the_reported_recall_is_the_true_one(cohort, model):
    exact, _ = lists(cohort, 5, model=model)
    pruned, report = lists(cohort, 5, model=model, prune=PRUNE)
    assert_honest(report, found(exact, pruned).mean())
    assert report["share_of_pairs"] < 0.6


@pytest.mark.parametrize("model", ["kernel", "soft-gated", "kendall"])
def test_the_other_models_are_as_honest(tmp_path, model):
    if model == "kendall":
        recipe = RanksRecipe(people=2000)
        cohort = tm.read_cohort(recipe.table(0), config=tomllib.loads(recipe.config()))
    else:
        cohort = read_synthetic(synthetic_rows(2000), tmp_path)
    pruned, report = lists(cohort, 5, model=model, prune=PRUNE)
    assert_honest(report, found(lists(cohort, 5, model=model)[0], pruned).mean())


def test_a_priority_is_the_same_however_it_is_computed(tmp_path):
    """Or the number of workers would decide whether a probe at the very edge is made."""
    cohort = read_synthetic(synthetic_rows(2000), tmp_path)
    pool = cohort.pool(cohort.config)
    cell_index = build_cell_index(Executor(), pool, shuffled(pool, pool.everyone()), None)
    together = cell_index.priority(np.arange(500))
    assert np.isfinite(together).sum() > 500
    np.testing.assert_array_equal([cell_index.priority([row])[0] for row in range(500)], together)


def test_a_first_threshold_that_is_too_high_shortens_no_list(cohort, monkeypatch):
    usual = lists(cohort, 5, prune=PRUNE)[1]
    monkeypatch.setattr("tigermatch.sweep.pruning._TOO_HIGH", 0.5)
    (exact, _), (pruned, report) = lists(cohort, 5), lists(cohort, 5, prune=PRUNE)
    assert usual["rescued"] < PEOPLE / 20 < report["rescued"]
    pd.testing.assert_series_equal(pruned.groupby("id").size(), exact.groupby("id").size())
    assert_honest(report, found(exact, pruned).mean())


def test_the_index_guesses_who_is_wanted_and_whose_list_ends_high(cohort):
    pool, exact = cohort.pool(cohort.config), lists(cohort, 5)[0]
    people = shuffled(pool, pool.everyone())
    index = build_cell_index(Executor(), pool, people, None)
    last = exact.groupby("id")["score"].min()[people]
    wanted = np.bincount(exact["candidate"], minlength=PEOPLE)[people]
    assert np.corrcoef(index.standard, last)[0, 1] > 0.3
    assert np.corrcoef(-index.level, wanted)[0, 1] > 0.1


def test_nobody_misses_those_whom_all_want(tmp_path):
    cohort = read_synthetic(synthetic_rows(3000, "popular"), tmp_path)
    pruned, report = lists(cohort, 3, prune=PRUNE)
    assert report["approximate"] and found(lists(cohort, 3)[0], pruned).all()


def test_rules_that_leave_little_choice_cost_no_sample(tmp_path):
    rows = synthetic_rows(2000).assign(campus=np.arange(2000) % 10)
    cohort = read_synthetic(rows, tmp_path, rule=[{"kind": "same", "attribute": "campus"}])
    pool, executor = cohort.pool(cohort.scoring({"prune": PRUNE})), Executor()
    lists, pruning = pruned_candidates(executor, pool, pool.everyone(), None, 5)
    assert lists is None and "to choose from" in pruning.exact_because[0]
    assert executor.pairs_swept == 0


def test_a_higher_target_scores_more_pairs(cohort):
    low, high = (lists(cohort, 5, prune=PRUNE | {"recall": r})[1] for r in (0.4, 0.85))
    assert 0.4 <= low["recall"] < 0.85 <= high["recall"]
    assert low["share_of_pairs"] < high["share_of_pairs"]


def test_one_way_scores_of_some_rows_against_other_columns(cohort):
    pool = cohort.pool(cohort.scoring({"prune": PRUNE, "model": "pam"})).directional()
    rows, cols, executor = pool.everyone()[:3000], pool.everyone()[1000:], Executor()
    pruned, pruning = likely_candidates(executor, pool, rows, cols, 5)
    exact = best_candidates(executor, pool, rows, cols, 5)
    assert_honest(pruning.summary()["prune"], pruned.holds(*exact.entries()[:2]).mean())
    assert np.isin(pruned.entries()[1], cols).all()


def test_likes_leave_one_list_and_stay_on_the_other():
    factors = LikesRecipe(people=2500).true_factors()
    first = lists(tm.read_cohort(factors), 1)[0]
    liked = Decisions(first["id"].to_numpy(), first["candidate"].to_numpy(), np.ones(PEOPLE, bool))
    cohort = tm.read_cohort(replace(factors, decisions=liked))
    pruned, report = lists(cohort, 5, prune=PRUNE)
    assert_honest(report, found(lists(cohort, 5)[0], pruned).mean())
    assert not found(first, pruned).any()


def test_the_boost_of_merged_comes_from_pruned_lists(tmp_path):
    cohort = read_synthetic(synthetic_rows(2000), tmp_path)
    table = tm.recommend(cohort, k=3, model="merged", prune=PRUNE | {"recall": 0.5})
    assert table.attrs["prune"]["approximate"] and table.attrs["prune"]["k"] > 3
    assert len(table) > 2.99 * 2000 and not table.duplicated(["id", "candidate"]).any()


def test_nobody_is_starved_by_the_rules(tmp_path):
    rows = synthetic_rows(PEOPLE).assign(age=np.random.default_rng(0).normal(30, 4, PEOPLE))
    rows = rows.astype({"gender": str, "seeking": str})
    rows.loc[rows.index[:12], ["gender", "seeking", "age"]] = "nonbinary", "nonbinary", 60
    within = {"kind": "within", "attribute": "age", "gap": 8}
    cohort = read_synthetic(rows, tmp_path, rule=[SEEKS, within])
    exact, _ = lists(cohort, 5)
    pruned, report = lists(cohort, 5, prune=PRUNE | {"recall": 0.6})
    hit, lengths = found(exact, pruned), exact.groupby("id").size()
    assert_honest(report, hit.mean(), 0.6)
    pd.testing.assert_series_equal(pruned.groupby("id").size(), lengths)
    assert (lengths < 5).any() and hit[exact["id"].map(lengths) < 5].all()
    pool = cohort.pool(cohort.config)
    assert pool.allows(*(pruned[end].to_numpy(np.int32, True) for end in ("id", "candidate"))).all()
    assert hit.groupby(pool.classes[exact["id"]]).mean().min() > 0.55


def test_small_classes_get_as_much_recall_as_large_ones(tmp_path):
    # A tenth are on campuses that are too small for cells of their own.
    campus = np.arange(PEOPLE) % 100 * (np.arange(PEOPLE) % 100 >= 90)
    rule = {"kind": "same", "attribute": "campus"}
    cohort = read_synthetic(synthetic_rows(PEOPLE).assign(campus=campus), tmp_path, rule=[rule])
    exact, (pruned, report) = lists(cohort, 5)[0], lists(cohort, 5, prune=PRUNE)
    assert report["approximate"]
    assert found(exact, pruned)[campus[exact["id"]] > 0].mean() > 0.9


def test_the_same_lists_for_any_row_order_or_threads(tmp_path):
    results = []
    for order, threads in enumerate((1, 3)):
        rows = synthetic_rows(PEOPLE).sample(frac=1, random_state=order)
        cohort, executor = read_synthetic(rows, tmp_path, rule=[SEEKS]), Executor(Threads(threads))
        pool = cohort.pool(cohort.scoring({"prune": PRUNE}))
        lists, pruning = likely_candidates(executor, pool, pool.everyone(), None, 4)
        owner, other, _ = lists.entries()
        assert pruning.approximate
        results.append(({*zip(cohort.ids[owner], cohort.ids[other], strict=True)}, pruning))
    assert results[0] == results[1]


def test_a_pruned_matching_says_so_and_estimates_its_blocking_pairs(cohort, caplog):
    exact, pruned = tm.match(cohort), tm.match(cohort, prune=PRUNE)
    assert "approximate" in caplog.text and pruned.details["prune"]["approximate"]
    assert pruned.checked == "sample" and not pruned.stable
    assert pruned.total_weight > 0.99 * exact.total_weight
    assert len(pruned.unmatched) <= len(exact.unmatched) + 10
    have = pruned.pairs.melt("score").set_index("value")["score"].reindex(cohort.ids).to_numpy()
    count, _ = count_blocking_pairs(Executor(), cohort.pool(cohort.config), have)
    assert pruned.details["blocking_pairs_estimate"] == pytest.approx(count, rel=0.15)
    same = tm.match(cohort, solver="roommates", prune=PRUNE)
    assert pairs_of(same.pairs) == pairs_of(pruned.pairs)


def test_a_pruned_matching_keeps_to_capacities_and_rules(tmp_path):
    cohort = read_synthetic(synthetic_rows(PEOPLE), tmp_path, rule=[SEEKS], capacity=3)
    matching = tm.match(cohort, prune=PRUNE)
    a, b = (cohort.ids.get_indexer(matching.pairs[end]).astype(np.int32) for end in "ab")
    assert matching.details["prune"]["approximate"]
    assert len(pairs_of(matching.pairs)) == len(a) > 1.4 * PEOPLE
    assert np.bincount(np.append(a, b)).max() == 3
    assert cohort.pool(cohort.config).allows(a, b).all()


@pytest.mark.parametrize(
    ("shape", "people", "changes", "why"),
    [
        ("typical", 300, {}, "only from 1,000 people"),
        ("typical", 300, {"solver": "max-weight"}, "every pair for its optimum"),
        ("typical", 300, {"preferences": "directional"}, "any pair may block"),
        ("typical", 1400, {"min_score": 84}, "few pairs are eligible"),
        ("alike", 1400, {}, "100% of the pairs"),
    ],
)
def test_where_pruning_cannot_pay_the_result_is_exact(tmp_path, shape, people, changes, why):
    cohort = read_synthetic(synthetic_rows(people, shape), tmp_path)
    exact, pruned = tm.match(cohort, **changes), tm.match(cohort, prune=PRUNE, **changes)
    pd.testing.assert_frame_equal(pruned.pairs, exact.pairs)
    assert not pruned.details["prune"]["approximate"] and pruned.checked == "all pairs"
    assert why in pruned.details["prune"]["exact_because"][0]


def test_pruning_stops_where_everyone_wants_the_same_few(tmp_path):
    cohort = read_synthetic(synthetic_rows(3000, "popular"), tmp_path)
    matching = tm.match(cohort, prune=PRUNE)
    assert "want the same few" in matching.details["prune"]["exact_because"][0]
    assert matching.total_weight == pytest.approx(tm.match(cohort).total_weight, rel=1e-3)


def test_a_long_exact_run_is_announced(cohort, monkeypatch, caplog):
    monkeypatch.setattr(forecast, "FEWEST_PEOPLE", 0)
    monkeypatch.setattr(forecast, "LONG_SECONDS", 0)
    tm.recommend(cohort, k=1)
    assert caplog.text.count("--prune") == 1 and "pairs will take roughly 0:00" in caplog.text


def test_the_command_reports_its_recall(cli, tmp_path):
    made, out = tmp_path / "cohort", tmp_path / "out"
    cli("synth", "cohort", "-n", 4000, "--format", "parquet", "--out", made)
    config = made / "tigermatch.toml"
    config.write_text(config.read_text() + "[prune]\nrecall = 0.6\nmin_people = 1000\n")
    run = cli("recommend", made / "export.parquet", "--config", config, "--prune", "--out", out)
    report = json.loads((out / "summary.json").read_text())["prune"]
    assert report["approximate"] and f"Recall@10 is {report['recall']:.3f}" in run.err


def test_check_says_that_its_trial_was_pruned(cli, tmp_path):
    cli("synth", "cohort", "-n", 3000, "--out", tmp_path)
    config = tmp_path / "tigermatch.toml"
    config.write_text(config.read_text() + "[prune]\non = true\nmin_people = 1000\nrecall = 0.5\n")
    cli("check", tmp_path / "export.csv", "--config", config, "--out", tmp_path / "run")
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["prune"]["approximate"]
