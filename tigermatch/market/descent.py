"""Drives IPFP to the equilibrium in few sweeps, at any temperature.

The equilibrium is the minimum of the convex dual ½Σu² + ½Σ mass − Σc·log u, whose gradient is
each person's marginal less their capacity. IPFP updates come near it. From there the steps are
L-BFGS, whose first Hessian keeps the heavy terms of μ and takes the rest to be of rank one.
Where sweeps are costly they also sample terms, and a step goes to the equilibrium of that `Sketch`,
which at last stands for the first Hessian.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.exponentials import MOST_LOG, Terms
from tigermatch.market.ipfp import Floats, MarketSides, damped, ipfp_step, levelled
from tigermatch.market.sums import HEAVY_TERMS, Sums

# It takes the fraction of 1/β to anneal at, log u, and whether a sample of terms is wanted.
Sweep = Callable[[float, Floats, bool], Sums]
# A log K up to _MILD needs no annealing. Each stage divides the temperature by _COOLING.
_MILD, _COOLING = 16, 3
_STAGE_TOLERANCE = 0.03  # the residual at which to cool further
_NEARLY_QUADRATIC = 0.5  # below this residual, the dual is close to quadratic
_LBFGS_MEMORY = 10
# A step on a sketch cuts the residual by this factor at best: a sketch is not accurate beyond that.
_SKETCH_GAIN, _MOST_SKETCH_SWEEPS = 0.01, 50
_LEAST_FILLED = 0.1  # the median share of a capacity that must be filled before a sketch is made
_MOST_POOR_SKETCHES = 3  # steps on a sketch that fail to halve the residual, before it is given up
_MOST_DRIFT = 0.3  # of any log u, within which the last sample serves for the next sketch too
_MOST_CG_STEPS, _CG_TOLERANCE = 200, 1e-3
_SCALINGS, _MOST_SCALING = 4, 4


class Solution(NamedTuple):
    log_u: Floats
    residual: float  # the greatest |marginal / capacity − 1| at these very potentials
    sweeps: int
    last: Sums | None = None  # the sums of the sweep at these potentials


def solve(
    sweep: Sweep,
    capacity: Floats,
    labels: NDArray[np.integer],
    greatest: float,
    tolerance: float,
    max_sweeps: int,
    start: Floats | None = None,
) -> Solution:
    """The equilibrium of people with a positive `capacity`.

    `labels` gives their sides, and `greatest` is the greatest log K. With no `start`, a peaked
    kernel is annealed: it is solved roughly at higher temperatures first.
    """
    alone = np.log(capacity) / 2
    stages = math.ceil(math.log(max(greatest / _MILD, 1), _COOLING)) if start is None else 0
    shares = _COOLING ** -np.linspace(stages, 0, min(stages + 1, max_sweeps))
    shares[-1] = 1
    if start is None:
        start = alone - (np.log1p(capacity.sum()) + max(greatest, 0) * shares[0] / 2) / 2
    first = sweep(shares[0], start, True)
    # Someone with no eligible pair stays single, and would spoil the totals of their side.
    paired, log_u = np.flatnonzero(first.mass), start.copy()
    log_u[first.mass == 0] = alone[first.mass == 0]
    if not len(paired):
        return Solution(log_u, 0.0, 1)
    unused, sweeps = [first], 0
    del first  # its terms may be many

    def among_paired(share: float, potentials: Floats, sampled: bool) -> Sums:
        log_u[paired] = potentials
        sums = unused.pop() if unused else sweep(share, log_u, sampled)
        return sums.of(paired) if len(paired) < len(log_u) else sums

    dual = _Dual(among_paired, capacity[paired], MarketSides.from_labels(labels[:, paired]))
    for stage, share in enumerate(shares.tolist()):
        if later := len(shares) - 1 - stage:
            point, used = dual.minimise(
                share, log_u[paired], _STAGE_TOLERANCE, max_sweeps - sweeps - later
            )
            log_u[paired] = (
                alone[paired] + (point.log_u - alone[paired]) * shares[stage + 1] / share
            )
        else:
            point, used = dual.minimise(share, log_u[paired], tolerance, max_sweeps - sweeps)
            log_u[paired] = point.log_u
        sweeps += used
    return Solution(log_u, point.residual, sweeps)


class _Point(NamedTuple):
    log_u: Floats
    sums: Sums
    gradient: Floats
    residual: float
    value: float
    rounding: float  # the rounding error of `value`

    def improves_on(self, other: "_Point") -> bool:
        return self.value <= other.value + other.rounding


class _Dual:
    def __init__(self, sweep: Sweep, capacity: Floats, sides: MarketSides) -> None:
        self._sweep, self._capacity, self._sides = sweep, capacity, sides
        self._sample: tuple[Floats, Terms] | None = None  # the last, with its potentials

    def minimise(
        self, share: float, log_u: Floats, tolerance: float, budget: int
    ) -> tuple[_Point, int]:
        """The best point found, and the number of sweeps taken."""
        self._sample = None
        best, used, trust_radius, poor_sketches = self._at(share, log_u), 1, 2.0, 0
        history: deque[tuple[Floats, Floats]] = deque(maxlen=_LBFGS_MEMORY)
        while best.residual > tolerance and used < budget:
            if sketched := poor_sketches < _MOST_POOR_SKETCHES and self._well_sampled(best):
                near = history if best.residual < _SKETCH_GAIN else ()
                step = _quasi_newton(best, near, self._on_sketch)
            elif best.residual > _NEARLY_QUADRATIC or used == 1:
                step = self._ipfp(best) - best.log_u
            else:
                step = _quasi_newton(best, history, self._newton)
            if (
                best.residual <= _NEARLY_QUADRATIC
                and used > 1
                and (longest := np.abs(step).max()) > trust_radius
            ):
                step, trust_radius = step * (trust_radius / longest), 1.5 * trust_radius
            new, used = self._at(share, best.log_u + step), used + 1
            if not new.improves_on(best) and used < budget:
                new, used = self._at(share, self._backtrack(best, step, new.value)), used + 1
                trust_radius = max(trust_radius / 2, 0.5)
            if not new.improves_on(best):
                if used == budget:
                    break
                safe = damped(best.log_u, best.sums.mass, self._capacity)
                new, used = self._at(share, safe), used + 1
            change = new.log_u - best.log_u, new.gradient - best.gradient
            if best.residual <= _NEARLY_QUADRATIC and _dot(*change) > 0:
                history.append(change)
            poor_sketches += sketched and new.residual > best.residual / 2
            best = new
        return best, used

    def _at(self, share: float, log_u: Floats) -> _Point:
        if not self._sampled_near(log_u):
            self._sample = None  # its terms may be many
        sums, capacity = self._sweep(share, log_u, not self._sample), self._capacity
        log_u = levelled(log_u, capacity, self._sides)
        if sums.sampled:
            self._sample = log_u, sums.terms
        marginal = np.exp(2 * log_u.clip(max=300)) + sums.mass
        value = marginal.sum() / 2 - _dot(capacity, log_u)
        rounding = 1e-14 * (marginal.sum() + _dot(capacity, np.abs(log_u)))
        residual = float(np.abs(marginal / capacity - 1).max())
        return _Point(log_u, sums, marginal - capacity, residual, value, rounding)

    def _sampled_near(self, log_u: Floats) -> bool:
        return self._sample is not None and np.abs(log_u - self._sample[0]).max() <= _MOST_DRIFT

    def _well_sampled(self, point: _Point) -> bool:
        """Terms are sampled in proportion to μ, so masses far below capacity give too few."""
        filled = 1 + point.gradient / self._capacity
        return self._sampled_near(point.log_u) and float(np.median(filled)) > _LEAST_FILLED

    def _ipfp(self, point: _Point) -> Floats:
        flat = not len(self._heavy(point).mu)
        return ipfp_step(point.log_u, point.sums.mass, self._capacity, self._sides, flat)

    def _on_sketch(self, point: _Point, gradient: Floats) -> Floats:
        """As `_newton`: the way from a sketch's equilibrium to the point, at this gradient."""
        assert self._sample
        sketch = Sketch(*self._sample, point, self._capacity, self._sides)
        dual = _Dual(sketch.sweep, sketch.capacity_for(gradient), self._sides)
        tolerance = _SKETCH_GAIN * min(point.residual, 1)
        return point.log_u - dual.minimise(1, point.log_u, tolerance, _MOST_SKETCH_SWEEPS)[0].log_u

    def _heavy(self, point: _Point) -> Terms:
        """Only the heavy terms. Sampled ones are rounded up, and could add up to over a mass."""
        return point.sums.terms.above(self._capacity / HEAVY_TERMS)

    def _backtrack(self, best: _Point, step: Floats, value: float) -> Floats:
        """After a step that went too far, the minimum of a parabola fitted along it."""
        slope = _dot(best.gradient, step)
        if not slope < 0:
            return damped(best.log_u, best.sums.mass, self._capacity)
        return best.log_u + step * max(-slope / (2 * (value - best.value - slope)), 0.1)

    def _newton(self, point: _Point, gradient: Floats) -> Floats:
        """Solve Hessian × step = gradient, with μ as its heavy terms plus a rank-one remainder."""
        mass, heavy = point.sums.mass, self._heavy(point).times
        sides, size = self._sides, len(gradient)
        light = np.maximum(mass - heavy(np.ones(size)), 0)
        flow = sides.larger_total(light)
        # The last term keeps the step finite where a cluster of people hardly meets the others.
        diagonal = 2 * np.exp(2 * point.log_u) + mass + point.residual * self._capacity / 100

        def hessian(x: Floats) -> Floats:
            return diagonal * x + heavy(x) + light * sides.facing(sides.total(light * x) / flow)

        return _conjugate_gradients(hessian, diagonal, gradient)


