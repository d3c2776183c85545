"""Exact expected matches when applicants work down their lists and repliers answer."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.fusion import FUSIONS, Fusion, fuse
from tigermatch.kernels.replies import attention
from tigermatch.market.ipfp import Floats


def expected_matches(p: Floats, q: Floats, ranking: Floats) -> Floats:
    """[applicant, replier]: the chance of a match if lists go by `ranking`, highest first.

    An applicant applies to the one at rank k with chance p/k. A replier sorts those who applied
    by q, and accepts the r-th with chance q/r. A pair whose ranking is NaN is on no list.
    """
    applying = np.where(np.isnan(ranking), 0, p / _ranks(ranking)).T.copy()
    queue, seen = _best_first(q), np.empty(q.shape)
    seen.ravel()[queue] = attention(applying.take(queue))
    return np.where(applying > 0, applying * seen * q, 0).T


def fused_rankings(p: Floats, q: Floats) -> Iterator[tuple[str, Floats]]:
    """[applicant, replier] under each fusion with an order of its own; NaN where `p` is."""
    yield "one-way", p
    nothing, ones = np.empty((0, 0), np.float32), np.ones(p.size, np.float32)
    for name in ("product", "harmonic", "arithmetic", "uninorm"):
        fusion, out = Fusion(nothing, nothing, ones, False, FUSIONS.index(name)), ones.copy()
        fuse(fusion, p.astype(np.float32).ravel(), q.T.astype(np.float32).ravel(), ones, ones, out)
        yield name, out.reshape(p.shape) + 0 * p
    yield "inverse-rank", 1 / (_ranks(p) * _ranks(q).T) + 0 * p


def _ranks(scores: Floats) -> Floats:
    """From 1 along each row, with NaN last."""
    ranks = np.empty(scores.shape)
    ranks.ravel()[_best_first(scores)] = np.arange(1.0, scores.shape[1] + 1)
    return ranks


def _best_first(scores: Floats) -> NDArray[np.int64]:
    """The flat places of each row's scores, from the highest down; equals in order, NaN last.

    The column takes the place of a score's last bits, far below those of single precision, since
    NumPy sorts whole numbers several times as fast as it finds a stable order.
    """
    height, width = scores.shape
    keys, column = (
        np.fmin(0.0 - scores, np.inf, order="C").view(np.int64),
        2 ** width.bit_length() - 1,
    )
    keys ^= (keys >> 63) & (2**63 - 1)  # negative numbers count backwards
    keys &= ~column
    keys |= np.arange(width)
    keys.sort(axis=1)
    keys &= column
    keys += width * np.arange(height)[:, None]
    return keys
