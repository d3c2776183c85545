"""What the rules and the vetoes leave to choose from, among all of a cohort or a sample of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.answers import IS_MANDATORY, Answers
from tigermatch.report.bands import FEWEST, Band
from tigermatch.report.groups import Groups
from tigermatch.report.obstacles import only, rule_name, vetoes_of
from tigermatch.report.pairs import shuffled
from tigermatch.sweep.pool import Pool

SAMPLE = 2000  # people
_MOST_QUESTIONS = 8


class Demand(NamedTuple):
    name: str
    candidates: Band  # of the median member
    demand: float  # how many people turn to each member, if all spread evenly over their candidates


class Supply:
    """A step that concerns fewer than `FEWEST` people is left out, since it would count them."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self.people = pool, shuffled(pool)[:SAMPLE]
        self._row, self._col = np.triu_indices(len(self.people), 1)
        self._a, self._b = self.people[self._row], self.people[self._col]
        scores = pool.scorer.block(self.people, self.people)[self._row, self._col]
        steps = [("too few answers in common", ~np.isnan(scores))]
        steps += [(rule_name(rule), rule.allows(self._a, self._b)) for rule in pool.rules]
        steps.append(("a score at or below min_score", ~(scores <= pool.min_score)))

        self.steps: list[tuple[str, float]] = []  # with the share of all pairs left after each
        self._left, self._vetoed = np.ones(len(scores), bool), np.zeros(0, np.intp)
        vetoes = vetoes_of(pool)
        for name, allowed in steps:
            if self._concerns_many(lost := np.flatnonzero(self._left & ~allowed)):
                if vetoes and name == rule_name(vetoes):
                    self._vetoed, self._before_vetoes = lost, int(self._left.sum())
                self._left &= allowed
                self.steps.append((name, float(self._left.mean())))

    def by_group(self, groups: Groups, width: int) -> list[Demand]:
        row, col, size = self._row[self._left], self._col[self._left], len(self.people)
        candidates = self._degrees(self._left)
        share = 1 / candidates.clip(1)
        demand = np.bincount(row, share[col], size) + np.bincount(col, share[row], size)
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
        if not (vetoes := vetoes_of(self._pool)) or not len(self._vetoed):
            return []
        a, b, shares = self._a[self._vetoed], self._b[self._vetoed], []
        holders = IS_MANDATORY[answers.sheet.level[self.people]].sum(axis=0)
        for q in np.flatnonzero(holders >= FEWEST).tolist():
            lost = self._vetoed[~only(vetoes, q, self.people).allows(a, b)]
            if self._concerns_many(lost):
                shares.append((answers.questions[q].label, len(lost) / self._before_vetoes))
        return sorted(shares, key=lambda item: -item[1])[:_MOST_QUESTIONS]

    def _degrees(self, pairs: NDArray[np.intp] | NDArray[np.bool_]) -> NDArray[np.intp]:
        ends = np.concatenate([self._row[pairs], self._col[pairs]])
        return np.bincount(ends, minlength=len(self.people))

    def _concerns_many(self, pairs: NDArray[np.intp]) -> bool:
        """Whether fewer than `FEWEST` people cannot be behind all of these pairs."""
        return bool(np.sort(self._degrees(pairs))[1 - FEWEST :].sum() < len(pairs))
