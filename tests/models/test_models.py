import itertools

import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from surveys import both_ways, read_synthetic, surveys, synthetic_rows

import tigermatch as tm
from tigermatch.kernels import elementary
from tigermatch.kernels.bits import pack
from tigermatch.kernels.jit import OPTIONS
from tigermatch.models import similarity

WEIGHTINGS = st.sampled_from(
    [
        {},
        {"min_overlap": 1},
        {"priority_boost": 2.3, "other_domains": 0.7, "domains": {"Values": 0.1}},
    ]
)
BOUNDS = st.sampled_from(
    [{}, {"bound": "hoeffding", "delta": 0.4}, {"bound": "bernstein", "delta": 0.9, "boost": False}]
)
KERNELS = st.sampled_from(
    [
        {},
        {"mode": "complementarity", "mu": 0.75, "sigma": 0.15, "beta": 2},
        {"mode": "mixed", "alpha": 0.5, "domains": {"Values": {"mode": "irrelevant", "alpha": 0}}},
        {"mode": "mixed", "alpha": 2, "domains": {"Values": {"mode": "similarity", "weight": 9}}},
    ]
)
UNBOOSTED = {"mutual_boost": 1}


def read_triads(triads, **config):
    return tm.read_cohort(triads / "export.csv", triads / "questions.json", config)


def assert_scores(cohort, expected, tolerance):
    scores = tm.score_matrix(cohort).to_numpy()
    np.testing.assert_allclose(
        scores, expected, atol=tolerance, rtol=1e-5
    )  # NaN only where expected
    assert not np.isinf(scores).any()


@pytest.mark.parametrize("model", ["baseline", "pam"])
def test_scores_equal_the_worked_case(triads, model):
    expected = pd.read_csv(triads / "expected.csv", dtype={"a": str, "b": str})
    matrix = tm.score_matrix(read_triads(triads), model=model)
    scores = [matrix.loc[a, b] for a, b in zip(expected["a"], expected["b"], strict=True)]
    np.testing.assert_allclose(scores, expected[model], atol=6e-5)


def test_eligible_pairs_equal_the_worked_case(triads):
    expected = pd.read_csv(triads / "expected.csv", dtype={"a": str, "b": str}).query("matchable")
    listed = tm.recommend(read_triads(triads), k=14)
    assert len(listed) == 2 * len(expected)
    assert {*zip(listed["id"], listed["candidate"], strict=True)} >= {
        *zip(expected["a"], expected["b"], strict=True)
    }


@settings(max_examples=60)
@given(surveys(), WEIGHTINGS, st.sampled_from([{}, {"mean": "arithmetic", "penalty": 30}]))
def test_baseline_equals_the_plain_loop(survey, weighting, baseline):
    cohort, plain = both_ways(survey, baseline=baseline, **weighting)
    assert_scores(cohort, plain.matrix(plain.baseline), 1e-4)


@settings(max_examples=60)
@given(surveys(), WEIGHTINGS, BOUNDS)
def test_pam_equals_the_plain_loop(survey, weighting, pam):
    cohort, plain = both_ways(survey, model="pam", pam=pam, **weighting)
    assert_scores(cohort, plain.matrix(plain.pam), 2e-3)  # a logit magnifies a bound near 0


@settings(max_examples=60)
@given(surveys(), WEIGHTINGS, BOUNDS, KERNELS)
def test_kernel_equals_the_plain_loop(survey, weighting, pam, kernel):
    cohort, plain = both_ways(survey, model="kernel", pam=pam, kernel=kernel, **weighting)
    assert_scores(cohort, plain.matrix(plain.kernel), 2e-4)


@settings(max_examples=60)
@given(surveys(), WEIGHTINGS, BOUNDS)
def test_merged_equals_the_plain_loop(survey, weighting, pam):
    cohort, plain = both_ways(survey, model="merged", pam=pam, merged=UNBOOSTED, **weighting)
    assert_scores(cohort, plain.matrix(plain.merged), 2e-5)


@settings(max_examples=40)
@given(surveys(), st.sampled_from(["pam", "kernel", "merged"]))
def test_the_radius_is_the_score_from_means_less_that_from_bounds(survey, model):
    cohort, plain = both_ways(survey, model=model, merged=UNBOOSTED, mandatory="weight")
    score = getattr(plain, model)
    for row in tm.recommend(cohort, k=3).itertuples():
        i, j = int(row.id[1:]), int(row.candidate[1:])
        assert row.radius == pytest.approx(score(i, j, cautious=False) - score(i, j), abs=2e-3)


@settings(max_examples=40)
@given(surveys(), st.sampled_from(["baseline", "pam", "kernel", "merged"]))
def test_directional_scores_equal_the_plain_loop(survey, model):
    cohort, plain = both_ways(survey, model=model, min_score=-100)
    own = {"baseline": plain.satisfaction, "pam": plain.bound}.get(model)
    expected = plain.matrix(own or (lambda i, j: getattr(plain, model)(i, j, directional=True)))
    pool = cohort.pool(cohort.config).directional()
    scores = pool.scorer.block(pool.everyone(), pool.everyone())[: len(pool), : len(pool)]
    np.fill_diagonal(scores, np.nan)
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@settings(max_examples=60)
@given(surveys())
def test_vetoes_equal_the_plain_loop(survey):
    cohort, plain = both_ways(survey, min_score=-1)
    expected = {
        (f"p{i}", f"p{j}")
        for i, j in itertools.permutations(range(len(cohort)), 2)
        if plain.has_score(i, j) and not plain.vetoes(i, j) and not plain.vetoes(j, i)
    }
    listed = tm.recommend(cohort, k=len(cohort))
    assert set(zip(listed["id"], listed["candidate"], strict=True)) == expected


