"""Places people in a space of a few dimensions, from a row of numbers that describes each.

That *profile* is what the model gives as their features, or else their scores with a few hundred
*landmark* people, which every model has. The axes are those of a canonical correlation analysis of
the best pairs within a sample: along each, a person's place says most about the places of their
best candidates.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.sweep.blocks import WINDOW, windowed
from tigermatch.sweep.pool import Pool

STEP = np.float32(1 / 20)  # a place is stored in 8 bits, in steps of this many standard deviations
_LANDMARKS, _AXES = 256, 30
_IN_CACHE = 512  # people
_PEOPLE_A_COMPONENT = 16  # in the sample, or the analysis would learn its noise
_RIDGE = 0.3  # of the median variance of a feature
_MOST_CORRELATION = 0.95
_LOW = 0.001  # lower scores than this quantile, and missing ones, count as it does
_NEWTON_STEPS, _LEAST_LOG = 6, -3.0

People = NDArray[np.int32]
Matrix = NDArray[np.floating]


class HasFeatures(ABC):
    """A scorer whose evidence places people better than landmarks, and at less cost."""

    @abstractmethod
    def features(self, people: People) -> NDArray[np.float32]:
        """[person, feature], all on about the same scale."""


class Profiler(NamedTuple):
    """Describes the rows if `asking`, and else the columns."""

    landmarks: People
    asking: bool
    limits: tuple[float, float] = (0, 0)  # of the scores with landmarks

    @classmethod
    def of(cls, pool: Pool, people: People, others: People, asking: bool) -> "Profiler":
        if isinstance(pool.scorer, HasFeatures):
            return cls(others[:0], asking)
        plain = cls(others[-min(_LANDMARKS, len(others) // 2) :], asking)
        near, ends = windowed(pool, people[:_IN_CACHE], plain.landmarks)
        scores = plain._scores(near, *ends)
        known = scores[np.isfinite(scores)]
        low, high = np.quantile(known, [_LOW, 1]).tolist() if len(known) else (0.0, 0.0)
        return plain._replace(limits=(low, high))

    def profiles(self, pool: Pool, people: People) -> Iterator[Matrix]:
        """[person, feature], for a few people at a time."""
        for window in np.split(people, range(WINDOW, len(people), WINDOW)):
            near, (some, landmarks) = windowed(pool, window, self.landmarks)
            for part in np.split(some, range(_IN_CACHE, len(some), _IN_CACHE)):
                if isinstance(near.scorer, HasFeatures):
                    yield near.scorer.features(part)
                    continue
                (low, high), scores = self.limits, self._scores(near, part, landmarks)
                scores = (np.fmin(np.fmax(scores, low), high) - low) / (high - low or 1)
                yield np.column_stack([scores, scores.std(axis=1), scores.max(axis=1)])

    def _scores(self, pool: Pool, people: People, landmarks: People) -> Matrix:
        block = pool.scorer.block
        scores = block(people, landmarks) if self.asking else block(landmarks, people).T
        return scores[: len(people), : len(landmarks)]


class Projection(NamedTuple):
    """From a profile to a place."""

    profiler: Profiler
    axes: NDArray[np.float32]  # [feature, axis]
    origin: NDArray[np.float32]  # [axis]

    def places(self, pool: Pool, people: People) -> NDArray[np.int8]:
        """[person, axis], in steps."""
        exact = np.vstack([some @ self.axes for some in self.profiler.profiles(pool, people)])
        return _in_steps(exact - self.origin)


def _in_steps(places: Matrix) -> NDArray[np.int8]:
    return np.rint(places / STEP).clip(-127, 127).astype(np.int8)


class Curve(NamedTuple):
    """A sum of one parabola for each axis, kept within limits."""

    coefficients: NDArray[np.float32]
    limits: tuple[float, float]

    @classmethod
    def fit(cls, places: NDArray[np.int8], values: Matrix) -> "Curve":
        """By least squares."""
        terms = _terms(places)
        coefficients = _solved(terms.T @ terms, values @ terms)
        return cls(coefficients, (float(values.min()), float(values.max())))

    @classmethod
    def fit_log(cls, places: NDArray[np.int8], counts: Matrix) -> "Curve":
        """The log of the mean count, by Poisson regression with damped steps."""
        terms, limits = _terms(places), (_LEAST_LOG, float(np.log(counts.max())))
        coefficients = np.zeros(terms.shape[1], np.float32)
        for _ in range(_NEWTON_STEPS):
            means = np.exp((terms @ coefficients).clip(*limits))
            curvature = terms.T * np.maximum(means, counts) @ terms
            coefficients += _solved(curvature, (counts - means) @ terms)
        return cls(coefficients, limits)

    def at(self, places: NDArray[np.int8]) -> NDArray[np.float32]:
        linear, square = self.coefficients[1:].reshape(2, -1)
        along = places * STEP  # not summed by BLAS, whose last bits depend on a worker's threads
        parabolas = (along * square + linear) * along
        return (self.coefficients[0] + parabolas.sum(axis=1)).clip(*self.limits)


def _terms(places: NDArray[np.int8]) -> Matrix:
    return np.column_stack([np.ones(len(places), np.float32), places * STEP, (places * STEP) ** 2])


def _solved(curvature: Matrix, slope: Matrix) -> NDArray[np.float32]:
    """The coefficients of a ridge regression."""
    ridge = _PEOPLE_A_COMPONENT * np.eye(len(slope))
    return np.linalg.solve(curvature + ridge, slope).astype(np.float32)


class Space(NamedTuple):
    """Its last two axes have no correlation. They serve `popularity` and `standard`."""

    rows: Projection
    cols: Projection
    correlations: NDArray[np.float32]  # [axis], between the two people of a good pair
    popularity: Curve  # the log of how many good pairs a column is in, over the mean
    standard: Curve  # how high a row's list ends, as a normal score


def fit_space(rows: People, cols: People | None, best: TopK, pool: Pool) -> Space:
    """From a sample in random order, and its `best` lists with candidates as positions in it."""
    from scipy.sparse import csr_array

    a, b, _ = best.entries()
    if cols is None:
        a, b = np.append(a, b), np.append(b, a)
    down = _Ends.of(pool, rows, rows if cols is None else cols, True, a)
    across = down if cols is None else _Ends.of(pool, cols, rows, False, b)
    shape = len(down.profiles), len(across.profiles)
    pairs = csr_array((np.full(len(a), 1 / len(a), np.float32), (a, b)), shape=shape)
    shared = down.white.T @ (down.profiles.T @ (pairs @ across.profiles)) @ across.white
    if cols is None:
        correlations, left = np.linalg.eigh(shared)
        right = left.T
    else:
        left, correlations, right = np.linalg.svd(shared, full_matrices=False)
    kept = np.argsort(-abs(correlations), kind="stable")[:_AXES]
    standards = normal_scores(
        np.where(best.length == best.length.max(), best.score[:, -1], -np.inf)
    )
    asking, places = down.projection(left[:, kept], standards)
    offered, theirs = (
        (asking, places) if cols is None else across.projection(right[kept].T, across.counts)
    )
    return Space(
        asking,
        offered,
        np.pad(correlations[kept].clip(-_MOST_CORRELATION, _MOST_CORRELATION), (0, 2)),
        Curve.fit_log(theirs, across.counts),
        Curve.fit(places, standards),
    )


def normal_scores(values: Matrix) -> NDArray[np.float32]:
    """What would have the ranks of these values in a standard normal sample."""
    from scipy.special import ndtri

    ranks = np.argsort(np.argsort(values, kind="stable"))
    return np.asarray(ndtri((ranks + 0.5) / len(values)), np.float32)


class _Ends(NamedTuple):
    """One side of a sample, in which a person counts once for each good pair that they are in."""

    profiler: Profiler
    counts: NDArray[np.float32]  # [person], over their mean
    mean: Matrix
    profiles: Matrix  # less the mean
    white: Matrix  # [feature, component]: gives principal components of variance 1

    @classmethod
    def of(cls, pool: Pool, people: People, others: People, asking: bool, ends: People) -> "_Ends":
        profiler = Profiler.of(pool, people, others, asking)
        profiles = np.vstack([*profiler.profiles(pool, people)])
        shares = (np.bincount(ends, minlength=len(people)) / len(ends)).astype(np.float32)
        mean = shares @ profiles
        profiles -= mean
        weighted = profiles * np.sqrt(shares)[:, None]
        covariance = weighted.T @ weighted
        variances, axes = np.linalg.eigh(covariance)
        count = max(1, len(people) // _PEOPLE_A_COMPONENT)
        ridge = _RIDGE * np.median(covariance.diagonal()) + 1e-6 * variances[-1] + 1e-12
        white = axes[:, -count:] / np.sqrt(abs(variances[-count:]) + ridge)
        return cls(profiler, shares * len(people), mean, profiles, white)

    def projection(self, rotation: Matrix, values: Matrix) -> tuple[Projection, NDArray[np.int8]]:
        """With the sample's places. Two more axes best predict the counts and these `values`."""
        trends = np.stack([self.counts - 1, self.counts * values]) @ self.profiles @ self.white
        trends /= np.linalg.norm(trends, axis=1, keepdims=True) + 1e-12
        axes = (self.white @ np.column_stack([rotation, trends.T])).astype(np.float32)
        origin = (self.mean @ axes).astype(np.float32)
        return Projection(self.profiler, axes, origin), _in_steps(self.profiles @ axes)