def _quasi_newton(
    point: _Point,
    history: Sequence[tuple[Floats, Floats]],
    newton: Callable[[_Point, Floats], Floats],
) -> Floats:
    """The two-loop recursion of L-BFGS. `newton` divides a gradient by the first Hessian."""
    rest, weights = point.gradient.copy(), []
    for moved, changed in reversed(history):
        weights.append(_dot(moved, rest) / _dot(moved, changed))
        rest -= weights[-1] * changed
    step = newton(point, rest)
    for (moved, changed), weight in zip(history, reversed(weights), strict=True):
        step += moved * (weight - _dot(changed, step) / _dot(moved, changed))
    return -step


def _conjugate_gradients(
    times: Callable[[Floats], Floats], diagonal: Floats, target: Floats
) -> Floats:
    """Not SciPy's, which sums through BLAS, whose last bits depend on its number of threads."""
    x, rest = np.zeros(len(target)), target.copy()
    direction = rest / diagonal
    left = at_first = _dot(rest, direction)
    for _ in range(_MOST_CG_STEPS):
        if left <= _CG_TOLERANCE**2 * at_first:
            break
        pushed = times(direction)
        length = left / _dot(direction, pushed)
        x += length * direction
        rest -= length * pushed
        before, left = left, _dot(rest, rest / diagonal)
        direction = rest / diagonal + left / before * direction
    return x


