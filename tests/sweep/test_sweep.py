"""The sweep, its screens and the stable matching, against the whole matrix."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from surveys import (
    SEEKS,
    best_lists,
    both_ways,
    greedy_pairs,
    pairs_of,
    ranked_pairs,
    read_synthetic,
    surveys,
    synthetic_rows,
)

import tigermatch as tm
from tigermatch.kernels.order import Hits, Side, Thresholds
from tigermatch.matching import audit, greedy
from tigermatch.models import bounded
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Threads
from tigermatch.sweep.driver import best_candidates, exact_candidates
from tigermatch.sweep.pool import joint_classes
from tigermatch.sweep.tiles import scan_rows

SHAPES = ["typical", "independent", "alike", "popular"]


def matchings(people):
    """Every way to pair some of these people."""
    if not people:
        yield []
        return
    first, *rest = people
    yield from matchings(rest)
    for other in rest:
        for pairs in matchings([person for person in rest if person != other]):
            yield [(first, other), *pairs]


@settings(max_examples=50)
@given(surveys(most_people=7))
def test_the_matching_is_the_only_stable_one(survey):
    cohort, _ = both_ways(survey, mandatory="weight", baseline={"penalty": 10})
    a, b, _ = ranked_pairs(cohort)
    rank = {pair: k for k, pair in enumerate(zip(a.tolist(), b.tolist(), strict=True))}
    stable = []
    for pairs in matchings(list(range(len(cohort)))):
        if all(pair in rank for pair in pairs):
            have = {person: rank[pair] for pair in pairs for person in pair}
            if not any(all(k < have.get(p, len(rank)) for p in pair) for pair, k in rank.items()):
                stable.append({frozenset(cohort.ids[list(pair)]) for pair in pairs})
    matching = tm.match(cohort)
    assert stable == [pairs_of(matching.pairs)]
    assert sorted(
        [*matching.pairs["a"], *matching.pairs["b"], *matching.unmatched["id"]]
    ) == sorted(cohort.ids)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rules", [[], [SEEKS]], ids=["open", "seeks"])
def test_lists_and_matching_equal_brute_force(tmp_path, shape, rules):
    cohort = read_synthetic(synthetic_rows(1400, shape), tmp_path, rule=rules)
    listed = tm.recommend(cohort, k=3)
    pd.testing.assert_frame_equal(listed.drop(columns="rank"), best_lists(cohort, 3))
    matching = tm.match(cohort)
    assert pairs_of(matching.pairs) == greedy_pairs(cohort)
    assert (matching.blocking_pairs, matching.checked) == (0, "all pairs")


@pytest.mark.parametrize(
    "changes",
    [
        {"model": "pam"},
        {"model": "kernel"},
        {"model": "merged"},
        {"baseline": {"mean": "arithmetic"}},
        {"min_score": 72.5},
        {"min_score": -1, "baseline": {"penalty": 650}},
        {"mandatory": "weight", "seed": 5},
    ],
    ids=str,
)
def test_every_model_and_setting_equals_brute_force(tmp_path, monkeypatch, changes):
    monkeypatch.setattr(bounded, "_FEWEST_PEOPLE", 0)
    cohort = read_synthetic(synthetic_rows(1100), tmp_path, rule=[SEEKS])
    listed = tm.recommend(cohort, k=5, **changes)[["id", "candidate", "score"]]
    pd.testing.assert_frame_equal(listed, best_lists(cohort, 5, **changes))
    assert pairs_of(tm.match(cohort, **changes).pairs) == greedy_pairs(cohort, **changes)


@settings(max_examples=60)
@given(surveys(most_people=70))
def test_no_screen_drops_a_pair_that_just_reaches_its_threshold(survey):
    for mean in ("geometric", "arithmetic"):
        cohort, _ = both_ways(
            survey, min_overlap=1, other_domains=0.3, baseline={"mean": mean, "penalty": 9}
        )
        pool, (a, b, scores) = cohort.pool(cohort.config), ranked_pairs(cohort)
        thresholds = np.full(len(pool), np.inf, np.float32)
        thresholds[a[::3]] = scores[::3]
        side = Side(
            pool.everyone(), pool.keys, Thresholds(thresholds, np.zeros(len(pool), np.uint64))
        )
        for both in (False, True):
            out, panel = Hits.room(len(pool) ** 2), pool.screen.panel(side.people)
            out = out.of(slice(pool.screen.survivors(side, side, panel, panel, both, out)))
            due = scores >= (np.maximum if both else np.minimum)(thresholds[a], thresholds[b])
            assert {*zip(a[due], b[due], strict=True)} <= {*zip(out.row, out.col, strict=True)}


@pytest.mark.parametrize("shape", ["typical", "alike", "popular"])
def test_the_same_pairs_for_any_row_order_block_size_list_length_or_threads(tmp_path, shape):
    rows, found = synthetic_rows(900, shape), []
    for order, (block, threads, k) in enumerate(
        [(None, 1, 24), (130, 2, 1), (64, 5, 3), (700, 3, 900)]
    ):
        cohort = read_synthetic(rows.sample(frac=1, random_state=order), tmp_path, rule=[SEEKS])
        executor = Executor(Threads(threads), block=block)
        pairs = greedy.stable_matching(executor, cohort.pool(cohort.config), k=k).pairs
        found.append(set(map(frozenset, cohort.ids.to_numpy()[pairs])))
    assert len(found[0]) > 350
    assert all(other == found[0] for other in found)


def test_the_seed_and_not_the_alphabet_decides_ties(tmp_path):
    cohort = read_synthetic(synthetic_rows(200, "alike"), tmp_path)
    one, other = (tm.match(cohort, seed=seed).pairs for seed in (1, 2))
    assert len(pairs_of(one) & pairs_of(other)) < 10
    assert (one["b"].str[1:].astype(int) - one["a"].str[1:].astype(int)).median() > 20


@pytest.mark.parametrize(("shape", "most"), [("typical", 1.5), ("alike", 1.5), ("popular", 3)])
def test_matching_takes_few_sweeps(tmp_path, shape, most):
    cohort = read_synthetic(synthetic_rows(5000, shape), tmp_path)
    executor = Executor()
    greedy.stable_matching(executor, cohort.pool(cohort.config))
    assert executor.pairs_swept <= most * 5000 * 4999 / 2


def test_blocks_of_classes_that_cannot_meet_are_skipped(tmp_path):
    rows = synthetic_rows(3000).assign(
        gender=["woman", "man"] * 1500, seeking=["man", "woman"] * 1500
    )
    cohort, executor = read_synthetic(rows, tmp_path, rule=[SEEKS]), Executor()
    pool = cohort.pool(cohort.config)
    best_candidates(executor, pool, pool.everyone(), None, 1)
    assert 1490**2 < executor.pairs_swept <= 1500**2


@pytest.mark.parametrize("sample", [None, 300])
def test_the_audit_counts_the_blocking_pairs_of_a_poor_matching(tmp_path, monkeypatch, sample):
    cohort = read_synthetic(synthetic_rows(1100), tmp_path, rule=[SEEKS])
    pool, (a, b, scores) = cohort.pool(cohort.config), ranked_pairs(cohort)
    have = np.random.default_rng(0).choice([np.nan, *scores[:20000:100]], len(pool))
    blocking = ~(scores <= have[a]) & ~(scores <= have[b])
    if sample:
        monkeypatch.setattr(audit, "ALL_PAIRS_UP_TO", 1000)
        monkeypatch.setattr(audit, "SAMPLE", sample)
        chosen = np.argsort(pool.keys)[:sample]
        blocking &= np.isin(a, chosen) | np.isin(b, chosen)
    assert blocking.sum() > 100
    checked = "sample" if sample else "all pairs"
    assert audit.count_blocking_pairs(Executor(block=400), pool, have) == (blocking.sum(), checked)


def test_a_real_survey_equals_brute_force_through_the_screens(public_data, cli, tmp_path):
    survey, config = public_data / "young_people_survey.csv", tmp_path / "config.toml"
    assert cli("init", survey, "--out", config).status == 0
    cohort = tm.read_cohort(survey, config=config)
    matching = tm.match(cohort, model="baseline")
    assert pairs_of(matching.pairs) == greedy_pairs(cohort, model="baseline")
    assert matching.stable and len(matching.pairs) > 490


@pytest.mark.parametrize("width", [7, 64, 500])
def test_a_row_scan_holds_the_score_of_each_allowed_pair(tmp_path, width):
    cohort = read_synthetic(synthetic_rows(150), tmp_path, rule=[SEEKS])
    pool = cohort.pool(cohort.config)
    rows, cols = pool.everyone()[5::11], pool.everyone()[::-1].copy()
    a, b = rows.repeat(len(cols)), np.tile(cols, len(rows))
    expected = np.where(pool.allows(a, b) & (a != b), pool.scorer.pairs(a, b), np.nan)
    assert 0 < np.isnan(expected).mean() < 1
    np.testing.assert_array_equal(scan_rows(pool, rows, cols, width).ravel(), expected)
    assert scan_rows(pool, rows, cols[:0], width).shape == (len(rows), 0)


def test_starting_thresholds_only_cut_lists_short(tmp_path):
    cohort = read_synthetic(synthetic_rows(150), tmp_path)
    pool = cohort.pool(cohort.config)
    rows, cutoffs = pool.everyone()[::-2].copy(), np.linspace(0, 90, 75, dtype=np.float32)
    start = Thresholds.above(cutoffs)
    row, candidate, score = exact_candidates(Executor(), pool, rows, pool.everyone(), 5).entries()
    above = score > cutoffs[row]
    assert 0 < above.mean() < 1
    cut = exact_candidates(Executor(), pool, rows, pool.everyone(), 5, start=start)
    np.testing.assert_array_equal(cut.entries(), [row[above], candidate[above], score[above]])
    np.testing.assert_array_equal(start.score, Thresholds.above(cutoffs).score)


@pytest.mark.parametrize(("ones", "others"), [(1, 128), (3, 21), (2, 32), (200, 200), (9, 10**6)])
def test_joint_classes_keep_their_order_in_a_type_with_room_to_split(ones, others):
    random = np.random.default_rng(0)
    one, other = random.integers(ones, size=5000), random.integers(others, size=5000)
    joint = joint_classes(one.astype(np.uint8), other)
    assert np.array_equal(joint, np.unique(one * others + other, return_inverse=True)[1])
    assert np.array_equal(2 * joint + 1, 2 * joint.astype(int) + 1) and joint.itemsize <= 2
