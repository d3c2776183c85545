"""The pairs of a whole tile that the rules allow, and those that are eligible, as bits."""

import numpy as np

from tigermatch.kernels.bits import Sets, drop, pack
from tigermatch.kernels.packed import PackedTile
from tigermatch.sweep.blocks import People
from tigermatch.sweep.pool import Pool


def allowed_sets(pool: Pool, rows: People, cols: People, diagonal: bool) -> Sets:
    """For each row, the columns that it may meet.

    With `diagonal` the rows are the columns, and only the upper triangle counts.
    """
    if pool.regions and pool.regions.apart(rows, cols):
        return np.zeros((len(rows), -(-len(cols) // 64)), np.uint64)
    (_, first_row, row_class), (_, first_col, col_class) = (
        np.unique(pool.classes[people], return_index=True, return_inverse=True)
        for people in (rows, cols)
    )
    pairs = pack(pool.classes_meet(rows[first_row], cols[first_col])[:, col_class])[row_class]
    if diagonal:
        skipped = np.arange(1, len(rows) + 1)[:, None] - 64 * np.arange(pairs.shape[1])
        pairs &= ~np.uint64(0) << skipped.clip(0, 64).astype(np.uint64)
    else:
        drop(pairs, *np.intersect1d(rows, cols, True, return_indices=True)[1:])
    for rule in pool.rules:
        if rule.classes() is None and pairs.any():
            pairs &= rule.sets(rows, cols)
    return pairs


def eligible_tile(pool: Pool, rows: People, cols: People, diagonal: bool) -> PackedTile | None:
    """None if the rules allow no pair."""
    if not (allowed := allowed_sets(pool, rows, cols, diagonal)).any():
        return None
    return PackedTile.of(pool.scorer.block(rows, cols), allowed, float(pool.least_score))
