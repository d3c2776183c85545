"""Among columns of small numbers, tells the items from a column such as `Year`."""

import re
from itertools import combinations, compress

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed
from tigermatch.intake.text import fold

_ATTRIBUTE = re.compile(
    r"(\w+ )?(year|age|class|grade|semester|term|level|group|team|cohort|floor|gender|sex|capacity)"
    r"( of \w+)?"
)
_NEARLY_ALL, _MOSTLY = 0.95, 0.8
_TELLING_ROWS = 10
_MOST_IN_PAIRS = 20  # columns, among which two strangers are sought
BLANK = 1 << 14


def item_columns(titles: list[str], places: NDArray[np.int16], source: str) -> list[str]:
    """`places` is [row, column]. A column is no item if the rows are rankings only without it."""
    places = places[np.count_nonzero(places != BLANK, axis=1) > 1]
    if not len(places):
        return titles
    strict, valid = _rankings(places)
    blanks = places == BLANK
    spare = blanks.all(axis=0)
    if len(places) >= _TELLING_ROWS and spare.any() and strict == 1 and (blanks == spare).all():
        return list(compress(titles, ~spare))  # an empty column beside whole lists
    named = [k for k, title in enumerate(titles) if _ATTRIBUTE.fullmatch(fold(title))]
    # A title such as `Year` spares the need for many rows, but an item may be named so too.
    if named and len(titles) - len(named) > 1:
        fit = _rankings(np.delete(places, named, axis=1))
        if fit[1] >= max(valid, _MOSTLY) and (fit[0] > strict or fit[1] > valid or strict == 1):
            return np.delete(titles, named).tolist()
    if strict >= _MOSTLY:
        return titles
    for count in range(1, min(2 + (len(titles) <= _MOST_IN_PAIRS), len(titles) - 1)):
        for left_out in combinations(range(len(titles)), count):
            fit = _rankings(np.delete(places, left_out, axis=1))
            if fit[0] < _NEARLY_ALL and not valid < _MOSTLY < _NEARLY_ALL <= fit[1]:
                continue
            if len(places) >= _TELLING_ROWS:
                return np.delete(titles, left_out).tolist()
            if strict <= 0.5 and len(places) > 2:
                raise InputError(
                    f"{source}: the rows are too few to tell whether "
                    f"{listed(titles[k] for k in left_out)} is ranked. Name the items' `columns` "
                    "in a [[ranking]] table of the config."
                )
    return titles


def _rankings(places: NDArray[np.int16]) -> tuple[float, float]:
    """The shares of rows that run 1, 2, 3, and of those that may also tie: 1, 1, 2 or 1, 1, 3."""
    ordered = np.sort(places, axis=1)
    ordered = ordered[ordered[:, 0] != BLANK]
    if not len(ordered):
        return 0, 0
    first = min(int(np.median(ordered[:, 0])), 1)
    in_turn = (ordered == np.arange(ordered.shape[1]) + first) | (ordered == BLANK)
    strict = in_turn.all(axis=1)
    in_turn[:, 1:] |= np.diff(ordered) <= 1
    return strict.mean(), in_turn.all(axis=1).mean()
