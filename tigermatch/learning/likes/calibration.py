"""Small logistic fits that turn the scores of a factorisation into chances."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from tigermatch.data.factors import Decisions
from tigermatch.learning.auc import mann_whitney_wins

Floats = NDArray[np.float64]
_BIAS_ROUNDS = 8
_LARGEST_STEP = 2  # in logits; a Newton step from far off would overshoot
_WEIGHT_PRECISION = 4  # of the prior on a person's log-weight
_SIDE_PRECISION = 1
_LARGEST_LOG_WEIGHT = 5


def biases(decisions: Decisions, senders: int, receivers: int) -> tuple[float, Floats, Floats]:
    """The logit of a like as a base, the sender's keenness and the receiver's popularity.

    The last two have a standard normal prior, so they are near 0 for someone with little history.
    """
    sender, receiver, liked = decisions
    base = float(logit((liked.sum() + 1) / (len(liked) + 2)))
    keenness, popularity = np.zeros(senders), np.zeros(receivers)
    logits = np.full(len(liked), base)
    for _ in range(_BIAS_ROUNDS):
        for bias, person in ((keenness, sender), (popularity, receiver)):
            chance = expit(logits)
            slope = np.bincount(person, liked - chance, len(bias)) - bias
            curvature = np.bincount(person, chance * (1 - chance), len(bias)) + 1
            step = (slope / curvature).clip(-_LARGEST_STEP, _LARGEST_STEP)
            bias += step
            logits += step[person]
            base, bias[:] = base + bias.mean(), bias - bias.mean()
    return base, keenness, popularity


def platt(features: Floats, liked: NDArray[np.bool_], prior: Floats) -> Floats:
    """Platt scaling: logistic regression of `liked` on `features`, which is [decision, feature].

    With few decisions the coefficients stay near the `prior`. The first feature is the constant,
    and the coefficients of the others cannot be negative.
    """

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        logits, off = features @ coefficients, coefficients - prior
        value = (np.logaddexp(0, logits) - liked * logits).sum() + off @ off / 2
        return value / size, ((expit(logits) - liked) @ features + off) / size

    size, bounds = len(liked) + 1, [(None, None)] + [(0, None)] * (len(prior) - 1)
    return minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x


def fusion_weights(
    pairs: Decisions, forward: Floats, backward: Floats, side: NDArray[np.int8]
) -> NDArray[np.float32]:
    """Each person's weight in the mean of a pair's two chances, fitted to predict matches.

    A log-weight is the sum of a term for the person's side and a term of their own, which a normal
    prior keeps small.
    """
    a, b, matched = pairs
    across, gap = (side[a] == 1).astype(float) - (side[b] == 1), forward - backward

    def loss(values: Floats) -> tuple[float, Floats]:
        (offset, slope, side_effect), own = values[:3], values[3:]
        share = expit(side_effect * across + own[a] - own[b])
        mean = backward + share * gap
        logits = offset + slope * mean
        error = expit(logits) - matched
        by_log_ratio = error * slope * gap * share * (1 - share)
        prior = _SIDE_PRECISION * side_effect**2 + _WEIGHT_PRECISION * own @ own
        shared = error.sum(), error @ mean, by_log_ratio @ across + _SIDE_PRECISION * side_effect
        each = np.bincount(a, by_log_ratio, len(own)) - np.bincount(b, by_log_ratio, len(own))
        value = (np.logaddexp(0, logits) - matched * logits).sum() + prior / 2
        return value, np.append(shared, each + _WEIGHT_PRECISION * own)

    if matched.all() or not matched.any():
        return np.ones(len(side), np.float32)
    start = np.append([logit(matched.mean()), 1, 0], np.zeros(len(side)))
    values = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x
    logs = (values[2] * (side == 1) + values[3:]).clip(-_LARGEST_LOG_WEIGHT, _LARGEST_LOG_WEIGHT)
    return np.exp(logs).astype(np.float32)


def forecast_quality(chances: Floats, liked: NDArray[np.bool_]) -> dict[str, float]:
    """AUC, log loss and Brier score, and the mean predicted chance beside the true share liked."""
    likes, passes = np.sort(chances[liked]), np.sort(chances[~liked])
    return {
        "auc": mann_whitney_wins(likes, passes).sum() / (len(likes) * len(passes)),
        "log_loss": -np.log(np.where(liked, chances, 1 - chances).clip(1e-9)).mean(),
        "brier": ((chances - liked) ** 2).mean(),
        "mean_chance": chances.mean(),
        "share_liked": liked.mean(),
    }
