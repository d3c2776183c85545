"""Runs a solver, by name, on a pool.

Solvers meet people only through the pool. To match a subset, give it a rule that bars the rest.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import GroupLimits
from tigermatch.errors import InputError
from tigermatch.matching.allocation.problem import Problem, filling_for
from tigermatch.matching.allocation.solve import allocate
from tigermatch.matching.edges import Edges
from tigermatch.matching.graphs import Graph, TableGraph
from tigermatch.matching.greedy import stable_matching
from tigermatch.matching.offsets import offset_for
from tigermatch.matching.on_lists import Market, as_fallback, fitting_solver, solve_market
from tigermatch.matching.outcome import Outcome
from tigermatch.matching.pool_graph import PoolGraph
from tigermatch.matching.preferences import Entries, Preferences
from tigermatch.matching.request import OPTIMISING, SolverOptions
from tigermatch.matching.score_lists import complete_lists, complete_size, lists_of
from tigermatch.matching.sides import two_sides
from tigermatch.matching.wishes import PoolPreferences
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.pruning import exact_if_few
from tigermatch.sweep.recall import PruningReport, stay_exact

COMPLETE_UP_TO = 20_000  # people
LIST_LENGTH = 25  # with more people, each lists this many and is added to their lists in return
_ROUNDS = 30
_TWO_SIDED = ("da", "student-project", "rank-maximal")


def prunable(pool: Pool, request: SolverOptions) -> tuple[Pool, PruningReport]:
    """The pool, without its pruning where the request needs every pair or the pool is small."""
    if pool.prune and request.preferences != "mutual":
        why = f"with the preferences {request.preferences}, any pair may block"
    elif pool.prune and request.solver not in ("auto", "greedy", "da", "roommates"):
        why = f"the solver {request.solver} needs every pair for its optimum"
    else:
        return exact_if_few(pool, pool.everyone())
    return pool.exact(), stay_exact(why)


def solve_pool(
    executor: Executor,
    wishes: PoolPreferences,
    request: SolverOptions,
    proposers: NDArray[np.bool_] | None = None,
) -> Outcome:
    if groups := wishes.loads.groups:  # whoever can meet nobody is on no side
        groups = groups._replace(of=np.where(wishes.pool.viable, groups.of, -1))
        wishes = replace(wishes, loads=replace(wishes.loads, groups=groups))
    if request.solver in OPTIMISING:
        return _optimum(executor, wishes, request, proposers)
    pool, solver, several_places = wishes.pool, request.solver, bool(wishes.capacity.max() > 1)
    if _is_greedy(request):
        outcome = _greedy(executor, wishes)
        why = "one mutual score has one stable matching"
        return outcome.with_details(auto=why) if solver == "auto" else outcome
    proposing = proposing_side(
        pool, proposers, needs_sides(request, proposers), wishes.loads.groups
    )
    details = {}
    if solver == "auto":
        solver, details["auto"] = fitting_solver(proposing is not None, several_places)

    if pool.prune and wishes.kind == "mutual" and solver in ("da", "roommates"):
        return _greedy(executor, wishes).with_details(
            auto=f"it gives the pairs of {solver} and can prune"
        )

    # Greedy's matching is stable under tiers too, since it breaks each tier's ties by score.
    by_score = None if wishes.kind == "directional" else cache(partial(_greedy, executor, wishes))

    def solve(lists: Preferences) -> Outcome:
        lists = lists._replace(capacity=wishes.capacity)
        weigh = partial(_weights, pool, lists)
        market = Market(lists, pool.keys, proposing, weigh, by_score, wishes.loads.groups)
        outcome = solve_market(market, solver, request.time_limit)
        if by_score and outcome.odd_cycles and request.solver == "auto":
            outcome = as_fallback(by_score(), solver)
        return outcome.with_details(**details)

    if np.count_nonzero(pool.viable) <= COMPLETE_UP_TO:
        return solve(complete_lists(executor, wishes.views, wishes.tau)).with_details(
            lists="complete"
        )

    return _on_growing_lists(executor, wishes, solve, by_score() if by_score else None)


def _optimum(
    executor: Executor,
    wishes: PoolPreferences,
    request: SolverOptions,
    proposers: NDArray[np.bool_] | None,
) -> Outcome:
    pool, solver = wishes.pool, request.solver
    graph: Graph = PoolGraph(executor, pool)
    sides = proposing_side(pool, proposers, needs_sides(request, proposers), wishes.loads.groups)
    problem = Problem(
        wishes.loads, filling_for(solver, request.even_loads), sides, request.deadline()
    )
    if solver == "rank-maximal":
        if np.count_nonzero(pool.viable) > COMPLETE_UP_TO:
            raise InputError(
                f"The solver rank-maximal takes a cohort of {COMPLETE_UP_TO:,} people at most. "
                "Use max-weight."
            )
        graph = _ranked(pool, complete_lists(executor, wishes.views, wishes.tau))
    elif solver == "max-weight" and problem.filling == "nothing" and pool.min_score < 0:
        if np.isfinite(pool.min_score):  # the user has said what staying single is worth
            outcome = allocate(graph.rescaled(1, -pool.min_score), problem, solver)
            return outcome.with_details(weight_offset=-pool.min_score)
        problem = replace(problem, offset=offset_for(*graph.weight_range()))
    return allocate(graph, problem, solver)


def _ranked(pool: Pool, lists: Preferences) -> TableGraph:
    """The pairs, with the ranks that their people give them as negative views."""
    steps = np.cumsum(np.diff(lists.merit, prepend=np.nan) != 0, dtype=np.int32)
    pairs = lists.pairs()
    (a, b), entries = lists.ends(pairs), np.stack([pairs, lists.mirror[pairs]])
    views = steps[lists.start[np.stack([a, b])]] - steps[entries] - 1
    return TableGraph(
        Edges(a, b, _weights(pool, lists, pairs)), pool.keys, views.astype(np.float32)
    )


def needs_sides(request: SolverOptions, proposers: NDArray[np.bool_] | None) -> bool:
    return request.solver in _TWO_SIDED or (proposers is not None and _uses_lists(request))


def proposing_side(
    pool: Pool, proposers: NDArray[np.bool_] | None, needed: bool, groups: GroupLimits | None = None
) -> NDArray[np.bool_] | None:
    if (proposing := two_sides(pool, proposers, groups)) is None and needed:
        raise InputError(
            "Proposing needs two sides, but the rules let some people meet their own side. "
            "Mend the rules or the proposers, or use the solver roommates. A rule of your own "
            "makes sides only if it has `classes`."
        )
    return proposing


def _on_growing_lists(
    executor: Executor,
    wishes: PoolPreferences,
    solve: Callable[[Preferences], Outcome],
    stable: Outcome | None,
) -> Outcome:
    """Short lists miss some pairs that block. Those join the lists, and the solver runs again."""
    pool, everyone = wishes.pool, wishes.pool.everyone()
    known, _ = _best_pairs(executor, pool, everyone)
    if stable:
        known = known.plus(Edges(stable.a, stable.b, np.zeros(len(stable.a))))
    previous = np.full(len(pool), np.inf, np.float32)
    for rounds in range(1, _ROUNDS + 1):
        outcome = solve(lists_of(pool, wishes.view, known, wishes.tau, LIST_LENGTH))
        if rounds == _ROUNDS:
            break
        thresholds = np.fmax(wishes.blocking_thresholds(executor, outcome.a, outcome.b), -np.inf)
        # A pair that blocks now and did not before holds someone who has become worse off.
        blocking, cut_short = _best_pairs(
            executor, wishes.blocking(thresholds), everyone[thresholds < previous]
        )
        previous, before, known = thresholds.copy(), known.size, known.plus(blocking)
        previous[cut_short] = np.inf
        if known.size == before:
            break
    return outcome.holding_only("within the lists").with_details(
        lists="best candidates", rounds=rounds
    )


def bytes_needed(wishes: PoolPreferences, request: SolverOptions) -> int:
    """The memory that complete lists need, or 0 if the solver will not make them."""
    few = np.count_nonzero(wishes.pool.viable) <= COMPLETE_UP_TO
    return complete_size(wishes.pool) if few and _uses_lists(request) else 0


def _uses_lists(request: SolverOptions) -> bool:
    if request.solver in OPTIMISING:
        return request.solver == "rank-maximal"
    return not _is_greedy(request)


def _is_greedy(request: SolverOptions) -> bool:
    return request.solver == "greedy" or (request.solver, request.preferences) == ("auto", "mutual")


def _greedy(executor: Executor, wishes: PoolPreferences) -> Outcome:
    pairs, eligible, pruning = stable_matching(executor, wishes.pool, wishes.capacity)
    a, b = pairs.T.copy()
    return Outcome("greedy", a, b, had_candidates=eligible, pruning=pruning)


def _weights(pool: Pool, lists: Preferences, pairs: Entries) -> NDArray[np.float64]:
    return pool.scorer.pairs(*lists.ends(pairs)).astype(float)


def _best_pairs(
    executor: Executor, pool: Pool, people: NDArray[np.int32]
) -> tuple[Edges, NDArray[np.int32]]:
    """These people's best pairs under a symmetric score, and the people whose lists were full."""
    others = None if len(people) == len(pool) else pool.everyone()
    lists = best_candidates(executor, pool, people, others, LIST_LENGTH)
    rows, candidates, _ = lists.entries()
    pairs = Edges(people[rows], candidates, np.zeros(len(rows))).plus()
    return pairs, people[lists.length == LIST_LENGTH]
