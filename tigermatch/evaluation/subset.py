"""A random part of a large cohort, for the steps that would sweep all of it many times."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tigermatch.evaluation.candidates import Candidates
from tigermatch.intake.answers import Answers
from tigermatch.models.scorer import Scorer
from tigermatch.rules.rule import Rule
from tigermatch.sweep.pool import Pool


class Subset:
    """At most `most` people: the first of the couples, whole, and others at random."""

    def __init__(self, candidates: Candidates, couples: NDArray[np.int32], most: int) -> None:
        self.whole, self.people = len(candidates) <= most, candidates.everyone()
        self.couples = couples  # by their places among `people`
        if not self.whole:
            kept = couples[: most // 4].ravel()
            others = candidates.shuffled(np.delete(self.people, kept))
            self.people = np.append(kept, others[: most - len(kept)])
            self.couples = np.arange(len(kept), dtype=np.int32).reshape(-1, 2)
        self.candidates = Candidates(self._rules(candidates.rules), candidates.keys[self.people])

    def _rules(self, rules: Sequence[Rule]) -> Sequence[Rule]:
        return rules if self.whole else [_RuleAmong(rule, self.people) for rule in rules]

    def pool(self, pool: Pool) -> Pool:
        if self.whole:
            return pool
        scorer = _ScorerAmong(pool.scorer, self.people)
        return Pool(scorer, self._rules(pool.rules), pool.keys[self.people], pool.min_score)

    def answers(self, answers: Answers) -> Answers:
        rows = ("entry", "stance", "level", "chosen")
        taken = {name: getattr(answers.sheet, name)[self.people] for name in rows}
        return replace(answers, sheet=answers.sheet._replace(**taken))


class _RuleAmong(Rule):
    def __init__(self, rule: Rule, people: NDArray[np.int32]) -> None:
        self._rule, self._people, self.reason = rule, people, rule.reason
        classes = rule.classes()
        self._classes = None if classes is None else classes[people]
        self._barred = {reason: who[people] for reason, who in rule.barred().items()}

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._rule.allows(self._people[a], self._people[b])

    def classes(self) -> NDArray[np.integer] | None:
        return self._classes

    def barred(self) -> dict[str, NDArray[np.bool_]]:
        return self._barred


class _ScorerAmong(Scorer):
    def __init__(self, scorer: Scorer, people: NDArray[np.int32]) -> None:
        self._scorer, self._people, self.has_radius = scorer, people, scorer.has_radius
        self._ceilings = scorer.ceilings()[people]

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scorer.block(self._people[rows], self._people[cols])

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scorer.pairs(self._people[a], self._people[b])

    def ceilings(self) -> NDArray[np.float64]:
        return self._ceilings

    def directional(self) -> Scorer:
        return _ScorerAmong(self._scorer.directional(), self._people)

    def radii(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scorer.radii(self._people[a], self._people[b])
