"""A random part of a large cohort, for the steps that would sweep all of it many times."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tigermatch.evaluation.candidates import Candidates
from tigermatch.intake.answers import Answers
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
        self.candidates = candidates if self.whole else candidates.of(self.people)

    def pool(self, pool: Pool) -> Pool:
        return pool if self.whole else pool.among(self.people)

    def answers(self, answers: Answers) -> Answers:
        return replace(answers, sheet=answers.sheet.among(self.people))
