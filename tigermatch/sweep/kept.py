"""Keeps scored tiles for the next sweep of the same pairs."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.fingerprints import Unnamed


class KeptTiles(Unnamed):
    """The tiles of one pool, as far as they fit in `room` bytes. It changes only the speed."""

    def __init__(self, room: int = 0) -> None:
        self._room, self._lock = room, threading.Lock()
        self._tiles: dict[tuple[bytes, bytes], NDArray[np.float32]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets no room, since it would seldom be given the same block again."""
        return KeptTiles, ()

    def tile(
        self,
        rows: NDArray[np.int32],
        cols: NDArray[np.int32],
        score: Callable[[], NDArray[np.float32] | None],
    ) -> NDArray[np.float32] | None:
        key = rows.tobytes(), cols.tobytes()
        if (scores := self._tiles.get(key)) is None and (scores := score()) is not None:
            with self._lock:
                if scores.nbytes <= self._room:
                    self._tiles[key], self._room = scores, self._room - scores.nbytes
        return scores
