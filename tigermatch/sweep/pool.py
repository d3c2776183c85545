"""Everything that decides a pair: its score, its eligibility and its place among equals."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.order import Thresholds
from tigermatch.runtime.mapped import gathered
from tigermatch.sweep.recall import PruneSettings
from tigermatch.sweep.regions import Regions
from tigermatch.sweep.rule import Rule, allowed_by
from tigermatch.sweep.scorer import Directional, Scorer, Screen

_SMALL_TABLE = 1 << 16


class CachedTopK(NamedTuple):
    """The start of everyone's list, left by an earlier sweep."""

    lists: TopK
    complete: NDArray[np.bool_]  # whether a list holds all of its owner's candidates


class KnowsViable(ABC):
    """A scorer that can compare its ceilings with a score and not make one for each person."""

    @abstractmethod
    def viable(self, min_score: float) -> NDArray[np.bool_]:
        """`ceilings() > min_score`."""


class Pool:
    """A pair is eligible when every rule allows it and it scores above `min_score`.

    It never changes once it is made. With `prune`, the best candidates are looked for among the
    likely pairs alone. `keys` has a seeded hash of each person's id, which breaks ties. People
    have the same number in `classes` if every rule that goes by class treats them alike.
    """

    def __init__(
        self,
        scorer: Scorer,
        rules: Sequence[Rule],
        keys: NDArray[np.uint64],
        min_score: float | None,
        prune: PruneSettings | None = None,
    ) -> None:
        self.prune = prune if prune and prune.on else None
        self.scorer, self.rules, self.keys = scorer, tuple(rules), keys
        self.min_score = -np.inf if min_score is None else min_score
        # `min_score` in the precision of the scores. An eligible pair scores strictly above it.
        self.least_score = np.float32(self.min_score)
        self.screen = _screen(scorer, rules)
        self.cached: CachedTopK | None = None
        self._class_rules = []
        self.classes: NDArray[np.signedinteger] = np.zeros(len(keys), np.int8)
        self.viable = _viable(scorer, self.min_score)  # false for those who can meet nobody
        for rule in rules:
            for barred in rule.barred().values():
                self.viable &= ~barred
            if (classes := rule.classes()) is not None:
                self._class_rules.append(rule)
                self.classes = joint_classes(self.classes, classes)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def regions(self) -> Regions | None:
        """Those of the first rule that has any."""
        return next(filter(None, (rule.regions() for rule in self.rules)), None)

    def with_rules(self, rules: Sequence[Rule]) -> "Pool":
        return Pool(self.scorer, rules, self.keys, self.min_score, self.prune)

    def with_scorer(self, scorer: Scorer, min_score: float | None) -> "Pool":
        return Pool(scorer, self.rules, self.keys, min_score, self.prune)

    def with_cached(self, cached: CachedTopK) -> "Pool":
        """The same pool, with the start of each list already known, which can spare a sweep."""
        pool = copy.copy(self)
        pool.cached = cached
        return pool

    def start_of_lists(
        self, rows: NDArray[np.int32], k: int
    ) -> tuple[TopK, NDArray[np.int32]] | None:
        """The cached lists, and the people whose list ends too soon for `k`; None if most do."""
        if not self.cached or not np.array_equal(rows, self.cached.lists.owner):
            return None
        lists, complete = self.cached
        short = rows[(lists.length < k) & ~complete]
        usable = k <= lists.score.shape[1] and 2 * len(short) < len(rows)
        return (lists.first(k), short) if usable else None

    def coarse(self, most: int) -> "Pool":
        """Drop the rules with the most classes, such as ages, until under `most` classes remain."""
        pool, rules = self, sorted(self._class_rules, key=_class_count)
        while pool.classes.max() >= most:
            rules.pop()
            pool = pool.with_rules(rules)
        return pool

    def among(self, people: NDArray[np.int32]) -> "Pool":
        """These people alone, by their places in `people`. It reads no data of the others."""
        pool = copy.copy(self)
        pool.scorer, pool.cached = self.scorer.among(people), None
        pool.rules = tuple(rule.among(people) for rule in self.rules)
        pool.screen = _screen(pool.scorer, pool.rules) if self.screen else None
        pool._class_rules = [rule for rule in pool.rules if rule.classes() is not None]
        pool.keys, pool.classes, pool.viable = (
            gathered(values, people) for values in (self.keys, self.classes, self.viable)
        )
        return pool

    def exact(self) -> "Pool":
        """The same pool without pruning."""
        if not self.prune:
            return self
        pool = copy.copy(self)
        pool.prune = pool.cached = None
        return pool

    def for_lists(self) -> "Pool":
        """For recommendations, where a rule may take a pair off one of its two lists alone."""
        pool, rules = copy.copy(self), tuple(rule.for_lists() for rule in self.rules)
        pool.rules, pool.cached = rules, None
        return self if rules == self.rules else pool

    def directional(self) -> "Pool":
        """The same eligible pairs, scored as the row sees the column. Sweep it with `cols`."""
        return self.with_scorer(Directional(self.scorer, self.min_score), None)

    def everyone(self) -> NDArray[np.int32]:
        return np.arange(len(self), dtype=np.int32)

    def shuffled(self, people: NDArray[np.int32]) -> NDArray[np.int32]:
        """In a seeded order that does not depend on the order of the input's rows."""
        return people[np.argsort(self.keys[people])]

    def lowest_thresholds(self, size: int) -> Thresholds:
        """For `size` people, the thresholds that every score above `min_score` reaches."""
        return Thresholds.above(np.full(size, self.min_score))

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return allowed_by([rule for rule in self.rules if not rule.one_way], a, b)

    def classes_meet(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        """[a, b]: whether the rules that go by class allow the pair."""
        allowed = np.ones((len(a), len(b)), bool)
        for rule in self._class_rules:
            allowed &= rule.table(a, b)
        return allowed


def joint_classes(
    one: NDArray[np.integer], other: NDArray[np.integer]
) -> NDArray[np.signedinteger]:
    """A number from 0 for each person, which two share only if they share both classes.

    The numbers keep the order of `one` and then of `other`. Their type is the narrowest in which
    each class can still be split in two.
    """
    width = int(other.max(initial=0)) + 1
    size = (int(one.max(initial=0)) + 1) * width
    both = one.astype(_holding(size))
    both *= width
    both += other.astype(both.dtype, copy=False)
    if size > max(len(both), _SMALL_TABLE):
        distinct, joint = np.unique(both, return_inverse=True)
        return joint.astype(_holding(2 * len(distinct)))
    used = np.zeros(size, bool)
    used[both] = True
    return (used.cumsum() - 1).astype(_holding(2 * int(used.sum())))[both]


def _holding(number: int) -> np.dtype[np.signedinteger]:
    return np.min_scalar_type(-number - 1)


def _viable(scorer: Scorer, min_score: float) -> NDArray[np.bool_]:
    if isinstance(scorer, KnowsViable):
        return scorer.viable(min_score)
    return scorer.ceilings() > min_score


def _class_count(rule: Rule) -> int:
    return len(np.unique(np.asarray(rule.classes())))


def _screen(scorer: Scorer, rules: Sequence[Rule]) -> Screen | None:
    return scorer.screen(vetoes=any(rule.is_vetoes for rule in rules))
