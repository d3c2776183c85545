"""What groups must be like, and the groups that were formed."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.results import counted, histogram, notebook_html

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LARGEST_GROUP = 100
MOST_ROUNDS = 100


class Rooms(NamedTuple):
    """The places for groups. A room holds from its `least` to its `most` people, or stays empty."""

    least: NDArray[np.int32]
    most: NDArray[np.int32]
    names: pd.Index | None = None  # without names, the groups are numbered from 1

    @classmethod
    def of_size(cls, least: int, most: int, people: int) -> "Rooms":
        """As many alike as the people could fill."""
        count = max(people // least, 1)
        return cls(np.full(count, least, np.int32), np.full(count, most, np.int32))


class GroupRule(NamedTuple):
    """A rule for a whole group, on how many of its members have each of some traits.

    A trait is a skill, a kind of person or a time slot.
    """

    title: str  # such as "the covers rule on Skills". It names no answer.
    traits: NDArray[np.bool_]  # [person, trait]
    least: int = 0  # members with each trait
    most: int = LARGEST_GROUP
    never_one: bool = False  # whether no trait may be that of exactly one member
    shared: int = 0  # how many of the traits all members must have


class Seating(NamedTuple):
    """Groups that the user gave, to be audited or repaired."""

    group_of: NDArray[np.int32]  # [round, person]: a place in `names`, or -1
    names: pd.Index  # as text. Where the rooms have names, these are those, and then any others.
    outsiders: pd.DataFrame  # round (from 0), group (a place in `names`), id: not in the export
    left_out: pd.Index | None = None  # the ids of those who took part and had no group, if known
    mailed: bool = True  # False if that run held back its mails


@dataclass(frozen=True)
class Grouping:
    """Groups, the people left over, and how near the groups are to the best possible.

    A timetable has several rounds. Its `groups`, `pairs` and `changes` then have a column `round`.
    `details` holds the `status`, the proven `bound` and its `gap`, and the number of `swaps` that
    both people would want.
    """

    groups: pd.DataFrame = field(repr=False)  # group, id
    pairs: pd.DataFrame = field(repr=False)  # group, a, b, score: every pair within a group
    unmatched: pd.DataFrame = field(repr=False)  # id, reason: those who are in no group at all
    people: int
    details: dict[str, Any] = field(default_factory=dict)
    # Of a timetable: id, round, group, and the reason where someone sits out and has no group.
    schedules: pd.DataFrame | None = field(default=None, repr=False)
    # After a repair: id, from, to, reason, for each person who left, joined or changed a group.
    changes: pd.DataFrame | None = field(default=None, repr=False)
    # Of audited groups: group, a, b, rule. A rule on a whole group has a blank `a` and `b`.
    broken: pd.DataFrame | None = field(default=None, repr=False)
    # After a repair, the ids of those whom the earlier run left out, if that is known.
    left_out_before: pd.Index | None = field(default=None, repr=False)
    mailed_before: bool = field(default=True, repr=False)  # False if that run held back its mails

    @property
    def total_weight(self) -> float:
        return float(self.pairs["score"].sum())

    @property
    def sizes(self) -> pd.Series:
        """The number of members of each group."""
        return self.groups.groupby([*self.groups.columns.drop("id")], sort=False).size()

    def summary(self) -> dict[str, Any]:
        """The figures of the result, as `summary.json` gives them."""
        return {
            "people": self.people,
            "groups": len(self.sizes),
            "unmatched": len(self.unmatched),
            "total_weight": self.total_weight,
            **self.details,
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw a histogram of the groups' mean scores.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        means = self.pairs.groupby([*self.groups.columns.drop("id")])["score"].mean()
        labels = {"xlabel": "Mean score of the group's pairs", "ylabel": "Groups"}
        return histogram(ax, means.dropna().to_numpy(), title=self._counts(), **labels)

    def __repr__(self) -> str:
        return f"<Grouping: {self._counts()}, {self.details['status']}>"

    def _repr_html_(self) -> str:
        tables = {"Groups": self.groups, "Unmatched": self.unmatched, "Changes": self.changes}
        tables["Broken rules"] = self.broken
        return notebook_html("Grouping", f"{self._counts()}, {self.details['status']}", tables)

    def _counts(self) -> str:
        rounds = f" in {self.details['rounds']} rounds" * (self.schedules is not None)
        left = f"{len(self.unmatched):,} of {self.people:,} people in none"
        return f"{counted(len(self.sizes), 'group')}{rounds}, {left}"
