"""A round by group: who was matched and with whom, and why the others were not."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.intake.text import fold
from tigermatch.people import Column
from tigermatch.report.bands import FEWEST, Band, safe_width
from tigermatch.report.pairs import Ends

_MOST_NAMED = 8


class Groups(NamedTuple):
    """The groups large enough to name. One more number is for everyone else."""

    names: list[str]
    of: NDArray[np.int64]  # [person]

    @classmethod
    def by(cls, column: Column) -> "Groups":
        """A group is named by its commonest spelling."""
        people = np.bincount(column.codes, minlength=len(column.cells))
        cells = pd.DataFrame({"key": column.parse(fold), "cell": column.cells, "people": people})
        common = cells.sort_values(["people", "cell"], ascending=[False, True]).groupby("key")
        found = common.agg({"cell": "first", "people": "sum"}).query(f"people >= {FEWEST}")
        named = found.nlargest(_MOST_NAMED, "people").sort_index()  # an order by size would tell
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


def outcomes(groups: Groups, pairs: Ends) -> tuple[list[GroupRow], int]:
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
    """A group's size is its unmatched and its ends of pairs, so the three are banded as one."""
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
