"""Each person's own schedule: where they sit in each round, and with whom."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching
from tigermatch.errors import InputError
from tigermatch.report.tables import joined

Rows = NDArray[np.intp]


def grouping_of(result: Matching | Grouping) -> Grouping | None:
    """Groups, or the timetable of a matching if it has one."""
    if not isinstance(result, Matching | Grouping):
        raise InputError(
            "Expected a Matching or a Grouping. Give what tigermatch.match(...) or "
            "tigermatch.group(...) returned."
        )
    return result if isinstance(result, Grouping) else result.timetable


def place_word(result: Matching | Grouping) -> str:
    """What the outputs call the place where people meet."""
    return "table" if isinstance(result, Matching) else "group"


def group_mates(groups: pd.DataFrame) -> tuple[Rows, Rows]:
    """Each row of `groups`, with each other row of its group, or with itself if it is alone.

    Both keep the order of the table.
    """
    group = groups.groupby([*groups.columns.drop("id")], sort=False).ngroup().to_numpy()
    sizes, by_group = np.bincount(group), np.argsort(group, kind="stable")
    first, size = (sizes.cumsum() - sizes)[group], sizes[group]
    row = np.arange(len(groups)).repeat(size)
    mate = by_group[np.arange(len(row)) + (first - size.cumsum() + size)[row]]
    kept = (row != mate) | (size[row] == 1)
    return row[kept], mate[kept]


def mates_named(groups: pd.DataFrame, names: pd.Series, separator: str) -> pd.DataFrame:
    """id, round and `with`, which lists the `names` of the group's other rows."""
    row, mate = group_mates(groups)
    mates = joined(
        names.take(mate).mask(row == mate, ""), np.bincount(row, minlength=len(groups)), separator
    )
    return groups[["id", "round"]].assign(**{"with": mates.array})


def with_schedules(timetable: Grouping) -> Grouping:
    """Its `schedules` become id, round, group, with, reason, ordered by person and then round."""
    if timetable.schedules is None:
        return with_schedules(_as_first_round(timetable))
    groups = timetable.groups.sort_values("id", kind="stable")
    table = timetable.schedules.merge(mates_named(groups, groups["id"], "; "), how="left")
    table = table[["id", "round", "group", "with", "reason"]].fillna({"with": "", "reason": ""})
    return replace(timetable, schedules=table.sort_values(["id", "round"], ignore_index=True))


def _as_first_round(grouping: Grouping) -> Grouping:
    """A timetable of one round, so that it has the columns of any other."""

    def numbered(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(round=1)[["round", *table.columns]]

    seated = grouping.groups.assign(group=grouping.groups["group"].convert_dtypes())
    return replace(
        grouping,
        groups=numbered(grouping.groups),
        pairs=numbered(grouping.pairs),
        schedules=numbered(pd.concat([seated, grouping.unmatched])),
        changes=None if grouping.changes is None else numbered(grouping.changes),
        broken=None if grouping.broken is None else numbered(grouping.broken),
    )
