"""What the sweep needs from a model that is bound to its evidence."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.evidence import Evidence
from tigermatch.kernels.order import Hits, Side
from tigermatch.runtime.mapped import gathered

T = TypeVar("T")
_PAIRS_A_BLOCK = 128


class Screen(Protocol):
    """A cheap, safe test that spares most pairs their exact score."""

    def panel(self, people: NDArray[np.int32]) -> Any:
        """What the test needs of these people."""

    def survivors(
        self, rows: Side, cols: Side, row_panel: Any, col_panel: Any, both: bool, out: Hits
    ) -> int:
        """List the pairs that may clear either threshold, or `both`; -1 if they outgrow `out`."""


class Scorer(ABC):
    """Gives pairs their scores. People are positions in `cohort.ids`.

    A subclass needs only `block`. Scores are single precision, and NaN where a pair has none. A
    pair's score is the same in a block or in a list and, unless the scorer is `directional`, in
    either order. Several threads may call it at once.

    >>> import numpy as np, tigermatch as tm
    >>> class Near(tm.Scorer):
    ...     def block(self, rows, cols):
    ...         return -np.abs(rows[:, None] - cols)
    >>> Near().pairs(np.array([0, 5]), np.array([2, 6])).tolist()
    [-2.0, -1.0]
    """

    evidence: ClassVar[type[Evidence]] = Evidence  # what a model of the catalogue scores
    min_score: float | None = None  # a pair must score above it, unless the settings give another
    has_radius = False
    thinnest_screened = 0  # a block of fewer rows or columns would not repay the screen's panels
    widest_screened = 2048  # people along the side of a tile that a screen takes at one time
    screen_applies_vetoes = False  # whether the screen, when it may, drops every vetoed pair

    @abstractmethod
    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        """The score of each row with each column. A built-in model may pad it at the ends."""

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        """The score of each `a[k]` with `b[k]`. By default it is picked out of small blocks."""
        scores, order = np.empty(len(a), np.float32), np.argsort(a, kind="stable")
        for start in range(0, len(a), _PAIRS_A_BLOCK):
            part = order[start : start + _PAIRS_A_BLOCK]
            (rows, row), (cols, col) = (np.unique(end[part], return_inverse=True) for end in (a, b))
            scores[part] = self.block(rows, cols)[row, col]
        return scores

    def ceilings(self) -> NDArray[np.float64]:
        """For each person a score that no pair of theirs exceeds; NaN if none has a score."""
        return np.array(np.inf)

    def screen(self, vetoes: bool) -> Screen | None:
        """The model's screen, if any. With `vetoes` it may drop the pairs that break one."""
        return None

    def among(self, people: NDArray[np.int32]) -> "Scorer":
        """The scorer of these people alone, by their places in `people`.

        A model with much evidence, or with a screen, gives one that holds only their part of it.
        """
        return _ScorerAmong(self, people)

    def directional(self) -> "Scorer":
        """The scorer of what the row, or `a`, makes of the other."""
        return self

    def chances(self) -> "Scorer | None":
        """If the model has chances of a like, the scorer of their mean, (p_xy + p_yx) / 2."""
        return None

    def radii(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        """How much each pair's score gives away to uncertainty."""
        return np.zeros(len(a), np.float32)


def narrowed(whole: T, people: NDArray[np.int32], *names: str) -> T:
    """A copy in which the named scorers, and arrays by person, are for these people alone."""
    part = copy.copy(whole)
    for name in names:
        value = getattr(whole, name)
        setattr(
            part,
            name,
            value.among(people) if isinstance(value, Scorer) else gathered(value, people),
        )
    return part


class _ScorerAmong(Scorer):
    def __init__(self, scorer: Scorer, people: NDArray[np.int32]) -> None:
        self._scorer, self._people, self.has_radius = scorer, people, scorer.has_radius

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scorer.block(self._people[rows], self._people[cols])

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scorer.pairs(self._people[a], self._people[b])

    def ceilings(self) -> NDArray[np.float64]:
        return self._scorer.ceilings()[self._people]

    def directional(self) -> Scorer:
        return self._scorer.directional().among(self._people)

    def radii(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._scorer.radii(self._people[a], self._people[b])


class Directional(Scorer):
    """What the row makes of the column, for the pairs whose mutual score is above `min_score`."""

    def __init__(self, mutual: Scorer, min_score: float) -> None:
        self._mutual, self._one_way = mutual, mutual.directional()
        self._min_score = np.float32(min_score)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._eligible(self._mutual.block(rows, cols), self._one_way.block(rows, cols))

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._eligible(self._mutual.pairs(a, b), self._one_way.pairs(a, b))

    def ceilings(self) -> NDArray[np.float64]:
        return np.where(self._mutual.ceilings() > self._min_score, np.inf, np.nan)

    def among(self, people: NDArray[np.int32]) -> Scorer:
        return Directional(self._mutual.among(people), float(self._min_score))

    def _eligible(
        self, mutual: NDArray[np.float32], own: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        return np.where(mutual > self._min_score, own, np.float32(np.nan))
