"""The steps of a round: fixed pairs, requests, those who sat out, everyone, repeats and trios."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.people import within_cohort
from tigermatch.kernels.order import ties
from tigermatch.matching.audit import meet_nobody
from tigermatch.matching.edges import Edges, greedy_pairs
from tigermatch.matching.greedy import stable_matching
from tigermatch.matching.outcome import Outcome
from tigermatch.matching.rounds.plan import NO_PAIRS, History, Plan, among
from tigermatch.matching.rounds.trios import in_trios, joined
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.participation import Absent, Involving
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.recall import NO_PRUNING
from tigermatch.sweep.rule import allowed_by

Solve = Callable[[Pool, Loads], Outcome]  # a pool, and what is left of the limits
Pairs = NDArray[np.int32]  # [pair, 2]


def run_round(
    executor: Executor, pool: Pool, plan: Plan, solve: Solve, earlier: Pairs | None
) -> Outcome:
    """Match a pool under a plan, keeping what can be kept of the `earlier` pairs of a repair."""
    steps = _Steps(executor, pool, plan, solve)
    fixed = steps.forced()
    counts = {"forced_pairs": len(fixed)}
    if earlier is not None:
        kept = steps.kept(earlier, fixed)
        fixed, counts["kept_pairs"] = np.vstack([fixed, kept]), len(kept)
    asked = steps.requested(fixed)
    fixed, counts["requested_pairs"] = np.vstack([fixed, asked]), len(asked)
    pairs, outcome = steps.with_solver_pairs(fixed)

    # Those who sat out last time may be matched first. That costs others their stable partners, so
    # it is tried first for just those who are single again, and only then for all who sat out.
    priority = plan.sat_out & pool.viable & steps.single(fixed)
    if len(single_again := pool.everyone()[priority & steps.single(pairs)]):
        priority[
            single_again[meet_nobody(executor, steps.remaining_pool(pool, fixed), single_again)]
        ] = False
    for first in (priority & steps.single(pairs), priority):
        if (priority & steps.single(pairs)).any():
            with_priority = steps.with_partners_for(pool, fixed, first)
            tried, its_outcome = steps.with_solver_pairs(with_priority)
            if not its_outcome.conflicts:  # the minimums come before this
                pairs, outcome = tried, its_outcome
                counts["first_pairs"] = len(with_priority) - len(fixed)

    before = len(pairs)
    if plan.repeat_after and len(plan.history) > plan.repeat_after:
        recent = plan.recent_history()
        lenient = pool.with_rules([recent if isinstance(r, History) else r for r in pool.rules])
        pairs = steps.with_partners_for(lenient, pairs, steps.single(pairs))
    counts["repeated_pairs"] = len(pairs) - before
    if plan.trios:
        added = joined(executor, pool, pairs)
        pairs, counts["trios"] = np.vstack([pairs, added]), len(added) // 2
    if not any(counts.values()):
        return replace(outcome, pruning=steps.pruning)
    details = outcome.holding_only("for the places left").details
    details |= {name: count for name, count in counts.items() if count}
    single, (a, b) = steps.single(pairs), pairs.T.copy()
    cycles = [cycle for cycle in outcome.odd_cycles if single[cycle[0]]]
    conflicts = outcome.conflicts if steps.short(pairs) else ()  # repeats and trios may meet them
    return Outcome(
        outcome.solver, a, b, details, cycles, pruning=steps.pruning, conflicts=conflicts
    )


class _Steps:
    def __init__(self, executor: Executor, pool: Pool, plan: Plan, solve: Solve) -> None:
        self._executor, self._pool, self._plan, self._solve = executor, pool, plan, solve
        self.pruning = NO_PRUNING  # of all the steps so far

    def single(self, pairs: Pairs) -> NDArray[np.bool_]:
        return np.bincount(pairs.ravel(), minlength=len(self._pool)) == 0

    def short(self, pairs: Pairs) -> bool:
        return bool(self._left(pairs).minimum.any())

    def _left(self, pairs: Pairs) -> Loads:
        return self._plan.loads.less(np.bincount(pairs.ravel(), minlength=len(self._pool)))

    def _room(self, pairs: Pairs) -> NDArray[np.int32]:
        return self._left(pairs).capacity

    def _within_groups(self, new: Pairs, fixed: Pairs) -> Pairs:
        """Those of the `new` pairs that no group's limit stands in the way of, best score first."""
        if not (groups := self._left(fixed).groups):
            return new
        (a, b), keys = new.T.copy(), self._pool.keys
        order = np.lexsort((ties(keys[a], keys[b]), self._pool.scorer.pairs(a, b)))[::-1]
        group = groups.of[new[order]].ravel()
        nth = pd.Series(group).groupby(group).cumcount().to_numpy()
        fits = nth < np.append(groups.capacity, len(group))[group]
        return new[order[fits.reshape(-1, 2).all(axis=1)]]

    def forced(self) -> Pairs:
        self._plan.note_forced_against(self._pool, pairs := self._plan.forced_now())
        return pairs

    def kept(self, earlier: Pairs, forced: Pairs) -> Pairs:
        """The earlier pairs that are still allowed and have room."""
        pairs = np.unique(np.sort(within_cohort(earlier), axis=1), axis=0)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]  # two submissions of one person
        rules = [rule for rule in self._pool.rules if not isinstance(rule, History)]
        return self._fitting(pairs[allowed_by(rules, *pairs.T.copy())], forced)

    def requested(self, fixed: Pairs) -> Pairs:
        """The mutual requests that every rule allows and that have room, whatever their score."""
        if not len(pairs := self._plan.requests.pairs):
            return NO_PAIRS
        granted = self._fitting(pairs[self._pool.allows(*pairs.T.copy())], fixed)
        self._plan.requests.note_refused(~among(pairs, np.vstack([fixed, granted])))
        return granted

    def _fitting(self, pairs: Pairs, fixed: Pairs) -> Pairs:
        """Those of `pairs` that have room beside the `fixed`: whole trios first, then by score."""
        pairs = pairs[~among(pairs, fixed)]
        whole = in_trios(np.vstack([pairs, fixed]))[: len(pairs)] & self._plan.trios
        a, b = pairs[~whole].T.copy()
        edges = Edges(a, b, np.nan_to_num(self._pool.scorer.pairs(a, b)).astype(float))
        best = greedy_pairs(edges, self._room(np.vstack([pairs[whole], fixed])), self._pool.keys)
        return np.vstack([pairs[whole], self._within_groups(pairs[~whole][best], fixed)])

    def remaining_pool(self, pool: Pool, pairs: Pairs) -> Pool:
        """The pool of the pairs that are still possible once `pairs` are made."""
        rules = [*pool.rules, Absent(self._room(pairs) == 0), Exclusions(pairs)]
        return pool.with_rules(rules) if len(pairs) else pool

    def with_solver_pairs(self, pairs: Pairs) -> tuple[Pairs, Outcome]:
        """`pairs`, and the solver's for the places that they leave."""
        outcome = self._solve(self.remaining_pool(self._pool, pairs), self._left(pairs))
        self.pruning += outcome.pruning
        new = np.stack([outcome.a, outcome.b], axis=1)
        return np.vstack([pairs, new]).astype(np.int32), outcome

    def with_partners_for(self, pool: Pool, pairs: Pairs, chosen: NDArray[np.bool_]) -> Pairs:
        """`pairs`, and one partner for each of the chosen, from the best score down."""
        rest, room = self.remaining_pool(pool, pairs), self._room(pairs)
        room[chosen] = room[chosen].clip(max=1)
        theirs = rest.with_rules([*rest.rules, Involving(chosen)])
        new, _, pruning = stable_matching(self._executor, theirs, room)
        self.pruning += pruning
        return np.vstack([pairs, self._within_groups(new, pairs)])