@pytest.mark.parametrize("model", ["baseline", "pam", "kernel", "merged"])
def test_a_score_is_the_same_bits_in_either_order_in_a_block_or_a_list(tmp_path, model):
    cohort = read_synthetic(synthetic_rows(333), tmp_path, model=model, domains={"Values": 0.37})
    scorer, everyone = cohort.pool(cohort.config).scorer, np.arange(333, dtype=np.int32)
    block = scorer.block(everyone, everyone)[:333, :333]
    np.testing.assert_array_equal(block, block.T)
    np.testing.assert_array_equal(
        block.ravel(), scorer.pairs(everyone.repeat(333), np.tile(everyone, 333))
    )


def test_a_named_variant_sets_the_mean_the_penalty_and_the_overlap(tmp_path):
    cohort = read_synthetic(synthetic_rows(40), tmp_path)
    spelt_out = tm.score_matrix(
        cohort, min_overlap=25, baseline={"mean": "arithmetic", "penalty": 60}
    )
    pd.testing.assert_frame_equal(tm.score_matrix(cohort, model="symm_c60_n25_mean"), spelt_out)
    assert not spelt_out.equals(tm.score_matrix(cohort))


def test_acceptability_never_rises_with_distance_nor_falls_with_tolerance():
    triads = [reference.Triad(frozenset([1]), tolerance, None) for tolerance in (0, 1, 2, 3, 999)]
    people = [{"id": f"p{k}", "priorities": [], "answers": [t]} for k, t in enumerate(triads)]
    cohort, _ = both_ways(([{"type": "scale", "size": 7, "domain": "Values"}], people))
    (chances,) = cohort.config.pam.acceptabilities(cohort.answers)
    chances = chances[1:][cohort.answers.stances[0].tolerance[1:].argsort()]
    assert chances.shape == (5, 7)
    assert (np.diff(chances, axis=1) <= 0).all() and (np.diff(chances, axis=0) >= 0).all()
    assert chances[0, 0] == pytest.approx(reference.sigmoid(2))


def test_the_polynomials_are_as_good_as_single_precision():
    import numba

    apply = numba.njit(**OPTIONS)(lambda f, values: np.array([f(x) for x in values]))
    x = -np.geomspace(1e-6, 60, 2000, dtype=np.float32)
    np.testing.assert_allclose(apply(elementary.exp, x), np.exp(x.astype(float)), rtol=5e-6)
    y = np.geomspace(1e-18, 1e18, 2001, dtype=np.float32)
    np.testing.assert_allclose(
        apply(elementary.log, y), np.log(y.astype(float)), rtol=1e-6, atol=1e-7
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "pan"}, "Did you mean 'pam'"),
        ({"kernel": {"sigma": 0}}, "kernel.sigma is '0'"),
        ({"pam": {"delta": 1}}, "pam.delta is '1'"),
        ({"pam": {"distance_steps": [1, 0, 0]}}, "pam.distance_steps 1"),
        ({"domains": {"Plns": 2}}, "Did you mean 'Plans'"),
        ({"model": "kernel", "kernel": {"domains": {"Plns": {}}}}, "no question has the domain"),
        ({"model": "kernel", "kernel": {"domains": {"Plans": {"sigma": -1}}}}, "sigma is '-1'"),
        ({"baseline": {"importance": [0, 0, 0, 0, 0]}}, "Every question weighs 0"),
        ({"pam": {"importance": [1, 1, 3, 6, 10]}}, "Irrelevant, must be 0"),
        ({"kernel": {"domains": {"Plans": {"sigma": 0}}}}, "sigma is '0'"),
        ({"other_domains": 1e-30}, "too small"),
        ({"threads": "2"}, "threads is '2'"),
        ({"penalty": 3}, "unknown setting 'penalty'"),
    ],
)
def test_a_setting_out_of_range_is_refused(triads, changes, message):
    with pytest.raises(tm.InputError, match=message):
        tm.recommend(read_triads(triads), **changes)


@pytest.mark.parametrize("subset_cost", [0, 3, 1e9])
def test_a_wide_questions_distances_add_up_alike_by_subsets_or_by_pairs(monkeypatch, subset_cost):
    monkeypatch.setattr(similarity, "_SUBSET_COST", subset_cost)
    rng = np.random.default_rng(0)
    chosen = np.zeros((400, 70), bool)
    chosen[:, ::6] = rng.random((400, 12)) < 0.3
    chosen = chosen[chosen.any(axis=1)]
    expected = 1 - (chosen[:, None] & chosen).sum(axis=2) / (chosen[:, None] | chosen).sum(axis=2)
    total = similarity._total_distance(*np.unique(pack(chosen), return_counts=True, axis=0))
    assert total == pytest.approx(expected.sum(), rel=1e-7)
