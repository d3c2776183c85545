"""A mail's "why you two". It is made from the mail's own figures alone, so it tells no more."""

from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.report.tables import joined

_AMONG_THE_BEST, _ABOVE_HALF = 80, 50  # percentiles
# For one partner and for several, from the lowest fit to the highest. None says that a fit is poor.
_FIT = (
    ("We think you two are worth an introduction.", "We think each of them is worth meeting."),
    ("You two look like a good fit.", "Each of them looks like a good fit for you."),
    (
        "You two are among the best-suited pairs in this round.",
        "With each of them, you make one of the best-suited pairs in this round.",
    ),
)
_TOPICS = "You go together especially well on {}."
_APART = "\x1f"  # between the domains of one partner and those of the next


def why_sentences(
    recipients: NDArray[np.int32], figures: pd.DataFrame, described: NDArray[np.bool_]
) -> pd.Series:
    """One text for each recipient, which holds for all of their partners.

    The three have a row for each recipient and partner. A recipient with no partner who may be
    `described` has no text.
    """
    percentile = figures["percentile"].fillna(0).to_numpy(int)
    level = np.digitize(percentile, [_ABOVE_HALF, _AMONG_THE_BEST])
    if "agreement" in figures:  # the best of a cohort in which nobody agrees is no good fit
        level *= figures["agreement"].fillna(0).to_numpy(int) >= _ABOVE_HALF
    rows = pd.DataFrame({"level": level, "described": described}, recipients)
    rows["domains"] = figures["domains"].to_numpy(object) if "domains" in figures else ""
    own = rows.groupby(level=0)
    told = own.agg(
        level=("level", "min"), partners=("level", "size"), domains=("domains", "first")
    )[own["described"].any()]
    several = rows["domains"][rows.index.duplicated(keep=False)].sort_index(kind="stable")
    if len(several):
        people, counts = np.unique(several.index, return_counts=True)
        told.update(
            joined(several, counts, _APART).map(cache(_in_all)).set_axis(people).rename("domains")
        )
    sentences = cache(_sentences)
    texts = map(sentences, told["level"], told["partners"] > 1, told["domains"])
    return pd.Series(list(texts), told.index, dtype=str)


def _in_all(cells: str) -> str:
    first, *others = (cell.split(", ") for cell in cells.split(_APART))
    return ", ".join(name for name in first if all(name in other for other in others))


def _sentences(level: int, several: bool, domains: str) -> str:
    *others, last = domains.split(", ")
    topics = " and ".join(filter(None, [", ".join(others), last]))
    return _FIT[level][several] + f" {_TOPICS.format(topics)}" * bool(topics)
