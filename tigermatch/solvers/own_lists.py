"""Matches people by their own lists or scored pairs, and audits the result."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.intake.markets import MarketInput
from tigermatch.people import People
from tigermatch.results import Matching, reasons_table
from tigermatch.runtime.progress import note
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.solvers.audit import blocking_pairs_in_lists
from tigermatch.solvers.findings import GIVEN, announced, left_over, named_details
from tigermatch.solvers.outcome import Outcome
from tigermatch.solvers.request import Request
from tigermatch.solvers.typed_in import RAISE_SCORES, TypedIn


def solve_lists(
    stopwatch: Stopwatch,
    given: MarketInput,
    request: Request,
    seed: int,
    audited: tuple[NDArray[np.int32], NDArray[np.int32]] | None,
) -> Matching:
    """Given pairs to be `audited`, no solver runs."""
    ids, texts = given.listings.names.ids, given.id_texts()
    with stopwatch.stage("match"):
        typed = TypedIn(given, People(texts).keys(seed))
        outcome = typed.solve(request) if audited is None else Outcome(GIVEN, *audited)
    with stopwatch.stage("audit"):
        scores = typed.scores(outcome.a, outcome.b)
        blocking = blocking_pairs_in_lists(typed.lists, outcome.a, outcome.b)
        single, reasons = left_over(outcome, len(ids))
    details = named_details(outcome, ids)
    details["one_sided_listings"] = int(np.count_nonzero(typed.lists.mirror < 0))
    if audited is not None:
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
