"""Places people in a space of a few dimensions, by their scores with a few hundred landmarks.

The axes are those of a canonical correlation analysis of the best pairs within a sample: along
each, a person's place says most about the places of their best candidates. Since it needs only
scores, it serves every model.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.sweep.blocks import windowed
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.tiles import TILE

STEP = np.float32(1 / 20)  # a place is stored in 8 bits, in steps of this many standard deviations
_LANDMARKS, _COMPONENTS, _AXES = 512, 192, 48
_PEOPLE_A_COMPONENT = 16  # in the sample, or the analysis would learn its noise
_MOST_CORRELATION = 0.95
_LOW = 0.001  # lower scores than this quantile, and missing ones, count as it does

People = NDArray[np.int32]
Matrix = NDArray[np.floating]


class Projection(NamedTuple):
    """From scores with the landmarks to a place: for the rows if `asking`, else for the columns."""

    landmarks: People
    asking: bool
    limits: tuple[float, float]
    axes: NDArray[np.float32]  # [landmark, axis]
    origin: NDArray[np.float32]  # [axis]

    def places(self, pool: Pool, people: People) -> NDArray[np.int8]:
        """[person, axis], in steps."""
        places = np.empty((len(people), len(self.origin)), np.int8)
        parts = _profiles(pool, people, self.landmarks, self.asking)
        for start, scores in zip(itertools.count(0, TILE), parts):
            exact = _limited(scores, self.limits) @ self.axes - self.origin
            places[start : start + TILE] = np.rint(exact / STEP).clip(-127, 127)
        return places


class Space(NamedTuple):
    """Its last axis is a candidate's popularity, which is the same for everyone who asks."""

    rows: Projection
    cols: Projection
    correlations: NDArray[np.float32]  # [axis], between the two people of a good pair
    importance: NDArray[np.float32]  # [axis]: how fast the log-odds of a good pair change along it


def fit_space(rows: People, cols: People | None, best: tuple[People, People], pool: Pool) -> Space:
    """From a sample in random order, and its `best` pairs as positions in it."""
    from scipy.sparse import csr_array

    a, b = best
    projection, down = _whitened(pool, rows, rows if cols is None else cols, True)
    other, across = (projection, down) if cols is None else _whitened(pool, cols, rows, False)
    pull = _shares(b, len(across)) @ across
    if cols is None:
        a, b = np.append(a, b), np.append(b, a)
    (x, x_mean, x_white), (y, y_mean, y_white) = _ends(down, a), _ends(across, b)
    pairs = csr_array((np.ones(len(a), np.float32), (a, b)), shape=(len(x), len(y)))
    shared = x_white @ (x.T @ (pairs @ y) / len(a)) @ y_white
    if cols is None:
        correlations, left = np.linalg.eigh(shared)
        right = left.T
    else:
        left, correlations, right = np.linalg.svd(shared, full_matrices=False)
    kept = np.argsort(-abs(correlations), kind="stable")[: _AXES - 1]
    correlations = correlations[kept].clip(-_MOST_CORRELATION, _MOST_CORRELATION)
    strength = max(float(np.linalg.norm(pull)), 1e-6)
    sought = pull / strength
    unused = sought if cols is None else np.zeros(len(x_mean))
    return Space(
        _rotated(projection, np.column_stack([x_white @ left[:, kept], unused]), x_mean),
        _rotated(other, np.column_stack([y_white @ right[kept].T, sought]), y_mean),
        np.append(correlations, 0).astype(np.float32),
        np.append(abs(correlations) / np.sqrt(1 - correlations**2), strength).astype(np.float32),
    )


def _profiles(pool: Pool, people: People, landmarks: People, asking: bool) -> Iterator[Matrix]:
    """[person, landmark]: their scores, for `TILE` people at a time."""
    near, (people, landmarks) = windowed(pool, people, landmarks)
    block = near.scorer.block
    for part in np.split(people, range(TILE, len(people), TILE)):
        scores = block(part, landmarks) if asking else block(landmarks, part).T
        yield scores[: len(part), : len(landmarks)]


def _limited(scores: Matrix, limits: tuple[float, float]) -> Matrix:
    """The scores clipped to `limits`, on a scale from 0 to 1."""
    low, high = limits
    return (np.fmin(np.fmax(scores, low), high) - low) / (high - low or 1)


def _whitened(
    pool: Pool, people: People, others: People, asking: bool
) -> tuple[Projection, Matrix]:
    """The projection onto the principal components of the landmark scores, and its result."""
    landmarks = others[-min(_LANDMARKS, len(others) // 2) :]
    scores = np.vstack([*_profiles(pool, people, landmarks, asking)])
    known = scores[:TILE][np.isfinite(scores[:TILE])]
    low, high = np.quantile(known, [_LOW, 1]).tolist() if len(known) else (0.0, 0.0)
    scores = _limited(scores, (low, high))
    mean = scores.mean(axis=0)
    scores -= mean
    variances, axes = np.linalg.eigh((scores.T @ scores / len(scores)).astype(float))
    count = max(1, min(_COMPONENTS, len(people) // _PEOPLE_A_COMPONENT))
    rounding = 1e-6 * variances[-1] + 1e-12
    axes = (axes[:, -count:] / np.sqrt(abs(variances[-count:]) + rounding)).astype(np.float32)
    return Projection(landmarks, asking, (low, high), axes, mean @ axes), scores @ axes


def _shares(ends: People, people: int) -> NDArray[np.float32]:
    """Each person's share of these ends of pairs."""
    return (np.bincount(ends, minlength=people) / len(ends)).astype(np.float32)


def _ends(places: Matrix, ends: People) -> tuple[Matrix, Matrix, Matrix]:
    """The places less the mean of these ends, that mean, and the matrix that whitens the ends."""
    shares = _shares(ends, len(places))
    mean = shares @ places
    places = places - mean
    variances, axes = np.linalg.eigh((places.T * shares @ places).astype(float))
    return places, mean, axes / np.sqrt(abs(variances) + 0.05) @ axes.T


def _rotated(projection: Projection, rotation: Matrix, mean: Matrix) -> Projection:
    axes, origin = projection.axes @ rotation, (projection.origin + mean) @ rotation
    return projection._replace(axes=axes.astype(np.float32), origin=origin.astype(np.float32))
