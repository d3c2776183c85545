"""From a log of likes to calibrated factors, with a model for each direction.

Each is fitted twice. A trial without a fifth of the pairs shows what its scores are worth on
pairs that it has not seen; that calibration is then given to the fit on the whole log.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from threadpoolctl import threadpool_limits

from tigermatch.intake.factors import Decisions, Factors, Sides
from tigermatch.kernels.pair_codes import pair_codes
from tigermatch.market.als import AlsSettings, Fit, fit
from tigermatch.market.calibration import Floats, forecast_quality, fusion_weights, platt
from tigermatch.people import People
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.progress import note

_FOLDS, _HELD = 10, 2
_STRANGERS = 4  # drawn for each like, where a direction has no pass
_MODELS = {"popularity": 2, "popularity and keenness": 3, "factors": 4}  # features that each uses


class _Log(NamedTuple):
    decisions: Decisions
    real: NDArray[np.bool_]  # false for a drawn stranger
    fold: NDArray[np.uint8]  # the same for both directions of a pair
    side: NDArray[np.int8]  # 1 and 2, or 0 for everyone

    def ends(self, side: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Who sends, and who receives, in the direction that starts from a side."""
        return self.side == side, self.side == (3 - side) % 3


def fit_factors(
    engine: Engine,
    ids: pd.Index,
    decisions: Decisions,
    side: NDArray[np.int8],
    settings: AlsSettings,
) -> Factors:
    """`side` is 1 or 2 for a model in each direction, or 0 for everyone for a single model."""
    directions = (1, 2) if side.any() else (0,)
    log = _prepared(ids, decisions, side, directions, settings.seed)
    tasks = [partial(task, s, settings) for task in (_whole, _trial) for s in directions]
    taste, appeal = np.zeros((2, len(ids), settings.factors), np.float32)
    held = log.fold < _HELD
    tested, fold = log.decisions.of(held), log.fold[held]
    chances = {name: np.empty((2, len(fold))) for name in _MODELS}  # as decided, and the reverse
    with threadpool_limits(1):
        results = list(engine.in_order(log, tasks))
        for s, whole, (base, features) in zip(
            directions, results, results[len(directions) :], strict=False
        ):
            asked = np.stack([side[tested.sender] == s, side[tested.receiver] == s])
            own, liked = features[: asked[0].sum()], tested.liked[asked[0]]
            prior = np.array([base, 1, 1, 0])
            for name, used in _MODELS.items():
                folds = np.stack([fold, fold])[asked]
                chances[name][asked] = _crossed(features[:, :used], folds, liked, prior[:used])
            senders, receivers = log.ends(s)
            taste[senders], appeal[receivers] = whole.vectors(platt(own, liked, prior))
        weight = _weights(tested, chances["factors"], side)
    quality = _quality(chances, tested.liked)
    return Factors(
        ids, taste, appeal, "logistic", Sides.one_market(side), weight, decisions, quality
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
            parts.append(_strangers(own, np.flatnonzero(side == (3 - s) % 3), random))
    if len(parts) > 1:
        note(
            f"A direction of the log has no pass, so {_STRANGERS} strangers are drawn as passes for "
            "each like. Its chances order people, but their level is assumed."
        )
    every = Decisions(*map(np.concatenate, zip(*parts, strict=True)))
    keys = People(ids).keys(seed)
    fold = pd.util.hash_array(keys[every.sender] + keys[every.receiver]) % _FOLDS
    return _Log(every, np.arange(len(fold)) < len(decisions.liked), fold.astype(np.uint8), side)


def _strangers(likes: Decisions, among: NDArray[np.intp], random: np.random.Generator) -> Decisions:
    sender = likes.sender.repeat(_STRANGERS)
    receiver = random.choice(among, len(sender)).astype(np.int32)
    known = pd.Index(pair_codes(sender, receiver)).isin(pair_codes(*likes[:2]))
    return Decisions(sender, receiver, np.zeros(len(sender), bool)).of(
        ~known & (sender != receiver)
    )


def _fitted(side: int, settings: AlsSettings, log: _Log, used: NDArray[np.bool_]) -> Fit:
    senders, receivers = log.ends(side)
    used = used & senders[log.decisions.sender]
    own = Decisions(*_numbered(log, side, *log.decisions.of(used)[:2]), log.decisions.liked[used])
    with threadpool_limits(1):
        return fit(own, log.real[used], (int(senders.sum()), int(receivers.sum())), settings)


def _numbered(
    log: _Log, side: int, sender: NDArray[np.int32], receiver: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    senders, receivers = (ends.cumsum(dtype=np.int32) - 1 for ends in log.ends(side))
    return senders[sender], receivers[receiver]


def _whole(side: int, settings: AlsSettings, log: _Log) -> Fit:
    return _fitted(side, settings, log, np.ones_like(log.real))


def _trial(side: int, settings: AlsSettings, log: _Log) -> tuple[float, Floats]:
    """The base, and the features of the held-out decisions and then of their reverses."""
    trial = _fitted(side, settings, log, log.fold >= _HELD)
    a, b, _ = log.decisions.of(log.fold < _HELD)
    sender, receiver = np.append(a, b), np.append(b, a)
    own = log.side[sender] == side
    return trial.base, trial.features(*_numbered(log, side, sender[own], receiver[own]))


def _crossed(
    features: Floats, fold: NDArray[np.uint8], liked: NDArray[np.bool_], prior: Floats
) -> Floats:
    """Each fold's chances as calibrated on the other. The first rows have the outcomes `liked`."""
    chances = np.empty(len(fold))
    for k in range(_HELD):
        others = fold[: len(liked)] != k
        coefficients = platt(features[: len(liked)][others], liked[others], prior)
        chances[fold == k] = expit(features[fold == k] @ coefficients)
    return chances


def _weights(tested: Decisions, chances: Floats, side: NDArray[np.int8]) -> NDArray[np.float32]:
    """From the pairs that are settled: by two likes, or by a pass."""
    _, first, pair = np.unique(pair_codes(*tested[:2]), True, True)
    likes, passes = np.bincount(pair, tested.liked), np.bincount(pair, ~tested.liked)
    settled = (likes == 2) | (passes > 0)
    pairs = tested.of(first[settled])._replace(liked=likes[settled] == 2)
    return fusion_weights(pairs, chances[0, first[settled]], chances[1, first[settled]], side)


def _quality(chances: dict[str, Floats], liked: NDArray[np.bool_]) -> pd.DataFrame | None:
    if liked.all() or not liked.any():
        return None
    return pd.DataFrame(
        {"model": name, "decisions": len(liked), **forecast_quality(forward, liked)}
        for name, (forward, _) in chances.items()
    )
