"""Runs a stable solver, by name, on preference lists."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import GroupLimits
from tigermatch.errors import InputError
from tigermatch.matching.edges import Edges, greedy_pairs
from tigermatch.matching.outcome import Outcome, proof
from tigermatch.matching.preferences import Entries, Preferences, has_ties
from tigermatch.matching.programme import ProgrammeSolution, heaviest, must_be_small
from tigermatch.matching.proposals import deferred_acceptance, reduced_pairs
from tigermatch.matching.roommates import stable_roommates, within_stable_range
from tigermatch.matching.student_project import student_project


@dataclass(frozen=True)
class Market:
    lists: Preferences
    keys: NDArray[np.uint64]
    proposing: NDArray[np.bool_] | None  # none for one population
    weigh: Callable[[Entries], NDArray[np.float64]]
    surely_stable: Callable[[], Outcome] | None = None  # another way to a stable matching, if any
    groups: GroupLimits | None = None

    @property
    def several_places(self) -> bool:
        return bool((self.lists.capacity > 1).any())

    def edges(self, pairs: Entries) -> Edges:
        return Edges(*self.lists.ends(pairs), self.weigh(pairs))

    def outcome(self, solver: str, pairs: Entries) -> Outcome:
        return Outcome(solver, *self.lists.ends(pairs))


def fitting_solver(two_sided: bool, several_places: bool) -> tuple[str, str]:
    """What `auto` picks for preference lists, and why."""
    if two_sided:
        return "da", "the market has two sides"
    if several_places:
        return "best-stable", "the market is one population with capacities above 1"
    return "roommates", "the market is one population"


def solve_market(market: Market, solver: str, time_limit: float) -> Outcome:
    if solver == "best-stable":
        return _best_stable(market, time_limit)
    if solver == "student-project":
        return _student_project(market)
    return {"da": _deferred_acceptance, "roommates": _roommates, "greedy": _greedy}[solver](market)


def _greedy(market: Market) -> Outcome:
    pairs = market.lists.pairs()
    taken = greedy_pairs(market.edges(pairs), market.lists.capacity, market.keys)
    return market.outcome("greedy", pairs[taken])


def _deferred_acceptance(market: Market) -> Outcome:
    if market.proposing is None:
        raise InputError(
            "The solver da needs two sides. Name the proposers, or use the solver roommates."
        )
    return market.outcome("da", deferred_acceptance(market.lists, market.proposing))


def _roommates(market: Market) -> Outcome:
    pairs, cycles = stable_roommates(market.lists, market.keys)
    outcome = replace(market.outcome("roommates", pairs), odd_cycles=cycles)
    # With ties, odd cycles rule out only the one way in which the seed broke them.
    exists = True if not cycles else None if has_ties(market.lists) else False
    return outcome.with_details(stable_matching_exists=exists)


def _student_project(market: Market) -> Outcome:
    """The side that has no groups proposes."""
    proposing, groups = market.proposing, market.groups or GroupLimits.none(market.lists.people)
    if proposing is None:
        raise InputError(
            "The solver student-project needs two sides. Name them, or use max-weight."
        )
    grouped = groups.of >= 0
    if grouped[proposing].any() and grouped[proposing := ~proposing].any():
        raise InputError(
            "The solver student-project takes group limits on one side only. Use max-weight."
        )
    return market.outcome(
        "student-project", student_project(market.lists, proposing, groups, market.keys)
    )


def _best_stable(market: Market, time_limit: float) -> Outcome:
    lists = market.lists
    direct = fitting_solver(market.proposing is not None, market.several_places)[0]
    fallback = solve_market(market, "greedy" if direct == "best-stable" else direct, time_limit)
    unstable = bool(fallback.odd_cycles) or fallback.solver == "greedy"
    if market.surely_stable and has_ties(lists):
        fallback, unstable = market.surely_stable(), False
    if fallback.details.get("stable_matching_exists") is False:
        solution = ProgrammeSolution("infeasible", None, -np.inf)
    else:
        pairs = reduced_pairs(lists)
        strict = not unstable and not has_ties(lists)
        if strict and direct == "roommates":
            pairs = within_stable_range(lists, pairs, market.keys)
        must_be_small(pairs, "best-stable", "Use da or roommates, or lists with fewer ties.")
        # Without ties all stable matchings have as many pairs, so what every pair weighs is a
        # constant. Left in, it drowns the differences, and the simplex method crawls.
        weight = market.weigh(pairs)
        common = weight.max(initial=0) if strict else 0
        solution = heaviest(lists, pairs, weight - common, market.keys, time_limit)
        solution = solution._replace(bound=solution.bound + common * len(fallback.a))
    if solution.status == "infeasible":
        return as_fallback(fallback, "best-stable").with_details(
            status="infeasible", stable_matching_exists=False
        )
    return _best_found(market, "best-stable", solution, fallback, comparable=not unstable)


def _best_found(
    market: Market,
    solver: str,
    solution: ProgrammeSolution,
    fallback: Outcome,
    comparable: bool,
) -> Outcome:
    """The programme's pairs, or the `fallback` if it found none.

    If time ran out and the fallback is `comparable` (it meets the same constraints), the heavier of
    the two is taken.
    """

    def weight_of(outcome: Outcome) -> float:
        return float(market.weigh(market.lists.find(outcome.a, outcome.b)).sum())

    found = [] if solution.pairs is None else [market.outcome(solver, solution.pairs)]
    if solution.status != "optimal" and comparable:
        found.append(as_fallback(fallback, solver))
    if not found:
        return as_fallback(fallback, solver).with_details(status=solution.status)
    best = max(found, key=weight_of)
    return best.with_details(**proof(solution.status, weight_of(best), solution.bound))


def as_fallback(fallback: Outcome, solver: str) -> Outcome:
    """Another solver's outcome under the name of the one asked for, with a record of its origin."""
    return replace(fallback, solver=solver).with_details(pairs_from=fallback.solver)
