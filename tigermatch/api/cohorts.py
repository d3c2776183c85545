"""The public functions that read a cohort, match it and recommend within it."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.api.options import running
from tigermatch.cohort import Cohort
from tigermatch.config import ConfigSource
from tigermatch.data.factors import Factors
from tigermatch.data.results import Matching, matched_pairs
from tigermatch.errors import InputError
from tigermatch.io.chosen import Chosen
from tigermatch.io.cohort import load_cohort
from tigermatch.io.pairs import PairsSource
from tigermatch.io.tables.table import Source
from tigermatch.market.clearing import (
    Earlier,
)
from tigermatch.report.explanation import Explanation
from tigermatch.runtime.executor import Executor


def read_cohort(
    source: Source | Factors,
    questions: str | os.PathLike[str] | None = None,
    config: ConfigSource = None,
    *,
    people: Source | None = None,
    model: str | None = None,
) -> Cohort:
    """Read a questionnaire export, rank lists, or the factors of a log of likes.

    A table is CSV, a workbook, Parquet, a folder of parts, or a DataFrame. `questions` is a
    questions.json. `config` is a TOML file or the same settings as a mapping; it may name the
    questions instead. `people` is a table of attributes for the rules, where the evidence has
    none. `model="kendall"` says that a table holds rank lists. Factors are a file, a table, or
    what `factorize` or `own_factors` gives. Bad input raises `InputError`.
    """
    return load_cohort(Executor(), source, questions, config, people=people, model=model)


def match(
    cohort: Cohort,
    *,
    solver: str | None = None,
    preferences: str | None = None,
    proposers: Iterable[Any] | None = None,
    time_limit: float | None = None,
    audit: PairsSource | Matching | None = None,
    repair: PairsSource | Matching | None = None,
    **options: Any,
) -> Matching:
    """Match a cohort over all of its pairs: by default, the stable matching of the mutual score.

    `preferences` is `mutual`, `directional` or `tiers`. `proposers` are ids, or `column=value`.
    Given pairs to `audit`, no solver runs. Given a round to `repair` (its folder, result or pairs),
    every pair that can stay does. `options` say where to run (`threads`, `workers`, a
    Dask `client`, `progress`) and change the config's scoring settings (`model`, `seed`,
    `min_score` and so on). With `prune=True` the matching is approximate, and its `details` say
    how far.
    """
    with running(cohort, options) as run:
        request = run.read_match_request(solver, preferences, time_limit, proposers, audit, repair)
        return run.match(request)


def recommend(
    cohort: Cohort,
    k: int = 10,
    *,
    tiers: bool = False,
    only: Chosen | None = None,
    equilibrium: Earlier = None,
    **options: Any,
) -> pd.DataFrame:
    """Each person's best `k` eligible candidates: id, rank, candidate, score.

    A model with a radius adds that column and, if asked for `tiers`, a tier from 1. `only` names
    those who get a list. With `balance=True`, or its settings, such as `{"beta": 0.5}`, the
    score is the equilibrium's μ. An earlier `equilibrium`, or its file, serves the lists of `only`
    as it stands, and otherwise starts the new one. The frame's `attrs` hold what was measured on
    the way. For `options` see `match`.
    """
    with running(cohort, options, balances=True) as run:
        found = run.recommend(run.read_list_request(k, tiers, only, equilibrium))
    found.table.attrs.update(found.summary())
    return found.table


def score_matrix(cohort: Cohort, **options: Any) -> pd.DataFrame:
    """Every pair's score by id, eligible or not; NaN where it has none. See `match`."""
    with running(cohort, options) as run:
        return run.score_matrix()


def check(cohort: Cohort, **options: Any) -> pd.DataFrame:
    """Each person's number of eligible `candidates`, fewest first, and the `reason` for none.

    `mandatory` is the question on which lifting their own veto would `gain` them most.
    For `options` see `match`.
    """
    with running(cohort, options) as run:
        return run.check()


def explain(cohort: Cohort, a: str | int, b: str | int, **options: Any) -> Explanation:
    """How two people, given by id, come by their score. For `options` see `match`."""
    with running(cohort, options) as run:
        return run.explain(a, b)


def mails(cohort: Cohort, matching: Matching, **options: Any) -> pd.DataFrame:
    """The mail-merge table of a cohort whose config has `[mail]`. For `options` see `match`."""
    with running(cohort, _without_solving(options)) as run:
        if not cohort.config.mail:
            raise InputError(
                'Mails need contact columns. Add [mail] with contact = ["Name", "Email"].'
            )
        return run.mails(matching)


def report_html(cohort: Cohort, matching: Matching, **options: Any) -> str:
    """The report on a matching, as one HTML page. Give the `options` that `match` was given."""
    with running(cohort, _without_solving(options)) as run:
        scores = run.pool.scorer.pairs(*matched_pairs(cohort.ids, matching))
        if not np.allclose(scores, matching.pairs["score"], atol=1e-5, equal_nan=True):
            raise InputError(
                f"The matching's scores are not those of the model {run.settings.model} under "
                "these settings. Give the options that `match` was given."
            )
        return run.report(matching)


def _without_solving(options: dict[str, Any]) -> dict[str, Any]:
    """Of the options of `match`, those that are not about how to solve."""
    solving = {"solver", "preferences", "proposers", "time_limit", "audit", "repair"}
    return {name: value for name, value in options.items() if name not in solving}
