"""Fits calibrated factors to a log of likes, with one model for each direction of the market.

Each model is fitted twice. A trial fit leaves out a fifth of the pairs, and its scores on those
pairs are calibrated into chances. That calibration is then applied to the fit on the whole log. A
small log gets five trial fits, so that every pair is held out once.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse
from scipy.special import expit
from threadpoolctl import threadpool_limits

from tigermatch.data.factors import MOST_FACTORS, Decisions, Factors, Sides
from tigermatch.data.people import People
from tigermatch.kernels.fusion import COLUMNS
from tigermatch.kernels.indices import pair_codes
from tigermatch.kernels.least_squares import improve
from tigermatch.kernels.vectors import aligned
from tigermatch.learning.likes.calibration import (
    Floats,
    biases,
    forecast_quality,
    fusion_weights,
    platt,
)
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.settings import Settings

_AT_A_TIME = 1 << 16
_SHRINKAGE = 0.7
_NEGLIGIBLE = 1e-20
_FOLDS = 10  # a trial holds out two folds, and judges each under the other's calibration
_SMALL_LOG = 50_000  # decisions
_SAMPLED_PASSES = 4  # random people taken as passes for each like, if a direction has no pass
# how many of the columns of `FactorFit.features` each uses
_MODELS = {"popularity": 2, "popularity and keenness": 3, "factors": 4}


# The model of one direction: implicit ALS (Hu, Koren and Volinsky, 2008) plus two biases.


class AlsSettings(Settings):
    factors: int = Field(16, ge=3, le=MOST_FACTORS)  # per direction; two hold the biases
    iterations: int = Field(10, ge=1, le=1000)
    confidence: float = Field(40, ge=1, le=10_000)  # a decision's weight; other pairs have 1
    regularization: float | None = Field(None, ge=1e-3, le=1e9)
    one_population: bool = False
    seed: int = Field(0, ge=0, lt=2**63)


class FactorFit(NamedTuple):
    """The model of one direction. Senders and receivers are each numbered from 0."""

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
) -> FactorFit:
    """Fit ALS and the biases.

    Sampled passes, which are not `real`, serve the biases alone. ALS already counts every pair
    without a decision as a weak pass.
    """
    known = decisions.of(real)
    people = sum(np.count_nonzero(np.bincount(end)) for end in known[:2])
    # ALS drops components whose singular value is below its regularisation. Those of pure noise
    # grow as the root of the decisions per person.
    noise = max(1, 2 * len(known.liked) / (people or 1)) ** 0.5
    regularization = settings.regularization or _SHRINKAGE * settings.confidence * noise
    taste, appeal = _standardised(*alternated(known, shape, regularization, settings))
    return FactorFit(taste, appeal, *biases(decisions, *shape))


def alternated(
    decisions: Decisions, shape: tuple[int, int], regularization: float, settings: AlsSettings
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The factors of senders and of receivers, by alternating least squares."""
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

    A fit on more data is shrunk less, so its raw scores would not suit the trial's calibration.
    """
    own, theirs = (part.T.astype(float) @ part / len(part) for part in (taste, appeal))
    if (square := float((own * theirs).sum())) < _NEGLIGIBLE:
        return np.zeros_like(taste), np.zeros_like(appeal)
    balance = float(theirs.trace() / own.trace()) ** 0.25
    return taste * (square**-0.25 * balance), appeal * (square**-0.25 / balance)


# Both directions together, with their calibration.


class _Log(NamedTuple):
    decisions: Decisions
    real: NDArray[np.bool_]  # false for a sampled pass
    fold: NDArray[np.uint8]  # the same for both directions of a pair
    side: NDArray[np.int8]  # 1 and 2, or 0 for everyone

    @property
    def in_trial(self) -> NDArray[np.bool_]:
        """The decisions that some trial holds out."""
        return self.fold < (_FOLDS if len(self.fold) <= _SMALL_LOG else 2)

    def ends(self, side: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Who sends, and who receives, in the direction that starts from a side."""
        return self.side == side, self.side == (3 - side) % 3


class HeldOutFit(NamedTuple):
    coefficients: Floats
    chances: Floats  # [model, pair]: of the held-out decisions, and then of their reverses


def fit_factors(
    executor: Executor,
    ids: pd.Index,
    decisions: Decisions,
    side: NDArray[np.int8],
    settings: AlsSettings,
) -> Factors:
    """`side` is 1 or 2 for a model in each direction, or 0 for everyone for a single model."""
    directions = (1, 2) if side.any() else (0,)
    log = _prepared(ids, decisions, side, directions, settings.seed)
    tasks = [partial(task, s, settings) for task in (_whole_fit, _trial_fit) for s in directions]
    taste, appeal = np.zeros((2, len(ids), settings.factors), np.float32)
    tested = log.decisions.of(log.in_trial)
    chances = np.empty((len(_MODELS), 2, len(tested.liked)))  # as decided, and in reverse
    with threadpool_limits(1):
        results: list[Any] = list(executor.in_order(log, tasks))
        for k, s in enumerate(directions):
            trial, (senders, receivers) = results[len(directions) + k], log.ends(s)
            taste[senders], appeal[receivers] = results[k].vectors(trial.coefficients)
            chances[:, senders[np.stack(tested[:2])]] = trial.chances
        weight = fit_weights(tested, chances[-1], side)
    sides, quality = Sides.one_market(side), _quality(chances[:, 0], tested.liked)
    return Factors(
        ids, taste, appeal, "logistic", sides, weight, decisions, not side.any(), quality
    )


