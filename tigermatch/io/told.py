"""Reads what people were told by the run that is being repaired, so that mails hold only news."""

import os
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.data.groupings import Grouping
from tigermatch.data.ids import Names
from tigermatch.data.results import Matching
from tigermatch.io.plans import read_sat_out, unmatched_beside
from tigermatch.io.tables.sources import Source
from tigermatch.matching.groups.request import GroupRequest
from tigermatch.matching.rounds.round import MatchRequest
from tigermatch.runtime.folder import as_path, earlier_table, finished_runs

Request = TypeVar("Request", MatchRequest, GroupRequest)


def with_told(cohort: Cohort, request: Request, earlier: object) -> Request:
    if request.repair is None or not cohort.config.mail:
        return request
    told = read_told(earlier, Names.of(cohort.people), cohort.ids)
    return request._replace(repair=request.repair._replace(**told))


def read_told(earlier: object, names: Names, ids: pd.Index) -> dict[str, Any]:
    """Whom it `left_out`, and whether it `mailed`. A bare table of pairs or groups says neither."""
    if (source := _unmatched_of(earlier)) is None:
        return {}
    left_out = ids.take([person for person in read_sat_out(source, names, None) if person >= 0])
    runs = finished_runs(source.parent).values() if isinstance(source, Path) else ()
    held_back = any(run.get("broken_accepted") is False for run in runs)
    return {"left_out": left_out, "mailed": not held_back}


def _unmatched_of(earlier: object) -> Source | None:
    if isinstance(earlier, Matching | Grouping):
        return earlier.unmatched if len(earlier.unmatched) else None
    if not isinstance(earlier, str | os.PathLike):
        return None
    if (path := as_path(earlier)).is_dir():
        return earlier_table(path, "unmatched")
    return unmatched_beside(path)
