"""The steps of a round: fixed pairs, those who sat out, everyone, repeats and trios."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError
from tigermatch.intake.ids import within_cohort
from tigermatch.rounds.plan import NO_PAIRS, History, Plan
from tigermatch.rounds.repair import among
from tigermatch.rounds.trios import joined
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.participation import Absent, Involving
from tigermatch.rules.rule import Rule
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.progress import note
from tigermatch.solvers.market import Outcome
from tigermatch.sweep.pool import Pool

Solve = Callable[[Pool, NDArray[np.int32]], Outcome]  # a pool, and everyone's free places
Pairs = NDArray[np.int32]  # [pair, 2]


def run_round(
    engine: Engine, pool: Pool, plan: Plan, solve: Solve, earlier: Pairs | None
) -> Outcome:
    """Match a pool under a plan, keeping what can be kept of the `earlier` pairs of a repair."""
    steps = _Steps(pool, plan, solve)
    fixed = steps.forced()
    counts = {"forced_pairs": len(fixed)}
    if earlier is not None:
        kept = steps.kept(earlier, fixed)
        fixed, counts["kept_pairs"] = np.vstack([fixed, kept]), len(kept)
    pairs, outcome = steps.extend(pool, fixed)
    had_candidates = None if len(fixed) else outcome.had_candidates

    # Going first costs others their stable partners, so it is used no more than it must be.
    due = plan.sat_out & pool.viable & (True if had_candidates is None else had_candidates)
    for first in (due & steps.single(pairs), due):
        if (due & steps.single(pairs)).any():
            head = steps.extend(pool, fixed, first & steps.single(fixed))[0]
            pairs, outcome = steps.extend(pool, head)
            counts["first_pairs"] = len(head) - len(fixed)

    before = len(pairs)
    if plan.repeat_after and len(plan.history) > plan.repeat_after:
        recent = History(np.vstack(plan.history[-plan.repeat_after :]))
        lenient = pool.with_rules([recent if isinstance(r, History) else r for r in pool.rules])
        pairs = steps.extend(lenient, pairs, steps.single(pairs))[0]
    counts["repeated_pairs"] = len(pairs) - before
    if plan.trios:
        added = joined(engine, pool, pairs)
        pairs, counts["trios"] = np.vstack([pairs, added]), len(added) // 2
    outcome = replace(
        outcome, a=pairs[:, 0].copy(), b=pairs[:, 1].copy(), had_candidates=had_candidates
    )
    return outcome.noting(**{name: count for name, count in counts.items() if count})


class _Steps:
    def __init__(self, pool: Pool, plan: Plan, solve: Solve) -> None:
        self._pool, self._plan, self._solve = pool, plan, solve

    def single(self, pairs: Pairs) -> NDArray[np.bool_]:
        return np.bincount(pairs.ravel(), minlength=len(self._pool)) == 0

    def _room(self, pairs: Pairs) -> NDArray[np.int32]:
        taken = np.bincount(pairs.ravel(), minlength=len(self._pool))
        return np.maximum(self._plan.capacity - taken, 0).astype(np.int32)

    def _excluded(self, pairs: Pairs) -> NDArray[np.bool_]:
        """By the exclusion file, which nothing overrides."""
        rules = [rule for rule in self._pool.rules if type(rule) is Exclusions]
        return ~self._pool.with_rules(rules).allows(*pairs.T.copy())

    def forced(self) -> Pairs:
        pairs = self._plan.forced[~self._plan.withdrawn[self._plan.forced].any(axis=1)]
        if not len(pairs):
            return NO_PAIRS
        if self._excluded(pairs).any():
            raise InputError(
                "A forced pair is also in the exclusion file. Remove it from one of the two."
            )
        if against := np.count_nonzero(~self._pool.allows(*pairs.T.copy())):
            note(f"Forced pairs that go against a rule, a veto or the history: {against:,}.")
        return pairs

    def kept(self, earlier: Pairs, forced: Pairs) -> Pairs:
        pairs = np.unique(np.sort(within_cohort(earlier), axis=1), axis=0)
        out = self._plan.withdrawn | (self._room(forced) == 0)
        return pairs[~out[pairs].any(axis=1) & ~self._excluded(pairs) & ~among(pairs, forced)]

    def extend(
        self, pool: Pool, pairs: Pairs, only: NDArray[np.bool_] | None = None
    ) -> tuple[Pairs, Outcome]:
        """Fill the places that `pairs` leave. Given `only`, find one partner for each of those."""
        room = self._room(pairs)
        rules: list[Rule] = [Absent(room == 0), Exclusions(pairs)] if len(pairs) else []
        if only is not None:
            rules.append(Involving(only))
            room[only] = room[only].clip(max=1)
        outcome = self._solve(pool.with_rules([*pool.rules, *rules]) if rules else pool, room)
        return np.vstack([pairs, np.stack([outcome.a, outcome.b], axis=1)]).astype(
            np.int32
        ), outcome
