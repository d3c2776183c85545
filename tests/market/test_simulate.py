"""Expected matches, against enumeration and the published table."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.market.simulation import expected_matches
from tigermatch.synth.likes import LikesRecipe


def test_the_expectation_equals_enumeration():
    random = np.random.default_rng(0)
    p, q, ranking = random.random((6, 3)), random.random((3, 6)), random.random((6, 3))
    ranking[2, 1] = np.nan
    rank = 1 + (ranking[:, None, :] > ranking[:, :, None]).sum(axis=2)
    applies, expected = np.where(np.isnan(ranking), 0, p / rank), np.zeros((6, 3))
    for y, applied in itertools.product(range(3), itertools.product([False, True], repeat=6)):
        chance = np.where(applied, applies[:, y], 1 - applies[:, y]).prod()
        for r, x in enumerate(sorted(np.flatnonzero(applied), key=lambda x: -q[y, x]), 1):
            expected[x, y] += chance * q[y, x] / r
    np.testing.assert_allclose(expected_matches(p, q, ranking), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("n", "matches"), [(200, [219.56, 273.86, 332.91]), (100, [106.50, 129.91, 152.54])]
)
def test_the_figures_of_the_synthetic_market(n, matches):
    table = tm.simulate(repliers=n).set_index("ranking").loc[["one-way", "product", "balanced"]]
    assert table["expected_matches"].tolist() == pytest.approx(matches, rel=0.01)
    if n == 100:
        assert table["gini_repliers"].tolist() == pytest.approx([0.387, 0.342, 0.104], abs=0.004)


def test_the_command_writes_a_table_and_a_plot(cli, tmp_path):
    done = cli("simulate", "-n", 20, "--crowding", 0, "--crowding", 1, "--out", tmp_path)
    assert done.status == 0 and "balanced" in done.out
    assert pd.read_csv(tmp_path / "expected_matches.csv")["crowding"].unique().tolist() == [0, 1]
    assert (tmp_path / "simulation.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((tmp_path / "summary.json").read_text())["settings"]["repliers"] == 20
    assert "crowding" in cli("simulate", "--crowding", 2, "--out", tmp_path).err


def test_factors_are_simulated_on_their_own_chances():
    factors = LikesRecipe(people=30, others=45).true_factors()
    chances = 1 / (1 + np.exp(-factors.taste.astype(float) @ factors.appeal.T))
    p, q = chances[30:, :30], chances[:30, 30:]  # the larger side applies
    found = tm.simulate(cohort := tm.read_cohort(factors)).set_index("ranking")["expected_matches"]
    assert found["product"] == pytest.approx(expected_matches(p, q, p * q.T).sum(), rel=1e-4)
    mu = tm.equilibrium(p, q, tm.equilibrium(cohort).beta).mu
    assert found["balanced"] == pytest.approx(expected_matches(p, q, mu).sum(), rel=1e-4)
    with pytest.raises(tm.InputError, match="two sides"):
        tm.simulate(tm.read_cohort(LikesRecipe(people=9, others=0).true_factors()))
    with pytest.raises(tm.InputError, match="No pair is eligible"):
        tm.simulate(tm.read_cohort(replace(factors, taste=0 * factors.taste, link="linear")))
    with pytest.raises(tm.InputError, match="read_cohort"):
        tm.simulate(factors)
