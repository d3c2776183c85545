"""A sparse approximation of μ from one sweep's sampled terms, which is very cheap to sweep."""

import numpy as np

from tigermatch.kernels.exponentials import MOST_LOG, Terms
from tigermatch.market.ipfp import Floats, MarketSides
from tigermatch.market.sums import HEAVY_TERMS, Sums

_SCALINGS, _MOST_SCALING = 4, 4


class Sketch:
    """The sampled terms, scaled towards the exact masses at `log_u`, plus a rank-one remainder.

    Its `capacity` is adjusted by the error that is left, so that its gradient at `log_u` is exact.
    """

    def __init__(self, log_u: Floats, sums: Sums, capacity: Floats, sides: MarketSides) -> None:
        from scipy.sparse import coo_array

        mass, (a, b, mu) = sums.mass, sums.terms
        self._log_u, self._sides = log_u, sides
        self._upper = coo_array((mu, (a, b)), (len(mass), len(mass)))
        self._lower = self._upper.T
        self._heavy = sums.terms.above(capacity / HEAVY_TERMS)
        self._scale = np.ones(len(mass))
        for _ in range(_SCALINGS):
            wanted = mass / np.maximum(self._sampled_mass(self._scale), mass / _MOST_SCALING)
            self._scale *= np.sqrt(wanted)
        self._rest = np.maximum(mass - self._sampled_mass(self._scale), 1e-9 * mass)
        self._flow = sides.larger_total(self._rest)
        self.capacity = np.maximum(capacity - mass + self.sweep(1, log_u).mass, capacity / 10)

    def sweep(self, _share: float, log_u: Floats) -> Sums:
        growth = np.exp((log_u - self._log_u).clip(-MOST_LOG / 4, MOST_LOG / 4))
        scale, rest, (a, b, mu) = growth * self._scale, growth * self._rest, self._heavy
        flat = rest * self._sides.facing(self._sides.total(rest) / self._flow)
        return Sums(self._sampled_mass(scale) + flat, Terms(a, b, mu * scale[a] * scale[b]))

    def _sampled_mass(self, scale: Floats) -> Floats:
        return scale * (self._upper @ scale + self._lower @ scale)
