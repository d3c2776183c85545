"""Whom the people of a pool prefer, and which pairs therefore block a matching."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.own_lists import in_order
from tigermatch.kernels.heaps import TopK
from tigermatch.matching.derived import Blocking
from tigermatch.matching.score_lists import tier_heads
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.listed import of_pairs
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scorer import Scorer

_FIRST_LENGTH = 64  # lists this long reach most people's partners
_ENTRIES_AT_A_TIME = 1 << 22


@dataclass(frozen=True)
class PoolPreferences:
    """People's preferences: by the mutual score, by their own view, or by tiers of the score."""

    pool: Pool
    kind: str
    width: float  # of a tier, in radii
    loads: Loads

    @property
    def capacity(self) -> NDArray[np.int32]:
        return self.loads.capacity

    @property
    def tau(self) -> float | None:
        return self.width if self.kind == "tiers" else None

    @cached_property
    def views(self) -> Pool:
        """A pool whose score is the row person's view of the column person."""
        return self.pool.directional() if self.kind == "directional" else self.pool

    @cached_property
    def view(self) -> Scorer:
        """A scorer of one person's view of another, for any pair, eligible or not."""
        return _view(self.kind, self.pool)

    def eligible(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return _eligible(self.pool, a, b)

    def blocking_thresholds(
        self, executor: Executor, a: NDArray[np.int32], b: NDArray[np.int32]
    ) -> NDArray[np.float32]:
        """For each person, the score that someone must exceed for them to leave a partner.

        For a person with several partners, it is that of their lowest-scoring one, counting only
        eligible partners within their capacity. With tiers, it is the top score of that partner's
        tier. It is NaN for someone with a free place.
        """
        owner, other = np.append(a, b), np.append(b, a)
        views = of_pairs(executor, self.pool, partial(_eligible_views, self.kind), owner, other)
        owner, views = owner[~np.isnan(views)], views[~np.isnan(views)]
        thresholds = np.full(len(self.pool), np.nan, np.float32)
        start, order = in_order(len(thresholds), owner, -views)
        full = np.flatnonzero((np.diff(start) >= self.capacity) & (self.capacity > 0))
        thresholds[full] = views[order[start[full] + self.capacity[full] - 1]]
        if self.loads.groups:
            by_group = thresholds_under(self.loads, owner, views)
            thresholds = np.where(np.isnan(thresholds) & (by_group > -np.inf), by_group, thresholds)
        if self.tau is not None and self.pool.scorer.has_radius:
            scores, heads = self._tier_cache
            changed = full[thresholds[full] != scores[full]].astype(np.int32)
            scores[changed] = heads[changed] = thresholds[changed]
            self._raise_to_tier(executor, changed, heads)
            thresholds[full] = heads[full]
        return thresholds

    def blocking(self, thresholds: NDArray[np.float32]) -> Pool:
        """A pool in which just the blocking pairs are eligible."""
        return self.pool.with_scorer(Blocking(self.pool, self.view, thresholds), None)

    @cached_property
    def _tier_cache(self) -> NDArray[np.float32]:
        """[2, person]: the last score looked up, and its tier's top. Few change between rounds."""
        return np.full((2, len(self.pool)), np.nan, np.float32)

    def _lists(self, executor: Executor, people: NDArray[np.int32], length: int) -> TopK:
        everyone = self.pool.everyone()
        if 2 * len(people) > len(everyone):  # each pair is then scored once for both
            return best_candidates(executor, self.pool, everyone, None, length).of(people)
        return best_candidates(executor, self.pool, people, everyone, length)

    def _raise_to_tier(
        self, executor: Executor, people: NDArray[np.int32], thresholds: NDArray[np.float32]
    ) -> None:
        """Replace each score by the top score of its tier. Lists grow until they reach it."""
        length = _FIRST_LENGTH
        while len(people):
            further = []
            for part in np.array_split(people, 1 + len(people) * length // _ENTRIES_AT_A_TIME):
                lists = self._lists(executor, part, length)
                rows, _, scores = lists.entries()
                level = scores == thresholds[part[rows]]
                reached, first = np.unique(rows[level], return_index=True)
                thresholds[part[reached]] = tier_heads(self.pool, lists, self.width)[level][first]
                further.append(np.delete(part, reached))
            people, length = np.concatenate(further), 8 * length


def thresholds_under(
    loads: Loads, owner: NDArray[np.int32], merit: NDArray[np.floating]
) -> NDArray[Any]:
    """The merit that a new partner must exceed, given the `merit` of each partner to its `owner`.

    That is the merit of one's worst partner or, with a free place in a full group, of the group's.
    """
    worst = np.full(len(loads.capacity), np.inf, merit.dtype)
    np.minimum.at(worst, owner, merit)
    partners, open_place = np.bincount(owner, minlength=len(worst)), np.full_like(worst, -np.inf)
    if groups := loads.groups:
        by_group = np.full(len(groups.names) + 1, np.inf, merit.dtype)
        np.minimum.at(by_group, groups.of, worst)
        open_place = np.where(loads.in_full_group(partners), by_group[groups.of], open_place)
    return np.where(partners < loads.capacity, open_place, worst)


def _view(kind: str, pool: Pool) -> Scorer:
    return pool.scorer.directional() if kind == "directional" else pool.scorer


def _eligible(pool: Pool, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
    above = pool.scorer.pairs(a, b) > pool.least_score
    return above & pool.allows(a, b) & pool.viable[a] & pool.viable[b]


def _eligible_views(
    kind: str, pool: Pool, a: NDArray[np.int32], b: NDArray[np.int32]
) -> NDArray[np.float32]:
    return np.where(_eligible(pool, a, b), _view(kind, pool).pairs(a, b), np.float32(np.nan))
