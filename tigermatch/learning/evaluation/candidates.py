"""The candidates among whom evaluation ranks each person's partner.

They are everyone whom the rules allow. Neither scores nor vetoes remove anyone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import Answers
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.participation import Absent
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.rule import Rule
from tigermatch.sweep.scorer import Scorer

NOBODY = -1
_PAIRS_AT_A_TIME = 1 << 21
_PAIRS_A_TASK = 1 << 25
_FEWEST_ROWS = 100  # a smaller group does not repay building the tables of its candidates
_FEWEST_SPARED = 1 << 20  # pairs that a group must skip to be worth a sweep of its own
_ROUNDS = 12  # of rejection sampling, each with twice the tries of the last


class Constant(Scorer):
    """Gives every pair the same score."""

    def __init__(self, people: int) -> None:
        self._people = people

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.ones((len(rows), len(cols)), np.float32)

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.ones(len(a), np.float32)

    def ceilings(self) -> NDArray[np.float64]:
        return np.ones(self._people)


class Candidates(Pool):
    """A pool with rules but no model. `scored_by` adds one."""

    def __init__(self, rules: Sequence[Rule], keys: NDArray[np.uint64]) -> None:
        super().__init__(Constant(len(keys)), rules, keys, None)

    def of(self, people: NDArray[np.int32]) -> "Candidates":
        """These people alone, renumbered by their positions in `people`."""
        return Candidates([rule.among(people) for rule in self.rules], self.keys[people])

    def scored_by(self, scorer: Scorer) -> Pool:
        return Pool(scorer, self.rules, self.keys, None)

    def meet(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self.allows(a, b) & self.viable[a] & self.viable[b]

    def in_order(self, couples: NDArray[np.int32]) -> NDArray[np.int32]:
        """The couples in a seeded order, so that any slice of them is a random sample."""
        couples = np.take_along_axis(couples, self.keys[couples].argsort(axis=1), axis=1)
        return couples[np.argsort(self.keys[couples].sum(axis=1))]

    def counts(self, executor: Executor, people: NDArray[np.int32]) -> NDArray[np.int64]:
        """How many candidates each of these viable people has."""
        if listed := [rule for rule in self.rules if isinstance(rule, Exclusions)]:
            others = Candidates([rule for rule in self.rules if rule not in listed], self.keys)
            pairs = np.hstack([np.stack(rule.barred_pairs.pairs()) for rule in listed])
            a, b = np.unique(pairs[:, np.isin(pairs[0], people)], axis=1).copy()
            lost = np.bincount(a[others.meet(a, b) & (a != b)], None, len(self))
            return others.counts(executor, people) - lost[people]
        everyone = self.everyone()[self.viable]
        by_class = all(isinstance(r, Absent) or r.classes() is not None for r in self.rules)
        classes = self.classes if by_class else self.everyone()
        _, first, sizes = np.unique(classes[everyone], return_index=True, return_counts=True)
        _, asked, same = np.unique(classes[people], return_index=True, return_inverse=True)
        parts = np.array_split(people[asked], 1 + len(asked) * len(first) // _PAIRS_A_TASK)
        tasks = (partial(_count, part) for part in parts)
        counts = np.concatenate([*executor.in_order((self, everyone[first], sizes), tasks)])
        return counts[same] - self.allows(people, people)

    def in_groups(self, people: NDArray[np.int32]) -> Iterator[tuple[NDArray[np.int32], ...]]:
        """Split `people` into groups by rule class, each with everyone whom it may meet.

        One sweep over them all would mix small classes in a block, and that block would then be
        scored against nearly everyone.
        """
        everyone, mixed = self.everyone(), np.ones(len(people), bool)
        one_of_each = np.zeros(self.classes.max() + 1, np.int32)
        one_of_each[self.classes] = everyone
        own, sizes = self.classes[people], np.bincount(self.classes)
        for number in np.flatnonzero(np.bincount(own) >= _FEWEST_ROWS):
            rows, met = own == number, self.classes_meet(one_of_each[[number]], one_of_each)[0]
            spared = rows.sum() * sizes[~met].sum()
            if spared > max(_FEWEST_ROWS * sizes[met].sum(), _FEWEST_SPARED):
                mixed &= ~rows
                yield people[rows], everyone[met[self.classes]]
        if mixed.any():
            yield people[mixed], everyone

    def non_partners(
        self,
        couples: NDArray[np.int32],
        among: NDArray[np.int32],
        count: int,
        rng: np.random.Generator,
    ) -> NDArray[np.int32]:
        """[couple, partner, draw]: each partner's other candidates, sampled with replacement.

        They are drawn uniformly from `among`. If someone has almost no candidate there, some of
        their draws stay NOBODY.
        """
        among = self.shuffled(among)
        own, partner = couples.ravel().repeat(count), couples[:, ::-1].ravel().repeat(count)
        chosen, unfilled = np.full(len(own), NOBODY, np.int32), np.arange(len(own))
        for doublings in range(_ROUNDS):
            if not len(unfilled):
                break
            slots = unfilled.repeat(np.clip(_PAIRS_AT_A_TIME // len(unfilled), 1, 1 << doublings))
            tries = among[rng.integers(len(among), size=len(slots))]
            good = self.meet(own[slots], tries) & (tries != own[slots]) & (tries != partner[slots])
            filled, first = np.unique(slots[good], return_index=True)
            chosen[filled] = tries[good][first]
            unfilled = unfilled[chosen[unfilled] == NOBODY]
        return chosen.reshape(len(couples), 2, count)


def _count(
    people: NDArray[np.int32], shared: tuple[Candidates, NDArray[np.int32], NDArray[np.int64]]
) -> NDArray[np.int64]:
    candidates, others, sizes = shared
    allowed = (candidates.allows(np.full_like(others, person), others) for person in people)
    return np.array([sizes @ row for row in allowed], np.int64)


# A random part of a large cohort, for the steps that would sweep all of it many times.


class Subset:
    """At most `most` people: the first of the couples, whole, and others at random."""

    def __init__(self, candidates: Candidates, couples: NDArray[np.int32], most: int) -> None:
        self.whole, self.people = len(candidates) <= most, candidates.everyone()
        self.couples = couples  # by their places among `people`
        if not self.whole:
            partners = couples[: most // 4].ravel()
            others = candidates.shuffled(np.delete(self.people, partners))
            self.people = np.append(partners, others[: most - len(partners)])
            self.couples = np.arange(len(partners), dtype=np.int32).reshape(-1, 2)
        self.candidates = candidates if self.whole else candidates.of(self.people)

    def pool(self, pool: Pool) -> Pool:
        return pool if self.whole else pool.among(self.people)

    def answers(self, answers: Answers) -> Answers:
        return replace(answers, sheet=answers.sheet.among(self.people))
