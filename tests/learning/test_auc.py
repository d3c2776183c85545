"""The Mann-Whitney count, against a comparison of every score with every rival."""

import numpy as np
import pytest

from tigermatch.learning.auc import mann_whitney_wins


@pytest.mark.parametrize("rows", [(), (5,)])
@pytest.mark.parametrize("rival_count", [0, 1, 40])
def test_wins_equal_brute_force_with_ties_and_unscored_pairs(rows, rival_count):
    rng = np.random.default_rng(0)
    scores, rivals = (
        np.sort(rng.choice([-np.inf, 0, 1, 2.5, 3], (*rows, size))) for size in (12, rival_count)
    )
    mine, theirs = scores[..., None], rivals[..., None, :]
    expected = ((mine > theirs) + (mine == theirs) / 2).sum(axis=-1)
    assert np.array_equal(mann_whitney_wins(scores, rivals), expected)
