"""Compares rankings by the matches that they bring, in a synthetic market or a cohort."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from tigermatch.errors import InputError
from tigermatch.kernels.fusion import FUSIONS, Fusion, fuse
from tigermatch.kernels.jit import kernel
from tigermatch.market.dense import dense_equilibrium
from tigermatch.market.equilibrium import warn_unconverged
from tigermatch.market.exposure import gini
from tigermatch.market.ipfp import Floats
from tigermatch.market.settings import PAPERS_BETA, BalanceSettings, Beta, beta_of_chances
from tigermatch.matching.sides import side_labels
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.memory import must_fit
from tigermatch.runtime.schedulers import Inline
from tigermatch.settings import Settings
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.tiles import allowed_scores
from tigermatch.synth.likes import crowded_market

_BYTES_A_PAIR = 130
_MEASURES = ["expected_matches", "gini_repliers", "gini_applicants"]
_SYNTHETIC = ("repliers", "applicants", "crowding", "markets")
Share = Annotated[float, Field(ge=0, le=1)]
Shares = Annotated[tuple[Share, ...], BeforeValidator(lambda given: np.ravel(given).tolist())]
Outcomes = tuple[list[tuple[str, float, float, float]], float, int]  # with a residual and sweeps
_NEGLIGIBLE = 1e-20  # a length of the queue this unlikely is below the rounding of the sum


class Simulation(Settings):
    repliers: int = Field(200, ge=1, le=1_000_000)
    applicants: int | None = Field(None, ge=1, le=1_000_000)  # by default 1.5 for each replier
    crowding: Shares = Field((0.5,), min_length=1)
    markets: int = Field(10, ge=1, le=10_000)
    beta: Beta | None = None
    seed: int = Field(0, ge=0, lt=2**63)

    def refuse_synthetic_settings(self) -> None:
        if given := [name for name in _SYNTHETIC if name in self.model_fields_set]:
            raise InputError(f"`{given[0]}` is for a synthetic market. Leave out it or the input.")


class Applications(NamedTuple):
    applicants: NDArray[np.int32]
    repliers: NDArray[np.int32]


class Simulated(NamedTuple):
    table: pd.DataFrame
    beta: float


def simulate_synthetic(executor: Executor, plan: Simulation) -> Simulated:
    beta, tables = plan.beta or PAPERS_BETA, {}
    sizes = plan.repliers, plan.applicants or plan.repliers * 3 // 2
    _must_fit(sizes[0] * sizes[1] * min(executor.scheduler.threads, plan.markets))
    for crowding in plan.crowding:
        seeds = ([plan.seed, number] for number in range(plan.markets))
        tasks = (partial(_synthetic, *sizes, crowding, seed) for seed in seeds)
        tables[crowding] = _table(list(executor.in_order(beta, tasks)))
    table = pd.concat(tables, names=["crowding"]).reset_index("crowding").reset_index(drop=True)
    return Simulated(table, beta)


def simulate_pool(
    executor: Executor,
    pool: Pool,
    capacity: NDArray[np.int32],
    sides: Applications,
    plan: Simulation,
) -> Simulated:
    """Compare the rankings on a pool whose model gives each person's chance of liking another."""
    p, q, places = _chances(pool, capacity, sides)
    beta = plan.beta or beta_of_chances(float(np.nanstd(p + q.T)) / 2)
    return Simulated(_table([_outcomes(executor, p, q, places, beta)]), beta)


def _must_fit(pairs: int) -> None:
    must_fit(_BYTES_A_PAIR * pairs, "The lists of this market", "Simulate fewer people.")


def applications_in(pool: Pool) -> Applications:
    """The larger side applies, and the other replies."""
    people = pool.shuffled(pool.everyone()[pool.viable])
    own, other = side_labels(pool)[:, people]
    sizes = np.bincount(own, minlength=other.max(initial=0) + 1)
    applies = (sizes[own] > sizes[other]) | ((sizes[own] == sizes[other]) & (own < other))
    x, y = people[applies], people[~applies]
    if (own == other).any() or not len(y):
        raise InputError("`simulate` needs two sides. Give a `sides` rule, or factors with sides.")
    return Applications(x, y)


def _chances(
    pool: Pool, capacity: NDArray[np.int32], sides: Applications
) -> tuple[Floats, Floats, Floats]:
    """p and q, NaN where a pair is not eligible, and the capacities."""
    x, y = sides
    _must_fit(len(x) * len(y))
    scores, one_way = allowed_scores(pool, x, y), pool.scorer.directional()
    if scores is None or not (eligible := scores > pool.least_score).any():
        raise InputError(
            "No pair is eligible, so there is nothing to simulate. If all have answered each "
            'other, set leave_out = "nobody" under [factors].'
        )
    absent: Floats = np.where(eligible, 0, np.nan)
    places = capacity[np.append(x, y)].astype(float)
    return absent + one_way.block(x, y), absent.T + one_way.block(y, x), places


