"""Among columns of small numbers, tells the items from a column such as `Year`."""

import re
from collections.abc import Sequence
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed
from tigermatch.intake.text import fold

_ATTRIBUTE = re.compile(
    r"(\w+ )?(year|age|class|grade|semester|term|level|group|team|cohort|floor|gender|sex|capacity)"
    r"( of \w+)?"
)
_NEARLY_ALL, _MOSTLY = 0.9, 0.8
_TELLING_ROWS = 10
_MOST_IN_PAIRS = 20  # columns, among which two strangers are sought
BLANK = 1 << 14


class _Fit(NamedTuple):
    """The shares of rows that look like rankings."""

    strict: float  # 1, 2, 3
    valid: float  # also 1, 1, 2 and 1, 1, 3
    untied: float  # no place twice, though some may be missing

    @classmethod
    def of(cls, places: NDArray[np.int16], without: Sequence[int] = ()) -> "_Fit":
        ordered = np.sort(np.delete(places, list(without), axis=1), axis=1)
        if not len(ordered := ordered[ordered[:, 0] != BLANK]):
            return cls(0, 0, 0)
        first, blank = min(int(np.median(ordered[:, 0])), 1), ordered == BLANK
        in_turn, steps = (ordered == np.arange(ordered.shape[1]) + first) | blank, np.diff(ordered)
        valid = in_turn[:, 0] & (in_turn[:, 1:] | (steps <= 1)).all(axis=1)
        untied = ((steps > 0) | blank[:, 1:]).all(axis=1)
        telling = len(places) >= _TELLING_ROWS  # a few rows lose their ties by chance
        return cls(in_turn.all(axis=1).mean(), valid.mean(), untied.mean() * telling)

    def mends(self, other: "_Fit") -> bool:
        return any(
            new >= _NEARLY_ALL and old < _MOSTLY for new, old in zip(self, other, strict=True)
        )


def are_rankings(places: NDArray[np.int16]) -> bool:
    """Whether nearly all rows hold 1, 2, 3 and so on, once each."""
    return _Fit.of(places).strict >= _NEARLY_ALL


def item_columns(titles: list[str], places: NDArray[np.int16], source: str) -> list[str]:
    """`places` is [row, column]. A column is no item if the rows are rankings only without it."""
    if not len(places := places[np.count_nonzero(places != BLANK, axis=1) > 1]):
        return titles
    whole, blanks, many = _Fit.of(places), places == BLANK, len(places) >= _TELLING_ROWS
    spare = blanks.all(axis=0)
    if many and spare.any() and whole.strict == 1 and (blanks == spare).all():
        return list(compress(titles, ~spare))  # an empty column beside whole lists
    # A title such as `Year` spares the need for many rows, but an item may be named so too.
    named = [k for k, title in enumerate(titles) if _ATTRIBUTE.fullmatch(fold(title))]
    if named and len(titles) - len(named) > 1:
        fit = _Fit.of(places, named)
        if fit.mends(whole) or fit.strict >= _MOSTLY > whole.strict:
            return np.delete(titles, named).tolist()
    strangers = _strangers(places, whole) if whole.strict < _MOSTLY else ()
    if strangers and not many and whole.strict <= 0.5 and len(places) > 2:
        raise InputError(
            f"{source}: the rows are too few to tell whether "
            f"{listed(titles[k] for k in strangers)} is ranked. Name the items' `columns` in a "
            "[[ranking]] table of the config."
        )
    return np.delete(titles, list(strangers)).tolist() if many else titles


def _strangers(places: NDArray[np.int16], whole: _Fit) -> tuple[int, ...]:
    """The one column, or else the two, without which the rows are rankings."""
    columns = places.shape[1]
    for count in range(1, min(2 + (columns <= _MOST_IN_PAIRS), columns - 1)):
        fits = {some: _Fit.of(places, some) for some in combinations(range(columns), count)}
        if mending := [some for some, fit in fits.items() if fit.mends(whole)]:
            return max(mending, key=fits.__getitem__)
    return ()
