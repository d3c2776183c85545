"""`solve`."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.config import Scoring
from tigermatch.errors import InputError
from tigermatch.intake.market_options import TableOptions
from tigermatch.intake.markets import MarketInput, read_market
from tigermatch.intake.own_matching import read_matching
from tigermatch.intake.pairs import PairsSource
from tigermatch.intake.table import Source
from tigermatch.people import People
from tigermatch.report.tables import reasons_table
from tigermatch.results import Matching
from tigermatch.rounds.plan import run_or_pairs
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.progress import note
from tigermatch.solvers.audit import blocking_pairs_in_lists
from tigermatch.solvers.findings import GIVEN, announced, left_over, named_details
from tigermatch.solvers.outcome import Outcome
from tigermatch.solvers.request import Request
from tigermatch.solvers.typed_in import RAISE_SCORES, TypedIn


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
    return run_solve(Engine(), given, request, seed, audit)


def run_solve(
    engine: Engine,
    given: MarketInput,
    request: Request,
    seed: int,
    audit: PairsSource | Matching | None,
) -> Matching:
    names, seed = given.listings.names, Scoring.parse({"seed": seed}, "settings").seed
    ids, texts = names.ids, pd.Index(list(map(str, names.ids.tolist())), dtype=object)
    if texts.has_duplicates:
        raise InputError(f"Two names are both written {texts[texts.duplicated()][0]}. Rename one.")
    if audit is None:
        request.check(given.capacity)
    audited = None if audit is None else read_matching(run_or_pairs(audit), names, given.capacity)
    with engine.stage("match"):
        typed = TypedIn(given, People(texts).keys(seed))
        outcome = typed.solve(request) if audited is None else Outcome(GIVEN, *audited)
    with engine.stage("audit"):
        scores = typed.scores(outcome.a, outcome.b)
        blocking = blocking_pairs_in_lists(typed.lists, outcome.a, outcome.b)
        single, reasons = left_over(outcome, len(ids))
    details = named_details(outcome, ids)
    details["one_sided_listings"] = int(np.count_nonzero(typed.lists.mirror < 0))
    if audit is not None:
        details["unacceptable_pairs"] = int(np.isnan(scores).sum())
    if (too_low := typed.left_out_by_scores(outcome)[single]).any():
        reasons[too_low] = "their pairs with those still free score 0 or less"
        details["left_out_by_scores"] = count = int(too_low.sum())
        note(
            f"Unmatched only because a pair that scores 0 or less counts as no better than no "
            f"partner: {count:,}. {RAISE_SCORES}"
        )
    pairs = _pairs_table(given, texts, outcome, scores)
    unmatched = reasons_table(ids, single, typed.reasons(single, reasons))
    return announced(
        Matching(pairs, unmatched, len(ids), outcome.solver, blocking, "all pairs", details)
    )


def _pairs_table(
    given: MarketInput, texts: pd.Index, outcome: Outcome, scores: NDArray[np.float64]
) -> pd.DataFrame:
    """Best first, each pair with its proposer or else its lesser name first."""
    place, a, b = np.argsort(texts.astype(str).argsort()), outcome.a, outcome.b
    swap = place[a] > place[b] if given.proposing is None else given.proposing[b]
    a, b = np.where(swap, b, a), np.where(swap, a, b)
    order = np.lexsort((place[b], place[a], scores if given.listings.scores is None else -scores))
    ids = given.listings.names.ids
    return pd.DataFrame({"a": ids.take(a[order]), "b": ids.take(b[order]), "score": scores[order]})
