"""What a screen lets through, and the scores to hold it against."""

import numpy as np

from tigermatch.kernels.order import Hits, Side, Thresholds


def surviving(pool, screen, thresholds, both):
    n = len(pool)
    side = Side(pool.everyone(), pool.keys, Thresholds(thresholds, np.zeros(n, np.uint64)))
    out, panel, alive = Hits.room(n * n + 1), screen.panel(side.people), np.zeros((n, n), bool)
    alive[out.of(slice(screen.survivors(side, side, panel, panel, both, out)))[:2]] = True
    return alive


def allowed_scores(pool):
    scores = pool.scorer.block(pool.everyone(), pool.everyone())
    for rule in pool.rules:
        rule.strike(pool.everyone(), pool.everyone(), scores)
    return scores[: len(pool), : len(pool)]
