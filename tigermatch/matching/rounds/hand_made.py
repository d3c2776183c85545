"""Holds the pairs that the user made to everything that a solver's round would obey."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tigermatch.matching.broken import PARTED, Breach, beyond_limits, in_words, low_scores
from tigermatch.matching.groups.problem import breaks
from tigermatch.matching.rounds.plan import History, Plan, among
from tigermatch.matching.rounds.trios import groups, in_trios
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.overlap import shared_by_groups
from tigermatch.sweep.pool import Pool

Pairs = NDArray[np.int32]  # [pair, 2]


def breaches_of_round(pool: Pool, plan: Plan, pairs: Pairs, earlier: Pairs) -> Iterator[Breach]:
    """What a round itself allows is no breach.

    So a forced pair breaks only an exclusion. Neither a mutual request nor one of the `earlier`
    pairs of a repair needs a score, and an earlier pair is no repeat.
    """
    (a, b), forced = pairs.T.copy(), plan.forced_now()
    free, new = ~among(pairs, forced), ~among(pairs, earlier)
    for rule in pool.rules:
        held = free | (isinstance(rule, Exclusions) and bool(rule.source))
        if isinstance(rule, History):
            forbidden = new & ~plan.recent_history().allows(a, b)
        else:
            forbidden = ~rule.allows(a, b)
        yield Breach(in_words(rule), a, b).where(held & forbidden)
    # Someone who is out of the round may have no answers to score.
    scored = free & new & ~among(pairs, plan.requests.pairs) & ~plan.gone[pairs].any(axis=1)
    for cause, low in low_scores(pool, pool.scorer.pairs(a, b)):
        yield Breach(cause, a, b).where(scored & low)
    yield from _of_trios(pool, pairs[in_trios(pairs)] if plan.trios else pairs[:0])
    loads = replace(plan.loads, capacity=plan.capacity * (1 + plan.trios))
    for breach in beyond_limits(loads, a, b):
        yield breach.where(~among(np.stack([breach.a, breach.b], axis=1), forced))
    yield Breach(PARTED, *forced.T).where(~among(forced, pairs))


def _of_trios(pool: Pool, pairs: Pairs) -> Iterator[Breach]:
    """What all three must have in common, such as a time to meet."""
    if not len(pairs):
        return
    trio = groups(*pairs.T.astype(np.intp)) - 1
    members = np.sort(pairs[np.argsort(trio)].reshape(-1, 6), axis=1)[:, ::2]
    for rule in shared_by_groups(pool.rules):
        yield Breach(rule.title, *pairs.T).where(breaks(rule, members)[trio])
