"""IPFP updates of the potentials log u, from each person's matched mass. All work is in logs.

In the equilibrium of Choo and Siow, a pair matches with the chance μ_ij = K_ij·u_i·u_j, where the
kernel K is exp(surplus / β). A person's mass is Σ_j μ_ij, and their marginal u_i² + mass must equal
their capacity c_i. IPFP (iterative proportional fitting) adjusts each u_i towards that. Two sides
are the special case in which K is zero within a side, so one vector holds everyone.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_LN2 = np.log(2)


class MarketSides(NamedTuple):
    """The sides of all separate markets. A market of one population is its own opposite side."""

    of: NDArray[np.intp]  # [person]
    opposite: NDArray[np.intp]  # [side]

    @classmethod
    def from_labels(cls, labels: NDArray[np.integer]) -> "MarketSides":
        """From [2, person], each one's own and opposite label. Both sides must have people."""
        names, first, of = np.unique(labels[0], return_index=True, return_inverse=True)
        return cls(of, np.searchsorted(names, labels[1, first]))

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.of, values, len(self.opposite)).astype(float)

    def larger_total(self, values: Floats) -> Floats:
        """For each side, the greater of its own total and its opposite's. It is never 0."""
        totals = self.total(values)
        return np.maximum(np.maximum(totals, totals[self.opposite]), 1e-300)

    def log_total(self, logs: Floats) -> Floats:
        top = np.full(len(self.opposite), -np.inf)
        np.maximum.at(top, self.of, logs)
        return top + np.log(self.total(np.exp(logs - top[self.of])))

    def facing(self, by_side: Floats) -> Floats:
        """For each person, the value of the side that they meet."""
        return by_side[self.opposite][self.of]


def response(log_demand: Floats, capacity: Floats) -> Floats:
    """The log u that fills each capacity c at a demand Σ K·v of 2h: u = c / (√(c + h²) + h)."""
    log_h, log_c = log_demand - _LN2, np.log(capacity)
    return log_c - np.logaddexp(np.logaddexp(log_c, 2 * log_h) / 2, log_h)


def damped(log_u: Floats, mass: Floats, capacity: Floats) -> Floats:
    """Half an IPFP update, for everyone at once. It never raises the dual objective."""
    return log_u + (np.log(capacity) - np.logaddexp(2 * log_u, np.log(mass))) / 2


def levelled(log_u: Floats, capacity: Floats, sides: MarketSides) -> Floats:
    """Scale u by √t and v by 1/√t so that t·Σu² − Σv²/t = Σc_x − Σc_y. No μ changes."""
    singles, excess = sides.log_total(2 * log_u), _excess(capacity, sides)
    gap, product = _log(np.abs(excess)), singles + singles[sides.opposite]
    fewer = _LN2 + product - np.logaddexp(gap, np.logaddexp(2 * gap, 2 * _LN2 + product) / 2)
    return log_u + (np.where(excess > 0, np.logaddexp(fewer, gap), fewer) - singles)[sides.of] / 2


def ipfp_step(
    log_u: Floats, mass: Floats, capacity: Floats, sides: MarketSides, flat: bool
) -> Floats:
    """One update of everyone, after which each side as a whole fills its capacity.

    If the kernel is `flat`, μ is close to the product of its margins, which tells how the others'
    moves will change each person's demand. Then the full response is safe, and needs no damping.
    """
    log_mass = np.log(mass)
    flow = sides.log_total(log_mass)

    def growth(new: Floats) -> Floats:
        return sides.log_total(log_mass + new - log_u) - flow

    def fitted(new: Floats) -> Floats:
        grown = growth(new)
        return _scaled_to_fit(new, flow + grown + grown[sides.opposite], capacity, sides)

    new = fitted(damped(log_u, mass, capacity))
    for _ in range(3 if flat else 0):
        new = fitted(response(log_mass - log_u + sides.facing(growth(new)), capacity))
    return new


def _scaled_to_fit(log_u: Floats, flow: Floats, capacity: Floats, sides: MarketSides) -> Floats:
    """Solve each market as if it had one person a side, given the log of its matched mass.

    With U and V single and M matched now, the shorter side, of capacity C, leaves s single:
    s·(s + gap) = q·(C − s)², where q = U·V / M².
    """
    singles, excess = sides.log_total(2 * log_u), _excess(capacity, sides)
    places = np.log(sides.total(capacity))
    short = np.minimum(places, places[sides.opposite])
    gap, q = _log(np.abs(excess)), singles + singles[sides.opposite] - 2 * flow
    root = np.logaddexp(2 * gap, 2 * _LN2 + q + places + places[sides.opposite]) / 2
    fewer = _LN2 + q + 2 * short - np.logaddexp(np.logaddexp(gap, _LN2 + q + short), root)
    return log_u + (np.where(excess > 0, np.logaddexp(fewer, gap), fewer) - singles)[sides.of] / 2


def _excess(capacity: Floats, sides: MarketSides) -> Floats:
    places = sides.total(capacity)
    excess = places - places[sides.opposite]
    return np.where(np.abs(excess) > 1e-12 * places, excess, 0)  # less is only rounding


def _log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)
