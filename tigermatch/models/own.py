"""A user's own scorer, checked and given what the sweep needs."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tigermatch.errors import InputError, quoted
from tigermatch.sweep.scorer import Scorer

ScoreFunction = Callable[[NDArray[np.int32], NDArray[np.int32]], ArrayLike]
_MOST_CHECKED = 2000  # people whose pairs are all checked for symmetry
_ROUNDING = 1e-5  # of a score, or of the typical one: how far two readings of a pair may differ
_FEWEST_STEPS = 1000  # of single precision, between the least and the greatest of large scores


class OwnScorer(Scorer):
    """Whatever the user's code returns is checked, and copied into single precision."""

    def __init__(self, given: Scorer | ScoreFunction, ids: pd.Index, mutual: bool = True) -> None:
        self._given = given if isinstance(given, Scorer) else _Function(given)
        self._name, self._ids, self._mutual = name_of(given), ids, mutual
        self.title = f"The scorer {self._name}"
        self.min_score, self.has_radius = self._given.min_score, self._given.has_radius

    @classmethod
    def checked(cls, given: Scorer | ScoreFunction, ids: pd.Index) -> "OwnScorer":
        """Refuse what can be seen to be wrong now, before any sweep."""
        scorer, people = cls(given, ids), checked_sample(len(ids))
        row = scorer.block(people[:1], people)[0]  # a square would hide rows and columns swapped
        scorer.block(people, people)
        scorer._check_precision(people[:1], people[1:])
        listed = scorer.pairs(people[:1].repeat(len(people) - 1), people[1:])
        if _differ(listed, row[1:]).any():
            raise InputError(f"{scorer.title} has other scores in `pairs` than in `block`.")
        return scorer

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        scores = self._scores(self._given.block, rows, cols, (len(rows), len(cols)))
        # Everyone stands in one such square of a sweep, so nobody's scores go unchecked.
        if self._mutual and np.array_equal(rows, cols):
            self._check_symmetry(scores, rows)
        return scores

    def _check_symmetry(self, scores: NDArray[np.float32], people: NDArray[np.int32]) -> None:
        if (differs := _differ(scores, scores.T)).any():
            row, col = np.argwhere(differs)[0]
            one, other = (quoted(self._ids[people[k]]) for k in (row, col))
            raise InputError(
                f"{self.title} is not symmetric: it gives {scores[row, col]:g} to {one} "
                f"with {other}, but {scores[col, row]:g} the other way round. Return one score for "
                "the pair, such as the mean of the two directions."
            )

    def _check_precision(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> None:
        if len(cols) < 2:
            return
        exact: NDArray[np.float64] = np.ma.compressed(self._given.block(rows, cols)).astype(float)
        exact = exact[np.isfinite(exact)]
        size = np.abs(exact).max(initial=0)
        if size > 1 << 24 and 0 < np.ptp(exact) < _FEWEST_STEPS * np.spacing(np.float32(size)):
            raise InputError(
                f"The scores of {self._name} lie so close to {size:g} that single precision cannot "
                "tell them apart. Subtract a constant from them."
            )

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        if type(self._given).pairs is Scorer.pairs:
            return super().pairs(a, b)
        return self._scores(self._given.pairs, a, b, (len(a),))

    def radii(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scores(self._given.radii, a, b, (len(a),))

    def ceilings(self) -> NDArray[np.float64]:
        return np.broadcast_to(np.asarray(self._given.ceilings(), float), len(self._ids))

    def directional(self) -> Scorer:
        one_way = self._given.directional()
        return self if one_way is self._given else OwnScorer(one_way, self._ids, mutual=False)

    def _scores(
        self, score: ScoreFunction, a: NDArray[np.int32], b: NDArray[np.int32], shape: Any
    ) -> NDArray[np.float32]:
        if not len(a) or not len(b):
            return np.empty(shape, np.float32)
        returned = score(a.copy(), b.copy())
        try:
            with np.errstate(over="ignore"):
                scores = np.array(returned, np.float32, order="C")
                scores[np.ma.getmask(returned)] = np.nan
        except (TypeError, ValueError):
            kind = type(returned).__name__
            raise InputError(
                f"{self.title} returned a {kind} that is no array of numbers."
            ) from None
        if scores.shape != shape:
            asked = f"{len(a):,} rows and {len(b):,} columns" if shape[1:] else f"{len(a):,} pairs"
            raise InputError(
                f"{self.title} returned the shape {scores.shape} for {asked}. It "
                f"must return {shape}."
            )
        if (infinite := np.isinf(scores)).any():
            oneself = a[:, None] == b if scores.ndim == 2 else a == b
            if (infinite & (scores > 0) & ~oneself).any():
                raise InputError(
                    f"{self.title} returned an infinite score. Give a finite one, or "
                    "NaN for no score."
                )
            scores[infinite] = np.nan
        return scores


def _differ(one: NDArray[np.float32], other: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Where two readings of the same scores differ by more than rounding."""
    sizes = np.abs(one.ravel()[:: 1 + one.size // 1000])
    typical = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 0
    return ~np.isclose(one, other, _ROUNDING, _ROUNDING * typical, equal_nan=True)


class _Function(Scorer):
    def __init__(self, function: ScoreFunction) -> None:
        self._function = function

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> Any:
        return self._function(rows, cols)


def is_own(model: Any) -> bool:
    """Whether it is a `Scorer`, or a function that takes rows and columns."""
    return isinstance(model, Scorer) or takes_two_arguments(model)


def takes_two_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind("rows", "cols")
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return not isinstance(function, type)


def name_of(given: object) -> str:
    """What results and messages call a user's function or object."""
    return str(getattr(given, "__name__", type(given).__name__))


def checked_sample(people: int) -> NDArray[np.int32]:
    """Everyone or, of a large cohort, people spread evenly over it."""
    return np.linspace(0, people - 1, min(people, _MOST_CHECKED)).round().astype(np.int32)
