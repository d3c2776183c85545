"""The screen of `pam`, `kernel`, `soft-gated` and `merged`, against their own scores."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from screens import allowed_scores, surviving
from surveys import both_ways, read_synthetic, surveys, synthetic_rows

from tigermatch.models import bounded
from tigermatch.run import Run

# Only the kinds of formula that the other tests compile.
MODELS = [
    {"model": "pam"},
    {"model": "pam", "domains": {"Values": 1e4}, "other_domains": 1e-4, "priority_boost": 0},
    {"model": "merged"},
    {"model": "merged", "merged": {"cap": 1}},
    {"model": "merged", "merged": {"cap": 0.01}, "domains": {"Values": 0.2}},
    {"model": "kernel"},
    {"model": "kernel", "kernel": {"mode": "complementarity", "sigma": 1e-6, "mu": 0.5}},
    {"model": "kernel", "kernel": {"mode": "complementarity", "sigma": 0.15, "beta": 9, "mu": 1}},
    {"model": "kernel", "kernel": {"mode": "irrelevant"}},
    {"model": "kernel", "kernel": {"mode": "mixed", "alpha": 0, "sigma": 0.02, "beta": 0.01}},
    {"model": "kernel", "kernel": {"mode": "mixed", "alpha": 0.4}},
    {"model": "kernel", "kernel": {"mode": "mixed", "alpha": 1.6, "mu": 0.9, "sigma": 0.1}},
    {"model": "soft-gated", "soft_gated": {"a": -20, "b": 50, "sigma": 0.2}},
    {"model": "soft-gated", "soft_gated": {"a": 2, "b": -6, "acceptability": False}},
]
BOUNDS = [
    {},
    {"delta": 0.7, "clip": 0.3},
    {"delta": 1e-9, "scale_logit": 17, "choice_slope": 20, "clip": 1e-9},
    {"scale_logit": -3, "choice_logit": -9, "importance": [0, 1e-4, 1, 1e4, 0]},
    {"bound": "hoeffding", "delta": 0.4},
    {"bound": "bernstein", "delta": 0.9},
]


@pytest.fixture(autouse=True)
def _screen_small_cohorts(monkeypatch):
    monkeypatch.setattr(bounded, "_FEWEST_PEOPLE", 0)


@settings(max_examples=12)
@given(surveys(most_people=70), st.sampled_from(["veto", "weight"]), st.integers(0, 2**32))
def test_it_drops_no_pair_that_just_reaches_its_threshold(survey, mandatory, seed):
    cohort, _ = both_ways(survey, min_overlap=2, mandatory=mandatory)
    rng, n = np.random.default_rng(seed), len(cohort)
    for model in rng.choice(MODELS, 5, replace=False):
        pool = cohort.pool(cohort.config.changed(model | {"pam": rng.choice(BOUNDS)}))
        scores = allowed_scores(pool)
        for both in (False, True) if pool.screen else ():
            thresholds = np.nan_to_num(scores[np.arange(n), rng.permutation(n)], nan=np.inf)
            due = scores >= (np.maximum if both else np.minimum).outer(thresholds, thresholds)
            alive = surviving(pool, pool.screen, thresholds, both)
            assert alive[due].all()
            if pool.scorer.screen_applies_vetoes:
                assert pool.allows(*np.array(np.nonzero(alive), np.int32)).all()


@pytest.mark.parametrize("model", ["pam", "kernel", "soft-gated", "merged"])
def test_it_drops_most_other_pairs(tmp_path, model):
    cohort = read_synthetic(synthetic_rows(400), tmp_path, model=model, mandatory="weight")
    pool = Run.of(cohort).pool  # with the boost of merged
    scores = allowed_scores(pool)
    thresholds = np.sort(np.nan_to_num(scores, nan=-99))[:, -3].copy()
    due = scores >= np.minimum.outer(thresholds, thresholds)
    alive = surviving(pool, pool.screen, thresholds, False)
    assert alive[due].all() and alive.sum() < 4 * due.sum()
