"""The equilibrium of dense utilities, against its defining equations and plain IPFP."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tigermatch as tm
from tigermatch.market.dense import dense_equilibrium
from tigermatch.market.settings import BalanceSettings
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Threads


def uniform(n, m, seed=0):
    random = np.random.default_rng(seed)
    return random.random((n, m)), random.random((m, n))


def assert_clears(e, p, q, beta=1.0, of_x=1.0, of_y=1.0):
    """Both sides' logit demands, at the transfers, are μ. That defines the equilibrium."""
    assert e.converged and e.residual <= 1e-6
    paid = np.nan_to_num(e.transfers)
    for mu, net, places in ((e.mu, p - paid, of_x), (e.mu.T, q + paid.T, of_y)):
        net = np.where(np.isnan(e.transfers if mu is e.mu else e.transfers.T), -np.inf, net / beta)
        total = np.logaddexp(0, np.logaddexp.reduce(net, axis=1, keepdims=True))
        demand = np.reshape(places, (-1, 1)) * np.exp(net - total)
        np.testing.assert_allclose(mu, demand, rtol=3e-6, atol=1e-200)
    np.testing.assert_allclose(e.mu.sum(axis=1) + e.single_x * of_x, of_x, rtol=1.1e-6)
    np.testing.assert_allclose(e.mu.sum(axis=0) + e.single_y * of_y, of_y, rtol=1.1e-6)


def test_one_person_a_side_matches_half_the_time():
    e = tm.equilibrium([[0]], [[0]])
    assert (e.mu[0, 0], e.single_x[0], e.single_y[0]) == pytest.approx((0.5, 0.5, 0.5))


def test_it_equals_plain_ipfp():
    p, q = uniform(30, 30)
    kernel, v = np.exp((p + q.T) / 2), np.ones(30)
    for _ in range(3000):
        u = np.sqrt(1 + (kernel @ v / 2) ** 2) - kernel @ v / 2
        v = np.sqrt(1 + (u @ kernel / 2) ** 2) - u @ kernel / 2
    e = tm.equilibrium(p, q)
    np.testing.assert_allclose(e.mu, kernel * np.outer(u, v), rtol=1e-5)
    np.testing.assert_allclose(e.single_x, u**2, rtol=1e-5)
    np.testing.assert_allclose(e.transfers, p - np.log(kernel * np.outer(1 / u, v)), atol=1e-5)


@pytest.mark.parametrize(
    ("n", "m", "beta", "most"), [(2000, 2000, 1, 10), (150, 100, 0.005, 100), (60, 60, 1e-4, 300)]
)
def test_it_takes_few_sweeps(n, m, beta, most):
    p, q = uniform(n, m)
    e = tm.equilibrium(p, q, beta)
    assert e.sweeps <= most
    assert_clears(e, p, q, beta)


@settings(max_examples=40)
@given(
    st.integers(1, 25),
    st.integers(1, 25),
    st.sampled_from([5, 1, 0.1, 0.01]),
    st.sampled_from([1, 0.5, 0.1, 0]),
    st.integers(0, 1000),
)
def test_capacities_and_eligibility(n, m, beta, density, seed):
    random, (p, q) = np.random.default_rng(seed), uniform(n, m, seed)
    places, eligible = (random.integers(0, 4, n), random.integers(0, 9, m)), uniform(n, m)[0]
    e = tm.equilibrium(3 * p - 1, q, beta, places, eligible=eligible < density)
    possible = (eligible < density) & np.outer(places[0] > 0, places[1] > 0)
    assert not e.mu[~possible].any() and np.array_equal(np.isnan(e.transfers), ~possible)
    assert_clears(e, 3 * p - 1, q, beta, *places)


@pytest.mark.parametrize("n", [1, 2, 41])
@pytest.mark.parametrize("beta", [1, 0.01])
def test_one_population(n, beta):
    p = uniform(n, n)[0]
    e = tm.equilibrium(p, beta=beta, capacities=2)
    assert np.array_equal(e.mu, e.mu.T) and not e.mu.diagonal().any()
    assert_clears(e, p, p, beta, 2.0, 2.0)


def test_separate_markets_clear_as_they_do_alone():
    p, q = uniform(300, 300)
    eligible = (np.arange(300) < 100)[:, None] == (np.arange(300) < 180)
    whole, part = (
        tm.equilibrium(p, q, eligible=eligible),
        tm.equilibrium(p[:100, :180], q[:180, :100]),
    )
    assert whole.sweeps <= 10
    np.testing.assert_allclose(whole.mu[:100, :180], part.mu, rtol=1e-5)


@pytest.mark.parametrize("block", [1, 7, 64])
def test_any_block_size_gives_the_dense_result(block):
    p, q = uniform(7, 5) if block == 1 else uniform(70, 45)
    capacity, plain = np.ones(sum(p.shape)), BalanceSettings(beta=0.2)
    one, two = (
        dense_equilibrium(Executor(Threads(threads), block=block), p, q, capacity, plain)
        for threads in (1, 3)
    )
    assert np.array_equal(one.mu, two.mu)
    np.testing.assert_allclose(one.mu, tm.equilibrium(p, q, 0.2).mu, rtol=1e-9)


@pytest.mark.parametrize("most", [1, 2, 9])
def test_an_unconverged_result_says_so(most, caplog):
    e = tm.equilibrium(*uniform(40, 30), beta=0.001, max_sweeps=most)
    assert not e.converged and e.sweeps <= most and "not converged" in caplog.text
    assert np.isfinite(e.mu).all()
    marginals = np.append(e.mu.sum(axis=1) + e.single_x, e.mu.sum(axis=0) + e.single_y)
    assert e.residual == pytest.approx(np.abs(marginals - 1).max())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"q": np.zeros((2, 3))}, r"of shape \(3, 2\)"),
        ({"q": None}, "there is no q"),
        ({"p": [[0, 0, np.nan], [0, 0, 0]]}, r"p\[0, 2\] is nan"),
        ({"q": np.full((3, 2), np.inf)}, r"q\[0, 0\] is inf"),
        ({"p": [[0], [0, 0]]}, "not a regular array"),
        ({"beta": 0}, "beta is"),
        ({"capacities": ([1, 1, 1], 1)}, "Give one, or 2"),
        ({"capacities": (1, [1, -1, 1])}, "y number 1 is -1"),
        ({"eligible": [True]}, "eligible has the shape"),
        ({"bta": 1}, "Did you mean 'beta'"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(tm.InputError, match=message):
        tm.equilibrium(**{"p": np.zeros((2, 3)), "q": np.zeros((3, 2))} | changes)


def test_labels_in_another_order_are_refused():
    p = pd.DataFrame([[1.0, 0], [0, 3]], ["a", "b"], ["c", "d"])
    plain = tm.equilibrium(p.to_numpy(), p.T.to_numpy(), capacities=np.array(2))
    assert np.array_equal(
        tm.equilibrium(p, p.T, capacities=(pd.Series(2, p.index), 2)).mu, plain.mu
    )
    places = pd.Series([1, 2], ["b", "a"]), 1
    for changes in ({"q": p}, {"q": p.T[::-1]}, {"eligible": p[::-1]}, {"capacities": places}):
        with pytest.raises(tm.InputError, match="has the labels"):
            tm.equilibrium(p, **{"q": p.T} | changes)