def _synthetic(
    repliers: int, applicants: int, crowding: float, seed: list[int], beta: float
) -> Outcomes:
    p, q = crowded_market(repliers, applicants, crowding, seed)
    return _outcomes(Executor(Inline()), p, q, np.ones(repliers + applicants), beta)


def _outcomes(executor: Executor, p: Floats, q: Floats, capacity: Floats, beta: float) -> Outcomes:
    def row(name: str, ranking: Floats) -> tuple[str, float, float, float]:
        matches = expected_matches(p, q, ranking)
        return name, float(matches.sum()), gini(matches.sum(axis=0)), gini(matches.sum(axis=1))

    rows = [row(*ranking) for ranking in fused_rankings(p, q)]
    of_x, of_y = (np.where(np.isnan(chances), -np.inf, chances) for chances in (p, q))
    found = dense_equilibrium(executor, of_x, of_y, capacity, BalanceSettings(beta=beta))
    # p less the transfer is β·ln(μ / u²), which keeps a list's order where μ rounds to 0.
    rows.append(row("balanced", p - found.transfers))
    return rows, 0.0 if found.converged else found.residual, found.sweeps


def _table(markets: list[Outcomes]) -> pd.DataFrame:
    rows, residuals, sweeps = zip(*markets, strict=True)
    if any(residuals):
        warn_unconverged(max(residuals), max(sweeps))
    every = pd.DataFrame([row for part in rows for row in part], columns=["ranking", *_MEASURES])
    by_ranking = every.groupby("ranking", sort=False)
    table = by_ranking.mean()
    table.insert(1, "sd", by_ranking["expected_matches"].std())
    return table.reset_index()


# Exact expected matches when applicants work down their lists and repliers answer.


def expected_matches(p: Floats, q: Floats, ranking: Floats) -> Floats:
    """[applicant, replier]: the chance of a match if lists go by `ranking`, highest first.

    An applicant applies to the one at rank k with chance p/k. A replier sorts those who applied
    by q, and accepts the r-th with chance q/r. A pair whose ranking is NaN is on no list.
    """
    applying = np.where(np.isnan(ranking), 0, p / _ranks(ranking)).T.copy()
    queue, seen = _best_first(q), np.empty(q.shape)
    seen.ravel()[queue] = attention(applying.take(queue))
    return np.where(applying > 0, applying * seen * q, 0).T


def fused_rankings(p: Floats, q: Floats) -> Iterator[tuple[str, Floats]]:
    """[applicant, replier] under each fusion that has a distinct ranking; NaN where `p` is."""
    yield "one-way", p
    nothing, ones = np.empty((0, 0), np.float32), np.ones(p.size, np.float32)
    for name in ("product", "harmonic", "arithmetic", "uninorm"):
        fusion, out = Fusion(nothing, nothing, ones, False, FUSIONS.index(name)), ones.copy()
        fuse(fusion, p.astype(np.float32).ravel(), q.T.astype(np.float32).ravel(), ones, ones, out)
        yield name, out.reshape(p.shape) + 0 * p
    yield "inverse-rank", 1 / (_ranks(p) * _ranks(q).T) + 0 * p


def _ranks(scores: Floats) -> Floats:
    """From 1 along each row, with NaN last."""
    ranks = np.empty(scores.shape)
    ranks.ravel()[_best_first(scores)] = np.arange(1.0, scores.shape[1] + 1)
    return ranks


def _best_first(scores: Floats) -> NDArray[np.int64]:
    """The flat indices of each row's scores, from the highest down; ties in order, NaN last.

    NumPy sorts integers several times as fast as it does a stable argsort. So each score becomes an
    integer whose last bits, far below single precision, are replaced by its column.
    """
    height, width = scores.shape
    keys, column = (
        np.fmin(0.0 - scores, np.inf, order="C").view(np.int64),
        2 ** width.bit_length() - 1,
    )
    keys ^= (keys >> 63) & (2**63 - 1)  # negative numbers count backwards
    keys &= ~column
    keys |= np.arange(width)
    keys.sort(axis=1)
    keys &= column
    keys += width * np.arange(height)[:, None]
    return keys


# The apply-then-reply model: a replier's queue is Poisson-binomial, so no sampling is needed.


@kernel
def attention(applying: NDArray[np.float64]) -> NDArray[np.float64]:
    """[replier, place]: the mean of 1 / (1 + applicants ahead), from the chances to apply."""
    out = np.empty_like(applying)
    ahead, shares = np.empty(applying.shape[1] + 1), 1 / np.arange(1, applying.shape[1] + 2)
    for replier in range(len(applying)):
        ahead[0], longest = 1.0, 0
        for place, chance in enumerate(applying[replier]):
            mean, carried = 0.0, 0.0
            for count in range(longest + 1):
                likelihood = ahead[count] if ahead[count] > _NEGLIGIBLE else 0.0
                mean += likelihood * shares[count]
                ahead[count], carried = likelihood * (1 - chance) + carried, likelihood * chance
            if carried > _NEGLIGIBLE:
                longest += 1
                ahead[longest] = carried
            out[replier, place] = mean
    return out
