"""Packed tiles and the sums of their terms, against NumPy."""

import numpy as np
import pytest

from tigermatch.kernels.bits import pack, unpacked
from tigermatch.kernels.exponentials import LEAST_LOG, MOST_LOG, Dice, Margin, Terms, add_terms
from tigermatch.kernels.packed import PackedTile


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("width", "scale"), [(1, 1), (77, 3), (1100, 3), (1100, 400)])
def test_terms_are_summed_and_listed_over_the_eligible_pairs_alone(dtype, width, scale):
    random = np.random.default_rng(0)
    scores = random.normal(size=(9, width)).astype(dtype)
    scores[random.random(scores.shape) < 0.1] = np.nan
    allowed = random.random(scores.shape) < np.linspace(0, 1, 9)[:, None]
    tile, eligible = PackedTile.of(scores, pack(allowed), -2), allowed & (scores > -2)
    assert np.array_equal(unpacked(tile.pairs.view(np.uint64), width), eligible)

    rows, cols = (
        Margin(random.normal(size=n), 1 + random.random(n), np.ones(n)) for n in (9, width)
    )
    out, dice = Terms.room(scores.size), Dice(np.ones(width + 64), np.zeros(9, np.int64))
    listed = add_terms(tile, scale, rows, cols, dice, out)
    logs = scale * scores.astype(float) + rows.offset[:, None] + cols.offset
    mu = np.where(eligible, np.exp(logs.clip(LEAST_LOG, MOST_LOG)), 0)
    np.testing.assert_allclose(rows.mass, 1 + mu.sum(axis=1), rtol=1e-12)
    np.testing.assert_allclose(cols.mass, 1 + mu.sum(axis=0), rtol=1e-12)
    found = np.zeros_like(mu)
    found[out.a[:listed], out.b[:listed]] = out.mu[:listed]
    heavy = mu > np.minimum(rows.threshold[:, None], cols.threshold)
    np.testing.assert_allclose(found, mu * heavy, rtol=1e-12)
