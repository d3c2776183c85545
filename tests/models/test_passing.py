"""The pairs that pass `min_score`, against every pair's exact score."""

import numpy as np
import pytest
from surveys import read_synthetic, synthetic_rows

from tigermatch.kernels.bits import pack, unpacked
from tigermatch.models.passing import passing


@pytest.mark.parametrize("blanks", [0, 0.3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_score": -1},
        {"min_score": 15},
        {"min_score": 60},
        {"min_overlap": 42},
        {"min_overlap": 100},
        {"baseline": {"mean": "arithmetic", "penalty": 0}, "min_score": 30},
        {"model": "pam"},
        {"model": "pam", "min_score": 0},
    ],
    ids=str,
)
def test_the_same_pairs_pass_as_by_their_scores(tmp_path, settings, blanks):
    rows, random = synthetic_rows(700).copy(), np.random.default_rng(0)
    for name in rows.filter(like="SELF_"):
        rows[name] = rows[name].mask(random.random(700) < blanks)
    cohort = read_synthetic(rows, tmp_path)
    pool = cohort.pool(cohort.config.changed(settings))
    test = passing(pool.scorer, pool.min_score)
    for down, across in (
        (pool.everyone()[:530], pool.everyone()[130:]),
        (pool.everyone()[:3],) * 2,
    ):
        asked = random.random((len(down), len(across))) < 0.9
        scores = pool.scorer.block(down, across)[: len(down), : len(across)]
        found = test.among(down, across, pack(asked))
        assert np.array_equal(unpacked(found, len(across)), asked & (scores > pool.least_score))
