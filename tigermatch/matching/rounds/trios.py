"""Trios: groups of two or three, in which each pair of a matching stays together."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.groupings import Rooms
from tigermatch.matching.groups.instance import Instance
from tigermatch.matching.groups.problem import members_of, pairs_within
from tigermatch.matching.groups.request import GroupOptions
from tigermatch.matching.groups.solve import solve
from tigermatch.rules.overlap import shared_by_groups
from tigermatch.rules.participation import Involving
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scorer import Scorer

_ENTRIES, _SHORTEST_LIST = 20_000, 64  # of the lists of those who are single, together and each
_OPTIONS = {"effort": 0.02}  # there is little to search


def joined(executor: Executor, pool: Pool, pairs: NDArray[np.int32]) -> NDArray[np.int32]:
    """[pair, 2]: two new pairs for each single person who can join a pair.

    As many join as can. The lower of each one's two new scores decides which pairs they join.
    """
    partners = np.bincount(pairs.ravel(), minlength=len(pool))
    hosts = pairs[(partners[pairs] == 1).all(axis=1) & pool.allows(*pairs.T.copy())]
    partner = pool.everyone()
    partner[hosts] = hosts[:, ::-1]
    if not len(people := _could_join(executor, pool, partners == 0, partner)):
        return pairs[:0]
    part, places = pool.among(people), np.arange(len(people), dtype=np.int32)
    partner = pd.Index(people).get_indexer(pd.Index(partner[people])).astype(np.int32)
    part = part.with_rules([*part.rules, Involving(partner != places)])
    together = np.stack([places, partner], axis=1)[places < partner]
    instance = Instance(
        part.with_scorer(_Lesser(part.scorer, partner), pool.min_score),
        tuple(rule._replace(traits=rule.traits[people]) for rule in shared_by_groups(pool.rules)),
        Rooms.of_size(2, 3, 2 * len(together)),
        np.minimum(places, partner),
        together,
        np.zeros(len(people), np.int32),
        np.full((1, len(people)), -1, np.int32),
    )
    _, a, b = pairs_within(
        members_of(solve(executor, instance, GroupOptions.of(**_OPTIONS)).seats[0])
    )
    return people[np.stack([a, b], axis=1)[partner[a] != b]]


def _could_join(
    executor: Executor, pool: Pool, single: NDArray[np.bool_], partner: NDArray[np.int32]
) -> NDArray[np.int32]:
    """Single people, and the pairs of their best candidates in which they may meet both."""
    guests, hosts = (
        pool.everyone()[who] for who in (single & pool.viable, partner != pool.everyone())
    )
    if not len(guests) or not len(hosts):
        return guests[:0]
    length = max(_ENTRIES // len(guests), _SHORTEST_LIST)
    rows, hosts, _ = best_candidates(executor, pool, guests, hosts, length).entries()
    trios = np.stack([guests[rows], hosts, partner[hosts]])
    return pool.shuffled(np.unique(trios[:, pool.allows(trios[0], trios[2])]))


def in_trios(pairs: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Which pairs belong to three people who have each other and nobody else."""
    a, b = pairs.T
    partners, total = np.bincount(pairs.ravel()), np.bincount(pairs.ravel(), pairs[:, ::-1].ravel())
    third = (total[a] - b).astype(int)
    closed = (partners[pairs] == 2).all(axis=1) & (third == total[b] - a)
    closed[closed] = partners[third[closed]] == 2
    return closed


def only_pairs_and_trios(a: NDArray[np.int32], b: NDArray[np.int32]) -> bool:
    pairs = np.stack([a, b], axis=1)
    return bool((np.bincount(pairs.ravel())[pairs[~in_trios(pairs)]] == 1).all())


def groups(a: NDArray[np.intp], b: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each pair, the number from 1 of the pair or trio that it belongs to."""
    least = np.arange(np.append(a, b).max(initial=0) + 1)
    np.minimum.at(least, np.append(a, b), np.append(b, a))
    return pd.factorize(least[a])[0] + 1


class _Lesser(Scorer):
    """For someone single and a member of a pair, the lower of their scores with its two people."""

    def __init__(self, scorer: Scorer, partner: NDArray[np.int32]) -> None:
        self._scorer, self._partner = scorer, partner

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        block, partner = self._scorer.block, self._partner
        return np.minimum(block(rows, partner[cols]), block(partner[rows], cols))

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        pairs, partner = self._scorer.pairs, self._partner
        return np.minimum(pairs(a, partner[b]), pairs(partner[a], b))

    def ceilings(self) -> NDArray[np.float64]:
        return self._scorer.ceilings()
