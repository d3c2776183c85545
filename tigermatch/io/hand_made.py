"""Reads a hand-made matching or grouping, which may break any limit and may repair an earlier run.

The audit names what it breaks, so it is read under no capacity.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.data.groupings import Seating
from tigermatch.data.loads import UNLIMITED, Loads
from tigermatch.data.own_lists import MarketInput
from tigermatch.data.results import Ends, Matching
from tigermatch.errors import InputError, quoted
from tigermatch.io.groups import GroupsSource, read_group_request, seating_of
from tigermatch.io.pairs import PairsSource
from tigermatch.io.plans import read_solve_audit, run_or_pairs
from tigermatch.io.tables.table import read_table
from tigermatch.matching.groups.request import GroupOptions, GroupRequest
from tigermatch.matching.request import SolverOptions


def _no_limits(people: int) -> Loads:
    return Loads.up_to(np.full(people, UNLIMITED // 2, np.int32))  # trios double a capacity


def without_limits(cohort: Cohort) -> Cohort:
    return replace(cohort, plan=replace(cohort.plan, loads=_no_limits(len(cohort))))


def read_own_pairs(
    market: MarketInput, request: SolverOptions, audit: PairsSource | Matching | None
) -> Ends | None:
    """The pairs that `solve` is to audit, if there are any."""
    if audit is not None:
        market = market._replace(loads=_no_limits(len(market.loads.capacity)))
    return read_solve_audit(market, request, audit)


def has_several_rounds(cohort: Cohort, audit: PairsSource | Matching | None) -> bool:
    """Whether a table of pairs is a timetable. With capacities it cannot be one."""
    pairs = None if audit is None else run_or_pairs(audit)
    # Any other table may be a stream, which can be read only once.
    lasting = isinstance(pairs, pd.DataFrame) or (isinstance(pairs, Path) and pairs.is_file())
    if pairs is None or not lasting or cohort.plan.capacity.max() > 1:
        return False
    rounds = read_table(pairs, ["round"]).find("round")
    return rounds is not None and len(set(rounds.cells) - {""}) > 1


def read_repair_by_hand(
    cohort: Cohort, *, repair: GroupsSource, played: int | None = None, **asked: Any
) -> GroupRequest:
    """The groups to `audit`, as the repair of earlier ones. Both seatings get the same names."""
    request = read_group_request(cohort, **asked)
    assert request.given
    earlier = seating_of(cohort, repair, request.given.names, repairing=True)
    given = request.given._replace(names=earlier.names)
    options = GroupOptions.of(**request.options.model_dump() | {"played": played})
    _check_rounds(cohort, given, earlier, options.played)
    added = (0, len(given.group_of) - len(earlier.group_of)), (0, 0)
    earlier = earlier._replace(group_of=np.pad(earlier.group_of, added, constant_values=-1))
    return GroupRequest(request.rooms, options, given, earlier)


def _check_rounds(cohort: Cohort, given: Seating, earlier: Seating, played: int) -> None:
    now, before = len(given.group_of), len(earlier.group_of)
    if now < before:
        raise InputError(
            f"The run to repair has {before} rounds, but the groups to audit have {now}. Give "
            "every round, also those that were played."
        )
    if played > (most := min(before, now - 1)):
        raise InputError(
            f"`played` is {played}, which leaves nothing to repair. Give {most} at most."
        )
    for r, person in np.argwhere(given.group_of[:played] != earlier.group_of[:played])[:1]:
        raise InputError(
            f"Round {r + 1} was played, but the groups to audit change the place of "
            f"{quoted(cohort.ids[person])} in it. Put them back, or lower `played`."
        )
