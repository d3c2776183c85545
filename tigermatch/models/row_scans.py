"""The scores of a few people with everyone, for the models that need each row whole."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.mapped import mapping_of
from tigermatch.sweep.blocks import WINDOW, People, windowed
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.tiles import TILE, scan_rows


def whole_rows(pool: Pool, rows: People, cols: People, width: int = TILE) -> NDArray[np.float32]:
    """As `scan_rows`. Of a mapped pool it holds the evidence of a window of columns at a time."""
    if mapping_of(pool.keys) is None:
        return scan_rows(pool, rows, cols, width)
    scores = np.empty((len(rows), len(cols)), np.float32)
    for at in range(0, len(cols), WINDOW):
        near, (down, across) = windowed(pool, rows, cols[at : at + WINDOW])
        scores[:, at : at + WINDOW] = scan_rows(near, down, across, width)
    return scores
