"""What a solver gives. Audited and put in terms of ids, it becomes a `results.Matching`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.results import Matching
from tigermatch.errors import InputError, listed
from tigermatch.matching.audit import TAKEN
from tigermatch.runtime.progress import note
from tigermatch.sweep.recall import NO_PRUNING, PruningReport

GIVEN = "given"  # in place of a solver's name, for the user's own matching
NO_GAIN = "no pair with anyone still free would add to the total weight"
GROUP_FULL = "their group has reached its limit"
_CYCLES_SHOWN = 3
_NOBODY = np.empty(0, np.intp)
_OVERRIDING = {  # the steps of a round that come before stability, by their keys in `details`
    "forced_pairs": "forced pairs",
    "kept_pairs": "the pairs that the repair kept",
    "requested_pairs": "mutual requests",
    "first_pairs": "letting those who sat out last time go first",
    "trios": "trios",
}
_WHY_SINGLE = {
    GIVEN: "the given matching leaves them single",
    "max-weight": NO_GAIN,
    "place-everyone": "there is no place for them without leaving someone else out",
    "max-min": "there is no place for them without leaving someone else out",
    "rank-maximal": "a place for them would cost someone else as good a choice",
}


class Conflict(NamedTuple):
    """Minimums that cannot all be met, and the limits that stand in their way."""

    needy: NDArray[np.integer]
    need: int  # their minimums together
    missing: int  # places
    full: NDArray[np.integer] = _NOBODY  # people
    full_groups: NDArray[np.integer] = _NOBODY

    def words(self, ids: pd.Index, loads: Loads) -> str:
        def named(names: pd.Index, which: NDArray[np.integer]) -> str:
            return listed(sorted(names[which], key=str))

        several, have = len(self.needy) > 1, self.need - self.missing
        minimums = f"the minimum{'s' * several} of {named(ids, self.needy)}"
        limits = [f"the capacity of {named(ids, self.full)}"] * bool(len(self.full))
        if loads.groups and len(self.full_groups):
            limits.append(f"the group limit of {named(loads.groups.names, self.full_groups)}")
        cause = " and ".join(limits) or "a lack of candidates"
        return (
            f"The limits conflict: {minimums} {'add up to' if several else 'is'} {self.need:,}, "
            f"but at most {have:,} can be met, because of {cause}. Lower "
            f"{'these minimums' if several else 'it'} by {self.missing:,}{' in all' * several}, "
            f"{'raise a limit that is named here, ' * bool(limits)}or give them more candidates."
        )


@dataclass(frozen=True)
class Outcome:
    """A solver's pairs, as positions, before any audit."""

    solver: str
    a: NDArray[np.int32]
    b: NDArray[np.int32]
    details: dict[str, Any] = field(default_factory=dict)
    odd_cycles: list[NDArray[np.int32]] = field(default_factory=list)  # each leaves out its first
    had_candidates: NDArray[np.bool_] | None = None  # true where a candidate is known to exist
    pruning: PruningReport = NO_PRUNING
    weights: NDArray[np.float64] | None = None  # of the pairs, if the solver has them at hand
    conflicts: Sequence[Conflict] = ()  # the pairs then meet as many minimums as any can

    def refuse_conflicts(self, ids: pd.Index, loads: Loads) -> None:
        if self.conflicts:
            raise InputError("\n".join(conflict.words(ids, loads) for conflict in self.conflicts))

    def loads(self, people: int) -> NDArray[np.int64]:
        return np.bincount(np.append(self.a, self.b), minlength=people)

    def with_details(self, **details: Any) -> "Outcome":
        """A copy with more `details`."""
        return replace(self, details=self.details | details)

    def holding_only(self, where: str) -> "Outcome":
        """A copy without the proofs, for a solver that saw only the part of the problem `where`."""
        proofs = "stable_matching_exists", "bound", "gap", "worst"
        details = {name: value for name, value in self.details.items() if name not in proofs}
        if "status" in details:
            details["status"] += f" {where}"
        return replace(self, details=details)

    def single(self, people: int) -> NDArray[np.int32]:
        return np.flatnonzero(self.loads(people) == 0).astype(np.int32)


