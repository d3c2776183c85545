import numpy as np
import pandas as pd
import pytest
import reference
from surveys import SEEKS, best_lists, read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.models import mutual_boost

UNBOOSTED = {"merged": {"mutual_boost": 1}}


def plain_tiers(listed, tau):
    return [
        tier
        for _, own in listed.groupby("id", sort=False)
        for tier in reference.tiers(own["score"].tolist(), own["radius"].tolist(), tau)
    ]


@pytest.mark.parametrize("model", ["pam", "kernel", "merged"])
def test_tiers_equal_the_plain_loop(tmp_path, model):
    listed = tm.recommend(
        read_synthetic(synthetic_rows(150), tmp_path), 60, tiers=True, model=model
    )
    assert listed["tier"].tolist() == plain_tiers(listed, 0.05)


@pytest.mark.parametrize(
    ("shape", "first_length"), [("typical", 96), ("typical", 6), ("typical", 16), ("alike", 16)]
)
def test_pairs_in_each_others_top_two_tiers_are_boosted(tmp_path, monkeypatch, shape, first_length):
    monkeypatch.setattr(mutual_boost, "_SHORTEST", first_length)
    monkeypatch.setattr(mutual_boost, "_ENTRY_COST", 2)
    monkeypatch.setattr(mutual_boost, "_PILOT", 2)
    cohort = read_synthetic(synthetic_rows(300, shape), tmp_path, model="merged", rule=[SEEKS])
    listed = tm.recommend(cohort, 300, **UNBOOSTED)
    top = listed[np.array(plain_tiers(listed, 0.05)) <= 2]
    near = np.zeros((300, 300), bool)
    near[cohort.ids.get_indexer(top["id"]), cohort.ids.get_indexer(top["candidate"])] = True
    assert (near & near.T).any() and not near.all()
    expected = tm.score_matrix(cohort, **UNBOOSTED) * np.where(near & near.T, 1.03, 1)
    np.testing.assert_allclose(tm.score_matrix(cohort), expected, rtol=1e-6)
    boosted = tm.recommend(cohort, 2)[["id", "candidate", "score"]]
    pd.testing.assert_frame_equal(boosted, best_lists(cohort, 2))


def test_tiers_of_a_large_cohort_do_not_collapse_into_one(tmp_path):
    cohort = read_synthetic(synthetic_rows(5000), tmp_path, model="merged")
    tier_counts = tm.recommend(cohort, 50, tiers=True).groupby("id")["tier"].max()
    assert tier_counts.median() >= 3
    assert (tier_counts == 1).mean() < 0.02


def test_tiers_need_a_radius(tmp_path):
    with pytest.raises(tm.InputError, match="a model with a radius"):
        tm.recommend(read_synthetic(synthetic_rows(40), tmp_path), tiers=True)
