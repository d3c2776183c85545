"""Works out which columns hold a ranking, and whether their cells are places or items."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed
from tigermatch.intake.layout import grid_of
from tigermatch.intake.qualtrics import is_metadata
from tigermatch.intake.rankings.cells import place_in, sample_lists
from tigermatch.intake.rankings.lists import MOST_ITEMS
from tigermatch.intake.rankings.ordinals import is_unranked, numbered, speaks_of_places
from tigermatch.intake.rankings.settings import RankingColumns
from tigermatch.intake.rankings.strangers import BLANK, are_rankings, item_columns
from tigermatch.intake.table import Table
from tigermatch.intake.text import fold
from tigermatch.people import Column

Cells = Literal["places", "items"]
_MOSTLY = 0.8


def label(title: str) -> str:
    """The row of a grid's column; any other column's whole title."""
    return grid_of(title)[1] or title


def place_numbers(titles: Sequence[str]) -> list[int] | None:
    """The numbers of titles that differ in nothing else, such as `1st choice` and `2nd choice`."""
    found = [pair for title in titles if (pair := numbered(title))]
    alike = len(found) == len(titles) and len({stem for stem, _ in found}) == 1
    return [number for _, number in found] if alike else None


def cells_of(titles: Sequence[str], columns: Sequence[Column], items: Collection[str]) -> Cells:
    """`items` are folded, and empty if they are not known."""
    labels = [fold(label(title)) for title in titles]
    if _share(columns, 10**9) < 0.5:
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
    numeric = [t for t in loose if _share([free[t]], len(loose)) >= 0.5]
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
    numeric = {t: column for t, column in columns.items() if _share([column], len(columns)) >= 0.5}
    return (
        numeric.keys() > set(family)
        and are_rankings(_places(list(numeric.values())))
        and not are_rankings(_places([numeric[title] for title in family]))
    )


def _places(columns: Sequence[Column]) -> NDArray[np.int16]:
    """[row, column], in the first rows."""
    places = [[place_in(cell) for cell in _head(column)] for column in columns]
    return np.array(
        [[BLANK if p is None else min(abs(p), BLANK) for p in c] for c in places], np.int16
    ).T


def _share(columns: Sequence[Column], most: int) -> float:
    """Of the filled cells in the first rows, those that are a place. All, if none is filled."""
    cells = [c for column in columns for c in _head(column) if not is_unranked(c)]
    good = {cell for cell in set(cells) if (p := place_in(cell)) is not None and 0 <= p <= most}
    return sum(cell in good for cell in cells) / len(cells) if cells else 1.0


def _head(column: Column) -> list[str]:
    return [column.cells[code] for code in column.codes[:200].tolist()]


def _is_ranking(titles: list[str], columns: list[Column]) -> bool:
    """Ratings repeat within a row, and ticks do not vary down a column."""
    heads = zip(*map(_head, columns), strict=True)
    rows = [[cell for cell in row if not is_unranked(cell)] for row in heads]
    rows = [row for row in rows if len(row) > 1]
    if not rows or np.mean([len(set(row)) / len(row) for row in rows]) < _MOSTLY:
        return False
    if _share(columns, len(columns)) >= _MOSTLY:
        return True
    in_order = place_numbers([label(title) for title in titles]) is not None
    return in_order and all(len(column.cells) <= 2 * MOST_ITEMS for column in columns)


def _holds_lists(column: Column) -> bool:
    """Most cells have several pieces, and the pieces recur, as those of free text do not."""
    lists = sample_lists(column.cells)
    if 2 * sum(len(pieces) > 1 for pieces in lists) < max(len(lists), 1):
        return False
    distinct = {piece for pieces in lists for piece in pieces}
    return len(lists) < 10 or 3 * len(distinct) <= 2 * sum(map(len, lists))


def _is_shuffled(column: Column) -> bool:
    """Some two pieces stand in both orders. In a multi-select, or in `$24,999`, none do."""
    neighbours = {pair for pieces in sample_lists(column.cells) for pair in pairwise(pieces)}
    return any(a != b and (b, a) in neighbours for a, b in neighbours)
