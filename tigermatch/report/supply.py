"""How many candidates the rules and vetoes leave, measured on a cohort or a sample of it."""

from typing import NamedTuple

import numpy as np

from tigermatch.data.answers import Answers
from tigermatch.kernels.bits import Sets, pack, transposed, unpacked
from tigermatch.report.groups import FEWEST, Band, GroupTable
from tigermatch.report.obstacles import vetoes_of
from tigermatch.rules.vetoes import Refusals, sizes
from tigermatch.sweep.pool import Pool

SAMPLE = 2000  # people
_MOST_QUESTIONS = 8


class Demand(NamedTuple):
    name: str
    candidates: Band  # of the median member
    demand: float  # how many people turn to each member, if all spread evenly over their candidates


class Supply:
    """Applies the rules one at a time, and records the share of pairs left after each.

    A step that affects fewer than `FEWEST` people is left out, since its figure would count them.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool, self.people = pool, pool.shuffled(pool.everyone())[:SAMPLE]
        size, vetoes = len(self.people), vetoes_of(pool)
        scores = pool.scorer.block(self.people, self.people)[:size, :size]
        steps = [("too few answers in common", pack(~np.isnan(scores)))]
        steps += [(rule.called(), rule.sets(self.people, self.people)) for rule in pool.rules]
        steps.append(("a score at or below min_score", pack(~(scores <= pool.min_score))))

        self.steps: list[tuple[str, float]] = []  # with the share of all pairs left after each
        self._left = pack(~np.eye(size, dtype=bool))  # each person's candidates
        self._before_vetoes: Sets | None = None
        for name, allowed in steps:
            if _concerns_many(self._left & ~allowed):
                if vetoes and name == vetoes.called():
                    self._before_vetoes = self._left
                self._left = self._left & allowed
                self.steps.append((name, float(sizes(self._left).sum() / (size * (size - 1)))))

    def by_group(self, groups: GroupTable, width: int) -> list[Demand]:
        size, candidates = len(self.people), sizes(self._left)
        demand = np.einsum("ij,j", unpacked(self._left, size), 1 / candidates.clip(1))
        scale = (len(self._pool) - 1) / max(1, size - 1)
        return [
            Demand(
                name,
                Band.around(round(np.median(candidates[members]) * scale), width),
                round(float(demand[members].mean()), 1),
            )
            for g, name in enumerate(groups.shown)
            if (members := groups.of[self.people] == g).sum() >= FEWEST
        ]

    def vetoing_questions(self, answers: Answers) -> list[tuple[str, float]]:
        """The questions that rule out most of the pairs that the rules left, with their share."""
        if not (vetoes := vetoes_of(self._pool)) or (before := self._before_vetoes) is None:
            return []
        found, shares = vetoes.refusals(self.people, self.people), []
        for q in np.flatnonzero(np.bincount(found.question) >= FEWEST).tolist():
            if _concerns_many(lost := before & _vetoed_on(found, q)):
                share = float(sizes(lost).sum() / sizes(before).sum())
                shares.append((answers.questions[q].title, share))
        return sorted(shares, key=lambda item: -item[1])[:_MOST_QUESTIONS]


def _vetoed_on(found: Refusals, question: int) -> Sets:
    """For each person, the others from whom either's veto on this question separates them."""
    refused, on_it = np.zeros_like(found.by_any), found.question == question
    refused[found.holder[on_it]] = found.by_veto[on_it]
    return refused | transposed(refused, len(refused))


def _concerns_many(pairs: Sets) -> bool:
    """Whether these pairs are too widespread to be due to fewer than `FEWEST` people."""
    each = sizes(pairs)
    return bool(2 * np.sort(each)[1 - FEWEST :].sum() < each.sum())
