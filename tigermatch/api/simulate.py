"""`simulate`."""

from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from tigermatch.api.balance import warn_unconverged
from tigermatch.api.options import must_be_cohort, must_fit
from tigermatch.cohort import Cohort
from tigermatch.errors import InputError
from tigermatch.market.dense import dense_equilibrium
from tigermatch.market.exposure import gini
from tigermatch.market.ipfp import Floats
from tigermatch.market.settings import PAPERS_BETA, BalanceSettings, Beta, beta_of_chances
from tigermatch.market.simulation import expected_matches, fused_rankings
from tigermatch.market.sums import floor_of
from tigermatch.runtime.engine import Engine, start_engine, take_where
from tigermatch.runtime.schedulers import Inline
from tigermatch.settings import Settings
from tigermatch.solvers.sides import side_labels
from tigermatch.sweep.tiles import allowed_scores
from tigermatch.synth.market import crowded_market

_BYTES_A_PAIR = 130
_MEASURES = ["expected_matches", "gini_repliers", "gini_applicants"]
_SYNTHETIC = ("repliers", "applicants", "crowding", "markets")

Share = Annotated[float, Field(ge=0, le=1)]
Shares = Annotated[tuple[Share, ...], BeforeValidator(lambda given: np.ravel(given).tolist())]
Outcomes = tuple[list[tuple[str, float, float, float]], float, int]  # with a residual and sweeps


class Simulation(Settings):
    repliers: int = Field(200, ge=1, le=1_000_000)
    applicants: int | None = Field(None, ge=1, le=1_000_000)  # by default 1.5 for each replier
    crowding: Shares = Field((0.5,), min_length=1)
    markets: int = Field(10, ge=1, le=10_000)
    beta: Beta | None = None
    seed: int = Field(0, ge=0, lt=2**63)


def simulate(cohort: Cohort | None = None, **options: Any) -> pd.DataFrame:
    """Exact expected matches under each ranking, when one side applies and the other replies.

    The market is a cohort of factors, or else synthetic: `repliers` (200), `applicants` (1.5
    times as many), `crowding` (0.5, or several values) and the mean of `markets` (10). `beta`
    (1, or for a cohort that of `recommend`) and `seed` hold for both. The other `options` say
    where to run, as for `match`.
    """
    if cohort is not None:
        must_be_cohort(cohort)
    where = take_where(options)
    with start_engine(**where) as engine:
        return run_simulate(engine, cohort, Simulation.parse(options, "simulate"))


def run_simulate(engine: Engine, cohort: Cohort | None, plan: Simulation) -> pd.DataFrame:
    if cohort is not None:
        p, q, capacity = _chances(cohort, plan)
        beta = plan.beta or beta_of_chances(float(np.nanstd(p + q.T)) / 2)
        engine.findings["beta"] = beta
        with engine.stage("simulate"):
            return _table([_outcomes(engine, p, q, capacity, beta)])
    engine.findings["beta"] = beta = plan.beta or PAPERS_BETA
    sizes = plan.repliers, plan.applicants or plan.repliers * 3 // 2
    _must_fit(sizes[0] * sizes[1] * min(engine.scheduler.threads, plan.markets))
    with engine.stage("simulate"):
        tables = {}
        for crowding in plan.crowding:
            seeds = ([plan.seed, number] for number in range(plan.markets))
            tasks = (partial(_synthetic, *sizes, crowding, seed) for seed in seeds)
            tables[crowding] = _table(list(engine.in_order(beta, tasks)))
    return pd.concat(tables, names=["crowding"]).reset_index("crowding").reset_index(drop=True)


def _must_fit(pairs: int) -> None:
    must_fit(_BYTES_A_PAIR * pairs, "The lists of this market", "Simulate fewer people.")


def _chances(cohort: Cohort, plan: Simulation) -> tuple[Floats, Floats, Floats]:
    """p and q, NaN where a pair is not eligible, and capacities. The larger side applies."""
    if given := [name for name in _SYNTHETIC if name in plan.model_fields_set]:
        raise InputError(f"`{given[0]}` is for a synthetic market. Leave out it or the input.")
    pool = cohort.pool(cohort.scoring({"seed": plan.seed}))
    if pool.scorer.chances() is None:
        raise InputError(f"`simulate` needs factors, but the input has {cohort.evidence.kind}.")
    people = pool.shuffled(pool.everyone()[pool.viable])
    own, other = side_labels(pool)[:, people]
    sizes = np.bincount(own, minlength=other.max(initial=0) + 1)
    applies = (sizes[own] > sizes[other]) | ((sizes[own] == sizes[other]) & (own < other))
    x, y = people[applies], people[~applies]
    if (own == other).any() or not len(y):
        raise InputError("`simulate` needs two sides. Give a `sides` rule, or factors with sides.")
    _must_fit(len(x) * len(y))
    scores, one_way = allowed_scores(pool, x, y), pool.scorer.directional()
    if scores is None or not (eligible := scores > floor_of(pool)).any():
        raise InputError(
            "No pair is eligible, so there is nothing to simulate. If all have answered each "
            'other, set leave_out = "nobody" under [factors].'
        )
    absent: Floats = np.where(eligible, 0, np.nan)
    capacity = cohort.plan.capacity[np.append(x, y)].astype(float)
    return absent + one_way.block(x, y), absent.T + one_way.block(y, x), capacity


def _synthetic(
    repliers: int, applicants: int, crowding: float, seed: list[int], beta: float
) -> Outcomes:
    p, q = crowded_market(repliers, applicants, crowding, seed)
    return _outcomes(Engine(Inline()), p, q, np.ones(repliers + applicants), beta)


def _outcomes(engine: Engine, p: Floats, q: Floats, capacity: Floats, beta: float) -> Outcomes:
    def row(name: str, ranking: Floats) -> tuple[str, float, float, float]:
        matches = expected_matches(p, q, ranking)
        return name, float(matches.sum()), gini(matches.sum(axis=0)), gini(matches.sum(axis=1))

    rows = [row(*ranking) for ranking in fused_rankings(p, q)]
    of_x, of_y = (np.where(np.isnan(chances), -np.inf, chances) for chances in (p, q))
    found = dense_equilibrium(engine, of_x, of_y, capacity, BalanceSettings(beta=beta))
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