def _dot(x: Floats, y: Floats) -> float:
    return float((x * y).sum())


# A sparse approximation of μ from one sweep's sampled terms, which is very cheap to sweep.


class Sketch:
    """Sampled terms, scaled towards the exact masses at a point, plus a rank-one remainder."""

    def __init__(
        self, sampled_at: Floats, terms: Terms, point: _Point, capacity: Floats, sides: MarketSides
    ) -> None:
        log_u, mass = point.log_u, point.sums.mass
        self._log_u, self._sides, self._terms, self._capacity = log_u, sides, terms, capacity
        self._heavy = terms.above(capacity / HEAVY_TERMS)
        self._scale = np.exp(log_u - sampled_at)
        for _ in range(_SCALINGS):
            wanted = mass / np.maximum(self._sampled_mass(self._scale), mass / _MOST_SCALING)
            self._scale *= np.sqrt(wanted)
        self._rest = np.maximum(mass - self._sampled_mass(self._scale), 1e-9 * mass)
        self._flow = sides.larger_total(self._rest)

    def capacity_for(self, gradient: Floats) -> Floats:
        """The capacities at which its dual has this gradient at the point."""
        marginal = np.exp(2 * self._log_u.clip(max=300)) + self.sweep(1, self._log_u, False).mass
        return np.maximum(marginal - gradient, self._capacity / 10)

    def sweep(self, _share: float, log_u: Floats, _sampled: bool) -> Sums:
        growth = np.exp((log_u - self._log_u).clip(-MOST_LOG / 4, MOST_LOG / 4))
        scale, rest, (a, b, mu) = growth * self._scale, growth * self._rest, self._heavy
        flat = rest * self._sides.facing(self._sides.total(rest) / self._flow)
        return Sums(self._sampled_mass(scale) + flat, Terms(a, b, mu * scale[a] * scale[b]))

    def _sampled_mass(self, scale: Floats) -> Floats:
        return scale * self._terms.times(scale)
