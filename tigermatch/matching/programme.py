"""Stable matching as a mixed-integer programme, in PuLP on HiGHS (Alam, appendix B).

A pair does not block if it is matched, or if one of its people has filled every place with
partners who are at least as good. A running total along each list stands for those sums, so that
the programme grows with the number of pairs and not with the square of each list.
"""

import time
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError
from tigermatch.kernels.indices import pair_codes
from tigermatch.matching.preferences import Entries, Preferences

MOST_PAIRS = 300_000


class ProgrammeSolution(NamedTuple):
    status: Literal["optimal", "time limit", "infeasible"]
    pairs: Entries | None  # none if nothing was found
    bound: float  # no matching that meets the constraints weighs more


def heaviest(
    lists: Preferences,
    pairs: Entries,
    weight: NDArray[np.float64],
    keys: NDArray[np.uint64],
    time_limit: float,
) -> ProgrammeSolution:
    """The heaviest matching among `pairs` that none of them blocks."""
    import pulp

    if not len(pairs):
        return ProgrammeSolution("optimal", pairs, 0.0)
    number = np.argsort(np.argsort(keys))  # so that the order of rows decides nothing
    order = np.argsort(pair_codes(*(number[end] for end in lists.ends(pairs))))
    pairs, weight = pairs[order], weight[order]
    problem = pulp.LpProblem("matching", pulp.LpMinimize)
    chosen = [problem.add_variable(f"x{k:07}", 0, 1, "Integer") for k in range(len(pairs))]
    scale = 2.0 ** min(0, np.frexp(np.abs(weight).max())[1] - 7)  # HiGHS's tolerances are absolute
    problem += pulp.lpDot(chosen, (-weight / scale).tolist())
    totals = _running_totals(problem, lists, pairs, chosen, number)
    for pair, both in zip(chosen, totals, strict=True):
        problem += _does_not_block(pair, *sorted(both, key=lambda total: total.capacity))
    deadline, bound = time.monotonic() + time_limit, _plain_bound(lists, pairs, weight)
    # The relaxation goes first. With two sides and no ties its optimum is whole (Rothblum 1992),
    # and HiGHS finds it in a fraction of the time that it spends on preparing a search.
    for whole in (False, True):
        left = max(deadline - time.monotonic(), 1e-9)
        problem.solve(pulp.HiGHS(mip=whole, msg=False, timeLimit=left, gapRel=0))
        status, info = problem.solverModel.getModelStatus().name, problem.solverModel.getInfo()
        if "Infeasible" in status:
            return ProgrammeSolution("infeasible", None, -np.inf)
        if status not in ("kOptimal", "kTimeLimit"):
            raise RuntimeError(f"HiGHS stopped with the status {status}.")
        found = pairs[np.array([pair.varValue for pair in chosen]) > 0.5]
        if status == "kTimeLimit":
            break
        bound = -info.objective_function_value * scale
        if whole or all(map(_is_whole, problem.variables())):
            return ProgrammeSolution("optimal", found, bound)
    if not whole or not np.isfinite(info.objective_function_value):
        return ProgrammeSolution("time limit", None, bound)
    return ProgrammeSolution("time limit", found, min(bound, -info.mip_dual_bound * scale))


def _is_whole(variable: Any) -> bool:
    return abs(variable.varValue - round(variable.varValue)) < 1e-7


def must_be_small(pairs: Entries, what: str, mend: str) -> None:
    if len(pairs) > MOST_PAIRS:
        raise InputError(
            f"{what} takes {MOST_PAIRS:,} pairs at most, and would have {len(pairs):,}. {mend}"
        )


class _Total(NamedTuple):
    """A person's partners down to some place on their list."""

    partners: Any
    full: Any  # a variable that can be 1 only if those partners fill every place
    capacity: int


def _running_totals(
    problem: Any,
    lists: Preferences,
    pairs: Entries,
    chosen: list[Any],
    number: NDArray[np.intp],
) -> list[list[_Total]]:
    """Add the capacity constraints. Returns, for each pair, both people's totals down to it."""
    import pulp

    entries, owner = np.append(pairs, lists.mirror[pairs]), np.concatenate(lists.ends(pairs))
    capacity = np.minimum(lists.capacity, np.bincount(owner, minlength=lists.people))
    order = np.lexsort((entries, number[owner]))
    owner, merit = owner[order], lists.merit[entries[order]]
    heads = np.flatnonzero(np.append(True, (np.diff(owner) != 0) | (np.diff(merit) != 0)))
    totals: list[list[_Total]] = [[] for _ in pairs]
    partners = None
    for head, tier in zip(heads, np.split(order % len(pairs), heads[1:]), strict=True):
        places = int(capacity[owner[head]])
        before = [partners] if head and owner[head - 1] == owner[head] else []
        full = partners = problem.add_variable(f"t{head:07}", 0, places)
        problem += pulp.lpSum(before + [chosen[k] for k in tier]) == partners
        if places > 1:
            full = problem.add_variable(f"f{head:07}", 0, 1, "Integer")
            problem += places * full <= partners
        for k in tier:
            totals[k].append(_Total(partners, full, places))
    return totals


def _does_not_block(pair: Any, lesser: _Total, greater: _Total) -> Any:
    if lesser.capacity > 1:
        return pair + lesser.full + greater.full >= 1
    return greater.capacity * lesser.partners + greater.partners - pair >= greater.capacity


def _plain_bound(lists: Preferences, pairs: Entries, weight: NDArray[np.float64]) -> float:
    """For when time runs out before HiGHS has a bound: every place filled by its heaviest pair."""
    best, ends = np.zeros(lists.people), np.concatenate(lists.ends(pairs))
    np.maximum.at(best, ends, np.tile(weight, 2))
    return float(best @ np.minimum(lists.capacity, np.bincount(ends, minlength=len(best))) / 2)
