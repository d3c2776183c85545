"""How unevenly a set of lists spreads attention."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.runtime.progress import note

# A lower beta is advised if the Gini stays above both this share of what it was and this value.
_LITTLE_GAIN, _EVEN = 0.9, 0.3
_CROWDED = 0.5  # lists of one, drawn at random, would show 63% of people


def gini(amounts: NDArray[Any]) -> float:
    """0 if all have the same, and close to 1 if one has everything."""
    if not (total := amounts.sum()):
        return 0.0
    places = 2 * np.arange(len(amounts)) + 1 - len(amounts)
    return float((np.sort(amounts) * places).sum() / (len(amounts) * total))


def exposure(ids: pd.Index, before: TopK, after: TopK) -> dict[str, dict[str, Any]]:
    """How concentrated the lists are, before and after, among people who have or are on a list."""
    counts = [lists.times_listed(len(ids)) for lists in (before, after)]
    present = (before.length + after.length + sum(counts)) > 0
    return {
        when: _concentration(ids[present], shown[present])
        for when, shown in zip(("before", "after"), counts, strict=True)
    }


def _concentration(ids: pd.Index, shown: NDArray[np.intp]) -> dict[str, Any]:
    most = int(shown.max(initial=0))
    return {
        "gini": gini(shown),
        "most_shown": min(ids[shown == most], default=None),
        "most_shown_lists": most,
        "never_shown": float((shown == 0).sum() / max(len(shown), 1)),
    }


def note_crowding(lists: TopK, classes: NDArray[np.integer]) -> None:
    """Advise balancing if the lists show far fewer different people than they have room for."""
    shown = lists.times_listed(len(classes))
    present = (lists.length + shown) > 0
    # A small side's lists have no room for most of a large one, however they are made.
    room = np.minimum(np.bincount(classes, shown), np.bincount(classes, present)).sum()
    if (count := np.count_nonzero(shown)) < _CROWDED * room:
        note(
            f"The lists show only {count:,} of {present.sum():,} people, and one stands on "
            f"{shown.max():,} lists. To spread attention, add --balance (balance=True in Python)."
        )


def in_words(report: dict[str, dict[str, Any]]) -> str:
    before, after = report["before"], report["after"]
    return (
        f"Balancing took the Gini of exposure from {before['gini']:.2f} to {after['gini']:.2f}, "
        f"the most-shown person from {before['most_shown_lists']:,} lists to "
        f"{after['most_shown_lists']:,}, and those never shown from {before['never_shown']:.1%} "
        f"to {after['never_shown']:.1%}."
    ) + " Try a lower --beta." * (after["gini"] > max(_LITTLE_GAIN * before["gini"], _EVEN))
