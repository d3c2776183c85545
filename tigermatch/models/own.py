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
_ROUNDING = 1e-5  # of the largest score: how far the two orders of a pair may differ


class OwnScorer(Scorer):
    """Whatever the user's code returns is checked, and copied into single precision."""

    def __init__(self, given: Scorer | ScoreFunction, ids: pd.Index) -> None:
        self._given = given if isinstance(given, Scorer) else _Function(given)
        self._name, self._people = name_of(given), len(ids)
        self.min_score, self.has_radius = self._given.min_score, self._given.has_radius

    @classmethod
    def checked(cls, given: Scorer | ScoreFunction, ids: pd.Index) -> "OwnScorer":
        """Refuse a wrong shape or an asymmetric score now, before any sweep."""
        scorer, people = cls(given, ids), checked_sample(len(ids))
        scorer.block(people[:1], people)  # a square block would hide rows and columns swapped
        scores = scorer.block(people, people)
        np.fill_diagonal(scores, np.nan)
        allowed = _ROUNDING * np.nanmax(np.abs(scores), initial=0)
        differs = ~np.isclose(scores, scores.T, rtol=0, atol=allowed, equal_nan=True)
        if differs.any():
            row, col = np.argwhere(differs)[0]
            raise InputError(
                f"The scorer {scorer._name} is not symmetric: it gives {scores[row, col]:g} to "
                f"{quoted(ids[people[row]])} with {quoted(ids[people[col]])}, but "
                f"{scores[col, row]:g} the other way round. Return one score for the pair, such as "
                "the mean of the two directions."
            )
        return scorer

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scores(self._given.block, rows, cols, (len(rows), len(cols)))

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        if type(self._given).pairs is Scorer.pairs:
            return super().pairs(a, b)
        return self._scores(self._given.pairs, a, b, (len(a),))

    def radii(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scores(self._given.radii, a, b, (len(a),))

    def ceilings(self) -> NDArray[np.float64]:
        return np.broadcast_to(np.asarray(self._given.ceilings(), float), self._people)

    def directional(self) -> Scorer:
        one_way = self._given.directional()
        return self if one_way is self._given else OwnScorer(one_way, pd.RangeIndex(self._people))

    def _scores(
        self, score: ScoreFunction, a: NDArray[np.int32], b: NDArray[np.int32], shape: Any
    ) -> NDArray[np.float32]:
        if not len(a) or not len(b):
            return np.empty(shape, np.float32)
        returned = score(a.copy(), b.copy())
        try:
            with np.errstate(over="ignore"):
                scores = np.array(returned, np.float32, order="C")
        except (TypeError, ValueError):
            kind = type(returned).__name__
            raise InputError(
                f"The scorer {self._name} returned a {kind} that is no array of numbers."
            ) from None
        if scores.shape != shape:
            raise InputError(
                f"The scorer {self._name} returned the shape {scores.shape} for {len(a):,} rows "
                f"and {len(b):,} columns. It must return {shape}."
            )
        if (infinite := np.isinf(scores)).any():
            oneself = a[:, None] == b if scores.ndim == 2 else a == b
            if (infinite & (scores > 0) & ~oneself).any():
                raise InputError(
                    f"The scorer {self._name} returned an infinite score. Give a finite one, or "
                    "NaN for no score."
                )
            scores[infinite] = np.nan
        return scores


class _Function(Scorer):
    def __init__(self, function: ScoreFunction) -> None:
        self._function = function

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> Any:
        return self._function(rows, cols)


def is_own(model: Any) -> bool:
    """Whether it is a `Scorer`, or a function that takes rows and columns."""
    if isinstance(model, Scorer):
        return True
    try:
        inspect.signature(model).bind("rows", "cols")
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return not isinstance(model, type)


def name_of(given: object) -> str:
    """What results and messages call a user's function or object."""
    return str(getattr(given, "__name__", type(given).__name__))


def checked_sample(people: int) -> NDArray[np.int32]:
    """Everyone or, of a large cohort, people spread evenly over it."""
    return np.linspace(0, people - 1, min(people, _MOST_CHECKED)).round().astype(np.int32)
