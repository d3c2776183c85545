"""Exact expected matches when applicants work down their lists and repliers answer."""

from collections.abc import Iterator

import numpy as np

from tigermatch.kernels.fusion import FUSIONS, Fusion, fuse
from tigermatch.kernels.replies import attention
from tigermatch.market.ipfp import Floats


def expected_matches(p: Floats, q: Floats, ranking: Floats) -> Floats:
    """[applicant, replier]: the chance of a match if lists go by `ranking`, highest first.

    An applicant applies to the one at rank k with chance p/k. A replier sorts those who applied
    by q, and accepts the r-th with chance q/r. A pair whose ranking is NaN is on no list.
    """
    applying = np.where(np.isnan(ranking), 0, p / _ranks(ranking)).T
    queue, seen = np.argsort(-q, axis=1, kind="stable"), np.empty(q.shape)
    in_queue = np.ascontiguousarray(np.take_along_axis(applying, queue, axis=1))
    np.put_along_axis(seen, queue, attention(in_queue), axis=1)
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
    ranks, order = np.empty(scores.shape), np.argsort(-scores, axis=1, kind="stable")
    np.put_along_axis(ranks, order, np.arange(1, scores.shape[1] + 1), axis=1)
    return ranks
