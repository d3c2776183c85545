"""The table of recommendations."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.kernels.exponentials import MOST_LOG
from tigermatch.kernels.heaps import TopK
from tigermatch.market.balance import half_chance_gaps
from tigermatch.market.equilibrium import SolvedEquilibrium
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scorer import Scorer
from tigermatch.sweep.tiers import tiers

_ENTRIES_A_TASK = 1 << 17
OfPairs = Callable[[Scorer, NDArray[np.int32], NDArray[np.int32]], NDArray[np.float32]]


def recommendations_table(
    executor: Executor,
    ids: pd.Index,
    pool: Pool,
    lists: TopK,
    market: SolvedEquilibrium | None,
    tau: float | None,
) -> pd.DataFrame:
    """The lists as a table. A `market` that ranked them adds its columns, and `tau` adds tiers."""
    table = lists_table(ids, lists)
    if market:
        _add_market(table, pool, lists, market)
    if pool.scorer.has_radius:
        table["radius"] = _for_each_entry(executor, pool, lists, _radii)
    if tau is not None:
        tier = tiers(pool, lists, tau)
        table["tier"] = tier[tier > 0]
    return table


def _add_market(table: pd.DataFrame, pool: Pool, lists: TopK, market: SolvedEquilibrium) -> None:
    """Turn log μ into μ, and add the model's own score and what the owner pays the candidate."""
    executor, (rows, candidates, _) = market.problem.executor, lists.entries()
    table["score"] = np.exp(table["score"].clip(upper=MOST_LOG))
    table["model_score"] = _for_each_entry(executor, pool, lists, _scores)
    prices = market.record.beta * market.log_u
    table["transfer"] = (
        _for_each_entry(executor, pool, lists, half_chance_gaps)
        + prices[lists.owner[rows]]
        - prices[candidates]
    )


def _for_each_entry(
    executor: Executor, pool: Pool, lists: TopK, measure: OfPairs
) -> NDArray[np.float64]:
    parts = np.array_split(np.arange(len(lists.owner)), 1 + lists.length.sum() // _ENTRIES_A_TASK)
    tasks = (partial(_measured, measure, lists.of(part)) for part in parts)
    return np.concatenate([*executor.in_order(pool, tasks)], dtype=float)


def _measured(measure: OfPairs, lists: TopK, pool: Pool) -> NDArray[np.float32]:
    rows, candidates, _ = lists.entries()
    return measure(pool.scorer, lists.owner[rows], candidates)


def _scores(scorer: Scorer, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
    return scorer.pairs(a, b)


def _radii(scorer: Scorer, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
    return scorer.radii(a, b)


def lists_table(ids: pd.Index, lists: TopK) -> pd.DataFrame:
    rows, candidates, scores = lists.entries()
    owners, others = ids.take(lists.owner[rows]), ids.take(candidates)
    return pd.DataFrame(
        {"id": owners, "rank": lists.ranks(), "candidate": others, "score": scores.astype(float)}
    )
