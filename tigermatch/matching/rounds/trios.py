"""Trios: a person who is left without a partner joins a pair."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.matching.edges import Edges, greedy_pairs
from tigermatch.matching.greedy import LIST_LENGTH
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import best_candidates
from tigermatch.sweep.pool import Pool, joint_classes
from tigermatch.sweep.rule import Rule
from tigermatch.sweep.scorer import Scorer


def joined(executor: Executor, pool: Pool, pairs: NDArray[np.int32]) -> NDArray[np.int32]:
    """[pair, 2]: two new pairs for each single person who can join a pair.

    Both new pairs must be eligible, and the lower of their scores decides which pair is joined.
    """
    partners = np.bincount(pairs.ravel(), minlength=len(pool))
    a, b = pairs[(partners[pairs] == 1).all(axis=1) & pool.allows(*pairs.T.copy())].T
    partner = pool.everyone()
    partner[a], partner[b] = b, a
    hosts = np.where(pool.keys[a] < pool.keys[b], a, b)  # one person stands for each pair
    single = pool.everyone()[(partners == 0) & pool.viable]
    rules = [*pool.rules, *(_WithPartner(rule, partner) for rule in pool.rules)]
    joining = Pool(_Lesser(pool.scorer, partner), rules, pool.keys, pool.min_score)
    added = [pairs[:0]]
    while len(single) and len(hosts):
        lists = best_candidates(executor, joining, single, hosts, LIST_LENGTH)
        rows, candidates, scores = lists.entries()
        edges = Edges(single[rows], candidates, scores.astype(float))
        guest, host, _ = edges.of(greedy_pairs(edges, np.ones(len(pool), np.int32), pool.keys))
        added += [np.stack([guest, host], 1), np.stack([guest, partner[host]], 1)]
        single, hosts = np.setdiff1d(single[lists.length > 0], guest), np.setdiff1d(hosts, host)
    return np.vstack(added)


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
    """The lower of the scores of `a` with `b` and with the partner of `b`."""

    def __init__(self, scorer: Scorer, partner: NDArray[np.int32]) -> None:
        self._scorer, self._partner = scorer, partner

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.minimum(
            self._scorer.block(rows, cols), self._scorer.block(rows, self._partner[cols])
        )

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.minimum(self._scorer.pairs(a, b), self._scorer.pairs(a, self._partner[b]))

    def ceilings(self) -> NDArray[np.float64]:
        return self._scorer.ceilings()

    def among(self, people: NDArray[np.int32]) -> Scorer:
        """Their partners follow them."""
        scorer = self._scorer.among(np.append(people, self._partner[people]))
        return _Lesser(scorer, np.arange(len(people), 2 * len(people), dtype=np.int32))


class _WithPartner(Rule):
    """A rule between `a` and the partner of `b`."""

    reason = "no pair can take them"

    def __init__(self, rule: Rule, partner: NDArray[np.int32]) -> None:
        self._rule, self._partner, self._classes = rule, partner, None
        if (classes := rule.classes()) is not None:
            self._classes = joint_classes(classes, classes[partner])

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._rule.allows(a, self._partner[b])

    def classes(self) -> NDArray[np.integer] | None:
        return self._classes

    def table(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._rule.table(rows, self._partner[cols])
