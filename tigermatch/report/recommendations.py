"""The table of recommendations, which tasks make a part at a time."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tigermatch.data.pseudonyms import tag_of
from tigermatch.data.texts import as_arrow, as_index
from tigermatch.kernels.exponentials import MOST_LOG
from tigermatch.kernels.heaps import TopK
from tigermatch.market.balance import half_chance_gaps
from tigermatch.market.equilibrium import SolvedEquilibrium
from tigermatch.market.ipfp import Floats
from tigermatch.report.tables import write_by_tasks
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.listed import measured, radii_of, scores_of
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.tiers import tiers

_ENTRIES_A_TASK = 1 << 18
_MOST_IN_ONE_FILE = 1_000_000  # lists; the driver has to write a single Parquet file alone


class ListsTable(NamedTuple):
    """All that it takes to make any rows of the table."""

    ids: pa.Array  # unlike an index of Python's strings, a worker can map it
    pool: Pool
    lists: TopK
    prices: Floats | None  # if a market ranked the lists, which adds its columns
    tau: float | None  # for tiers
    order: NDArray[np.intp] | None  # of the lists in the table, if it is not their own

    @classmethod
    def of(
        cls,
        ids: pd.Index,
        pool: Pool,
        lists: TopK,
        market: SolvedEquilibrium | None,
        tau: float | None,
    ) -> "ListsTable":
        prices = market.record.beta * market.log_u if market else None
        order = ids.take(lists.owner).argsort() if tag_of(ids) else None
        return cls(as_arrow(ids), pool, lists, prices, tau, order)

    @property
    def rows(self) -> int:
        return int(self.lists.length.sum(dtype=np.int64))

    def frame(self, executor: Executor) -> pd.DataFrame:
        return pd.concat(
            executor.in_order(self, self._parts(), checkpoint=False), ignore_index=True
        )

    def write(self, executor: Executor, path: Path) -> None:
        as_folder = len(self.lists.owner) > _MOST_IN_ONE_FILE
        write_by_tasks(executor, self, self._parts(), path, as_folder)

    def _parts(self) -> list[Callable[["ListsTable"], pd.DataFrame]]:
        size = max(1, _ENTRIES_A_TASK // self.lists.score.shape[1])
        starts = range(0, max(1, len(self.lists.owner)), size)
        return [partial(_part, slice(start, start + size)) for start in starts]


def _part(part: slice, whole: ListsTable) -> pd.DataFrame:
    pool, lists = whole.pool, whole.lists.of(part if whole.order is None else whole.order[part])
    rows, candidates, scores = lists.entries()
    ends = lists.owner[rows], candidates
    owner, other = (as_index(whole.ids.take(end)) for end in ends)
    table = pd.DataFrame(
        {"id": owner, "rank": lists.ranks(), "candidate": other, "score": scores.astype(float)}
    )
    if (prices := whole.prices) is not None:
        # Turn log μ into μ, and add the model's own score and what the owner pays the candidate.
        table["score"] = np.exp(table["score"].clip(upper=MOST_LOG))
        table["model_score"] = measured(pool, scores_of, *ends).astype(float)
        gaps = measured(pool, half_chance_gaps, *ends)
        table["transfer"] = gaps + prices[ends[0]] - prices[candidates]
    if pool.scorer.has_radius:
        table["radius"] = measured(pool, radii_of, *ends).astype(float)
    if whole.tau is not None:
        tier = tiers(pool, lists, whole.tau)
        table["tier"] = tier[tier > 0]
    return table
