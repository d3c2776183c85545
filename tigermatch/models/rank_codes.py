"""Rank lists as codes of bits, in which the Kendall-tau distance is a Hamming distance."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.rank_lists import LEFT_OUT, MOST_ITEMS, Places, Ranking, spans
from tigermatch.kernels.bits import pack
from tigermatch.kernels.hamming import Codes, encode
from tigermatch.settings import Settings

_ROWS_AT_A_TIME = 1 << 14


class KendallSettings(Settings):
    distance: Literal["kendall", "jaccard"] = "kendall"
    top: int | None = Field(None, ge=1, le=MOST_ITEMS)  # later places count as left out


class Coder:
    """A list has one bit for each pair of items or, where there are ties, two: before and after.

    A plain set has one bit for each item.
    """

    def __init__(self, rankings: tuple[Ranking, ...], settings: KendallSettings) -> None:
        self.rankings, self.settings = rankings, settings
        self.sets = settings.distance == "jaccard"
        self._spans = spans(rankings)
        self.items = self._spans[-1].stop
        # Pairs among the first few items come first, so that sorted codes share long beginnings.
        pairs = [np.stack(np.tril_indices(s.stop - s.start, -1), 1) + s.start for s in self._spans]
        self._pairs = np.concatenate(pairs).astype(np.uint8)
        self._both_ways = np.hstack([self._pairs, self._pairs[:, ::-1]]).reshape(-1, 2)

    def bits(self, tied: bool) -> int:
        return self.items if self.sets else len(self._pairs) * (1 + tied)

    def cut(self, places: Places) -> Places:
        """Each list down to its `top` places. A tie at the edge stays whole."""
        if not (top := self.settings.top):
            return places
        places = places.copy()
        for span in self._spans:
            part = places[:, span]
            part[part > np.sort(part, axis=1)[:, :top][:, -1:]] = LEFT_OUT
        return places

    def has_ties(self, places: Places) -> bool:
        parts = (
            np.sort(places[start : start + _ROWS_AT_A_TIME, span], axis=1, kind="stable")
            for start in range(0, len(places), _ROWS_AT_A_TIME)
            for span in self._spans
        )
        return not self.sets and any((part[:, 1:] == part[:, :-1]).any() for part in parts)

    def codes(self, places: Places, tied: bool) -> Codes:
        if self.sets:
            return pack(places != LEFT_OUT)
        return encode(places, self._both_ways if tied else self._pairs)

    def ahead(self, places: Places) -> Places:
        """How many items of its ranking stand before each item. Sets have no such counts."""
        if self.sets:
            return np.zeros((len(places), 0), np.uint8)
        counts, step = np.empty_like(places), 1 + (1 << 21) // places.shape[1] ** 2
        for start in range(0, len(places), step):
            for span in self._spans:
                part = np.ascontiguousarray(places[start : start + step, span].T)
                before = (part[:, None] < part).view(np.uint8)
                counts[start : start + step, span] = before.sum(axis=0, dtype=np.uint8).T
        return counts

    def masked(self, places: Places, tied: bool) -> tuple[Codes, Codes, NDArray[np.int64]]:
        """Codes, the bits of them that count, and the pairs that are masked out.

        A tied pair is half a swap from either order, so against lists with no ties it is masked.
        """
        codes = self.codes(places, tied)
        if tied or self.sets:
            return codes, ~np.zeros_like(codes), np.zeros(len(codes), np.int64)
        masks = codes | encode(~places, self._pairs)
        return codes, masks, len(self._pairs) - count_bits(masks)


def count_bits(codes: Codes) -> NDArray[np.int64]:
    return np.bitwise_count(codes).sum(axis=1, dtype=np.int64)
