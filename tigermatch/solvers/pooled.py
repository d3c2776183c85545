"""Runs a solver, by name, on a pool.

Solvers meet people only through the pool. To match a subset, give it a rule that bars the rest.
"""

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError
from tigermatch.runtime.engine import Engine
from tigermatch.solvers.edges import Edges
from tigermatch.solvers.graphs import PoolGraph
from tigermatch.solvers.greedy import stable_matching
from tigermatch.solvers.market import Market, Outcome, fitting_solver, heaviest_in, solve_market
from tigermatch.solvers.preferences import Entries, Preferences
from tigermatch.solvers.request import Request
from tigermatch.solvers.score_lists import complete_lists, complete_size, lists_of
from tigermatch.solvers.sides import two_sides
from tigermatch.solvers.wishes import Wishes
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.pool import Pool

COMPLETE_UP_TO = 20_000  # people
LIST_LENGTH = 25  # beyond that, each adds this many, and stands on the list of each in return
_ROUNDS = 8


def solve_pool(
    engine: Engine, wishes: Wishes, request: Request, proposers: NDArray[np.bool_] | None = None
) -> Outcome:
    pool, solver = wishes.pool, request.solver
    if solver == "max-weight":
        return heaviest_in(PoolGraph(engine, pool))
    if _is_greedy(request):
        if wishes.kind != "mutual":
            raise InputError(
                f"The solver greedy needs mutual preferences, and these are {request.preferences}. "
                "Use auto, da or roommates."
            )
        outcome = _greedy(engine, pool)
        why = "one mutual score has one stable matching"
        return outcome.noting(auto=why) if solver == "auto" else outcome
    proposing = two_sides(pool, proposers)
    if proposing is None and (solver == "da" or proposers is not None):
        raise InputError(
            "Proposing needs two sides, but the rules let some people meet their own side. "
            "Mend the rules or the proposers, or use the solver roommates."
        )
    details = {}
    if solver == "auto":
        solver, details["auto"] = fitting_solver(proposing is not None, several_places=False)

    def solve(lists: Preferences) -> Outcome:
        market = Market(lists, pool.keys, proposing, lambda pairs: _weights(pool, lists, pairs))
        return solve_market(market, solver, request.time_limit).noting(**details)

    if np.count_nonzero(pool.viable) <= COMPLETE_UP_TO:
        return solve(complete_lists(engine, wishes.views, wishes.tau)).noting(lists="complete")

    # Lists miss some pairs that block. Those join the lists, and the solver runs again.
    known = _listed(engine, pool)
    if wishes.kind != "directional":
        stable = _greedy(engine, pool)
        known = known.plus(Edges(stable.a, stable.b, np.zeros(len(stable.a))))
    for _ in range(_ROUNDS):
        lists = lists_of(wishes.views, known, wishes.tau, LIST_LENGTH)
        outcome, before = solve(lists), known.size
        have = wishes.have(engine, outcome.a, outcome.b)
        known = known.plus(_listed(engine, wishes.blocking(have)))
        if known.size == before:
            break
    return outcome.noting(lists="best candidates")


def bytes_needed(wishes: Wishes, request: Request) -> int:
    """For complete lists, where the solver will make them."""
    swept = request.solver == "max-weight" or _is_greedy(request)
    few = np.count_nonzero(wishes.pool.viable) <= COMPLETE_UP_TO
    return complete_size(wishes.pool) if few and not swept else 0


def _is_greedy(request: Request) -> bool:
    return request.solver == "greedy" or (request.solver, request.preferences) == ("auto", "mutual")


def _greedy(engine: Engine, pool: Pool) -> Outcome:
    partner, eligible = stable_matching(engine, pool)
    a = np.flatnonzero(partner > pool.everyone()).astype(np.int32)
    return Outcome("greedy", a, partner[a], had_candidates=eligible)


def _weights(pool: Pool, lists: Preferences, pairs: Entries) -> NDArray[np.float64]:
    return pool.scorer.pairs(*lists.ends(pairs)).astype(float)


def _listed(engine: Engine, pool: Pool) -> Edges:
    """Each person's best pairs under a symmetric score."""
    rows, candidates, _ = best_candidates(
        engine, pool, pool.everyone(), None, LIST_LENGTH
    ).entries()
    return Edges(rows, candidates, np.zeros(len(rows))).plus()