def _prepared(
    ids: pd.Index,
    decisions: Decisions,
    side: NDArray[np.int8],
    directions: tuple[int, ...],
    seed: int,
) -> _Log:
    if side.any():
        decisions = decisions.of(side[decisions.sender] + side[decisions.receiver] == 3)
    parts, random = [decisions], np.random.default_rng(seed)
    for s in directions:
        own = decisions.of(side[decisions.sender] == s)
        if len(own.liked) and own.liked.all():
            parts.append(_sampled_passes(own, np.flatnonzero(side == (3 - s) % 3), random))
    if len(parts) > 1:
        note(
            f"A direction of the log has no pass, so {_SAMPLED_PASSES} random people are taken "
            "as passes for each like. Its chances order people, but their level is assumed."
        )
    every = Decisions(*map(np.concatenate, zip(*parts, strict=True)))
    keys = People(ids).keys(seed)
    fold = pd.util.hash_array(keys[every.sender] + keys[every.receiver]) % _FOLDS
    return _Log(every, np.arange(len(fold)) < len(decisions.liked), fold.astype(np.uint8), side)


def _sampled_passes(
    likes: Decisions, among: NDArray[np.intp], random: np.random.Generator
) -> Decisions:
    sender = likes.sender.repeat(_SAMPLED_PASSES)
    receiver = random.choice(among, len(sender)).astype(np.int32)
    known = pd.Index(pair_codes(sender, receiver)).isin(pair_codes(*likes[:2]))
    return Decisions(sender, receiver, np.zeros(len(sender), bool)).of(
        ~known & (sender != receiver)
    )


def _fitted(side: int, settings: AlsSettings, log: _Log, used: NDArray[np.bool_]) -> FactorFit:
    senders, receivers = log.ends(side)
    used = used & senders[log.decisions.sender]
    own = Decisions(
        *_numbered_within_side(log, side, *log.decisions.of(used)[:2]), log.decisions.liked[used]
    )
    with threadpool_limits(1):
        return fit(own, log.real[used], (int(senders.sum()), int(receivers.sum())), settings)


def _numbered_within_side(
    log: _Log, side: int, sender: NDArray[np.int32], receiver: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    senders, receivers = (ends.cumsum(dtype=np.int32) - 1 for ends in log.ends(side))
    return senders[sender], receivers[receiver]


def _whole_fit(side: int, settings: AlsSettings, log: _Log) -> FactorFit:
    return _fitted(side, settings, log, np.ones_like(log.real))


def _trial_fit(side: int, settings: AlsSettings, log: _Log) -> HeldOutFit:
    a, b, liked = log.decisions.of(log.in_trial)
    own = log.side[np.append(a, b)] == side
    sender, receiver = _numbered_within_side(log, side, np.append(a, b)[own], np.append(b, a)[own])
    liked, (fifth, half) = liked[own[: len(a)]], divmod(np.tile(log.fold[log.in_trial], 2)[own], 2)
    features, prior = np.empty((len(sender), 4)), np.array([0.0, 1, 1, 0])
    for k in np.unique(fifth):
        trial, hidden = _fitted(side, settings, log, log.fold // 2 != k), fifth == k
        features[hidden], prior[0] = trial.features(sender[hidden], receiver[hidden]), trial.base
    with threadpool_limits(1):
        chances = [
            _cross_calibrated(features[:, :n], half, liked, prior[:n]) for n in _MODELS.values()
        ]
        return HeldOutFit(platt(features[: len(liked)], liked, prior), np.array(chances))


def _cross_calibrated(
    features: Floats, half: NDArray[np.uint8], liked: NDArray[np.bool_], prior: Floats
) -> Floats:
    """Each half's chances as calibrated on the other. The first rows have the outcomes `liked`."""
    chances = np.empty(len(half))
    for k in range(2):
        others = half[: len(liked)] != k
        coefficients = platt(features[: len(liked)][others], liked[others], prior)
        chances[half == k] = expit(features[half == k] @ coefficients)
    return chances


def fit_weights(tested: Decisions, chances: Floats, side: NDArray[np.int8]) -> NDArray[np.float32]:
    """Fusion weights, fitted on the pairs whose outcome is known: two likes, or a pass.

    `chances` is [2, decision]: from sender to receiver, and the reverse.
    """
    _, first, pair = np.unique(pair_codes(*tested[:2]), True, True)
    likes, passes = np.bincount(pair, tested.liked), np.bincount(pair, ~tested.liked)
    settled = (likes == 2) | (passes > 0)
    pairs = tested.of(first[settled])._replace(liked=likes[settled] == 2)
    return fusion_weights(pairs, chances[0, first[settled]], chances[1, first[settled]], side)


def _quality(chances: Floats, liked: NDArray[np.bool_]) -> pd.DataFrame | None:
    if liked.all() or not liked.any():
        return None
    return pd.DataFrame(
        {"model": name, "decisions": len(liked), **forecast_quality(forward, liked)}
        for name, forward in zip(_MODELS, chances, strict=True)
    )