def proof(status: str, weight: float, bound: float) -> dict[str, Any]:
    """The details that say how near a total `weight` is to the best possible."""
    bound = weight if status == "optimal" else max(bound, weight)
    return {"status": status, "bound": float(bound), "gap": relative_gap(weight, bound)}


def relative_gap(weight: float, bound: float) -> float:
    return float((bound - weight) / max(abs(bound), abs(weight))) if bound > weight else 0.0


# What a solver's result says beyond its pairs, by name and in words.


def named_details(outcome: Outcome, ids: pd.Index) -> dict[str, Any]:
    cycles = [ids.take(cycle).tolist() for cycle in outcome.odd_cycles]
    return outcome.details | ({"odd_cycles": cycles} if cycles else {})


def left_over(outcome: Outcome, loads: Loads) -> tuple[NDArray[np.int32], NDArray[np.object_]]:
    """The people with no partner, and the reason for each, assuming that they had a candidate."""
    people = len(loads.capacity)
    reasons = np.full(people, _WHY_SINGLE.get(outcome.solver, TAKEN), object)
    reasons[loads.in_full_group(outcome.loads(people))] = GROUP_FULL
    reasons[[cycle[0] for cycle in outcome.odd_cycles]] = "left out of an odd cycle of preferences"
    single = outcome.single(people)
    return single, reasons[single]


def with_caveats_noted(matching: Matching) -> Matching:
    """Tell the user the matching's caveats, and return it."""
    for caveat in _caveats(matching):
        note(caveat)
    return matching


def _caveats(matching: Matching) -> Iterator[str]:
    """The ways in which a matching may fall short of what the user asked for."""
    details, cycles, blocked = matching.details, matching.odd_cycles, matching.blocking_pairs > 0
    short_lists = details.get("lists") == "best candidates"
    if (count := details.get("blocking_pairs_estimate")) is not None:
        yield (
            f"The matching is approximate, since it was pruned. By the audit's sample it has about "
            f"{count:,} blocking pairs in all."
        )
    if count := details.get("one_sided_listings"):
        yield f"One-sided listings, which were ignored: {count:,}."
    if count := details.get("unacceptable_pairs"):
        yield f"Pairs of the given matching that the lists or rules do not allow: {count:,}."
    if count := details.get("below_minimum"):
        yield f"People with fewer partners than their minimum: {count:,}."
    if count := details.get("groups_over_limit"):
        yield f"Groups with more partners than their limit: {count:,}."
    if details.get("best_loads") is False:
        yield "It is not proven that no matching places more people, or loads them more evenly."
    if details.get("best_worst") is False:
        yield "It is not proven that no matching has a better worst pair."
    if blocked and (steps := [text for key, text in _OVERRIDING.items() if key in details]):
        yield (
            f"Blocking pairs (two who would both rather have each other) are to be expected from "
            f"{' and '.join(steps)}."
        )
    if details.get("stable_matching_exists") is False:
        infeasible = ": the programme is infeasible" if "status" in details else ""
        yield f"No stable matching exists{infeasible}."
    elif cycles and matching.solver == "roommates" and blocked and not short_lists:
        yield "No stable matching was found. One may exist among the ties: try best-stable."
    if cycles:
        shown = "; ".join(map(listed, cycles[:_CYCLES_SHOWN]))
        more = f"; and {len(cycles) - _CYCLES_SHOWN:,} more" if len(cycles) > _CYCLES_SHOWN else ""
        yield f"Odd cycles: {shown}{more}. The first of each is left out; the rest are stable."
    status = details.get("status", "")
    if status.startswith(("near-optimal", "time limit")) and not short_lists:
        cause = "The time limit ran out" if status.startswith("time") else "Not proven optimal"
        if "gap" in details:
            yield f"{cause}: the result is within {details['gap']:.4%} of the best possible."
        else:
            yield f"{cause} before any stable matching was found."
    if other := details.get("pairs_from"):
        cause = "" if status else "The seed's way of breaking ties left no stable matching. "
        yield f"{cause}The pairs are those of the solver {other}."
    if short_lists and (status or blocked):
        found = f"The result is: {status}." if status else "No stable matching was found on them."
        yield f"The lists held only each person's best candidates. {found}"
