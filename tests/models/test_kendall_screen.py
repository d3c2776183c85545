"""The screen of `kendall`, against its own scores."""

import numpy as np
import pytest

import tigermatch as tm
from tigermatch.kernels.order import Hits, Side, Thresholds
from tigermatch.synth.ranks import RanksRecipe


@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize(
    ("items", "settings"), [(6, {}), (40, {}), (40, {"distance": "jaccard", "top": 9})]
)
def test_it_keeps_the_pairs_that_reach_a_threshold(tmp_path, items, settings, both):
    recipe = RanksRecipe(people=400, items=items, clusters=3, dispersion=0.9)
    recipe.table(0).to_parquet(tmp_path / "lists.parquet")
    (tmp_path / "tigermatch.toml").write_text(recipe.config())
    cohort = tm.read_cohort(tmp_path / "lists.parquet", config=tmp_path / "tigermatch.toml")
    pool = cohort.pool(cohort.config.changed({"kendall": settings}))
    people, screen = np.split(pool.everyone(), [70]), pool.screen
    scores = pool.scorer.block(*people)[:70, :330]
    thresholds = np.sort(scores)[:, -5].copy(), np.sort(scores, axis=0)[-2].copy()
    thresholds[0][:2] = np.inf, -np.inf
    sides = [Side(p, None, Thresholds(t, None)) for p, t in zip(people, thresholds, strict=True)]
    panels, hits = [screen.panel(p) for p in people], Hits.room(scores.size)
    alive = np.zeros(scores.shape, bool)
    alive[hits.of(slice(screen.survivors(*sides, *panels, both, hits)))[:2]] = True
    due = scores >= (np.maximum if both else np.minimum).outer(*thresholds)
    assert alive[due].all() and alive.mean() < (0.7 if settings else 0.1)  # sets are looser
    assert screen.survivors(*sides, *panels, both, Hits.room(due.sum() - 1)) == -1
