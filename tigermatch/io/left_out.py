"""Reads whom the run that is being repaired left out. They have had their mail."""

import os
from typing import TypeVar

import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.data.groupings import Grouping
from tigermatch.data.ids import Names
from tigermatch.data.results import Matching
from tigermatch.io.plans import read_sat_out, unmatched_beside
from tigermatch.io.tables.sources import Source
from tigermatch.matching.groups.request import GroupRequest
from tigermatch.matching.rounds.round import MatchRequest
from tigermatch.runtime.folder import as_path, earlier_table

Request = TypeVar("Request", MatchRequest, GroupRequest)


def with_left_out(cohort: Cohort, request: Request, earlier: object) -> Request:
    """If the request is to repair the `earlier` run, it also says whom that left out."""
    if request.repair is None or not cohort.config.mail:
        return request
    left_out = read_left_out(earlier, Names.of(cohort.people), cohort.ids)
    return request._replace(repair=request.repair._replace(left_out=left_out))


def read_left_out(earlier: object, names: Names, ids: pd.Index) -> pd.Index | None:
    """Their ids. None if `earlier` is only a table of pairs or groups, which does not say."""
    if (source := _unmatched_of(earlier)) is None:
        return None
    return ids.take([person for person in read_sat_out(source, names, None) if person >= 0])


def _unmatched_of(earlier: object) -> Source | None:
    if isinstance(earlier, Matching | Grouping):
        return earlier.unmatched if len(earlier.unmatched) else None
    if not isinstance(earlier, str | os.PathLike):
        return None
    if (path := as_path(earlier)).is_dir():
        return earlier_table(path, "unmatched")
    return unmatched_beside(path)
