"""A timetable of pairs, as a matching in which each person has a partner for each round."""

import pandas as pd

from tigermatch.data.groupings import Grouping
from tigermatch.data.loads import Loads
from tigermatch.data.results import Matching, positions_in
from tigermatch.matching.audit import blocking_pairs_in_pool
from tigermatch.matching.derived import tabulated_if_small
from tigermatch.matching.rounds.plan import Plan
from tigermatch.matching.wishes import PoolPreferences
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool

_AS_TABLE = {"group": "table"}


def audit_timetable(
    executor: Executor, ids: pd.Index, plan: Plan, pool: Pool, timetable: Grouping
) -> Matching:
    """Blocking pairs are counted as if each person's capacity were the number of rounds."""
    pairs = timetable.pairs.rename(columns=_AS_TABLE)
    pairs = pairs[["a", "b", "score", "round", "table"]]
    a, b = (positions_in(ids, pairs[end]) for end in "ab")
    loads = Loads.up_to(plan.capacity.clip(max=1) * timetable.details["rounds"])
    wishes = PoolPreferences(tabulated_if_small(pool), "mutual", 0, loads)
    blocking, checked = blocking_pairs_in_pool(executor, wishes, a, b, pruned=False)
    details = dict(timetable.details)
    details["swaps_checked"] = details.pop("checked")  # a matching's own is of its blocking pairs
    figures = timetable.people, "timetable", blocking, checked, details
    broken = None if timetable.broken is None else timetable.broken.rename(columns=_AS_TABLE)
    return Matching(pairs, timetable.unmatched, *figures, timetable.changes, timetable, broken)
