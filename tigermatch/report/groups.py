"""A round by group: who was matched and with whom, and why the others were not."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.data.results import Ends
from tigermatch.sweep.pool import Pool, joint_classes
from tigermatch.text.cells import fold

FEWEST = 5  # the smallest group that is named or counted
_MOST_NAMED = 8
_FEWEST_FOR_WISHES = 2 * FEWEST  # in a group of which a 0, or the lack of one, tells what it seeks
_MOST_CLASSES = 256  # of people whom the rules treat alike. A rule with more gives no zeros.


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
    cells: NDArray[np.int64],
    totals: NDArray[np.bool_],
    subtotals: NDArray[np.int64],
    ruled_out: NDArray[np.bool_] | None = None,
) -> int:
    """The width of bands at which a reader cannot work out any small count.

    The reader sees bands of the `cells`, and of each weighted sum of them in `subtotals`. They also
    see exactly the sum of the cells that each row of `totals` marks, and whether the cells that
    are `ruled_out` are all 0. The width doubles until each small count could have another value
    without changing anything that they see, or else until one band holds every count.
    """
    shown = np.vstack([np.eye(len(cells), dtype=np.int8), subtotals.astype(np.int8)])
    counts = shown @ cells
    small = _is_small(counts)
    if not small.any():
        return 1
    width = FEWEST
    changes = _changes(shown, totals)
    if ruled_out is not None:
        others = (cells + changes[:, : len(cells)])[:, ruled_out]
        changes = changes[others.any(axis=1) == cells[ruled_out].any()]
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


class Apart(NamedTuple):
    """[group, group]: where the rules allow no pair."""

    by_label: NDArray[np.bool_]  # as anyone can tell from the rules and the groups' names
    by_answers: NDArray[np.bool_]  # also by what the members said elsewhere, such as whom they seek

    @classmethod
    def of(cls, groups: GroupTable, on_labels: Pool, on_answers: Pool) -> "Apart":
        """Each pool has the rules of its kind, and the second also those of the first."""
        by_label = _never_meet(groups, on_labels)
        return cls(by_label, by_label | _never_meet(groups, on_answers))


def _never_meet(groups: GroupTable, pool: Pool) -> NDArray[np.bool_]:
    pool = pool.coarse(_MOST_CLASSES)
    classes = joint_classes(groups.of, pool.classes)
    _, first, members = np.unique(classes, return_index=True, return_counts=True)
    meet = pool.classes_meet(first.astype(np.int32), first.astype(np.int32))
    # Nobody meets themselves. So a 0 never rules out that one member has some wish.
    meet[np.diag_indices(len(first))] &= members > 1
    belongs = groups.of[first, None] == np.arange(len(groups.sizes))
    return ~(belongs.T @ meet @ belongs)


def outcomes(
    groups: GroupTable, pairs: Ends, apart: Apart | None = None
) -> tuple[list[GroupRow], int]:
    """A row for each group that may be shown, and the width of its bands."""
    sizes, count = groups.sizes, len(groups.sizes)
    apart = apart or Apart(*np.zeros((2, count, count), bool))
    single = np.bincount(np.concatenate(pairs), minlength=len(groups.of)) == 0
    unmatched = np.bincount(groups.of[single], minlength=count)
    mix = np.zeros((count, count), np.int64)
    np.add.at(mix, tuple(np.sort([groups.of[side] for side in pairs], axis=0)), 1)
    width = _width(mix, unmatched, sizes, apart.by_answers)
    mix = np.maximum(mix, mix.T)
    zeros = _zeros_to_show(apart, mix, sizes, width)
    rows = []
    for g, name in enumerate(groups.shown):
        people, left = Band.around(sizes[g], width), Band.around(unmatched[g], width)
        most_left = min(left.high, int(single.sum()))
        rate = max(0, 1 - most_left / max(people.low, FEWEST)), 1 - left.low / people.high
        each = range(len(groups.shown))
        partners = [Band(0, 0) if zeros[g, h] else Band.around(mix[g, h], width) for h in each]
        rows.append(GroupRow(name, people, Band(left.low, most_left), rate, partners))
    return rows, width


def _zeros_to_show(
    apart: Apart, mix: NDArray[np.int64], sizes: NDArray[np.int64], width: int
) -> NDArray[np.bool_]:
    if mix[apart.by_answers].any():  # a forced or given pair: a band among zeros would point to it
        return np.zeros_like(apart.by_label)
    # Where one band holds every size, the bands may not have been enough to hide the small counts.
    large = (sizes >= _FEWEST_FOR_WISHES) & (width <= sizes.max())
    return apart.by_label | apart.by_answers & large & large[:, None]


def _width(
    mix: NDArray[np.int64],
    unmatched: NDArray[np.int64],
    sizes: NDArray[np.int64],
    apart: NDArray[np.bool_],
) -> int:
    """The band width for pairs, unmatched people and group sizes together.

    A group's size is the sum of its unmatched and its matched members, so each tells of the others.
    """
    (one, other), own = np.triu_indices(len(mix)), np.eye(len(mix), dtype=np.int64)
    cells = np.concatenate([mix[one, other], unmatched])
    is_pair = np.arange(len(cells)) < len(one)
    members = np.hstack([own[:, one] + own[:, other], own])
    ruled_out = np.append(apart[one, other], np.zeros(len(mix), bool))
    width = safe_width(cells, np.array([is_pair, ~is_pair]), members, ruled_out)
    if np.array_equal(members @ cells, sizes):
        return width
    # Some have several partners, and the sizes say something that the pairs do not.
    people = np.concatenate([sizes - unmatched, unmatched])
    halves = np.eye(2, dtype=bool).repeat(len(mix), axis=1)
    if apart.any():  # the totals may then tell how many of each group are matched
        halves = halves[1:]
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
