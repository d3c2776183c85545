"""The public functions for markets that come as lists, scores or utilities."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, overload

import pandas as pd
from numpy.typing import ArrayLike

from tigermatch.api.options import must_be_cohort, running
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.factors import Factors
from tigermatch.data.results import Equilibrium, Matching
from tigermatch.errors import InputError
from tigermatch.io.markets.listings import TableOptions
from tigermatch.io.markets.market import read_market
from tigermatch.io.markets.utilities import read_utilities
from tigermatch.io.pairs import PairsSource
from tigermatch.io.plans import read_solve_audit
from tigermatch.io.tables.table import Source
from tigermatch.market.clearing import (
    Earlier,
    warn_unconverged,
)
from tigermatch.market.dense import dense_equilibrium
from tigermatch.market.saved import CohortEquilibrium
from tigermatch.market.settings import PAPERS_BETA, BalanceSettings
from tigermatch.market.simulation import Simulation, simulate_synthetic
from tigermatch.matching.own_lists import solve_lists
from tigermatch.matching.request import Request
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor, start_executor, take_where
from tigermatch.runtime.stopwatch import Stopwatch


def solve(
    preferences: Mapping[Any, Any] | Source,
    *,
    proposers: Iterable[Any] | None = None,
    capacities: Mapping[Any, int] | None = None,
    solver: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    people: Source | None = None,
    audit: PairsSource | Matching | None = None,
    cells: Literal["ranks", "scores"] | None = None,
    zero: Literal["unranked", "first"] | None = None,
    numbering: Literal["shared", "separate"] | None = None,
    ignore: str | Iterable[str] = (),
) -> Matching:
    """Match people by their own preference lists, or by a table of scored pairs.

    `preferences` maps each name to a list, best first, in which a nested list is a tie. It may
    also be a file or a DataFrame. With no `proposers` everyone is one population. `people` is a
    table of id, side and capacity. Given pairs to `audit`, no solver runs.

    Where a table leaves something open, an `InputError` asks for one of these: `cells`, what a grid
    holds; `zero`, what a rank of 0 means; `numbering`, whether the 1 in each column of scored pairs
    is one person (`shared`) or two; `ignore`, the columns to match without.

    >>> lists = {"ann": ["x", "y"], "bo": ["x", "y"], "x": ["bo", "ann"], "y": [["ann", "bo"]]}
    >>> solve(lists, proposers=["ann", "bo"]).pairs[["a", "b"]].values.tolist()
    [['bo', 'x'], ['ann', 'y']]
    """
    request = Request.of(solver=solver, time_limit=time_limit)
    answers = {"cells": cells, "zero": zero, "numbering": numbering, "ignore": ignore}
    options = TableOptions.parse(answers, "settings")
    given = read_market(preferences, people, proposers, capacities, options)
    seed = Scoring.parse({"seed": seed}, "settings").seed
    audited = read_solve_audit(given, request, audit)
    return solve_lists(Stopwatch(Executor()), given, request, seed, audited)


@overload
def equilibrium(p: Cohort, *args: Any, **options: Any) -> CohortEquilibrium: ...
@overload
def equilibrium(p: ArrayLike, *args: Any, **options: Any) -> Equilibrium: ...
def equilibrium(
    p: ArrayLike | Cohort,
    q: ArrayLike | None = None,
    beta: float | None = None,
    capacities: Any = None,
    *,
    eligible: ArrayLike | None = None,
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    start: Earlier = None,
    **options: Any,
) -> Equilibrium | CohortEquilibrium:
    """The Choo-Siow equilibrium of utilities `p[x, y]` and `q[y, x]`, at temperature `beta` (1).

    `capacities` are (of x, of y), each a number or one for each person. With no `q`, a square
    `p` is one population, with one set of capacities. A pair cannot form where a utility is −∞
    or `eligible[x, y]` is false. `options` say where to run, as for `match`.

    >>> equilibrium([[0.0]], [[0.0]]).mu.round(6)
    array([[0.5]])

    Given a cohort, no matrix is made, and `beta` has the default of `recommend`. The result can
    be saved, passed to `recommend`, or given as the `start` of a later call. `options` may then
    change the scoring settings too.
    """
    given = {"beta": beta, "tolerance": tolerance, "max_sweeps": max_sweeps}
    given = {name: value for name, value in given.items() if value is not None}
    if isinstance(p, Cohort):
        if any(value is not None for value in (q, capacities, eligible)):
            raise InputError("A cohort has its own capacities and rules. Set them in its config.")
        with running(p, options, balances=True) as run:
            settings = run.settings.changed({"balance": given})
            return replace(run, settings=settings).equilibrium(start).record
    if isinstance(p, Factors):
        must_be_cohort(p)
    if start is not None:
        raise InputError("`start` is for a cohort, whose people have ids. Leave it out.")
    where = take_where(options)
    balance = BalanceSettings.parse(given | options, "equilibrium")
    p, q, capacity = read_utilities(p, q, eligible, capacities, balance.beta or PAPERS_BETA)
    with start_executor(**where) as executor:
        result = dense_equilibrium(executor, p, q, capacity, balance)
    if not result.converged:
        warn_unconverged(result.residual, result.sweeps)
    return result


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
    plan = Simulation.parse(options, "simulate")
    with start_executor(**where) as executor:
        if cohort is None:
            return simulate_synthetic(executor, plan).table
        return Run.of(cohort, executor, seed=plan.seed).simulate(plan).table
