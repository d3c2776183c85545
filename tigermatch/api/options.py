"""What the public functions do with their arguments before any work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError
from tigermatch.market.rank_product import marked_ranks, with_rank_product
from tigermatch.runtime.engine import Engine, rehearsing, start_engine, take_where
from tigermatch.runtime.progress import note
from tigermatch.solvers.tiers import with_mutual_boost
from tigermatch.sweep.pool import Pool


def scored_pool(engine: Engine, cohort: Cohort, settings: Scoring) -> Pool:
    """A cohort under its final scores. For `merged` that takes a sweep."""
    if settings.balance.on:
        note("`balance` applies to `recommend` alone. These are the model's own scores.")
    pool, merged = cohort.pool(settings), settings.merged
    if settings.model == "factors" and settings.factors.fusion == "inverse-rank":
        exact = settings.factors.exact_ranks
        size = 4 * len(pool) * len(marked_ranks(len(pool), exact))
        must_fit(size, "Everyone's ranks", "Lower exact_ranks, or choose another fusion.")
        with engine.stage("ranks"):
            return with_rank_product(engine, pool, exact)
    if settings.model != "merged" or merged.mutual_boost == 1:
        return pool
    with engine.stage("tiers"):
        return with_mutual_boost(engine, pool, merged.mutual_boost, merged.top_tiers, settings.tau)


@contextmanager
def running(
    cohort: Cohort, options: dict[str, Any], balances: bool = False
) -> Iterator[tuple[Engine, Scoring]]:
    """Split a public function's options into where to run and how to score."""
    must_be_cohort(cohort)
    where = take_where(options)
    settings = cohort.scoring(options)
    if options.get("balance") and settings.balance.on and not balances:
        raise InputError(
            "`balance` is for `recommend`. A matching already gives nobody more than their "
            "capacity. Leave it out."
        )
    with start_engine(**where) as engine:
        yield engine, settings


def must_be_cohort(given: object) -> None:
    if not isinstance(given, Cohort):
        raise TypeError("Expected a Cohort. Make one with tigermatch.read_cohort(...).")


def must_fit(size: int, what: str, mend: str) -> None:
    """A rehearsal is on a login node, whose memory says nothing of the job's."""
    if size > (free := psutil.virtual_memory().available) and not rehearsing():
        raise InputError(
            f"{what} need {size / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB are free. {mend}"
        )
