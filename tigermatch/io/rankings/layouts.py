"""Works out which columns hold a ranking, and whether their cells are places or items."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations, compress, pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.data.rank_lists import MOST_ITEMS, RankingColumns
from tigermatch.errors import InputError, listed
from tigermatch.io.rankings.cells import place_in, sample_lists
from tigermatch.io.tables.layout import is_metadata
from tigermatch.io.tables.table import Table
from tigermatch.text.cells import fold, grid_of
from tigermatch.text.ordinals import is_unranked, numbered, speaks_of_places

Cells = Literal["places", "items"]
_MOSTLY = 0.8
_ATTRIBUTE = re.compile(
    r"(\w+ )?(year|age|class|grade|semester|term|level|group|team|cohort|floor|gender|sex|capacity)"
    r"( of \w+)?"
)
_NEARLY_ALL, _USUALLY = 0.9, 0.8
_ENOUGH_ROWS = 10
_MOST_IN_PAIRS = 20  # with more columns, only one non-item column is sought, not two
BLANK = 1 << 14


def label(title: str) -> str:
    """The row of a grid's column; any other column's whole title."""
    return grid_of(title)[1] or title


def place_numbers(titles: Sequence[str]) -> list[int] | None:
    """The numbers of titles that differ in nothing else, such as `1st choice` and `2nd choice`."""
    found = [pair for title in titles if (pair := numbered(title))]
    alike = len(found) == len(titles) and len({stem for stem, _ in found}) == 1
    return [number for _, number in found] if alike else None


def cells_of(titles: Sequence[str], columns: Sequence[Column], items: Collection[str]) -> Cells:
    """Whether the cells are places or items. `items` are folded, and empty if not known."""
    labels = [fold(label(title)) for title in titles]
    if _share_of_places(columns, 10**9) < 0.5:
        return "items"
    if not place_numbers(list(map(label, titles))):
        return "places"
    if all(name in items and not name.isdigit() for name in labels):
        return "places"
    if speaks_of_places(label(titles[0])):
        return "items"
    raise InputError(
        f"{columns[0].source}: the columns {listed(titles, 3)} hold numbers, which could be the "
        "place of each item or the item in each place. Name them as `columns` of a [[ranking]] "
        'table in the config, with cells = "places" or cells = "items".'
    )


def find_ranking(table: Table, taken: Collection[str]) -> RankingColumns:
    """The one ranking among the columns that are not `taken` for something else."""
    skipped = set(map(fold, taken))
    free = {
        table.names[k]: column
        for k, column in table.columns.items()
        if table.names[k]
        and fold(table.names[k]) not in skipped
        and not (table.qualtrics and is_metadata(fold(column.name)))
    }
    families: dict[str, list[str]] = defaultdict(list)
    for title in free:
        question, stem = grid_of(title)[0], numbered(title)
        families[f"[{question}]" if question else stem[0] if stem else ""].append(title)
    found = [t for key, t in families.items() if key and _is_ranking(t, [free[x] for x in t])]
    plain = [t for t in free if not grid_of(t)[0]]
    found = [family for family in found if not _is_part(family, {t: free[t] for t in plain})]
    loose = [t for t in plain if not any(t in family for family in found)]
    found += [[title] for title in loose if _holds_lists(free[title])]
    # Columns named after their items have nothing in common but what they hold.
    numeric = [t for t in loose if _share_of_places([free[t]], len(loose)) >= 0.5]
    if sum(any(free[t].cells) for t in numeric) > 1 and not found:
        found = [item_columns(numeric, _places([free[t] for t in numeric]), table.source)]
    if len(found) > 1:
        found = [t for t in found if len(t) > 1 or _is_shuffled(free[t[0]])] or found
    if len(found) != 1:
        seen = f"{listed(titles[0] for titles in found)} each start a" if found else "there is no"
        raise InputError(
            f"{table.source}: {seen} plain ranking. Name its `column` or `columns` in a "
            "[[ranking]] table of the config, one table for each ranking."
        )
    (titles,) = found
    if len(titles) == 1:
        return RankingColumns(column=titles[0])
    return RankingColumns(name=grid_of(titles[0])[0] or None, columns=tuple(titles))


def _is_part(family: list[str], columns: dict[str, Column]) -> bool:
    """Whether these are only some of the items, as `Room 1` and `Room 2` are beside `Hall`."""
    numeric = {
        t: column
        for t, column in columns.items()
        if _share_of_places([column], len(columns)) >= 0.5
    }
    return (
        numeric.keys() > set(family)
        and are_rankings(_places(list(numeric.values())))
        and not are_rankings(_places([numeric[title] for title in family]))
    )


def _places(columns: Sequence[Column]) -> NDArray[np.int16]:
    """[row, column]: the place in each cell of the first rows, or BLANK."""
    places = [[place_in(cell) for cell in _head(column)] for column in columns]
    return np.array(
        [[BLANK if p is None else min(abs(p), BLANK) for p in c] for c in places], np.int16
    ).T


def _share_of_places(columns: Sequence[Column], most: int) -> float:
    """The share of filled cells in the first rows that are a place up to `most`; 1 if none."""
    cells = [c for column in columns for c in _head(column) if not is_unranked(c)]
    good = {cell for cell in set(cells) if (p := place_in(cell)) is not None and 0 <= p <= most}
    return sum(cell in good for cell in cells) / len(cells) if cells else 1.0


def _head(column: Column) -> list[str]:
    return [column.cells[code] for code in column.codes[:200].tolist()]


def _is_ranking(titles: list[str], columns: list[Column]) -> bool:
    """Whether the columns are a ranking. Ratings and checkboxes repeat a value within a row."""
    heads = zip(*map(_head, columns), strict=True)
    rows = [[cell for cell in row if not is_unranked(cell)] for row in heads]
    rows = [row for row in rows if len(row) > 1]
    if not rows or np.mean([len(set(row)) / len(row) for row in rows]) < _MOSTLY:
        return False
    if _share_of_places(columns, len(columns)) >= _MOSTLY:
        return True
    in_order = place_numbers([label(title) for title in titles]) is not None
    return in_order and all(len(column.cells) <= 2 * MOST_ITEMS for column in columns)


def _holds_lists(column: Column) -> bool:
    """Whether most cells have several pieces, and these recur, unlike those of free text."""
    lists = sample_lists(column.cells)
    if 2 * sum(len(pieces) > 1 for pieces in lists) < max(len(lists), 1):
        return False
    distinct = {piece for pieces in lists for piece in pieces}
    return len(lists) < 10 or 3 * len(distinct) <= 2 * sum(map(len, lists))


def _is_shuffled(column: Column) -> bool:
    """Whether two pieces occur in both orders, which they never do in checkboxes or `$24,999`."""
    neighbours = {pair for pieces in sample_lists(column.cells) for pair in pairwise(pieces)}
    return any(a != b and (b, a) in neighbours for a, b in neighbours)


# Among columns of small numbers, tells those of items from others, such as `Year`.


class _Fit(NamedTuple):
    """The shares of rows that look like rankings, by three standards."""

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
        enough = len(places) >= _ENOUGH_ROWS  # a few rows may be untied by chance
        return cls(in_turn.all(axis=1).mean(), valid.mean(), untied.mean() * enough)

    def improves_on(self, other: "_Fit") -> bool:
        return any(
            new >= _NEARLY_ALL and old < _USUALLY for new, old in zip(self, other, strict=True)
        )


def are_rankings(places: NDArray[np.int16]) -> bool:
    """Whether nearly all rows hold 1, 2, 3 and so on, once each."""
    return _Fit.of(places).strict >= _NEARLY_ALL


def item_columns(titles: list[str], places: NDArray[np.int16], source: str) -> list[str]:
    """The titles of the columns that are items. `places` is [row, column].

    A column is not an item if the rows are rankings only when it is left out.
    """
    if not len(places := places[np.count_nonzero(places != BLANK, axis=1) > 1]):
        return titles
    whole, blanks, many = _Fit.of(places), places == BLANK, len(places) >= _ENOUGH_ROWS
    spare = blanks.all(axis=0)
    if many and spare.any() and whole.strict == 1 and (blanks == spare).all():
        return list(compress(titles, ~spare))  # an empty column beside whole lists
    # A title such as `Year` is evidence even in a short table. It may still be an item, so the
    # rows must look more like rankings without it.
    named = [k for k, title in enumerate(titles) if _ATTRIBUTE.fullmatch(fold(title))]
    if named and len(titles) - len(named) > 1:
        fit = _Fit.of(places, named)
        if fit.improves_on(whole) or fit.strict >= _USUALLY > whole.strict:
            return np.delete(titles, named).tolist()
    non_items = _non_item_columns(places, whole) if whole.strict < _USUALLY else ()
    if non_items and not many and whole.strict <= 0.5 and len(places) > 2:
        raise InputError(
            f"{source}: the rows are too few to tell whether "
            f"{listed(titles[k] for k in non_items)} is ranked. Name the items' `columns` in a "
            "[[ranking]] table of the config."
        )
    return np.delete(titles, list(non_items)).tolist() if many else titles


def _non_item_columns(places: NDArray[np.int16], whole: _Fit) -> tuple[int, ...]:
    """The one column, or else the two, without which the rows are rankings."""
    columns = places.shape[1]
    for count in range(1, min(2 + (columns <= _MOST_IN_PAIRS), columns - 1)):
        fits = {some: _Fit.of(places, some) for some in combinations(range(columns), count)}
        if improving := [some for some, fit in fits.items() if fit.improves_on(whole)]:
            return max(improving, key=fits.__getitem__)
    return ()
