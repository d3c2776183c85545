"""The per-domain features of pairs that the kernel models are built from (Alam, 4.4.1)."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import Answers
from tigermatch.kernels.distances import pair_distances
from tigermatch.kernels.jit import hot
from tigermatch.kernels.moments import MOMENTS, pair_moments
from tigermatch.models.bounds import Bound, PamSettings, lower_bound, radius
from tigermatch.models.questionnaire import Weighting
from tigermatch.models.similarity import distances_of

# Where each tensor lies among a pair's features. A slice holds two directions: a → b, then b → a.
FEATURES: dict[str, slice | int] = {
    "bound": slice(0, 2),
    "radius": slice(2, 4),
    "n_eff": slice(4, 6),
    "mutual": 6,
    "distance": 7,
    "reliability": 8,
}
WIDTH = 9


class Features:
    def __init__(self, answers: Answers, weighting: Weighting, pam: PamSettings) -> None:
        groups = answers.domain_of
        self.domains, self._bound = answers.domains, pam.constants()
        tables = pam.tables(answers, weighting, np.ones(len(groups)), groups)
        self._tables, self._distances = (
            tables._replace(moments=MOMENTS),
            distances_of(answers, groups),
        )

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        """[pair, domain, feature]. With no shared answer, reliability is 0 and distance NaN."""
        out = np.empty((len(a), len(self.domains), WIDTH), np.float32)
        _one_way(self._bound, pair_moments(self._tables, a, b), out[..., 0:6:2])
        _one_way(self._bound, pair_moments(self._tables, b, a), out[..., 1:6:2])
        distance = pair_distances(self._distances, a, b).T
        out[..., FEATURES["mutual"]] = np.sqrt(out[..., 0] * out[..., 1])
        out[..., FEATURES["distance"]] = np.where(distance < 0, np.nan, distance)
        out[..., FEATURES["reliability"]] = distance >= 0
        return out

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        """[row, column, domain, feature]."""
        features = self.pairs(rows.repeat(len(cols)), np.tile(cols, len(rows)))
        return features.reshape(len(rows), len(cols), len(self.domains), WIDTH)


@hot
def _one_way(bound: Bound, sums: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    for k in range(len(out)):
        for domain in range(len(sums)):
            wp, w, variance, ww = sums[domain, :, k]
            out[k, domain, 0] = lower_bound(bound, wp, w, variance, ww)
            out[k, domain, 1] = radius(bound, w, variance, ww) / w if w > 0 else 0
            out[k, domain, 2] = w * w / ww if w > 0 else 0
