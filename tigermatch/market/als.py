"""One direction of a log as implicit ALS (Hu, Koren and Volinsky, 2008) beside two biases."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from tigermatch.intake.factors import MOST_FACTORS, Decisions
from tigermatch.kernels.dots import COLUMNS
from tigermatch.kernels.least_squares import improve
from tigermatch.kernels.vectors import aligned
from tigermatch.market.calibration import Floats, biases
from tigermatch.settings import Settings

_AT_A_TIME = 1 << 16
_SHRINKAGE = 0.7
_NOTHING_LEFT = 1e-20


class AlsSettings(Settings):
    factors: int = Field(16, ge=3, le=MOST_FACTORS)  # a direction; two of them hold the biases
    iterations: int = Field(10, ge=1, le=1000)
    confidence: float = Field(40, ge=1, le=10_000)  # in a decision, against 1 in silence
    regularization: float | None = Field(None, ge=1e-3, le=1e9)
    one_population: bool = False
    seed: int = Field(0, ge=0, lt=2**63)


class Fit(NamedTuple):
    """Of senders and receivers, each numbered among themselves."""

    taste: NDArray[np.float32]
    appeal: NDArray[np.float32]
    base: float
    keenness: Floats
    popularity: Floats

    def features(self, sender: NDArray[np.int32], receiver: NDArray[np.int32]) -> Floats:
        """[pair, 4]: the constant 1, popularity, keenness and the ALS score."""
        scores = np.empty(len(sender))
        for start in range(0, len(sender), _AT_A_TIME):
            part = slice(start, start + _AT_A_TIME)
            scores[part] = np.vecdot(self.taste[sender[part]], self.appeal[receiver[part]])
        terms = np.ones(len(sender)), self.popularity[receiver], self.keenness[sender], scores
        return np.stack(terms, axis=1)

    def vectors(self, coefficients: Floats) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Taste and appeal whose dot product is `features @ coefficients`."""
        constant, popular, keen, alike = coefficients.tolist()
        taste, appeal = (np.pad(part, ((0, 0), (2, 0)), constant_values=1) for part in self[:2])
        taste[:, 2:] *= alike**0.5
        appeal[:, 2:] *= alike**0.5
        taste[:, 0], appeal[:, 1] = constant + keen * self.keenness, popular * self.popularity
        return taste, appeal


def fit(
    decisions: Decisions, real: NDArray[np.bool_], shape: tuple[int, int], settings: AlsSettings
) -> Fit:
    """The passes that are not `real` stand for silence, which ALS already counts."""
    known = decisions.of(real)
    people = sum(np.count_nonzero(np.bincount(end)) for end in known[:2])
    # ALS drops what lies under its regularisation, and the singular values of noise grow like this.
    noise = max(1, 2 * len(known.liked) / (people or 1)) ** 0.5
    regularization = settings.regularization or _SHRINKAGE * settings.confidence * noise
    taste, appeal = _standardised(*alternated(known, shape, regularization, settings))
    return Fit(taste, appeal, *biases(decisions, *shape))


def alternated(
    decisions: Decisions, shape: tuple[int, int], regularization: float, settings: AlsSettings
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The factors of senders and of receivers, each improved in turn."""
    size, random = settings.factors - 2, np.random.default_rng(settings.seed)
    width = size + -size % COLUMNS
    taste, appeal = (aligned((people, width), np.float32) for people in shape)
    for part in (taste, appeal):
        part[:, :size], part[:, size:] = 0.01 * random.random((len(part), size), np.float32), 0
    sent = sparse.csr_array((decisions.liked, decisions[:2]), shape)
    sides = [
        (own, others, (log.indptr.astype(np.int64), log.indices.astype(np.int32), log.data))
        for own, others, log in ((taste, appeal, sent), (appeal, taste, sent.tocsc()))
    ]
    ridge, scratch = regularization * np.eye(size, width), aligned((3, width), np.float32)
    for own, others, log in sides * settings.iterations:
        gram = ((others.T @ others)[:size] + ridge).astype(np.float32)
        improve(own, others, gram, *log, np.float32(settings.confidence), scratch)
    return taste[:, :size], appeal[:, :size]


def _standardised(
    taste: NDArray[np.float32], appeal: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Scaled so that the mean square of all scores is 1, with taste as long as appeal.

    More data is shrunk less, so raw scores would outgrow a calibration that was fitted on a part.
    """
    own, theirs = (part.T.astype(float) @ part / len(part) for part in (taste, appeal))
    if (square := float((own * theirs).sum())) < _NOTHING_LEFT:
        return np.zeros_like(taste), np.zeros_like(appeal)
    balance = float(theirs.trace() / own.trace()) ** 0.25
    return taste * (square**-0.25 * balance), appeal * (square**-0.25 / balance)
