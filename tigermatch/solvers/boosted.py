"""The scores of `merged` after its mutual boost."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.order import Bars, Hits, Side, sift_block, sift_pairs
from tigermatch.models.scorer import Scorer, Screen
from tigermatch.runtime.windows import gathered
from tigermatch.sweep.pool import Pool


class Boosted(Scorer):
    """An allowed pair that clears both people's `bars` scores `factor` times as much."""

    has_radius = True

    def __init__(self, pool: Pool, bars: Bars, factor: float) -> None:
        self._pool, self.factor = pool, np.float32(factor)
        self.thinnest_screened = pool.scorer.thinnest_screened
        self._everyone = Side(pool.everyone(), pool.keys, bars)

    def block(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.float32]:
        scores, room = self._pool.scorer.block(rows, cols), Hits.room(len(rows) * len(cols))
        sides = self._everyone.of(rows), self._everyone.of(cols)
        row, col, raw = room.of(slice(sift_block(scores, *sides, True, False, room)))
        places = row * np.int64(scores.shape[1]) + col
        if 16 * len(row) < scores.size:
            factors = np.where(self._pool.allows(rows[row], cols[col]), self.factor, 1)
        else:  # it is quicker to strike the whole block
            factors = np.full_like(scores, self.factor)
            for rule in self._pool.rules:
                rule.strike(rows, cols, factors)
            factors = np.fmax(factors, 1).take(places)
        scores.put(places, raw * factors)
        return scores

    def pairs(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self.boost(a, b, self._pool.scorer.pairs(a, b))

    def boost(
        self, a: NDArray[np.int32], b: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        bars = self._everyone.bars.score
        near = np.flatnonzero((scores >= bars[a]) & (scores >= bars[b]))
        near = near[self._pool.allows(a[near], b[near])]
        places = np.arange(len(near), dtype=np.int32)
        hits = Hits(places, places.copy(), scores[near])
        count = sift_pairs(hits, self._everyone.of(a[near]), self._everyone.of(b[near]), True)
        scores[near[hits.row[:count]]] *= self.factor
        return scores

    def ceilings(self) -> NDArray[np.float64]:
        return self._pool.scorer.ceilings() * self.factor

    def directional(self) -> Scorer:
        return self._pool.scorer.directional()

    def radii(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
        return self._pool.scorer.radii(a, b)

    def screens(self, vetoes: bool) -> list[Screen]:
        bars = self._everyone.bars.score
        return [_Lowered(screen, bars, self.factor) for screen in self._pool.scorer.screens(vetoes)]

    def among(self, people: NDArray[np.int32]) -> Scorer:
        bars = Bars(*(gathered(values, people) for values in self._everyone.bars))
        return Boosted(self._pool.among(people), bars, float(self.factor))


class _Lowered:
    """The model's screen, under bars that allow for the boost where it can apply."""

    def __init__(
        self, screen: Screen, boosted_from: NDArray[np.float32], factor: np.float32
    ) -> None:
        self._screen, self._boosted_from, self._factor = screen, boosted_from, factor

    def panel(self, people: NDArray[np.int32]) -> Any:
        return self._screen.panel(people)

    def survivors(
        self, rows: Side, cols: Side, row_panel: Any, col_panel: Any, both: bool, out: Hits
    ) -> int:
        sides = self._lowered(rows), self._lowered(cols)
        return self._screen.survivors(*sides, row_panel, col_panel, both, out)

    def _lowered(self, side: Side) -> Side:
        boosted = np.maximum(side.bars.score / self._factor, self._boosted_from[side.people])
        return side._replace(bars=side.bars._replace(score=np.minimum(side.bars.score, boosted)))
