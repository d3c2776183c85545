"""A round by group: who was matched and with whom, and why the others were not."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.data.results import Ends
from tigermatch.text.cells import fold

FEWEST = 5  # the smallest group that is named or counted
_MOST_NAMED = 8


# Counts that are safe to show: exact if no group is small, and otherwise as ranges ("bands").
#
# Blanking a small count is not enough, since the totals and the other counts would give it back.


class Band(NamedTuple):
    low: int
    high: int

    @classmethod
    def around(cls, count: int | np.integer, width: int) -> "Band":
        low = int(count) // width * width
        return cls(low, low + width - 1)

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.low:,}"
        if self.low >= 1000:
            return f"about {float(f'{(self.low + self.high) / 2:.3g}'):,.0f}"
        return f"{self.low:,}–{self.high:,}"


def safe_width(
    cells: NDArray[np.int64], totals: NDArray[np.bool_], subtotals: NDArray[np.int64]
) -> int:
    """The width of bands at which a reader cannot work out any small count.

    The reader sees bands of the `cells`, and of each weighted sum of them in `subtotals`. They also
    see exactly the sum of the cells that each row of `totals` marks. The width doubles until each
    small count could have another value without changing anything that they see.
    """
    shown = np.vstack([np.eye(len(cells), dtype=np.int8), subtotals.astype(np.int8)])
    counts = shown @ cells
    small = _is_small(counts)
    if not small.any():
        return 1
    width = FEWEST
    changes = _changes(shown, totals)
    while width <= counts.max():
        below = counts % width
        invisible = ((changes >= -below) & (changes < width - below)).all(axis=1)
        alternatives = changes[invisible]
        # An alternative must have a small count too, or its counts would have been shown exactly.
        alternatives = alternatives[_is_small(counts + alternatives).any(axis=1)]
        if alternatives.any(axis=0)[small].all():
            break
        width *= 2
    return width


def _is_small(counts: NDArray[np.integer]) -> NDArray[np.bool_]:
    return (counts > 0) & (counts < FEWEST)


def _changes(shown: NDArray[np.int8], totals: NDArray[np.bool_]) -> NDArray[np.int8]:
    """[change, figure]: every way to move at most one from a cell to another, within each total."""
    changes = np.zeros((1, len(shown)), np.int8)
    for marked in totals:
        effects = shown.T[marked]
        moves = (effects[:, None] - effects).reshape(-1, len(shown))
        changes = (changes[:, None] + moves).reshape(-1, len(shown))
    return changes


# The tables by group.


class GroupTable(NamedTuple):
    """The groups large enough to name. Everyone else is in the group numbered `len(names)`."""

    names: list[str]
    of: NDArray[np.int64]  # [person]

    @classmethod
    def by(cls, column: Column) -> "GroupTable":
        """A group is named by its commonest spelling."""
        people = np.bincount(column.codes, minlength=len(column.cells))
        cells = pd.DataFrame({"key": column.parse(fold), "cell": column.cells, "people": people})
        common = cells.sort_values(["people", "cell"], ascending=[False, True]).groupby("key")
        found = common.agg({"cell": "first", "people": "sum"}).query(f"people >= {FEWEST}")
        # sorted by name, since an order by size would reveal more than the bands do
        named = found.nlargest(_MOST_NAMED, "people").sort_index()
        place = named.index.get_indexer(pd.Index(cells["key"])) % (len(named) + 1)
        return cls([name or "(blank)" for name in named["cell"]], place[column.codes])

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.of)

    @property
    def shown(self) -> list[str]:
        return self.names + ["(all others)"] * bool(self.sizes[len(self.names) :].sum() >= FEWEST)


class GroupRow(NamedTuple):
    name: str
    people: Band
    unmatched: Band
    rate: tuple[float, float]  # the least and the most that the bands allow
    pairs: list[Band]  # with each group, in their order


def outcomes(groups: GroupTable, pairs: Ends) -> tuple[list[GroupRow], int]:
    """A row for each group that may be shown, and the width of its bands."""
    sizes, count = groups.sizes, len(groups.sizes)
    single = np.bincount(np.concatenate(pairs), minlength=len(groups.of)) == 0
    unmatched = np.bincount(groups.of[single], minlength=count)
    mix = np.zeros((count, count), np.int64)
    np.add.at(mix, tuple(np.sort([groups.of[side] for side in pairs], axis=0)), 1)
    width = _width(mix, unmatched, sizes)
    mix = np.maximum(mix, mix.T)
    rows = []
    for g, name in enumerate(groups.shown):
        people, left = Band.around(sizes[g], width), Band.around(unmatched[g], width)
        most_left = min(left.high, int(single.sum()))
        rate = max(0, 1 - most_left / max(people.low, FEWEST)), 1 - left.low / people.high
        partners = [Band.around(n, width) for n in mix[g, : len(groups.shown)]]
        rows.append(GroupRow(name, people, Band(left.low, most_left), rate, partners))
    return rows, width


def _width(mix: NDArray[np.int64], unmatched: NDArray[np.int64], sizes: NDArray[np.int64]) -> int:
    """The band width for pairs, unmatched people and group sizes together.

    A group's size is the sum of its unmatched and its matched members, so each tells of the others.
    """
    (one, other), own = np.triu_indices(len(mix)), np.eye(len(mix), dtype=np.int64)
    cells = np.concatenate([mix[one, other], unmatched])
    is_pair = np.arange(len(cells)) < len(one)
    members = np.hstack([own[:, one] + own[:, other], own])
    width = safe_width(cells, np.array([is_pair, ~is_pair]), members)
    if np.array_equal(members @ cells, sizes):
        return width
    # Some have several partners, and the sizes say something that the pairs do not.
    people = np.concatenate([sizes - unmatched, unmatched])
    halves = np.eye(2, dtype=bool).repeat(len(mix), axis=1)
    return max(width, safe_width(people, halves, np.hstack([own, own])))


def reasons(unmatched: pd.DataFrame) -> list[tuple[str, Band]]:
    """The reasons that enough people share, commonest first, and then the rest as one."""
    counts = unmatched["reason"].value_counts().sort_index()
    named = counts[counts >= FEWEST].sort_values(ascending=False, kind="stable")
    if named.empty:
        return []
    cells = np.append(named, counts.sum() - named.sum()).astype(np.int64)
    width = safe_width(cells, np.ones((1, len(cells)), bool), np.zeros((0, len(cells)), np.int64))
    labels = [*named.index, "rarer reasons"]
    return [(str(text), Band.around(n, width)) for text, n in zip(labels, cells, strict=True) if n]
