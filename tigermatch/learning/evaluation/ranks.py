"""The rank that a model gives each person's partner, counted in a sweep without making lists."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot
from tigermatch.kernels.order import Side, Thresholds
from tigermatch.learning.evaluation.candidates import NOBODY, Candidates
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.driver import sweep
from tigermatch.sweep.listed import of_pairs, scores_of
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import HitReducer, Tally
from tigermatch.sweep.scorer import Scorer

# If a larger share of pairs reach the partner's score, a screen skips too few to be worth running.
_MOST_SURVIVING = 0.03


class Standing(NamedTuple):
    """Where a model puts each partner. The first axis is the couple, and the second the partner."""

    above: NDArray[np.int64]  # candidates who score more than one's partner
    level: NDArray[np.int64]  # other candidates who score the same
    score: NDArray[np.float32]  # [couple]; here and in `sampled`, -inf means no score
    sampled: NDArray[np.float32]  # [couple, partner, draw]: with non-partners; NaN if none drawn


@dataclass(frozen=True)
class RankingTask:
    """The couples on which every model is judged, and the same non-partners for all."""

    candidates: Candidates
    couples: NDArray[np.int32]  # [couple, partner]
    counts: NDArray[np.int64]  # [couple, partner]: how many candidates, the partner included
    non_partners: NDArray[np.int32]  # [couple, partner, draw]

    @classmethod
    def of(
        cls,
        executor: Executor,
        candidates: Candidates,
        couples: NDArray[np.int32],
        draws: int,
        seed: int,
    ) -> "RankingTask":
        counts = candidates.counts(executor, couples.ravel()).reshape(-1, 2)
        rng = np.random.default_rng([seed, 1])
        others = candidates.non_partners(couples, candidates.everyone(), draws, rng)
        return cls(candidates, couples, counts, others)

    def part(self, which: slice) -> "RankingTask":
        return RankingTask(
            self.candidates, self.couples[which], self.counts[which], self.non_partners[which]
        )

    def ends(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        return self.couples[:, 0].copy(), self.couples[:, 1].copy()

    def other_pairs(self, most: int | None = None) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The pairs of each partner with their non-partners, or with the first `most` of them."""
        others = self.non_partners[..., :most]
        return np.broadcast_to(self.couples[..., None], others.shape)[others >= 0], others[
            others >= 0
        ]

    def tied(self, standing: Standing) -> float:
        """The mean share of a person's other candidates who tie with their partner."""
        return float((standing.level / (self.counts - 1).clip(1)).mean())

    def chance(self) -> Standing:
        """The standing under a model that gives every pair the same score."""
        sampled = np.where(self.non_partners == NOBODY, np.nan, 1).astype(np.float32)
        ones = np.ones(len(self.couples), np.float32)
        return Standing(np.zeros_like(self.counts), self.counts - 1, ones, sampled)

    def standing(self, executor: Executor, scorer: Scorer) -> Standing:
        pool = self.candidates.scored_by(scorer)
        pairs = np.hstack([self.ends(), self.other_pairs()])
        scores = _nan_as_lowest(of_pairs(executor, pool, scores_of, *pairs))
        score, others = np.split(scores, [len(self.couples)])
        sampled = np.full(self.non_partners.shape, np.nan, np.float32)
        sampled[self.non_partners != NOBODY] = others
        if (sampled >= score[:, None, None]).mean() > _MOST_SURVIVING:
            pool.screen = None

        def counted() -> NDArray[np.int64]:
            reducer = _PartnerRanks(len(pool), self.couples, score)
            counts = np.zeros((2, len(pool)), np.int64)
            for rows, cols in self.candidates.in_groups(self.couples.ravel()):
                for people, found in sweep(executor, pool, rows, cols, reducer):
                    counts[:, people] += found
            return counts[:, self.couples]

        above, reaching = executor.checkpoint(counted)
        # Pairs with no score are never swept. They tie for last.
        level = np.where(score[:, None] == -np.inf, self.counts, reaching) - above - 1
        return Standing(above, level, score, sampled)


def _nan_as_lowest(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.where(np.isnan(scores), np.float32(-np.inf), scores)


class _PartnerRanks(HitReducer):
    """For each person it counts the scores above their partner's, and those at least as high."""

    def __init__(self, people: int, couples: NDArray[np.int32], score: NDArray[np.float32]) -> None:
        self._partners = np.zeros(people, np.float32)
        self._partners[couples] = score[:, None]

    def thresholds(self, pool: Pool, people: NDArray[np.int32]) -> Thresholds:
        return Thresholds(self._partners[people], np.zeros(len(people), np.uint64))

    def tally(self, pool: Pool, side: Side) -> Tally:
        return _RankTally(side)


class _RankTally:
    def __init__(self, side: Side) -> None:
        self._thresholds = side.thresholds.score
        self._counts = np.zeros((2, len(side.people)), np.int64)

    def fold(
        self, rows: NDArray[np.int32], others: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        _count(rows, scores, self._thresholds, self._counts)

    def result(self) -> NDArray[np.int64]:
        return self._counts


@hot
def _count(
    rows: NDArray[np.int32],
    scores: NDArray[np.float32],
    thresholds: NDArray[np.float32],
    counts: NDArray[np.int64],
) -> None:
    for k, row in enumerate(rows):
        counts[0, row] += scores[k] > thresholds[row]
        counts[1, row] += 1
