"""The pairs from which a learner learns. Features are built for these alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import Answers
from tigermatch.errors import InputError
from tigermatch.learning.evaluation.candidates import NOBODY, Candidates
from tigermatch.learning.settings import TrainSettings
from tigermatch.models.catalogue import ModelSettings
from tigermatch.models.questionnaire import TableScorer
from tigermatch.models.tensors import FEATURES, Features

LEAST_WEIGHT = 1e-4  # a dropped domain keeps this, so that it still counts in a pair's overlap
_IRRELEVANT_SHARE = 0.02
_PAIRS_AT_A_TIME = 1 << 16


class NothingToLearn(InputError):
    """No couple has both a score and a non-partner to be compared with."""


class Examples(NamedTuple):
    """Pairs in runs, one run for each partner: first with their partner, then with non-partners."""

    a: NDArray[np.int32]
    b: NDArray[np.int32]
    start: NDArray[np.int64]  # where run 2 × couple + partner begins; last, the number of pairs

    @property
    def couples(self) -> int:
        return len(self.start) // 2

    def triples(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each comparison, the index of the couple's pair and of the pair it should beat."""
        couple = self.start[:-1].repeat(np.diff(self.start))
        other = np.flatnonzero(couple != np.arange(len(couple)))
        return couple[other], other


class Learned(NamedTuple):
    settings: ModelSettings
    modes: dict[str, str]
    fit: dict[str, Any]  # what was chosen, and how it went


@dataclass(frozen=True)
class TrainingSet:
    """All that a learner is given. Nobody outside these couples is a positive or a negative."""

    answers: Answers
    settings: ModelSettings  # where the learner starts
    candidates: Candidates
    couples: NDArray[np.int32]
    options: TrainSettings
    seed: int

    def alone(self) -> "TrainingSet":
        """With nobody but these couples, so that learning costs the same in any cohort."""
        people = self.couples.ravel()
        answers = replace(self.answers, sheet=self.answers.sheet.among(people))
        couples = np.arange(len(people), dtype=np.int32).reshape(-1, 2)
        return replace(
            self, answers=answers, candidates=self.candidates.of(people), couples=couples
        )

    @cached_property
    def scorer(self) -> TableScorer:
        # The kernel model scores the same pairs as the soft-gated one, without the note that it is
        # untrained.
        kernel = self.settings.model_copy(update={"model": "kernel"})
        settings = kernel.with_weights(self.answers, self.weights)
        scorer = (settings if self.settings.per_domain() else self.settings).scorer(self.answers)
        assert isinstance(scorer, TableScorer)
        return scorer

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return self.settings.weights_in_use(self.answers)

    @cached_property
    def domains(self) -> NDArray[np.intp]:
        """The domains to learn. One that the config gives no weight stays unscored."""
        return np.flatnonzero(self.weights)

    @cached_property
    def _features(self) -> Features:
        return Features(self.answers, self.settings, self.settings.pam)

    @property
    def names(self) -> list[str]:
        return [self.answers.domains[d] for d in self.domains]

    def split(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The couples to fit, and the validation fold."""
        fitted, validation = np.split(self.couples, [len(self.couples) - len(self.couples) // 4])
        return fitted, validation

    def sampled(self, couples: NDArray[np.int32], among: NDArray[np.int32], count: int) -> Examples:
        """Examples with `count` non-partners for each person, drawn from the couples `among`."""
        rng = np.random.default_rng([self.seed, 4])
        others = self.candidates.non_partners(couples, among.ravel(), count, rng)
        return self._examples(couples, others)

    def complete(self, couples: NDArray[np.int32], among: NDArray[np.int32]) -> Examples:
        """Examples with every non-partner in the couples `among`, in a random order."""
        own, rng = couples.ravel(), np.random.default_rng([self.seed, 5])
        others = rng.permuted(np.tile(among.ravel(), (len(own), 1)), axis=1)
        allowed = self.candidates.meet(own.repeat(among.size), others.ravel())
        allowed = allowed.reshape(others.shape) & (others != own[:, None])
        allowed &= others != couples[:, ::-1].reshape(-1, 1)
        return self._examples(couples, np.where(allowed, others, np.int32(NOBODY)))

    def _examples(self, couples: NDArray[np.int32], others: NDArray[np.int32]) -> Examples:
        """Leaves out pairs with too few answers in common: no parameters can give them a score."""
        b = np.hstack([couples[:, ::-1].reshape(-1, 1), others.reshape(couples.size, -1)])
        a, usable = np.broadcast_to(couples.reshape(-1, 1), b.shape), b != NOBODY
        usable[usable] = self.overlaps(a[usable], b[usable]) >= self.scorer.model.overlap.least
        usable &= usable[:, :1]
        lengths = usable.sum(axis=1)
        if lengths.max() < 2:
            raise NothingToLearn(
                "There is nothing to learn from: no couple has a score and a non-partner in "
                "another couple. Give more couples, looser rules or a lower min_overlap."
            )
        return Examples(a[usable], b[usable], np.append(0, lengths[lengths > 0].cumsum()))

    def overlaps(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.int32]:
        overlap, shared = self.scorer.model.overlap, np.zeros(len(a), np.int32)
        for answered, weighed in zip(overlap.answered, overlap.weighed, strict=True):
            shared += np.bitwise_count(answered[a] & answered[b] & (weighed[a] | weighed[b]))
        return shared

    def tensors(self, examples: Examples) -> NDArray[np.float32]:
        """[(mutual, reliability, distance), domain, pair], all 0 with no shared answer."""
        wanted = [FEATURES[name] for name in ("mutual", "reliability", "distance")]
        out = np.empty((3, len(self.domains), len(examples.a)), np.float32)
        for start in range(0, len(examples.a), _PAIRS_AT_A_TIME):
            part = slice(start, start + _PAIRS_AT_A_TIME)
            features = self._features.pairs(examples.a[part], examples.b[part]).T
            for tensor, place in zip(out, wanted, strict=True):
                tensor[:, part] = np.fmax(features[place][self.domains], 0)
        out[0] *= out[1]
        return out

    def scaled(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Learned weights with the total of the config's, so that scores keep their scale."""
        total = min(self.weights.sum(), 10_000)
        return (total * weights / (weights.sum() or 1)).round(4).clip(LEAST_WEIGHT)

    def with_domains(self, domains: list[dict[str, Any]]) -> ModelSettings:
        """The settings with these tables for the learned domains."""
        own = self.settings.per_domain()
        assert own
        tables = {name: {"weight": 0.0} for name in self.answers.domains}
        tables |= dict(zip(self.names, domains, strict=True))
        return self.settings.model_copy(update={own.table: type(own)(domains=tables)})


def simplest(merits: NDArray[np.float64], errors: float = 1) -> int:
    """The first row of `merits`, [choice, couple], within `errors` standard errors of the best."""
    losses = merits[merits.mean(axis=1).argmax()] - merits
    margins = errors * losses.std(axis=1) / np.sqrt(max(1, merits.shape[1] - 1))
    return int(np.argmax(losses.mean(axis=1) <= margins))


def irrelevant(weights: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The domains whose share of the learned weight is too small to count."""
    return (weights < _IRRELEVANT_SHARE * weights.sum()) | (weights == 0)
